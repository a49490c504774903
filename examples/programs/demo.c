/* `make demo`: trains one small Transformer under four placements of its norms, and tells what
   happened in four charts. It ends with some text from a model that has trained for longer. */
#include "support/program.h"

#include "compare/folder.h"
#include "compare/store.h"
#include "demo/story.h"
#include "demo/writer.h"
#include "draw/html.h"
#include "support/machine.h"
#include "support/settings.h"

/* ---- The runs ---- */

/* Deep and narrow, since placements differ through depth. The papers start their weights with a
   spread of 0.02 at a width of about 1,024, so that a matrix multiplies a vector's length by 0.64.
   At a width of 32 that takes 0.11. With 0.02, every sublayer would start almost silent. */
static const Setting lists[] = {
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

static void make_demo_grid(Grid *grid) {
    Settings settings = {0};
    for (int i = 0; i < COUNT(lists); i++) put_setting(&settings, lists[i].key, lists[i].value);
    make_grid(grid, &settings, 1);
    for (int i = 0; i < PLACEMENTS; i++)
        snprintf(grid->labels[i].text, sizeof grid->labels[i].text, "%s", names[i]);
}

/* ---- What is told ---- */

typedef struct {
    Buffer opening;             /* what was trained */
    Chapter chapters[CHAPTERS]; /* what came of it */
    Writing writing;            /* the ending */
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
    print_paragraph(telling->writing.introduction.text, "");
    print_paragraph(telling->writing.tale.text, "    ");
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
    print_element(out, "p", telling->writing.introduction.text);
    print_element(out, "blockquote", telling->writing.tale.text);
    end_page(out);
}

static void free_telling(Telling *telling) {
    for (int i = 0; i < CHAPTERS; i++) {
        free_chart(telling->chapters[i].chart);
        free(telling->chapters[i].caption.text);
    }
    free(telling->opening.text);
    free(telling->writing.introduction.text);
    free(telling->writing.tale.text);
}

int main(int argc, char **argv) {
    static Flag flags[] = {{"out", "demo", "the folder for report.html and the finished runs", 0},
                           {0}};
    static Command command = {.usage = "demo TEXT [flags]", .flags = flags};
    static Study study = {.eval_every = 0, .eval_windows = 128};
    static Grid grid;
    const int cores = usable_cores();
    setting_names(); /* listed before there are threads */
    read_command(&command, argc, argv);
    expect_files(&command, 1);
    study.corpus = read_data(&command);
    make_demo_grid(&grid);
    need_validation(&study.corpus, grid.runs->config.context);

    const char *folder = flag_text(&command, "out");
    char path[PATH_ROOM] = "";
    append(path, sizeof path, "%s/report.html", folder);
    open_folder(folder, WHOLE);
    open_store(folder);
    check_file(path, &REPORT_PAGE);
    run_sweep(&study, &grid, WHOLE, cores);

    Telling telling = {.opening = opening_for(&grid), .writing = train_and_write(&study.corpus)};
    tell_story(telling.chapters, &grid, &study.corpus);
    Draft draft;
    print_page(begin_file(&draft, path), &telling);
    end_file(&draft);
    print_in_terminal(&telling, &grid);
    printf("The charts are in %s\n", path);

    free_telling(&telling);
    free_grid(&grid);
    free_corpus(&study.corpus);
    return finish(0);
}
