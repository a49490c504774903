#include "pairs.h"

#include "../../programs/support/files.h"
#include "../../programs/support/lines.h"
#include "seeds.h"

#include <ctype.h>

typedef struct {
    int line;       /* that is being read, from 1; 0 for the file as a whole */
    Pairs pairs;    /* so far */
    int first_wide; /* the first line with a third column, or 0 */
    int first_gap;  /* the first with two tabs between source and target, or 0 */
} Reader;

NEVER_RETURNS static void refuse(const Reader *r, const char *cause) {
    char place[32] = "";
    if (r->line) append(place, sizeof place, ", line %d", r->line);
    quit(FAILURE,
         "%s%s: %s. It takes two columns with a tab between them, or /usr/share/trans/de-en from "
         "Debian's package trans-de-en",
         r->pairs.name, place, cause);
}

/* ---- Phrases ---- */

/* Where an ASCII string first stands in a phrase, or -1 */
static int find(Phrase p, const char *text) {
    const int size = (int)strlen(text);
    for (int at = 0; at + size <= p.length; at++) {
        int i = 0;
        while (i < size && p.at[at + i] == text[i]) i++;
        if (i == size) return at;
    }
    return -1;
}

static int is_space(int32_t character) {
    return character == ' ' || character == '\t';
}

static Phrase trimmed(Phrase p) {
    while (p.length > 0 && is_space(p.at[p.length - 1])) p.length--;
    while (p.length > 0 && is_space(p.at[0])) p = (Phrase){p.at + 1, p.length - 1};
    return p;
}

/* Returns what comes before a separator, or all if there is none, and leaves the rest. */
static Phrase take_until(Phrase *rest, const char *separator) {
    const int at = find(*rest, separator);
    const Phrase first = {rest->at, at < 0 ? rest->length : at};
    const int taken = at < 0 ? rest->length : at + (int)strlen(separator);
    *rest = (Phrase){rest->at + taken, rest->length - taken};
    return first;
}

uint64_t hash_of(Phrase p) {
    uint64_t hash = 1;
    for (int i = 0; i < p.length; i++) hash = fingerprint_with(hash, (uint32_t)p.at[i]);
    return stream_for(hash, 0);
}

static void add_pair(Reader *r, Phrase source, Phrase target, uint64_t group) {
    r->pairs.at = grown(r->pairs.at, r->pairs.count, sizeof(Pair));
    r->pairs.at[r->pairs.count++] = (Pair){source, target, group};
}

/* ---- Two columns ---- */

/* A spreadsheet may put a column in quotes, and then doubles those inside it. */
static Phrase unquoted(Phrase p) {
    if (p.length < 2 || p.at[0] != '"' || p.at[p.length - 1] != '"') return p;
    for (int i = 1; i < p.length - 1; i++) {
        if (p.at[i] != '"') continue;
        if (i + 2 >= p.length || p.at[++i] != '"') return p;
    }
    int length = 0;
    for (int i = 1; i < p.length - 1; i += p.at[i] == '"' ? 2 : 1) p.at[length++] = p.at[i];
    return trimmed((Phrase){p.at, length});
}

static int is_header(Phrase source, Phrase target) {
    static const char *const headers[] = {"source target", "src tgt",        "src trg",
                                          "input output",  "english german", "german english",
                                          "en de",         "de en"};
    char words[40] = "";
    const Phrase *const columns[] = {&source, &target};
    for (int n = 0; n < 2; n++) {
        for (int i = 0; i < columns[n]->length; i++)
            append(words, sizeof words, "%c",
                   columns[n]->at[i] < 128 ? tolower(columns[n]->at[i]) : '?');
        if (n == 0) append(words, sizeof words, " ");
    }
    for (int i = 0; i < COUNT(headers); i++)
        if (same(words, headers[i])) return 1;
    return 0;
}

static int is_number(Phrase p) {
    for (int i = 0; i < p.length; i++)
        if (p.at[i] < '0' || p.at[i] > '9') return 0;
    return p.length > 0;
}

/* Tatoeba's and Anki's lists have a licence in a third column. Another export of Tatoeba's has a
   number before each sentence, and its first two columns are no translation. */
static void pass_further_columns(Reader *r, Phrase source, Phrase target, Phrase rest) {
    const Phrase third = trimmed(take_until(&rest, "\t"));
    if (r->pairs.count == 0 && is_header(target, third))
        refuse(r, "its header puts the pair in columns 2 and 3; `cut -f 2,3` keeps those");
    if (is_number(source) && is_number(third) && trimmed(rest).length > 0)
        refuse(r, "columns 1 and 3 are numbers, so the pair may be in 2 and 4; `cut -f 2,4` or "
                  "`cut -f 1,2` keeps the right ones");
    if (!r->first_wide) r->first_wide = r->line;
}

/* Two tabs may only line up the targets. Where there is a third column, they may also be an empty
   target with a note behind it. */
static void check_columns(Reader *r) {
    if (!r->first_wide) return;
    r->line = r->first_gap;
    if (r->line) refuse(r, "its second column is empty, and other lines have a third");
    notice("%s has more than two columns, first in line %d; the first two are used", r->pairs.name,
           r->first_wide);
}

static void read_columns(Reader *r, Phrase line) {
    if (find(line, "\t") < 0) {
        if (line.at[0] == '#') return;
        if (find(line, ",") >= 0 || find(line, ";") >= 0)
            refuse(r, "it has no tab, and a comma or semicolon may be part of a sentence");
        refuse(r, "it has no tab, so it is a title or is cut short");
    }
    const Phrase source = unquoted(trimmed(take_until(&line, "\t")));
    Phrase second = line;
    if (!r->first_gap && !trimmed(take_until(&second, "\t")).length) r->first_gap = r->line;
    line = trimmed(line);
    const Phrase target = unquoted(trimmed(take_until(&line, "\t")));
    if (line.length > 0) pass_further_columns(r, source, target, line);
    if (!source.length || !target.length)
        refuse(r, "one of its two columns is empty, as in a title");
    if (r->pairs.count == 0 && is_header(source, target)) return;
    if (r->pairs.count == 0 && is_header(target, source))
        refuse(r, "its header puts the target first, and the source has to be the first column");
    add_pair(r, source, target, hash_of(source));
}

/* ---- The dictionary ---- */

/* The first of a part's synonyms, without its notes in brackets. It is rewritten in place. */
static Phrase first_synonym(Phrase part) {
    int depth = 0;
    int length = 0;
    for (int i = 0; i < part.length && (depth > 0 || part.at[i] != ';'); i++) {
        const int32_t c = part.at[i];
        const int is_gap = length == 0 || part.at[length - 1] == ' ';
        if (c == '{' || c == '[' || c == '(' || c == '<') depth++;
        else if (c == '}' || c == ']' || c == ')' || c == '>') depth -= depth > 0;
        else if (depth == 0 && !(c == ' ' && is_gap)) part.at[length++] = c;
    }
    return trimmed((Phrase){part.at, length});
}

static int is_sentence(Phrase p) {
    if (p.length < 2 || find(p, " ") < 0 || (p.at[0] < 128 && !isupper(p.at[0]))) return 0;
    const int32_t last = p.at[p.length - 1];
    return last == '.' || last == '?' || last == '!';
}

/* Parts that do not line up with the other language's are left out. */
static void read_entry(Reader *r, Phrase line) {
    if (line.at[0] == '#') return;
    if (find(line, " ::") < 0) refuse(r, "it has no ' :: ' between German and English");
    Phrase german = take_until(&line, " ::");
    Phrase english = line;
    const int before = r->pairs.count;
    uint64_t group = 0;
    while (german.length > 0 && english.length > 0) {
        const Phrase target = first_synonym(take_until(&german, " | "));
        const Phrase source = first_synonym(take_until(&english, " | "));
        if (!is_sentence(source) || !is_sentence(target)) continue;
        if (r->pairs.count == before) group = hash_of(source);
        add_pair(r, source, target, group);
    }
    if (german.length > 0 || english.length > 0) r->pairs.count = before;
}

/* ---- The file ---- */

static int compare_phrases(Phrase a, Phrase b) {
    for (int i = 0; i < a.length && i < b.length; i++)
        if (a.at[i] != b.at[i]) return a.at[i] < b.at[i] ? -1 : 1;
    return a.length - b.length;
}

static int by_text(const void *left, const void *right) {
    const Pair *a = left;
    const Pair *b = right;
    const int by_source = compare_phrases(a->source, b->source);
    const int by_target = compare_phrases(a->target, b->target);
    if (by_source || by_target) return by_source ? by_source : by_target;
    return (a->group > b->group) - (a->group < b->group);
}

/* Pairs with one source also get one group, so that none is both trained on and held out. */
static void drop_repeats(Pairs *pairs) {
    qsort(pairs->at, (size_t)pairs->count, sizeof(Pair), by_text);
    int kept = 1;
    for (int i = 1; i < pairs->count; i++) {
        const Pair *last = &pairs->at[kept - 1];
        Pair pair = pairs->at[i];
        if (compare_phrases(pair.source, last->source) == 0) {
            if (compare_phrases(pair.target, last->target) == 0) continue;
            pair.group = last->group;
        }
        pairs->at[kept++] = pair;
    }
    pairs->count = kept;
}

/* As code points, with any line ending as a newline, and a no-break space as a space */
static Phrase read_whole(Reader *r, const char *path) {
    if (!same(path, "-") && !exists(path)) refuse(r, "there is no such file");
    const Reading reading = {.force_text = 1}; /* so that the refusal below can name the line */
    r->pairs.characters = read_characters(&path, 1, &reading);
    const Phrase whole = {r->pairs.characters.at, (int)r->pairs.characters.length};
    r->line = 1;
    for (int i = 0; i < whole.length; i++) {
        const int32_t c = whole.at[i];
        if (c == 0 || (c >= 0xDC80 && c <= 0xDCFF))
            refuse(r, "it is not UTF-8 text, or is cut short inside a character");
        whole.at[i] = c == '\r' ? '\n' : c == 0xA0 ? ' ' : c;
        r->line += whole.at[i] == '\n';
    }
    return whole;
}

Pairs read_pairs(const char *path) {
    Reader r = {.pairs.name = same(path, "-") ? "standard input" : path};
    Phrase rest = read_whole(&r, path);
    const int is_dictionary = find(rest, "\t") < 0 && find(rest, " :: ") >= 0;
    if (is_dictionary && rest.at[rest.length - 1] != '\n') refuse(&r, "the file is cut short here");

    for (r.line = 1; rest.length > 0; r.line++) {
        const Phrase line = take_until(&rest, "\n");
        if (trimmed(line).length == 0) continue;
        if (is_dictionary) read_entry(&r, line);
        else read_columns(&r, line);
    }
    check_columns(&r);
    r.line = 0;
    if (!r.pairs.count) refuse(&r, is_dictionary ? "it has no sentences" : "it has no pairs");
    drop_repeats(&r.pairs);
    return r.pairs;
}

void free_pairs(Pairs *pairs) {
    free(pairs->at);
    free_characters(&pairs->characters);
}
