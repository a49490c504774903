#include "report.h"

#include "../support/files.h"
#include "../draw/html.h"
#include "../support/outputs.h"
#include "plots.h"
#include "summary.h"
#include "tables.h"

void print_figure_svg(FILE *out, const Grid *grid) {
    const Chart charts[] = {against_rate(grid), against_fp16(grid, AT_HIGHEST_RATE)};
    print_charts_file(out, charts, COUNT(charts));
}

void save_chart(const char *folder, const char *name, const Chart *charts, int count) {
    char path[PATH_ROOM] = "";
    append(path, sizeof path, "%s/charts", folder);
    make_folder(path);
    append(path, sizeof path, "/%s.svg", name);
    claim_output(path, "a chart");
    Draft draft;
    print_charts_file(begin_file(&draft, path), charts, count);
    end_file(&draft);
}

static void save_plot(void *folder, const char *section, const char *name, Chart chart) {
    (void)section;
    save_chart(folder, name, &chart, 1);
}

void save_plots(const char *folder, const Grid *grid) {
    each_plot(grid, save_plot, (void *)folder);
}

/* ---- The page ---- */

typedef struct {
    FILE *out;           /* that it is written to */
    const char *section; /* whose heading came last */
} Page;

static void print_on_page(void *user, const char *section, const char *name, Chart chart) {
    Page *page = user;
    (void)name;
    if (!same(section, page->section)) fprintf(page->out, "<h2>%s</h2>\n", section);
    page->section = section;
    print_chart(page->out, chart, 0);
}

static void print_logit_scales(FILE *out, const Grid *grid) {
    for (int variant = 0; variant < grid->variants; variant++) {
        const double s_z = measured(best_cell(grid, variant), AT_END, "head.s_z", "value");
        if (!is_finite(s_z)) continue;
        fputs("<p>The mean s_z of ", out);
        print_escaped(out, label_of(grid, variant));
        fprintf(out, " ends at %.3g on the first seed.</p>\n", s_z);
    }
}

static void print_samples(FILE *out, const Grid *grid) {
    fputs("<h2>Samples</h2>\n", out);
    for (int variant = 0; variant < grid->variants; variant++) {
        const Run *cell = best_cell(grid, variant);
        const char *sample = NULL;
        for (int seed = 0; seed < grid->seeds && !sample; seed++) sample = cell[seed].sample;
        fputs("<h3>", out);
        print_escaped(out, label_of(grid, variant));
        fputs("</h3><pre class=\"text\">", out);
        print_escaped(out, sample ? sample : "(every run diverged)");
        fputs("</pre>\n", out);
    }
}

void print_report(FILE *out, const Grid *grid, const char *command_line) {
    char *tables = tables_text(grid);
    begin_page(out, "normtx comparison", "");
    fputs("<pre class=\"text\">", out);
    print_escaped(out, command_line);
    fputs("</pre>\n<pre>", out);
    print_escaped(out, tables);
    fputs("</pre>\n", out);
    fprintf(out,
            "<p>Lines are means over %d seed%s and bands their range. Unless a chart says "
            "otherwise, each variant is at its best rate. Against the rate, a run that diverged or "
            "ended worse than it began counts as its initial loss. The gradient norm is that of "
            "the seed with the highest spike.</p>\n",
            grid->seeds, grid->seeds > 1 ? "s" : "");
    Page page = {out, ""};
    each_plot(grid, print_on_page, &page);
    print_logit_scales(out, grid);
    print_samples(out, grid);
    end_page(out);
    free(tables);
}
