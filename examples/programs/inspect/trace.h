/* All that a model computes on one prompt. */
#ifndef TRACE_H
#define TRACE_H

#include "../support/program.h"

/* A copy of one of the model's named activations */
typedef struct {
    const char *name; /* the model's own string: "blocks.0.attn" */
    int heads;        /* of attention weights; 1 for anything else */
    int rows;         /* positions, or queries */
    int cols;         /* channels, or keys */
    ntx_real *value;  /* [heads, rows, cols] */
    int is_stream;    /* it is the stream after the embedding, a sublayer or the final norm */
    int is_attention; /* it holds attention weights */
    int is_watched;   /* ntx_watch named it, and it is no learned vector */
} Activation;

typedef struct {
    const ntx_model *model;  /* that computed it */
    int time;                /* positions */
    int32_t *tokens;         /* [time], the model's input */
    int32_t *targets;        /* [time], what it should predict; -1 where there is nothing */
    int32_t *source;         /* [time] if the architecture makes its own examples, else NULL */
    double *losses;          /* [time], of each target in nats; NaN where there is none */
    Activation *activations; /* [count], in the order computed */
    int count;               /* of activations */
} Trace;

/* The prompt has only characters that the model has. One that is too long or too short ends the
   program. A model of lines takes it as one whole line. */
Trace trace_prompt(ntx_model *model, const char *prompt);
void free_trace(Trace *trace);

/* Over the targets; NaN if there is none */
double mean_loss(const Trace *trace);

/* The stream that comes before activation `index`; NULL for the first, and after a new embedding */
const Activation *stream_before(const Trace *trace, int index);

/* Of one row */
double length_at(const Activation *x, int row);
double largest_at(const Activation *x, int row);

/* In degrees, between the rows of two streams, on average. NaN if their shapes differ. */
double angle_between(const Activation *x, const Activation *y);

#endif
