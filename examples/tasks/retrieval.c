/* Matches captions and pictures with order embeddings. A caption is a tale's opening. Its "picture"
   is a fixed random vector for each of the opening's five facts, added up, with noise. This stands
   in for MS COCO and the features of a vision network. */
#include "support/task_training.h"

#include "models/order.h"
#include "support/seeds.h"
#include "support/words.h"

enum { CAPTION_STEPS = 18, PAIRS = 1000, FACTS = 5 };

typedef struct {
    Example *captions;   /* [count], as their tokens */
    ntx_real *pictures;  /* [count, FEATURES] */
    int (*facts)[FACTS]; /* [count] */
    int count;           /* so far */
} Gallery;

typedef struct {
    const ntx_config *config; /* the model's */
    double noise;             /* its spread, where the facts' is 1 */
    Gallery drawn;            /* the latest batch */
    Gallery held_out;         /* the pairs that are scored */
} Data;

static Gallery empty_gallery(int room) {
    const size_t n = (size_t)room;
    return (Gallery){zeroed(n, sizeof(Example)), zeroed(n * FEATURES, sizeof(ntx_real)),
                     zeroed(n, sizeof(int[FACTS])), 0};
}

static void free_gallery(Gallery *gallery) {
    free(gallery->captions);
    free(gallery->pictures);
    free(gallery->facts);
}

/* A pair with the facts of an earlier one is not added: each would be a false miss of the other. */
static void add_pair(Gallery *gallery, tale t, double noise) {
    tale_tell_all(&t, 2);
    const int facts[FACTS] = {t.cast['A'], t.cast['j'], t.cast['p'], t.cast['t'], t.parts[0].count};
    for (int i = 0; i < gallery->count; i++)
        if (memcmp(gallery->facts[i], facts, sizeof facts) == 0) return;

    const int row = gallery->count++;
    memcpy(gallery->facts[row], facts, sizeof facts);
    gallery->captions[row].tokens.length = 0;
    push_parts(&gallery->captions[row].tokens, &t, 1);
    for (int i = 0; i < FEATURES; i++) {
        double sum = 0;
        for (int n = 0; n < FACTS; n++)
            sum += zoo_normal(stream_for((uint64_t)n, facts[n]), (uint64_t)i);
        const double feature = sum / sqrt(FACTS) + noise * zoo_normal(t.state, (uint64_t)i);
        gallery->pictures[row * FEATURES + i] = (ntx_real)feature;
    }
}

static ntx_batch batch_from(const Gallery *gallery, int first, int most) {
    const int count = gallery->count - first < most ? gallery->count - first : most;
    if (count <= 0) return (ntx_batch){0};
    const ntx_batch captions = padded_batch(gallery->captions + first, count);
    return (ntx_batch){.tokens = captions.tokens,
                       .sequences = count,
                       .time = captions.time,
                       .lengths = captions.lengths,
                       .source_time = 1,
                       .inputs = {gallery->pictures + first * FEATURES}};
}

static ntx_batch training_batch(void *user, int number) {
    Data *data = user;
    data->drawn.count = 0;
    for (int i = 0; data->drawn.count < data->config->batch; i++)
        add_pair(&data->drawn, training_tale(data->config->seed, number, i), data->noise);
    return batch_from(&data->drawn, 0, data->config->batch);
}

static ntx_batch held_out_batch(void *user, int number) {
    const Data *data = user;
    return batch_from(&data->held_out, number * data->config->batch, data->config->batch);
}

/* ---- The score ---- */

/* [PAIRS, PAIRS]: E for each caption and picture, for free */
static double *all_errors(ntx_model *model, Data *data) {
    const int d = data->config->width;
    const int batch_size = data->config->batch;
    ntx_real *both = zeroed((size_t)PAIRS * 2 * (size_t)d, sizeof *both);
    for (int i = 0; i < PAIRS; i++) {
        if (i % batch_size == 0) {
            const ntx_batch batch = held_out_batch(data, i / batch_size);
            run_batch(model, &batch);
        }
        memcpy(both + i * 2 * d, ntx_logits(model, i % batch_size), 2 * (size_t)d * sizeof *both);
    }
    double *E = zeroed((size_t)PAIRS * PAIRS, sizeof *E);
    for (int i = 0; i < PAIRS; i++)
        for (int j = 0; j < PAIRS; j++)
            E[i * PAIRS + j] = order_error(both + i * 2 * d, both + j * 2 * d + d, d);
    free(both);
    return E;
}

/* Of one item among the PAIRS errors that lie `stride` apart, from 1. Ties count against it. */
static int place_of(const double *errors, int stride, int item) {
    int rank = 0;
    for (int j = 0; j < PAIRS; j++) rank += errors[j * stride] <= errors[item * stride];
    return rank;
}

/* Prints how well each query finds the item `offset` after its own, and returns the recall at 1. */
static double report_recall(const char *label, const double *E, int by_caption, int offset) {
    static const int within[] = {1, 5, 10};
    double recall[COUNT(within)] = {0};
    double mean_rank = 0;
    for (int i = 0; i < PAIRS; i++) {
        const int item = (i + offset) % PAIRS;
        const int rank =
            by_caption ? place_of(E + i * PAIRS, 1, item) : place_of(E + i, PAIRS, item);
        for (int k = 0; k < COUNT(within); k++) recall[k] += rank <= within[k] ? 1.0 / PAIRS : 0;
        mean_rank += (double)rank / PAIRS;
    }
    printf("%-26s %6.3f %6.3f %6.3f %10.1f\n", label, recall[0], recall[1], recall[2], mean_rank);
    return recall[0];
}

static int report_retrieval(Task *task, ntx_model *model, Data *data, const Trained *trained) {
    double *E = all_errors(model, data);
    for (int picture = 0; picture < 3; picture++) {
        int best = 0;
        for (int i = 1; i < PAIRS; i++)
            if (E[i * PAIRS + picture] < E[best * PAIRS + picture]) best = i;
        print_words("picture", &data->held_out.captions[picture].tokens);
        print_words("found", &data->held_out.captions[best].tokens);
        puts("");
    }
    printf("%-26s %6s %6s %6s %10s\n", "recall among 1000, at", "1", "5", "10", "mean rank");
    double score = report_recall("a caption's picture", E, 1, 0) / 2;
    score += report_recall("a picture's caption", E, 0, 0) / 2;
    double control = report_recall("another caption's picture", E, 1, 1) / 2;
    control += report_recall("another picture's caption", E, 0, 1) / 2;
    free(E);
    return report_score(task, trained, score, control);
}

int main(int argc, char **argv) {
    static Flag flags[] = {{"noise", "0.7", "the spread of the noise on a picture", 0}, {0}};
    static const ntx_arch *const archs[] = {&order_arch, NULL};
    static Task task = {
        .name = "retrieval",
        .code = CODE_CHECKSUM,
        .usage = "retrieval [flags]\n\n"
                 "Trains order embeddings on captions and pictures that are generated from the\n"
                 "tales. The score is the recall at 1 among 1,000, over both directions, and the\n"
                 "control is that with the pairs mismatched.",
        .flags = flags,
        .archs = archs,
        .norms = "none layer rms prms",
        .defaults = "arch=order width=64 init_std=0.1 batch=64 steps=3000 lr=0.004 clip=2 "
                    "weight_decay=0 beta2=0.99"};
    read_task(&task, argc, argv);
    refuse_settings(&task, "arch vocab context");
    ntx_config config = task_config(&task);
    if (config.batch < 2 || config.batch > PAIRS)
        quit(WRONG_CALL, "--batch must be from 2 to %d: a pair is set against the others", PAIRS);
    config.vocab = learn_words("");
    config.context = CAPTION_STEPS;
    ntx_model *model = task_model(&task, config, NULL);

    Data data = {ntx_about(model).config, flag_number(&task.command, "noise", 0, 100),
                 empty_gallery(config.batch), empty_gallery(PAIRS)};
    for (int i = 0; data.held_out.count < PAIRS; i++)
        add_pair(&data.held_out, held_out_tale(i), data.noise);

    const Batches batches = {.data = &data, .training = training_batch, .held_out = held_out_batch};
    const Trained trained = train_model(&task, model, &batches);
    const int status = report_retrieval(&task, model, &data, &trained);
    ntx_destroy(model);
    free_gallery(&data.drawn);
    free_gallery(&data.held_out);
    return status;
}
