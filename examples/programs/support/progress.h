/* The line that shows how a run is going. On a terminal it is rewritten in place; elsewhere a plain
   line is printed now and then. */
#ifndef PROGRESS_H
#define PROGRESS_H

#include "program.h"

typedef struct {
    int first_step;    /* the steps that the model had taken when this process began */
    int last_step;     /* where this process stops */
    int steps;         /* where the run does */
    double per_step;   /* how many units a step trains on */
    const char *units; /* "tokens", "lines", ... */
    double began;      /* when the first step did, in seconds */
    double last_shown; /* when the line was printed last */
} Progress;

/* Call this just before the first step. */
Progress begin_progress(const ntx_model *model, int last_step, double per_step, const char *units);

/* Call this after each step. `val_loss` is NaN at a step without validation. */
void show_progress(Progress *progress, int step, double train_loss, double val_loss);

#endif
