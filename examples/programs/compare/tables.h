/* A comparison as text: its tables, a plot for the terminal, and the CSV files. */
#ifndef TABLES_H
#define TABLES_H

#include "grid.h"

/* Every cell, each variant at its best rate, and the conclusion. For free. */
char *tables_text(const Grid *grid);

/* Loss against rate, with a letter for each variant, if there are few enough of both */
void print_plot(FILE *out, const Grid *grid);

/* Each row starts with its run's number, placement, rate, seed and whatever else varies. Runs that
   are not done are left out. */
void print_runs_csv(FILE *out, const Grid *grid);
void print_curves_csv(FILE *out, const Grid *grid);
void print_probes_csv(FILE *out, const Grid *grid);

#endif
