/* One training step of any architecture in the catalog. Both calls quit if the library fails. */
#ifndef STEP_H
#define STEP_H

#include "program.h"

/* ntx_train and ntx_train_with, and what the architecture needs around them */
ntx_stats step_on_text(ntx_model *model, const int32_t *tokens, size_t length);
ntx_stats step_on_batches(ntx_model *model, ntx_next_batch *next, void *user);

#endif
