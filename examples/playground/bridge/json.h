/* Writes JSON to standard output. A value's key is NULL in a list, and for the outermost value. */
#ifndef JSON_H
#define JSON_H

#include "../../programs/support/program.h"

void begin_object(const char *key);
void end_object(void);
void begin_list(const char *key);
void end_list(void);

void put_number(const char *key, double value); /* null if it is not finite */
void put_numbers(const char *key, const double *values, int count);
void put_truth(const char *key, int value);
void put_text(const char *key, const char *text); /* NULL is "" */
void put_character(const char *key, int32_t character);

#endif
