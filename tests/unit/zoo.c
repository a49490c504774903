/* What the zoo's golden files and the property test leave open. */
#include "check.h"

#include "../../examples/zoo/t5.h"

/* Index 0 is the Transformer. */
static ntx_model *zoo_model(int index, const char *settings) {
    const ntx_entry arch = ntx_list(&zoo_catalog, "arch", index);
    ntx_config c = tiny_config("peri", settings);
    c.arch = arch.name;
    snprintf(situation, sizeof situation, "%s", arch.name);
    CHECK(ntx_set(&c, arch.defaults, &error));
    return model_from(c);
}

static void each_resumes_to_the_same_bits(void) {
    for (int i = 1; i < choices_of(&zoo_catalog, "arch"); i++) {
        ntx_model *straight = zoo_model(i, "vocab=27 dropout=0.1");
        train_steps(straight, 2);
        ntx_model *resumed = reloaded(straight, NTX_TRAINING);
        CHECK(!train_steps(straight, 2).diverged);
        CHECK(!train_steps(resumed, 2).diverged);
        CHECK(weight_gap(straight, resumed) == 0);
        ntx_destroy(straight);
        ntx_destroy(resumed);
    }
}

/* A model that saw the token it has to predict would soon be near 0. */
static void none_predicts_random_text(void) {
    static int32_t noise[20000];
    for (int i = 0; i < COUNT(noise); i++) noise[i] = (int32_t)(4 * ntx_random(9, (uint64_t)i));

    for (int i = 1; i < choices_of(&zoo_catalog, "arch"); i++) {
        if (strncmp(ntx_list(&zoo_catalog, "arch", i).name, "t5-", 3) == 0) continue; /* study.c */
        ntx_model *model = zoo_model(i, "vocab=20 width=16 context=8 batch=8 steps=150");
        double late_loss = 0; /* the mean of the last 20 steps */
        for (int step = 0; step < 150; step++) {
            ntx_stats stats = {0};
            CHECK(ntx_train(model, noise, COUNT(noise), &stats, &error));
            if (step >= 130) late_loss += stats.loss / 20;
        }
        /* Three of t5's five targets are text. */
        const double random_share = is(ntx_about(model).config->arch, "t5") ? 0.6 : 1;
        NEAR(late_loss, random_share * log(4) + 0.03, 0.06);
        ntx_destroy(model);
    }
}

static int has_gradient_in_row(const ntx_param *p, int row) {
    for (int i = 0; i < p->cols; i++)
        if (p->grad[row * p->cols + i] != 0) return 1;
    return 0;
}

/* A channel that an op left out would leave its row of the matrix before it without a gradient. */
static void all_channels_count_when_the_heads_do_not_divide_the_width(void) {
    for (int i = 1; i < choices_of(&zoo_catalog, "arch"); i++) {
        ntx_model *model = zoo_model(i, "vocab=27 width=11 heads=3 head_size=4 kv_heads=1 ff=5");
        const ntx_batch batch = random_batch(model, 1);
        stir(model);
        backpropagate(model, &batch);
        for (int index = 0; ntx_param_at(model, index); index++) {
            const ntx_param *p = ntx_param_at(model, index);
            if (!ntx_has_role(p, "q k v o up gate down") || strstr(p->name, "experts")) continue;
            for (int row = 0; row < p->rows; row++) CHECK(has_gradient_in_row(p, row));
        }
        ntx_destroy(model);
    }
}

/* Puts each span back in place of its sentinel, and compares the result with the text. */
static void check_corruption(int context) {
    const ntx_config c = {.vocab = 27, .context = context};
    const int32_t first_sentinel = t5_sentinel(&c, 0);
    const int32_t *text = patterned_text();
    int32_t tokens[100];
    int32_t targets[100];
    int32_t source[100];
    t5_corrupt(&c, text, (uint64_t)context, tokens, targets, source);

    int read = 0; /* of the text */
    int cut = 0;  /* of the targets */
    for (int i = 0; i < context && source[i] != t5_end(&c); i++) {
        if (source[i] < first_sentinel) {
            CHECK(source[i] == text[read++]);
            continue;
        }
        CHECK(source[i] == targets[cut++]);
        while (targets[cut] < first_sentinel) CHECK(targets[cut++] == text[read++]);
    }
    CHECK(read == context + 1);
    CHECK(targets[cut] == t5_end(&c) && targets[cut + 1] == -1);
    CHECK(tokens[1] == targets[0]);
}

static void span_corruption_loses_nothing(void) {
    for (int context = 6; context < 100; context++) check_corruption(context);
}

void zoo_tests(void) {
    RUN(each_resumes_to_the_same_bits);
    RUN(none_predicts_random_text);
    RUN(all_channels_count_when_the_heads_do_not_divide_the_width);
    RUN(span_corruption_loses_nothing);
}
