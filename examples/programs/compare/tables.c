#include "tables.h"

#include "conclusion.h"
#include "summary.h"

/* ---- Tables ---- */

/* A figure in a column of this width, or a dash if there is none */
static void add_figure(Buffer *out, int width, int decimals, double value) {
    if (!is_finite(value)) add_text(out, " %*s", width, "-");
    else if (fabs(value) >= 1e6) add_text(out, " %*.1e", width, value);
    else add_text(out, " %*.*f", width, decimals, value);
}

static int label_width(const Grid *grid) {
    size_t width = strlen("variant");
    for (int variant = 0; variant < grid->variants; variant++) {
        const size_t length = strlen(label_of(grid, variant));
        if (length > width) width = length;
    }
    return (int)width;
}

static void add_heading(Buffer *out, int width) {
    add_text(out, "%-*s", width, "variant");
    add_text(out, "       lr parameters val_loss      sd diverged collapsed   largest ms/step");
}

static void add_row(Buffer *out, int width, const Grid *grid, int variant, const Run *cell) {
    const Summary summary = summary_of(grid, cell);
    add_text(out, "%-*s", width, label_of(grid, variant));
    add_text(out, " %8g %10.0f", cell->config.lr, result_of(cell, "parameters"));
    add_figure(out, 8, 4, summary.mean);
    add_figure(out, 7, 4, summary.deviation);
    add_text(out, " %8d %9d", summary.diverged, summary.collapsed);
    add_figure(out, 9, 1, summary.largest);
    add_figure(out, 7, 2, summary.ms_per_step);
}

char *tables_text(const Grid *grid) {
    const int width = label_width(grid);
    Buffer out = {0};
    if (grid->rates > 1) {
        add_heading(&out, width);
        add_text(&out, "\n");
        for (int variant = 0; variant < grid->variants; variant++) {
            for (int rate = 0; rate < grid->rates; rate++) {
                add_row(&out, width, grid, variant, cell_at(grid, variant, rate));
                add_text(&out, "\n");
            }
        }
        add_text(&out, "\nEach at its best rate:\n");
    }
    add_heading(&out, width);
    add_text(&out, " sensitivity\n");
    for (int variant = 0; variant < grid->variants; variant++) {
        add_row(&out, width, grid, variant, best_cell(grid, variant));
        add_figure(&out, 11, 3, sensitivity_of(grid, variant));
        add_text(&out, "\n");
    }
    add_text(&out, "\n");
    add_conclusion(&out, grid);
    return out.text;
}

/* ---- The plot ---- */

enum { PLOT_LINES = 12, PLOT_COLUMN = 10, MOST_PLOTTED = 8 };

static double plotted_loss(const Grid *grid, int variant, int rate) {
    return summary_of(grid, cell_at(grid, variant, rate)).capped;
}

/* Line 0 stands for the loss `low`, and each line above for `each` more. Letters that fall in one
   place stand side by side. */
static void print_plot_line(FILE *out, const Grid *grid, int line, double low, double each) {
    fprintf(out, "%7.3f |", low + line * each);
    for (int rate = 0; rate < grid->rates; rate++) {
        char letters[MOST_PLOTTED + 1] = "";
        for (int variant = 0; variant < grid->variants; variant++)
            if (lround((plotted_loss(grid, variant, rate) - low) / each) == line)
                append(letters, sizeof letters, "%c", 'A' + variant);
        fprintf(out, "    %-*s", PLOT_COLUMN, letters);
    }
    fputc('\n', out);
}

void print_plot(FILE *out, const Grid *grid) {
    if (grid->rates < 2 || grid->rates > MOST_PLOTTED || grid->variants > MOST_PLOTTED) return;
    double low = 1e300;
    double high = -1e300;
    for (int variant = 0; variant < grid->variants; variant++) {
        for (int rate = 0; rate < grid->rates; rate++) {
            low = fmin(low, plotted_loss(grid, variant, rate));
            high = fmax(high, plotted_loss(grid, variant, rate));
        }
    }
    const double each = fmax(high - low, 1e-3) / (PLOT_LINES - 1);
    fputs("validation loss\n", out);
    for (int line = PLOT_LINES - 1; line >= 0; line--) print_plot_line(out, grid, line, low, each);
    fputs("     lr +", out);
    for (int rate = 0; rate < grid->rates; rate++)
        fprintf(out, "    %-*g", PLOT_COLUMN, cell_at(grid, 0, rate)->config.lr);
    fputs("\n        ", out);
    for (int variant = 0; variant < grid->variants; variant++)
        fprintf(out, "   %c: %s", 'A' + variant, label_of(grid, variant));
    fputs("\n\n", out);
}
