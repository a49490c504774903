#include "run.h"

#include "statistics.h"

void add_measurement(Run *run, int step, const char *place, const char *quantity, double value) {
    run->measurements = grown(run->measurements, run->count, sizeof(Measurement));
    Measurement *m = &run->measurements[run->count++];
    *m = (Measurement){.step = step, .value = is_finite(value) ? value : (double)NAN};
    append(m->place, sizeof m->place, "%s", place);
    append(m->quantity, sizeof m->quantity, "%s", quantity);
}

double measured(const Run *run, When when, const char *place, const char *quantity) {
    for (int i = 0; i < run->count; i++) {
        const Measurement *m = &run->measurements[when == AT_END ? run->count - 1 - i : i];
        if (same(m->place, place) && same(m->quantity, quantity)) return m->value;
    }
    return (double)NAN;
}

double result_of(const Run *run, const char *quantity) {
    return measured(run, AT_END, "run", quantity);
}

double highest_on_curve(const Run *run, const char *quantity) {
    double highest = 0;
    for (int i = 0; i < run->count; i++) {
        const Measurement *m = &run->measurements[i];
        if (same(m->place, "curve") && same(m->quantity, quantity))
            highest = fmax(highest, m->value);
    }
    return highest;
}

double capped_loss(const Run *run) {
    return capped(result_of(run, "val_loss"), result_of(run, "initial_loss"));
}

void forget_results(Run *run) {
    free(run->measurements);
    free(run->sample);
    *run = (Run){.config = run->config};
}
