/* What a checkpoint says about its run: the data, the losses, and how far it came. */
#ifndef NOTE_H
#define NOTE_H

#include "program.h"

/* What a run keeps in the setting `note`. Only the best checkpoint has a validation loss, so the
   main one has the same bytes however often the run was evaluated. */
typedef struct {
    char text[32];     /* the fingerprint of its data, in 16 hexadecimal digits; may be empty */
    double train_loss; /* a running mean; NaN before the first step */
    double step_loss;  /* the latest step's alone, by which the run knows its own CSV; or NaN */
    double val_loss;   /* NaN but in a best checkpoint */
} Note;

Note note_for(uint64_t fingerprint); /* of a run that has taken no step */
Note note_of(const ntx_model *model);

/* Takes a step's loss into the note. The running mean is of about 20 steps. */
void note_step(Note *note, int step, double loss);

/* Gives the model its note, to be saved as NTX_TRAINING or NTX_WEIGHTS. Returns 0 on an error. */
int put_note(ntx_model *model, Note note, int what, ntx_error *error);

/* Whether the model has taken all its steps */
int has_finished(const ntx_model *model);

typedef struct {
    int step;          /* that it reached; -1 without the training state, or with no such file */
    int steps;         /* that it was to take, or -1 */
    int is_unfinished; /* it stopped before that */
    Note note;         /* as note_of would give it */
} SavedRun;

/* This reads only the file's header, so it works for an architecture that the program lacks. */
SavedRun saved_run(const char *path);

#endif
