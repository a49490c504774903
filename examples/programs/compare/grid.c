#include "grid.h"

#include "../support/catalog.h"
#include "../support/settings.h"

Run *cell_at(const Grid *grid, int variant, int rate) {
    return grid->runs + (variant * grid->rates + rate) * grid->seeds;
}

const char *label_of(const Grid *grid, int variant) {
    return grid->labels[variant].text;
}

int same_method(const Grid *grid, int variant, int other) {
    return same(grid->labels[variant].method, grid->labels[other].method);
}

int same_budget(const Grid *grid, int variant, int other) {
    return same(grid->labels[variant].budget, grid->labels[other].budget);
}

const Axis *axis_named(const Grid *grid, const char *key) {
    for (int i = 0; i < grid->axis_count; i++)
        if (same(grid->axes[i].key, key)) return &grid->axes[i];
    return NULL;
}

int is_compared(const Axis *axis) {
    return axis->count > 1 && !same(axis->key, "lr") && !same(axis->key, "seed");
}

/* ---- Lists ---- */

/* A value as it was typed, and as the library spells it */
typedef struct {
    const char *typed; /* "1e2" */
    char plain[256];   /* "100" */
} Spelling;

static int by_plain_spelling(const void *a, const void *b) {
    return strcmp(((const Spelling *)a)->plain, ((const Spelling *)b)->plain);
}

/* The one place where a list's values are compared. Each goes into the library and comes back, so
   that 1, 01 and 1.0 are one value, and two seeds that no double tells apart are two. */
static void refuse_repeats(const Axis *axis) {
    Spelling *all = zeroed((size_t)axis->count, sizeof *all);
    ntx_config config = ntx_defaults(NULL, catalog());
    for (int i = 0; i < axis->count; i++) {
        all[i].typed = axis->values[i];
        apply_setting(&config, axis->key, axis->values[i]);
        ntx_get(&config, axis->key, all[i].plain);
        if (same(all[i].plain, "-0")) strcpy(all[i].plain, "0");
    }
    qsort(all, (size_t)axis->count, sizeof *all, by_plain_spelling);
    for (int i = 1; i < axis->count; i++) {
        if (!same(all[i - 1].plain, all[i].plain)) continue;
        quit(WRONG_CALL, "--%s lists one value twice, as '%s' and '%s'", axis->key,
             all[i - 1].typed, all[i].typed);
    }
    free(all);
}

static int by_number(const void *a, const void *b) {
    const double x = strtod(*(char *const *)a, NULL);
    const double y = strtod(*(char *const *)b, NULL);
    return (x > y) - (x < y);
}

/* A comma may have spaces after it. */
static Axis axis_of(Setting setting) {
    const size_t room = strlen(setting.value) + 1;
    Axis axis = {setting.key, zeroed(room, 1), zeroed(room, sizeof(char *)), 0};
    memcpy(axis.words, setting.value, room);
    axis.values[axis.count++] = axis.words;
    for (char *comma = strchr(axis.words, ','); comma; comma = strchr(comma + 1, ',')) {
        *comma = 0;
        axis.values[axis.count++] = comma + 1 + strspn(comma + 1, " ");
    }
    if (axis.count > 1) refuse_repeats(&axis);
    if (same(axis.key, "lr"))
        qsort((void *)axis.values, (size_t)axis.count, sizeof(char *), by_number);
    return axis;
}

/* ---- Variants ---- */

/* Combination `index` of the compared lists, the last of which changes fastest. Fills in which
   value each axis takes. */
static void choose_values(const Grid *grid, int index, int choices[MOST_SETTINGS]) {
    for (int i = grid->axis_count - 1; i >= 0; i--) {
        const int count = is_compared(&grid->axes[i]) ? grid->axes[i].count : 1;
        choices[i] = index % count;
        index /= count;
    }
}

/* The settings that placements, norms and the like declare come last, as the others decide which
   of them apply. */
static ntx_config config_of(const Grid *grid, const int *choices) {
    Settings common = {0};
    for (int i = 0; i < grid->axis_count; i++) {
        const Axis *axis = &grid->axes[i];
        if (!is_own_setting(axis->key)) put_setting(&common, axis->key, axis->values[choices[i]]);
    }
    ntx_config config = config_from(&common, catalog());
    for (int i = 0; i < grid->axis_count; i++) {
        const Axis *axis = &grid->axes[i];
        if (is_own_setting(axis->key) && has_setting(&config, axis->key))
            apply_setting(&config, axis->key, axis->values[choices[i]]);
    }
    return config;
}

/* Of the combinations that differ only in a setting that they do not have, the first stands for
   all. */
static int is_redundant(const Grid *grid, const int *choices, const ntx_config *config) {
    for (int i = 0; i < grid->axis_count; i++)
        if (choices[i] > 0 && !has_setting(config, grid->axes[i].key)) return 1;
    return 0;
}

static int is_of_budget(const char *key) {
    return same(key, "steps") || same(key, "batch") || same(key, "accumulate") ||
           same(key, "context");
}

/* Each value goes with its setting's name, unless it says enough alone. */
static void add_to_label(char *text, size_t room, const char *key, const char *value) {
    if (*text) append(text, room, " ");
    if (!same(key, "placement") && !same(key, "arch")) append(text, room, "%s=", key);
    append(text, room, "%s", value);
}

static Label label_for(const Grid *grid, const int *choices, const ntx_config *config) {
    Label label = {"", "", ""};
    for (int i = 0; i < grid->axis_count; i++) {
        const Axis *axis = &grid->axes[i];
        if (!is_compared(axis) || !has_setting(config, axis->key)) continue;
        const char *value = axis->values[choices[i]];
        char *side = is_of_budget(axis->key) ? label.budget : label.method;
        add_to_label(label.text, sizeof label.text, axis->key, value);
        add_to_label(side, sizeof label.text, axis->key, value);
    }
    if (!*label.text) append(label.text, sizeof label.text, "%s", config->placement);
    return label;
}

static void add_run(Grid *grid, const ntx_config *config) {
    grid->runs = grown(grid->runs, grid->count, sizeof *grid->runs);
    grid->runs[grid->count++] = (Run){.config = *config};
}

static void add_variant(Grid *grid, Label label, ntx_config config) {
    grid->labels = grown(grid->labels, grid->variants, sizeof *grid->labels);
    grid->labels[grid->variants++] = label;
    const Axis *rates = axis_named(grid, "lr");
    const Axis *seeds = axis_named(grid, "seed");
    const uint64_t first_seed = config.seed;
    for (int rate = 0; rate < grid->rates; rate++) {
        if (rates) apply_setting(&config, "lr", rates->values[rate]);
        for (int seed = 0; seed < grid->seeds; seed++) {
            if (seeds && seeds->count > 1) apply_setting(&config, "seed", seeds->values[seed]);
            else config.seed = first_seed + (uint64_t)seed;
            add_run(grid, &config);
        }
    }
}

static void mention_unused_settings(const Grid *grid) {
    for (int i = 0; i < grid->axis_count; i++) {
        const char *key = grid->axes[i].key;
        int is_used = 0;
        for (int variant = 0; variant < grid->variants && !is_used; variant++)
            is_used = has_setting(&cell_at(grid, variant, 0)->config, key);
        if (!is_used)
            fprintf(stderr, "notice: --%s has no effect, as none of the variants declares it\n",
                    key);
    }
}

void make_grid(Grid *grid, const Settings *settings, int seeds) {
    *grid = (Grid){.rates = 1, .seeds = seeds};
    double combinations = 1;
    for (int i = 0; i < settings->count; i++) {
        const Axis axis = axis_of(settings->at[i]);
        grid->axes[grid->axis_count++] = axis;
        if (is_compared(&axis)) combinations *= axis.count;
        if (same(axis.key, "lr")) grid->rates = axis.count;
        if (same(axis.key, "seed") && axis.count > 1) grid->seeds = axis.count;
    }
    if (combinations * grid->rates * grid->seeds > MOST_RUNS)
        quit(WRONG_CALL, "the grid has more than %d runs", MOST_RUNS);

    for (int index = 0; index < (int)combinations; index++) {
        int choices[MOST_SETTINGS] = {0};
        choose_values(grid, index, choices);
        const ntx_config config = config_of(grid, choices);
        if (!is_redundant(grid, choices, &config))
            add_variant(grid, label_for(grid, choices, &config), config);
    }
    mention_unused_settings(grid);
}

void free_grid(Grid *grid) {
    for (int i = 0; i < grid->count; i++) forget_results(&grid->runs[i]);
    for (int i = 0; i < grid->axis_count; i++) {
        free(grid->axes[i].words);
        free((void *)grid->axes[i].values);
    }
    free(grid->labels);
    free(grid->runs);
}
