/* Running a model on batches without training it. */
#ifndef HELD_OUT_H
#define HELD_OUT_H

#include "../../programs/support/program.h"

/* Batch number 0, 1, ... of some data. Its arrays must last until the next call. */
typedef ntx_batch BatchAt(void *data, int number);

/* ntx_forward without training, after which ntx_logits has the result. Returns the loss. */
double run_batch(ntx_model *model, const ntx_batch *batch);

/* The mean over all batches before one of no sequences: by target or, if they have no targets, by
   sequence */
double loss_over(ntx_model *model, BatchAt *batch_at, void *data);

int likeliest(const ntx_real *logits, int count); /* the index of the first highest */

#endif
