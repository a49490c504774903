/* Names, limits, defaults and refusals. */
#include "check.h"

static void bad_values_are_refused_by_name(void) {
    static const char *const cases[][2] = {
        {"heads=0", "heads"},
        {"width=12x", "'12x'"},
        {"layers=2.5", "whole"},
        {"lr=nan", "lr"},
        {"lr=-1", "lr"},
        {"lr=1e999", "lr"},
        {"lr=", "lr"},
        {"lr=0,5", "lr"},
        {"eps=1e", "eps"},
        {"ff=0", "ff"},
        {"dropout=1", "dropout"},
        {"layers=99999999999999999999", "layers"},
        {"seed=-1", "seed"},
        {"seed=18446744073709551616", "seed"},
        {"widht=8", "widht"},
        {"tie", "name=value"},
        {"placement=prenorm", "post, pre, peri, ngpt, none"},
        {"logit_cap=-1", "logit_cap"},
        {"schedule=step", "cosine, linear, constant"},
        {"act=tanh", "swiglu"},
        {"width=8 tie=2", "tie"},
    };
    ntx_config c = ntx_defaults("peri", NULL);
    for (int i = 0; i < COUNT(cases); i++) REFUSED(ntx_set(&c, cases[i][0], &error), cases[i][1]);
    CHECK(c.width == 128);
}

static void bad_combinations_are_refused_with_the_reason(void) {
    static const char *const cases[][3] = {
        {"pre", "width=10 heads=3", "3 heads"},
        {"pre", "width=10 heads=2", "even head size"},
        {"pre", "width=9 heads=1 pos=sinusoidal", "even width"},
        {"pre", "heads=6 kv_heads=4", "kv_heads"},
        {"pre", "heads=2 kv_heads=4", "kv_heads"},
        {"dense", "layers=129", "128"},
        {"ngpt", "bias=1", "bias"},
        {"ngpt", "pos=learned", "pos"},
        {"ngpt", "pos=sinusoidal", "pos"},
        {"ngpt", "qk_norm=head", "qk_norm"},
        {"ngpt", "embed_rank=4", "embed_rank"},
        {"ngpt", "weight_norm=1", "weight_norm"},
        {"fixup", "weight_norm=1", "weight_norm"},
        {"pre", "freeze=embed.weight+*.out.gain", "*.out.gain"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        const ntx_config c = tiny_config(cases[i][0], cases[i][1]);
        REFUSED(ntx_create(&c, &error), cases[i][2]);
        REFUSED(ntx_check(&c, &error), cases[i][2]);
    }
    const ntx_config idle = tiny_config("ngpt", "norm=batch pos=t5 tie=1 share=1");
    CHECK(ntx_check(&idle, &error));
}

static void fields_set_directly_meet_the_same_validator(void) {
    const ntx_config empty = {0};
    const ntx_config unknown = ntx_defaults("nope", NULL);
    REFUSED(ntx_create(&empty, &error), "ntx_defaults");
    REFUSED(ntx_create(&unknown, &error), "'nope'");

    ntx_config c = tiny_config("pre", "");
    c.heads = 0;
    REFUSED(ntx_create(&c, &error), "heads");
    c.heads = 2;
    c.lr = NAN;
    REFUSED(ntx_create(&c, &error), "lr");
    c.lr = 0;
    c.norm = NULL;
    REFUSED(ntx_create(&c, &error), "norm");
    CHECK(!ntx_create(&c, NULL));
}

static void numbers_come_back_the_same(void) {
    ntx_config c = ntx_defaults("peri", NULL);
    ntx_config copy = c;
    char text[256];
    for (uint64_t i = 0; i < 300; i++) {
        char setting[300];
        c.lr = ntx_random(1, i) * pow(10, 600 * ntx_random(2, i) - 300);
        ntx_get(&c, "lr", text);
        snprintf(setting, sizeof setting, "lr=%s", text);
        CHECK(ntx_set(&copy, setting, &error));
        CHECK(copy.lr == c.lr);
    }
    CHECK(ntx_get(&c, "partial", text) && is(text, "0.0625"));
    CHECK(!ntx_get(&c, "nope", text));

    CHECK(ntx_set(&c, " lr=.5\tseed=18446744073709551615 steps=2e3 ", &error));
    CHECK(c.lr == 0.5 && c.steps == 2000);
    CHECK(ntx_get(&c, "seed", text) && is(text, "18446744073709551615"));
}

static void placements_bring_their_recipes(void) {
    const ntx_config ngpt = ntx_defaults("ngpt", NULL);
    const ntx_config peri = ntx_defaults("peri", NULL);
    CHECK(ngpt.warmup == 0 && ngpt.weight_decay == 0);
    CHECK(peri.warmup > 0 && peri.weight_decay > 0);
    CHECK(is(ntx_defaults("olmo2", NULL).qk_norm, "full"));
    CHECK(is(ntx_defaults("hybrid", NULL).qk_norm, "head"));
}

static void lists_are_whole(void) {
    static const struct {
        const char *key; /* of a setting */
        int choices;     /* that are built in */
    } lists[] = {{"placement", 32}, {"norm", 9},      {"act", 12},
                 {"pos", 5},        {"optimizer", 3}, {"schedule", 4}};

    for (int k = 0; k < COUNT(lists); k++) {
        const char *key = lists[k].key;
        NEAR(choices_of(NULL, key), lists[k].choices, 0);
        for (int i = 0; i < choices_of(NULL, key); i++) CHECK(*ntx_list(NULL, key, i).equation);
        CHECK(!ntx_list(NULL, key, -1).name);
    }
    CHECK(!ntx_list(&zoo_catalog, "arch", 1000).name);
}

static void default_ff_matches_parameter_counts(void) {
    for (int i = 0; i < choices_of(NULL, "act"); i++) {
        ntx_config c = tiny_config("pre", "width=48 layers=1");
        c.ff = 0;
        c.act = ntx_list(NULL, "act", i).name;
        ntx_model *model = model_from(c);
        CHECK(ntx_about(model).parameters == 12 * 48 * 48 + 2 * 11 * 48 + 3 * 48);
        ntx_destroy(model);
    }
}

static void a_model_keeps_its_shape(void) {
    ntx_model *model = tiny("peri", "");
    REFUSED(reconfigure(model, "width=16"), "width is 12");
    REFUSED(reconfigure(model, "placement=pre"), "placement is peri");
    REFUSED(reconfigure(model, "logit_cap=3"), "logit_cap is 0");
    CHECK(reconfigure(model, "optimizer=adafactor steps=50"));
    CHECK(ntx_about(model).config->steps == 50);
    train_steps(model, 1);
    REFUSED(reconfigure(model, "optimizer=adamw"), "optimizer");
    ntx_destroy(model);
}

void setting_tests(void) {
    RUN(bad_values_are_refused_by_name);
    RUN(bad_combinations_are_refused_with_the_reason);
    RUN(fields_set_directly_meet_the_same_validator);
    RUN(numbers_come_back_the_same);
    RUN(placements_bring_their_recipes);
    RUN(lists_are_whole);
    RUN(default_ff_matches_parameter_counts);
    RUN(a_model_keeps_its_shape);
}
