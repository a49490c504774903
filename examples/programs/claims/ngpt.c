/* The claims of nGPT (Loshchilov et al. 2024, v1), against its baseline, Pre-LN with RMSNorm. Each
   budget of steps is a run of its own, with its own schedule and rate. */
#include "claims.h"

#include "../compare/statistics.h"

enum { BASELINE, NGPT, SIDES };

enum { SHORT, LONG, CONTEXTS };

enum { BUDGETS = 3, NGPT_BUDGETS = 2, SEEDS = 5 }; /* TRAINED steps, and twice and 4 times that */

static const char *const names[SIDES] = {"Pre-LN", "nGPT"};
static const int contexts[CONTEXTS] = {64, 256};

/* Each side tries four starts. nGPT's are those of s_z in the paper's Table 4; 8 is sqrt(d). */
static const char *const starts[SIDES][5] = {
    {"", "--init_std 0.01", "--init_std 0.04", "--init_std 0.08", NULL},
    {"", "--s_z_init 8", "--s_z_scale 1", "--s_z_init 8 --s_z_scale 1", NULL}};

static Trial trial_at(int side, int context, int budget) {
    char own[100] = "";
    append(own, sizeof own, "--context %d --batch %d --placement %s", contexts[context],
           512 / contexts[context], side == NGPT ? "ngpt" : "pre");
    Trial trial = trial_of(names[side], "--layers 4 --heads 2 --width 64", own, TRAINED << budget,
                           side == NGPT ? 0.008 : 0.004, SEEDS);
    append(trial.name, sizeof trial.name, ", context %d, %d steps", contexts[context], trial.steps);
    return trial;
}

/* [SIDES], at the shortest budget, which also chooses the start */
static const Trial *first_budget(int context) {
    static Trial trials[CONTEXTS][SIDES];
    for (int side = 0; side < SIDES; side++) {
        trials[context][side] = trial_at(side, context, 0);
        trials[context][side].starts = starts[side];
    }
    tune(trials[context], SIDES);
    confirm(trials[context], SIDES);
    return trials[context];
}

/* The baseline's budgets, and then nGPT's */
typedef struct {
    Trial of[BUDGETS + NGPT_BUDGETS];
} Budgets;

static const Budgets *all_budgets(int context) {
    static Budgets all[CONTEXTS];
    static Trial longer[3]; /* the longest first, so that two cores end together */
    static const int sides[] = {BASELINE, BASELINE, NGPT};
    static const int budgets[] = {2, 1, 1};
    const Trial *first = first_budget(context);
    for (int i = 0; i < COUNT(longer); i++) {
        longer[i] = trial_at(sides[i], context, budgets[i]);
        longer[i].start = first[sides[i]].start;
        longer[i].lr = first[sides[i]].lr;
    }
    tune(longer, COUNT(longer));
    confirm(longer, COUNT(longer));

    for (int side = 0; side < SIDES; side++) all[context].of[side * BUDGETS] = first[side];
    for (int i = 0; i < COUNT(longer); i++)
        all[context].of[sides[i] * BUDGETS + budgets[i]] = longer[i];
    return &all[context];
}

/* ---- Tokens to a loss ---- */

/* How many doublings of its shortest budget the baseline needs for a loss, along straight lines
   between its budgets. Beyond them the nearest line goes on, for two doublings at most. */
static double doublings_to_reach(const Trial *baseline, int seed, double loss) {
    double budgets[BUDGETS];
    double losses[BUDGETS];
    for (int budget = 0; budget < BUDGETS; budget++) {
        budgets[budget] = budget;
        losses[budget] = number_in(&baseline[budget], seed, VAL_LOSS);
    }
    const double doublings = x_at_level(budgets, losses, BUDGETS, loss);
    return is_finite(doublings) ? fmax(-2, fmin(BUDGETS + 1, doublings)) : (double)NAN;
}

/* The logarithm of the baseline's tokens over nGPT's, on average over nGPT's budgets */
static double log_token_ratio(const Budgets *all, int seed) {
    double sum = 0;
    for (int budget = 0; budget < NGPT_BUDGETS; budget++) {
        const double loss = number_in(&all->of[BUDGETS + budget], seed, VAL_LOSS);
        sum += doublings_to_reach(all->of, seed, loss) - budget;
    }
    return log(2) * sum / NGPT_BUDGETS;
}

static Effect speed(int context) {
    const Budgets *all = all_budgets(context);
    double by_seed[MOST_SEEDS] = {0};
    for (int seed = 0; seed < all->of->seeds; seed++) by_seed[seed] = log_token_ratio(all, seed);
    return resting_on(mean_effect(by_seed, all->of->seeds), all->of, COUNT(all->of));
}

static Effect trend(int context) {
    const Budgets *at_short = all_budgets(SHORT);
    const Budgets *at_long = all_budgets(context);
    double by_seed[MOST_SEEDS] = {0};
    for (int seed = 0; seed < at_long->of->seeds; seed++)
        by_seed[seed] = log_token_ratio(at_long, seed) - log_token_ratio(at_short, seed);
    const Effect effect = mean_effect(by_seed, at_long->of->seeds);
    return resting_on(resting_on(effect, at_short->of, COUNT(at_short->of)), at_long->of,
                      COUNT(at_long->of));
}

/* ---- The trained models ---- */

static Effect condition(int context) {
    const Trial *trials = first_budget(context);
    return paired(&trials[BASELINE], &trials[NGPT], CONDITION, RATIO);
}

static Effect length(int context) {
    const Trial *trials = first_budget(context);
    return paired(&trials[BASELINE], &trials[NGPT], RISE, DIFFERENCE);
}

/* ---- The paper ---- */

static void draw(const char *folder) {
    static const char *const titles[] = {"Loss by budget, context 64",
                                         "Loss by budget, context 256"};
    Chart charts[CONTEXTS];
    for (int context = 0; context < CONTEXTS; context++) {
        const Budgets *all = all_budgets(context);
        Chart *chart = &charts[context];
        *chart = (Chart){.title = titles[context],
                         .x = {.title = "steps of 512 tokens", .logarithmic = 1},
                         .y = {.title = "validation loss"}};
        for (int i = 0; i < COUNT(all->of); i++) {
            if (i % BUDGETS == 0) add_series(chart, names[i / BUDGETS]);
            add_trial(chart, all->of[i].runs->of[STEPS], &all->of[i], VAL_LOSS);
        }
    }
    draw_charts(folder, "ngpt-budgets", charts, CONTEXTS);
}

static const Claim claims[] = {
    {"ngpt-speed", "It needs fewer tokens for a loss", "Fig. 1 and 2: 4 times fewer at context 1k",
     "Tokens to equal loss at context 256, Pre-LN / nGPT", RATIO, 1.25, 0, speed, LONG},
    {"ngpt-context", "That gain grows with the context", "Fig. 2: 4 times at 1k, 10 at 4k",
     "That ratio at context 256 / at 64", RATIO, 1.25, 0, trend, LONG},
    {"ngpt-condition", "Its matrices are better conditioned", "Fig. 12: 3 to 4 against over 1,000",
     "Condition number of a head's q, k and v, Pre-LN / nGPT", RATIO, 1.25, 0, condition, SHORT},
    {"ngpt-length", "Its loss holds up beyond the trained context", "Fig. 13",
     "Rise in loss at 4 times the context, Pre-LN minus nGPT", DIFFERENCE, 0.05, 0, length, SHORT},
    {0}};

const Paper ngpt_paper = {"nGPT", claims, {"ngpt-budgets"}, draw};
