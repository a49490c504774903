/* Translates, character by character, with RNNSearch or an encoder-decoder Transformer. */
#include "support/task_training.h"

#include "../programs/support/buffer.h"
#include "../programs/support/catalog.h"
#include "../programs/support/lines.h"
#include "models/rnnsearch.h"
#include "support/overlap.h"
#include "support/pairs.h"
#include "support/seeds.h"

enum { MOST_HELD_OUT = 500, LEAST_PAIRS = 10 };

enum { LEAST_CONTEXT = 6 }; /* as every t5 asks */

typedef struct {
    const ntx_config *config; /* the model's */
    Pairs pairs;              /* those for training first, from short to long */
    int training;             /* how many those are */
    int32_t *chars;       /* [vocab]: each token's character; any spare tokens, and the end, last */
    int32_t *tokens;      /* [CODE_POINTS]: each character's token */
    int32_t end;          /* the token that closes a sequence */
    Example *drawn;       /* [batch], the latest */
    ExampleList held_out; /* the pairs that are scored */
} Data;

/* ---- The pairs ---- */

static int longer_side(const Pair *pair) {
    return pair->source.length > pair->target.length ? pair->source.length : pair->target.length;
}

static int by_group(const void *left, const void *right) {
    const Pair *a = left;
    const Pair *b = right;
    if (a->group != b->group) return a->group < b->group ? -1 : 1;
    return (a->source.at > b->source.at) - (a->source.at < b->source.at);
}

static int by_length(const void *left, const void *right) {
    const int difference = longer_side(left) - longer_side(right);
    return difference ? difference : by_group(left, right);
}

/* Drops the pairs that do not fit, and returns the context that the rest need. */
static int keep_what_fits(Pairs *pairs, int context, const char *path) {
    int kept = 0;
    int longest = LEAST_CONTEXT - 1;
    for (int i = 0; i < pairs->count; i++) {
        if (longer_side(&pairs->at[i]) >= context) continue;
        if (longer_side(&pairs->at[i]) > longest) longest = longer_side(&pairs->at[i]);
        pairs->at[kept++] = pairs->at[i];
    }
    if (kept < LEAST_PAIRS)
        quit(FAILURE, "%s has %d different pairs, of which %d fit in --context %d; it takes %d",
             path, pairs->count, kept, context, LEAST_PAIRS);
    if (kept < pairs->count)
        notice("%d of %d pairs have a side of over %d characters, and are left out; see --context",
               pairs->count - kept, pairs->count, context - 1);
    pairs->count = kept;
    return longest + 1;
}

/* Holds out a tenth, or MOST_HELD_OUT. Pairs of one group stay together. */
static void split(Data *data, const char *path) {
    Pair *pairs = data->pairs.at;
    const int count = data->pairs.count;
    qsort(pairs, (size_t)count, sizeof *pairs, by_group);
    int training = count - (int)fmin(MOST_HELD_OUT, count / 10.0);
    while (training > 0 && pairs[training - 1].group == pairs[training].group) training--;
    if (training == 0) quit(FAILURE, "%s has too few different sources to hold some out", path);
    qsort(pairs, (size_t)training, sizeof *pairs, by_length);
    data->training = training;
}

static uint64_t fingerprint_of(const Pairs *pairs) {
    uint64_t hash = 1;
    for (int i = 0; i < pairs->count; i++) {
        hash = fingerprint_with(hash, (uint32_t)hash_of(pairs->at[i].source));
        hash = fingerprint_with(hash, (uint32_t)hash_of(pairs->at[i].target));
    }
    return hash;
}

/* Numbers the characters, and returns the vocab. A t5 expects 16 more tokens; the last is
   the end. */
static int make_vocabulary(Data *data, int spare) {
    data->tokens = zeroed(CODE_POINTS, sizeof *data->tokens);
    data->chars = zeroed(CODE_POINTS + (size_t)spare, sizeof *data->chars);
    for (int i = 0; i < data->pairs.count; i++) {
        const Pair *pair = &data->pairs.at[i];
        for (int t = 0; t < pair->source.length; t++) data->tokens[pair->source.at[t]] = 1;
        for (int t = 0; t < pair->target.length; t++) data->tokens[pair->target.at[t]] = 1;
    }
    int vocab = 0;
    for (int32_t character = 0; character < CODE_POINTS; character++) {
        if (!data->tokens[character]) continue;
        data->tokens[character] = vocab;
        data->chars[vocab++] = character;
    }
    data->end = vocab + spare - 1;
    return vocab + spare;
}

/* For other programs that open the checkpoint: the characters, in the order of their tokens */
static void record_characters(ntx_model *model, const Data *data) {
    Buffer all = {0};
    for (int token = 0; data->chars[token]; token++) {
        char bytes[5];
        ntx_spell(data->chars[token], bytes);
        add_text(&all, "%s", bytes);
    }
    ntx_error error;
    if (!ntx_set_metadata(model, "characters", all.text, &error))
        quit(FAILURE, "%s", error.message);
    free(all.text);
}

static Example example_of(const Data *data, const Pair *pair) {
    Example example = {.source.length = 0};
    for (int t = 0; t < pair->source.length; t++)
        push_token(&example.source, data->tokens[pair->source.at[t]]);
    for (int t = 0; t < pair->target.length; t++)
        push_token(&example.targets, data->tokens[pair->target.at[t]]);
    close_example(&example, data->end);
    return example;
}

/* A batch comes from one eighth of the pairs by length, so that little of it is padding. */
static ntx_batch training_batch(void *user, int number) {
    Data *data = user;
    const int batch = data->config->batch;
    const uint64_t stream = stream_for(data->config->seed, number);
    const int eighth = draw_below(stream, batch, 8);
    for (int i = 0; i < batch; i++) {
        const double place = (eighth + ntx_random(stream, (uint64_t)i)) / 8;
        data->drawn[i] = example_of(data, &data->pairs.at[(int)(place * data->training)]);
    }
    return padded_batch(data->drawn, batch);
}

static ntx_batch held_out_batch(void *data, int number) {
    return batch_in_list(&((Data *)data)->held_out, number);
}

/* ---- The score ---- */

/* The tokens' characters. The end and the other spare tokens have none. */
static Sequence text_of(const Data *data, const Sequence *tokens) {
    Sequence text = {0};
    for (int t = 0; t < tokens->length; t++)
        if (data->chars[tokens->at[t]]) push_token(&text, data->chars[tokens->at[t]]);
    return text;
}

static void print_text(const char *label, const Sequence *text) {
    printf("%-9s ", label);
    for (int t = 0; t < text->length; t++) {
        char bytes[5];
        ntx_spell(text->at[t], bytes);
        if (text->at[t] >= ' ') fputs(bytes, stdout);
    }
    puts("");
}

/* Gives each held-out target the next pair's source. */
static void mismatch_sources(ExampleList *list) {
    const Sequence first = list->at[0].source;
    for (int i = 0; i < list->count; i++)
        list->at[i].source = i + 1 < list->count ? list->at[i + 1].source : first;
}

static int report_translations(Task *task, ntx_model *model, Data *data, const Trained *trained) {
    const int count = data->held_out.count;
    Sequence *answers = greedy_answers(model, &data->held_out, data->end, data->config->context);
    Sequence *sources = zeroed((size_t)count, sizeof *sources);
    Sequence *targets = zeroed((size_t)count, sizeof *targets);
    for (int i = 0; i < count; i++) {
        sources[i] = text_of(data, &data->held_out.at[i].source);
        targets[i] = text_of(data, &data->held_out.at[i].targets);
        answers[i] = text_of(data, &answers[i]);
    }
    for (int i = 0; i < 3 && i < count; i++) {
        print_text("source", &sources[i]);
        print_text("target", &targets[i]);
        print_text("answer", &answers[i]);
        puts("");
    }
    const double score = chrf(answers, targets, count);
    const double control = chrf(sources, targets, count);
    const int by_word = has_words(targets, count);
    printf("BLEU %.4f and chrF %.4f, on %d held-out pairs; BLEU counts %s\n",
           bleu(answers, targets, count, by_word), score, count, by_word ? "words" : "characters");
    free(answers);
    free(sources);
    free(targets);

    mismatch_sources(&data->held_out);
    printf("the loss is %.4f, and with the wrong sources %.4f\n", trained->val_loss,
           loss_over(model, held_out_batch, data));
    return report_score(task, trained, score, control);
}

/* ---- The program ---- */

static ntx_config translation_config(const Task *task) {
    ntx_config config = task_config(task);
    if (!same(config.arch, "rnnsearch") && !needs_of(config.arch)->fill)
        quit(WRONG_CALL, "--arch must be rnnsearch, t5 or a variant of t5, not '%s'", config.arch);
    if (config.context > LONGEST_SEQUENCE)
        quit(WRONG_CALL, "--context can be at most %d", LONGEST_SEQUENCE);
    if (config.context < LEAST_CONTEXT) config.context = LEAST_CONTEXT;
    return config;
}

int main(int argc, char **argv) {
    static const ntx_arch *const archs[] = {&rnnsearch_arch, NULL};
    static Task task = {
        .name = "translate",
        .code = CODE_CHECKSUM,
        .usage =
            "translate FILE [flags]\n\n"
            "Trains a translator on two columns with a tab between them, or from English to\n"
            "German on /usr/share/trans/de-en. A FILE of - is standard input.\n"
            "--arch is rnnsearch, t5 or a variant of it.\n"
            "The score is chrF on held-out pairs, and the control is that of copying the source.",
        .files = 1,
        .archs = archs,
        .norms = "none layer rms prms l2 weight",
        .defaults = "arch=rnnsearch placement=pre context=40 layers=2 heads=4 width=80 "
                    "batch=32 shards=2 steps=2500 lr=0.004 label_smoothing=0.1"};
    read_task(&task, argc, argv);
    refuse_settings(&task, "vocab");
    ntx_config config = translation_config(&task);

    Data data = {.pairs = read_pairs(task.command.files[0])};
    const char *path = data.pairs.name;
    config.context = keep_what_fits(&data.pairs, config.context, path);
    split(&data, path);
    task.fingerprint = fingerprint_of(&data.pairs);
    config.vocab = make_vocabulary(&data, (int)fmax(1, needs_of(config.arch)->extra_tokens));
    const int held_out = data.pairs.count - data.training;
    data.held_out =
        (ExampleList){zeroed((size_t)held_out, sizeof(Example)), held_out, config.batch};
    for (int i = 0; i < held_out; i++)
        data.held_out.at[i] = example_of(&data, &data.pairs.at[data.training + i]);
    fprintf(stderr, "%s: %d pairs to train on, and %d held out\n", path, data.training, held_out);

    data.drawn = zeroed((size_t)config.batch, sizeof(Example));
    data.config = &config;
    const Batches batches = {.data = &data, .training = training_batch, .held_out = held_out_batch};
    ntx_model *model = task_model(&task, config, &batches);
    record_characters(model, &data);
    const Trained trained = train_model(&task, model, &batches);
    const int status = report_translations(&task, model, &data, &trained);
    ntx_destroy(model);
    free_pairs(&data.pairs);
    free(data.chars);
    free(data.tokens);
    free(data.drawn);
    free(data.held_out.at);
    return status;
}
