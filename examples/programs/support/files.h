/* Files by UTF-8 name on any system, and files that are never left half written. */
#ifndef FILES_H
#define FILES_H

#include "program.h"

enum { PATH_ROOM = 4200 };

/* fopen, remove and rename. They set errno, and the last two return whether they succeeded. */
FILE *open_file(const char *path, const char *mode);
int remove_file(const char *path);
int rename_file(const char *from, const char *to);

/* Renames a file to `to`, or to the target of that link. It quits if that fails. */
void move_file(const char *from, const char *to);

int exists(const char *path);
int is_folder(const char *path);
int is_special(const char *path); /* it exists and is no regular file: a folder, pipe or device */
int is_device(const char *path);  /* a device or a pipe, which can only be written as it comes */
int is_empty_file(const char *path);
int is_terminal(FILE *stream);

/* Makes a folder and any above it that are missing. */
void make_folder(const char *path);

/* What follows the last folder in a path */
const char *base_name(const char *path);

/* The name that writing to `path` would create or replace: the end of its chain of links */
void follow_links(char target[PATH_ROOM], const char *path);

/* Whether two files that exist are one, however they are spelled or linked. As `b`, NULL is
   standard input. */
int same_file(const char *a, const char *b);

/* Has a standard stream pass bytes as they are, which Windows otherwise does not. */
void make_binary(FILE *stream);

/* A file that takes its name only once it is whole. A device is written directly. The calls quit
   if they fail. */
typedef struct {
    FILE *file;                     /* open for writing */
    char path[PATH_ROOM];           /* the name it will have, with links followed */
    char temporary[PATH_ROOM + 32]; /* the name it has until then; empty for a device */
} Draft;

FILE *begin_file(Draft *draft, const char *path);
void end_file(Draft *draft);
void abandon_file(Draft *draft);

/* A lock on an empty file that is made for it. The system releases it when the process ends,
   however that happens. */
typedef struct {
    char path[PATH_ROOM]; /* of that file */
    intptr_t handle;      /* the system's name for it while it is open */
} Lock;

/* Returns whether it got the lock, without waiting. If another process has it, errno is
   EWOULDBLOCK. Any number of processes may hold a `shared` lock together. */
int take_lock(Lock *lock, const char *path, int shared);
void release_lock(Lock *lock);

#endif
