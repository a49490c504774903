/* Reads pairs of texts to translate, in one of two formats:

       source <tab> target                 a pair on each line
       German | ... :: English | ...       Debian's trans-de-en, read from English to German

   Empty lines, spaces around a column, and a header such as "source <tab> target" are dropped, as
   is a pair that came before. So are any further columns, with a notice. Of the dictionary's
   entries, the sentences alone are taken. */
#ifndef PAIRS_H
#define PAIRS_H

#include "../../programs/support/reading.h"

typedef struct {
    int32_t *at; /* [length] Unicode code points */
    int length;  /* in characters */
} Phrase;

typedef struct {
    Phrase source;  /* not empty */
    Phrase target;  /* likewise */
    uint64_t group; /* a hash of its line's first source, by which to split the pairs */
} Pair;

typedef struct {
    Pair *at;              /* [count], in an order that does not depend on the file's */
    int count;             /* at least 1 */
    const char *name;      /* of the file, for messages */
    Characters characters; /* that the phrases lie in */
} Pairs;

/* "-" is standard input. Quits with the file, the line and the cause if it cannot. */
Pairs read_pairs(const char *path);
void free_pairs(Pairs *pairs);

uint64_t hash_of(Phrase p);

#endif
