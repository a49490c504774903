/* From files to characters: the one place where the programs read text. */
#ifndef READING_H
#define READING_H

#include "program.h"

enum { REFUSE_UNKNOWN, SKIP_UNKNOWN, ADD_UNKNOWN }; /* characters that a model lacks */

enum { CODE_POINTS = 0x110000 }; /* in Unicode, so no character has this number */

typedef struct {
    int lines;               /* each line is one example */
    int keeps_origins;       /* note where each of them was */
    int force_text;          /* read even what does not look like text */
    const ntx_config *known; /* the model that will read it, or NULL for a new one */
    int unknown;             /* with such a model, one of the three above */
} Reading;

/* Where a line of a list was */
typedef struct {
    const char *path; /* its file, as given */
    size_t line;      /* its number there, from 1, with blank lines counted */
} Origin;

/* Unicode code points. Lines are "\nfirst\nsecond\n": none is blank, and the newline is both the
   token that starts an example and the one that ends it. */
typedef struct {
    int32_t *at;         /* [length] */
    size_t length;       /* how many */
    ntx_text *parsed;    /* the block that `at` lies in, or NULL if it is a block of its own */
    Origin *origins;     /* [origin_count], one for each line; NULL unless they were asked for */
    size_t origin_count; /* how many */
} Characters;

/* Reads files as if joined; "-" is standard input. Each is protected from the outputs. */
Characters read_characters(const char *const *paths, int count, const Reading *reading);

/* Puts `more` after `all`, and frees it. Lists of lines share the newline between them. */
void join_characters(Characters *all, Characters *more, int lines);
void free_characters(Characters *characters);

/* A line as a list would hold it: without its newline, and without spaces at its end */
Characters as_one_line(const char *bytes, size_t size);

const char *name_of_input(const char *path); /* for messages: "-" is "standard input" */

/* Ends a message about a backslash that the model lacks. */
#define ABOUT_BACKSLASHES                                                                          \
    ". A backslash is taken as it is: for a newline, see \"Giving a newline\" in "                 \
    "examples/manual/programs.md"

/* A prompt that the model can read, for free: refused, or with `skip` cleared of what the model
   lacks. `spared` is a character that the architecture gives a meaning to, or 0. */
char *readable_prompt(const ntx_config *known, const char *prompt, int skip, char spared);

int token_of(const ntx_config *known, int32_t character); /* -1 if the model lacks it */

#endif
