/* Lesson 9. A whole Transformer by hand: forwards, backwards, trained and sampled.

       cc -O2 examples/09_transformer_by_hand.c -lm && ./a.out

   Until now the library has run the model for us. Here nothing is hidden. Every number lives in an
   array that is declared below, and all the arithmetic is done by the plain loops of Part I of
   normtx.h, whose names begin with ntx__. Each of those is derived there, so this file only has to
   call them in the right order. Read `forward` and `backward` first.

   The model turns each character into a vector x, the residual stream. Sublayers then change x one
   after another, each with a branch F, which is attention and an MLP by turns. Last, the head turns
   x into a score for every possible next character. With N for RMSNorm, a sublayer is one of:

       POST:  x <- N(x + F(x))
       PRE:   x <- x + F(N(x))
       PERI:  x <- x + N(F(N(x)))

   Choose one below, or add -DPLACEMENT=POST to the command.

   Three rules give every backward pass in this file:

   1. Write dx for the gradient of the loss with respect to x. It has the shape of x.
   2. Take the forward calls in reverse order. A call y = f(x, W) becomes one that reads dy and
      gives dx and dW. In both directions, the results are the first arguments.
   3. Add to a gradient, and never overwrite it. An x that is used twice gets the sum of both. */
#define NORMTX_STATIC /* lets the compiler drop the rest of the library, which we never call */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#ifndef PLACEMENT
#define PLACEMENT PERI
#endif

static const enum { POST, PRE, PERI } placement = PLACEMENT;

enum {
    LAYERS = 2,                /* each is attention and then an MLP */
    SUBLAYERS = 2 * LAYERS,    /* the even ones are attention */
    WIDTH = 32,                /* channels of the stream */
    HEADS = 2,                 /* of attention, which lie side by side in those channels */
    HEAD_SIZE = WIDTH / HEADS, /* channels of one head */
    HIDDEN = 64,               /* channels inside the MLP */
    TIME = 32,                 /* tokens in a sequence; a token is a character */
    MAX_VOCAB = 128,           /* there is room for this many kinds of token */
    BATCH = 8,                 /* sequences in a training step */
    STEPS = 1500,              /* of training */
    WARMUP = 50,               /* steps in which the learning rate rises */
    SEED = 1                   /* of the first weights, the batches and the sample */
};

static const double PEAK_RATE = 0.01;   /* the highest learning rate */
static const double WEIGHT_DECAY = 0.1; /* of every weight; the library spares the gains */
static const double EPS = 1e-5;         /* inside RMSNorm's root */

/* ==== The arrays ============================================================================== */

/* All that is learned. A matrix is [outputs * inputs], stored row by row. */
typedef struct weights {
    float embed[MAX_VOCAB * WIDTH];     /* a row for each kind of token */
    float q[LAYERS][WIDTH * WIDTH];     /* attention: makes the queries */
    float k[LAYERS][WIDTH * WIDTH];     /* makes the keys */
    float v[LAYERS][WIDTH * WIDTH];     /* makes the values */
    float o[LAYERS][WIDTH * WIDTH];     /* mixes the heads' results */
    float gate[LAYERS][HIDDEN * WIDTH]; /* the MLP: widens x, for the activation */
    float up[LAYERS][HIDDEN * WIDTH];   /* widens x, for the activation to multiply */
    float down[LAYERS][WIDTH * HIDDEN]; /* narrows that product again */
    float head[MAX_VOCAB * WIDTH];      /* a row for each possible next token */
    float embed_gain[WIDTH];            /* of the norm on the embedding: PERI */
    float in_gain[SUBLAYERS][WIDTH];    /* of the norm before F: PRE and PERI */
    float out_gain[SUBLAYERS][WIDTH];   /* of the norm after F: PERI */
    float sum_gain[SUBLAYERS][WIDTH];   /* of the norm on x + F(x): POST */
    float final_gain[WIDTH];            /* of the norm before the head: PRE and PERI */
} weights;

/* All that the forward pass computes for one sequence, with a row for each token. Nothing is
   overwritten, because the backward pass needs it again. */
typedef struct activations {
    float embedded[TIME * WIDTH];         /* each token's row of w.embed */
    float x[SUBLAYERS + 1][TIME * WIDTH]; /* the stream: sublayer s turns x[s] into x[s + 1] */
    float in[SUBLAYERS][TIME * WIDTH];    /* N(x): PRE and PERI */
    float f[SUBLAYERS][TIME * WIDTH];     /* the result of F */
    float out[SUBLAYERS][TIME * WIDTH];   /* N(f): PERI */
    float sum[SUBLAYERS][TIME * WIDTH];   /* x + f: POST */
    float q[LAYERS][TIME * WIDTH];        /* queries: what each token looks for */
    float k[LAYERS][TIME * WIDTH];        /* keys: what each token is found by */
    float v[LAYERS][TIME * WIDTH];        /* values: what each token hands over */
    float q_turned[LAYERS][TIME * WIDTH]; /* q after RoPE */
    float k_turned[LAYERS][TIME * WIDTH]; /* k after RoPE */
    float heads[LAYERS][TIME * WIDTH];    /* each head's weighted mean of the values */
    float gate[LAYERS][TIME * HIDDEN];    /* the MLP's two wide vectors: this one */
    float up[LAYERS][TIME * HIDDEN];      /* and this one */
    float swish[LAYERS][TIME * HIDDEN];   /* swish(gate) */
    float hidden[LAYERS][TIME * HIDDEN];  /* swish(gate) * up */
    float final[TIME * WIDTH];            /* what the head reads */
    float logits[TIME * MAX_VOCAB];       /* [TIME * vocab] scores for the next token */
} activations;

static int vocab;      /* kinds of token in the text */
static weights w;      /* the model */
static weights dw;     /* the gradient of the loss with respect to each weight */
static activations a;  /* of the last sequence */
static activations da; /* the gradient with respect to each of those */

/* RoPE tells attention where a token is, by turning its q and k through these angles. */
static float cosine[TIME][HEAD_SIZE / 2];
static float sine[TIME][HEAD_SIZE / 2];

/* ==== Sums and norms, on arrays of [TIME * WIDTH] ============================================= */

/* y = x + f */
static void add(float *y, const float *x, const float *f) {
    for (int i = 0; i < TIME * WIDTH; i++) y[i] = x[i] + f[i];
}

/* A sum hands its gradient to both of its terms, unchanged. */
static void add_backward(float *dx, float *df, const float *dy) {
    for (int i = 0; i < TIME * WIDTH; i++) {
        dx[i] += dy[i];
        df[i] += dy[i];
    }
}

/* y = N(x), for each token on its own, with the gain g */
static void norm(float *y, const float *x, const float *g) {
    for (int t = 0; t < TIME; t++) ntx__rmsnorm(y + t * WIDTH, x + t * WIDTH, g, WIDTH, EPS);
}

/* This needs r = 1 / rms(x) from the forward pass, which is cheap to compute again. */
static void norm_backward(float *dx, float *dg, const float *dy, const float *x, const float *g) {
    for (int t = 0; t < TIME; t++) {
        const int row = t * WIDTH;
        float y[WIDTH];
        const float r = ntx__rmsnorm(y, x + row, g, WIDTH, EPS);
        ntx__rmsnorm_backward(dx + row, dg, dy + row, x + row, g, r, WIDTH);
    }
}

/* ==== The two branches, f = F(x), of layer l ================================================== */

/* What one head sees from position t: the keys and values of positions 0 to t, and no later. */
static ntx__keys visible(int l, int head, int t) {
    return (ntx__keys){.K = a.k_turned[l] + head * HEAD_SIZE,
                       .V = a.v[l] + head * HEAD_SIZE,
                       .count = t + 1,
                       .key_size = HEAD_SIZE,
                       .value_size = HEAD_SIZE,
                       .key_stride = WIDTH,
                       .value_stride = WIDTH,
                       .scale = 1 / sqrtf(HEAD_SIZE)};
}

/* Each token takes a mean of the values that it sees, weighted by softmax(scale q . k). This is the
   only place where one token learns about another. */
static void attention(float *f, const float *x, int l) {
    ntx__linear(a.q[l], x, w.q[l], TIME, WIDTH, WIDTH);
    ntx__linear(a.k[l], x, w.k[l], TIME, WIDTH, WIDTH);
    ntx__linear(a.v[l], x, w.v[l], TIME, WIDTH, WIDTH);

    for (int t = 0; t < TIME; t++) {
        const int row = t * WIDTH;
        ntx__rope(a.q_turned[l] + row, a.q[l] + row, cosine[t], sine[t], HEADS, HEAD_SIZE);
        ntx__rope(a.k_turned[l] + row, a.k[l] + row, cosine[t], sine[t], HEADS, HEAD_SIZE);
    }

    for (int t = 0; t < TIME; t++) {
        for (int head = 0; head < HEADS; head++) {
            const int at = t * WIDTH + head * HEAD_SIZE;
            const ntx__keys keys = visible(l, head, t);
            float p[TIME]; /* the softmax's weights */
            ntx__attend(a.heads[l] + at, p, a.q_turned[l] + at, &keys);
        }
    }

    ntx__linear(f, a.heads[l], w.o[l], TIME, WIDTH, WIDTH);
}

static void attention_backward(float *dx, const float *df, const float *x, int l) {
    ntx__linear_backward(da.heads[l], dw.o[l], df, a.heads[l], w.o[l], TIME, WIDTH, WIDTH);

    for (int t = 0; t < TIME; t++) {
        for (int head = 0; head < HEADS; head++) {
            const int at = t * WIDTH + head * HEAD_SIZE;
            const ntx__keys keys = visible(l, head, t);
            float *dK = da.k_turned[l] + head * HEAD_SIZE; /* every query adds to these two */
            float *dV = da.v[l] + head * HEAD_SIZE;
            float work[3][TIME];
            ntx__attend_backward(da.q_turned[l] + at, dK, dV, work[0], work[1], work[2],
                                 da.heads[l] + at, a.q_turned[l] + at, &keys);
        }
    }

    for (int t = 0; t < TIME; t++) {
        const int row = t * WIDTH;
        const float *c = cosine[t];
        ntx__rope_backward(da.k[l] + row, da.k_turned[l] + row, c, sine[t], HEADS, HEAD_SIZE);
        ntx__rope_backward(da.q[l] + row, da.q_turned[l] + row, c, sine[t], HEADS, HEAD_SIZE);
    }

    /* x was used three times, so dx is a sum of three. */
    ntx__linear_backward(dx, dw.v[l], da.v[l], x, w.v[l], TIME, WIDTH, WIDTH);
    ntx__linear_backward(dx, dw.k[l], da.k[l], x, w.k[l], TIME, WIDTH, WIDTH);
    ntx__linear_backward(dx, dw.q[l], da.q[l], x, w.q[l], TIME, WIDTH, WIDTH);
}

/* The MLP is SwiGLU, on each token alone:  f = down(swish(gate x) * up x) */
static void mlp(float *f, const float *x, int l) {
    ntx__linear(a.gate[l], x, w.gate[l], TIME, WIDTH, HIDDEN);
    ntx__linear(a.up[l], x, w.up[l], TIME, WIDTH, HIDDEN);
    ntx__swish(a.swish[l], a.gate[l], TIME * HIDDEN);
    ntx__multiply(a.hidden[l], a.swish[l], a.up[l], TIME * HIDDEN);
    ntx__linear(f, a.hidden[l], w.down[l], TIME, HIDDEN, WIDTH);
}

static void mlp_backward(float *dx, const float *df, const float *x, int l) {
    ntx__linear_backward(da.hidden[l], dw.down[l], df, a.hidden[l], w.down[l], TIME, HIDDEN, WIDTH);
    ntx__multiply_backward(da.swish[l], da.up[l], da.hidden[l], a.swish[l], a.up[l], TIME * HIDDEN);
    ntx__swish_backward(da.gate[l], da.swish[l], a.gate[l], TIME * HIDDEN);
    ntx__linear_backward(dx, dw.up[l], da.up[l], x, w.up[l], TIME, WIDTH, HIDDEN);
    ntx__linear_backward(dx, dw.gate[l], da.gate[l], x, w.gate[l], TIME, WIDTH, HIDDEN);
}

/* The F of sublayer s */
static void branch(float *f, const float *x, int s) {
    if (s % 2 == 0) attention(f, x, s / 2);
    else mlp(f, x, s / 2);
}

static void branch_backward(float *dx, const float *df, const float *x, int s) {
    if (s % 2 == 0) attention_backward(dx, df, x, s / 2);
    else mlp_backward(dx, df, x, s / 2);
}

/* ==== The whole model, forwards and backwards ================================================= */

/* From TIME tokens to their logits. Returns the mean loss on the targets, if there are any. */
static double forward(const int32_t *tokens, const int32_t *targets) {
    /* The embedding starts the stream. Only Peri-LN normalizes it. */
    float *embedded = placement == PERI ? a.embedded : a.x[0];
    for (int t = 0; t < TIME; t++) ntx__embedding(embedded + t * WIDTH, w.embed, tokens[t], WIDTH);
    if (placement == PERI) norm(a.x[0], embedded, w.embed_gain);

    for (int s = 0; s < SUBLAYERS; s++) {
        switch (placement) {
        case POST: /* x <- N(x + F(x)) */
            branch(a.f[s], a.x[s], s);
            add(a.sum[s], a.x[s], a.f[s]);
            norm(a.x[s + 1], a.sum[s], w.sum_gain[s]);
            break;

        case PRE: /* x <- x + F(N(x)) */
            norm(a.in[s], a.x[s], w.in_gain[s]);
            branch(a.f[s], a.in[s], s);
            add(a.x[s + 1], a.x[s], a.f[s]);
            break;

        case PERI: /* x <- x + N(F(N(x))) */
            norm(a.in[s], a.x[s], w.in_gain[s]);
            branch(a.f[s], a.in[s], s);
            norm(a.out[s], a.f[s], w.out_gain[s]);
            add(a.x[s + 1], a.x[s], a.out[s]);
            break;
        }
    }

    /* The head reads a normalized stream. Post-LN's is that already. */
    float *final = placement == POST ? a.x[SUBLAYERS] : a.final;
    if (placement != POST) norm(final, a.x[SUBLAYERS], w.final_gain);
    ntx__linear(a.logits, final, w.head, TIME, WIDTH, vocab);
    if (!targets) return 0;

    double loss = 0;
    for (int t = 0; t < TIME; t++)
        loss += ntx__cross_entropy(a.logits + t * vocab, targets[t], vocab);
    return loss / TIME;
}

/* `forward`, read from the bottom up. It adds this sequence's part of the batch's gradient to dw.

   Watch how the gradient gets from da.x[s + 1] to da.x[s]. That is all the difference between the
   three placements. */
static void backward(const int32_t *tokens, const int32_t *targets) {
    memset(&da, 0, sizeof da);

    const float share = 1.0f / (BATCH * TIME); /* of one token, in the batch's mean loss */
    for (int t = 0; t < TIME; t++) {
        const int row = t * vocab;
        float work[MAX_VOCAB];
        ntx__cross_entropy_backward(da.logits + row, work, a.logits + row, targets[t], share,
                                    vocab);
    }

    const float *final = placement == POST ? a.x[SUBLAYERS] : a.final;
    float *dfinal = placement == POST ? da.x[SUBLAYERS] : da.final;
    ntx__linear_backward(dfinal, dw.head, da.logits, final, w.head, TIME, WIDTH, vocab);
    if (placement != POST)
        norm_backward(da.x[SUBLAYERS], dw.final_gain, dfinal, a.x[SUBLAYERS], w.final_gain);

    for (int s = SUBLAYERS - 1; s >= 0; s--) {
        switch (placement) {
        case POST: /* The norm comes first, so no gradient gets by without passing through it. */
            norm_backward(da.sum[s], dw.sum_gain[s], da.x[s + 1], a.sum[s], w.sum_gain[s]);
            add_backward(da.x[s], da.f[s], da.sum[s]);
            branch_backward(da.x[s], da.f[s], a.x[s], s);
            break;

        case PRE: /* The sum comes first, and hands the gradient straight down. F adds to that. */
            add_backward(da.x[s], da.f[s], da.x[s + 1]);
            branch_backward(da.in[s], da.f[s], a.in[s], s);
            norm_backward(da.x[s], dw.in_gain[s], da.in[s], a.x[s], w.in_gain[s]);
            break;

        case PERI: /* The same straight path. The gradient that enters F is divided by rms(f). */
            add_backward(da.x[s], da.out[s], da.x[s + 1]);
            norm_backward(da.f[s], dw.out_gain[s], da.out[s], a.f[s], w.out_gain[s]);
            branch_backward(da.in[s], da.f[s], a.in[s], s);
            norm_backward(da.x[s], dw.in_gain[s], da.in[s], a.x[s], w.in_gain[s]);
            break;
        }
    }

    float *dembedded = placement == PERI ? da.embedded : da.x[0];
    if (placement == PERI)
        norm_backward(dembedded, dw.embed_gain, da.x[0], a.embedded, w.embed_gain);
    for (int t = 0; t < TIME; t++)
        ntx__embedding_backward(dw.embed, dembedded + t * WIDTH, tokens[t], WIDTH);
}

/* ==== Training ================================================================================ */

/* `weights` holds nothing but floats, so the optimizer can take it as one array of this length. */
enum { WEIGHT_COUNT = sizeof(weights) / sizeof(float) };

/* Between 0 and 1 */
static double uniform(void) {
    static uint64_t draws;
    return ntx_random(SEED, draws++);
}

/* Matrices start as small random numbers, and gains at 1. */
static void initialize(void) {
    float *all = (float *)&w;
    for (int i = 0; i < WEIGHT_COUNT; i++) all[i] = (float)(0.25 * (2 * uniform() - 1));

    for (int i = 0; i < WIDTH; i++) {
        w.embed_gain[i] = w.final_gain[i] = 1;
        for (int s = 0; s < SUBLAYERS; s++)
            w.in_gain[s][i] = w.out_gain[s][i] = w.sum_gain[s][i] = 1;
    }

    for (int t = 0; t < TIME; t++) {
        for (int i = 0; i < HEAD_SIZE / 2; i++) {
            cosine[t][i] = (float)cos(ntx__angle(t, i, HEAD_SIZE));
            sine[t][i] = (float)sin(ntx__angle(t, i, HEAD_SIZE));
        }
    }
}

/* From the gradient dw to new weights. Steps count from 0. */
static void update(int step) {
    static float m[WEIGHT_COUNT]; /* AdamW's running mean of each gradient */
    static float v[WEIGHT_COUNT]; /* and of its square */
    float *gradient = (float *)&dw;

    /* Clipping: a gradient that is longer than 1 is shortened to 1. */
    const double length = sqrt(ntx__sum_of_squares(gradient, WEIGHT_COUNT));
    const float factor = (float)ntx__clip_factor(length, 1);
    for (int i = 0; i < WEIGHT_COUNT; i++) gradient[i] *= factor;

    const ntx__adam adam = {.t = step + 1,
                            .lr = ntx__warmup_cosine(step, WARMUP, STEPS, PEAK_RATE, 0),
                            .weight_decay = WEIGHT_DECAY,
                            .beta1 = 0.9,
                            .beta2 = 0.95,
                            .eps = 1e-8};
    ntx__adamw((float *)&w, m, v, gradient, WEIGHT_COUNT, adam);
}

/* One step, on BATCH random windows of the text. Returns their mean loss. */
static double train_step(const ntx_text *text, int step) {
    double loss = 0;
    memset(&dw, 0, sizeof dw);
    for (int sequence = 0; sequence < BATCH; sequence++) {
        const int32_t *tokens = text->tokens + (size_t)(uniform() * (double)(text->length - TIME));
        const int32_t *targets = tokens + 1; /* each token's target is the next token */
        loss += forward(tokens, targets) / BATCH;
        backward(tokens, targets);
    }
    update(step);
    return loss;
}

/* ==== Sampling ================================================================================ */

/* Draws a token from softmax(logits / temperature). A temperature below 1 favours likely tokens. */
static int draw(const float *logits, float temperature) {
    float p[MAX_VOCAB] = {0};
    for (int i = 0; i < vocab; i++) p[i] = logits[i] / temperature;
    ntx__softmax(p, p, vocab);

    double left = uniform();
    for (int i = 0; i < vocab - 1; i++) {
        left -= p[i];
        if (left < 0) return i;
    }
    return vocab - 1;
}

static void print_token(const ntx_text *text, int token) {
    char bytes[5];
    ntx_spell(text->chars[token], bytes);
    fputs(bytes, stdout);
}

/* Starts from the text's first TIME characters, and slides that window along what it writes. */
static void sample(const ntx_text *text, int length) {
    int32_t window[TIME];
    memcpy(window, text->tokens, sizeof window);
    for (int t = 0; t < TIME; t++) print_token(text, window[t]);

    for (int i = 0; i < length; i++) {
        forward(window, NULL);
        const int next = draw(a.logits + (TIME - 1) * vocab, 0.5f);
        print_token(text, next);
        for (int t = 0; t < TIME - 1; t++) window[t] = window[t + 1];
        window[TIME - 1] = next;
    }
    putchar('\n');
}

/* ==== The run ================================================================================= */

int main(void) {
    ntx_error error;
    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    if (!text) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    if (text->length <= TIME || text->vocab > MAX_VOCAB) {
        fprintf(stderr, "the text needs over %d characters, of at most %d kinds\n", TIME,
                MAX_VOCAB);
        ntx_free(text);
        return 1;
    }
    vocab = text->vocab;
    initialize();

    printf("The mean loss of each 100 steps. Guessing would give %.3f.\n\n", log(vocab));
    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        sum += train_step(text, step);
        if ((step + 1) % 100 != 0) continue;
        printf("step %4d  %.3f\n", step + 1, sum / 100);
        sum = 0;
    }

    printf("\nThe model continues the text's first %d characters:\n\n", TIME);
    sample(text, 400);
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Train all three placements. Then set PEAK_RATE to 0.1, and train them again.
   2. Cut the straight path: in add_backward, delete the line that adds to dx. The forward pass is
      unchanged. Which weights still get the right gradient, and does the model still learn?
   3. Let attention see the future: in `visible`, set count to TIME. What happens to the loss, and
      what to the sample? */
