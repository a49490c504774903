/* The end of the demo: a model that trains for long enough to write, and what it writes. */
#ifndef WRITER_H
#define WRITER_H

#include "../support/buffer.h"
#include "../support/corpus.h"

typedef struct {
    Buffer introduction; /* what wrote it */
    Buffer tale;         /* in whole sentences */
} Writing;

Writing train_and_write(const Corpus *corpus);

#endif
