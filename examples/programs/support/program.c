#include "program.h"

static void say(const char *kind, const char *format, va_list arguments) {
    fflush(stdout);
    fprintf(stderr, "%s: ", kind);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

/* A program that quits on an error leaves what it was working on to the system. That is no leak, so
   LeakSanitizer, which asks this function, checks only the programs that run to their end. */
static int is_quitting;

int __lsan_is_turned_off(void);

int __lsan_is_turned_off(void) {
    return is_quitting;
}

void quit(int status, const char *format, ...) {
    is_quitting = 1;
    va_list arguments;
    va_start(arguments, format);
    say("error", format, arguments);
    va_end(arguments);
    exit(status);
}

void notice(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("notice", format, arguments);
    va_end(arguments);
}

int finish(int status) {
    if (fflush(stdout) != 0 || ferror(stdout)) quit(FAILURE, "cannot write the results");
    return status;
}

int same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

int starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

int ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && same(text + strlen(text) - strlen(end), end);
}

char *copy_of(const char *text) {
    return memcpy(zeroed(strlen(text) + 1, 1), text, strlen(text));
}

void append(char *text, size_t room, const char *format, ...) {
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, room - used, format, arguments);
    va_end(arguments);
}

void *zeroed(size_t count, size_t size) {
    void *block = calloc(count ? count : 1, size);
    if (!block) quit(FAILURE, "out of memory: %.0f bytes are needed", (double)count * (double)size);
    return block;
}

void *resized(void *block, size_t bytes) {
    void *moved = realloc(block, bytes);
    if (!moved) quit(FAILURE, "out of memory: %.0f bytes are needed", (double)bytes);
    return moved;
}

/* The array doubles whenever the count reaches a power of two. */
void *grown(void *array, int count, size_t size) {
    if (count & (count - 1)) return array;
    return resized(array, (count ? 2 * (size_t)count : 1) * size);
}

int is_finite(double x) {
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    const volatile uint64_t seen = bits;
    return (seen >> 52 & 0x7FF) != 0x7FF;
}

double seconds(void) {
#if defined(_WIN32) /* where clock is wall time */
    return (double)clock() / CLOCKS_PER_SEC;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#endif
}
