/* The bigram model, which predicts a character from the one before it. A Transformer that does no
   better has learned nothing from its context. */
#ifndef BIGRAM_H
#define BIGRAM_H

#include "corpus.h"

/* Its loss on the validation part, from the training part's counts of pairs with one added to each.
   NaN if there is nothing to validate on. */
double bigram_loss(const Corpus *corpus);

#endif
