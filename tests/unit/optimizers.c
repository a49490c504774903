/* Optimizers and schedules. The golden files hold their ordinary steps to PyTorch's. */
#include "check.h"

/* One update in which the embedding's first entry alone has a gradient */
static void update_with(ntx_model *model, double gradient, double lr) {
    const ntx_batch batch = random_batch(model, 1);
    backpropagate(model, &batch);
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        memset(p->grad, 0, (size_t)size_of(p) * sizeof(ntx_real));
    }
    param_of(model, "embed.weight")->grad[0] = (ntx_real)gradient;
    CHECK(ntx_update(model, lr, NULL, &error));
}

static void adam_adds_eps_outside_the_root(void) {
    ntx_model *model = tiny("pre", "weight_decay=0 adam_eps=1e-8");
    const double before = values_of(model, "embed.weight")[0];
    update_with(model, 1e-8, 0.1);
    NEAR(before - values_of(model, "embed.weight")[0], 0.05, 1e-6);
    ntx_destroy(model);
}

static int subnormals_saved(const ntx_model *model) {
    size_t size = 0;
    uint8_t *image = ntx_save_memory(model, NTX_TRAINING, &size, &error);
    CHECK(image != NULL);
    if (!image) return 0;

    const size_t vocabulary = 11 * sizeof(int32_t); /* comes last, and is not floats */
    int count = 0;
    for (size_t at = 8 + header_size(image); at < size - vocabulary; at += sizeof(float)) {
        float value = 0;
        memcpy(&value, image + at, sizeof value);
        count += fpclassify(value) == FP_SUBNORMAL;
    }
    ntx_free(image);
    return count;
}

static void idle_moments_never_turn_subnormal(void) {
    ntx_model *model = tiny("pre", "layers=1 batch=1 context=1 beta2=0.9");
    for (int step = 0; step < 1000; step++) {
        update_with(model, step == 0, 1e-3);
        if (step % 50 == 49) CHECK(subnormals_saved(model) == 0);
    }
    ntx_destroy(model);
}

static void check_rates(const char *settings, const double *want, int steps) {
    ntx_model *model = tiny("pre", settings);
    for (int step = 0; step < steps; step++) {
        NEAR(ntx_about(model).lr, want[step], 1e-12);
        train_steps(model, 1);
    }
    ntx_destroy(model);
}

static void the_schedule_warms_up_and_decays(void) {
    const double swing = 0.003 * sqrt(0.5);
    const double want[] = {0.004, 0.008, 0.008, 0.005 + swing, 0.005, 0.005 - swing, 0.002, 0.002};
    check_rates("steps=6 warmup=2 lr=0.008 final_lr=0.002", want, COUNT(want));
}

static void the_schedule_stays_in_range_at_its_edges(void) {
    static const char *const edges[] = {"steps=1 warmup=0", "steps=100 warmup=100",
                                        "steps=10 warmup=100"};
    for (int i = 0; i < COUNT(edges); i++) {
        ntx_model *model = tiny("pre", edges[i]);
        CHECK(ntx_about(model).lr > 0);
        for (int step = 0; step < 103; step++) {
            train_steps(model, 1);
            NEAR(ntx_about(model).lr, 0.005, 0.005);
        }
        ntx_destroy(model);
    }
}

static void an_absurd_rate_never_reaches_the_weights(void) {
    static const char *const rates[] = {"lr=1e10", "lr=1e30", "lr=1e38", "lr=1e300",
                                        "lr=1e30 optimizer=adafactor"};
    for (int i = 0; i < COUNT(rates); i++) {
        ntx_model *model = tiny("none", rates[i]);
        CHECK(train_steps(model, 8).diverged);
        CHECK(ntx_about(model).step < 8);
        CHECK(weight_gap(model, model) == 0); /* so all are finite */
        ntx_destroy(model);
    }
}

static void frozen_parameters_stay_and_others_move(void) {
    ntx_model *model = tiny("peri", "freeze=*.out.gain,embed.w*");
    ntx_model *start = tiny("peri", "");
    train_steps(model, 3);
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        const int frozen = strstr(p->name, ".out.gain") || is(p->name, "embed.weight");
        const int stayed = largest_gap(p->value, values_of(start, p->name), size_of(p)) == 0;
        CHECK(stayed == frozen);
    }
    ntx_destroy(model);
    ntx_destroy(start);
}

static void the_other_schedules_share_the_warmup(void) {
    const double linear[] = {0.004, 0.008, 0.008, 0.0065, 0.005, 0.0035, 0.002, 0.002};
    const double constant[] = {0.004, 0.008, 0.008, 0.008, 0.008, 0.008, 0.008, 0.008};
    check_rates("schedule=linear steps=6 warmup=2 lr=0.008 final_lr=0.002", linear, 8);
    check_rates("schedule=constant steps=6 warmup=2 lr=0.008 final_lr=0.002", constant, 8);
}

static double ratio(const ntx_model *a, const ntx_model *b, const char *name) {
    return (double)values_of(a, name)[0] / values_of(b, name)[0];
}

/* With no gradient, only the decay moves a weight: by its own rate times its own decay. */
static void every_optimizer_takes_rates_and_decays(void) {
    for (int i = 0; i < choices_of(NULL, "optimizer"); i++) {
        ntx_config c = tiny_config("pre", "weight_decay=0.5 rates=*.q.weight:3+final.gain:2 "
                                          "decays=*.gain:0.25+*.k.weight:0");
        c.optimizer = ntx_list(NULL, "optimizer", i).name;
        ntx_model *model = model_from(c);
        ntx_model *start = model_from(c);
        snprintf(situation, sizeof situation, "%s", c.optimizer);
        update_with(model, 1, 0.1);
        NEAR(ratio(model, start, "blocks.0.attn.v.weight"), 1 - 0.1 * 0.5, 1e-6);
        NEAR(ratio(model, start, "blocks.0.attn.q.weight"), 1 - 0.3 * 0.5, 1e-6);
        NEAR(ratio(model, start, "blocks.0.attn.k.weight"), 1, 0);
        const double gain_loss = 1 - ratio(model, start, "blocks.0.attn.in.gain");
        CHECK(gain_loss > 0);
        NEAR(1 - ratio(model, start, "final.gain"), 2 * gain_loss, 1e-6);
        if (!is(c.optimizer, "muon")) NEAR(gain_loss, 0.1 * 0.25, 1e-6);
        ntx_destroy(model);
        ntx_destroy(start);
    }
}

static void bad_rates_and_decays_are_refused(void) {
    static const char *const cases[][2] = {
        {"rates=embed.*:2x", "embed.*"},
        {"rates=embed.*", "embed.*"},
        {"rates=embed.*:", "embed.*"},
        {"rates=embed.*:fast", "a number"},
        {"rates=embed.*:-1", "from 0"},
        {"decays=*.gain:nan", "*.gain"},
        {"rates=embed.*:2+nothing:2", "nothing"},
        {"decays=*.bias:0.1", "*.bias"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        ntx_config c = tiny_config("pre", "");
        REFUSED(ntx_set(&c, cases[i][0], &error) && ntx_check(&c, &error), cases[i][1]);
    }
}

static void frozen_gradients_take_no_part_in_clipping(void) {
    ntx_model *model = tiny("pre", "freeze=blocks.*+embed.*+head.*");
    const ntx_batch batch = random_batch(model, 1);
    backpropagate(model, &batch);
    const double length = sqrt(12) * rms_of(param_of(model, "final.gain")->grad, 12);
    ntx_stats stats = {0};
    CHECK(ntx_update(model, 0.01, &stats, &error));
    NEAR(stats.grad_norm / length, 1, 1e-5);
    ntx_destroy(model);
}

/* From 1 to 2, the numbers of bfloat16 are 1/128 apart. */
static void bf16_rounds_to_the_nearest_and_ties_to_even(void) {
    static const double steps[] = {0.25, 0.75, 0.5, 1.5, 127.75};
    static const double rounded[] = {0, 1, 0, 2, 128};
    ntx_model *model = tiny("pre", "bf16=1");
    ntx_real *gain = values_of(model, "final.gain");
    for (int i = 0; i < COUNT(steps); i++) {
        gain[2 * i] = (ntx_real)(1 + steps[i] / 128);
        gain[2 * i + 1] = -gain[2 * i];
    }
    update_with(model, 1, 0);
    for (int i = 0; i < COUNT(steps); i++) {
        NEAR(gain[2 * i], 1 + rounded[i] / 128, 0);
        NEAR(gain[2 * i + 1], -gain[2 * i], 0);
    }
    ntx_destroy(model);
}

static void the_linear_schedule_can_hold_its_rate(void) {
    const double want[] = {0.004, 0.008, 0.008, 0.008, 0.008, 0.005, 0.002, 0.002};
    check_rates("schedule=linear hold=0.5 steps=6 warmup=2 lr=0.008 final_lr=0.002", want, 8);
}

static void the_inverse_root_falls_after_its_flat_start(void) {
    const double want[] = {
        0.004, 0.008, 0.008, 0.008, 0.008 * sqrt(4 / 5.0), 0.008 * sqrt(4 / 6.0)};
    check_rates("schedule=inverse-root hold=0.5 steps=6 warmup=2 lr=0.008", want, 6);
}

/* With adam_lr at 0, only what Muon takes can move. */
static void muon_takes_the_blocks_of_both_stacks(void) {
    const char *settings = "arch=t5 optimizer=muon adam_lr=0 vocab=27 context=16";
    ntx_model *before = tiny("pre", settings);
    ntx_model *after = tiny("pre", settings);
    const ntx_batch batch = random_batch(after, 1);
    backpropagate(after, &batch);
    CHECK(ntx_update(after, 0.01, NULL, &error));

    int in_encoder = 0;
    for (int i = 0; ntx_param_at(after, i); i++) {
        const ntx_param *p = ntx_param_at(after, i);
        const int moved = largest_gap(p->value, values_of(before, p->name), size_of(p)) > 0;
        CHECK(moved == ntx_has_role(p, "q k v o up gate down"));
        in_encoder += moved && strncmp(p->name, "encoder.blocks.", 15) == 0;
    }
    CHECK(in_encoder == 14);
    ntx_destroy(before);
    ntx_destroy(after);
}

void optimizer_tests(void) {
    RUN(muon_takes_the_blocks_of_both_stacks);
    RUN(adam_adds_eps_outside_the_root);
    RUN(idle_moments_never_turn_subnormal);
    RUN(the_schedule_warms_up_and_decays);
    RUN(the_schedule_stays_in_range_at_its_edges);
    RUN(an_absurd_rate_never_reaches_the_weights);
    RUN(frozen_parameters_stay_and_others_move);
    RUN(the_other_schedules_share_the_warmup);
    RUN(every_optimizer_takes_rates_and_decays);
    RUN(bad_rates_and_decays_are_refused);
    RUN(frozen_gradients_take_no_part_in_clipping);
    RUN(bf16_rounds_to_the_nearest_and_ties_to_even);
    RUN(the_linear_schedule_can_hold_its_rate);
    RUN(the_inverse_root_falls_after_its_flat_start);
}
