#include "saving.h"

#include "earlier.h"
#include "outputs.h"

#define SUFFIX ".safetensors"

/* ---- Names ---- */

static const char *suffix_of(const char *path) {
    return ends_with(path, SUFFIX) ? SUFFIX : "";
}

static CheckpointNames names_for(const char *out) {
    CheckpointNames names = {"", ""};
    const char *suffix = suffix_of(out);
    append(names.last, PATH_ROOM, "%s", out);
    append(names.best, PATH_ROOM, "%.*s.best%s", (int)(strlen(out) - strlen(suffix)), out, suffix);
    return names;
}

static CheckpointNames unfinished_names(const CheckpointNames *out) {
    CheckpointNames names;
    unfinished_name(names.last, out->last);
    unfinished_name(names.best, out->best);
    return names;
}

/* Claims the first of STEM, STEM-2 and so on that no run has used. */
static CheckpointNames free_names(const char *stem, const char *suffix) {
    for (int n = 1;; n++) {
        char name[PATH_ROOM] = "";
        append(name, sizeof name, "%s", stem);
        if (n > 1) append(name, sizeof name, "-%d", n);
        append(name, sizeof name, "%s", suffix);
        const CheckpointNames names = names_for(name);
        if (exists(names.best) || exists(unfinished_names(&names).last)) continue;
        if (claim_if_free(name, &CHECKPOINT_FILE)) return names;
    }
}

/* Whether a run keeps its best model in this file. A copy under another name is just a model. */
static int is_a_best(const char *path) {
    char target[PATH_ROOM];
    follow_links(target, path);
    const int has_the_name = strstr(ending_of(path), ".best") || strstr(ending_of(target), ".best");
    return has_the_name && is_finite(saved_run(path).note.val_loss);
}

static CheckpointNames claim_names(const SavingOptions *options) {
    const char *resumed = options->resumed;
    char name[PATH_ROOM] = "";
    if (options->out) {
        if (is_a_best(options->out))
            quit(WRONG_CALL,
                 "writing %s would replace the best model of a run; choose another --out",
                 options->out);
        append(name, sizeof name, "%s", options->out);
    } else if (!resumed) {
        const CheckpointNames names = free_names(options->default_stem, SUFFIX);
        fprintf(stderr, "saving to %s\n", names.last);
        return names;
    } else if (is_a_best(resumed)) {
        run_name(name, resumed);
        const CheckpointNames names = free_names(name, suffix_of(resumed));
        notice("%s is the best model of its run and stays so; this run saves to %s", resumed,
               names.last);
        return names;
    } else {
        run_name(name, resumed);
        append(name, sizeof name, "%s", ending_of(resumed));
    }
    claim_file(name, &CHECKPOINT_FILE);
    return names_for(name);
}

/* ---- What the names hold already ---- */

static int has_content(const char *path) {
    return exists(path) && !is_empty_file(path);
}

/* A best model with no main checkpoint beside it is what someone chose to keep of a run. */
static int holds_finished_run(const CheckpointNames *names) {
    return has_content(names->last) ? !saved_run(names->last).is_unfinished
                                    : has_content(names->best);
}

/* A script that stops a run and resumes it names --out both times, so that name stands for the
   latest run to use it. Only a --steps of its own shows that the finished run is to be extended. */
void checkpoint_to_resume(char chosen[PATH_ROOM], const char *path, int steps) {
    const SavedRun named = saved_run(path);
    unfinished_name(chosen, path);
    int takes_it = is_of_kind(chosen, &CHECKPOINT_FILE) && !named.is_unfinished && !is_a_best(path);
    if (takes_it && has_content(path) && steps > named.step)
        takes_it = steps == saved_run(chosen).steps;
    if (takes_it) notice("a later run with --out %s did not finish; resuming %s", path, chosen);
    else snprintf(chosen, PATH_ROOM, "%s", path);
}

/* A resumed run has to beat the best checkpoint that it left. If it saves elsewhere, the best there
   is its own only if that has the same seed and learning rate, and is from no later step. */
static void find_own_best(Saving *saving, const CheckpointNames *names, const char *resumed,
                          const ntx_model *model, Note note) {
    ntx_model *best = ntx_load(names->best, NTX_WEIGHTS, ntx_about(model).config->catalog, NULL);
    if (!best) return;
    const Note its = note_of(best);
    const ntx_config *now = ntx_about(model).config;
    const ntx_config *then = ntx_about(best).config;
    const int in_place = same_file(resumed, names->last) || same_file(resumed, names->best);
    const int is_past = saved_run(names->best).step <= ntx_about(model).step;
    const int same_run = in_place || (is_past && now->seed == then->seed && now->lr == then->lr);
    const int same_model = ntx_configure(best, now, NULL);
    ntx_destroy(best);
    if (!same(its.text, note.text) || !same_run || !same_model) return;
    saving->best_loss = its.val_loss;
    append(saving->best_from, PATH_ROOM, "%s", names->best);
}

void plan_saving(Saving *saving, SavingOptions options, const ntx_model *model, Note note) {
    *saving = (Saving){.what = options.what, .best_loss = (double)NAN, .saved_step = -1};
    if (same(options.out, "none")) return;
    saving->out = claim_names(&options);
    if (is_device(saving->out.last)) return;

    const CheckpointNames aside = unfinished_names(&saving->out);
    claim_file(saving->out.best, &CHECKPOINT_FILE);
    claim_file(aside.last, &CHECKPOINT_FILE);
    claim_file(aside.best, &CHECKPOINT_FILE);

    const char *resumed = options.resumed;
    const int was_aside =
        resumed && (same_file(resumed, aside.last) || same_file(resumed, aside.best));
    saving->is_aside = was_aside || holds_finished_run(&saving->out);
    saving->now = saving->is_aside ? aside : saving->out;
    saving->continues_in_place = resumed && same_file(resumed, saving->now.last);
    if (resumed) find_own_best(saving, was_aside ? &aside : &saving->out, resumed, model, note);
    if (saving->is_aside && !was_aside && !has_finished(model))
        notice("the finished run at %s stays until this one finishes; until then this one saves to "
               "%s",
               saving->out.last, aside.last);
}

/* ---- Taking over from an earlier run ---- */

static void keep_run(const Saving *saving, const CheckpointNames *names) {
    const SavedRun run = saved_run(names->last);
    const int step = run.is_unfinished && run.step >= 0 ? run.step : NEVER_OVERTAKEN;
    keep_earlier(names->last, &CHECKPOINT_FILE, step);
    if (!same(names->best, saving->best_from)) keep_earlier(names->best, &CHECKPOINT_FILE, step);
}

static void remove_other_best(const char *path) {
    char target[PATH_ROOM];
    follow_links(target, path);
    if (!exists(target)) return;
    if (remove_file(target)) notice("removed %s, which was another run's", path);
    else notice("%s is another run's, and cannot be removed", path);
}

static int copy_best(const Saving *saving, const ntx_catalog *catalog, ntx_error *error) {
    ntx_model *best = ntx_load(saving->best_from, saving->what, catalog, error);
    const int copied = best && ntx_save(best, saving->now.best, saving->what, error);
    ntx_destroy(best);
    return copied;
}

/* The first save of a process replaces another run, unless that one has come further. An unfinished
   run that is left aside must move too, or --resume would later take it for the latest. */
static int save_first(Saving *saving, const ntx_model *model, ntx_error *error) {
    const CheckpointNames *now = &saving->now;
    const CheckpointNames aside = unfinished_names(&saving->out);
    const int is_further = saved_run(now->last).step > ntx_about(model).step;
    if (is_further && !saving->continues_in_place) keep_run(saving, now);
    if (!saving->is_aside && has_content(aside.last)) keep_run(saving, &aside);
    if (!ntx_save(model, now->last, saving->what, error)) return 0;

    if (!is_finite(saving->best_loss)) remove_other_best(now->best);
    else if (!same(saving->best_from, now->best))
        return copy_best(saving, ntx_about(model).config->catalog, error);
    return 1;
}

/* ---- Saving ---- */

int save_last(Saving *saving, ntx_model *model, Note note, ntx_error *error) {
    note.val_loss = (double)NAN;
    if (!put_note(model, note, saving->what, error)) return 0;
    if (*saving->now.last) {
        const int saved = saving->saved_step < 0
                              ? save_first(saving, model, error)
                              : ntx_save(model, saving->now.last, saving->what, error);
        if (!saved) return 0;
        saving->saved_step = ntx_about(model).step;
    }
    drop_earlier(ntx_about(model).step, has_finished(model));
    return 1;
}

/* The main checkpoint is saved first, so that the two names never hold two runs. */
int save_if_best(Saving *saving, ntx_model *model, Note note, ntx_error *error) {
    if (!*saving->now.last || !is_finite(note.val_loss)) return 1;
    if (is_finite(saving->best_loss) && note.val_loss >= saving->best_loss) return 1;
    if (saving->saved_step < 0 && !save_last(saving, model, note, error)) return 0;
    if (!put_note(model, note, saving->what, error)) return 0;
    if (!ntx_save(model, saving->now.best, saving->what, error)) return 0;
    saving->best_loss = note.val_loss;
    return 1;
}

/* A device or a pipe cannot take back what it was given, so it gets one checkpoint, at the end. */
static void save_to_device(const Saving *saving, const ntx_model *model) {
    ntx_error error;
    size_t size = 0;
    void *image = ntx_save_memory(model, saving->what, &size, &error);
    if (!image) quit(FAILURE, "%s", error.message);
    Draft draft;
    fwrite(image, 1, size, begin_file(&draft, saving->out.last));
    end_file(&draft);
    ntx_free(image);
}

static void move_into_place(Saving *saving) {
    move_file(saving->now.last, saving->out.last);
    if (exists(saving->now.best)) move_file(saving->now.best, saving->out.best);
    else remove_other_best(saving->out.best);
    saving->now = saving->out;
    saving->is_aside = 0;
}

void end_saving(Saving *saving, const ntx_model *model) {
    if (!*saving->out.last) return;
    if (!*saving->now.last) save_to_device(saving, model);
    if (saving->is_aside && has_finished(model)) move_into_place(saving);
    fprintf(stderr, "saved step %d to %s\n", ntx_about(model).step,
            saving->is_aside ? saving->now.last : saving->out.last);
}
