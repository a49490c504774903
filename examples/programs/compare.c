/* Runs a grid of settings over seeds and reports on it. */
#include "support/program.h"

#include "compare/conclusion.h"
#include "compare/folder.h"
#include "compare/store.h"
#include "compare/summary.h"
#include "compare/tables.h"
#include "support/machine.h"
#include "support/models.h"
#include "support/quoting.h"
#include "support/settings.h"

static Study study;
static Grid grid;
static Buffer command_line; /* as a shell would need it */

/* ---- The command ---- */

static Flag flags[] = {
    {"seeds", "3", "runs of each setting, with seeds from --seed up", 0},
    {"out", "comparison", "the folder for report.html, the CSV files and finished runs", 0},
    {"part", "1/1", "do only this share of the runs; copy the runs/ folders together to merge", 0},
    {"eval_every", NULL, "steps between points of the validation curve; a tenth of the run", 0},
    {"eval_windows", "0", "validate on at most so many windows, evenly spread; 0 is all", 0},
    {"threads", "0", "runs at a time; 0 is one for each core", 0},
    {"samples", NULL, "also print a sample from each variant", 1},
    {0}};

static Command command = {
    .usage = "compare TEXT... [flags]\n\n"
             "Any setting may be a comma list: --placement pre,peri --lr 0.001,0.01\n"
             "Run the same command again to go on after a stop.",
    .flags = flags,
    .shared_flags = {data_flags},
    .takes_settings = 1};

static Share read_part(const char *text) {
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    const long count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || number < 1 || number > count || count > MOST_RUNS)
        quit(WRONG_CALL, "--part must be I/N with I from 1 to N, not '%s'", text);
    return (Share){(int)number - 1, (int)count};
}

static void remember_command(int argc, char **argv) {
    for (int i = 0; i < argc; i++) {
        if (i > 0) add_text(&command_line, " ");
        add_argument(&command_line, argv[i]);
    }
}

/* ---- Checks before the first run ---- */

static const char *being_checked; /* a variant's label; NULL once all have passed */

/* The checks end the program with the cause, and this adds whose it is. */
static void name_the_refused_variant(void) {
    if (being_checked && grid.variants > 1)
        fprintf(stderr, "That is the variant %s. No run was started.\n", being_checked);
}

static void check_variant(const ntx_config *config, int at_once) {
    const int characters = study.corpus.text->vocab;
    if (axis_named(&grid, "vocab") && config->vocab != characters)
        quit(WRONG_CALL, "vocab comes from the text, which has %d characters, not %d", characters,
             config->vocab);
    check_run(config, &study.corpus, at_once);
    need_validation(&study.corpus, config->context);
}

static void check_variants(int at_once) {
    atexit(name_the_refused_variant);
    int shortest_context = grid.runs->config.context;
    for (int variant = 0; variant < grid.variants; variant++) {
        const ntx_config *config = &cell_at(&grid, variant, 0)->config;
        being_checked = label_of(&grid, variant);
        check_variant(config, at_once);
        if (config->context < shortest_context) shortest_context = config->context;
    }
    being_checked = NULL;
    notice_split(&study.corpus, shortest_context);
    notice_long_lines(&study.corpus, shortest_context);
}

/* They come again with the conclusion, but now is the time to stop and start over. */
static void warn_of_warmup(void) {
    Buffer warnings = {0};
    add_warmup_warnings(&warnings, &grid);
    if (warnings.text) fputs(warnings.text, stderr);
    free(warnings.text);
}

/* ---- After the runs ---- */

static void report_results(const char *folder) {
    const int has_written = write_results(folder, &grid, command_line.text);
    if (flag_text(&command, "samples")) {
        for (int variant = 0; variant < grid.variants; variant++) {
            const char *sample = best_cell(&grid, variant)->sample;
            printf("--- %s\n%s\n\n", label_of(&grid, variant), sample ? sample : "");
        }
    }
    print_plot(stdout, &grid);
    char *tables = tables_text(&grid);
    fputs(tables, stdout);
    free(tables);
    fflush(stdout);
    if (has_written) fprintf(stderr, "The report is %s/report.html\n", folder);
    else fprintf(stderr, "Another part is writing the report in %s\n", folder);
}

int main(int argc, char **argv) {
    const int cores = usable_cores();
    setting_names(); /* listed before there are threads */
    command.catalog = catalog();
    remember_command(argc, argv);
    read_command(&command, argc, argv);
    expect_files_from(&command, 1);
    int threads = (int)flag_number(&command, "threads", 0, 1024);
    if (threads == 0) threads = cores;
    const Share part = read_part(flag_text(&command, "part"));
    study.eval_every =
        flag_text(&command, "eval_every") ? flag_count(&command, "eval_every", 0) : TEN_IN_A_RUN;
    study.eval_windows = flag_count(&command, "eval_windows", 0);

    make_grid(&grid, &command.settings, flag_count(&command, "seeds", 1));
    const int runs_here = (grid.count - part.index + part.count - 1) / part.count;
    study.corpus = read_data(&command);
    check_variants(runs_here < threads ? runs_here : threads);
    const char *folder = flag_text(&command, "out");
    open_folder(folder, part);
    open_store(folder);
    check_results(folder, &grid);
    warn_of_warmup();

    const int missing = run_sweep(&study, &grid, part, threads);
    if (missing)
        printf("%d of %d runs are left to other parts. With all of them in %s/runs, the same "
               "command without --part writes the report.\n",
               missing, grid.count, folder);
    else report_results(folder);
    free_grid(&grid);
    free_corpus(&study.corpus);
    return finish(0);
}
