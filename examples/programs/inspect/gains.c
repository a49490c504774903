/* The learned vectors of the blocks, such as the norms' gains, by layer. */
#include "figures.h"

#include "../draw/chart.h"

/* A learned vector in some layer */
typedef struct {
    int layer;        /* 3, for "blocks.3.attn.in.gain" */
    char family[100]; /* "attn.in.gain"; empty for any other activation */
    const char *kind; /* "gain" */
} Gain;

static Gain gain_of(const Trace *trace, const Activation *x) {
    const ntx_param *param = ntx_param_named(trace->model, x->name);
    const char *blocks = strstr(x->name, "blocks.");
    Gain gain = {0, "", ""};
    if (!param || *param->role || !param->trained || !blocks) return gain;
    char *rest = NULL;
    gain.layer = (int)strtol(blocks + strlen("blocks."), &rest, 10);
    gain.kind = strrchr(x->name, '.') + 1;
    append(gain.family, sizeof gain.family, "%.*s%s", (int)(blocks - x->name), x->name,
           rest + (*rest == '.'));
    return gain;
}

static Point over_channels(const Activation *x, int layer) {
    const int size = x->rows * x->cols;
    Point point = {layer, 0, 1e300, -1e300, NULL};
    for (int i = 0; i < size; i++) {
        point.y += (double)x->value[i] / size;
        point.low = fmin(point.low, (double)x->value[i]);
        point.high = fmax(point.high, (double)x->value[i]);
    }
    return point;
}

/* A line for each family of this kind. It empties the families that it has drawn. */
static void print_gains_of_kind(const Page *page, Gain *gains, const char *kind) {
    const Trace *trace = page->trace;
    Chart chart = {.title = kind,
                   .x = {.title = "layer", .whole = 1},
                   .y = {.title = "mean and range over channels"}};
    for (int first = 0; first < trace->count; first++) {
        if (!*gains[first].family || !same(gains[first].kind, kind)) continue;
        const Series *series = add_series(&chart, gains[first].family);
        for (int i = first; i < trace->count; i++) {
            if (!same(gains[i].family, series->label)) continue;
            add_point(&chart, over_channels(&trace->activations[i], gains[i].layer));
            gains[i].family[0] = 0;
        }
    }
    print_chart(page->out, chart, 0);
    free_chart(chart);
}

void print_gains(const Page *page) {
    const Trace *trace = page->trace;
    Gain *gains = zeroed((size_t)trace->count, sizeof *gains);
    int has_any = 0;
    for (int i = 0; i < trace->count; i++) {
        gains[i] = gain_of(trace, &trace->activations[i]);
        has_any |= gains[i].family[0] != 0;
    }
    if (has_any)
        fputs("<h2>Gains by layer</h2>\n<p>The learned vectors that scale or shift each channel, "
              "with the values that the forward pass uses.</p>\n",
              page->out);
    for (int i = 0; i < trace->count; i++)
        if (*gains[i].family) print_gains_of_kind(page, gains, gains[i].kind);
    free(gains);
}
