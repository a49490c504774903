#include "folder.h"

#include "../support/interrupts.h"
#include "../support/settings.h"
#include "csv.h"
#include "report.h"

#include <signal.h>

static void path_in(char path[PATH_ROOM], const char *folder, const char *name) {
    snprintf(path, PATH_ROOM, "%s/%s", folder, name);
}

void chart_path(char path[PATH_ROOM], const char *folder, const char *name) {
    snprintf(path, PATH_ROOM, "%s/charts/%s.svg", folder, name);
}

void remove_chart(const char *folder, const char *name) {
    char path[PATH_ROOM];
    chart_path(path, folder, name);
    if (!is_of_kind(path, &CHART_FILE)) return;
    check_file(path, &CHART_FILE);
    if (!remove_file(path)) quit(FAILURE, "cannot remove %s: %s", path, strerror(errno));
}

/* ---- Before the runs ---- */

/* Jobs that share a folder keep out of each other's way by claiming names that never get a file. */
static const Kind UNWRITTEN = {"a name that compare keeps for itself", "normtx", NULL};

static void claim_share(const char *folder, Share share) {
    char path[PATH_ROOM] = "";
    append(path, sizeof path, "%s/part-%d-of-%d", folder, share.index + 1, share.count);
    claim_file(path, &UNWRITTEN);
}

void open_folder(const char *folder, Share share) {
    if (!*folder) quit(WRONG_CALL, "--out is empty");
    if (strlen(folder) > PATH_ROOM - 200) quit(WRONG_CALL, "--out is too long");
    claim_folder(folder, share.count > 1 ? SHARED : ALONE);
    if (share.count > 1) claim_share(folder, share);
    char charts[PATH_ROOM];
    path_in(charts, folder, "charts");
    make_folder(charts);
#ifdef SIGPIPE
    signal(SIGPIPE, SIG_IGN); /* the runs go on when nobody reads their progress */
#endif
}

enum { RUNS, CURVES, PROBES, FIGURE, REPORT, FILES };

/* Those beside charts/ */
static const struct {
    const char *name; /* in the folder */
    const Kind *kind; /* of its content */
} files[FILES] = {[RUNS] = {"runs.csv", &RUNS_FILE},
                  [CURVES] = {"curves.csv", &CURVES_FILE},
                  [PROBES] = {"probes.csv", &PROBES_FILE},
                  [FIGURE] = {"figure.svg", &CHART_FILE},
                  [REPORT] = {"report.html", &REPORT_PAGE}};

static void check_files(const char *folder, const Gallery *gallery) {
    char path[PATH_ROOM];
    for (int i = 0; i < FILES; i++) {
        path_in(path, folder, files[i].name);
        check_file(path, files[i].kind);
    }
    for (int i = 0; i < gallery->count; i++) {
        chart_path(path, folder, gallery->figures[i].name);
        check_file(path, &CHART_FILE);
    }
}

void check_results(const char *folder, const Grid *grid) {
    Gallery names = gallery_of(grid);
    check_files(folder, &names);
    free_gallery(&names);
}

/* ---- After them ---- */

/* The loss against the rate, beside the largest activation at the highest rate */
static void print_figure(FILE *out, const Grid *grid, const Gallery *gallery) {
    const char *largest = grid->rates > 1 ? "largest-highest-rate" : "largest";
    Chart pair[2];
    pair[0] = *chart_named(gallery, "loss-by-rate");
    pair[1] = *chart_named(gallery, largest);
    print_charts_file(out, pair, COUNT(pair));
}

/* Returns how many drafts it has begun and filled. */
static int draft_files(Draft *drafts, const char *folder, const Grid *grid, const Gallery *gallery,
                       const char *command_line) {
    char path[PATH_ROOM];
    for (int i = 0; i < FILES; i++) {
        path_in(path, folder, files[i].name);
        begin_file(&drafts[i], path);
    }
    print_runs_csv(drafts[RUNS].file, grid);
    print_curves_csv(drafts[CURVES].file, grid);
    print_probes_csv(drafts[PROBES].file, grid);
    print_figure(drafts[FIGURE].file, grid, gallery);
    print_report(drafts[REPORT].file, grid, gallery, command_line);

    int count = FILES;
    for (const Figure *f = gallery->figures; f < gallery->figures + gallery->count; f++) {
        if (!has_points(&f->chart)) continue;
        chart_path(path, folder, f->name);
        print_charts_file(begin_file(&drafts[count++], path), &f->chart, 1);
    }
    return count;
}

/* If one of them cannot be written, as on a full disk, none takes its name. */
static void end_together(Draft *drafts, int count) {
    for (int i = 0; i < count; i++) {
        if (fflush(drafts[i].file) == 0 && !ferror(drafts[i].file)) continue;
        const int cause = errno;
        for (int j = 0; j < count; j++) abandon_file(&drafts[j]);
        quit(FAILURE, "cannot write %s: %s", drafts[i].path, strerror(cause));
    }
    for (int i = 0; i < count; i++) end_file(&drafts[i]);
}

static void remove_stale_charts(const char *folder, const Gallery *gallery) {
    for (const Figure *f = gallery->figures; f < gallery->figures + gallery->count; f++)
        if (!has_points(&f->chart)) remove_chart(folder, f->name);
    for (int i = 0; setting_names()[i]; i++) {
        char name[64] = "";
        append(name, sizeof name, AGAINST_SETTING "%s", setting_names()[i]);
        if (!chart_named(gallery, name)) remove_chart(folder, name);
    }
}

int write_results(const char *folder, const Grid *grid, const char *command_line) {
    char turn[PATH_ROOM];
    path_in(turn, folder, ".normtx-turn-to-write");
    if (!claim_if_free(turn, &UNWRITTEN)) return 0;

    Gallery gallery = gallery_of(grid);
    Draft *drafts = zeroed((size_t)FILES + (size_t)gallery.count, sizeof *drafts);
    check_files(folder, &gallery); /* again, since hours may have passed */
    catch_interrupts();            /* Ctrl-C waits until the folder is whole */
    end_together(drafts, draft_files(drafts, folder, grid, &gallery, command_line));
    remove_stale_charts(folder, &gallery);
    stop_catching_interrupts();
    end_if_interrupted();
    free(drafts);
    free_gallery(&gallery);
    return 1;
}
