/* What the charts show of a model at one step, and the verdict on it. */
#include "bridge.h"

#include "../../programs/support/batches.h"
#include "../../programs/support/outcome.h"
#include "../../programs/support/scoring.h"
#include "json.h"

enum { CHART_WINDOWS = 32 }; /* of the validation text, for a point on the chart */

enum { PROBE_SEQUENCES = 4 }; /* of the training text, always the same */

/* ---- By depth ---- */

typedef struct {
    double *size;     /* [layers + 1] the stream's root mean square: embedded, then by layer */
    double *gradient; /* [layers + 1] the length of the gradient of each one's parameters */
    double largest;   /* magnitude anywhere in the stream */
    double mean;      /* of the stream that is being reported on */
} Profile;

int is_sublayer(const char *name) {
    const char *first_dot = strchr(name, '.');
    const char *second_dot = first_dot ? strchr(first_dot + 1, '.') : NULL;
    return strncmp(name, "blocks.", 7) == 0 && second_dot && !strchr(second_dot + 1, '.');
}

/* A layer's size is that after its last sublayer, and its gradient is that of both. */
static void add_to_profile(void *user, const char *place, const char *quantity, double value) {
    Profile *profile = user;
    if (!same(place, "embed") && !is_sublayer(place)) return;
    const long depth = same(place, "embed") ? 0 : strtol(place + strlen("blocks."), NULL, 10) + 1;
    if (same(quantity, "mean")) profile->mean = value;
    if (same(quantity, "variance")) profile->size[depth] = hypot(sqrt(value), profile->mean);
    if (same(quantity, "largest")) profile->largest = fmax(profile->largest, value);
    if (same(quantity, "param_grad"))
        profile->gradient[depth] = hypot(profile->gradient[depth], value);
}

static void put_profile(const Run *run) {
    const int layers = ntx_about(run->model).config->layers;
    Profile profile = {.size = zeroed((size_t)layers + 1, sizeof(double)),
                       .gradient = zeroed((size_t)layers + 1, sizeof(double))};
    Batch batch = probe_batch(run->model, &run->corpus, PROBE_SEQUENCES);
    ntx_error error;
    if (!ntx_probe(run->model, &batch.batch, add_to_profile, &profile, &error))
        quit(FAILURE, "%s", error.message);

    put_numbers("size", profile.size, layers + 1);
    put_numbers("gradient", profile.gradient + 1, layers);
    put_number("largest", profile.largest);
    free_batch(&batch);
    free(profile.size);
    free(profile.gradient);
}

/* ---- Peri-LN's bound ---- */

/* Peri-LN's stream is a sum of norms' results: the embedding's, and one for each sublayer. Before
   its gain g, the result of RMSNorm or LayerNorm has a length of at most sqrt(width), so no entry
   of it is larger than that. Whatever the matrices and the text are, then:

       |x_i| <= sqrt(width) * (the sum of |g_i| over those norms)

   Returns the largest of these bounds, or NaN for a model that has none. */
static double peri_bound(const ntx_model *model) {
    const ntx_config *c = ntx_about(model).config;
    const int is_peri =
        ntx_find_placement(c->catalog, c->placement) == ntx_find_placement(NULL, "peri");
    if (!is_peri || (!same(c->norm, "rms") && !same(c->norm, "layer"))) return (double)NAN;

    double largest = 0;
    for (int channel = 0; channel < c->width; channel++) {
        double gains = 0;
        for (int i = 0; ntx_param_at(model, i); i++) {
            const ntx_param *p = ntx_param_at(model, i);
            if (same(p->name, "embed.norm.gain") || ends_with(p->name, ".out.gain"))
                gains += fabs((double)p->value[channel]);
        }
        largest = fmax(largest, gains);
    }
    return sqrt(c->width) * largest;
}

/* ---- The verdict ---- */

enum { GRACE_STEPS = 50 }; /* a new model knows nothing, and that is no collapse */

enum { TREND_STEPS = 10 }; /* between the losses that show whether a slow one is still learning */

/* Whether the loss has fallen in each of the last three spans of steps */
static int is_falling(int step, double loss) {
    static int last_step;
    static double last_loss = (double)INFINITY;
    static int falls;
    if (step >= last_step + TREND_STEPS) {
        falls = loss < last_loss - 0.01 ? falls + 1 : 0;
        last_step = step;
        last_loss = loss;
    }
    return falls >= 3;
}

/* At the end of a run, this is train's verdict. */
static const char *verdict_on(const Run *run, double loss, int whole) {
    const int step = ntx_about(run->model).step;
    if (run->diverged || !is_finite(loss)) return "diverged";
    const int falling = !whole && is_falling(step, loss);
    const Outcome outcome = outcome_of(&run->corpus, run->note.train_loss, loss);
    if (outcome == LEARNED) return "learning";
    if (step < GRACE_STEPS || falling) return "starting";
    return outcome == OVERFITTED ? "overfitted" : "collapsed";
}

void bridge_measure(int whole) {
    Run *run = &the_run;
    const double loss = validation_loss(run->model, &run->corpus, whole ? 0 : CHART_WINDOWS);
    if (!is_finite(loss)) run->diverged = 1;
    else record_validation(loss);

    begin_object(NULL);
    put_number("step", ntx_about(run->model).step);
    put_number("loss", loss);
    put_text("verdict", verdict_on(run, loss, whole));
    put_profile(run);
    put_number("bound", peri_bound(run->model));
    end_object();
}
