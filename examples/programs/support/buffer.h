/* Text of any length, built piece by piece. */
#ifndef BUFFER_H
#define BUFFER_H

#include "program.h"

/* Start it from zero, and free its text. */
typedef struct {
    char *text;    /* ends with a NUL; NULL until something is added */
    size_t length; /* in bytes, without the NUL */
    size_t room;   /* bytes allocated */
} Buffer;

void add_bytes(Buffer *buffer, const char *bytes, size_t size); /* they may include NULs */
LIKE_PRINTF(2) void add_text(Buffer *buffer, const char *format, ...);

#endif
