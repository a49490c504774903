#include "machine.h"

#include <dirent.h>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/resource.h>
#include <unistd.h>
#endif

enum { GROUP_ROOM = 1024 };

/* Of two limits, where 0 or less is none */
static double tighter(double a, double b) {
    if (b <= 0) return a;
    return a > 0 && a < b ? a : b;
}

/* ---- Control groups (the kernel's cgroup-v1 and cgroup-v2 guides) ---- */

/* Number `index` on a file's first line; 0 if there is none, or if it says "max". */
static double number_in(const char *folder, const char *name, int index) {
    char path[2 * GROUP_ROOM] = "";
    char line[64] = "";
    append(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    char *at = fgets(line, sizeof line, file);
    fclose(file);
    double value = 0;
    for (int i = 0; at && i <= index; i++) value = strtod(at, &at);
    return value;
}

static double cores_of_group(const char *folder) {
    const double quota = number_in(folder, "cpu.max", 0) + number_in(folder, "cpu.cfs_quota_us", 0);
    const double period =
        number_in(folder, "cpu.max", 1) + number_in(folder, "cpu.cfs_period_us", 0);
    return period > 0 ? quota / period : 0;
}

static double memory_of_group(const char *folder) {
    return number_in(folder, "memory.max", 0) + number_in(folder, "memory.limit_in_bytes", 0);
}

/* Whether a list such as "cpu,cpuacct" has the first name of another */
static int has_first_of(const char *list, const char *other) {
    char padded[GROUP_ROOM] = "";
    char name[GROUP_ROOM] = "";
    append(padded, sizeof padded, ",%s,", list);
    append(name, sizeof name, ",%.*s,", (int)strcspn(other, ","), other);
    return strstr(padded, name) != NULL;
}

/* Version 2 has one tree, at the top. Version 1 has a folder for each set of controllers, named by
   a list of them in any order. */
static void find_tree(char tree[GROUP_ROOM], const char *root, const char *controllers) {
    snprintf(tree, GROUP_ROOM, "%s/sys/fs/cgroup/", root);
    DIR *top = *controllers ? opendir(tree) : NULL;
    if (!top) return;
    const struct dirent *entry = readdir(top);
    while (entry && !has_first_of(entry->d_name, controllers)) entry = readdir(top);
    append(tree, GROUP_ROOM, "%s", entry ? entry->d_name : controllers);
    closedir(top);
}

/* Each line of /proc/self/cgroup is "id:controllers:/group", with no controllers in version 2.
   The limits of a group and of all above it hold. */
static double tightest_limit(const char *root, double (*limit_of)(const char *folder)) {
    char line[GROUP_ROOM] = "";
    append(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "r");
    if (!groups) return 0;
    double limit = 0;
    while (fgets(line, sizeof line, groups)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = 0;
        group[strcspn(group, "\n")] = 0;
        char tree[GROUP_ROOM];
        find_tree(tree, root, controllers);
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            char folder[GROUP_ROOM] = "";
            *end = 0;
            append(folder, sizeof folder, "%s%s", tree, group);
            limit = tighter(limit, limit_of(folder));
        }
    }
    fclose(groups);
    return limit;
}

double cores_of_container(const char *root) {
    return tightest_limit(root, cores_of_group);
}

double memory_of_container(const char *root) {
    return tightest_limit(root, memory_of_group);
}

/* ---- Cores ---- */

int usable_cores(void) {
#ifdef _OPENMP
    double cores = omp_get_max_threads();
#if _OPENMP >= 200805
    cores = tighter(cores, omp_get_thread_limit());
#endif
    if (!getenv("OMP_NUM_THREADS")) cores = tighter(cores, ceil(cores_of_container("")));
    omp_set_num_threads((int)cores);
    return (int)cores;
#else
    return 1;
#endif
}

/* ---- Memory ---- */

/* Swap is not counted: a step touches all of its memory. */
static double usable_memory(void) {
#ifdef _WIN32
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    if (!GlobalMemoryStatusEx(&status)) return 0;
    return tighter((double)status.ullTotalPhys, (double)status.ullTotalVirtual);
#else
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0) bytes = tighter(bytes, (double)limit.rlim_cur);
    return tighter(bytes, memory_of_container(""));
#endif
}

void need_memory(double bytes) {
    const double usable = usable_memory();
    if (usable > 0 && bytes > usable)
        quit(FAILURE,
             "out of memory: this needs %.0f bytes (%.1f GB), and there are %.1f GB; "
             "try a smaller --batch, with --accumulate, or a smaller model",
             bytes, bytes / 1e9, usable / 1e9);
}
