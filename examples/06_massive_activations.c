/* Lesson 6. At a high learning rate Pre-LN's stream becomes massive, and Peri-LN's does not.

       cc -O2 examples/06_massive_activations.c -lm && ./a.out

   Under Pre-LN, everything that reads the stream begins with a norm, and a norm ignores scale
   (lesson 1). So if the whole stream grows, the loss does not notice, and its gradient does not
   push back. Large steps make the weights grow, and the stream grows much faster (lesson 3).
   Peri-LN (Kim et al. 2025) has a second norm, which limits what each branch adds:

       Pre-LN:   x <- x + F(N(x))
       Peri-LN:  x <- x + N(F(N(x)))

   We train both at four learning rates (lr), and find the largest entry anywhere in the stream. It
   matters because large models often run in FP16, a 16-bit float with no number above 65504. */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEED = 1, STEPS = 60, TIME = 32, RATES = 4 };

static ntx_error error; /* a call that fails returns 0 or NULL, and leaves the cause here */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

/* ntx_probe reports a "largest" for the stream after each sublayer. We keep the largest of them. */
static void keep_largest(void *user, const char *place, const char *quantity, double value) {
    double *largest = user;
    (void)place;
    if (strcmp(quantity, "largest") == 0) *largest = fmax(*largest, value);
}

static double largest_after_training(const ntx_text *text, const char *placement, double lr) {
    ntx_config config = ntx_defaults(placement, NULL);
    require(ntx_set(&config, "layers=4 heads=2 width=32 batch=4 warmup=0", &error));
    config.vocab = text->vocab;
    config.context = TIME;
    config.steps = STEPS;
    config.lr = lr;
    config.seed = SEED;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);

    for (int step = 0; step < STEPS; step++)
        require(ntx_train(model, text->tokens, text->length, NULL, &error));

    const ntx_batch batch = {
        .tokens = text->tokens, .targets = text->tokens + 1, .sequences = 1, .time = TIME};
    double largest = 0;
    require(ntx_probe(model, &batch, keep_largest, &largest, &error));
    ntx_destroy(model);
    return largest;
}

/* Eight marks for each factor of ten, from 0.1 */
static void print_bar(double size) {
    printf(" %10.1f  ", size);
    for (int i = 0; i < 70 && i < 8 * log10(size / 0.1); i++) putchar('#');
    putchar('\n');
}

int main(void) {
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);

    const char *const placements[] = {"pre", "peri"};
    const double rates[RATES] = {0.01, 0.03, 0.1, 0.3};
    printf("The largest entry of the stream after %d steps, on a logarithmic scale\n\n", STEPS);
    for (int p = 0; p < 2; p++) {
        for (int r = 0; r < RATES; r++) {
            printf("%-4s lr %-4g", placements[p], rates[r]);
            print_bar(largest_after_training(text, placements[p], rates[r]));
        }
        printf("\n");
    }
    printf("%-12s", "FP16's limit");
    print_bar(65504);

    printf("\nOver these rates Pre-LN's stream grows thousands of times, and Peri-LN's a few.\n");
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Peri-LN's stream can still grow, through the learned gains of its norms. Freeze them at 1, by
      adding "freeze=*.gain" to the settings. No entry of N(v) then exceeds sqrt(width). What bound
      does that put on the stream?
   2. Weight decay shrinks every matrix a little in each step, so it does push back. It is 0.1 here.
      Add "weight_decay=1" to the settings, and then "weight_decay=0".
   3. Print `place` beside each largest entry. In which sublayer does the growth begin? */
