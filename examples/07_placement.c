/* Lesson 7. A placement of your own is one function, and the first test is whether it is new.

       cc -O2 examples/07_placement.c -lm && ./a.out

   Peri-LN's stream is a sum of k unrelated vectors of size 1, so its size is sqrt(k) (lesson 3).
   Here is an idea: take a weighted sum of the stream and the update, so that the size stays 1. That
   is like Post-LN, but with no norm in the gradient's way. When the update is the k-th vector:

       x <- sqrt(1 - w) x + sqrt(w) N(F(N(x))),   w = 1 / k

   We write that, and train it beside Peri-LN from the same weights on the same batches. */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 1, STEPS = 100, LAYERS = 4, TIME = 32 };

/* The placement. It runs once for each sublayer, when the model is created, and computes nothing:
   each call only records an operation. The library replays those forwards and backwards, so there
   is no backward pass to write. "in" and "out" name the two norms' gains. */
static ntx_tensor averaged(ntx_block *b, ntx_tensor x) {
    const int k = 2 * b->layer + b->is_mlp + 2; /* the embedding, earlier updates, and this one */
    const double w = 1.0 / k;
    ntx_tensor update = ntx_norm(b, "out", ntx_branch(b, ntx_norm(b, "in", x)));
    return ntx_add(ntx_scale(x, sqrt(1 - w)), ntx_scale(update, sqrt(w)));
}

/* Its name, and the norms outside the sublayers, which are Peri-LN's. */
static const ntx_placement averaged_placement = {
    .name = "averaged", .residual = averaged, .norm_at = NTX_EMBEDDING | NTX_FINAL};

/* A catalog adds your placements to the built-in ones. */
static const ntx_placement *const placements[] = {&averaged_placement, NULL};
static const ntx_catalog catalog = {.placements = placements};

static ntx_error error; /* a call that fails returns 0 or NULL, and leaves the cause here */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static ntx_model *create(const ntx_text *text, const char *placement) {
    ntx_config config = ntx_defaults(placement, &catalog);
    require(ntx_set(&config, "heads=2 width=32 init_std=0.1 batch=4 lr=0.003 warmup=10", &error));
    config.vocab = text->vocab;
    config.context = TIME;
    config.layers = LAYERS;
    config.steps = STEPS;
    config.seed = SEED;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);
    return model;
}

/* Prints the loss on the start of the text, and the root mean square of the last state. */
static void print_measures(ntx_model *model, const ntx_text *text) {
    const ntx_batch batch = {
        .tokens = text->tokens, .targets = text->tokens + 1, .sequences = 1, .time = TIME};
    ntx_stats stats;
    require(ntx_forward(model, &batch, 0, &stats, &error));

    char last[32];
    snprintf(last, sizeof last, "blocks.%d.mlp", LAYERS - 1);
    ntx_activation x;
    require(ntx_read_activation(model, last, 0, &x, &error));
    const int n = x.rows * x.cols;
    printf("   %8.4f %8.3f", stats.loss, sqrt((double)ntx_dot(x.value, x.value, n) / n));
}

int main(void) {
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);
    ntx_model *peri = create(text, "peri");
    ntx_model *ours = create(text, "averaged");

    printf("%4s   %17s   %17s\n", "", "peri", "averaged");
    printf("%4s   %8s %8s   %8s %8s\n", "step", "loss", "stream", "loss", "stream");
    for (int step = 1; step <= STEPS; step++) {
        require(ntx_train(peri, text->tokens, text->length, NULL, &error));
        require(ntx_train(ours, text->tokens, text->length, NULL, &error));
        if (step % 20 != 0) continue;
        printf("%4d", step);
        print_measures(peri, text);
        print_measures(ours, text);
        printf("\n");
    }

    printf(
        "\nThe stream is smaller, as planned, but the loss is Peri-LN's. Our stream is Peri-LN's\n"
        "divided by sqrt(k). Only norms read it, and they ignore scale, so the model is the "
        "same.\n");
    ntx_destroy(ours);
    ntx_destroy(peri);
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Make w a constant, such as 0.2. Now older updates fade, and the model is a different one. Is
      it better? One seed at one rate cannot say: build/compare sweeps both, and
      examples/my_placement.c shows how to give it your placement.
   2. Let the model learn how much of each update to take: multiply the update, with ntx_mul, by
      ntx_vector(b, "share", 1, 0.1), a parameter of one number that starts at 0.1. */
