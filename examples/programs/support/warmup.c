#include "warmup.h"

double highest_rate(const ntx_config *config) {
    const double new_state[4] = {0};
    const ntx_schedule *schedule = ntx_find_schedule(config->catalog, config->schedule);
    const int rising_steps = config->steps < config->warmup ? config->steps : config->warmup;
    return schedule->rate(config, rising_steps > 0 ? rising_steps - 1 : 0, new_state);
}

/* A user's schedule may have no warm-up, whatever the setting says. */
int ends_in_warmup(const ntx_config *config) {
    return config->steps > 0 && config->steps < config->warmup && highest_rate(config) < config->lr;
}

void notice_long_warmup(const ntx_config *config) {
    if (!ends_in_warmup(config)) return;
    notice("the run ends at step %d, inside its warm-up of %d steps, so the learning rate reaches "
           "only %.3g and not %g; a smaller --warmup lets it get there",
           config->steps, config->warmup, highest_rate(config), config->lr);
}
