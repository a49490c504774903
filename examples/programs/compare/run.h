/* Carries out the runs of a comparison: training, validation and probes, one run to a core. */
#ifndef RUN_H
#define RUN_H

#include "record.h"

/* Makes the study's folder if need be, and checks that records can be written there. */
void open_folder(Study *study, const char *folder);

/* Trains and measures, then saves the record. Several may run at once. */
void carry_out(const Study *study, Run *run);

/* Calls job(user, i) for each i below count, on so many threads. */
void share_out(int count, int threads, void (*job)(void *user, int index), void *user);

#endif
