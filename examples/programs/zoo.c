/* Trains one of the architectures in zoo/. */
#include "support/main_loop.h"

#include "support/catalog.h"

int main(int argc, char **argv) {
    static Flag flags[] = {{"list", NULL, "print the architectures' names", 1}, {0}};
    static Command command = {
        .usage = "zoo TEXT... --arch NAME [flags]\n"
                 "       zoo --list\n\n"
                 "Trains another architecture than the plain Transformer, just as train does.",
        .flags = flags,
        .shared_flags = {training_flags, data_flags},
        .takes_settings = 1};
    command.catalog = catalog();
    read_command(&command, argc, argv);
    if (flag_text(&command, "list")) {
        for (const ntx_arch *const *arch = catalog()->archs; *arch; arch++) puts((*arch)->name);
        return finish(0);
    }
    const int has_checkpoint = flag_text(&command, "resume") || flag_text(&command, "init");
    if (!setting_value(&command.settings, "arch") && !has_checkpoint)
        quit(WRONG_CALL, "--arch is missing; --list prints the choices");
    return run_training(&command);
}
