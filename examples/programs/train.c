/* Trains a character-level model on a text, or on a list of lines. */
#include "support/main_loop.h"

#include "support/catalog.h"

int main(int argc, char **argv) {
    static Command command = {
        .usage = "train TEXT... [flags]\n\n"
                 "Reads the texts as if joined; - is standard input. Trains on the first nine\n"
                 "tenths and validates on the rest. Prints a sample, then:\n"
                 "steps=N train_loss=X val_loss=X ms_per_step=X",
        .shared_flags = {training_flags, data_flags},
        .takes_settings = 1};
    command.catalog = catalog();
    read_command(&command, argc, argv);
    return run_training(&command);
}
