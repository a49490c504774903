/* The one place that decides whether a program may write a path. A program names its inputs and
   claims its outputs here before it does any work, and the claim fails if:

   - the path is an input or another output, under any name;
   - it holds a file of another kind (an empty file or a device is no obstacle);
   - another live process has claimed it; or
   - it cannot be written.

   A claim lasts until the process ends. A NULL path is ignored. Outputs are then written whole,
   through begin_file, or by saving.h, which keeps an unfinished run away from a finished one. */
#ifndef OUTPUTS_H
#define OUTPUTS_H

#include "files.h"
#include "kinds.h"

/* No output may replace this file. `what` is for the message, as in "writing x would replace the
   input text". load_corpus does this for its texts. */
void protect_input(const char *path, const char *what);
void protect_standard_input(const char *what);

/* From the first claim on, a limit on file size gives a failed write, in place of a signal. */
void claim_file(const char *path, const Kind *kind);

/* Claims a name only if no file has it and no live process has claimed it. Returns whether it
   did. */
int claim_if_free(const char *path, const Kind *kind);

/* Makes a folder and claims all of it. Processes that each do a part of one job claim it SHARED,
   which keeps out only one that wants it ALONE. */
enum { ALONE, SHARED };

void claim_folder(const char *path, int sharing);

/* The checks of claim_file with no claim, for the many files in a claimed folder. Threads may call
   this at once, each for its own path. */
void check_file(const char *path, const Kind *kind);

/* This happens at exit. Call it only before ending the process by a signal. */
void release_claims(void);

/* The file that a run writes in place of `path` while that holds finished work:
   m.unfinished.csv for m.csv, or m.unfinished.best.safetensors for m.best.safetensors. */
void unfinished_name(char name[PATH_ROOM], const char *path);

/* The two ends of such a name: "m", and ".best.safetensors" or "" */
void run_name(char name[PATH_ROOM], const char *path);
const char *ending_of(const char *path);

#endif
