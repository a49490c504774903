/* The sections of inspect's page that are charts and maps, and what they share. */
#ifndef FIGURES_H
#define FIGURES_H

#include "trace.h"

enum { MOST_LABELLED = 100 }; /* positions that an axis names by their characters */

/* What stands for a token on the page */
typedef struct {
    char text[8]; /* UTF-8 */
} Glyph;

/* The page under way */
typedef struct {
    FILE *out;                         /* where it goes */
    const Trace *trace;                /* what it shows */
    Glyph glyphs[MOST_LABELLED];       /* of the first tokens */
    const char *labels[MOST_LABELLED]; /* their texts */
} Page;

/* ---- labels.c ---- */

Glyph glyph_of(const Trace *trace, int32_t token);

/* Fills in the page's glyphs and labels. */
void label_positions(Page *page);

/* For an axis of so many positions and pixels, or NULL to number them */
const char *const *position_labels(const Page *page, int positions, int pixels);

/* The pixels for so many cells: `each` for one, and from `least` to `most` in all */
int pixels_for(int cells, int each, int least, int most);

/* ---- The sections. Each prints nothing if the model has no such thing. ---- */

void print_streams(const Page *page);   /* depth.c */
void print_gains(const Page *page);     /* gains.c */
void print_attention(const Page *page); /* maps.c */
void print_watched(const Page *page);   /* maps.c */

#endif
