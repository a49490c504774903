#include "sphere.h"

Lengths row_lengths(ntx_grid matrix) {
    Lengths lengths = {1e300, 0, 0};
    for (int row = 0; row < matrix.rows; row++) {
        double squares = 0;
        for (int col = 0; col < matrix.cols; col++) {
            const double entry = (double)matrix.at[row * matrix.down + col * matrix.across];
            squares += entry * entry;
        }
        lengths.least = fmin(lengths.least, sqrt(squares));
        lengths.most = fmax(lengths.most, sqrt(squares));
        lengths.mean += sqrt(squares) / matrix.rows;
    }
    return lengths;
}

static const ntx_placement *placement_of(const ntx_model *model) {
    const ntx_config *config = ntx_about(model).config;
    return ntx_find_placement(config->catalog, config->placement);
}

static int has_unit_rows(ntx_grid matrix) {
    const Lengths lengths = row_lengths(matrix);
    return lengths.least > 0.999 && lengths.most < 1.001;
}

typedef enum { UNCONSTRAINED, UNIT_ROWS, UNIT_COLUMNS } UnitAxis;

/* The constraint is tried on random numbers in the parameter's place. Asking which of the real
   vectors have length 1 would hide just the matrices that have left the sphere. */
static UnitAxis unit_axis_of(const ntx_model *model, const ntx_param *param) {
    const ntx_placement *placement = placement_of(model);
    if (!placement->constrain) return UNCONSTRAINED;
    const size_t size = (size_t)param->rows * (size_t)param->cols;
    ntx_param trial = *param;
    trial.value = zeroed(size, sizeof *trial.value);
    trial.grad = NULL;
    for (size_t i = 0; i < size; i++) trial.value[i] = (ntx_real)(2 + ntx_random(0, i));
    placement->constrain(&trial);

    const ntx_grid matrix = ntx_rows(trial.value, trial.rows, trial.cols);
    UnitAxis axis = UNCONSTRAINED;
    if (has_unit_rows(matrix)) axis = UNIT_ROWS;
    else if (has_unit_rows(ntx_transpose(matrix))) axis = UNIT_COLUMNS;
    free(trial.value);
    return axis;
}

int has_unit_stream(const ntx_model *model) {
    return (placement_of(model)->norm_at & NTX_ON_SPHERE) != 0;
}

OnSphere *list_sphere(const ntx_model *model, const Trace *trace, int *count) {
    OnSphere *all = NULL;
    *count = 0;
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        const UnitAxis axis = unit_axis_of(model, p);
        if (axis == UNCONSTRAINED) continue;
        const ntx_grid matrix = ntx_rows(p->value, p->rows, p->cols);
        all = grown(all, *count, sizeof *all);
        if (axis == UNIT_ROWS) all[(*count)++] = (OnSphere){p->name, "rows", row_lengths(matrix)};
        else all[(*count)++] = (OnSphere){p->name, "columns", row_lengths(ntx_transpose(matrix))};
    }
    if (!trace || !has_unit_stream(model)) return all;
    for (int i = 0; i < trace->count; i++) {
        const Activation *x = &trace->activations[i];
        if (!x->is_stream) continue;
        const Lengths lengths = row_lengths(ntx_rows(x->value, x->rows, x->cols));
        all = grown(all, *count, sizeof *all);
        all[(*count)++] = (OnSphere){x->name, "states", lengths};
    }
    return all;
}
