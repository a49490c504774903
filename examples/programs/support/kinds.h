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

/* A file's heading, for free; it is empty if the file cannot be read. `is_safetensors` may be
   NULL. */
char *heading_of(const char *path, int *is_safetensors);

#endif
