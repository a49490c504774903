/* Users' text, written so that it stays text: in a command for the shell, or in a CSV file. */
#ifndef QUOTING_H
#define QUOTING_H

#include "buffer.h"

/* Writes a word so that the system's shell reads it back as it is, in quotes if it needs them. */
void print_argument(FILE *out, const char *word);
void add_argument(Buffer *line, const char *word);

/* Adds a space and a path in quotes to a command that is being written to standard error. */
void print_path(const char *path);

/* Writes `size` bytes as one cell of a CSV file, which a spreadsheet will not take for a formula */
void print_cell(FILE *out, const char *text, size_t size);

#endif
