/* Runs the unit tests, from the repository's root:  unit SCRATCH_FILE [TOPIC...] */
#include "check.h"

#include <locale.h>

void accumulation_tests(void);
void activation_tests(void);
void backpropagation_tests(void);
void checkpoint_tests(void);
void dropout_tests(void);
void extension_tests(void);
void gradient_tests(void);
void kernel_tests(void);
void memory_tests(void);
void metadata_tests(void);
void method_tests(void);
void numeric_tests(void);
void op_tests(void);
void optimizer_tests(void);
void own_optimizer_tests(void);
void own_setting_tests(void);
void padding_tests(void);
void placement_tests(void);
void probe_tests(void);
void property_tests(void);
void regression_tests(void);
void sampling_tests(void);
void setting_tests(void);
void shared_norm_tests(void);
void study_tests(void);
void text_tests(void);
void thread_tests(void);
void training_tests(void);
void wrapping_tests(void);
void zoo_tests(void);

static const struct {
    const char *name;  /* of its file */
    void (*run)(void); /* all of its tests */
} topics[] = {
    {"property", property_tests},
#ifdef NORMTX_DOUBLE
    {"gradients", gradient_tests},
    {"study", study_tests},
#else
    {"accumulation", accumulation_tests},
    {"backpropagation", backpropagation_tests},
    {"shared_norms", shared_norm_tests},
    {"activations", activation_tests},
    {"checkpoints", checkpoint_tests},
    {"dropout", dropout_tests},
    {"extensions", extension_tests},
    {"kernels", kernel_tests},
    {"memory", memory_tests},
    {"metadata", metadata_tests},
    {"methods", method_tests},
    {"numerics", numeric_tests},
    {"ops", op_tests},
    {"optimizers", optimizer_tests},
    {"own_optimizers", own_optimizer_tests},
    {"own_settings", own_setting_tests},
    {"padding", padding_tests},
    {"placements", placement_tests},
    {"probes", probe_tests},
    {"regression", regression_tests},
    {"sampling", sampling_tests},
    {"settings", setting_tests},
    {"text", text_tests},
    {"threads", thread_tests},
    {"training", training_tests},
    {"wrapping", wrapping_tests},
    {"zoo", zoo_tests},
#endif
};

ntx_error error;
char situation[600];
const char *scratch_path;

static int tests_passed;
static int tests_failed;
static int checks;   /* in the running test */
static int failures; /* among those */

int check(int holds, const char *file, int line, const char *text) {
    checks++;
    if (holds) return 1;
    if (failures++ < 5) printf("  %s:%d: %s  [%s]\n", file, line, text, situation);
    return 0;
}

int check_near(double got, double want, double margin, const char *file, int line,
               const char *text) {
    if (fabs(got - want) <= margin) return check(1, file, line, text);
    char message[300];
    snprintf(message, sizeof message, "%s is %.9g, not %.9g within %g", text, got, want, margin);
    return check(0, file, line, message);
}

int check_refusal(int refused, const char *words, const char *file, int line) {
    char message[800];
    snprintf(message, sizeof message, "wanted a refusal with '%s', got '%s'", words, error.message);
    return check(refused && *error.message && strstr(error.message, words), file, line, message);
}

/* Every test also has to free all that the library allocated for it. */
void run_test(const char *name, void (*test)(void)) {
    const long blocks_before = live_blocks;
    checks = 0;
    failures = 0;
    situation[0] = 0;
    test();
    const int made_checks = checks > 0;
    CHECK(made_checks);
    CHECK(live_blocks == blocks_before);
    if (failures) {
        printf("FAIL  %s\n", name);
        tests_failed++;
    } else {
        tests_passed++;
    }
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: unit SCRATCH_FILE [TOPIC...]\n", stderr);
        return 2;
    }
    scratch_path = argv[1];
    setlocale(LC_ALL, ""); /* so that a run under decimal commas tests something */

    for (int t = 0; t < COUNT(topics); t++) {
        int wanted = argc == 2;
        for (int i = 2; i < argc; i++) wanted |= is(argv[i], topics[t].name);
        if (wanted) topics[t].run();
    }
    printf("%d passed, %d failed\n", tests_passed, tests_failed);
    return tests_failed > 0 || tests_passed == 0;
}
