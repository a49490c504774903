#include "quoting.h"

static void add_quoted(Buffer *line, const char *word) {
#ifdef _WIN32
    const char quote = '"';
    const char *escaped = "\"\"";
#else
    const char quote = '\'';
    const char *escaped = "'\\''";
#endif
    add_text(line, "%c", quote);
    for (const char *at = word; *at; at++) {
        if (*at == quote) add_text(line, "%s", escaped);
        else add_text(line, "%c", *at);
    }
    add_text(line, "%c", quote);
}

void add_argument(Buffer *line, const char *word) {
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:=";
    if (*word && !word[strspn(word, plain)]) add_text(line, "%s", word);
    else add_quoted(line, word);
}

static void print_word(FILE *out, const char *word, void (*add)(Buffer *, const char *)) {
    Buffer line = {0};
    add(&line, word);
    fputs(line.text, out);
    free(line.text);
}

void print_argument(FILE *out, const char *word) {
    print_word(out, word, add_argument);
}

/* A name that begins with a dash would be read as a flag. */
void print_path(const char *path) {
    fputs(path[0] == '-' && path[1] ? " ./" : " ", stderr);
    print_word(stderr, path, add_quoted);
}

/* Quotes as in RFC 4180. A spreadsheet takes a leading ' to mean text; a sign alone is text. */
void print_cell(FILE *out, const char *text, size_t size) {
    fputc('"', out);
    if (size > 1 && text[0] && strchr("=+-@\t\r", text[0])) fputc('\'', out);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"') fputc('"', out);
        fputc(text[i], out);
    }
    fputc('"', out);
}
