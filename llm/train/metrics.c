// A run's events as JSON Lines.
#include "trainer.h"

#include "llm/base/file.h"
#include "llm/base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

enum { VERSION = 1 };

static bool unwritable(const hone_trainer *trainer, hone_error *error) {
    return HONE_FAIL(error, HONE_IO, "cannot write %s: %s", trainer->info.metrics_path, strerror(errno));
}

bool metrics_open(hone_trainer *trainer, hone_error *error) {
    FILE *file = fopen(trainer->info.metrics_path, "ae");
    if (!file)
        return unwritable(trainer, error);
    // A file system without locks is still written to.
    if (flock(fileno(file), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        fclose(file);
        return HONE_FAIL(error, HONE_IO, "another run is training into %s; choose another output with -o",
                         trainer->settings.output);
    }
    trainer->metrics = file;
    return true;
}

bool metrics_rewind(hone_trainer *trainer, hone_error *error) {
    off_t size = fseeko(trainer->metrics, 0, SEEK_END) ? -1 : ftello(trainer->metrics);
    trainer->state.metrics_bytes = MIN(trainer->state.metrics_bytes, (uint64_t)size);
    return (size >= 0 && !ftruncate(fileno(trainer->metrics), (off_t)trainer->state.metrics_bytes)) ||
           unwritable(trainer, error);
}

bool metrics_sync(hone_trainer *trainer, hone_error *error) {
    return !fsync(fileno(trainer->metrics)) || unwritable(trainer, error);
}

// Takes over a line, which is NULL where memory ran out.
static bool show(hone_trainer *trainer, char *line, hone_error *error) {
    free(trainer->json);
    trainer->progress.json = trainer->json = line;
    return line || out_of_memory(error);
}

// Ends an event, which is `whole` unless memory ran out.
static bool emit(hone_trainer *trainer, cJSON *event, bool whole, hone_error *error) {
    bool ok = show(trainer, whole ? cJSON_PrintUnformatted(event) : NULL, error);
    cJSON_Delete(event);
    if (!ok || !trainer->metrics)
        return ok;
    trainer->state.metrics_bytes += strlen(trainer->json) + 1;
    return (fprintf(trainer->metrics, "%s\n", trainer->json) > 0 && !fflush(trainer->metrics)) ||
           unwritable(trainer, error);
}

// cJSON writes null for what is not finite.
static bool add(cJSON *event, const char *key, double value) {
    return cJSON_AddNumberToObject(event, key, value);
}

bool metrics_start(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *run = &trainer->settings;
    const hone_train_progress *now = &trainer->progress;
    cJSON *event = cJSON_CreateObject();
    bool whole = cJSON_AddStringToObject(event, "event", "start") && add(event, "version", VERSION) &&
                 add(event, "step", (double)now->step) && add(event, "steps", (double)run->steps) &&
                 add(event, "epochs", run->epochs ? run->epochs : NAN) &&
                 add(event, "step_tokens", run->step_tokens) && add(event, "rank", run->rank) &&
                 add(event, "alpha", run->alpha) && add(event, "lr", run->rate) &&
                 add(event, "warmup", (double)run->warmup) && add(event, "clip", run->clip) &&
                 add(event, "weight_decay", run->weight_decay) &&
                 (!now->validated || add(event, "val_loss", now->validation_loss));
    return emit(trainer, event, whole, error);
}

bool metrics_step(hone_trainer *trainer, hone_error *error) {
    const hone_train_progress *now = &trainer->progress;
    cJSON *event = cJSON_CreateObject();
    bool whole = cJSON_AddStringToObject(event, "event", "step") && add(event, "step", (double)now->step) &&
                 add(event, "loss", now->loss) && add(event, "tokens", now->tokens) &&
                 add(event, "seconds", now->seconds) &&
                 add(event, "labelled_tokens", trainer->rows.labelled) && add(event, "epoch", now->epoch) &&
                 add(event, "lr", now->rate) && add(event, "gradient_norm", now->gradient_norm) &&
                 (!now->skipped || cJSON_AddTrueToObject(event, "skipped")) &&
                 (!now->validated || add(event, "val_loss", now->validation_loss));
    return emit(trainer, event, whole, error);
}

static bool add_launches(cJSON *event, const hone_trainer *trainer) {
    cJSON *launches = cJSON_AddObjectToObject(event, "launches");
    bool ok = launches;
    for (int device = 0; ok && device < (int)trainer->launches.count; device++) {
        const char *plugin = hone_runtime_device(trainer->runtime, device)->plugin;
        double count = json_number(launches, plugin, 0) + trainer->launches.items[device];
        cJSON_DeleteItemFromObjectCaseSensitive(launches, plugin);
        ok = !count || add(launches, plugin, count);
    }
    return ok;
}

typedef struct run_name {
    char text[17];
} run_name;

// The same for runs that give the same bits.
static run_name name_run(const char *identity) {
    run_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, (uint64_t)XXH3_64bits(identity, strlen(identity)));
    return name;
}

bool metrics_done(hone_trainer *trainer, hone_error *error) {
    const hone_train_progress *now = &trainer->progress;
    cJSON *event = cJSON_CreateObject();
    bool whole =
        cJSON_AddStringToObject(event, "event", "done") &&
        add(event, "tokens_per_second", now->tokens_per_second) &&
        add(event, "peak_bytes", (double)now->peak_bytes) && add(event, "val_loss", now->validation_loss) &&
        add_launches(event, trainer) && add(event, "steps", (double)now->step) &&
        add(event, "forecast_bytes", (double)trainer->info.memory_bytes) &&
        add(event, "first_val_loss", now->first_validation_loss) &&
        add(event, "best_val_loss", now->best_validation_loss) &&
        add(event, "best_step", now->best_step ? (double)now->best_step : NAN) &&
        (!trainer->identity || cJSON_AddStringToObject(event, "run", name_run(trainer->identity).text));
    return emit(trainer, event, whole, error);
}

bool metrics_read_ending(hone_trainer *trainer, metrics_ending *ending, hone_error *error) {
    *ending = METRICS_UNFINISHED;
    file_mapping file = {0};
    if (!file_exists(trainer->info.metrics_path))
        return true;
    if (!file_map(trainer->info.metrics_path, &file, error))
        return false;
    size_t begin = file.size ? file.size - 1 : 0;
    while (begin && file.data[begin - 1] != '\n')
        begin--;
    cJSON *last = cJSON_ParseWithLength(file.data + begin, file.size - begin);
    file_unmap(&file);
    if (!strcmp(json_string(last, "event", ""), "done")) {
        bool same =
            trainer->identity && !strcmp(json_string(last, "run", ""), name_run(trainer->identity).text);
        *ending = same ? METRICS_OF_THIS_RUN : METRICS_OF_ANOTHER_RUN;
    }
    bool ok = *ending != METRICS_OF_THIS_RUN || show(trainer, cJSON_PrintUnformatted(last), error);
    cJSON_Delete(last);
    return ok;
}
