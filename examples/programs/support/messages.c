#include "messages.h"

#include "generation.h"
#include "numbers.h"
#include "outcome.h"
#include "quoting.h"
#include "settings.h"
#include "warmup.h"

/* ---- Before the first step ---- */

static void announce_data(const Training *t) {
    const Corpus *corpus = &t->corpus;
    const ntx_config *c = ntx_about(t->model).config;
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
    notice_split(corpus, c->context);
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

void announce_run(const Training *t) {
    announce_data(t);
    announce_model(t);
}

/* ---- A run that stops early ---- */

void print_how_to_resume(const Training *t) {
    static const char *const numbers[] = {"eval_every", "save_every"};
    static const char *const paths[] = {"val", "csv"};
    if (!*t->saving.now.last) return;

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

void report_last_save(const Training *t) {
    if (t->saving.saved_step < 0) return;
    fprintf(stderr, "step %d is saved in %s\n", t->saving.saved_step, t->saving.now.last);
    print_how_to_resume(t);
}

void report_divergence(const Training *t, int step) {
    fprintf(stderr,
            "%serror: the run diverged at step %d: its loss, gradient or update is not finite. "
            "Try a lower --lr.\n",
            is_terminal(stderr) ? "\n" : "", step);
    if (t->saving.saved_step < 0) fputs("No checkpoint was written.\n", stderr);
    report_last_save(t);
}

/* ---- The result ---- */

void report_result(Training *t) {
    if (!t->eval_every)
        notice("the run had no validation, so val_loss=nan means not measured, and not diverged");
    if (has_finished(t->model))
        notice_outcome(&t->corpus, ntx_about(t->model).step, t->note.train_loss, t->note.val_loss);

    size_t size = 0;
    char *sample = show_sample(t->model, &t->corpus, &size);
    if (sample) {
        fwrite(sample, 1, size, stdout);
        puts("\n");
    }
    free(sample);
}

/* Some compilers give NAN a sign, which printf would show. */
static double printable(double x) {
    return is_finite(x) ? x : fabs(x);
}

void print_last_line(Training *t) {
    printf("steps=%d train_loss=%.4f val_loss=%.4f ms_per_step=%.3f\n", ntx_about(t->model).step,
           printable(t->note.train_loss), printable(t->note.val_loss),
           printable(median_of(t->times, t->taken)));
}
