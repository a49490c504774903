#include "conclusion.h"

#include "../support/catalog.h"
#include "../support/numbers.h"
#include "../support/settings.h"
#include "../support/warmup.h"
#include "budgets.h"
#include "statistics.h"
#include "summary.h"

/* ---- Warnings ---- */

/* Several variants may give cause for the same one, which is added once. */
LIKE_PRINTF(2) static void warn(Buffer *out, const char *format, ...) {
    char line[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!out->text || !strstr(out->text, line)) add_text(out, "warning: %s\n", line);
}

void add_warmup_warnings(Buffer *out, const Grid *grid) {
    for (int variant = 0; variant < grid->variants; variant++) {
        const ntx_config *c = &cell_at(grid, variant, grid->rates - 1)->config;
        if (!ends_in_warmup(c)) continue;
        warn(out,
             "a run of %d steps ends inside its warm-up of %d, so a rate of %g reaches only %.3g; "
             "try --warmup %d",
             c->steps, c->warmup, c->lr, highest_rate(c), c->steps / 10);
    }
}

static void warn_of_best_cell(Buffer *out, const Grid *grid, int variant) {
    const Run *best = best_cell(grid, variant);
    const int is_lowest = best == cell_at(grid, variant, 0);
    const int is_highest = best == cell_at(grid, variant, grid->rates - 1);
    if (is_lowest != is_highest)
        warn(out, "the best rate of %s is at the edge of the sweep; try a %s one",
             label_of(grid, variant), is_lowest ? "lower" : "higher");
    if (summary_of(grid, best).overfitted)
        warn(out,
             "%s overfitted: it learned its training text by heart; try fewer --steps or more text",
             label_of(grid, variant));
}

/* ---- One contest ---- */

/* Variants that are ranked against each other */
typedef struct {
    const Grid *grid;   /* that they are in */
    int *variants;      /* [count] */
    int count;          /* of variants */
    int leader;         /* the one with the lowest loss */
    int is_one_of_many; /* 1: it has those of one budget; 0: it has them all */
    char at[220];       /* " at steps=100" for one of many, or else empty */
} Contest;

static Summary best_summary(const Grid *grid, int variant) {
    return summary_of(grid, best_cell(grid, variant));
}

/* Methods are ranked at each budget, since any method does better with more tokens. */
static int has_many_contests(const Grid *grid) {
    const int last = grid->variants - 1;
    return !same_budget(grid, 0, last) && !same_method(grid, 0, last);
}

/* The one that `first` takes part in. Free its variants. */
static Contest contest_of(const Grid *grid, int first) {
    Contest contest = {.grid = grid, .leader = first, .is_one_of_many = has_many_contests(grid)};
    contest.variants = zeroed((size_t)grid->variants, sizeof *contest.variants);
    if (contest.is_one_of_many)
        append(contest.at, sizeof contest.at, " at %s", grid->labels[first].budget);
    for (int variant = first; variant < grid->variants; variant++) {
        if (contest.is_one_of_many && !same_budget(grid, first, variant)) continue;
        contest.variants[contest.count++] = variant;
        if (is_better(best_summary(grid, variant), best_summary(grid, contest.leader)))
            contest.leader = variant;
    }
    return contest;
}

static const char *name_in(const Contest *contest, int variant) {
    const Label *label = &contest->grid->labels[variant];
    return contest->is_one_of_many ? label->method : label->text;
}

/* Whether its loss is below the rival's beyond the 95% interval of their differences by seed */
static int clearly_beats(const Grid *grid, int variant, int rival) {
    const Run *ours = best_cell(grid, variant);
    const Run *theirs = best_cell(grid, rival);
    double *gaps = zeroed((size_t)grid->seeds, sizeof *gaps);
    for (int i = 0; i < grid->seeds; i++) gaps[i] = capped_loss(theirs + i) - capped_loss(ours + i);
    const double mean = mean_of(gaps, grid->seeds);
    const double margin = margin_of(gaps, grid->seeds);
    free(gaps);
    return is_finite(mean + margin) && mean > margin;
}

/* The names of those that the leader does not clearly beat. For free; NULL if there is none. */
static char *close_rivals(const Contest *contest) {
    Buffer names = {0};
    for (int i = 0; i < contest->count; i++) {
        const int rival = contest->variants[i];
        if (rival != contest->leader && !clearly_beats(contest->grid, contest->leader, rival))
            add_text(&names, "%s%s", names.text ? ", " : "", name_in(contest, rival));
    }
    return names.text;
}

/* Whether some variant has this setting at another value than the leader has */
static int differs_from_leader(const Contest *contest, const char *key) {
    const ntx_config *leading = &cell_at(contest->grid, contest->leader, 0)->config;
    if (!has_setting(leading, key)) return 0;
    char ours[256];
    ntx_get(leading, key, ours);
    for (int i = 0; i < contest->count; i++) {
        const ntx_config *config = &cell_at(contest->grid, contest->variants[i], 0)->config;
        char theirs[256];
        ntx_get(config, key, theirs);
        if (has_setting(config, key) && !same(ours, theirs)) return 1;
    }
    return 0;
}

/* The settings that were not given, and whose defaults differ: "--lr, --warmup". Any of them may be
   the cause of the lead. For free; NULL if there is none. */
static char *untuned_differences(const Contest *contest) {
    Buffer names = {0};
    for (int i = 0; setting_names()[i]; i++) {
        const char *key = setting_names()[i];
        if (same(key, "threads") || axis_named(contest->grid, key)) continue;
        if (differs_from_leader(contest, key))
            add_text(&names, "%s--%s", names.text ? ", " : "", key);
    }
    return names.text;
}

static int all_diverged(const Contest *contest) {
    for (int i = 0; i < contest->count; i++)
        if (best_summary(contest->grid, contest->variants[i]).diverged < contest->grid->seeds)
            return 0;
    return 1;
}

static int leader_has_more_tokens(const Contest *contest) {
    const double ours = result_of(cell_at(contest->grid, contest->leader, 0), "tokens");
    for (int i = 0; i < contest->count; i++)
        if (ours > result_of(cell_at(contest->grid, contest->variants[i], 0), "tokens")) return 1;
    return 0;
}

/* Of a leader that has learned something */
static void judge_lead(Buffer *warnings, Buffer *verdicts, const Contest *contest) {
    const char *name = name_in(contest, contest->leader);
    const int seeds = contest->grid->seeds;
    char *untuned = untuned_differences(contest);
    char *rivals = close_rivals(contest);
    if (untuned && rivals)
        warn(warnings, "the variants also differ in their defaults for %s", untuned);
    if (leader_has_more_tokens(contest))
        warn(warnings, "%s trained on more tokens than a rival did", name);

    if (seeds == 1) {
        add_text(verdicts,
                 "One seed cannot tell a difference from noise, but %s leads%s; give --seeds 3 or "
                 "more.\n",
                 name, contest->at);
    } else if (rivals) {
        add_text(verdicts,
                 "Too close to call: %s leads%s, but within the noise of %d seeds against %s.\n",
                 name, contest->at, seeds, rivals);
    } else if (untuned) {
        add_text(verdicts,
                 "No verdict: %s has the lowest loss%s, but the variants also differ in their "
                 "defaults for %s; give each a value or a list.\n",
                 name, contest->at, untuned);
    } else {
        add_text(verdicts, "Winner: %s%s, beyond the 95%% interval over %d paired seeds.\n", name,
                 contest->at, seeds);
    }
    free(untuned);
    free(rivals);
}

static void judge(Buffer *warnings, Buffer *verdicts, const Contest *contest) {
    const Summary leading = best_summary(contest->grid, contest->leader);
    if (all_diverged(contest)) {
        add_text(verdicts, "Nobody leads: every run diverged%s; try a lower --lr.\n", contest->at);
    } else if (!leading.improved) {
        add_text(verdicts, "Nobody leads: no run ended below the loss it began with%s; try %s.\n",
                 contest->at, leading.overfitted ? "more text" : "other rates");
    } else {
        if (leading.collapsed + leading.diverged == contest->grid->seeds)
            warn(warnings,
                 "even the best variant%s learned no more than the characters' frequencies; try "
                 "more --steps or other rates",
                 contest->at);
        judge_lead(warnings, verdicts, contest);
    }
}

/* ---- The whole ---- */

/* An architecture may make its own examples, as t5 does by cutting out spans. Losses compare only
   among those that make them with the same function. Returns the name of one that does not share
   its function with all the rest, or NULL. */
static const char *arch_with_another_task(const Grid *grid) {
    for (int variant = 0; variant < grid->variants; variant++) {
        const ntx_arch *arch = arch_named(cell_at(grid, variant, 0)->config.arch);
        if (!arch || !arch->example) continue;
        for (int rival = 0; rival < grid->variants; rival++) {
            const ntx_arch *other = arch_named(cell_at(grid, rival, 0)->config.arch);
            if (!other || other->example != arch->example) return arch->name;
        }
        return NULL;
    }
    return NULL;
}

static void add_verdicts(Buffer *out, const Grid *grid) {
    Buffer verdicts = {0};
    const int has_many = has_many_contests(grid);
    for (int first = 0; first < (has_many ? grid->variants : 1); first++) {
        if (!same_method(grid, first, 0)) continue;
        const Contest contest = contest_of(grid, first);
        judge(out, &verdicts, &contest);
        free(contest.variants);
    }
    if (has_many && out->text && !ends_with(out->text, "\n\n")) add_text(out, "\n");
    if (has_many) add_tokens_table(out, grid);
    add_text(out, "%s", verdicts.text);
    free(verdicts.text);
}

void add_conclusion(Buffer *out, const Grid *grid) {
    add_warmup_warnings(out, grid);
    for (int variant = 0; variant < grid->variants; variant++)
        warn_of_best_cell(out, grid, variant);
    if (grid->variants < 2) return;
    if (grid->rates == 1) warn(out, "each variant ran at one rate; give --lr a list to be fair");

    const char *odd_one = arch_with_another_task(grid);
    if (odd_one)
        add_text(out, "Nobody leads: %s makes its own examples, so its loss is on another task.\n",
                 odd_one);
    else add_verdicts(out, grid);
}
