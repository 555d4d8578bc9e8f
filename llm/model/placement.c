// Which device computes each layer.
//
// Devices take layers in the config's order. One with a count takes that many. The GPUs with none share
// the rest by their free memory, as far as it holds them, and what is then left goes to the CPU.
#include "llm/model/network_state.h"

#include "core/support/report.h"

// The bytes that a trained weight takes with its gradient and AdamW's moments, and the F32 rows, as wide
// as the model and its feed-forward together, that a token has in flight in one layer.
enum { TRAINED_BYTES = 16, WORKING_ROWS = 8 };

// An estimate; the planner has the last word.
typedef struct demand {
    double layer;
    double besides; // on any device, since each may hold the first layer or the last
} demand;

static demand estimate(const network *net, const network_options *options) {
    const model_sizes *sizes = &net->model->settings.sizes;
    int rank =
        options->adapter_count ? hone_adapter_describe(options->adapters[0].adapter)->rank : options->rank;
    demand need = {0};
    for (size_t i = 0; i < net->model->weights.count; i++) {
        const model_weight *weight = &net->model->weights.items[i];
        double rows = (double)weight->tensor.shape.rows, columns = (double)weight->tensor.shape.columns;
        double bytes = net->role == NETWORK_FULL ? TRAINED_BYTES * rows * columns
                                                 : (double)hone_shape_bytes(weight->tensor.shape);
        if (weight->part < PART_FIRST_OF_LAYER)
            need.besides += bytes;
        else if (weight->kind == WEIGHT_MATRIX)
            need.layer += (bytes + TRAINED_BYTES * rank * (rows + columns)) / sizes->layers;
    }
    need.layer += sizeof(float) * (double)options->context * sizes->width;
    need.layer += sizeof(float) * (double)options->cached_tokens * sizes->kv_heads * sizes->head_size;
    need.besides +=
        sizeof(float) * WORKING_ROWS * (double)options->context * (sizes->width + sizes->feed_forward);
    return need;
}

static int layers_that_fit(const hone_device_info *info, demand need) {
    double room = 0.9 * (double)(info->free_bytes ? info->free_bytes : info->memory_bytes) - need.besides;
    return (int)MAX(0, MIN(room / need.layer, MODEL_MAX_LAYERS));
}

// The device in host memory that takes what is left: the first with no count, or else the CPU.
static int last_resort(const hone_runtime *runtime) {
    int found = -1;
    const hone_device_use *use;
    for (int device = 0; (use = hone_runtime_device(runtime, device)); device++) {
        if (use->host_memory && use->layers < 0)
            return device;
        if (found < 0 || use->info->kind == HONE_DEVICE_CPU)
            found = device;
    }
    return found;
}

void placement_choose(network *net, const network_options *options) {
    demand need = estimate(net, options);
    int left = net->model->settings.sizes.layers;
    int counts[HONE_MAX_DEVICES] = {0}, fits[HONE_MAX_DEVICES] = {0}, devices = 0, room = 0;
    bool automatic = false;
    for (const hone_device_use *use; (use = hone_runtime_device(net->runtime, devices)); devices++) {
        left -= counts[devices] = MIN(left, MAX(use->layers, 0));
        if (use->layers < 0 && !use->host_memory) {
            room += fits[devices] = layers_that_fit(use->info, need);
            automatic = true;
        }
    }
    for (int device = 0; device < devices && room; device++) {
        int share = MIN(fits[device], (left * fits[device] + room - 1) / room);
        counts[device] += share;
        left -= share;
        room -= fits[device];
    }
    if (left && automatic)
        report_note(hone_runtime_listener(net->runtime),
                    "%d of %d layers do not fit in the GPUs' free memory, and run on the CPU", left,
                    net->model->settings.sizes.layers);
    counts[last_resort(net->runtime)] += left;
    for (int device = 0, layer = 0; device < devices; device++)
        for (int i = 0; i < counts[device]; i++)
            net->devices[layer++] = device;
}

int network_layers_on(const network *net, int device) {
    int count = 0;
    for (int layer = 0; layer < net->model->settings.sizes.layers; layer++)
        count += net->devices[layer] == device;
    return count;
}
