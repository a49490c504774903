/* The statistics behind the conclusions of `compare` and the verdicts of `papers`. */
#ifndef STATISTICS_H
#define STATISTICS_H

/* As in Wortsman et al. 2023, a run counts as no worse than it began, even if it diverged. A NaN
   for `initial` sets no cap. */
double capped(double loss, double initial);

/* The chance that Student's t lies further than this from 0, on either side */
double students_tails(double t, int degrees);

/* The t whose tails have this chance */
double students_t(double chance, int degrees);

/* The standard error of the mean; NaN for fewer than two numbers */
double error_of(const double *x, int n);

/* Half the width of the mean's 95% confidence interval; NaN for fewer than two numbers */
double margin_of(const double *x, int n);

/* From 1 for the lowest; equal values share the mean of their ranks. */
double rank_of(const double *x, int n, int index);

/* Spearman's coefficient; 0 if either list is constant */
double rank_correlation(const double *x, const double *y, int n);

/* The x at which a falling curve comes down to `level`, along straight lines between its n >= 2
   points. Beyond them, the nearest line goes on. */
double x_at_level(const double *x, const double *y, int n, double level);

#endif
