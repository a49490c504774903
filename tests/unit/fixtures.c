/* Tiny models, batches and comparisons. check.h says what each is for. */
#include "check.h"

/* A test cannot go on without its fixture. */
static void must(int succeeded) {
    if (succeeded) return;
    printf("FAIL  a fixture: %s  [%s]\n", error.message, situation);
    exit(1);
}

/* ---- Models ---- */

ntx_config config_in(const ntx_catalog *catalog, const char *placement, const char *settings) {
    static const int32_t chars[] = {'\n', ' ',  'a',    'b',    'c',    'd',
                                    'e',  0xE9, 0x4E2D, 0xDCFF, 0x1F600};
    ntx_config c = ntx_defaults(placement, catalog);
    snprintf(situation, sizeof situation, "%s %s", placement, settings);
    must(ntx_set(&c, "vocab=11 context=7 layers=2 heads=2 width=12 ff=10", &error));
    must(ntx_set(&c, "batch=3 steps=20 warmup=2 lr=0.01", &error));
    must(ntx_set(&c, settings, &error));
    c.chars = c.vocab == COUNT(chars) ? chars : NULL;
    return c;
}

ntx_config tiny_config(const char *placement, const char *settings) {
    return config_in(&zoo_catalog, placement, settings);
}

ntx_model *model_from(ntx_config config) {
    ntx_model *model = ntx_create(&config, &error);
    must(model != NULL);
    return model;
}

ntx_model *tiny(const char *placement, const char *settings) {
    return model_from(tiny_config(placement, settings));
}

ntx_model *reloaded(const ntx_model *model, int what) {
    size_t size = 0;
    void *bytes = ntx_save_memory(model, what, &size, &error);
    must(bytes != NULL);
    ntx_model *copy = ntx_load_memory(bytes, size, what, ntx_about(model).config->catalog, &error);
    must(copy != NULL);
    ntx_free(bytes);
    return copy;
}

int reconfigure(ntx_model *model, const char *settings) {
    ntx_config c = *ntx_about(model).config;
    must(ntx_set(&c, settings, &error));
    return ntx_configure(model, &c, &error);
}

void stir(const ntx_model *model) {
    for (int index = 0; ntx_param_at(model, index); index++) {
        const ntx_param *p = ntx_param_at(model, index);
        if (!p->trained) continue;
        const double reach = *p->role ? 2 / sqrt(p->cols) : 0.4;
        for (int i = 0; i < size_of(p); i++) {
            const double shift = reach * (ntx_random((uint64_t)index, (uint64_t)i) - 0.5);
            p->value[i] = (float)(p->value[i] + shift); /* a checkpoint holds floats */
        }
    }
}

void change_weights(const ntx_model *model, const char *part, double factor, double shift) {
    int found = 0;
    for (int index = 0; ntx_param_at(model, index); index++) {
        const ntx_param *p = ntx_param_at(model, index);
        if (!strstr(p->name, part)) continue;
        for (int i = 0; i < size_of(p); i++) p->value[i] = (ntx_real)(factor * p->value[i] + shift);
        found = 1;
    }
    CHECK(found);
}

void copy_what_fits(const ntx_model *to, const ntx_model *from) {
    for (int i = 0; ntx_param_at(from, i); i++) {
        const ntx_param *source = ntx_param_at(from, i);
        const ntx_param *target = ntx_param_named(to, source->name);
        if (target && size_of(target) == size_of(source))
            memcpy(target->value, source->value, (size_t)size_of(target) * sizeof(ntx_real));
    }
}

/* ---- A model that is one function ---- */

static ntx_function *function;

static ntx_tensor function_network(ntx_block *b) {
    const ntx_config *c = b->config;
    ntx_tensor tokens = ntx_lookup(ntx_constant(b, "any", c->vocab, 1, NULL), NTX_TOKENS);
    return function(b, ntx_by_position(ntx_matrix(b, "x", c->context, c->vocab), tokens));
}

ntx_config function_config(ntx_function *f, int rows, int cols, const char *settings) {
    static const ntx_arch arch = {.name = "function", .network = function_network};
    static const ntx_arch *const archs[] = {&arch, NULL};
    static const ntx_catalog catalog = {.archs = archs};
    ntx_config c = config_in(&catalog, "pre", "arch=function heads=1 pos=none");
    c.chars = NULL;
    c.context = rows;
    c.vocab = cols;
    c.width = cols;
    snprintf(situation, sizeof situation, "[%d, %d] %s", rows, cols, settings);
    must(ntx_set(&c, settings, &error));
    function = f;
    return c;
}

ntx_model *function_model(ntx_function *f, int rows, int cols, const char *settings) {
    return model_from(function_config(f, rows, cols, settings));
}

ntx_tensor itself(ntx_block *b, ntx_tensor x) {
    (void)b;
    return x;
}

const ntx_real *apply_to(ntx_model *model, const double *x, int target, double *loss) {
    const ntx_param *p = param_of(model, "x.weight");
    int32_t tokens[MOST_TOKENS] = {0};
    int32_t targets[MOST_TOKENS];
    const ntx_batch batch = {.tokens = tokens, .targets = targets, .sequences = 1, .time = p->rows};
    for (int i = 0; i < size_of(p); i++) p->value[i] = (ntx_real)x[i];
    for (int i = 0; i < p->rows; i++) targets[i] = target;

    const double measured = backpropagate(model, &batch);
    if (loss) *loss = measured;
    return ntx_logits(model, 0);
}

/* ---- Data and steps ---- */

const int32_t *patterned_text(void) {
    static int32_t text[TEXT_LENGTH];
    for (int i = 0; i < TEXT_LENGTH; i++)
        text[i] = i % 2 ? i % 5 : 5 + (int32_t)(6 * ntx_random(0, (uint64_t)i));
    return text;
}

ntx_batch random_batch(const ntx_model *model, uint64_t seed) {
    static int32_t ids[3][MOST_TOKENS];
    const ntx_config *c = ntx_about(model).config;
    must(c->batch * c->context <= MOST_TOKENS);
    for (int i = 0; i < 3 * MOST_TOKENS; i++)
        ids[i % 3][i / 3] = (int32_t)(ntx_random(seed, (uint64_t)i) * c->vocab);
    return (ntx_batch){.tokens = ids[0],
                       .targets = ids[1],
                       .sequences = c->batch,
                       .time = c->context,
                       .source = ids[2],
                       .source_time = c->context};
}

double backpropagate(ntx_model *model, const ntx_batch *batch) {
    ntx_stats stats = {0};
    must(ntx_forward(model, batch, 1, &stats, &error));
    must(ntx_backward(model, &error));
    return stats.loss;
}

ntx_stats train_steps(ntx_model *model, int steps) {
    const int32_t *text = patterned_text();
    ntx_stats stats = {0};
    for (int i = 0; i < steps; i++) must(ntx_train(model, text, TEXT_LENGTH, &stats, &error));
    return stats;
}

void ignore_report(void *user, const char *place, const char *quantity, double value) {
    (void)user;
    (void)place;
    (void)quantity;
    (void)value;
}

/* ---- Looking and comparing ---- */

const ntx_param *param_of(const ntx_model *model, const char *name) {
    const ntx_param *p = ntx_param_named(model, name);
    if (!p) snprintf(error.message, sizeof error.message, "there is no %s", name);
    must(p != NULL);
    return p;
}

ntx_real *values_of(const ntx_model *model, const char *name) {
    return param_of(model, name)->value;
}

int size_of(const ntx_param *p) {
    return p->rows * p->cols;
}

int choices_of(const ntx_catalog *catalog, const char *key) {
    int count = 0;
    while (ntx_list(catalog, key, count).name) count++;
    return count;
}

int is(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

double rms_of(const ntx_real *x, int n) {
    double squares = 0;
    for (int i = 0; i < n; i++) squares += (double)x[i] * x[i];
    return sqrt(squares / n);
}

int all_finite(const ntx_real *x, int n) {
    for (int i = 0; i < n; i++)
        if (!isfinite(x[i])) return 0;
    return 1;
}

double largest_gap(const ntx_real *a, const ntx_real *b, int n) {
    if (!all_finite(a, n) || !all_finite(b, n)) return 1e300;
    double gap = 0;
    for (int i = 0; i < n; i++) gap = fmax(gap, fabs((double)a[i] - b[i]));
    return gap;
}

double weight_gap(const ntx_model *a, const ntx_model *b) {
    double gap = 0;
    for (int i = 0; ntx_param_at(a, i); i++) {
        const ntx_param *p = ntx_param_at(a, i);
        gap = fmax(gap, largest_gap(p->value, values_of(b, p->name), size_of(p)));
    }
    return gap;
}

double gradient_gap(const ntx_model *a, const ntx_model *b) {
    double gap = 0;
    for (int i = 0; ntx_param_at(a, i); i++) {
        const ntx_param *p = ntx_param_at(a, i);
        if (!p->trained) continue;
        gap = fmax(gap, largest_gap(p->grad, param_of(b, p->name)->grad, size_of(p)));
    }
    return gap;
}

int make_differentiable(const ntx_model *model) {
    for (int i = 0; ntx_param_at(model, i); i++) {
        const ntx_param *p = ntx_param_at(model, i);
        if (strstr(p->name, ".psi")) return 0;
        if (strstr(p->name, ".gpas")) p->value[0] = 0;
    }
    return 1;
}

static void keep_worst(void *user, const char *name, const char *quantity, double value) {
    double *worst = user;
    *worst = fmax(*worst, value);
    CHECK(!isnan(value));
    (void)name;
    (void)quantity;
}

double gradient_error_on(ntx_model *model, const ntx_batch *batch) {
    double worst = -1;
    must(ntx_check_gradients(model, batch, keep_worst, &worst, &error));
    must(worst >= 0);
    return worst;
}

double worst_gradient_error(ntx_model *model) {
    const ntx_batch batch = random_batch(model, 3);
    return gradient_error_on(model, &batch);
}

/* ---- Checkpoints as bytes ---- */

size_t header_size(const uint8_t *image) {
    return image[0] + 256U * image[1];
}

const uint8_t *edited_image(const ntx_model *model, const char *old_text, const char *new_text,
                            size_t *size) {
    static uint8_t copy[40000];
    size_t saved = 0;
    uint8_t *image = ntx_save_memory(model, NTX_WEIGHTS, &saved, &error);
    must(image && saved + strlen(new_text) < sizeof copy);
    const size_t header = header_size(image);
    char *json = memcpy(calloc(header + 1, 1), image + 8, header);
    const char *at = strstr(json, old_text);
    snprintf(error.message, sizeof error.message, "the header has no %s", old_text);
    must(at != NULL);

    memset(copy, 0, sizeof copy);
    const size_t length = (size_t)sprintf((char *)copy + 8, "%.*s%s%s", (int)(at - json), json,
                                          new_text, at + strlen(old_text));
    copy[0] = (uint8_t)length;
    copy[1] = (uint8_t)(length >> 8);
    memcpy(copy + 8 + length, image + 8 + header, saved - 8 - header);
    *size = saved - header + length;
    error.message[0] = 0;
    free(json);
    ntx_free(image);
    return copy;
}

ntx_model *load_edited(const ntx_model *model, const char *old_text, const char *new_text) {
    size_t size = 0;
    const uint8_t *image = edited_image(model, old_text, new_text, &size);
    return ntx_load_memory(image, size, NTX_TRAINING, ntx_about(model).config->catalog, &error);
}
