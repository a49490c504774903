/* The Evolved Transformer (So et al. 2019), as Mesh TensorFlow has it. A stack is layers / 2 cells,
   and each line of a cell is one sublayer's branch.

       encoder   up x * sigmoid(gate x)
                 pad(sep9(N(relu(linear x) + pad(relu(conv3 x)))))     widths 4 d, d / 2; then d / 2
                 attention
                 MLP
       decoder   attention with twice the heads + attention to the memory
                 sep7(N(relu(sep11 x) + pad(sep7 x)))                  widths 2 d, d / 2; then d
                 attention
                 attention to the memory
                 MLP, with Swish

   sepK is a kernel of K taps for each channel, and then a linear layer. pad appends zero channels.

   Under `study` the details are Mesh TensorFlow's too. The inner N is always LayerNorm. The first
   line's two layers have biases, and so do both steps of each sepK, while `linear` and conv3 have
   none. Dropout follows each of those convolutions. The doubled heads have a table of position
   biases of their own; without `study` they use the stack's table twice. */
#ifndef ZOO_EVOLVED_H
#define ZOO_EVOLVED_H

#include "neighbours.h"
#include "t5.h"

/* ---- The convolutions ---- */

static inline ntx_tensor evolved_separable(ntx_block *b, const char *name, ntx_tensor x, int taps,
                                           int size) {
    const int channels = ntx_cols(x);
    ntx_block inner = ntx_scope(b, name);
    ntx_tensor kernels = ntx_matrix(&inner, "depthwise", taps, channels);
    x = zoo_depthwise(&inner, x, ntx_reshape(kernels, taps * channels));
    if (zoo_is_exact_study(b->config))
        x = ntx_add(x, ntx_vector(&inner, "depthwise.bias", channels, 0));
    return ntx_linear(&inner, "pointwise", x, size);
}

/* relu(W x) */
static inline ntx_tensor evolved_dense(ntx_block *b, const char *name, ntx_tensor x, int size) {
    ntx_config config = *b->config;
    if (zoo_is_exact_study(&config)) config.bias = 0;
    ntx_block inner = *b;
    inner.config = &config;
    return ntx_activate(ntx_linear(&inner, name, x, size), "relu");
}

/* x with zero channels appended, to be as wide as `like` */
static inline ntx_tensor evolved_pad(ntx_tensor x, ntx_tensor like) {
    return ntx_concat(x, ntx_scale(ntx_slice(like, 0, ntx_cols(like) - ntx_cols(x)), 0));
}

/* N(wide + pad(thin)) */
static inline ntx_tensor evolved_merge(ntx_block *b, ntx_tensor wide, ntx_tensor thin) {
    wide = study_dropout(b, wide);
    thin = study_dropout(b, thin);
    return ntx_norm(b, "both", ntx_add(wide, evolved_pad(thin, wide)));
}

static inline ntx_tensor evolved_encoder_convolution(ntx_block *b, ntx_tensor x) {
    const int d = b->width;
    ntx_tensor wide = evolved_dense(b, "wide", x, 4 * d);
    ntx_tensor thin = evolved_dense(b, "thin", zoo_neighbours(b, x, 3), d / 2);
    ntx_tensor last = evolved_separable(b, "last", evolved_merge(b, wide, thin), 9, d / 2);
    return evolved_pad(study_dropout(b, last), x);
}

static inline ntx_tensor evolved_decoder_convolution(ntx_block *b, ntx_tensor x) {
    const int d = b->width;
    ntx_tensor wide = ntx_activate(evolved_separable(b, "wide", x, 11, 2 * d), "relu");
    ntx_tensor thin = evolved_separable(b, "thin", x, 7, d / 2);
    return study_dropout(b, evolved_separable(b, "last", evolved_merge(b, wide, thin), 7, d));
}

static inline ntx_tensor evolved_convolution(ntx_block *b, ntx_tensor x) {
    ntx_config config = *b->config;
    if (zoo_is_study(&config)) config.bias = 1;
    if (zoo_is_exact_study(&config)) config.norm = "layer";
    if (b->bidirectional) return zoo_under(b, &config, evolved_encoder_convolution, x);
    return zoo_under(b, &config, evolved_decoder_convolution, x);
}

/* ---- The other branches ---- */

static inline ntx_tensor evolved_glu(ntx_block *b, ntx_tensor x) {
    return zoo_is_exact_study(b->config) ? study_with_biases(b, zoo_glu, x) : zoo_glu(b, x);
}

/* One half of the doubled heads: the first is 0, and the second 1. */
static inline ntx_tensor evolved_half(ntx_block *b, ntx_tensor x, int half) {
    const ntx_config *c = b->config;
    ntx_block inner = ntx_scope(b, half == 0 ? "first" : "second");
    inner.memory = NULL;
    ntx_attention a = zoo_project(&inner, x);
    if (zoo_is_exact_study(c) && a.by_distance && !zoo_setting(c, "bias_per_layer")) {
        ntx_tensor table = ntx_matrix(b, "/pair.t5", POSITION_BUCKETS, 2 * c->heads);
        a.by_distance = ntx_by_distance(&inner, ntx_slice(table, half * c->heads, c->heads));
    }
    return ntx_join(&inner, ntx_attend(&inner, a));
}

/* Twice the heads, through one output projection, are the sum of two attentions. */
static inline ntx_tensor evolved_doubled_heads(ntx_block *b, ntx_tensor x) {
    ntx_tensor first = evolved_half(b, x, 0);
    return ntx_add(first, evolved_half(b, x, 1));
}

static inline ntx_tensor evolved_paired_attention(ntx_block *b, ntx_tensor x) {
    ntx_block cross = ntx_scope(b, "cross");
    ntx_tensor y = study_without_biases(b, evolved_doubled_heads, x);
    return ntx_add(y, t5_attention(&cross, x));
}

static inline ntx_tensor evolved_swish_mlp(ntx_block *b, ntx_tensor x) {
    ntx_config config = *b->config;
    config.act = "swish";
    return zoo_under(b, &config, t5_mlp, x);
}

/* ---- The network ---- */

static inline int evolved_cells(const ntx_config *c) {
    return (c->layers + 1) / 2;
}

static inline ntx_tensor evolved_encoder(ntx_block *b, ntx_tensor x) {
    for (b->layer = 0; b->layer < evolved_cells(b->config); b->layer++) {
        x = ntx_sublayer(b, "glu", x, evolved_glu);
        x = ntx_sublayer(b, "conv", x, evolved_convolution);
        x = t5_layer(b, x);
    }
    return t5_final(b, x);
}

static inline ntx_tensor evolved_decoder(ntx_block *b, ntx_tensor x) {
    for (b->layer = 0; b->layer < evolved_cells(b->config); b->layer++) {
        x = ntx_sublayer(b, "pair", x, evolved_paired_attention);
        x = t5_sublayer(b, "conv", x, evolved_convolution);
        x = t5_attention_sublayers(b, x, t5_attention);
        x = t5_sublayer(b, "mlp", x, evolved_swish_mlp);
    }
    return t5_final(b, x);
}

static inline ntx_tensor t5_evolved(ntx_block *b) {
    return t5_from(b, evolved_encoder, evolved_decoder, ntx_head);
}

/* A depthwise kernel's row is one tap. conv3 has three taps for each input and for each output.
   Each half of the doubled heads' projection has only half of its fan_in. */
static inline void evolved_initialize(const ntx_config *c, const ntx_param *p) {
    const int is_study = zoo_is_study(c);
    const int is_own = is_study && !study_leaves_to_placement(c, p);
    const int is_half = strstr(p->name, ".first.o.weight") || strstr(p->name, ".second.o.weight");
    if (ntx_has_role(p, "depthwise"))
        zoo_draw_normal(c, p, 1 / sqrt(p->rows), is_study ? 2 : HUGE_VAL);
    else if (is_own && ntx_has_role(p, "thin")) zoo_draw_glorot(c, p, p->cols + 3 * p->rows);
    else if (is_own && is_half) zoo_draw_normal(c, p, 1 / sqrt(2 * p->cols), HUGE_VAL);
    else study_initialize(c, p);
}

static inline const char *evolved_refuse(const ntx_config *c) {
    return c->width < 2 ? "it halves the width, which must be at least 2" : t5_refuse(c);
}

static const ntx_arch t5_evolved_arch = {
    .name = "t5-evolved",
    .network = t5_evolved,
    .defaults = "pos=t5",
    .equation = "cells of convolutions and attention, found by a search",
    .paper = "So et al. 2019",
    .refuse = evolved_refuse,
    T5_FIELDS,
    .settings = t5_settings,
    .initialize = evolved_initialize,
};

#endif
