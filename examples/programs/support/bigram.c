#include "bigram.h"

/* A part's pairs of neighbours, grouped by their first token. A table of all pairs would take
   gigabytes for a vocabulary such as Chinese. */
typedef struct {
    size_t *starts;   /* [vocab + 1]: token t's group is from starts[t] to starts[t + 1] */
    int32_t *seconds; /* the second token of each pair */
} Pairs;

static Pairs pairs_in(const Part *part, size_t vocab) {
    const Pairs pairs = {zeroed(vocab + 1, sizeof(size_t)), zeroed(part->length, sizeof(int32_t))};
    for (size_t i = 1; i < part->length; i++) pairs.starts[part->tokens[i - 1]]++;
    for (size_t t = 1; t <= vocab; t++) pairs.starts[t] += pairs.starts[t - 1];
    for (size_t i = 1; i < part->length; i++) /* each group fills from its end */
        pairs.seconds[--pairs.starts[part->tokens[i - 1]]] = part->tokens[i];
    return pairs;
}

/* The sum of the losses of the validation pairs that begin with one token */
static double loss_after(size_t first, const Pairs *training, const Pairs *validation,
                         size_t vocab) {
    double *counts = zeroed(vocab, sizeof *counts);
    const size_t seen = training->starts[first + 1] - training->starts[first];
    for (size_t i = 0; i < seen; i++) counts[training->seconds[training->starts[first] + i]]++;

    double sum = 0;
    for (size_t i = validation->starts[first]; i < validation->starts[first + 1]; i++)
        sum -= log((counts[validation->seconds[i]] + 1) / (double)(seen + vocab));
    free(counts);
    return sum;
}

double bigram_loss(const Corpus *corpus) {
    const size_t vocab = (size_t)corpus->text->vocab;
    const Part trained_on = training_part(corpus, 1);
    Part held_out = validation_part(corpus, 1);
    if (held_out.starts) { /* a part of a list begins at its first line */
        held_out.tokens += held_out.starts[0];
        held_out.length -= held_out.starts[0];
    }
    if (held_out.length < 2) return (double)NAN;

    const Pairs training = pairs_in(&trained_on, vocab);
    const Pairs validation = pairs_in(&held_out, vocab);
    double sum = 0;
    for (size_t first = 0; first < vocab; first++)
        sum += loss_after(first, &training, &validation, vocab);
    free(training.starts);
    free(training.seconds);
    free(validation.starts);
    free(validation.seconds);
    return sum / (double)(held_out.length - 1);
}
