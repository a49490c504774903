#include "rows.h"

#include "../support/quoting.h"

static const char *const number_names[NUMBERS] = {
    "seed",         "lr",          "steps",   "val_loss",  "train_loss",
    "initial_loss", "bigram_loss", "score",   "control",   "ms_per_step",
    "growth",       "unevenness",  "largest", "condition", "rise"};

const Kind ROWS_FILE = {"the study's table of runs", "claim,variant,phase,", NULL};

static char file_path[PATH_ROOM];
static Row *rows;
static int row_count;
static Row *fresh_rows;
static int fresh_count;

/* ---- Writing ---- */

/* All but the last column, the code, which the files of release 1.1.0 lack */
static void add_header(Buffer *line) {
    add_text(line, "claim,variant,phase");
    for (int i = 0; i < NUMBERS; i++) add_text(line, ",%s", number_names[i]);
    add_text(line, ",command");
}

/* A number that does not apply is left empty, and the loss of a run that diverged is "nan". */
static void print_row(FILE *out, const Row *row) {
    fprintf(out, "%s,", row->claim);
    print_cell(out, row->variant, strlen(row->variant));
    fprintf(out, ",%s,", row->phase);
    for (int i = 0; i < NUMBERS; i++) {
        if (is_finite(row->of[i])) fprintf(out, "%.6g", row->of[i]);
        else if (i == VAL_LOSS) fputs("nan", out);
        fputc(',', out);
    }
    print_cell(out, row->command, strlen(row->command));
    fprintf(out, ",%s\n", row->code);
}

static void save_rows(void) {
    Buffer header = {0};
    Draft draft;
    add_header(&header);
    FILE *out = begin_file(&draft, file_path);
    fprintf(out, "%s,code\n", header.text);
    for (int i = 0; i < row_count; i++) print_row(out, &rows[i]);
    end_file(&draft);
    free(header.text);
}

/* ---- Reading ---- */

/* Copies the cell at *at, without its quotes, and moves past it. Returns whether it fits, and is
   followed by `after`. */
static int read_cell(const char **at, char *cell, size_t room, char after) {
    const char *from = *at;
    const int is_quoted = *from == '"';
    size_t length = 0;
    from += is_quoted;
    while (*from && length + 1 < room) {
        if (is_quoted ? *from == '"' && from[1] != '"' : *from == ',') break;
        cell[length++] = *from;
        from += is_quoted && *from == '"' ? 2 : 1;
    }
    cell[length] = 0;
    if (is_quoted && *from++ != '"') return 0;
    *at = from + (*from != 0);
    return *from == after;
}

static int read_row(Row *row, const char *line, int has_code) {
    *row = (Row){.exists = 1};
    if (!read_cell(&line, row->claim, sizeof row->claim, ',')) return 0;
    if (!read_cell(&line, row->variant, sizeof row->variant, ',')) return 0;
    if (!read_cell(&line, row->phase, sizeof row->phase, ',')) return 0;
    if (!same(row->phase, "tuning") && !same(row->phase, "final")) return 0;
    for (int i = 0; i < NUMBERS; i++) {
        char cell[40];
        char *end = cell;
        if (!read_cell(&line, cell, sizeof cell, ',')) return 0;
        row->of[i] = *cell ? strtod(cell, &end) : (double)NAN;
        if (*end) return 0;
    }
    if (!has_code) return read_cell(&line, row->command, sizeof row->command, 0);
    return read_cell(&line, row->command, sizeof row->command, ',') &&
           read_cell(&line, row->code, sizeof row->code, 0);
}

void read_rows(const char *path) {
    static char line[2 * sizeof(Row)];
    append(file_path, sizeof file_path, "%s", path);
    if (!exists(path)) return;
    FILE *file = open_file(path, "rb");
    if (!file) quit(FAILURE, "cannot read %s: %s", path, strerror(errno));
    Buffer header = {0};
    add_header(&header);

    int has_code = 0;
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        const size_t length = strcspn(line, "\r\n");
        if (line[length + strspn(line + length, "\r\n")])
            quit(FAILURE, "%s ends its lines with CR alone; save it with LF or CR LF", path);
        line[length] = 0;
        if (number == 1) has_code = ends_with(line, ",code");
        if (number == 1 && has_code) line[strlen(line) - strlen(",code")] = 0;
        if (number == 1 && !ends_with(line, header.text))
            quit(FAILURE, "%s, line 1: the columns must be %s,code", path, header.text);
        if (number == 1 || !line[strspn(line, ", ")]) continue;
        rows = grown(rows, row_count, sizeof *rows);
        if (!read_row(&rows[row_count++], line, has_code))
            quit(FAILURE, "%s, line %d: it is damaged; delete it, and run its claim again", path,
                 number);
    }
    free(header.text);
    fclose(file);
}

/* ---- Looking up ---- */

static int is_same_run(const Row *kept, const Row *wanted) {
    if (!same(kept->command, wanted->command) || !same(kept->phase, wanted->phase)) return 0;
    const double gap = fabs(kept->of[BIGRAM_LOSS] - wanted->of[BIGRAM_LOSS]);
    return !is_finite(gap) || gap < 1e-4;
}

int find_row(Row *row) {
    Row *found = NULL;
    for (int i = 0; i < row_count; i++) {
        if (!is_same_run(&rows[i], row)) continue;
        found = &rows[i];
        if (same(found->claim, row->claim)) break;
    }
    if (!found) return 0;
    found->is_used = 1;
    memcpy(row->of, found->of, sizeof row->of);
    memcpy(row->code, found->code, sizeof row->code);
    row->exists = 1;
    return 1;
}

const Row *row_at(int index) {
    return index < row_count ? &rows[index] : NULL;
}

/* ---- The claim that is running ---- */

static int is_fresh(const Row *row) {
    for (int i = 0; i < fresh_count; i++)
        if (is_same_run(&fresh_rows[i], row)) return 1;
    return 0;
}

void add_fresh_row(Row *row) {
    for (int i = 0; i < NUMBERS; i++) {
        char text[40];
        snprintf(text, sizeof text, "%.6g", row->of[i]);
        row->of[i] = strtod(text, NULL);
    }
#ifdef _OPENMP
#pragma omp critical(fresh_rows)
#endif
    if (!is_fresh(row)) {
        fresh_rows = grown(fresh_rows, fresh_count, sizeof *fresh_rows);
        fresh_rows[fresh_count++] = *row;
    }
}

static int by_command(const void *a, const void *b) {
    return strcmp(((const Row *)a)->command, ((const Row *)b)->command);
}

/* They are sorted, since threads finish in any order. */
void keep_fresh_rows(const char *claim) {
    int kept = 0;
    for (int i = 0; i < row_count; i++)
        if (!same(rows[i].claim, claim)) rows[kept++] = rows[i];
    row_count = kept;
    qsort(fresh_rows, (size_t)fresh_count, sizeof *fresh_rows, by_command);
    for (int i = 0; i < fresh_count; i++) {
        rows = grown(rows, row_count, sizeof *rows);
        rows[row_count++] = fresh_rows[i];
    }
    drop_fresh_rows();
    save_rows();
}

void drop_fresh_rows(void) {
    fresh_count = 0;
}
