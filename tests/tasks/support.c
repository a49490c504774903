/* The tasks' scores, schedule, step and generated data. */
#include "check.h"

#include "../../examples/tasks/support/downstream.h"
#include "../../examples/tasks/support/halving.h"
#include "../../examples/tasks/support/overlap.h"
#include "../../examples/tasks/support/task_training.h"

static Sequence letters(const char *text) {
    Sequence s = {0};
    while (*text) push_token(&s, *text++);
    return s;
}

static void scores_match_counts_made_by_rule(void) {
    const Sequence reference = letters("abcdef");
    const Sequence start = letters("abcd");
    const Sequence repeated = letters("ababab");
    CHECK(chrf(&reference, &reference, 1) == 1 && bleu(&reference, &reference, 1, 0) == 1);
    CHECK(fabs(bleu(&start, &reference, 1, 0) - exp(1 - 6.0 / 4)) < 1e-12);
    CHECK(fabs(rouge_2(&start, &reference, 1) - 0.75) < 1e-12);
    CHECK(fabs(rouge_2(&repeated, &reference, 1) - 0.2) < 1e-12); /* "ab" counts once */

    const double recall = (4.0 / 6 + 3.0 / 5 + 2.0 / 4 + 1.0 / 3) / 4; /* and the precision is 1 */
    CHECK(fabs(chrf(&start, &reference, 1) - 5 * recall / (4 + recall)) < 1e-12);
}

/* The figures are those that sacrebleu gives, with the options that overlap.h names. */
static void scores_equal_sacrebleus(void) {
    static const struct {
        const char *answers[2];
        const char *references[2];
        double chrf;
        double bleu_by_word;
        double bleu_by_character;
    } cases[] = {
        {{"Haus", "Baum"}, {"Hausboot", "Baumhaus"}, 0.418598, 0.000000, 0.367879},
        {{"Hausboot", "Baumhaus"}, {"Ha", "Baumhaus"}, 0.970000, 0.500000, 0.546633},
        {{"a b c d e, f", "x  y"}, {"a b c d e f", "x y z"}, 0.549574, 0.492782, 0.660633},
        {{"xyy", "yxy"}, {"xyy", "yxy"}, 1.000000, 1.000000, 1.000000},
        {{"", "a b"}, {"a", "b a"}, 0.357143, 0.000000, 0.000000},
    };

    for (int i = 0; i < COUNT(cases); i++) {
        const Sequence given[] = {letters(cases[i].answers[0]), letters(cases[i].answers[1])};
        const Sequence wanted[] = {letters(cases[i].references[0]),
                                   letters(cases[i].references[1])};
        CHECK(fabs(chrf(given, wanted, 2) - cases[i].chrf) < 1e-6);
        CHECK(fabs(bleu(given, wanted, 2, 1) - cases[i].bleu_by_word) < 1e-6);
        CHECK(fabs(bleu(given, wanted, 2, 0) - cases[i].bleu_by_character) < 1e-6);
    }
}

static void a_few_spaces_do_not_make_words(void) {
    const Sequence texts[] = {letters("a b"), letters("ab "), letters("abc")};
    CHECK(has_words(texts, 2) && !has_words(texts, 3));
}

static void the_rate_halves_when_the_loss_stalls(void) {
    static const double losses[] = {3, 2, 2.5, 2.2, 1};
    static const double shares[] = {1, 1, 0.5, 0.25, 0.25};
    const ntx_config c = ntx_defaults(NULL, NULL);
    double state[4] = {0};
    for (int i = 0; i < COUNT(losses); i++) {
        halving_observe(&c, state, losses[i]);
        CHECK(halving_rate(&c, 500, state) == shares[i] * c.lr);
    }
}

static void half_of_each_kind_of_claim_are_true(void) {
    Sequence yes = {0};
    push_text(&yes, "yes");
    for (int kind = 0; kind < 3; kind++) {
        int count = 0;
        for (int i = 0; i < 400; i++)
            count +=
                downstream_tasks[0].example(held_out_tale(i), kind, 1).targets.at[0] == yes.at[0];
        CHECK(abs(count - 200) < 30);
    }
}

/* The table is the same in pre-training, in fine-tuning and in the score, which asks
   other names. */
static void facts_are_told_before_they_are_asked(void) {
    enum { NAMES = TALE_COUNT(tale_names) };

    static int32_t told[NAMES][NAMES];
    static int asked[NAMES][NAMES];
    for (int i = 0; i < 20000; i++) {
        const Example fact = pretraining_example(training_tale(1, 0, i), 1);
        const int is_trade = fact.source.length == 7;
        if (is_trade) told[fact.source.at[0]][fact.source.at[1]] = fact.targets.at[1];
    }
    int wrong = 0;
    for (int i = 0; i < 2000; i++) {
        const Example question = downstream_tasks[2].example(held_out_tale(i), 1, i % 2);
        const int32_t *name = question.source.at;
        asked[name[0]][name[1]] |= 1 << i % 2;
        wrong += told[name[0]][name[1]] != question.targets.at[0] || asked[name[0]][name[1]] == 3;
    }
    CHECK(wrong == 0);
}

static void corruption_takes_about_15_percent(int vocab) {
    double kept = 0;
    double cut = 0;
    for (int i = 0; i < 200; i++) {
        const Example example = pretraining_example(held_out_tale(i), 0);
        for (int t = 0; t < example.source.length; t++) kept += example.source.at[t] < vocab - 16;
        for (int t = 0; t < example.targets.length; t++) cut += example.targets.at[t] < vocab - 16;
    }
    CHECK(fabs(cut / (kept + cut) - 0.15) < 0.015);
}

/* Two batches of one example each, with 1 target and with 7 */
static ntx_batch unequal_batch(void *data, int number) {
    (void)data;
    Example example = {.source = letters("\1"), .targets = letters(number ? "\2\2\2\2\2\2" : "")};
    close_example(&example, 3);
    return number < 2 ? padded_batch(&example, 1) : (ntx_batch){0};
}

static void accumulated_batches_count_by_their_targets(void) {
    static Task task = {.name = "test",
                        .usage = "",
                        .norms = "rms",
                        .defaults = "arch=t5 vocab=20 context=8 layers=1 width=8 init_std=2 "
                                    "batch=1 accumulate=2 steps=1 threads=1"};
    char *argv[] = {(char[]){"test"}, (char[]){"--out=none"}, NULL};
    read_task(&task, 2, argv);
    const Batches batches = {.training = unequal_batch, .held_out = unequal_batch};
    ntx_model *model = task_model(&task, task_config(&task), &batches);
    const double by_target = loss_over(model, unequal_batch, NULL);
    const ntx_batch shorter = unequal_batch(NULL, 0);
    CHECK(fabs(run_batch(model, &shorter) - by_target) > 0.1);
    CHECK(fabs(train_model(&task, model, &batches).train_loss - by_target) < 1e-5);
    ntx_destroy(model);
    free(task.command.files);
}

int main(void) {
    const int vocab = downstream_vocabulary();
    scores_match_counts_made_by_rule();
    scores_equal_sacrebleus();
    a_few_spaces_do_not_make_words();
    the_rate_halves_when_the_loss_stalls();
    accumulated_batches_count_by_their_targets();
    half_of_each_kind_of_claim_are_true();
    facts_are_told_before_they_are_asked();
    corruption_takes_about_15_percent(vocab);
    return report_checks();
}
