/* What check.c needs of a lesson that is written by hand. transformer.c and ngpt.c each include one
   lesson, and provide these from its private arrays and functions. */
#include <stddef.h>
#include <stdint.h>

/* One of the lesson's arrays of weights, which is repeated for each layer or sublayer */
typedef struct lesson_array {
    const char *name; /* in the library, with %d for the layer; NULL ends the list */
    size_t offset;    /* of layer 0's, in floats from the start of all weights */
    size_t stride;    /* from one layer's to the next */
} lesson_array;

typedef struct lesson {
    char settings[256];         /* that make the library's model the lesson's, for ntx_set */
    const char *placement;      /* by the library's name */
    const lesson_array *arrays; /* all that the lesson learns, in any placement */
    float *weights;             /* as one array */
    float *gradients;           /* likewise */
} lesson;

lesson lesson_start(int vocabulary);

/* Adds the gradient of one sequence to `gradients`, and returns its loss. */
double lesson_pass(const int32_t *tokens, const int32_t *targets);

void lesson_update(int step);

/* The lesson's own main */
int lesson_main(void);

/* The offset and stride of a member of the lesson's `weights` */
#define AT(member) (offsetof(weights, member) / sizeof(float))
#define ROW(member) (sizeof w.member[0] / sizeof(float))
#define BY_LAYER(member) AT(member), ROW(member)
#define BY_SUBLAYER(member, first) AT(member) + (first)*ROW(member), 2 * ROW(member)
