/* Product-key memory (Lample et al. 2019), in place of a decoder's last MLP but one.

       a = keys1 N(query1 x),   b = keys2 N(query2 x)       for each head, n scores each
       slot (i, j) scores a_i + b_j
       y = sum over the heads, and over each one's k best slots, of softmax(score) value_ij

   The k best of the n^2 slots lie among the k best of a and of b, so only k^2 are looked at. Here
   n is 32 and k is 8, the heads share their keys, and N is the configured norm. Under `study` the
   values start as an embedding does. */
#ifndef ZOO_PKM_H
#define ZOO_PKM_H

#include "softmax.h"
#include <string.h>

enum {
    SUBKEYS = 32,   /* n */
    NEAREST = 8,    /* k */
    HALF_QUERY = 16 /* the size of each of a head's two queries */
};

/* The indices of the NEAREST largest of n scores, largest first, by insertion */
static inline void nearest(int *best, const ntx_real *score, int n) {
    for (int i = 0; i < n; i++) {
        int at = i < NEAREST ? i : NEAREST;
        while (at > 0 && score[i] > score[best[at - 1]]) {
            if (at < NEAREST) best[at] = best[at - 1];
            at--;
        }
        if (at < NEAREST) best[at] = i;
    }
}

/* One head's best slots, numbered i * SUBKEYS + j, and their softmaxed scores w */
static inline void find_slots(ntx_real *slots, ntx_real *w, const ntx_real *a, const ntx_real *b) {
    int best_a[NEAREST];
    int best_b[NEAREST];
    nearest(best_a, a, SUBKEYS);
    nearest(best_b, b, SUBKEYS);

    ntx_real sums[NEAREST * NEAREST];
    for (int i = 0; i < NEAREST; i++)
        for (int j = 0; j < NEAREST; j++) sums[i * NEAREST + j] = a[best_a[i]] + b[best_b[j]];

    int best[NEAREST];
    nearest(best, sums, NEAREST * NEAREST);
    for (int k = 0; k < NEAREST; k++) {
        const int i = best_a[best[k] / NEAREST];
        const int j = best_b[best[k] % NEAREST];
        slots[k] = (ntx_real)(i * SUBKEYS + j);
        w[k] = sums[best[k]];
    }
    softmax_row(w, w, NEAREST);
}

/* For one head:  y += sum_k w_k values[slot_k],  where a value has d numbers */
static inline void recall_head(ntx_real *y, const ntx_real *slots, const ntx_real *w,
                               const ntx_real *values, int d) {
    for (int k = 0; k < NEAREST; k++) ntx_axpy(y, w[k], values + (int)slots[k] * d, d);
}

/* Which slots are chosen is a step function, with no gradient. For those that were:

       dvalues[slot_k] = w_k dy          dw_k = dy . values[slot_k]

   The softmax turns dw into dscore, and a score is a_i + b_j, so both get it. */
static inline void recall_head_backward(ntx_real *da, ntx_real *db, ntx_real *dvalues,
                                        const ntx_real *dy, const ntx_real *slots,
                                        const ntx_real *w, const ntx_real *values, int d) {
    ntx_real dw[NEAREST];
    for (int k = 0; k < NEAREST; k++) {
        ntx_axpy(dvalues + (int)slots[k] * d, w[k], dy, d);
        dw[k] = ntx_dot(dy, values + (int)slots[k] * d, d);
    }

    ntx_real dscore[NEAREST] = {0};
    softmax_row_backward(dscore, dw, w, NEAREST);
    for (int k = 0; k < NEAREST; k++) {
        da[(int)slots[k] / SUBKEYS] += dscore[k];
        db[(int)slots[k] % SUBKEYS] += dscore[k];
    }
}

/* Each query, which is one head of one token, saves its slots and then its w. */
static inline void recall_forward(const ntx_call *c) {
    const ntx_view a = c->in[0];      /* [tokens, heads * SUBKEYS] */
    const ntx_view b = c->in[1];      /* the same */
    const ntx_view values = c->in[2]; /* [SUBKEYS^2, d] */
    const ntx_view y = c->out;        /* [tokens, d] */
    const int heads = a.cols / SUBKEYS;
    const int d = y.cols;

    memset(y.value, 0, (size_t)y.rows * (size_t)d * sizeof *y.value);
    for (int query = 0; query < y.rows * heads; query++) {
        ntx_real *slots = c->saved + query * 2 * NEAREST;
        ntx_real *w = slots + NEAREST;
        find_slots(slots, w, a.value + query * SUBKEYS, b.value + query * SUBKEYS);
        recall_head(y.value + query / heads * d, slots, w, values.value, d);
    }
}

static inline void recall_backward(const ntx_call *c) {
    const ntx_view a = c->in[0];
    const ntx_view b = c->in[1];
    const ntx_view values = c->in[2];
    const ntx_view y = c->out;
    const int heads = a.cols / SUBKEYS;
    const int d = y.cols;

    for (int query = 0; query < y.rows * heads; query++) {
        const ntx_real *slots = c->saved + query * 2 * NEAREST;
        const ntx_real *w = slots + NEAREST;
        recall_head_backward(a.grad + query * SUBKEYS, b.grad + query * SUBKEYS, values.grad,
                             y.grad + query / heads * d, slots, w, values.value, d);
    }
}

/* [tokens, heads * SUBKEYS]: a or b, with its parameters named after `half` */
static inline ntx_tensor half_scores(ntx_block *b, const char *half, ntx_tensor x) {
    ntx_block inner = ntx_scope(b, half);
    const int heads = b->config->heads;
    ntx_tensor query = ntx_linear(&inner, "query", x, heads * HALF_QUERY);
    query = ntx_norm(&inner, "norm", ntx_reshape(query, HALF_QUERY)); /* a row for each head */
    ntx_tensor scores = ntx_product(query, ntx_matrix(&inner, "keys", SUBKEYS, HALF_QUERY));
    return ntx_reshape(scores, heads * SUBKEYS);
}

static inline ntx_tensor memory_or_mlp(ntx_block *b, ntx_tensor x) {
    static const ntx_op recall = {"recall", recall_forward, recall_backward, 0};
    const ntx_config *c = b->config;
    const int memory_layer = c->layers > 1 ? c->layers - 2 : 0;
    if (b->layer != memory_layer || b->bidirectional) return ntx_mlp(b, x);

    ntx_tensor first = half_scores(b, "first", x);
    ntx_tensor second = half_scores(b, "second", x);
    ntx_tensor values = ntx_matrix(b, "values", SUBKEYS * SUBKEYS, b->width);
    const ntx_args args = {
        .in = {first, second, values}, .cols = b->width, .saved = c->heads * 2 * NEAREST};
    return ntx_apply(&recall, args);
}

static const ntx_arch pkm_arch = {
    .name = "pkm",
    .mlp = memory_or_mlp,
    .equation = "a table of 1024 values, searched by product keys",
    .paper = "Lample et al. 2019",
};

#endif
