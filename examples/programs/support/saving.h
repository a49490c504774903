/* The two checkpoints of a training run: the last step's, and beside it the best.

   While --out holds a finished run, a new run saves under names with ".unfinished" in them, and
   moves to --out only when it has finished too. manual/checkpoints.md has the rules in full. */
#ifndef SAVING_H
#define SAVING_H

#include "files.h"
#include "note.h"

typedef struct {
    const char *out;          /* --out: a path, "none", or NULL for a free name */
    const char *default_stem; /* "model" makes that model.safetensors, model-2.safetensors, ... */
    const char *resumed;      /* the checkpoint that this run continues, or NULL */
    int what;                 /* NTX_TRAINING, or NTX_WEIGHTS */
} SavingOptions;

typedef struct {
    char last[PATH_ROOM]; /* the main checkpoint */
    char best[PATH_ROOM]; /* NAME.best.safetensors, or NAME.best */
} CheckpointNames;

typedef struct {
    CheckpointNames out;       /* where the finished run goes; empty if nothing is saved */
    CheckpointNames now;       /* where it saves: `out`, or the unfinished names */
    int is_aside;              /* `now` has the unfinished names */
    int what;                  /* NTX_TRAINING, or NTX_WEIGHTS */
    int continues_in_place;    /* now.last is the checkpoint that was resumed */
    char best_from[PATH_ROOM]; /* the best checkpoint that this run saved before, or empty */
    double best_loss;          /* what a validation has to beat, or NaN */
    int saved_step;            /* the step that this process saved last, or -1 */
} Saving;

/* Chooses and claims the names, and says which they are if that is not plain from --out. */
void plan_saving(Saving *saving, SavingOptions options, const ntx_model *model, Note note);

/* Each returns 0 on an error. save_if_best compares note.val_loss. */
int save_last(Saving *saving, ntx_model *model, Note note, ntx_error *error);
int save_if_best(Saving *saving, ntx_model *model, Note note, ntx_error *error);

/* Call this after the last save_last of a run that is sound. If the run has taken all its steps,
   its checkpoints move to --out. It says where the model is, and quits on an error. */
void end_saving(Saving *saving, const ntx_model *model);

/* The file that `--resume path` means: the unfinished run beside it, if that is the one to go on
   with. `steps` is the value of --steps, or 0. */
void checkpoint_to_resume(char chosen[PATH_ROOM], const char *path, int steps);

#endif
