#include "words.h"

#include "seeds.h"

static tale_words words;

int learn_words(const char *more) {
    words = tale_vocabulary();
    tale_add_words(&words, more);
    return words.count;
}

void push_text(Sequence *s, const char *text) {
    const int count = tale_tokens(&words, text, s->at + s->length, LONGEST_SEQUENCE - s->length);
    if (count < 0) quit(FAILURE, "'%s' is too long, or has an unknown word", text);
    s->length += count;
}

void push_pattern(Sequence *s, tale *t, const char *pattern) {
    char text[TALE_MOST_CHARACTERS] = "";
    tale_say(t, pattern, text);
    push_text(s, text);
}

void push_parts(Sequence *s, const tale *t, int parts) {
    char text[TALE_MOST_CHARACTERS];
    snprintf(text, sizeof text, "%.*s", t->parts[parts - 1].end, t->text);
    push_text(s, text);
}

void print_words(const char *label, const Sequence *s) {
    char text[TALE_MOST_CHARACTERS] = "";
    const int closed = s->length > 0 && s->at[s->length - 1] >= words.count;
    tale_spell(&words, s->at, s->length - closed, text);
    printf("%-9s %s\n", label, text);
}

/* Training's seeds are odd, and the held-out ones even. */
tale training_tale(uint64_t seed, int batch, int index) {
    return tale_blank(tale_scramble(2 * stream_for(stream_for(seed, batch), index) + 1));
}

tale held_out_tale(int index) {
    return tale_blank(tale_scramble(2 * (uint64_t)index));
}
