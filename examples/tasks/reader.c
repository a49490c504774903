/* Answers questions on a passage with the attentive reader. The passage is the openings of three
   tales, and the question repeats a few words of one, with the name left out. This stands in for
   the CNN corpus. Every passage draws its names anew, so a name means nothing outside it. */
#include "support/task_training.h"

#include "models/attentive_reader.h"
#include "support/words.h"

enum { TALES = 3, PASSAGE_STEPS = 54, QUESTIONS = 1000 };

/* Gives each tale its own player of a role, so that a question has one answer. */
static void cast_apart(tale *tales, tale *dice, int role) {
    const int choices = tale_role(role).count;
    char taken[TALE_COUNT(tale_names)] = {0};
    for (int i = 0; i < TALES; i++) {
        int member = tale_choose(dice, choices);
        while (taken[member]) member = tale_choose(dice, choices);
        taken[member] = 1;
        tales[i].cast[role] = member;
    }
}

/* The three words before the name and the four after it, which always include the trade */
static Sequence question_on(const tale *t) {
    Sequence opening = {0};
    push_parts(&opening, t, 1);
    int name = 0;
    while (opening.at[name] != t->cast['A']) name++;

    Sequence question = {0};
    for (int i = name < 3 ? 0 : name - 3; i <= name + 4; i++) {
        if (i == name) push_text(&question, "_");
        else push_token(&question, opening.at[i]);
    }
    return question;
}

/* Every choice is drawn from `dice`. */
static Example question_from(tale dice) {
    tale tales[TALES];
    for (int i = 0; i < TALES; i++) tales[i] = tale_blank(tale_scramble(dice.state + (uint64_t)i));
    cast_apart(tales, &dice, 'A');
    cast_apart(tales, &dice, 'j');
    Example example = {.source.length = 0};
    for (int i = 0; i < TALES; i++) {
        tale_tell_all(&tales[i], 2);
        push_parts(&example.source, &tales[i], 1);
    }

    const tale *asked = &tales[tale_choose(&dice, TALES)];
    example.tokens = question_on(asked);
    for (int t = 0; t < example.tokens.length; t++)
        push_token(&example.targets, t == 0 ? asked->cast['A'] : -1);
    return example;
}

typedef struct {
    const ntx_config *config; /* the model's */
    Example *drawn;           /* [batch], the latest */
    ExampleList held_out;     /* the questions that are scored */
} Data;

static ntx_batch training_batch(void *user, int number) {
    Data *data = user;
    for (int i = 0; i < data->config->batch; i++)
        data->drawn[i] = question_from(training_tale(data->config->seed, number, i));
    return padded_batch(data->drawn, data->config->batch);
}

static ntx_batch held_out_batch(void *data, int number) {
    return batch_in_list(&((Data *)data)->held_out, number);
}

/* The best answer that needs no question */
static int commonest_name(const Sequence *passage) {
    ntx_real counts[TALE_COUNT(tale_names)] = {0};
    for (int t = 0; t < passage->length; t++)
        if (passage->at[t] < TALE_COUNT(tale_names)) counts[passage->at[t]]++;
    return likeliest(counts, TALE_COUNT(tale_names));
}

static int report_accuracy(Task *task, ntx_model *model, Data *data, const Trained *trained) {
    const int batch_size = data->config->batch;
    double right = 0;
    double by_frequency = 0;
    for (int i = 0; i < QUESTIONS; i++) {
        if (i % batch_size == 0) {
            const ntx_batch batch = held_out_batch(data, i / batch_size);
            run_batch(model, &batch);
        }
        const Example *example = &data->held_out.at[i];
        const int answer = likeliest(ntx_logits(model, i % batch_size), TALE_COUNT(tale_names));
        right += answer == example->targets.at[0];
        by_frequency += commonest_name(&example->source) == example->targets.at[0];
        if (i >= 3) continue;
        print_words("passage", &example->source);
        print_words("question", &example->tokens);
        printf("answer    %s (it is %s)\n\n", tale_names[answer],
               tale_names[example->targets.at[0]]);
    }
    return report_score(task, trained, right / QUESTIONS, by_frequency / QUESTIONS);
}

int main(int argc, char **argv) {
    static const ntx_arch *const archs[] = {&reader_arch, NULL};
    static Task task = {
        .name = "reader",
        .code = CODE_CHECKSUM,
        .usage = "reader [flags]\n\n"
                 "Trains the attentive reader on questions that are generated from the tales. The\n"
                 "score is its accuracy, and the control is that of a passage's commonest name.",
        .archs = archs,
        .norms = "none layer rms prms batch",
        .defaults = "arch=reader width=32 init_std=0.3 batch=32 shards=2 steps=6000 lr=0.005 "
                    "schedule=linear hold=0.5 weight_decay=0 beta2=0.99"};
    read_task(&task, argc, argv);
    refuse_settings(&task, "arch vocab context");
    ntx_config config = task_config(&task);
    config.vocab = learn_words("_");
    config.context = PASSAGE_STEPS;
    ntx_model *model = task_model(&task, config, NULL);

    Data data = {ntx_about(model).config,
                 zeroed((size_t)config.batch, sizeof(Example)),
                 {zeroed(QUESTIONS, sizeof(Example)), QUESTIONS, config.batch}};
    for (int i = 0; i < QUESTIONS; i++) data.held_out.at[i] = question_from(held_out_tale(i));

    const Batches batches = {.data = &data, .training = training_batch, .held_out = held_out_batch};
    const Trained trained = train_model(&task, model, &batches);
    const int status = report_accuracy(&task, model, &data, &trained);
    ntx_destroy(model);
    free(data.drawn);
    free(data.held_out.at);
    return status;
}
