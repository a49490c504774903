#include "note.h"

#include "kinds.h"

/* A checkpoint without its training state has no step, so its note says this instead. */
#define UNFINISHED_MARK " unfinished=1"

enum { MEAN_STEPS = 20, NOTE_ROOM = 256 };

static double number_after(const char *text, const char *key) {
    const char *at = strstr(text, key);
    return at ? strtod(at + strlen(key), NULL) : (double)NAN;
}

static Note parse_note(const char *text) {
    Note note = {.train_loss = number_after(text, " train_loss="),
                 .step_loss = number_after(text, " step_loss="),
                 .val_loss = number_after(text, " val_loss=")};
    if (starts_with(text, "text=")) append(note.text, sizeof note.text, "%.16s", text + 5);
    return note;
}

Note note_for(uint64_t fingerprint) {
    Note note = parse_note("");
    append(note.text, sizeof note.text, "%08x%08x", (unsigned)(fingerprint >> 32),
           (unsigned)(fingerprint & 0xFFFFFFFFU));
    return note;
}

Note note_of(const ntx_model *model) {
    return parse_note(ntx_about(model).config->note);
}

void note_step(Note *note, int step, double loss) {
    const double mean = note->train_loss;
    note->train_loss = is_finite(mean) ? mean + (loss - mean) / fmin(step, MEAN_STEPS) : loss;
    note->step_loss = loss;
    note->val_loss = (double)NAN;
}

int has_finished(const ntx_model *model) {
    return ntx_about(model).step >= ntx_about(model).config->steps;
}

int put_note(ntx_model *model, Note note, int what, ntx_error *error) {
    ntx_config config = *ntx_about(model).config;
    char *text = config.note;
    const size_t room = sizeof config.note;
    snprintf(text, room, "text=%s train_loss=%.17g", note.text, note.train_loss);
    if (is_finite(note.step_loss)) append(text, room, " step_loss=%.6f", note.step_loss);
    if (is_finite(note.val_loss)) append(text, room, " val_loss=%.17g", note.val_loss);
    if (what == NTX_WEIGHTS && !has_finished(model)) append(text, room, UNFINISHED_MARK);
    return ntx_configure(model, &config, error);
}

/* ---- From a file's header ---- */

/* Where the string after a key of the JSON begins, or NULL. The key is given with its quotes. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    const char *quote = at ? strchr(at + strlen(key), '"') : NULL;
    return quote ? quote + 1 : NULL;
}

SavedRun saved_run(const char *path) {
    char *header = heading_of(path, NULL);
    const char *step = value_of(header, "\"train.step\"");
    const char *steps = value_of(header, "\"train.steps\"");
    const char *value = value_of(header, "\"train.note\"");
    char note[NOTE_ROOM] = "";
    if (value) append(note, sizeof note, "%.*s", (int)strcspn(value, "\""), value);

    SavedRun run = {.step = step ? (int)strtol(step, NULL, 10) : -1,
                    .steps = steps ? (int)strtol(steps, NULL, 10) : -1,
                    .note = parse_note(note)};
    run.is_unfinished = step ? run.step < run.steps : strstr(note, UNFINISHED_MARK) != NULL;
    free(header);
    return run;
}
