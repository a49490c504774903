#include "generation.h"

#include "catalog.h"

/* ---- One sample ---- */

/* Keeps as many of the last bytes drawn as the stop text has. */
typedef struct {
    const char *stop; /* "" for none */
    char *last;       /* [strlen(stop)], at first all NULs */
} Watch;

static int has_stopped(Watch *watch, const char *bytes, size_t size) {
    const size_t length = strlen(watch->stop);
    if (!length) return 0;
    for (size_t i = 0; i < size; i++) {
        memmove(watch->last, watch->last + 1, length - 1);
        watch->last[length - 1] = bytes[i];
    }
    return memcmp(watch->last, watch->stop, length) == 0;
}

static int fill_blanks(ntx_model *model, Request *request, ntx_error *error) {
    const zoo_needs *needs = needs_of(ntx_about(model).config->arch);
    size_t size = 0;
    char *text = needs->fill(model, request->prompt, &request->sampler, &size, error);
    if (!text) return 0;
    const char *stop = request->stop ? strstr(text, request->stop) : NULL;
    if (stop) size = (size_t)(stop - text) + strlen(request->stop);
    request->write(request->user, text, size);
    free(text);
    return 1;
}

/* A model that is reading one sample */
typedef struct {
    ntx_model *model; /* that reads */
    size_t fed;       /* tokens so far */
} Reader;

/* A model of lines was trained on windows that start afresh every `context` tokens of a line, so it
   reads a long line in just those. On a running text, the library keeps the context's last half. */
static int feed(Reader *reader, const int32_t *tokens, size_t count, ntx_error *error) {
    ntx_model *model = reader->model;
    const size_t context = (size_t)ntx_about(model).config->context;
    if (!reads_lines(model)) return !count || ntx_feed(model, tokens, count, error);
    for (size_t i = 0; i < count; i++) {
        if (reader->fed++ % context == 0 && !ntx_restart(model, NULL, 0, error)) return 0;
        if (!ntx_feed(model, tokens + i, 1, error)) return 0;
    }
    return 1;
}

/* A line starts from its start token, the newline. So does an empty prompt, if there is one. */
static int feed_prompt(Reader *reader, const char *prompt, ntx_error *error) {
    ntx_model *model = reader->model;
    const ntx_config *c = ntx_about(model).config;
    const int32_t newline = token_of(c, '\n');
    const int32_t start = newline < 0 ? 0 : newline;
    ntx_text *text = ntx_parse_text(prompt, strlen(prompt), c, error);
    int fine = text && ntx_restart(model, NULL, 0, error);
    if (fine && (reads_lines(model) || !text->length)) fine = feed(reader, &start, 1, error);
    if (fine) fine = feed(reader, text->tokens, text->length, error);
    const int would_be_blank = fine && reads_lines(model) && !text->length && c->vocab > 1;
    if (would_be_blank) fine = ntx_forbid(model, &start, 1, error);
    ntx_free(text);
    return fine;
}

static int draw_characters(Reader *reader, Request *request, Watch *watch, ntx_error *error) {
    ntx_model *model = reader->model;
    const int32_t *chars = ntx_about(model).config->chars;
    const int lines = reads_lines(model);
    for (int i = 0; i < request->length; i++) {
        int32_t token = 0;
        char bytes[5];
        if (!ntx_draw(model, &request->sampler, &token, error)) return 0;
        if (lines && chars[token] == '\n') break;
        const size_t size = (size_t)ntx_spell(chars[token], bytes);
        request->write(request->user, bytes, size);
        if (has_stopped(watch, bytes, size)) break;
        if (!feed(reader, &token, 1, error)) return 0;
    }
    if (lines) request->write(request->user, "\n", 1);
    return 1;
}

int write_sample(ntx_model *model, Request *request, ntx_error *error) {
    if (needs_of(ntx_about(model).config->arch)->fill) return fill_blanks(model, request, error);
    Reader reader = {.model = model};
    if (!feed_prompt(&reader, request->prompt, error)) return 0;
    request->write(request->user, request->prompt, strlen(request->prompt));
    const char *stop = request->stop ? request->stop : "";
    Watch watch = {stop, zeroed(strlen(stop), 1)};
    const int fine = draw_characters(&reader, request, &watch, error);
    free(watch.last);
    return fine;
}

void collect(void *buffer, const char *bytes, size_t size) {
    add_bytes(buffer, bytes, size);
}

/* ---- A sample to show ---- */

enum { SHOWN_LENGTH = 240, SHOWN_LINES = 10, BLANKED_LENGTH = 48 };

/* The text's beginning, with three of every sixteen characters blank */
static void blank_out(char *prompt, const ntx_text *text, const ntx_config *c) {
    for (int i = 0; i < BLANKED_LENGTH && i < c->context; i++) {
        const int blank = i % 16 >= 6 && i % 16 < 9;
        prompt +=
            ntx_spell(blank ? needs_of(c->arch)->blank : text->chars[text->tokens[i]], prompt);
    }
}

char *show_sample(ntx_model *model, const Corpus *corpus, size_t *size) {
    const ntx_config *c = ntx_about(model).config;
    const int lines = reads_lines(model);
    char prompt[4 * BLANKED_LENGTH + 1] = "";
    const double longest_line = fmax(c->context, (double)corpus->longest_line);
    Buffer all = {0};
    Request request = {.prompt = prompt,
                       .length = lines ? (int)fmin(longest_line, SHOWN_LENGTH) : SHOWN_LENGTH,
                       .sampler = {.temperature = 0.8, .seed = c->seed},
                       .write = collect,
                       .user = &all};
    if (needs_of(c->arch)->fill) {
        blank_out(prompt, corpus->text, c);
        add_text(&all, "%s\n-->\n", prompt);
    }
    for (int i = 0; i < (lines ? SHOWN_LINES : 1) && all.length < 2 * SHOWN_LENGTH; i++) {
        ntx_error error;
        if (write_sample(model, &request, &error)) continue;
        free(all.text);
        return NULL;
    }
    if (lines && all.text) all.text[--all.length] = 0; /* as a running text, without a newline */
    *size = all.length;
    return all.text;
}
