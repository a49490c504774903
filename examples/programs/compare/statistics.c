#include "../support/program.h"

#include "statistics.h"

#include "../support/numbers.h"

double capped(double loss, double initial) {
    if (!is_finite(loss)) return initial;
    return is_finite(initial) ? fmin(loss, initial) : loss;
}

/* ---- Student's t ---- */

/* With t = sqrt(degrees) tan(a), the density of the angle a is in proportion to cos(a)^(degrees -
   1). Simpson's rule integrates it from an angle to a quarter turn. */
static double beyond_angle(double from, int degrees) {
    enum { PARTS = 2000 };

    const double step = (acos(0.0) - from) / PARTS;
    double sum = 0;
    for (int i = 0; i <= PARTS; i++) {
        const int weight = i == 0 || i == PARTS ? 1 : 2 + 2 * (i % 2);
        sum += weight * pow(fabs(cos(from + i * step)), degrees - 1);
    }
    return sum * step / 3;
}

double students_tails(double t, int degrees) {
    return beyond_angle(atan(fabs(t) / sqrt(degrees)), degrees) / beyond_angle(0, degrees);
}

/* By bisection */
double students_t(double chance, int degrees) {
    double low = 0;
    double high = 1e4;
    for (int i = 0; i < 40; i++) {
        const double middle = (low + high) / 2;
        if (students_tails(middle, degrees) > chance) low = middle;
        else high = middle;
    }
    return high;
}

double error_of(const double *x, int n) {
    return deviation_of(x, n) / sqrt(n);
}

double margin_of(const double *x, int n) {
    if (n < 2) return (double)NAN;
    return students_t(0.05, n - 1) * error_of(x, n);
}

/* ---- Ranks and curves ---- */

double rank_of(const double *x, int n, int index) {
    double rank = 0.5;
    for (int i = 0; i < n; i++) {
        if (x[i] < x[index]) rank += 1;
        if (x[i] == x[index]) rank += 0.5;
    }
    return rank;
}

double rank_correlation(const double *x, const double *y, int n) {
    const double mean_rank = (n + 1) / 2.0;
    double xx = 0;
    double yy = 0;
    double xy = 0;
    for (int i = 0; i < n; i++) {
        const double a = rank_of(x, n, i) - mean_rank;
        const double b = rank_of(y, n, i) - mean_rank;
        xx += a * a;
        yy += b * b;
        xy += a * b;
    }
    return xx * yy > 0 ? xy / sqrt(xx * yy) : 0;
}

double x_at_level(const double *x, const double *y, int n, double level) {
    int from = 0;
    while (from < n - 2 && level < y[from + 1]) from++;
    const double fall = fmax(y[from] - y[from + 1], 1e-9);
    return x[from] + (x[from + 1] - x[from]) * (y[from] - level) / fall;
}
