/* Writing text with a model of any architecture, of a running text or of lines. */
#ifndef GENERATION_H
#define GENERATION_H

#include "buffer.h"
#include "corpus.h"

typedef struct {
    const char *prompt;  /* of characters that the model has; it is written first */
    int length;          /* the most characters to draw after it */
    const char *stop;    /* end once this has been drawn; may be NULL */
    ntx_sampler sampler; /* each draw advances its seed */
    /* Receives the sample's bytes as they are drawn. */
    void (*write)(void *user, const char *bytes, size_t size);
    void *user; /* for `write` */
} Request;

/* One sample. That of a model of lines is one line, with its newline. Returns 0 on an error. */
int write_sample(ntx_model *model, Request *request, ntx_error *error);

/* A `write` whose `user` is a Buffer */
void collect(void *buffer, const char *bytes, size_t size);

/* A short sample that shows what a model has learned, of `size` bytes and a NUL, for free. NULL if
   it cannot give one. */
char *show_sample(ntx_model *model, const Corpus *corpus, size_t *size);

#endif
