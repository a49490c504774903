#include "csv.h"

#include "../support/buffer.h"
#include "../support/settings.h"

/* A comma, then the text, in quotes if it needs them (RFC 4180) */
static void add_field(Buffer *row, const char *text) {
    const char *quote = strpbrk(text, ",\"") ? "\"" : "";
    add_text(row, ",%s", quote);
    for (const char *at = text; *at; at++) add_text(row, "%c%s", *at, *at == '"' ? "\"" : "");
    add_text(row, "%s", quote);
}

/* The settings that have a column in every file */
typedef struct {
    const char *keys[3 + MOST_SETTINGS]; /* their names */
    int count;                           /* of keys */
} Columns;

static Columns print_setting_names(FILE *out, const Grid *grid) {
    Columns columns = {{"placement", "lr", "seed"}, 3};
    for (int i = 0; i < grid->axis_count; i++)
        if (is_compared(&grid->axes[i]) && !same(grid->axes[i].key, "placement"))
            columns.keys[columns.count++] = grid->axes[i].key;
    fputs("run", out);
    for (int i = 0; i < columns.count; i++) fprintf(out, ",%s", columns.keys[i]);
    return columns;
}

/* How each of a run's rows starts, for free. A setting that it does not have is left empty. */
static char *row_start(const Grid *grid, const Columns *columns, int run) {
    const ntx_config *config = &grid->runs[run].config;
    Buffer row = {0};
    add_text(&row, "%d", run + 1);
    for (int i = 0; i < columns->count; i++) {
        char value[256] = "";
        if (has_setting(config, columns->keys[i])) ntx_get(config, columns->keys[i], value);
        add_field(&row, value);
    }
    return row.text;
}

static const char *status_of(const Run *run) {
    if (result_of(run, "diverged") > 0) return "diverged";
    if (result_of(run, "collapsed") > 0) return "collapsed";
    return result_of(run, "overfitted") > 0 ? "overfitted" : "ok";
}

void print_runs_csv(FILE *out, const Grid *grid) {
    static const char *const results[] = {"parameters",  "steps_done", "train_loss", "val_loss",
                                          "ms_per_step", "diverged",   "collapsed"};
    const Columns columns = print_setting_names(out, grid);
    for (int i = 0; i < COUNT(results); i++) fprintf(out, ",%s", results[i]);
    fputs(",status\n", out);
    for (int index = 0; index < grid->count; index++) {
        const Run *run = &grid->runs[index];
        char *start = row_start(grid, &columns, index);
        fputs(start, out);
        free(start);
        for (int i = 0; i < COUNT(results); i++) fprintf(out, ",%.9g", result_of(run, results[i]));
        fprintf(out, ",%s\n", status_of(run));
    }
}

/* Either the curves, or the probes with their places */
static void print_measurements(FILE *out, const Grid *grid, int curves) {
    const Columns columns = print_setting_names(out, grid);
    fputs(curves ? ",step,quantity,value\n" : ",step,place,quantity,value\n", out);
    for (int index = 0; index < grid->count; index++) {
        const Run *run = &grid->runs[index];
        char *start = row_start(grid, &columns, index);
        for (int i = 0; i < run->count; i++) {
            const Measurement *m = &run->measurements[i];
            if (same(m->place, "run") || same(m->place, "curve") != curves) continue;
            Buffer place = {0};
            if (!curves) add_field(&place, m->place);
            fprintf(out, "%s,%d%s,%s,%.7g\n", start, m->step, curves ? "" : place.text, m->quantity,
                    m->value);
            free(place.text);
        }
        free(start);
    }
}

void print_curves_csv(FILE *out, const Grid *grid) {
    print_measurements(out, grid, 1);
}

void print_probes_csv(FILE *out, const Grid *grid) {
    print_measurements(out, grid, 0);
}
