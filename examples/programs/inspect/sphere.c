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

/* The constraint is tried on random numbers in the parameter's place. Asking which of the real
   vectors have length 1 would hide just the matrices that have left the sphere. */
UnitAxis unit_axis_of(const ntx_model *model, const ntx_param *param) {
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
