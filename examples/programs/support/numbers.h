/* Statistics over a few numbers: steps' times, or one figure from each seed. */
#ifndef NUMBERS_H
#define NUMBERS_H

/* NaN for no numbers */
double mean_of(const double *x, int n);

/* The sample standard deviation; NaN for fewer than two numbers */
double deviation_of(const double *x, int n);

/* Sorts x. NaN for no numbers. */
double median_of(double *x, int n);

#endif
