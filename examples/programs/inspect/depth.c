/* The residual stream by depth: how large it is, and how far it turns. */
#include "figures.h"

#include "../draw/chart.h"
#include "../draw/heatmap.h"
#include "../draw/html.h"

enum { MOST_ANGLES = 66 }; /* streams in the map of angles, which costs their number squared */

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
    free_chart(sizes);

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
    free_chart(turns);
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
    const int width = pixels_for(time, 18, 300, 840);
    const Heatmap map = {.title = title,
                         .values = values,
                         .rows = stack->depth,
                         .cols = time,
                         .row_labels = stack->names,
                         .col_labels = position_labels(page, time, width),
                         .width = width,
                         .height = pixels_for(stack->depth, 14, 14, 600),
                         .shading = shading_for(values, stack->depth * time, BY_LOGARITHM)};
    print_heatmap(page->out, &map);
    print_colour_key(page->out, map.shading, "on a logarithmic scale");
    free(values);
}

static void print_angle_map(FILE *out, const Stack *stack) {
    if (stack->depth < 2) return;
    const int count = stack->depth < MOST_ANGLES ? stack->depth : MOST_ANGLES;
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
    const int side = pixels_for(count, 20, 200, 660);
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
    fputs("</h2>\n<p>The residual stream is the vector that the model keeps for each position, and "
          "that every sublayer changes.</p>\n",
          page->out);
    print_depth_charts(page->out, stack);
    print_stream_map(page, stack, "Length by depth and position", length_at);
    print_stream_map(page, stack, "Largest entry by depth and position", largest_at);
    print_angle_map(page->out, stack);
}

void print_streams(const Page *page) {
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
