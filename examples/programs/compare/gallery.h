/* All the charts of a comparison, section by section. */
#ifndef GALLERY_H
#define GALLERY_H

#include "../draw/chart.h"
#include "grid.h"

#define AGAINST_SETTING "loss-against-" /* begins the name of the figure for a compared setting */

typedef struct {
    const char *section; /* of the report */
    char name[64];       /* of its file, without .svg */
    Chart chart;         /* it has no points if these runs measured nothing for it */
} Figure;

typedef struct {
    Figure *figures; /* [count] */
    int count;       /* of figures */
} Gallery;

/* Its figures and their names depend on the grid's settings alone, so they are known before any
   run is done. */
Gallery gallery_of(const Grid *grid);
void free_gallery(Gallery *gallery);

/* NULL if there is no such figure */
const Chart *chart_named(const Gallery *gallery, const char *name);

#endif
