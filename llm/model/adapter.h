// The inside of a hone_adapter.
#pragma once

#include "llm/model/model.h"

// The update of one of the model's matrices: scale * b a, with one row for each of the matrix's own,
// in the order that the model's source has them. That holds for the embedding too.
typedef struct adapter_pair {
    model_part part;
    int layer;
    tensor_name name; // of the matrix. It is "output.weight" for a tied model's output too, which then
                      // leaves the embedding as it is.
    int64_t rows;
    int64_t columns;
    int rank;
    double scale;
    float *a; // rank x columns
    float *b; // rows x rank
} adapter_pair;

struct hone_adapter {
    const hone_model *model;
    source *source; // what it was read from, or NULL
    LIST(adapter_pair) pairs;
    char *chat_template;
    hone_adapter_info info;
    // Where this is set the pairs hold no numbers, and the adapter serves only to be saved. It fetches the a
    // of pair i as factor 2i, and its b as the next.
    bool (*fetch)(void *user, size_t factor, void *data, hone_error *error);
    void *user;
};

// An adapter with no pairs. `chat_template` may be NULL.
hone_adapter *adapter_new(const hone_model *model, double alpha, const char *chat_template,
                          hone_error *error);
// Adds a pair of zeros for a matrix of the model. The result lasts until the next one is added.
adapter_pair *adapter_add(hone_adapter *adapter, const model_weight *matrix, int rank, hone_error *error);
// NULL where it leaves that matrix alone.
const adapter_pair *adapter_find(const hone_adapter *adapter, model_part part, int layer);

// The keys to make a chat format from: the model's or, where an adapter was trained with another template,
// `trained`, which starts zeroed and ends with metadata_clear.
const metadata *adapter_chat_keys(const hone_model *model, const hone_scaled_adapter *adapters, size_t count,
                                  metadata *trained, hone_error *error);

enum { ADAPTER_MAX_RANK = 4096 };

double adapter_scale(double alpha, int rank);
// Transposes a factor in place.
bool adapter_transpose(float *values, int64_t rows, int64_t columns, hone_error *error);
