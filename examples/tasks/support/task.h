/* A task program's command line, and the model that it asks for: a new one, or one from a file.

   Every task goes through the same calls:

       read_task, task_config     the command line
       task_model                 the model
       train_model, report_score  in task_training.h */
#ifndef TASK_H
#define TASK_H

#include "held_out.h"

#include "../../programs/support/checksum.h"
#include "../../programs/support/flags.h"
#include "../../programs/support/saving.h"

typedef struct {
    /* What the program is */
    const char *name;             /* "translate", which its checkpoints record */
    const char *code;             /* CODE_CHECKSUM, which the Makefile gives to its own file */
    const char *usage;            /* the first lines of --help */
    Flag *flags;                  /* its own, which its checkpoints record; may be NULL */
    int files;                    /* how many it takes */
    const ntx_arch *const *archs; /* its models, which join the zoo's; ends with NULL, or is NULL */
    const char *norms;            /* the choices of --norm: "none layer rms prms weight" */
    const char *defaults;         /* its settings, for ntx_set: "arch=reader steps=900" */

    /* What the program sets before task_model, if it reads files */
    uint64_t fingerprint; /* of the data that a saved model has to be given again */

    /* What read_task fills in */
    Command command;            /* for flag_text and the like, and the files */
    ntx_catalog catalog;        /* with those models */
    ntx_model *saved;           /* from --resume or --score; otherwise NULL */
    char saved_path[PATH_ROOM]; /* the file that it came from */

    /* What train_model fills in */
    int stopped_early; /* it was interrupted */
} Task;

/* Reads the command line, or prints the help and exits. The task must outlive its models. */
void read_task(Task *task, int argc, char **argv);

/* The task's defaults, then those of the architecture and the optimizer, then the flags; or a saved
   model's settings. `--norm none` is the placement "none", and `--norm weight` is that with
   `weight_norm`. The learning rate stays the task's, so that all norms get the same. */
ntx_config task_config(const Task *task);

/* A wrong call if any of these settings, as in "vocab context", was given: the data decide them. */
void refuse_settings(const Task *task, const char *keys);

typedef struct {
    void *data;                            /* handed to both functions */
    BatchAt *training;                     /* has no end */
    BatchAt *held_out;                     /* ends with a batch of no sequences */
    void (*before_step)(ntx_model *model); /* may change its training settings; may be NULL */
} Batches;

/* A new model with its memory for training. Settings that do not fit are a wrong call. An
   architecture of the zoo may go by how often each token comes in the training batches; for a
   task's own, `batches` may be NULL. */
ntx_model *create_model(ntx_config config, const Batches *batches);

/* The saved model, which has to be one of this data, or else create_model's */
ntx_model *task_model(const Task *task, ntx_config config, const Batches *batches);

#endif
