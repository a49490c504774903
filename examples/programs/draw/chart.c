#include "chart.h"

#include "html.h"

/* In pixels from the top left. The legend starts at LEGEND_TOP. */
enum { PLOT_LEFT = 62, PLOT_RIGHT = 466, PLOT_TOP = 30, PLOT_BOTTOM = 254 };

enum { LEGEND_TOP = 300, LEGEND_ROW = 16, LINE_WIDTH = 2 };

enum { MOST_MARKED_POINTS = 12, MOST_DASHED_POINTS = 100 }; /* of a line with dots, or dashes */

Series *add_series(Chart *chart, const char *label) {
    chart->series = grown(chart->series, chart->count, sizeof *chart->series);
    Series *series = &chart->series[chart->count++];
    *series = (Series){0};
    append(series->label, sizeof series->label, "%s", label);
    return series;
}

void add_point(Chart *chart, Point point) {
    if (chart->x.logarithmic) point.x = log10(point.x);
    if (chart->y.logarithmic) {
        point.y = log10(point.y);
        point.low = log10(point.low);
        point.high = log10(point.high);
    }
    if (!is_finite(point.x + point.y + point.low + point.high)) return;
    Series *series = &chart->series[chart->count - 1];
    series->points = grown(series->points, series->count, sizeof point);
    series->points[series->count++] = point;
}

int has_points(const Chart *chart) {
    for (int i = 0; i < chart->count; i++)
        if (chart->series[i].count) return 1;
    return 0;
}

/* ---- Scales ---- */

static void widen(Scale *scale, double value) {
    scale->least = fmin(scale->least, value);
    scale->most = fmax(scale->most, value);
}

/* Leaves a margin, and keeps a flat line from being magnified into noise. */
static void pad(Scale *scale) {
    const double span = scale->most - scale->least;
    double least_span = scale->logarithmic ? 0.5 : 0.02 * fabs(scale->most) + 1e-9;
    if (scale->whole) least_span = fmax(least_span, 1);
    const double margin = 0.04 * span + fmax(0, least_span - span) / 2;
    scale->least -= margin;
    scale->most += margin;
}

static void fit_scales(Chart *chart) {
    chart->x.least = chart->y.least = 1e300;
    chart->x.most = chart->y.most = -1e300;
    for (int i = 0; i < chart->count; i++) {
        for (int j = 0; j < chart->series[i].count; j++) {
            const Point point = chart->series[i].points[j];
            widen(&chart->x, point.x);
            widen(&chart->y, point.low);
            widen(&chart->y, point.high);
        }
    }
    if (chart->limit_label) widen(&chart->y, log10(chart->limit));
    pad(&chart->x);
    pad(&chart->y);
}

static double pixel(const Scale *scale, double value, double from, double to) {
    return from + (to - from) * (value - scale->least) / (scale->most - scale->least);
}

static double pixel_x(const Chart *chart, double x) {
    return pixel(&chart->x, x, PLOT_LEFT, PLOT_RIGHT);
}

static double pixel_y(const Chart *chart, double y) {
    return pixel(&chart->y, y, PLOT_BOTTOM, PLOT_TOP);
}

/* ---- Axes ---- */

void print_svg_text(FILE *out, double x, double y, const char *attributes, const char *text) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    print_escaped(out, text);
    fputs("</text>\n", out);
}

static void print_tick(FILE *out, const Chart *chart, const Scale *scale, double value) {
    const double at = scale->logarithmic ? log10(value) : value;
    if (at < scale->least || at > scale->most) return;
    if (scale->whole && fabs(at - round(at)) > 1e-6) return;
    char text[32] = "";
    const int digits = scale->logarithmic ? 5 : 6;          /* 1e+05 is narrower than 100000 */
    append(text, sizeof text, "%.*g", digits, value + 0.0); /* the sum turns -0 into 0 */
    if (scale == &chart->x) {
        const double x = pixel_x(chart, at);
        fprintf(out, "<path d=\"M%.1f %dV%d\" stroke=\"#e4e4e4\"/>", x, PLOT_TOP, PLOT_BOTTOM);
        print_svg_text(out, x, PLOT_BOTTOM + 15, "text-anchor=\"middle\"", text);
    } else {
        const double y = pixel_y(chart, at);
        fprintf(out, "<path d=\"M%d %.1fH%d\" stroke=\"#e4e4e4\"/>", PLOT_LEFT, y, PLOT_RIGHT);
        print_svg_text(out, PLOT_LEFT - 5, y + 4, "text-anchor=\"end\"", text);
    }
}

/* Whole decades, or on a linear scale 1, 2 or 5 times a power of ten */
static double tick_distance(const Scale *scale) {
    const double span = scale->most - scale->least;
    if (scale->logarithmic) return ceil(span / 7);
    const double power = pow(10, floor(log10(span / 4)));
    if (span > 16 * power) return 5 * power;
    if (span > 7 * power) return 2 * power;
    return power;
}

/* A short logarithmic scale has too few decades to read it by. */
static void print_ticks_in_decade(FILE *out, const Chart *chart, const Scale *scale, double start) {
    static const int many[] = {2, 3, 4, 6, 8, 0};
    static const int few[] = {2, 5, 0};
    const double decades = scale->most - scale->least;
    if (decades >= 2) return;
    for (const int *times = decades < 0.8 ? many : few; *times; times++)
        print_tick(out, chart, scale, *times * start);
}

static void print_ticks(FILE *out, const Chart *chart, const Scale *scale) {
    const double distance = tick_distance(scale);
    const double first = floor(scale->least / distance);
    for (int i = 0; i < 12; i++) {
        const double at = (first + i) * distance;
        const double value = scale->logarithmic ? pow(10, at) : at;
        print_tick(out, chart, scale, value);
        if (scale->logarithmic) print_ticks_in_decade(out, chart, scale, value);
    }
}

static void print_axes(FILE *out, const Chart *chart) {
    const double middle_x = (PLOT_LEFT + PLOT_RIGHT) / 2.0;
    const double middle_y = (PLOT_TOP + PLOT_BOTTOM) / 2.0;
    print_svg_text(out, middle_x, 18,
                   "text-anchor=\"middle\" font-size=\"12\" font-weight=\"bold\"", chart->title);
    print_svg_text(out, middle_x, PLOT_BOTTOM + 31, "text-anchor=\"middle\"", chart->x.title);
    print_svg_text(out, -middle_y, 13, "text-anchor=\"middle\" transform=\"rotate(-90)\"",
                   chart->y.title);
    print_ticks(out, chart, &chart->x);
    print_ticks(out, chart, &chart->y);
    fprintf(out, "<path d=\"M%d %dV%dH%d\" fill=\"none\" stroke=\"#555\"/>\n", PLOT_LEFT, PLOT_TOP,
            PLOT_BOTTOM, PLOT_RIGHT);
}

/* ---- Lines and the legend ---- */

static int legend_columns(const Chart *chart) {
    size_t longest = chart->limit_label ? strlen(chart->limit_label) : 0;
    for (int i = 0; i < chart->count; i++) {
        const size_t length = strlen(chart->series[i].label);
        if (length > longest) longest = length;
    }
    if (longest < 11) return 4;
    return longest < 30 ? 2 : 1;
}

int chart_height(const Chart *chart) {
    const int columns = legend_columns(chart);
    const int entries = chart->count + (chart->limit_label != NULL);
    if (chart->is_scatter) return LEGEND_TOP;
    return LEGEND_TOP + LEGEND_ROW * ((entries + columns - 1) / columns);
}

/* The line of a single seed has none. */
static int has_band(const Series *series) {
    for (int i = 0; i < series->count; i++)
        if (series->points[i].low < series->points[i].high) return 1;
    return 0;
}

/* Out along the lower edge, and back along the upper */
static void print_band(FILE *out, const Chart *chart, const Series *series, const char *colour) {
    fprintf(out, "<polygon fill=\"%s\" opacity=\"0.16\" points=\"", colour);
    for (int i = 0; i < series->count; i++) {
        const Point point = series->points[i];
        fprintf(out, "%.1f,%.1f ", pixel_x(chart, point.x), pixel_y(chart, point.low));
    }
    for (int i = series->count - 1; i >= 0; i--) {
        const Point point = series->points[i];
        fprintf(out, "%.1f,%.1f ", pixel_x(chart, point.x), pixel_y(chart, point.high));
    }
    fputs("\"/>\n", out);
}

static void print_dots(FILE *out, const Chart *chart, const Series *series, const char *colour) {
    for (int i = 0; i < series->count; i++) {
        const Point point = series->points[i];
        fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\" fill=\"%s\"/>",
                pixel_x(chart, point.x), pixel_y(chart, point.y), colour);
    }
}

typedef struct {
    const char *colour; /* as SVG has it */
    double width;       /* in pixels */
    const char *dash;   /* the lengths of dashes and gaps, or "none" */
} Pen;

/* The caller adds the path's points, and ends it. */
static void begin_line(FILE *out, Pen pen) {
    fprintf(out,
            "<path fill=\"none\" stroke-linejoin=\"round\" stroke=\"%s\" stroke-width=\"%g\" "
            "stroke-dasharray=\"%s\" d=\"",
            pen.colour, pen.width, pen.dash);
}

static void print_in_legend(FILE *out, const Chart *chart, int index, Pen pen, const char *label) {
    const int columns = legend_columns(chart);
    const int x = 30 + index % columns * (CHART_WIDTH - 40) / columns;
    const int y = LEGEND_TOP + index / columns * LEGEND_ROW;
    begin_line(out, pen);
    fprintf(out, "M%d %dh26\"/>", x, y);
    print_svg_text(out, x + 31, y + 4, "", label);
}

/* Its name is in the legend, where no line can cross it. */
static void print_limit(FILE *out, const Chart *chart) {
    const Pen pen = {"#555", 1, "4 4"};
    begin_line(out, pen);
    fprintf(out, "M%d %.1fH%d\"/>", PLOT_LEFT, pixel_y(chart, log10(chart->limit)), PLOT_RIGHT);
    print_in_legend(out, chart, chart->count, pen, chart->limit_label);
}

/* A line of very many points is thin and whole, so that no spike falls in a gap. */
static void print_series(FILE *out, const Chart *chart, int index) {
    static const char *const colours[] = {"#0072B2", "#E69F00", "#000000", "#CC79A7",
                                          "#009E73", "#56B4E9", "#D55E00"};
    static const char *const dashes[] = {"none", "7 3", "2 2", "9 3 2 3", "13 4"};
    const Series *series = &chart->series[index];
    const char *colour = colours[index % COUNT(colours)];
    Pen pen = {colour, LINE_WIDTH, dashes[index % COUNT(dashes)]};
    if (series->count > MOST_DASHED_POINTS) pen = (Pen){colour, 0.9, "none"};

    if (has_band(series)) print_band(out, chart, series, colour);
    begin_line(out, pen);
    for (int i = 0; i < series->count; i++) {
        const Point point = series->points[i];
        fprintf(out, "%c%.1f %.1f", i ? 'L' : 'M', pixel_x(chart, point.x),
                pixel_y(chart, point.y));
    }
    fputs("\"/>\n", out);
    if (series->count <= MOST_MARKED_POINTS) print_dots(out, chart, series, colour);
    print_in_legend(out, chart, index, (Pen){colour, LINE_WIDTH, pen.dash}, series->label);
}

/* ---- Scatters ---- */

typedef struct {
    double left;  /* in pixels */
    double top;   /* likewise; a box is one line of text high */
    double width; /* likewise */
} Box;

enum { NAME_HEIGHT = 10 };

static int is_free(Box box, const Box *taken, int count) {
    if (box.left < PLOT_LEFT + 2 || box.left + box.width > CHART_WIDTH - 2) return 0;
    if (box.top < PLOT_TOP - 8 || box.top + NAME_HEIGHT > PLOT_BOTTOM) return 0;
    for (int i = 0; i < count; i++) {
        const int apart =
            box.left > taken[i].left + taken[i].width || taken[i].left > box.left + box.width;
        if (!apart && fabs(box.top - taken[i].top) < NAME_HEIGHT) return 0;
    }
    return 1;
}

/* Where a name may stand, from the best place to the worst */
static const struct {
    double right;      /* of the dot, in pixels: where the name is anchored */
    double down;       /* from the dot to the name's middle */
    double share;      /* of the name that is left of its anchor */
    const char *align; /* that share, as SVG has it */
} places[] = {{5, 0, 0, "start"},
              {-5, 0, 1, "end"},
              {0, -10.5, 0.5, "middle"},
              {0, 10.5, 0.5, "middle"},
              {3.5, -7, 0, "start"}};

/* Returns 0 if the name covers something in every place. Otherwise it adds the name's box after the
   `count` that are taken. */
static int print_name(FILE *out, const char *name, double x, double y, Box *taken, int count) {
    const double width = 5.2 * (double)strlen(name);
    for (int i = 0; i < COUNT(places); i++) {
        const double anchor = x + places[i].right;
        const double top = y + places[i].down - NAME_HEIGHT / 2.0;
        const Box box = {anchor - places[i].share * width, top, width};
        if (!is_free(box, taken, count)) continue;
        char style[64] = "";
        append(style, sizeof style, "font-size=\"9\" text-anchor=\"%s\"", places[i].align);
        print_svg_text(out, anchor, top + 8, style, name);
        taken[count] = box;
        return 1;
    }
    return 0;
}

/* A name that finds no room shows when the pointer is on its dot. */
static void print_scatter(FILE *out, const Chart *chart, const Series *series) {
    const Point *end = series->points + series->count;
    Box *taken = zeroed(2 * (size_t)series->count, sizeof *taken);
    int count = 0;
    for (const Point *p = series->points; p < end; p++)
        taken[count++] =
            (Box){pixel_x(chart, p->x) - 3, pixel_y(chart, p->y) - NAME_HEIGHT / 2.0, 6};

    for (const Point *p = series->points; p < end; p++) {
        const double x = pixel_x(chart, p->x);
        const double y = pixel_y(chart, p->y);
        fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"#0072B2\"><title>", x, y);
        print_escaped(out, p->name);
        fputs("</title></circle>\n", out);
        count += print_name(out, p->name, x, y, taken, count);
    }
    free(taken);
}

/* ---- The whole ---- */

void print_chart(FILE *out, Chart chart, int left) {
    if (!has_points(&chart)) return;
    fit_scales(&chart);
    fprintf(out,
            "<svg x=\"%d\" width=\"%d\" height=\"%d\" role=\"img\" font-family=\"sans-serif\" "
            "font-size=\"11\">\n<title>",
            left, CHART_WIDTH, chart_height(&chart));
    print_escaped(out, chart.title);
    fputs("</title><rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n", out);
    print_axes(out, &chart);
    if (chart.limit_label) print_limit(out, &chart);
    for (int i = 0; i < chart.count; i++) {
        if (chart.is_scatter) print_scatter(out, &chart, &chart.series[i]);
        else if (chart.series[i].count) print_series(out, &chart, i);
    }
    fputs("</svg>\n", out);
}

void free_chart(Chart chart) {
    for (int i = 0; i < chart.count; i++) free(chart.series[i].points);
    free(chart.series);
}

void print_charts_file(FILE *out, const Chart *charts, int count) {
    int height = 0;
    for (int i = 0; i < count; i++)
        if (chart_height(&charts[i]) > height) height = chart_height(&charts[i]);
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"%d\" "
            "height=\"%d\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            count * CHART_WIDTH, height, count * CHART_WIDTH, height);
    for (int i = 0; i < count; i++) print_chart(out, charts[i], i * CHART_WIDTH);
    fputs("</svg>\n", out);
}
