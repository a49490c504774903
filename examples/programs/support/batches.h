/* From a corpus to batches, and a training step on them. Every call quits if the library fails, and
   may run beside others on other models. */
#ifndef BATCHES_H
#define BATCHES_H

#include "corpus.h"

/* One sequence of a batch. It reads tokens[start] onwards, and predicts each token's successor.

   A line that fits the context is one window. A longer one is cut every `context` tokens, and each
   window starts afresh. So the last one predicts the line's end, however long the line is. */
typedef struct {
    size_t start; /* in a part's tokens */
    int length;   /* positions, from 1 to the context */
} Window;

/* The window that begins at `start`, in a text or line whose last token is at `end` */
Window window_at(size_t start, size_t end, int context);

typedef struct {
    ntx_batch batch; /* for the library */
    int32_t *ids;    /* the memory of its tokens, targets and source */
    int *lengths;    /* and of its lengths */
} Batch;

/* As long as its longest window, so that short lines cost little at any context */
Batch batch_of(const Part *part, const Window *windows, int count);

/* Always the same windows or lines of the training part, at most the model's batch of them */
Batch probe_batch(const ntx_model *model, const Corpus *corpus, int sequences);
void free_batch(Batch *batch);

/* One update at the scheduled rate. Its batches depend on the seed and the step alone. */
ntx_stats train_step(ntx_model *model, const Corpus *corpus);

/* Whether the architecture makes its own examples, each from a whole window of a running text */
int makes_examples(const ntx_config *config);

#endif
