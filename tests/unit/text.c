/* Text as people save it. */
#include "check.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define SAME(literal) BYTES(literal), BYTES(literal)
#define CLEAN "z\xC3\xA9\n\xE4\xB8\xAD\xF0\x9F\x98\x80"

/* The bytes decode to `length` characters, `stray` of them not UTF-8, that spell `want`. */
static void reads_as(const char *bytes, size_t size, const char *want, size_t want_size,
                     size_t length, size_t stray) {
    ntx_text *text = ntx_parse_text(bytes, size, NULL, &error);
    CHECK(text != NULL);
    if (!text) return;

    char spelled[200];
    size_t used = 0;
    for (size_t i = 0; i < text->length; i++)
        used += (size_t)ntx_spell(text->chars[text->tokens[i]], spelled + used);
    CHECK(used == want_size && memcmp(spelled, want, used) == 0);
    CHECK(text->length == length);
    CHECK(text->stray == stray);
    for (int i = 1; i < text->vocab; i++) CHECK(text->chars[i - 1] < text->chars[i]);
    ntx_free(text);
}

static void encodings_give_the_same_text(void) {
    reads_as(BYTES(CLEAN), BYTES(CLEAN), 5, 0);
    reads_as(BYTES("\xEF\xBB\xBFz\xC3\xA9\r\n\xE4\xB8\xAD\xF0\x9F\x98\x80"), BYTES(CLEAN), 5, 0);
    reads_as(BYTES("\xFF\xFEz\0\xE9\0\r\0\n\0\x2D\x4E\x3D\xD8\0\xDE"), BYTES(CLEAN), 5, 0);
    reads_as(BYTES("\xFE\xFF\0z\0\xE9\0\n\x4E\x2D\xD8\x3D\xDE\0"), BYTES(CLEAN), 5, 0);
}

static void odd_bytes_come_back_as_they_were(void) {
    reads_as(SAME(""), 0, 0);
    reads_as(SAME("x\0\x1A\xFF\ry\r"), 7, 1);
    reads_as(SAME("caf\xE9 na\xEFve"), 10, 2); /* Latin-1 */
    reads_as(SAME("x\xF0\x9F\x98"), 4, 3);     /* cut short */
    /* Overlong, a surrogate, and past U+10FFFF */
    reads_as(SAME("\xC0\xAF\xED\xA0\x80\xF4\x90\x80\x80"), 9, 9);
    reads_as(SAME("x\xEF\xBB\xBF\xF4\x8F\xBF\xBF"), 3, 0);
}

static void what_cannot_be_text_is_refused(void) {
    REFUSED(ntx_parse_text(BYTES("\xFF\xFEx\0y"), NULL, &error), "UTF-16");
    REFUSED(ntx_parse_text(BYTES("\xFF\xFEx\0\x3D\xD8x\0"), NULL, &error), "UTF-16");
    REFUSED(ntx_parse_text(BYTES("\xFF\xFE\0\0x\0\0\0"), NULL, &error), "UTF-32");
    REFUSED(ntx_parse_text("", 2000000001, NULL, &error), "2 GB");
    REFUSED(ntx_read_text("no/such.txt", NULL, &error), "no/such.txt");
    REFUSED(ntx_read_text("tests", NULL, &error), "tests: ");
}

static void a_known_vocabulary_keeps_its_numbers(void) {
    const ntx_config known = tiny_config("pre", "");
    ntx_text *text = ntx_parse_text(BYTES("e\xFF\xF0\x9F\x98\x80"), &known, &error);
    CHECK(text && text->vocab == 11);
    CHECK(text && text->tokens[0] == 6 && text->tokens[1] == 9 && text->tokens[2] == 10);
    REFUSED(ntx_parse_text(BYTES("abz"), &known, &error), "character 3, 'z'");
    REFUSED(ntx_parse_text(BYTES("a\xFE"), &known, &error), "0xFE");
    ntx_free(text);
}

static void another_encoding_is_named_as_the_likely_cause(void) {
    static const int32_t of_latin_1[] = {'a', 0xDCE9};
    static const int32_t of_utf_8[] = {'a', 0xE9};
    ntx_config known = {.vocab = 2, .chars = of_latin_1};
    REFUSED(ntx_parse_text("a\xC3\xA9", 3, &known, &error), "Latin-1");
    REFUSED(ntx_parse_text("b", 1, &known, &error), "'b'");
    CHECK(!strstr(error.message, "Latin-1"));
    known.chars = of_utf_8;
    REFUSED(ntx_parse_text("a\xE9", 2, &known, &error), "save it as UTF-8");
}

static void only_characters_can_be_tokenized(void) {
    int32_t tokens[] = {'a', -1};
    int32_t chars[2];
    ntx_text text = {.tokens = tokens, .length = 2, .chars = chars};
    REFUSED(ntx_tokenize(&text, NULL, &error), "not a character");
}

void text_tests(void) {
    RUN(encodings_give_the_same_text);
    RUN(odd_bytes_come_back_as_they_were);
    RUN(what_cannot_be_text_is_refused);
    RUN(a_known_vocabulary_keeps_its_numbers);
    RUN(another_encoding_is_named_as_the_likely_cause);
    RUN(only_characters_can_be_tokenized);
}
