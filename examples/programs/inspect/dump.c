/* The format is the header's length in 8 bytes, a JSON header that places each tensor, and then the
   tensors' bytes. Every number is little-endian. */
#include "dump.h"

#include "../support/buffer.h"

typedef struct {
    Buffer json;   /* so far */
    double offset; /* bytes of the tensors that it lists */
} Header;

/* Every tensor here has 4 bytes to a number. */
static void list_tensor(Header *header, const char *name, const char *type, const int *shape,
                        int dimensions) {
    Buffer *json = &header->json;
    add_text(json, "%s\"", json->length ? "," : "{");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\') add_text(json, "\\u%04x", *at);
        else add_text(json, "%c", *at);
    }
    add_text(json, "\":{\"dtype\":\"%s\",\"shape\":[", type);
    double bytes = 4;
    for (int i = 0; i < dimensions; i++) {
        add_text(json, "%s%d", i ? "," : "", shape[i]);
        bytes *= shape[i];
    }
    add_text(json, "],\"data_offsets\":[%.0f,%.0f]}", header->offset, header->offset + bytes);
    header->offset += bytes;
}

static void print_word(FILE *out, uint32_t word) {
    for (int i = 0; i < 4; i++) fputc((int)(word >> 8 * i & 0xFF), out);
}

static void print_header(FILE *out, const Trace *trace) {
    Header header = {0};
    list_tensor(&header, "batch.tokens", "I32", &trace->time, 1);
    list_tensor(&header, "batch.targets", "I32", &trace->time, 1);
    if (trace->source) list_tensor(&header, "batch.source", "I32", &trace->time, 1);
    for (int i = 0; i < trace->count; i++) {
        const Activation *x = &trace->activations[i];
        const int shape[] = {x->heads, x->rows, x->cols};
        if (x->is_attention) list_tensor(&header, x->name, "F32", shape, 3);
        else list_tensor(&header, x->name, "F32", shape + 1, 2);
    }
    add_text(&header.json, "}");
    while (header.json.length % 8) add_text(&header.json, " "); /* aligns the tensors */
    print_word(out, (uint32_t)header.json.length);
    print_word(out, 0);
    fputs(header.json.text, out);
    free(header.json.text);
}

static void print_tokens(FILE *out, const int32_t *tokens, int count) {
    for (int i = 0; i < count; i++) print_word(out, (uint32_t)tokens[i]);
}

static void print_values(FILE *out, const Activation *x) {
    const size_t count = (size_t)x->heads * (size_t)x->rows * (size_t)x->cols;
    for (size_t i = 0; i < count; i++) {
        const float value = (float)x->value[i];
        uint32_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        print_word(out, bits);
    }
}

void print_dump(FILE *out, const Trace *trace) {
    print_header(out, trace);
    print_tokens(out, trace->tokens, trace->time);
    print_tokens(out, trace->targets, trace->time);
    if (trace->source) print_tokens(out, trace->source, trace->time);
    for (int i = 0; i < trace->count; i++) print_values(out, &trace->activations[i]);
}
