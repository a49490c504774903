/* Holds a lesson that is written by hand to the library. From the library's weights it must get the
   library's loss and gradients, and from the library's gradients its new weights.

   Link it with transformer.c or ngpt.c, and run it from the project's root. With an argument, it
   runs the lesson itself instead. */
#include "lesson.h"
#include "normtx.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 3 };

static ntx_error error;
static int compared; /* arrays so far */
static int wrong;    /* of those */

static void require(int succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static size_t size_of(const ntx_param *p) {
    return (size_t)p->rows * (size_t)p->cols;
}

/* Where the lesson keeps a parameter. It must have every one of the library's. */
static size_t offset_of(const lesson *l, const ntx_param *p) {
    const int in_block = strncmp(p->name, "blocks.", 7) == 0;
    const int layer = in_block ? (int)strtol(p->name + 7, NULL, 10) : 0;
    for (const lesson_array *array = l->arrays; array->name; array++) {
        char name[64];
        snprintf(name, sizeof name, array->name, layer);
        if (strcmp(name, p->name) == 0) return array->offset + (size_t)layer * array->stride;
    }
    fprintf(stderr, "the lesson has no %s\n", p->name);
    exit(1);
}

/* Each entry must agree to `tolerance` times the largest. An array of zeros would prove nothing. */
static void compare(const char *what, const char *name, const float *got, const float *want,
                    size_t size, double tolerance) {
    double largest = 0;
    for (size_t i = 0; i < size; i++) largest = fmax(largest, fabsf(want[i]));
    compared++;
    for (size_t i = 0; i < size; i++) {
        if (fabsf(got[i] - want[i]) < tolerance * largest) continue;
        printf("%s of %s[%zu]: %g, not %g\n", what, name, i, got[i], want[i]);
        wrong++;
        return;
    }
}

/* Gains and scales must start as the library's do. Then each gets a value of its own, and every
   fifth a minus sign, so that no mistake can hide behind a gain of 1 or a positive alpha. */
static void compare_and_stir_vectors(const lesson *l, ntx_model *model) {
    const ntx_param *p;
    for (int n = 0; (p = ntx_param_at(model, n)); n++) {
        if (p->role[0]) continue;
        compare("first value", p->name, l->weights + offset_of(l, p), p->value, size_of(p), 1e-6);
        for (size_t i = 0; i < size_of(p); i++)
            p->value[i] *= (float)(0.5 + ntx_random((uint64_t)n, i)) * (i % 5 ? 1.0f : -1.0f);
    }
}

static void compare_passes(const lesson *l, ntx_model *model, const ntx_batch *batch) {
    const ntx_param *p;
    for (int n = 0; (p = ntx_param_at(model, n)); n++) {
        memcpy(l->weights + offset_of(l, p), p->value, size_of(p) * sizeof(float));
        memset(l->gradients + offset_of(l, p), 0, size_of(p) * sizeof(float));
    }

    ntx_stats stats;
    require(ntx_forward(model, batch, 1, &stats, &error));
    require(ntx_backward(model, &error));
    double sum = 0;
    for (int at = 0; at < batch->sequences * batch->time; at += batch->time)
        sum += lesson_pass(batch->tokens + at, batch->targets + at);

    const float got = (float)(sum / batch->sequences);
    const float want = (float)stats.loss;
    compare("value", "loss", &got, &want, 1, 1e-5);
    for (int n = 0; (p = ntx_param_at(model, n)); n++)
        compare("gradient", p->name, l->gradients + offset_of(l, p), p->grad, size_of(p), 1e-4);
}

/* Adam magnifies the rounding in a gradient near 0, so both sides update from the same one. It is
   made long in every other step, to be clipped there. */
static void compare_updates(const lesson *l, ntx_model *model, int step) {
    const ntx_param *p;
    for (int n = 0; (p = ntx_param_at(model, n)); n++) {
        for (size_t i = 0; i < size_of(p); i++) p->grad[i] *= step % 2 ? 100.0f : 0.1f;
        memcpy(l->gradients + offset_of(l, p), p->grad, size_of(p) * sizeof(float));
    }

    require(ntx_update(model, ntx_about(model).lr, NULL, &error));
    lesson_update(step);
    for (int n = 0; (p = ntx_param_at(model, n)); n++)
        compare("new value", p->name, l->weights + offset_of(l, p), p->value, size_of(p), 2e-6);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) return lesson_main();

    ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
    require(text != NULL);
    const lesson l = lesson_start(text->vocab);
    ntx_config config = ntx_defaults(l.placement, NULL);
    require(ntx_set(&config, l.settings, &error));
    config.vocab = text->vocab;
    ntx_model *model = ntx_create(&config, &error);
    require(model != NULL);

    compare_and_stir_vectors(&l, model);
    for (int step = 0; step < STEPS; step++) {
        const int32_t *tokens = text->tokens + step * config.batch * config.context;
        const ntx_batch batch = {.tokens = tokens,
                                 .targets = tokens + 1,
                                 .sequences = config.batch,
                                 .time = config.context};
        compare_passes(&l, model, &batch);
        compare_updates(&l, model, step);
    }

    printf("%s: %d of %d arrays differ\n", l.placement, wrong, compared);
    ntx_destroy(model);
    ntx_free(text);
    return wrong > 0;
}
