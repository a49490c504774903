/* Turns the measurements of a grid's runs into the lines of a chart, one for each variant.

   Each function takes a chart that has only its title and its y axis, and returns it with the rest.
   A line is the mean over the seeds, and its band is their range. */
#ifndef CURVES_H
#define CURVES_H

#include "../draw/chart.h"
#include "grid.h"

/* A `rate` is the number of one of the grid's learning rates, or this for each variant's best. */
enum { BEST_RATE = -1 };

/* A quantity on the way, by step */
Chart over_steps(const Grid *grid, Chart chart, const char *quantity, int rate);

/* The validation loss, by seconds of training */
Chart over_seconds(const Grid *grid, Chart chart);

/* The gradient's norm by step. A mean would flatten its spikes, so this is the one seed with the
   highest. */
Chart gradient_spikes(const Grid *grid, Chart chart, int rate);

/* What a probe measures in the blocks */
typedef struct {
    const char *ending;   /* of the places' names; "" is every sublayer */
    const char *quantity; /* as ntx_probe calls it */
    When when;            /* in the run */
} Probed;

/* A point for each such place, in their order */
Chart by_depth(const Grid *grid, Chart chart, Probed probed, int rate);

/* The validation loss at the trained context, and at longer ones */
Chart beyond_the_context(const Grid *grid, Chart chart);

/* The final loss, by learning rate */
Chart against_rate(const Grid *grid, Chart chart);

/* The final loss at the best rate, by a setting that is a list of numbers. There is a line for each
   choice of the other settings. */
Chart against_setting(const Grid *grid, Chart chart, const Axis *axis);

#endif
