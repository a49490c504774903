/* A trace as one offline page. */
#ifndef TRACE_PAGE_H
#define TRACE_PAGE_H

#include "trace.h"

/* `path` is the checkpoint's. It and the prompt are shown as text, whatever they hold. */
void print_trace_page(FILE *out, const Trace *trace, const char *path, const char *prompt);

#endif
