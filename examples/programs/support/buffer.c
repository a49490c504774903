#include "buffer.h"

/* Returns where so many bytes and a NUL can be written. */
static char *make_room(Buffer *buffer, size_t size) {
    if (buffer->length + size >= buffer->room) {
        buffer->room = 2 * (buffer->length + size + 1);
        buffer->text = resized(buffer->text, buffer->room);
    }
    return buffer->text + buffer->length;
}

void add_bytes(Buffer *buffer, const char *bytes, size_t size) {
    memcpy(make_room(buffer, size), bytes, size);
    buffer->length += size;
    buffer->text[buffer->length] = 0;
}

void add_text(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    va_start(arguments, format);
    vsnprintf(make_room(buffer, size), size + 1, format, arguments);
    va_end(arguments);
    buffer->length += size;
}
