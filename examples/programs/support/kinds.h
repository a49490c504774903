/* The kinds of file that the programs write, and how each is told from what it contains. */
#ifndef KINDS_H
#define KINDS_H

#include "program.h"

/* A file's heading is the JSON header of a safetensors file, or the first 4,096 bytes of any other
   file. */
typedef struct {
    const char *name;   /* for messages: "a checkpoint" */
    const char *begins; /* the text that the heading of every such file begins with */
    const char *has;    /* more text that is somewhere in the heading, or NULL */
} Kind;

/* Those that have a fixed format. A program with a table or page of its own defines that kind
   beside the code that prints its heading. */
extern const Kind CHECKPOINT_FILE;
extern const Kind DUMP_FILE;
extern const Kind HISTORY_FILE; /* train's --csv */
extern const Kind RUNS_FILE;    /* compare's three tables */
extern const Kind CURVES_FILE;
extern const Kind PROBES_FILE;
extern const Kind CHART_FILE;
extern const Kind REPORT_PAGE;     /* compare's */
extern const Kind INSPECTION_PAGE; /* inspect's */

int is_of_kind(const char *path, const Kind *kind);

/* The step that a checkpoint's run has reached, or -1 if it was saved without its training state */
int step_of_checkpoint(const char *path);

/* Its setting `steps`, or -1 */
int planned_steps_of_checkpoint(const char *path);

/* Whether the file is the checkpoint of a run that stopped before its last step */
int is_unfinished(const char *path);

/* A checkpoint without its training state has no step, so it has this in its note instead. */
#define UNFINISHED_MARK " unfinished=1"

#endif
