// Fine-tunes a model and asks it a question, through the public header alone. Ctrl-C ends the training
// early, and what was learned so far is saved and used.
//
//     cc train.c -lhone-llm -lhone -o train
//     ./train MODEL DATA ADAPTER.gguf "A question" [SECONDS]
#include <hone/llm.h>

#include <signal.h>
#include <stdlib.h>

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number) {
    interrupted = signal_number;
}

static bool show_progress(void *seconds_left, hone_train_event event, const hone_train_progress *now) {
    if (event != HONE_TRAIN_STEPPED)
        return !interrupted;
    printf("step %lld: loss %.3f, %.0f tokens/s\n", (long long)now->step, now->loss, now->tokens_per_second);
    *(double *)seconds_left -= now->seconds;
    return *(double *)seconds_left > 0;
}

// With `.output` among the options, the trainer would save by itself, and keep checkpoints to resume from.
static bool train(hone_model *model, hone_runtime *runtime, const char *file, const char *path,
                  double seconds, hone_error *error) {
    hone_data_options reading = {.size = sizeof reading, .files = (const char *[]){file, NULL}};
    hone_train_options training = {.size = sizeof training, .rank = 8};
    hone_data *data = hone_data_open(model, &reading, NULL, error);
    hone_trainer *trainer = data ? hone_trainer_new(model, runtime, data, &training, error) : NULL;
    bool ok =
        trainer &&
        (hone_trainer_run(trainer, show_progress, &seconds, error) || error->status == HONE_CANCELLED) &&
        hone_trainer_save(trainer, path, error);
    hone_trainer_free(trainer);
    hone_data_free(data);
    return ok;
}

static bool ask(hone_model *model, hone_runtime *runtime, const char *path, const char *question,
                hone_error *error) {
    hone_adapter *adapter = hone_adapter_open(model, path, error);
    hone_generator_options tuned = {
        .size = sizeof tuned, .adapters = &(hone_scaled_adapter){adapter, 1}, .adapter_count = 1};
    hone_answer_options greedy = {.size = sizeof greedy, .max_tokens = 48};
    hone_generator *generator = adapter ? hone_generator_new(model, runtime, &tuned, error) : NULL;
    hone_conversation *talk = generator ? hone_conversation_new(generator, NULL, &greedy, error) : NULL;
    const hone_answer *answer = NULL;
    if (talk && hone_conversation_add(talk, question, error))
        answer = hone_conversation_answer(talk, NULL, NULL, error);
    bool ok = answer;
    if (ok)
        printf("answer: %s\n", answer->text);
    hone_conversation_free(talk);
    hone_generator_free(generator);
    hone_adapter_free(adapter);
    return ok;
}

int main(int count, char **arguments) {
    if (count < 5) {
        fputs("usage: train MODEL DATA ADAPTER.gguf QUESTION [SECONDS]\n", stderr);
        return 2;
    }
    double seconds = count > 5 ? strtod(arguments[5], NULL) : 3600;
    signal(SIGINT, interrupt);

    hone_error error;
    hone_runtime *runtime = hone_runtime_new(NULL, NULL, &error);
    hone_model *model = runtime ? hone_model_open(arguments[1], NULL, &error) : NULL;
    bool ok = model && train(model, runtime, arguments[2], arguments[3], seconds, &error) &&
              ask(model, runtime, arguments[3], arguments[4], &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    hone_model_free(model);
    hone_runtime_free(runtime);
    return !ok;
}
