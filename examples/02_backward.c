/* Lesson 2. A backward pass can be checked, using only the forward pass.

       cc -O2 examples/02_backward.c -lm && ./a.out

   Training needs to know how the loss would change if each number in the model changed a little.
   Write dx for that gradient with respect to x. If a forward pass computes y from x, its backward
   pass computes dx from dy, by the chain rule.

   The definition of a derivative gives the same numbers, slowly. Move one entry of x up and down by
   a small step h, and see what the loss does. This is called a finite difference:

       dx_i = (the loss at x_i + h  -  the loss at x_i - h) / 2h,   as h goes to 0

   We compare it with two backward passes of RMSNorm: the right one, and a tempting mistake. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 1, N = 8 };

static double dot(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < N; i++) sum += a[i] * b[i];
    return sum;
}

/* y = r x,   r = 1 / sqrt(mean(x^2)).   Returns r, which the backward pass needs. */
static double rms_norm(double *y, const double *x) {
    const double r = 1 / sqrt(dot(x, x) / N);
    for (int i = 0; i < N; i++) y[i] = r * x[i];
    return r;
}

/* x_j reaches the loss directly, through y_j, and through r, which every y_i shares. With
   dr/dx_j = -r^3 x_j / N:

       dx = r dy - r^3 (dy . x) x / N

   The second term removes the part of dy along x, because a longer x gives the same y. */
static void rms_norm_backward(double *dx, const double *dy, const double *x, double r) {
    const double along = dot(dy, x);
    for (int i = 0; i < N; i++) dx[i] = r * dy[i] - r * r * r * along * x[i] / N;
}

/* The mistake: r is taken for a constant. */
static void mistaken_backward(double *dx, const double *dy, double r) {
    for (int i = 0; i < N; i++) dx[i] = r * dy[i];
}

/* Any loss will do. This one is the dot product dy . y, whose gradient is the dy we choose. */
static double loss(const double *x, const double *dy) {
    double y[N];
    rms_norm(y, x);
    return dot(dy, y);
}

/* The largest difference between an entry of dx and the slope that a step of h measures */
static double error(const double *dx, double *x, const double *dy, double h) {
    double largest = 0;
    for (int i = 0; i < N; i++) {
        const double was = x[i];
        x[i] = was + h;
        const double above = loss(x, dy);
        x[i] = was - h;
        const double below = loss(x, dy);
        x[i] = was;
        largest = fmax(largest, fabs(dx[i] - (above - below) / (2 * h)));
    }
    return largest;
}

/* Uniform between -1 and 1 */
static double random_number(void) {
    return 2.0 * rand() / RAND_MAX - 1;
}

int main(void) {
    double x[N];
    double dy[N];
    srand(SEED);
    for (int i = 0; i < N; i++) {
        x[i] = random_number();
        dy[i] = random_number();
    }

    double y[N];
    double right[N];
    double mistaken[N];
    const double r = rms_norm(y, x);
    rms_norm_backward(right, dy, x, r);
    mistaken_backward(mistaken, dy, r);

    printf("The largest error in dx, against finite differences\n\n");
    printf("%6s %9s %9s   %s\n", "h", "mistaken", "right", "correct digits of the right one");
    for (int power = 1; power <= 13; power++) {
        const double h = pow(10, -power);
        const double off = error(right, x, dy, h);
        printf("%6.0e %9.1e %9.1e   ", h, error(mistaken, x, dy, h), off);
        for (int digit = 1; digit <= 16 && off < pow(10, -digit); digit++) printf("##");
        printf("\n");
    }

    printf("\nThe right pass gains two digits each time h shrinks tenfold, until rounding in\n"
           "the loss takes over. The mistaken one is wrong at every h.\n");
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Print dot(right, x). Lesson 1 tells you what it must be. What is dot(mistaken, x)?
   2. Change every `double` to `float`. How many digits are left at the best h? That is why
      build/gradcheck, which checks a whole model this way, computes in double.
   3. Derive LayerNorm's backward pass, and check it here. */
