/* The file of train's --csv, which has a row for each step.

   A resumed run adds to its own rows, and drops those that a kill left after its checkpoint. Where
   the file holds a finished run, or rows of unknown origin, the run writes to NAME.unfinished.csv,
   which replaces NAME.csv when the run has finished. */
#ifndef HISTORY_H
#define HISTORY_H

#include "saving.h"

typedef struct {
    FILE *file;          /* NULL if there is no --csv */
    const char *path;    /* --csv */
    char now[PATH_ROOM]; /* the file being written: `path`, or its unfinished name */
    int holds_other_run; /* `path` has the rows of a run that this one does not replace */
} History;

/* Claims and opens it, once the checkpoints' names are chosen. `resumed` is the checkpoint that the
   run continues, whose rows are kept, or NULL. With a NULL path, the calls below do nothing. */
void open_history(History *history, const char *path, const char *resumed, const Saving *saving);

/* A row is in two parts, since a checkpoint may be saved between them. `val_loss` is NULL at a
   step without validation. */
void begin_row(History *history, int step, double lr, const ntx_stats *stats);
void end_row(History *history, const double *val_loss);

/* Call this before saving, so that the file is never behind a checkpoint. */
void flush_history(History *history);

/* Returns whether all of it was written. If so, a finished run's file takes its name. */
int close_history(History *history, int finished);

#endif
