/* What compare and papers conclude from their runs, on figures that can be worked out by hand.
   This is a program of its own, linked with the programs' support. */
#include "../../examples/programs/support/program.h"

#include "../../examples/programs/claims/claims.h"
#include "../../examples/programs/claims/search.h"
#include "../../examples/programs/compare/budgets.h"
#include "../../examples/programs/compare/conclusion.h"
#include "../../examples/programs/compare/spectrum.h"
#include "../../examples/programs/compare/statistics.h"
#include "../../examples/programs/compare/summary.h"
#include "../../examples/programs/support/numbers.h"

#define CHECK(condition) check(condition, __LINE__, #condition)
#define NEAR(got, want, margin) check(fabs((got) - (want)) <= (margin), __LINE__, #got)

static int checks;
static int failures;

static void check(int holds, int line, const char *text) {
    checks++;
    if (holds) return;
    failures++;
    printf("statistics.c:%d: %s\n", line, text);
}

/* ---- Numbers ---- */

static void statistics_match_worked_examples(void) {
    double x[] = {4, 1, 3, 2, 10};
    const double y[] = {40, 10, 30, 20, 31};
    const double tied[] = {1, 1, 2, 3, 4};
    NEAR(mean_of(x, 5), 4, 0);
    NEAR(deviation_of(x, 5), sqrt(12.5), 1e-12);
    NEAR(margin_of(x, 5), 2.776445105 * sqrt(2.5), 1e-8);
    CHECK(!is_finite(margin_of(x, 1)));
    NEAR(rank_correlation(x, y, 5), 0.9, 1e-12);
    NEAR(rank_correlation(x, tied, 5), 4.5 / sqrt(95), 1e-12);
    NEAR(median_of(x, 4), 2.5, 0);
}

/* With 20 degrees of freedom, Student's t is 2.086. */
static void the_interval_of_many_seeds_is_students(void) {
    double x[21];
    for (int i = 0; i < 21; i++) x[i] = i;
    NEAR(margin_of(x, 21) * sqrt(21) / deviation_of(x, 21), 2.086, 1e-4);
}

static void condition_numbers_match_worked_examples(void) {
    ntx_real sheared[] = {1, 1, 0, 0, 1, 0};
    ntx_real flat[] = {1, 2, 2, 4};
    NEAR(condition_number(ntx_rows(sheared, 2, 3)), (3 + sqrt(5)) / 2, 1e-6);
    NEAR(condition_number(ntx_transpose(ntx_rows(sheared, 2, 3))), (3 + sqrt(5)) / 2, 1e-6);
    CHECK(condition_number(ntx_rows(flat, 2, 2)) > 1e6);
}

/* ---- The claims ---- */

/* A valley around one rate, and beyond a factor of three from it a plateau of collapsed runs */
static double valley(void *centre, double lr) {
    return fmin(3, 2 + fabs(log(lr / *(double *)centre) / log(3)));
}

static void the_search_finds_a_rate_on_either_side(void) {
    for (int power = -4; power <= 4; power++) {
        double centre = ldexp(0.008, power);
        NEAR(search_rate(valley, &centre, 0.008, 2.9), centre, 0);
    }
}

/* One and two degrees of freedom have closed forms, and the others are in any table. */
static void students_tails_match_known_values(void) {
    NEAR(students_tails(1, 1), 0.5, 1e-9);
    NEAR(students_tails(-3, 2), 1 - 3 / sqrt(11), 1e-9);
    NEAR(students_tails(2.776, 4), 0.05, 1e-4);
    NEAR(students_tails(3.3, 1000), 0.001, 1e-5);
}

/* Alone, its interval is the estimate +- 0.2776. */
static Effect effect_at(double estimate, double least, int is_no_worse) {
    return (Effect){estimate, 0.1, 4, UNDECIDED, least, is_no_worse, 0};
}

static Verdict alone(Effect effect) {
    judge_all(&effect, 1);
    NEAR(effect.margin, 0.2776, 1e-4);
    return effect.verdict;
}

static void a_claim_is_judged_by_its_whole_interval(void) {
    CHECK(alone(effect_at(0.28, 0.2, 0)) == HOLDS);
    CHECK(alone(effect_at(0.27, 0.2, 0)) == UNDECIDED);
    CHECK(alone(effect_at(-0.28, 0.2, 0)) == REVERSED);
    CHECK(alone(effect_at(0.3, 0.58, 0)) == NO_EFFECT);
    CHECK(alone(effect_at(-0.1, 0.37, 0)) == UNDECIDED);
    CHECK(alone(effect_at(-0.1, 0.38, 1)) == HOLDS);
    CHECK(alone(effect_at(-0.1, 0.37, 1)) == UNDECIDED);
    CHECK(alone(effect_at(-0.5, 0.2, 1)) == REVERSED);
}

/* With 4 degrees of freedom, t is 3.961, 3.495 and 2.776 at 5% over 3, 2 and 1. */
static void holms_method_steps_down_until_it_stops(void) {
    Effect all[] = {effect_at(0.28, 0, 0), effect_at(0.4, 0, 0), effect_at(-0.35, 0, 0)};
    judge_all(all, 3);
    CHECK(all[0].verdict == HOLDS && all[1].verdict == HOLDS && all[2].verdict == REVERSED);
    NEAR(all[1].margin, 0.3961, 1e-4);

    Effect stopped[] = {effect_at(0.33, 0, 0), effect_at(0.4, 0, 0), effect_at(0.34, 0, 0)};
    judge_all(stopped, 3);
    CHECK(stopped[0].verdict == UNDECIDED && stopped[2].verdict == UNDECIDED);
    NEAR(stopped[0].margin, 0.3495, 1e-4);

    Effect missing[] = {effect_at(0.3, 0, 0), effect_at(9, 0, 0)};
    missing[1].verdict = NOT_RUN;
    judge_all(missing, 2);
    CHECK(missing[0].verdict == UNDECIDED && missing[1].verdict == NOT_RUN);
}

static Trial ended_at(double first, double second) {
    Trial trial = {.seeds = 2};
    for (int seed = 0; seed < 2; seed++) {
        trial.runs[seed].exists = 1;
        trial.runs[seed].of[VAL_LOSS] = seed ? second : first;
        trial.runs[seed].of[INITIAL_LOSS] = 4;
        trial.runs[seed].of[BIGRAM_LOSS] = 2.5;
    }
    return trial;
}

static void a_model_no_better_than_the_bigram_gets_no_verdict(void) {
    const Trial good = ended_at(1, 2);
    Trial other = ended_at(2, 2.5);
    const Effect effect = paired(&other, &good, VAL_LOSS, DIFFERENCE);
    CHECK(effect.verdict == UNDECIDED && effect.estimate == 0.75);
    NEAR(effect.error, 0.25, 1e-12);
    other = ended_at(2, NAN);
    CHECK(paired(&other, &good, VAL_LOSS, DIFFERENCE).verdict == UNLEARNED);
    other.runs[1].exists = 0;
    CHECK(paired(&good, &other, VAL_LOSS, DIFFERENCE).verdict == NOT_RUN);
}

/* ---- compare ---- */

#define DIVERGED NAN

static Grid grid;

/* A grid of three seeds, whose runs began at 4 and ended at these losses, in the grid's order */
static void pretend_grid(const Settings *settings, const double *losses) {
    free_grid(&grid);
    make_grid(&grid, settings, 3);
    for (int i = 0; i < grid.count; i++) {
        Run *run = &grid.runs[i];
        const ntx_config *c = &run->config;
        add_measurement(run, 0, "run", "initial_loss", 4);
        add_measurement(run, 0, "run", "tokens", c->steps * c->accumulate * c->batch * c->context);
        add_measurement(run, 1, "run", "val_loss", losses[i]);
        add_measurement(run, 1, "run", "diverged", !is_finite(losses[i]));
    }
}

/* With no rates, each variant has its default one. */
static void pretend(const char *key, const char *values, const char *rates, const double *losses) {
    Settings settings = {0};
    put_setting(&settings, key, values);
    if (rates) put_setting(&settings, "lr", rates);
    pretend_grid(&settings, losses);
}

static int concludes(const char *words) {
    Buffer conclusion = {0};
    add_conclusion(&conclusion, &grid);
    const int found = conclusion.text && strstr(conclusion.text, words);
    free(conclusion.text);
    return found;
}

/* Gaps of g - 0.1, g and g + 0.1 have an interval of g +- 0.248. */
static void a_winner_clears_the_interval(void) {
    pretend("norm", "rms,layer", NULL, (double[]){2.14, 2.24, 2.34, 2, 2, 2});
    CHECK(concludes("Too close to call: norm=layer leads") && !concludes("Winner"));
    pretend("norm", "rms,layer", NULL, (double[]){2.16, 2.26, 2.36, 2, 2, 2});
    CHECK(concludes("Winner: norm=layer"));
}

static void a_winner_beats_every_rival(void) {
    pretend("norm", "rms,layer,l2", NULL, (double[]){2, 2, 2, 3, 3, 3, 1.9, 2.1, 2.3});
    CHECK(concludes("against norm=l2.") && !concludes("Winner"));
}

static void seeds_are_paired(void) {
    pretend("norm", "rms,layer", NULL, (double[]){1, 2, 3, 1.1, 2.11, 3.12});
    CHECK(concludes("Winner: norm=rms"));
}

static void no_winner_while_defaults_differ(void) {
    const double losses[] = {3, 3, 3, 2, 2, 2};
    pretend("placement", "pre,peri", NULL, losses);
    CHECK(concludes("defaults for --lr;") && !concludes("Winner"));
    pretend("placement", "pre,ngpt", "0.01", losses);
    CHECK(concludes("defaults for --warmup, --weight_decay;") && !concludes("Winner"));
    pretend("optimizer", "adamw,adafactor", NULL, losses);
    CHECK(concludes("defaults for --lr;") && !concludes("Winner"));
    pretend("placement", "pre,peri", "0.01", losses);
    CHECK(concludes("Winner: peri"));
}

static void nobody_leads_if_nobody_learned(void) {
    pretend("norm", "rms,layer", NULL,
            (double[]){DIVERGED, DIVERGED, DIVERGED, DIVERGED, DIVERGED, DIVERGED});
    CHECK(concludes("Nobody leads: every run diverged"));
    pretend("norm", "rms,layer", NULL, (double[]){DIVERGED, 9, 9, 5, 5, 5});
    CHECK(concludes("Nobody leads: no run ended below") && concludes("with; try other rates"));
    for (int i = 0; i < grid.count; i++) add_measurement(&grid.runs[i], 0, "run", "overfitted", 1);
    CHECK(concludes("with; try more text"));
}

static void losses_on_different_tasks_are_not_ranked(void) {
    const double losses[] = {3, 3, 3, 2, 2, 2};
    pretend("arch", "transformer,t5", "0.01", losses);
    CHECK(concludes("Nobody leads: t5 makes its own examples"));
    pretend("arch", "transformer,moe", "0.01", losses);
    CHECK(concludes("Winner: moe"));
    pretend("arch", "t5,t5-moe", "0.01", losses);
    CHECK(concludes("Winner: t5-moe"));
    pretend("arch", "t5,t5-moe,moe", "0.01", (double[]){3, 3, 3, 2, 2, 2, 1, 1, 1});
    CHECK(concludes("Nobody leads: t5 makes its own examples"));
}

/* Two norms at three values of a setting. Each seed ends at the same loss. Apart from that setting,
   a run has 100 tokens. */
static void pretend_budgets(const char *key, const char *values, const double by_variant[6]) {
    Settings settings = {0};
    put_setting(&settings, "norm", "rms,layer");
    put_setting(&settings, "steps", "1");
    put_setting(&settings, "batch", same(key, "context") ? "100" : "1");
    put_setting(&settings, "context", "100");
    put_setting(&settings, key, values);
    double losses[18];
    for (int i = 0; i < COUNT(losses); i++) losses[i] = by_variant[i / 3];
    pretend_grid(&settings, losses);
}

static void methods_are_ranked_at_each_budget(void) {
    static const char *const keys[] = {"steps", "batch", "accumulate", "context"};
    for (int i = 0; i < COUNT(keys); i++) {
        pretend_budgets(keys[i], "2,8,32", (double[]){3, 2, 1.5, 3.5, 2.5, 1});
        char winners[2][80];
        snprintf(winners[0], sizeof winners[0], "Winner: norm=rms at %s=8,", keys[i]);
        snprintf(winners[1], sizeof winners[1], "Winner: norm=layer at %s=32,", keys[i]);
        CHECK(concludes(winners[0]) && concludes(winners[1]) && !concludes("more tokens"));
        CHECK(concludes("  3.5000       under 200             200\n"
                        "  2.5000             400             800\n"
                        "  1.5000            3200            2016\n"));
    }
}

/* The middle budget of the second norm did worse than its smallest. */
static void tokens_are_read_between_the_budgets_that_gained(void) {
    pretend_budgets("steps", "16,1,4", (double[]){1, 3, 2, 2, 3, 3.5});
    NEAR(tokens_to_reach(&grid, 0, 1.5), 800, 1e-9);
    NEAR(tokens_to_reach(&grid, 3, 2.5), 400, 1e-9);
    CHECK(tokens_to_reach(&grid, 3, 3.1) == 0 && !is_finite(tokens_to_reach(&grid, 3, 1.9)));
}

static void budgets_alone_are_ranked_with_a_warning(void) {
    pretend("steps", "100,200", NULL, (double[]){3, 3, 3, 2, 2, 2});
    CHECK(concludes("Winner: steps=200,") && concludes("steps=200 trained on more tokens"));
    CHECK(!concludes("Tokens that each needs"));
}

static void a_low_start_is_no_lead(void) {
    pretend("norm", "rms,layer", NULL, (double[]){DIVERGED, DIVERGED, DIVERGED, 3, 3, 3});
    for (int seed = 0; seed < 3; seed++) grid.runs[seed].measurements[0].value = 2;
    CHECK(!concludes("norm=rms leads") && !concludes("Winner: norm=rms"));
    CHECK(concludes("norm=layer"));
}

/* Capped at 4, the rates' mean losses are 3, 2.5 and (1 + 4 + 4) / 3. */
static void a_lost_run_counts_as_its_initial_loss(void) {
    pretend("norm", "rms", "0.1,0.001,0.01", (double[]){3, 3, 3, 2, 2.5, 3, 1, DIVERGED, 90});
    NEAR(best_cell(&grid, 0)->config.lr, 0.01, 0);
    NEAR(sensitivity_of(&grid, 0), 8.5 / 3 - 2.5, 1e-12);
    CHECK(!concludes("edge"));
    const Summary highest = summary_of(&grid, cell_at(&grid, 0, 2));
    NEAR(highest.mean, 45.5, 0);
    CHECK(highest.diverged == 1);
}

static void a_best_rate_at_the_edge_points_outwards(void) {
    pretend("norm", "rms", "0.01,0.001", (double[]){3, 3, 3, 2, 2, 2});
    CHECK(concludes("try a higher one"));
    pretend("norm", "rms", "0.01,0.001", (double[]){2, 2, 2, 3, 3, 3});
    CHECK(concludes("try a lower one"));
}

int main(void) {
    static void (*const tests[])(void) = {
        statistics_match_worked_examples,
        the_interval_of_many_seeds_is_students,
        condition_numbers_match_worked_examples,
        the_search_finds_a_rate_on_either_side,
        students_tails_match_known_values,
        a_claim_is_judged_by_its_whole_interval,
        holms_method_steps_down_until_it_stops,
        a_model_no_better_than_the_bigram_gets_no_verdict,
        a_winner_clears_the_interval,
        a_winner_beats_every_rival,
        seeds_are_paired,
        no_winner_while_defaults_differ,
        nobody_leads_if_nobody_learned,
        losses_on_different_tasks_are_not_ranked,
        methods_are_ranked_at_each_budget,
        tokens_are_read_between_the_budgets_that_gained,
        budgets_alone_are_ranked_with_a_warning,
        a_low_start_is_no_lead,
        a_lost_run_counts_as_its_initial_loss,
        a_best_rate_at_the_edge_points_outwards,
    };
    int failed = 0;
    for (int i = 0; i < COUNT(tests); i++) {
        checks = failures = 0;
        tests[i]();
        failed += failures > 0 || checks == 0;
    }
    free_grid(&grid);
    printf("%d passed, %d failed\n", COUNT(tests) - failed, failed);
    return failed > 0;
}
