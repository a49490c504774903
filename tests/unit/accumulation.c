/* A step of several batches that differ in size. */
#include "check.h"

enum { TIME = 7 };

static const int lengths[] = {2, 7, 1, 5};

/* `count` of the four sequences, from number `first` on */
static ntx_batch sequences_from(int first, int count) {
    const int32_t *text = patterned_text() + first * TIME;
    return (ntx_batch){.tokens = text,
                       .targets = text + 1,
                       .sequences = count,
                       .time = TIME,
                       .lengths = lengths + first};
}

static ntx_batch next_part(void *count, int round) {
    return sequences_from(round * *(int *)count, *(int *)count);
}

static ntx_stats step_in_parts(ntx_model *model, int count) {
    ntx_stats stats = {0};
    CHECK(ntx_train_with(model, next_part, &count, &stats, &error));
    return stats;
}

static void batches_count_by_their_targets(void) {
    ntx_model *whole = tiny("peri", "adam_eps=1e-3 label_smoothing=0.1");
    ntx_model *parts = tiny("peri", "adam_eps=1e-3 label_smoothing=0.1 accumulate=4");
    for (int step = 0; step < 3; step++) {
        const ntx_stats of_whole = step_in_parts(whole, 4);
        const ntx_stats of_parts = step_in_parts(parts, 1);
        NEAR(of_parts.loss, of_whole.loss, 1e-5);
        NEAR(of_parts.extra, of_whole.extra, 1e-5);
        NEAR(of_parts.grad_norm, of_whole.grad_norm, 1e-4 * of_whole.grad_norm);
    }
    NEAR(weight_gap(whole, parts), 0, 1e-5);
    ntx_destroy(whole);
    ntx_destroy(parts);
}

/* The gradient's length after these batches, in a loop of the user's own. Destroys the model. */
static double length_by_hand(ntx_model *model, const ntx_batch *batches, int count) {
    ntx_stats stats = {0};
    for (int i = 0; i < count; i++) backpropagate(model, &batches[i]);
    CHECK(ntx_update(model, 0.01, &stats, &error));
    CHECK(stats.grad_norm > 0);
    ntx_destroy(model);
    return stats.grad_norm;
}

static void so_they_do_in_a_loop_of_your_own(void) {
    static const int32_t none[TIME] = {-1, -1, -1, -1, -1, -1, -1};
    ntx_batch empty = sequences_from(0, 1);
    empty.targets = none;
    const ntx_batch whole = sequences_from(0, 4);
    const ntx_batch parts[] = {empty, sequences_from(0, 1), empty, sequences_from(1, 3)};
    const double want = length_by_hand(tiny("pre", ""), &whole, 1);
    NEAR(length_by_hand(tiny("pre", ""), parts, COUNT(parts)), want, 1e-5 * want);
}

static ntx_tensor squared_logits(ntx_block *b) {
    ntx_tensor z = ntx_head(b, ntx_embed(b, NTX_TOKENS));
    ntx_set_loss(ntx_mul(z, z));
    return z;
}

static void a_loss_of_your_own_counts_by_its_rows(void) {
    static const ntx_arch arch = {.name = "squares", .network = squared_logits};
    static const ntx_arch *const archs[] = {&arch, NULL};
    static const ntx_catalog catalog = {.archs = archs};
    const ntx_config config = config_in(&catalog, "peri", "arch=squares");
    ntx_batch batches[] = {sequences_from(0, 4), sequences_from(0, 1), sequences_from(1, 3)};
    for (int i = 0; i < COUNT(batches); i++) batches[i].targets = NULL;
    const double want = length_by_hand(model_from(config), batches, 1);
    NEAR(length_by_hand(model_from(config), batches + 1, 2), want, 1e-5 * want);
}

static void a_save_never_drops_pending_gradients(void) {
    ntx_model *model = tiny("peri", "");
    const ntx_batch batch = sequences_from(0, 2);
    size_t size = 0;
    backpropagate(model, &batch);
    REFUSED(ntx_save_memory(model, NTX_TRAINING, &size, &error), "ntx_update");
    REFUSED(ntx_save(model, scratch_path, NTX_TRAINING, &error), "ntx_update");
    ntx_destroy(reloaded(model, NTX_WEIGHTS));
    CHECK(ntx_update(model, 0.01, NULL, &error));
    ntx_destroy(reloaded(model, NTX_TRAINING));
    ntx_destroy(model);
}

void accumulation_tests(void) {
    RUN(batches_count_by_their_targets);
    RUN(so_they_do_in_a_loop_of_your_own);
    RUN(a_loss_of_your_own_counts_by_its_rows);
    RUN(a_save_never_drops_pending_gradients);
}
