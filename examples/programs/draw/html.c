#include "html.h"

void print_escaped_character(FILE *out, int32_t character) {
    const int is_control = (character < ' ' && character != '\n' && character != '\t') ||
                           (character >= 0x7F && character <= 0x9F);
    const int is_stray_byte = character >= 0xDC80 && character <= 0xDCFF;
    char bytes[5];
    ntx_spell(is_control || is_stray_byte ? 0xFFFD : character, bytes);
    if (character == '<') fputs("&lt;", out);
    else if (character == '>') fputs("&gt;", out);
    else if (character == '&') fputs("&amp;", out);
    else if (character == '"') fputs("&quot;", out);
    else fputs(bytes, out);
}

void print_escaped(FILE *out, const char *bytes) {
    /* Short and plain, as nearly all labels are: decoding would cost more than the rest. */
    const char *plain = bytes;
    while (*plain >= ' ' && *plain <= '~') plain++;
    if (!*plain) {
        for (const char *at = bytes; *at; at++) print_escaped_character(out, *at);
        return;
    }
    ntx_text *text = ntx_parse_text(bytes, strlen(bytes), NULL, NULL);
    if (!text) return;
    for (size_t i = 0; i < text->length; i++)
        print_escaped_character(out, text->chars[text->tokens[i]]);
    ntx_free(text);
}

void begin_page(FILE *out, const char *title, const char *style) {
    fprintf(out,
            "<!doctype html>\n"
            "<html lang=\"en\"><meta charset=\"utf-8\"><title>%s</title>\n"
            "<meta name=\"viewport\" content=\"width=device-width\">\n"
            "<style>\n"
            "body{font:15px/1.45 sans-serif;max-width:1000px;margin:2em auto;padding:0 1em;"
            "color:#222;background:#fff}\n"
            "pre{background:#f5f5f5;padding:.8em;overflow-x:auto;font-size:13px}\n"
            ".text{white-space:pre-wrap;overflow-wrap:anywhere}\n"
            "svg{vertical-align:top;margin-bottom:1em}\n"
            "%s</style>\n"
            "<h1>%s</h1>\n",
            title, style, title);
}

void end_page(FILE *out) {
    fputs("</html>\n", out);
}
