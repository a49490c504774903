/* Tensors drawn whole, token by token: attention weights, and what ntx_watch names. */
#include "figures.h"

#include "../draw/heatmap.h"
#include "../draw/html.h"

enum { MOST_MAPS = 256 }; /* of attention; a deeper model shows evenly spread layers */

/* ---- Attention ---- */

static const Shading attention_shading = {BY_ROOT, 0, 1};

static void print_heads(const Page *page, const Activation *weights) {
    fputs("<h3>", page->out);
    print_escaped(page->out, weights->name);
    fputs("</h3>\n", page->out);
    const int side = 9 * weights->cols <= 216 ? 216 : 450; /* four to a line, or two */
    for (int head = 0; head < weights->heads; head++) {
        char title[32];
        snprintf(title, sizeof title, "head %d", head);
        const Heatmap map = {.title = title,
                             .values = weights->value +
                                       (size_t)head * (size_t)weights->rows * (size_t)weights->cols,
                             .rows = weights->rows,
                             .cols = weights->cols,
                             .row_labels = position_labels(page, weights->rows, side),
                             .col_labels = position_labels(page, weights->cols, side),
                             .width = side,
                             .height = side,
                             .shading = attention_shading};
        print_heatmap(page->out, &map);
    }
}

void print_attention(const Page *page) {
    const Trace *trace = page->trace;
    int maps = 0;
    for (int i = 0; i < trace->count; i++)
        if (trace->activations[i].is_attention) maps += trace->activations[i].heads;
    if (maps == 0) return;
    const int every = (maps - 1) / MOST_MAPS + 1;
    fputs("<h2>Attention</h2>\n<p>Each row is one position (the query), and shows how much "
          "it attends to each position (the keys).",
          page->out);
    if (every > 1) fprintf(page->out, " One layer in %d is shown; --dump has all.", every);
    fputs("</p>\n", page->out);
    print_colour_key(page->out, attention_shading, "weight, on a square-root scale");
    int layer = 0;
    for (int i = 0; i < trace->count; i++) {
        if (!trace->activations[i].is_attention) continue;
        if (layer % every == 0) print_heads(page, &trace->activations[i]);
        layer++;
    }
}

/* ---- Watched tensors ---- */

/* Transposed, so that the tokens run from left to right as in the maps of the stream */
static void print_by_token(const Page *page, const Activation *x) {
    ntx_real *values = zeroed((size_t)x->rows * (size_t)x->cols, sizeof *values);
    for (int row = 0; row < x->rows; row++)
        for (int col = 0; col < x->cols; col++)
            values[col * x->rows + row] = x->value[row * x->cols + col];
    const int width = pixels_for(x->rows, 18, 300, 840);
    const Heatmap map = {.title = x->name,
                         .values = values,
                         .rows = x->cols,
                         .cols = x->rows,
                         .col_labels = position_labels(page, x->rows, width),
                         .width = width,
                         .height = pixels_for(x->cols, 14, 14, 256),
                         .shading = shading_for(values, x->rows * x->cols, EVENLY)};
    print_heatmap(page->out, &map);
    print_colour_key(page->out, map.shading, "value");
    free(values);
}

void print_watched(const Page *page) {
    int drawn = 0;
    for (int i = 0; i < page->trace->count; i++) {
        const Activation *x = &page->trace->activations[i];
        if (!x->is_watched) continue;
        if (drawn++ == 0)
            fputs("<h2>Watched tensors</h2>\n<p>These are the tensors that the model names with "
                  "ntx_watch. Each column is a token, and each row is a channel.</p>\n",
                  page->out);
        print_by_token(page, x);
    }
}
