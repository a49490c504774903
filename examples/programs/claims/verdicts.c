#include "../support/program.h"

#include "verdicts.h"

#include "../compare/statistics.h"
#include "../support/numbers.h"

double to_scale(EffectScale scale, double value) {
    if (scale == CORRELATION) return atanh(fmax(-0.9999, fmin(0.9999, value)));
    return scale == RATIO ? log(value) : value;
}

double from_scale(EffectScale scale, double estimate) {
    if (scale == CORRELATION) return tanh(estimate);
    return scale == RATIO ? exp(estimate) : estimate;
}

Effect mean_effect(const double *by_seed, int seeds) {
    return (Effect){.estimate = mean_of(by_seed, seeds),
                    .error = error_of(by_seed, seeds),
                    .degrees = seeds - 1,
                    .verdict = UNDECIDED};
}

/* With so many degrees of freedom, t is the normal distribution. */
Effect correlation_effect(const double *x, const double *y, int n) {
    return (Effect){.estimate = to_scale(CORRELATION, rank_correlation(x, y, n)),
                    .error = n > 3 ? sqrt(1.06 / (n - 3)) : (double)NAN,
                    .degrees = 1000,
                    .verdict = UNDECIDED};
}

static int can_be_judged(const Effect *e) {
    return e->verdict == UNDECIDED && is_finite(e->estimate + e->error) && e->degrees > 0;
}

/* The widest margin with which the interval still gives a verdict */
static double room_of(const Effect *e) {
    if (e->is_no_worse) return fabs(e->estimate + e->least);
    return fmax(fabs(e->estimate), e->least - fabs(e->estimate));
}

static double p_value(const Effect *e) {
    return students_tails(room_of(e) / fmax(e->error, 1e-300), e->degrees);
}

static Verdict verdict_by_interval(const Effect *e) {
    if (e->margin >= room_of(e)) return UNDECIDED;
    if (e->is_no_worse) return e->estimate > -e->least ? HOLDS : REVERSED;
    if (fabs(e->estimate) + e->margin < e->least) return NO_EFFECT;
    return e->estimate > 0 ? HOLDS : REVERSED;
}

void judge_all(Effect *effects, int count) {
    char *is_done = zeroed((size_t)count, 1);
    int left = count; /* that Holm's method divides by */
    int has_stopped = 0;
    for (int i = 0; i < count; i++) effects[i].margin = (double)NAN;
    for (;;) {
        Effect *clearest = NULL;
        for (int i = 0; i < count; i++) {
            if (is_done[i] || !can_be_judged(&effects[i])) continue;
            if (!clearest || p_value(&effects[i]) < p_value(clearest)) clearest = &effects[i];
        }
        if (!clearest) break;
        is_done[clearest - effects] = 1;
        clearest->margin = students_t(0.05 / left, clearest->degrees) * clearest->error;
        if (!has_stopped) clearest->verdict = verdict_by_interval(clearest);
        if (clearest->verdict == UNDECIDED) has_stopped = 1;
        else left--;
    }
    free(is_done);
}
