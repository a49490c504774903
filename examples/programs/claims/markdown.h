/* The study as Markdown. */
#ifndef CLAIMS_MARKDOWN_H
#define CLAIMS_MARKDOWN_H

#include "claims.h"

void print_claims_heading(FILE *out, const Paper *paper);

/* A row of that table. In a quick study it has no verdict. */
void print_claim(FILE *out, const Claim *claim, const Effect *effect, int is_quick);

/* A page with every variant's rate and results on the fresh seeds, from the rows that the claims
   have used */
void print_variants(FILE *out);
extern const Kind VARIANTS_PAGE;

#endif
