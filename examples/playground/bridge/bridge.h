/* What the page may call. Each worker has a WebAssembly instance of its own, with one model in it.

   A call writes its answer to standard output, as JSON unless its comment says otherwise. A call
   that fails writes the cause to standard error and exits, as the programs do. The page then drops
   that instance, and the other models go on. */
#ifndef BRIDGE_H
#define BRIDGE_H

#include "../../programs/support/corpus.h"
#include "../../programs/support/note.h"

#ifdef __wasm__
#define EXPORTED __attribute__((visibility("default")))
#else
#define EXPORTED
#endif

/* The placements, each with its equation and its diagram, and the norms */
EXPORTED void bridge_catalog(void);

/* Makes the instance's model, for the text on standard input, and describes both. `flags` are
   train's, with a space between words, and are overwritten. */
EXPORTED void bridge_start(char *flags);

/* Or takes the model from a checkpoint, and describes it. bridge_score then gives its loss on the
   text on standard input, as `eval --split val` would, or null if it was trained on another. */
EXPORTED void bridge_open(const void *checkpoint, size_t size);
EXPORTED void bridge_score(void);

/* Changes training settings, such as "lr=0.01", and trains up to a step. Answers with each step's
   loss. It stops early at a step that diverges. */
EXPORTED void bridge_train(const char *settings, int last_step);

/* The validation loss, the verdict on it, and the stream and gradient by depth. `whole` scores all
   of the validation text, and not just enough for a chart. */
EXPORTED void bridge_measure(int whole);

/* What the model does with a prompt: its attention, its state's path and its prediction */
EXPORTED void bridge_look(const char *prompt);

/* These answer with plain bytes: the sample, checkpoint and CSV file that train would write. */
EXPORTED void bridge_sample(void);
EXPORTED void bridge_checkpoint(void);
EXPORTED void bridge_csv(void);

/* ---- Shared by the bridge's files ---- */

typedef struct {
    ntx_model *model; /* this instance's */
    Corpus corpus;    /* the page's text */
    Note note;        /* its training loss, as train keeps it */
    int diverged;     /* a step was not finite, so there are no more */
} Run;

extern Run the_run;

/* Puts a validation loss in the CSV file's last row. */
void record_validation(double loss);

/* Whether ntx_probe or ntx_activation_name means by this the stream after a sublayer */
int is_sublayer(const char *name);

#endif
