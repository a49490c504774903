/* Examples of unequal length, made into padded batches, and a decoder's answers to them. */
#ifndef SEQUENCES_H
#define SEQUENCES_H

#include "../../programs/support/program.h"

enum { LONGEST_SEQUENCE = 256 };

typedef struct {
    int length;                   /* tokens */
    int32_t at[LONGEST_SEQUENCE]; /* [length] */
} Sequence;

typedef struct {
    Sequence source;  /* what an encoder reads */
    Sequence tokens;  /* what a decoder reads */
    Sequence targets; /* one for each of those, or -1 */
} Example;

void push_token(Sequence *s, int32_t token); /* if there is room */
int same_tokens(const Sequence *a, const Sequence *b);

/* Closes the source and the targets with `end`, and has the decoder read the targets one step late,
   starting from `end`. */
void close_example(Example *example, int32_t end);

/* Its arrays last until the next call. */
ntx_batch padded_batch(const Example *examples, int count);

/* The same for a fixed list, as a task's held-out batches */
typedef struct {
    Example *at; /* [count] */
    int count;   /* examples */
    int batch;   /* how many go in a batch */
} ExampleList;

ntx_batch batch_in_list(void *list, int number); /* has no sequences past the end */

/* For each example's source, the likeliest token again and again, up to and with `end` or for
   `most` tokens. Returns [list->count] sequences, for free. */
Sequence *greedy_answers(ntx_model *model, const ExampleList *list, int32_t end, int most);

#endif
