#include "describe.h"

#include "../support/settings.h"
#include "sphere.h"

void describe_settings(Buffer *out, const ntx_model *model) {
    const ntx_config *config = ntx_about(model).config;
    add_text(out, "Settings\n");
    size_t line_start = out->length;
    for (int i = 0; setting_names()[i]; i++) {
        const char *key = setting_names()[i];
        if (same(key, "threads") || same(key, "note") || !has_setting(config, key)) continue;
        char value[256];
        ntx_get(config, key, value);
        if (out->length - line_start + strlen(key) + strlen(value) + 3 > 100) {
            add_text(out, "\n");
            line_start = out->length;
        }
        add_text(out, "  %s=%s", key, value);
    }
    add_text(out, "\n\n");
}

/* Of a column that takes any parameter's name */
static int name_width(const ntx_model *model) {
    size_t width = strlen("The sphere");
    for (int i = 0; ntx_param_at(model, i); i++) {
        const size_t length = strlen(ntx_param_at(model, i)->name);
        if (length > width) width = length;
    }
    return (int)width;
}

static double root_mean_square(const ntx_real *x, int n) {
    double squares = 0;
    for (int i = 0; i < n; i++) squares += (double)x[i] * (double)x[i];
    return sqrt(squares / n);
}

void describe_parameters(Buffer *out, const ntx_model *model) {
    const int width = name_width(model);
    add_text(out, "%-*s %14s %10s %10s\n", width + 2, "Parameters", "shape", "numbers", "rms");
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        const int size = p->rows * p->cols;
        char shape[32];
        if (*p->role || p->rows > 1) snprintf(shape, sizeof shape, "[%d, %d]", p->rows, p->cols);
        else snprintf(shape, sizeof shape, "[%d]", p->cols);
        add_text(out, "  %-*s %14s %10d %10.4g%s\n", width, p->name, shape, size,
                 root_mean_square(p->value, size), p->trained ? "" : "  not trained");
    }
    add_text(out, "\n");
}

/* ---- The sphere ---- */

static void add_lengths(Buffer *out, int width, const char *name, const char *axis, ntx_grid rows) {
    const Lengths lengths = row_lengths(rows);
    add_text(out, "  %-*s %14s %10.4f %10.4f\n", width, name, axis, lengths.least, lengths.most);
}

void describe_sphere(Buffer *out, const ntx_model *model, const Trace *trace) {
    const int width = name_width(model);
    Buffer table = {0};
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        const ntx_grid matrix = ntx_rows(p->value, p->rows, p->cols);
        const UnitAxis axis = unit_axis_of(model, p);
        if (axis == UNIT_ROWS) add_lengths(&table, width, p->name, "rows", matrix);
        if (axis == UNIT_COLUMNS)
            add_lengths(&table, width, p->name, "columns", ntx_transpose(matrix));
    }
    if (trace && has_unit_stream(model)) {
        for (int i = 0; i < trace->count; i++) {
            const Activation *x = &trace->activations[i];
            if (x->is_stream)
                add_lengths(&table, width, x->name, "states", ntx_rows(x->value, x->rows, x->cols));
        }
    }
    if (!table.text) return;
    add_text(out, "%-*s %14s %10s %10s\n", width + 2, "The sphere", "lengths of", "least", "most");
    add_text(out, "%s\n", table.text);
    free(table.text);
}

/* ---- The stream ---- */

void describe_stream(Buffer *out, const Trace *trace) {
    const int width = name_width(trace->model);
    add_text(out, "%-*s %14s %10s %10s\n", width + 2, "The stream", "length", "largest", "angle");
    for (int i = 0; i < trace->count; i++) {
        const Activation *x = &trace->activations[i];
        if (!x->is_stream) continue;
        double largest = 0;
        for (int row = 0; row < x->rows; row++) largest = fmax(largest, largest_at(x, row));
        const Lengths lengths = row_lengths(ntx_rows(x->value, x->rows, x->cols));
        add_text(out, "  %-*s %14.5g %10.5g", width, x->name, lengths.mean, largest);

        const Activation *before = stream_before(trace, i);
        const double angle = before ? angle_between(before, x) : (double)NAN;
        if (is_finite(angle)) add_text(out, " %10.1f\n", angle);
        else add_text(out, " %10s\n", "-");
    }
    add_text(out, "\n");
}
