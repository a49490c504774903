/* Random draws that depend on a seed and a number alone, so that a batch is the same whenever it is
   asked for. */
#ifndef SEEDS_H
#define SEEDS_H

#include "../../programs/support/program.h"

/* A seed of its own for each number */
static inline uint64_t stream_for(uint64_t seed, int number) {
    return (uint64_t)ldexp(ntx_random(seed, (uint64_t)number), 53);
}

/* One of 0 to count - 1 for each index */
static inline int draw_below(uint64_t stream, int index, int count) {
    return (int)(ntx_random(stream, (uint64_t)index) * count);
}

#endif
