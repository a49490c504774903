/* Lesson 10. nGPT by hand: the same model as lesson 9's, kept on the unit sphere.

       cc -O2 examples/10_ngpt_by_hand.c -lm && ./a.out

   Read lesson 9 first: this file has the same plan, the same names and the same three rules for a
   backward pass. nGPT (Loshchilov et al. 2024; the equation numbers are those of v1) makes three
   changes. Write U(v) = v / |v| for the unit norm, and h for the stream, which was x there.

   1. There is no RMSNorm, and the stream always has length 1. A branch F proposes a point on the
      sphere, and h moves part of the way there. How far is learned, and is called alpha:

          h <- U(h + alpha * (U(F(h)) - h))

   2. Every vector of weights that meets the stream has length 1 too. The optimizer's step takes it
      off the sphere, and `normalize_weights` puts it back.

   3. Each entry of W h is then a cosine, which lies between -1 and 1, and is usually near
      1 / sqrt(WIDTH). That is too small to make a softmax sharp or an activation bend. So learned
      scales enlarge it: s_qk in attention, s_u and s_v in the MLP, and s_z on the logits. */
#define NORMTX_STATIC /* lets the compiler drop the rest of the library, which we never call */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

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
    SEED = 1                   /* of the first weights, the batches and the sample */
};

static const double PEAK_RATE = 0.02; /* the first and highest learning rate */

/* The paper stores some scales as small numbers, and multiplies them by a constant where they are
   used (section 2.5). AdamW moves every stored number by about the learning rate in a step, so that
   constant sets how fast the scale learns. alpha, s_qk and s_z are stored as 1 / sqrt(WIDTH) at
   first, and these constants make them act as 0.05, 1 and 1. */
#define ROOT_WIDTH sqrtf(WIDTH)
#define ALPHA_FACTOR (0.05f * ROOT_WIDTH)
#define S_QK_FACTOR ROOT_WIDTH
#define S_Z_FACTOR ROOT_WIDTH

/* ==== The arrays ============================================================================== */

/* All that is learned. A matrix is [outputs * inputs], stored row by row. */
typedef struct weights {
    float embed[MAX_VOCAB * WIDTH];     /* a row for each kind of token */
    float q[LAYERS][WIDTH * WIDTH];     /* attention: makes the queries */
    float k[LAYERS][WIDTH * WIDTH];     /* makes the keys */
    float v[LAYERS][WIDTH * WIDTH];     /* makes the values */
    float o[LAYERS][WIDTH * WIDTH];     /* mixes the heads' results */
    float gate[LAYERS][HIDDEN * WIDTH]; /* the MLP: widens h, for the activation */
    float up[LAYERS][HIDDEN * WIDTH];   /* widens h, for the activation to multiply */
    float down[LAYERS][WIDTH * HIDDEN]; /* narrows that product again */
    float head[MAX_VOCAB * WIDTH];      /* a row for each possible next token */
    float alpha[SUBLAYERS][WIDTH];      /* how far h moves, in each channel */
    float s_qk[LAYERS][WIDTH];          /* the scale of both q and k */
    float s_u[LAYERS][HIDDEN];          /* of up */
    float s_v[LAYERS][HIDDEN];          /* of gate, which the paper calls v */
    float s_z[MAX_VOCAB];               /* of the logits */
} weights;

/* All that the forward pass computes for one sequence, with a row for each token */
typedef struct activations {
    float h[SUBLAYERS + 1][TIME * WIDTH];     /* the stream: sublayer s turns h[s] into h[s + 1] */
    float f[SUBLAYERS][TIME * WIDTH];         /* the result of F */
    float proposal[SUBLAYERS][TIME * WIDTH];  /* U(f) */
    float alpha[SUBLAYERS][WIDTH];            /* as it acts; one row serves every token */
    float moved[SUBLAYERS][TIME * WIDTH];     /* h + alpha * (proposal - h), off the sphere */
    float q[LAYERS][TIME * WIDTH];            /* queries */
    float k[LAYERS][TIME * WIDTH];            /* keys */
    float v[LAYERS][TIME * WIDTH];            /* values */
    float q_turned[LAYERS][TIME * WIDTH];     /* q after RoPE */
    float k_turned[LAYERS][TIME * WIDTH];     /* k after RoPE */
    float q_unit[LAYERS][TIME * WIDTH];       /* then of length 1 in each head */
    float k_unit[LAYERS][TIME * WIDTH];       /* likewise */
    float q_scaled[LAYERS][TIME * WIDTH];     /* then times s_qk */
    float k_scaled[LAYERS][TIME * WIDTH];     /* likewise */
    float heads[LAYERS][TIME * WIDTH];        /* each head's weighted mean of the values */
    float gate[LAYERS][TIME * HIDDEN];        /* the MLP's two wide vectors: this one */
    float up[LAYERS][TIME * HIDDEN];          /* and this one */
    float gate_scaled[LAYERS][TIME * HIDDEN]; /* gate * s_v sqrt(WIDTH) */
    float up_scaled[LAYERS][TIME * HIDDEN];   /* up * s_u */
    float swish[LAYERS][TIME * HIDDEN];       /* swish(gate_scaled) */
    float hidden[LAYERS][TIME * HIDDEN];      /* swish(gate_scaled) * up_scaled */
    float z[TIME * MAX_VOCAB];                /* [TIME * vocab] cosines of h and the head's rows */
    float logits[TIME * MAX_VOCAB];           /* [TIME * vocab] z * s_z */
} activations;

static int vocab;      /* kinds of token in the text */
static weights w;      /* the model */
static weights dw;     /* the gradient of the loss with respect to each weight */
static activations a;  /* of the last sequence */
static activations da; /* the gradient with respect to each of those */

/* RoPE tells attention where a token is, by turning its q and k through these angles. */
static float cosine[TIME][HEAD_SIZE / 2];
static float sine[TIME][HEAD_SIZE / 2];

/* ==== What nGPT has in place of norms and sums ================================================ */

/* y = U(x), for each run of n numbers in [TIME * WIDTH]: a token's whole row, or one head of it */
static void unit(float *y, const float *x, int n) {
    for (int at = 0; at < TIME * WIDTH; at += n) ntx__unit(y + at, x + at, n);
}

/* Only the part of dy that lies along the sphere gets through. This needs y and r = 1 / |x| from
   the forward pass, which are cheap to compute again. */
static void unit_backward(float *dx, const float *dy, const float *x, int n) {
    for (int at = 0; at < TIME * WIDTH; at += n) {
        float y[WIDTH];
        const float r = ntx__unit(y, x + at, n);
        ntx__unit_backward(dx + at, dy + at, y, r, n);
    }
}

/* y = factor s * x, where x is [TIME * n], and the learned scale s is [n] */
static void scale(float *y, const float *x, const float *s, float factor, int n) {
    for (int t = 0; t < TIME; t++)
        for (int i = 0; i < n; i++) y[t * n + i] = factor * s[i] * x[t * n + i];
}

/* Every token uses s, so ds is a sum over the tokens. */
static void scale_backward(float *dx, float *ds, const float *dy, const float *x, const float *s,
                           float factor, int n) {
    for (int t = 0; t < TIME; t++) {
        for (int i = 0; i < n; i++) {
            dx[t * n + i] += factor * s[i] * dy[t * n + i];
            ds[i] += factor * x[t * n + i] * dy[t * n + i];
        }
    }
}

/* y = h + alpha * (proposal - h), in sublayer s. The absolute value keeps alpha positive, so that h
   never moves away from the proposal. */
static void move(float *y, const float *h, const float *proposal, int s) {
    for (int i = 0; i < WIDTH; i++) a.alpha[s][i] = ALPHA_FACTOR * fabsf(w.alpha[s][i]);
    for (int row = 0; row < TIME * WIDTH; row += WIDTH)
        ntx__lerp(y + row, h + row, proposal + row, a.alpha[s], WIDTH);
}

/* The gradient divides: 1 - alpha of it goes straight to h, and alpha of it to the proposal. */
static void move_backward(float *dh, float *dproposal, const float *dy, const float *h,
                          const float *proposal, int s) {
    for (int row = 0; row < TIME * WIDTH; row += WIDTH)
        ntx__lerp_backward(dh + row, dproposal + row, da.alpha[s], dy + row, h + row,
                           proposal + row, a.alpha[s], WIDTH);
    for (int i = 0; i < WIDTH; i++) {
        const float sign = w.alpha[s][i] < 0 ? -1.0f : 1.0f;
        dw.alpha[s][i] += ALPHA_FACTOR * sign * da.alpha[s][i];
    }
}

/* ==== The two branches, f = F(h), of layer l ================================================== */

/* What one head sees from position t. The dot product of two unit vectors is small, so the scores
   are multiplied by sqrt(HEAD_SIZE), where lesson 9 divides by it. */
static ntx__keys visible(int l, int head, int t) {
    return (ntx__keys){.K = a.k_scaled[l] + head * HEAD_SIZE,
                       .V = a.v[l] + head * HEAD_SIZE,
                       .count = t + 1,
                       .key_size = HEAD_SIZE,
                       .value_size = HEAD_SIZE,
                       .key_stride = WIDTH,
                       .value_stride = WIDTH,
                       .scale = sqrtf(HEAD_SIZE)};
}

static void attention(float *f, const float *h, int l) {
    ntx__linear(a.q[l], h, w.q[l], TIME, WIDTH, WIDTH);
    ntx__linear(a.k[l], h, w.k[l], TIME, WIDTH, WIDTH);
    ntx__linear(a.v[l], h, w.v[l], TIME, WIDTH, WIDTH);

    for (int t = 0; t < TIME; t++) {
        const int row = t * WIDTH;
        ntx__rope(a.q_turned[l] + row, a.q[l] + row, cosine[t], sine[t], HEADS, HEAD_SIZE);
        ntx__rope(a.k_turned[l] + row, a.k[l] + row, cosine[t], sine[t], HEADS, HEAD_SIZE);
    }

    /* New in nGPT, eq. 15-16:  q <- U(q) * s_qk  in each head, and likewise k */
    unit(a.q_unit[l], a.q_turned[l], HEAD_SIZE);
    unit(a.k_unit[l], a.k_turned[l], HEAD_SIZE);
    scale(a.q_scaled[l], a.q_unit[l], w.s_qk[l], S_QK_FACTOR, WIDTH);
    scale(a.k_scaled[l], a.k_unit[l], w.s_qk[l], S_QK_FACTOR, WIDTH);

    for (int t = 0; t < TIME; t++) {
        for (int head = 0; head < HEADS; head++) {
            const int at = t * WIDTH + head * HEAD_SIZE;
            const ntx__keys keys = visible(l, head, t);
            float p[TIME]; /* the softmax's weights */
            ntx__attend(a.heads[l] + at, p, a.q_scaled[l] + at, &keys);
        }
    }

    ntx__linear(f, a.heads[l], w.o[l], TIME, WIDTH, WIDTH);
}

static void attention_backward(float *dh, const float *df, const float *h, int l) {
    ntx__linear_backward(da.heads[l], dw.o[l], df, a.heads[l], w.o[l], TIME, WIDTH, WIDTH);

    for (int t = 0; t < TIME; t++) {
        for (int head = 0; head < HEADS; head++) {
            const int at = t * WIDTH + head * HEAD_SIZE;
            const ntx__keys keys = visible(l, head, t);
            float *dK = da.k_scaled[l] + head * HEAD_SIZE; /* every query adds to these two */
            float *dV = da.v[l] + head * HEAD_SIZE;
            float work[3][TIME];
            ntx__attend_backward(da.q_scaled[l] + at, dK, dV, work[0], work[1], work[2],
                                 da.heads[l] + at, a.q_scaled[l] + at, &keys);
        }
    }

    /* s_qk was used twice, so its gradient is a sum of two. */
    float *ds_qk = dw.s_qk[l];
    scale_backward(da.k_unit[l], ds_qk, da.k_scaled[l], a.k_unit[l], w.s_qk[l], S_QK_FACTOR, WIDTH);
    scale_backward(da.q_unit[l], ds_qk, da.q_scaled[l], a.q_unit[l], w.s_qk[l], S_QK_FACTOR, WIDTH);
    unit_backward(da.k_turned[l], da.k_unit[l], a.k_turned[l], HEAD_SIZE);
    unit_backward(da.q_turned[l], da.q_unit[l], a.q_turned[l], HEAD_SIZE);

    for (int t = 0; t < TIME; t++) {
        const int row = t * WIDTH;
        const float *c = cosine[t];
        ntx__rope_backward(da.k[l] + row, da.k_turned[l] + row, c, sine[t], HEADS, HEAD_SIZE);
        ntx__rope_backward(da.q[l] + row, da.q_turned[l] + row, c, sine[t], HEADS, HEAD_SIZE);
    }

    ntx__linear_backward(dh, dw.v[l], da.v[l], h, w.v[l], TIME, WIDTH, WIDTH);
    ntx__linear_backward(dh, dw.k[l], da.k[l], h, w.k[l], TIME, WIDTH, WIDTH);
    ntx__linear_backward(dh, dw.q[l], da.q[l], h, w.q[l], TIME, WIDTH, WIDTH);
}

static void mlp(float *f, const float *h, int l) {
    ntx__linear(a.gate[l], h, w.gate[l], TIME, WIDTH, HIDDEN);
    ntx__linear(a.up[l], h, w.up[l], TIME, WIDTH, HIDDEN);

    /* New in nGPT, eq. 20-21. sqrt(WIDTH) brings the gate to about 1, where swish bends. */
    scale(a.gate_scaled[l], a.gate[l], w.s_v[l], ROOT_WIDTH, HIDDEN);
    scale(a.up_scaled[l], a.up[l], w.s_u[l], 1, HIDDEN);

    ntx__swish(a.swish[l], a.gate_scaled[l], TIME * HIDDEN);
    ntx__multiply(a.hidden[l], a.swish[l], a.up_scaled[l], TIME * HIDDEN);
    ntx__linear(f, a.hidden[l], w.down[l], TIME, HIDDEN, WIDTH);
}

static void mlp_backward(float *dh, const float *df, const float *h, int l) {
    ntx__linear_backward(da.hidden[l], dw.down[l], df, a.hidden[l], w.down[l], TIME, HIDDEN, WIDTH);
    ntx__multiply_backward(da.swish[l], da.up_scaled[l], da.hidden[l], a.swish[l], a.up_scaled[l],
                           TIME * HIDDEN);
    ntx__swish_backward(da.gate_scaled[l], da.swish[l], a.gate_scaled[l], TIME * HIDDEN);

    scale_backward(da.up[l], dw.s_u[l], da.up_scaled[l], a.up[l], w.s_u[l], 1, HIDDEN);
    scale_backward(da.gate[l], dw.s_v[l], da.gate_scaled[l], a.gate[l], w.s_v[l], ROOT_WIDTH,
                   HIDDEN);

    ntx__linear_backward(dh, dw.up[l], da.up[l], h, w.up[l], TIME, WIDTH, HIDDEN);
    ntx__linear_backward(dh, dw.gate[l], da.gate[l], h, w.gate[l], TIME, WIDTH, HIDDEN);
}

/* The F of sublayer s */
static void branch(float *f, const float *h, int s) {
    if (s % 2 == 0) attention(f, h, s / 2);
    else mlp(f, h, s / 2);
}

static void branch_backward(float *dh, const float *df, const float *h, int s) {
    if (s % 2 == 0) attention_backward(dh, df, h, s / 2);
    else mlp_backward(dh, df, h, s / 2);
}

/* ==== The whole model, forwards and backwards ================================================= */

/* From TIME tokens to their logits. Returns the mean loss on the targets, if there are any. */
static double forward(const int32_t *tokens, const int32_t *targets) {
    /* The embedding's rows have length 1, so the stream starts on the sphere. */
    for (int t = 0; t < TIME; t++) ntx__embedding(a.h[0] + t * WIDTH, w.embed, tokens[t], WIDTH);

    for (int s = 0; s < SUBLAYERS; s++) { /* eq. 10-11:  h <- U(h + alpha * (U(F(h)) - h)) */
        branch(a.f[s], a.h[s], s);
        unit(a.proposal[s], a.f[s], WIDTH);
        move(a.moved[s], a.h[s], a.proposal[s], s);
        unit(a.h[s + 1], a.moved[s], WIDTH);
    }

    ntx__linear(a.z, a.h[SUBLAYERS], w.head, TIME, WIDTH, vocab);
    scale(a.logits, a.z, w.s_z, S_Z_FACTOR, vocab); /* eq. 3 */
    if (!targets) return 0;

    double loss = 0;
    for (int t = 0; t < TIME; t++)
        loss += ntx__cross_entropy(a.logits + t * vocab, targets[t], vocab);
    return loss / TIME;
}

/* `forward`, read from the bottom up. It adds this sequence's part of the batch's gradient to dw.

   As under Post-LN, all of the gradient passes through a norm in every sublayer. But while alpha is
   small, `moved` has a length near 1, and so that norm hardly changes the gradient's size. */
static void backward(const int32_t *tokens, const int32_t *targets) {
    memset(&da, 0, sizeof da);

    const float share = 1.0f / (BATCH * TIME); /* of one token, in the batch's mean loss */
    for (int t = 0; t < TIME; t++) {
        const int row = t * vocab;
        float work[MAX_VOCAB];
        ntx__cross_entropy_backward(da.logits + row, work, a.logits + row, targets[t], share,
                                    vocab);
    }

    scale_backward(da.z, dw.s_z, da.logits, a.z, w.s_z, S_Z_FACTOR, vocab);
    ntx__linear_backward(da.h[SUBLAYERS], dw.head, da.z, a.h[SUBLAYERS], w.head, TIME, WIDTH,
                         vocab);

    for (int s = SUBLAYERS - 1; s >= 0; s--) {
        unit_backward(da.moved[s], da.h[s + 1], a.moved[s], WIDTH);
        move_backward(da.h[s], da.proposal[s], da.moved[s], a.h[s], a.proposal[s], s);
        unit_backward(da.f[s], da.proposal[s], a.f[s], WIDTH);
        branch_backward(da.h[s], da.f[s], a.h[s], s);
    }

    for (int t = 0; t < TIME; t++)
        ntx__embedding_backward(dw.embed, da.h[0] + t * WIDTH, tokens[t], WIDTH);
}

/* ==== Training ================================================================================ */

/* `weights` holds nothing but floats, so the optimizer can take it as one array of this length. */
enum { WEIGHT_COUNT = sizeof(weights) / sizeof(float) };

/* Section 2.6: each vector of weights that lies in the stream's space gets length 1. Those are the
   rows of a matrix that reads the stream or embeds a token, and the columns of one that writes to
   the stream. This is no part of the forward pass, so it has no backward pass. */
static void normalize_weights(void) {
    ntx__unit_rows(w.embed, vocab, WIDTH);
    for (int l = 0; l < LAYERS; l++) {
        ntx__unit_rows(w.q[l], WIDTH, WIDTH);
        ntx__unit_rows(w.k[l], WIDTH, WIDTH);
        ntx__unit_rows(w.v[l], WIDTH, WIDTH);
        ntx__unit_columns(w.o[l], WIDTH, WIDTH);
        ntx__unit_rows(w.gate[l], HIDDEN, WIDTH);
        ntx__unit_rows(w.up[l], HIDDEN, WIDTH);
        ntx__unit_columns(w.down[l], WIDTH, HIDDEN);
    }
    ntx__unit_rows(w.head, vocab, WIDTH);
}

/* Between 0 and 1 */
static double uniform(void) {
    static uint64_t draws;
    return ntx_random(SEED, draws++);
}

static void fill(float *x, int n, float value) {
    for (int i = 0; i < n; i++) x[i] = value;
}

/* Matrices start as random unit vectors, and the scales as the paper stores them. */
static void initialize(void) {
    float *all = (float *)&w;
    for (int i = 0; i < WEIGHT_COUNT; i++) all[i] = (float)(2 * uniform() - 1);
    normalize_weights();

    for (int s = 0; s < SUBLAYERS; s++) fill(w.alpha[s], WIDTH, 1 / ROOT_WIDTH);
    for (int l = 0; l < LAYERS; l++) {
        fill(w.s_qk[l], WIDTH, 1 / ROOT_WIDTH);
        fill(w.s_u[l], HIDDEN, 1);
        fill(w.s_v[l], HIDDEN, 1);
    }
    fill(w.s_z, vocab, 1 / ROOT_WIDTH);

    for (int t = 0; t < TIME; t++) {
        for (int i = 0; i < HEAD_SIZE / 2; i++) {
            cosine[t][i] = (float)cos(ntx__angle(t, i, HEAD_SIZE));
            sine[t][i] = (float)sin(ntx__angle(t, i, HEAD_SIZE));
        }
    }
}

/* From the gradient dw to new weights. Steps count from 0. nGPT has no warm-up, and it has no
   weight decay, whose shortening of a vector would be undone at once. */
static void update(int step) {
    static float m[WEIGHT_COUNT]; /* AdamW's running mean of each gradient */
    static float v[WEIGHT_COUNT]; /* and of its square */
    float *gradient = (float *)&dw;

    /* Clipping: a gradient that is longer than 1 is shortened to 1. */
    const double length = sqrt(ntx__sum_of_squares(gradient, WEIGHT_COUNT));
    const float factor = (float)ntx__clip_factor(length, 1);
    for (int i = 0; i < WEIGHT_COUNT; i++) gradient[i] *= factor;

    const ntx__adam adam = {.t = step + 1,
                            .lr = ntx__warmup_cosine(step, 0, STEPS, PEAK_RATE, 0),
                            .weight_decay = 0,
                            .beta1 = 0.9,
                            .beta2 = 0.95,
                            .eps = 1e-8};
    ntx__adamw((float *)&w, m, v, gradient, WEIGHT_COUNT, adam);
    normalize_weights();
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

/* ==== Sampling, exactly as in lesson 9 ======================================================== */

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

static double mean(const float *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    return sum / n;
}

/* The loss, and then the means of s_z and of each sublayer's alpha, as they act */
static void print_row(int step, double loss) {
    printf("%4d  %.3f  %5.2f ", step, loss, S_Z_FACTOR * mean(w.s_z, vocab));
    for (int s = 0; s < SUBLAYERS; s++) printf(" %5.2f", mean(a.alpha[s], WIDTH));
    putchar('\n');
}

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
    printf("step   loss    s_z   alpha, by sublayer\n");
    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        sum += train_step(text, step);
        if ((step + 1) % 100 != 0) continue;
        print_row(step + 1, sum / 100);
        sum = 0;
    }

    printf("\nThe model continues the text's first %d characters:\n\n", TIME);
    sample(text, 400);
    ntx_free(text);
    return 0;
}

/* Things to try. The answers are in examples/manual/answers.md.

   1. Keep the logits between -1 and 1: in `update`, set dw.s_z to 0 with `fill` before anything
      else. Where does the loss end, and how does the sample read?
   2. Delete the call of normalize_weights in `update`, and print the length of the first row of
      w.up[0] at the end. Does the model still learn?
   3. Set PEAK_RATE to 0.1, as you did in lesson 9. How far can one step now move a vector of length
      1, and how does nGPT bear that? */
