/* Scores a text, or a list of lines, with a checkpoint. */
#include "support/scoring.h"

#include "support/batches.h"
#include "support/files.h"
#include "support/machine.h"
#include "support/models.h"
#include "support/quoting.h"

static Flag flags[] = {
    {"split", "all", "all, train, or val as train validates; with --val it is val", 0},
    {"each", NULL, "print the loss of each character, or of each line, as CSV", 1},
    {"unknown", "refuse", "characters that the model lacks: refuse, or skip and count them", 0},
    {"threads", "0", "0 is one for each core", 0},
    {0}};

/* ---- The CSV of --each ---- */

typedef struct {
    const ntx_config *config; /* for its characters */
    Part part;                /* what is being scored */
    const Origin *origins;    /* [part.lines] where its lines were */
    int names_files;          /* there are several */
    size_t line;              /* the one whose losses are coming */
    double sum;               /* of them */
    size_t count;             /* and their number */
} Table;

static void print_text(const Table *table, size_t first, size_t end) {
    char *text = zeroed(4 * (end - first) + 1, 1);
    size_t size = 0;
    for (size_t i = first; i < end; i++)
        size += (size_t)ntx_spell(table->config->chars[table->part.tokens[i]], text + size);
    print_cell(stdout, text, size);
    free(text);
}

static void print_character(void *user, size_t index, double loss) {
    printf("%.0f,%.6f,", (double)index + 1, loss);
    print_text(user, index, index + 1);
    putchar('\n');
}

static void print_line(Table *table) {
    const Origin *origin = table->origins + table->line;
    const size_t *start = table->part.starts + table->line++;
    printf("%.0f,%.6f,%.0f,", (double)table->line, table->sum / (double)table->count,
           (double)table->count);
    print_text(table, start[0] + 1, start[1]);
    printf(",%.0f", (double)origin->line);
    if (table->names_files) {
        putchar(',');
        print_cell(stdout, origin->path, strlen(origin->path));
    }
    putchar('\n');
    table->sum = 0;
    table->count = 0;
}

static void add_to_line(void *user, size_t index, double loss) {
    Table *table = user;
    if (index > table->part.starts[table->line + 1]) print_line(table);
    table->sum += loss;
    table->count++;
}

/* Prints the header, and returns what prints the rows. */
static TokenLoss *begin_table(Table *table, const Corpus *corpus) {
    make_binary(stdout);
    if (!corpus->starts) {
        puts("position,loss,character");
        return print_character;
    }
    table->origins = corpus->storage.origins + (table->part.starts - corpus->starts);
    table->names_files = corpus->options.path_count > 1;
    printf("index,loss,characters,text,line%s\n", table->names_files ? ",file" : "");
    return add_to_line;
}

/* ---- What to score ---- */

static const char *split_of(const Command *command) {
    const char *split = setting_value(&command->given, "split");
    if (!split) return flag_text(command, "val") ? "val" : "all";
    if (!same(split, "all") && !same(split, "train") && !same(split, "val"))
        quit(WRONG_CALL, "--split must be all, train or val, not '%s'", split);
    return split;
}

static Corpus read_texts(const Command *command, const ntx_model *model, const char *split) {
    DataOptions options = data_options(command, 1, model);
    options.reading.unknown = unknown_flag(command);
    options.reading.keeps_origins = flag_text(command, "each") != NULL;
    const int splits =
        flag_text(command, "shuffle") || setting_value(&command->given, "val_fraction");
    const int was_unsplit = had_val_file(model) && !options.val && !splits;
    if (was_unsplit && same(split, "val"))
        quit(WRONG_CALL, "%s was validated on a text of its own; give it with --val, or alone",
             command->files[0]);
    if (splits && !setting_value(&command->given, "split"))
        quit(WRONG_CALL, "--val_fraction and --shuffle need --split val or --split train");
    if (was_unsplit || same(split, "all")) {
        options.val_fraction = 0;
        options.shuffle = 0;
    }
    const Corpus corpus = load_corpus(&options);

    /* Split any other data, and "val" would hold text that the model was trained on. */
    const int asks_for_a_part = setting_value(&command->given, "split") && !same(split, "all");
    if (asks_for_a_part && was_unsplit)
        notice("%s was validated on a text of its own, so all of %s is scored; with that --val, "
               "eval also checks that this is what it was trained on",
               command->files[0], corpus.path);
    else if (asks_for_a_part)
        need_data_of_run(&corpus, model, command->files[0], "without --split, all of it is scored");
    return corpus;
}

static Part part_to_score(const Corpus *corpus, const ntx_config *config, const char *split) {
    Part part = whole_part(corpus);
    if (same(split, "train")) part = training_part(corpus, config->context);
    if (same(split, "val")) {
        if (!corpus->options.val) need_validation(corpus, config->context);
        part = validation_part(corpus, config->context);
        notice_split(corpus, config->context);
    }
    if (corpus->starts && !part.lines) quit(FAILURE, "%s has no lines but blanks", corpus->path);
    const int context = makes_examples(config) ? config->context : 1;
    if (part.length <= (size_t)context)
        quit(FAILURE, "%s has %.0f characters; this model needs at least %d to score", corpus->path,
             (double)part.length, context + 1);
    return part;
}

static Score score(ntx_model *model, const Corpus *corpus, const char *split, int prints_each) {
    const ntx_config *config = ntx_about(model).config;
    if (makes_examples(config) && (prints_each || corpus->starts))
        quit(WRONG_CALL, "%s makes its own examples from a running text, so it has no %s",
             config->arch, prints_each ? "--each" : "--lines");
    Table table = {.config = config, .part = part_to_score(corpus, config, split)};
    TokenLoss *each = prints_each ? begin_table(&table, corpus) : NULL;
    const Score result = same(split, "val") ? score_validation(model, corpus, each, &table)
                                            : score_all(model, &table.part, each, &table);
    if (table.count) print_line(&table);

    fprintf(stderr, "scored %.0f characters", (double)result.count);
    if (corpus->starts)
        fprintf(stderr, " of %.0f lines, with their ends", (double)table.part.lines);
    fputc('\n', stderr);
    return result;
}

int main(int argc, char **argv) {
    Command command = {
        .usage = "eval CHECKPOINT TEXT... [flags]\n\n"
                 "Scores every character but the first: loss=X bits_per_char=X\n"
                 "--split takes the checkpoint's own texts, and splits them as train did.",
        .flags = flags,
        .shared_flags = {data_flags}};
    read_command(&command, argc, argv);
    data_options(&command, 1, NULL); /* a wrong call is refused before any file is read */
    const char *split = split_of(&command);
    const int prints_each = flag_text(&command, "each") != NULL;

    usable_cores();
    ntx_model *model = open_model(command.files[0], NTX_WEIGHTS);
    const Settings threads = {{{"threads", flag_text(&command, "threads")}}, 1};
    adjust_model(model, &threads);
    Corpus corpus = read_texts(&command, model, split);
    const double loss = score(model, &corpus, split, prints_each).loss;
    if (!is_finite(loss)) quit(FAILURE, "the loss of %s is not finite", command.files[0]);
    fprintf(prints_each ? stderr : stdout, "loss=%.6f bits_per_char=%.6f\n", loss, loss / log(2));
    free_corpus(&corpus);
    ntx_destroy(model);
    free(command.files);
    return finish(0);
}
