/* The zoo's attentions, MLPs and heads inside t5, as Narang et al. ran them. */
#ifndef ZOO_T5_VARIANTS_H
#define ZOO_T5_VARIANTS_H

#include "convolution.h"
#include "experts.h"
#include "mos.h"
#include "pkm.h"
#include "synthesizer.h"
#include "t5.h"

static inline ntx_tensor t5_mos(ntx_block *b) {
    return t5_from(b, t5_stack, t5_stack, mixture_head);
}

/* The fields that they all have */
#define T5_VARIANT(of)                                                                             \
    .name = "t5-" of, .equation = of " inside t5", .paper = "Narang et al. 2021",                  \
    .defaults = "pos=t5", .refuse = t5_refuse, T5_FIELDS, .settings = t5_settings

/* One with another attention */
#define T5_ATTENTION(of, f)                                                                        \
    T5_VARIANT(of), .network = t5, .attention = (f), .initialize = study_initialize

static const ntx_arch t5_synth_dense_arch = {T5_ATTENTION("synth-dense", synth_dense)};
static const ntx_arch t5_synth_random_arch = {T5_ATTENTION("synth-random", synth_random)};
static const ntx_arch t5_synth_factorized_arch = {
    T5_ATTENTION("synth-factorized", synth_factorized)};
static const ntx_arch t5_synth_plus_arch = {T5_ATTENTION("synth-plus", synth_plus)};
static const ntx_arch t5_synth_plus_alpha_arch = {
    T5_ATTENTION("synth-plus-alpha", synth_plus_alpha)};
static const ntx_arch t5_synth_random_plus_arch = {
    T5_ATTENTION("synth-random-plus", synth_random_plus)};
static const ntx_arch t5_synth_random_plus_alpha_arch = {
    T5_ATTENTION("synth-random-plus-alpha", synth_random_plus_alpha)};
static const ntx_arch t5_lightconv_arch = {T5_ATTENTION("lightconv", lightconv)};
static const ntx_arch t5_dynconv_arch = {T5_ATTENTION("dynconv", dynconv)};

static const ntx_arch t5_switch_arch = {T5_VARIANT("switch"), .network = t5, .mlp = top_one,
                                        .initialize = experts_initialize};
static const ntx_arch t5_moe_arch = {T5_VARIANT("moe"), .network = t5, .mlp = top_two,
                                     .initialize = experts_initialize};
static const ntx_arch t5_pkm_arch = {T5_VARIANT("pkm"), .network = t5, .mlp = memory_or_mlp,
                                     .initialize = study_initialize};
static const ntx_arch t5_mos_arch = {T5_VARIANT("mos"), .network = t5_mos,
                                     .initialize = study_initialize};

#endif
