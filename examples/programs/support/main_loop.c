#include "main_loop.h"

#include "batches.h"
#include "interrupts.h"
#include "machine.h"
#include "messages.h"
#include "models.h"
#include "scoring.h"
#include "start.h"

Flag training_flags[] = {
    {"out", NULL, "the checkpoint, or 'none'; by default a new model[-N].safetensors", 0},
    {"resume", NULL, "continue the run in this checkpoint, and by default save to it", 0},
    {"init", NULL, "start from this checkpoint's weights, on any text", 0},
    {"csv", NULL, "write each step's rate, losses and gradient norm here", 0},
    {"eval_every", "500", "steps between validations; 0 is never", 0},
    {"save_every", "500", "steps between checkpoints; 0 is only at the end", 0},
    {"stop_after", NULL, "save and end after this step of the schedule", 0},
    {"weights_only", "0", "1 saves without the optimizer's state, so --resume cannot go on", 0},
    {0}};

enum { QUICK_WINDOWS = 2048 }; /* validation on the way reads at most so many, or so many lines */

/* ---- Never lose a run ---- */

static Training the_run;

/* Whatever makes the program quit, this runs last. */
static void rescue(void) {
    Training *t = &the_run;
    if (!t->is_running) return;
    flush_history(&t->history);
    if (t->has_work_to_save) save_last(&t->saving, t->model, t->note, NULL);
    report_last_save(t);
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

static void open_outputs(Training *t) {
    const char *resumed = *t->resumed ? t->resumed : NULL;
    const char *init = flag_text(t->command, "init");
    const int weights_only = flag_switch(t->command, "weights_only", 0);
    const char *asked = flag_text(t->command, "resume");
    const char *out = flag_text(t->command, "out");
    if (!out && resumed && !same(resumed, asked)) out = asked; /* it stood for an unfinished run */
    const SavingOptions options = {.out = out,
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
    flag_switch(command, "weights_only", 0); /* a wrong call is refused before any file is read */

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
    t->is_running = 1;
    announce_run(t);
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

/* Returns whether the CSV is whole. */
static int close_outputs(Training *t, int sound) {
    t->has_work_to_save = 0;
    t->is_running = 0;
    const int has_history = close_history(&t->history, sound && has_finished(t->model));
    if (!sound) return has_history;
    if (was_interrupted() && *t->saving.out.last) fputs("\ninterrupted; ", stderr);
    end_saving(&t->saving, t->model);
    if (!has_finished(t->model)) print_how_to_resume(t);
    return has_history;
}

/* The validations on the way read only some of a long text. This one reads all of it. */
static void validate_in_full(Training *t) {
    const int context = ntx_about(t->model).config->context;
    const int is_long = validation_size(&t->corpus, context) > QUICK_WINDOWS;
    if (t->eval_every && (is_long || !is_finite(t->note.val_loss)))
        t->note.val_loss = validation_loss(t->model, &t->corpus, 0);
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
    const int has_history = close_outputs(t, sound);
    stop_catching_interrupts();

    if (!sound) {
        report_divergence(t, step);
        t->note.train_loss = (double)NAN;
        t->note.val_loss = (double)NAN;
    } else if (!was_interrupted()) {
        validate_in_full(t);
        report_result(t);
    }
    print_last_line(t);
    end_if_interrupted();
    if (!has_history) quit(FAILURE, "cannot write %s", flag_text(command, "csv"));
    ntx_destroy(t->model);
    free_corpus(&t->corpus);
    free(t->times);
    return finish(sound ? 0 : FAILURE);
}
