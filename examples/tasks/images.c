/* Classifies images with ConvPool-CNN-C. Where the RMSNorm paper whitens its images by ZCA, these
   are only given mean 0 and variance 1. A run of two epochs does not overfit, so the paper's noise
   and dropout are off unless they are asked for. */
#include "support/task_training.h"

#include "../programs/support/lines.h"
#include "../zoo/first_values.h"
#include "models/convpool.h"
#include "support/idx.h"
#include "support/seeds.h"

enum { IMAGES_TO_START_FROM = 500, IMAGES_TO_VALIDATE = 1000 };

typedef struct {
    Images training;  /* the "train" files */
    Images test;      /* the "t10k" files */
    double mean;      /* of the training images' pixels */
    double deviation; /* likewise */
    double noise;     /* the spread of what training adds to them */
    int to_test;      /* how many of the test images the held-out batches take */
    ntx_model *model; /* that is trained */
    ntx_real *pixels; /* [batch, height * width], of the latest batch */
    int32_t *labels;  /* [batch], likewise */
} Data;

static size_t pixels_in(const Images *images) {
    return (size_t)images->height * (size_t)images->width;
}

static void measure_pixels(Data *data) {
    const size_t count = (size_t)data->training.count * pixels_in(&data->training);
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += data->training.pixels[i];
        squares += data->training.pixels[i] * data->training.pixels[i];
    }
    data->mean = sum / (double)count;
    data->deviation = sqrt(fmax(1, squares / (double)count - data->mean * data->mean));
}

static uint64_t fingerprint_of(const Images *images) {
    const size_t count = (size_t)images->count * pixels_in(images);
    uint64_t hash = fingerprint_with(1, (uint32_t)images->width);
    for (size_t i = 0; i < count; i++) hash = fingerprint_with(hash, images->pixels[i]);
    for (int i = 0; i < images->count; i++) hash = fingerprint_with(hash, images->labels[i]);
    return hash;
}

static int classes_in(const Images *images) {
    int classes = 2;
    for (int i = 0; i < images->count; i++)
        if (images->labels[i] >= classes) classes = images->labels[i] + 1;
    return classes;
}

/* ---- Batches ---- */

static void put_image(Data *data, int row, const Images *images, int index) {
    const size_t size = pixels_in(images);
    const uint8_t *from = images->pixels + (size_t)index * size;
    ntx_real *to = data->pixels + (size_t)row * size;
    for (size_t i = 0; i < size; i++) to[i] = (ntx_real)((from[i] - data->mean) / data->deviation);
    data->labels[row] = images->labels[index];
}

static ntx_batch batch_of(const Data *data, int count) {
    return (ntx_batch){
        .targets = data->labels, .sequences = count, .time = 1, .inputs = {data->pixels}};
}

/* As in the paper, Adam's beta1 is 0.5 in the second half of the run. */
static void follow_the_recipe(ntx_model *model) {
    const ntx_info info = ntx_about(model);
    if (info.step == 0 || info.step != info.config->steps / 2) return;
    ntx_config config = *info.config;
    config.beta1 = 0.5;
    ntx_configure(model, &config, NULL);
}

static ntx_batch training_batch(void *user, int number) {
    Data *data = user;
    const ntx_config *c = ntx_about(data->model).config;
    const uint64_t stream = stream_for(c->seed, number);
    for (int i = 0; i < c->batch; i++)
        put_image(data, i, &data->training, draw_below(stream, i, data->training.count));

    const size_t count = (size_t)c->batch * pixels_in(&data->training);
    for (size_t i = 0; data->noise > 0 && i < count; i++)
        data->pixels[i] += (ntx_real)(data->noise * zoo_normal(~stream, i));
    return batch_of(data, c->batch);
}

static ntx_batch test_batch(void *user, int number) {
    Data *data = user;
    const int batch = ntx_about(data->model).config->batch;
    int count = 0;
    for (int i = number * batch; count < batch && i < data->to_test; i++)
        put_image(data, count++, &data->test, i);
    return batch_of(data, count);
}

/* ---- The start from data (Salimans and Kingma 2016), for the models without a norm ---- */

/* Adds up each channel's values and their squares, over the images of the last batch. */
static void add_moments(ntx_model *model, const char *name, int images, int channels, double *sums,
                        double *squares) {
    for (int image = 0; image < images; image++) {
        ntx_activation a;
        ntx_error error;
        if (!ntx_read_activation(model, name, image, &a, &error))
            quit(FAILURE, "%s", error.message);
        const int pixels = a.cols / channels;
        for (int i = 0; i < a.cols; i++) {
            sums[i / pixels] += (double)a.value[i] / pixels;
            squares[i / pixels] += (double)a.value[i] * (double)a.value[i] / pixels;
        }
    }
}

static const ntx_param *layer_param(const ntx_model *model, int layer, const char *name) {
    char whole[64];
    snprintf(whole, sizeof whole, "blocks.%d.%s", layer, name);
    return ntx_param_named(model, whole);
}

/* Gives each channel of a layer mean 0 and variance 1. */
static void standardize_layer(Data *data, int layer) {
    const int weight_norm = ntx_about(data->model).config->weight_norm;
    const ntx_param *scale =
        layer_param(data->model, layer, weight_norm ? "filters.length" : "scale");
    const ntx_param *bias = layer_param(data->model, layer, "bias");
    double *sums = zeroed(2 * (size_t)bias->cols, sizeof *sums);
    double *squares = sums + bias->cols;
    char name[64];
    snprintf(name, sizeof name, "blocks.%d.normed", layer);

    int images = 0;
    for (int number = 0; images < IMAGES_TO_START_FROM; number++) {
        const ntx_batch batch = training_batch(data, number);
        run_batch(data->model, &batch);
        add_moments(data->model, name, batch.sequences, bias->cols, sums, squares);
        images += batch.sequences;
    }
    for (int i = 0; i < bias->cols; i++) {
        const double mean = sums[i] / images;
        const double deviation = sqrt(fmax(1e-8, squares[i] / images - mean * mean));
        scale->value[i] /= (ntx_real)deviation;
        bias->value[i] = (ntx_real)(-mean / deviation);
    }
    free(sums);
}

/* ---- The score ---- */

/* The control scores each answer against the label of a test image drawn at random. */
static int report_accuracy(Task *task, Data *data, const Trained *trained) {
    const ntx_config *c = ntx_about(data->model).config;
    const Images *test = &data->test;
    double right = 0;
    double by_chance = 0;
    data->to_test = test->count;
    for (int first = 0; first < test->count; first += c->batch) {
        const ntx_batch batch = test_batch(data, first / c->batch);
        run_batch(data->model, &batch);
        for (int i = first; i < first + batch.sequences; i++) {
            const int answer = likeliest(ntx_logits(data->model, i - first), c->vocab);
            right += answer == test->labels[i];
            by_chance += answer == test->labels[draw_below(c->seed, i, test->count)];
            if (i < 5)
                printf("test image %d: label %d, answer %d\n", i + 1, test->labels[i], answer);
        }
    }
    return report_score(task, trained, right / test->count, by_chance / test->count);
}

int main(int argc, char **argv) {
    static Flag flags[] = {
        {"noise", "0", "the spread of the noise on training images; the paper has 0.15", 0}, {0}};
    static const ntx_arch *const archs[] = {&convpool_arch, NULL};
    static Task task = {
        .name = "images",
        .code = CODE_CHECKSUM,
        .usage =
            "images FOLDER [flags]\n\n"
            "Trains ConvPool-CNN-C on the folder's train-images-idx3-ubyte and\n"
            "train-labels-idx1-ubyte. The score is its accuracy on the two t10k files, and the\n"
            "control is that on shuffled labels.",
        .flags = flags,
        .files = 1,
        .archs = archs,
        .norms = "none layer rms prms batch weight",
        .defaults = "arch=convpool width=16 init_std=0.05 eps=1e-6 batch=16 steps=5500 lr=0.003 "
                    "schedule=linear hold=0.2 warmup=50 beta2=0.999 weight_decay=0"};
    read_task(&task, argc, argv);
    refuse_settings(&task, "arch vocab context image_height image_width weight_norm");
    ntx_config config = task_config(&task);

    static Data data;
    data.noise = flag_number(&task.command, "noise", 0, 100);
    data.training = read_images(task.command.files[0], "train", NULL);
    data.test = read_images(task.command.files[0], "t10k", &data.training);
    data.to_test = (int)fmin(IMAGES_TO_VALIDATE, data.test.count);
    measure_pixels(&data);

    char sizes[100] = "";
    append(sizes, sizeof sizes, "image_height=%d image_width=%d vocab=%.0f", data.test.height,
           data.test.width, fmax(classes_in(&data.training), classes_in(&data.test)));
    ntx_set(&config, sizes, NULL);
    task.fingerprint = fingerprint_of(&data.training);
    data.model = task_model(&task, config, NULL);
    data.pixels = zeroed((size_t)config.batch * pixels_in(&data.test), sizeof *data.pixels);
    data.labels = zeroed((size_t)config.batch, sizeof *data.labels);
    const int norm_at = ntx_find_placement(config.catalog, config.placement)->norm_at;
    if (!task.saved && (norm_at & NTX_NO_NORMS))
        for (int layer = 0; layer < CONVPOOL_LAYERS; layer++) standardize_layer(&data, layer);

    const Batches batches = {&data, training_batch, test_batch, follow_the_recipe};
    const Trained trained = train_model(&task, data.model, &batches);
    const int status = report_accuracy(&task, &data, &trained);
    ntx_destroy(data.model);
    free_images(&data.training);
    free_images(&data.test);
    free(data.pixels);
    free(data.labels);
    return status;
}
