/* The charts of a finished comparison. */
#ifndef PLOTS_H
#define PLOTS_H

#include "../draw/chart.h"
#include "grid.h"

typedef enum { AT_BEST_RATE, AT_HIGHEST_RATE } Rate;

Chart against_rate(const Grid *grid);
Chart against_fp16(const Grid *grid, Rate rate);

/* Takes over a chart. `name` suits a file. */
typedef void PlotReader(void *user, const char *section, const char *name, Chart chart);

/* Every chart that these runs have points for */
void each_plot(const Grid *grid, PlotReader *read, void *user);

#endif
