/* Lesson 1. A norm is best known by what it ignores.

       cc -O2 examples/01_invariance.c -lm && ./a.out

   A norm brings a vector to a standard size, so that the next layer gets numbers of that size
   whatever came before. Say that a layer computes a = W x, and one of these two norms follows it:

       LayerNorm:  y = (a - mean(a)) / rms(a - mean(a))        rms(a) = sqrt(mean(a^2))
       RMSNorm:    y = a / rms(a)

   We change W or x in five ways, and measure how far y moves. Where it does not move, the norm is
   said to be invariant. The result is Table 1 of the RMSNorm paper (Zhang and Sennrich 2019).

   A real norm also multiplies y by a learned vector, its gain, and adds a tiny number, eps, under
   the root. We leave both out. This lesson and the next need no library. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 1, N = 16 };

typedef struct layer {
    double W[N][N]; /* the weights, a row for each output */
    double x[N];    /* the input */
} layer;

/* A norm works in place, on N numbers. */
typedef void norm(double *a);

static void no_norm(double *a) {
    (void)a;
}

/* Re-scales. */
static void rms_norm(double *a) {
    double squares = 0;
    for (int i = 0; i < N; i++) squares += a[i] * a[i];
    const double rms = sqrt(squares / N);
    for (int i = 0; i < N; i++) a[i] /= rms;
}

/* Re-centres, then re-scales. */
static void layer_norm(double *a) {
    double mean = 0;
    for (int i = 0; i < N; i++) mean += a[i] / N;
    for (int i = 0; i < N; i++) a[i] -= mean;
    rms_norm(a);
}

/* y = norm(W x) */
static void forward(double *y, const layer *l, norm *normalize) {
    for (int i = 0; i < N; i++) {
        y[i] = 0;
        for (int j = 0; j < N; j++) y[i] += l->W[i][j] * l->x[j];
    }
    normalize(y);
}

/* The largest change in any entry of y */
static double movement(const layer *before, const layer *after, norm *normalize) {
    double y_before[N];
    double y_after[N];
    forward(y_before, before, normalize);
    forward(y_after, after, normalize);

    double largest = 0;
    for (int i = 0; i < N; i++) largest = fmax(largest, fabs(y_after[i] - y_before[i]));
    return largest;
}

static void print_row(const char *change, const layer *before, const layer *after) {
    printf("%-20s %9.3f %9.3f %9.3f\n", change, movement(before, after, no_norm),
           movement(before, after, layer_norm), movement(before, after, rms_norm));
}

/* Uniform between -1 and 1 */
static double random_number(void) {
    return 2.0 * rand() / RAND_MAX - 1;
}

int main(void) {
    layer original;
    srand(SEED);
    for (int i = 0; i < N; i++) {
        original.x[i] = random_number();
        for (int j = 0; j < N; j++) original.W[i][j] = random_number();
    }

    printf("How far the output moves\n\n");
    printf("%-20s %9s %9s %9s\n", "change", "no norm", "LayerNorm", "RMSNorm");

    layer changed = original;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) changed.W[i][j] *= 10;
    print_row("scale W", &original, &changed);

    changed = original;
    for (int j = 0; j < N; j++) changed.x[j] *= 10;
    print_row("scale x", &original, &changed);

    changed = original; /* this adds the same number, sum(x), to every entry of a */
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) changed.W[i][j] += 1;
    print_row("shift W", &original, &changed);

    changed = original;
    for (int j = 0; j < N; j++) changed.x[j] += 1;
    print_row("shift x", &original, &changed);

    changed = original;
    for (int j = 0; j < N; j++) changed.W[0][j] *= 10;
    print_row("scale one row of W", &original, &changed);

    printf("\nBoth norms ignore the scale of W and of x. Only LayerNorm ignores a shift of W.\n");
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Scale W by -10. Predict the first row before you run it.
   2. Real norms divide by sqrt(mean(a^2) + eps). Add an eps of 1e-5, then scale W by 0.001. How
      small must `a` be for the invariance to fail? */
