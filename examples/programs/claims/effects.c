#include "claims.h"

Effect resting_on(Effect effect, const Trial *trials, int count) {
    for (const Trial *trial = trials; trial < trials + count; trial++) {
        if (!is_whole(trial)) effect.verdict = NOT_RUN;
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
