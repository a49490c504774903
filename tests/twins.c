/* Holds each twin of the header's Part IV to the plain loops that it stands for.

   Each row of the table runs a kernel twice, as the plain loop and as its twin, on equal
   arrays, and then compares all of them: results, gradients, and what must stay as it was. It does
   so at sizes that leave every kind of remainder, and on hard values. */
#define NORMTX_STATIC /* so that the compiler drops the rest of the library */
#define NORMTX_IMPLEMENTATION
#include "../normtx.h"

#ifdef NTX__SIMD

enum { ARRAYS = 12, ROWS = 5 };

/* What a case works on */
typedef struct {
    const ntx__kernel_table *k; /* the plain loops, or their twins */
    int fused;                  /* 1 with the twins */
    int n;                      /* the size under test */
    int variant;                /* of the case, from 0 */
    float *x;                   /* the hard values; like the next ones, [ROWS * n] at least */
    float *a;                   /* moderate values */
    float *b;                   /* likewise */
    float *dy;                  /* likewise */
    float *positive;            /* from 0.5 to 1.5 */
    float *y;                   /* for results; it starts with moderate values too */
    float *dx;                  /* likewise */
    float *da;                  /* likewise */
    float *db;                  /* likewise */
    float *more;                /* likewise */
    float *numbers;             /* for what a kernel returns */
    float *work;                /* not compared */
} Arrays;

/* The function that is under test, for those that are not in the tables of kernels */
#define EITHER(name) (t.fused ? ntx__fast_##name : ntx__##name)

/* ---- Norms ---- */

static void rmsnorm(Arrays t) {
    const float r = EITHER(rmsnorm)(t.y, t.x, t.a, t.n, 1e-5);
    EITHER(rmsnorm_backward)(t.dx, t.da, t.dy, t.x, t.a, r, t.n);
    t.numbers[0] = r;
}

static void prmsnorm(Arrays t) {
    const int k = (t.n + 2) / 3;
    const float r = EITHER(prmsnorm)(t.y, t.x, t.a, t.n, k, 1e-5);
    EITHER(prmsnorm_backward)(t.dx, t.da, t.dy, t.x, t.a, r, t.n, k);
}

static void layernorm(Arrays t) {
    const float r = EITHER(layernorm)(t.y, t.x, t.a, t.n, 1e-2);
    EITHER(layernorm_backward)(t.dx, t.da, t.dy, t.x, t.a, r, t.n);
}

static void unit(Arrays t) {
    t.x[0] += 1; /* the gradient at a row near 0 is all rounding */
    const float r = t.k->unit(t.y, t.x, t.n);
    t.k->unit_backward(t.dx, t.dy, t.y, r, t.n);
}

static void batchnorm(Arrays t) {
    static const float share[ROWS] = {0.25F, 0.25F, 0, 0.25F, 0.25F};
    EITHER(batch_statistics)(t.da, t.db, t.x, share, ROWS, t.n);
    EITHER(batchnorm)(t.y, t.x, t.b, t.positive, ROWS, t.n, 1e-2);
    EITHER(batchnorm_backward)(t.dx, t.dy, t.a, t.positive, share, ROWS, t.n, 1e-2);
}

static ntx_view view_of(float *value, float *grad, int rows, int cols) {
    return (ntx_view){.value = value, .grad = grad, .rows = rows, .cols = cols};
}

/* DyT and Derf have one twin, which is a whole op. */
static void squash(Arrays t) {
    float numbers[] = {0.7F, -0.2F};
    const int is_derf = t.variant;
    ntx_call c = {.out = view_of(t.y, t.dy, ROWS, t.n)};
    c.in[0] = view_of(t.x, t.dx, ROWS, t.n);
    c.in[1] = view_of(t.a, t.da, 1, t.n);
    c.in[2] = view_of(numbers, t.db, 1, 1);
    if (is_derf) c.in[3] = view_of(numbers + 1, t.more, 1, 1);

    const ntx_op twin = {"squash", ntx__fast_squash_forward, ntx__fast_squash_backward, 0};
    const ntx_op *op = t.fused ? &twin : is_derf ? &ntx__derf_op : &ntx__dyt_op;
    op->forward(&c);
    op->backward(&c);
}

/* ---- Layers ---- */

static void arithmetic(Arrays t) {
    t.k->add(t.y, t.x, t.a, t.n);
    t.k->scale(t.dx, 3, t.x, t.n);
    t.k->shift(t.da, 3, t.x, t.n);
    t.k->axpy(t.db, 3, t.x, t.n);
    t.numbers[0] = t.k->sum(t.positive, t.n);
    t.numbers[1] = t.k->dot(t.positive, t.a, t.n);
}

static void embedding(Arrays t) {
    t.k->embedding(t.y, t.x, 3, t.n);
    t.k->embedding_backward(t.dx, t.dy, 3, t.n);
}

static void multiply(Arrays t) {
    t.k->multiply(t.y, t.x, t.a, t.n);
    t.k->multiply_backward(t.dx, t.da, t.dy, t.x, t.a, t.n);
}

static void lerp(Arrays t) {
    t.k->lerp(t.y, t.x, t.a, t.b, t.n);
    t.k->lerp_backward(t.dx, t.da, t.db, t.dy, t.x, t.a, t.b, t.n);
}

static void activation(Arrays t) {
    const float *x = t.variant >= NTX__EXP ? t.positive : t.x;
    t.k->activate(t.variant, t.y, x, t.n);
    t.k->activate_backward(t.variant, t.dx, t.dy, x, t.n);
}

static void rope(Arrays t) {
    t.k->rope(t.y, t.x, t.a, t.b, 2, 2 * t.n);
    t.k->rope_backward(t.dx, t.x, t.a, t.b, 2, 2 * t.n);
}

static void softmax(Arrays t) {
    t.k->softmax(t.y, t.x, t.n);
    t.k->softmax_backward(t.dx, t.dy, t.y, t.n);
}

static void cross_entropy(Arrays t) {
    t.numbers[0] = t.k->cross_entropy(t.x, t.n / 2, t.n);
    t.k->cross_entropy_backward(t.dx, t.work, t.x, t.n / 2, 0.5F, t.n);
}

/* Both builds run a blocked product, so the plain side here is the definition. */
static void linear(Arrays t) {
    const int rows = t.variant % 2 ? 1 : 23;
    const int in = t.variant / 2 ? t.n : 19;
    const int out = t.variant / 2 ? 19 : t.n;
    const ntx_grid x = ntx_rows(t.a, rows, in);
    const ntx_grid W = ntx_rows(t.b, out, in);
    const ntx_grid dy = ntx_rows(t.dy, rows, out);
    if (t.fused) {
        t.k->matmul(ntx_rows(t.y, rows, out), x, ntx_transpose(W), 1, 0);
        t.k->matmul(ntx_rows(t.dx, rows, in), dy, W, 1, 1);
        t.k->matmul(ntx_rows(t.db, out, in), ntx_transpose(dy), x, 1, 1);
    } else {
        ntx__linear(t.y, x.at, W.at, rows, in, out);
        ntx__linear_backward(t.dx, t.db, dy.at, x.at, W.at, rows, in, out);
    }
}

static void portable_linear(Arrays t) {
    t.k = &ntx__plain;
    linear(t);
}

/* ---- Attention. Each bit of the variant turns one thing on. ---- */

enum { CAUSAL = 1, CAPPED = 2, BIASED = 4, DROPPED = 8, PADDED = 16, ATTENTION_VARIANTS = 32 };

/* n queries and keys. Keys have 7 channels of 9, and values 18 of 19. */
static ntx__head head_of(Arrays t) {
    ntx__head h = {.keys = {t.a, t.b, t.n, 7, 18, 9, 19, .scale = 0.8F}};
    h.dK = t.da;
    h.dV = t.db;
    h.queries = t.n;
    h.Q = t.positive;
    h.dQ = t.dx;
    h.query_stride = 9;
    h.Y = t.y;
    h.dY = t.dy;
    h.result_stride = 19;
    h.saved = t.work;
    h.saved_stride = 2;
    h.scratch = t.work + 2 * t.n;
    h.parts = 1;

    h.causal = t.variant & CAUSAL;
    if (t.variant & CAPPED) h.cap = 0.5F;
    if (t.variant & DROPPED) h.dropout = 0.3;
    if (t.variant & PADDED) h.keys.count = (t.n + 1) / 2;
    if (t.variant & BIASED) {
        h.scores = t.a;
        h.dscores = t.more;
        h.scores_stride = t.n;
        h.by_distance = t.b + t.n;
        h.dby_distance = t.numbers + t.n;
    }
    return h;
}

/* The twin's work is cut into parts, as threads would cut it. */
static void attention(Arrays t) {
    ntx__head h = head_of(t);
    if (!t.fused) {
        ntx__attend_head(&h);
        ntx__attend_head_backward(&h);
        return;
    }
    h.parts = 1 + t.n % 3;
    for (h.part = 0; h.part < h.parts; h.part++) ntx__fast_attend_head(&h, &h);
    for (h.part = 0; h.part < h.parts; h.part++) ntx__fast_attend_head_backward(&h, &h);
}

/* The last query alone, as in sampling, with scores that are far apart */
static void one_query(Arrays t) {
    t.variant &= ~DROPPED;
    ntx__head h = head_of(t);
    h.queries = 1;
    h.position = t.n - 1;
    h.keys.scale = 8;
    if (t.fused) ntx__fast_attend_head(&h, NULL);
    else ntx__attend_head(&h);
    const ntx__keys keys = ntx__keys_for(&h, 0);
    t.k->scores(t.dx, h.Q, &keys, ntx__adjustments_for(&h, 0));
}

/* ---- Optimizers ---- */

static void adamw(Arrays t) {
    const ntx_config config = {.beta1 = 0.9, .beta2 = 0.95, .adam_eps = 1e-8};
    const ntx_step step = {&config, 3, 0.1, 0.2, {t.dx, t.positive}, NULL};
    const ntx_param p = {.rows = 1, .cols = t.n, .value = t.y, .grad = t.x};
    t.k->adamw_update(&p, &step);
}

static void lengths(Arrays t) {
    t.numbers[0] = (float)t.k->sum_of_squares(t.x, ROWS * t.n);
    t.k->unit_rows(t.x, ROWS, t.n);
    t.k->unit_columns(t.y, ROWS, t.n);
}

static void adafactor(Arrays t) {
    t.k->adafactor_direction(t.x, t.positive, t.positive + ROWS, ROWS, t.n, 3);
    t.k->adafactor_step(t.y, t.x, ROWS * t.n, 3, 0.1, 0.2);
}

static void muon(Arrays t) {
    const int rows = t.variant ? t.n : ROWS;
    t.k->muon(t.y, t.dx, t.a, t.work, rows, ROWS * t.n / rows, 0.1, 0.2, 0.9, ntx__linear);
    ntx__clear(t.a, ROWS * t.n); /* the gradient is overwritten, each in its own way */
}

/* ---- Fusions, against the runs of plain loops that they replace ---- */

static void gate(Arrays t) {
    const ntx__gate g = {t.variant, t.x, t.a, NULL, NULL};
    if (t.fused) {
        ntx__fused_gate(t.y, g, t.n);
        ntx__fused_gate_backward(t.dx, t.da, t.dy, g, t.n);
        return;
    }
    float *activated = t.work;
    float *d_activated = activated + t.n;
    ntx__clear(t.dx, t.n); /* the fusion writes these two, and does not add to them */
    ntx__clear(t.da, t.n);
    ntx__activate(g.f, activated, t.x, t.n);
    ntx__multiply(t.y, activated, t.a, t.n);
    ntx__multiply_backward(d_activated, t.da, t.dy, activated, t.a, t.n);
    ntx__activate_backward(g.f, t.dx, d_activated, t.x, t.n);
}

static void scaled_gate(Arrays t) {
    const ntx__gate g = {NTX__SWISH, t.x, t.a, t.positive, t.b};
    if (t.fused) {
        ntx__fused_gate(t.y, g, t.n);
        ntx__fused_scaled_gate_backward(t.dx, t.da, t.more, t.db, t.dy, g, t.n);
        return;
    }
    Arrays inner = t;
    inner.variant = g.f;
    inner.x = t.work + 2 * t.n;
    inner.a = inner.x + t.n;
    inner.dx = inner.a + t.n;
    inner.da = inner.dx + t.n;
    ntx__multiply(inner.x, t.x, g.x_scale, t.n);
    ntx__multiply(inner.a, t.a, g.up_scale, t.n);
    gate(inner);
    ntx__clear(t.dx, t.n);
    ntx__clear(t.da, t.n);
    ntx__multiply_backward(t.dx, t.more, inner.dx, t.x, g.x_scale, t.n);
    ntx__multiply_backward(t.da, t.db, inner.da, t.a, g.up_scale, t.n);
}

static void whole_adamw(Arrays t) {
    const ntx__adam a = {3, 0.1, 0.2, 0.9, 0.95, 1e-8};
    if (t.fused) {
        ntx__fused_adamw(t.y, t.more, t.dx, t.positive, t.x, 0.3F, t.n, a);
        return;
    }
    ntx__copy(t.more, t.y, t.n);
    ntx__scale(t.work, 0.3F, t.x, t.n);
    ntx__adamw(t.y, t.dx, t.positive, t.work, t.n, a);
}

static void norm_add(Arrays t) {
    if (t.fused) {
        t.numbers[0] = ntx__fused_norm_add(t.y, t.b, t.x, t.a, t.n, 1e-5);
        return;
    }
    t.numbers[0] = ntx__rmsnorm(t.work, t.x, t.a, t.n, 1e-5);
    ntx__add(t.y, t.b, t.work, t.n);
}

static void sphere_step(Arrays t) {
    const float *h = t.positive;
    float *r = t.numbers;
    t.x[0] += 1;
    ntx__scale(t.b, 0.1F, t.b, t.n);
    if (t.fused) {
        ntx__fused_sphere_step(t.y, r, h, t.x, t.b, t.n);
        ntx__fused_sphere_step_backward(t.da, t.dx, t.db, t.work, t.dy, t.y, r, h, t.x, t.b, t.n);
        return;
    }
    float *target = t.work;
    float *between = target + t.n;
    float *d_target = between + t.n;
    float *d_between = d_target + t.n;
    r[0] = ntx__unit(target, t.x, t.n);
    ntx__lerp(between, h, target, t.b, t.n);
    r[1] = ntx__unit(t.y, between, t.n);
    ntx__unit_backward(d_between, t.dy, t.y, r[1], t.n);
    ntx__lerp_backward(t.da, d_target, t.db, d_between, h, target, t.b, t.n);
    ntx__unit_backward(t.dx, d_target, target, r[0], t.n);
}

static void scaled_units(Arrays t) {
    const float *x = t.positive;
    float *r = t.numbers;
    if (t.fused) {
        ntx__fused_scaled_units(t.y, r, x, t.a, ROWS, t.n);
        ntx__fused_scaled_units_backward(t.dx, t.da, t.dy, r, x, t.a, ROWS, t.n);
        return;
    }
    float *units = t.work;
    float *d_units = units + ROWS * t.n;
    for (int i = 0; i < ROWS; i++) r[i] = ntx__unit(units + i * t.n, x + i * t.n, t.n);
    ntx__multiply(t.y, units, t.a, ROWS * t.n);
    ntx__multiply_backward(d_units, t.da, t.dy, units, t.a, ROWS * t.n);
    for (int i = 0; i < ROWS; i++)
        ntx__unit_backward(t.dx + i * t.n, d_units + i * t.n, units + i * t.n, r[i], t.n);
}

/* ---- The table ---- */

static const struct {
    const char *name;    /* to print */
    void (*run)(Arrays); /* the case */
    int variants;        /* of it */
    int takes_x;         /* 1: it reads the hard values; 0: it needs square arrays */
} cases[] = {
    {"rmsnorm", rmsnorm, 1, 1},
    {"prmsnorm", prmsnorm, 1, 1},
    {"layernorm", layernorm, 1, 1},
    {"unit", unit, 1, 1},
    {"batchnorm", batchnorm, 1, 1},
    {"dyt and derf", squash, 2, 1},
    {"arithmetic", arithmetic, 1, 1},
    {"embedding", embedding, 1, 1},
    {"multiply", multiply, 1, 1},
    {"lerp", lerp, 1, 1},
    {"activation", activation, NTX__COUNT(ntx__functions), 1},
    {"rope", rope, 1, 1},
    {"softmax", softmax, 1, 1},
    {"cross-entropy", cross_entropy, 1, 1},
    {"linear", linear, 4, 0},
    {"linear, portable", portable_linear, 4, 0},
    {"attention", attention, ATTENTION_VARIANTS, 0},
    {"attention, one query", one_query, ATTENTION_VARIANTS, 0},
    {"adamw", adamw, 1, 1},
    {"lengths", lengths, 1, 1},
    {"adafactor", adafactor, 1, 1},
    {"muon", muon, 2, 0},
    {"gate", gate, NTX__EXP, 1},
    {"gate with scales", scaled_gate, 1, 1},
    {"copy, scale and adamw", whole_adamw, 1, 1},
    {"norm and add", norm_add, 1, 1},
    {"unit, lerp, unit", sphere_step, 1, 1},
    {"unit and scale", scaled_units, 1, 0},
};

enum { MODERATE, ZERO, TINY, HUGE_VALUES, OFFSET, SPIKED, KINDS };

static const int sizes[] = {1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 65, 130};

static float hard_value(int kind, double moderate, int i) {
    if (kind == ZERO) return 0;
    if (kind == TINY) return (float)(1e-20 * moderate);
    if (kind == HUGE_VALUES) return (float)(1e6 * moderate);
    if (kind == OFFSET) return (float)(4000 + 4 * moderate);
    if (kind == SPIKED && i % 5 == 1) return moderate < 0 ? -200 : 200;
    return (float)(4 * moderate);
}

/* Each array is its own allocation, and the last is the zeroed working space. */
static Arrays arrays_for(float **all, int n, int length, int kind) {
    for (int a = 0; a < ARRAYS - 1; a++) {
        all[a] = (float *)malloc((size_t)length * sizeof(float));
        for (int i = 0; i < length; i++) {
            const double moderate = 2 * ntx_random((uint64_t)a, (uint64_t)i) - 1;
            all[a][i] = (float)(a == 4 ? 1 + moderate / 2 : moderate);
            if (a == 0) all[a][i] = hard_value(kind, moderate, i);
        }
    }
    const size_t work = 2 * (size_t)n + (size_t)ntx__head_scratch(n, 7, 18);
    all[ARRAYS - 1] = (float *)calloc(work, sizeof(float));
    const Arrays t = {NULL,   0,      n,      0,      all[0], all[1], all[2],  all[3],
                      all[4], all[5], all[6], all[7], all[8], all[9], all[10], all[11]};
    return t;
}

/* Whether each entry is within 2e-5 of the largest that was wanted, or of 1 */
static int agree(const float *got, const float *want, int count) {
    double largest = 1;
    for (int i = 0; i < count; i++) largest = fmax(largest, fabs((double)want[i]));
    for (int i = 0; i < count; i++)
        if (!(fabs((double)got[i] - want[i]) <= 2e-5 * largest)) return 0;
    return 1;
}

static int holds(int index, int variant, int n, int kind) {
    const int side = ntx__max(n, 23);
    const int length = cases[index].takes_x ? ROWS * n + ROWS : side * side;
    float *arrays[2][ARRAYS];
    for (int fused = 0; fused < 2; fused++) {
        Arrays t = arrays_for(arrays[fused], n, length, kind);
        t.k = fused ? &ntx__twins : &ntx__plain;
        t.fused = fused;
        t.variant = variant;
        cases[index].run(t);
    }

    int all_agree = 1;
    for (int a = 0; a < ARRAYS; a++) {
        if (a < ARRAYS - 1 && !agree(arrays[1][a], arrays[0][a], length)) {
            printf("  variant %d, size %d, values %d: array %d differs\n", variant, n, kind, a);
            all_agree = 0;
        }
        free(arrays[0][a]);
        free(arrays[1][a]);
    }
    return all_agree;
}

int main(void) {
    int passed = 0;
    for (int i = 0; i < NTX__COUNT(cases); i++) {
        int sound = 1;
        for (int variant = 0; variant < cases[i].variants; variant++)
            for (int size = 0; size < NTX__COUNT(sizes); size++)
                for (int kind = 0; kind < (cases[i].takes_x ? KINDS : 1); kind++)
                    sound &= holds(i, variant, sizes[size], kind);
        printf("%s %s\n", sound ? "ok   " : "FAIL ", cases[i].name);
        passed += sound;
    }
    printf("%d passed, %d failed\n", passed, NTX__COUNT(cases) - passed);
    return passed != NTX__COUNT(cases);
}

#else
int main(void) {
    puts("this build has no twins");
    puts("0 passed, 0 failed");
    return 0;
}
#endif
