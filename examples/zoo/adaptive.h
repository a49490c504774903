/* Adaptive input (Baevski and Auli 2018) and adaptive softmax (Grave et al. 2016), as Mesh
   TensorFlow has them. Tokens form clusters by frequency, which cover about 80, 10 and 10% of the
   running text. The rarer ones have thin tables:

       E = [E_0; E_1 P_1^T; E_2 P_2^T]          E_c has d, d / 3 and d / 12 columns

   The head is tied to E, under one softmax. With `adaptive_softmax` each later cluster has a row of
   its own beside E_0, and a softmax of its own:

       p(w) = p_0(w) in the first cluster,  and  p_0(c) p_c(w) in cluster c

   t5's sentinels then form a fourth cluster, at full width; otherwise they are in the third. Every
   target counts, where Mesh drops some of the rare ones. All logits are computed, so it saves no
   time, and with as few tokens as a text has characters the P_c save few parameters or add some.

   A token's id does not follow its frequency, so the model stores each token's rank. The programs
   call adaptive_fit and adaptive_rank; without them the ranks are the ids. */
#ifndef ZOO_ADAPTIVE_H
#define ZOO_ADAPTIVE_H

#include "t5.h"

enum {
    ADAPTIVE_CLUSTERS = 4,
    ADAPTIVE_MOST_TOKENS = 32768 /* ranking compares every token with every other */
};

/* ---- The clusters ---- */

static inline int adaptive_sentinels(const ntx_config *c) {
    return strncmp(c->arch, "t5", 2) == 0 ? T5_SENTINELS : 0;
}

/* The rank at which a cluster ends. Any but the first may be empty. */
static inline int adaptive_end(const ntx_config *c, int cluster) {
    const int apart = zoo_setting(c, "adaptive_softmax") ? adaptive_sentinels(c) : 0;
    const int ordinary = c->vocab - adaptive_sentinels(c);
    const int frequent = zoo_setting(c, "frequent");
    const int first = frequent ? frequent : (ordinary + 3) / 4;
    const int second = frequent ? zoo_setting(c, "middling") : ordinary / 8;
    const int ends[ADAPTIVE_CLUSTERS] = {first, first + second, c->vocab - apart, c->vocab};
    const int end = cluster < 0 ? 0 : ends[cluster];
    return (int)fmin(c->vocab, cluster == 2 ? fmax(end, ends[1]) : end);
}

static inline int adaptive_size(const ntx_config *c, int cluster) {
    return adaptive_end(c, cluster) - adaptive_end(c, cluster - 1);
}

/* Where a token stands. The op's first three constants are where the first three clusters end. */
typedef struct adaptive_place {
    int cluster; /* from 0 */
    int row;     /* of that cluster's table */
} adaptive_place;

/* A checkpoint may hold any number as a rank, so one that is out of range counts as 0. */
static inline adaptive_place adaptive_place_of(const ntx_call *c, ntx_view ranks, int token) {
    const ntx_real stored = ranks.value[token];
    const int rank = stored > 0 && stored < (ntx_real)ranks.rows ? (int)stored : 0;
    int cluster = 0;
    while (cluster < ADAPTIVE_CLUSTERS - 1 && rank >= c->number[cluster]) cluster++;
    return (adaptive_place){cluster, rank - (cluster ? (int)c->number[cluster - 1] : 0)};
}

static inline ntx_args adaptive_args(const ntx_config *c) {
    return (ntx_args){.number = {adaptive_end(c, 0), adaptive_end(c, 1), adaptive_end(c, 2)}};
}

/* [vocab, 1] */
static inline ntx_tensor adaptive_ranks(ntx_block *b) {
    return ntx_reshape(ntx_stored(b, "/ranks", b->config->vocab, 0), 1);
}

/* ---- The embedding: each token's row, from its cluster's table ---- */

static inline void adaptive_gather_forward(const ntx_call *c) {
    const ntx_view *tables = &c->in[1];
    const ntx_view E = c->out;
    for (int token = 0; token < E.rows; token++) {
        const adaptive_place place = adaptive_place_of(c, c->in[0], token);
        const ntx_real *row = tables[place.cluster].value + place.row * E.cols;
        memcpy(E.value + token * E.cols, row, (size_t)E.cols * sizeof *row);
    }
}

static inline void adaptive_gather_backward(const ntx_call *c) {
    const ntx_view *tables = &c->in[1];
    const ntx_view E = c->out;
    for (int token = 0; token < E.rows; token++) {
        const adaptive_place place = adaptive_place_of(c, c->in[0], token);
        ntx_real *row = tables[place.cluster].grad + place.row * E.cols;
        ntx_axpy(row, 1, E.grad + token * E.cols, E.cols);
    }
}

/* E_c or E_c P_c^T; NULL for an empty cluster */
static inline ntx_tensor adaptive_cluster_table(ntx_block *b, int cluster) {
    static const int thinner[ADAPTIVE_CLUSTERS] = {1, 3, 12, 1};
    const int tokens = adaptive_size(b->config, cluster);
    if (!tokens) return NULL;
    char name[32];
    snprintf(name, sizeof name, "/cluster.%d", cluster);
    ntx_block inner = ntx_scope(b, name);
    if (thinner[cluster] == 1 || !zoo_setting(b->config, "thin_clusters"))
        return ntx_matrix(&inner, "embed", tokens, b->width);

    const int rank = (b->width + thinner[cluster] - 1) / thinner[cluster];
    ntx_tensor thin = ntx_matrix(&inner, "thin_embed", tokens, rank);
    return ntx_product(thin, ntx_matrix(&inner, "widen", b->width, rank));
}

static inline ntx_tensor adaptive_table(ntx_block *b) {
    static const ntx_op op = {"clusters", adaptive_gather_forward, adaptive_gather_backward, 0};
    ntx_args args = adaptive_args(b->config);
    args.in[0] = adaptive_ranks(b);
    for (int cluster = 0; cluster < ADAPTIVE_CLUSTERS; cluster++)
        args.in[1 + cluster] = adaptive_cluster_table(b, cluster);
    args.cols = b->width;
    return ntx_apply(&op, args);
}

/* ---- The softmax. From the tokens' logits z and the later clusters' g, to ln p:

       L_0 = ln(sum_{w in 0} e^z_w + sum_c e^g_c)          L_c = ln sum_{w in c} e^z_w
       ln p(w) = z_w - L_0   or   z_w - L_c + g_c - L_0

   A row's L are saved. g has a column for each cluster, and those of empty ones are not read. */

static inline int adaptive_has_entry(const ntx_call *c, int cluster) {
    const double end = cluster < ADAPTIVE_CLUSTERS - 1 ? c->number[cluster] : c->out.cols;
    return end > c->number[cluster - 1];
}

/* ln(e^a + e^b) */
static inline double adaptive_log_add(double a, double b) {
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static inline void adaptive_softmax_row(const ntx_call *c, ntx_real *y, ntx_real *L,
                                        const ntx_real *z, const ntx_real *g) {
    const ntx_view ranks = c->in[2];
    double sums[ADAPTIVE_CLUSTERS] = {-1e30, -1e30, -1e30, -1e30};
    for (int w = 0; w < ranks.rows; w++) {
        const int cluster = adaptive_place_of(c, ranks, w).cluster;
        sums[cluster] = adaptive_log_add(sums[cluster], (double)z[w]);
    }
    for (int k = 1; k < ADAPTIVE_CLUSTERS; k++)
        if (adaptive_has_entry(c, k)) sums[0] = adaptive_log_add(sums[0], (double)g[k - 1]);
    for (int k = 0; k < ADAPTIVE_CLUSTERS; k++) L[k] = (ntx_real)sums[k];

    for (int w = 0; w < ranks.rows; w++) {
        const int k = adaptive_place_of(c, ranks, w).cluster;
        y[w] = k == 0 ? z[w] - L[0] : z[w] - L[k] + g[k - 1] - L[0];
    }
}

/* Every y has -L_0, and those of cluster c also -L_c + g_c. A logarithm of a sum passes its
   gradient on by its softmax. With D_c for the sum of dy over cluster c, and D_0 over all:

       dz_w = dy_w - D_c e^(z_w - L_c)          dg_c = D_c - D_0 e^(g_c - L_0) */
static inline void adaptive_softmax_row_backward(const ntx_call *c, ntx_real *dz, ntx_real *dg,
                                                 const ntx_real *dy, const ntx_real *L,
                                                 const ntx_real *z, const ntx_real *g) {
    const ntx_view ranks = c->in[2];
    ntx_real D[ADAPTIVE_CLUSTERS] = {0};
    for (int w = 0; w < ranks.rows; w++) D[adaptive_place_of(c, ranks, w).cluster] += dy[w];
    for (int k = 1; k < ADAPTIVE_CLUSTERS; k++) D[0] += D[k];

    for (int w = 0; w < ranks.rows; w++) {
        const int k = adaptive_place_of(c, ranks, w).cluster;
        dz[w] += dy[w] - D[k] * (ntx_real)exp((double)(z[w] - L[k]));
    }
    for (int k = 1; k < ADAPTIVE_CLUSTERS; k++) {
        if (!adaptive_has_entry(c, k)) continue;
        dg[k - 1] += D[k] - D[0] * (ntx_real)exp((double)(g[k - 1] - L[0]));
    }
}

static inline void adaptive_softmax_forward(const ntx_call *c) {
    const ntx_view z = c->in[0];
    const ntx_view g = c->in[1];
    for (int row = 0; row < z.rows; row++)
        adaptive_softmax_row(c, c->out.value + row * z.cols, c->saved + row * ADAPTIVE_CLUSTERS,
                             z.value + row * z.cols, g.value + row * g.cols);
}

static inline void adaptive_softmax_backward(const ntx_call *c) {
    const ntx_view z = c->in[0];
    const ntx_view g = c->in[1];
    for (int row = 0; row < z.rows; row++) {
        const ntx_real *L = c->saved + row * ADAPTIVE_CLUSTERS;
        adaptive_softmax_row_backward(c, z.grad + row * z.cols, g.grad + row * g.cols,
                                      c->out.grad + row * z.cols, L, z.value + row * z.cols,
                                      g.value + row * g.cols);
    }
}

static inline ntx_tensor adaptive_head(ntx_block *b, ntx_tensor h) {
    static const ntx_op op = {"adaptive", adaptive_softmax_forward, adaptive_softmax_backward, 0};
    const ntx_config *c = b->config;
    ntx_tensor z = ntx_head(b, h);
    if (!zoo_setting(c, "adaptive_softmax")) return z;

    const int later_clusters = adaptive_sentinels(c) ? 3 : 2;
    ntx_args args = adaptive_args(c);
    args.in[0] = z;
    args.in[1] = ntx_product(h, ntx_matrix(b, "/clusters.embed", later_clusters, b->width));
    args.in[2] = adaptive_ranks(b);
    args.saved = ADAPTIVE_CLUSTERS;
    return ntx_apply(&op, args);
}

/* ---- Fitting it to a text, in which token w comes counts[w] times ---- */

/* More frequent tokens come first, and among equals the lower id. So the sentinels are last. */
static inline int adaptive_precedes(const double *counts, int w, int token) {
    return counts[w] > counts[token] || (counts[w] == counts[token] && w < token);
}

/* How many of the most frequent tokens come nearest to covering a share of the text */
static inline int adaptive_covering(const double *counts, int vocab, double share) {
    double total = 0;
    for (int w = 0; w < vocab; w++) total += counts[w];
    int tokens = 0;
    for (int token = 0; token < vocab; token++) {
        double before = 0; /* the text that more frequent tokens cover */
        for (int w = 0; w < vocab; w++)
            if (adaptive_precedes(counts, w, token)) before += counts[w];
        tokens += before + counts[token] / 2 < share * total;
    }
    return tokens;
}

/* Before the model is created: the clusters' sizes, unless they were given */
static inline void adaptive_fit(ntx_config *c, const double *counts) {
    if (zoo_setting(c, "frequent") || zoo_setting(c, "middling") || c->vocab > ADAPTIVE_MOST_TOKENS)
        return;
    const int frequent = (int)fmax(1, adaptive_covering(counts, c->vocab, 0.8));
    const int middling = (int)fmax(0, adaptive_covering(counts, c->vocab, 0.9) - frequent);
    char sizes[64];
    snprintf(sizes, sizeof sizes, "frequent=%d middling=%d", frequent, middling);
    ntx_set(c, sizes, NULL);
}

/* And after it */
static inline void adaptive_rank(ntx_model *model, const double *counts) {
    const ntx_param *ranks = ntx_param_named(model, "ranks");
    for (int token = 0; token < ranks->cols; token++) {
        int rank = 0;
        for (int w = 0; w < ranks->cols; w++) rank += adaptive_precedes(counts, w, token);
        ranks->value[token] = (ntx_real)rank;
    }
}

/* ---- The two networks ---- */

static inline ntx_tensor adaptive(ntx_block *b) {
    b->table = adaptive_table(b);
    return adaptive_head(b, ntx_final(b, ntx_layers(b, ntx_embed(b, NTX_TOKENS))));
}

static inline ntx_tensor t5_adaptive(ntx_block *b) {
    b->table = adaptive_table(b);
    return t5_from(b, t5_stack, t5_stack, adaptive_head);
}

/* Both factors of a thin table start so that their product has the spread of a whole one. */
static inline void adaptive_initialize(const ntx_config *c, const ntx_param *p) {
    const double whole = zoo_is_study(c) ? 1 : c->init_std;
    if (strcmp(p->name, "ranks") == 0) {
        for (int w = 0; w < p->cols; w++) p->value[w] = (ntx_real)w;
    } else if (ntx_has_role(p, "thin_embed widen")) {
        zoo_draw_normal(c, p, sqrt(whole) * pow(p->cols, -0.25), HUGE_VAL);
    } else {
        study_initialize(c, p);
    }
}

static inline const char *adaptive_refuse(const ntx_config *c) {
    const int given = zoo_setting(c, "frequent") + zoo_setting(c, "middling");
    if (c->vocab > ADAPTIVE_MOST_TOKENS) return "it takes a vocab of at most 32768";
    if (given > c->vocab) return "frequent and middling add up to more than the vocab";
    if (given && !zoo_setting(c, "frequent")) return "middling needs frequent too";
    if (c->embed_rank) return "its clusters have their own ranks, so it takes no embed_rank";
    if (zoo_setting(c, "adaptive_softmax") && !c->tie) return "adaptive_softmax needs tie 1";
    if (strcmp(c->placement, "ngpt") == 0) return "a thin table is not on ngpt's sphere";
    return adaptive_sentinels(c) ? t5_refuse(c) : NULL;
}

/* clang-format off */
#define ADAPTIVE_SETTINGS                                                                          \
    {"adaptive_softmax", 0, 0, 1, "adaptive: a softmax for each cluster", 1},                      \
    {"thin_clusters", 1, 0, 1, "adaptive: 0 gives every cluster the full width", 1},               \
    {"frequent", 0, 0, 32768, "adaptive: tokens in the first cluster; 0 goes by the text", 1},     \
    {"middling", 0, 0, 32768, "adaptive: tokens in the second", 1}
/* clang-format on */

static const ntx_setting adaptive_settings[] = {ADAPTIVE_SETTINGS, {0}};
static const ntx_setting t5_adaptive_settings[] = {T5_SETTINGS, ADAPTIVE_SETTINGS, {0}};

static const ntx_arch adaptive_arch = {
    .name = "adaptive",
    .network = adaptive,
    .defaults = "tie=1",
    .equation = "thinner embeddings for rarer tokens",
    .paper = "Baevski and Auli 2018; Grave et al. 2016",
    .refuse = adaptive_refuse,
    .settings = adaptive_settings,
    .initialize = adaptive_initialize,
};

static const ntx_arch t5_adaptive_arch = {
    .name = "t5-adaptive",
    .network = t5_adaptive,
    .defaults = "pos=t5 tie=1",
    .equation = "adaptive inside t5",
    .paper = "Narang et al. 2021",
    .refuse = adaptive_refuse,
    T5_FIELDS,
    .settings = t5_adaptive_settings,
    .initialize = adaptive_initialize,
};

static const zoo_needs adaptive_needs = {
    .arch = "adaptive", .fit = adaptive_fit, .prepare = adaptive_rank};
static const zoo_needs t5_adaptive_needs = {
    .arch = "t5-adaptive", T5_NEEDS, .fit = adaptive_fit, .prepare = adaptive_rank};

#endif
