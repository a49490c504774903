/* Tests the papers' claims on a text and prints the verdicts as Markdown. In claims/, trials.h has
   the tuning, verdicts.h the statistics, and each paper a file. */
#include "support/program.h"

#include "claims/markdown.h"
#include "compare/folder.h"
#include "compare/store.h"
#include "support/catalog.h"
#include "support/flags.h"
#include "support/machine.h"
#include "support/settings.h"

static const Paper *const papers[] = {&peri_paper, &ngpt_paper, &rmsnorm_paper, &narang_paper};

enum { MOST_CLAIMS = 64, LONGEST_CONTEXT = 256 }; /* that any claim trains at */

static const Claim *claims[MOST_CLAIMS];
static int claim_count;

/* ---- Choosing claims ---- */

static void list_claims(void) {
    for (int i = 0; i < COUNT(papers); i++)
        for (const Claim *claim = papers[i]->claims; claim->name; claim++)
            claims[claim_count++] = claim;
}

static void check_wanted(const char *wanted) {
    for (int i = 0; i < claim_count; i++)
        if (starts_with(claims[i]->name, wanted)) return;
    quit(WRONG_CALL, "no claim is named '%s'; --list prints them", wanted);
}

/* ---- The folder ---- */

static char folder[PATH_ROOM];
static char variants_path[PATH_ROOM];

/* Claims every file before any run. A quick study has a folder of its own inside the other's. */
static void open_study(const char *out, int is_quick, int may_run) {
    if (!*out || strlen(out) > PATH_ROOM - 300) quit(WRONG_CALL, "--out is empty, or too long");
    char path[PATH_ROOM] = "";
    append(folder, sizeof folder, "%s%s", out, is_quick ? "/quick" : "");
    append(path, sizeof path, "%s/claims.csv", folder);
    if (!may_run && !exists(path)) quit(FAILURE, "there is no %s", path);
    open_folder(folder, WHOLE);
    if (may_run) open_store(folder);
    if (may_run) check_file(path, &ROWS_FILE);
    read_rows(path);

    append(variants_path, sizeof variants_path, "%s/variants.md", folder);
    check_file(variants_path, &VARIANTS_PAGE);
    for (int i = 0; i < COUNT(papers); i++) {
        for (const char *const *name = papers[i]->charts; *name; name++) {
            chart_path(path, folder, *name);
            check_file(path, &CHART_FILE);
        }
    }
}

static void save_pages(void) {
    Draft draft;
    print_variants(begin_file(&draft, variants_path));
    end_file(&draft);
    trials_are_for("", 0);
    for (int i = 0; i < COUNT(papers); i++)
        if (papers[i]->draw) papers[i]->draw(folder);
}

/* ---- The study ---- */

static Effect effect_of(const Claim *claim, int may_run) {
    trials_are_for(claim->name, may_run);
    Effect effect = claim->effect(claim->setting);
    effect.least = to_scale(claim->scale, claim->least);
    effect.is_no_worse = claim->is_no_worse;
    return effect;
}

/* Returns whether all of its runs could be done. */
static int run_claim(const Claim *claim) {
    const int is_done = effect_of(claim, 1).verdict != NOT_RUN;
    if (is_done) keep_fresh_rows(claim->name);
    else drop_fresh_rows();
    return is_done;
}

/* Holm's correction is over all claims, whichever were asked for, so all are looked up. */
static void study_claims(Effect *effects, const char *wanted, int may_run) {
    int lacks_data[MOST_CLAIMS] = {0};
    for (int i = 0; i < claim_count && may_run; i++)
        if (starts_with(claims[i]->name, wanted)) lacks_data[i] = !run_claim(claims[i]);

    Buffer older = {0};
    for (int i = 0; i < claim_count; i++) {
        effects[i] = effect_of(claims[i], 0);
        if (lacks_data[i]) effects[i].verdict = NOT_RUN;
        if (trials_met_other_code() && effects[i].verdict != NOT_RUN)
            add_text(&older, "%s%s", older.text ? ", " : "", claims[i]->name);
    }
    if (older.text)
        notice("%s/claims.csv keeps what other code measured for %s, until those are run again",
               folder, older.text);
    free(older.text);
    judge_all(effects, claim_count);
}

static void print_verdicts(const Effect *effects, const char *wanted, int is_quick) {
    const Effect *effect = effects;
    for (int i = 0; i < COUNT(papers); i++) {
        int shown = 0;
        for (const Claim *claim = papers[i]->claims; claim->name; claim++, effect++) {
            if (!starts_with(claim->name, wanted)) continue;
            if (shown++ == 0) print_claims_heading(stdout, papers[i]);
            print_claim(stdout, claim, effect, is_quick);
        }
        if (shown) putchar('\n');
    }
    if (is_quick) puts("A quick run gives no verdict: it has one seed, no tuning and few steps.");
}

int main(int argc, char **argv) {
    static Flag flags[] = {
        {"claim", "", "a claim's name or its beginning, such as ngpt; all by default", 0},
        {"list", NULL, "print the claims' names", 1},
        {"quick", NULL, "a twentieth of the steps, one seed and no tuning; it gives no verdict", 1},
        {"report", NULL, "run nothing, and read no text: judge the runs in --out", 1},
        {"out", "claims", "the folder for claims.csv, variants.md, charts and finished runs", 0},
        {0}};
    static Command command = {.usage =
                                  "papers TEXT [flags]\n\n"
                                  "Prints each claim, our effect with its interval, and a verdict. "
                                  "Run it again to go on after a stop.",
                              .flags = flags};
    usable_cores();
    read_command(&command, argc, argv);
    list_claims();
    if (flag_text(&command, "list")) {
        for (int i = 0; i < claim_count; i++)
            printf("%-23s %s\n", claims[i]->name, claims[i]->statement);
        return finish(0);
    }
    const char *wanted = flag_text(&command, "claim");
    check_wanted(wanted);
    const int is_quick = flag_text(&command, "quick") != NULL;
    const int may_run = !flag_text(&command, "report");
    expect_files(&command, may_run);

    static Study study = {.eval_every = TEN_IN_A_RUN}; /* as compare's, so that they share runs */
    if (may_run) {
        setting_names(); /* both are listed before there are threads */
        catalog();
        study.corpus = read_data(&command);
        need_validation(&study.corpus, LONGEST_CONTEXT);
    }
    open_study(flag_text(&command, "out"), is_quick, may_run);
    find_tasks_beside(command.program);
    begin_calls(may_run ? &study : NULL);
    begin_trials(is_quick);

    Effect effects[MOST_CLAIMS];
    study_claims(effects, wanted, may_run);
    save_pages();
    print_verdicts(effects, wanted, is_quick);
    return finish(0);
}
