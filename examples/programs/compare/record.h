/* What one run of a comparison measured, in memory and in a file of its own.

   The file's name is a hash of all that decides the result. So a comparison can go on after an
   interruption, and folders from several machines merge by copying. */
#ifndef RECORD_H
#define RECORD_H

#include "../support/corpus.h"

typedef struct {
    int step;          /* updates before it was taken */
    char place[96];    /* "run" for a final figure, "curve" for one on the way, or ntx_probe's */
    char quantity[24]; /* "val_loss" */
    double value;      /* NaN if it was not finite */
} Measurement;

typedef struct {
    ntx_config config;         /* its settings, but for the vocabulary */
    Measurement *measurements; /* [count], in the order taken */
    int count;                 /* of measurements */
    int done;                  /* it has been carried out, or loaded */
    char *sample;              /* text from the trained model; NULL if there is none */
} Run;

/* What the runs of a comparison have in common */
typedef struct {
    Corpus corpus;      /* the text */
    const char *folder; /* its subfolder runs/ keeps the records; NULL keeps none */
    int eval_every;     /* steps between points of the validation curve; -1: ten in a run */
    int eval_windows;   /* for the final loss; 0: all */
} Study;

void add_measurement(Run *run, int step, const char *place, const char *quantity, double value);

typedef enum { AT_INIT, AT_END } When;

/* The first or the last such measurement; NaN if there is none */
double measured(const Run *run, When when, const char *place, const char *quantity);

/* One of the final figures */
double result_of(const Run *run, const char *quantity);

/* The largest value of a quantity on the way; 0 if there is none */
double highest_on_curve(const Run *run, const char *quantity);

/* As in Wortsman et al. 2023, a run counts as no worse than it began, even if it diverged. */
double capped_loss(const Run *run);

/* Frees all but its settings. */
void forget_results(Run *run);

void save_record(const Study *study, const Run *run);

/* A file that is missing or damaged leaves the run to be done. */
void load_record(const Study *study, Run *run);

#endif
