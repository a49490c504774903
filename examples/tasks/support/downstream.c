#include "downstream.h"

#include "../../zoo/spans.h"
#include "seeds.h"

enum { NAMES = TALE_COUNT(tale_names), EVENTS = 2 };

static ntx_config sizes; /* only its vocab, for the sentinels */

int downstream_vocabulary(void) {
    sizes.vocab = learn_words("yes gained some is lives what where more than first") + T5_SENTINELS;
    return sizes.vocab;
}

static Example closed(Example example) {
    close_example(&example, t5_end(&sizes));
    return example;
}

/* Makes a tale's first parts the source. A tale is drawn again if it leaves fewer than
   `spare` tokens, or has no event of a kind in the mask `needed`. */
static tale push_tale(Example *example, tale *dice, int parts, int spare, int needed) {
    for (;;) {
        tale t = tale_blank(tale_scramble(dice->state));
        tale_choose(dice, 2);
        tale_tell_all(&t, EVENTS);
        example->source.length = 0;
        push_parts(&example->source, &t, parts);
        const int kinds = 1 << t.parts[1].kind | 1 << t.parts[2].kind;
        if (example->source.length + spare < DOWNSTREAM_CONTEXT && (kinds & needed)) return t;
    }
}

/* ---- The table of facts ---- */

/* A blank tale whose cast is one double name, with its trade and its place */
static tale person_of(int index) {
    tale t = tale_blank(0);
    t.cast['A'] = index / NAMES;
    t.cast['B'] = index % NAMES;
    t.cast['j'] = draw_below(1, index, TALE_COUNT(tale_trades));
    t.cast['p'] = draw_below(2, index, TALE_COUNT(tale_places));
    return t;
}

/* ---- Pre-training ---- */

/* Moves `size` tokens of the text, from `start` on, to the targets. */
static void cut_span(Example *example, const Sequence *text, int start, int size, int span) {
    push_token(&example->source, t5_sentinel(&sizes, span));
    push_token(&example->targets, t5_sentinel(&sizes, span));
    for (int t = start; t < start + size; t++) push_token(&example->targets, text->at[t]);
}

/* As t5_corrupt does, on a text of any length */
static Example corrupted_tale(tale *dice) {
    Example whole;
    push_tale(&whole, dice, EVENTS + 2, 0, ~0);
    const Sequence *text = &whole.source;
    const int spans = (text->length + 10) / 20;
    const int part = text->length / spans;

    Example example = {.source.length = 0};
    int read = 0;
    for (int span = 0; span < spans; span++) {
        const int start = span * part + tale_choose(dice, part - T5_SPAN + 1);
        while (read < start) push_token(&example.source, text->at[read++]);
        cut_span(&example, text, start, T5_SPAN, span);
        read += T5_SPAN;
    }
    while (read < text->length) push_token(&example.source, text->at[read++]);
    return example;
}

/* The span is always the fact itself, as in salient span masking (Guu et al. 2020). Spans cut at
   random would ask for each fact only a few times in a run. */
static Example corrupted_fact(tale *dice) {
    tale person = person_of(tale_choose(dice, NAMES * NAMES));
    const int asks_trade = tale_choose(dice, 2);
    Example example = {.source.length = 0};
    Sequence fact = {0};
    push_pattern(&example.source, &person, asks_trade ? "%A %B is a" : "%A %B lives by the");
    push_pattern(&fact, &person, asks_trade ? "%j" : "%p");
    cut_span(&example, &fact, 0, 1, 0);
    push_text(&example.source, ".");
    return example;
}

Example pretraining_example(tale dice, int is_fact) {
    return closed(is_fact ? corrupted_fact(&dice) : corrupted_tale(&dice));
}

/* ---- Claims. A false one is made of the tale's own words, and half of them are false. ---- */

static int has_event(const tale *t, const char *pattern) {
    return t->parts[1].pattern == pattern || t->parts[2].pattern == pattern;
}

/* Who gave? Whose trade? More than at first? NULL if the tale has no such claim to make. */
static const char *claim_about(tale *t, int kind, int is_true) {
    const int gave = has_event(t, tale_gains[1]);
    const int sold = has_event(t, tale_losses[1]);
    const int change = t->parts[EVENTS].count - t->parts[0].count;
    if (kind == 0 && gave) return is_true ? "%B gave some %t?" : "%A gave some %t?";
    if (kind == 1 && (gave || sold) && t->cast['j'] != t->cast['k']) {
        if (tale_choose(t, 2)) return is_true ? "%A is a %j?" : "%A is a %k?";
        return is_true ? "%B is a %k?" : "%B is a %j?";
    }
    if (kind == 2 && change != 0 && (change > 0) == is_true) return "%A had more than at first?";
    return NULL;
}

static Example claim_example(tale dice, int kind, int held_out) {
    (void)held_out;
    const int is_true = tale_choose(&dice, 2);
    Example example = {.source.length = 0};
    for (;;) {
        tale t = push_tale(&example, &dice, EVENTS + 1, 9, 1 << TALE_GAIN | 1 << TALE_LOSS);
        const char *claim = claim_about(&t, kind, is_true);
        if (!claim) continue;
        push_pattern(&example.source, &t, claim);
        push_text(&example.targets, is_true ? "yes" : "no");
        return closed(example);
    }
}

/* ---- Summaries ---- */

static Example summary_example(tale dice, int kind, int held_out) {
    (void)kind;
    (void)held_out;
    Example example = {.source.length = 0};
    tale t = push_tale(&example, &dice, EVENTS + 1, 0, 1 << TALE_GAIN | 1 << TALE_LOSS);
    const int change = t.parts[EVENTS].count - t.parts[0].count;
    t.change = abs(change);
    push_pattern(&example.targets, &t, change < 0 ? "%A the %j lost %d." : "%A the %j gained %d.");
    return closed(example);
}

/* ---- Facts ---- */

static Example fact_example(tale dice, int asks_trade, int held_out) {
    int index = tale_choose(&dice, NAMES * NAMES);
    while (draw_below(3, index, 2) != held_out) index = tale_choose(&dice, NAMES * NAMES);
    tale person = person_of(index);
    Example example = {.source.length = 0};
    push_pattern(&example.source, &person, asks_trade ? "%A %B is a what?" : "%A %B lives where?");
    push_pattern(&example.targets, &person, asks_trade ? "%j" : "%p");
    return closed(example);
}

const Downstream downstream_tasks[3] = {{"claims", 3, 0, claim_example},
                                        {"summaries", 1, 1, summary_example},
                                        {"facts", 2, 0, fact_example}};
