#include "split.h"

#include "lines.h"

enum { SPLIT_SEED = 20191016 };

/* The lines of a list, or the blocks of a running text. Each goes whole to one side. */
typedef struct {
    size_t *starts; /* [count + 1] */
    size_t count;   /* how many */
    char *is_held;  /* [count] whether it is held out for validation */
} Pieces;

/* ---- The fingerprint ---- */

/* Checkpoints hold it, so for the usual split it must stay that of the characters alone. */
Split split_at(size_t val_start, const Characters *text, const DataOptions *options) {
    uint64_t hash = EMPTY_FINGERPRINT;
    for (size_t i = 0; i < text->length; i++) hash = fingerprint_with(hash, (uint32_t)text->at[i]);
    if (options->reading.lines) hash = fingerprint_with(hash, CODE_POINTS);
    if (options->val) hash = fingerprint_with(hash, CODE_POINTS + 1);
    if (options->val || options->shuffle || options->val_fraction != USUAL_FRACTION)
        hash = fingerprint_with(hash, (uint32_t)val_start);
    return (Split){val_start, hash};
}

/* ---- Choosing ---- */

/* How many of so many pieces the options ask for: at least one, unless they ask for none */
static size_t share_of(size_t count, const DataOptions *options) {
    if (options->val_fraction == 0) return 0;
    return (size_t)fmax(1, floor(options->val_fraction * (double)count + 0.5));
}

/* Marks its share of `count` candidates, but no more than `most`. To shuffle, it cuts them into
   equal stretches and picks one at random from each, so that every part of a sorted list, or of a
   book, has its share. */
static char *choose(size_t count, size_t most, const DataOptions *options) {
    char *is_chosen = zeroed(count, 1);
    const size_t share = share_of(count, options);
    const size_t chosen = share < most ? share : most;
    for (size_t i = 0; i < chosen; i++) {
        const uint64_t first = (uint64_t)i * count / chosen;
        const uint64_t end = (uint64_t)(i + 1) * count / chosen;
        const uint64_t drawn =
            first + (uint64_t)(ntx_random(SPLIT_SEED, i) * (double)(end - first));
        is_chosen[options->shuffle ? drawn : count - 1 - i] = 1;
    }
    return is_chosen;
}

/* Takes no notice of what the pieces hold, and leaves at least one to train on. */
static void choose_pieces(Pieces *pieces, const DataOptions *options) {
    pieces->is_held = choose(pieces->count, pieces->count ? pieces->count - 1 : 0, options);
}

/* Chooses among the distinct lines, and holds out every copy of a chosen one: a line that was
   trained on would say nothing about new lines. One with more copies than the whole share is no
   candidate, or it would take much of the list with it. Returns whether any line has a copy. */
static int choose_distinct_lines(Pieces *lines, const int32_t *text, const DataOptions *options) {
    const LineSet set = line_set(text, lines->starts, lines->count);
    size_t *copies = zeroed(lines->count, sizeof *copies); /* counted at each first copy */
    for (size_t i = 0; i < lines->count; i++) copies[first_copy_of(&set, i)]++;

    const size_t share = share_of(lines->count, options);
    size_t distinct = 0;
    size_t candidates = 0;
    for (size_t i = 0; i < lines->count; i++) {
        distinct += copies[i] > 0;
        candidates += copies[i] > 0 && copies[i] <= share;
    }
    const size_t most = candidates && candidates == distinct ? candidates - 1 : candidates;
    char *is_chosen = choose(candidates, most, options);

    lines->is_held = zeroed(lines->count, 1);
    size_t candidate = 0;
    for (size_t i = 0; i < lines->count; i++) {
        if (copies[i] == 0) lines->is_held[i] = lines->is_held[first_copy_of(&set, i)];
        else if (copies[i] <= share) lines->is_held[i] = is_chosen[candidate++];
    }
    free(is_chosen);
    free(copies);
    free(set.slots);
    return distinct < lines->count;
}

/* ---- Moving ---- */

/* Moves the held pieces of an array to its end, keeping the order within both parts, and returns
   where they begin. `starts` counts in entries of `size` bytes; with NULL a piece is one entry. */
static size_t move_to_end(void *array, size_t size, const size_t *starts, const Pieces *pieces) {
    size_t held = 0;
    for (size_t i = 0; i < pieces->count; i++)
        if (pieces->is_held[i]) held += starts ? starts[i + 1] - starts[i] : 1;
    char *bytes = array;
    char *aside = zeroed(held, size);

    size_t kept = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        const size_t start = starts ? starts[i] : i;
        const size_t length = starts ? starts[i + 1] - start : 1;
        char *to = pieces->is_held[i] ? aside + (start - kept) * size : bytes + kept * size;
        memmove(to, bytes + start * size, length * size);
        if (!pieces->is_held[i]) kept += length;
    }
    memcpy(bytes + kept * size, aside, held * size);
    free(aside);
    return kept;
}

/* Frees the pieces. */
static Split split_by(Pieces *pieces, Characters *text, const DataOptions *options) {
    const size_t val_start = move_to_end(text->at, sizeof *text->at, pieces->starts, pieces);
    if (text->origins) move_to_end(text->origins, sizeof *text->origins, NULL, pieces);
    free(pieces->starts);
    free(pieces->is_held);
    return split_at(val_start, text, options);
}

/* ---- The three kinds of split ---- */

/* A hundred or more blocks, of at most 4,096 characters. Their size is a power of two, like most
   contexts, so that few windows cross from one to the next. */
static Split hold_out_blocks(Characters *text, const DataOptions *options) {
    size_t size = 16;
    while (size < 4096 && 200 * size <= text->length) size *= 2;
    Pieces blocks = {.count = (text->length + size - 1) / size};
    blocks.starts = zeroed(blocks.count + 1, sizeof *blocks.starts);
    for (size_t i = 0; i < blocks.count; i++) blocks.starts[i] = i * size;
    blocks.starts[blocks.count] = text->length;
    choose_pieces(&blocks, options);
    return split_by(&blocks, text, options);
}

/* Release 1.1 took no notice of equal lines. Its checkpoints keep that split. */
static Split hold_out_lines_as_1_1(Characters *text, const DataOptions *options) {
    Pieces lines = {0};
    lines.starts = line_starts(text->at, text->length, &lines.count);
    choose_pieces(&lines, options);
    return split_by(&lines, text, options);
}

static int was_split_as_1_1(const Characters *text, const DataOptions *options) {
    if (!options->trained_on) return 0;
    Characters copy = {.at = zeroed(text->length, sizeof *text->at), .length = text->length};
    memcpy(copy.at, text->at, text->length * sizeof *text->at);
    const Split split = hold_out_lines_as_1_1(&copy, options);
    free_characters(&copy);
    return split.fingerprint == options->trained_on;
}

static Split hold_out_lines(Characters *text, const DataOptions *options) {
    if (was_split_as_1_1(text, options)) return hold_out_lines_as_1_1(text, options);
    Pieces lines = {0};
    lines.starts = line_starts(text->at, text->length, &lines.count);
    const int has_copies = choose_distinct_lines(&lines, text->at, options);
    Split split = split_by(&lines, text, options);

    /* split_at leaves this out of the fingerprint, but it may be all that tells the two apart. */
    if (has_copies && !options->shuffle && options->val_fraction == USUAL_FRACTION)
        split.fingerprint = fingerprint_with(split.fingerprint, (uint32_t)split.val_start);
    return split;
}

Split hold_out(Characters *text, const DataOptions *options) {
    if (options->reading.lines) return hold_out_lines(text, options);
    if (options->shuffle) return hold_out_blocks(text, options);

    /* 1e-6 keeps a tenth of 30 from rounding up to 4. */
    const double held = ceil(options->val_fraction * (double)text->length - 1e-6);
    return split_at(text->length - (size_t)fmax(0, held), text, options);
}
