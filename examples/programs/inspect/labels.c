/* The axes of the page's maps: what a token looks like, and how much room it gets. */
#include "figures.h"

/* White space becomes visible, and the private-use characters
   at the end of Unicode, which an architecture may take as marks of its own, get numbers. */
Glyph glyph_of(const Trace *trace, int32_t token) {
    const int32_t character = ntx_about(trace->model).config->chars[token];
    Glyph glyph = {""};
    if (character == ' ') ntx_spell(0xB7, glyph.text);         /* a middle dot */
    else if (character == '\n') ntx_spell(0x21B5, glyph.text); /* a bent arrow */
    else if (character == '\t') ntx_spell(0x2192, glyph.text); /* an arrow */
    else if (character == 0) ntx_spell(0xFFFD, glyph.text);    /* the replacement character */
    else if (character >= 0x10FFF0)
        append(glyph.text, sizeof glyph.text, "<%d>", (int)character - 0x10FFF0);
    else ntx_spell(character, glyph.text);
    return glyph;
}

void label_positions(Page *page) {
    for (int i = 0; i < page->trace->time && i < MOST_LABELLED; i++) {
        page->glyphs[i] = glyph_of(page->trace, page->trace->tokens[i]);
        page->labels[i] = page->glyphs[i].text;
    }
}

/* With a source, an activation does not say which of the two sequences it runs along. */
const char *const *position_labels(const Page *page, int positions, int pixels) {
    const Trace *trace = page->trace;
    if (trace->source || positions != trace->time) return NULL;
    return positions <= MOST_LABELLED && 9 * positions <= pixels ? page->labels : NULL;
}

int pixels_for(int cells, int each, int least, int most) {
    return (int)fmax(least, fmin(most, (double)cells * each));
}
