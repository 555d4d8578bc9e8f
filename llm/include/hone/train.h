// Fine-tuning: a LoRA adapter beside frozen weights, or every weight.
//
//     hone_train_options options = {sizeof options, .output = "adapter.gguf"};
//     hone_trainer *trainer = hone_trainer_new(model, runtime, data, &options, &error);
//     bool done = trainer && hone_trainer_run(trainer, NULL, NULL, &error);
//     hone_trainer_free(trainer);
#ifndef HONE_TRAIN_H
#define HONE_TRAIN_H

#include <hone/data.h>
#include <hone/model.h>
#include <hone/runtime.h>

typedef struct hone_trainer hone_trainer;

typedef enum hone_optimizer { HONE_ADAMW, HONE_SGD } hone_optimizer;
typedef enum hone_schedule { HONE_COSINE, HONE_LINEAR, HONE_CONSTANT } hone_schedule;

// An option left at zero takes its default. Where it is marked "or NONE", this asks for a real zero.
enum { HONE_TRAIN_NONE = -1 };

typedef struct hone_train_options {
    size_t size;

    // What is trained.
    bool full;                   // every weight, and no adapter
    const hone_adapter *adapter; // go on from this one, with its rank, alpha and targets
    int rank;                    // 16
    double alpha;                // twice the rank
    const char *targets;         // names such as "attn_q,attn_v" or "q_proj,v_proj"; every linear layer

    // For how long, and in what portions. The defaults follow from the size of the data.
    double epochs;
    int64_t steps;   // in place of epochs; or NONE
    int step_tokens; // the most in one step of the optimizer; at least the data's context
    int pass_tokens; // the most computed at once; likewise. It is larger on a GPU
    bool in_order;   // no shuffle
    uint64_t seed;

    hone_optimizer optimizer;
    hone_schedule schedule;
    double rate;         // the peak learning rate: 2e-4, or for `full` 2e-5 (more if small or new); or NONE
    int64_t warmup;      // steps: a twentieth of the run, up to 100; or NONE
    double weight_decay; // of matrices, decoupled from the gradient
    double clip;         // the gradient's largest norm: 1; or NONE

    const hone_data *validation; // NULL splits it from the data
    double validation_split;     // a twentieth, up to about 200 sequences; or NONE
    int64_t validate_every;      // steps: as often as a tenth of the run's time allows

    hone_precision precision;
    uint64_t memory_budget; // bytes: 90% of the device's

    // Files. With no output nothing is written. For NAME.gguf, a run also keeps NAME.checkpoint,
    // NAME.best.gguf and NAME.metrics.jsonl, and one that stops early leaves NAME.latest.gguf.
    const char *output;
    const char *const *inputs; // more files that the run must never write; ends with NULL
    int64_t save_every;        // steps between checkpoints, besides one every few minutes
    bool resume;               // go on from the checkpoint, or start where there is none
    bool overwrite;            // discard an earlier run's files; else they become NAME.old-1.gguf and so on
} hone_train_options;

// Fails if an option is wrong, or the output cannot be written, is an input or belongs to an unfinished run.
// hone_trainer_new does this too; call it first to hear of it before a large data set is read.
HONE_API bool hone_train_check(const hone_model *model, const hone_train_options *options, hone_error *error);

// Settles the options and plans the run, or refuses it. It is quick, writes nothing, and takes little
// memory. The validation split is moved out of `data`. Notes go to the runtime's listener. `options`
// may be NULL; all that is given here, and that the options point to, must outlive the trainer.
HONE_API hone_trainer *hone_trainer_new(const hone_model *model, hone_runtime *runtime, hone_data *data,
                                        const hone_train_options *options, hone_error *error);
HONE_API void hone_trainer_free(hone_trainer *trainer);

typedef struct hone_train_info {
    // With every default filled in, and zero for NONE. `validation` is NULL where there is none.
    const hone_train_options *options;
    uint64_t trained_parameters;
    uint64_t memory_bytes;       // the forecast of the run's peak, on the first device
    int recomputed_blocks;       // to stay inside the budget
    const char *checkpoint_path; // these four are NULL with no output
    const char *best_path;
    const char *latest_path;
    const char *metrics_path;
} hone_train_info;

// The trainer owns the result.
HONE_API const hone_train_info *hone_trainer_describe(const hone_trainer *trainer);

// What one of the runtime's devices does in a run.
typedef struct hone_train_share {
    int layers;
    uint64_t memory_bytes; // the forecast of its peak; devices in host memory give the same
} hone_train_share;

// NULL past the last device. The trainer owns the result.
HONE_API const hone_train_share *hone_trainer_share(const hone_trainer *trainer, int device);

enum { HONE_CURVE_POINTS = 60 };

// Where a run stands. A loss is the mean over labelled tokens, and is NaN until it is known.
typedef struct hone_train_progress {
    int64_t step; // how many are done
    double epoch; // likewise
    // The last step.
    double loss;
    double rate;
    double gradient_norm; // before clipping
    int tokens;
    double seconds;
    bool skipped;   // its gradient was not finite, so it changed no weight
    bool validated; // the validation loss was measured after it
    // The run so far, with what came before a resume.
    double tokens_per_second; // of the time in steps
    double seconds_left;
    uint64_t peak_bytes; // this process's resident memory
    double first_validation_loss;
    double validation_loss;
    double best_validation_loss; // of a trained state
    int64_t best_step;
    double curve[HONE_CURVE_POINTS]; // the loss in each equal part of the run; NaN where it has no step
    const char *json;                // the last line of the metrics, with no newline
} hone_train_progress;

// The trainer owns the result, and keeps it up to date.
HONE_API const hone_train_progress *hone_trainer_progress(const hone_trainer *trainer);

typedef enum hone_train_event {
    HONE_TRAIN_STARTED, // any checkpoint is loaded, and the first validation loss is known
    HONE_TRAIN_WORKING, // between the passes of a long step or a validation: only a chance to stop
    HONE_TRAIN_STEPPED,
} hone_train_event;

// Returning false stops the run.
typedef bool hone_train_callback(void *user, hone_train_event event, const hone_train_progress *progress);

// Trains to the end and writes the output. When the callback, which may be NULL, stops it, it writes a
// checkpoint and fails with HONE_CANCELLED; another call, or another trainer with `resume`, then goes on
// to the same bits as a run that never stopped. A loss that stays NaN ends it with HONE_DIVERGED.
// A device that is lost is opened again, if nothing else uses the runtime, and the run goes back to its last
// checkpoint: HONE_TRAIN_STARTED then comes again, and so do the steps since.
HONE_API bool hone_trainer_run(hone_trainer *trainer, hone_train_callback *callback, void *user,
                               hone_error *error);

// Writes the weights as they stand: a GGUF adapter, or a whole model when all are trained.
HONE_API bool hone_trainer_save(hone_trainer *trainer, const char *path, hone_error *error);
// A copy of the adapter as it stands, to hone_adapter_free.
HONE_API hone_adapter *hone_trainer_adapter(hone_trainer *trainer, hone_error *error);

#endif
