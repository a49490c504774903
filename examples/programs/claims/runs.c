#include "runs.h"

#include "../support/batches.h"
#include "../support/catalog.h"
#include "../support/flags.h"
#include "../support/models.h"
#include "../support/numbers.h"
#include "../support/outputs.h"
#include "../compare/run.h"

static const Study *study;
static const char *papers_path;
static double bigram_loss = (double)NAN;

/* Of counting pairs of characters, with one added to each count */
static double bigram_loss_of(const Corpus *corpus) {
    const size_t vocab = (size_t)corpus->text->vocab;
    const Part training = training_part(corpus, 1);
    const Part validation = validation_part(corpus, 1);
    float *pairs = zeroed(vocab * vocab, sizeof *pairs);
    double *firsts = zeroed(vocab, sizeof *firsts);
    for (size_t i = 1; i < training.length; i++) {
        pairs[(size_t)training.tokens[i - 1] * vocab + (size_t)training.tokens[i]]++;
        firsts[training.tokens[i - 1]]++;
    }
    double sum = 0;
    for (size_t i = 1; i < validation.length; i++) {
        const size_t first = (size_t)validation.tokens[i - 1];
        const double count = (double)pairs[first * vocab + (size_t)validation.tokens[i]];
        sum -= log((count + 1) / (firsts[first] + (double)vocab));
    }
    free(pairs);
    free(firsts);
    return sum / (double)(validation.length - 1);
}

void begin_runs(const Study *common, const char *own_path) {
    study = common;
    papers_path = own_path;
    if (study) bigram_loss = bigram_loss_of(&study->corpus);
}

/* ---- Calls ---- */

/* The number after the last place where a text has this key; NaN if it has none */
static double number_after(const char *text, const char *key) {
    double number = (double)NAN;
    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key))
        number = strtod(at + strlen(key), NULL);
    return number;
}

static void add_task_call(Buffer *line, const char *program, const Call *call) {
    add_argument(line, program);
    if (call->data) add_text(line, " %s", call->data);
    add_text(line, " %s", call->flags);
}

Row row_for(const Call *call) {
    Buffer command = {0};
    if (call->program) {
        char program[64] = "";
        append(program, sizeof program, "build/%s", call->program);
        if (same(call->program, "images")) add_text(&command, "make -s fashion && ");
        add_task_call(&command, program, call);
    } else {
        const char *text = study ? study->corpus.path : "data/tinyshakespeare.txt";
        add_text(&command, "build/%s ", strstr(call->flags, "--arch") ? "zoo" : "train");
        if (*text == '-') add_text(&command, "./");
        add_argument(&command, text);
        add_text(&command, " %s --out none", call->flags);
    }
    Row row = {.exists = 0};
    append(row.command, sizeof row.command, "%s", command.text);
    free(command.text);

    for (int i = 0; i < NUMBERS; i++) row.of[i] = (double)NAN;
    row.of[SEED] = number_after(call->flags, "--seed ");
    row.of[RATE] = number_after(call->flags, "--lr ");
    row.of[STEPS] = number_after(call->flags, "--steps ");
    if (!call->program) row.of[BIGRAM_LOSS] = bigram_loss;
    return row;
}

int can_run(const Call *call) {
    static const char *last_missed;
    if (!study) return 0;
    if (!call->data || exists(call->data)) return 1;
#ifdef _OPENMP
#pragma omp critical(missed)
#endif
    if (!same(last_missed, call->data)) {
        notice(
            "%s is missing, so the claims that need it are not run; install Debian's trans-de-en "
            "and dataset-fashion-mnist, and run make fashion",
            call->data);
        last_missed = call->data;
    }
    return 0;
}

/* ---- A task ---- */

/* Its name is this program's with the word changed, so that an installed one finds its fellows. */
static void path_of_program(char path[PATH_ROOM], const char *program) {
    const char *word = papers_path + strlen(papers_path);
    for (const char *at = strstr(papers_path, "papers"); at; at = strstr(at + 1, "papers"))
        word = at;
    snprintf(path, PATH_ROOM, "%.*s%s", (int)(word - papers_path), papers_path, program);
}

static void run_task(const Call *call, Row *row) {
    char program[PATH_ROOM];
    Buffer line = {0};
    path_of_program(program, call->program);
    add_task_call(&line, program, call);
    add_text(&line, " --threads 1 2>&1");
    FILE *output = popen(line.text, "r"); /* NOLINT(cert-env33-c): the one outside word is quoted */
    if (!output) quit(FAILURE, "cannot start %s: %s", program, strerror(errno));

    char last[600] = "";
    char text[600];
    int has_result = 0;
    while (fgets(text, sizeof text, output)) {
        if (strncmp(text, "steps=", 6) == 0) {
            row->of[TRAIN_LOSS] = number_after(text, "train_loss=");
            row->of[VAL_LOSS] = number_after(text, "val_loss=");
            row->of[MS_PER_STEP] = number_after(text, "ms_per_step=");
        } else if (strncmp(text, "score=", 6) == 0) {
            row->of[SCORE] = number_after(text, "score=");
            row->of[CONTROL] = number_after(text, "control=");
            has_result = 1;
        }
        snprintf(last, sizeof last, "%.*s", (int)strcspn(text, "\n"), text);
    }
    pclose(output);
    if (!has_result) quit(FAILURE, "%s gave no score. It ended with: %s", line.text, last);
    free(line.text);
}

/* ---- A language model ---- */

static ntx_config config_of(const Call *call) {
    char words[sizeof call->flags];
    Settings settings = {0};
    memcpy(words, call->flags, sizeof words);
    for (char *key = words; *key;) {
        char *value = key + strcspn(key, " ");
        *value++ = 0;
        char *next = value + strcspn(value, " ");
        if (*next) *next++ = 0;
        put_setting(&settings, key + 2, value);
        key = next;
    }
    ntx_config config = config_from(&settings, catalog());
    config.threads = 1;
    return config;
}

static double in_layer(const Run *run, int layer, const char *name, const char *quantity) {
    char place[96];
    snprintf(place, sizeof place, "blocks.%d.%s", layer, name);
    return measured(run, AT_END, place, quantity);
}

static void measure_layers(const Run *run, Row *row) {
    static const char *const matrices[] = {"attn.q.weight", "attn.k.weight", "attn.v.weight"};
    const int layers = run->config.layers;
    double steepest = 0;
    double flattest = HUGE_VAL;
    double conditions = 0;
    for (int layer = 0; layer < layers; layer++) {
        const double gradient = hypot(in_layer(run, layer, "attn", "param_grad"),
                                      in_layer(run, layer, "mlp", "param_grad"));
        steepest = fmax(steepest, gradient);
        flattest = fmin(flattest, gradient);
        for (int i = 0; i < COUNT(matrices); i++)
            conditions += in_layer(run, layer, matrices[i], "condition");
    }
    row->of[GROWTH] =
        in_layer(run, layers - 1, "mlp", "variance") / in_layer(run, 0, "attn", "variance");
    row->of[UNEVENNESS] = steepest / flattest;
    row->of[CONDITION] = conditions / (layers * COUNT(matrices));
}

static void run_model(const Call *call, Row *row) {
    Run run = {.config = config_of(call)};
    carry_out(study, &run);
    row->of[VAL_LOSS] = result_of(&run, "val_loss");
    row->of[TRAIN_LOSS] = result_of(&run, "train_loss");
    row->of[INITIAL_LOSS] = result_of(&run, "initial_loss");
    row->of[MS_PER_STEP] = result_of(&run, "ms_per_step");
    row->of[LARGEST] = highest_on_curve(&run, "largest");
    row->of[RISE] = result_of(&run, "loss_at_4x") - result_of(&run, "loss_at_1x");
    if (is_finite(row->of[VAL_LOSS])) measure_layers(&run, row);
    forget_results(&run);
}

void run_call(const Call *call, Row *row) {
    if (call->program) run_task(call, row);
    else run_model(call, row);
    row->exists = 1;
}

void run_in_turns(const Call calls[2], Row rows[2]) {
    const int steps = (int)rows->of[STEPS];
    ntx_model *models[2];
    double *times = zeroed(2 * (size_t)steps, sizeof *times);
    for (int i = 0; i < 2; i++) models[i] = new_model(config_of(&calls[i]), &study->corpus);
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < 2; i++) {
            const double before = seconds();
            train_step(models[i], &study->corpus);
            times[i * steps + step] = 1e3 * (seconds() - before);
        }
    }
    for (int i = 0; i < 2; i++) {
        rows[i].of[VAL_LOSS] = validation_loss(models[i], &study->corpus, 0);
        rows[i].of[MS_PER_STEP] = median_of(times + i * steps, steps);
        rows[i].exists = 1;
        ntx_destroy(models[i]);
    }
    free(times);
}
