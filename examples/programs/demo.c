/* `make demo`: trains one small Transformer under four placements of its norms, and tells what
   happened in four charts. It ends with some text from a model that has trained for longer. */
#include "support/program.h"

#include "compare/folder.h"
#include "compare/store.h"
#include "compare/summary.h"
#include "demo/story.h"
#include "draw/html.h"
#include "support/machine.h"
#include "support/models.h"
#include "support/settings.h"

/* ---- The runs ---- */

/* Deep and narrow, since placements differ through depth. The papers start their weights with a
   spread of 0.02 at a width of about 1,024, so that a matrix multiplies a vector's length by 0.64.
   At a width of 32 that takes 0.11. With 0.02, every sublayer would start almost silent. */
static const Setting placements[] = {
    {"placement", "post,pre,peri,ngpt"},
    {"lr", "0.003,0.01,0.03,0.1"},
    {"layers", "12"},
    {"heads", "2"},
    {"width", "32"},
    {"context", "32"},
    {"batch", "8"},
    {"steps", "200"},
    {"warmup", "20"},
    {"init_std", "0.11"},
};

static const char *const names[PLACEMENTS] = {"Post-LN", "Pre-LN", "Peri-LN", "nGPT"};

/* Shallow and wider, which is the quickest way to a model that can write */
static const Setting writer[] = {
    {"placement", "peri"}, {"lr", "0.008"},      {"layers", "2"}, {"heads", "2"},
    {"width", "64"},       {"context", "64"},    {"batch", "16"}, {"steps", "1200"},
    {"warmup", "50"},      {"init_std", "0.08"},
};

static void make_grid_of(Grid *grid, const Setting *list, int count) {
    Settings settings = {0};
    for (int i = 0; i < count; i++) put_setting(&settings, list[i].key, list[i].value);
    make_grid(grid, &settings, 1);
}

static void rename_variant(Grid *grid, int variant, const char *name) {
    snprintf(grid->labels[variant].text, sizeof grid->labels[variant].text, "%s", name);
}

/* ---- What is told ---- */

typedef struct {
    Buffer opening;             /* what was trained */
    Chapter chapters[CHAPTERS]; /* what came of it */
    Buffer closing;             /* what wrote the sample */
    const char *sample;         /* its text */
} Telling;

static Buffer opening_for(const Grid *grid) {
    const ntx_config *c = &grid->runs->config;
    Buffer text = {0};
    add_text(
        &text,
        "A Transformer normalizes its activations, and the papers disagree on where. Post-LN "
        "normalizes after each sublayer, Pre-LN before it, and Peri-LN both its input and its "
        "output. nGPT keeps every vector at length 1. Each has just trained here for %d steps "
        "with %d layers, at %d learning rates. These are single short runs, so trust the large "
        "differences and not the small ones.",
        c->steps, c->layers, grid->rates);
    return text;
}

static Buffer closing_for(const Run *run) {
    Buffer text = {0};
    add_text(&text,
             "Runs so short cannot write yet. A wider Peri-LN model of %d layers trained for %d "
             "steps, reached a loss of %.2f, and wrote this, one character at a time:",
             run->config.layers, run->config.steps, result_of(run, "val_loss"));
    return text;
}

/* A sample starts anywhere and stops at a fixed length, so this drops the broken sentences at
   its two ends. */
static const char *whole_sentences(char *sample) {
    if (!sample) return "(the run diverged)";
    char *stop = strrchr(sample, '.');
    if (stop) stop[stop[1] == '"' ? 2 : 1] = 0;
    const char *start = sample + strcspn(sample, ".");
    start += strspn(start, ".\"'");
    start += strspn(start, " \n");
    return *start ? start : sample;
}

/* ---- In the terminal ---- */

static void print_paragraph(const char *text, const char *indent) {
    enum { COLUMNS = 76 };

    int column = 0;
    for (const char *word = text; *word; word += strspn(word, " \n")) {
        const int size = (int)strcspn(word, " \n");
        if (column > 0 && column + 1 + size > COLUMNS) {
            putchar('\n');
            column = 0;
        }
        column += printf("%s%.*s", column ? " " : indent, size, word);
        word += size;
    }
    puts("\n");
}

static void print_losses(const Grid *grid) {
    printf("    loss at rate");
    for (int rate = 0; rate < grid->rates; rate++)
        printf(" %7g", cell_at(grid, 0, rate)->config.lr);
    for (int variant = 0; variant < grid->variants; variant++) {
        printf("\n    %-12s", label_of(grid, variant));
        for (int rate = 0; rate < grid->rates; rate++)
            printf(" %7.2f", capped_loss(cell_at(grid, variant, rate)));
    }
    puts("\n");
}

static void print_in_terminal(const Telling *telling, const Grid *grid) {
    putchar('\n');
    print_paragraph(telling->opening.text, "");
    print_losses(grid);
    for (int i = 0; i < CHAPTERS; i++) {
        printf("%d. %s\n", i + 1, telling->chapters[i].heading);
        print_paragraph(telling->chapters[i].caption.text, "   ");
    }
    print_paragraph(telling->closing.text, "");
    print_paragraph(telling->sample, "    ");
}

/* ---- As a page ---- */

static void print_element(FILE *out, const char *tag, const char *text) {
    fprintf(out, "<%s>", tag);
    print_escaped(out, text);
    fprintf(out, "</%s>\n", tag);
}

static void print_page(FILE *out, const Telling *telling) {
    begin_page(
        out, "normtx comparison: where should the norms go?",
        "figure{display:flex;flex-wrap:wrap;gap:0 2em;margin:0}\n"
        "figcaption{flex:1 1 18em;padding-top:1.5em}\n"
        "blockquote{font:17px/1.5 serif;border-left:4px solid #ddd;margin:0;padding:0 1em}\n");
    print_element(out, "p", telling->opening.text);
    for (const Chapter *c = telling->chapters; c < telling->chapters + CHAPTERS; c++) {
        print_element(out, "h2", c->heading);
        fputs("<figure>\n", out);
        print_chart(out, c->chart, 0);
        print_element(out, "figcaption", c->caption.text);
        fputs("</figure>\n", out);
    }
    print_element(out, "h2", "What does it write?");
    print_element(out, "p", telling->closing.text);
    print_element(out, "blockquote", telling->sample);
    end_page(out);
}

static void free_telling(Telling *telling) {
    for (int i = 0; i < CHAPTERS; i++) {
        free_chart(telling->chapters[i].chart);
        free(telling->chapters[i].caption.text);
    }
    free(telling->opening.text);
    free(telling->closing.text);
}

int main(int argc, char **argv) {
    static Flag flags[] = {{"out", "demo", "the folder for report.html and the finished runs", 0},
                           {0}};
    static Command command = {.usage = "demo TEXT [flags]", .flags = flags};
    static Study study = {.eval_every = 0, .eval_windows = 128};
    static Grid grid;
    static Grid longer;
    const int cores = usable_cores();
    setting_names(); /* listed before there are threads */
    read_command(&command, argc, argv);
    expect_files(&command, 1);
    study.corpus = read_data(&command);
    make_grid_of(&grid, placements, COUNT(placements));
    make_grid_of(&longer, writer, COUNT(writer));
    for (int i = 0; i < PLACEMENTS; i++) rename_variant(&grid, i, names[i]);
    rename_variant(&longer, 0, "a wider Peri-LN");
    need_validation(&study.corpus, longer.runs->config.context);

    const char *folder = flag_text(&command, "out");
    char path[PATH_ROOM] = "";
    append(path, sizeof path, "%s/report.html", folder);
    open_folder(folder, WHOLE);
    open_store(folder);
    check_file(path, &REPORT_PAGE);
    run_sweep(&study, &grid, WHOLE, cores);
    run_sweep(&study, &longer, WHOLE, cores);

    Telling telling = {.opening = opening_for(&grid),
                       .closing = closing_for(longer.runs),
                       .sample = whole_sentences(longer.runs->sample)};
    tell_story(telling.chapters, &grid, &study.corpus);
    Draft draft;
    print_page(begin_file(&draft, path), &telling);
    end_file(&draft);
    print_in_terminal(&telling, &grid);
    printf("The charts are in %s\n", path);

    free_telling(&telling);
    free_grid(&grid);
    free_grid(&longer);
    free_corpus(&study.corpus);
    return finish(0);
}
