/* Drawing tokens, prompts, and going past the context. */
#include "check.h"

/* A model that has been fed a token, and gives the next the probabilities 0.1, 0.4, 0.2, 0.3 */
static ntx_model *four_sided_die(void) {
    const double logits[] = {log(0.1), log(0.4), log(0.2), log(0.3)};
    const int32_t token = 0;
    ntx_model *model = function_model(itself, 1, 4, "");
    apply_to(model, logits, 0, NULL);
    CHECK(ntx_feed(model, &token, 1, &error));
    return model;
}

/* A share of 0 or 1 has to be exact. */
static void check_shares(ntx_model *die, ntx_sampler sampler, const double want[4]) {
    const int draws = 4000;
    int counts[4] = {0};
    for (int i = 0; i < draws; i++) {
        int32_t token = 0;
        CHECK(ntx_draw(die, &sampler, &token, &error));
        counts[token]++;
    }
    for (int i = 0; i < 4; i++)
        NEAR((double)counts[i] / draws, want[i], want[i] > 0 && want[i] < 1 ? 0.03 : 0);
}

static void samplers_give_their_distributions(void) {
    static const struct {
        ntx_sampler sampler; /* that draws */
        double shares[4];    /* of each token */
    } cases[] = {
        {{.temperature = 1}, {0.1, 0.4, 0.2, 0.3}},
        {{.temperature = 0.5}, {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}},
        {{.temperature = 0}, {0, 1, 0, 0}},
        {{.temperature = 1e-40}, {0, 1, 0, 0}},
        {{.temperature = 1, .top_k = 2}, {0, 4 / 7.0, 0, 3 / 7.0}},
        {{.temperature = 1, .top_k = 99}, {0.1, 0.4, 0.2, 0.3}},
        {{.temperature = 1, .top_p = 0.8}, {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}},
        {{.temperature = 1, .top_k = 2, .top_p = 0.5}, {0, 1, 0, 0}},
    };

    ntx_model *die = four_sided_die();
    for (int i = 0; i < COUNT(cases); i++) check_shares(die, cases[i].sampler, cases[i].shares);
    ntx_destroy(die);
}

static void bad_samplers_are_refused(void) {
    static const struct {
        ntx_sampler sampler; /* that is wrong */
        const char *words;   /* in the refusal */
    } cases[] = {
        {{.temperature = -1}, "temperature"},
        {{.temperature = NAN}, "temperature"},
        {{.top_p = 1.5}, "top_p"},
        {{.top_k = -1}, "top_k"},
    };

    ntx_model *model = tiny("peri", "");
    for (int i = 0; i < COUNT(cases); i++) {
        ntx_sampler sampler = cases[i].sampler;
        REFUSED(ntx_generate(model, "a", 1, &sampler, NULL, &error), cases[i].words);
    }
    ntx_destroy(model);
}

static void bad_prompts_are_refused(void) {
    ntx_model *model = tiny("peri", "");
    ntx_model *wordless = tiny("peri", "vocab=5");
    ntx_sampler sampler = {.temperature = 1};
    int32_t token = 0;
    REFUSED(ntx_draw(model, &sampler, &token, &error), "no token");
    REFUSED(ntx_generate(model, "ab\xC3\xBC", 1, &sampler, NULL, &error), "'\xC3\xBC' (U+00FC)");
    REFUSED(ntx_generate(wordless, "", 1, &sampler, NULL, &error), "no vocabulary");
    ntx_destroy(model);
    ntx_destroy(wordless);
}

/* The same seed gives the same 100 characters, and the advanced seed gives others. */
static void check_generation(const char *settings, const char *prompt) {
    static const int32_t letters[] = {'a', 'b', 'c'}; /* and no newline */
    ntx_config c = tiny_config("peri", settings);
    c.chars = letters;
    ntx_model *model = model_from(c);
    ntx_sampler sampler = {.temperature = 1, .seed = 0};
    ntx_sampler twin = sampler;
    size_t size = 0;
    char *first = ntx_generate(model, prompt, 100, &sampler, &size, &error);
    char *again = ntx_generate(model, prompt, 100, &twin, NULL, &error);
    char *next = ntx_generate(model, prompt, 100, &twin, NULL, &error);

    CHECK(first && size == 100 && strspn(first, "abc") == 100);
    CHECK(is(first, again));
    CHECK(next && !is(first, next));
    ntx_free(first);
    ntx_free(again);
    ntx_free(next);
    ntx_destroy(model);
}

static void a_long_prompt_gets_all_its_characters(void) {
    static const char *const prompts[] = {"abcabcabcaabcabcabcaabcabcabcaabcabcabca", "", NULL};
    for (int i = 0; i < COUNT(prompts); i++) {
        check_generation("vocab=3 context=1", prompts[i]);
        check_generation("vocab=3 context=16", prompts[i]);
    }
}

static void a_full_context_starts_again_from_its_last_half(void) {
    ntx_model *model = tiny("peri", "context=8");
    const int32_t *text = patterned_text();
    const ntx_batch window = {.tokens = text + 4, .sequences = 1, .time = 6};
    stir(model);
    for (int round = 0; round < 2; round++) { /* the cache must not outlive an update either */
        const ntx_real *z = ntx_feed(model, text, round ? 0 : 10, &error);
        CHECK(ntx_forward(model, &window, 0, NULL, &error));
        CHECK(z && largest_gap(z, ntx_logits(model, 0) + 5 * 11, 11) < 1e-5);
        train_steps(model, 1);
    }
    ntx_destroy(model);
}

static void forbidden_tokens_are_never_drawn(void) {
    const ntx_sampler plain = {.temperature = 1};
    const int32_t likeliest = 1;
    const int32_t others[] = {0, 2, 2};
    ntx_model *die = four_sided_die();
    CHECK(ntx_forbid(die, NULL, 0, &error));
    CHECK(ntx_forbid(die, &likeliest, 1, &error));
    check_shares(die, plain, (double[]){1 / 6.0, 0, 2 / 6.0, 3 / 6.0});
    check_shares(die, (ntx_sampler){.temperature = 0}, (double[]){0, 0, 0, 1});
    check_shares(die, (ntx_sampler){.temperature = 1e300},
                 (double[]){1 / 3.0, 0, 1 / 3.0, 1 / 3.0});

    /* Both cuts are made among the tokens that are left. */
    check_shares(die, (ntx_sampler){.temperature = 1, .top_k = 2}, (double[]){0, 0, 0.4, 0.6});
    check_shares(die, (ntx_sampler){.temperature = 1, .top_p = 0.8}, (double[]){0, 0, 0.4, 0.6});

    CHECK(ntx_forbid(die, others, COUNT(others), &error)); /* as well as the first */
    check_shares(die, plain, (double[]){0, 0, 0, 1});
    CHECK(ntx_feed(die, &likeliest, 1, &error));
    check_shares(die, plain, (double[]){0.1, 0.4, 0.2, 0.3});
    ntx_destroy(die);
}

/* Whichever call notices says so. */
static int forbid_and_draw(ntx_model *model, const int32_t *tokens, size_t count) {
    ntx_sampler sampler = {.temperature = 1};
    int32_t token = 0;
    return ntx_forbid(model, tokens, count, &error) && ntx_draw(model, &sampler, &token, &error);
}

static void forbidding_all_or_what_is_no_token_is_refused(void) {
    static const int32_t tokens[] = {-1, 0, 1, 2, 3, 4};
    ntx_model *die = four_sided_die();
    REFUSED(ntx_forbid(die, tokens, 2, &error), "token -1");
    REFUSED(ntx_forbid(die, tokens + 4, 2, &error), "token 4");
    check_shares(die, (ntx_sampler){.temperature = 1}, (double[]){0.1, 0.4, 0.2, 0.3});
    REFUSED(forbid_and_draw(die, tokens + 1, 4), "forbid");

    CHECK(ntx_restart(die, NULL, 0, &error));
    REFUSED(ntx_forbid(die, tokens + 1, 1, &error), "token");
    ntx_destroy(die);
}

/* The header says to call ntx_restart after writing through a parameter. */
static void a_restart_picks_up_edited_weights(void) {
    ntx_model *used = tiny("ngpt", "");
    ntx_model *fresh = tiny("ngpt", "");
    CHECK(ntx_feed(used, patterned_text(), 3, &error));
    stir(used);
    stir(fresh);
    CHECK(ntx_restart(used, NULL, 0, &error));
    const ntx_real *z = ntx_feed(used, patterned_text(), 3, &error);
    CHECK(largest_gap(z, ntx_feed(fresh, patterned_text(), 3, &error), 11) == 0);
    ntx_destroy(used);
    ntx_destroy(fresh);
}

static void take_a_step(ntx_model *model) {
    train_steps(model, 1);
}

static void move_the_running_statistics(ntx_model *model) {
    const ntx_batch batch = random_batch(model, 1);
    CHECK(ntx_forward(model, &batch, 1, NULL, &error));
}

static void normalize_a_matrix(ntx_model *model) {
    ntx_normalize(param_of(model, "blocks.0.attn.v.weight"), 0);
}

static void every_call_that_changes_the_model_empties_the_cache(void) {
    static void (*const changes[])(ntx_model *) = {take_a_step, move_the_running_statistics,
                                                   normalize_a_matrix};
    const int32_t *text = patterned_text();
    for (int i = 0; i < COUNT(changes); i++) {
        ntx_model *used = tiny("peri", "norm=batch");
        ntx_model *fresh = tiny("peri", "norm=batch");
        CHECK(ntx_feed(used, text, 3, &error));
        changes[i](used);
        changes[i](fresh);
        const ntx_real *z = ntx_feed(used, text + 3, 1, &error);
        CHECK(largest_gap(z, ntx_feed(fresh, text, 4, &error), 11) == 0);
        ntx_destroy(used);
        ntx_destroy(fresh);
    }
}

/* ---- A model of lines ---- */

/* Writes a line from a beginning of `count` tokens, by the definition: it starts from the newline,
   token 0, is not empty, and goes in windows that do not overlap. Returns where it ends. */
static char *write_line(ntx_model *model, char *at, const int32_t *beginning, int count,
                        ntx_sampler *sampler) {
    const ntx_config *c = ntx_about(model).config;
    int32_t token = 0;
    for (int position = 0; position == 0 || token != 0; position++) {
        if (position % c->context == 0) CHECK(ntx_restart(model, NULL, 0, &error));
        CHECK(ntx_feed(model, &token, 1, &error));
        if (position == 0) CHECK(ntx_forbid(model, &token, 1, &error));
        if (position < count) {
            token = beginning[position];
            continue;
        }
        CHECK(ntx_draw(model, sampler, &token, &error));
        at += ntx_spell(c->chars[token], at);
    }
    return at;
}

static void each_line_starts_afresh(void) {
    static const int32_t ab[] = {2, 3};
    static const char *const prompts[] = {"", "ab", "cd\nab"};
    static char want[8000];
    ntx_model *model = tiny("peri", "context=4");
    stir(model);
    CHECK(ntx_set_metadata(model, "lines", "1", &error));
    for (int i = 0; i < COUNT(prompts); i++) {
        ntx_sampler sampler = {.temperature = 1};
        char *end = write_line(model, want, ab, i ? 2 : 0, &sampler);
        while (end < want + 800) end = write_line(model, end, NULL, 0, &sampler);

        size_t size = 0;
        sampler.seed = 0;
        char *got = ntx_generate(model, prompts[i], 200, &sampler, &size, &error);
        CHECK(got && size >= 200 && memcmp(got, want, size) == 0);
        CHECK(got && strchr(got, '\n') != strrchr(got, '\n') && !strstr(got, "\n\n"));
        ntx_free(got);
    }
    ntx_destroy(model);
}

void sampling_tests(void) {
    RUN(samplers_give_their_distributions);
    RUN(bad_samplers_are_refused);
    RUN(bad_prompts_are_refused);
    RUN(a_long_prompt_gets_all_its_characters);
    RUN(a_full_context_starts_again_from_its_last_half);
    RUN(forbidden_tokens_are_never_drawn);
    RUN(forbidding_all_or_what_is_no_token_is_refused);
    RUN(a_restart_picks_up_edited_weights);
    RUN(every_call_that_changes_the_model_empties_the_cache);
    RUN(each_line_starts_afresh);
}
