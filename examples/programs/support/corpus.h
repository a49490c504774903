/* The data of a run: a running text or a list of lines, split for training and validation. */
#ifndef CORPUS_H
#define CORPUS_H

#include "data_options.h"
#include "lines.h"

/* Some of a corpus. Line i is from the newline at tokens[starts[i]] to that at starts[i + 1]. */
typedef struct {
    const int32_t *tokens; /* [length] */
    size_t length;         /* 0 if there is no such part */
    const size_t *starts;  /* [lines + 1]; NULL for a running text */
    size_t lines;          /* 0 for a running text */
} Part;

/* Where the training lines are cut at one context. batches.c adds an entry for each that it meets.
 */
typedef struct Windows {
    int context;          /* 0 in the list's first entry, which is empty */
    size_t *starts;       /* [count + 1] of the windows, as of a Part's lines */
    size_t count;         /* of the windows */
    struct Windows *next; /* or NULL */
} Windows;

typedef struct {
    DataOptions options;  /* how it was read */
    char *path;           /* for messages: "a.txt", or "a.txt and 2 more" */
    ntx_text *text;       /* its vocabulary; its tokens, with those for validation last */
    size_t val_start;     /* where those begin */
    size_t *starts;       /* [lines + 1], as in a Part */
    size_t lines;         /* 0 for a running text */
    size_t train_lines;   /* how many of them come before val_start */
    size_t longest_line;  /* in characters, with its end token */
    Windows *windows;     /* NULL for a running text */
    uint64_t fingerprint; /* of its characters and their split, whatever their encoding */
    double entropy;       /* the loss of a model that knows only their frequencies */
    Characters storage;   /* the memory of text->tokens */
} Corpus;

Corpus load_corpus(const DataOptions *options);

/* data_options and load_corpus, for a new model and all of a command's files */
Corpus read_data(const Command *command);
void free_corpus(Corpus *corpus);
double memory_of_corpus(const Corpus *corpus); /* in bytes */

/* Numbers the characters as a model does that has them all. load_corpus does that itself, unless
   it is to add the unknown. */
void adopt_vocabulary(Corpus *corpus, const ntx_config *known);

/* A running text that is too short to give both parts a window is all for training. */
Part whole_part(const Corpus *corpus);
Part training_part(const Corpus *corpus, int context);
Part validation_part(const Corpus *corpus, int context);

/* Each fails, and says how much it takes, unless there is enough to train, or to validate too. */
void need_training(const Corpus *corpus, int context);
void need_validation(const Corpus *corpus, int context);

/* Fails unless this is the data that the model in the file `path` was trained on, split as it was
   then. A checkpoint that records none takes any. The message ends with `advice`. */
void need_data_of_run(const Corpus *corpus, const ntx_model *model, const char *path,
                      const char *advice);

/* Gives a notice if there is too little to validate on, or if lines are on both sides. */
void notice_split(const Corpus *corpus, int context);

/* Gives a notice if some lines do not fit the context, and so are read in several windows. */
void notice_long_lines(const Corpus *corpus, int context);

#endif
