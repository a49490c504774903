/* The Universal Transformer as an encoder-decoder. Each stack is that of universal.h, with halting,
   as Narang et al.'s paper describes it. Their configuration file, which `study` follows, has no
   halting and no position signal, and gates each sublayer:

       y = F(N(x))
       u, r = sigmoid(W [N(x); N(y)])          c = sigmoid(W_c [N(r * x); N(y)])
       x <- x + (1 - u) * y + u * c

   There the block runs 2 + 24 + 2 times, and the 24 first add a step vector that starts at N(0, 1).
   Here `layers` counts all passes, and a fourteenth of them at each end, or one, add nothing. */
#ifndef ZOO_T5_UNIVERSAL_H
#define ZOO_T5_UNIVERSAL_H

#include "t5.h"
#include "universal.h"

/* sigmoid(W [x; y]) */
static inline ntx_tensor universal_gate(ntx_block *b, const char *name, ntx_tensor x,
                                        ntx_tensor y) {
    return ntx_activate(ntx_linear(b, name, ntx_concat(x, y), b->width), "sigmoid");
}

/* In place of Pre-LN's residual */
static inline ntx_tensor universal_gated_residual(ntx_block *b, ntx_tensor x) {
    ntx_tensor normed_x = ntx_norm(b, "in", x);
    ntx_tensor y = ntx_branch(b, normed_x);
    ntx_tensor normed_y = ntx_norm(b, "out", y);
    ntx_tensor u = universal_gate(b, "update", normed_x, normed_y);
    ntx_tensor r = universal_gate(b, "reset", normed_x, normed_y);
    ntx_tensor c = universal_gate(b, "candidate", ntx_norm(b, "kept", ntx_mul(r, x)), normed_y);
    ntx_tensor towards_c = ntx_mul(u, ntx_add(c, ntx_scale(y, -1)));
    return ntx_add(x, ntx_add(y, towards_c));
}

static inline ntx_tensor universal_gated_stack(ntx_block *b, ntx_tensor x) {
    const int passes = b->config->layers;
    const int at_each_end = passes < 28 ? 1 : passes / 14;
    ntx_placement gated = *b->placement;
    gated.residual = universal_gated_residual;
    ntx_block inner = *b;
    inner.placement = &gated;
    for (inner.layer = 0; inner.layer < passes; inner.layer++) {
        const int is_inner = inner.layer >= at_each_end && inner.layer < passes - at_each_end;
        x = t5_layer(&inner, is_inner ? universal_signal(&inner, x) : x);
    }
    return t5_final(b, x);
}

static inline ntx_tensor universal_stack(ntx_block *b, ntx_tensor x) {
    if (zoo_is_study(b->config)) return universal_gated_stack(b, x);
    return t5_final(b, universal_steps(b, x, t5_layer));
}

static inline ntx_tensor t5_universal(ntx_block *b) {
    return t5_from(b, universal_stack, universal_stack, ntx_head);
}

static inline void t5_universal_initialize(const ntx_config *c, const ntx_param *p) {
    if (zoo_is_study(c) && strstr(p->name, "step.")) zoo_draw_normal(c, p, 1, HUGE_VAL);
    else study_initialize(c, p);
}

static inline const char *t5_universal_refuse(const ntx_config *c) {
    if (zoo_is_study(c) && strcmp(c->placement, "pre") != 0)
        return "study's gates are built on placement pre";
    return universal_refuse(c) ? universal_refuse(c) : t5_refuse(c);
}

static const ntx_arch t5_universal_arch = {
    .name = "t5-universal",
    .network = t5_universal,
    .defaults = "pos=t5 share=1",
    .equation = "one block in each stack, repeated",
    .paper = "Dehghani et al. 2018",
    .refuse = t5_universal_refuse,
    T5_FIELDS,
    .settings = t5_settings,
    .initialize = t5_universal_initialize,
};

#endif
