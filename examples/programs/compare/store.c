#include "store.h"

#include "../support/catalog.h"
#include "../support/checksum.h"
#include "../support/outputs.h"
#include "../support/settings.h"

/* The Makefile gives this too. It is of the zoo and the EXTRA files. */
#ifndef CATALOG_CHECKSUM
#define CATALOG_CHECKSUM "its catalog"
#endif

static const Kind RUN_FILE = {"a stored run", "code=", NULL};

static char store[PATH_ROOM]; /* FOLDER/runs */

void open_store(const char *folder) {
    char trial[PATH_ROOM] = "";
    append(store, sizeof store, "%s/runs", folder);
    append(trial, sizeof trial, "%s/trial", store);
    make_folder(store);
    check_file(trial, &RUN_FILE);
}

/* ---- Recipes ---- */

/* Whether some choice is the catalog's, and so is not found without it or finds something else */
static int uses_catalog(const ntx_config *c) {
    const ntx_catalog *all = catalog();
    return ntx_find_placement(all, c->placement) != ntx_find_placement(NULL, c->placement) ||
           ntx_find_norm(all, c->norm) != ntx_find_norm(NULL, c->norm) ||
           ntx_find_arch(all, c->arch) != ntx_find_arch(NULL, c->arch) ||
           ntx_find_optimizer(all, c->optimizer) != ntx_find_optimizer(NULL, c->optimizer) ||
           ntx_find_schedule(all, c->schedule) != ntx_find_schedule(NULL, c->schedule);
}

const char *code_of(const ntx_config *config) {
    return uses_catalog(config) ? CODE_CHECKSUM "+" CATALOG_CHECKSUM : CODE_CHECKSUM;
}

static void add_hash(Buffer *out, uint64_t hash) {
    add_text(out, "%08x%08x", (unsigned)(hash >> 32), (unsigned)(hash & 0xFFFFFFFFU));
}

/* The number of threads changes no result. */
void add_recipe(Buffer *recipe, const Study *study, const ntx_config *config) {
    add_text(recipe, "code=%s data=", code_of(config));
    add_hash(recipe, study->corpus.fingerprint);
    add_text(recipe, " eval_every=%d eval_windows=%d", study->eval_every, study->eval_windows);
    for (int i = 0; setting_names()[i]; i++) {
        const char *name = setting_names()[i];
        if (same(name, "threads") || !has_setting(config, name)) continue;
        char value[256];
        ntx_get(config, name, value);
        add_text(recipe, " %s=%s", name, value);
    }
}

/* ---- Files ----
   After the recipe comes a line with the number of measurements and the sample's bytes, then a line
   of step, value, quantity and place for each measurement, then the sample. */

enum { LONGEST_SAMPLE = 1 << 20 }; /* bytes; a file that claims more is damaged */

/* For free */
static char *path_for(const char *recipe) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (const char *at = recipe; *at; at++) hash = fingerprint_with(hash, (uint8_t)*at);
    Buffer path = {0};
    add_text(&path, "%s/", store);
    add_hash(&path, hash);
    add_text(&path, ".txt");
    return path.text;
}

void save_run(const char *recipe, const Run *run) {
    const char *sample = run->sample ? run->sample : "";
    char *path = path_for(recipe);
    Draft draft;
    FILE *file = begin_file(&draft, path);
    fprintf(file, "%s\n%d %d\n", recipe, run->count, (int)strlen(sample));
    for (int i = 0; i < run->count; i++) {
        const Measurement *m = &run->measurements[i];
        fprintf(file, "%d %.17g %s %s\n", m->step, m->value, m->quantity, m->place);
    }
    fputs(sample, file);
    end_file(&draft);
    free(path);
}

static int begins_with_recipe(FILE *file, const char *recipe) {
    for (const char *at = recipe; *at; at++)
        if (fgetc(file) != (uint8_t)*at) return 0;
    return fgetc(file) == '\n';
}

static int read_measurement(Run *run, FILE *file) {
    char line[256];
    if (!fgets(line, sizeof line, file) || !ends_with(line, "\n")) return 0;
    line[strlen(line) - 1] = 0;
    char *at = line;
    const int step = (int)strtol(at, &at, 10);
    const double value = strtod(at, &at);
    if (*at != ' ') return 0;
    const char *quantity = at + 1;
    char *space = strchr(quantity, ' ');
    if (!space) return 0;
    *space = 0;
    add_measurement(run, step, space + 1, quantity, value);
    return 1;
}

/* Returns whether the file is whole. */
static int read_results(Run *run, FILE *file) {
    char line[32];
    if (!fgets(line, sizeof line, file)) return 0;
    char *at = line;
    const long measurements = strtol(at, &at, 10);
    const long bytes = strtol(at, &at, 10);
    if (bytes < 0 || bytes > LONGEST_SAMPLE) return 0;
    for (long i = 0; i < measurements; i++)
        if (!read_measurement(run, file)) return 0;
    if (bytes > 0) {
        run->sample = zeroed((size_t)bytes + 1, 1);
        if (fread(run->sample, 1, (size_t)bytes, file) != (size_t)bytes) return 0;
    }
    return is_finite(result_of(run, "diverged"));
}

void load_run(const char *recipe, Run *run) {
    char *path = path_for(recipe);
    FILE *file = open_file(path, "rb");
    free(path);
    if (!file) return;
    run->done = begins_with_recipe(file, recipe) && read_results(run, file);
    fclose(file);
    if (!run->done) forget_results(run);
}
