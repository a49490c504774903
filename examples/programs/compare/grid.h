/* The runs that lists of settings ask for.

   A variant is one choice of every setting but the learning rate and the seed. A cell is a variant
   at one rate, with a run for each seed.

   Some settings decide how many tokens a run trains on: the steps, the batch, the accumulation and
   the context. A variant's choice of those is its budget, and its choice of the others is its
   method. */
#ifndef GRID_H
#define GRID_H

#include "../support/flags.h"
#include "run.h"

enum { MOST_RUNS = 100000 };

/* A setting that was given, with one value or several */
typedef struct {
    const char *key; /* the setting's name */
    char *words;     /* a copy of the list, cut at its commas */
    char **values;   /* [count], pointing into words */
    int count;       /* of values */
} Axis;

typedef struct {
    char text[200];   /* "pre steps=100": the settings that vary, but for the rate and the seed */
    char method[200]; /* "pre": those of them that make its method */
    char budget[200]; /* "steps=100": the others */
} Label;

typedef struct {
    Axis axes[MOST_SETTINGS]; /* in the order given */
    int axis_count;           /* of axes */
    int variants;             /* the first dimension of runs */
    int rates;                /* the second, in ascending order */
    int seeds;                /* the third */
    int count;                /* of runs */
    Label *labels;            /* [variants] */
    Run *runs;                /* [variants, rates, seeds] */
} Grid;

/* Each setting's value is a comma list. There are `seeds` seeds, from the setting `seed` up, unless
   that is a list itself. A list that cannot be used ends the program as a wrong call. */
void make_grid(Grid *grid, const Settings *settings, int seeds);
void free_grid(Grid *grid);

/* A cell's first run; those of its other seeds follow. */
Run *cell_at(const Grid *grid, int variant, int rate);

const char *label_of(const Grid *grid, int variant);

int same_method(const Grid *grid, int variant, int other);
int same_budget(const Grid *grid, int variant, int other);

/* NULL if the setting was not given */
const Axis *axis_named(const Grid *grid, const char *key);

/* Whether it tells variants apart: it has several values, and is not the rate or the seed. */
int is_compared(const Axis *axis);

#endif
