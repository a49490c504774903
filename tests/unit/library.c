/* The library under test, on an allocator that counts and can be made to fail. This is the one
   file that differs between the scalar and the fast build. */
#include <stdlib.h>

long allocations;
long live_blocks;
long failing_allocation;
size_t largest_allocation;
size_t bytes_allocated;

static void *counted_malloc(size_t size) {
    if (++allocations == failing_allocation) return NULL;
    if (size > largest_allocation) largest_allocation = size;
    bytes_allocated += size;
    void *block = malloc(size);
    live_blocks += block != NULL;
    return block;
}

static void counted_free(void *block) {
    live_blocks--;
    free(block);
}

#define NORMTX_MALLOC(size) counted_malloc(size)
#define NORMTX_FREE(pointer) counted_free(pointer)
#define NORMTX_IMPLEMENTATION
#include "../../normtx.h"

#include "reference.h"

#if defined(NORMTX_OPENMP) && defined(_OPENMP)
#include <omp.h>
#else
#define omp_get_thread_num() 0
#define omp_get_max_threads() 1
#define omp_get_thread_limit() 1
#endif

int thread_number(void) {
    return omp_get_thread_num();
}

int default_threads(void) {
    return omp_get_max_threads();
}

int thread_limit(void) {
    return omp_get_thread_limit();
}
