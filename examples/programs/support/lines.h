/* A list of lines, held as "\nfirst\nsecond\n": where each line is, and which lines are equal.
   The numbers may be code points or tokens. */
#ifndef LINES_H
#define LINES_H

#include "program.h"

/* The place of every newline, for free. Line i lies between starts[i] and starts[i + 1]. */
size_t *line_starts(const int32_t *text, size_t length, size_t *lines);

/* A hash table of lines. It points into the text and its starts, and copies neither. */
typedef struct {
    const int32_t *text;  /* that the lines lie in */
    const size_t *starts; /* as line_starts gives them */
    size_t *slots;        /* [size], for free: a line's index plus 1, or 0 if the slot is empty */
    size_t size;          /* more than there are lines */
} LineSet;

#define NO_LINE SIZE_MAX

/* The set of a text's first so many lines */
LineSet line_set(const int32_t *text, const size_t *starts, size_t lines);

/* The index of the set's first line that equals this one, or NO_LINE. `line` has no newline. */
size_t find_line(const LineSet *set, const int32_t *line, size_t length);

/* The same for line `index` of the set's own text, which need not be in the set */
size_t first_copy_of(const LineSet *set, size_t index);

/* The FNV-1a hash: its start, and one step */
#define EMPTY_FINGERPRINT UINT64_C(0xCBF29CE484222325)
uint64_t fingerprint_with(uint64_t so_far, uint32_t next);

#endif
