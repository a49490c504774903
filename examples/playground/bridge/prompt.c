/* What a model does with a prompt. */
#include "bridge.h"

#include "json.h"
#include "path.h"

enum { MOST_TOKENS = 48 }; /* more would not be legible on a map of attention */

enum { CANDIDATES = 12 }; /* for the next character */

typedef struct {
    int32_t tokens[MOST_TOKENS]; /* the end of the prompt */
    int count;                   /* how many */
    int is_cut;                  /* there were more before them */
} Prompt;

static void add_token(Prompt *prompt, int32_t token, int most) {
    if (prompt->count == most) {
        prompt->count--;
        memmove(prompt->tokens, prompt->tokens + 1, (size_t)prompt->count * sizeof token);
        prompt->is_cut = 1;
    }
    prompt->tokens[prompt->count++] = token;
}

/* Leaves out the characters that the model lacks, and lists them. A line starts from a newline, as
   does an empty prompt, and sampling does the same. */
static Prompt read_prompt(const ntx_model *model, const char *typed) {
    const ntx_config *c = ntx_about(model).config;
    const int most = c->context < MOST_TOKENS ? c->context : MOST_TOKENS;
    const int32_t start = token_of(c, '\n') < 0 ? 0 : token_of(c, '\n');
    ntx_error error;
    ntx_text *text = ntx_parse_text(typed, strlen(typed), NULL, &error);
    if (!text) quit(FAILURE, "%s", error.message);

    Prompt prompt = {0};
    if (reads_lines(model)) add_token(&prompt, start, most);
    for (size_t i = 0; i < text->length; i++) {
        const int32_t token = token_of(c, text->chars[text->tokens[i]]);
        if (token >= 0) add_token(&prompt, token, most);
    }
    if (!prompt.count) add_token(&prompt, start, most);

    begin_list("unknown");
    for (int i = 0; i < text->vocab; i++)
        if (token_of(c, text->chars[i]) < 0) put_character(NULL, text->chars[i]);
    end_list();
    ntx_free(text);
    return prompt;
}

/* The likeliest characters, each with its share of the softmax */
static void put_prediction(const ntx_config *c, const ntx_real *logits) {
    double *weights = zeroed((size_t)c->vocab, sizeof *weights);
    double top = (double)logits[0];
    for (int i = 1; i < c->vocab; i++) top = fmax(top, (double)logits[i]);
    double sum = 0;
    for (int i = 0; i < c->vocab; i++) {
        weights[i] = exp((double)logits[i] - top);
        sum += weights[i];
    }

    begin_list("next");
    for (int rank = 0; rank < CANDIDATES && rank < c->vocab && is_finite(sum); rank++) {
        int best = 0;
        for (int i = 1; i < c->vocab; i++)
            if (weights[i] > weights[best]) best = i;
        begin_object(NULL);
        put_character("character", c->chars[best]);
        put_number("probability", weights[best] / sum);
        end_object();
        weights[best] = -1; /* so that the next rank passes over it */
    }
    end_list();
    free(weights);
}

static ntx_activation activation_named(ntx_model *model, const char *name) {
    ntx_activation activation;
    ntx_error error;
    if (!ntx_read_activation(model, name, 0, &activation, &error))
        quit(FAILURE, "%s", error.message);
    return activation;
}

/* [layer][head][query * count + key], in thousandths */
static void put_attention(ntx_model *model, int count) {
    begin_list("attention");
    for (int i = 0; ntx_activation_name(model, i); i++) {
        const char *name = ntx_activation_name(model, i);
        if (!ends_with(name, ".weights")) continue;
        const ntx_activation weights = activation_named(model, name);
        if (weights.rows != count || weights.cols != count) continue;
        begin_list(NULL);
        for (int head = 0; head < weights.heads; head++) {
            const ntx_real *map = weights.value + head * count * count;
            begin_list(NULL);
            for (int j = 0; j < count * count; j++) put_number(NULL, round(1000 * (double)map[j]));
            end_list();
        }
        end_list();
    }
    end_list();
}

/* Of the last token, from the embedding through every sublayer */
static void put_states(ntx_model *model) {
    const int width = ntx_about(model).config->width;
    double *states = NULL;
    int count = 0;
    for (int i = 0; ntx_activation_name(model, i); i++) {
        const char *name = ntx_activation_name(model, i);
        if (!same(name, "embed") && !is_sublayer(name)) continue;
        const ntx_activation stream = activation_named(model, name);
        if (stream.cols != width) continue;
        const ntx_real *last = stream.value + (stream.rows - 1) * width;
        states = grown(states, count, (size_t)width * sizeof *states);
        for (int j = 0; j < width; j++) states[count * width + j] = (double)last[j];
        count++;
    }
    if (count) put_path(states, count, width);
    free(states);
}

void bridge_look(const char *prompt) {
    ntx_model *model = the_run.model;
    const ntx_config *c = ntx_about(model).config;
    begin_object(NULL);
    const Prompt read = read_prompt(model, prompt);
    const ntx_batch batch = {.tokens = read.tokens, .sequences = 1, .time = read.count};
    ntx_error error;
    if (!ntx_forward(model, &batch, 0, NULL, &error)) quit(FAILURE, "%s", error.message);

    begin_list("characters");
    for (int i = 0; i < read.count; i++) put_character(NULL, c->chars[read.tokens[i]]);
    end_list();
    put_truth("isCut", read.is_cut);
    put_truth("onSphere", ntx_find_placement(c->catalog, c->placement)->norm_at & NTX_ON_SPHERE);
    put_prediction(c, ntx_logits(model, 0) + (read.count - 1) * c->vocab);
    put_attention(model, read.count);
    put_states(model);
    end_object();
}
