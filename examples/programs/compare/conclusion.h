/* What a finished comparison shows: who won, or why nobody did. */
#ifndef CONCLUSION_H
#define CONCLUSION_H

#include "../support/buffer.h"
#include "grid.h"

/* Adds any warnings and then, if there are several variants, a line that names the winner or says
   why there is none. Methods that ran at several budgets get such a line for each budget. */
void add_conclusion(Buffer *out, const Grid *grid);

/* Only the warnings that are known before any run: of runs that end inside their warm-up */
void add_warmup_warnings(Buffer *out, const Grid *grid);

#endif
