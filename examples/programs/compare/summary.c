#include "summary.h"

#include "../support/numbers.h"

Summary summary_of(const Grid *grid, const Run *cell) {
    double *losses = zeroed((size_t)grid->seeds, sizeof *losses);
    double *largest = zeroed((size_t)grid->seeds, sizeof *largest);
    Summary summary = {0};
    int finite = 0;
    for (const Run *run = cell; run < cell + grid->seeds; run++) {
        summary.capped += capped_loss(run) / grid->seeds;
        summary.ms_per_step += result_of(run, "ms_per_step") / grid->seeds;
        summary.collapsed += result_of(run, "collapsed") > 0;
        summary.overfitted += result_of(run, "overfitted") > 0;
        summary.improved += capped_loss(run) < result_of(run, "initial_loss");
        if (result_of(run, "diverged") > 0) continue;
        losses[finite] = result_of(run, "val_loss");
        largest[finite] = measured(run, AT_END, "curve", "largest");
        finite++;
    }
    summary.diverged = grid->seeds - finite;
    summary.mean = mean_of(losses, finite);
    summary.deviation = deviation_of(losses, finite);
    summary.largest = median_of(largest, finite);
    free(losses);
    free(largest);
    return summary;
}

int is_better(Summary a, Summary b) {
    if ((a.improved > 0) != (b.improved > 0)) return a.improved > 0;
    if (a.capped != b.capped) return a.capped < b.capped;
    return a.diverged < b.diverged;
}

const Run *best_cell(const Grid *grid, int variant) {
    const Run *best = cell_at(grid, variant, 0);
    for (int rate = 1; rate < grid->rates; rate++) {
        const Run *cell = cell_at(grid, variant, rate);
        if (is_better(summary_of(grid, cell), summary_of(grid, best))) best = cell;
    }
    return best;
}

double sensitivity_of(const Grid *grid, int variant) {
    if (grid->rates < 2) return (double)NAN;
    double sum = 0;
    for (int rate = 0; rate < grid->rates; rate++)
        sum += summary_of(grid, cell_at(grid, variant, rate)).capped;
    return sum / grid->rates - summary_of(grid, best_cell(grid, variant)).capped;
}
