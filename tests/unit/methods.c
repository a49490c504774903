/* Each recent method against the older one that it reduces to, or against a worked example. */
#include "check.h"

/* Some identities hold up to a norm's eps. */
#define TINY_EPS "eps=1e-20 "

static ntx_model *stirred(const char *placement, const char *settings) {
    ntx_model *model = tiny(placement, settings);
    stir(model);
    return model;
}

/* A model with all those weights of another that it has a place for */
static ntx_model *like(const ntx_model *other, const char *placement, const char *settings) {
    ntx_model *model = tiny(placement, settings);
    copy_what_fits(model, other);
    return model;
}

/* Leaves each model with that batch's gradients added. */
static double logit_gap(ntx_model *a, ntx_model *b) {
    const ntx_batch batch = random_batch(a, 1);
    backpropagate(a, &batch);
    backpropagate(b, &batch);
    double gap = 0;
    for (int s = 0; s < batch.sequences; s++)
        gap = fmax(gap, largest_gap(ntx_logits(a, s), ntx_logits(b, s), batch.time * 11));
    CHECK(rms_of(ntx_logits(a, 0), batch.time * 11) > 0.05);
    return gap;
}

/* Destroys both. */
static void check_same_logits(ntx_model *a, ntx_model *b, double margin) {
    NEAR(logit_gap(a, b), 0, margin);
    ntx_destroy(a);
    ntx_destroy(b);
}

static ntx_tensor layers(ntx_block *b, ntx_tensor x) {
    return ntx_layers(b, x);
}

/* ---- Several streams ---- */

static void hyper_connections_start_as_pre_ln(void) {
    static const char *const streams[] = {TINY_EPS, TINY_EPS "streams=1", TINY_EPS "streams=3"};
    for (int i = 0; i < COUNT(streams); i++) {
        ntx_model *pre = stirred("pre", TINY_EPS);
        check_same_logits(pre, like(pre, "hyper", streams[i]), 1e-5);
    }
}

/* The first sublayer is made to write to stream 1 alone, which is the one that the second reads. */
static void hyper_connections_read_their_streams_in_turn(void) {
    ntx_model *pre = stirred("pre", TINY_EPS "layers=1");
    ntx_model *hyper = like(pre, "hyper", TINY_EPS "layers=1 streams=2");
    values_of(hyper, "blocks.0.attn.write.static")[0] = -1;
    logit_gap(pre, hyper);

    ntx_activation of_pre;
    ntx_activation of_hyper;
    CHECK(ntx_read_activation(pre, "blocks.0.mlp.branch", 0, &of_pre, &error));
    CHECK(ntx_read_activation(hyper, "blocks.0.mlp.branch", 0, &of_hyper, &error));
    NEAR(largest_gap(of_pre.value, of_hyper.value, 7 * 12), 0, 1e-5);
    ntx_destroy(pre);
    ntx_destroy(hyper);
}

/* For any static read and mix, since the mix is doubly stochastic and the norm undoes the read */
static void mhc_without_its_matrices_is_pre_ln(void) {
    ntx_model *mhc = stirred("mhc", TINY_EPS);
    ntx_model *pre = like(mhc, "pre", TINY_EPS);
    change_weights(mhc, "dynamic", 0, 0);
    change_weights(mhc, "write.static", 0, 0);
    change_weights(mhc, "mix.static", 8, 0);
    check_same_logits(pre, mhc, 1e-5);
}

/* A sublayer with F = 0 keeps the streams' sum only if the mix's rows sum to 1 as well as its
   columns. The first sublayer's write makes the streams differ, and this mix needs many rounds to
   settle. */
static void mhc_keeps_the_sum_of_unequal_streams(void) {
    const double x[] = {1, -2};
    ntx_model *model =
        function_model(layers, 1, 2, "placement=mhc layers=1 streams=2 bias=1 init_std=0");
    change_weights(model, "attn.o.bias", 0, 1);
    values_of(model, "blocks.0.attn.write.static")[0] = 30; /* writes 2 F, and the other F */
    /* With the constant 4 I, the scores are 3, 0, 0 and 0. */
    values_of(model, "blocks.0.mlp.mix.static")[0] = -1;
    values_of(model, "blocks.0.mlp.mix.static")[3] = -4;
    NEAR(apply_to(model, x, 0, NULL)[1], 2 * x[1] + 3, 1e-5);
    ntx_destroy(model);
}

/* How far two of the streams are apart after some training. Destroys the model. */
static double gap_between_streams(ntx_model *model) {
    const ntx_batch batch = random_batch(model, 1);
    train_steps(model, 10);
    backpropagate(model, &batch);
    ntx_activation streams;
    CHECK(ntx_read_activation(model, "blocks.1.mlp.streams", 0, &streams, &error));
    const double gap = largest_gap(streams.value, streams.value + 12, 12);
    ntx_destroy(model);
    return gap;
}

/* Streams that start with equal weights get equal gradients, and stay equal. */
static void mhc_streams_come_apart_in_training(void) {
    ntx_model *symmetric = tiny("mhc", "streams=2 freeze=*.read.*+*.mix.*");
    change_weights(symmetric, "dynamic", 0, 0);
    change_weights(symmetric, "read.static", 0, 0);
    NEAR(gap_between_streams(symmetric), 0, 1e-7);
    CHECK(gap_between_streams(tiny("mhc", "")) > 1e-4);
}

static void mhc_starts_by_reading_its_streams_in_turn(void) {
    static const char *const reads[] = {"blocks.0.attn.read.static", "blocks.0.mlp.read.static",
                                        "blocks.1.attn.read.static", "blocks.1.mlp.read.static"};
    ntx_model *model = tiny("mhc", "streams=3");
    for (int k = 0; k < COUNT(reads); k++)
        for (int i = 0; i < 3; i++) NEAR(values_of(model, reads[k])[i], i == k % 3 ? 3 : -3, 0);
    NEAR(values_of(model, "blocks.0.attn.write.static")[0], 0, 0);
    ntx_destroy(model);
}

static void attention_residuals_start_as_pre_ln(void) {
    ntx_model *pre = stirred("pre", TINY_EPS);
    check_same_logits(pre, like(pre, "attnres", TINY_EPS), 1e-5);
}

static void denseformer_starts_as_pre_ln(void) {
    ntx_model *pre = stirred("pre", "layers=3");
    check_same_logits(pre, like(pre, "dense", "layers=3"), 0);
}

/* With F = 0 and each weight on an earlier block at 1, the blocks give X = x, x, 3x. The last
   sum is then 3x + (x + x + 3x); a history of the sums themselves would give 10x. */
static void denseformer_remembers_the_blocks_and_not_their_sums(void) {
    const double x[] = {1, -2};
    ntx_model *model = function_model(layers, 1, 2, "placement=dense layers=2 init_std=0");
    change_weights(model, "from.", 0, 1);
    NEAR(apply_to(model, x, 0, NULL)[1], 8 * x[1], 1e-6);
    ntx_destroy(model);
}

static void siamese_without_its_post_ln_stream_is_pre_ln(void) {
    ntx_model *pre = stirred("pre", TINY_EPS);
    ntx_model *siamese = like(pre, "siamese", TINY_EPS);
    change_weights(siamese, "x.gain", 0, 0);
    check_same_logits(pre, siamese, 1e-5);
}

/* ---- One stream ---- */

static void tfixup_is_the_bare_residual_on_a_scaled_table(void) {
    ntx_model *tfixup = stirred("tfixup", "width=16");
    ntx_model *none = like(tfixup, "none", "width=16");
    change_weights(none, "embed.weight", 4, 0);
    check_same_logits(tfixup, none, 0);
}

static void gpas_starts_as_pre_ln_with_the_same_gradients(void) {
    ntx_model *pre = stirred("pre", "");
    ntx_model *gpas = like(pre, "gpas", "");
    NEAR(logit_gap(pre, gpas), 0, 0);
    NEAR(gradient_gap(pre, gpas), 0, 1e-7);
    ntx_destroy(pre);
    ntx_destroy(gpas);
}

/* With F = 0, a block shrinks the stream twice, and hands its gradient back whole. */
static void gpas_shrinks_the_stream_but_not_its_gradient(void) {
    const double x[] = {0, 1};
    const double kept = 1 - 0.5 / (1 + exp(-0.5));
    ntx_model *model = function_model(layers, 1, 2, "placement=gpas layers=1 init_std=0");
    change_weights(model, "gpas", 0, 0.5);
    NEAR(apply_to(model, x, 0, NULL)[1], kept * kept, 1e-6);
    NEAR(param_of(model, "x.weight")->grad[1], 1 / (1 + exp(-kept * kept)), 1e-6);
    ntx_destroy(model);
}

static void the_depth_scaled_sandwich_differs_only_in_its_first_gains(void) {
    ntx_model *scaled = tiny("depth-sandwich", "layers=4");
    NEAR(values_of(scaled, "blocks.2.attn.out.gain")[5], 0.283 / 2, 1e-7);
    NEAR(values_of(scaled, "blocks.2.mlp.out.gain")[5], 0.432 / 2, 1e-7);
    NEAR(values_of(scaled, "blocks.2.mlp.in.gain")[5], 1, 0);
    stir(scaled);
    check_same_logits(scaled, like(scaled, "sandwich", "layers=4"), 0);
}

static void res_post_norm_is_olmo2_with_gains_from_zero(void) {
    ntx_model *respost = tiny("respost", "");
    const ntx_batch batch = random_batch(respost, 1);
    backpropagate(respost, &batch);
    CHECK(rms_of(values_of(respost, "blocks.1.mlp.out.gain"), 12) == 0);
    CHECK(rms_of(param_of(respost, "blocks.1.mlp.up.weight")->grad, 120) == 0);
    CHECK(rms_of(param_of(respost, "blocks.1.mlp.out.gain")->grad, 12) > 0);
    stir(respost);
    check_same_logits(respost, like(respost, "olmo2", "qk_norm=none"), 0);
}

static void the_depth_scaled_residual_is_pre_ln_with_scaled_outputs(void) {
    static const char *const outputs[] = {"o.weight", "o.bias", "down.weight", "down.bias"};
    ntx_model *scaled = stirred("depth-scaled", "layers=3 bias=1");
    ntx_model *pre = like(scaled, "pre", "layers=3 bias=1");
    for (int i = 0; i < COUNT(outputs); i++) change_weights(pre, outputs[i], 1.4 / sqrt(3), 0);
    check_same_logits(scaled, pre, 1e-5);
}

/* HybridNorm* keeps the norms on q, k and v in its first block. */
static void starred_hybrid_has_pre_ln_in_its_first_block_only(void) {
    ntx_model *model = tiny("hybrid", "starred=1");
    CHECK(ntx_param_named(model, "blocks.0.attn.in.gain"));
    CHECK(ntx_param_named(model, "blocks.0.attn.v_norm.gain"));
    CHECK(!ntx_param_named(model, "blocks.1.attn.in.gain"));
    ntx_destroy(model);
}

/* ---- Norms ---- */

static ntx_tensor normed(ntx_block *b, ntx_tensor x) {
    return ntx_norm(b, "n", x);
}

static void powernorm_starts_by_evaluating_as_rmsnorm(void) {
    ntx_model *rms = stirred("pre", "eps=1e-20 heads=1");
    ntx_model *power = like(rms, "pre", "eps=1e-20 heads=1 norm=power");
    const ntx_real *z = ntx_feed(rms, patterned_text(), 5, &error);
    NEAR(largest_gap(z, ntx_feed(power, patterned_text(), 5, &error), 11), 0, 1e-5);
    ntx_destroy(rms);
    ntx_destroy(power);
}

/* Both rows have an RMS of 5, so the batch's mean squares by channel are 1/25 and 49/25. */
static void powernorm_divides_by_the_last_steps_statistic(void) {
    const double x[] = {1, 7, -1, 7};
    ntx_model *model = function_model(normed, 2, 2, "eps=1e-20 norm=power warmup=0");
    NEAR(apply_to(model, x, 0, NULL)[1], 7 / 5.0, 1e-6);
    CHECK(ntx_update(model, 0, NULL, &error));
    const double psi = 0.9 + 0.1 * 49 / 25;
    NEAR(values_of(model, "n.psi")[1], psi, 1e-6);
    NEAR(apply_to(model, x, 0, NULL)[1], 7 / 5.0 / sqrt(psi), 1e-6);
    ntx_destroy(model);

    model = function_model(normed, 2, 2, "eps=1e-20 norm=power warmup=5");
    NEAR(apply_to(model, x, 0, NULL)[1], 1, 1e-6); /* by the batch's own, during the warmup */
    ntx_destroy(model);
}

static void a_zero_centred_gain_trains_like_a_plain_one(void) {
    ntx_model *plain = tiny("peri", "qk_norm=head adam_eps=1e-3");
    ntx_model *centred = tiny("peri", "qk_norm=head adam_eps=1e-3 zero_centred=1");
    CHECK(rms_of(values_of(centred, "final.gain"), 12) == 0);
    train_steps(plain, 3);
    train_steps(centred, 3);
    change_weights(centred, ".gain", 1, 1);
    NEAR(weight_gap(plain, centred), 0, 1e-5);
    ntx_destroy(plain);
    ntx_destroy(centred);
}

/* ---- Attention and the head ---- */

static void a_huge_cap_changes_nothing(void) {
    ntx_model *plain = stirred("pre", "");
    check_same_logits(plain, like(plain, "pre", "attention_cap=1e4 logit_cap=1e4"), 1e-5);
}

static void the_logit_cap_is_a_scaled_tanh(void) {
    ntx_model *plain = stirred("pre", "");
    ntx_model *capped = like(plain, "pre", "logit_cap=0.5");
    CHECK(logit_gap(plain, capped) > 0.1);
    for (int i = 0; i < 7 * 11; i++)
        NEAR(ntx_logits(capped, 0)[i], 0.5 * tanh(ntx_logits(plain, 0)[i] / 0.5), 1e-6);
    ntx_destroy(plain);
    ntx_destroy(capped);
}

static ntx_tensor self_similarity(ntx_block *b, ntx_tensor x) {
    return ntx_attend(b, (ntx_attention){.q = x, .k = x, .v = x, .scale = 0.5});
}

/* The second query's scores are 0 and 8 before the cap. The first still sees only itself. */
static void the_attention_cap_comes_after_the_scale_and_before_the_mask(void) {
    const double x[] = {1, 0, 0, 4};
    ntx_model *model = function_model(self_similarity, 2, 2, "attention_cap=3");
    const ntx_real *y = apply_to(model, x, 0, NULL);
    NEAR(y[1], 0, 0);
    NEAR(y[2], 1 / (1 + exp(3 * tanh(8 / 3.0))), 1e-6);
    ntx_destroy(model);
}

/* Six heads of size 2 in two groups: heads 0 to 2 share the first. */
static void grouped_queries_are_full_attention_with_repeated_rows(void) {
    ntx_model *grouped = stirred("pre", "heads=6 kv_heads=2");
    ntx_model *full = like(grouped, "pre", "heads=6");
    const int per_head = 2 * 12;
    for (int index = 0; ntx_param_at(grouped, index); index++) {
        const ntx_param *p = ntx_param_at(grouped, index);
        if (!ntx_has_role(p, "k v")) continue;
        CHECK(size_of(p) == 2 * per_head);
        for (int i = 0; i < 6 * per_head; i++)
            values_of(full, p->name)[i] = p->value[i / per_head / 3 * per_head + i % per_head];
    }
    check_same_logits(grouped, full, 1e-5);
}

/* ---- Muon ---- */

/* Entry (i, j) of the reflection I - 2 u u^T, u being the unit vector of n equal entries */
static double reflection(int i, int j, int n) {
    return (i == j) - 2.0 / n;
}

/* Entry i of U diag(sigma) V^T, for 10 singular values and those two reflections */
static double from_singular_values(const ntx_param *p, const double *sigma, int i) {
    double sum = 0;
    for (int k = 0; k < 10; k++)
        sum += reflection(i / p->cols, k, p->rows) * sigma[k] * reflection(k, i % p->cols, p->cols);
    return sum;
}

/* What five rounds of Newton and Schulz's iteration make of a singular value */
static double iterated(double sigma) {
    for (int round = 0; round < 5; round++)
        sigma = 3.4445 * sigma - 4.775 * pow(sigma, 3) + 2.0315 * pow(sigma, 5);
    return sigma;
}

static void check_muon(const char *name, double shape_factor) {
    ntx_model *model = tiny("pre", "optimizer=muon weight_decay=0 clip=0");
    const ntx_param *p = param_of(model, name);
    const ntx_batch batch = random_batch(model, 1);
    double sigma[10];
    for (int k = 0; k < 10; k++) sigma[k] = (k + 1) / sqrt(385); /* their squares sum to 1 */
    backpropagate(model, &batch);
    for (int i = 0; i < size_of(p); i++) {
        p->value[i] = 0;
        p->grad[i] = (ntx_real)(30 * from_singular_values(p, sigma, i));
    }
    CHECK(ntx_update(model, 1, NULL, &error));

    for (int k = 0; k < 10; k++) sigma[k] = iterated(sigma[k]);
    for (int i = 0; i < size_of(p); i++)
        NEAR(p->value[i], -shape_factor * from_singular_values(p, sigma, i), 1e-4);
    ntx_destroy(model);
}

static void muon_puts_each_singular_value_through_its_polynomial(void) {
    check_muon("blocks.0.mlp.up.weight", 1);           /* [10, 12] */
    check_muon("blocks.0.mlp.down.weight", sqrt(1.2)); /* [12, 10] */
}

/* The gradient is 1 at entry (0, 0), and a step later at (1, 1). With a momentum of 1/2, m is then
   1/4 and 1/2 there, and Nesterov's u = (g + m) / 2 is 1/8 and 3/4. */
static void muon_looks_ahead_along_its_momentum(void) {
    ntx_model *model = tiny("pre", "optimizer=muon momentum=0.5 weight_decay=0 clip=0");
    const ntx_param *p = param_of(model, "blocks.0.attn.q.weight");
    const ntx_batch batch = random_batch(model, 1);
    for (int step = 0; step < 2; step++) {
        backpropagate(model, &batch);
        for (int i = 0; i < size_of(p); i++) {
            p->value[i] = 0;
            p->grad[i] = (ntx_real)(i == step * (p->cols + 1));
        }
        CHECK(ntx_update(model, step, NULL, &error));
    }
    NEAR(p->value[0], -iterated(1 / sqrt(37)), 1e-4);
    NEAR(p->value[p->cols + 1], -iterated(6 / sqrt(37)), 1e-4);
    ntx_destroy(model);
}

/* AdamW's first step moves each weight by its rate, here half of the highest. */
static void muon_leaves_the_rest_to_adamw_at_its_own_rate(void) {
    static const char *const names[] = {"head.weight", "final.gain", "blocks.0.mlp.in.gain"};
    const char *settings = "optimizer=muon weight_decay=0 init_std=0.3 adam_lr=0.25 warmup=2";
    ntx_model *model = tiny("pre", settings);
    ntx_model *start = tiny("pre", settings);
    train_steps(model, 1);
    for (int i = 0; i < COUNT(names); i++)
        NEAR(largest_gap(values_of(model, names[i]), values_of(start, names[i]), 1), 0.125, 1e-4);
    ntx_destroy(model);
    ntx_destroy(start);
}

void method_tests(void) {
    RUN(hyper_connections_start_as_pre_ln);
    RUN(hyper_connections_read_their_streams_in_turn);
    RUN(mhc_without_its_matrices_is_pre_ln);
    RUN(mhc_keeps_the_sum_of_unequal_streams);
    RUN(mhc_streams_come_apart_in_training);
    RUN(mhc_starts_by_reading_its_streams_in_turn);
    RUN(attention_residuals_start_as_pre_ln);
    RUN(denseformer_starts_as_pre_ln);
    RUN(denseformer_remembers_the_blocks_and_not_their_sums);
    RUN(siamese_without_its_post_ln_stream_is_pre_ln);
    RUN(tfixup_is_the_bare_residual_on_a_scaled_table);
    RUN(gpas_starts_as_pre_ln_with_the_same_gradients);
    RUN(gpas_shrinks_the_stream_but_not_its_gradient);
    RUN(the_depth_scaled_sandwich_differs_only_in_its_first_gains);
    RUN(res_post_norm_is_olmo2_with_gains_from_zero);
    RUN(the_depth_scaled_residual_is_pre_ln_with_scaled_outputs);
    RUN(starred_hybrid_has_pre_ln_in_its_first_block_only);
    RUN(powernorm_starts_by_evaluating_as_rmsnorm);
    RUN(powernorm_divides_by_the_last_steps_statistic);
    RUN(a_zero_centred_gain_trains_like_a_plain_one);
    RUN(a_huge_cap_changes_nothing);
    RUN(the_logit_cap_is_a_scaled_tanh);
    RUN(the_attention_cap_comes_after_the_scale_and_before_the_mask);
    RUN(grouped_queries_are_full_attention_with_repeated_rows);
    RUN(muon_puts_each_singular_value_through_its_polynomial);
    RUN(muon_looks_ahead_along_its_momentum);
    RUN(muon_leaves_the_rest_to_adamw_at_its_own_rate);
}
