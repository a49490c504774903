/* Lesson 9, opened to check.c. -DPLACEMENT chooses the placement, as in the lesson.
   It compiles its own copy of the header, for the private ntx__ loops. */
#include "lesson.h"
#define main lesson_main
#include "../../examples/09_transformer_by_hand.c" /* NOLINT(bugprone-suspicious-include) */
#include "calls.h"

static const lesson_array arrays[] = {
    {"embed.weight", AT(embed), 0},
    {"embed.norm.gain", AT(embed_gain), 0},
    {"blocks.%d.attn.q.weight", BY_LAYER(q)},
    {"blocks.%d.attn.k.weight", BY_LAYER(k)},
    {"blocks.%d.attn.v.weight", BY_LAYER(v)},
    {"blocks.%d.attn.o.weight", BY_LAYER(o)},
    {"blocks.%d.attn.in.gain", BY_SUBLAYER(in_gain, 0)},
    {"blocks.%d.attn.out.gain", BY_SUBLAYER(out_gain, 0)},
    {"blocks.%d.attn.sum.gain", BY_SUBLAYER(sum_gain, 0)},
    {"blocks.%d.mlp.gate.weight", BY_LAYER(gate)},
    {"blocks.%d.mlp.up.weight", BY_LAYER(up)},
    {"blocks.%d.mlp.down.weight", BY_LAYER(down)},
    {"blocks.%d.mlp.in.gain", BY_SUBLAYER(in_gain, 1)},
    {"blocks.%d.mlp.out.gain", BY_SUBLAYER(out_gain, 1)},
    {"blocks.%d.mlp.sum.gain", BY_SUBLAYER(sum_gain, 1)},
    {"final.gain", AT(final_gain), 0},
    {"head.weight", AT(head), 0},
    {NULL, 0, 0},
};

lesson lesson_start(int vocabulary) {
    static const char *const names[] = {[POST] = "post", [PRE] = "pre", [PERI] = "peri"};
    lesson l = {"", names[placement], arrays, (float *)&w, (float *)&dw};
    snprintf(l.settings, sizeof l.settings,
             "layers=%d heads=%d width=%d ff=%d context=%d batch=%d steps=%d warmup=%d lr=%g "
             "decays=*:%g init_std=0.15",
             LAYERS, HEADS, WIDTH, HIDDEN, TIME, BATCH, STEPS, WARMUP, PEAK_RATE, WEIGHT_DECAY);
    vocab = vocabulary;
    initialize();
    return l;
}
