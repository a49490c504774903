/* What the programs' support code asks of a system, answered for a page, which has no files. */
#include "../../programs/support/machine.h"
#include "../../programs/support/outputs.h"

#define MOST_BYTES 250e6 /* for one model, so that four fit on a small laptop */

void need_memory(double bytes) {
    if (bytes > MOST_BYTES)
        quit(FAILURE,
             "a model would need %.0f MB, and the page allows %.0f; try fewer layers or a "
             "smaller width",
             bytes / 1e6, MOST_BYTES / 1e6);
}

void protect_input(const char *path, const char *what) {
    (void)path;
    (void)what;
}

void protect_standard_input(const char *what) {
    (void)what;
}

int same_file(const char *a, const char *b) {
    return same(a, b);
}

void make_binary(FILE *stream) {
    (void)stream;
}
