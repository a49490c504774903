/* T5 (Raffel et al. 2020), Narang et al.'s baseline: an encoder-decoder with relative position
   biases, which learns to restore the spans that spans.h cuts from a text.

       memory = N(Encoder(A source))       each layer: attention both ways, MLP
       h      = N(Decoder(B tokens))       each layer: causal attention, attention to memory, MLP
       logits = C h

   `tie` makes C the same matrix as B, and A is B unless `source_table` is set. An architecture that
   has this network brings its own `attention` or `mlp` to both stacks, but attention to the memory
   stays the usual one. */
#ifndef ZOO_T5_H
#define ZOO_T5_H

#include "needs.h"
#include "positions.h"
#include "spans.h"

/* ---- Branches ---- */

static inline const ntx_arch *t5_arch_of(const ntx_block *b) {
    return ntx_find_arch(b->config->catalog, b->config->arch);
}

static inline ntx_tensor t5_attention(ntx_block *b, ntx_tensor x) {
    ntx_function *own = t5_arch_of(b)->attention;
    return study_without_biases(b, own && !b->memory ? own : zoo_attention, x);
}

static inline ntx_tensor t5_mlp(ntx_block *b, ntx_tensor x) {
    ntx_function *own = t5_arch_of(b)->mlp;
    return study_mlp(b, own ? own : ntx_mlp, x);
}

/* ---- Layers and stacks. Those of the decoder are the ones that have b->memory. ---- */

/* A sublayer that does not read the memory */
static inline ntx_tensor t5_sublayer(ntx_block *b, const char *name, ntx_tensor x,
                                     ntx_function *f) {
    ntx_tensor memory = b->memory;
    b->memory = NULL;
    x = ntx_sublayer(b, name, x, f);
    b->memory = memory;
    return x;
}

static inline ntx_tensor t5_attention_sublayers(ntx_block *b, ntx_tensor x, ntx_function *f) {
    x = t5_sublayer(b, "attn", x, f);
    return b->memory ? ntx_sublayer(b, "cross", x, f) : x;
}

static inline ntx_tensor t5_layer(ntx_block *b, ntx_tensor x) {
    x = t5_attention_sublayers(b, x, t5_attention);
    return t5_sublayer(b, "mlp", x, t5_mlp);
}

/* The end of either stack */
static inline ntx_tensor t5_final(ntx_block *b, ntx_tensor x) {
    return study_dropout(b, ntx_final(b, x));
}

static inline ntx_tensor t5_stack(ntx_block *b, ntx_tensor x) {
    for (b->layer = 0; b->layer < b->config->layers; b->layer++) x = t5_layer(b, x);
    return t5_final(b, x);
}

/* ---- The network ---- */

/* One side, from its tokens to its last state. `share` is the setting that gives it one block. */
static inline ntx_tensor t5_side(ntx_block *b, int sequence, const char *share,
                                 ntx_function *stack) {
    ntx_config config = *b->config;
    if (zoo_setting(&config, share)) config.share = 1;

    /* ntx_embed enlarges a table that meets sinusoids, and the study's is large already. */
    ntx_tensor table = b->table;
    if (zoo_is_study(&config) && strcmp(config.pos, "sinusoidal") == 0)
        b->table = ntx_scale(table ? table : ntx_embedding_table(b, "/embed"), 1 / sqrt(b->width));
    ntx_tensor x = ntx_embed(b, sequence);
    b->table = table;
    return zoo_under(b, &config, stack, x);
}

/* The network from its three parts, of which a variant changes some */
static inline ntx_tensor t5_from(ntx_block *b, ntx_function *encoder, ntx_function *decoder,
                                 ntx_function *head) {
    const ntx_config *c = b->config;
    ntx_block source = ntx_scope(b, "encoder");
    source.bidirectional = 1;
    if (zoo_setting(c, "source_table")) source.table = ntx_embedding_table(&source, "embed");
    b->memory = t5_side(&source, NTX_SOURCE, "share_encoder", encoder);
    ntx_tensor h = t5_side(b, NTX_TOKENS, "share_decoder", decoder);
    b->memory = NULL;
    if (!zoo_is_study(c)) return head(b, h);

    ntx_tensor logits = head(b, c->tie ? ntx_scale(h, 1 / sqrt(b->width)) : h);
    study_add_logit_loss(logits);
    return logits;
}

static inline ntx_tensor t5(ntx_block *b) {
    return t5_from(b, t5_stack, t5_stack, ntx_head);
}

/* ---- What every t5 declares ---- */

static inline const char *t5_refuse(const ntx_config *c) {
    if (c->context < 6) return "a span and its sentinels need a context of at least 6";
    if (zoo_is_study(c) && strcmp(c->placement, "ngpt") == 0)
        return "study's biases and scales would move it off ngpt's sphere";
    if (zoo_setting(c, "bias_per_layer") && strcmp(c->pos, "t5") != 0)
        return "bias_per_layer needs pos t5";
    return c->vocab > T5_SENTINELS ? NULL : "its vocab must include 16 sentinels";
}

/* clang-format off */
#define T5_SETTINGS                                                                                \
    {"study", 0, 0, 1, "t5: the form in Narang et al.'s configuration files", 1},                  \
    {"old_form", 0, 0, 1, "t5: as in release 1.1.0, whose checkpoints set this", 1},               \
    {"source_table", 0, 0, 1, "t5: the encoder has an embedding of its own", 1},                   \
    {"share_encoder", 0, 0, 1, "t5: the encoder's layers use one block's parameters", 1},          \
    {"share_decoder", 0, 0, 1, "t5: the decoder's layers use one block's parameters", 1},          \
    {"bias_per_layer", 0, 0, 1, "t5: each layer has its own relative bias", 1},                    \
    {"shaw", 0, 0, 1, "t5: Shaw's relative positions, beside those of pos", 1}
/* clang-format on */

static const ntx_setting t5_settings[] = {T5_SETTINGS, {0}};

/* The fields of ntx_arch that are the same in all of them */
#define T5_FIELDS .example = t5_corrupt, .older = "old_form=1"

static const ntx_arch t5_arch = {
    .name = "t5",
    .network = t5,
    .defaults = "pos=t5",
    .equation = "an encoder-decoder that fills in blanks",
    .paper = "Raffel et al. 2020",
    .refuse = t5_refuse,
    T5_FIELDS,
    .settings = t5_settings,
    .initialize = study_initialize,
};

#define T5_NEEDS                                                                                   \
    .extra_tokens = T5_SENTINELS, .add_tokens = t5_add_sentinels, .blank = '_', .fill = t5_fill

static const zoo_needs t5_needs = {.arch = "t5", T5_NEEDS};

#endif
