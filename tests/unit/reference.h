/* Runs a model through the header's [backpropagation], with no plan, shard, thread or fusion. It
   needs the library's private names, so library.c includes it. check.h says how it is used. */
#ifndef REFERENCE_H
#define REFERENCE_H

typedef struct Reference {
    ntx_model *recording;  /* the same settings, recorded again and not planned */
    ntx__shard everything; /* all sequences of the batch */
    ntx__part *parts;      /* [nodes], by which an op finds the batch */
    ntx__plain_node *tape; /* [nodes] */
} Reference;

static ntx_real *zeros(double count) {
    return calloc((size_t)count + 1, sizeof(ntx_real));
}

static void lay_out_only_the_batch(ntx__arena *a, void *pass) {
    ntx__lay_out_batch(a, pass);
}

/* Every node gets memory of its own, but a reshape is the same numbers as its original. */
static void make_plain_node(Reference *r, ntx_tensor x, const ntx_model *model) {
    const ntx__pass *pass = &r->recording->pass;
    ntx__plain_node *node = &r->tape[x->id];
    const int time = pass->side[x->over].time;
    const int rows = x->over ? x->rows * time * pass->sequences : x->rows;
    node->tensor = r->tape[x->home->id].tensor;
    node->tensor.rows = rows;
    node->tensor.cols = x->cols;
    node->tensor.time = time;
    if (x->home != x) return;

    node->tensor.value = zeros((double)rows * x->cols);
    node->tensor.grad = zeros((double)rows * x->cols);
    if (x->leaf) {
        const ntx_param *p = &ntx__leaf_named(model, x->leaf->name)->param;
        ntx__copy(node->tensor.value, p->value, rows * x->cols);
        return;
    }

    r->parts[x->id] = (ntx__part){.shard = &r->everything, .node = x, .count = 1};
    node->op = x->op;
    node->number = x->args.number;
    node->saved = zeros((double)rows * x->args.saved);
    node->scratch = zeros(x->args.scratch + (double)rows * x->args.row_scratch);
    node->batch = &r->parts[x->id];
    for (int i = 0; i < NTX__INPUTS; i++)
        if (x->args.in[i]) node->in[i] = &r->tape[x->args.in[i]->id];
}

Reference *run_reference(const ntx_model *model, const ntx_batch *batch, double *loss) {
    Reference *r = calloc(1, sizeof *r);
    ntx_model *m = ntx__new_model(NULL);
    r->recording = m;
    ntx__resolve(m, &model->config, NULL);
    ntx__record_network(m);

    m->pass.sequences = batch->sequences;
    m->pass.purpose = NTX__CHECKING;
    ntx__lay_out(&m->pass.arena, lay_out_only_the_batch, &m->pass, "the batch", NULL);
    ntx__take_batch(&m->pass, batch, NULL);
    r->everything = (ntx__shard){.pass = &m->pass, .sequences = batch->sequences};

    r->parts = calloc((size_t)m->nodes, sizeof *r->parts);
    r->tape = calloc((size_t)m->nodes, sizeof *r->tape);
    for (ntx_tensor x = m->first; x; x = x->next) make_plain_node(r, x, model);

    *loss = ntx__forward(r->tape, m->nodes);
    ntx__backward(r->tape, m->nodes);
    return r;
}

ntx_view reference_tensor(const Reference *r, const char *name) {
    for (ntx_tensor x = r->recording->first; x; x = x->next)
        if (ntx__is(x->leaf ? x->leaf->name : x->watched, name)) return r->tape[x->id].tensor;
    return (ntx_view){0};
}

void free_reference(Reference *r) {
    for (ntx_tensor x = r->recording->first; x; x = x->next) {
        if (x->home != x) continue;
        free(r->tape[x->id].tensor.value);
        free(r->tape[x->id].tensor.grad);
        free(r->tape[x->id].saved);
        free(r->tape[x->id].scratch);
    }
    ntx_destroy(r->recording);
    free(r->parts);
    free(r->tape);
    free(r);
}

#endif
