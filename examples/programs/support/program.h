/* What every program needs: the library, a way to fail, memory and a clock. Include it first. */
#ifndef PROGRAM_H
#define PROGRAM_H

#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64

/* Where Linux gives huge pages only on request, asking for them makes a step a little faster. */
#if defined(NORMTX_IMPLEMENTATION) && defined(__linux__)
#include <stdlib.h>
#include <sys/mman.h>

static void *on_huge_pages(size_t size) {
    const size_t page = (size_t)2 << 20;
    void *block = NULL;
    if (size < page) return malloc(size);
    if (posix_memalign(&block, page, size) != 0) return NULL;
    madvise(block, size, MADV_HUGEPAGE);
    return block;
}

#define NORMTX_MALLOC(size) on_huge_pages(size)
#define NORMTX_FREE(pointer) free(pointer)
#endif

#include "../../../normtx.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#ifdef __GNUC__
#define NEVER_RETURNS __attribute__((noreturn))
#define LIKE_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define NEVER_RETURNS
#define LIKE_PRINTF(at)
#endif

#define BYTE_ORDER_MARK "\xEF\xBB\xBF" /* with which some editors begin a UTF-8 file */

enum { FAILURE = 1, WRONG_CALL = 2 }; /* exit statuses */

/* Each writes one line to standard error, after "error: " or "notice: ". */
LIKE_PRINTF(2) NEVER_RETURNS void quit(int status, const char *format, ...);
LIKE_PRINTF(1) void notice(const char *format, ...);

/* Returns `status`, unless the results could not be written, as on a full disk. */
int finish(int status);

int same(const char *a, const char *b); /* NULL is the same as nothing */
int starts_with(const char *text, const char *start);
int ends_with(const char *text, const char *end);
char *copy_of(const char *text); /* for free */

/* Appends to a string in a buffer of `room` bytes, as much as fits. */
LIKE_PRINTF(3) void append(char *text, size_t room, const char *format, ...);

/* Memory for free. All quit if there is none. `grown` makes room for entry number `count` of an
   array that starts as NULL and grows one entry at a time. */
void *zeroed(size_t count, size_t size);
void *resized(void *block, size_t bytes);
void *grown(void *array, int count, size_t size);

int is_finite(double x); /* unlike isfinite, this survives -Ofast */
double seconds(void);    /* of wall time, from any start */

#endif
