/* The three ways in which training starts: anew, by resuming, or from a checkpoint's weights. */
#ifndef START_H
#define START_H

#include "corpus.h"
#include "files.h"

/* By --resume and --init. Reads the corpus, and returns a model with its memory for training.
   `resumed` gets the name of the checkpoint that the run continues, or is left empty. */
ntx_model *start_training(const Command *command, Corpus *corpus, char resumed[PATH_ROOM]);

#endif
