/* Lesson 3. Where the norms go decides how the stream grows with depth.

       cc -O2 examples/03_depth.c -lm && ./a.out

   A Transformer carries each token, here a character, as a vector x: the residual stream. The
   stream starts as the token's embedding, and passes through a row of blocks, also called layers.
   Each block has two sublayers. A sublayer computes a branch F(x) and adds it to the stream. F is
   attention in the first, and a small network called the MLP in the second.

   A placement says where the norms N go in a sublayer:

       Post-LN:  x <- N(x + F(x))       the stream itself is normalized
       Pre-LN:   x <- x + F(N(x))       only what the branch reads
       Peri-LN:  x <- x + N(F(N(x)))    what it reads, and what it writes

   We measure the root mean square of x after each block of an untrained model, and then again with
   weights four times as large, as training might make them. */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEED = 1, LAYERS = 12, WIDTH = 64, TIME = 32, PLACEMENTS = 3 };

static ntx_error error; /* a call that fails returns 0 or NULL, and leaves the cause here */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

typedef struct profile {
    double mean_square[LAYERS]; /* of the stream's entries, after each block */
} profile;

/* ntx_probe calls this with each thing it measures. We keep mean(x^2) = variance + mean^2, at the
   places where a block ends. */
static void keep(void *user, const char *place, const char *quantity, double value) {
    profile *p = user;
    for (int layer = 0; layer < LAYERS; layer++) {
        char name[32];
        snprintf(name, sizeof name, "blocks.%d.mlp", layer);
        if (strcmp(place, name) != 0) continue;
        if (strcmp(quantity, "variance") == 0) p->mean_square[layer] += value;
        if (strcmp(quantity, "mean") == 0) p->mean_square[layer] += value * value;
    }
}

static profile measure(const ntx_text *text, const char *placement, double init_std) {
    ntx_config config = ntx_defaults(placement, NULL);
    config.vocab = text->vocab;
    config.layers = LAYERS;
    config.width = WIDTH;
    config.init_std = init_std;
    config.seed = SEED;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);

    /* One sequence, the start of the text. Each token's target is the next token. */
    const ntx_batch batch = {
        .tokens = text->tokens, .targets = text->tokens + 1, .sequences = 1, .time = TIME};
    profile p = {{0}};
    require(ntx_probe(model, &batch, keep, &p, &error));
    ntx_destroy(model);
    return p;
}

int main(void) {
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);

    const char *const placements[PLACEMENTS] = {"post", "pre", "peri"};
    const double usual_std = 1 / sqrt(WIDTH); /* at which W x is as large as x */
    profile usual[PLACEMENTS];
    profile large[PLACEMENTS];
    for (int i = 0; i < PLACEMENTS; i++) {
        usual[i] = measure(text, placements[i], usual_std);
        large[i] = measure(text, placements[i], 4 * usual_std);
    }

    printf("The root mean square of the stream after block l\n\n");
    printf("%2s %24s   %24s\n", "", "usual weights", "weights times 4");
    printf("%2s %8s%8s%8s   %8s%8s%8s   %s\n", "l", "post", "pre", "peri", "post", "pre", "peri",
           "sqrt(2l + 1)");
    for (int layer = 0; layer < LAYERS; layer++) {
        printf("%2d ", layer + 1);
        for (int i = 0; i < PLACEMENTS; i++) printf("%8.2f", sqrt(usual[i].mean_square[layer]));
        printf("   ");
        for (int i = 0; i < PLACEMENTS; i++) printf("%8.2f", sqrt(large[i].mean_square[layer]));
        printf("   %8.2f\n", sqrt(2 * (layer + 1) + 1));
    }

    printf("\nPost-LN stays at 1. Peri-LN adds up 2l + 1 vectors of size 1: the embedding, and\n"
           "two for each block. They point in unrelated directions, so their squares add, and the\n"
           "sum has size sqrt(2l + 1). Only Pre-LN's stream grows when its weights do.\n");
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Weights 4 times as large make Pre-LN's stream far more than 4 times as large. Why? The MLP is
      down(swish(gate x) * up x). Set config.act = "relu", which has no gate, and predict again.
   2. In `keep`, print the quantity "angle": how many degrees each block's MLP turns the stream.
      Under which placement do the last blocks matter as much as the first? */
