/* A comparison's CSV files. Each row starts with its run's number, placement, rate, seed and
   whatever else varies. */
#ifndef CSV_H
#define CSV_H

#include "grid.h"

void print_runs_csv(FILE *out, const Grid *grid);
void print_curves_csv(FILE *out, const Grid *grid);
void print_probes_csv(FILE *out, const Grid *grid);

#endif
