/* The tasks' training loop, with its progress and checkpoints, and the last two lines of output:

       steps=N train_loss=X val_loss=X ms_per_step=X
       score=X control=X

   A run that diverges prints those lines with "nan" for what it could not measure, and ends the
   program. */
#ifndef TASK_TRAINING_H
#define TASK_TRAINING_H

#include "task.h"

typedef struct {
    int steps;          /* updates taken */
    double train_loss;  /* a running mean of the last steps' */
    double val_loss;    /* on the held-out batches, of the weights that it ends with */
    double ms_per_step; /* the median */
} Trained;

/* Takes the model's remaining steps, or as many as come before Ctrl-C, and saves it as `train`
   would. Under --score it takes none, and writes nothing. */
Trained train_model(Task *task, ntx_model *model, const Batches *batches);

/* Trains a copy that is not saved, after train_model. It ends with the weights that had the lowest
   held-out loss. Ctrl-C stops it and every later copy. One that came during train_model does not,
   since the copies are then the way to score what that has. */
void train_copy(const Task *task, ntx_model *model, const Batches *batches);

/* Prints the last two lines, and returns main's status. An interrupted program ends here. */
int report_score(Task *task, const Trained *trained, double score, double control);

#endif
