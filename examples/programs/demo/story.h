/* The demo's story: four charts of one comparison, each with a caption.

   Every figure in a caption is read from the runs. A caption draws its moral only if those figures
   bear it out, so it stays true on another processor or after a change to the library. */
#ifndef STORY_H
#define STORY_H

#include "../compare/grid.h"
#include "../draw/chart.h"
#include "../support/buffer.h"

enum { POST, PRE, PERI, NGPT, PLACEMENTS }; /* the grid's variants */

enum { CHAPTERS = 4 };

typedef struct {
    const char *heading; /* a question, which the caption answers */
    Chart chart;         /* for free_chart */
    Buffer caption;      /* plain text */
} Chapter;

/* The grid has those variants at three learning rates or more, and one seed. */
void tell_story(Chapter chapters[CHAPTERS], const Grid *grid, const Corpus *corpus);

#endif
