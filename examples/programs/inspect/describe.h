/* A model, and its trace, as tables of text. Each function adds one table and a blank line. */
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include "../support/buffer.h"
#include "trace.h"

/* Those that apply to the model, as ntx_set reads them */
void describe_settings(Buffer *out, const ntx_model *model);

/* Each one's shape, how many numbers it has, and their root mean square */
void describe_parameters(Buffer *out, const ntx_model *model);

/* The lengths of what the placement keeps at length 1: matrices' rows or columns and, unless the
   trace is NULL, the stream. It adds nothing if the placement keeps no such thing. */
void describe_sphere(Buffer *out, const ntx_model *model, const Trace *trace);

/* The same in a sentence or two, with no table and no blank line */
void summarize_sphere(Buffer *out, const Trace *trace);

/* By depth: its length, its largest entry, and how far it has just turned */
void describe_stream(Buffer *out, const Trace *trace);

#endif
