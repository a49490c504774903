/* One model's life: it is made or opened, trained and saved, by the code that train uses. */
#include "bridge.h"

#include "../../programs/support/batches.h"
#include "../../programs/support/bigram.h"
#include "../../programs/support/generation.h"
#include "../../programs/support/history.h"
#include "../../programs/support/kinds.h"
#include "../../programs/support/models.h"
#include "../../programs/support/scoring.h"
#include "json.h"

enum { MOST_WORDS = 64 }; /* in the flags */

Run the_run;

/* The CSV file so far. Its last row stays open, since a validation loss may follow. */
static struct {
    History history; /* which writes to `bytes` */
    char *bytes;     /* [size] */
    size_t size;     /* as of the last fflush */
    int has_row;     /* 0 before the first step */
    double val_loss; /* for the last row; NaN if it has none */
} csv;

/* ---- Beginning ---- */

/* What `train - FLAGS` would be told */
static Command command_from(char *flags) {
    static char *words[MOST_WORDS + 1] = {"train", "-"};
    int count = 2;
    for (char *word = strtok(flags, " "); word; word = strtok(NULL, " ")) {
        if (count == MOST_WORDS) quit(WRONG_CALL, "there are too many flags");
        words[count++] = word;
    }
    Command command = {
        .usage = "", .shared_flags = {data_flags}, .takes_settings = 1, .catalog = catalog()};
    read_command(&command, count, words);
    return command;
}

static void put_model(const ntx_model *model) {
    const ntx_info info = ntx_about(model);
    put_text("placement", info.config->placement);
    put_text("norm", info.config->norm);
    put_number("layers", info.config->layers);
    put_number("width", info.config->width);
    put_number("vocabulary", info.config->vocab);
    put_number("parameters", (double)info.parameters);
}

void bridge_start(char *flags) {
    Run *run = &the_run;
    const Command command = command_from(flags);
    const ntx_config config = config_from(&command.settings, catalog());
    check_config(&config);
    run->corpus = read_data(&command);
    need_validation(&run->corpus, config.context);
    if (run->corpus.text->vocab < 2)
        quit(FAILURE, "%s has only one kind of character, so there is nothing to learn",
             run->corpus.path);
    check_run(&config, &run->corpus, 1);
    run->model = new_model(config, &run->corpus);
    run->note = note_for(run->corpus.fingerprint);

    csv.history.file = open_memstream(&csv.bytes, &csv.size);
    if (!csv.history.file) quit(FAILURE, "out of memory");
    fprintf(csv.history.file, "%s\n", HISTORY_FILE.begins);

    begin_object(NULL);
    put_model(run->model);
    put_number("characters", (double)run->corpus.text->length);
    put_number("lines", (double)run->corpus.lines);
    put_number("bigram", bigram_loss(&run->corpus));
    put_number("frequencies", run->corpus.entropy);
    end_object();
}

void bridge_open(const void *checkpoint, size_t size) {
    Run *run = &the_run;
    ntx_error error;
    run->model = ntx_load_memory(checkpoint, size, NTX_WEIGHTS, catalog(), &error);
    if (!run->model) quit(FAILURE, "%s", error.message);
    const ntx_config *config = ntx_about(run->model).config;
    if (!config->chars) quit(FAILURE, "it has no vocabulary, so it cannot read or write text");
    if (makes_examples(config))
        quit(FAILURE, "the page shows models that continue a text, and %s has another task",
             config->arch);

    begin_object(NULL);
    put_model(run->model);
    end_object();
}

void bridge_score(void) {
    Run *run = &the_run;
    char no_flags[] = "";
    const Command command = command_from(no_flags);
    const ntx_config *config = ntx_about(run->model).config;
    DataOptions options = data_options(&command, 0, run->model);
    options.reading.unknown = ADD_UNKNOWN;
    run->corpus = load_corpus(&options);

    double loss = (double)NAN;
    const int is_its_text = run->corpus.fingerprint == options.trained_on;
    if (is_its_text && validation_part(&run->corpus, config->context).length) {
        adopt_vocabulary(&run->corpus, config);
        loss = validation_loss(run->model, &run->corpus, 0);
    }
    put_number(NULL, loss);
}

/* ---- Training ---- */

void record_validation(double loss) {
    csv.val_loss = loss;
}

static void end_last_row(History *history) {
    if (csv.has_row) end_row(history, is_finite(csv.val_loss) ? &csv.val_loss : NULL);
}

static void take_step(Run *run) {
    const ntx_info before = ntx_about(run->model);
    const int step = before.step + 1;
    const ntx_stats stats = train_step(run->model, &run->corpus);
    run->diverged = stats.diverged;
    if (run->diverged) return;

    note_step(&run->note, step, stats.loss);
    put_number(NULL, stats.loss);

    end_last_row(&csv.history);
    begin_row(&csv.history, step, before.lr, &stats);
    csv.has_row = 1;
    csv.val_loss = (double)NAN;
}

void bridge_train(const char *settings, int last_step) {
    Run *run = &the_run;
    ntx_config config = *ntx_about(run->model).config;
    ntx_error error;
    if (!ntx_set(&config, settings, &error) || !ntx_configure(run->model, &config, &error))
        quit(WRONG_CALL, "%s", error.message);

    begin_list(NULL);
    while (!run->diverged && ntx_about(run->model).step < last_step) take_step(run);
    end_list();
}

/* ---- What can be taken away ---- */

void bridge_sample(void) {
    size_t size = 0;
    char *sample = show_sample(the_run.model, &the_run.corpus, &size);
    if (sample) fwrite(sample, 1, size, stdout);
    free(sample);
}

void bridge_checkpoint(void) {
    ntx_error error;
    size_t size = 0;
    void *image = NULL;
    if (put_note(the_run.model, the_run.note, NTX_TRAINING, &error))
        image = ntx_save_memory(the_run.model, NTX_TRAINING, &size, &error);
    if (!image) quit(FAILURE, "%s", error.message);
    fwrite(image, 1, size, stdout);
    ntx_free(image);
}

void bridge_csv(void) {
    flush_history(&csv.history);
    fwrite(csv.bytes, 1, csv.size, stdout);
    end_last_row(&(History){.file = stdout});
}
