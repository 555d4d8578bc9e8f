#include "transformers.h"

#include "config.h"
#include "folder_output.h"
#include "llm/base/text.h"
#include "llm/files/safetensors.h"
#include "llm/tokenizer/folder.h"
#include "llm/tokenizer/keys.h"

typedef struct folder_job {
    const export_weights *weights;
    const metadata *keys;
    const family *kind;
    size_t *origins; // of each tensor in the folder, its index among the weights
} folder_job;

static bool fill_tensor(void *user, size_t index, void *data, hone_error *error) {
    const folder_job *job = user;
    const source_tensor *tensor = &job->weights->tensors.items[job->origins[index]];
    if (tensor->data)
        memcpy(data, tensor->data, hone_shape_bytes(tensor->shape));
    else if (!export_weights_fill((void *)job->weights, job->origins[index], data, error))
        return false;
    if (job->kind->norms_from_one && tensor->vector && file_has_suffix(tensor->name.text, "norm.weight"))
        for (int64_t i = 0; i < tensor->shape.columns; i++)
            ((float *)data)[i] -= 1;
    return job->weights->model->source->unpermuted ||
           family_reorder(job->keys, tensor->name.text, tensor->shape, data, ORDER_HF, error);
}

static bool write_tensors(folder_job job, const char *folder, hone_error *error) {
    const export_weights *weights = job.weights;
    source_tensor *tensors = allocate(weights->tensors.count, sizeof *tensors, error);
    job.origins = allocate(weights->tensors.count, sizeof *job.origins, error);
    char *path = format_string(error, "%s/model.safetensors", folder);
    tensor_stream stream = {tensors, 0, fill_tensor, &job, &weights->model->listener};
    bool ok = tensors && job.origins && path;
    for (size_t i = 0; ok && i < weights->tensors.count; i++) {
        const source_tensor *tensor = &weights->tensors.items[i];
        tensor_name name = family_hf_name(job.kind, tensor->name.text);
        if (!*name.text) // RoPE's divisors, which the config stands for
            continue;
        job.origins[stream.count] = i;
        tensors[stream.count++] = (source_tensor){name, tensor->shape, tensor->vector, NULL};
    }
    ok = ok && safetensors_write(path, &stream, error);
    free(path);
    free(job.origins);
    free(tensors);
    return ok;
}

static bool fill_folder(const void *user, const char *folder, hone_error *error) {
    const folder_job *job = user;
    cJSON *config = config_create(job->weights, job->keys, error);
    bool ok = config && json_write(folder, "config.json", config, error) &&
              (!metadata_find(job->keys, KEY_TOKENS) || tokenizer_write_folder(job->keys, folder, error)) &&
              write_tensors(*job, folder, error);
    cJSON_Delete(config);
    return ok;
}

bool transformers_write(const char *path, const export_weights *weights, const metadata *keys,
                        hone_error *error) {
    folder_job job = {weights, keys, config_family(weights->model, error)};
    return job.kind && folder_output(path, fill_folder, &job, error);
}
