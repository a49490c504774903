/* The attentive reader (Hermann et al. 2015), in the form of Cooijmans et al. 2016 that the RMSNorm
   paper uses. Its LSTM has a norm over all four parts at once, and one on the cell as it is read:

       [i; f; o; g] = N(W x + b) + N(U h) + b'
       c <- sigmoid(f) * c + sigmoid(i) * tanh(g)          h = sigmoid(o) * tanh(N(c))

   Two LSTMs, one each way, give the passage's y_t. Two more give the question's last states, u.

       e_t    = w . tanh(W_y y_t + W_u u + (B y_t) . (B u))
       r      = sum_t softmax(e)_t y_t
       logits = W tanh(W_r r + W_q u + W_m mean(y))

   The passage is the batch's source and the question its tokens, of which the first gets the
   logits. Inside the recurrence BatchNorm needs statistics for each step, so there each step has
   its own norm, gain included, and a sequence that has ended still counts in it. */
#ifndef ATTENTIVE_READER_H
#define ATTENTIVE_READER_H

#include "normed_gru.h"
#include <stdio.h>

enum { QUESTION_STEPS = 8 };

typedef struct Lstm {
    ntx_block block; /* the scope of its parameters */
    ntx_tensor U;    /* [4 width, width] */
    ntx_tensor h;    /* the state */
    ntx_tensor c;    /* the cell */
} Lstm;

static inline ntx_tensor normed_at_step(ntx_block *b, const char *name, ntx_tensor x, int t) {
    char own[40];
    snprintf(own, sizeof own, "%s.%d", name, t);
    return normed(b, strcmp(b->config->norm, "batch") == 0 ? own : name, x);
}

/* `input` is N(W x + b) + b'. */
static inline void lstm_step(Lstm *lstm, ntx_tensor input, int t) {
    ntx_block *b = &lstm->block;
    const int d = b->width;
    ntx_tensor sums = ntx_add(input, normed_at_step(b, "state", ntx_product(lstm->h, lstm->U), t));
    ntx_tensor gates = ntx_activate(ntx_slice(sums, 0, 3 * d), "sigmoid");
    ntx_tensor i = part(gates, 0, d);
    ntx_tensor f = part(gates, 1, d);
    ntx_tensor o = part(gates, 2, d);
    ntx_tensor g = ntx_activate(part(sums, 3, d), "tanh");
    lstm->c = ntx_add(ntx_mul(f, lstm->c), ntx_mul(i, g));
    lstm->h = ntx_mul(o, ntx_activate(normed_at_step(b, "cell", lstm->c, t), "tanh"));
}

/* Backwards, the state and the cell are held at 0 until the sequence's true end. */
static inline Folded lstm_states(ntx_block *outer, ntx_tensor x, int count, int backwards) {
    Lstm lstm = {.block = ntx_scope(outer, backwards ? "backward" : "forward")};
    ntx_block *b = &lstm.block;
    const int d = b->width;
    const Folded inputs = folded(b, biased(b, "sums", normed_layer(b, "input", x, 4 * d)), count);
    lstm.U = ntx_weight(b, "state_gates", 4 * d, d);
    lstm.h = zeros(inputs.real, d);
    lstm.c = lstm.h;

    ntx_tensor states[MOST_STEPS] = {NULL};
    for (int n = 0; n < count; n++) {
        const int t = backwards ? count - 1 - n : n;
        lstm_step(&lstm, part(inputs.steps, t, inputs.size), t);
        if (backwards) {
            ntx_tensor is_real = part(inputs.real, t, 1);
            lstm.h = ntx_mul(lstm.h, is_real);
            lstm.c = ntx_mul(lstm.c, is_real);
        }
        states[t] = lstm.h;
    }
    return with_steps(inputs, states);
}

static inline ntx_tensor reader_words(ntx_block *b, int sequence) {
    return ntx_lookup(ntx_matrix(b, "/embed", b->config->vocab, b->width), sequence);
}

/* y */
static inline Folded reader_passage(ntx_block *outer) {
    ntx_block b = ntx_scope(outer, "passage");
    ntx_tensor x = reader_words(&b, NTX_SOURCE);
    const Folded forward = lstm_states(&b, x, b.config->context, 0);
    return both_ways(forward, lstm_states(&b, x, b.config->context, 1));
}

/* u */
static inline ntx_tensor reader_question(ntx_block *outer) {
    ntx_block b = ntx_scope(outer, "question");
    ntx_tensor x = reader_words(&b, NTX_TOKENS);
    ntx_tensor forward = last_step(lstm_states(&b, x, QUESTION_STEPS, 0));
    return ntx_concat(forward, part(lstm_states(&b, x, QUESTION_STEPS, 1).steps, 0, b.width));
}

/* A layer on each step of y, as folded rows */
static inline ntx_tensor on_each_step(ntx_block *b, const char *name, Folded y, int size) {
    return ntx_reshape(times(b, name, ntx_reshape(y.steps, y.size), size), y.count * size);
}

/* e */
static inline ntx_tensor reader_scores(ntx_block *b, Folded y, ntx_tensor u) {
    const int d = b->width;
    ntx_tensor By = on_each_step(b, "match", y, d);
    ntx_tensor products = ntx_mul(By, ntx_repeat(times(b, "match", u, d), y.count));
    ntx_tensor matches = ntx_reshape(ntx_sum(ntx_reshape(products, d), 1), y.count);

    ntx_tensor sums = on_each_step(b, "keys", y, d);
    sums = ntx_add(sums, ntx_repeat(times(b, "query", u, d), y.count));
    return step_scores(ntx_add(sums, matches), ntx_matrix(b, "score", 1, d), y.count);
}

static inline ntx_tensor reader(ntx_block *b) {
    const int d = b->width;
    const int vocab = b->config->vocab;
    const Folded y = reader_passage(b);
    ntx_tensor u = reader_question(b);
    ntx_tensor r = ntx_watch(b, "read", attended(b, y, reader_scores(b, y, u)));
    ntx_tensor mean = ntx_watch(b, "mean", mean_step(y));

    ntx_tensor sum = times(b, "from_read", r, d);
    sum = ntx_add(sum, times(b, "from_question", u, d));
    sum = ntx_add(sum, times(b, "from_mean", mean, d));
    return ntx_unfold(times(b, "head", ntx_activate(sum, "tanh"), vocab), vocab, NTX_TOKENS);
}

static const ntx_arch reader_arch = {
    .name = "reader",
    .network = reader,
    .defaults = "heads=1 pos=none",
    .equation = "LSTMs that read a passage and a question, with attention",
    .paper = "Hermann et al. 2015; Cooijmans et al. 2016",
    .refuse = recurrence_refuse,
    .initialize = gru_initialize,
};

#endif
