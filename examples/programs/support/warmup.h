/* Runs that end before their warm-up does, and so never reach the learning rate that they name. */
#ifndef WARMUP_H
#define WARMUP_H

#include "program.h"

/* The learning rate of the last step of the warm-up, or of the run if that ends first */
double highest_rate(const ntx_config *config);

int ends_in_warmup(const ntx_config *config);

/* Gives a notice with the rate reached, if the run ends in its warm-up. */
void notice_long_warmup(const ntx_config *config);

#endif
