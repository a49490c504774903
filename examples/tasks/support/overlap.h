/* Scores by the n-grams that answers share with their references: an n-gram is n characters or
   words in a row. Each score is from 0 to 1, and is taken over a whole list at once. */
#ifndef OVERLAP_H
#define OVERLAP_H

#include "sequences.h"

/* chrF (Popovic 2015), on texts of Unicode code points. Precision and recall are each averaged over
   n = 1 to 6 characters, without spaces, and go into an F-score in which recall counts twice.
   It equals sacrebleu's CHRF(), divided by 100. */
double chrf(const Sequence *answers, const Sequence *references, int count);

/* BLEU (Papineni et al. 2002), on such texts: the geometric mean of the precisions for n = 1 to 4,
   less for answers that are too short. It equals sacrebleu's BLEU(smooth_method="none",
   effective_order=True), divided by 100, with tokenize="none" for words and "char" otherwise. */
double bleu(const Sequence *answers, const Sequence *references, int count, int by_word);

/* Whether at least half of these texts have a space between two words, as Chinese does not */
int has_words(const Sequence *texts, int count);

/* ROUGE-2 (Lin 2004), on tokens that are words: the F-score of pairs. */
double rouge_2(const Sequence *answers, const Sequence *references, int count);

#endif
