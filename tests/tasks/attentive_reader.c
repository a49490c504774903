/* The attentive reader. */
#include "check.h"

#include "../../examples/tasks/models/attentive_reader.h"

enum { WIDTH = 3 };

static const int32_t questions[] = {4, 1, 2, 4, 3, 0, 1, 1, 3};
static const int32_t targets[] = {1, -1, -1, 3, -1, -1, 0, -1, -1};
static const int32_t passages[] = {2, 0, 3, 1, 4, 0, 3, 2, 1};
static const int lengths[] = {3, 2, 3};
static const int passage_lengths[] = {3, 2, 3};
static const ntx_batch batch = {questions, targets,         3,  3, passages, 3,
                                lengths,   passage_lengths, {0}};

static ntx_model *tiny(const char *settings) {
    const char *sizes = "vocab=5 width=3 context=3 batch=3 init_std=0.3";
    return stirred(model_of(&reader_arch, sizes, settings));
}

static void gradients_are_right(const char *settings) {
    ntx_model *model = tiny(settings);
    CHECK(gradients_agree(model, &batch));
    ntx_destroy(model);
}

static void with_no_scores_it_reads_the_mean(void) {
    ntx_model *model = tiny("");
    for (int zeroed_w = 0; zeroed_w < 2; zeroed_w++) {
        ntx_real r[2 * WIDTH];
        scale_param(model, "score.weight", !zeroed_w);
        loss_of(model, &batch);
        memcpy(r, activation_of(model, "read", 1).value, sizeof r);
        const double gap = greatest_difference(r, activation_of(model, "mean", 1).value, 2 * WIDTH);
        CHECK((gap < 1e-12) == zeroed_w);
    }
    ntx_destroy(model);
}

static void more_steps_of_padding_change_nothing(void) {
    ntx_model *tight = tiny("norm=layer");
    ntx_model *roomy = tiny("norm=layer context=6");
    CHECK(fabs(loss_of(tight, &batch) - loss_of(roomy, &batch)) < 1e-12);
    ntx_destroy(tight);
    ntx_destroy(roomy);
}

int main(void) {
    static const char *const norms[] = {LIBRARY_NORMS, "norm=batch eps=0.1"};
    for (int i = 0; i < COUNT(norms); i++) gradients_are_right(norms[i]);
    with_no_scores_it_reads_the_mean();
    more_steps_of_padding_change_nothing();
    return report_checks();
}
