/* How to read and split the data: from the flags, and from what a checkpoint remembers. */
#ifndef DATA_OPTIONS_H
#define DATA_OPTIONS_H

#include "flags.h"
#include "reading.h"

#define USUAL_FRACTION 0.1 /* of the data is for validation */

/* --val, --val_fraction, --shuffle, --lines and --force_text, for a Command's shared_flags */
extern Flag data_flags[];

typedef struct {
    const char *const *paths; /* the texts */
    int path_count;           /* how many */
    const char *val;          /* a text to validate on, or NULL for a share of those */
    double val_fraction;      /* that share */
    int shuffle;              /* it comes from all over them, and not from their end */
    int has_split_flags;      /* a flag, and not just the checkpoint, chose some of this */
    Reading reading;          /* how their bytes become characters */
    uint64_t trained_on;      /* the fingerprint of the checkpoint's data; 0 if it records none */
} DataOptions;

/* A command's files from number `first` on, and its data flags. A flag that was not given is as
   `model` remembers it; with NULL, it has its default. */
DataOptions data_options(const Command *command, int first, const ntx_model *model);

/* What --unknown says: REFUSE_UNKNOWN or SKIP_UNKNOWN */
int unknown_flag(const Command *command);

/* A checkpoint remembers how its data was read and split. */
void remember_data(ntx_model *model, const DataOptions *options);
int reads_lines(const ntx_model *model);
int had_val_file(const ntx_model *model);

#endif
