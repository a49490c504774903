#include "lines.h"

size_t *line_starts(const int32_t *text, size_t length, size_t *lines) {
    size_t newlines = 0;
    for (size_t i = 0; i < length; i++) newlines += text[i] == '\n';
    size_t *starts = zeroed(newlines, sizeof *starts);
    size_t found = 0;
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\n') starts[found++] = i;
    *lines = newlines - 1;
    return starts;
}

uint64_t fingerprint_with(uint64_t so_far, uint32_t next) {
    return (so_far ^ next) * 0x100000001B3U;
}

static const int32_t *line_at(const LineSet *set, size_t index) {
    return set->text + set->starts[index] + 1;
}

static size_t length_at(const LineSet *set, size_t index) {
    return set->starts[index + 1] - set->starts[index] - 1;
}

/* The slot that holds this line, or else the empty one where it belongs */
static size_t *slot_for(const LineSet *set, const int32_t *line, size_t length) {
    uint64_t hash = EMPTY_FINGERPRINT;
    for (size_t i = 0; i < length; i++) hash = fingerprint_with(hash, (uint32_t)line[i]);

    size_t at = (size_t)(ntx_random(hash, 0) * (double)set->size);
    for (; set->slots[at]; at = (at + 1) % set->size) {
        const size_t other = set->slots[at] - 1;
        if (length_at(set, other) != length) continue;
        if (memcmp(line_at(set, other), line, length * sizeof *line) == 0) break;
    }
    return set->slots + at;
}

LineSet line_set(const int32_t *text, const size_t *starts, size_t lines) {
    LineSet set = {.text = text, .starts = starts, .size = 2 * lines + 1};
    set.slots = zeroed(set.size, sizeof *set.slots);
    for (size_t i = 0; i < lines; i++) {
        size_t *slot = slot_for(&set, line_at(&set, i), length_at(&set, i));
        if (!*slot) *slot = i + 1;
    }
    return set;
}

size_t find_line(const LineSet *set, const int32_t *line, size_t length) {
    const size_t found = *slot_for(set, line, length);
    return found ? found - 1 : NO_LINE;
}

size_t first_copy_of(const LineSet *set, size_t index) {
    return find_line(set, line_at(set, index), length_at(set, index));
}
