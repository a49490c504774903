/* What a finished run's losses say about it. Both are measured against the corpus's entropy, the
   loss of a model that knows only how frequent each character is. */
#ifndef OUTCOME_H
#define OUTCOME_H

#include "corpus.h"

typedef enum {
    LEARNED,    /* what it learned holds for new text too */
    OVERFITTED, /* it learned the training text, and most of that gain is lost on new text */
    COLLAPSED   /* it learned next to nothing but the frequencies */
} Outcome;

/* `val_loss` is NaN if none was measured. */
Outcome outcome_of(const Corpus *corpus, double train_loss, double val_loss);

/* Gives a notice, with advice, unless the run has LEARNED. */
void notice_outcome(const Corpus *corpus, int steps, double train_loss, double val_loss);

#endif
