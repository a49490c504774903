/* A generator of names that carries its model inside, and opens no file. */
#include <stdio.h>
#include <stdlib.h>

/* An allocator that counts. Put your own arena or heap in place of malloc and free. */
typedef union {
    size_t size;       /* of the block that follows */
    long double align; /* keeps that block aligned as malloc's are */
} Header;

static size_t bytes_held;
static size_t most_held;

static void *take(size_t size) {
    Header *header = malloc(sizeof *header + size);
    if (!header) return NULL;
    header->size = size;
    bytes_held += size;
    if (bytes_held > most_held) most_held = bytes_held;
    return header + 1;
}

static void give_back(void *block) {
    Header *header = (Header *)block - 1;
    bytes_held -= header->size;
    free(header);
}

#define NORMTX_MALLOC(size) take(size)
#define NORMTX_FREE(pointer) give_back(pointer)
#define NORMTX_NO_STDIO
#define NORMTX_IMPLEMENTATION
#include "normtx.h"

/* The checkpoint's bytes, which model.c defines */
extern const unsigned char checkpoint[];
extern const size_t checkpoint_size;

int main(void) {
    ntx_error error;
    ntx_sampler sampler = {.temperature = 0.8, .seed = 1};
    ntx_model *model = ntx_load_memory(checkpoint, checkpoint_size, NTX_WEIGHTS, NULL, &error);
    char *names = model ? ntx_generate(model, "", 40, &sampler, NULL, &error) : NULL;
    ntx_destroy(model);
    if (!names) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    puts(names);
    ntx_free(names);
    fprintf(stderr, "at most %zu bytes were held, and %zu are left\n", most_held, bytes_held);
    return 0;
}
