/* A finished comparison as one page. */
#ifndef REPORT_H
#define REPORT_H

#include "gallery.h"

/* The command, the tables, every chart, and a sample of each variant */
void print_report(FILE *out, const Grid *grid, const Gallery *gallery, const char *command_line);

#endif
