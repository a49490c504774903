/* The lists of placements and norms, and what the page needs to draw a placement.

   A diagram is read from the tape, so that a user's own placement gets one too. The tape is private
   to the library, which is therefore compiled here. */
#define NORMTX_IMPLEMENTATION
#include "bridge.h"

#include "../../programs/support/catalog.h"
#include "json.h"

/* ---- The sketch: a model in which each norm and each branch is one op. It is never run. ---- */

static void do_nothing(const ntx_call *call) {
    (void)call;
}

static ntx_tensor record_norm(ntx_block *b, ntx_tensor x) {
    static const ntx_op op = {"N", do_nothing, do_nothing, 0};
    return ntx_apply(&op, (ntx_args){.in = {x, ntx_vector(b, "gain", ntx_cols(x), 1)}});
}

static ntx_tensor record_branch(ntx_block *b, ntx_tensor x) {
    static const ntx_op op = {"F", do_nothing, do_nothing, 0};
    return ntx_apply(&op, (ntx_args){.in = {x}, .cols = b->width});
}

/* ---- Following the tape backwards ---- */

enum { MOST_OPS = 8 }; /* in one chain */

/* Ops that follow each other, each with one input that depends on the tokens */
typedef struct {
    ntx_tensor ops[MOST_OPS]; /* the last one first */
    int count;                /* how many */
    ntx_tensor from;          /* what the first one reads */
} Chain;

/* An op's inputs that are not parameters or constants. Returns how many there are. */
static int token_inputs(ntx_tensor x, ntx_tensor inputs[6]) {
    int count = 0;
    for (int i = 0; i < 6; i++) {
        ntx_tensor input = x->args.in[i];
        if (input && input->over != NTX__FIXED) inputs[count++] = input->home;
    }
    return count;
}

/* The longest chain that ends in x and was recorded after `start` */
static Chain chain_to(ntx_tensor x, ntx_tensor start) {
    Chain chain = {.from = x->home};
    ntx_tensor inputs[6];
    while (chain.count < MOST_OPS && chain.from->id > start->id) {
        if (token_inputs(chain.from, inputs) != 1) break;
        chain.ops[chain.count++] = chain.from;
        chain.from = inputs[0];
    }
    return chain;
}

static int has_branch(const Chain *chain) {
    for (int i = 0; i < chain->count; i++)
        if (same(chain->ops[i]->op->name, "F")) return 1;
    return 0;
}

/* One sublayer:  tail(join(skip(x), branch(x))) */
typedef struct {
    Chain skip;       /* the way past F */
    Chain branch;     /* the way through it */
    const char *join; /* the op where they meet; NULL if the sublayer has some other shape */
    Chain tail;       /* what follows that */
} Wiring;

static Wiring wiring_of(const ntx__place *place) {
    ntx_tensor x = place->before->home;
    const Chain tail = chain_to(place->after, x);
    ntx_tensor sides[6];
    if (tail.from->id > x->id && token_inputs(tail.from, sides) == 2) {
        const Chain first = chain_to(sides[0], x);
        const Chain second = chain_to(sides[1], x);
        const char *join = tail.from->op->name;
        if (first.from == x && second.from == x)
            return has_branch(&first) ? (Wiring){second, first, join, tail}
                                      : (Wiring){first, second, join, tail};
    }
    if (!place->branch) return (Wiring){.join = NULL};
    return (Wiring){.branch = chain_to(place->branch, x)};
}

static int same_chain(const Chain *a, const Chain *b) {
    if (a->count != b->count) return 0;
    for (int i = 0; i < a->count; i++)
        if (a->ops[i]->op != b->ops[i]->op) return 0;
    return 1;
}

static int same_wiring(const Wiring *a, const Wiring *b) {
    return a->join == b->join && same_chain(&a->skip, &b->skip) &&
           same_chain(&a->branch, &b->branch) && same_chain(&a->tail, &b->tail);
}

/* ---- The answer ---- */

static void put_chain(const char *key, const Chain *chain) {
    begin_list(key);
    for (int i = chain->count; i-- > 0;) put_text(NULL, chain->ops[i]->op->name);
    end_list();
}

static void put_wiring(const Wiring *wiring, int varies) {
    begin_object("wiring");
    put_chain("skip", &wiring->skip);
    put_chain("branch", &wiring->branch);
    put_text("join", wiring->join);
    put_chain("tail", &wiring->tail);
    put_truth("varies", varies);
    end_object();
}

/* The sketch's network. It reads the tape as recorded, for ntx_create goes on to fuse some ops.
   It writes the wiring of the last layer's attention, since the first layer is often a special
   case, and whether the sublayers differ. */
static ntx_tensor record_and_describe(ntx_block *b) {
    ntx_tensor x = ntx_layers(b, ntx_embed(b, NTX_TOKENS));
    Wiring shown = {0};
    int sublayers = 0;
    int varies = 0;
    for (const ntx__place *place = &b->ntx__model->outside; place; place = place->next) {
        if (!is_sublayer(place->name) || !place->before || !place->after) continue;
        const Wiring wiring = wiring_of(place);
        if (sublayers++ > 0 && !same_wiring(&wiring, &shown)) varies = 1;
        if (ends_with(place->name, ".attn")) shown = wiring;
    }
    put_wiring(&shown, varies);
    return ntx_head(b, x);
}

/* A placement that refuses the sketch's settings gets no wiring. */
static void sketch(const char *placement) {
    static const ntx_normalizer norm = {.name = "sketch", .apply = record_norm};
    static const ntx_arch arch = {.name = "sketch",
                                  .attention = record_branch,
                                  .mlp = record_branch,
                                  .network = record_and_describe};
    static const ntx_normalizer *const norms[] = {&norm, NULL};
    static const ntx_arch *const archs[] = {&arch, NULL};
    const ntx_catalog all = {.placements = catalog()->placements, .norms = norms, .archs = archs};

    ntx_config config = ntx_defaults(placement, &all);
    ntx_set(&config, "norm=sketch arch=sketch layers=8 heads=2 width=16 context=4", NULL);
    ntx_destroy(ntx_create(&config, NULL));
}

static void put_entry(ntx_entry entry) {
    put_text("name", entry.name);
    put_text("equation", entry.equation);
    put_text("paper", entry.paper);
}

void bridge_catalog(void) {
    begin_object(NULL);
    begin_list("placements");
    for (int i = 0; ntx_list(catalog(), "placement", i).name; i++) {
        const ntx_entry entry = ntx_list(catalog(), "placement", i);
        const int norm_at = ntx_find_placement(catalog(), entry.name)->norm_at;
        begin_object(NULL);
        put_entry(entry);
        put_truth("hasNorms", !(norm_at & NTX_NO_NORMS));
        put_truth("warmsUp", ntx_defaults(entry.name, catalog()).warmup > 0);
        sketch(entry.name);
        end_object();
    }
    end_list();

    begin_list("norms");
    for (int i = 0; ntx_list(catalog(), "norm", i).name; i++) {
        begin_object(NULL);
        put_entry(ntx_list(catalog(), "norm", i));
        end_object();
    }
    end_list();
    end_object();
}
