#include "start.h"

#include "models.h"
#include "saving.h"
#include "settings.h"

enum { VALUE_ROOM = 256 }; /* what ntx_get writes */

/* ---- Anew ---- */

static void check_vocab_flag(const Command *command, const ntx_config *config, int vocab) {
    if (setting_value(&command->settings, "vocab") && config->vocab != vocab)
        quit(WRONG_CALL, "vocab comes from the text, which has %d characters, not %d", vocab,
             config->vocab);
}

static ntx_model *start_anew(const Command *command, Corpus *corpus) {
    const ntx_config config = config_from(&command->settings, catalog());
    check_config(&config);
    *corpus = read_data(command);
    check_vocab_flag(command, &config, corpus->text->vocab);
    check_run(&config, corpus, 1);
    return new_model(config, corpus);
}

/* ---- Settings that come from a checkpoint ---- */

/* What a new run of this placement and architecture would have under this optimizer */
static ntx_config fresh_config(const ntx_config *config, const char *optimizer) {
    const Settings choices = {
        {{"placement", config->placement}, {"arch", config->arch}, {"optimizer", optimizer}}, 3};
    return config_from(&choices, catalog());
}

/* Whether settings such as "lr=0.03 beta2=0.99" have this one */
static int mentions(const char *settings, const char *key) {
    for (const char *at = strstr(settings, key); at; at = strstr(at + 1, key))
        if ((at == settings || at[-1] == ' ') && at[strlen(key)] == '=') return 1;
    return 0;
}

/* A checkpoint's settings under the flags. The rates that suited one optimizer do not suit
   another, so those, and whatever else either one suggests, start as in a new run. */
static ntx_config inherited_config(const ntx_config *saved, const Settings *flags) {
    ntx_config config = *saved;
    const char *optimizer = setting_value(flags, "optimizer");
    if (optimizer && !same(optimizer, saved->optimizer)) {
        const ntx_config fresh = fresh_config(saved, optimizer);
        const char *before = defaults_of(catalog(), "optimizer", saved->optimizer);
        const char *after = defaults_of(catalog(), "optimizer", optimizer);
        config.lr = fresh.lr;
        config.final_lr = fresh.final_lr;
        for (int i = 0; ntx_list(catalog(), NULL, i).name; i++) {
            const char *key = ntx_list(catalog(), NULL, i).name;
            char value[VALUE_ROOM];
            if ((mentions(before, key) || mentions(after, key)) && ntx_get(&fresh, key, value))
                apply_setting(&config, key, value);
        }
    }
    apply_settings(&config, flags);
    return config;
}

static void configure(ntx_model *model, const ntx_config *config) {
    ntx_error error;
    if (!ntx_configure(model, config, &error)) quit(WRONG_CALL, "%s", error.message);
}

/* The data as the checkpoint read its own, unless flags say otherwise, in its own characters */
static Corpus read_data_for(const Command *command, const ntx_model *model) {
    DataOptions options = data_options(command, 0, model);
    options.reading.unknown = ADD_UNKNOWN;
    return load_corpus(&options);
}

/* ---- Resuming ---- */

static ntx_model *resume(const Command *command, const char *path, Corpus *corpus) {
    ntx_model *model = open_model(path, NTX_TRAINING);
    if (saved_run(path).step < 0)
        quit(WRONG_CALL,
             "%s has only weights, without the optimizer's state, so it cannot be resumed; to "
             "start a new run from its weights, use --init",
             path);
    const ntx_info before = ntx_about(model);
    const ntx_config config = inherited_config(before.config, &command->settings);
    configure(model, &config);
    *corpus = read_data_for(command, model);
    need_data_of_run(corpus, model, path, "to start from its weights, use --init");
    need_training(corpus, config.context);
    adopt_vocabulary(corpus, &config);
    remember_data(model, &corpus->options);
    check_run(&config, corpus, 1);

    ntx_error error;
    if (!ntx_reserve(model, &error)) quit(FAILURE, "%s", error.message);
    const double lr = ntx_about(model).lr;
    if (before.step && lr != before.lr)
        notice("the new schedule moves the rate at step %d from %.3g to %.3g", before.step + 1,
               before.lr, lr);
    return model;
}

/* ---- From a checkpoint's weights ---- */

/* Whether a model that exists can take another value of this setting */
static int can_change(ntx_model *model, const char *key, const char *value) {
    const ntx_config saved = *ntx_about(model).config;
    ntx_config trial = saved;
    char word[2 * VALUE_ROOM] = "";
    append(word, sizeof word, "%s=%s", key, value);
    const int can = ntx_set(&trial, word, NULL) && ntx_configure(model, &trial, NULL);
    configure(model, &saved);
    return can;
}

/* Names the training settings that no flag gave and that a new run would not have. */
static void notice_inherited(ntx_model *old, const ntx_config *config, const Command *command,
                             const Corpus *corpus) {
    const ntx_config fresh = fresh_config(config, config->optimizer);
    char list[2048] = "";
    for (int i = 0; ntx_list(catalog(), NULL, i).name; i++) {
        const char *key = ntx_list(catalog(), NULL, i).name;
        if (!has_setting(config, key)) continue;
        char now[VALUE_ROOM] = "";
        char then[VALUE_ROOM] = "";
        char usual[VALUE_ROOM] = "";
        ntx_get(config, key, now);
        ntx_get(ntx_about(old).config, key, then);
        ntx_get(&fresh, key, usual);
        if (same(key, "note") || setting_value(&command->settings, key) || !same(now, then))
            continue;
        const int for_training = same(key, "dropout") || can_change(old, key, usual);
        if (same(key, "optimizer") || (!same(now, usual) && for_training))
            append(list, sizeof list, " --%s %s", key, now);
    }
    const DataOptions *data = &corpus->options;
    if (data->reading.lines && !setting_value(&command->given, "lines"))
        append(list, sizeof list, " --lines 1");
    if (!data->val && data->shuffle != data->reading.lines && !flag_text(command, "shuffle"))
        append(list, sizeof list, " --shuffle %d", data->shuffle);
    if (!data->val && data->val_fraction != flag_number(command, "val_fraction", 0, 1))
        append(list, sizeof list, " --val_fraction %g", data->val_fraction);
    if (*list) notice("these training settings are inherited from it:%s", list);
}

/* Both vocabularies in one, for free */
static int32_t *merged_chars(const ntx_config *old, const ntx_text *text, int *count) {
    int32_t *all = zeroed((size_t)old->vocab + (size_t)text->vocab, sizeof *all);
    int i = 0;
    int j = 0;
    for (*count = 0; i < old->vocab || j < text->vocab; ++*count) {
        const int32_t a = i < old->vocab ? old->chars[i] : INT32_MAX;
        const int32_t b = j < text->vocab ? text->chars[j] : INT32_MAX;
        all[*count] = a < b ? a : b;
        if (a <= b) i++;
        if (b <= a) j++;
    }
    return all;
}

/* A parameter may have grown by a row, or a column, for each new character, and in no other way. */
static void copy_parameter(const ntx_param *to, const ntx_param *from, const ntx_config *now,
                           const ntx_config *old) {
    const int more_rows = to->rows != from->rows;
    const int more_cols = to->cols != from->cols;
    if ((more_rows && (from->rows != old->vocab || to->rows != now->vocab)) ||
        (more_cols && (from->cols != old->vocab || to->cols != now->vocab)))
        quit(WRONG_CALL,
             "context is %d in this model and cannot become %d: the shape of %s, "
             "[%d, %d], would be [%d, %d]",
             old->context, now->context, from->name, from->rows, from->cols, to->rows, to->cols);
    for (int i = 0; i < from->rows; i++) {
        const int row = more_rows ? token_of(now, old->chars[i]) : i;
        for (int j = 0; j < from->cols; j++) {
            const int col = more_cols ? token_of(now, old->chars[j]) : j;
            to->value[row * to->cols + col] = from->value[i * from->cols + j];
        }
    }
}

static void inherit_weights(ntx_model *to, const ntx_model *from) {
    for (int i = 0; ntx_param_at(from, i); i++) {
        const ntx_param *source = ntx_param_at(from, i);
        const ntx_param *target = ntx_param_named(to, source->name);
        if (!target) quit(WRONG_CALL, "with these settings the model has no %s", source->name);
        copy_parameter(target, source, ntx_about(to).config, ntx_about(from).config);
    }
}

/* Of the model's own settings, only dropout and the context may change: they need no weights. */
static void check_same_model(ntx_model *old, const ntx_config *config) {
    const ntx_config saved = *ntx_about(old).config;
    ntx_config rest = *config;
    rest.dropout = saved.dropout;
    rest.context = saved.context;
    configure(old, &rest);
    configure(old, &saved);
}

static ntx_model *start_from(const Command *command, const char *path, Corpus *corpus) {
    ntx_model *old = open_model(path, NTX_WEIGHTS);
    const ntx_config *was = ntx_about(old).config;
    ntx_config config = inherited_config(was, &command->settings);
    check_same_model(old, &config);
    *corpus = read_data_for(command, old);
    need_training(corpus, config.context);

    int32_t *chars = merged_chars(was, corpus->text, &config.vocab);
    config.chars = chars;
    adopt_vocabulary(corpus, &config);
    check_run(&config, corpus, 1);
    ntx_model *model = new_model(config, corpus);
    inherit_weights(model, old);

    notice("starting from the weights of %s, with a new optimizer and schedule; %d new characters "
           "join its vocabulary of %d, with fresh embeddings",
           path, config.vocab - was->vocab, was->vocab);
    notice_inherited(old, &config, command, corpus);
    corpus->options.reading.known = ntx_about(model).config;
    free(chars);
    ntx_destroy(old);
    return model;
}

ntx_model *start_training(const Command *command, Corpus *corpus, char resumed[PATH_ROOM]) {
    const char *asked = flag_text(command, "resume");
    const char *init = flag_text(command, "init");
    if (asked && init) quit(WRONG_CALL, "--resume and --init exclude each other");
    data_options(command, 0, NULL); /* a wrong call is refused before any file is read */
    resumed[0] = 0;
    if (!asked) return init ? start_from(command, init, corpus) : start_anew(command, corpus);

    const char *steps = setting_value(&command->settings, "steps");
    ntx_config given = ntx_defaults(NULL, NULL);
    if (steps) apply_setting(&given, "steps", steps);
    checkpoint_to_resume(resumed, asked, steps ? given.steps : 0);
    return resume(command, resumed, corpus);
}
