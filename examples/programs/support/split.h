/* Which part of the data is for validation. The choice has a seed of its own, so that every run on
   the same data validates on the same part. */
#ifndef SPLIT_H
#define SPLIT_H

#include "data_options.h"

typedef struct {
    size_t val_start;     /* the text is for training before this, and for validation from it on */
    uint64_t fingerprint; /* of its characters and their split, whatever their encoding */
} Split;

/* Chooses the share for validation, and moves it to the end of the text. */
Split hold_out(Characters *text, const DataOptions *options);

/* For a text that already ends with the file of --val */
Split split_at(size_t val_start, const Characters *text, const DataOptions *options);

#endif
