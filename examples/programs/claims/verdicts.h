/* From effects to verdicts, with Holm's correction for testing many claims. */
#ifndef CLAIMS_VERDICTS_H
#define CLAIMS_VERDICTS_H

/* An effect is estimated on a scale on which 0 is none, and above 0 is what the paper says. */
typedef enum {
    DIFFERENCE, /* as it is */
    RATIO,      /* its logarithm */
    CORRELATION /* Fisher's z, atanh(rho) */
} EffectScale;

double to_scale(EffectScale scale, double value);
double from_scale(EffectScale scale, double estimate);

typedef enum {
    HOLDS,     /* the whole interval is above 0; for "no worse", above -least */
    REVERSED,  /* all of it is below that */
    NO_EFFECT, /* all of it is within `least` of 0, which comes before the other two */
    UNDECIDED, /* none of those */
    UNLEARNED, /* no verdict: a model did not beat the bigram, or its task's control */
    NOT_RUN,   /* no verdict: a run is missing */
    VERDICTS
} Verdict;

typedef struct {
    double estimate; /* on its scale */
    double error;    /* the standard error of that */
    int degrees;     /* of freedom, for Student's t */
    Verdict verdict; /* UNDECIDED until it is judged, unless there can be none */

    double least;    /* the least effect that matters, on the same scale */
    int is_no_worse; /* 1: the claim is only that the effect is above -least */
    double margin;   /* half the interval's width, once it is judged */
} Effect;

/* The mean of one number from each seed */
Effect mean_effect(const double *by_seed, int seeds);

/* Spearman's, with Fieller, Hartley and Pearson's error of sqrt(1.06 / (n - 3)) */
Effect correlation_effect(const double *x, const double *y, int n);

/* Holm's method at 5%. The clearest of n effects gets an interval of confidence 1 - 0.05 / n, the
   next one of 1 - 0.05 / (n - 1), and so on, until one is undecided. All later ones are then
   undecided too, and keep its confidence. An effect without a verdict still counts in n. */
void judge_all(Effect *effects, int count);

#endif
