/* The planned, fused and threaded replay against its definition, the header's [backpropagation].

   The random tapes are made of the runs of ops that the library fuses, and of all others. Any
   tensor on the way may be watched or read again, which must keep a fusion from swallowing it. */
#include "check.h"

enum { WIDTH = 12, HEAD_SIZE = 6, MOST_READABLE = 200, TAPES = 120 };

static uint64_t tape_seed; /* of the tape that is to be recorded */

/* A tape while it is being recorded */
static struct {
    ntx_block *b;                       /* the network's */
    uint64_t draws;                     /* random numbers so far */
    int names;                          /* given out so far */
    ntx_tensor readable[MOST_READABLE]; /* [tokens, WIDTH] tensors that later ops may read */
    int count;                          /* of those */
} tape;

/* ---- Choices ---- */

static int below(int n) {
    return (int)(ntx_random(tape_seed, tape.draws++) * n);
}

static const char *new_name(const char *kind) {
    static char name[32];
    snprintf(name, sizeof name, "%s%d", kind, tape.names++);
    return name;
}

/* Returns x, which now and then is also watched, or left for another op to read. */
static ntx_tensor noted(ntx_tensor x) {
    if (below(7) == 0) ntx_watch(tape.b, new_name("watched"), x);
    if (below(5) == 0 && ntx_cols(x) == WIDTH) tape.readable[tape.count++] = x;
    return x;
}

static ntx_tensor earlier(void) {
    return tape.readable[below(tape.count)];
}

static ntx_tensor vector(int size) {
    const int is_shared = size == WIDTH && below(3) == 0;
    return ntx_vector(tape.b, is_shared ? "shared" : new_name("vector"), size, 0.7);
}

static ntx_tensor projected(ntx_tensor x) {
    const int is_shared = below(4) == 0;
    return noted(ntx_linear(tape.b, is_shared ? "common" : new_name("matrix"), x, WIDTH));
}

/* ---- The pieces. Each takes the latest tensor and returns a new one. ---- */

static ntx_tensor gate(ntx_tensor x) {
    static const char *const functions[] = {"swish", "gelu", "exp", "tanh", "softplus", "elu"};
    const char *f = functions[below(COUNT(functions))];
    x = ntx_unit(x);
    ntx_tensor up = below(4) ? projected(x) : earlier();
    ntx_tensor input = projected(x);
    if (below(2)) {
        up = noted(ntx_mul(up, vector(WIDTH)));
        input = noted(ntx_mul(input, vector(WIDTH)));
    }
    ntx_tensor activated = noted(ntx_activate(input, f));
    return below(2) ? ntx_mul(activated, up) : ntx_mul(up, activated);
}

static ntx_tensor norm_and_add(ntx_tensor x) {
    ntx_tensor f = below(3) ? projected(x) : x;
    ntx_tensor normed = noted(ntx_norm(tape.b, new_name("norm"), f));
    ntx_tensor skip = below(2) ? x : earlier();
    return below(2) ? ntx_add(skip, normed) : ntx_add(normed, skip);
}

static ntx_tensor sphere_step(ntx_tensor x) {
    ntx_tensor target = noted(ntx_unit(below(3) ? projected(x) : x));
    ntx_tensor t = ntx_abs(vector(below(2) ? WIDTH : 1));
    ntx_tensor start = below(2) ? x : earlier();
    return ntx_unit(noted(ntx_lerp(start, target, t)));
}

static ntx_tensor scaled_units(ntx_tensor x) {
    ntx_tensor units = noted(ntx_unit(ntx_reshape(x, HEAD_SIZE)));
    return ntx_mul(noted(ntx_reshape(units, WIDTH)), ntx_scale(vector(WIDTH), 2));
}

/* Any two of q, k and v may be one tensor. */
static ntx_tensor attention(ntx_tensor x) {
    ntx_attention a = {.scale = 0.5};
    a.q = noted(ntx_rope(tape.b, projected(ntx_unit(x)), HEAD_SIZE));
    a.k = below(3) ? projected(x) : a.q;
    a.v = below(3) ? earlier() : a.k;
    if (below(3) == 0) a.by_distance = ntx_by_distance(tape.b, ntx_matrix(tape.b, "t5", 32, 2));
    return ntx_add(x, noted(ntx_attend(tape.b, a)));
}

static ntx_tensor columns(ntx_tensor x) {
    ntx_tensor left = ntx_repeat(ntx_slice(x, below(WIDTH - 2), 3), 2);
    ntx_tensor right = noted(ntx_sum(earlier(), WIDTH / 2));
    return ntx_add(x, noted(ntx_concat(left, right)));
}

static ntx_tensor broadcast(ntx_tensor x) {
    ntx_tensor weights = noted(ntx_softmax(ntx_slice(earlier(), 0, 3)));
    return ntx_add(noted(ntx_mul(x, weights)), vector(below(2) ? 1 : 4));
}

static ntx_tensor with_itself(ntx_tensor x) {
    ntx_tensor bounded = noted(ntx_activate(x, "tanh"));
    return ntx_add(noted(ntx_add(x, x)), noted(ntx_mul(bounded, bounded)));
}

static ntx_tensor dropped_or_stopped(ntx_tensor x) {
    ntx_tensor stopped = ntx_scale(ntx_stop_gradient(earlier()), 0.3);
    return ntx_add(noted(ntx_dropout(tape.b, x)), stopped);
}

static ntx_tensor random_network(ntx_block *b) {
    static ntx_tensor (*const pieces[])(ntx_tensor) = {
        gate,      gate,    norm_and_add, sphere_step, scaled_units,
        attention, columns, broadcast,    with_itself, dropped_or_stopped};
    tape.b = b;
    tape.draws = 0;
    tape.names = 0;
    tape.count = 0;

    ntx_tensor x = ntx_lookup(ntx_matrix(b, "embed", b->config->vocab, WIDTH), NTX_TOKENS);
    tape.readable[tape.count++] = x;
    for (int left = 3 + below(5); left > 0; left--) x = noted(pieces[below(COUNT(pieces))](x));
    for (int i = 0; i < 3; i++) x = ntx_add(x, earlier());
    return ntx_head(b, ntx_unit(x));
}

/* ---- The comparison ---- */

static ntx_model *random_model(uint64_t seed) {
    static const ntx_arch arch = {.name = "random", .network = random_network};
    static const ntx_arch *const archs[] = {&arch, NULL};
    static const ntx_catalog catalog = {.archs = archs};
    static const char *const batches[] = {"batch=3", "batch=1 context=100", "batch=4 context=50",
                                          "batch=5 shards=5", "batch=2 context=70 shards=1"};
    static const char *const norms[] = {"rms", "rms", "rms", "layer", "dyt", "derf", "l2"};
    char settings[200];
    snprintf(settings, sizeof settings, "arch=random dropout=0.2 %s norm=%s threads=%d seed=%d",
             batches[seed % COUNT(batches)], norms[seed % COUNT(norms)], 1 + (int)(seed % 3),
             (int)seed);
    tape_seed = seed;
    ntx_model *model = model_from(config_in(&catalog, "pre", settings));
    stir(model);
    return model;
}

/* got = factor want, to within rounding of want's largest entry */
static void check_close(const ntx_real *got, double factor, const ntx_real *want, int count) {
    double largest = 0;
    double gap = 0;
    for (int i = 0; i < count; i++) {
        largest = fmax(largest, fabs(factor * want[i]));
        gap = fmax(gap, fabs(got[i] - factor * want[i]));
    }
    CHECK(all_finite(got, count) && all_finite(want, count));
    NEAR(gap, 0, 2e-4 * largest + 2e-6);
}

static void check_watched(ntx_model *model, const Reference *reference, double factor) {
    const int last = ntx_about(model).config->batch - 1;
    for (int i = 0; ntx_activation_name(model, i); i++) {
        const char *name = ntx_activation_name(model, i);
        if (strncmp(name, "watched", 7) != 0) continue;
        const ntx_view want = reference_tensor(reference, name);
        ntx_activation got = {0};
        if (!CHECK(want.value && ntx_read_activation(model, name, last, &got, &error))) return;
        const int size = got.rows * got.cols;
        check_close(got.value, 1, want.value + last * size, size);
        if (got.grad) check_close(got.grad, factor, want.grad + last * size, size);
        else CHECK(rms_of(want.grad, size) == 0);
    }
}

static void check_tape(uint64_t seed) {
    ntx_model *model = random_model(seed);
    ntx_batch batch = random_batch(model, seed);
    int lengths[8];
    double targets = 0;
    for (int i = 0; i < batch.sequences; i++) {
        lengths[i] = seed % 2 ? batch.time : batch.time - i;
        targets += lengths[i];
    }
    batch.lengths = lengths;

    /* The definition's mean is over all rows, and the library's leaves the padding out. */
    const double factor = batch.sequences * batch.time / targets;
    double loss = 0;
    Reference *reference = run_reference(model, &batch, &loss);
    NEAR(backpropagate(model, &batch), factor * loss, 1e-5);
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        if (!p->trained) continue;
        check_close(p->grad, factor, reference_tensor(reference, p->name).grad, size_of(p));
    }

    check_watched(model, reference, factor);
    CHECK(ntx_probe(model, &batch, ignore_report, NULL, &error));
    free_reference(reference);
    ntx_destroy(model);
}

static void the_replay_is_backpropagation_on_random_tapes(void) {
    for (uint64_t seed = 0; seed < TAPES; seed++) check_tape(seed);
}

static void the_replay_is_backpropagation_for_every_placement(void) {
    for (int i = 0; i < choices_of(NULL, "placement"); i++) {
        ntx_model *model = tiny(ntx_list(NULL, "placement", i).name, "threads=2");
        const ntx_batch batch = random_batch(model, 1);
        stir(model);
        double loss = 0;
        Reference *reference = run_reference(model, &batch, &loss);
        NEAR(backpropagate(model, &batch), loss, 1e-5);
        for (int n = 0; ntx_param_at(model, n); n++) {
            const ntx_param *p = ntx_param_at(model, n);
            check_close(p->grad, 1, reference_tensor(reference, p->name).grad, size_of(p));
        }
        free_reference(reference);
        ntx_destroy(model);
    }
}

void backpropagation_tests(void) {
    RUN(the_replay_is_backpropagation_on_random_tapes);
    RUN(the_replay_is_backpropagation_for_every_placement);
}
