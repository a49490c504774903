#include "overlap.h"

/* ---- From text to the units that are counted ---- */

/* Unicode's white space, and ASCII's four separators */
static int is_white_space(int32_t c) {
    if ((c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ') || (c >= 0x2000 && c <= 0x200A))
        return 1;
    return c == 0x85 || c == 0xA0 || c == 0x1680 || c == 0x2028 || c == 0x2029 || c == 0x202F ||
           c == 0x205F || c == 0x3000;
}

/* The text's characters without its spaces, or a hash of each of its words */
static Sequence units_of(const Sequence *text, int by_word) {
    Sequence units = {0};
    for (int t = 0; t < text->length; t++) {
        if (is_white_space(text->at[t])) continue;
        if (by_word && t > 0 && !is_white_space(text->at[t - 1])) {
            int32_t *word = &units.at[units.length - 1];
            *word = (int32_t)(((int64_t)*word * 1000003 + text->at[t]) % INT32_MAX);
        } else {
            push_token(&units, text->at[t]);
        }
    }
    return units;
}

int has_words(const Sequence *texts, int count) {
    int with_spaces = 0;
    for (int i = 0; i < count; i++) with_spaces += units_of(&texts[i], 1).length > 1;
    return 2 * with_spaces >= count;
}

/* ---- Counting ---- */

typedef struct {
    double answered; /* n-grams in the answers */
    double wanted;   /* in the references */
    double shared;   /* in both, each used once */
} Overlap;

static int shared_grams(const Sequence *answer, const Sequence *reference, int n) {
    char used[LONGEST_SEQUENCE] = {0};
    int shared = 0;
    for (int i = 0; i + n <= answer->length; i++) {
        for (int j = 0; j + n <= reference->length; j++) {
            if (used[j] ||
                memcmp(answer->at + i, reference->at + j, (size_t)n * sizeof(int32_t)) != 0)
                continue;
            used[j] = 1;
            shared++;
            break;
        }
    }
    return shared;
}

static void add_overlap(Overlap *all, const Sequence *answer, const Sequence *reference, int n) {
    all->answered += fmax(0, answer->length - n + 1);
    all->wanted += fmax(0, reference->length - n + 1);
    all->shared += shared_grams(answer, reference, n);
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static double f_score(double precision, double recall, double beta) {
    return ratio((1 + beta * beta) * precision * recall, beta * beta * precision + recall);
}

/* ---- The scores ---- */

/* A reference that is shorter than n does not count for that n, nor does its answer. An n for
   which either side has nothing is left out of the means. */
double chrf(const Sequence *answers, const Sequence *references, int count) {
    double precision = 0;
    double recall = 0;
    int orders = 0;
    for (int n = 1; n <= 6; n++) {
        Overlap overlap = {0};
        for (int i = 0; i < count; i++) {
            const Sequence answer = units_of(&answers[i], 0);
            const Sequence reference = units_of(&references[i], 0);
            if (reference.length >= n) add_overlap(&overlap, &answer, &reference, n);
        }
        precision += ratio(overlap.shared, overlap.answered);
        recall += ratio(overlap.shared, overlap.wanted);
        orders += overlap.answered > 0 && overlap.wanted > 0;
    }
    return f_score(ratio(precision, orders), ratio(recall, orders), 2);
}

/* An n that no answer is long enough for is left out, so that short texts can score 1 too. */
double bleu(const Sequence *answers, const Sequence *references, int count, int by_word) {
    double product = 1;
    double brevity = 0;
    int orders = 0;
    for (int n = 1; n <= 4; n++) {
        Overlap overlap = {0};
        for (int i = 0; i < count; i++) {
            const Sequence answer = units_of(&answers[i], by_word);
            const Sequence reference = units_of(&references[i], by_word);
            add_overlap(&overlap, &answer, &reference, n);
        }
        if (overlap.answered == 0) break;
        if (n == 1) brevity = exp(fmin(0, 1 - overlap.wanted / overlap.answered));
        product *= overlap.shared / overlap.answered;
        orders++;
    }
    return orders ? brevity * pow(product, 1.0 / orders) : 0;
}

double rouge_2(const Sequence *answers, const Sequence *references, int count) {
    Overlap pairs = {0};
    for (int i = 0; i < count; i++) add_overlap(&pairs, &answers[i], &references[i], 2);
    return f_score(ratio(pairs.shared, pairs.answered), ratio(pairs.shared, pairs.wanted), 1);
}
