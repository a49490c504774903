#include "plots.h"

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
static const Run *start_series(Chart *chart, const Grid *grid, int variant, Rate rate) {
    const Run *cell =
        rate == AT_BEST_RATE ? best_cell(grid, variant) : cell_at(grid, variant, grid->rates - 1);
    Series *series = add_series(chart, label_of(grid, variant));
    append(series->label, sizeof series->label, ", lr %g", cell->config.lr);
    return cell;
}

/* ---- Charts ---- */

static Chart linear(const char *title, const char *y) {
    return (Chart){.title = title, .y = {.title = y}};
}

static Chart logarithmic(const char *title, const char *y) {
    return (Chart){.title = title, .y = {.title = y, .logarithmic = 1}};
}

static Chart over_time(const Grid *grid, Chart chart, const char *quantity, Rate rate) {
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

/* A point for each place in the blocks whose name has this ending, in their order */
static Chart by_depth(const Grid *grid, Chart chart, const char *ending, const char *quantity,
                      When when) {
    chart.x = (Scale){.title = *ending ? "layer" : "sublayer", .whole = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = start_series(&chart, grid, variant, AT_BEST_RATE);
        const Run *run = longest_run(grid, cell);
        int depth = 0;
        for (int i = 0; i < run->count; i++) {
            const Measurement *m = &run->measurements[i];
            if ((m->step > 0) != (when == AT_END) || !same(m->quantity, quantity)) continue;
            if (strstr(m->place, "blocks.") && ends_with(m->place, ending))
                add_point(&chart, over_seeds(grid, cell, i, ++depth));
        }
    }
    return chart;
}

/* The same line against seconds of training, at the cell's mean time for a step */
static Chart over_seconds(const Grid *grid, Chart chart) {
    chart = over_time(grid, chart, "val_loss", AT_BEST_RATE);
    chart.x = (Scale){.title = "seconds of training, on one thread"};
    for (int variant = 0; variant < grid->variants; variant++) {
        const double each = summary_of(grid, best_cell(grid, variant)).ms_per_step / 1000;
        const Series *series = &chart.series[variant];
        for (int i = 0; i < series->count; i++) series->points[i].x *= each;
    }
    return chart;
}

/* A mean would flatten the spikes, so this is the one seed with the highest. */
static Chart gradient_spikes(const Grid *grid, const char *title, Rate rate) {
    Chart chart = logarithmic(title, "gradient norm, before clipping");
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

static Chart beyond_the_context(const Grid *grid) {
    Chart chart = linear("Loss beyond the trained context", "nats per character");
    chart.x = (Scale){.title = "context", .whole = 1};
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = start_series(&chart, grid, variant, AT_BEST_RATE);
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

Chart against_rate(const Grid *grid) {
    Chart chart = linear("Loss against learning rate", "validation loss (nats per character)");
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
    Label rest = {""};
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

/* For a list of numbers, such as budgets of steps: a line for each choice of the other settings */
static Chart against_setting(const Grid *grid, const Axis *axis) {
    Chart chart = linear("Loss at the best rate", "validation loss (nats per character)");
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

Chart against_fp16(const Grid *grid, Rate rate) {
    const char *title =
        rate == AT_BEST_RATE ? "Largest activation, best rate" : "Largest activation, highest rate";
    Chart chart = logarithmic(title, "largest magnitude in the stream");
    chart.limit = 65504;
    chart.limit_label = "FP16's limit, 65504";
    return over_time(grid, chart, "largest", rate);
}

/* ---- All of them, section by section ---- */

typedef struct {
    PlotReader *read;    /* takes each */
    void *user;          /* for that */
    const char *section; /* that they now belong to */
} Gallery;

static void show(const Gallery *gallery, const char *name, Chart chart) {
    if (has_points(&chart)) gallery->read(gallery->user, gallery->section, name, chart);
    else free_chart(chart);
}

static void show_losses(Gallery *gallery, const Grid *grid) {
    const Chart training = linear("Training loss", "nats per character");
    const Chart validation = linear("Validation loss, on a subsample", "nats per character");
    const Chart by_time = linear("Validation loss by time", "nats per character");
    gallery->section = "Loss";
    show(gallery, "train-loss", over_time(grid, training, "train_loss", AT_BEST_RATE));
    show(gallery, "loss-by-step", over_time(grid, validation, "val_loss", AT_BEST_RATE));
    show(gallery, "loss-by-time", over_seconds(grid, by_time));
    show(gallery, "loss-by-rate", against_rate(grid));
    show(gallery, "loss-beyond-context", beyond_the_context(grid));
    for (const Axis *axis = grid->axes; axis < grid->axes + grid->axis_count; axis++) {
        char name[64] = "";
        append(name, sizeof name, "loss-against-%s", axis->key);
        if (is_compared(axis)) show(gallery, name, against_setting(grid, axis));
    }
}

static void show_stability(Gallery *gallery, const Grid *grid) {
    const Chart variance = logarithmic("The last sublayer's variance", "variance of the stream");
    gallery->section = "Activations and gradients over time";
    show(gallery, "variance-by-step", over_time(grid, variance, "variance", AT_BEST_RATE));
    show(gallery, "largest", against_fp16(grid, AT_BEST_RATE));
    show(gallery, "gradient", gradient_spikes(grid, "Gradient norm, best rate", AT_BEST_RATE));
    if (grid->rates == 1) return;
    show(gallery, "largest-highest-rate", against_fp16(grid, AT_HIGHEST_RATE));
    show(gallery, "gradient-highest-rate",
         gradient_spikes(grid, "Gradient norm, highest rate", AT_HIGHEST_RATE));
}

static void show_depth(Gallery *gallery, const Grid *grid) {
    const char *size = "variance of the stream";
    const char *gradient = "gradient norm of the parameters";
    const Chart first_size = logarithmic("Activation size at init", size);
    const Chart last_size = logarithmic("Activation size at the end", size);
    const Chart first_gradient = logarithmic("Gradient norm at init", gradient);
    const Chart last_gradient = logarithmic("Gradient norm at the end", gradient);
    const Chart turn = linear("How far each sublayer turns the stream", "angle (degrees)");
    const Chart logit = logarithmic("Largest attention logit at the end", "magnitude");
    const Chart heads = logarithmic("Condition number of the heads' queries", "mean over heads");
    const Chart mlp = logarithmic("Condition number of the MLP's up matrix", "condition number");
    gallery->section = "By depth";
    show(gallery, "variance-at-init", by_depth(grid, first_size, "", "variance", AT_INIT));
    show(gallery, "variance-at-end", by_depth(grid, last_size, "", "variance", AT_END));
    show(gallery, "gradient-at-init", by_depth(grid, first_gradient, "", "param_grad", AT_INIT));
    show(gallery, "gradient-at-end", by_depth(grid, last_gradient, "", "param_grad", AT_END));
    show(gallery, "angle", by_depth(grid, turn, "", "angle", AT_END));
    show(gallery, "attention-logit", by_depth(grid, logit, ".attn", "largest_logit", AT_END));
    show(gallery, "condition-heads", by_depth(grid, heads, ".attn.q.weight", "condition", AT_END));
    show(gallery, "condition-mlp", by_depth(grid, mlp, ".mlp.up.weight", "condition", AT_END));
}

static void show_scales(Gallery *gallery, const Grid *grid) {
    static const struct {
        const char *name;   /* of the file */
        const char *title;  /* of the chart */
        const char *ending; /* of the scale's name */
    } scales[] = {
        {"alpha-attention", "Alpha of attention", ".attn.alpha"},
        {"alpha-mlp", "Alpha of the MLP", ".mlp.alpha"},
        {"s_qk", "nGPT's s_qk", ".s_qk"},
        {"s_u", "nGPT's s_u", ".s_u"},
        {"s_v", "nGPT's s_v", ".s_v"},
        {"output-gain", "Output gain of the MLP", ".mlp.out.gain"},
    };

    gallery->section = "Learned scales";
    for (int i = 0; i < COUNT(scales); i++) {
        const Chart empty = linear(scales[i].title, "mean magnitude at the end");
        show(gallery, scales[i].name, by_depth(grid, empty, scales[i].ending, "magnitude", AT_END));
    }
}

void each_plot(const Grid *grid, PlotReader *read, void *user) {
    Gallery gallery = {read, user, ""};
    show_losses(&gallery, grid);
    show_stability(&gallery, grid);
    show_depth(&gallery, grid);
    show_scales(&gallery, grid);
}
