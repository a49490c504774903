#include "report.h"

#include "../draw/html.h"
#include "summary.h"
#include "tables.h"

/* How to read the charts */
static void print_key(FILE *out, const Grid *grid) {
    fputs(
        "<p>Unless a chart says otherwise, each variant is at its best learning rate. Against the "
        "rate, a run that diverged or ended worse than it began counts as its initial loss.</p>\n",
        out);
    if (grid->seeds > 1)
        fprintf(out,
                "<p>Lines are means over %d seeds, and bands are their range. The gradient norm is "
                "that of the seed with the highest spike.</p>\n",
                grid->seeds);
}

static void print_gallery(FILE *out, const Gallery *gallery) {
    const char *section = ""; /* whose heading came last */
    for (const Figure *f = gallery->figures; f < gallery->figures + gallery->count; f++) {
        if (!has_points(&f->chart)) continue;
        if (!same(f->section, section)) fprintf(out, "<h2>%s</h2>\n", f->section);
        section = f->section;
        print_chart(out, f->chart, 0);
    }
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

void print_report(FILE *out, const Grid *grid, const Gallery *gallery, const char *command_line) {
    char *tables = tables_text(grid);
    begin_page(out, "normtx comparison", "");
    fputs("<pre class=\"text\">", out);
    print_escaped(out, command_line);
    fputs("</pre>\n<pre>", out);
    print_escaped(out, tables);
    fputs("</pre>\n", out);
    print_key(out, grid);
    print_gallery(out, gallery);
    print_logit_scales(out, grid);
    print_samples(out, grid);
    end_page(out);
    free(tables);
}
