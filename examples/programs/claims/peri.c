/* The claims of Peri-LN (Kim et al. 2025), with its weight decay. The paper's body could not be
   opened, so its figures are from the abstract and from secondary accounts. */
#include "claims.h"

enum { POST, PRE, PERI, PLACEMENTS };

static const char *const names[PLACEMENTS] = {"Post-LN", "Pre-LN", "Peri-LN"};
static const char *const flags[PLACEMENTS] = {"--placement post", "--placement pre",
                                              "--placement peri"};

#define COMMON "--heads 2 --width 64 --context 64 --batch 8 --weight_decay 0.033"

/* ---- Trained models of 8 layers, each at its best rate ---- */

static const Trial *trained(void) {
    static Trial trials[PLACEMENTS];
    for (int i = 0; i < PLACEMENTS; i++) {
        trials[i] = trial_of(names[i], "--layers 8 " COMMON, flags[i], TRAINED, 0.004, 6);
        append(trials[i].name, sizeof trials[i].name, ", 8 layers");
    }
    tune(trials, PLACEMENTS);
    confirm(trials, PLACEMENTS);
    return trials;
}

static Effect loss(void) {
    const Trial *trials = trained();
    return paired(&trials[PRE], &trials[PERI], VAL_LOSS, DIFFERENCE);
}

static Effect variance(void) {
    const Trial *trials = trained();
    return paired(&trials[PRE], &trials[PERI], GROWTH, RATIO);
}

static Effect gradients(void) {
    const Trial *trials = trained();
    return paired(&trials[PRE], &trials[PERI], UNEVENNESS, RATIO);
}

/* ---- Short, harsh runs of 12 layers, all at the same rates ---- */

enum { RATES = 4, HARSH_STEPS = 300 };

static const double rates[RATES] = {0.003, 0.01, 0.03, 0.1};

/* [PLACEMENTS, RATES] */
static const Trial *harsh(void) {
    static Trial trials[PLACEMENTS * RATES];
    for (int i = 0; i < COUNT(trials); i++) {
        const double lr = rates[i % RATES];
        trials[i] =
            trial_of(names[i / RATES], "--layers 12 " COMMON, flags[i / RATES], HARSH_STEPS, lr, 6);
        append(trials[i].name, sizeof trials[i].name, ", harsh at %g", lr);
        trials[i].is_tuned = 1;
    }
    confirm(trials, COUNT(trials));
    return trials;
}

/* Failing at a high rate is what these claims measure, so a placement need only learn at one. */
static Effect resting_on_rates(Effect effect, const Trial *sweep) {
    int learned = 0;
    for (int rate = 0; rate < RATES; rate++) {
        if (resting_on(effect, &sweep[rate], 1).verdict == NOT_RUN) effect.verdict = NOT_RUN;
        learned |= has_learned(&sweep[rate]);
    }
    if (!learned && effect.verdict != NOT_RUN) effect.verdict = UNLEARNED;
    return effect;
}

/* Pre-LN's figure less Peri-LN's */
static Effect over_the_rates(double (*figure)(const Trial *sweep, int seed)) {
    const Trial *trials = harsh();
    const Trial *pre = trials + PRE * RATES;
    const Trial *peri = trials + PERI * RATES;
    double by_seed[MOST_SEEDS] = {0};
    for (int seed = 0; seed < pre->seeds; seed++)
        by_seed[seed] = figure(pre, seed) - figure(peri, seed);
    return resting_on_rates(resting_on_rates(mean_effect(by_seed, pre->seeds), pre), peri);
}

static double mean_log_largest(const Trial *sweep, int seed) {
    double sum = 0;
    for (int rate = 0; rate < RATES; rate++) sum += log(number_in(&sweep[rate], seed, LARGEST));
    return sum / RATES;
}

/* Wortsman et al. 2023 */
static double sensitivity(const Trial *sweep, int seed) {
    double sum = 0;
    double best = HUGE_VAL;
    for (int rate = 0; rate < RATES; rate++) {
        sum += number_in(&sweep[rate], seed, VAL_LOSS);
        best = fmin(best, number_in(&sweep[rate], seed, VAL_LOSS));
    }
    return sum / RATES - best;
}

static Effect activations(void) {
    return over_the_rates(mean_log_largest);
}

static Effect stability(void) {
    return over_the_rates(sensitivity);
}

/* ---- The paper ---- */

static void draw(const char *folder) {
    Chart charts[] = {{.title = "Loss by rate, after 300 steps",
                       .x = {.title = "learning rate", .logarithmic = 1},
                       .y = {.title = "validation loss"}},
                      {.title = "Largest activation by rate",
                       .x = {.title = "learning rate", .logarithmic = 1},
                       .y = {.title = "largest magnitude in the stream", .logarithmic = 1},
                       .limit_label = "FP16's limit, 65504",
                       .limit = 65504}};
    const Trial *trials = harsh();
    for (int i = 0; i < PLACEMENTS * RATES; i++) {
        if (i % RATES == 0) {
            add_series(&charts[0], names[i / RATES]);
            add_series(&charts[1], names[i / RATES]);
        }
        add_trial(&charts[0], trials[i].lr, &trials[i], VAL_LOSS);
        add_trial(&charts[1], trials[i].lr, &trials[i], LARGEST);
    }
    draw_charts(folder, "peri-rates", charts, COUNT(charts));
}

static const Claim claims[] = {
    {"peri-loss", "It trains to a lower loss than Pre-LN",
     "3.34 against 3.43 at 400M, by a secondary account", "Loss, Pre-LN minus Peri-LN", DIFFERENCE,
     0.02, 0, loss},
    {"peri-variance", "Its variance grows less with depth", "Abstract",
     "Last sublayer's variance over the first's, Pre-LN / Peri-LN", RATIO, 1.5, 0, variance},
    {"peri-gradients", "Its gradients are more even over the layers", "Abstract",
     "Largest layer's gradient norm over the smallest, Pre-LN / Peri-LN", RATIO, 1.25, 0,
     gradients},
    {"peri-activations", "It avoids massive activations",
     "Abstract; only Pre-LN passes FP16's limit",
     "Harsh runs: largest activation, Pre-LN / Peri-LN, over four rates", RATIO, 2, 0, activations},
    {"peri-stability", "It is less sensitive to the learning rate", "Abstract; the sweep of rates",
     "Harsh runs: mean loss over four rates above the best, Pre-LN minus Peri-LN", DIFFERENCE, 0.05,
     0, stability},
    {0}};

const Paper peri_paper = {"Peri-LN", claims, {"peri-rates"}, draw};
