/* The sphere on which a placement such as nGPT keeps its matrices. */
#ifndef SPHERE_H
#define SPHERE_H

#include "trace.h"

/* Of some vectors' lengths */
typedef struct {
    double least; /* the shortest */
    double mean;  /* over all */
    double most;  /* the longest */
} Lengths;

/* Of a matrix's rows; transpose it for the columns. */
Lengths row_lengths(ntx_grid matrix);

/* A matrix or a stream whose vectors should have length 1 */
typedef struct {
    const char *name;    /* the model's own string */
    const char *vectors; /* "rows" or "columns" of a matrix, or "states" of a stream */
    Lengths lengths;     /* that they really have */
} OnSphere;

/* All of those, for free; NULL if there is none. Without a trace, the matrices alone. */
OnSphere *list_sphere(const ntx_model *model, const Trace *trace, int *count);

/* Whether the placement keeps the stream at length 1 */
int has_unit_stream(const ntx_model *model);

#endif
