/* Order embeddings (Vendrov et al. 2016), which place a caption below its picture in every channel.

       s = |h| / length(h),   h the last state of a GRU over the caption
       v = |a| / length(a),   a = W f + b, from the picture's fixed features f
       E(s, v) = sum_k max(0, s_k - v_k)^2

   In a batch, with E_ij for caption i and picture j, a true pair has to beat every other by 0.05:

       loss = sum_{i != j} max(0, 0.05 + E_ii - E_ij) + max(0, 0.05 + E_ii - E_ji)

   That is divided here by the size of the batch. The caption is the batch's tokens, and f its
   inputs[0], as a source of one position. The first token's result is [s; v]. */
#ifndef ORDER_H
#define ORDER_H

#include "normed_gru.h"

enum { FEATURES = 64 };

#define ORDER_MARGIN 0.05

static inline double order_error(const ntx_real *s, const ntx_real *v, int n) {
    double sum = 0;
    for (int k = 0; k < n; k++) {
        const double excess = s[k] > v[k] ? (double)(s[k] - v[k]) : 0;
        sum += excess * excess;
    }
    return sum;
}

/* ds = 2 max(0, s - v) dE,  and dv is its negative. */
static inline void order_error_backward(ntx_real *ds, ntx_real *dv, ntx_real dE, const ntx_real *s,
                                        const ntx_real *v, int n) {
    for (int k = 0; k < n; k++) {
        const ntx_real excess = s[k] > v[k] ? s[k] - v[k] : 0;
        ds[k] += 2 * excess * dE;
        dv[k] -= 2 * excess * dE;
    }
}

/* ---- The loss, a row for each true pair ---- */

static inline double order_error_of(const ntx_call *c, int caption, int picture) {
    const int n = c->in[0].cols;
    return order_error(c->in[0].value + caption * n, c->in[1].value + picture * n, n);
}

static inline void order_error_of_backward(const ntx_call *c, int caption, int picture,
                                           ntx_real dE) {
    const ntx_view s = c->in[0];
    const ntx_view v = c->in[1];
    order_error_backward(s.grad + caption * s.cols, v.grad + picture * v.cols, dE,
                         s.value + caption * s.cols, v.value + picture * v.cols, s.cols);
}

/* Each E_ij is in two terms: one in row i, against E_ii, and one in row j, against E_jj. Each row
   saves the error that its rivals have to stay above, which is its own and the margin. */
static inline void order_loss_forward(const ntx_call *c) {
    ntx_real *loss = c->out.value;
    ntx_real *to_beat = c->saved;
    for (int i = 0; i < c->out.rows; i++) {
        to_beat[i] = (ntx_real)(ORDER_MARGIN + order_error_of(c, i, i));
        loss[i] = 0;
    }
    for (int i = 0; i < c->out.rows; i++) {
        for (int j = 0; j < c->out.rows; j++) {
            if (j == i) continue;
            const ntx_real E = (ntx_real)order_error_of(c, i, j);
            if (E < to_beat[i]) loss[i] += to_beat[i] - E;
            if (E < to_beat[j]) loss[j] += to_beat[j] - E;
        }
    }
}

/* Each term that is above 0 gives its row's gradient to that row's own E, and the negative of it
   to E_ij. */
static inline void order_loss_backward(const ntx_call *c) {
    const ntx_real *dloss = c->out.grad;
    const ntx_real *to_beat = c->saved;
    ntx_real *d_own = c->scratch; /* [rows]: dE_ii */
    for (int i = 0; i < c->out.rows; i++) d_own[i] = 0;
    for (int i = 0; i < c->out.rows; i++) {
        for (int j = 0; j < c->out.rows; j++) {
            if (j == i) continue;
            const ntx_real E = (ntx_real)order_error_of(c, i, j);
            const ntx_real from_row_i = E < to_beat[i] ? dloss[i] : 0;
            const ntx_real from_row_j = E < to_beat[j] ? dloss[j] : 0;
            if (from_row_i == 0 && from_row_j == 0) continue;
            order_error_of_backward(c, i, j, -(from_row_i + from_row_j));
            d_own[i] += from_row_i;
            d_own[j] += from_row_j;
        }
    }
    for (int i = 0; i < c->out.rows; i++) order_error_of_backward(c, i, i, d_own[i]);
}

/* ---- The network ---- */

static inline ntx_tensor order_embeddings(ntx_block *b) {
    static const ntx_op loss = {"order", order_loss_forward, order_loss_backward, 1};
    const ntx_config *c = b->config;
    ntx_tensor words = ntx_lookup(ntx_matrix(b, "embed", c->vocab, b->width / 2), NTX_TOKENS);
    ntx_tensor h = last_step(gru_states(b, "caption", words, c->context, 0));
    ntx_tensor f = ntx_fold(ntx_input(b, 0, FEATURES, NTX_SOURCE), 1);
    ntx_tensor a = biased(b, "picture", times(b, "picture", f, b->width));

    ntx_tensor s = ntx_abs(ntx_unit(h));
    ntx_tensor v = ntx_abs(ntx_unit(a));
    ntx_set_loss(
        ntx_apply(&loss, (ntx_args){.in = {s, v}, .cols = 1, .saved = 1, .row_scratch = 1}));
    return ntx_unfold(ntx_concat(s, v), 2 * b->width, NTX_TOKENS);
}

static const ntx_arch order_arch = {
    .name = "order",
    .network = order_embeddings,
    .defaults = "heads=1 pos=none",
    .equation = "a caption's embedding lies below its picture's",
    .paper = "Vendrov et al. 2016",
    .refuse = recurrence_refuse,
    .initialize = gru_initialize,
};

#endif
