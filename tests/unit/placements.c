/* What a gradient check cannot see: each placement's skip path, init and constraint. */
#include "check.h"

/* The matrices that write to the stream */
static int is_output(const ntx_param *p) {
    return is(p->role, "o") || is(p->role, "down");
}

static void silence_branches(const ntx_model *model) {
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        if (is_output(p)) memset(p->value, 0, (size_t)size_of(p) * sizeof(ntx_real));
    }
}

static ntx_tensor layers(ntx_block *b, ntx_tensor x) {
    b->carry = x;
    return ntx_layers(b, x);
}

static int is_among(const char *name, const char *names) {
    char word[40];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(names, word) != NULL;
}

/* With F = 0 and gains of 1, the stream leaves as it came, scaled or normalized. */
static void skip_paths_follow_their_equations(void) {
    static const char *const normalizing =
        " post deepnorm admin b2t keel dual hybrid mixln ngpt siamese ";
    double x[3 * 8];
    for (int i = 0; i < COUNT(x); i++) x[i] = 5 * ntx_random(1, (uint64_t)i) - 2;

    for (int i = 0; i < choices_of(NULL, "placement"); i++) {
        ntx_config c = function_config(layers, 3, 8, "layers=4 eps=1e-12");
        c.placement = ntx_list(NULL, "placement", i).name;
        snprintf(situation, sizeof situation, "%s", c.placement);
        ntx_model *model = model_from(c);
        silence_branches(model);
        const ntx_real *out = apply_to(model, x, 0, NULL);
        const ntx_real *in = values_of(model, "x.weight");

        if (is_among(c.placement, normalizing)) {
            const double rms = is(c.placement, "ngpt") ? 1 / sqrt(8) : 1;
            for (int j = 0; j < COUNT(x); j++)
                NEAR(out[j], rms * in[j] / rms_of(in + j / 8 * 8, 8), 1e-5);
        } else if (is_among(c.placement, " hyper mhc attnres ")) {
            /* The sum of four streams, or the mean of the embedding and eight updates */
            const double factor = is(c.placement, "attnres") ? 1 / 9.0 : 4;
            for (int j = 0; j < COUNT(x); j++) NEAR(out[j], factor * in[j], 1e-5);
        } else {
            CHECK(largest_gap(out, in, COUNT(x)) == 0);
        }
        ntx_destroy(model);
    }
}

static const char *const matrices[] = {
    "blocks.1.attn.q.weight",   "blocks.1.attn.k.weight", "blocks.1.attn.v.weight",
    "blocks.1.attn.o.weight",   "blocks.1.mlp.up.weight", "blocks.1.mlp.gate.weight",
    "blocks.1.mlp.down.weight", "embed.weight",           "head.weight"};

/* At 3 layers, width 64 and ff 96, worked out from the papers' formulas. The rest have 0.02. */
static const struct {
    const char *placement; /* its name */
    double std[9];         /* of each of `matrices` */
} special_inits[] = {
    {"deepnorm", {0.125, 0.125, 0.0565, 0.0565, 0.0505, 0.0505, 0.0505, 0.02, 0.02}},
    {"subln", {0.125, 0.125, 0.1673, 0.1673, 0.1497, 0.1497, 0.1497, 0.02, 0.02}},
    {"b2t", {0.051, 0.051, 0.051, 0.0722, 0.0417, 0.0417, 0.034, 0.02, 0.02}},
    {"hybrid", {0.0791, 0.0791, 0.0791, 0.0323, 0.0791, 0.0791, 0.0323, 0.0791, 0.125}},
    {"depth-sandwich", {0.051, 0.051, 0.051, 0.051, 0.051, 0.051, 0.051, 0.02, 0.02}},
    {"tfixup", {0.0884, 0.0884, 0.0548, 0.0548, 0.049, 0.049, 0.049, 0.0548, 0.125}},
    {"hyper", {0.02, 0.02, 0.02, 0.01, 0.02, 0.02, 0.01, 0.02, 0.02}},
    {"fixup", {0.1311, 0.1311, 0.1311, 0, 0.0722, 0.0722, 0, 0.02, 0}},
    {"ngpt", {0.125, 0.125, 0.125, 0.125, 0.125, 0.125, 0.125, 0.125, 0.125}},
};

static double wanted_std(const char *placement, int matrix) {
    for (int i = 0; i < COUNT(special_inits); i++)
        if (is(special_inits[i].placement, placement)) return special_inits[i].std[matrix];
    return 0.02;
}

static void every_placement_has_its_init(void) {
    for (int i = 0; i < choices_of(NULL, "placement"); i++) {
        const char *placement = ntx_list(NULL, "placement", i).name;
        ntx_model *model = tiny(placement, "layers=3 width=64 ff=96 vocab=64");
        for (int m = 0; m < COUNT(matrices); m++) {
            const ntx_param *p = param_of(model, matrices[m]);
            const double want = wanted_std(placement, m);
            snprintf(situation, sizeof situation, "%s %s", placement, p->name);
            NEAR(rms_of(p->value, size_of(p)), want, 0.04 * want);
        }
        ntx_destroy(model);
    }
}

static void vectors_start_where_they_should(void) {
    static const struct {
        const char *placement; /* of the model */
        const char *settings;  /* of the model */
        const char *name;      /* of a vector */
        double value;          /* as stored at first */
    } cases[] = {
        {"peri", "", "blocks.1.mlp.out.gain", 1},
        {"peri", "bias=1", "blocks.1.mlp.up.bias", 0},
        {"layerscale", "", "blocks.1.mlp.alpha", 0.1},
        {"layerscale", "layerscale_init=0.25", "blocks.1.mlp.alpha", 0.25},
        {"hyper", "", "blocks.1.mlp.s_alpha", 0.01},
        {"hyper", "", "blocks.1.mlp.s_beta", 0.01},
        {"hyper", "", "blocks.1.mlp.mix.dynamic.weight", 0},
        {"mhc", "", "blocks.1.mlp.mix.scale", 0.01},
        {"respost", "zero_centred=1", "blocks.1.mlp.out.gain", -1},
        {"respost", "norm=scale", "blocks.1.mlp.out.gain", 0},
        {"pre", "norm=dyt slope=0.5", "final.slope", 0.5},
        {"pre", "norm=derf slope=0.5", "final.slope", 0.5},
        {"rezero", "", "blocks.1.mlp.alpha", 0},
        {"rezero-norm", "", "blocks.0.attn.alpha", 0},
        {"fixup", "", "blocks.1.mlp.alpha", 1},
        {"fixup", "", "blocks.1.mlp.inner_shift", 0},
        {"normformer", "", "blocks.1.mlp.skip", 1},
        {"normformer", "", "blocks.1.attn.head_scale", 1},
        {"ngpt", "width=16", "blocks.1.mlp.alpha", 0.25},
        {"ngpt", "width=16", "blocks.1.attn.s_qk", 0.25},
        {"ngpt", "", "blocks.1.mlp.s_u", 1},
        {"ngpt", "width=16", "head.s_z", 0.25},
        {"pre", "width=16 norm=scale", "final.gain", 4},
        {"pre", "width=16 norm=dyt", "embed.scale", 4},
        {"pre", "norm=derf", "final.slope", 1},
        {"pre", "norm=batch", "final.var", 1},
    };

    for (int i = 0; i < COUNT(cases); i++) {
        ntx_model *model = tiny(cases[i].placement, cases[i].settings);
        NEAR(values_of(model, cases[i].name)[0], cases[i].value, 1e-7);
        ntx_destroy(model);
    }
}

static void init_settings_take_effect(void) {
    ntx_model *centred = tiny("pre", "init_mean=0.2 init_std=0.001");
    NEAR(values_of(centred, "blocks.0.attn.q.weight")[5], 0.2, 0.005);
    ntx_destroy(centred);

    ntx_model *normed = tiny("none", "weight_norm=1");
    const ntx_real *second_row = values_of(normed, "blocks.0.mlp.up.weight") + 12;
    NEAR(values_of(normed, "blocks.0.mlp.up.length")[1], sqrt(12) * rms_of(second_row, 12), 1e-7);
    ntx_destroy(normed);

    ntx_model *factored = tiny("pre", "embed_rank=16 vocab=256");
    NEAR(rms_of(values_of(factored, "embed.weight"), 16 * 256), sqrt(0.02) / 2, 0.003);
    ntx_destroy(factored);
}

static void placements_start_from_the_same_draws(void) {
    ntx_model *post = tiny("post", "seed=0");
    ntx_model *peri = tiny("peri", "seed=0");
    ntx_model *reseeded = tiny("post", "seed=1");
    const char *name = "blocks.1.attn.v.weight";
    const ntx_real *v = values_of(post, name);
    CHECK(largest_gap(v, values_of(peri, name), 144) == 0);
    CHECK(largest_gap(v, values_of(reseeded, name), 144) > 0.01);
    CHECK(largest_gap(v, values_of(post, "blocks.1.attn.k.weight"), 144) > 0.01);
    ntx_destroy(post);
    ntx_destroy(peri);
    ntx_destroy(reseeded);
}

/* The width, 8, runs down the columns of an output matrix and along the rows of the others. */
static void check_unit_lengths(const ntx_param *p) {
    const int vectors = size_of(p) / 8;
    for (int v = 0; v < vectors; v++) {
        ntx_real w[8];
        for (int j = 0; j < 8; j++) w[j] = p->value[is_output(p) ? j * vectors + v : v * 8 + j];
        NEAR(ntx_dot(w, w, 8), 1, 1e-5);
    }
}

static void ngpt_weights_have_unit_length_along_the_width(void) {
    ntx_model *model = tiny("ngpt", "width=8 ff=20 lr=0.1");
    for (int step = 0; step < 2; step++) {
        for (int i = 0; ntx_param_at(model, i); i++) {
            const ntx_param *p = ntx_param_at(model, i);
            if (*p->role) check_unit_lengths(p);
        }
        train_steps(model, 1);
    }
    ntx_destroy(model);
}

static double last_gradient_with_hidden_scale(ntx_real scale) {
    ntx_model *model = tiny("peri", "eps=1e-12 init_std=0.3");
    const ntx_batch batch = random_batch(model, 1);
    ntx_real *up = values_of(model, "blocks.1.mlp.up.weight");
    for (int i = 0; i < 120; i++) up[i] *= scale;
    backpropagate(model, &batch);
    const double rms = rms_of(param_of(model, "blocks.1.mlp.down.weight")->grad, 120);
    ntx_destroy(model);
    return rms;
}

/* The Peri-LN paper's proposition: a larger hidden layer leaves the last matrix's
   gradient alone. */
static void peri_ignores_the_size_of_the_hidden_layer(void) {
    NEAR(last_gradient_with_hidden_scale(100) / last_gradient_with_hidden_scale(1), 1, 1e-4);
}

static const char *own_matrix; /* the name that the next placement asks for */

static ntx_tensor with_a_gate(ntx_block *b, ntx_tensor x) {
    ntx_tensor gate = ntx_activate(ntx_linear(b, own_matrix, x, 1), "sigmoid");
    return ntx_add(x, ntx_mul(ntx_branch(b, x), gate));
}

static void a_taken_name_says_who_has_it(void) {
    static const ntx_placement gated = {.name = "gated", .residual = with_a_gate};
    static const ntx_placement *const placements[] = {&gated, NULL};
    static const ntx_catalog catalog = {.placements = placements};
    const ntx_config config = config_in(&catalog, "gated", "");
    own_matrix = "gate";
    REFUSED(ntx_check(&config, &error), "the MLP has a matrix named 'gate'");
    own_matrix = "v";
    REFUSED(ntx_check(&config, &error), "attention has a matrix named 'v'");
    own_matrix = "mine";
    CHECK(ntx_check(&config, &error));
}

void placement_tests(void) {
    RUN(a_taken_name_says_who_has_it);
    RUN(skip_paths_follow_their_equations);
    RUN(every_placement_has_its_init);
    RUN(vectors_start_where_they_should);
    RUN(init_settings_take_effect);
    RUN(placements_start_from_the_same_draws);
    RUN(ngpt_weights_have_unit_length_along_the_width);
    RUN(peri_ignores_the_size_of_the_hidden_layer);
}
