#include "story.h"

#include "../compare/curves.h"
#include "../compare/summary.h"

static void add_moral(Chapter *chapter, int is_borne_out, const char *moral) {
    add_text(&chapter->caption, " %s",
             is_borne_out ? moral : "That is not what these runs usually show.");
}

static double loss_at(const Grid *grid, int variant, int rate) {
    return capped_loss(cell_at(grid, variant, rate));
}

/* ---- The loss ---- */

static Chapter of_rates(const Grid *grid) {
    const Chart empty = {.title = "Final loss by learning rate", .y = {.title = "validation loss"}};
    Chapter chapter = {"Which placement learns best?", against_rate(grid, empty), {0}};
    const int highest = grid->rates - 1;
    int best = 0;
    int worst = 0; /* at the highest rate */
    for (int variant = 0; variant < PLACEMENTS; variant++) {
        if (capped_loss(best_cell(grid, variant)) < capped_loss(best_cell(grid, best)))
            best = variant;
        if (loss_at(grid, variant, highest) > loss_at(grid, worst, highest)) worst = variant;
    }
    add_text(&chapter.caption,
             "The learning rate is the size of each step of training, and a lower loss is a better "
             "guess at the next character. %s reaches the lowest loss, %.2f, at a rate of %g. At a "
             "rate of %g, %s does worst, with %.2f.",
             label_of(grid, best), capped_loss(best_cell(grid, best)),
             best_cell(grid, best)->config.lr, cell_at(grid, worst, highest)->config.lr,
             label_of(grid, worst), loss_at(grid, worst, highest));

    int all_suffer = 1;
    for (int variant = 0; variant < PLACEMENTS; variant++)
        if (best_cell(grid, variant) == cell_at(grid, variant, highest)) all_suffer = 0;
    add_moral(&chapter, all_suffer,
              "That rate is too high for all four, and the next charts show how it harms them.");
    return chapter;
}

static Chapter of_collapse(const Grid *grid, const Corpus *corpus) {
    const int rate = grid->rates - 2;
    const Chart empty = {.title = "Training loss at a high rate", .y = {.title = "training loss"}};
    Chapter chapter = {
        "What goes wrong with Post-LN?", over_steps(grid, empty, "train_loss", rate), {0}};
    const Run *post = cell_at(grid, POST, rate);
    double others = 0; /* the highest of their losses */
    for (int variant = PRE; variant < PLACEMENTS; variant++)
        others = fmax(others, result_of(cell_at(grid, variant, rate), "train_loss"));
    add_text(&chapter.caption,
             "At a rate of %g, Post-LN's training loss ends at %.2f, while the other three end at "
             "%.2f or less. Knowing only how common each character is gives a loss of %.2f.",
             post->config.lr, result_of(post, "train_loss"), others, corpus->entropy);
    add_moral(&chapter, result_of(post, "collapsed") > 0 && others < 0.9 * corpus->entropy,
              "So Post-LN has collapsed: it has learned no more than that. Its norms lie on the "
              "main path, so every gradient must pass through all the norms above it.");
    return chapter;
}

/* ---- The residual stream ---- */

static Chapter of_activations(const Grid *grid) {
    const int rate = grid->rates - 1;
    const Chart empty = {.title = "Largest activation at the highest rate",
                         .y = {.title = "largest number in the stream", .logarithmic = 1}};
    Chapter chapter = {
        "What goes wrong with Pre-LN?", over_steps(grid, empty, "largest", rate), {0}};
    const double pre = measured(cell_at(grid, PRE, rate), AT_END, "curve", "largest");
    const double peri = measured(cell_at(grid, PERI, rate), AT_END, "curve", "largest");
    add_text(&chapter.caption,
             "The residual stream is the vector that passes from layer to layer, and each sublayer "
             "adds to it. After training at a rate of %g, the largest number in it is %.0f for "
             "Pre-LN and %.0f for Peri-LN.",
             cell_at(grid, PRE, rate)->config.lr, pre, peri);
    add_moral(&chapter, pre > 10 * peri,
              "Nothing limits what a Pre-LN sublayer adds, so its activations grow with its "
              "weights. In a large model, that can overflow 16-bit numbers.");
    return chapter;
}

static double last_variance(const Grid *grid, int variant, int rate) {
    return measured(cell_at(grid, variant, rate), AT_END, "curve", "variance");
}

static Chapter of_depth(const Grid *grid) {
    const int rate = grid->rates - 1;
    const Chart empty = {.title = "Size of the stream by depth, at the highest rate",
                         .y = {.title = "variance of the stream", .logarithmic = 1}};
    const Probed variance = {"", "variance", AT_END};
    Chapter chapter = {"How do Peri-LN and nGPT keep the stream small?",
                       by_depth(grid, empty, variance, rate),
                       {0}};
    const double pre = last_variance(grid, PRE, rate);
    const double peri = last_variance(grid, PERI, rate);
    const double ngpt = last_variance(grid, NGPT, rate);
    add_text(&chapter.caption,
             "These are the same trained models, sublayer by sublayer. After the last one, the "
             "stream's variance is %.0f for Pre-LN, %.0f for Peri-LN and %.2f for nGPT.",
             pre, peri, ngpt);
    add_moral(&chapter, pre > 10 * peri && peri > ngpt,
              "Peri-LN normalizes what each sublayer adds, before it is added. nGPT goes further, "
              "and brings the whole stream back to length 1 after every sublayer.");
    return chapter;
}

void tell_story(Chapter chapters[CHAPTERS], const Grid *grid, const Corpus *corpus) {
    chapters[0] = of_rates(grid);
    chapters[1] = of_collapse(grid, corpus);
    chapters[2] = of_activations(grid);
    chapters[3] = of_depth(grid);
}
