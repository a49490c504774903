#include "writer.h"

#include "../support/batches.h"
#include "../support/models.h"
#include "../support/scoring.h"

/* Shallow and wider than the story's models, which is the quickest way to one that can write */
#define WRITER                                                                                     \
    "layers=2 heads=2 width=64 context=64 batch=16 steps=1000 warmup=50 lr=0.008 init_std=0.08"

#define PROMPT "Once there was"

enum { LENGTH = 400, VALIDATED_WINDOWS = 128 };

/* A sample stops at a fixed length, so this drops the broken sentence at its end. */
static void cut_after_last_sentence(char *sample) {
    char *stop = strrchr(sample, '.');
    if (stop) stop[1 + strspn(stop + 1, "'\"")] = 0;
}

Writing train_and_write(const Corpus *corpus) {
    ntx_error error;
    ntx_config config = ntx_defaults("peri", NULL);
    if (!ntx_set(&config, WRITER, &error)) quit(FAILURE, "%s", error.message);
    need_validation(corpus, config.context);
    fprintf(stderr, "Last, a wider model trains for %d steps.\n", config.steps);
    ntx_model *model = new_model(config, corpus);
    for (int step = 0; step < config.steps; step++) train_step(model, corpus);

    Writing writing = {{0}, {0}};
    add_text(
        &writing.introduction,
        "Runs so short cannot write yet. So a wider Peri-LN model of %d layers has trained for "
        "%d steps, to a loss of %.2f. Given the words \"%s\", it went on, one character at a "
        "time:",
        config.layers, config.steps, validation_loss(model, corpus, VALIDATED_WINDOWS), PROMPT);

    ntx_sampler sampler = {.temperature = 0.6};
    char *sample = ntx_generate(model, PROMPT, LENGTH, &sampler, NULL, &error);
    if (!sample) quit(FAILURE, "%s", error.message);
    cut_after_last_sentence(sample);
    add_text(&writing.tale, "%s%s", PROMPT, sample);
    ntx_free(sample);
    ntx_destroy(model);
    return writing;
}
