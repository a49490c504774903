/* A finished comparison as pictures. */
#ifndef REPORT_H
#define REPORT_H

#include "../draw/chart.h"
#include "grid.h"

/* report.html: the command, the tables, every chart, and a sample of each variant */
void print_report(FILE *out, const Grid *grid, const char *command_line);

/* figure.svg: the loss against the rate, and the largest activation at the highest rate */
void print_figure_svg(FILE *out, const Grid *grid);

/* Each of the report's charts as a file, FOLDER/charts/NAME.svg */
void save_plots(const char *folder, const Grid *grid);

/* One such file, with these charts side by side */
void save_chart(const char *folder, const char *name, const Chart *charts, int count);

#endif
