#include "summary.h"

#include "../support/batches.h"
#include "../support/numbers.h"
#include "../support/settings.h"

Summary summary_of(const Grid *grid, const Run *cell) {
    double *losses = zeroed((size_t)grid->seeds, sizeof *losses);
    double *largest = zeroed((size_t)grid->seeds, sizeof *largest);
    Summary summary = {0};
    int finite = 0;
    for (const Run *run = cell; run < cell + grid->seeds; run++) {
        summary.capped += capped_loss(run) / grid->seeds;
        summary.ms_per_step += result_of(run, "ms_per_step") / grid->seeds;
        summary.collapsed += result_of(run, "collapsed") > 0;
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

/* A cell that learned nothing is behind any that did, however low its loss began. */
static int is_better(Summary a, Summary b) {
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

static Summary best_summary(const Grid *grid, int variant) {
    return summary_of(grid, best_cell(grid, variant));
}

double sensitivity_of(const Grid *grid, int variant) {
    if (grid->rates < 2) return (double)NAN;
    double sum = 0;
    for (int rate = 0; rate < grid->rates; rate++)
        sum += summary_of(grid, cell_at(grid, variant, rate)).capped;
    return sum / grid->rates - best_summary(grid, variant).capped;
}

/* ---- The conclusion ---- */

static int leader_of(const Grid *grid) {
    int leader = 0;
    for (int variant = 1; variant < grid->variants; variant++)
        if (is_better(best_summary(grid, variant), best_summary(grid, leader))) leader = variant;
    return leader;
}

/* Whether its loss is below the rival's beyond the 95% interval of their differences by seed */
static int clearly_beats(const Grid *grid, int variant, int rival) {
    const Run *ours = best_cell(grid, variant);
    const Run *theirs = best_cell(grid, rival);
    double *gaps = zeroed((size_t)grid->seeds, sizeof *gaps);
    for (int i = 0; i < grid->seeds; i++) gaps[i] = capped_loss(theirs + i) - capped_loss(ours + i);
    const double mean = mean_of(gaps, grid->seeds);
    const double margin = margin_of(gaps, grid->seeds);
    free(gaps);
    return is_finite(mean + margin) && mean > margin;
}

/* Whether some variant has this setting at another value than the leader has */
static int differs_from_leader(const Grid *grid, int leader, const char *key) {
    const ntx_config *leading = &cell_at(grid, leader, 0)->config;
    if (!has_setting(leading, key)) return 0;
    char ours[256];
    ntx_get(leading, key, ours);
    for (int variant = 0; variant < grid->variants; variant++) {
        const ntx_config *config = &cell_at(grid, variant, 0)->config;
        char theirs[256];
        ntx_get(config, key, theirs);
        if (has_setting(config, key) && !same(ours, theirs)) return 1;
    }
    return 0;
}

/* The settings that were not given, and whose defaults differ: "--lr, --warmup". Any of them may be
   the cause of the lead. For free; NULL if there is none. */
static char *untuned_differences(const Grid *grid, int leader) {
    Buffer names = {0};
    for (int i = 0; setting_names()[i]; i++) {
        const char *key = setting_names()[i];
        if (same(key, "threads") || axis_named(grid, key)) continue;
        if (differs_from_leader(grid, leader, key))
            add_text(&names, "%s--%s", names.text ? ", " : "", key);
    }
    return names.text;
}

/* The labels of those that the leader does not clearly beat. For free; NULL if there is none. */
static char *close_rivals(const Grid *grid, int leader) {
    Buffer labels = {0};
    for (int variant = 0; variant < grid->variants; variant++)
        if (variant != leader && !clearly_beats(grid, leader, variant))
            add_text(&labels, "%s%s", labels.text ? ", " : "", label_of(grid, variant));
    return labels.text;
}

static void add_edge_warnings(Buffer *out, const Grid *grid) {
    if (grid->rates < 2) return;
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *best = best_cell(grid, variant);
        const int is_lowest = best == cell_at(grid, variant, 0);
        if (!is_lowest && best != cell_at(grid, variant, grid->rates - 1)) continue;
        add_text(out, "warning: the best rate of %s is at the edge of the sweep; try a %s one\n",
                 label_of(grid, variant), is_lowest ? "lower" : "higher");
    }
}

/* An architecture that makes its own examples, as by blanking out spans, has another task than the
   rest. Returns its name if the grid has such a one beside a different architecture, else NULL. */
static const char *arch_with_another_task(const Grid *grid) {
    const Axis *archs = axis_named(grid, "arch");
    if (!archs || archs->count < 2) return NULL;
    for (int variant = 0; variant < grid->variants; variant++) {
        const ntx_config *config = &cell_at(grid, variant, 0)->config;
        if (makes_examples(config)) return config->arch;
    }
    return NULL;
}

static int all_diverged(const Grid *grid) {
    for (int i = 0; i < grid->count; i++)
        if (result_of(&grid->runs[i], "diverged") == 0) return 0;
    return 1;
}

static void add_verdict(Buffer *out, const Grid *grid, int leader) {
    const char *label = label_of(grid, leader);
    char *untuned = untuned_differences(grid, leader);
    char *rivals = close_rivals(grid, leader);
    if (untuned && (rivals || grid->seeds == 1))
        add_text(out, "warning: the variants also differ in their defaults for %s\n", untuned);

    if (grid->seeds == 1) {
        add_text(out, "One seed cannot tell a difference from noise; give --seeds 3 or more.\n");
    } else if (rivals) {
        add_text(out, "Too close to call: %s leads, but within the noise of %d seeds against %s.\n",
                 label, grid->seeds, rivals);
    } else if (untuned) {
        add_text(out,
                 "No verdict: %s has the lowest loss, but the variants also differ in their "
                 "defaults for %s; give each a value or a list.\n",
                 label, untuned);
    } else {
        add_text(out, "Winner: %s, beyond the 95%% interval over %d paired seeds.\n", label,
                 grid->seeds);
    }
    free(untuned);
    free(rivals);
}

void add_conclusion(Buffer *out, const Grid *grid) {
    add_edge_warnings(out, grid);
    if (grid->variants < 2) return;
    if (grid->rates == 1)
        add_text(out, "warning: each variant ran at one rate; give --lr a list to be fair\n");

    const int leader = leader_of(grid);
    const Summary leading = best_summary(grid, leader);
    if (all_diverged(grid)) {
        add_text(out, "Nobody leads: every run diverged; try a lower --lr.\n");
    } else if (!leading.improved) {
        add_text(out,
                 "Nobody leads: no run ended below the loss it began with; try other rates.\n");
    } else if (arch_with_another_task(grid)) {
        add_text(out, "Nobody leads: %s makes its own examples, so its loss is on another task.\n",
                 arch_with_another_task(grid));
    } else {
        if (leading.collapsed + leading.diverged == grid->seeds)
            add_text(out, "warning: even the best variant learned no more than the characters' "
                          "frequencies; try more --steps or other rates\n");
        add_verdict(out, grid, leader);
    }
}
