/* How many tokens each method needs for the same loss, in a grid that has several budgets. */
#ifndef BUDGETS_H
#define BUDGETS_H

#include "../support/buffer.h"
#include "grid.h"

/* The tokens with which a variant's method reaches a loss. They are read off straight lines between
   its budgets, each at its best rate, on a logarithmic axis. Nothing is guessed beyond those: it is
   0 if the smallest budget already does better, and infinite if no budget does as well. */
double tokens_to_reach(const Grid *grid, int variant, double loss);

/* A table with a column for each method, and a row for the highest loss at each budget */
void add_tokens_table(Buffer *out, const Grid *grid);

#endif
