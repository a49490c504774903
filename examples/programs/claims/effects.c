#include "claims.h"

#include "../compare/report.h"

double number_in(const Trial *trial, int seed, Number number) {
    return number == VAL_LOSS ? capped(&trial->runs[seed]) : trial->runs[seed].of[number];
}

Effect resting_on(Effect effect, const Trial *trials, int count) {
    for (const Trial *trial = trials; trial < trials + count; trial++) {
        for (int seed = 0; seed < trial->seeds; seed++)
            if (!trial->runs[seed].exists) effect.verdict = NOT_RUN;
        if (effect.verdict != NOT_RUN && !has_learned(trial)) effect.verdict = UNLEARNED;
    }
    return effect;
}

Effect paired(const Trial *a, const Trial *b, Number number, EffectScale scale) {
    double by_seed[MOST_SEEDS] = {0};
    for (int seed = 0; seed < a->seeds; seed++)
        by_seed[seed] = to_scale(scale, number_in(a, seed, number)) -
                        to_scale(scale, number_in(b, seed, number));
    return resting_on(resting_on(mean_effect(by_seed, a->seeds), a, 1), b, 1);
}

/* On a logarithmic axis it is the geometric mean. */
void add_trial(Chart *chart, double x, const Trial *trial, Number number) {
    const EffectScale scale = chart->y.logarithmic ? RATIO : DIFFERENCE;
    Point point = {x, 0, 1e300, -1e300, NULL};
    for (int seed = 0; seed < trial->seeds; seed++) {
        const double y = number_in(trial, seed, number);
        point.y += to_scale(scale, y) / trial->seeds;
        point.low = fmin(point.low, y);
        point.high = fmax(point.high, y);
    }
    point.y = from_scale(scale, point.y);
    add_point(chart, point);
}

void draw_charts(const char *folder, const char *name, const Chart *charts, int count) {
    if (has_points(charts)) {
        save_chart(folder, name, charts, count);
        return;
    }
    for (int i = 0; i < count; i++) free_chart(charts[i]);
}
