/* Carries out one run: training, validation and probes. */
#ifndef MEASURING_H
#define MEASURING_H

#include "run.h"

/* Trains the model that run->config describes, and adds its measurements and its sample to the run.
   Several may be carried out at once. */
void carry_out(const Study *study, Run *run);

/* Trains two models that take their steps in turns, so that their times compare. It measures only
   their losses and those times. Both must have the same number of steps. */
void carry_out_in_turns(const Study *study, Run pair[2]);

#endif
