/* Gets the runs of a grid done: from the store if it has them, and else by training. */
#ifndef SWEEP_H
#define SWEEP_H

#include "grid.h"

/* A share of the runs: those whose number leaves `index` when divided by `count` */
typedef struct {
    int index; /* from 0 */
    int count; /* of parts */
} Share;

#define WHOLE ((Share){0, 1})

/* Does those of the share that the store lacks, so many at a time, with a line on standard error
   for each. Returns how many runs of the whole grid are still missing. */
int run_sweep(const Study *study, Grid *grid, Share share, int threads);

/* Calls job(user, i) for each i below count, on so many threads. */
void share_out(int count, int threads, void (*job)(void *user, int index), void *user);

#endif
