#include "task.h"

#include "../../programs/support/catalog.h"
#include "../../programs/support/machine.h"
#include "../../programs/support/models.h"
#include "../../programs/support/outputs.h"
#include "halving.h"

enum { MOST_ENTRIES = 300 };

static char norm_help[128];

/* The first RECORDED_FLAGS of these are saved with a model, as a task's own flags are. */
enum { RECORDED_FLAGS = 2 };

static Flag task_flags[] = {
    {"norm", "rms", norm_help, 0},
    {"eval_every", "0", "steps between held-out losses; 0 is four in a run", 0},
    {"out", NULL, "the checkpoint, or 'none'; by default a new PROGRAM[-N].safetensors", 0},
    {"save_every", "500", "steps between checkpoints; 0 is only at the end", 0},
    {"resume", NULL, "go on from this checkpoint, and by default save to it", 0},
    {"score", NULL, "score this checkpoint as it is, and write nothing", 0},
    {"code", NULL, "print a checksum of this program's code, by which papers knows its runs", 1},
    {0}};

/* ---- Settings ---- */

/* Whether one of the words of a list such as "none rms" or "lr=0.1 steps=9" is, or sets, `name` */
static int has_word(const char *words, const char *name) {
    for (const char *at = words; *at; at += strspn(at, " ")) {
        if (strcspn(at, " =") == strlen(name) && strncmp(at, name, strlen(name)) == 0) return 1;
        at += strcspn(at, " ");
    }
    return 0;
}

static ntx_catalog catalog_with(const ntx_arch *const *own) {
    static const ntx_arch *archs[MOST_ENTRIES + 1];
    static const ntx_schedule *schedules[MOST_ENTRIES + 1] = {&halving_schedule};
    for (int i = 0; catalog()->schedules[i]; i++) schedules[i + 1] = catalog()->schedules[i];

    const ntx_arch *const *const lists[] = {own, catalog()->archs};
    int count = 0;
    for (int i = 0; i < COUNT(lists); i++) {
        for (const ntx_arch *const *arch = lists[i]; arch && *arch && count < MOST_ENTRIES; arch++)
            archs[count++] = *arch;
    }
    ntx_catalog all = *catalog();
    all.archs = archs;
    all.schedules = schedules;
    return all;
}

static void set_settings(ntx_config *config, const char *settings) {
    ntx_error error;
    if (!ntx_set(config, settings, &error)) quit(FAILURE, "%s", error.message);
}

static void set_norm(ntx_config *config, const Task *task) {
    const char *norm = flag_text(&task->command, "norm");
    if (!has_word(task->norms, norm))
        quit(WRONG_CALL, "--norm cannot be '%s'; the choices are: %s", norm, task->norms);
    if (!same(norm, "none") && !same(norm, "weight")) {
        apply_setting(config, "norm", norm);
        return;
    }
    const char *placement = setting_value(&task->command.settings, "placement");
    if (placement && !same(placement, "none"))
        quit(WRONG_CALL, "--norm %s leaves no norm for --placement %s to place", norm, placement);
    apply_setting(config, "placement", "none");
    if (same(norm, "weight")) apply_setting(config, "weight_norm", "1");
}

ntx_config task_config(const Task *task) {
    if (task->saved) return *ntx_about(task->saved).config;
    const Settings *given = &task->command.settings;
    const char *placement = setting_value(given, "placement");
    const char *arch = setting_value(given, "arch");
    const char *optimizer = setting_value(given, "optimizer");
    ntx_config config = ntx_defaults(placement, &task->catalog);
    set_settings(&config, task->defaults);
    set_settings(&config, defaults_of(&task->catalog, "arch", arch ? arch : config.arch));
    set_settings(&config, defaults_of(&task->catalog, "optimizer", optimizer));
    apply_settings(&config, given);
    set_norm(&config, task);
    return config;
}

/* ---- A saved model ---- */

/* Counts through the flags that a checkpoint records. NULL past the end. */
static Flag *recorded_flag(const Task *task, int index) {
    if (index < RECORDED_FLAGS) return &task_flags[index];
    Flag *own = task->flags ? &task->flags[index - RECORDED_FLAGS] : NULL;
    return own && own->name ? own : NULL;
}

/* A flag that is not given again has the value that it had. */
static void restore_flags(const Task *task) {
    static char values[MOST_SETTINGS][256]; /* a model's own copies last only until it changes */
    const Settings *given = &task->command.given;
    const char *norm = ntx_metadata(task->saved, "norm");
    if (setting_value(given, "norm") && !same(setting_value(given, "norm"), norm))
        quit(WRONG_CALL, "--norm cannot be changed in a saved model");
    for (int i = 0; recorded_flag(task, i); i++) {
        Flag *flag = recorded_flag(task, i);
        const char *value = ntx_metadata(task->saved, flag->name);
        if (!value || setting_value(given, flag->name)) continue;
        append(values[i], sizeof values[i], "%s", value);
        flag->value = values[i];
    }
}

/* The name of the task is read apart from the model, whose architecture may be another task's. */
static void load_saved(Task *task) {
    const char *path = task->saved_path;
    char mark[64] = "";
    append(mark, sizeof mark, "\"text.task\":\"%s\"", task->name);
    const Kind own = {"", CHECKPOINT_FILE.begins, mark};
    if (is_of_kind(path, &CHECKPOINT_FILE) && !is_of_kind(path, &own))
        quit(FAILURE, "%s was not saved by %s", path, task->name);

    ntx_error error;
    task->saved = ntx_load(path, NTX_TRAINING, &task->catalog, &error);
    if (!task->saved) quit(FAILURE, "%s", error.message);
    restore_flags(task);
    adjust_model(task->saved, &task->command.settings);
}

static void open_saved(Task *task) {
    const Command *command = &task->command;
    const char *scored = flag_text(command, "score");
    const char *resumed = flag_text(command, "resume");
    const char *out = flag_text(command, "out");
    if (scored && (resumed || (out && !same(out, "none"))))
        quit(WRONG_CALL, "--score neither trains nor saves, so it takes no --resume or --out");
    if (scored) {
        append(task->saved_path, sizeof task->saved_path, "%s", scored);
    } else if (resumed) {
        const int steps = setting_value(&command->settings, "steps") ? task_config(task).steps : 0;
        checkpoint_to_resume(task->saved_path, resumed, steps);
    }
    if (scored || resumed) load_saved(task);
}

/* ---- The command line ---- */

/* For the help alone: the settings that matter to this task, as flags with its defaults */
static Flag *settings_as_flags(const Task *task) {
    static Flag flags[MOST_SETTINGS + 1];
    static char values[MOST_SETTINGS][256];
    const ntx_config config = task_config(task);
    const char *of_arch = defaults_of(&task->catalog, "arch", config.arch);
    int count = 0;
    for (int i = 0; ntx_list(&task->catalog, NULL, i).name && count < MOST_SETTINGS; i++) {
        const ntx_entry setting = ntx_list(&task->catalog, NULL, i);
        const char *key = setting.name;
        const int matters = has_word("seed steps lr threads", key) || ntx_declared(&config, key) ||
                            has_word(task->defaults, key) || has_word(of_arch, key);
        if (!matters || same(key, "norm")) continue;
        ntx_get(&config, key, values[count]);
        flags[count] = (Flag){key, values[count], setting.equation, 0};
        count++;
    }
    return flags;
}

static int asks_for_help(int argc, char **argv) {
    for (int i = 1; i < argc && !same(argv[i], "--"); i++)
        if (same(argv[i], "--help") || same(argv[i], "-h")) return 1;
    return 0;
}

void read_task(Task *task, int argc, char **argv) {
    static char usage[4096];
    usable_cores();
    append(norm_help, sizeof norm_help, "one of: %s", task->norms);
    append(usage, sizeof usage,
           "%s\n\nEvery setting that `train --help` lists is a flag here too. The last lines are:\n"
           "    steps=N train_loss=X val_loss=X ms_per_step=X\n    score=X control=X",
           task->usage);
    task->catalog = catalog_with(task->archs);

    Command *command = &task->command;
    command->usage = usage;
    command->flags = task->flags;
    command->shared_flags[0] = task_flags;
    command->catalog = &task->catalog;
    if (asks_for_help(argc, argv)) command->shared_flags[1] = settings_as_flags(task);
    else command->takes_settings = 1;
    read_command(command, argc, argv);
    if (flag_text(command, "code")) {
        puts(task->code);
        exit(finish(0));
    }
    expect_files(command, task->files);
    open_saved(task);
    flag_count(command, "eval_every", 0);
    flag_count(command, "save_every", 0);
}

void refuse_settings(const Task *task, const char *keys) {
    const Settings *given = &task->command.settings;
    for (int i = 0; i < given->count; i++)
        if (has_word(keys, given->at[i].key))
            quit(WRONG_CALL, "--%s cannot be given: the task's data decide it", given->at[i].key);
}

/* ---- The model ---- */

static void need_room(const ntx_config *config) {
    double bytes = 0;
    ntx_error error;
    if (!ntx_measure(config, &bytes, &error)) /* which names the bytes if it is too large */
        quit(strstr(error.message, " bytes") ? FAILURE : WRONG_CALL, "%s", error.message);
    need_memory(bytes);
}

static ntx_model *reserved_model(const ntx_config *config) {
    ntx_error error;
    need_room(config);
    ntx_model *model = ntx_create(config, &error);
    if (!model || !ntx_reserve(model, &error)) quit(FAILURE, "%s", error.message);
    return model;
}

ntx_model *create_model(ntx_config config, const Batches *batches) {
    const zoo_needs *needs = needs_of(config.arch);
    if (!needs->fit) return reserved_model(&config);
    double *counts = zeroed((size_t)config.vocab, sizeof *counts);
    for (int number = 0; number < 100; number++) {
        const ntx_batch batch = batches->training(batches->data, number);
        for (int i = 0; i < batch.sequences; i++) {
            for (int t = 0; t < batch.lengths[i]; t++) counts[batch.tokens[i * batch.time + t]]++;
            for (int t = 0; t < batch.source_lengths[i]; t++)
                counts[batch.source[i * batch.source_time + t]]++;
        }
    }
    for (int i = 1; i <= needs->extra_tokens; i++) counts[config.vocab - i] = 0; /* not text */
    needs->fit(&config, counts);
    ntx_model *model = reserved_model(&config);
    needs->prepare(model, counts);
    free(counts);
    return model;
}

static void put_metadata(ntx_model *model, const char *key, const char *text) {
    ntx_error error;
    if (!ntx_set_metadata(model, key, text, &error)) quit(FAILURE, "%s", error.message);
}

ntx_model *task_model(const Task *task, ntx_config config, const Batches *batches) {
    ntx_model *model = task->saved;
    if (!model) {
        model = create_model(config, batches);
    } else if (same(note_of(model).text, note_for(task->fingerprint).text)) {
        need_room(ntx_about(model).config);
    } else {
        quit(FAILURE, "%s was trained on other data; give it the same again", task->saved_path);
    }
    put_metadata(model, "task", task->name);
    for (int i = 0; recorded_flag(task, i); i++)
        put_metadata(model, recorded_flag(task, i)->name, recorded_flag(task, i)->value);
    return model;
}
