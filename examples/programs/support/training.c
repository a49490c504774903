#include "training.h"

#include "batches.h"
#include "history.h"
#include "interrupts.h"
#include "machine.h"
#include "models.h"
#include "numbers.h"
#include "outputs.h"
#include "progress.h"
#include "samples.h"
#include "saving.h"
#include "settings.h"
#include "start.h"
#include "warmup.h"

Flag training_flags[] = {
    {"out", NULL, "the checkpoint, or 'none'; by default a new model[-N].safetensors", 0},
    {"resume", NULL, "go on from this checkpoint, and by default save to it", 0},
    {"init", NULL, "start from this checkpoint's weights, on any text", 0},
    {"csv", NULL, "write each step's rate, losses and gradient norm here", 0},
    {"eval_every", "500", "steps between validations; 0 is never", 0},
    {"save_every", "500", "steps between checkpoints; 0 is only at the end", 0},
    {"stop_after", NULL, "save and end after this step of the schedule", 0},
    {"weights_only", "0", "1 saves without the optimizer's state, so --resume cannot go on", 0},
    {0}};

enum { QUICK_WINDOWS = 2048 }; /* validation on the way reads at most so many, or so many lines */

typedef struct {
    const Command *command;  /* what was asked for */
    ntx_model *model;        /* what is trained */
    Corpus corpus;           /* and on what */
    char resumed[PATH_ROOM]; /* the checkpoint that it continues, or empty */
    Saving saving;           /* where it goes */
    History history;         /* the file of --csv */
    int eval_every;          /* 0 if there is no validation */
    int save_every;          /* 0: only at the end */
    int last_step;           /* where this process stops */
    Note note;               /* the losses so far; val_loss is the latest step's, if it has one */
    int has_work_to_save;    /* a failure now would lose sound steps */
    Progress progress;       /* the line that shows it */
    double *times;           /* [taken] of each step, in milliseconds */
    int taken;               /* steps in this process */
} Training;

/* ---- Never lose a run ---- */

static Training the_run;

/* Whatever makes the program quit, this runs last. */
static void rescue(void) {
    Training *t = &the_run;
    if (t->has_work_to_save && *t->saving.now.last) {
        flush_history(&t->history);
        if (save_last(&t->saving, t->model, t->note, NULL))
            fprintf(stderr, "saved step %d to %s\n", t->saving.saved_step, t->saving.now.last);
    }
}

/* Finite weights can still give a loss that is not. Those must not replace a checkpoint. */
static int save_if_sound(Training *t) {
    const ntx_config *c = ntx_about(t->model).config;
    const Part part = training_part(&t->corpus, c->context);
    const int sound = is_finite(loss_on(t->model, &part, (size_t)c->batch));
    t->has_work_to_save = 0;
    if (!sound) return 0;
    ntx_error error;
    flush_history(&t->history);
    if (!save_last(&t->saving, t->model, t->note, &error)) quit(FAILURE, "%s", error.message);
    return 1;
}

/* A checkpoint is put together in memory. Better to learn now that there is none for it. */
static void check_room_to_save(const Training *t) {
    const ntx_info info = ntx_about(t->model);
    const size_t copies = t->saving.what == NTX_TRAINING ? 3 : 1; /* the weights, and AdamW's two */
    const size_t image = copies * info.parameters * sizeof(ntx_real);
    need_memory((double)info.bytes + (double)image + memory_of_corpus(&t->corpus));
    void *volatile trial = zeroed(image, 1);
    free(trial);
}

/* ---- Before the first step ---- */

static void announce_data(const Training *t) {
    const Corpus *corpus = &t->corpus;
    const ntx_config *c = ntx_about(t->model).config;
    const double fraction = corpus->options.val_fraction;
    if (corpus->starts)
        fprintf(stderr, "%s: %.0f lines to train on and %.0f to validate on, vocabulary %d\n",
                corpus->path, (double)corpus->train_lines,
                (double)(corpus->lines - corpus->train_lines), c->vocab);
    else if (corpus->options.val)
        fprintf(stderr, "%s: %.0f characters, and %.0f to validate on, vocabulary %d\n",
                corpus->path, (double)corpus->val_start,
                (double)(corpus->text->length - corpus->val_start), c->vocab);
    else
        fprintf(stderr, "%s: %.0f characters, vocabulary %d\n", corpus->path,
                (double)corpus->text->length, c->vocab);
    notice_long_lines(corpus, c->context);
    if (!validation_part(corpus, c->context).length && fraction > 0)
        notice("the text is too short for a validation split (that needs %.0f %s), so all of it "
               "is trained on",
               least_to_split(corpus, c->context), corpus->starts ? "lines" : "characters");
}

static void notice_unused_settings(const Settings *settings, const ntx_config *config) {
    for (int i = 0; i < settings->count; i++) {
        if (has_setting(config, settings->at[i].key)) continue;
        notice("--%s has no effect: this run's placement, norm, architecture, optimizer and "
               "schedule have no such setting",
               settings->at[i].key);
    }
}

static void announce_model(const Training *t) {
    const ntx_info info = ntx_about(t->model);
    const ntx_config *c = info.config;
    fprintf(stderr,
            "%s, %s, %s: %d layers, %d heads, width %d, ff %d, context %d; %.0f parameters\n",
            c->arch, c->placement, c->norm, c->layers, c->heads, c->width, c->ff, c->context,
            (double)info.parameters);
    fprintf(stderr, "%d steps of batch %d, %s at lr %g; %s, %d thread%s, %.0f MB\n", c->steps,
            c->batch, c->optimizer, c->lr, info.simd, info.threads, info.threads > 1 ? "s" : "",
            ceil((double)info.bytes / 1e6));
    if (info.step >= t->last_step)
        notice("the run is at step %d already; a larger --steps extends it", info.step);
    notice_long_warmup(c);
    notice_unused_settings(&t->command->settings, c);
}

static void open_outputs(Training *t) {
    const char *resumed = *t->resumed ? t->resumed : NULL;
    const char *init = flag_text(t->command, "init");
    const int weights_only = flag_switch(t->command, "weights_only", 0);
    const SavingOptions options = {.out = flag_text(t->command, "out"),
                                   .default_stem = "model",
                                   .resumed = resumed,
                                   .what = weights_only ? NTX_WEIGHTS : NTX_TRAINING};
    plan_saving(&t->saving, options, t->model, t->note);
    if (init && same_file(init, t->saving.out.best))
        quit(WRONG_CALL, "writing %s would replace the checkpoint to start from", init);
    if (*t->saving.out.last) check_room_to_save(t);
    open_history(&t->history, flag_text(t->command, "csv"), resumed, &t->saving);
}

static void prepare(Training *t, const Command *command) {
    t->command = command;
    t->eval_every = flag_count(command, "eval_every", 0);
    t->save_every = flag_count(command, "save_every", 0);
    t->last_step = INT32_MAX;
    if (flag_text(command, "stop_after")) t->last_step = flag_count(command, "stop_after", 1);
    flag_switch(command, "weights_only", 0);

    t->model = start_training(command, &t->corpus, t->resumed);
    const ntx_config *c = ntx_about(t->model).config;
    if (!validation_part(&t->corpus, c->context).length) t->eval_every = 0;
    if (t->last_step > c->steps) t->last_step = c->steps;
    t->note = note_for(t->corpus.fingerprint);
    if (*t->resumed) {
        t->note.train_loss = note_of(t->model).train_loss;
        t->note.step_loss = note_of(t->model).step_loss;
    }

    catch_interrupts();
    open_outputs(t);
    atexit(rescue);
    announce_data(t);
    announce_model(t);
}

/* ---- A step ---- */

static Progress progress_of(const Training *t) {
    const ntx_config *c = ntx_about(t->model).config;
    const double sequences = (double)c->batch * c->accumulate;
    if (t->corpus.starts) return begin_progress(t->model, t->last_step, sequences, "lines");
    return begin_progress(t->model, t->last_step, sequences * c->context, "tokens");
}

/* Returns whether the step was finite. */
static int update(Training *t, int step) {
    const double lr = ntx_about(t->model).lr;
    t->times = grown(t->times, t->taken, sizeof *t->times);
    const double before = seconds();
    const ntx_stats stats = train_step(t->model, &t->corpus);
    t->times[t->taken++] = 1e3 * (seconds() - before);
    t->has_work_to_save = !stats.diverged;
    if (stats.diverged) return 0;

    note_step(&t->note, step, stats.loss);
    begin_row(&t->history, step, lr, &stats);
    return 1;
}

/* A schedule may go by the validation loss. The last step was saved before it saw this one. */
static void observe(Training *t, int step) {
    const ntx_schedule *schedule =
        ntx_find_schedule(catalog(), ntx_about(t->model).config->schedule);
    ntx_observe(t->model, t->note.val_loss);
    if (step == t->last_step && schedule && schedule->observe) save_if_sound(t);
}

/* Returns whether the loss is finite. A stop is validated as well as the scheduled steps, but the
   CSV and the schedule see only those, as they would in an unbroken run. */
static int validate_if_due(Training *t, int step) {
    const int is_end = step == ntx_about(t->model).config->steps;
    const int scheduled = t->eval_every && (step % t->eval_every == 0 || is_end);
    const int due = scheduled || (t->eval_every && step == t->last_step);
    if (due) t->note.val_loss = validation_loss(t->model, &t->corpus, QUICK_WINDOWS);
    end_row(&t->history, scheduled ? &t->note.val_loss : NULL);
    if (!due) return 1;
    if (!is_finite(t->note.val_loss)) return 0;

    if (scheduled) observe(t, step);
    ntx_error error;
    flush_history(&t->history);
    if (!save_if_best(&t->saving, t->model, t->note, &error)) quit(FAILURE, "%s", error.message);
    return 1;
}

/* Returns whether the run is still finite. The last step is saved before it is validated. */
static int take_step(Training *t, int step) {
    if (!update(t, step)) return 0;
    if (step == t->last_step && !save_if_sound(t)) {
        end_row(&t->history, NULL);
        return 0;
    }
    const int finite = validate_if_due(t, step);
    show_progress(&t->progress, step, t->note.train_loss, t->note.val_loss);
    if (!finite) return 0;
    const int save_is_due = t->save_every && step % t->save_every == 0 && step < t->last_step;
    return !save_is_due || save_if_sound(t);
}

/* ---- The end ---- */

/* A name that begins with a dash would be read as a flag. */
static void print_path(const char *path) {
    fputs(path[0] == '-' && path[1] ? " ./" : " ", stderr);
    print_quoted(stderr, path);
}

/* With all that the checkpoint does not remember */
static void print_resume_command(const Training *t) {
    static const char *const numbers[] = {"eval_every", "save_every"};
    static const char *const paths[] = {"val", "csv"};
    const Command *command = t->command;
    const char *threads = setting_value(&command->settings, "threads");
    const int has_state = t->saving.what == NTX_TRAINING;
    fputs(has_state ? "to resume: " : "to go on, with a new optimizer and schedule: ", stderr);
    print_argument(stderr, command->program);
    for (int i = 0; i < command->file_count; i++) print_path(command->files[i]);
    fputs(has_state ? " --resume" : " --init", stderr);
    print_path(t->saving.now.last);
    if (t->saving.is_aside) {
        fputs(" --out", stderr);
        print_path(t->saving.out.last);
    }
    for (int i = 0; i < COUNT(paths); i++) {
        const char *path = flag_text(command, paths[i]);
        if (!path || (!has_state && same(paths[i], "csv"))) continue;
        fprintf(stderr, " --%s", paths[i]);
        print_path(path);
    }
    for (int i = 0; i < COUNT(numbers); i++) {
        if (setting_value(&command->given, numbers[i]))
            fprintf(stderr, " --%s %d", numbers[i], flag_count(command, numbers[i], 0));
    }
    if (threads) fprintf(stderr, " --threads %d", ntx_about(t->model).config->threads);
    fputc('\n', stderr);
}

static void report_saving(Training *t) {
    const ntx_info info = ntx_about(t->model);
    if (was_interrupted() && *t->saving.out.last) fputs("\ninterrupted; ", stderr);
    end_saving(&t->saving, t->model);
    if (*t->saving.now.last && info.step < info.config->steps) print_resume_command(t);
}

/* The whole validation, what it means, and a sample */
static void report_result(Training *t) {
    const ntx_info info = ntx_about(t->model);
    const int is_long = validation_size(&t->corpus, info.config->context) > QUICK_WINDOWS;
    if (!t->eval_every)
        notice("the run had no validation, so val_loss=nan means not measured, and not diverged");
    else if (is_long || !is_finite(t->note.val_loss))
        t->note.val_loss = validation_loss(t->model, &t->corpus, 0);

    const double entropy = t->corpus.entropy;
    const double loss = t->eval_every ? t->note.val_loss : t->note.train_loss;
    if (info.step >= info.config->steps && has_collapsed(&t->corpus, loss)) {
        const char *advice = "A short run may only need more --steps; otherwise try another --lr";
        if (!has_collapsed(&t->corpus, t->note.train_loss) && t->note.train_loss < 0.8 * entropy)
            advice =
                "Its training loss is far lower, so try more text, fewer --steps or --shuffle 1";
        notice("the run has collapsed: after %d steps it is not 2%% better than the characters' "
               "frequencies, which give %.4f. %s",
               info.step, entropy, advice);
    }
    size_t size = 0;
    char *sample = show_sample(t->model, &t->corpus, &size);
    if (sample) {
        fwrite(sample, 1, size, stdout);
        puts("\n");
    }
    free(sample);
}

static void report_divergence(Training *t, int step) {
    fprintf(stderr,
            "%serror: the run diverged at step %d: its loss, gradient or update is not finite. "
            "%sTry a lower --lr.\n",
            is_terminal(stderr) ? "\n" : "", step,
            t->saving.saved_step == step ? "" : "Checkpoints are left as they were. ");
    t->note.train_loss = (double)NAN;
    t->note.val_loss = (double)NAN;
}

/* Some compilers give NAN a sign, which printf would show. */
static double printable(double x) {
    return is_finite(x) ? x : fabs(x);
}

int run_training(const Command *command) {
    Training *t = &the_run;
    usable_cores();
    prepare(t, command);

    int step = ntx_about(t->model).step;
    int sound = 1;
    t->progress = progress_of(t);
    while (sound && step < t->last_step && !was_interrupted()) sound = take_step(t, ++step);
    if (sound && (t->has_work_to_save || !t->taken)) sound = save_if_sound(t);
    t->has_work_to_save = 0;
    const int has_history =
        close_history(&t->history, sound && step >= ntx_about(t->model).config->steps);
    if (sound) report_saving(t);
    else report_divergence(t, step);
    stop_catching_interrupts();

    if (sound && !was_interrupted()) report_result(t);
    printf("steps=%d train_loss=%.4f val_loss=%.4f ms_per_step=%.3f\n", ntx_about(t->model).step,
           printable(t->note.train_loss), printable(t->note.val_loss),
           printable(median_of(t->times, t->taken)));
    end_if_interrupted();
    if (!has_history) quit(FAILURE, "cannot write %s", flag_text(command, "csv"));
    ntx_destroy(t->model);
    free_corpus(&t->corpus);
    free(t->times);
    return finish(sound ? 0 : FAILURE);
}
