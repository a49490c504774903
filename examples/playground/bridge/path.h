/* The path that a token's state takes over the unit sphere, from sublayer to sublayer. */
#ifndef PATH_H
#define PATH_H

/* Writes it as the JSON object "path". `states` is [count, width], and is overwritten. */
void put_path(double *states, int count, int width);

#endif
