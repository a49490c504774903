/* The folder of a comparison. Its tables, charts and report always describe one comparison, whole:
   they are written together, and only once every run is done. */
#ifndef FOLDER_H
#define FOLDER_H

#include "../support/outputs.h"
#include "gallery.h"
#include "sweep.h"

/* Makes and claims a folder. Only jobs that do different shares can have one
   folder at the same time. */
void open_folder(const char *folder, Share share);

/* Before the runs: checks that every file of this comparison may be written there. */
void check_results(const char *folder, const Grid *grid);

/* Writes those files, and removes the charts of an earlier comparison. Returns 0, and does nothing,
   if another share's job is doing the same. */
int write_results(const char *folder, const Grid *grid, const char *command_line);

/* FOLDER/charts/NAME.svg */
void chart_path(char path[PATH_ROOM], const char *folder, const char *name);

/* Removes such a file, unless it is the user's own. */
void remove_chart(const char *folder, const char *name);

#endif
