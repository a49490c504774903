#include "outcome.h"

/* A loss is measured on some windows only, so each test leaves a margin: a gain counts from 2% of
   the entropy, and a gap between the two losses from 10%. */
Outcome outcome_of(const Corpus *corpus, double train_loss, double val_loss) {
    const double entropy = corpus->entropy;
    if (!is_finite(val_loss)) val_loss = train_loss;
    const double train_gain = entropy - train_loss;
    const double val_gain = entropy - val_loss;

    const int has_gap = val_loss - train_loss > 0.1 * entropy;
    if (train_gain > 0.02 * entropy && has_gap && val_gain < train_gain / 2) return OVERFITTED;
    return val_loss >= 0.98 * entropy ? COLLAPSED : LEARNED;
}

void notice_outcome(const Corpus *corpus, int steps, double train_loss, double val_loss) {
    const Outcome outcome = outcome_of(corpus, train_loss, val_loss);
    const int validates_on_the_end = !corpus->options.val && !corpus->options.shuffle;
    if (outcome == COLLAPSED)
        notice("the run has collapsed: after %d steps it is not 2%% better than the characters' "
               "frequencies, which give %.4f. A short run may only need more --steps; otherwise "
               "try another --lr",
               steps, corpus->entropy);
    if (outcome == OVERFITTED)
        notice("the run is overfitting: its loss is %.4f on what it was trained on, but %.4f on "
               "the rest, where the characters' frequencies give %.4f. Try more data, fewer "
               "--steps, a smaller model or --dropout 0.1%s",
               train_loss, val_loss, corpus->entropy,
               validates_on_the_end ? ". If the data's end is unlike the rest, try --shuffle 1"
                                    : "");
}
