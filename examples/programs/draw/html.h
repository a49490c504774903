/* Pages that open offline, and in which the user's text stays text. */
#ifndef HTML_H
#define HTML_H

#include "../support/program.h"

/* One character as HTML text. A control, or a byte that is not UTF-8, becomes U+FFFD. */
void print_escaped_character(FILE *out, int32_t character);

/* Any bytes as HTML text, or as the value of an attribute in double quotes */
void print_escaped(FILE *out, const char *bytes);

/* Everything up to the page's heading. `style` adds to the common style sheet. */
void begin_page(FILE *out, const char *title, const char *style);

void end_page(FILE *out);

#endif
