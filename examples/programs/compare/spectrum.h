/* A matrix's condition number: its largest singular value over its smallest. */
#ifndef SPECTRUM_H
#define SPECTRUM_H

#include "../support/program.h"

/* Good to a few percent; infinite for a singular matrix */
double condition_number(ntx_grid w);

#endif
