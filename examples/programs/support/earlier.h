/* The files of an interrupted run, when a new run takes their names. They wait under names such as
   m.step-1500.safetensors until the new run has come as far, so that a command that is repeated by
   mistake costs nothing. */
#ifndef EARLIER_H
#define EARLIER_H

#include "kinds.h"

/* As a step, this keeps a file for good, under a name such as m-1.csv. */
enum { NEVER_OVERTAKEN = INT32_MAX };

/* Moves the file away, if there is one. `step` is how far its run came. */
void keep_earlier(const char *path, const Kind *kind, int step);

/* Removes those that a run has overtaken, now that it is saved at this step, or has finished. */
void drop_earlier(int step, int finished);

#endif
