/* Lesson 5. nGPT learns by turning its vectors, never by stretching them.

       cc -O2 examples/05_sphere.c -lm && ./a.out

   nGPT (Loshchilov et al. 2024) has no LayerNorm or RMSNorm. It gives length 1 to each token's
   stream, which it calls the state h, and to every vector of weights that meets the stream. All of
   them then lie on the unit sphere. With U(v) = v / |v|:

       the state, in each sublayer:    h <- U(h + alpha * (U(F(h)) - h))
       a weight vector, in each step:  w <- U(w - the optimizer's step)

   So the branch F proposes a point on the sphere, and the learned alpha says how far to move to it.

   A matrix has a row for each output and a column for each input. The weight vectors are therefore
   the rows of a matrix that reads the stream, such as the MLP's `up`, and the columns of one that
   writes to it, such as `down`. We train nGPT and Pre-LN, and print the shortest and the longest
   vector of each kind. */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 1, STEPS = 100, WIDTH = 32, TIME = 32 };

static ntx_error error; /* a call that fails returns 0 or NULL, and leaves the cause here */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

/* The shortest and longest of `count` vectors. Entry j of vector i is at[i * apart + j * step]. */
static void print_lengths(const ntx_real *at, int count, int apart, int step) {
    double shortest = INFINITY;
    double longest = 0;
    for (int i = 0; i < count; i++) {
        double squares = 0;
        for (int j = 0; j < WIDTH; j++) squares += pow(at[i * apart + j * step], 2);
        shortest = fmin(shortest, sqrt(squares));
        longest = fmax(longest, sqrt(squares));
    }
    printf("   %6.3f %6.3f", shortest, longest);
}

static void print_row(ntx_model *model, const ntx_text *text) {
    const ntx_batch batch = {
        .tokens = text->tokens, .targets = text->tokens + 1, .sequences = 1, .time = TIME};
    ntx_stats stats;
    require(ntx_forward(model, &batch, 0, &stats, &error));

    ntx_activation state; /* [TIME, WIDTH]: each token's stream after the last sublayer */
    require(ntx_read_activation(model, "blocks.1.mlp", 0, &state, &error));
    const ntx_param *up = ntx_param_named(model, "blocks.1.mlp.up.weight");     /* [ff, WIDTH] */
    const ntx_param *down = ntx_param_named(model, "blocks.1.mlp.down.weight"); /* [WIDTH, ff] */

    const ntx_info info = ntx_about(model);
    printf("%-5s %4d %6.3f", info.config->placement, info.step, stats.loss);
    print_lengths(state.value, state.rows, WIDTH, 1);
    print_lengths(up->value, up->rows, WIDTH, 1);
    print_lengths(down->value, down->cols, 1, down->cols);
    printf("\n");
}

static void train(const ntx_text *text, const char *placement) {
    ntx_config config = ntx_defaults(placement, NULL);
    require(ntx_set(&config, "layers=2 heads=2 batch=8 lr=0.01 warmup=0 weight_decay=0", &error));
    config.vocab = text->vocab;
    config.context = TIME;
    config.width = WIDTH;
    config.steps = STEPS;
    config.seed = SEED;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);

    print_row(model, text);
    for (int step = 1; step <= STEPS; step++) {
        require(ntx_train(model, text->tokens, text->length, NULL, &error));
        if (step % 25 == 0) print_row(model, text);
    }
    printf("\n");
    ntx_destroy(model);
}

int main(void) {
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);

    printf("The lengths of the shortest and the longest vector\n\n");
    printf("%10s %6s %15s %15s %15s\n", "step", "loss", "states", "rows of up", "columns of down");
    train(text, "pre");
    train(text, "ngpt");

    printf("Both learn. Pre-LN's vectors grow and drift apart in length; nGPT's all stay at 1.\n");
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Is nGPT's `up` moving at all? Copy its first row at step 0, and print the dot product with
      that copy: the cosine of the angle it has turned.
   2. A logit is the model's score for one possible next character. With unit vectors it is a
      cosine, times a learned scale s_z. Add "s_z_form=fixed" to the settings, so that s_z stays
      at 1. The loss can now never fall below ln(1 + (vocab - 1) e^-2). Why? Then add "s_z_init=8",
      which fixes it at 8. */
