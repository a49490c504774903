#include "program.h"

#include "numbers.h"

double mean_of(const double *x, int n) {
    if (n < 1) return (double)NAN;
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    return sum / n;
}

double deviation_of(const double *x, int n) {
    if (n < 2) return (double)NAN;
    const double mean = mean_of(x, n);
    double squares = 0;
    for (int i = 0; i < n; i++) squares += (x[i] - mean) * (x[i] - mean);
    return sqrt(squares / (n - 1));
}

static int ascending(const void *a, const void *b) {
    const double x = *(const double *)a;
    const double y = *(const double *)b;
    return (x > y) - (x < y);
}

double median_of(double *x, int n) {
    if (n < 1) return (double)NAN;
    qsort(x, (size_t)n, sizeof *x, ascending);
    return (x[(n - 1) / 2] + x[n / 2]) / 2;
}
