#include "curves.h"

#include "summary.h"

/* ---- From runs to lines ---- */

/* The seed that got furthest has every measurement that any has. */
static const Run *longest_run(const Grid *grid, const Run *cell) {
    const Run *longest = cell;
    for (const Run *run = cell; run < cell + grid->seeds; run++)
        if (run->count > longest->count) longest = run;
    return longest;
}

static int same_measurement(const Measurement *a, const Measurement *b) {
    return a->step == b->step && same(a->place, b->place) && same(a->quantity, b->quantity);
}

/* The mean and range, over a cell's seeds, of the longest run's measurement `index`. Until a seed
   diverges it measures the same things in the same order, so there is no need to search. */
static Point over_seeds(const Grid *grid, const Run *cell, int index, double x) {
    const Measurement *wanted = &longest_run(grid, cell)->measurements[index];
    Point point = {x, 0, 1e300, -1e300, NULL};
    int found = 0;
    for (const Run *run = cell; run < cell + grid->seeds; run++) {
        if (index >= run->count) continue;
        const Measurement *m = &run->measurements[index];
        if (!same_measurement(m, wanted) || !is_finite(m->value)) continue;
        point.y += m->value;
        point.low = fmin(point.low, m->value);
        point.high = fmax(point.high, m->value);
        found++;
    }
    point.y = found ? point.y / found : (double)NAN;
    return point;
}

/* Starts a variant's line, and returns the cell that it shows. */
static const Run *start_series(Chart *chart, const Grid *grid, int variant, int rate) {
    const Run *cell = rate == BEST_RATE ? best_cell(grid, variant) : cell_at(grid, variant, rate);
    Series *series = add_series(chart, label_of(grid, variant));
    append(series->label, sizeof series->label, ", lr %g", cell->config.lr);
    return cell;
}

/* ---- Charts ---- */

Chart over_steps(const Grid *grid, Chart chart, const char *quantity, int rate) {
    chart.x = (Scale){.title = "step", .whole = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = start_series(&chart, grid, variant, rate);
        const Run *run = longest_run(grid, cell);
        for (int i = 0; i < run->count; i++) {
            const Measurement *m = &run->measurements[i];
            if (same(m->place, "curve") && same(m->quantity, quantity))
                add_point(&chart, over_seeds(grid, cell, i, m->step));
        }
    }
    return chart;
}

Chart by_depth(const Grid *grid, Chart chart, Probed probed, int rate) {
    chart.x = (Scale){.title = *probed.ending ? "layer" : "sublayer", .whole = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = start_series(&chart, grid, variant, rate);
        const Run *run = longest_run(grid, cell);
        int depth = 0;
        for (int i = 0; i < run->count; i++) {
            const Measurement *m = &run->measurements[i];
            if ((m->step > 0) != (probed.when == AT_END) || !same(m->quantity, probed.quantity))
                continue;
            if (strstr(m->place, "blocks.") && ends_with(m->place, probed.ending))
                add_point(&chart, over_seeds(grid, cell, i, ++depth));
        }
    }
    return chart;
}

/* Each step takes the cell's mean time. */
Chart over_seconds(const Grid *grid, Chart chart) {
    chart = over_steps(grid, chart, "val_loss", BEST_RATE);
    chart.x = (Scale){.title = "seconds of training, on one thread"};
    for (int variant = 0; variant < grid->variants; variant++) {
        const double each = summary_of(grid, best_cell(grid, variant)).ms_per_step / 1000;
        const Series *series = &chart.series[variant];
        for (int i = 0; i < series->count; i++) series->points[i].x *= each;
    }
    return chart;
}

Chart gradient_spikes(const Grid *grid, Chart chart, int rate) {
    chart.x = (Scale){.title = "step", .whole = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = start_series(&chart, grid, variant, rate);
        const Run *worst = cell;
        for (const Run *run = cell; run < cell + grid->seeds; run++)
            if (highest_on_curve(run, "grad_norm") > highest_on_curve(worst, "grad_norm"))
                worst = run;
        for (const Measurement *m = worst->measurements; m < worst->measurements + worst->count;
             m++)
            if (same(m->place, "curve") && same(m->quantity, "grad_norm"))
                add_point(&chart, (Point){m->step, m->value, m->value, m->value, NULL});
    }
    return chart;
}

Chart beyond_the_context(const Grid *grid, Chart chart) {
    chart.x = (Scale){.title = "context", .whole = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = start_series(&chart, grid, variant, BEST_RATE);
        const Run *run = longest_run(grid, cell);
        if (!is_finite(result_of(run, "loss_at_2x"))) continue;
        for (int i = 0; i < run->count; i++) {
            const char *quantity = run->measurements[i].quantity;
            if (strncmp(quantity, "loss_at_", 8) != 0) continue;
            const double context = strtod(quantity + 8, NULL) * run->config.context;
            add_point(&chart, over_seeds(grid, cell, i, context));
        }
    }
    return chart;
}

static Point loss_of_cell(const Grid *grid, const Run *cell, double x) {
    Point point = {x, summary_of(grid, cell).capped, 1e300, -1e300, NULL};
    for (const Run *run = cell; run < cell + grid->seeds; run++) {
        point.low = fmin(point.low, capped_loss(run));
        point.high = fmax(point.high, capped_loss(run));
    }
    return point;
}

Chart against_rate(const Grid *grid, Chart chart) {
    chart.x = (Scale){.title = "learning rate", .logarithmic = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        add_series(&chart, label_of(grid, variant));
        for (int rate = 0; rate < grid->rates; rate++) {
            const Run *cell = cell_at(grid, variant, rate);
            add_point(&chart, loss_of_cell(grid, cell, cell->config.lr));
        }
    }
    return chart;
}

/* A variant's label without its word for one setting. `value` gets that word's number, or NaN. */
static Label label_without(const Grid *grid, int variant, const char *key, double *value) {
    Label rest = {"", "", ""};
    *value = (double)NAN;
    for (const char *word = label_of(grid, variant); *word; word += strspn(word, " ")) {
        const int size = (int)strcspn(word, " ");
        char *end = NULL;
        if (strncmp(word, key, strlen(key)) != 0 || word[strlen(key)] != '=') {
            append(rest.text, sizeof rest.text, "%s%.*s", *rest.text ? " " : "", size, word);
        } else {
            const double number = strtod(word + strlen(key) + 1, &end);
            if (end == word + size) *value = number;
        }
        word += size;
    }
    return rest;
}

static int by_x(const void *left, const void *right) {
    const Point *a = left;
    const Point *b = right;
    return (a->x > b->x) - (a->x < b->x);
}

Chart against_setting(const Grid *grid, Chart chart, const Axis *axis) {
    chart.x = (Scale){.title = axis->key, .logarithmic = 1};
    for (int i = 0; i < axis->count; i++)
        if (strtod(axis->values[i], NULL) <= 0) chart.x.logarithmic = 0;

    char *drawn = zeroed((size_t)grid->variants, 1);
    for (int first = 0; first < grid->variants; first++) {
        double x = 0;
        const Label line = label_without(grid, first, axis->key, &x);
        if (drawn[first] || !is_finite(x)) continue;
        Series *series = add_series(&chart, *line.text ? line.text : "validation loss");
        for (int variant = first; variant < grid->variants; variant++) {
            if (!same(label_without(grid, variant, axis->key, &x).text, line.text)) continue;
            add_point(&chart, loss_of_cell(grid, best_cell(grid, variant), x));
            drawn[variant] = 1;
        }
        if (series->count) qsort(series->points, (size_t)series->count, sizeof(Point), by_x);
    }
    free(drawn);
    return chart;
}
