/* Each token's neighbours side by side, which makes any convolution a product and a sum.

       y_t = [x_{t + first}; x_{t + first + 1}; ...],   with 0 for padding and outside the sequence

   In an encoder they are centred on t, and in a decoder they end there. */
#ifndef ZOO_NEIGHBOURS_H
#define ZOO_NEIGHBOURS_H

#include "../../normtx.h"
#include <string.h>

/* Whether the token so far ahead of a row's is a real one. While sampling, a view starts at the
   new token, and the earlier ones lie before it. */
static inline int neighbour_exists(const ntx_call *c, int row, int ahead) {
    const int t = row % c->out.time + ahead;
    return t >= -c->out.position && t < ntx_length(c, row / c->out.time);
}

static inline void neighbours_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int first = (int)c->number[0];
    const size_t bytes = (size_t)x.cols * sizeof *x.value;
    for (int row = 0; row < x.rows; row++) {
        for (int tap = 0; tap < y.cols / x.cols; tap++) {
            ntx_real *to = y.value + row * y.cols + tap * x.cols;
            if (neighbour_exists(c, row, first + tap))
                memcpy(to, x.value + (row + first + tap) * x.cols, bytes);
            else memset(to, 0, bytes);
        }
    }
}

/* A token's gradient is the sum over its copies. */
static inline void neighbours_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int first = (int)c->number[0];
    for (int row = 0; row < x.rows; row++) {
        for (int tap = 0; tap < y.cols / x.cols; tap++) {
            if (!neighbour_exists(c, row, first + tap)) continue;
            const ntx_real *from = y.grad + row * y.cols + tap * x.cols;
            ntx_axpy(x.grad + (row + first + tap) * x.cols, 1, from, x.cols);
        }
    }
}

/* [tokens, taps * channels] */
static inline ntx_tensor zoo_neighbours(ntx_block *b, ntx_tensor x, int taps) {
    static const ntx_op op = {"neighbours", neighbours_forward, neighbours_backward, 0};
    const int first = b->bidirectional ? -(taps / 2) : 1 - taps;
    return ntx_apply(&op, (ntx_args){.in = {x}, .number = {first}, .cols = taps * ntx_cols(x)});
}

/* A kernel for each channel:  y_t = sum_j k_j * x_{t + first + j}
   k has taps * channels numbers, in one row or in one for each token. */
static inline ntx_tensor zoo_depthwise(ntx_block *b, ntx_tensor x, ntx_tensor k) {
    const int channels = ntx_cols(x);
    return ntx_sum(ntx_mul(zoo_neighbours(b, x, ntx_cols(k) / channels), k), channels);
}

/* up x * sigmoid(gate x): the gated linear unit that comes before a convolution */
static inline ntx_tensor zoo_glu(ntx_block *b, ntx_tensor x) {
    ntx_tensor gate = ntx_activate(ntx_linear(b, "gate", x, b->width), "sigmoid");
    return ntx_mul(ntx_linear(b, "up", x, b->width), gate);
}

#endif
