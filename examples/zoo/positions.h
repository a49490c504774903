/* The relative positions of Narang et al.'s Table 2. With B(n) for T5's bucket of a distance, a
   head's score for query i and key j is

       pos t5:           q_i . k_j + b_B(j-i)        one table b for all layers of a stack
       bias_per_layer:   the same, with a table for each layer
       shaw:             q_i . (k_j + a_B(j-i))      a table of vectors for each layer

   The last is Shaw et al. 2018 as Mesh TensorFlow has it. The original clips the distance in place
   of the buckets, and also shifts the values. */
#ifndef ZOO_POSITIONS_H
#define ZOO_POSITIONS_H

#include "study.h"

enum { POSITION_BUCKETS = 32 };

/* For ntx_attention's by_distance; NULL if there is none */
static inline ntx_tensor positions_bias(ntx_block *b) {
    if (!zoo_setting(b->config, "bias_per_layer") || b->memory) return ntx_position_bias(b);
    return ntx_by_distance(b, ntx_matrix(b, "t5", POSITION_BUCKETS, b->config->heads));
}

/* ---- Shaw's term: s_ij = q_i . a_(j-i), for each head and for every position j ----
   `a` has a row for each of q's channels, and a column for each distance. */

/* Where the distance from a row's query to the key at position 0 lies in a row of `a` */
static inline int shaw_first_distance(ntx_view q, int row, int context) {
    return context - 1 - (q.position + row % q.time);
}

static inline void shaw_forward(const ntx_call *c) {
    const ntx_view q = c->in[0]; /* [tokens, heads * size] */
    const ntx_view a = c->in[1]; /* [heads * size, 2 context - 1] */
    const ntx_view s = c->out;   /* [tokens, heads * context] */
    const int context = (a.cols + 1) / 2;
    const int size = q.cols / (s.cols / context);

    memset(s.value, 0, (size_t)s.rows * (size_t)s.cols * sizeof *s.value);
    for (int row = 0; row < q.rows; row++) {
        for (int i = 0; i < q.cols; i++) {
            const int in_a = i * a.cols + shaw_first_distance(q, row, context);
            const int in_s = row * s.cols + i / size * context;
            ntx_axpy(s.value + in_s, q.value[row * q.cols + i], a.value + in_a, context);
        }
    }
}

/* dq_i = sum_j ds_ij a_(j-i)          da_(j-i) = ds_ij q_i */
static inline void shaw_backward(const ntx_call *c) {
    const ntx_view q = c->in[0];
    const ntx_view a = c->in[1];
    const ntx_view s = c->out;
    const int context = (a.cols + 1) / 2;
    const int size = q.cols / (s.cols / context);

    for (int row = 0; row < q.rows; row++) {
        for (int i = 0; i < q.cols; i++) {
            const int in_a = i * a.cols + shaw_first_distance(q, row, context);
            const int in_s = row * s.cols + i / size * context;
            q.grad[row * q.cols + i] += ntx_dot(s.grad + in_s, a.value + in_a, context);
            ntx_axpy(a.grad + in_a, q.value[row * q.cols + i], s.grad + in_s, context);
        }
    }
}

/* How many scores a token has, over all heads; 0, which is refused, if that overflows */
static inline int score_count(const ntx_config *c) {
    return c->heads <= INT32_MAX / c->context ? c->heads * c->context : 0;
}

static inline ntx_tensor shaw_scores(ntx_block *b, ntx_attention a) {
    static const ntx_op op = {"shaw", shaw_forward, shaw_backward, 0};
    ntx_tensor table = ntx_matrix(b, "shaw", POSITION_BUCKETS, ntx_cols(a.q));
    const ntx_args args = {.in = {ntx_scale(a.q, a.scale), ntx_by_distance(b, table)},
                           .cols = score_count(b->config)};
    return args.cols ? ntx_apply(&op, args) : ntx_slice(a.q, 0, 0);
}

/* ---- Attention with these ---- */

/* ntx_project, with the positions above and the study's scale */
static inline ntx_attention zoo_project(ntx_block *b, ntx_tensor x) {
    const ntx_config *c = b->config;
    const int has_own_table = zoo_setting(c, "bias_per_layer");
    ntx_config config = *c;
    if (has_own_table) config.pos = "none"; /* so that the stack's table is not made too */
    b->config = &config;
    ntx_attention a = ntx_project(b, x);
    b->config = c;

    if (has_own_table) a.by_distance = positions_bias(b);
    if (zoo_is_study(c)) a.scale = 1;
    if (zoo_setting(c, "shaw") && !b->memory) a.scores = shaw_scores(b, a);
    return a;
}

static inline void zoo_add_scores(ntx_attention *a, ntx_tensor scores) {
    a->scores = a->scores ? ntx_add(a->scores, scores) : scores;
}

static inline ntx_tensor zoo_attention(ntx_block *b, ntx_tensor x) {
    return ntx_join(b, ntx_attend(b, zoo_project(b, x)));
}

#endif
