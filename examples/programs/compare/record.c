#include "record.h"

#include "../support/buffer.h"
#include "checksum.h"
#include "../support/files.h"
#include "../support/settings.h"

void add_measurement(Run *run, int step, const char *place, const char *quantity, double value) {
    run->measurements = grown(run->measurements, run->count, sizeof(Measurement));
    Measurement *m = &run->measurements[run->count++];
    *m = (Measurement){.step = step, .value = is_finite(value) ? value : (double)NAN};
    append(m->place, sizeof m->place, "%s", place);
    append(m->quantity, sizeof m->quantity, "%s", quantity);
}

double measured(const Run *run, When when, const char *place, const char *quantity) {
    for (int i = 0; i < run->count; i++) {
        const Measurement *m = &run->measurements[when == AT_END ? run->count - 1 - i : i];
        if (same(m->place, place) && same(m->quantity, quantity)) return m->value;
    }
    return (double)NAN;
}

double result_of(const Run *run, const char *quantity) {
    return measured(run, AT_END, "run", quantity);
}

double highest_on_curve(const Run *run, const char *quantity) {
    double highest = 0;
    for (int i = 0; i < run->count; i++) {
        const Measurement *m = &run->measurements[i];
        if (same(m->place, "curve") && same(m->quantity, quantity))
            highest = fmax(highest, m->value);
    }
    return highest;
}

double capped_loss(const Run *run) {
    const double loss = result_of(run, "val_loss");
    const double initial = result_of(run, "initial_loss");
    return is_finite(loss) && loss < initial ? loss : initial;
}

void forget_results(Run *run) {
    free(run->measurements);
    free(run->sample);
    *run = (Run){.config = run->config};
}

/* ---- Files ----
   A record is a line with the number of measurements and the sample's bytes, then a line of step,
   value, quantity and place for each measurement, then the sample. */

enum { LONGEST_SAMPLE = 1 << 20 }; /* bytes; a record that claims more is damaged */

/* A hash of the code, the data and its split, how the run is validated, and its settings. The
   number of threads changes no result. */
static uint64_t record_key(const Study *study, const ntx_config *config) {
    Buffer all = {0};
    add_text(&all, "%d %s %d %d", NTX_VERSION, code_checksum(), study->eval_every,
             study->eval_windows);
    for (int i = 0; setting_names()[i]; i++) {
        const char *name = setting_names()[i];
        if (same(name, "threads") || !has_setting(config, name)) continue;
        char value[256];
        ntx_get(config, name, value);
        add_text(&all, " %s=%s", name, value);
    }
    uint64_t key = study->corpus.fingerprint;
    for (size_t i = 0; i < all.length; i++) key = fingerprint_with(key, (uint8_t)all.text[i]);
    free(all.text);
    return key;
}

static void record_path(char path[PATH_ROOM], const Study *study, const Run *run) {
    const uint64_t key = record_key(study, &run->config);
    snprintf(path, PATH_ROOM, "%s/runs/%08x%08x.txt", study->folder, (unsigned)(key >> 32),
             (unsigned)(key & 0xFFFFFFFFU));
}

void save_record(const Study *study, const Run *run) {
    const char *sample = run->sample ? run->sample : "";
    char path[PATH_ROOM];
    record_path(path, study, run);
    Draft draft;
    FILE *file = begin_file(&draft, path);
    fprintf(file, "%d %d\n", run->count, (int)strlen(sample));
    for (int i = 0; i < run->count; i++) {
        const Measurement *m = &run->measurements[i];
        fprintf(file, "%d %.17g %s %s\n", m->step, m->value, m->quantity, m->place);
    }
    fputs(sample, file);
    end_file(&draft);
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

/* Returns whether the record is whole. */
static int read_record(Run *run, FILE *file) {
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

void load_record(const Study *study, Run *run) {
    char path[PATH_ROOM];
    record_path(path, study, run);
    FILE *file = open_file(path, "rb");
    if (!file) return;
    run->done = read_record(run, file);
    fclose(file);
    if (!run->done) forget_results(run);
}
