/* A matrix as coloured cells, in SVG. The colours follow viridis, which grows steadily lighter, so
   colour-blind readers and grey printers keep their order. */
#ifndef HEATMAP_H
#define HEATMAP_H

#include "../support/program.h"

/* How values spread over the colours */
typedef enum { EVENLY, BY_ROOT, BY_LOGARITHM } Spread;

typedef struct {
    Spread spread; /* between least and most */
    double least;  /* the darkest value */
    double most;   /* the lightest */
} Shading;

typedef struct {
    const char *title;             /* above it */
    const ntx_real *values;        /* [rows, cols]; one that is not finite is grey */
    int rows;                      /* from the top */
    int cols;                      /* from the left */
    const char *const *row_labels; /* [rows]; NULL: their numbers, from 0 */
    const char *const *col_labels; /* [cols]; NULL: their numbers */
    int width;                     /* of all the cells together, in pixels */
    int height;                    /* likewise */
    Shading shading;               /* from values to colours */
} Heatmap;

/* One that spans these values */
Shading shading_for(const ntx_real *values, int count, Spread spread);

void print_heatmap(FILE *out, const Heatmap *map);

/* A bar of the colours, with the values that they stand for */
void print_colour_key(FILE *out, Shading shading, const char *title);

#endif
