/* The Weighted Transformer (Ahmed et al. 2017), as Mesh TensorFlow has it. Each head is a branch of
   its own, with its part W_h of the output projection:

       F(x) = sum_h alpha_h MLP(kappa_h W_h head_h(x))

   One MLP serves all branches, and there is no MLP sublayer, so a decoder's layer has two MLPs.
   alpha and kappa start at U(0, 1). The paper keeps each one's sum at 1, and Mesh does not. The
   programs freeze both for the last 4% of the steps. The MLP runs once for each head. */
#ifndef ZOO_WEIGHTED_H
#define ZOO_WEIGHTED_H

#include "t5.h"

/* In place of the output projection: W_h head_h for each head, side by side */
static inline ntx_tensor weighted_projections(ntx_block *b, const char *name, ntx_tensor heads,
                                              int size) {
    const int head_size = ntx_head_size(b->config);
    ntx_tensor W = ntx_weight(b, name, size, ntx_cols(heads));
    ntx_tensor all = NULL;
    for (int first = 0; first < ntx_cols(heads); first += head_size) {
        ntx_tensor head = ntx_slice(heads, first, head_size);
        ntx_tensor y = ntx_product(head, ntx_slice(W, first, head_size));
        all = all ? ntx_concat(all, y) : y;
    }
    return all;
}

/* [tokens, heads * width] */
static inline ntx_tensor weighted_branches(ntx_block *b, ntx_tensor x) {
    ntx_tensor heads = ntx_attend(b, zoo_project(b, x));
    ntx_block inner = *b;
    inner.linear = weighted_projections;
    return ntx_join(&inner, heads);
}

static inline ntx_tensor weighted_attention(ntx_block *b, ntx_tensor x) {
    const int heads = b->config->heads;
    ntx_tensor branches = study_without_biases(b, weighted_branches, x);
    branches = ntx_mul(branches, ntx_vector(b, "branch_kappa", heads, 1));

    ntx_block mlp = ntx_scope(b, "mlp");
    ntx_tensor rows = t5_mlp(&mlp, ntx_reshape(branches, b->width)); /* one for each head */
    branches = ntx_reshape(rows, ntx_cols(branches));
    return ntx_sum(ntx_mul(branches, ntx_vector(b, "branch_alpha", heads, 1)), b->width);
}

static inline ntx_tensor weighted_stack(ntx_block *b, ntx_tensor x) {
    for (b->layer = 0; b->layer < b->config->layers; b->layer++)
        x = t5_attention_sublayers(b, x, weighted_attention);
    return t5_final(b, x);
}

static inline ntx_tensor t5_weighted(ntx_block *b) {
    return t5_from(b, weighted_stack, weighted_stack, ntx_head);
}

static inline void weighted_initialize(const ntx_config *c, const ntx_param *p) {
    if (strstr(p->name, ".branch_")) zoo_draw_uniform(c, p, 0, 1);
    else study_initialize(c, p);
}

static inline const char *weighted_refuse(const ntx_config *c) {
    return c->heads > 128 ? "it takes at most 128 heads" : t5_refuse(c);
}

static const ntx_arch t5_weighted_arch = {
    .name = "t5-weighted",
    .network = t5_weighted,
    .defaults = "pos=t5",
    .equation = "each head goes through the MLP, with learned weights",
    .paper = "Ahmed et al. 2017",
    .refuse = weighted_refuse,
    T5_FIELDS,
    .settings = t5_settings,
    .initialize = weighted_initialize,
};

static const zoo_needs t5_weighted_needs = {
    .arch = "t5-weighted", T5_NEEDS, .frozen_late = "*.branch_alpha+*.branch_kappa"};

#endif
