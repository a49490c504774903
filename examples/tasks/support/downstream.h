/* What `finetune` trains on, all generated from the tales with words as tokens: text to pre-train
   on, and a stand-in for each of Narang et al.'s three downstream tasks.

       claims      for SuperGLUE: a tale and a claim about it; "yes" or "no"
       summaries   for XSum: a tale without its ending; who had what, and the net change
       facts       for WebQuestions: a question alone; a fact that only pre-training has told

   The facts are a trade and a place for each of 22 x 22 double names. Fine-tuning asks about half
   of the names, and the score about the other half. */
#ifndef DOWNSTREAM_H
#define DOWNSTREAM_H

#include "words.h"

enum { DOWNSTREAM_CONTEXT = 64 };

typedef struct {
    const char *name; /* as above */
    int kinds;        /* of example */
    int is_text;      /* 1: an answer is scored by ROUGE-2, and not as right or wrong */
    /* One to be trained on, or to be held out. Every choice is drawn from `dice`, a blank tale. */
    Example (*example)(tale dice, int kind, int held_out);
} Downstream;

extern const Downstream downstream_tasks[3];

/* Call this first. Returns the vocab, which ends with t5's sentinels. */
int downstream_vocabulary(void);

/* Span corruption of a tale, or of a fact */
Example pretraining_example(tale dice, int is_fact);

#endif
