/* Carries out single runs of the study. A language model trains here, with probes, to the bits that
   its command gives. A task's program is started with its command's own flags. */
#ifndef CLAIMS_RUNS_H
#define CLAIMS_RUNS_H

#include "../compare/record.h"
#include "results.h"

typedef struct {
    const char *program; /* a task's, such as "reader"; NULL for a language model */
    const char *data;    /* the file or folder that the task reads, or NULL */
    char flags[600];     /* "--layers 4 --lr 0.01": all of them, none with a space in its value */
} Call;

/* `own_path` is that of this program, beside which the tasks' lie. With a NULL study nothing can be
   run, and the commands name Tiny Shakespeare. */
void begin_runs(const Study *common, const char *own_path);

/* A row that has not been run, with its command and what the flags say */
Row row_for(const Call *call);

/* Whether the task's data are installed; if not, it says so once. */
int can_run(const Call *call);

/* Fills in the row's numbers. Several may run at once. */
void run_call(const Call *call, Row *row);

/* The same for two language models that take their steps in turns, so that their times compare */
void run_in_turns(const Call calls[2], Row rows[2]);

#endif
