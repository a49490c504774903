/* A program against all that release 1.2 added to the API. Later releases have to compile and pass
   it unchanged.  usage: api_1_2 */
#define NORMTX_API extern
#include "normtx.h"

#include <stdio.h>

#if NTX_VERSION < 10200
#error "this needs normtx 1.2"
#endif

/* ---- An op that takes each token alone: y = -x ---- */

static void negate(const ntx_call *c) {
    for (int i = 0; i < c->out.rows * c->out.cols; i++) c->out.value[i] = -c->in[0].value[i];
}

static void negate_backward(const ntx_call *c) {
    ntx_axpy(c->in[0].grad, -1, c->out.grad, c->out.rows * c->out.cols);
}

static ntx_tensor negated(ntx_tensor x) {
    static const ntx_op op = {.name = "negate", .forward = negate, .backward = negate_backward};
    return ntx_apply(&op, (ntx_args){.in = {x}, .by_tokens = 1});
}

/* ---- A placement with first values of its own ---- */

static ntx_tensor gated(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = negated(ntx_branch(b, ntx_norm(b, "in", x)));
    return ntx_add(x, ntx_mul(update, ntx_vector(b, "ramp", b->width, 0)));
}

static void start_as_ramps(const ntx_config *c, const ntx_param *p) {
    if (*p->role) return;
    for (int i = 0; i < p->cols; i++) p->value[i] = (ntx_real)(i + 1) / (ntx_real)c->width;
}

static const ntx_placement ramp = {.name = "ramp", .residual = gated, .initialize = start_as_ramps};

/* ---- An architecture from the Transformer's parts ---- */

static ntx_tensor network(ntx_block *b) {
    if (ntx_position_bias(b)) return NULL; /* there is none under RoPE */
    b->table = ntx_embedding_table(b, "words");
    return ntx_head(b, ntx_layers(b, ntx_embed(b, NTX_TOKENS)));
}

static const ntx_arch words = {.name = "words", .network = network, .older = ""};

static const ntx_placement *const placements[] = {&ramp, NULL};
static const ntx_arch *const archs[] = {&words, NULL};
static const ntx_catalog catalog = {.placements = placements, .archs = archs};

/* ---- A text of one's own ---- */

static int tokenizes(void) {
    int32_t tokens[] = {'b', 0x4E2D, 'a', 'b'};
    int32_t chars[4];
    ntx_text text = {.tokens = tokens, .length = 4, .chars = chars};
    return ntx_tokenize(&text, NULL, NULL) && text.vocab == 3 && tokens[1] == 2 && chars[0] == 'a';
}

/* ---- Batches of one's own ---- */

static ntx_batch next_batch(void *user, int round) {
    static const int32_t text[] = {0, 1, 2, 0, 1};
    ++*(int *)user;
    return (ntx_batch){.tokens = text, .targets = text + 1, .sequences = 1, .time = 2 + round};
}

int main(void) {
    ntx_error error = {""};
    ntx_config config = ntx_defaults("ramp", &catalog);
    ntx_set(&config, "arch=words vocab=3 context=4 layers=1 heads=1 width=4 accumulate=2", NULL);
    ntx_model *model = ntx_create(&config, &error);
    int fine = tokenizes() && model && ntx_param_named(model, "words.weight");
    fine = fine && ntx_param_named(model, "blocks.0.mlp.ramp")->value[1] == 0.5F;

    ntx_next_batch *next = next_batch;
    ntx_stats stats = {0};
    int calls = 0;
    fine = fine && ntx_train_with(model, next, &calls, &stats, &error);
    fine = fine && calls == 2 && stats.loss > 0 && ntx_about(model).step == 1;
    ntx_destroy(model);

    if (!fine) printf("FAIL  %s\n", error.message);
    printf("%d passed, %d failed\n", fine, !fine);
    return !fine;
}
