/* Measures training, sampling and the norms. examples/manual/speed.md explains the columns.

   It uses the library's private vectors and tape, so it always compiles the library
   itself. */
#define NORMTX_IMPLEMENTATION
#include "../examples/programs/support/program.h"

#include "../examples/programs/support/flags.h"
#include "../examples/programs/support/numbers.h"

static const struct {
    const char *name;      /* for --workloads */
    const char *placement; /* whose defaults it starts from */
    const char *settings;  /* on top of those */
} workloads[] = {
    /* Those of tests/reference/peer.py */
    {"gpt2", "pre", "norm=layer act=gelu pos=learned tie=1 ff=512"},
    {"peri", "peri", "ff=344"},
    {"ngpt", "ngpt", "ff=344"},
    {"deep", "peri", "layers=12 heads=2 width=64 ff=176 batch=8"},
    {"long", "ngpt", "ff=344 context=1024 batch=2"},
    {"wide", "pre", "layers=6 heads=6 width=384 ff=1024 context=256 batch=4"},
    {"odd", "peri", "width=126 heads=21 ff=337 context=63 batch=11"},
    {"single", "peri", "ff=344 context=1024 batch=1"},
    /* A model for a browser */
    {"tiny", "peri", "layers=6 heads=2 width=32 context=32 batch=8"},
    /* A run that is blowing up, which invites denormals */
    {"blowup", "pre", "ff=344 lr=3 warmup=0 clip=0 weight_decay=0"},
};

enum { TEXT_LENGTH = 1 << 16 };

static int32_t text[TEXT_LENGTH];
static double patience; /* seconds for each measurement */
static Command command;

static ntx_model *workload(const char *name, const char *more) {
    for (int i = 0; i < COUNT(workloads); i++) {
        if (!same(workloads[i].name, name)) continue;
        ntx_error error;
        ntx_config config = ntx_defaults(workloads[i].placement, NULL);
        ntx_set(&config, "lr=1e-3 beta2=0.99 weight_decay=0.1 steps=1000000", NULL);
        ntx_set(&config, workloads[i].settings, NULL);
        apply_settings(&config, &command.settings);
        ntx_set(&config, more, NULL);
        ntx_model *model = ntx_create(&config, &error);
        if (!model || !ntx_reserve(model, &error)) quit(FAILURE, "%s", error.message);
        return model;
    }
    quit(WRONG_CALL, "there is no workload '%s'", name);
}

static double step_ms(ntx_model *model) {
    const double before = seconds();
    ntx_train(model, text, TEXT_LENGTH, NULL, NULL);
    return 1e3 * (seconds() - before);
}

/* ---- The processor's peak: independent chains of multiply-adds that stay in the registers ---- */

enum { CHAINS = 12, ROUNDS = 1000000 };

#ifdef NTX__SIMD
#ifdef NTX__ASKS_PROCESSOR
__attribute__((target("avx2,fma")))
#endif
static void
spin_vectors(void *sums, int index, int thread) {
    ntx_real *sum = (ntx_real *)sums + index;
    const ntx__v factor = ntx__all(*sum);
    const ntx__v offset = ntx__all(1 - *sum);
    ntx__v x[CHAINS];
    (void)thread;
    NTX__UNROLLED(i, CHAINS) x[i] = ntx__all((ntx_real)i);
    for (int round = 0; round < ROUNDS; round++)
        NTX__UNROLLED(i, CHAINS) x[i] = ntx__fma(x[i], factor, offset);
    NTX__UNROLLED(i, CHAINS - 1) x[0] = ntx__vadd(x[0], x[i + 1]);
    *sum = ntx__lane_sum(x[0]);
}
#endif

static void spin_scalars(void *sums, int index, int thread) {
    ntx_real *sum = (ntx_real *)sums + index;
    const ntx_real factor = *sum;
    ntx_real x[CHAINS];
    (void)thread;
    NTX__UNROLLED(i, CHAINS) x[i] = (ntx_real)i;
    for (int round = 0; round < ROUNDS; round++)
        NTX__UNROLLED(i, CHAINS) x[i] = x[i] * factor + (1 - factor);
    NTX__UNROLLED(i, CHAINS) *sum += x[i];
}

static ntx__job *spin = spin_scalars;
static int lanes = 1;

static void choose_the_peaks_loop(void) {
#ifdef NTX__SIMD
    if (!ntx__has_vectors()) return;
    spin = spin_vectors;
    lanes = NTX__LANES;
#endif
}

static void spin_on_all_threads(void *model) {
    static ntx_real sums[1024];
    const int threads = ntx_about(model).threads;
    for (int i = 0; i < threads; i++) sums[i] = (ntx_real)0.5;
    ntx__each(((ntx_model *)model)->team, threads, threads, spin, sums);
    if (!(sums[0] > 0)) quit(FAILURE, "the peak's loop computed nonsense");
}

/* In GFLOP/s, on the model's threads */
static double peak_gflops(ntx_model *model) {
    const int threads = ntx_about(model).threads;
    const double before = seconds();
    ntx__with_team(&model->team, threads, spin_on_all_threads, model);
    return 2e-9 * CHAINS * ROUNDS * lanes * threads / (seconds() - before);
}

/* ---- Whole steps ---- */

/* The medians of steps and peaks that are measured in turns, so that both meet the same noise */
static double median_step_ms(ntx_model *model, double *peak) {
    double *times = NULL;
    double *peaks = NULL;
    int count = 0;
    step_ms(model);
    for (const double end = seconds() + patience; count < 3 || seconds() < end; count++) {
        times = grown(times, count, sizeof *times);
        peaks = grown(peaks, count, sizeof *peaks);
        times[count] = step_ms(model);
        peaks[count] = peak_gflops(model);
    }
    const double median = median_of(times, count);
    *peak = median_of(peaks, count);
    free(times);
    free(peaks);
    return median;
}

/* 6 FLOP for each weight of a matrix product and each token, and attention's causal half */
static double flop_per_token(const ntx_model *model) {
    const ntx_config *c = ntx_about(model).config;
    double weights = (double)c->vocab * c->width;
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        if (*p->role && strncmp(p->name, "blocks.", 7) == 0) weights += (double)p->rows * p->cols;
    }
    return 6 * weights + 6.0 * c->layers * c->width * c->context;
}

static void print_training(const char *name) {
    ntx_model *model = workload(name, "");
    const ntx_info info = ntx_about(model);
    double peak = 0;
    const double ms = median_step_ms(model, &peak);
    const double tokens = 1e3 * info.config->batch * info.config->context / ms;
    const double gflops = 1e-9 * tokens * flop_per_token(model);
    const double given = flag_number(&command, "peak", 0, 1e9);
    if (given > 0) peak = given * info.threads;
    printf("%-8s %-7s %7d %9.2f %9.0f %8.1f %6.0f %5.0f%% %6.0f\n", name, info.simd, info.threads,
           ms, tokens, gflops, peak, 100 * gflops / peak, (double)info.bytes / 1e6);
    fflush(stdout);
    ntx_destroy(model);
}

static void print_peak(void) {
    ntx_model *model = workload("deep", "threads=1");
    double peak = 0;
    median_step_ms(model, &peak);
    printf("%.1f\n", peak);
    ntx_destroy(model);
}

/* ---- Each op ---- */

typedef struct {
    const char *op[64];  /* the names met so far */
    double spent[64][2]; /* seconds in each, forward and backward */
    int count;           /* of names */
    int steps;           /* that were timed */
    double total;        /* their seconds */
} Profile;

static Profile running;

/* For the profile, each node on the tape gets an op that times the one that it had. */
static const ntx_op **timed_ops; /* [nodes] */

static void run_timed(const ntx_call *c, int backward) {
    const ntx_op *op = timed_ops[c->ntx__part->node->id];
    const double before = seconds();
    if (backward) op->backward(c);
    else op->forward(c);
    const double spent = seconds() - before;

    Profile *p = &running;
    int i = 0;
    while (i < p->count && p->op[i] != op->name) i++;
    if (i == p->count) p->op[p->count++] = op->name;
    p->spent[i][backward] += spent;
}

static void timed_forward(const ntx_call *c) {
    run_timed(c, 0);
}

static void timed_backward(const ntx_call *c) {
    run_timed(c, 1);
}

static Profile profile(const char *name, const char *settings) {
    static const ntx_op timer = {
        .name = "timer", .forward = timed_forward, .backward = timed_backward};
    ntx_model *model = workload(name, settings);
    step_ms(model);
    timed_ops = zeroed((size_t)model->nodes, sizeof(const ntx_op *));
    for (ntx_tensor x = model->first; x; x = x->next) {
        timed_ops[x->id] = x->op;
        if (x->op) x->op = &timer;
    }

    for (running = (Profile){0}; running.steps < 3 || running.total < patience; running.steps++)
        running.total += step_ms(model) / 1e3;
    free((void *)timed_ops);
    ntx_destroy(model);
    return running;
}

static void print_ops(const char *name) {
    const Profile p = profile(name, "threads=1");
    double rest = p.total;
    printf("\n%s by op, one thread   forward ms  backward ms   share\n", name);
    for (int i = 0; i < p.count; i++) {
        const double forward = p.spent[i][0];
        const double backward = p.spent[i][1];
        printf("  %-22s %10.3f %12.3f %6.1f%%\n", p.op[i], 1e3 * forward / p.steps,
               1e3 * backward / p.steps, 100 * (forward + backward) / p.total);
        rest -= forward + backward;
    }
    printf("  %-22s %23.3f %6.1f%%\n", "update, and the rest", 1e3 * rest / p.steps,
           100 * rest / p.total);
}

static int is_part_of_a_norm(const char *op) {
    static const char *const others[] = {"lookup",     "product", "attention",    "add",
                                         "activation", "scale",   "cross-entropy"};
    for (int i = 0; i < COUNT(others); i++)
        if (same(others[i], op)) return 0;
    return 1;
}

static void print_norms(void) {
    printf("\nnorms of 128 channels   forward ns/row  backward ns/row\n");
    for (int n = 0; ntx_list(NULL, "norm", n).name; n++) {
        const char *norm = ntx_list(NULL, "norm", n).name;
        char settings[128] = "threads=1 ff=1 act=relu heads=1 pos=none placement=pre norm=";
        append(settings, sizeof settings, "%s", norm);
        const Profile p = profile("peri", settings);
        const double rows = 9.0 * 12 * 64 * p.steps; /* one in each of 8 sublayers, and the last */
        double forward = 0;
        double backward = 0;
        for (int i = 0; i < p.count; i++) {
            if (!is_part_of_a_norm(p.op[i])) continue;
            forward += p.spent[i][0];
            backward += p.spent[i][1];
        }
        printf("  %-22s %13.1f %16.1f\n", norm, 1e9 * forward / rows, 1e9 * backward / rows);
    }
}

/* ---- Sampling ---- */

static double characters_per_second(ntx_model *model, int length) {
    ntx_sampler sampler = {.temperature = 1};
    const double before = seconds();
    double count = 0;
    do {
        int32_t token = 0;
        ntx_restart(model, NULL, 0, NULL);
        for (int i = 0; i < length; i++) {
            ntx_feed(model, &token, 1, NULL);
            ntx_draw(model, &sampler, &token, NULL);
        }
        count += length;
    } while (seconds() - before < patience);
    return count / (seconds() - before);
}

static void print_sampling(void) {
    ntx_model *model = workload("peri", "threads=1");
    const double within = characters_per_second(model, 64);
    const double beyond = characters_per_second(model, 2000);
    printf("\nsampling peri, one thread: %.0f characters/s within the context, %.0f beyond it\n",
           within, beyond);
    ntx_destroy(model);
}

/* ---- The command ---- */

static int is_listed(const char *flag, const char *name) {
    return same(flag_text(&command, flag), "all") || strstr(flag_text(&command, flag), name);
}

static void for_each_workload(void (*print)(const char *name)) {
    for (int i = 0; i < COUNT(workloads); i++)
        if (is_listed("workloads", workloads[i].name)) print(workloads[i].name);
}

static void print_parts(void) {
    int chosen = 0;
    for (int i = 0; i < COUNT(workloads); i++) chosen += is_listed("workloads", workloads[i].name);
    if (!chosen) quit(WRONG_CALL, "--workloads names none; --help lists them");
    if (!is_listed("parts", "training") && !is_listed("parts", "ops") &&
        !is_listed("parts", "norms") && !is_listed("parts", "sampling"))
        quit(WRONG_CALL, "--parts names none; --help lists them");

    if (is_listed("parts", "training")) {
        puts("workload path    threads   ms/step  tokens/s  GFLOP/s   peak  share     MB");
        for_each_workload(print_training);
    }
    if (is_listed("parts", "ops")) for_each_workload(print_ops);
    if (is_listed("parts", "norms")) print_norms();
    if (is_listed("parts", "sampling")) print_sampling();
}

int main(int argc, char **argv) {
    static Flag flags[] = {
        {"workloads", "all", "of gpt2, peri, ngpt, deep, long, wide, odd, single, tiny, blowup", 0},
        {"parts", "all", "of training, ops, norms, sampling; or peak alone", 0},
        {"seconds", "1.5", "for each measurement", 0},
        {"peak", "0", "one core's GFLOP/s, for a build that cannot measure it", 0},
        {0}};
    command = (Command){.usage = "bench [flags]\n\nTimes whole training steps, each op, the norms "
                                 "and sampling. Settings change every workload.",
                        .flags = flags,
                        .takes_settings = 1};
    read_command(&command, argc, argv);
    expect_files(&command, 0);
    choose_the_peaks_loop();
    patience = flag_number(&command, "seconds", 0, 3600);
    for (int i = 0; i < TEXT_LENGTH; i++) text[i] = (int32_t)(65 * ntx_random(1, (uint64_t)i));

    if (same(flag_text(&command, "parts"), "peak")) print_peak();
    else print_parts();
    return finish(0);
}
