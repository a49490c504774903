/* The main loop of `train` and `zoo`: take a step, and now and then validate and save. */
#ifndef MAIN_LOOP_H
#define MAIN_LOOP_H

#include "corpus.h"
#include "history.h"
#include "progress.h"

typedef struct {
    const Command *command;  /* what was asked for */
    ntx_model *model;        /* what is trained */
    Corpus corpus;           /* and on what */
    char resumed[PATH_ROOM]; /* the checkpoint that it continues, or empty */
    Saving saving;           /* where it goes */
    History history;         /* the file of --csv */
    int eval_every;          /* 0 if there is no validation */
    int save_every;          /* 0: only at the end */
    int last_step;           /* where this process stops */
    Note note;               /* the losses so far; val_loss is the latest step's, if it has one */
    int has_work_to_save;    /* a failure now would lose sound steps */
    int is_running;          /* its outputs are open */
    Progress progress;       /* the line that shows how it is going */
    double *times;           /* [taken] of each step, in milliseconds */
    int taken;               /* steps in this process */
} Training;

/* --out, --resume and the others, for a Command's shared_flags beside data_flags */
extern Flag training_flags[];

/* Returns the exit status. After a signal it saves, and then ends by that signal. */
int run_training(const Command *command);

#endif
