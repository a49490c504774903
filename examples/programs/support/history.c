#include "history.h"

#include "catalog.h"
#include "outputs.h"

enum { COMMAS = 4, ROW_ROOM = 1024, MEAN_STEPS = 20 };

double running_mean(double mean, double loss, int step) {
    return is_finite(mean) ? mean + (loss - mean) / fmin(step, MEAN_STEPS) : loss;
}

/* ---- Reading the rows that are there ---- */

typedef struct {
    char text[ROW_ROOM + 2]; /* the line, with its newline */
    int step;                /* its first column */
    double loss;             /* its third */
} Row;

/* Skips lines that are no row. A row that a kill cut off in its last column is ended without it. */
static int read_row(FILE *file, Row *row) {
    while (fgets(row->text, ROW_ROOM, file)) {
        char *end = NULL;
        row->step = (int)strtol(row->text, &end, 10);
        int commas = 0;
        for (const char *at = row->text; *at; at++) commas += *at == ',';
        if (end == row->text || *end != ',' || commas != COMMAS) continue;
        row->loss = strtod(strchr(end + 1, ',') + 1, NULL);
        if (!ends_with(row->text, "\n")) memcpy(strrchr(row->text, ','), ",\n", 3);
        return 1;
    }
    return 0;
}

/* How a file of rows stands to a checkpoint */
typedef struct {
    int last_row;    /* the step of its last row, or 0 */
    int step;        /* the checkpoint's */
    int is_its;      /* the rows up to that step are those of the checkpoint's run */
    int is_finished; /* they go on to that run's last step */
} Match;

/* The file has six decimals. Release 1.1.0 noted no step_loss, so there the mean has to do. */
static int agrees(Note note, double loss, double mean) {
    const double gap = is_finite(note.step_loss) ? note.step_loss - loss : note.train_loss - mean;
    return is_finite(gap) && fabs(gap) < 1e-6;
}

static Match match(const char *path, const char *checkpoint) {
    Match found = {.step = step_of_checkpoint(checkpoint)};
    FILE *file = open_file(path, "rb");
    if (!file) return found;
    ntx_model *model = found.step < 0 ? NULL : ntx_load(checkpoint, NTX_WEIGHTS, catalog(), NULL);
    found.is_its = found.step == 0;

    double mean = (double)NAN;
    Row row;
    while (read_row(file, &row)) {
        mean = running_mean(mean, row.loss, row.step);
        if (model && row.step == found.step) found.is_its = agrees(note_of(model), row.loss, mean);
        found.last_row = row.step;
    }
    found.is_finished = found.last_row >= planned_steps_of_checkpoint(checkpoint);
    ntx_destroy(model);
    fclose(file);
    return found;
}

/* ---- Choosing the file ---- */

/* Whether the file's rows are those of an unfinished run whose checkpoint this run replaces */
static int goes_with_replaced_run(const char *path, const Saving *saving) {
    const Match replaced = match(path, saving->now.last);
    return !saving->is_aside && replaced.step > 0 && replaced.is_its && !replaced.is_finished;
}

/* A run that resumes from an early checkpoint finds rows after that step. If they are what remains
   of a run that lives on under another name, this run must not replace them. */
static void check_own_rows(const char *path, const char *resumed, const Saving *saving) {
    const Match own = match(path, resumed);
    if (!own.is_its)
        quit(WRONG_CALL,
             "%s does not have the rows of this run up to step %d; choose another --csv", path,
             own.step);
    const int lives_on = own.is_finished || is_a_best(resumed);
    const int is_replaced = saving->continues_in_place || match(path, saving->out.last).is_its;
    if (own.last_row > own.step && lives_on && !is_replaced)
        quit(WRONG_CALL,
             "%s goes on to step %d, and resuming from step %d would cut it; choose another --csv",
             path, own.last_row, own.step);
}

/* Writes the heading, and then the rows of `from` up to a step. */
static void start_file(const char *path, const char *from, int step) {
    FILE *old = step > 0 ? open_file(from, "rb") : NULL;
    Draft draft;
    FILE *file = begin_file(&draft, path);
    fprintf(file, "%s\n", HISTORY_FILE.begins);
    if (old) {
        Row row;
        while (read_row(old, &row) && row.step <= step) fputs(row.text, file);
        fclose(old);
    }
    end_file(&draft);
}

static void choose_file(History *history, const char *resumed, const Saving *saving) {
    const char *path = history->path;
    char aside[PATH_ROOM];
    unfinished_name(aside, path);
    claim_file(aside, &HISTORY_FILE);

    const int step = resumed ? step_of_checkpoint(resumed) : 0;
    const char *from = path;
    int in_place = match(path, "").last_row == 0;
    if (step > 0 && match(aside, resumed).is_its) {
        from = aside;
    } else if (step > 0 && !in_place) {
        check_own_rows(path, resumed, saving);
        const Match own = match(path, resumed);
        in_place = !own.is_finished && (own.last_row == step || saving->continues_in_place);
    } else if (!in_place) {
        in_place = goes_with_replaced_run(path, saving);
    }

    if (!in_place) snprintf(history->now, sizeof history->now, "%s", aside);
    start_file(history->now, from, step);
    if (in_place && from == aside) remove_file(aside);
    if (!in_place)
        notice("the rows in %s stay until this run finishes; until then it writes %s", path, aside);
}

void open_history(History *history, const char *path, const char *resumed, const Saving *saving) {
    *history = (History){.path = path};
    if (!path) return;
    claim_file(path, &HISTORY_FILE);
    snprintf(history->now, sizeof history->now, "%s", path);
    const int is_stream = is_device(path);
    if (!is_stream) choose_file(history, resumed, saving);
    history->file = open_file(history->now, "ab");
    if (!history->file) quit(FAILURE, "cannot write %s: %s", history->now, strerror(errno));
    if (is_stream) fprintf(history->file, "%s\n", HISTORY_FILE.begins);
}

/* ---- Writing ---- */

void begin_row(History *history, int step, double lr, const ntx_stats *stats) {
    if (!history->file) return;
    fprintf(history->file, "%d,%.6g,%.6f,%.6g,", step, lr, stats->loss, stats->grad_norm);
}

void end_row(History *history, const double *val_loss) {
    if (!history->file) return;
    if (val_loss) fprintf(history->file, "%.6f", *val_loss);
    fputc('\n', history->file);
}

void flush_history(History *history) {
    if (history->file) fflush(history->file);
}

int close_history(History *history, int finished) {
    FILE *file = history->file;
    history->file = NULL;
    if (!file) return 1;
    const int written = !ferror(file);
    if (fclose(file) != 0 || !written) return 0;
    if (finished && !same(history->now, history->path)) move_file(history->now, history->path);
    return 1;
}
