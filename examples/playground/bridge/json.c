#include "json.h"

static int depth;      /* of objects and lists that are open */
static int is_further; /* the innermost has a value already */

static void begin_value(const char *key) {
    if (depth && is_further) putchar(',');
    if (key) printf("\"%s\":", key);
    is_further = 1;
}

static void open_bracket(const char *key, char bracket) {
    begin_value(key);
    putchar(bracket);
    depth++;
    is_further = 0;
}

static void close_bracket(char bracket) {
    putchar(bracket);
    depth--;
    is_further = 1;
}

void begin_object(const char *key) {
    open_bracket(key, '{');
}

void end_object(void) {
    close_bracket('}');
}

void begin_list(const char *key) {
    open_bracket(key, '[');
}

void end_list(void) {
    close_bracket(']');
}

void put_number(const char *key, double value) {
    begin_value(key);
    if (is_finite(value)) printf("%.8g", value);
    else fputs("null", stdout);
}

void put_numbers(const char *key, const double *values, int count) {
    begin_list(key);
    for (int i = 0; i < count; i++) put_number(NULL, values[i]);
    end_list();
}

void put_truth(const char *key, int value) {
    begin_value(key);
    fputs(value ? "true" : "false", stdout);
}

void put_text(const char *key, const char *text) {
    begin_value(key);
    putchar('"');
    for (const char *at = text ? text : ""; *at; at++) {
        const unsigned char byte = (unsigned char)*at;
        if (byte < ' ' || byte == '"' || byte == '\\') printf("\\u%04x", byte);
        else putchar(byte);
    }
    putchar('"');
}

void put_character(const char *key, int32_t character) {
    char bytes[5];
    ntx_spell(character, bytes);
    put_text(key, bytes);
}
