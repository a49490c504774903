#include "batches.h"

#include "catalog.h"
#include "step.h"

int makes_examples(const ntx_config *config) {
    const ntx_arch *arch = arch_named(config->arch);
    return arch && arch->example;
}

/* ---- Windows ---- */

Window window_at(size_t start, size_t end, int context) {
    return (Window){start, end - start < (size_t)context ? (int)(end - start) : context};
}

static Window first_window_of(const Part *part, size_t line, int context) {
    return window_at(part->starts[line], part->starts[line + 1], context);
}

/* Lists the windows of every line of a part, in order. */
static Windows *cut_into_windows(const Part *part, int context) {
    const size_t step = (size_t)context;
    Windows *windows = zeroed(1, sizeof *windows);
    windows->context = context;
    windows->starts = zeroed(part->lines + part->length / step + 1, sizeof *windows->starts);
    for (size_t line = 0; line < part->lines; line++)
        for (size_t at = part->starts[line]; at < part->starts[line + 1]; at += step)
            windows->starts[windows->count++] = at;
    windows->starts[windows->count] = part->starts[part->lines];
    return windows;
}

/* The training lines with each long one cut up, so that every "line" of the result is one window.
   The corpus keeps the cuts for the next step, and for other runs at this context. */
static Part training_windows(const Corpus *corpus, int context) {
    Part part = training_part(corpus, context);
    if (corpus->longest_line <= (size_t)context) return part;
#ifdef _OPENMP
#pragma omp critical(training_windows)
#endif
    {
        Windows *windows = corpus->windows;
        while (windows->context != context) {
            if (!windows->next) windows->next = cut_into_windows(&part, context);
            windows = windows->next;
        }
        part.starts = windows->starts;
        part.lines = windows->count;
    }
    return part;
}

/* ---- Batches ---- */

Batch batch_of(const Part *part, const Window *windows, int count) {
    int time = 1;
    for (int i = 0; i < count; i++)
        if (windows[i].length > time) time = windows[i].length;
    const size_t size = (size_t)count * (size_t)time;
    int32_t *tokens = zeroed(3 * size, sizeof *tokens);
    int32_t *targets = tokens + size;
    int32_t *source = targets + size;
    int *lengths = zeroed((size_t)count, sizeof *lengths);

    for (int i = 0; i < count; i++) {
        const int32_t *text = part->tokens + windows[i].start;
        const size_t row = (size_t)i * (size_t)time;
        lengths[i] = windows[i].length;
        for (int t = 0; t < time; t++) {
            const int real = t < lengths[i];
            tokens[row + (size_t)t] = real ? text[t] : 0;
            targets[row + (size_t)t] = real ? text[t + 1] : -1;
        }
    }
    memcpy(source, tokens, size * sizeof *source);
    const ntx_batch batch = {.tokens = tokens,
                             .targets = targets,
                             .sequences = count,
                             .time = time,
                             .source = source,
                             .source_time = time,
                             .lengths = lengths,
                             .source_lengths = lengths};
    return (Batch){batch, tokens, lengths};
}

void free_batch(Batch *batch) {
    free(batch->ids);
    free(batch->lengths);
    *batch = (Batch){0};
}

Batch probe_batch(const ntx_model *model, const Corpus *corpus, int sequences) {
    const ntx_config *c = ntx_about(model).config;
    const Part part = training_part(corpus, c->context);
    const size_t time = (size_t)c->context;
    const size_t count = (size_t)(sequences < c->batch ? sequences : c->batch);
    Window *windows = zeroed(count, sizeof *windows);
    for (size_t i = 0; i < count; i++) {
        if (part.starts) windows[i] = first_window_of(&part, i * part.lines / count, c->context);
        else windows[i] = (Window){i * time % (part.length - time), c->context};
    }
    const Batch batch = batch_of(&part, windows, (int)count);
    if (makes_examples(c)) {
        for (size_t i = 0; i < count; i++) {
            int32_t *row = batch.ids + i * time;
            arch_named(c->arch)->example(c, part.tokens + windows[i].start, i, row,
                                         row + count * time, row + 2 * count * time);
        }
    }
    free(windows);
    return batch;
}

/* ---- Training ---- */

/* The batches of one step on a list of lines */
typedef struct {
    Part windows;             /* to draw from */
    const ntx_config *config; /* for the size of a batch */
    uint64_t stream;          /* this step's seed */
    Batch batch;              /* the latest */
} Draws;

/* Every window is as likely as any other, so every character is trained on equally often. The draws
   are numbered through the rounds: 4 batches of 8 have the same windows as one of 32. */
static ntx_batch draw_batch(void *user, int round) {
    Draws *draws = user;
    const int count = draws->config->batch;
    Window *drawn = zeroed((size_t)count, sizeof *drawn);
    for (int i = 0; i < count; i++) {
        const uint64_t draw = (uint64_t)round * (uint64_t)count + (uint64_t)i;
        const double place = ntx_random(draws->stream, draw) * (double)draws->windows.lines;
        drawn[i] = first_window_of(&draws->windows, (size_t)place, draws->config->context);
    }
    free_batch(&draws->batch);
    draws->batch = batch_of(&draws->windows, drawn, count);
    free(drawn);
    return draws->batch.batch;
}

ntx_stats train_step(ntx_model *model, const Corpus *corpus) {
    const ntx_info info = ntx_about(model);
    if (!corpus->starts) {
        const Part text = training_part(corpus, info.config->context);
        return step_on_text(model, text.tokens, text.length);
    }
    const double seed = ntx_random(info.config->seed, (uint64_t)info.step);
    Draws draws = {.windows = training_windows(corpus, info.config->context),
                   .config = info.config,
                   .stream = (uint64_t)ldexp(seed, 53)};
    const ntx_stats stats = step_on_batches(model, draw_batch, &draws);
    free_batch(&draws.batch);
    return stats;
}
