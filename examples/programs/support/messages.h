/* What `train` and `zoo` print before and after their main loop. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include "main_loop.h"

/* The data, the model, and notices about their settings */
void announce_run(const Training *t);

/* A command to paste, with all the flags that the checkpoint does not remember */
void print_how_to_resume(const Training *t);

/* After a failure: where the last sound step is, if this process saved one */
void report_last_save(const Training *t);
void report_divergence(const Training *t, int step);

/* What the losses mean, and a sample */
void report_result(Training *t);

/* steps=N train_loss=X val_loss=X ms_per_step=X */
void print_last_line(Training *t);

#endif
