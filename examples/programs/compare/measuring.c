#include "measuring.h"

#include "../support/batches.h"
#include "../support/generation.h"
#include "../support/models.h"
#include "../support/numbers.h"
#include "../support/outcome.h"
#include "../support/scoring.h"
#include "spectrum.h"

enum {
    CURVE_POINTS = 20,      /* of the training loss; every second one has a probe */
    GRADIENT_POINTS = 4000, /* at most; in a longer run each is the largest of a few steps */
    CURVE_TOKENS = 4096,    /* that a point of the validation curve reads */
    INITIAL_WINDOWS = 16,   /* that the loss before training reads */
    PROBE_SEQUENCES = 4,    /* in a probe's batch, at most */
    LARGEST_SPECTRUM = 512, /* a matrix with both sides longer gets no condition number */
    LONGEST_CONTEXT = 4096, /* at which the loss beyond the trained context is taken */
    LONGER_TOKENS = 8192    /* that this loss reads */
};

/* A run under way */
typedef struct {
    const Study *study; /* that it belongs to */
    Run *run;           /* which takes the measurements */
    ntx_model *model;   /* being trained */
} Job;

static void add_result(const Job *job, const char *quantity, double value) {
    add_measurement(job->run, ntx_about(job->model).step, "run", quantity, value);
}

static void add_to_curve(const Job *job, const char *quantity, double value) {
    add_measurement(job->run, ntx_about(job->model).step, "curve", quantity, value);
}

static double validate(const Job *job, int most_windows) {
    return validation_loss(job->model, &job->study->corpus, (size_t)most_windows);
}

/* ---- Probes ---- */

typedef struct {
    Run *run;        /* which keeps all that is reported; NULL if only the curve is wanted */
    int step;        /* updates so far */
    double largest;  /* magnitude in the stream, before the final norm */
    double variance; /* of the last stream before that norm */
} Probe;

static void on_probe(void *user, const char *place, const char *quantity, double value) {
    Probe *probe = user;
    if (same(quantity, "largest") && !ends_with(place, "final"))
        probe->largest = fmax(probe->largest, value);
    if (same(quantity, "variance") && !ends_with(place, "final")) probe->variance = value;
    if (probe->run) add_measurement(probe->run, probe->step, place, quantity, value);
}

/* Always on the same windows, from the start of the training split */
static void run_probe(const Job *job, int keeps_all) {
    Batch batch = probe_batch(job->model, &job->study->corpus, PROBE_SEQUENCES);
    Probe probe = {keeps_all ? job->run : NULL, ntx_about(job->model).step, 0, 0};
    ntx_error error;
    if (!ntx_probe(job->model, &batch.batch, on_probe, &probe, &error))
        quit(FAILURE, "%s", error.message);
    add_to_curve(job, "largest", probe.largest);
    add_to_curve(job, "variance", probe.variance);
    free_batch(&batch);
}

/* Of the blocks' matrices. For q, k and v it is the mean over heads, which the nGPT paper plots. */
static void measure_conditions(const Job *job) {
    const ntx_info info = ntx_about(job->model);
    const int head_size = ntx_head_size(info.config);
    for (int i = 0; ntx_param_at(job->model, i); i++) {
        const ntx_param *p = ntx_param_at(job->model, i);
        if (!*p->role || !strstr(p->name, "blocks.")) continue;
        const int by_head = same(p->role, "q") || same(p->role, "k") || same(p->role, "v");
        const int rows = by_head && p->rows % head_size == 0 ? head_size : p->rows;
        if (rows > LARGEST_SPECTRUM && p->cols > LARGEST_SPECTRUM) continue;
        double sum = 0;
        for (int first = 0; first < p->rows; first += rows)
            sum += condition_number(ntx_rows(p->value + first * p->cols, rows, p->cols));
        add_measurement(job->run, info.step, p->name, "condition", sum * rows / p->rows);
    }
}

/* The loss on the start of the validation text, in windows of so many times the trained context.
   NaN if some weights go by position. */
static double loss_beyond_context(const Job *job, int times) {
    ntx_config config = *ntx_about(job->model).config;
    const Part val = validation_part(&job->study->corpus, config.context);
    config.context *= times;
    config.batch = 1;
    if (config.context > LONGEST_CONTEXT) return (double)NAN;
    if (val.lines || val.length <= (size_t)config.context) return (double)NAN;
    const size_t length = val.length > LONGER_TOKENS ? LONGER_TOKENS + 1 : val.length;
    ntx_model *longer = ntx_create(&config, NULL);
    double loss = 0;
    const int fits = longer && copy_weights(longer, job->model) &&
                     ntx_evaluate(longer, val.tokens, length, 0, &loss, NULL);
    ntx_destroy(longer);
    return fits ? loss : (double)NAN;
}

/* ---- Training ---- */

/* Trains to the end or until it diverges, and returns whether it stayed finite. */
static int train_and_measure(const Job *job) {
    const ntx_config *config = &job->run->config;
    const int stretch = (config->steps - 1) / CURVE_POINTS + 1; /* steps between points */
    const int eval_every =
        job->study->eval_every == TEN_IN_A_RUN ? 2 * stretch : job->study->eval_every;
    const int curve_windows = (CURVE_TOKENS - 1) / config->context + 1;
    const int gradient_stretch = (config->steps - 1) / GRADIENT_POINTS + 1;
    double *times = NULL;
    double steepest = 0; /* gradient norm, since its last point */
    double sum = 0;      /* of the losses in this stretch */
    ntx_stats stats = {0};
    int step = 0;
    while (step < config->steps) {
        const double before = seconds();
        stats = train_step(job->model, &job->study->corpus);
        times = grown(times, step, sizeof *times);
        times[step++] = 1e3 * (seconds() - before);
        if (stats.diverged) break;

        const int is_last = step == config->steps;
        steepest = fmax(steepest, stats.grad_norm);
        if (step % gradient_stretch == 0 || is_last) {
            add_to_curve(job, "grad_norm", steepest);
            steepest = 0;
        }
        sum += stats.loss;
        if (step % stretch == 0 || is_last) {
            add_to_curve(job, "train_loss", sum / ((step - 1) % stretch + 1));
            sum = 0;
        }
        if (step % (2 * stretch) == 0 || is_last) run_probe(job, is_last);
        if (eval_every && (step % eval_every == 0 || is_last)) {
            const double loss = validate(job, curve_windows);
            add_to_curve(job, "val_loss", loss);
            ntx_observe(job->model, loss); /* for a schedule that reacts to it */
        }
    }
    const double train_loss = measured(job->run, AT_END, "curve", "train_loss");
    add_result(job, "steps_done", ntx_about(job->model).step);
    add_result(job, "train_loss", stats.diverged ? (double)NAN : train_loss);
    add_result(job, "ms_per_step", median_of(times, step));
    free(times);
    return !stats.diverged;
}

/* As a string, so with a space for each NUL; NULL if the model gives none */
static char *sample_of(const Job *job) {
    size_t size = 0;
    char *sample = show_sample(job->model, &job->study->corpus, &size);
    for (size_t i = 0; sample && i < size; i++)
        if (!sample[i]) sample[i] = ' ';
    return sample;
}

/* That it is to predict. The windows of a list's lines differ in length, so they count at their
   mean. */
static double tokens_in_run(const ntx_config *c, const Corpus *corpus) {
    const double sequences = (double)c->steps * c->accumulate * c->batch;
    const Part part = training_part(corpus, c->context);
    if (!part.lines) return sequences * c->context;
    double windows = 0;
    for (size_t i = 0; i < part.lines; i++)
        windows += ceil((double)(part.starts[i + 1] - part.starts[i]) / c->context);
    return round(sequences * (double)(part.starts[part.lines] - part.starts[0]) / windows);
}

void carry_out(const Study *study, Run *run) {
    const Job job = {.study = study, .run = run, .model = new_model(run->config, &study->corpus)};
    add_result(&job, "parameters", (double)ntx_about(job.model).parameters);
    add_result(&job, "tokens", tokens_in_run(&run->config, &study->corpus));
    add_result(&job, "initial_loss", validate(&job, INITIAL_WINDOWS));
    run_probe(&job, 1);

    const double loss = train_and_measure(&job) ? validate(&job, study->eval_windows) : (double)NAN;
    const int finite = is_finite(loss);
    if (finite) {
        run->sample = sample_of(&job);
        measure_conditions(&job);
        for (int times = 1; times <= 4; times *= 2) {
            char quantity[24];
            snprintf(quantity, sizeof quantity, "loss_at_%dx", times);
            add_result(&job, quantity, loss_beyond_context(&job, times));
        }
    }
    add_result(&job, "val_loss", loss);
    const Outcome outcome = outcome_of(&study->corpus, result_of(run, "train_loss"), loss);
    add_result(&job, "collapsed", finite && outcome == COLLAPSED);
    add_result(&job, "overfitted", finite && outcome == OVERFITTED);
    add_result(&job, "diverged", !finite);
    ntx_destroy(job.model);
    run->done = 1;
}

void carry_out_in_turns(const Study *study, Run pair[2]) {
    const int steps = pair->config.steps;
    double *times = zeroed(2 * (size_t)steps, sizeof *times); /* [2, steps] */
    Job jobs[2];
    for (int i = 0; i < 2; i++)
        jobs[i] = (Job){study, &pair[i], new_model(pair[i].config, &study->corpus)};
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < 2; i++) {
            const double before = seconds();
            train_step(jobs[i].model, &study->corpus);
            times[i * steps + step] = 1e3 * (seconds() - before);
        }
    }
    for (int i = 0; i < 2; i++) {
        const double loss = validate(&jobs[i], study->eval_windows);
        add_result(&jobs[i], "val_loss", loss);
        add_result(&jobs[i], "ms_per_step", median_of(times + i * steps, steps));
        add_result(&jobs[i], "diverged", !is_finite(loss));
        ntx_destroy(jobs[i].model);
        pair[i].done = 1;
    }
    free(times);
}
