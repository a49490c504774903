#include "describe.h"

#include "../support/settings.h"
#include "sphere.h"

/* These are fields of every ntx_config, but only a placement on the sphere reads them. */
static int is_for_ngpt(const char *key) {
    static const char *const keys[] = {"alpha_form", "alpha_init", "alpha_scale", "s_qk_form",
                                       "s_qk_init",  "s_qk_scale", "s_uv_form",   "s_uv_init",
                                       "s_uv_scale", "s_z_form",   "s_z_init",    "s_z_scale",
                                       "raw_qk",     "slerp"};
    for (int i = 0; i < COUNT(keys); i++)
        if (same(key, keys[i])) return 1;
    return 0;
}

void describe_settings(Buffer *out, const ntx_model *model) {
    const ntx_config *config = ntx_about(model).config;
    add_text(out, "Settings\n");
    size_t line_start = out->length;
    for (int i = 0; setting_names()[i]; i++) {
        const char *key = setting_names()[i];
        if (same(key, "threads") || same(key, "note") || !has_setting(config, key)) continue;
        if (is_for_ngpt(key) && !has_unit_stream(model)) continue;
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

void describe_sphere(Buffer *out, const ntx_model *model, const Trace *trace) {
    const int width = name_width(model);
    int count = 0;
    OnSphere *all = list_sphere(model, trace, &count);
    if (!count) return;
    add_text(out, "%-*s %14s %10s %10s\n", width + 2, "The sphere", "lengths of", "least", "most");
    for (const OnSphere *x = all; x < all + count; x++)
        add_text(out, "  %-*s %14s %10.4f %10.4f\n", width, x->name, x->vectors, x->lengths.least,
                 x->lengths.most);
    add_text(out, "\n");
    free(all);
}

/* Of the vector whose length is furthest from 1 */
static double worst_length(const OnSphere *x) {
    return 1 - x->lengths.least > x->lengths.most - 1 ? x->lengths.least : x->lengths.most;
}

void summarize_sphere(Buffer *out, const Trace *trace) {
    int count = 0;
    OnSphere *all = list_sphere(trace->model, trace, &count);
    if (!count) return;
    int states = 0;
    const OnSphere *worst = all;
    for (const OnSphere *x = all; x < all + count; x++) {
        states += same(x->vectors, "states");
        if (fabs(worst_length(x) - 1) > fabs(worst_length(worst) - 1)) worst = x;
    }
    add_text(out, "The placement keeps the rows or columns of %d matrices", count - states);
    if (states) add_text(out, ", and the stream at %d depths,", states);
    if (fabs(worst_length(worst) - 1) < 0.00005)
        add_text(out, " at length 1, and every one of them measures 1.0000.");
    else
        add_text(out, " at length 1, but one of the %s of %s measures %.4f. None is further off.",
                 worst->vectors, worst->name, worst_length(worst));
    free(all);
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
