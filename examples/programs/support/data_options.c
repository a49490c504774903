#include "data_options.h"

Flag data_flags[] = {
    {"val", NULL, "validate on all of this text, and train on all of the others", 0},
    {"val_fraction", "0.1", "the share of the text to validate on; 0 is none", 0},
    {"shuffle", NULL, "1 takes it from all over the text, as for lines; 0 from its end", 0},
    {"lines", "0", "1 makes each line one example, as in a list of names", 0},
    {"force_text", "0", "1 reads even a file that does not look like text", 0},
    {0}};

/* NULL if there is no model, or it has no such key */
static const char *remembered(const ntx_model *model, const char *key) {
    return model ? ntx_metadata(model, key) : NULL;
}

static void remember(ntx_model *model, const char *key, const char *text) {
    ntx_error error;
    if (!ntx_set_metadata(model, key, text, &error)) quit(FAILURE, "%s", error.message);
}

/* Only what is not usual is saved, so that absence means the default. */
void remember_data(ntx_model *model, const DataOptions *options) {
    const int lines = options->reading.lines;
    char fraction[32] = "";
    append(fraction, sizeof fraction, "%.17g", options->val_fraction);
    remember(model, "lines", lines ? "1" : NULL);
    remember(model, "val", options->val ? "1" : NULL);
    remember(model, "val_fraction", options->val_fraction != USUAL_FRACTION ? fraction : NULL);
    remember(model, "shuffle", options->shuffle == lines ? NULL : options->shuffle ? "1" : "0");
}

int reads_lines(const ntx_model *model) {
    return same(remembered(model, "lines"), "1");
}

int had_val_file(const ntx_model *model) {
    return same(remembered(model, "val"), "1");
}

static double fraction_of(const Command *command, const ntx_model *model) {
    const char *saved = remembered(model, "val_fraction");
    double fraction = saved ? strtod(saved, NULL) : USUAL_FRACTION;
    if (setting_value(&command->given, "val_fraction"))
        fraction = flag_number(command, "val_fraction", 0, 0.999);
    if (!is_finite(fraction) || fraction < 0 || fraction >= 1)
        quit(FAILURE, "the checkpoint's val_fraction, '%s', is not a share", saved ? saved : "");
    return fraction;
}

/* train begins a checkpoint's note with it. */
static uint64_t recorded_fingerprint(const ntx_model *model) {
    const char *note = model ? ntx_about(model).config->note : "";
    return strncmp(note, "text=", 5) == 0 ? strtoull(note + 5, NULL, 16) : 0;
}

DataOptions data_options(const Command *command, int first, const ntx_model *model) {
    DataOptions options = {.paths = (const char *const *)command->files + first,
                           .path_count = command->file_count - first,
                           .val = flag_text(command, "val"),
                           .val_fraction = fraction_of(command, model),
                           .trained_on = recorded_fingerprint(model)};
    options.reading.lines = flag_switch(command, "lines", reads_lines(model));
    options.reading.force_text = flag_switch(command, "force_text", 0);
    options.reading.known = model ? ntx_about(model).config : NULL;
    const char *saved = remembered(model, "shuffle");
    options.shuffle =
        flag_switch(command, "shuffle", saved ? same(saved, "1") : options.reading.lines);
    for (const Flag *flag = data_flags; flag->name; flag++)
        if (!same(flag->name, "force_text") && setting_value(&command->given, flag->name))
            options.has_split_flags = 1;

    const int splits =
        setting_value(&command->given, "val_fraction") || flag_switch(command, "shuffle", 0);
    if (options.val && splits)
        quit(WRONG_CALL, "--val is all of the validation, so --val_fraction and --shuffle have "
                         "nothing to split");
    expect_files_from(command, first + 1);
    return options;
}

int unknown_flag(const Command *command) {
    const char *value = flag_text(command, "unknown");
    if (!same(value, "refuse") && !same(value, "skip"))
        quit(WRONG_CALL, "--unknown must be refuse or skip, not '%s'", value);
    return same(value, "skip") ? SKIP_UNKNOWN : REFUSE_UNKNOWN;
}
