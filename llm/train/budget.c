// Fits a run's passes into memory, and forecasts its peak.
#include "trainer.h"

#include "core/support/report.h"
#include "llm/model/model.h"

#include <math.h>

// The process beside its arrays and arena, as measured: code, drivers and buffers, and a token's share of the
// vocabulary's strings and tables.
enum { PROCESS_BYTES = 26 << 20, BYTES_FOR_TOKEN = 200 };
enum { FORECAST_TOKENS = 1 << 18 };

// What the run holds in a device's memory that no pass counts.
static uint64_t bytes_beside_passes(const hone_trainer *trainer, int on) {
    if (!hone_runtime_device(trainer->runtime, on)->host_memory)
        return 0;
    const hone_model_info *model = hone_model_describe(trainer->model);
    uint64_t bytes = PROCESS_BYTES + (trainer->model->tokenizer ? BYTES_FOR_TOKEN * model->vocabulary : 0);
    // Full training reads the model's file, and saves a tensor at a time. An adapter may have an original.
    if (trainer->settings.full)
        return bytes + model->bytes + sizeof(float) * model->vocabulary * model->width;
    return bytes + (trainer->settings.adapter ? sizeof(float) * network_trained_count(trainer->net) : 0);
}

// The default precision begins with a sensitive forward, which takes more scratch than int8.
static network_request first_request(const hone_trainer *trainer, int tokens, uint64_t budget) {
    return (network_request){NETWORK_GRADIENTS, tokens, .memory_budget = budget,
                             .sensitive = trainer->settings.precision == HONE_PRECISION_AUTO};
}

static const hone_plan *plan_largest(hone_trainer *trainer, int tokens, uint64_t budget, hone_error *error) {
    network_request request = first_request(trainer, tokens, budget);
    return batch_plan_largest(trainer->net, trainer->training.data, request, error);
}

// The planner names the least that it can do in words only, so this finds it to within a thousandth.
static uint64_t least_budget(hone_trainer *trainer, int tokens, uint64_t too_little) {
    hone_error ignored;
    const hone_plan *unbounded = plan_largest(trainer, tokens, UINT64_MAX, &ignored);
    uint64_t enough = unbounded ? batch_plan_bytes(unbounded, 0) : 0;
    while (enough > too_little + enough / 1000 + 1) {
        uint64_t middle = too_little + (enough - too_little) / 2;
        *(plan_largest(trainer, tokens, middle, &ignored) ? &enough : &too_little) = middle;
    }
    return enough;
}

static bool refuse_memory(hone_trainer *trainer, int tokens, uint64_t beside, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    uint64_t least = least_budget(trainer, tokens, trainer->pass_budget);
    if (least <= trainer->pass_budget) // another device is the one that is full, and the planner said so
        return false;
    int shorter = tokens / 2;
    while (shorter >= 16 && !plan_largest(trainer, shorter, trainer->pass_budget, error))
        shorter /= 2;
    char cure[80];
    if (shorter >= 16)
        snprintf(cure, sizeof cure, "cut sequences with -c %d", shorter);
    else
        snprintf(cure, sizeof cure, "%s",
                 settings->full ? "train an adapter, without --full"
                                : "take a smaller model or a lower --rank");
    const hone_device_use *device = hone_runtime_device(trainer->runtime, 0);
    char room[80] = "put fewer layers on the GPU with -ngl";
    if (device->host_memory || least <= device->info->memory_bytes)
        snprintf(room, sizeof room, "allow it with --memory %.0fM", ceil((double)(least + beside) / 1e6));
    return HONE_FAIL(error, HONE_NO_MEMORY,
                     "training on sequences of %d tokens needs %s of memory, and may use %s; %s, or %s",
                     tokens, size_text(least + beside).text, size_text(settings->memory_budget).text, room,
                     cure);
}

// The budget holds for any pass, but shared beginnings can keep the real ones well below their limit. So the
// forecast is of the largest among the first steps, or of the longest sequence.
static bool forecast(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    network_request request =
        first_request(trainer, longest_of(trainer->training.data), trainer->pass_budget);
    uint64_t place = 0;
    for (int64_t step = 0, tokens = 0; step < settings->steps && tokens < FORECAST_TOKENS; step++) {
        if (!batch_gather(&trainer->rows, trainer->net, &trainer->training, settings->step_tokens, &place,
                          error))
            return false;
        batch_measure(&trainer->rows, settings->pass_tokens, &request);
        tokens += trainer->rows.tokens;
    }
    const network_pass *pass = network_prepare(trainer->net, &request, error);
    if (!pass)
        return false;
    for (int device = 0; hone_runtime_device(trainer->runtime, device); device++) {
        hone_train_share share = {network_layers_on(trainer->net, device),
                                  bytes_beside_passes(trainer, device) +
                                      batch_plan_bytes(pass->plan, device)};
        if (!LIST_PUSH(&trainer->shares, share, error))
            return false;
        trainer->info.recomputed_blocks += hone_plan_cost_on(pass->plan, device)->recomputed_blocks;
    }
    trainer->info.memory_bytes = trainer->shares.items[0].memory_bytes;
    return true;
}

bool budget_fit(hone_trainer *trainer, hone_error *error) {
    hone_train_options *settings = &trainer->settings;
    uint64_t beside = bytes_beside_passes(trainer, 0);
    if (!settings->memory_budget)
        settings->memory_budget = hone_runtime_device(trainer->runtime, 0)->info->memory_bytes / 10 * 9;
    trainer->pass_budget = settings->memory_budget > beside ? settings->memory_budget - beside : 1;

    network_request request = first_request(trainer, settings->step_tokens, trainer->pass_budget);
    trainer->pass_is_default = !settings->pass_tokens;
    if (trainer->pass_is_default)
        settings->pass_tokens = batch_usual_tokens(trainer->net, trainer->training.data, request);
    request.tokens = settings->pass_tokens;
    if (!batch_fit(trainer->net, trainer->training.data, &request, error))
        return error->status == HONE_NO_MEMORY && refuse_memory(trainer, request.tokens, beside, error);
    if (request.tokens < settings->pass_tokens)
        report_note(trainer->listener, "passes hold %d tokens, not %d, to stay within %s", request.tokens,
                    settings->pass_tokens, size_text(settings->memory_budget).text);
    settings->pass_tokens = request.tokens;
    if (!forecast(trainer, error))
        return false;

    // A validation sequence may be longer than any that is trained on.
    request = (network_request){NETWORK_LOSSES, longest_of(settings->validation),
                                .memory_budget = trainer->pass_budget};
    return request.tokens <= settings->pass_tokens ||
           batch_fit(trainer->net, settings->validation, &request, error);
}
