#include "trials.h"

#include "../support/machine.h"
#include "../compare/run.h"
#include "search.h"

enum { TUNING_SEED = 101, QUICK_SHARE = 20 };

static int is_quick;
static const char *current_claim;
static int may_run;

void begin_trials(int quick) {
    is_quick = quick;
}

void trials_are_for(const char *claim, int runs) {
    current_claim = claim;
    may_run = runs;
}

Trial trial_of(const char *name, const char *common, const char *own, int steps, double lr,
               int seeds) {
    Trial trial = {.steps = steps, .lr = lr, .seeds = is_quick ? 1 : seeds};
    append(trial.name, sizeof trial.name, "%s", name);
    append(trial.call.flags, sizeof trial.call.flags, "%s%s%s", common, *own ? " " : "", own);
    return trial;
}

/* ---- One run ---- */

static void add_flags(Call *call, const char *flags) {
    if (flags && *flags) append(call->flags, sizeof call->flags, " %s", flags);
}

static Call call_of(const Trial *trial, double lr, int seed) {
    Call call = trial->call;
    const int steps = is_quick ? trial->steps / QUICK_SHARE : trial->steps;
    add_flags(&call, trial->start);
    if (seed == TUNING_SEED) add_flags(&call, trial->while_tuning);
    append(call.flags, sizeof call.flags, " --steps %d --warmup %d --lr %g --seed %d", steps,
           steps / 10, lr, seed);
    return call;
}

static Row looked_up(const Trial *trial, const Call *call) {
    Row row = row_for(call);
    append(row.claim, sizeof row.claim, "%s", current_claim);
    append(row.variant, sizeof row.variant, "%s", trial->name);
    append(row.phase, sizeof row.phase, "%s", row.of[SEED] == TUNING_SEED ? "tuning" : "final");
    if (find_result(&row) && may_run) keep_result(&row);
    return row;
}

/* Keeps a run that has just ended, and reads it back as the file has it. */
static void finish_run(Row *row) {
    fprintf(stderr, "%s: %s, lr %g, seed %.0f: %.4f\n", row->claim, row->variant, row->of[RATE],
            row->of[SEED], row->of[VAL_LOSS]);
    keep_result(row);
    row->exists = 0;
    find_result(row);
}

static Row result_for(const Trial *trial, double lr, int seed) {
    const Call call = call_of(trial, lr, seed);
    Row row = looked_up(trial, &call);
    if (row.exists || !may_run || !can_run(&call)) return row;
    run_call(&call, &row);
    finish_run(&row);
    return row;
}

double capped(const Row *row) {
    const double loss = row->of[VAL_LOSS];
    if (!is_finite(loss)) return row->of[INITIAL_LOSS];
    return is_finite(row->of[INITIAL_LOSS]) ? fmin(loss, row->of[INITIAL_LOSS]) : loss;
}

int has_learned(const Trial *trial) {
    double lead = 0;
    for (const Row *row = trial->runs; row < trial->runs + trial->seeds; row++) {
        if (trial->call.program) lead += row->of[SCORE] - row->of[CONTROL];
        else lead += row->of[BIGRAM_LOSS] - capped(row);
    }
    return is_finite(lead) && lead > 0;
}

/* ---- Tuning ---- */

#define LOST 1e9 /* the loss of a run that is missing, or diverged */

static double tuning_loss(void *user, double lr) {
    Trial *trial = user;
    const Row row = result_for(trial, lr, TUNING_SEED);
    if (!row.exists) trial->is_tuned = 0;
    return is_finite(row.of[VAL_LOSS]) ? row.of[VAL_LOSS] : LOST;
}

static void choose_start(Trial *trial) {
    const char *best = trial->starts[0];
    double best_loss = LOST;
    for (const char *const *start = trial->starts; *start; start++) {
        trial->start = *start;
        const double loss = tuning_loss(trial, trial->lr);
        if (loss >= best_loss) continue;
        best = *start;
        best_loss = loss;
    }
    trial->start = best;
}

static void tune_one(void *trials, int index) {
    Trial *trial = (Trial *)trials + index;
    trial->is_tuned = 1;
    if (is_quick) return;
    trial->lr = search_rate(tuning_loss, trial, trial->lr, LOST);
    if (!trial->starts) return;
    choose_start(trial);
    trial->lr = search_rate(tuning_loss, trial, trial->lr, LOST);
}

static int cores(void) {
    return may_run ? usable_cores() : 1;
}

void tune(Trial *trials, int count) {
    share_out(count, cores(), tune_one, trials);
}

/* ---- The fresh seeds ---- */

static void confirm_one(Trial *trial, int seed) {
    if (seed > trial->seeds) return;
    if (trial->is_tuned) trial->runs[seed - 1] = result_for(trial, trial->lr, seed);
    else trial->runs[seed - 1] = row_for(&trial->call);
}

static void confirm_any(void *trials, int index) {
    confirm_one((Trial *)trials + index / MOST_SEEDS, 1 + index % MOST_SEEDS);
}

void confirm(Trial *trials, int count) {
    share_out(count * MOST_SEEDS, cores(), confirm_any, trials);
}

typedef struct {
    Trial *pair; /* [2] */
    int seed;    /* that both are to run */
} Duel;

/* The two change places with each seed, in case one core is the faster. */
static void confirm_one_side(void *user, int index) {
    const Duel *duel = user;
    confirm_one(&duel->pair[(index + duel->seed) % 2], duel->seed);
}

static void take_turns(Trial pair[2], int seed) {
    Call calls[2];
    Row rows[2];
    for (int i = 0; i < 2; i++) {
        calls[i] = call_of(&pair[i], pair[i].lr, seed);
        rows[i] = looked_up(&pair[i], &calls[i]);
    }
    if (!(rows[0].exists && rows[1].exists) && may_run && can_run(calls)) {
        run_in_turns(calls, rows);
        for (int i = 0; i < 2; i++) finish_run(&rows[i]);
    }
    for (int i = 0; i < 2; i++) pair[i].runs[seed - 1] = rows[i];
}

void confirm_pair(Trial pair[2]) {
    for (int seed = 1; seed <= pair->seeds; seed++) {
        Duel duel = {pair, seed};
        if (pair->call.program) share_out(2, cores(), confirm_one_side, &duel);
        else take_turns(pair, seed);
    }
}
