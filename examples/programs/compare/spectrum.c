/* The squares of W's singular values are the eigenvalues of the Gram matrix G = W W^T = L L^T.
   Repeated multiplication by G finds the largest, and repeated solving with L the smallest. */
#include "spectrum.h"

enum { ITERATIONS = 60 };

/* The lower half of W W^T, [rows, rows], for free */
static double *gram_matrix(ntx_grid w) {
    const int n = w.rows;
    double *gram = zeroed((size_t)n * (size_t)n, sizeof *gram);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
            const ntx_real *a = w.at + i * w.down;
            const ntx_real *b = w.at + j * w.down;
            for (int k = 0; k < w.cols; k++)
                gram[i * n + j] += (double)a[k * w.across] * (double)b[k * w.across];
        }
    }
    return gram;
}

/* Overwrites the lower half of G with L. Returns 0 if G is singular. */
static int cholesky(double *g, int n) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
            double rest = g[i * n + j];
            for (int k = 0; k < j; k++) rest -= g[i * n + k] * g[j * n + k];
            if (i == j && !(rest > 0)) return 0;
            g[i * n + j] = i == j ? sqrt(rest) : rest / g[j * n + j];
        }
    }
    return 1;
}

/* x <- L L^T x, in place */
static void multiply(const double *l, double *x, int n) {
    for (int i = 0; i < n; i++) {
        x[i] *= l[i * n + i];
        for (int k = i + 1; k < n; k++) x[i] += l[k * n + i] * x[k];
    }
    for (int i = n - 1; i >= 0; i--) {
        x[i] *= l[i * n + i];
        for (int k = 0; k < i; k++) x[i] += l[i * n + k] * x[k];
    }
}

/* x <- (L L^T)^-1 x, in place */
static void solve(const double *l, double *x, int n) {
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < i; k++) x[i] -= l[i * n + k] * x[k];
        x[i] /= l[i * n + i];
    }
    for (int i = n - 1; i >= 0; i--) {
        for (int k = i + 1; k < n; k++) x[i] -= l[k * n + i] * x[k];
        x[i] /= l[i * n + i];
    }
}

/* Power iteration, from a random vector */
static double top_eigenvalue(void (*apply)(const double *, double *, int), const double *l, int n) {
    double *x = zeroed((size_t)n, sizeof *x);
    for (int i = 0; i < n; i++) x[i] = ntx_random(0, (uint64_t)i) - 0.5;
    double length = 0;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        apply(l, x, n);
        double squares = 0;
        for (int i = 0; i < n; i++) squares += x[i] * x[i];
        length = sqrt(squares);
        for (int i = 0; i < n; i++) x[i] /= length;
    }
    free(x);
    return length;
}

double condition_number(ntx_grid w) {
    if (w.rows > w.cols) w = ntx_transpose(w);
    const int n = w.rows;
    double *gram = gram_matrix(w);
    double ratio = (double)INFINITY;
    if (cholesky(gram, n))
        ratio = sqrt(top_eigenvalue(multiply, gram, n) * top_eigenvalue(solve, gram, n));
    free(gram);
    return ratio;
}
