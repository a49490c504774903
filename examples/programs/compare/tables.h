/* A comparison as text: its tables, and a plot for the terminal. */
#ifndef TABLES_H
#define TABLES_H

#include "grid.h"

/* Every cell, each variant at its best rate, and the conclusion. For free. */
char *tables_text(const Grid *grid);

/* Loss against rate, with a letter for each variant, if there are few enough of both */
void print_plot(FILE *out, const Grid *grid);

#endif
