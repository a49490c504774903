/* BatchNorm and PowerNorm under `share`, where one norm is used in every layer. */
#include "check.h"

/* Gives every layer of a model that shares nothing the weights of the one that shares them. */
static void copy_to_each_layer(const ntx_model *apart, const ntx_model *shared) {
    for (int i = 0; ntx_param_at(apart, i); i++) {
        const ntx_param *p = ntx_param_at(apart, i);
        char name[100];
        snprintf(name, sizeof name, "%s", p->name);
        if (strncmp(name, "blocks.", 7) == 0) name[7] = '0';
        memcpy(p->value, values_of(shared, name), (size_t)size_of(p) * sizeof(ntx_real));
    }
}

static void each_use_has_its_own_running_statistics(void) {
    static const char *const settings[][2] = {
        {"layers=3 norm=batch", "layers=3 norm=batch share=1"},
        {"layers=3 norm=power warmup=0", "layers=3 norm=power warmup=0 share=1"}};
    for (int n = 0; n < COUNT(settings); n++) {
        ntx_model *apart = tiny("post", settings[n][0]);
        ntx_model *shared = tiny("post", settings[n][1]);
        stir(shared);
        copy_to_each_layer(apart, shared);
        for (uint64_t seed = 0; seed < 10; seed++) {
            const ntx_batch batch = random_batch(shared, seed);
            CHECK(ntx_forward(apart, &batch, 1, NULL, &error));
            CHECK(ntx_forward(shared, &batch, 1, NULL, &error));
        }

        ntx_model *copy = reloaded(shared, NTX_WEIGHTS);
        double want = 0;
        double got = 9;
        CHECK(ntx_evaluate(apart, patterned_text(), TEXT_LENGTH, 0, &want, &error));
        CHECK(ntx_evaluate(copy, patterned_text(), TEXT_LENGTH, 0, &got, &error));
        NEAR(got, want, 1e-6);
        ntx_destroy(apart);
        ntx_destroy(shared);
        ntx_destroy(copy);
    }
}

static void the_logits_that_are_read_are_those_that_were_computed(void) {
    ntx_model *model = tiny("post", "layers=3 norm=power share=1");
    train_steps(model, 4);
    const ntx_batch batch = random_batch(model, 1);
    backpropagate(model, &batch);
    ntx_activation logits;
    CHECK(ntx_read_activation(model, "logits", 1, &logits, &error));
    NEAR(largest_gap(logits.value, ntx_logits(model, 1), 7 * 11), 0, 1e-6);
    ntx_destroy(model);
}

/* Such a file has one set for all layers. */
static void each_use_starts_from_the_statistics_of_release_1_1(void) {
    ntx_model *model =
        ntx_load("tests/release-1.1/shared-batch.safetensors", NTX_TRAINING, NULL, &error);
    if (!CHECK(model != NULL)) return;
    const ntx_real *first = values_of(model, "blocks.0.mlp.sum.var");
    CHECK(fabs(first[0] - 1.0) > 1e-3); /* not its first value */
    CHECK(largest_gap(first, values_of(model, "blocks.0.mlp.sum.var.2"), 8) == 0);
    ntx_destroy(model);
}

void shared_norm_tests(void) {
    RUN(each_use_has_its_own_running_statistics);
    RUN(the_logits_that_are_read_are_those_that_were_computed);
    RUN(each_use_starts_from_the_statistics_of_release_1_1);
}
