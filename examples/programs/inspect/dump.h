/* A trace as a safetensors file, for NumPy or PyTorch. */
#ifndef DUMP_H
#define DUMP_H

#include "trace.h"

/* Attention weights are F32 [heads, queries, keys], and other activations F32 [rows, cols]. The
   input is I32 [time], as batch.tokens, batch.targets and, if there is one, batch.source. */
void print_dump(FILE *out, const Trace *trace);

#endif
