#include "sequences.h"

#include "held_out.h"

void push_token(Sequence *s, int32_t token) {
    if (s->length < LONGEST_SEQUENCE) s->at[s->length++] = token;
}

int same_tokens(const Sequence *a, const Sequence *b) {
    return a->length == b->length && memcmp(a->at, b->at, (size_t)a->length * sizeof *a->at) == 0;
}

void close_example(Example *example, int32_t end) {
    push_token(&example->source, end);
    push_token(&example->targets, end);
    example->tokens.length = 0;
    for (int t = 0; t < example->targets.length; t++)
        push_token(&example->tokens, t == 0 ? end : example->targets.at[t - 1]);
}

static void copy_row(int32_t *rows, int row, int time, const Sequence *s) {
    memcpy(rows + (size_t)row * (size_t)time, s->at, (size_t)s->length * sizeof *s->at);
}

ntx_batch padded_batch(const Example *examples, int count) {
    static int32_t *ids;
    static int *lengths;
    const size_t room = (size_t)count * LONGEST_SEQUENCE;
    free(ids);
    free(lengths);
    ids = zeroed(3 * room, sizeof *ids);
    lengths = zeroed(2 * (size_t)count, sizeof *lengths);

    ntx_batch batch = {.tokens = ids,
                       .targets = ids + room,
                       .source = ids + 2 * room,
                       .sequences = count,
                       .lengths = lengths,
                       .source_lengths = lengths + count};
    for (int i = 0; i < count; i++) {
        lengths[i] = examples[i].tokens.length;
        lengths[count + i] = examples[i].source.length;
        if (lengths[i] > batch.time) batch.time = lengths[i];
        if (lengths[count + i] > batch.source_time) batch.source_time = lengths[count + i];
    }
    for (int i = 0; i < count; i++) {
        copy_row(ids, i, batch.time, &examples[i].tokens);
        copy_row(ids + room, i, batch.time, &examples[i].targets);
        copy_row(ids + 2 * room, i, batch.source_time, &examples[i].source);
    }
    return batch;
}

static int count_from(const ExampleList *list, int first) {
    return list->count - first < list->batch ? list->count - first : list->batch;
}

ntx_batch batch_in_list(void *list, int number) {
    const ExampleList *all = list;
    const int count = count_from(all, number * all->batch);
    return count > 0 ? padded_batch(all->at + number * all->batch, count) : (ntx_batch){0};
}

static int has_ended(const Sequence *answer, int32_t end) {
    return answer->length > 0 && answer->at[answer->length - 1] == end;
}

/* Runs the whole batch again for each token, which suits any architecture. */
static void answer_batch(ntx_model *model, Example *work, Sequence *answers, int count, int32_t end,
                         int most) {
    const ntx_config *c = ntx_about(model).config;
    int going = count;
    for (int t = 0; t < most && going > 0; t++) {
        for (int i = 0; i < count; i++) {
            if (has_ended(&answers[i], end)) continue;
            push_token(&work[i].tokens, t == 0 ? end : answers[i].at[t - 1]);
        }
        ntx_batch batch = padded_batch(work, count);
        batch.targets = NULL;
        run_batch(model, &batch);
        for (int i = 0; i < count; i++) {
            if (has_ended(&answers[i], end)) continue;
            push_token(&answers[i], likeliest(ntx_logits(model, i) + t * c->vocab, c->vocab));
            going -= has_ended(&answers[i], end);
        }
    }
}

Sequence *greedy_answers(ntx_model *model, const ExampleList *list, int32_t end, int most) {
    Sequence *answers = zeroed((size_t)list->count, sizeof *answers);
    for (int first = 0; first < list->count; first += list->batch) {
        const int count = count_from(list, first);
        Example *work = zeroed((size_t)count, sizeof *work);
        for (int i = 0; i < count; i++) work[i].source = list->at[first + i].source;
        answer_batch(model, work, answers + first, count, end, most);
        free(work);
    }
    return answers;
}
