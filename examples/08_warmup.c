/* Lesson 8. At a high learning rate Post-LN needs warm-up: it cannot recover from a bad start.

       cc -O2 examples/08_warmup.c -lm && ./a.out

   Warm-up means raising the learning rate slowly from 0 over the first steps. Without it, AdamW's
   first step moves every weight by the whole learning rate, here 0.03, which is more than the
   weight's own size of about 0.02. The quickest thing to learn is which characters are common, and
   such steps teach every branch F to add one large vector that says so, whatever the token.

       Post-LN:  x <- N(x + F(x))
       Pre-LN:   x <- x + F(N(x))

   Under Post-LN the norm then divides by the size of that large sum. Forwards, this shrinks what is
   left of the token. Backwards, it shrinks the gradient by the same factor (lesson 2), and it does
   so again in every sublayer. Pre-LN has no norm on the path from one x to the next.

   We train three models, and watch the gradient that reaches each of their eight blocks. */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEED = 1, STEPS = 300, LAYERS = 8, WIDTH = 32, SEQUENCES = 8, TIME = 32 };

static ntx_error error; /* a call that fails returns 0 or NULL, and leaves the cause here */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

/* ntx_probe calls this with each thing it measures. We keep the length of the gradient with respect
   to the stream, at the places where a block ends. */
static void keep_gradient(void *user, const char *place, const char *quantity, double value) {
    double *gradient = user; /* [LAYERS] */
    if (strcmp(quantity, "stream_grad") != 0) return;
    for (int layer = 0; layer < LAYERS; layer++) {
        char name[32];
        snprintf(name, sizeof name, "blocks.%d.mlp", layer);
        if (strcmp(place, name) == 0) gradient[layer] = value;
    }
}

static double cosine(const ntx_real *a, const ntx_real *b) {
    return ntx_dot(a, b, WIDTH) / sqrt((double)ntx_dot(a, a, WIDTH) * ntx_dot(b, b, WIDTH));
}

/* The mean cosine between the last states of two tokens. At 1 they all point the same way, so the
   model predicts the same thing after every character. */
static double likeness(ntx_model *model) {
    ntx_activation x; /* [TIME, WIDTH], of the first sequence */
    require(ntx_read_activation(model, "final", 0, &x, &error));
    double sum = 0;
    for (int i = 0; i < TIME; i++)
        for (int j = 0; j < i; j++) sum += cosine(x.value + i * WIDTH, x.value + j * WIDTH);
    return sum / (TIME * (TIME - 1) / 2.0);
}

/* Measures the model on the start of the text. */
static void print_row(ntx_model *model, const ntx_text *text, int step) {
    const ntx_batch batch = {
        .tokens = text->tokens, .targets = text->tokens + 1, .sequences = SEQUENCES, .time = TIME};
    ntx_stats stats;
    require(ntx_forward(model, &batch, 0, &stats, &error));
    printf("%4d %6.2f %9.2f  ", step, stats.loss, likeness(model));

    double gradient[LAYERS] = {0};
    require(ntx_probe(model, &batch, keep_gradient, gradient, &error));
    for (int layer = 0; layer < LAYERS; layer++) printf(" %6.0e", gradient[layer]);
    printf("\n");
}

static void train(const ntx_text *text, const char *placement, int warmup) {
    ntx_config config = ntx_defaults(placement, NULL);
    config.vocab = text->vocab;
    config.context = TIME;
    config.layers = LAYERS;
    config.heads = 2;
    config.width = WIDTH;
    config.batch = SEQUENCES;
    config.steps = STEPS;
    config.lr = 0.03;
    config.warmup = warmup;
    config.seed = SEED;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);

    printf("%s, with %d steps of warm-up\n", placement, warmup);
    printf("step   loss  likeness    the gradient that reaches block 1, 2, ... %d\n", LAYERS);
    print_row(model, text, 0);
    for (int step = 1; step <= STEPS; step++) {
        require(ntx_train(model, text->tokens, text->length, NULL, &error));
        if (step == 5 || step == 20 || step % 100 == 0) print_row(model, text, step);
    }
    printf("\n");
    ntx_destroy(model);
}

int main(void) {
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);

    train(text, "post", 0);
    train(text, "post", 100);
    train(text, "pre", 0);

    printf("At the start the gradient reaches every block. Without warm-up, Post-LN's tokens soon\n"
           "become alike, and the gradient dies before it gets to the blocks that could tell them\n"
           "apart. The loss stays near 3.1, which the characters' frequencies alone would give:\n"
           "the model has collapsed. Warm-up prevents that. Pre-LN's tokens become alike too, but\n"
           "its gradient still reaches every block, and so it recovers.\n");
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Is the branches' result really that large? In print_row, read the activation
      "blocks.3.mlp.branch", and print its root mean square. The stream's is about 1.
   2. Warm-up is not the only cure. Leave it out, and lower the learning rate until Post-LN learns.
   3. Set config.init_std to 0.18, at which W x is as large as x from the start. What happens to the
      gradients at step 0, and does warm-up still save Post-LN? */
