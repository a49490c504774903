#include "interrupts.h"

#include "outputs.h"

#include <signal.h>

static volatile sig_atomic_t caught; /* the signal's number, or 0 */

static void on_interrupt(int number) {
    caught = number;
    signal(number, on_interrupt); /* Windows forgets it */
}

static void set_handler(void (*handler)(int)) {
    signal(SIGINT, handler);
    signal(SIGTERM, handler);
#ifdef SIGBREAK
    signal(SIGBREAK, handler);
#endif
#ifdef SIGHUP
    if (signal(SIGHUP, handler) == SIG_IGN) signal(SIGHUP, SIG_IGN); /* as under nohup */
    signal(SIGPIPE, SIG_IGN);
#endif
}

void catch_interrupts(void) {
    set_handler(on_interrupt);
}

int was_interrupted(void) {
    return caught != 0;
}

void stop_catching_interrupts(void) {
    set_handler(SIG_DFL);
}

void end_if_interrupted(void) {
    if (!caught) return;
    fflush(stdout);
    release_claims();
    stop_catching_interrupts();
    raise(caught);
    exit(128 + caught); /* the first process of a container outlives that */
}
