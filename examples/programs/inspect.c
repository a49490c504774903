/* Shows what a checkpoint holds, and what its model computes on a prompt. */
#include "support/program.h"

#include "inspect/describe.h"
#include "inspect/dump.h"
#include "inspect/trace_page.h"
#include "support/machine.h"
#include "support/models.h"
#include "support/outputs.h"
#include "support/generation.h"

enum { OWN_PROMPT_LENGTH = 24 }; /* characters */

static Flag flags[] = {
    {"prompt", NULL, "also run the model on this text, and print the stream by depth", 0},
    {"out", NULL, "draw an HTML page: attention, the stream, angles, gains and losses", 0},
    {"dump", NULL, "write every activation to this safetensors file", 0},
    {"unknown", "refuse", "characters that the model lacks: refuse, or skip and count them", 0},
    {0}};

/* For free */
static char *prompt_by(ntx_model *model) {
    const int room = ntx_about(model).config->context - reads_lines(model);
    Buffer text = {0};
    Request request = {.prompt = "",
                       .length = room < OWN_PROMPT_LENGTH ? room : OWN_PROMPT_LENGTH,
                       .sampler = {.temperature = 0.8},
                       .write = collect,
                       .user = &text};
    ntx_error error;
    if (!write_sample(model, &request, &error)) quit(FAILURE, "%s", error.message);
    notice("without --prompt, the model runs on a sample of its own");
    return text.text;
}

/* For free */
static char *prompt_for(const Command *command, ntx_model *model) {
    const ntx_config *config = ntx_about(model).config;
    const char *given = flag_text(command, "prompt");
    if (!config->chars)
        quit(FAILURE, "%s has no text.vocab, so it cannot read a prompt", command->files[0]);
    if (!given) return prompt_by(model);
    return readable_prompt(config, given, unknown_flag(command) == SKIP_UNKNOWN, 0);
}

static void write_files(const Command *command, const Trace *trace, const char *prompt) {
    const char *page = flag_text(command, "out");
    const char *dump = flag_text(command, "dump");
    Draft draft;
    if (page) {
        print_trace_page(begin_file(&draft, page), trace, command->files[0], prompt);
        end_file(&draft);
    }
    if (dump) {
        print_dump(begin_file(&draft, dump), trace);
        end_file(&draft);
    }
}

/* The trace may be NULL. */
static void print_tables(const ntx_model *model, const Trace *trace) {
    Buffer out = {0};
    describe_settings(&out, model);
    describe_parameters(&out, model);
    describe_sphere(&out, model, trace);
    if (trace) describe_stream(&out, trace);
    add_text(&out, "parameters=%.0f", (double)ntx_about(model).parameters);
    if (trace) add_text(&out, " positions=%d", trace->time);
    if (trace && is_finite(mean_loss(trace))) add_text(&out, " loss=%.6f", mean_loss(trace));
    puts(out.text);
    free(out.text);
}

int main(int argc, char **argv) {
    Command command = {
        .usage = "inspect CHECKPOINT [flags]\n\n"
                 "Prints the settings and each parameter's shape and size.\n"
                 "Without --prompt, --out and --dump take a few characters that the model writes.",
        .flags = flags};
    usable_cores();
    read_command(&command, argc, argv);
    expect_files(&command, 1);
    unknown_flag(&command);
    protect_input(command.files[0], "the checkpoint");
    claim_file(flag_text(&command, "out"), &INSPECTION_PAGE);
    claim_file(flag_text(&command, "dump"), &DUMP_FILE);

    ntx_error error;
    ntx_model *model = ntx_load(command.files[0], NTX_WEIGHTS, catalog(), &error);
    if (!model) quit(FAILURE, "%s", error.message);
    if (flag_text(&command, "prompt") || flag_text(&command, "out") ||
        flag_text(&command, "dump")) {
        char *prompt = prompt_for(&command, model);
        Trace trace = trace_prompt(model, prompt);
        write_files(&command, &trace, prompt);
        print_tables(model, &trace);
        free_trace(&trace);
        free(prompt);
    } else {
        print_tables(model, NULL);
    }
    ntx_destroy(model);
    free((void *)command.files);
    return finish(0);
}
