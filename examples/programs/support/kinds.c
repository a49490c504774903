#include "kinds.h"

#include "files.h"

enum { TEXT_HEADING = 4096, LONGEST_HEADER = 100000000 /* the safetensors format's own limit */ };

const Kind CHECKPOINT_FILE = {"a checkpoint", "{", "\"normtx\""};
const Kind DUMP_FILE = {"a dump of activations", "{\"batch.tokens\"", NULL};
const Kind HISTORY_FILE = {"train's CSV", "step,lr,train_loss,grad_norm,val_loss", NULL};
const Kind RUNS_FILE = {"compare's table of runs", "run,placement,", ",parameters,steps_done,"};
const Kind CURVES_FILE = {"compare's table of curves", "run,placement,", ",step,quantity,"};
const Kind PROBES_FILE = {"compare's table of probes", "run,placement,", ",step,place,quantity,"};
const Kind CHART_FILE = {"a chart", "<svg xmlns=", "fill=\"white\"/>\n<svg x=\"0\" width=\"480\""};
const Kind REPORT_PAGE = {"compare's report", "<!doctype html>", "<title>normtx comparison"};
const Kind INSPECTION_PAGE = {"inspect's page", "<!doctype html>", "<title>normtx inspection"};

/* A safetensors file begins with the length of its header in 8 bytes, the lowest first. Returns
   that length, or 0 if the file does not begin so. */
static size_t header_length(FILE *file) {
    unsigned char bytes[8];
    if (fread(bytes, 1, sizeof bytes, file) != sizeof bytes) return 0;
    uint64_t length = 0;
    for (int i = 7; i >= 0; i--) length = length << 8 | bytes[i];
    return length <= LONGEST_HEADER ? (size_t)length : 0;
}

char *heading_of(const char *path, int *is_safetensors) {
    FILE *file = is_special(path) ? NULL : open_file(path, "rb");
    const size_t header = file ? header_length(file) : 0;
    const size_t length = header ? header : TEXT_HEADING;
    char *heading = zeroed(length + 1, 1);
    if (is_safetensors) *is_safetensors = header > 0;
    if (!file) return heading;
    if (header || fseek(file, 0, SEEK_SET) == 0) heading[fread(heading, 1, length, file)] = 0;
    fclose(file);
    return heading;
}

int is_of_kind(const char *path, const Kind *kind) {
    int is_safetensors = 0;
    char *heading = heading_of(path, &is_safetensors);
    const char *text = heading;
    if (starts_with(text, BYTE_ORDER_MARK)) text += strlen(BYTE_ORDER_MARK);
    const int has_format = is_safetensors == (kind->begins[0] == '{');
    const int matches = starts_with(text, kind->begins) && (!kind->has || strstr(text, kind->has));
    free(heading);
    return has_format && matches;
}
