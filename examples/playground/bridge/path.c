#include "json.h"

#include "path.h"

enum { AXES = 3, POWER_ROUNDS = 100 };

static double dot(const double *x, const double *y, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

static void add_multiple(double *y, double a, const double *x, int n) {
    for (int i = 0; i < n; i++) y[i] += a * x[i];
}

/* Gives x length 1, unless it is zero, and returns the length that it had. */
static double to_unit(double *x, int n) {
    const double length = sqrt(dot(x, x, n));
    for (int i = 0; i < n; i++) x[i] = length > 0 ? x[i] / length : 0;
    return length;
}

/* Between two unit vectors */
static double degrees_between(const double *x, const double *y, int n) {
    return acos(fmax(-1, fmin(1, dot(x, y, n)))) * 180 / acos(-1.0);
}

/* The direction along which the rows of X reach furthest, by power iteration:  v <- U(X^T X v).
   It starts from the last row, so that the picture does not flip from one prompt to the next. */
static void principal_axis(double *axis, const double *rows, int count, int width) {
    double *next = zeroed((size_t)width, sizeof *next);
    memcpy(axis, rows + (count - 1) * width, (size_t)width * sizeof *axis);
    for (int round = 0; round < POWER_ROUNDS; round++) {
        memset(next, 0, (size_t)width * sizeof *next);
        for (int i = 0; i < count; i++)
            add_multiple(next, dot(rows + i * width, axis, width), rows + i * width, width);
        to_unit(next, width);
        memcpy(axis, next, (size_t)width * sizeof *axis);
    }
    free(next);
}

/* Each state's coordinates on the three axes that hold most of the path. The first points at the
   viewer, so the other two are the path's shadow on the page. */
static void put_projection(double *units, int count, int width) {
    static const char *const names[AXES] = {"towards", "across", "up"};
    double *axis = zeroed((size_t)width, sizeof *axis);
    for (int k = 0; k < AXES; k++) {
        principal_axis(axis, units, count, width);
        begin_list(names[k]);
        for (int i = 0; i < count; i++) {
            const double coordinate = dot(units + i * width, axis, width);
            put_number(NULL, coordinate);
            add_multiple(units + i * width, -coordinate, axis, width); /* for the next axis */
        }
        end_list();
    }
    put_number("shown", 1 - dot(units, units, count * width) / count);
    free(axis);
}

void put_path(double *states, int count, int width) {
    begin_object("path");
    begin_list("lengths");
    for (int i = 0; i < count; i++) put_number(NULL, to_unit(states + i * width, width));
    end_list();

    begin_list("turns");
    for (int i = 1; i < count; i++)
        put_number(NULL, degrees_between(states + (i - 1) * width, states + i * width, width));
    end_list();

    put_number("wholeTurn", degrees_between(states, states + (count - 1) * width, width));
    put_projection(states, count, width);
    end_object();
}
