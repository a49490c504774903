/* All that the programs can build: the zoo, and whatever `make EXTRA=mine.c` adds. */
#ifndef CATALOG_H
#define CATALOG_H

#include "program.h"

#include "../../zoo/needs.h"

/* The first call fills it in, so make that one before any threads start. */
const ntx_catalog *catalog(void);

const ntx_arch *arch_named(const char *name); /* NULL for the plain Transformer */
const zoo_needs *needs_of(const char *arch);  /* all zero for most */

#endif
