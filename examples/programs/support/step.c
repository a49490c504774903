#include "step.h"

#include "catalog.h"

/* Some architectures keep a few parameters fixed for the last 4% of their steps. Returns whether
   this step is one of those. */
static int freeze_if_late(ntx_model *model) {
    const ntx_info info = ntx_about(model);
    const char *late = needs_of(info.config->arch)->frozen_late;
    if (!late || info.step < 0.96 * info.config->steps) return 0;
    ntx_config config = *info.config;
    ntx_error error;
    if (same(config.freeze, "none")) config.freeze[0] = 0;
    append(config.freeze, sizeof config.freeze, "%s%s", *config.freeze ? "+" : "", late);
    if (!ntx_configure(model, &config, &error)) quit(FAILURE, "%s", error.message);
    return 1;
}

/* The batches come from `next`, or if that is NULL from the text. */
static ntx_stats take_step(ntx_model *model, ntx_next_batch *next, void *user,
                           const int32_t *tokens, size_t length) {
    const ntx_config usual = *ntx_about(model).config;
    const int froze = freeze_if_late(model);

    ntx_stats stats = {0};
    ntx_error error;
    const int done = next ? ntx_train_with(model, next, user, &stats, &error)
                          : ntx_train(model, tokens, length, &stats, &error);
    if (!done) quit(FAILURE, "%s", error.message);

    /* The user's own settings come back, so that no checkpoint has the change. */
    if (froze) ntx_configure(model, &usual, NULL);
    return stats;
}

ntx_stats step_on_text(ntx_model *model, const int32_t *tokens, size_t length) {
    return take_step(model, NULL, NULL, tokens, length);
}

ntx_stats step_on_batches(ntx_model *model, ntx_next_batch *next, void *user) {
    return take_step(model, next, user, NULL, 0);
}
