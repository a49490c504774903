#include "files.h"

#include <fcntl.h>
#include <sys/stat.h>

/* ---- What differs between systems ---- */

#ifdef _WIN32
#include <direct.h>
#include <io.h>
#include <process.h>
#include <windows.h>

#define SEPARATORS "/\\:"

typedef struct _stat64 Status;

typedef struct {
    wchar_t text[PATH_ROOM + 32]; /* empty, which no call accepts, if the name is too long */
} Wide;

static const wchar_t *widen(Wide *wide, const char *path) {
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide->text, COUNT(wide->text)))
        wide->text[0] = 0;
    return wide->text;
}

#define WIDE(path) widen(&(Wide){{0}}, path)

static int get_status(const char *path, Status *status) {
    return _wstat64(WIDE(path), status) == 0;
}

static int create_folder(const char *path) {
    return _wmkdir(WIDE(path)) == 0;
}

int rename_file(const char *from, const char *to) {
    if (MoveFileExW(WIDE(from), WIDE(to), MOVEFILE_REPLACE_EXISTING)) return 1;
    errno = GetLastError() == ERROR_PATH_NOT_FOUND ? ENOENT : EACCES;
    return 0;
}

FILE *open_file(const char *path, const char *mode) {
    return _wfopen(WIDE(path), WIDE(mode));
}

int remove_file(const char *path) {
    return _wremove(WIDE(path)) == 0;
}

/* Windows also drops the dots and spaces that end a name. */
void follow_links(char target[PATH_ROOM], const char *path) {
    size_t length = strlen(path);
    while (length > 1 && strchr(". ", path[length - 1]) && !is_folder(path)) length--;
    snprintf(target, PATH_ROOM, "%.*s", (int)length, path);
}

/* st_ino is always 0 here, so ask for the file's own index. */
static int identify(const char *path, BY_HANDLE_FILE_INFORMATION *about) {
    if (!path) return GetFileInformationByHandle(GetStdHandle(STD_INPUT_HANDLE), about);
    const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileW(WIDE(path), 0, sharing, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return 0;
    const int known = GetFileInformationByHandle(file, about);
    CloseHandle(file);
    return known;
}

int same_file(const char *a, const char *b) {
    BY_HANDLE_FILE_INFORMATION x;
    BY_HANDLE_FILE_INFORMATION y;
    return identify(a, &x) && identify(b, &y) && x.dwVolumeSerialNumber == y.dwVolumeSerialNumber &&
           x.nFileIndexHigh == y.nFileIndexHigh && x.nFileIndexLow == y.nFileIndexLow;
}

int is_device(const char *path) {
    wchar_t full[PATH_ROOM];
    if (!GetFullPathNameW(WIDE(path), PATH_ROOM, full, NULL)) return 0;
    return wcsncmp(full, L"\\\\.\\", 4) == 0; /* NUL, CON and named pipes are all there */
}

void make_binary(FILE *stream) {
    _setmode(_fileno(stream), _O_BINARY);
}

/* The lock is the open file itself: Windows lets others open it only in the ways that we share. */
int take_lock(Lock *lock, const char *path, int shared) {
    const DWORD sharing = shared ? FILE_SHARE_READ : 0;
    HANDLE file = CreateFileW(WIDE(path), GENERIC_READ, sharing, NULL, OPEN_ALWAYS, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        const DWORD cause = GetLastError();
        errno = cause == ERROR_PATH_NOT_FOUND ? ENOENT : EACCES;
        if (cause == ERROR_SHARING_VIOLATION) errno = EWOULDBLOCK;
        return 0;
    }
    lock->handle = (intptr_t)file;
    snprintf(lock->path, sizeof lock->path, "%s", path);
    return 1;
}

/* The removal fails while another process shares the lock. */
void release_lock(Lock *lock) {
    CloseHandle((HANDLE)lock->handle);
    remove_file(lock->path);
}

#else
#include <sys/file.h>
#include <unistd.h>

#define SEPARATORS "/"

typedef struct stat Status;

static int get_status(const char *path, Status *status) {
    return stat(path, status) == 0;
}

static int create_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

int rename_file(const char *from, const char *to) {
    return rename(from, to) == 0;
}

FILE *open_file(const char *path, const char *mode) {
    return fopen(path, mode);
}

int remove_file(const char *path) {
    return unlink(path) == 0;
}

/* realpath will not do, since the last link may lead to a file that is yet to be written. */
void follow_links(char target[PATH_ROOM], const char *path) {
    snprintf(target, PATH_ROOM, "%s", path);
    for (int hops = 0; hops < 40; hops++) {
        char next[PATH_ROOM] = "";
        if (readlink(target, next, sizeof next - 1) <= 0) return;
        char *slash = strrchr(target, '/');
        if (slash && next[0] != '/') slash[1] = 0; /* a relative link starts from its own folder */
        else target[0] = 0;
        append(target, PATH_ROOM, "%s", next);
    }
    quit(FAILURE, "cannot write %s: %s", path, strerror(ELOOP));
}

static int is_open_as(const char *path, int descriptor) {
    Status x;
    Status y;
    if (stat(path, &x) != 0 || fstat(descriptor, &y) != 0) return 0;
    return x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

int same_file(const char *a, const char *b) {
    if (!b) return is_open_as(a, STDIN_FILENO);
    Status x;
    Status y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* /dev/stdout counts as one even when the shell has sent it to a file. */
int is_device(const char *path) {
    if (is_special(path)) return !is_folder(path);
    if (!starts_with(path, "/dev/")) return 0;
    return is_open_as(path, STDOUT_FILENO) || is_open_as(path, STDERR_FILENO);
}

void make_binary(FILE *stream) {
    (void)stream;
}

/* The last holder may remove the file between our open and our flock. A lock on a removed file
   would keep nobody out, so then we try again. */
int take_lock(Lock *lock, const char *path, int shared) {
    for (;;) {
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (file < 0 && exists(path)) file = open(path, O_RDONLY | O_CLOEXEC); /* another user's */
        if (file < 0) return 0;
        if (flock(file, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(file);
            errno = EWOULDBLOCK;
            return 0;
        }
        if (is_open_as(path, file)) {
            lock->handle = file;
            snprintf(lock->path, sizeof lock->path, "%s", path);
            return 1;
        }
        close(file);
    }
}

/* Only the last holder removes the file. */
void release_lock(Lock *lock) {
    const int file = (int)lock->handle;
    const int is_last = flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (is_last && is_open_as(lock->path, file)) remove_file(lock->path);
    close(file);
}

#endif

/* ---- The same everywhere ---- */

int exists(const char *path) {
    Status status;
    return get_status(path, &status);
}

int is_folder(const char *path) {
    Status status;
    return get_status(path, &status) && (status.st_mode & S_IFMT) == S_IFDIR;
}

int is_special(const char *path) {
    Status status;
    return get_status(path, &status) && (status.st_mode & S_IFMT) != S_IFREG;
}

int is_empty_file(const char *path) {
    Status status;
    return get_status(path, &status) && status.st_size == 0;
}

int is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

const char *base_name(const char *path) {
    const char *base = path + strlen(path);
    while (base > path && !strchr(SEPARATORS, base[-1])) base--;
    return base;
}

void make_folder(const char *path) {
    char part[PATH_ROOM] = "";
    for (size_t i = 0; path[i] && i + 1 < sizeof part; i++) {
        part[i] = path[i];
        if (path[i + 1] && path[i + 1] != '/') continue;
        if (!create_folder(part) && !exists(part))
            quit(FAILURE, "cannot make the folder %s: %s", part, strerror(errno));
    }
    if (!is_folder(path)) quit(FAILURE, "'%s' is not a folder", path);
}

FILE *begin_file(Draft *draft, const char *path) {
    if (is_device(path)) {
        snprintf(draft->path, sizeof draft->path, "%s", path);
        draft->temporary[0] = 0;
        draft->file = open_file(path, "ab");
    } else {
        follow_links(draft->path, path);
        snprintf(draft->temporary, sizeof draft->temporary, "%s.%d.part", draft->path,
                 (int)getpid());
        draft->file = open_file(draft->temporary, "wb");
    }
    if (!draft->file) quit(FAILURE, "cannot write %s: %s", path, strerror(errno));
    return draft->file;
}

void end_file(Draft *draft) {
    const int written = !ferror(draft->file);
    const int whole = fclose(draft->file) == 0 && written;
    if (whole && (!*draft->temporary || rename_file(draft->temporary, draft->path))) return;
    const int cause = errno;
    remove_file(draft->temporary);
    quit(FAILURE, "cannot write %s: %s", draft->path, strerror(cause));
}

void abandon_file(Draft *draft) {
    fclose(draft->file);
    remove_file(draft->temporary);
}

void move_file(const char *from, const char *to) {
    char target[PATH_ROOM];
    follow_links(target, to);
    if (!rename_file(from, target))
        quit(FAILURE, "cannot move %s to %s: %s", from, to, strerror(errno));
}
