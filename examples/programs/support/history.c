#include "history.h"

#include "earlier.h"
#include "outputs.h"

enum { COMMAS = 4, ROW_ROOM = 1024 };

/* ---- Reading the rows that are there ---- */

typedef struct {
    char text[ROW_ROOM + 2]; /* the line, with its newline */
    int step;                /* its first column */
    double loss;             /* its third */
} Row;

/* Returns whether the text is a row. One that a kill cut off in its last column is ended without
   that. */
static int parse_row(Row *row) {
    char *end = NULL;
    row->step = (int)strtol(row->text, &end, 10);
    int commas = 0;
    for (const char *at = row->text; *at; at++) commas += *at == ',';
    if (end == row->text || *end != ',' || commas != COMMAS) return 0;
    row->loss = strtod(strchr(end + 1, ',') + 1, NULL);
    if (ends_with(row->text, "\n")) memcpy(row->text + strcspn(row->text, "\r\n"), "\n", 2);
    else memcpy(strrchr(row->text, ','), ",\n", 3);
    return 1;
}

/* Skips the heading, blank lines, and a last line that a kill cut short. */
static int read_row(FILE *file, Row *row) {
    while (fgets(row->text, ROW_ROOM, file))
        if (parse_row(row)) return 1;
    return 0;
}

static int is_blank(const char *text) {
    return !text[strspn(text, "\r\n")];
}

/* What someone has added to the file, such as a column, would be lost when it is written again. */
static void check_unedited(const char *path) {
    FILE *file = open_file(path, "rb");
    if (!file) return;
    Row row;
    for (int line = 1; fgets(row.text, ROW_ROOM, file); line++) {
        const char *heading = strstr(row.text, HISTORY_FILE.begins);
        if (heading && is_blank(heading + strlen(HISTORY_FILE.begins))) continue;
        const int is_cut_short = line > 1 && !ends_with(row.text, "\n");
        if (is_blank(row.text) || is_cut_short || parse_row(&row)) continue;
        quit(WRONG_CALL, "line %d of %s is not as train wrote it; choose another --csv", line,
             path);
    }
    fclose(file);
}

/* How the rows of a file stand to a saved run */
typedef struct {
    int last_step;   /* that of the last row, or 0 if there is none */
    int is_its;      /* the rows up to the run's step are that run's */
    int is_finished; /* they go on to the last step that it planned */
} Match;

/* The file has six decimals. Release 1.1.0 noted no step_loss, so there the mean has to do. */
static int same_losses(Note saved, Note rows) {
    const double gap = is_finite(saved.step_loss) ? saved.step_loss - rows.step_loss
                                                  : saved.train_loss - rows.train_loss;
    return is_finite(gap) && fabs(gap) < 1e-6;
}

static Match match(const char *path, SavedRun run) {
    Match found = {0};
    FILE *file = open_file(path, "rb");
    if (!file) return found;
    Note rows = note_for(0);
    Row row;
    while (read_row(file, &row)) {
        note_step(&rows, row.step, row.loss);
        if (row.step == run.step) found.is_its = same_losses(run.note, rows);
        found.last_step = row.step;
    }
    fclose(file);
    found.is_finished = found.last_step >= run.steps;
    return found;
}

static int last_step_in(const char *path) {
    return match(path, (SavedRun){.step = -1}).last_step;
}

/* ---- Choosing the file ---- */

/* A resumed run takes up only its own rows. It may find more after its step. If those belong to a
   run that lives on under another name, as when NAME.best is resumed, they must stay. */
static void check_own_rows(const char *path, SavedRun resumed, const Saving *saving) {
    const Match own = match(path, resumed);
    if (!own.is_its)
        quit(WRONG_CALL,
             "%s does not have the rows of this run up to step %d; choose another --csv", path,
             resumed.step);
    const int lives_on = own.is_finished || is_finite(resumed.note.val_loss);
    const int is_replaced =
        saving->continues_in_place || match(path, saved_run(saving->out.last)).is_its;
    if (own.last_step > resumed.step && lives_on && !is_replaced)
        quit(WRONG_CALL,
             "%s goes on to step %d, and resuming from step %d would cut it; choose another --csv",
             path, own.last_step, resumed.step);
}

/* The file that has the rows of the resumed run so far, or NULL if they start here */
static const char *find_own_rows(const char *path, const char *aside, SavedRun resumed,
                                 const Saving *saving) {
    if (resumed.step <= 0) return NULL;
    const char *own = match(aside, resumed).is_its ? aside : path;
    if (!last_step_in(own)) return NULL;
    check_own_rows(own, resumed, saving);
    return own;
}

/* Whether the run may write to --csv itself. The rows there must be unfinished, and be either this
   run's or those of the checkpoint that this run replaces. */
static int may_write_in_place(const char *path, const char *own, SavedRun resumed,
                              const Saving *saving) {
    if (!last_step_in(path)) return 1;
    const Match rows = match(path, own ? resumed : saved_run(saving->now.last));
    if (!rows.is_its || rows.is_finished) return 0;
    if (!own) return 1;
    return own == path && (rows.last_step == resumed.step || saving->continues_in_place);
}

/* Writes the heading, and then the rows of `own` up to a step. */
static void start_file(const char *path, const char *own, int step) {
    Draft draft;
    FILE *file = begin_file(&draft, path);
    fprintf(file, "%s\n", HISTORY_FILE.begins);
    FILE *old = own ? open_file(own, "rb") : NULL;
    if (old) {
        Row row;
        while (read_row(old, &row) && row.step <= step) fputs(row.text, file);
        fclose(old);
    }
    end_file(&draft);
}

static void keep_other_rows(const char *path) {
    const int last_step = last_step_in(path);
    if (last_step) keep_earlier(path, &HISTORY_FILE, last_step);
}

/* Runs that save no checkpoint have only the CSV's name, so there each replaces the last. */
static int holds_other_run(const char *path, SavedRun resumed, const Saving *saving) {
    SavedRun replaced = saved_run(saving->out.last);
    if (replaced.step < 0) replaced.step = replaced.steps; /* it has only weights */
    return *saving->now.last && !match(path, resumed).is_its && !match(path, replaced).is_its;
}

static void prepare_file(History *history, SavedRun resumed, const Saving *saving) {
    const char *path = history->path;
    char aside[PATH_ROOM];
    unfinished_name(aside, path);
    claim_file(aside, &HISTORY_FILE);
    check_unedited(path);
    check_unedited(aside);
    const char *own = find_own_rows(path, aside, resumed, saving);
    const int in_place = may_write_in_place(path, own, resumed, saving);

    if (own != aside) keep_other_rows(aside);
    if (in_place) {
        if (own != path) keep_other_rows(path);
        start_file(path, own, resumed.step);
        remove_file(aside);
    } else {
        snprintf(history->now, sizeof history->now, "%s", aside);
        history->holds_other_run = holds_other_run(path, resumed, saving);
        start_file(aside, own, resumed.step);
        notice("the rows in %s stay until this run finishes; until then it writes %s", path, aside);
    }
}

void open_history(History *history, const char *path, const char *resumed, const Saving *saving) {
    *history = (History){.path = path};
    if (!path) return;
    claim_file(path, &HISTORY_FILE);
    snprintf(history->now, sizeof history->now, "%s", path);
    const int is_stream = is_device(path);
    if (!is_stream) prepare_file(history, saved_run(resumed ? resumed : ""), saving);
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
    if (!finished || same(history->now, history->path)) return 1;

    if (history->holds_other_run) keep_earlier(history->path, &HISTORY_FILE, NEVER_OVERTAKEN);
    move_file(history->now, history->path);
    return 1;
}
