#include "gallery.h"

#include "curves.h"

static void add_figure(Gallery *gallery, const char *section, const char *name, Chart chart) {
    gallery->figures = grown(gallery->figures, gallery->count, sizeof *gallery->figures);
    Figure *figure = &gallery->figures[gallery->count++];
    *figure = (Figure){.section = section, .chart = chart};
    append(figure->name, sizeof figure->name, "%s", name);
}

static Chart linear(const char *title, const char *y) {
    return (Chart){.title = title, .y = {.title = y}};
}

static Chart logarithmic(const char *title, const char *y) {
    return (Chart){.title = title, .y = {.title = y, .logarithmic = 1}};
}

static void add_losses(Gallery *gallery, const Grid *grid) {
    const char *section = "Loss";
    const char *loss = "validation loss (nats per character)";
    const Chart training = linear("Training loss", "nats per character");
    const Chart validation = linear("Validation loss, on a subsample", "nats per character");
    const Chart by_time = linear("Validation loss by time", "nats per character");
    const Chart by_rate = linear("Loss against learning rate", loss);
    const Chart by_context = linear("Loss beyond the trained context", "nats per character");
    const Chart by_setting = linear("Loss at the best rate", loss);
    add_figure(gallery, section, "train-loss", over_steps(grid, training, "train_loss", BEST_RATE));
    add_figure(gallery, section, "loss-by-step",
               over_steps(grid, validation, "val_loss", BEST_RATE));
    add_figure(gallery, section, "loss-by-time", over_seconds(grid, by_time));
    add_figure(gallery, section, "loss-by-rate", against_rate(grid, by_rate));
    add_figure(gallery, section, "loss-beyond-context", beyond_the_context(grid, by_context));
    for (const Axis *axis = grid->axes; axis < grid->axes + grid->axis_count; axis++) {
        if (!is_compared(axis)) continue;
        char name[64] = "";
        append(name, sizeof name, AGAINST_SETTING "%s", axis->key);
        add_figure(gallery, section, name, against_setting(grid, by_setting, axis));
    }
}

static Chart largest_activation(const Grid *grid, const char *title, int rate) {
    Chart chart = logarithmic(title, "largest magnitude in the stream");
    chart.limit = 65504;
    chart.limit_label = "FP16's limit, 65504";
    return over_steps(grid, chart, "largest", rate);
}

static void add_stability(Gallery *gallery, const Grid *grid) {
    const char *section = "Activations and gradients over time";
    const char *norm = "gradient norm, before clipping";
    const Chart variance = logarithmic("The last sublayer's variance", "variance of the stream");
    add_figure(gallery, section, "variance-by-step",
               over_steps(grid, variance, "variance", BEST_RATE));
    add_figure(gallery, section, "largest",
               largest_activation(grid, "Largest activation, best rate", BEST_RATE));
    add_figure(gallery, section, "gradient",
               gradient_spikes(grid, logarithmic("Gradient norm, best rate", norm), BEST_RATE));

    const int highest = grid->rates - 1;
    Chart largest = {0}; /* with one rate, these two would repeat the two above */
    Chart spikes = {0};
    if (grid->rates > 1) {
        largest = largest_activation(grid, "Largest activation, highest rate", highest);
        spikes = gradient_spikes(grid, logarithmic("Gradient norm, highest rate", norm), highest);
    }
    add_figure(gallery, section, "largest-highest-rate", largest);
    add_figure(gallery, section, "gradient-highest-rate", spikes);
}

typedef struct {
    const char *name; /* of the file */
    Chart empty;      /* with its title and y axis */
    Probed probed;    /* what it shows */
} DepthFigure;

static void add_depths(Gallery *gallery, const Grid *grid) {
    const char *size = "variance of the stream";
    const char *gradient = "gradient norm of the parameters";
    const DepthFigure figures[] = {
        {"variance-at-init",
         logarithmic("Activation size at init", size),
         {"", "variance", AT_INIT}},
        {"variance-at-end",
         logarithmic("Activation size at the end", size),
         {"", "variance", AT_END}},
        {"gradient-at-init",
         logarithmic("Gradient norm at init", gradient),
         {"", "param_grad", AT_INIT}},
        {"gradient-at-end",
         logarithmic("Gradient norm at the end", gradient),
         {"", "param_grad", AT_END}},
        {"angle",
         linear("How far each sublayer turns the stream", "angle (degrees)"),
         {"", "angle", AT_END}},
        {"attention-logit",
         logarithmic("Largest attention logit at the end", "magnitude"),
         {".attn", "largest_logit", AT_END}},
        {"condition-heads",
         logarithmic("Condition number of the heads' queries", "mean over heads"),
         {".attn.q.weight", "condition", AT_END}},
        {"condition-mlp",
         logarithmic("Condition number of the MLP's up matrix", "condition number"),
         {".mlp.up.weight", "condition", AT_END}},
    };
    for (const DepthFigure *f = figures; f < figures + COUNT(figures); f++)
        add_figure(gallery, "By depth", f->name, by_depth(grid, f->empty, f->probed, BEST_RATE));
}

static void add_scales(Gallery *gallery, const Grid *grid) {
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

    for (int i = 0; i < COUNT(scales); i++) {
        const Chart empty = linear(scales[i].title, "mean magnitude at the end");
        const Probed probed = {scales[i].ending, "magnitude", AT_END};
        add_figure(gallery, "Learned scales", scales[i].name,
                   by_depth(grid, empty, probed, BEST_RATE));
    }
}

Gallery gallery_of(const Grid *grid) {
    Gallery gallery = {0};
    add_losses(&gallery, grid);
    add_stability(&gallery, grid);
    add_depths(&gallery, grid);
    add_scales(&gallery, grid);
    return gallery;
}

void free_gallery(Gallery *gallery) {
    for (int i = 0; i < gallery->count; i++) free_chart(gallery->figures[i].chart);
    free(gallery->figures);
}

const Chart *chart_named(const Gallery *gallery, const char *name) {
    for (int i = 0; i < gallery->count; i++)
        if (same(gallery->figures[i].name, name)) return &gallery->figures[i].chart;
    return NULL;
}
