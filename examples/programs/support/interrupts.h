/* Ctrl-C and its relatives, for a program that has work to save before it ends. */
#ifndef INTERRUPTS_H
#define INTERRUPTS_H

/* From now on Ctrl-C, SIGTERM and a closed terminal only make was_interrupted true, and a closed
   pipe does not end the program. */
void catch_interrupts(void);
int was_interrupted(void);

/* Call this once the work is saved, so that another Ctrl-C ends the program at once. */
void stop_catching_interrupts(void);

/* If a signal was caught, this ends the program by it, so that `train && next` stops and so does a
   script's loop. */
void end_if_interrupted(void);

#endif
