#include "budgets.h"

#include "statistics.h"
#include "summary.h"

typedef struct {
    double tokens; /* that a variant trains on */
    double loss;   /* at its best rate */
} Spent;

static Spent spent_by(const Grid *grid, int variant) {
    const Run *cell = best_cell(grid, variant);
    return (Spent){result_of(cell, "tokens"), summary_of(grid, cell).capped};
}

static int by_tokens_and_loss(const void *left, const void *right) {
    const Spent *a = left;
    const Spent *b = right;
    if (a->tokens != b->tokens) return a->tokens > b->tokens ? 1 : -1;
    return (a->loss > b->loss) - (a->loss < b->loss);
}

/* Fills in a method's budgets in ascending order, and returns how many there are. One that gains
   nothing on a smaller budget is left out, so that the losses fall. */
static int falling_curve(const Grid *grid, int variant, double *log_tokens, double *losses) {
    Spent *all = zeroed((size_t)grid->variants, sizeof *all);
    int budgets = 0;
    for (int other = 0; other < grid->variants; other++)
        if (same_method(grid, variant, other)) all[budgets++] = spent_by(grid, other);
    qsort(all, (size_t)budgets, sizeof *all, by_tokens_and_loss);

    int count = 0;
    for (int i = 0; i < budgets; i++) {
        if (count > 0 && all[i].loss >= losses[count - 1]) continue;
        log_tokens[count] = log(all[i].tokens);
        losses[count++] = all[i].loss;
    }
    free(all);
    return count;
}

double tokens_to_reach(const Grid *grid, int variant, double loss) {
    double *log_tokens = zeroed((size_t)grid->variants, sizeof *log_tokens);
    double *losses = zeroed((size_t)grid->variants, sizeof *losses);
    const int count = falling_curve(grid, variant, log_tokens, losses);
    double tokens = exp(log_tokens[0]);
    if (loss > losses[0]) tokens = 0;
    else if (loss < losses[count - 1]) tokens = HUGE_VAL;
    else if (count > 1) tokens = exp(x_at_level(log_tokens, losses, count, loss));
    free(log_tokens);
    free(losses);
    return tokens;
}

/* ---- The table ---- */

static double fewest_tokens(const Grid *grid, int variant) {
    double fewest = HUGE_VAL;
    for (int other = 0; other < grid->variants; other++)
        if (same_method(grid, variant, other)) fewest = fmin(fewest, spent_by(grid, other).tokens);
    return fewest;
}

/* Every method reaches this loss with that budget, or with less. */
static double highest_loss_at(const Grid *grid, int variant) {
    double highest = 0;
    for (int other = 0; other < grid->variants; other++)
        if (same_budget(grid, variant, other)) highest = fmax(highest, spent_by(grid, other).loss);
    return highest;
}

static void add_cell(Buffer *out, const Grid *grid, int variant, const char *text) {
    const int width = (int)fmax(14, (double)strlen(grid->labels[variant].method));
    add_text(out, "  %*s", width, text);
}

static void add_row(Buffer *out, const Grid *grid, double loss) {
    add_text(out, "%8.4f", loss);
    for (int variant = 0; variant < grid->variants; variant++) {
        if (!same_budget(grid, variant, 0)) continue;
        const double tokens = tokens_to_reach(grid, variant, loss);
        char text[40] = "";
        if (tokens > 0) append(text, sizeof text, "%.0f", tokens);
        else append(text, sizeof text, "under %.0f", fewest_tokens(grid, variant));
        add_cell(out, grid, variant, text);
    }
    add_text(out, "\n");
}

/* The first budget's variants stand for the methods, and the first method's for the budgets. */
void add_tokens_table(Buffer *out, const Grid *grid) {
    add_text(out, "Tokens that each needs for the same loss:\nval_loss");
    for (int variant = 0; variant < grid->variants; variant++)
        if (same_budget(grid, variant, 0))
            add_cell(out, grid, variant, grid->labels[variant].method);
    add_text(out, "\n");
    for (int variant = 0; variant < grid->variants; variant++)
        if (same_method(grid, variant, 0)) add_row(out, grid, highest_loss_at(grid, variant));
    add_text(out, "\n");
}
