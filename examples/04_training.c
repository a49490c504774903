/* Lesson 4. Training is three calls in a loop: forward, backward, update.

       cc -O2 examples/04_training.c -lm && ./a.out

   The model reads characters and gives each possible next one a probability. Its loss is the mean
   of -ln(the probability it gave to the true one), so lower is better. We measure it on held-out
   text, which the model has not trained on.

   A loss means little alone, so we compare it with a bigram model: a table of which character
   follows which. To beat that, a model has to look further back than one character.

   Later lessons call ntx_train, which does all of this lesson's train_step in one call. */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 1, STEPS = 300, WARMUP = 20, SEQUENCES = 8, TIME = 32 };

enum { HELD_OUT = 4096, MOST_CHARACTERS = 256 };

static ntx_error error; /* a call that fails returns 0 or NULL, and leaves the cause here */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

/* The learning rate rises for WARMUP steps, and then falls in a line towards 0. */
static double learning_rate(int step) {
    const double peak = 0.01;
    if (step < WARMUP) return peak * (step + 1) / WARMUP;
    return peak * (STEPS - step) / (STEPS - WARMUP);
}

static void train_step(ntx_model *model, const int32_t *text, size_t length, int step) {
    /* A batch: random windows of the text. Each token's target is the token after it. */
    int32_t tokens[SEQUENCES * TIME];
    int32_t targets[SEQUENCES * TIME];
    for (int s = 0; s < SEQUENCES; s++) {
        const double uniform = ntx_random(SEED, (uint64_t)step * SEQUENCES + (uint64_t)s);
        const int32_t *window = text + (size_t)(uniform * (double)(length - TIME));
        for (int t = 0; t < TIME; t++) {
            tokens[s * TIME + t] = window[t];
            targets[s * TIME + t] = window[t + 1];
        }
    }
    const ntx_batch batch = {
        .tokens = tokens, .targets = targets, .sequences = SEQUENCES, .time = TIME};

    /* Forward: the loss. The 1 means training, so what the backward pass needs is kept. */
    require(ntx_forward(model, &batch, 1, NULL, &error));
    /* Backward: the gradient of that loss with respect to every weight. */
    require(ntx_backward(model, &error));
    /* Update: shorten the gradient if it is very long, let the optimizer, AdamW, move each weight
       against it, and set it to 0 for the next step. */
    require(ntx_update(model, learning_rate(step), NULL, &error));
}

/* The loss of a bigram that is counted on the first `split` tokens and tested on the rest. Every
   count starts at 1, so that no pair is impossible. */
static double bigram_loss(const ntx_text *text, size_t split) {
    static int pairs[MOST_CHARACTERS][MOST_CHARACTERS]; /* how often a is followed by b */
    static int singles[MOST_CHARACTERS];                /* and by anything */
    const int32_t *token = text->tokens;
    for (size_t i = 1; i < split; i++) {
        pairs[token[i - 1]][token[i]]++;
        singles[token[i - 1]]++;
    }

    double sum = 0;
    for (size_t i = split; i < text->length; i++)
        sum -= log((pairs[token[i - 1]][token[i]] + 1.0) / (singles[token[i - 1]] + text->vocab));
    return sum / (double)(text->length - split);
}

static void print_bar(double loss) {
    printf(" %6.3f  ", loss);
    for (int i = 0; i < 60 && i < 12 * loss; i++) putchar('#');
    putchar('\n');
}

int main(void) {
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);
    if (text->length < 2 * (size_t)HELD_OUT || text->vocab > MOST_CHARACTERS) {
        fprintf(stderr, "the text needs %d characters or more, of at most %d kinds\n", 2 * HELD_OUT,
                MOST_CHARACTERS);
        return 1;
    }
    const size_t split = text->length - HELD_OUT; /* the model never trains on what follows */

    ntx_config config = ntx_defaults("peri", NULL);
    config.vocab = text->vocab;
    config.context = TIME;
    config.layers = 2;
    config.heads = 2;
    config.width = 32;
    config.seed = SEED;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);

    printf("The loss on held-out text\n\n%-8s", "guessing");
    print_bar(log(text->vocab));
    printf("%-8s", "bigram");
    print_bar(bigram_loss(text, split));
    printf("\n");

    for (int step = 0; step <= STEPS; step++) {
        if (step % 30 == 0) {
            double loss;
            require(ntx_evaluate(model, text->tokens + split, HELD_OUT, 0, &loss, &error));
            printf("step %3d", step);
            print_bar(loss);
        }
        if (step < STEPS) train_step(model, text->tokens, split, step);
    }

    printf("\nThe model starts by guessing, and ends far below the bigram.\n");
    ntx_destroy(model);
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Set TIME to 1 and SEQUENCES to 256, so that the model sees one character. Where does it end?
   2. Make each target window[t], the token itself. Training is now easy. Why is the loss on
      held-out text worse than guessing?
   3. Halve SEQUENCES, and call ntx_update only after every second batch. The gradients of the two
      add up, which is how a large batch fits in a small memory. Does the result change? */
