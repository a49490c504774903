/* One run: its settings, and all that was measured of it. */
#ifndef RUN_H
#define RUN_H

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
    Corpus corpus;    /* the text */
    int eval_every;   /* steps between points of the validation curve, or TEN_IN_A_RUN */
    int eval_windows; /* for the final loss; 0: all */
} Study;

enum { TEN_IN_A_RUN = -1 };

void add_measurement(Run *run, int step, const char *place, const char *quantity, double value);

typedef enum { AT_INIT, AT_END } When;

/* The first or the last such measurement; NaN if there is none */
double measured(const Run *run, When when, const char *place, const char *quantity);

/* One of the final figures */
double result_of(const Run *run, const char *quantity);

/* The largest value of a quantity on the way; 0 if there is none */
double highest_on_curve(const Run *run, const char *quantity);

/* Its validation loss, capped as statistics.h says */
double capped_loss(const Run *run);

/* Frees all but its settings. */
void forget_results(Run *run);

#endif
