/* Runs a grid of settings over seeds and reports on it. */
#include "support/program.h"

#include "support/machine.h"
#include "support/models.h"
#include "support/outputs.h"
#include "compare/report.h"
#include "compare/run.h"
#include "support/settings.h"
#include "compare/summary.h"
#include "compare/tables.h"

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

/* A share of the runs: those whose number leaves `index` when divided by `count` */
typedef struct {
    int index; /* from 0 */
    int count; /* of parts */
} Share;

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
    notice_long_lines(&study.corpus, shortest_context);
}

/* ---- The output files ---- */

static void print_report_html(FILE *out, const Grid *all) {
    print_report(out, all, command_line.text);
}

static const struct {
    const char *name;                    /* in the study's folder */
    void (*print)(FILE *, const Grid *); /* writes it */
    int needs_all_runs;                  /* a part does not write it */
} outputs[] = {
    {"runs.csv", print_runs_csv, 0},       {"curves.csv", print_curves_csv, 0},
    {"probes.csv", print_probes_csv, 0},   {"figure.svg", print_figure_svg, 1},
    {"report.html", print_report_html, 1},
};

static void output_path(char path[PATH_ROOM], int index) {
    snprintf(path, PATH_ROOM, "%s/%s", study.folder, outputs[index].name);
}

static void claim_outputs(void) {
    for (int i = 0; i < COUNT(outputs); i++) {
        char path[PATH_ROOM];
        output_path(path, i);
        claim_output(path, "a result");
    }
}

static void write_outputs(int has_all_runs) {
    for (int i = 0; i < COUNT(outputs); i++) {
        if (outputs[i].needs_all_runs && !has_all_runs) continue;
        char path[PATH_ROOM];
        output_path(path, i);
        Draft draft;
        outputs[i].print(begin_file(&draft, path), &grid);
        end_file(&draft);
    }
    if (has_all_runs) save_plots(study.folder, &grid);
}

/* ---- The runs ---- */

/* Those that this process has to do */
typedef struct {
    int *runs; /* [count], their numbers in the grid */
    int count; /* of runs */
} Queue;

static void do_queued(void *user, int index) {
    const Queue *queue = user;
    Run *run = &grid.runs[queue->runs[index]];
    carry_out(&study, run);

    char outcome[40] = "diverged";
    if (result_of(run, "diverged") == 0)
        snprintf(outcome, sizeof outcome, "%.4f", result_of(run, "val_loss"));
    char seed[256];
    ntx_get(&run->config, "seed", seed);
    const int variant = queue->runs[index] / grid.seeds / grid.rates;
    fprintf(stderr, "[%d/%d] %s, lr %g, seed %s: %s\n", index + 1, queue->count,
            label_of(&grid, variant), run->config.lr, seed, outcome);
}

/* Returns how many runs are done. */
static int load_finished(void) {
    int finished = 0;
    for (Run *run = grid.runs; run < grid.runs + grid.count; run++) {
        if (!run->done) load_record(&study, run);
        finished += run->done;
    }
    return finished;
}

static void run_part(Share part, int threads) {
    const int finished = load_finished();
    Queue queue = {zeroed((size_t)grid.count, sizeof(int)), 0};
    for (int i = part.index; i < grid.count; i += part.count)
        if (!grid.runs[i].done) queue.runs[queue.count++] = i;
    for (int i = 0; i < grid.count; i++)
        grid.runs[i].config.threads = queue.count > 1 ? 1 : threads;
    fprintf(stderr, "%d runs: %d finished earlier, %d to do here, %d at a time\n", grid.count,
            finished, queue.count, threads);
    share_out(queue.count, threads, do_queued, &queue);
    free(queue.runs);
}

static void print_results(int with_samples) {
    if (with_samples) {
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
    fprintf(stderr, "The report is %s/report.html\n", study.folder);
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
        flag_text(&command, "eval_every") ? flag_count(&command, "eval_every", 0) : -1;
    study.eval_windows = flag_count(&command, "eval_windows", 0);

    make_grid(&grid, &command.settings, flag_count(&command, "seeds", 1));
    const int runs_here = (grid.count - part.index + part.count - 1) / part.count;
    study.corpus = read_data(&command);
    check_variants(runs_here < threads ? runs_here : threads);
    open_folder(&study, flag_text(&command, "out"));
    claim_outputs();

    run_part(part, threads);
    const int missing = grid.count - load_finished();
    write_outputs(missing == 0);
    if (missing)
        printf("%d of %d runs are left to other parts. With all of them in %s/runs, the same "
               "command without --part writes the report.\n",
               missing, grid.count, study.folder);
    else print_results(flag_text(&command, "samples") != NULL);
    free_grid(&grid);
    free_corpus(&study.corpus);
    return finish(0);
}
