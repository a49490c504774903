#include "held_out.h"

double run_batch(ntx_model *model, const ntx_batch *batch) {
    ntx_stats stats;
    ntx_error error;
    if (!ntx_forward(model, batch, 0, &stats, &error)) quit(FAILURE, "%s", error.message);
    return stats.loss;
}

/* How many terms the batch's loss is a mean of */
static int terms_of(const ntx_batch *batch) {
    if (!batch->targets) return batch->sequences;
    int terms = 0;
    for (int i = 0; i < batch->sequences; i++) {
        const int length = batch->lengths ? batch->lengths[i] : batch->time;
        for (int t = 0; t < length; t++) terms += batch->targets[i * batch->time + t] >= 0;
    }
    return terms;
}

double loss_over(ntx_model *model, BatchAt *batch_at, void *data) {
    double sum = 0;
    double terms = 0;
    for (int number = 0;; number++) {
        const ntx_batch batch = batch_at(data, number);
        if (!batch.sequences) return sum / terms;
        sum += run_batch(model, &batch) * terms_of(&batch);
        terms += terms_of(&batch);
    }
}

int likeliest(const ntx_real *logits, int count) {
    int best = 0;
    for (int i = 1; i < count; i++)
        if (logits[i] > logits[best]) best = i;
    return best;
}
