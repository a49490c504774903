/* Random first values, for an architecture's `initialize`. Like the library's own, they depend on
   the seed and the parameter's name alone. */
#ifndef ZOO_FIRST_VALUES_H
#define ZOO_FIRST_VALUES_H

#include "../../normtx.h"
#include <math.h>

static inline uint64_t zoo_stream(const ntx_config *c, const ntx_param *p) {
    uint64_t stream = c->seed;
    for (const char *at = p->name; *at; at++)
        stream = (stream ^ (unsigned char)*at) * 1099511628211U;
    return stream;
}

/* Number `index` of a stream of N(0, 1), by Box and Muller's method */
static inline double zoo_normal(uint64_t stream, uint64_t index) {
    const double u = ntx_random(stream, 2 * index);
    const double v = ntx_random(stream, 2 * index + 1);
    return sqrt(-2 * log(1 - u)) * cos(2 * acos(-1.0) * v);
}

/* N(init_mean, std^2). A draw over `cut` times std from the mean is made again. */
static inline void zoo_draw_normal(const ntx_config *c, const ntx_param *p, double std,
                                   double cut) {
    const uint64_t stream = zoo_stream(c, p);
    uint64_t drawn = 0;
    for (int i = 0; i < p->rows * p->cols; i++) {
        double z = zoo_normal(stream, drawn++);
        while (fabs(z) > cut) z = zoo_normal(stream, drawn++);
        p->value[i] = (ntx_real)(c->init_mean + std * z);
    }
}

/* U(low, high) */
static inline void zoo_draw_uniform(const ntx_config *c, const ntx_param *p, double low,
                                    double high) {
    const uint64_t stream = zoo_stream(c, p);
    for (int i = 0; i < p->rows * p->cols; i++)
        p->value[i] = (ntx_real)(low + (high - low) * ntx_random(stream, (uint64_t)i));
}

/* Glorot and Bengio's uniform draw, whose variance is 2 / (fan_in + fan_out). TensorFlow gives it
   to any variable that names no other. */
static inline void zoo_draw_glorot(const ntx_config *c, const ntx_param *p, double fans) {
    const double limit = sqrt(6 / fans);
    zoo_draw_uniform(c, p, c->init_mean - limit, c->init_mean + limit);
}

#endif
