#include "corpus.h"

#include "files.h"
#include "split.h"

/* ---- The vocabulary ---- */

/* Turns the text's code points into tokens: those of a model, or with NULL the text's own. */
static void tokenize(Corpus *corpus, const ntx_config *known) {
    ntx_text *text = corpus->text;
    const size_t most = text->length < CODE_POINTS ? text->length : CODE_POINTS;
    free(text->chars);
    text->chars = zeroed(known ? (size_t)known->vocab : most, sizeof *text->chars);
    ntx_error error;
    if (!ntx_tokenize(text, known, &error))
        quit(FAILURE, "%s: %s%s", corpus->path, error.message,
             known ? "; train --init adds new characters" : "");
}

void adopt_vocabulary(Corpus *corpus, const ntx_config *known) {
    ntx_text *text = corpus->text;
    for (size_t i = 0; i < text->length; i++) text->tokens[i] = text->chars[text->tokens[i]];
    tokenize(corpus, known);
}

static double entropy_of(const ntx_text *text) {
    size_t *counts = zeroed((size_t)text->vocab, sizeof *counts);
    for (size_t i = 0; i < text->length; i++) counts[text->tokens[i]]++;
    double entropy = 0;
    for (int token = 0; token < text->vocab; token++) {
        const double share = (double)counts[token] / (double)text->length;
        if (counts[token]) entropy -= share * log(share);
    }
    free(counts);
    return entropy;
}

/* ---- Loading ---- */

static char *name_for(const DataOptions *options) {
    const char *first = name_of_input(options->paths[0]);
    const size_t room = strlen(first) + 32;
    char *name = zeroed(room, 1);
    append(name, room, "%s", first);
    if (options->path_count > 1) append(name, room, " and %d more", options->path_count - 1);
    return name;
}

/* Every text but that of --val, which a pattern such as *.txt may have taken in as well */
static Characters read_texts(const DataOptions *options) {
    const char **paths = zeroed((size_t)options->path_count, sizeof *paths);
    int count = 0;
    for (int i = 0; i < options->path_count; i++) {
        const char *path = options->paths[i];
        const int is_val = options->val && same_file(path, options->val);
        const int is_all_there_is = count == 0 && i == options->path_count - 1;
        if (is_val && is_all_there_is) notice("%s is both trained on and validated on", path);
        else if (is_val) notice("%s is for validation, so it is not trained on", path);
        if (!is_val || is_all_there_is) paths[count++] = path;
    }
    const Characters texts = read_characters(paths, count, &options->reading);
    free((void *)paths);
    return texts;
}

/* Appends the text of --val, and returns where it begins. */
static size_t add_val_file(Characters *text, const DataOptions *options) {
    const int lines = options->reading.lines;
    const size_t start = lines ? text->length - 1 : text->length;
    Characters val = read_characters(&options->val, 1, &options->reading);
    if (val.length < 2)
        quit(FAILURE, "%s has %s to validate on", options->val,
             lines ? "no lines" : "fewer than 2 characters");
    join_characters(text, &val, lines);
    return start;
}

static void find_lines(Corpus *corpus) {
    corpus->starts = line_starts(corpus->storage.at, corpus->storage.length, &corpus->lines);
    corpus->windows = zeroed(1, sizeof *corpus->windows);
    for (size_t i = 0; i < corpus->lines; i++) {
        const size_t length = corpus->starts[i + 1] - corpus->starts[i];
        if (length > corpus->longest_line) corpus->longest_line = length;
        corpus->train_lines += corpus->starts[i] < corpus->val_start;
    }
}

Corpus load_corpus(const DataOptions *options) {
    const Reading *reading = &options->reading;
    Corpus corpus = {.options = *options, .path = name_for(options)};
    Characters *all = &corpus.storage;
    *all = read_texts(options);
    const Split split =
        options->val ? split_at(add_val_file(all, options), all, options) : hold_out(all, options);
    corpus.val_start = split.val_start;
    corpus.fingerprint = split.fingerprint;
    if (reading->lines) find_lines(&corpus);

    corpus.text = zeroed(1, sizeof *corpus.text);
    corpus.text->tokens = all->at;
    corpus.text->length = all->length;
    tokenize(&corpus, reading->unknown == ADD_UNKNOWN ? NULL : reading->known);
    corpus.entropy = entropy_of(corpus.text);
    return corpus;
}

Corpus read_data(const Command *command) {
    const DataOptions options = data_options(command, 0, NULL);
    return load_corpus(&options);
}

static void free_windows(Windows *windows) {
    while (windows) {
        Windows *next = windows->next;
        free(windows->starts);
        free(windows);
        windows = next;
    }
}

void free_corpus(Corpus *corpus) {
    if (corpus->text) free(corpus->text->chars);
    free(corpus->text);
    free(corpus->starts);
    free_windows(corpus->windows);
    free(corpus->path);
    free_characters(&corpus->storage);
    *corpus = (Corpus){0};
}

double memory_of_corpus(const Corpus *corpus) {
    return (double)corpus->text->length * sizeof *corpus->text->tokens +
           (double)corpus->lines * sizeof *corpus->starts;
}

/* ---- Its parts ---- */

static Part lines_from(const Corpus *corpus, size_t first, size_t end) {
    if (first == end) return (Part){0};
    return (Part){corpus->text->tokens, corpus->starts[end] + 1, corpus->starts + first,
                  end - first};
}

static int is_split(const Corpus *corpus, int context) {
    const size_t rest = corpus->text->length - corpus->val_start;
    return corpus->options.val || (corpus->val_start > (size_t)context && rest > (size_t)context);
}

Part whole_part(const Corpus *corpus) {
    if (corpus->starts) return lines_from(corpus, 0, corpus->lines);
    return (Part){.tokens = corpus->text->tokens, .length = corpus->text->length};
}

Part training_part(const Corpus *corpus, int context) {
    if (corpus->starts) return lines_from(corpus, 0, corpus->train_lines);
    if (!is_split(corpus, context)) return whole_part(corpus);
    return (Part){.tokens = corpus->text->tokens, .length = corpus->val_start};
}

Part validation_part(const Corpus *corpus, int context) {
    if (corpus->starts) return lines_from(corpus, corpus->train_lines, corpus->lines);
    if (!is_split(corpus, context)) return (Part){0};
    return (Part){.tokens = corpus->text->tokens + corpus->val_start,
                  .length = corpus->text->length - corpus->val_start};
}

/* ---- Is it enough, and is it the right data? ---- */

static const char too_repetitive[] =
    "equal lines stay on one side of the split, and each line here has too many copies to be held "
    "out for validation; give a list to validate on with --val";

void need_training(const Corpus *corpus, int context) {
    const Part part = training_part(corpus, context);
    if (corpus->starts && !part.lines) quit(FAILURE, "%s has no lines but blanks", corpus->path);
    if (!corpus->starts && part.length <= (size_t)context)
        quit(FAILURE, "%s has %.0f characters; context %d needs at least %d", corpus->path,
             (double)part.length, context, context + 1);
}

/* In characters, or in lines */
static double least_to_split(const Corpus *corpus, int context) {
    const double fraction = corpus->options.val_fraction;
    if (corpus->starts) return 2;
    return fmax(floor(context / fraction + 1e-6) + 1, ceil((context + 1) / (1 - fraction)));
}

void need_validation(const Corpus *corpus, int context) {
    if (validation_part(corpus, context).length) {
        need_training(corpus, context);
        return;
    }
    if (corpus->options.val_fraction == 0)
        quit(WRONG_CALL, "--val_fraction 0 leaves nothing to validate on");
    if (corpus->starts && corpus->lines < 2)
        quit(FAILURE, "%s has %.0f lines; a validation split needs at least 2", corpus->path,
             (double)corpus->lines);
    if (corpus->starts) quit(FAILURE, "%s: %s", corpus->path, too_repetitive);
    quit(FAILURE, "%s has %.0f characters; a validation split at context %d needs at least %.0f",
         corpus->path, (double)corpus->text->length, context, least_to_split(corpus, context));
}

void need_data_of_run(const Corpus *corpus, const ntx_model *model, const char *path,
                      const char *advice) {
    const DataOptions *options = &corpus->options;
    if (!options->trained_on || options->trained_on == corpus->fingerprint) return;
    if (had_val_file(model) && !options->val)
        quit(FAILURE, "%s was validated on a text of its own; give that --val again", path);
    quit(FAILURE, "%s was trained on a different text than %s%s%s; %s", path, corpus->path,
         options->path_count > 1 ? ", or on these files in another order" : "",
         options->has_split_flags ? ", or with other --lines or validation flags" : "", advice);
}

/* ---- Notices ---- */

static void notice_lines_on_both_sides(const Corpus *corpus) {
    const LineSet trained = line_set(corpus->text->tokens, corpus->starts, corpus->train_lines);
    size_t shared = 0;
    for (size_t i = corpus->train_lines; i < corpus->lines; i++)
        shared += first_copy_of(&trained, i) != NO_LINE;
    free(trained.slots);
    if (shared)
        notice("%.0f of the %.0f lines for validation are also trained on, so the validation loss "
               "is too low. %s",
               (double)shared, (double)(corpus->lines - corpus->train_lines),
               corpus->options.val ? "They are in the file of --val and in the others too"
                                   : "The checkpoint is of release 1.1, and keeps its split");
}

void notice_split(const Corpus *corpus, int context) {
    const Part val = validation_part(corpus, context);
    const int is_new_split = !corpus->options.val && !corpus->options.trained_on;
    if (val.lines && !is_new_split) notice_lines_on_both_sides(corpus);
    if (val.length || corpus->options.val_fraction == 0) return;
    if (corpus->lines > 1) notice("all of the list is trained on: %s", too_repetitive);
    else
        notice("the text is too short for a validation split (that needs %.0f %s), so all of it "
               "is trained on",
               least_to_split(corpus, context), corpus->starts ? "lines" : "characters");
}

void notice_long_lines(const Corpus *corpus, int context) {
    size_t count = 0;
    for (size_t i = 0; i < corpus->lines; i++)
        count += corpus->starts[i + 1] - corpus->starts[i] > (size_t)context;
    if (count)
        notice("%.0f of %.0f lines, with their end token, are longer than the context of %d, so "
               "the model reads them in pieces, each without the one before; --context %.0f holds "
               "them all",
               (double)count, (double)corpus->lines, context, (double)corpus->longest_line);
}
