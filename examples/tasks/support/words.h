/* The tales with words as tokens, for the tasks that are generated from them. */
#ifndef WORDS_H
#define WORDS_H

#include "sequences.h"

#include "../../../data/tales.h"

/* Call this first, with the words that the task needs and no tale has. Returns how many kinds of
   token there are. A name's token is its index in tale_names. */
int learn_words(const char *more);

/* Appends the tokens of a text, of a pattern as tale_say fills it in, or of a tale's
   first parts. */
void push_text(Sequence *s, const char *text);
void push_pattern(Sequence *s, tale *t, const char *pattern);
void push_parts(Sequence *s, const tale *t, int parts);

/* Prints a label and the tokens on one line. One that is no word is left out if it is the last. */
void print_words(const char *label, const Sequence *s);

/* A tale to tell from, for example `index` of a training batch or of the held-out examples. Those
   are the same under every seed, and are never trained on. */
tale training_tale(uint64_t seed, int batch, int index);
tale held_out_tale(int index);

#endif
