/* A model's loss on a corpus. Every call quits if the library fails, and may run beside others on
   other models.

   A line has one loss, for training, validation and eval alike: that of each of its characters and
   of its end token, in the windows that batches.h describes. */
#ifndef SCORING_H
#define SCORING_H

#include "corpus.h"

/* One token's loss, from the logits that predict it: -ln softmax(z)[target] */
double cross_entropy(const ntx_real *z, int vocab, int32_t target);

/* The mean loss over a part's whole windows, or over its whole lines: all of them, or if `most` is
   not 0 at most so many, evenly spread. NaN if it is not finite. */
double loss_on(ntx_model *model, const Part *part, size_t most);

/* That of the validation part. A text given by --val is scored to its last character. */
double validation_loss(ntx_model *model, const Corpus *corpus, size_t most);
size_t validation_size(const Corpus *corpus, int context); /* in windows, or in lines */

/* Receives the loss of part->tokens[index]. The indices come in ascending order. */
typedef void TokenLoss(void *user, size_t index, double loss);

typedef struct {
    double loss;  /* the mean; NaN if it is not finite */
    size_t count; /* of the characters that it covers */
} Score;

/* Scores every character of a part but the first. A text or line that is longer than the context
   is cut into windows, of which the last may be short. `each` may be NULL. */
Score score_all(ntx_model *model, const Part *part, TokenLoss *each, void *user);

/* The same for just what validation_loss covers, with no `most` */
Score score_validation(ntx_model *model, const Corpus *corpus, TokenLoss *each, void *user);

#endif
