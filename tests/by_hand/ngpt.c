/* Lesson 10, opened to check.c.
   It compiles its own copy of the header, for the private ntx__ loops. */
#include "lesson.h"
#define main lesson_main
#include "../../examples/10_ngpt_by_hand.c" /* NOLINT(bugprone-suspicious-include) */
#include "calls.h"

static const lesson_array arrays[] = {
    {"embed.weight", AT(embed), 0},
    {"blocks.%d.attn.q.weight", BY_LAYER(q)},
    {"blocks.%d.attn.k.weight", BY_LAYER(k)},
    {"blocks.%d.attn.v.weight", BY_LAYER(v)},
    {"blocks.%d.attn.o.weight", BY_LAYER(o)},
    {"blocks.%d.attn.s_qk", BY_LAYER(s_qk)},
    {"blocks.%d.attn.alpha", BY_SUBLAYER(alpha, 0)},
    {"blocks.%d.mlp.gate.weight", BY_LAYER(gate)},
    {"blocks.%d.mlp.up.weight", BY_LAYER(up)},
    {"blocks.%d.mlp.down.weight", BY_LAYER(down)},
    {"blocks.%d.mlp.s_u", BY_LAYER(s_u)},
    {"blocks.%d.mlp.s_v", BY_LAYER(s_v)},
    {"blocks.%d.mlp.alpha", BY_SUBLAYER(alpha, 1)},
    {"head.weight", AT(head), 0},
    {"head.s_z", AT(s_z), 0},
    {NULL, 0, 0},
};

lesson lesson_start(int vocabulary) {
    lesson l = {"", "ngpt", arrays, (float *)&w, (float *)&dw};
    snprintf(l.settings, sizeof l.settings,
             "layers=%d heads=%d width=%d ff=%d context=%d batch=%d steps=%d lr=%g", LAYERS, HEADS,
             WIDTH, HIDDEN, TIME, BATCH, STEPS, PEAK_RATE);
    vocab = vocabulary;
    initialize();
    return l;
}
