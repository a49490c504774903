#include "progress.h"

#include "files.h"

Progress begin_progress(const ntx_model *model, int last_step, double per_step, const char *units) {
    const ntx_info info = ntx_about(model);
    return (Progress){.first_step = info.step,
                      .last_step = last_step,
                      .steps = info.config->steps,
                      .per_step = per_step,
                      .units = units,
                      .began = seconds(),
                      .last_shown = seconds()};
}

void show_progress(Progress *progress, int step, double train_loss, double val_loss) {
    const int terminal = is_terminal(stderr);
    const int validated = is_finite(val_loss);
    const int stays = validated || step == progress->last_step || (!terminal && step % 100 == 0);
    if (!stays && seconds() - progress->last_shown < (terminal ? 0.2 : 10)) return;

    const double each = (seconds() - progress->began) / (step - progress->first_step);
    const double left = each * (progress->last_step - step);
    fprintf(stderr, "%sstep %d/%d  loss %.4f  %.0f %s/s  %.0f:%02.0f left",
            terminal ? "\r\033[K" : "", step, progress->steps, train_loss,
            progress->per_step / each, progress->units, floor(left / 60), floor(fmod(left, 60)));
    if (validated) fprintf(stderr, "  val %.4f", val_loss);
    if (stays || !terminal) fputc('\n', stderr);
    progress->last_shown = seconds();
}
