/* The cells are a bitmap inside the SVG, a byte for each. As rectangles they would take fifty times
   the room, and a model has a map for every head. */
#include "heatmap.h"

#include "chart.h"
#include "html.h"

enum { SHADES = 63, GREY = SHADES, COLOURS }; /* in the bitmap's palette */

enum { MOST_PIXELS = 256 }; /* on a side of the bitmap; beyond that, cells share a pixel */

enum { TITLE_HEIGHT = 20, FONT_SIZE = 10, LETTER_WIDTH = 6 }; /* in pixels of the page */

/* ---- Colours ---- */

Shading shading_for(const ntx_real *values, int count, Spread spread) {
    Shading shading = {spread, 1e300, -1e300};
    for (int i = 0; i < count; i++) {
        const double value = (double)values[i];
        if (!is_finite(value) || (spread == BY_LOGARITHM && value <= 0)) continue;
        shading.least = fmin(shading.least, value);
        shading.most = fmax(shading.most, value);
    }
    if (shading.least > shading.most) shading.least = shading.most = 1;

    /* Values that are equal but for rounding get one colour. */
    if (shading.most - shading.least <= 0.01 * fabs(shading.most)) {
        const double margin = 0.1 * fabs(shading.most) + 1e-30;
        shading.least -= margin;
        shading.most += margin;
    }
    return shading;
}

static int shade_of(Shading shading, double value) {
    if (!is_finite(value)) return GREY;
    value = fmax(shading.least, fmin(shading.most, value));
    double share = (value - shading.least) / (shading.most - shading.least);
    if (shading.spread == BY_ROOT) share = sqrt(share);
    if (shading.spread == BY_LOGARITHM)
        share = log(value / shading.least) / log(shading.most / shading.least);
    return (int)lround(share * (SHADES - 1));
}

/* The value of the colour that lies this share of the way from darkest to lightest */
static double value_at(Shading shading, double share) {
    if (shading.spread == BY_LOGARITHM)
        return shading.least * pow(shading.most / shading.least, share);
    if (shading.spread == BY_ROOT) share *= share;
    return shading.least + share * (shading.most - shading.least);
}

/* 0xRRGGBB, on straight lines between five colours of viridis */
static uint32_t colour_of(int shade) {
    static const int stops[][3] = {
        {68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}};
    if (shade == GREY) return 0xDDDDDD;
    const double along = (double)shade / (SHADES - 1) * (COUNT(stops) - 1);
    const int below = shade == SHADES - 1 ? COUNT(stops) - 2 : (int)along;
    uint32_t colour = 0;
    for (int channel = 0; channel < 3; channel++) {
        const double from = stops[below][channel];
        const double to = stops[below + 1][channel];
        colour = colour << 8 | (uint32_t)lround(from + (along - below) * (to - from));
    }
    return colour;
}

/* ---- The bitmap ---- */

/* RFC 4648: six bits to a letter */
static void print_base64(FILE *out, const uint8_t *bytes, int size) {
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int at = 0; at < size; at += 3) {
        uint32_t bits = 0;
        for (int i = 0; i < 3; i++) bits = bits << 8 | (at + i < size ? bytes[at + i] : 0U);
        for (int i = 0; i < 4; i++)
            fputc(at + i <= size ? letters[bits >> (18 - 6 * i) & 63] : '=', out);
    }
}

static void put_little_endian(uint8_t *at, uint32_t number) {
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(number >> 8 * i);
}

/* The largest of the cells that fall on one pixel, so that no peak is lost */
static double pixel_value(const Heatmap *map, int x, int y, int width, int height) {
    double largest = (double)NAN;
    for (int row = y * map->rows / height; row < (y + 1) * map->rows / height; row++) {
        for (int col = x * map->cols / width; col < (x + 1) * map->cols / width; col++) {
            const double value = (double)map->values[row * map->cols + col];
            if (!is_finite(largest) || value > largest) largest = value;
        }
    }
    return largest;
}

/* A BMP file: two headers, the palette, then rows from the bottom up, each padded to 4 bytes */
static void print_bitmap(FILE *out, const Heatmap *map) {
    enum { PALETTE = 54, PIXELS = PALETTE + 4 * COLOURS }; /* where they start */

    const int width = map->cols < MOST_PIXELS ? map->cols : MOST_PIXELS;
    const int height = map->rows < MOST_PIXELS ? map->rows : MOST_PIXELS;
    const int stride = (width + 3) / 4 * 4;
    const int size = PIXELS + height * stride;
    uint8_t *file = zeroed((size_t)size, 1);
    file[0] = 'B';
    file[1] = 'M';
    put_little_endian(file + 2, (uint32_t)size);
    put_little_endian(file + 10, PIXELS);
    put_little_endian(file + 14, 40); /* the second header's size */
    put_little_endian(file + 18, (uint32_t)width);
    put_little_endian(file + 22, (uint32_t)height);
    file[26] = 1; /* plane */
    file[28] = 8; /* bits for a pixel */
    put_little_endian(file + 46, COLOURS);
    for (int i = 0; i < COLOURS; i++) put_little_endian(file + PALETTE + 4 * i, colour_of(i));
    for (int y = 0; y < height; y++) {
        uint8_t *row = file + PIXELS + (height - 1 - y) * stride;
        for (int x = 0; x < width; x++)
            row[x] = (uint8_t)shade_of(map->shading, pixel_value(map, x, y, width, height));
    }
    print_base64(out, file, size);
    free(file);
}

static void print_cells(FILE *out, const Heatmap *map, int left, int top) {
    fprintf(out,
            "<image x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" preserveAspectRatio=\"none\" "
            "style=\"image-rendering:pixelated\" href=\"data:image/bmp;base64,",
            left, top, map->width, map->height);
    print_bitmap(out, map);
    fputs("\"/>\n", out);
}

/* ---- Labels ---- */

/* The pixels that the longest label takes */
static int label_length(const char *const *labels, int count) {
    if (!labels) return LETTER_WIDTH * snprintf(NULL, 0, "%d", count - 1);
    int longest = 0;
    for (int i = 0; i < count; i++) {
        int letters = 0;
        for (const char *at = labels[i]; *at; at++) letters += (*at & 0xC0) != 0x80;
        if (letters > longest) longest = letters;
    }
    return LETTER_WIDTH * longest;
}

static void print_label(FILE *out, double x, double y, const char *attributes,
                        const char *const *labels, int index) {
    char number[16];
    snprintf(number, sizeof number, "%d", index);
    print_svg_text(out, x, y, attributes, labels ? labels[index] : number);
}

/* As many as have room */
static void print_row_labels(FILE *out, const Heatmap *map, int left) {
    const double cell = (double)map->height / map->rows;
    const int every = (int)ceil((FONT_SIZE - 1) / cell);
    fputs("<g text-anchor=\"end\">", out);
    for (int row = 0; row < map->rows; row += every)
        print_label(out, left - 3, TITLE_HEIGHT + (row + 0.5) * cell + 3, "", map->row_labels, row);
    fputs("</g>\n", out);
}

/* Upright if they fit in their columns or are numbers, else running downwards */
static int turns_col_labels(const Heatmap *map) {
    const int length = label_length(map->col_labels, map->cols);
    return map->col_labels && length > LETTER_WIDTH && length > map->width / map->cols;
}

static void print_col_labels(FILE *out, const Heatmap *map, int left) {
    const int is_turned = turns_col_labels(map);
    const double cell = (double)map->width / map->cols;
    const int length = label_length(map->col_labels, map->cols);
    const int room = is_turned ? FONT_SIZE - 1 : map->col_labels ? length : length + LETTER_WIDTH;
    const int every = (int)ceil(room / cell);
    const int bottom = TITLE_HEIGHT + map->height;
    fputs(is_turned ? "<g transform=\"rotate(90)\">" : "<g text-anchor=\"middle\">", out);
    for (int col = 0; col < map->cols; col += every) {
        const double x = left + (col + 0.5) * cell;
        if (is_turned) print_label(out, bottom + 3, 3 - x, "", map->col_labels, col);
        else print_label(out, x, bottom + FONT_SIZE + 1, "", map->col_labels, col);
    }
    fputs("</g>\n", out);
}

/* ---- Whole figures ---- */

static void begin_figure(FILE *out, int width, int height, const char *title) {
    fprintf(out,
            "<svg width=\"%d\" height=\"%d\" role=\"img\" font-family=\"monospace\" "
            "font-size=\"%d\"><title>",
            width, height, FONT_SIZE);
    print_escaped(out, title);
    fputs("</title>\n", out);
}

void print_heatmap(FILE *out, const Heatmap *map) {
    const int left = label_length(map->row_labels, map->rows) + 6;
    const int below = turns_col_labels(map) ? label_length(map->col_labels, map->cols) : FONT_SIZE;
    begin_figure(out, left + map->width + 10, TITLE_HEIGHT + map->height + below + 6, map->title);
    print_svg_text(out, left, TITLE_HEIGHT - 6,
                   "font-family=\"sans-serif\" font-size=\"12\" font-weight=\"bold\"", map->title);
    print_cells(out, map, left, TITLE_HEIGHT);
    print_row_labels(out, map, left);
    print_col_labels(out, map, left);
    fputs("</svg>\n", out);
}

void print_colour_key(FILE *out, Shading shading, const char *title) {
    enum { LEFT = 30, WIDTH = 300, HEIGHT = 10, TICKS = 5 };

    ntx_real values[SHADES];
    for (int i = 0; i < SHADES; i++) values[i] = (ntx_real)value_at(shading, i / (SHADES - 1.0));
    const Heatmap bar = {.values = values,
                         .rows = 1,
                         .cols = SHADES,
                         .width = WIDTH,
                         .height = HEIGHT,
                         .shading = shading};
    fputs("<div>", out);
    begin_figure(out, 2 * WIDTH, HEIGHT + FONT_SIZE + 6, title);
    print_cells(out, &bar, LEFT, 0);
    for (int i = 0; i < TICKS; i++) {
        const double share = i / (TICKS - 1.0);
        char number[32];
        snprintf(number, sizeof number, "%.3g", value_at(shading, share));
        print_svg_text(out, LEFT + share * WIDTH, HEIGHT + FONT_SIZE + 2, "text-anchor=\"middle\"",
                       number);
    }
    print_svg_text(out, LEFT + WIDTH + 10, HEIGHT - 1,
                   "font-family=\"sans-serif\" font-size=\"11\"", title);
    fputs("</svg></div>\n", out);
}
