#include "scoring.h"

#include "batches.h"

/* Gathers windows into batches, and adds up their losses. */
typedef struct {
    ntx_model *model; /* that predicts */
    const Part *part; /* what the windows lie in */
    TokenLoss *each;  /* may be NULL */
    void *user;       /* for `each` */
    Window *waiting;  /* [batch] not yet run */
    int count;        /* how many */
    double sum;       /* of the losses so far */
    size_t scored;    /* and their number */
} Scorer;

static Scorer scorer_for(ntx_model *model, const Part *part, TokenLoss *each, void *user) {
    const size_t batch = (size_t)ntx_about(model).config->batch;
    return (Scorer){model, part, each, user, zeroed(batch, sizeof(Window)), 0, 0, 0};
}

double cross_entropy(const ntx_real *z, int vocab, int32_t target) {
    double top = (double)z[0];
    for (int i = 1; i < vocab; i++) top = fmax(top, (double)z[i]);
    double sum = 0;
    for (int i = 0; i < vocab; i++) sum += exp((double)z[i] - top);
    return log(sum) + top - (double)z[target];
}

static void report_tokens(const Scorer *s, int sequence) {
    const int vocab = ntx_about(s->model).config->vocab;
    const ntx_real *logits = ntx_logits(s->model, sequence);
    const Window window = s->waiting[sequence];
    for (size_t t = 0; t < (size_t)window.length; t++) {
        const size_t index = window.start + t + 1;
        const ntx_real *z = logits + t * (size_t)vocab;
        s->each(s->user, index, cross_entropy(z, vocab, s->part->tokens[index]));
    }
}

static void run_waiting(Scorer *s) {
    if (!s->count) return;
    Batch batch = batch_of(s->part, s->waiting, s->count);
    ntx_stats stats = {0};
    ntx_error error;
    if (!ntx_forward(s->model, &batch.batch, 0, &stats, &error)) quit(FAILURE, "%s", error.message);
    for (int i = 0; i < s->count; i++) {
        s->sum += stats.loss * s->waiting[i].length;
        s->scored += (size_t)s->waiting[i].length;
        if (s->each) report_tokens(s, i);
    }
    s->count = 0;
    free_batch(&batch);
}

static void score_window(Scorer *s, Window window) {
    s->waiting[s->count++] = window;
    if (s->count == ntx_about(s->model).config->batch) run_waiting(s);
}

/* Predicts tokens start + 1 to end. */
static void score_between(Scorer *s, size_t start, size_t end) {
    const int context = ntx_about(s->model).config->context;
    for (size_t at = start; at < end; at += (size_t)context)
        score_window(s, window_at(at, end, context));
}

static Score final_score(Scorer *s) {
    run_waiting(s);
    free(s->waiting);
    const double loss = s->sum / (double)s->scored;
    return (Score){is_finite(loss) ? loss : (double)NAN, s->scored};
}

/* All of them, or if `most` is not 0 at most so many, evenly spread. Each is scored whole. */
static Score score_lines(Scorer *s, size_t most) {
    const size_t lines = s->part->lines;
    const size_t count = most && most < lines ? most : lines;
    for (size_t i = 0; i < count; i++) {
        const size_t *start = s->part->starts + (uint64_t)i * lines / count;
        score_between(s, start[0], start[1]);
    }
    return final_score(s);
}

double loss_on(ntx_model *model, const Part *part, size_t most) {
    if (part->starts) {
        Scorer scorer = scorer_for(model, part, NULL, NULL);
        return score_lines(&scorer, most).loss;
    }
    ntx_error error;
    double loss = 0;
    if (!ntx_evaluate(model, part->tokens, part->length, most, &loss, &error))
        quit(FAILURE, "%s", error.message);
    return is_finite(loss) ? loss : (double)NAN;
}

/* Such an architecture takes no short window, so the last one overlaps the one before it. */
static Score score_examples(ntx_model *model, const Part *part) {
    const size_t context = (size_t)ntx_about(model).config->context;
    const size_t count = part->length - 1;
    const size_t tail = count % context;
    double loss = loss_on(model, part, 0);
    if (tail) {
        const Part last = {.tokens = part->tokens + count - context, .length = context + 1};
        loss += (loss_on(model, &last, 0) - loss) * (double)tail / (double)count;
    }
    return (Score){loss, count};
}

Score score_all(ntx_model *model, const Part *part, TokenLoss *each, void *user) {
    if (makes_examples(ntx_about(model).config)) return score_examples(model, part);
    Scorer scorer = scorer_for(model, part, each, user);
    if (part->starts) return score_lines(&scorer, 0);
    score_between(&scorer, 0, part->length - 1);
    return final_score(&scorer);
}

/* ---- Validation ---- */

size_t validation_size(const Corpus *corpus, int context) {
    const Part part = validation_part(corpus, context);
    if (part.starts || !part.length) return part.lines;
    return (part.length - 1) / (size_t)context;
}

Score score_validation(ntx_model *model, const Corpus *corpus, TokenLoss *each, void *user) {
    const int context = ntx_about(model).config->context;
    Part part = validation_part(corpus, context);
    if (!corpus->options.val && !part.starts)
        part.length = validation_size(corpus, context) * (size_t)context + 1;
    return score_all(model, &part, each, user);
}

double validation_loss(ntx_model *model, const Corpus *corpus, size_t most) {
    const int context = ntx_about(model).config->context;
    const Part part = validation_part(corpus, context);
    if (most && most < validation_size(corpus, context)) return loss_on(model, &part, most);
    return score_validation(model, corpus, NULL, NULL).loss;
}
