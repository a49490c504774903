/* The GRU of Nematus (Sennrich et al. 2017), with the four norms that Zhang and Sennrich give it:

       [r; z] = sigmoid(N(W x + b) + N(U h))
       n      = tanh(N(W' x + b') + r * N(U' h))
       h     <- z * h + (1 - z) * n

   zoo/gru.h differs: it has two norms, each over all three parts, and adds its bias afterwards. */
#ifndef NORMED_GRU_H
#define NORMED_GRU_H

#include "../../zoo/first_values.h"
#include "recurrence.h"

typedef struct Gru {
    ntx_block block;  /* the scope of its parameters */
    ntx_tensor gates; /* U */
    ntx_tensor offer; /* U' */
    int biases_state; /* 1: b and b' go with U and U', and not with W and W' */
} Gru;

static inline Gru new_gru(ntx_block *b, const char *name, int biases_state) {
    Gru gru = {.block = ntx_scope(b, name), .biases_state = biases_state};
    gru.gates = ntx_weight(&gru.block, "state_gates", 2 * b->width, b->width);
    gru.offer = ntx_weight(&gru.block, "state_offer", b->width, b->width);
    return gru;
}

/* N(y + b) or N(y) */
static inline ntx_tensor gru_term(Gru *gru, const char *name, ntx_tensor y, int has_bias) {
    return normed(&gru->block, name, has_bias ? biased(&gru->block, name, y) : y);
}

/* [N(W x + b); N(W' x + b')], which needs no state, and so can be taken for all tokens at once */
static inline ntx_tensor gru_input(Gru *gru, ntx_tensor x) {
    ntx_block *b = &gru->block;
    const int has_bias = !gru->biases_state;
    ntx_tensor gates = gru_term(gru, "gates", times(b, "gates", x, 2 * b->width), has_bias);
    ntx_tensor offer = gru_term(gru, "offer", times(b, "offer", x, b->width), has_bias);
    return ntx_concat(gates, offer);
}

static inline ntx_tensor gru_step(Gru *gru, ntx_tensor input, ntx_tensor h) {
    const int d = gru->block.width;
    ntx_tensor Uh = gru_term(gru, "state_gates", ntx_product(h, gru->gates), gru->biases_state);
    ntx_tensor gates = ntx_activate(ntx_add(ntx_slice(input, 0, 2 * d), Uh), "sigmoid");
    ntx_tensor r = part(gates, 0, d);
    ntx_tensor z = part(gates, 1, d);

    Uh = gru_term(gru, "state_offer", ntx_product(h, gru->offer), gru->biases_state);
    ntx_tensor n = ntx_activate(ntx_add(part(input, 2, d), ntx_mul(r, Uh)), "tanh");
    return ntx_add(n, ntx_mul(z, minus(h, n)));
}

/* Its states over the first `count` tokens of x, from h = 0. Backwards, the state is held at 0
   until the sequence's true end. */
static inline Folded gru_states(ntx_block *b, const char *name, ntx_tensor x, int count,
                                int backwards) {
    Gru gru = new_gru(b, name, 0);
    const Folded inputs = folded(b, gru_input(&gru, x), count);
    ntx_tensor states[MOST_STEPS] = {NULL};
    ntx_tensor h = zeros(inputs.real, b->width);
    for (int n = 0; n < count; n++) {
        const int t = backwards ? count - 1 - n : n;
        h = gru_step(&gru, part(inputs.steps, t, inputs.size), h);
        if (backwards) h = ntx_mul(h, part(inputs.real, t, 1));
        states[t] = h;
    }
    return with_steps(inputs, states);
}

/* Makes each square block of a matrix orthogonal, by Gram and Schmidt's method on random rows. */
static inline void draw_orthogonal(const ntx_config *c, const ntx_param *p) {
    const int n = p->cols;
    zoo_draw_normal(c, p, 1, HUGE_VAL);
    for (int i = 0; i < p->rows; i++) {
        ntx_real *row = p->value + i * n;
        for (int j = i - i % n; j < i; j++)
            ntx_axpy(row, -ntx_dot(row, p->value + j * n, n), p->value + j * n, n);
        const ntx_real length = (ntx_real)sqrt((double)ntx_dot(row, row, n));
        for (int k = 0; k < n; k++) row[k] /= length;
    }
}

static inline void gru_initialize(const ntx_config *c, const ntx_param *p) {
    if (ntx_has_role(p, "state_gates state_offer")) draw_orthogonal(c, p);
}

#endif
