/* The store of finished runs, which `compare` and `papers` share: a file for each in FOLDER/runs.

   A run is known by its recipe, one line that says all that decides its result: the code, the data
   and the settings. The file begins with that line, and is named after a hash of it. So work goes
   on after an interruption, and the stores of several machines merge by copying. */
#ifndef STORE_H
#define STORE_H

#include "../support/buffer.h"
#include "run.h"

/* Makes the folder if need be, and checks that runs can be saved in it. */
void open_store(const char *folder);

/* The checksum of the code that decides a run with these settings */
const char *code_of(const ntx_config *config);

/* Adds the recipe of a run on the study's text. */
void add_recipe(Buffer *recipe, const Study *study, const ntx_config *config);

/* Several runs may be saved or loaded at once. A file that is missing or damaged leaves the run to
   be done. */
void save_run(const char *recipe, const Run *run);
void load_run(const char *recipe, Run *run);

#endif
