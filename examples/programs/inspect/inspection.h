/* A trace as one offline page. */
#ifndef INSPECTION_H
#define INSPECTION_H

#include "trace.h"

/* `path` is the checkpoint's. It and the prompt are shown as text, whatever they hold. */
void print_inspection(FILE *out, const Trace *trace, const char *path, const char *prompt);

#endif
