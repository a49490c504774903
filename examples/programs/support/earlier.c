#include "earlier.h"

#include "outputs.h"

typedef struct {
    char path[PATH_ROOM]; /* where it waits; empty once it is removed */
    int step;             /* at which the new run has overtaken it */
} Earlier;

static Earlier *kept;
static int kept_count;

/* m.step-1500.csv for m.csv or m.unfinished.csv, or if that is taken m.step-1500-2.csv */
static void claim_waiting_name(char name[PATH_ROOM], const char *path, const Kind *kind, int step) {
    for (int n = 1;; n++) {
        run_name(name, path);
        if (step != NEVER_OVERTAKEN) append(name, PATH_ROOM, ".step-%d", step);
        if (n > 1 || step == NEVER_OVERTAKEN) append(name, PATH_ROOM, "-%d", n);
        append(name, PATH_ROOM, "%s", ending_of(path));
        if (claim_if_free(name, kind)) return;
    }
}

void keep_earlier(const char *path, const Kind *kind, int step) {
    char target[PATH_ROOM];
    follow_links(target, path);
    if (!exists(target)) return;
    kept = grown(kept, kept_count, sizeof *kept);
    Earlier *file = &kept[kept_count];
    file->step = step;
    claim_waiting_name(file->path, target, kind, step);
    move_file(target, file->path);
    kept_count++;
    notice("%s was an earlier run's, and is now %s%s", path, file->path,
           step == NEVER_OVERTAKEN ? "" : " until this run has come as far");
}

void drop_earlier(int step, int finished) {
    for (Earlier *file = kept; file < kept + kept_count; file++) {
        if (!*file->path || file->step == NEVER_OVERTAKEN) continue;
        if (!finished && step < file->step) continue;
        remove_file(file->path);
        file->path[0] = 0;
    }
}
