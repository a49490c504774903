/* The sphere on which a placement such as nGPT keeps its matrices. */
#ifndef SPHERE_H
#define SPHERE_H

#include "../support/program.h"

/* Of some vectors' lengths */
typedef struct {
    double least; /* the shortest */
    double mean;  /* over all */
    double most;  /* the longest */
} Lengths;

/* Of a matrix's rows; transpose it for the columns. */
Lengths row_lengths(ntx_grid matrix);

typedef enum { UNCONSTRAINED, UNIT_ROWS, UNIT_COLUMNS } UnitAxis;

/* Which of the parameter's vectors the model's placement keeps at length 1 */
UnitAxis unit_axis_of(const ntx_model *model, const ntx_param *param);

/* Whether the placement keeps the stream at length 1 */
int has_unit_stream(const ntx_model *model);

#endif
