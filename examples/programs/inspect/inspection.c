#include "inspection.h"

#include "../draw/chart.h"
#include "describe.h"
#include "../draw/heatmap.h"
#include "../draw/html.h"

enum {
    MOST_LABELLED = 100, /* positions that an axis names by their characters; more are numbered */
    MOST_ANGLES = 66,    /* streams in the table of angles, which costs their number squared */
    MOST_MAPS = 256      /* of attention; a deeper model shows evenly spread layers */
};

static int clamped(int x, int least, int most) {
    if (x < least) return least;
    return x > most ? most : x;
}

/* ---- Characters ---- */

typedef struct {
    char text[8]; /* UTF-8 */
} Glyph;

/* What stands for a token on the page. White space becomes visible, and the private-use characters
   at the end of Unicode, which an architecture may take as marks of its own, get numbers. */
static Glyph glyph_of(const Trace *trace, int32_t token) {
    const int32_t character = ntx_about(trace->model).config->chars[token];
    Glyph glyph = {""};
    if (character == ' ') ntx_spell(0xB7, glyph.text);         /* a middle dot */
    else if (character == '\n') ntx_spell(0x21B5, glyph.text); /* a bent arrow */
    else if (character == '\t') ntx_spell(0x2192, glyph.text); /* an arrow */
    else if (character == 0) ntx_spell(0xFFFD, glyph.text);    /* the replacement character */
    else if (character >= 0x10FFF0)
        append(glyph.text, sizeof glyph.text, "<%d>", (int)character - 0x10FFF0);
    else ntx_spell(character, glyph.text);
    return glyph;
}

/* The page under way */
typedef struct {
    FILE *out;                         /* where it goes */
    const Trace *trace;                /* what it shows */
    Glyph glyphs[MOST_LABELLED];       /* of the first tokens */
    const char *labels[MOST_LABELLED]; /* their texts */
} Page;

/* For an axis of so many positions, or NULL to number them. With a source, an activation does not
   say which of the two sequences it runs along. */
static const char *const *position_labels(const Page *page, int positions, int pixels) {
    const Trace *trace = page->trace;
    if (trace->source || positions != trace->time) return NULL;
    return positions <= MOST_LABELLED && 9 * positions <= pixels ? page->labels : NULL;
}

static void print_sequence(const Page *page, const char *name, const int32_t *tokens) {
    fprintf(page->out, "%-8s", name);
    for (int i = 0; i < page->trace->time; i++)
        print_escaped(page->out, glyph_of(page->trace, tokens[i]).text);
    fputc('\n', page->out);
}

static void print_prompt(const Page *page, const char *path, const char *prompt) {
    const ntx_info info = ntx_about(page->trace->model);
    FILE *out = page->out;
    Buffer model = {0};
    add_text(&model,
             "%s: %s, placement %s, layers %d, width %d, %.0f parameters. The prompt:", path,
             info.config->arch, info.config->placement, info.config->layers, info.config->width,
             (double)info.parameters);
    fputs("<p>", out);
    print_escaped(out, model.text);
    fputs("</p>\n<pre class=\"text\">\n", out); /* a browser drops this newline, not the prompt's */
    print_escaped(out, prompt);
    fputs("</pre>\n", out);
    free(model.text);
    if (!page->trace->source) return;
    fputs("<p>The architecture made this example of it:</p>\n<pre class=\"text\">", out);
    print_sequence(page, "source", page->trace->source);
    print_sequence(page, "tokens", page->trace->tokens);
    fputs("</pre>\n", out);
}

/* From white for no loss to orange for that of a blind guess, with the figure below */
static void print_losses(const Page *page) {
    const Trace *trace = page->trace;
    if (!is_finite(mean_loss(trace))) return;
    const double blind = log(ntx_about(trace->model).config->vocab + 1e-9);
    fprintf(page->out,
            "<h2>Each character's loss</h2>\n<p>In nats, given what comes before it. The mean is "
            "%.3f, and a blind guess would lose %.3f.</p>\n<p class=\"losses\">",
            mean_loss(trace), blind);
    for (int i = 0; i < trace->time; i++) {
        if (trace->targets[i] < 0) continue;
        fprintf(page->out, "<span style=\"background:rgba(230,159,0,%.2f)\">",
                fmin(1, trace->losses[i] / blind));
        print_escaped(page->out, glyph_of(trace, trace->targets[i]).text);
        fprintf(page->out, "<small>%.1f</small></span>", trace->losses[i]);
    }
    fputs("</p>\n", page->out);
}

/* ---- The stream ---- */

/* The streams that follow from one embedding. An encoder-decoder has two such stacks. */
typedef struct {
    const Activation **streams; /* [depth] */
    const char **names;         /* [depth], theirs */
    int depth;                  /* how many */
} Stack;

typedef double RowMeasure(const Activation *x, int row);

/* The mean over positions, in a band of their range */
static Point over_positions(const Activation *x, RowMeasure *measure, int depth) {
    Point point = {depth, 0, 1e300, -1e300, NULL};
    for (int row = 0; row < x->rows; row++) {
        const double value = measure(x, row);
        point.y += value / x->rows;
        point.low = fmin(point.low, value);
        point.high = fmax(point.high, value);
    }
    return point;
}

static void print_depth_charts(FILE *out, const Stack *stack) {
    const Scale depths = {.title = "depth: 0 is the embedding, then each sublayer", .whole = 1};
    Chart sizes = {.title = "Size of the stream",
                   .x = depths,
                   .y = {.title = "mean and range over positions", .logarithmic = 1}};
    add_series(&sizes, "length");
    for (int i = 0; i < stack->depth; i++)
        add_point(&sizes, over_positions(stack->streams[i], length_at, i));
    add_series(&sizes, "largest entry");
    for (int i = 0; i < stack->depth; i++)
        add_point(&sizes, over_positions(stack->streams[i], largest_at, i));
    print_chart(out, sizes, 0);

    Chart turns = {
        .title = "How far the stream turns", .x = depths, .y = {.title = "angle (degrees)"}};
    for (int from_start = 0; from_start <= 1; from_start++) {
        add_series(&turns, from_start ? "since the embedding" : "in this sublayer");
        for (int i = 1; i < stack->depth; i++) {
            const Activation *before = stack->streams[from_start ? 0 : i - 1];
            const double angle = angle_between(before, stack->streams[i]);
            add_point(&turns, (Point){i, angle, angle, angle, NULL});
        }
    }
    print_chart(out, turns, 0);
}

static void print_stream_map(const Page *page, const Stack *stack, const char *title,
                             RowMeasure *measure) {
    const int time = page->trace->time;
    ntx_real *values = zeroed((size_t)stack->depth * (size_t)time, sizeof *values);
    for (int i = 0; i < stack->depth; i++) {
        const Activation *x = stack->streams[i];
        for (int row = 0; row < time; row++)
            values[i * time + row] = (ntx_real)(x->rows == time ? measure(x, row) : (double)NAN);
    }
    const int width = clamped(18 * time, 300, 840);
    const Heatmap map = {.title = title,
                         .values = values,
                         .rows = stack->depth,
                         .cols = time,
                         .row_labels = stack->names,
                         .col_labels = position_labels(page, time, width),
                         .width = width,
                         .height = clamped(14 * stack->depth, 14, 600),
                         .shading = shading_for(values, stack->depth * time, BY_LOGARITHM)};
    print_heatmap(page->out, &map);
    print_colour_key(page->out, map.shading, "on a logarithmic scale");
    free(values);
}

static void print_angle_map(FILE *out, const Stack *stack) {
    if (stack->depth < 2) return;
    const int count = clamped(stack->depth, 2, MOST_ANGLES);
    const Activation *shown[MOST_ANGLES];
    const char *names[MOST_ANGLES];
    for (int i = 0; i < count; i++) {
        shown[i] = stack->streams[i * (stack->depth - 1) / (count - 1)];
        names[i] = shown[i]->name;
    }
    ntx_real *angles = zeroed((size_t)count * (size_t)count, sizeof *angles);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            angles[i * count + j] = angles[j * count + i] =
                (ntx_real)angle_between(shown[i], shown[j]);
    const int side = clamped(20 * count, 200, 660);
    const Heatmap map = {.title = "Angles between layers",
                         .values = angles,
                         .rows = count,
                         .cols = count,
                         .row_labels = names,
                         .col_labels = names,
                         .width = side,
                         .height = side,
                         .shading = shading_for(angles, count * count, EVENLY)};
    print_heatmap(out, &map);
    print_colour_key(out, map.shading, "degrees, on average over positions");
    free(angles);
}

static void print_stack(const Page *page, const Stack *stack) {
    if (stack->depth == 0) return;
    fputs("<h2>The stream, from ", page->out);
    print_escaped(page->out, stack->names[0]);
    fputs("</h2>\n", page->out);
    print_depth_charts(page->out, stack);
    print_stream_map(page, stack, "Length by depth and position", length_at);
    print_stream_map(page, stack, "Largest entry by depth and position", largest_at);
    print_angle_map(page->out, stack);
}

static void print_stacks(const Page *page) {
    const Trace *trace = page->trace;
    Stack stack = {zeroed((size_t)trace->count, sizeof(Activation *)),
                   zeroed((size_t)trace->count, sizeof(char *)), 0};
    for (int i = 0; i < trace->count; i++) {
        const Activation *x = &trace->activations[i];
        if (!x->is_stream) continue;
        if (!stream_before(trace, i)) {
            print_stack(page, &stack);
            stack.depth = 0;
        }
        stack.streams[stack.depth] = x;
        stack.names[stack.depth] = x->name;
        stack.depth++;
    }
    print_stack(page, &stack);
    free((void *)stack.streams);
    free((void *)stack.names);
}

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

static void print_attention(const Page *page) {
    const Trace *trace = page->trace;
    int maps = 0;
    for (int i = 0; i < trace->count; i++)
        if (trace->activations[i].is_attention) maps += trace->activations[i].heads;
    if (maps == 0) return;
    const int every = (maps - 1) / MOST_MAPS + 1;
    fputs("<h2>Attention</h2>\n<p>Each row is a query, and shows its weight on each key.",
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

/* ---- Gains ---- */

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
}

static void print_gains(const Page *page) {
    const Trace *trace = page->trace;
    Gain *gains = zeroed((size_t)trace->count, sizeof *gains);
    int has_any = 0;
    for (int i = 0; i < trace->count; i++) {
        gains[i] = gain_of(trace, &trace->activations[i]);
        has_any |= gains[i].family[0] != 0;
    }
    if (has_any)
        fputs("<h2>Gains by layer</h2>\n<p>Each learned vector as it acts, which for a scale with "
              "a rate of its own is not as it is stored.</p>\n",
              page->out);
    for (int i = 0; i < trace->count; i++)
        if (*gains[i].family) print_gains_of_kind(page, gains, gains[i].kind);
    free(gains);
}

/* ---- The page ---- */

/* Frees the text. If it is NULL there is no such section. */
static void print_preformatted(FILE *out, const char *heading, char *text) {
    if (!text) return;
    fprintf(out, "<h2>%s</h2>\n<pre>", heading);
    print_escaped(out, text);
    fputs("</pre>\n", out);
    free(text);
}

static void print_sphere(const Page *page) {
    Buffer table = {0};
    describe_sphere(&table, page->trace->model, page->trace);
    print_preformatted(page->out, "The sphere", table.text);
}

static void print_tables(const Page *page) {
    const Trace *trace = page->trace;
    Buffer tables = {0};
    describe_stream(&tables, trace);
    describe_settings(&tables, trace->model);
    describe_parameters(&tables, trace->model);
    print_preformatted(page->out, "In numbers", tables.text);
}

void print_inspection(FILE *out, const Trace *trace, const char *path, const char *prompt) {
    Page page = {.out = out, .trace = trace};
    for (int i = 0; i < trace->time && i < MOST_LABELLED; i++) {
        page.glyphs[i] = glyph_of(trace, trace->tokens[i]);
        page.labels[i] = page.glyphs[i].text;
    }
    begin_page(out, "normtx inspection",
               ".losses span{display:inline-block;min-width:24px;margin:0 1px 4px 0;"
               "text-align:center;font:17px/1.3 monospace;color:#000}\n"
               ".losses small{display:block;font-size:10px}\n");
    print_prompt(&page, path, prompt);
    print_losses(&page);
    print_stacks(&page);
    print_gains(&page);
    print_sphere(&page);
    print_attention(&page);
    print_tables(&page);
    end_page(out);
}
