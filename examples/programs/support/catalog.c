#include "catalog.h"

#include "extra.h"

#include "../../zoo/all.h"

enum { MOST_ENTRIES = 256 }; /* of one type */

/* Each ends with a NULL. */
static const ntx_placement *placements[MOST_ENTRIES + 1];
static const ntx_normalizer *norms[MOST_ENTRIES + 1];
static const ntx_arch *archs[MOST_ENTRIES + 1];
static const ntx_optimizer *optimizers[MOST_ENTRIES + 1];
static const ntx_schedule *schedules[MOST_ENTRIES + 1];

/* Where the next entry of a type goes in its list, or -1 if an earlier one hides it */
static int place_for(const char *type, const char *name) {
    static struct {
        const char *type; /* as "ntx_placement" */
        const char *name; /* the entry's */
    } added[MOST_ENTRIES];

    static int count;

    int place = 0;
    for (int i = 0; i < count; i++) {
        if (!same(added[i].type, type)) continue;
        if (same(added[i].name, name)) return -1;
        place++;
    }
    if (count == MOST_ENTRIES) quit(FAILURE, "the catalog holds at most %d entries", MOST_ENTRIES);
    added[count].type = type;
    added[count++].name = name;
    return place;
}

void normtx_add_entry(const char *type, const char *name, const void *entry) {
    if (!name) quit(FAILURE, "an %s in EXTRA has no .name", type);
    const int place = place_for(type, name);
    if (place < 0) notice("EXTRA has more than one %s named %s; the first is used", type, name);
    else if (same(type, "ntx_placement")) placements[place] = entry;
    else if (same(type, "ntx_normalizer")) norms[place] = entry;
    else if (same(type, "ntx_arch")) archs[place] = entry;
    else if (same(type, "ntx_optimizer")) optimizers[place] = entry;
    else if (same(type, "ntx_schedule")) schedules[place] = entry;
}

/* A user's architecture hides the zoo's of the same name. */
static void fill_catalog(void) {
    static const ntx_arch *const zoo[] = {ZOO_ARCHS};
#ifdef WITH_EXTRA
    normtx_add_extras();
#endif
    for (int i = 0; i < COUNT(zoo); i++) {
        const int place = place_for("ntx_arch", zoo[i]->name);
        if (place >= 0) archs[place] = zoo[i];
    }
}

const ntx_catalog *catalog(void) {
    static const ntx_catalog all = {.placements = placements,
                                    .norms = norms,
                                    .archs = archs,
                                    .optimizers = optimizers,
                                    .schedules = schedules};
    if (!archs[0]) fill_catalog();
    return &all;
}

const ntx_arch *arch_named(const char *name) {
    const ntx_arch *const *arch = catalog()->archs;
    while (*arch && !same((*arch)->name, name)) arch++;
    return *arch;
}

const zoo_needs *needs_of(const char *arch) {
    return zoo_needs_of(arch);
}
