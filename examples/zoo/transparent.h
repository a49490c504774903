/* Transparent attention (Bapna et al. 2018): each decoder layer j attends to its own blend of all
   the encoder's states, from the embedding e_0 to the last, e_L.

       memory_j = sum_i softmax(dropout(w_j))_i e_i

   As in Mesh TensorFlow, only e_L has passed the final norm, no norm follows the blend, and w
   starts with a variance of 1 / (L + 1). Here each token draws its own dropout. */
#ifndef ZOO_TRANSPARENT_H
#define ZOO_TRANSPARENT_H

#include "t5.h"

/* [source, (L + 1) width]: the states side by side */
static inline ntx_tensor transparent_encoder(ntx_block *b, ntx_tensor x) {
    const int layers = b->config->layers;
    ntx_tensor states = x;
    for (b->layer = 0; b->layer < layers - 1; b->layer++) {
        x = t5_layer(b, x);
        states = ntx_concat(states, x);
    }
    return ntx_concat(states, t5_final(b, t5_layer(b, x)));
}

/* memory_j, for the block's layer */
static inline ntx_tensor transparent_blend(ntx_block *b, ntx_tensor states) {
    const int count = b->config->layers + 1;
    char name[32];
    snprintf(name, sizeof name, "memory.%d.blend", b->layer);
    ntx_tensor zeros = ntx_scale(ntx_slice(states, 0, count), 0); /* a row for each token */
    ntx_tensor w = ntx_dropout(b, ntx_add(zeros, ntx_matrix(b, name, 1, count)));
    return ntx_sum(ntx_mul(states, ntx_softmax(w)), b->width);
}

static inline ntx_tensor transparent_decoder(ntx_block *b, ntx_tensor x) {
    ntx_tensor states = b->memory;
    for (b->layer = 0; b->layer < b->config->layers; b->layer++) {
        b->memory = transparent_blend(b, states);
        x = t5_layer(b, x);
    }
    return t5_final(b, x);
}

static inline ntx_tensor t5_transparent(ntx_block *b) {
    return t5_from(b, transparent_encoder, transparent_decoder, ntx_head);
}

static inline void transparent_initialize(const ntx_config *c, const ntx_param *p) {
    if (ntx_has_role(p, "blend")) zoo_draw_normal(c, p, 1 / sqrt(p->cols), HUGE_VAL);
    else study_initialize(c, p);
}

/* Each layer reads all states, so the work grows as the square of the depth. */
static inline const char *transparent_refuse(const ntx_config *c) {
    return c->layers > 128 ? "it takes at most 128 layers" : t5_refuse(c);
}

static const ntx_arch t5_transparent_arch = {
    .name = "t5-transparent",
    .network = t5_transparent,
    .defaults = "pos=t5",
    .equation = "the decoder reads a blend of all the encoder's layers",
    .paper = "Bapna et al. 2018",
    .refuse = transparent_refuse,
    T5_FIELDS,
    .settings = t5_settings,
    .initialize = transparent_initialize,
};

#endif
