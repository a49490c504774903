/* Tells one version of the code from another, so that only the code that made a run reuses it. */
#ifndef CHECKSUM_H
#define CHECKSUM_H

/* Of normtx.h, the support, the zoo, the EXTRA files with all that they include, and the -D flags.
   It is the same on every machine, so that parts of a comparison can be merged. */
const char *code_checksum(void);

#endif
