#include "trace.h"

#include "../support/batches.h"
#include "../support/catalog.h"
#include "../support/scoring.h"

/* ---- From a prompt to one sequence ---- */

static void make_sequence(Trace *trace, int time) {
    trace->time = time;
    trace->tokens = zeroed((size_t)time, sizeof *trace->tokens);
    trace->targets = zeroed((size_t)time, sizeof *trace->targets);
    trace->losses = zeroed((size_t)time, sizeof *trace->losses);
}

static void need_length(size_t length, int least, int most) {
    if (length < (size_t)least) quit(WRONG_CALL, "the prompt is empty; give --prompt some text");
    if (length > (size_t)most)
        quit(WRONG_CALL, "the prompt has %.0f characters, and the model's context has room for %d",
             (double)length, most);
}

/* Each character predicts the next, and the last one nothing. */
static void read_as_text(Trace *trace, const ntx_config *config, const ntx_text *prompt) {
    need_length(prompt->length, 1, config->context);
    make_sequence(trace, (int)prompt->length);
    for (int i = 0; i < trace->time; i++) {
        trace->tokens[i] = prompt->tokens[i];
        trace->targets[i] = i + 1 < trace->time ? prompt->tokens[i + 1] : -1;
    }
}

/* As in training, the newline both starts the line and ends it. */
static void read_as_line(Trace *trace, const ntx_config *config, const ntx_text *prompt) {
    const int32_t newline = token_of(config, '\n');
    size_t length = prompt->length;
    if (length > 0 && prompt->tokens[length - 1] == newline) length--;
    need_length(length, 0, config->context - 1);
    make_sequence(trace, (int)length + 1);
    trace->tokens[0] = newline;
    trace->targets[length] = newline;
    for (size_t i = 0; i < length; i++) {
        if (prompt->tokens[i] == newline)
            quit(WRONG_CALL, "the model reads one line at a time, and the prompt has several");
        trace->tokens[i + 1] = prompt->tokens[i];
        trace->targets[i] = prompt->tokens[i];
    }
}

/* The architecture makes an example as in training, from a whole window. */
static void read_as_example(Trace *trace, const ntx_config *config, const ntx_text *prompt) {
    const size_t size = (size_t)config->context + 1;
    need_length(prompt->length, 1, config->context + 1);
    if (prompt->length < size)
        notice("%s makes its examples from %d characters, so the prompt is repeated", config->arch,
               config->context + 1);
    int32_t *window = zeroed(size, sizeof *window);
    for (size_t i = 0; i < size; i++) window[i] = prompt->tokens[i % prompt->length];
    make_sequence(trace, config->context);
    trace->source = zeroed(size, sizeof *trace->source);
    arch_named(config->arch)
        ->example(config, window, 0, trace->tokens, trace->targets, trace->source);
    free(window);
}

/* ---- The forward pass ---- */

typedef struct {
    char text[128]; /* "blocks.0.attn.weights" */
} Name;

/* The library numbers a name that comes again: "blocks.0.attn.weights.2". */
static Name without_number(const char *name) {
    Name bare = {""};
    append(bare.text, sizeof bare.text, "%s", name);
    char *dot = strrchr(bare.text, '.');
    if (dot && !dot[1 + strspn(dot + 1, "0123456789")]) *dot = 0;
    return bare;
}

/* Whether the name's last part is this word */
static int is_called(const char *name, const char *word) {
    const Name bare = without_number(name);
    const char *dot = strrchr(bare.text, '.');
    return same(dot ? dot + 1 : bare.text, word);
}

/* Whether it ends in "blocks.LAYER.NAME" */
static int is_sublayer(const char *name) {
    const Name bare = without_number(name);
    const char *blocks = strstr(bare.text, "blocks.");
    const char *dot = blocks ? strchr(blocks + strlen("blocks."), '.') : NULL;
    return dot && !strchr(dot + 1, '.');
}

static int is_stream(const ntx_model *model, const char *name) {
    if (ntx_param_named(model, without_number(name).text)) return 0;
    return is_sublayer(name) || is_called(name, "embed") || is_called(name, "final") ||
           is_called(name, "stream");
}

/* A placement may watch "weights" of its own, which need not lie between 0 and 1. */
static int is_attention(const Activation *x) {
    if (!is_called(x->name, "weights")) return 0;
    if (x->heads > 1) return 1;
    for (int i = 0; i < x->rows * x->cols; i++)
        if (x->value[i] < 0 || x->value[i] > 1) return 0;
    return 1;
}

/* ntx_sublayer names both the stream after it, and the branch that it ran. */
static int has_branch(const ntx_model *model, const char *name) {
    Name branch = without_number(name);
    append(branch.text, sizeof branch.text, ".branch");
    for (int i = 0; ntx_activation_name(model, i); i++)
        if (same(ntx_activation_name(model, i), branch.text)) return 1;
    return 0;
}

/* Whatever the library does not name by itself */
static int is_watched(const ntx_model *model, const Activation *x) {
    const char *name = x->name;
    const ntx_param *param = ntx_param_named(model, name);
    if (!param) param = ntx_param_named(model, without_number(name).text);
    if (x->is_attention || (param && param->rows == x->rows && param->cols == x->cols)) return 0;
    if (is_called(name, "embed") || is_called(name, "final") || same(name, "logits")) return 0;
    return !is_called(name, "branch") && !has_branch(model, name);
}

static void copy_activation(Trace *trace, ntx_model *model, const char *name) {
    ntx_activation found;
    ntx_error error;
    if (!ntx_read_activation(model, name, 0, &found, &error)) quit(FAILURE, "%s", error.message);
    const size_t size = (size_t)found.heads * (size_t)found.rows * (size_t)found.cols;
    Activation copy = {.name = name, .heads = found.heads, .rows = found.rows, .cols = found.cols};
    copy.value = zeroed(size, sizeof *copy.value);
    memcpy(copy.value, found.value, size * sizeof *copy.value);
    copy.is_attention = is_attention(&copy);
    copy.is_stream = is_stream(model, name);
    copy.is_watched = is_watched(model, &copy);
    trace->activations = grown(trace->activations, trace->count, sizeof copy);
    trace->activations[trace->count++] = copy;
}

static void run_forward(Trace *trace, ntx_model *model) {
    const int vocab = ntx_about(model).config->vocab;
    const ntx_batch batch = {.tokens = trace->tokens,
                             .sequences = 1,
                             .time = trace->time,
                             .source = trace->source ? trace->source : trace->tokens,
                             .source_time = trace->time};
    ntx_error error;
    if (!ntx_forward(model, &batch, 0, NULL, &error)) quit(FAILURE, "%s", error.message);
    for (int i = 0; i < trace->time; i++) {
        const ntx_real *logits = ntx_logits(model, 0) + (size_t)i * (size_t)vocab;
        const int32_t target = trace->targets[i];
        trace->losses[i] = target < 0 ? (double)NAN : cross_entropy(logits, vocab, target);
    }
    for (int i = 0; ntx_activation_name(model, i); i++)
        copy_activation(trace, model, ntx_activation_name(model, i));
}

Trace trace_prompt(ntx_model *model, const char *prompt) {
    const ntx_config *config = ntx_about(model).config;
    ntx_error error;
    ntx_text *text = ntx_parse_text(prompt, strlen(prompt), config, &error);
    if (!text) quit(FAILURE, "the prompt: %s", error.message);
    Trace trace = {.model = model};
    if (makes_examples(config)) read_as_example(&trace, config, text);
    else if (reads_lines(model)) read_as_line(&trace, config, text);
    else read_as_text(&trace, config, text);
    ntx_free(text);
    run_forward(&trace, model);
    return trace;
}

void free_trace(Trace *trace) {
    for (int i = 0; i < trace->count; i++) free(trace->activations[i].value);
    free(trace->activations);
    free(trace->tokens);
    free(trace->targets);
    free(trace->source);
    free(trace->losses);
}

/* ---- Measures ---- */

double mean_loss(const Trace *trace) {
    double sum = 0;
    int count = 0;
    for (int i = 0; i < trace->time; i++) {
        if (trace->targets[i] < 0) continue;
        sum += trace->losses[i];
        count++;
    }
    return count ? sum / count : (double)NAN;
}

const Activation *stream_before(const Trace *trace, int index) {
    if (is_called(trace->activations[index].name, "embed")) return NULL;
    for (int i = index - 1; i >= 0; i--)
        if (trace->activations[i].is_stream) return &trace->activations[i];
    return NULL;
}

static double dot_at(const Activation *x, const Activation *y, int row) {
    double sum = 0;
    for (int i = row * x->cols; i < (row + 1) * x->cols; i++)
        sum += (double)x->value[i] * (double)y->value[i];
    return sum;
}

double length_at(const Activation *x, int row) {
    return sqrt(dot_at(x, x, row));
}

double largest_at(const Activation *x, int row) {
    double largest = 0;
    for (int i = row * x->cols; i < (row + 1) * x->cols; i++)
        largest = fmax(largest, fabs((double)x->value[i]));
    return largest;
}

/* A row of zeros counts as not turned, as in ntx_probe. */
double angle_between(const Activation *x, const Activation *y) {
    if (x->rows != y->rows || x->cols != y->cols) return (double)NAN;
    double radians = 0;
    for (int row = 0; row < x->rows; row++) {
        const double lengths = length_at(x, row) * length_at(y, row);
        if (lengths > 0) radians += acos(fmax(-1, fmin(1, dot_at(x, y, row) / lengths)));
    }
    return radians / x->rows * 180 / acos(-1.0);
}
