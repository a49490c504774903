#include "outputs.h"

#include <signal.h>

#define LOCK_ENDING ".normtx-lock"
#define UNFINISHED ".unfinished"

typedef struct {
    char *path;       /* NULL for standard input */
    const char *what; /* for messages */
    Lock *lock;       /* NULL for an input */
} Claim;

static Claim *claims;
static int claim_count;

static void add_claim(const char *path, const char *what, Lock *lock) {
    claims = grown(claims, claim_count, sizeof *claims);
    claims[claim_count++] = (Claim){path ? copy_of(path) : NULL, what, lock};
}

/* ---- Inputs ---- */

static void add_input(const char *path, const char *what) {
    for (int i = 0; i < claim_count; i++) {
        if (claims[i].lock && same_file(claims[i].path, path))
            quit(WRONG_CALL, "writing %s would replace %s", claims[i].path, what);
    }
    add_claim(path, what, NULL);
}

void protect_input(const char *path, const char *what) {
    if (path) add_input(path, what);
}

void protect_standard_input(const char *what) {
    add_input(NULL, what);
}

/* ---- Locks ---- */

/* The lock of folder/name is the file folder/.name.normtx-lock. */
static void lock_name(char name[PATH_ROOM], const char *path) {
    char target[PATH_ROOM];
    follow_links(target, path);
    const char *base = base_name(target);
    name[0] = 0;
    append(name, PATH_ROOM, "%.*s.%s" LOCK_ENDING, (int)(base - target), target, base);
}

/* Returns 0 if another process has the lock. */
static int lock_and_claim(const char *lock_path, int sharing, const char *path, const char *what) {
    static int releases_at_exit;
    if (!releases_at_exit) releases_at_exit = atexit(release_claims) == 0;
#ifdef SIGXFSZ
    signal(SIGXFSZ, SIG_IGN);
#endif
    Lock *lock = zeroed(1, sizeof *lock);
    if (take_lock(lock, lock_path, sharing == SHARED)) {
        add_claim(path, what, lock);
        return 1;
    }
    if (errno != EWOULDBLOCK) quit(FAILURE, "cannot write %s: %s", path, strerror(errno));
    free(lock);
    return 0;
}

static void refuse_as_busy(const char *path) {
    quit(FAILURE, "another run is writing %s; wait until it ends, or choose another name", path);
}

void release_claims(void) {
    for (int i = 0; i < claim_count; i++) {
        if (claims[i].lock) release_lock(claims[i].lock);
        free(claims[i].lock);
        claims[i].lock = NULL;
    }
}

/* ---- Outputs ---- */

/* Only the file system knows whether two names are one, since it may ignore case or reach a folder
   in two ways. Names that have no file yet are one if their locks are. */
static void check_against_claims(const char *path) {
    char lock_path[PATH_ROOM];
    lock_name(lock_path, path);
    for (const Claim *claim = claims; claim < claims + claim_count; claim++) {
        const int has_its_lock = claim->lock && same_file(lock_path, claim->lock->path);
        if (has_its_lock || same_file(path, claim->path))
            quit(WRONG_CALL, "writing %s would replace %s", path, claim->what);
    }
}

static void check_kind(const char *path, const Kind *kind) {
    if (!exists(path) || is_empty_file(path) || is_of_kind(path, kind)) return;
    quit(WRONG_CALL,
         "writing %s would replace a file that is not %s; choose another name, or remove the file",
         path, kind->name);
}

void check_file(const char *path, const Kind *kind) {
    if (!*path) quit(WRONG_CALL, "an output's name is empty");
    if (is_device(path)) return;
    if (is_folder(path)) quit(FAILURE, "cannot write %s: it is a folder, not a regular file", path);
    check_against_claims(path);
    check_kind(path, kind);

    Draft trial;
    begin_file(&trial, path);
    abandon_file(&trial);
}

void claim_file(const char *path, const Kind *kind) {
    if (!path) return;
    check_file(path, kind);
    if (is_device(path)) return;
    char lock_path[PATH_ROOM];
    lock_name(lock_path, path);
    if (!lock_and_claim(lock_path, ALONE, path, kind->name)) refuse_as_busy(path);
}

int claim_if_free(const char *path, const Kind *kind) {
    char lock_path[PATH_ROOM];
    lock_name(lock_path, path);
    if (exists(path) || !lock_and_claim(lock_path, ALONE, path, kind->name)) return 0;
    return !exists(path); /* the last holder may have saved it just now */
}

void claim_folder(const char *path, int sharing) {
    char lock_path[PATH_ROOM] = "";
    make_folder(path);
    append(lock_path, sizeof lock_path, "%s/" LOCK_ENDING, path);
    if (!lock_and_claim(lock_path, sharing, path, "a folder of results")) refuse_as_busy(path);
}

/* ---- Names ---- */

const char *ending_of(const char *path) {
    static const char *const endings[] = {".best.safetensors", ".safetensors", ".best", ".csv"};
    for (int i = 0; i < COUNT(endings); i++)
        if (ends_with(path, endings[i])) return endings[i];
    return "";
}

static int stem_length(const char *path) {
    return (int)(strlen(path) - strlen(ending_of(path)));
}

void run_name(char name[PATH_ROOM], const char *path) {
    snprintf(name, PATH_ROOM, "%.*s", stem_length(path), path);
    if (ends_with(name, UNFINISHED)) name[strlen(name) - strlen(UNFINISHED)] = 0;
}

/* It lies beside a link's target, since a file cannot be renamed from one disk to another. */
void unfinished_name(char name[PATH_ROOM], const char *path) {
    char target[PATH_ROOM];
    follow_links(target, path);
    name[0] = 0;
    append(name, PATH_ROOM, "%.*s" UNFINISHED "%s", stem_length(target), target, ending_of(target));
}
