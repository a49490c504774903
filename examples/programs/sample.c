/* Writes text with a checkpoint. */
#include "support/generation.h"

#include "support/files.h"
#include "support/machine.h"
#include "support/models.h"

#include <signal.h>

static Flag flags[] = {
    {"prompt", "", "the text to continue; for a model that fills in blanks, with runs of _", 0},
    {"length", "500", "characters to write; a line may end sooner", 0},
    {"count", "1", "samples: one to a line from a model of lines, else between lines of ---", 0},
    {"stop", NULL, "end a sample once it has written this text", 0},
    {"temperature", "0.8", "0 always takes the likeliest character", 0},
    {"top_k", "0", "draw from so many of the likeliest; 0 is all", 0},
    {"top_p", "1", "draw from the fewest that have this much probability", 0},
    {"seed", "1", "of the draws", 0},
    {"unknown", "refuse", "characters that the model lacks: refuse, or skip and count them", 0},
    {0}};

/* A reader that has had enough, as `head` has, is no failure. Windows calls that EINVAL. */
static void write_now(void *user, const char *bytes, size_t size) {
    (void)user;
    if (fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0) return;
    if (errno == EPIPE || errno == EINVAL) exit(0);
    quit(FAILURE, "cannot write the results: %s", strerror(errno));
}

static Request request_from(const Command *command) {
    ntx_config seeded = ntx_defaults(NULL, NULL);
    apply_setting(&seeded, "seed", flag_text(command, "seed"));
    Request request = {.stop = flag_text(command, "stop"), .write = write_now};
    request.length = flag_count(command, "length", 0);
    request.sampler.temperature = flag_number(command, "temperature", 0, 1e300);
    request.sampler.top_k = flag_count(command, "top_k", 0);
    request.sampler.top_p = flag_number(command, "top_p", 0, 1);
    request.sampler.seed = seeded.seed;
    if (same(request.stop, "")) quit(WRONG_CALL, "--stop is empty");
    return request;
}

static void check_request(const Request *request, const ntx_model *model) {
    if (reads_lines(model) && strpbrk(request->prompt, "\r\n"))
        quit(WRONG_CALL, "this is a model of lines, so the prompt must be the start of one line");
    if (!request->stop) return;
    const ntx_config *config = ntx_about(model).config;
    ntx_error error;
    ntx_text *stop = ntx_parse_text(request->stop, strlen(request->stop), config, &error);
    const int lacks_backslash = strchr(request->stop, '\\') && token_of(config, '\\') < 0;
    if (!stop)
        notice("the text of --stop can never be written: %s%s", error.message,
               lacks_backslash ? ABOUT_BACKSLASHES : "");
    ntx_free(stop);
}

/* ---- How many lines are copies? ---- */

/* The lines of the command's other files, and how the samples compare with them */
typedef struct {
    Characters text; /* all of them */
    size_t *starts;  /* as line_starts gives them */
    LineSet set;     /* to look a sample up in */
    Buffer line;     /* the sample that is being written */
    int copies;      /* how many samples were in the list */
} List;

static List read_list(const Command *command, const ntx_model *model) {
    if (!reads_lines(model))
        quit(WRONG_CALL, "unexpected argument '%s': only a model of lines takes a list",
             command->files[1]);
    const Reading reading = {.lines = 1, .known = ntx_about(model).config, .unknown = ADD_UNKNOWN};
    const char *const *paths = (const char *const *)command->files + 1;
    List list = {.text = read_characters(paths, command->file_count - 1, &reading)};
    size_t lines = 0;
    list.starts = line_starts(list.text.at, list.text.length, &lines);
    list.set = line_set(list.text.at, list.starts, lines);
    return list;
}

static void write_and_collect(void *list, const char *bytes, size_t size) {
    write_now(NULL, bytes, size);
    add_bytes(&((List *)list)->line, bytes, size);
}

static void look_up_line(List *list) {
    Characters line = as_one_line(list->line.text, list->line.length);
    list->copies += find_line(&list->set, line.at, line.length) != NO_LINE;
    free_characters(&line);
    list->line.length = 0;
}

static void free_list(List *list) {
    free_characters(&list->text);
    free(list->starts);
    free(list->set.slots);
    free(list->line.text);
}

/* ---- The samples ---- */

static void write_samples(ntx_model *model, Request *request, int count, List *list) {
    make_binary(stdout);
#ifdef SIGPIPE
    signal(SIGPIPE, SIG_IGN);
#endif
    for (int i = 0; i < count; i++) {
        ntx_error error;
        if (i > 0 && !reads_lines(model)) write_now(NULL, "\n---\n", 5);
        if (!write_sample(model, request, &error))
            quit(FAILURE, "cannot sample: %s", error.message);
        if (list) look_up_line(list);
    }
}

static void write_and_count_copies(const Command *command, ntx_model *model, Request request,
                                   int count) {
    List list = read_list(command, model);
    request.write = write_and_collect;
    request.user = &list;
    write_samples(model, &request, count, &list);
    fprintf(stderr, "%d of %d lines are in %s\n", list.copies, count,
            command->file_count > 2 ? "the lists" : name_of_input(command->files[1]));
    free_list(&list);
}

int main(int argc, char **argv) {
    Command command = {
        .usage = "sample CHECKPOINT [LIST...] [flags]\n\n"
                 "Prints the prompt and its continuation, and no more.\n"
                 "Given a list, a model of lines also says how many of its lines are in it.",
        .flags = flags};
    read_command(&command, argc, argv);
    expect_files_from(&command, 1);
    Request request = request_from(&command);
    const int count = flag_count(&command, "count", 0);
    const int skip = unknown_flag(&command) == SKIP_UNKNOWN;

    usable_cores();
    ntx_model *model = open_model(command.files[0], NTX_WEIGHTS);
    const ntx_config *config = ntx_about(model).config;
    char *prompt =
        readable_prompt(config, flag_text(&command, "prompt"), skip, needs_of(config->arch)->blank);
    request.prompt = prompt;
    check_request(&request, model);

    if (command.file_count > 1) write_and_count_copies(&command, model, request, count);
    else write_samples(model, &request, count, NULL);
    free(prompt);
    ntx_destroy(model);
    free(command.files);
    return finish(0);
}
