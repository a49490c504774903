#include "reading.h"

#include "outputs.h"

/* Each stage marks what it drops and moves nothing, so that messages give the file's own places. */
enum { DROPPED = -1 };

enum { STRAY_BASE = 0xDC00 }; /* the library reads a byte b that is not UTF-8 as this + b */

static const char the_prompt[] = "the prompt"; /* in place of a file's name */

const char *name_of_input(const char *path) {
    return same(path, "-") ? "standard input" : path;
}

static int is_stray(int32_t character) {
    return character >= STRAY_BASE + 0x80 && character <= STRAY_BASE + 0xFF;
}

static double line_of(const Characters *text, size_t index) {
    double line = 1;
    for (size_t i = 0; i < index; i++) line += text->at[i] == '\n';
    return line;
}

static int by_value(const void *a, const void *b) {
    const int32_t x = *(const int32_t *)a;
    const int32_t y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

int token_of(const ntx_config *known, int32_t character) {
    const int32_t *found =
        bsearch(&character, known->chars, (size_t)known->vocab, sizeof character, by_value);
    return found ? (int)(found - known->chars) : -1;
}

/* ---- Decoding ---- */

static Characters characters_of(ntx_text *text) {
    for (size_t i = 0; i < text->length; i++) text->tokens[i] = text->chars[text->tokens[i]];
    return (Characters){.at = text->tokens, .length = text->length, .parsed = text};
}

static Characters parse_string(const char *bytes, size_t size, const char *name) {
    ntx_error error;
    ntx_text *parsed = ntx_parse_text(bytes, size, NULL, &error);
    if (!parsed) quit(FAILURE, "%s: %s", name, error.message);
    return characters_of(parsed);
}

static Characters parse_standard_input(void) {
    const size_t longest = 2000000000; /* the library's limit, which it words itself */
    char *bytes = NULL;
    size_t size = 0;
    make_binary(stdin);
    for (size_t room = 0; size == room && size <= longest;) {
        room = room > longest / 2 ? longest + 1 : 2 * room + 65536;
        bytes = resized(bytes, room);
        size += fread(bytes + size, 1, room - size, stdin);
    }
    if (ferror(stdin)) quit(FAILURE, "standard input: %s", strerror(errno));
    const Characters text = parse_string(bytes, size, "standard input");
    free(bytes);
    return text;
}

static Characters decode(const char *path) {
    static int took_standard_input;
    if (same(path, "-")) {
        if (took_standard_input++) quit(WRONG_CALL, "standard input, '-', can be read only once");
        protect_standard_input("the input text");
        return parse_standard_input();
    }
    ntx_error error;
    ntx_text *text = ntx_read_text(path, NULL, &error);
    if (!text) quit(FAILURE, "%s", error.message);
    protect_input(path, "the input text");
    return characters_of(text);
}

/* `split -b` cuts anywhere: within a CRLF, or between the bytes of one character. */
static void join_cut_character(Characters *before, Characters *after) {
    if (!before->length || !after->length) return;
    int32_t *end = before->at + before->length;
    if (end[-1] == '\r' && after->at[0] == '\n') end[-1] = DROPPED;

    size_t back = 0; /* to the byte that began a character */
    while (back < 3 && back < before->length && is_stray(*(end - back - 1))) {
        back++;
        if (*(end - back) >= STRAY_BASE + 0xC0) break;
    }
    char bytes[4];
    size_t size = 0;
    for (; size < back; size++) bytes[size] = (char)(*(end - back + size) - STRAY_BASE);
    for (size_t i = 0; back && size < 4 && i < after->length && is_stray(after->at[i]); i++) {
        bytes[size++] = (char)(after->at[i] - STRAY_BASE);
        ntx_text *whole = ntx_parse_text(bytes, size, NULL, NULL);
        const int32_t character = whole && whole->length == 1 ? whole->chars[0] : DROPPED;
        ntx_free(whole);
        if (character == DROPPED) continue;
        for (size_t j = 1; j <= back; j++) *(end - j) = DROPPED;
        for (size_t j = 0; j < i; j++) after->at[j] = DROPPED;
        after->at[i] = character;
        return;
    }
}

/* ---- Is it text? ---- */

/* Latin-1 has up to a sixth of stray bytes, and compressed data about half. What a model was
   trained on is text to that model. */
static void check_is_text(const Characters *text, const char *name, const Reading *reading) {
    double nuls = 0;
    double strays = 0;
    size_t first = 0;
    for (size_t i = 0; i < text->length; i++) {
        const int32_t character = text->at[i];
        if (character != 0 && !is_stray(character)) continue;
        if (reading->known && token_of(reading->known, character) >= 0) continue;
        if (nuls + strays == 0) first = i;
        if (character == 0) nuls++;
        else strays++;
    }
    const int many_strays = strays > 16 && strays > 0.3 * (double)text->length;
    if ((nuls > 0 || many_strays) && !reading->force_text)
        quit(FAILURE,
             "%s is not text: from line %.0f on, it has %.0f NUL bytes and %.0f that are not valid "
             "UTF-8. It may be compressed, a document, UTF-16 without a byte-order mark, or in an "
             "old encoding. Unpack it or save it as UTF-8, or insist with --force_text 1",
             name, line_of(text, first), nuls, strays);
    const int keeps_them = !reading->known || reading->unknown == ADD_UNKNOWN;
    if (strays > 0 && keeps_them)
        notice("%s has %.0f bytes that are not valid UTF-8; each is kept as a token", name, strays);
}

/* ---- Lines ---- */

static int is_space(int32_t character) {
    return character == ' ' || character == '\t' || character == 0xA0 || character == DROPPED;
}

/* Any of LF, CRLF and CR ends a line. The spaces at its end cannot be seen, and are dropped, which
   leaves a blank line empty. `cat` can leave a byte-order mark at a line's start. */
static void trim_lines(Characters *text) {
    int at_end = 1;
    for (size_t i = text->length; i-- > 0;) {
        int32_t *at = text->at + i;
        if (*at == '\r') *at = '\n';
        if (*at == 0xFEFF) *at = DROPPED;
        at_end = *at == '\n' || (at_end && is_space(*at));
        if (at_end && *at != '\n') *at = DROPPED;
    }
}

Characters as_one_line(const char *bytes, size_t size) {
    Characters line = parse_string(bytes, size, "a sample");
    while (line.length && (line.at[line.length - 1] == '\n' || is_space(line.at[line.length - 1])))
        line.length--;
    return line;
}

/* Notes the number of each line of a file that still has a character. */
static void note_origins(Characters *text, const char *path) {
    text->origins = zeroed((size_t)line_of(text, text->length), sizeof *text->origins);
    size_t line = 1;
    size_t noted = 0;
    for (size_t i = 0; i < text->length; i++) {
        if (text->at[i] == '\n') {
            line++;
        } else if (text->at[i] != DROPPED && noted != line) {
            text->origins[text->origin_count++] = (Origin){path, line};
            noted = line;
        }
    }
}

/* ---- Characters that a model lacks ---- */

/* The library words the cause, when it is asked to tokenize the text up to that character. */
NEVER_RETURNS static void refuse_unknown(Characters *text, size_t index, const char *name,
                                         const ntx_config *known) {
    const double line = line_of(text, index);
    const int meant_an_escape = name == the_prompt && text->at[index] == '\\';
    for (size_t i = 0; i < index; i++) text->at[i] = known->chars[0];
    ntx_text start = {.tokens = text->at, .length = index + 1};
    start.chars = zeroed((size_t)known->vocab, sizeof *start.chars);
    ntx_error error;
    ntx_tokenize(&start, known, &error);
    quit(FAILURE, "%s: %s. It is on line %.0f, and --unknown skip drops such characters%s", name,
         error.message, line, meant_an_escape ? ABOUT_BACKSLASHES : "");
}

/* Returns how many it dropped. */
static size_t drop_unknown(Characters *text, const char *name, const Reading *reading,
                           int32_t spared) {
    size_t dropped = 0;
    for (size_t i = 0; i < text->length; i++) {
        const int32_t character = text->at[i];
        if (character == DROPPED || character == spared) continue;
        if (token_of(reading->known, character) >= 0) continue;
        if (reading->unknown == REFUSE_UNKNOWN) refuse_unknown(text, i, name, reading->known);
        text->at[i] = DROPPED;
        dropped++;
    }
    if (dropped)
        notice("%s: skipped %.0f character%s that the model lacks", name, (double)dropped,
               dropped == 1 ? "" : "s");
    return dropped;
}

char *readable_prompt(const ntx_config *known, const char *prompt, int skip, char spared) {
    const Reading reading = {.known = known, .unknown = skip ? SKIP_UNKNOWN : REFUSE_UNKNOWN};
    Characters text = parse_string(prompt, strlen(prompt), the_prompt);
    const size_t room = strlen(prompt) + 4 * text.length + 1;
    char *readable = zeroed(room, 1);
    if (drop_unknown(&text, the_prompt, &reading, spared)) {
        char *end = readable;
        for (size_t i = 0; i < text.length; i++)
            if (text.at[i] != DROPPED) end += ntx_spell(text.at[i], end);
    } else {
        append(readable, room, "%s", prompt);
    }
    free_characters(&text);
    return readable;
}

/* ---- Joining ---- */

/* Appends what is left of a piece, which may lie at the same place. Lines get one newline each. */
static void keep(Characters *all, const Characters *piece, int lines) {
    for (size_t i = 0; i < piece->length; i++) {
        const int32_t character = piece->at[i];
        const int empty_line = lines && character == '\n' && all->at[all->length - 1] == '\n';
        if (character != DROPPED && !empty_line) all->at[all->length++] = character;
    }
    if (lines && all->at[all->length - 1] != '\n') all->at[all->length++] = '\n';
    if (!piece->origin_count) return;
    const size_t count = all->origin_count + piece->origin_count;
    all->origins = resized(all->origins, count * sizeof *all->origins);
    memcpy(all->origins + all->origin_count, piece->origins, piece->origin_count * sizeof(Origin));
    all->origin_count = count;
}

/* Frees the pieces. One running text, the usual case and the largest, is not copied. */
static Characters joined(Characters *pieces, int count, int lines) {
    if (count == 1 && !lines) {
        Characters all = {.at = pieces->at, .parsed = pieces->parsed};
        keep(&all, pieces, 0);
        return all;
    }
    size_t room = 1;
    for (int i = 0; i < count; i++) room += pieces[i].length + 1;
    Characters all = {.at = zeroed(room, sizeof *all.at)};
    if (lines) all.at[all.length++] = '\n';
    for (int i = 0; i < count; i++) {
        keep(&all, &pieces[i], lines);
        free_characters(&pieces[i]);
    }
    return all;
}

Characters read_characters(const char *const *paths, int count, const Reading *reading) {
    Characters *pieces = zeroed((size_t)count, sizeof *pieces);
    for (int i = 0; i < count; i++) {
        pieces[i] = decode(paths[i]);
        if (i > 0 && !reading->lines) join_cut_character(&pieces[i - 1], &pieces[i]);
    }
    for (int i = 0; i < count; i++) {
        check_is_text(&pieces[i], name_of_input(paths[i]), reading);
        if (reading->lines) trim_lines(&pieces[i]);
        if (reading->known && reading->unknown != ADD_UNKNOWN)
            drop_unknown(&pieces[i], name_of_input(paths[i]), reading, DROPPED);
        if (reading->lines && reading->unknown == SKIP_UNKNOWN) trim_lines(&pieces[i]);
        if (reading->lines && reading->keeps_origins) note_origins(&pieces[i], paths[i]);
    }
    const Characters all = joined(pieces, count, reading->lines);
    free(pieces);
    return all;
}

void join_characters(Characters *all, Characters *more, int lines) {
    Characters both[2] = {*all, *more};
    *all = joined(both, 2, lines);
    *more = (Characters){0};
}

void free_characters(Characters *characters) {
    if (characters->parsed) ntx_free(characters->parsed);
    else free(characters->at);
    free(characters->origins);
    *characters = (Characters){0};
}
