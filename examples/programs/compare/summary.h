/* What the finished runs of a grid add up to. */
#ifndef SUMMARY_H
#define SUMMARY_H

#include "grid.h"

/* Of one cell, over its seeds */
typedef struct {
    double mean;        /* validation loss of the runs that did not diverge */
    double deviation;   /* its standard deviation */
    double capped;      /* mean loss of all runs, with none worse than it began */
    double largest;     /* median of the stream's largest magnitude at the end */
    double ms_per_step; /* mean */
    int diverged;       /* how many runs did */
    int collapsed;      /* how many runs did */
    int overfitted;     /* how many runs did */
    int improved;       /* how many ended below the loss they began with */
} Summary;

Summary summary_of(const Grid *grid, const Run *cell);

/* By the capped loss. A cell that learned nothing is behind any that did, however low its loss
   began. */
int is_better(Summary a, Summary b);

/* The variant at the rate with the lowest capped loss */
const Run *best_cell(const Grid *grid, int variant);

/* Wortsman et al. 2023: the mean capped loss over the rates, less the best. NaN for one rate. */
double sensitivity_of(const Grid *grid, int variant);

#endif
