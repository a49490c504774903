/* The unit tests' harness and fixtures. A test passes if it made checks and none failed. */
#ifndef CHECK_H
#define CHECK_H

#include "../../normtx.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- main.c: the harness ---- */

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define RUN(test) run_test(#test, test)
#define CHECK(condition) check((condition) != 0, __FILE__, __LINE__, #condition)
#define NEAR(got, want, margin) check_near((double)(got), want, margin, __FILE__, __LINE__, #got)

/* The call fails, with a message in `error` that has these words. */
#define REFUSED(call, words)                                                                       \
    do {                                                                                           \
        error.message[0] = 0;                                                                      \
        check_refusal(!(call), words, __FILE__, __LINE__);                                         \
    } while (0)

void run_test(const char *name, void (*test)(void));
int check(int holds, const char *file, int line, const char *text);
int check_near(double got, double want, double margin, const char *file, int line,
               const char *text);
int check_refusal(int refused, const char *words, const char *file, int line);

extern ntx_error error;
extern char situation[600];      /* printed with a failure: the settings of the last model made */
extern const char *scratch_path; /* a file that a test may write, and has to remove */

/* ---- library.c: the allocator and the threads that the library is built with ---- */

extern long allocations;          /* calls so far; a test may reset it */
extern long live_blocks;          /* allocated and not yet freed */
extern long failing_allocation;   /* the call that returns NULL, from 1; 0 is none */
extern size_t largest_allocation; /* in bytes; a test may reset it */
extern size_t bytes_allocated;    /* in all, freed or not; a test may reset it */

int thread_number(void);   /* of the caller within its team, from 0 */
int default_threads(void); /* what OpenMP offers; 1 without it */
int thread_limit(void);    /* the most that it allows; 1 without it */

/* ---- reference.h: the header's plain backpropagation ---- */

typedef struct Reference Reference;

/* Runs a batch forwards and backwards on the model's weights, which it leaves alone. */
Reference *run_reference(const ntx_model *model, const ntx_batch *batch, double *loss);
ntx_view reference_tensor(const Reference *r, const char *name); /* a parameter, or one watched */
void free_reference(Reference *r);

/* ---- catalog.c ---- */

extern const ntx_catalog zoo_catalog;

/* ---- fixtures.c ---- */

enum { TEXT_LENGTH = 400, MOST_TOKENS = 512 };

/* A tiny model's settings with these on top. Its catalog is the zoo, or the one given. */
ntx_config tiny_config(const char *placement, const char *settings);
ntx_config config_in(const ntx_catalog *catalog, const char *placement, const char *settings);
ntx_model *model_from(ntx_config config);
ntx_model *tiny(const char *placement, const char *settings);

/* A model whose logits are f(x), where x is its parameter "x.weight", [context, vocab] */
ntx_config function_config(ntx_function *f, int rows, int cols, const char *settings);
ntx_model *function_model(ntx_function *f, int rows, int cols, const char *settings);
ntx_tensor itself(ntx_block *b, ntx_tensor x);

/* Sets x, runs forward and backward, and returns f(x). Every target is `target`. */
const ntx_real *apply_to(ntx_model *model, const double *x, int target, double *loss);

/* TEXT_LENGTH tokens below 11 that can be learned */
const int32_t *patterned_text(void);

/* The model's batch size and context, in static arrays that the next call overwrites */
ntx_batch random_batch(const ntx_model *model, uint64_t seed);

/* Forward in training mode, then backward. Returns the loss. */
double backpropagate(ntx_model *model, const ntx_batch *batch);

void stir(const ntx_model *model); /* moves every parameter away from its special first value */

/* w <- factor w + shift, in every parameter whose name has `part`, of which there must be one */
void change_weights(const ntx_model *model, const char *part, double factor, double shift);

/* Copies every parameter that both models have, with one size. */
void copy_what_fits(const ntx_model *to, const ntx_model *from);

ntx_stats train_steps(ntx_model *model, int steps);
ntx_model *reloaded(const ntx_model *model, int what);
int reconfigure(ntx_model *model, const char *settings); /* returns what ntx_configure does */
void ignore_report(void *user, const char *place, const char *quantity, double value);

const ntx_param *param_of(const ntx_model *model, const char *name); /* which has to exist */
ntx_real *values_of(const ntx_model *model, const char *name);
int size_of(const ntx_param *p);
int choices_of(const ntx_catalog *catalog, const char *key); /* how many ntx_list has */
int is(const char *a, const char *b);

double rms_of(const ntx_real *x, int n);
int all_finite(const ntx_real *x, int n);

/* The largest difference between entries; 1e300 if one is not finite */
double largest_gap(const ntx_real *a, const ntx_real *b, int n);
double weight_gap(const ntx_model *a, const ntx_model *b);
double gradient_gap(const ntx_model *a, const ntx_model *b);

/* Two backward passes are by design not the derivative. GPAS's is once its gates are 0, which this
   sees to. PowerNorm's never is, and for that this returns 0. */
int make_differentiable(const ntx_model *model);

/* The largest that ntx_check_gradients reports, on a random batch or on the one given */
double worst_gradient_error(ntx_model *model);
double gradient_error_on(ntx_model *model, const ntx_batch *batch);

/* The bytes of JSON that follow the first 8 of a small checkpoint */
size_t header_size(const uint8_t *image);

/* The model's saved weights with the first `old_text` of their header replaced, in a static array
   that goes on with zeros */
const uint8_t *edited_image(const ntx_model *model, const char *old_text, const char *new_text,
                            size_t *size);

/* The model that such a checkpoint loads as, or NULL */
ntx_model *load_edited(const ntx_model *model, const char *old_text, const char *new_text);

#endif
