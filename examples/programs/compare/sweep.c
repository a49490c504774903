#include "sweep.h"

#include "measuring.h"
#include "store.h"

void share_out(int count, int threads, void (*job)(void *user, int index), void *user) {
    int i = 0; /* outside the loop, for MSVC's OpenMP */
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (count > 1 && threads > 1)
#endif
    for (i = 0; i < count; i++) job(user, i);
    (void)threads;
}

/* The runs that this process has to do */
typedef struct {
    const Study *study; /* that they belong to */
    Grid *grid;         /* that holds them */
    int *runs;          /* [count], their numbers in the grid */
    int count;          /* of runs */
} Queue;

static void do_queued(void *user, int index) {
    const Queue *queue = user;
    const Grid *grid = queue->grid;
    Run *run = &grid->runs[queue->runs[index]];
    Buffer recipe = {0};
    add_recipe(&recipe, queue->study, &run->config);
    carry_out(queue->study, run);
    save_run(recipe.text, run);
    free(recipe.text);

    char outcome[40] = "diverged";
    if (result_of(run, "diverged") == 0)
        snprintf(outcome, sizeof outcome, "%.4f", result_of(run, "val_loss"));
    char seed[256];
    ntx_get(&run->config, "seed", seed);
    const int variant = queue->runs[index] / grid->seeds / grid->rates;
    fprintf(stderr, "[%d/%d] %s, lr %g, seed %s: %s\n", index + 1, queue->count,
            label_of(grid, variant), run->config.lr, seed, outcome);
}

/* Returns how many runs are done. */
static int load_finished(const Study *study, Grid *grid) {
    int finished = 0;
    for (Run *run = grid->runs; run < grid->runs + grid->count; run++) {
        if (!run->done) {
            Buffer recipe = {0};
            add_recipe(&recipe, study, &run->config);
            load_run(recipe.text, run);
            free(recipe.text);
        }
        finished += run->done;
    }
    return finished;
}

int run_sweep(const Study *study, Grid *grid, Share share, int threads) {
    const int finished = load_finished(study, grid);
    Queue queue = {study, grid, zeroed((size_t)grid->count, sizeof(int)), 0};
    for (int i = share.index; i < grid->count; i += share.count)
        if (!grid->runs[i].done) queue.runs[queue.count++] = i;
    for (int i = 0; i < grid->count; i++)
        grid->runs[i].config.threads = queue.count > 1 ? 1 : threads;
    fprintf(stderr, "%d runs: %d finished earlier, %d to do here, %d at a time\n", grid->count,
            finished, queue.count, threads);
    share_out(queue.count, threads, do_queued, &queue);
    free(queue.runs);
    return grid->count - load_finished(study, grid); /* other parts may have finished meanwhile */
}
