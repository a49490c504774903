/* normtx.h 1.2.0 - Transformers, and where their normalization goes, in one C header
   SPDX-License-Identifier: MIT

   Trains, probes, saves and samples small Transformers under 32 normalization placements and 9
   norms. It is C99, compiles as C++11, and needs libc and libm. It follows four papers:

     Peri-LN   Kim et al. 2025, arXiv 2502.02732
     nGPT      Loshchilov et al. 2024, arXiv 2410.01131 (equation numbers are those of v1)
     RMSNorm   Zhang and Sennrich 2019, arXiv 1910.07467
     Narang    Narang et al. 2021, arXiv 2102.11972

   A Transformer is a stack of sublayers. Each applies a branch F, which is attention or an MLP, to
   the residual stream x. A placement says where the norm N goes. These are the main four:

     Post-LN   x <- N(x + F(x))
     Pre-LN    x <- x + F(N(x))
     Peri-LN   x <- x + N(F(N(x)))
     nGPT      x <- U(x + alpha (U(F(x)) - x)),   where U(v) = v / |v| and alpha is learned

   CONTENTS: search for a tag, brackets included. To learn how it works, read Part I and stop.

     [api]               everything public, the everyday calls first

     Part I, the four papers
     [norms]             RMSNorm, LayerNorm and the unit norm, with their backward passes
     [layers]            linear layer, embedding, swish, RoPE, softmax, attention, the loss
     [optimizers]        AdamW, clipping, the schedule, nGPT's unit-norm update
     [backpropagation]   the tape, and one loop over it in each direction
     [transformer]       from tokens to logits
     [placements]        Post-LN, Pre-LN, Peri-LN and nGPT
     [training]          one step, from a batch to new weights

     Part II, other methods
     [other-norms]       pRMSNorm, L2-Norm, ScaleNorm, DyT, Derf, BatchNorm, PowerNorm
     [other-layers]      more activations and positions, SLERP, label smoothing
     [other-optimizers]  Adafactor, Muon, weights in bfloat16
     [variations]        what the settings can change in the Transformer
     [other-placements]  ReZero, Fixup, DeepNorm, hyper-connections and the rest

     Part III, the machinery
     [support]        errors, memory, random numbers     [replay]       running the tape
     [numerals]       numbers as text, in any locale     [update]       applying the gradients
     [threads]        the one parallel loop              [model]        creation and passes
     [product]        the portable matrix product        [text]         bytes to tokens
     [kernels]        the plain loops, or their twins    [decoding]     the KV cache, sampling
     [tape]           the recorded model                 [activations]  looking inside
     [ops]            loops joined to the tape           [probes]       measurements
     [attention]      the attention op                   [safetensors]  the file format
     [catalog]        everything that has a name         [checkpoints]  saving and loading
     [settings]       names, limits, defaults            [files]        the same with paths
     [plan]           order, buffers and shards

     Part IV, the fast twins, under NORMTX_SIMD
     [vectors]        each instruction set's primitives  [blocks]       attention in blocks
     [rows]           twins of the loops over a row      [fusions]      several ops in one pass
     [prefetching]    asking for memory early            [twins]        the list of them
     [tiles]          the matrix product

   A WHOLE PROGRAM                                            cc -std=c99 -O2 program.c -lm

     #define NORMTX_IMPLEMENTATION
     #include "normtx.h"
     #include <stdio.h>

     static int fail(const ntx_error *error) {
         fprintf(stderr, "error: %s\n", error->message);
         return 1;
     }

     int main(void) {
         ntx_error error;
         ntx_text *text = ntx_read_text("data/tales.txt", NULL, &error);
         if (!text) return fail(&error);

         // A small Peri-LN Transformer over the text's characters
         ntx_config config = ntx_defaults("peri", NULL);
         config.vocab = text->vocab;
         config.chars = text->chars;
         config.layers = 2;
         config.width = 64;
         config.context = 32;
         config.steps = 300;
         ntx_model *model = ntx_create(&config, &error);
         if (!model) return fail(&error);

         for (int step = 1; step <= config.steps; step++) {
             ntx_stats stats;
             if (!ntx_train(model, text->tokens, text->length, &stats, &error)) return fail(&error);
             if (step % 50 == 0) printf("step %d: loss %.3f\n", step, stats.loss);
         }

         ntx_sampler sampler = {.temperature = 0.8};
         char *tale = ntx_generate(model, "Once", 300, &sampler, NULL, &error);
         if (!tale) return fail(&error);
         printf("Once%s\n", tale);

         ntx_free(tale);
         ntx_destroy(model);
         ntx_free(text);
         return 0;
     }

   SWITCHES, defined before the include

     NORMTX_IMPLEMENTATION   in exactly one file: compile the library there
     NORMTX_SIMD             use the processor's vectors. On x86 that is AVX2, if the processor has
                             it when the program runs, or AVX-512 if the compiler's flags allow it.
                             Arm needs no flag, WebAssembly -msimd128, and MSVC /arch:AVX2.
     NORMTX_OPENMP           use threads, if compiled with -fopenmp
     NORMTX_STATIC           keep every function private to the including file
     NORMTX_API              what stands before each public function, such as
                             __declspec(dllexport) or __attribute__((visibility("default")))
     NORMTX_NO_STDIO         leave out the functions that take a path (vsnprintf is still used)
     NORMTX_MALLOC(size)     with NORMTX_FREE(pointer): your allocator
     NORMTX_DOUBLE           compute in double, without SIMD, for gradient checks; define it in
                             every file

   PROMISES

   Errors         The library never prints, exits or aborts. A function that can fail returns 0 or
                  NULL and puts the cause in its last argument, an ntx_error that may be NULL. A
                  diverged run is a result, not an error.
   Determinism    One build gives the same bits for the same settings and seed on any number of
                  threads, whether or not you evaluate, probe, sample, or save and load on the way.
                  Other builds agree to rounding.
   Memory         Weights are allocated at creation, training state by ntx_reserve or the first
                  step, and the cache by the first sample. Later steps allocate nothing. A block
                  over 64 GiB or a tensor of 2^31 numbers is refused with the bytes needed. A matrix
                  product takes up to 64 KiB of stack.
   Threads        There is no mutable global state, and the floating-point mode is left alone. Use a
                  model from one thread at a time. OpenMP does not survive fork: if a parent has run
                  a model on several threads, its child must set `threads` to 1.
   Compatibility  A program written against one release keeps compiling and working with later ones:
                  structs gain fields, so start them from zero or from ntx_defaults, and set a
                  config's fields by name. A checkpoint saved by one release opens in every later
                  one. Names that begin with ntx__ or NTX__ are private. */

#ifndef NORMTX_H
#define NORMTX_H

/* ==== [api] ======================================================================================
   Every tensor is a row-major matrix. Activations are [tokens, channels], sequence after sequence.
   Weights are [out, in], as in PyTorch. A vector is one row. */

#include <stddef.h>
#include <stdint.h>

#define NTX_VERSION 10200 /* major * 10000 + minor * 100 + patch */

#ifndef NORMTX_API
#if defined(NORMTX_STATIC) && defined(__GNUC__)
#define NORMTX_API static __attribute__((unused))
#elif defined(NORMTX_STATIC)
#define NORMTX_API static
#else
#define NORMTX_API extern
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifdef NORMTX_DOUBLE
typedef double ntx_real;
#else
typedef float ntx_real;
#endif

typedef struct ntx_model ntx_model;
typedef struct ntx_catalog ntx_catalog;

typedef struct ntx_error {
    char message[512]; /* the cause, as one line of text */
} ntx_error;

/* Frees a text, a generated string or a saved buffer. NULL is allowed. */
NORMTX_API void ntx_free(void *block);

/* ---- Settings ---- */

/* One of nGPT's learned scales (section 2.5). Its keys are NAME_form, NAME_init and NAME_scale. */
typedef struct ntx_scaling {
    const char *form; /* "vector", "scalar" or "fixed" */
    double init;      /* the value it acts as at first */
    double scale;     /* the value it is stored as; 0 is the paper's choice */
} ntx_scaling;

/* Start from ntx_defaults, whose values stand in brackets; a placement may bring others. ntx_list
   gives the choices, and the table in [settings] the limits. */
typedef struct ntx_config {
    /* The kind of model. This and all that follows, up to Training, is fixed once it is created. */
    const char *placement;      /* where the norms go ["peri"] */
    const char *norm;           /* which norm ["rms"] */
    const char *act;            /* the MLP's activation ["swiglu"] */
    const char *pos;            /* how positions are encoded ["rope"] */
    const char *arch;           /* the architecture ["transformer"] */
    const ntx_catalog *catalog; /* your own placements and so on, not copied [NULL] */

    /* Its size */
    int vocab;            /* kinds of token [65] */
    const int32_t *chars; /* `vocab` ascending code points, which are copied [NULL] */
    int context;          /* the most tokens in a sequence [64] */
    int layers;           /* blocks, each of attention and an MLP [4] */
    int width;            /* channels of the residual stream [128] */
    int ff;               /* channels of the MLP; 0 is 4 width, or 8/3 width if gated [0] */
    int heads;            /* of attention; without head_size, they divide the width [4] */
    int kv_heads;         /* heads of keys and values, each shared by a group; 0 is `heads` [0] */
    int head_size;        /* channels of each head; 0 is width / heads [0] */

    /* Its norms */
    double eps;          /* added inside a norm's root [1e-5] */
    const char *qk_norm; /* a norm on queries and keys: "none", "head" or "full" ["none"] */
    double partial;      /* the share of a row that "prms" reads [0.0625] */
    int zero_centred;    /* 1: a norm's gain is stored as its difference from 1 [0] */
    int weight_norm;     /* 1: WeightNorm on the blocks' layers [0] */

    /* Its parameters, and their first values */
    int bias;         /* 1: the blocks' layers and all norms have biases [0] */
    int tie;          /* 1: the head reuses the embedding [0] */
    int share;        /* 1: all layers use one block's parameters [0] */
    int embed_rank;   /* of a factorized embedding; 0 is a plain table [0] */
    double init_std;  /* spread of new matrices, unless the placement has its own [0.02] */
    double init_mean; /* their centre [0] */

    /* What holds it back from extremes */
    double dropout;         /* share dropped from embedding, attention weights and branches [0] */
    double label_smoothing; /* share of a target spread over all tokens, reported as `extra` [0] */
    double attention_cap;   /* c in c tanh(score / c); 0 is no cap [0] */
    double logit_cap;       /* the same for the logits [0] */

    /* nGPT's scales, and its ablations */
    ntx_scaling alpha; /* nGPT's eigen learning rates [a vector from 0.05] */
    ntx_scaling s_qk;  /* nGPT's scale on q and k [a vector from 1] */
    ntx_scaling s_uv;  /* nGPT's two scales in the MLP [vectors from 1] */
    ntx_scaling s_z;   /* nGPT's scale on the logits [a vector from 1] */
    int raw_qk;        /* 1: nGPT does not normalize q and k [0] */
    int slerp;         /* 1: nGPT moves along the arc, not the chord [0] */

    /* Training. ntx_configure may change this and all that follows. */
    int steps;      /* updates in the schedule [2000] */
    int batch;      /* sequences in a batch [12] */
    int accumulate; /* batches in an update [1] */
    uint64_t seed;  /* of the weights, batches and dropout [1] */

    /* The learning rate */
    double lr;            /* the highest learning rate [the placement's] */
    double final_lr;      /* where the schedule ends [0] */
    int warmup;           /* steps in which the rate rises [100] */
    const char *schedule; /* the rate by step ["cosine"] */

    /* The optimizer */
    const char *optimizer; /* "adamw", "adafactor", "muon" or your own ["adamw"] */
    double weight_decay;   /* of matrices; gains and biases have none [0.1] */
    double beta1;          /* AdamW's memory of the gradient [0.9] */
    double beta2;          /* AdamW's memory of its square [0.95] */
    double adam_eps;       /* added to AdamW's root [1e-8] */
    double clip;           /* the greatest length of the whole gradient; 0 is any [1] */
    int bf16;              /* 1: round the weights to bfloat16 after each update [0] */

    /* Parameters by name. Where several patterns match a name, the last one counts. */
    char freeze[256]; /* parameters to leave alone: "*.out.gain+embed.*" ["none"] */
    char rates[256];  /* multiples of the rate by name: "embed.*:10+*.gain:0.5" ["none"] */
    char decays[256]; /* weight decays by name: "*.gain:0.1+embed.*:0" ["none"] */

    /* The run */
    int threads;    /* 0 is as many as OpenMP offers [0] */
    int shards;     /* parts of a batch with gradients of their own; 0 goes by size [0] */
    char note[256]; /* yours, saved with the model; like freeze, printable ASCII [""] */

    /* Values given to an ntx_setting. Write them with ntx_set, and read them with ntx_value. */
    struct {
        const char *name;
        double value;
    } ntx__own[32];

    const void *ntx__self; /* its own address, if it is a model's */
} ntx_config;

/* A placement's recipe, for you to change; NULL is "peri". An unknown name is kept, for ntx_create
   to refuse. */
NORMTX_API ntx_config ntx_defaults(const char *placement, const ntx_catalog *catalog);

/* Sets fields from text such as "norm=layer tie=1". On failure it changes none. */
NORMTX_API int ntx_set(ntx_config *config, const char *settings, ntx_error *err);

/* Writes one field as ntx_set reads it, the same in every locale. Returns 0 for an unknown key. */
NORMTX_API int ntx_get(const ntx_config *config, const char *key, char value[256]);

/* ---- Text ---- */

typedef struct ntx_text {
    int32_t *tokens; /* [length] indices into chars */
    size_t length;   /* in characters */
    int32_t *chars;  /* [vocab] ascending code points; a byte b that is not UTF-8 is 0xDC00 + b */
    int vocab;       /* kinds of character */
    size_t stray;    /* how many such bytes there were */
} ntx_text;

/* Decodes up to 2,000,000,000 bytes of UTF-8, or of UTF-16 with a byte-order mark. The mark is
   dropped and CRLF reads as LF. The vocabulary is that of `known`, which refuses other characters,
   or with NULL the text's own. For ntx_free. */
NORMTX_API ntx_text *ntx_parse_text(const void *bytes, size_t size, const ntx_config *known,
                                    ntx_error *err);

/* The second half of that, for a text that you have filtered or joined. It turns the code points
   in text->tokens into tokens, and writes the vocabulary to text->chars, which must have room. */
NORMTX_API int ntx_tokenize(ntx_text *text, const ntx_config *known, ntx_error *err);

/* Writes the bytes of one of a vocabulary's characters and a NUL. Returns how many, 1 to 4. */
NORMTX_API int ntx_spell(int32_t character, char bytes[5]);

/* ---- Models ---- */

/* A newly initialized model. Free it with ntx_destroy, which allows NULL. */
NORMTX_API ntx_model *ntx_create(const ntx_config *config, ntx_error *err);
NORMTX_API void ntx_destroy(ntx_model *model);

/* Changes the training settings. A change to the model, or to an optimizer that has state, is
   refused by name. */
NORMTX_API int ntx_configure(ntx_model *model, const ntx_config *config, ntx_error *err);

typedef struct ntx_info {
    const ntx_config *config; /* the model's own copy, with ff filled in */
    int step;                 /* updates so far */
    double lr;                /* the schedule's rate for the next one */
    size_t parameters;        /* trained numbers */
    size_t bytes;             /* memory held now for tensors */
    int threads;              /* that a training step uses */
    const char *simd;         /* what runs: "avx512", "avx2", "neon", "wasm" or "scalar" */
} ntx_info;

NORMTX_API ntx_info ntx_about(const ntx_model *model);

/* The model owns this. You may write through value and grad. The library cannot see such a write,
   so after one in the middle of sampling, call ntx_restart: the cache holds what the old values
   computed. The library's own calls that change the model see to that themselves. */
typedef struct ntx_param {
    const char *name;      /* "blocks.0.attn.q.weight" */
    const char *role;      /* of a matrix: "q", "down", "embed" and so on; "" for a vector */
    int rows;              /* of a matrix: its outputs; 1 for a vector */
    int cols;              /* its inputs */
    int trained;           /* 0 for a norm's running statistics, and for ntx_stored */
    ntx_real *value;       /* [rows, cols] */
    ntx_real *grad;        /* [rows, cols]; NULL until training state exists */
    ntx_model *ntx__model; /* that owns it */
} ntx_param;

/* A parameter by position or by name; NULL if there is none. */
NORMTX_API const ntx_param *ntx_param_at(const ntx_model *model, int index);
NORMTX_API const ntx_param *ntx_param_named(const ntx_model *model, const char *name);

/* ---- Training ---- */

/* Your arrays, copied by each call. Whatever lies past a sequence's length is padding: it is not
   read, attended to, or counted in a loss or in a norm's statistics. */
typedef struct ntx_batch {
    const int32_t *tokens;     /* [sequences, time]; may be NULL if the model looks none up */
    const int32_t *targets;    /* [sequences, time]; -1 is not counted; may be NULL */
    int sequences;             /* at least 1 */
    int time;                  /* at most the context */
    const int32_t *source;     /* [sequences, source_time], for a model with an encoder */
    int source_time;           /* at most the context */
    const int *lengths;        /* [sequences], each from 1 to time; NULL if all are whole */
    const int *source_lengths; /* the same for the source */
    const ntx_real *inputs[4]; /* [sequences, time or source_time, cols], for ntx_input */
} ntx_batch;

/* Each call fills in the fields that it measures. The pointer may be NULL. */
typedef struct ntx_stats {
    double loss;      /* mean cross-entropy in nats, or the loss from ntx_set_loss */
    double extra;     /* the sum of the losses from ntx_add_loss and label_smoothing */
    double grad_norm; /* before clipping */
    int diverged;     /* the loss, gradient or update was not finite; the weights stay finite */
} ntx_stats;

/* One whole step at the scheduled rate, on `accumulate` batches of random windows of a text that is
   longer than the context. The windows depend on the seed and the step, not on the model. */
NORMTX_API int ntx_train(ntx_model *model, const int32_t *tokens, size_t length, ntx_stats *stats,
                         ntx_error *err);

/* The same step on batches of your own, such as lines or pairs of sentences. It calls `next` for
   each of the `accumulate` rounds, from 0. A batch's arrays must last until the next call. */
typedef ntx_batch ntx_next_batch(void *user, int round);
NORMTX_API int ntx_train_with(ntx_model *model, ntx_next_batch *next, void *user, ntx_stats *stats,
                              ntx_error *err);

/* The same step in parts. `training` turns on dropout and BatchNorm's batch statistics, and lets
   ntx_backward follow once. That adds to the gradients. ntx_update takes their mean, clips it,
   updates and constrains the weights, and clears the gradients. If a loss or the gradient was not
   finite, it only clears them and puts running statistics back.

   Several batches give the update of one large batch, because each counts by its number of targets
   (under ntx_set_loss, by its rows). So a batch with twice the targets of the step's first one adds
   twice its own gradient. */
NORMTX_API int ntx_forward(ntx_model *model, const ntx_batch *batch, int training, ntx_stats *stats,
                           ntx_error *err);
NORMTX_API int ntx_backward(ntx_model *model, ntx_error *err);
NORMTX_API int ntx_update(ntx_model *model, double lr, ntx_stats *stats, ntx_error *err);

/* A sequence's [time, vocab] logits from the last ntx_forward, or NULL; under ntx_set_loss, the
   network's result. They last until training or evaluation. */
NORMTX_API const ntx_real *ntx_logits(const ntx_model *model, int sequence);

/* The mean loss over a text's whole, non-overlapping windows: all of them, or if `most` is not 0 at
   most so many, evenly spread. A text no longer than the context is one short window. */
NORMTX_API int ntx_evaluate(ntx_model *model, const int32_t *tokens, size_t length, size_t most,
                            double *loss, ntx_error *err);

/* Tells the schedule a validation loss. The built-in ones ignore it. */
NORMTX_API void ntx_observe(ntx_model *model, double loss);

/* Allocates now all that training on the configured batch, or a smaller one, needs. */
NORMTX_API int ntx_reserve(ntx_model *model, ntx_error *err);

/* ---- Sampling ---- */

typedef struct ntx_sampler {
    double temperature; /* 0: always the likeliest token */
    int top_k;          /* keep the k likeliest; 0: all */
    double top_p;       /* then the fewest of them with this much probability; 0: all */
    uint64_t seed;      /* advanced by each draw */
} ntx_sampler;

/* `length` characters that continue a prompt, as a string for ntx_free. `size`, if not NULL, gets
   its bytes, which may include NULs. An empty prompt stands for a newline, or failing that the
   vocabulary's first character.

   A model whose metadata "lines" is "1" was trained on separate lines, such as names. It writes
   each line afresh, without seeing the earlier ones, and writes no empty line. */
NORMTX_API char *ntx_generate(ntx_model *model, const char *prompt, int length,
                              ntx_sampler *sampler, size_t *size, ntx_error *err);

/* The same on tokens. ntx_restart empties the cache and takes an encoder's input, or NULL. ntx_feed
   appends tokens and returns the [vocab] logits of the next, valid until the next feed; a full
   context starts again from its last half. ntx_draw picks a token from those logits, but none that
   ntx_forbid has named since tokens were last fed. */
NORMTX_API int ntx_restart(ntx_model *model, const int32_t *source, int count, ntx_error *err);
NORMTX_API const ntx_real *ntx_feed(ntx_model *model, const int32_t *tokens, size_t count,
                                    ntx_error *err);
NORMTX_API int ntx_forbid(ntx_model *model, const int32_t *tokens, size_t count, ntx_error *err);
NORMTX_API int ntx_draw(ntx_model *model, ntx_sampler *sampler, int32_t *token, ntx_error *err);

/* ---- Checkpoints ---- */

/* What to save or load. NTX_TRAINING adds the state of the optimizer and the schedule, and the
   step, so that training goes on to the same bits. Loading it from a checkpoint that lacks it
   starts from step 0. Gradients are not saved, so it is refused between ntx_backward and
   ntx_update. */
enum { NTX_WEIGHTS, NTX_TRAINING };

/* A safetensors image, for ntx_free. Weights that are not finite are refused. */
NORMTX_API void *ntx_save_memory(const ntx_model *model, int what, size_t *size, ntx_error *err);

/* The bytes may be untrusted and are not kept. The catalog is, and may be NULL. NTX_WEIGHTS loads
   even if the catalog lacks the optimizer or the schedule: the default then stands in, and the
   metadata "lacking.optimizer" or "lacking.schedule" has the name. */
NORMTX_API ntx_model *ntx_load_memory(const void *bytes, size_t size, int what,
                                      const ntx_catalog *catalog, ntx_error *err);

/* UTF-8 strings of your own, which are copied, and saved and loaded with the model. A key has 1 to
   90 bytes, and a model up to 256 keys. A NULL text removes one, and an absent one reads
   as NULL. */
NORMTX_API int ntx_set_metadata(ntx_model *model, const char *key, const char *text,
                                ntx_error *err);
NORMTX_API const char *ntx_metadata(const ntx_model *model, const char *key);

#ifndef NORMTX_NO_STDIO
/* The same on files. ntx_save writes beside `path`, or beside the target of a symbolic link, and
   renames, so the old file stays whole if anything goes wrong. On Windows a path is UTF-8, or if it
   cannot be, in the ANSI code page. */
NORMTX_API ntx_text *ntx_read_text(const char *path, const ntx_config *known, ntx_error *err);
NORMTX_API int ntx_save(const ntx_model *model, const char *path, int what, ntx_error *err);
NORMTX_API ntx_model *ntx_load(const char *path, int what, const ntx_catalog *catalog,
                               ntx_error *err);
#endif

/* ---- Looking inside ---- */

/* One sequence's part of a tensor */
typedef struct ntx_activation {
    int rows;              /* usually one for each token; of attention weights, the queries */
    int cols;              /* channels; of attention weights, the keys */
    int heads;             /* of attention weights; 1 for all else */
    const ntx_real *value; /* [heads, rows, cols] */
    const ntx_real *grad;  /* the same; NULL before ntx_backward, or if the loss does not use it */
} ntx_activation;

/* The names, in the order of the model, and then NULL:

       "embed", "blocks.0.attn", "blocks.0.mlp", ..., "final"   the stream after each
       "blocks.0.attn.branch"                                   what F returned there
       "blocks.0.attn.weights"                                  attention weights, before dropout
       "logits", each vector, and whatever ntx_watch names

   A name that comes again gets ".2", ".3" and so on. */
NORMTX_API const char *ntx_activation_name(const ntx_model *model, int index);

/* Reads one, as the last ntx_forward computed it, and its gradient if ntx_backward has followed.
   The first read runs that batch again in memory of its own, so read before you update or write the
   weights. The pointers last until the next read. */
NORMTX_API int ntx_read_activation(ntx_model *model, const char *name, int sequence,
                                   ntx_activation *out, ntx_error *err);

/* Receives one measurement. The strings last for the call. */
typedef void ntx_report(void *user, const char *place, const char *quantity, double value);

/* Runs a batch with targets forwards and backwards, without dropout, in memory of its own, and
   reports the quantities listed in [probes]. It changes nothing in the model. */
NORMTX_API int ntx_probe(ntx_model *model, const ntx_batch *batch, ntx_report *report, void *user,
                         ntx_error *err);

/* Reports each parameter's "error": how far its gradient is from finite differences, relative to
   its size. Under NORMTX_DOUBLE a right one is below 1e-4. In float, rounding swamps the check. */
NORMTX_API int ntx_check_gradients(ntx_model *model, const ntx_batch *batch, ntx_report *report,
                                   void *user, ntx_error *err);

/* ---- Checking, listing and declaring settings ---- */

/* head_size, or if that is 0, width / heads */
NORMTX_API int ntx_head_size(const ntx_config *config);

/* Whether the settings are in range and fit together. ntx_create and ntx_load ask the same. */
NORMTX_API int ntx_check(const ntx_config *config, ntx_error *err);

/* ntx_check, and the bytes that the model and its training on the configured batch would hold. It
   allocates none of them, and fails as ntx_reserve would at the library's limits. */
NORMTX_API int ntx_measure(const ntx_config *config, double *bytes, ntx_error *err);

typedef struct ntx_entry {
    const char *name;     /* NULL past the end of the list; the others are never NULL */
    const char *equation; /* or a setting's meaning */
    const char *paper;    /* where it is from */
    const char *defaults; /* settings that suit this choice, for ntx_set */
} ntx_entry;

/* Choice `index` of a setting like "norm"; a NULL key lists the settings themselves. The strings
   are static or the catalog's. */
NORMTX_API ntx_entry ntx_list(const ntx_catalog *catalog, const char *key, int index);

/* A number that a placement, norm, architecture, optimizer or schedule declares for itself. It is
   then set, listed and saved like a field of ntx_config. A list of these ends with a NULL name. */
typedef struct ntx_setting {
    const char *name; /* up to 31 of a-z, 0-9 and _; not that of a field */
    double initial;   /* the default */
    double least;     /* the lowest value allowed */
    double most;      /* the highest */
    const char *help; /* one line */
    int whole;        /* 1: it must be a whole number */
} ntx_setting;

/* The declaration of `name` by one of the config's choices. If none declares it this is NULL, and
   a value given to it has no effect and is not saved. */
NORMTX_API const ntx_setting *ntx_declared(const ntx_config *config, const char *name);

/* Its value. If no choice declares it, this is its default where a built-in entry does. Otherwise
   it is NaN, and the ntx_create or ntx_update that asked fails with the name. */
NORMTX_API double ntx_value(const ntx_config *config, const char *name);

/* ---- Your own placement, norm or architecture ----

   These run once, while ntx_create records the model. None needs a check for failure: after a
   mistake, such as shapes that do not fit, they return a dummy and ntx_create gives the cause. */

typedef struct ntx_node *ntx_tensor; /* the model owns it */
typedef struct ntx_block ntx_block;
typedef ntx_tensor ntx_function(ntx_block *b, ntx_tensor x);

/* The sites inside the Transformer at which a placement may change a tensor */
enum {
    NTX_AT_EMBEDDING, /* the stream before the first layer */
    NTX_AT_Q,         /* the queries, as projected */
    NTX_AT_K,         /* the keys */
    NTX_AT_V,         /* the values */
    NTX_AT_ROTATED_Q, /* the queries after RoPE */
    NTX_AT_ROTATED_K  /* the keys after RoPE */
};

enum {
    NTX_AT_HEADS = 6, /* the heads side by side, before the output projection */
    NTX_AT_GATE,      /* the activation's input */
    NTX_AT_UP,        /* what a gated activation multiplies */
    NTX_AT_HIDDEN,    /* the activation's result */
    NTX_AT_FINAL,     /* the last state, before the final norm */
    NTX_AT_LOGITS     /* the head's result */
};

enum {
    NTX_EMBEDDING = 1, /* a norm on the embedding */
    NTX_FINAL = 2,     /* a norm before the head */
    NTX_NO_NORMS = 4,  /* none in the sublayers either, so the `norm` setting has no effect */
    NTX_ON_SPHERE = 8  /* the embedding has unit length, so dropout spares it */
};

/* Only name and residual are required. */
typedef struct ntx_placement {
    const char *name;       /* for the `placement` setting */
    ntx_function *residual; /* one sublayer: the stream in, the stream out */
    int norm_at;            /* the flags above */
    const char *defaults;   /* "lr=0.003 warmup=0" */
    const char *equation;   /* for ntx_list */
    const char *paper;      /* likewise */
    /* Returns x, or what takes its place at that site. */
    ntx_tensor (*site)(ntx_block *b, int site, ntx_tensor x);
    /* The spread of a new matrix; negative for the usual one. */
    double (*init_std)(const ntx_config *c, const ntx_param *matrix);
    /* Called for each parameter at creation and after updates, on any thread. */
    void (*constrain)(const ntx_param *p);
    /* Why these settings cannot work, or NULL. */
    const char *(*refuse)(const ntx_config *c);
    const ntx_setting *settings; /* its own */
    /* May rewrite each parameter's first values, before `constrain` sees them. */
    void (*initialize)(const ntx_config *c, const ntx_param *p);
} ntx_placement;

typedef struct ntx_normalizer {
    const char *name;            /* for the `norm` setting */
    ntx_function *apply;         /* with its gain, named "gain"; ntx_norm adds the bias */
    int squashes;                /* 1: it does not rescale, so the embedding learns a scale */
    const char *equation;        /* for ntx_list */
    const char *paper;           /* likewise */
    const ntx_setting *settings; /* its own */
} ntx_normalizer;

/* Each function that is NULL stays the Transformer's. */
typedef struct ntx_arch {
    const char *name;                    /* for the `arch` setting */
    ntx_function *attention;             /* the first branch of a layer */
    ntx_function *mlp;                   /* the second */
    ntx_tensor (*network)(ntx_block *b); /* everything up to the logits */
    const char *defaults;                /* settings that suit it */
    const char *equation;                /* for ntx_list */
    const char *paper;                   /* likewise */
    /* Why these settings cannot work, or NULL. */
    const char *(*refuse)(const ntx_config *c);
    /* Makes one example, three rows of `context` tokens, from context + 1 tokens of text. */
    void (*example)(const ntx_config *c, const int32_t *text, uint64_t seed, int32_t *tokens,
                    int32_t *targets, int32_t *source);
    const ntx_setting *settings; /* its own */
    /* May rewrite each parameter's first values, before the placement constrains them. */
    void (*initialize)(const ntx_config *c, const ntx_param *p);
    /* For ntx_set: what its settings were, in checkpoints that were saved before they existed. */
    const char *older;
} ntx_arch;

/* Where in the model a function is being recorded. To record one part with another norm, act, pos,
   ff, bias or share, give a copy of the block a changed copy of the config. */
struct ntx_block {
    const ntx_config *config;       /* the model's */
    const ntx_placement *placement; /* likewise */
    int width;                      /* of the stream */
    int layer;                      /* from 0 */
    int is_mlp;                     /* 1 in a layer's MLP, 0 in its attention */
    ntx_tensor carry;  /* yours, handed from sublayer to sublayer; at first the embedding */
    ntx_tensor memory; /* if set, attention takes its keys and values from this sequence */
    int bidirectional; /* if set, attention also sees later positions */
    /* If set, this stands in for ntx_linear, as in a mixture of experts. */
    ntx_tensor (*linear)(ntx_block *b, const char *name, ntx_tensor x, int size);
    ntx_model *ntx__model;                  /* being recorded */
    ntx_function *ntx__branch;              /* this sublayer's F */
    char ntx__scope[96];                    /* the start of its parameters' names */
    const struct ntx__stream *ntx__streams; /* from ntx_set_stream, the latest first */
    /* If set, this [vocab, width] is the embedding, for ntx_embed and a tied ntx_head. */
    ntx_tensor table;
};

/* F(x) and N(x). Parameters are named by the block's scope and `name`: the norm "in" of the first
   sublayer has "blocks.0.attn.in.gain". The same name gives the same parameter, a leading "/"
   ignores the scope, and a whole name has at most 95 bytes. ntx_scope goes one name deeper.
   ntx_norm_from is a norm whose gain starts at `factor` times its usual value. */
NORMTX_API ntx_tensor ntx_branch(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_norm(ntx_block *b, const char *name, ntx_tensor x);
NORMTX_API ntx_tensor ntx_norm_from(ntx_block *b, const char *name, ntx_tensor x, double factor);
NORMTX_API ntx_block ntx_scope(const ntx_block *b, const char *name);

/* Any number of tensors, handed from sublayer to sublayer as `carry` is. Each is NULL until set. */
NORMTX_API ntx_tensor ntx_stream(const ntx_block *b, int index);
NORMTX_API void ntx_set_stream(ntx_block *b, int index, ntx_tensor x);

/* Parameters. ntx_vector starts at `init`. ntx_gain is as wide as `like`, acts as `init` and is
   stored as `scale`, so that Adam moves it init / scale times as fast (nGPT section 2.5).
   ntx_matrix is the random NAME.weight, and ntx_weight the same under the weight_norm setting.
   ntx_constant is not trained or saved; a NULL `at` gives ones. ntx_stored is a vector that is
   saved but not trained, for you to fill in through ntx_param_named. */
NORMTX_API ntx_tensor ntx_vector(ntx_block *b, const char *name, int size, double init);
NORMTX_API ntx_tensor ntx_gain(ntx_block *b, const char *name, ntx_tensor like, double init,
                               double scale);
NORMTX_API ntx_tensor ntx_matrix(ntx_block *b, const char *name, int rows, int cols);
NORMTX_API ntx_tensor ntx_weight(ntx_block *b, const char *name, int rows, int cols);
NORMTX_API ntx_tensor ntx_constant(ntx_block *b, const char *name, int rows, int cols,
                                   double (*at)(int row, int col, int cols));
NORMTX_API ntx_tensor ntx_stored(ntx_block *b, const char *name, int size, double init);

/* Arithmetic. ntx_add and ntx_mul broadcast: either side may be one row, which serves every row, or
   have fewer columns, each of which serves an equal group of neighbours. ntx_lerp is
   x + t * (y - x) for a vector or scalar t, and ntx_slerp follows the arc between unit rows.
   ntx_activate takes an ungated `act`, "tanh", "erf", "exp" or "reciprocal". */
NORMTX_API ntx_tensor ntx_add(ntx_tensor x, ntx_tensor y);
NORMTX_API ntx_tensor ntx_mul(ntx_tensor x, ntx_tensor y);
NORMTX_API ntx_tensor ntx_scale(ntx_tensor x, double factor);
NORMTX_API ntx_tensor ntx_abs(ntx_tensor x);
NORMTX_API ntx_tensor ntx_unit(ntx_tensor x);    /* each row to length 1; a zero row stays zero */
NORMTX_API ntx_tensor ntx_softmax(ntx_tensor x); /* of each row */
NORMTX_API ntx_tensor ntx_lerp(ntx_tensor x, ntx_tensor y, ntx_tensor t);
NORMTX_API ntx_tensor ntx_slerp(ntx_tensor x, ntx_tensor y, ntx_tensor t);
NORMTX_API ntx_tensor ntx_activate(ntx_tensor x, const char *f);
NORMTX_API ntx_tensor ntx_product(ntx_tensor x, ntx_tensor w); /* x w^T, w made of parameters */
NORMTX_API ntx_tensor ntx_linear(ntx_block *b, const char *name, ntx_tensor x, int size);
NORMTX_API ntx_tensor ntx_dropout(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_rope(ntx_block *b, ntx_tensor x, int head_size);
NORMTX_API ntx_tensor ntx_stop_gradient(ntx_tensor x); /* x, as a constant to the backward pass */

/* Columns. ntx_sum cuts each row into pieces of `cols` and adds them up, so 1 gives its sum. */
NORMTX_API int ntx_cols(ntx_tensor x);
NORMTX_API ntx_tensor ntx_reshape(ntx_tensor x, int cols); /* splits or joins a token's rows */
NORMTX_API ntx_tensor ntx_slice(ntx_tensor x, int first, int cols);
NORMTX_API ntx_tensor ntx_concat(ntx_tensor x, ntx_tensor y); /* side by side */
NORMTX_API ntx_tensor ntx_repeat(ntx_tensor x, int times);    /* x, x, ... side by side */
NORMTX_API ntx_tensor ntx_sum(ntx_tensor x, int cols);

/* The table's row for each token of the batch, of its source, or for each position of `like`. */
enum { NTX_TOKENS = 1, NTX_SOURCE };

NORMTX_API ntx_tensor ntx_lookup(ntx_tensor table, int sequence);
NORMTX_API ntx_tensor ntx_by_position(ntx_tensor table, ntx_tensor like);

/* From a row for each token to a row for each sequence, and back. ntx_fold sets a sequence's first
   `count` tokens side by side, with zeros for padding; a recurrence can then take them one slice at
   a time. ntx_unfold gives `cols` of them to each token of NTX_TOKENS or NTX_SOURCE, and zeros to
   any that are left. */
NORMTX_API ntx_tensor ntx_fold(ntx_tensor x, int count);
NORMTX_API ntx_tensor ntx_unfold(ntx_tensor x, int cols, int sequence);

/* The batch's inputs[index]: `cols` real numbers for each position of NTX_TOKENS or NTX_SOURCE. A
   model that has one is run by ntx_forward, not by the functions that take a text. */
NORMTX_API ntx_tensor ntx_input(ntx_block *b, int index, int cols, int sequence);

/* softmax(scale q k^T + scores + by_distance) v for each head. Only v is required. If k is
   narrower than q, then k and v have that many fewer heads, each shared by a group of q's. */
typedef struct ntx_attention {
    ntx_tensor q;           /* [tokens, heads * size] */
    ntx_tensor k;           /* the same */
    ntx_tensor v;           /* the same; its size may differ */
    double scale;           /* usually 1 / sqrt(size) */
    ntx_tensor scores;      /* [tokens, heads * context], by the key's position */
    ntx_tensor by_distance; /* [heads, 2 context - 1], by key - query + context - 1 */
} ntx_attention;

NORMTX_API ntx_tensor ntx_attend(ntx_block *b, ntx_attention a);

/* Spreads a table over T5's 32 buckets, [32, n], to all distances, [n, 2 context - 1]. */
NORMTX_API ntx_tensor ntx_by_distance(ntx_block *b, ntx_tensor table);

/* The Transformer's parts, each with the placement's hooks, for an architecture to rearrange.
   ntx_sublayer wraps a branch in the placement, as "blocks.LAYER.NAME"; the name "mlp" sets is_mlp.
   ntx_layers is all of them.
   ntx_self_attention is ntx_join(b, ntx_attend(b, ntx_project(b, x))). */
NORMTX_API ntx_tensor ntx_embed(ntx_block *b, int sequence);
NORMTX_API ntx_tensor ntx_layers(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_sublayer(ntx_block *b, const char *name, ntx_tensor x, ntx_function *f);
NORMTX_API ntx_attention ntx_project(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_join(ntx_block *b, ntx_tensor heads);
NORMTX_API ntx_tensor ntx_self_attention(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_mlp(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_final(ntx_block *b, ntx_tensor x);
NORMTX_API ntx_tensor ntx_head(ntx_block *b, ntx_tensor x);

/* Two parts of those. The first is a [vocab, width] table of that name, which under embed_rank is
   a product. The second is attention's by_distance: NULL, unless `pos` is "t5". */
NORMTX_API ntx_tensor ntx_embedding_table(ntx_block *b, const char *name);
NORMTX_API ntx_tensor ntx_position_bias(ntx_block *b);

/* ntx_add_loss adds weight * mean(x) to the loss that is trained. ntx_set_loss puts mean(x) in
   place of the cross-entropy; the network may then return any number of columns. */
NORMTX_API void ntx_add_loss(ntx_tensor x, double weight);
NORMTX_API void ntx_set_loss(ntx_tensor x);

/* Names x for ntx_read_activation and ntx_probe, as every vector is named. Returns x. */
NORMTX_API ntx_tensor ntx_watch(ntx_block *b, const char *name, ntx_tensor x);

/* For init_std and constrain: whether a parameter's role is one of these, as in "q k v". */
NORMTX_API int ntx_has_role(const ntx_param *p, const char *roles);

/* For constrain: gives each row, or each column, length 1. */
NORMTX_API void ntx_normalize(const ntx_param *p, int columns);

/* ---- Your own optimizer or schedule ---- */

/* What an optimizer is told about one parameter in one update */
typedef struct ntx_step {
    const ntx_config *config; /* the model's */
    int t;                    /* this update's number, from 1 */
    double lr;                /* the rate, after the `rates` setting */
    double weight_decay;      /* this parameter's, for the optimizer to apply */
    ntx_real *state[4];       /* its arrays, which start at 0 and are saved with NTX_TRAINING */
    ntx_real *scratch;        /* working space, not kept */
} ntx_step;

/* Only name and update are required. */
typedef struct ntx_optimizer {
    const char *name; /* for the `optimizer` setting */
    /* Moves p->value by p->grad, which is already clipped and may be overwritten. Calls for
       different parameters run at once. A result that is not finite is undone. */
    void (*update)(const ntx_param *p, const ntx_step *step);
    int states;           /* arrays of state for each parameter, up to 4 */
    const char *defaults; /* "lr=0.0003" */
    const char *equation; /* for ntx_list */
    const char *paper;    /* likewise */
    /* How many numbers array `which` has; without this, as many as the parameter. */
    int (*state_size)(const ntx_param *p, int which);
    /* How many numbers of working space it needs; without this, none. */
    double (*scratch_size)(const ntx_param *p);
    const ntx_setting *settings; /* its own */
} ntx_optimizer;

/* Only name and rate are required. `state` is four numbers that start at 0 and are saved. */
typedef struct ntx_schedule {
    const char *name; /* for the `schedule` setting */
    /* The learning rate after so many updates. */
    double (*rate)(const ntx_config *c, int step, const double *state);
    /* Receives each loss that ntx_observe is given. */
    void (*observe)(const ntx_config *c, double *state, double loss);
    const char *equation;        /* for ntx_list */
    const char *paper;           /* likewise */
    const ntx_setting *settings; /* its own */
} ntx_schedule;

/* ---- The catalog ---- */

/* Each list ends with NULL, or is NULL. All of it must outlive the models that use it. An entry
   hides a built-in one of the same name. */
struct ntx_catalog {
    const ntx_placement *const *placements; /* more choices for `placement` */
    const ntx_normalizer *const *norms;     /* for `norm` */
    const ntx_arch *const *archs;           /* for `arch` */
    const ntx_optimizer *const *optimizers; /* for `optimizer` */
    const ntx_schedule *const *schedules;   /* for `schedule` */
};

/* An entry by name, or NULL; with a NULL catalog, a built-in one. Yours may call its functions. */
NORMTX_API const ntx_placement *ntx_find_placement(const ntx_catalog *catalog, const char *name);
NORMTX_API const ntx_normalizer *ntx_find_norm(const ntx_catalog *catalog, const char *name);
NORMTX_API const ntx_arch *ntx_find_arch(const ntx_catalog *catalog, const char *name);
NORMTX_API const ntx_optimizer *ntx_find_optimizer(const ntx_catalog *catalog, const char *name);
NORMTX_API const ntx_schedule *ntx_find_schedule(const ntx_catalog *catalog, const char *name);

/* ---- Your own op ---- */

typedef struct ntx_view {
    ntx_real *value; /* [rows, cols] */
    ntx_real *grad;  /* the same, for the backward pass */
    int rows;        /* in this call */
    int cols;        /* channels */
    int time;        /* tokens per sequence in this call */
    int position;    /* of the first row: above 0 while sampling, when earlier rows lie before it */
} ntx_view;

typedef struct ntx_args {
    ntx_tensor in[6]; /* NULL where unused; the result has the rows of the first one given */
    double number[4]; /* constants for the op */
    int cols;         /* of the result; 0: those of that input */
    int saved;        /* numbers per row of the result that forward keeps for backward */
    int scratch;      /* numbers of working space, not kept... */
    int row_scratch;  /* ...and so many more for each row of the result */

    /* 1 promises that each token's result needs only that token's rows, and that backward does not
       read out.value. Calls then cover any few tokens, and not whole sequences, which is faster. */
    int by_tokens;
} ntx_args;

typedef struct ntx_call {
    ntx_view out;                      /* the result */
    ntx_view in[6];                    /* as in ntx_args */
    const double *number;              /* likewise */
    ntx_real *saved;                   /* [out.rows, ntx_args.saved] */
    ntx_real *scratch;                 /* as much as was asked for */
    int training;                      /* 0 in evaluation and sampling */
    const struct ntx__part *ntx__part; /* which rows of which batch these are */
} ntx_call;

/* Calls on different whole sequences run at once, so they write nothing but what they are given. */
typedef struct ntx_op {
    const char *name;                    /* for messages */
    void (*forward)(const ntx_call *c);  /* writes all of out.value */
    void (*backward)(const ntx_call *c); /* reads out.grad, and ADDS to each input's grad */
    int whole_batch;                     /* 1: it mixes sequences, so the batch is not split */
} ntx_op;

/* Records an op, which must outlive the model. */
NORMTX_API ntx_tensor ntx_apply(const ntx_op *op, ntx_args args);

/* How many of the out.time tokens of one of the call's sequences are not padding */
NORMTX_API int ntx_length(const ntx_call *c, int sequence);

/* A matrix anywhere in memory: entry (i, j) is at[i * down + j * across]. */
typedef struct ntx_grid {
    ntx_real *at; /* entry (0, 0) */
    int rows;     /* values of i */
    int cols;     /* values of j */
    int down;     /* from one row to the next */
    int across;   /* from one column to the next */
} ntx_grid;

NORMTX_API ntx_grid ntx_rows(ntx_real *at, int rows, int cols);
NORMTX_API ntx_grid ntx_transpose(ntx_grid a);

/* The library's own kernels, with SIMD where it is on: c = scale a b (+ c, if `add`), the dot
   product, and y += a x. Sizes must agree, and c must not overlap a or b. */
NORMTX_API void ntx_matmul(ntx_grid c, ntx_grid a, ntx_grid b, ntx_real scale, int add);
NORMTX_API ntx_real ntx_dot(const ntx_real *x, const ntx_real *y, int n);
NORMTX_API void ntx_axpy(ntx_real *y, ntx_real a, const ntx_real *x, int n);

/* Number `index` of the random stream `seed`: uniform in [0, 1), the same on every machine. */
NORMTX_API double ntx_random(uint64_t seed, uint64_t index);

#ifdef __cplusplus
}
#endif

#endif /* NORMTX_H */

#if defined(NORMTX_IMPLEMENTATION) && !defined(NTX__IMPLEMENTED)
#define NTX__IMPLEMENTED

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ntx_real may be double, so floats go to libm's functions for doubles too. */
/* NOLINTBEGIN(performance-type-promotion-in-math-fn) */

#ifdef __GNUC__ /* C++11 has no named initializers, so the tables leave their last fields out. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

/* The papers' letters are also the names of some libraries' macros, which return at the end. */
#pragma push_macro("C")
#pragma push_macro("R")
#undef C
#undef R

/* #################################################################################################
   PART I: THE FOUR PAPERS

   This part is one whole model and its training, from a norm's loop to a new weight. Read it from
   top to bottom, beside Peri-LN (Kim et al. 2025), nGPT (Loshchilov et al. 2024) and RMSNorm (Zhang
   and Sennrich 2019). The fourth paper, Narang et al. 2021, starts from a Pre-LN Transformer and
   tries dozens of changes. Two of its winners, RMSNorm and SwiGLU, are our defaults.

   The first three sections are plain loops over plain arrays of ntx_real, which is float unless
   NORMTX_DOUBLE is defined. You can copy any of them to a file of your own, with the functions and
   structs that it uses here. Without NORMTX_SIMD they are what runs, the matrix product excepted:
   edit one and you will see the effect. The other four sections put the loops together.

   A name with one underscore, such as ntx_norm, is public, and [api] declares it. A name with two,
   such as ntx__rmsnorm, is private. The notation is:

     x, h   the residual stream          F   a branch: attention or the MLP
     N      the configured norm          U   the unit norm, U(v) = v / |v|
     d      the stream's width           L   layers, each of two sublayers
     a . b  the dot product              *   between vectors, the product entry by entry
     dx     the gradient of the loss with respect to x

   A matrix is stored row by row, and a weight is [outputs, inputs]. A loop's results come
   first among its arguments. A backward pass receives dy and ADDS to dx, since an x that is used
   in several places has the sum of their gradients.
   ############################################################################################## */

/* ==== [norms] ====================================================================================
   Each works on one row: one token's n channels. g is a learned gain that starts at 1. */

/* RMSNorm (Zhang and Sennrich 2019, eq. 4):

       y = g * x r,   r = 1 / sqrt(mean(x^2) + eps)

   Returns r, which the backward pass needs. The paper has no eps. Ours is inside the root, as in
   PyTorch, and is 1e-5 by default; the authors' PyTorch code has it outside. */
static ntx_real ntx__rmsnorm(ntx_real *y, const ntx_real *x, const ntx_real *g, int n, double eps) {
    double squares = 0;
    for (int i = 0; i < n; i++) squares += x[i] * x[i];
    const ntx_real r = (ntx_real)(1 / sqrt(squares / n + eps));
    for (int i = 0; i < n; i++) y[i] = g[i] * x[i] * r;
    return r;
}

/* x_j reaches the loss directly, through y_j, and through r, which every y_i shares. With
   u = g * dy and dr/dx_j = -r^3 x_j / n:

       dx = r u - r^3 (u . x) x / n          dg = r x * dy

   This is the Jacobian of eq. 9. If we ignore eps, its second term removes the part of u along x,
   because a longer x gives the same y. All of dx shrinks as x grows, which acts as a lower learning
   rate (eq. 10). */
static void ntx__rmsnorm_backward(ntx_real *dx, ntx_real *dg, const ntx_real *dy, const ntx_real *x,
                                  const ntx_real *g, ntx_real r, int n) {
    double u_dot_x = 0;
    for (int i = 0; i < n; i++) u_dot_x += g[i] * dy[i] * x[i];
    const ntx_real along = (ntx_real)(u_dot_x * r * r * r / n);
    for (int i = 0; i < n; i++) {
        dx[i] += r * g[i] * dy[i] - along * x[i];
        dg[i] += r * x[i] * dy[i];
    }
}

/* LayerNorm (Ba et al. 2016; eq. 2-3 of the RMSNorm paper) is RMSNorm of z = x - mean(x):

       y = g * z r,   r = 1 / sqrt(mean(z^2) + eps)

   The mean is a double, so that a large offset in x costs no precision. */
static ntx_real ntx__layernorm(ntx_real *y, const ntx_real *x, const ntx_real *g, int n,
                               double eps) {
    double mean = 0;
    for (int i = 0; i < n; i++) mean += x[i];
    mean /= n;

    double squares = 0;
    for (int i = 0; i < n; i++) squares += (x[i] - mean) * (x[i] - mean);
    const ntx_real r = (ntx_real)(1 / sqrt(squares / n + eps));
    for (int i = 0; i < n; i++) y[i] = g[i] * (ntx_real)(x[i] - mean) * r;
    return r;
}

/* RMSNorm's backward pass gives dz. A shift of x changes nothing, so dx = dz - mean(dz), and since
   z has mean 0 already:

       dx = r (u - mean(u)) - r^3 (u . z) z / n          dg = r z * dy */
static void ntx__layernorm_backward(ntx_real *dx, ntx_real *dg, const ntx_real *dy,
                                    const ntx_real *x, const ntx_real *g, ntx_real r, int n) {
    double mean = 0;
    for (int i = 0; i < n; i++) mean += x[i];
    mean /= n;

    double u_sum = 0;
    double u_dot_z = 0;
    for (int i = 0; i < n; i++) {
        u_sum += g[i] * dy[i];
        u_dot_z += g[i] * dy[i] * (x[i] - mean);
    }
    const ntx_real u_mean = (ntx_real)(u_sum / n);
    const ntx_real along = (ntx_real)(u_dot_z * r * r * r / n);
    for (int i = 0; i < n; i++) {
        const ntx_real z = (ntx_real)(x[i] - mean);
        dx[i] += r * (g[i] * dy[i] - u_mean) - along * z;
        dg[i] += r * z * dy[i];
    }
}

/* The unit norm U, which nGPT calls Norm:

       y = x r,   r = 1 / |x|

   It is RMSNorm with no gain, and sqrt(n) times smaller. The 1e-12 keeps a zero row at zero. */
static ntx_real ntx__unit(ntx_real *y, const ntx_real *x, int n) {
    double squares = 0;
    for (int i = 0; i < n; i++) squares += x[i] * x[i];
    const ntx_real r = (ntx_real)(1 / sqrt(squares + 1e-12));
    for (int i = 0; i < n; i++) y[i] = x[i] * r;
    return r;
}

/* With dr/dx = -r^3 x:

       dx = r dy - r^3 (dy . x) x  =  r (dy - (dy . y) y)

   which is the part of dy that is tangent to the sphere at y, divided by |x|. */
static void ntx__unit_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *y, ntx_real r,
                               int n) {
    ntx_real dy_dot_y = 0;
    for (int i = 0; i < n; i++) dy_dot_y += dy[i] * y[i];
    for (int i = 0; i < n; i++) dx[i] += r * (dy[i] - dy_dot_y * y[i]);
}

/* ==== [layers] ===================================================================================
   All else that lies between the tokens and the loss. */

/* ---- The linear layer ----

       y = x W^T          x is [rows, in], W is [out, in], y is [rows, out]

   These two loops define the matrix product. Training would spend nearly all its time in them,
   so it computes the same sums in blocks, which is faster. */
static inline void ntx__linear(ntx_real *y, const ntx_real *x, const ntx_real *W, int rows, int in,
                               int out) {
    for (int row = 0; row < rows; row++) {
        for (int o = 0; o < out; o++) {
            ntx_real sum = 0;
            for (int i = 0; i < in; i++) sum += x[row * in + i] * W[o * in + i];
            y[row * out + o] = sum;
        }
    }
}

/* Each term x_i W_oi of y_o gives each of its factors the other one, times dy_o:

       dx = dy W          dW = dy^T x */
static inline void ntx__linear_backward(ntx_real *dx, ntx_real *dW, const ntx_real *dy,
                                        const ntx_real *x, const ntx_real *W, int rows, int in,
                                        int out) {
    for (int row = 0; row < rows; row++) {
        for (int o = 0; o < out; o++) {
            for (int i = 0; i < in; i++) {
                dx[row * in + i] += dy[row * out + o] * W[o * in + i];
                dW[o * in + i] += dy[row * out + o] * x[row * in + i];
            }
        }
    }
}

/* ---- The embedding ----
   A token's vector is its row of the table E, [vocab, n]. */
static void ntx__embedding(ntx_real *y, const ntx_real *E, int token, int n) {
    for (int i = 0; i < n; i++) y[i] = E[token * n + i];
}

/* Only that row had any effect, so only it gets a gradient. */
static void ntx__embedding_backward(ntx_real *dE, const ntx_real *dy, int token, int n) {
    for (int i = 0; i < n; i++) dE[token * n + i] += dy[i];
}

/* ---- Entry by entry ----
   A sum  y = a + b  has the backward pass da = dy and db = dy: it hands dy to both, unchanged. That
   is the residual stream's clear path. */
static void ntx__add(ntx_real *y, const ntx_real *a, const ntx_real *b, int n) {
    for (int i = 0; i < n; i++) y[i] = a[i] + b[i];
}

/* y = a x  for a constant a, whose backward pass is dx = a dy */
static void ntx__scale(ntx_real *y, ntx_real a, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = a * x[i];
}

/* y += a x, which BLAS calls axpy, is both of those backward passes. For the sum, a is 1. */
static void ntx__axpy(ntx_real *y, ntx_real a, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] += a * x[i];
}

/* A product  y = a * b  serves for the MLP's gate and for nGPT's learned scales. */
static void ntx__multiply(ntx_real *y, const ntx_real *a, const ntx_real *b, int n) {
    for (int i = 0; i < n; i++) y[i] = a[i] * b[i];
}

/*     da = b * dy          db = a * dy */
static void ntx__multiply_backward(ntx_real *da, ntx_real *db, const ntx_real *dy,
                                   const ntx_real *a, const ntx_real *b, int n) {
    for (int i = 0; i < n; i++) {
        da[i] += b[i] * dy[i];
        db[i] += a[i] * dy[i];
    }
}

/* LERP (nGPT eq. 7) goes a fraction t of the way from a to b:

       y = a + t * (b - a) */
static void ntx__lerp(ntx_real *y, const ntx_real *a, const ntx_real *b, const ntx_real *t, int n) {
    for (int i = 0; i < n; i++) y[i] = a[i] + t[i] * (b[i] - a[i]);
}

/*     da = (1 - t) * dy          db = t * dy          dt = (b - a) * dy */
static void ntx__lerp_backward(ntx_real *da, ntx_real *db, ntx_real *dt, const ntx_real *dy,
                               const ntx_real *a, const ntx_real *b, const ntx_real *t, int n) {
    for (int i = 0; i < n; i++) {
        da[i] += (1 - t[i]) * dy[i];
        db[i] += t[i] * dy[i];
        dt[i] += (b[i] - a[i]) * dy[i];
    }
}

/* ---- Activations ----
   Each is y = f(x), so each backward pass is dx = f'(x) * dy. */

/* Swish, or SiLU, is x s, where s = 1 / (1 + e^-x) is the sigmoid. The slope of s is s (1 - s), so
   that of swish is s + x s (1 - s). */
static void ntx__swish(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = (ntx_real)(x[i] / (1 + exp(-x[i])));
}

static void ntx__swish_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) {
        const double s = 1 / (1 + exp(-x[i]));
        dx[i] += (ntx_real)(s + x[i] * s * (1 - s)) * dy[i];
    }
}

/* |x|, which keeps nGPT's alpha positive. At 0 its slope is taken to be 1. */
static void ntx__abs(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] < 0 ? -x[i] : x[i];
}

static void ntx__abs_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] += x[i] < 0 ? -dy[i] : dy[i];
}

/* ---- Positions ----
   Pair i of a vector of `size` channels turns with the position, each at a slower rate. */
static double ntx__angle(int position, int i, int size) {
    return position * pow(10000, -2.0 * i / size);
}

/* RoPE (Su et al. 2021) turns each pair of channels (i, i + size / 2) of each head by that angle.
   So positions enter q . k only through the distance between them. The angles' cosines and sines
   come from a table that is made once. (The RoPE in NVIDIA's nGPT code is not a rotation; we follow
   the paper.) */
static void ntx__rope(ntx_real *y, const ntx_real *x, const ntx_real *cosine, const ntx_real *sine,
                      int heads, int size) {
    for (int head = 0; head < heads; head++) {
        for (int i = 0; i < size / 2; i++) {
            const int a = head * size + i;
            const int b = a + size / 2;
            y[a] = cosine[i] * x[a] - sine[i] * x[b];
            y[b] = cosine[i] * x[b] + sine[i] * x[a];
        }
    }
}

/* A rotation's transpose is its inverse, so the gradient is turned back. */
static void ntx__rope_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *cosine,
                               const ntx_real *sine, int heads, int size) {
    for (int head = 0; head < heads; head++) {
        for (int i = 0; i < size / 2; i++) {
            const int a = head * size + i;
            const int b = a + size / 2;
            dx[a] += cosine[i] * dy[a] + sine[i] * dy[b];
            dx[b] += cosine[i] * dy[b] - sine[i] * dy[a];
        }
    }
}

/* ---- Softmax ----

       p = e^s / sum(e^s)

   Subtracting the largest score changes nothing, and keeps every exponential at most 1. p may be
   the same array as s. */
static void ntx__softmax(ntx_real *p, const ntx_real *s, int n) {
    ntx_real top = s[0];
    for (int j = 1; j < n; j++)
        if (s[j] > top) top = s[j];

    ntx_real sum = 0;
    for (int j = 0; j < n; j++) {
        p[j] = (ntx_real)exp(s[j] - top);
        sum += p[j];
    }
    for (int j = 0; j < n; j++) p[j] /= sum;
}

/* Raising s_j raises p_j by p_j, and lowers every p_i, p_j included, by p_i p_j. So:

       ds = p * (dp - p . dp) */
static void ntx__softmax_backward(ntx_real *ds, const ntx_real *dp, const ntx_real *p, int n) {
    ntx_real p_dot_dp = 0;
    for (int j = 0; j < n; j++) p_dot_dp += p[j] * dp[j];
    for (int j = 0; j < n; j++) ds[j] += p[j] * (dp[j] - p_dot_dp);
}

/* ---- Attention (Vaswani et al. 2017, eq. 1) ----
   For one head and one query q, which sees `count` keys K and their values V:

       s = scale K q          p = softmax(s)          y = V^T p

   The model must not see the future, so the query at position t sees the keys 0 to t: the mask is
   count = t + 1. The heads lie side by side in a token's row, so one head's keys are a `stride`
   apart. */
typedef struct ntx__keys {
    const ntx_real *K; /* [count, key_size] */
    const ntx_real *V; /* [count, value_size] */
    int count;         /* keys that this query sees */
    int key_size;      /* channels of q and of a key */
    int value_size;    /* channels of y and of a value */
    int key_stride;    /* from one key to the next */
    int value_stride;  /* from one value to the next */
    ntx_real scale;    /* 1 / sqrt(key_size) */
} ntx__keys;

/* s_j, the score of key j */
static ntx_real ntx__score(const ntx_real *q, const ntx__keys *a, int j) {
    ntx_real q_dot_k = 0;
    for (int i = 0; i < a->key_size; i++) q_dot_k += q[i] * a->K[j * a->key_stride + i];
    return a->scale * q_dot_k;
}

/* Writes y, and leaves the attention weights in p, [count]. */
static void ntx__attend(ntx_real *y, ntx_real *p, const ntx_real *q, const ntx__keys *a) {
    for (int j = 0; j < a->count; j++) p[j] = ntx__score(q, a, j);
    ntx__softmax(p, p, a->count);

    for (int i = 0; i < a->value_size; i++) y[i] = 0;
    for (int j = 0; j < a->count; j++)
        for (int i = 0; i < a->value_size; i++) y[i] += p[j] * a->V[j * a->value_stride + i];
}

/* The three equations in reverse. The first and last are linear layers:

       dV = p dy^T,  dp = V dy          ds = p * (dp - p . dp)          dq = scale K^T ds
                                                                        dK = scale ds q^T

   Every query that sees a key adds to its dK and dV, which are laid out as K and V are. p, dp and
   ds are working space, [count]. p is computed again, since keeping it for every query would take
   memory in the square of the context. */
static void ntx__attend_backward(ntx_real *dq, ntx_real *dK, ntx_real *dV, ntx_real *p,
                                 ntx_real *dp, ntx_real *ds, const ntx_real *dy, const ntx_real *q,
                                 const ntx__keys *a) {
    for (int j = 0; j < a->count; j++) p[j] = ntx__score(q, a, j);
    ntx__softmax(p, p, a->count);

    for (int j = 0; j < a->count; j++) {
        dp[j] = 0;
        for (int i = 0; i < a->value_size; i++) {
            dV[j * a->value_stride + i] += p[j] * dy[i];
            dp[j] += a->V[j * a->value_stride + i] * dy[i];
        }
    }

    for (int j = 0; j < a->count; j++) ds[j] = 0;
    ntx__softmax_backward(ds, dp, p, a->count);

    for (int j = 0; j < a->count; j++) {
        for (int i = 0; i < a->key_size; i++) {
            dq[i] += a->scale * ds[j] * a->K[j * a->key_stride + i];
            dK[j * a->key_stride + i] += a->scale * ds[j] * q[i];
        }
    }
}

/* ---- The loss ----
   Cross-entropy is -ln of the probability that softmax gives the target, from one token's n logits:

       loss = ln(sum(e^z)) - z_target

   The model's loss is the mean of these over the batch. */
static ntx_real ntx__cross_entropy(const ntx_real *z, int target, int n) {
    ntx_real top = z[0];
    for (int j = 1; j < n; j++)
        if (z[j] > top) top = z[j];

    double sum = 0;
    for (int j = 0; j < n; j++) sum += exp(z[j] - top);
    return (ntx_real)log(sum) + (top - z[target]);
}

/* The slope of ln(sum(e^z)) is softmax(z), so every backward pass begins with

       dz = share (softmax(z) - onehot(target))

   where `share` is the gradient that arrives at this token's loss. The batch's loss is a mean, so
   that is 1 over the number of tokens. p is working space, [n]. */
static void ntx__cross_entropy_backward(ntx_real *dz, ntx_real *p, const ntx_real *z, int target,
                                        ntx_real share, int n) {
    ntx__softmax(p, z, n);
    p[target] -= 1;
    for (int j = 0; j < n; j++) dz[j] += share * p[j];
}

/* ==== [optimizers] ===============================================================================
   From one parameter's gradient, which in this section is called g, to its new weights w. */

typedef struct ntx__adam {
    int t;               /* this update's number, from 1 */
    double lr;           /* the learning rate */
    double weight_decay; /* [training] says which parameters have one */
    double beta1;        /* how much of m is kept */
    double beta2;        /* how much of v */
    double eps;          /* keeps the division finite */
} ntx__adam;

/* AdamW (Loshchilov and Hutter 2017), on n weights. m and v are running means of g and g^2:

       m <- beta1 m + (1 - beta1) g          v <- beta2 v + (1 - beta2) g^2
       w <- w - lr (m' / (sqrt(v') + eps) + weight_decay w)

   They start at 0 and so at first run low, which m' = m / (1 - beta1^t) and v' = v / (1 - beta2^t)
   make up for. The decay acts on w directly. It never enters g, m or v: that is the W in AdamW. */
static void ntx__adamw(ntx_real *w, ntx_real *m, ntx_real *v, const ntx_real *g, int n,
                       ntx__adam a) {
    const double m_bias = 1 - pow(a.beta1, a.t);
    const double v_bias = 1 - pow(a.beta2, a.t);
    for (int i = 0; i < n; i++) {
        m[i] = (ntx_real)(a.beta1 * m[i] + (1 - a.beta1) * g[i]);
        v[i] = (ntx_real)(a.beta2 * v[i] + (1 - a.beta2) * g[i] * g[i]);
        const double step = (m[i] / m_bias) / (sqrt(v[i] / v_bias) + a.eps);
        w[i] -= (ntx_real)(a.lr * (step + a.weight_decay * w[i]));
    }
}

/* Clipping. The gradients of all parameters are taken as one long vector. To find its length, add
   up this function's results for all parameters, and take the root. */
static double ntx__sum_of_squares(const ntx_real *g, int n) {
    double squares = 0;
    for (int i = 0; i < n; i++) squares += g[i] * g[i];
    return squares;
}

/* If that length is over `clip`, every gradient is multiplied by this. A clip of 0 is none. */
static double ntx__clip_factor(double length, double clip) {
    return clip > 0 ? fmin(1, clip / (length + 1e-6)) : 1;
}

/* The learning rate after `step` updates: a straight rise to lr, then half a cosine to final_lr. */
static double ntx__warmup_cosine(int step, int warmup, int steps, double lr, double final_lr) {
    if (step < warmup) return lr * ((step + 1.0) / warmup);
    const double pi = acos(-1.0);
    const double progress = fmin(1, (step - warmup) / fmax(1, steps - warmup));
    return final_lr + (lr - final_lr) * ((1 + cos(pi * progress)) / 2);
}

/* nGPT's unit-norm update (section 2.6): after the optimizer's step, each weight vector goes back
   to length 1. No gradient passes through it. ntx__ngpt_constrain says for each matrix W,
   [rows, cols], whether those vectors are its rows or its columns. */
static void ntx__unit_rows(ntx_real *W, int rows, int cols) {
    for (int row = 0; row < rows; row++) ntx__unit(W + row * cols, W + row * cols, cols);
}

static void ntx__unit_columns(ntx_real *W, int rows, int cols) {
    for (int col = 0; col < cols; col++) {
        double squares = 0;
        for (int row = 0; row < rows; row++) squares += W[row * cols + col] * W[row * cols + col];
        const ntx_real r = (ntx_real)(1 / sqrt(squares + 1e-12));
        for (int row = 0; row < rows; row++) W[row * cols + col] *= r;
    }
}

/* ==== [backpropagation] ==========================================================================
   The loops above know nothing of each other. To join them, we write the model down once, as a
   list of nodes called the tape. A node is a tensor: a matrix of values, and one of gradients. It
   is either a parameter or the result of an op, such as RMSNorm, on earlier nodes.

   Running the ops from first to last is the forward pass. Running their backward passes from last
   to first is backpropagation. */

/* ---- An op ----
   An op, ntx_op, is a name, a forward function and a backward function. Each function receives an
   ntx_call c, which has:

       c->in[0], c->in[1], ...   the op's inputs, of which it may have up to six
       c->out                    its result
       c->number[0], ...         its constants
       c->saved                  room for what the forward pass keeps for the backward pass
       c->training               0 while the model is only evaluated or sampled

   The inputs and the result are each an ntx_view: two arrays, `value` and `grad`, of `rows` by
   `cols`. There is a row for each token of the batch, and most ops only call a loop on each row. */

static ntx_real *ntx__row(ntx_view v, int row) {
    return v.value + row * v.cols;
}

static ntx_real *ntx__grad_row(ntx_view v, int row) {
    return v.grad + row * v.cols;
}

/* RMSNorm as an op. It saves each row's r for the backward pass. */
static void ntx__rms_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    for (int i = 0; i < y.rows; i++)
        c->saved[i] = ntx__rmsnorm(ntx__row(y, i), ntx__row(x, i), g.value, y.cols, eps);
}

/* Every row used the same gain, so every row adds to its gradient. */
static void ntx__rms_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__rmsnorm_backward(ntx__grad_row(x, i), g.grad, ntx__grad_row(y, i), ntx__row(x, i),
                              g.value, c->saved[i], y.cols);
}

/* LayerNorm as an op differs only in its loops. */
static void ntx__layer_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    for (int i = 0; i < y.rows; i++)
        c->saved[i] = ntx__layernorm(ntx__row(y, i), ntx__row(x, i), g.value, y.cols, eps);
}

static void ntx__layer_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__layernorm_backward(ntx__grad_row(x, i), g.grad, ntx__grad_row(y, i), ntx__row(x, i),
                                g.value, c->saved[i], y.cols);
}

static const ntx_op ntx__rms_op = {"rms", ntx__rms_op_forward, ntx__rms_op_backward};
static const ntx_op ntx__layer_op = {"layer", ntx__layer_op_forward, ntx__layer_op_backward};

/* ---- The tape ----
   Peri-LN's sublayer  y = x + N(F(N(x)))  with the MLP as F puts these ops on it:

       a = rms(x, in.gain)           |                    ^
       u = product(a, up.weight)     |                    |
       v = product(a, gate.weight)   |                    |
       s = swish(v)                  | forward pass       | backward pass
       m = mul(s, u)                 |                    |
       f = product(m, down.weight)   |                    |
       o = rms(f, out.gain)          |                    |
       y = add(x, o)                 v                    |

   Two ops read x, so two backward passes add to dx: first the sum's, and last the first norm's. */
typedef struct ntx__plain_node {
    ntx_view tensor;                     /* its value and its gradient */
    const ntx_op *op;                    /* that computes it; NULL for a parameter */
    const struct ntx__plain_node *in[6]; /* the earlier nodes that the op reads, or NULL */
    const double *number;                /* the op's constants, such as eps */
    ntx_real *saved;                     /* what its forward pass keeps for its backward pass */
    ntx_real *scratch;                   /* its working space */
    const struct ntx__part *batch;       /* where the first op finds tokens, and the last targets */
} ntx__plain_node;

/* What a node's op receives, in either direction */
static inline ntx_call ntx__call_of(const ntx__plain_node *node) {
    ntx_call c = {{NULL}};
    c.out = node->tensor;
    for (int i = 0; i < 6; i++)
        if (node->in[i]) c.in[i] = node->in[i]->tensor;
    c.number = node->number;
    c.saved = node->saved;
    c.scratch = node->scratch;
    c.training = 1;
    c.ntx__part = node->batch; /* for the two ops that read the batch */
    return c;
}

/* The forward pass. The last node has each token's cross-entropy, and their mean is the loss. */
static inline double ntx__forward(const ntx__plain_node *tape, int count) {
    for (int n = 0; n < count; n++) {
        const ntx_call c = ntx__call_of(&tape[n]);
        if (tape[n].op) tape[n].op->forward(&c);
    }

    const ntx_view losses = tape[count - 1].tensor;
    double sum = 0;
    for (int i = 0; i < losses.rows; i++) sum += losses.value[i];
    return sum / losses.rows;
}

/* The backward pass, from gradients that are all 0. It starts with the slope of that mean by each
   token's loss, which ntx__cross_entropy_backward receives as `share`.

   Every op that reads a node comes after it on the tape. So when the loop reaches a node, they have
   all added to its gradient, which is now whole and can be passed on. At the end, each parameter
   has its gradient. */
static inline void ntx__backward(const ntx__plain_node *tape, int count) {
    const ntx_view losses = tape[count - 1].tensor;
    for (int i = 0; i < losses.rows; i++) losses.grad[i] = 1 / (ntx_real)losses.rows;

    for (int n = count - 1; n >= 0; n--) {
        const ntx_call c = ntx__call_of(&tape[n]);
        if (tape[n].op) tape[n].op->backward(&c);
    }
}

/* These two functions define the passes, as ntx__linear defines the matrix product. Training calls
   ntx_forward and ntx_backward, which run the same ops to the same result, but reuse memory and
   share the work among threads. tests/unit/backpropagation.c runs both pairs, and compares them. */

/* ---- Recording ----
   The calls in this table compute nothing. Each appends a node to the tape, and returns a handle to
   it, an ntx_tensor. They run once, when a model is created, and the tape then serves for every
   batch. Each op is built like RMSNorm's, around these loops:

       This call records          forward, on each row     backward
       ntx_lookup(E, NTX_TOKENS)  ntx__embedding           ntx__embedding_backward
       ntx_product(x, W)          ntx__linear              ntx__linear_backward
       ntx_add(x, y)              ntx__add                 ntx__axpy, for each input
       ntx_scale(x, a)            ntx__scale               ntx__axpy
       ntx_mul(x, y)              ntx__multiply            ntx__multiply_backward
       ntx_lerp(x, y, t)          ntx__lerp                ntx__lerp_backward
       ntx_activate(x, "swish")   ntx__swish               ntx__swish_backward
       ntx_abs(x)                 ntx__abs                 ntx__abs_backward
       ntx_unit(x)                ntx__unit                ntx__unit_backward
       ntx_rope(b, x, size)       ntx__rope                ntx__rope_backward
       ntx_attend(b, qkv)         ntx__attend, by head     ntx__attend_backward
       ntx_apply(op, args)        op->forward              op->backward

   NTX_TOKENS stands for the batch's tokens. In ntx_add, ntx_mul and ntx_lerp, a tensor of one row,
   such as a learned vector, serves every token, and a single number serves every channel too.

   These calls make parameters, or give another view of a node:

       ntx_matrix(b, name, out, in)  a learned matrix, drawn from a normal distribution whose
                                     standard deviation is the setting init_std, 0.02
       ntx_vector(b, name, n, init)  a learned vector, all of whose entries start at init
       ntx_gain(b, name, x, ...)     a learned vector as wide as x; see ntx__ngpt_scale
       ntx_constant(b, name, rows, cols, NULL)     a matrix of ones that is not learned
       ntx_reshape(x, n)             the same numbers in rows of n, such as one row for each head
       ntx_watch(b, name, x)         x itself, which can then be inspected by that name

   The block b says where in the model we are. It has the settings, b->config, the stream's width,
   b->width, and a scope such as "blocks.0.mlp", which begins the name of each parameter. ntx_scope
   goes one name deeper, and a name that begins with "/" leaves the scope out. Asking for a name
   again gives the same parameter. */

/* ==== [transformer] ==============================================================================
   The model from tokens to logits, as calls that record it. So nothing from here on needs a
   backward pass of its own. ntx_create calls ntx__transformer, and then appends the last op, which
   runs ntx__cross_entropy on each token's logits.

   The Transformer leaves it to a placement, such as Pre-LN, to say where the norms go. It calls the
   placement's `residual` function for each sublayer, and reads from its `norm_at` flags whether the
   embedding and the last state get a norm. */

/* Bookkeeping, which changes no number. It marks places on the tape, so that they can be inspected.
 */
static void ntx__enter(ntx_block *b, const char *name, ntx_tensor stream);
static ntx_tensor ntx__leave(ntx_block *b, ntx_tensor stream);
static ntx_tensor ntx__leave_sublayer(ntx_block *b, const ntx_block *inner, ntx_tensor stream);
static ntx_tensor ntx__note_branch(ntx_block *b, ntx_tensor y);
static ntx_tensor ntx__mistake(ntx_model *m, const char *format, ...); /* fails ntx_create */

/* The methods of Part II enter here. With the default settings, each of these returns x... */
static ntx_tensor ntx__vary_embedding(ntx_block *b, ntx_tensor x);
static ntx_tensor ntx__qk_norm(ntx_block *b, const char *name, ntx_tensor x);
static ntx_tensor ntx__cap_logits(ntx_block *b, ntx_tensor x);

/* ...and these are not called. */
static ntx_tensor ntx__other_hidden_layer(ntx_block *b, ntx_tensor x);
static ntx_tensor ntx__zero_centred_gain(ntx_block *b, int size);

static int ntx__is(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* ---- The whole model ---- */

static ntx_tensor ntx__transformer(ntx_block *b) {
    ntx_tensor x = ntx_embed(b, NTX_TOKENS);
    x = ntx_layers(b, x);
    x = ntx_final(b, x);
    return ntx_head(b, x);
}

/* Each layer is two sublayers: attention, and then the MLP. An architecture of your own, `arch`,
   may bring other branches; the default one brings none. */
ntx_tensor ntx_layers(ntx_block *b, ntx_tensor x) {
    const ntx_arch *arch = ntx_find_arch(b->config->catalog, b->config->arch);
    for (b->layer = 0; b->layer < b->config->layers; b->layer++) {
        x = ntx_sublayer(b, "attn", x, arch->attention ? arch->attention : ntx_self_attention);
        x = ntx_sublayer(b, "mlp", x, arch->mlp ? arch->mlp : ntx_mlp);
    }
    return x;
}

/* A sublayer is the placement's `residual` function, such as ntx__peri, with f as its branch F.
   Under the setting `share`, every layer asks for the names of layer 0, and so gets its
   parameters. */
ntx_tensor ntx_sublayer(ntx_block *b, const char *name, ntx_tensor x, ntx_function *f) {
    char place[128];
    char scope[128];
    snprintf(place, sizeof place, "blocks.%d.%s", b->layer, name);
    snprintf(scope, sizeof scope, "blocks.%d.%s", b->config->share ? 0 : b->layer, name);
    ntx_block inner = ntx_scope(b, scope);
    inner.is_mlp = ntx__is(name, "mlp");
    inner.ntx__branch = f;

    ntx__enter(b, place, x);
    x = b->placement->residual(&inner, x);
    return ntx__leave_sublayer(b, &inner, x);
}

/* F(x). Dropout is off by default, and ntx_dropout then returns its input. */
ntx_tensor ntx_branch(ntx_block *b, ntx_tensor x) {
    if (!b->ntx__branch || !x)
        return ntx__mistake(b->ntx__model, "ntx_branch needs a sublayer and a tensor");
    return ntx__note_branch(b, ntx_dropout(b, b->ntx__branch(b, x)));
}

/* A site is a named point inside the model, such as NTX_AT_Q, the queries. There a placement's
   `site` function may change the tensor. Of the main four, only nGPT has one. */
static ntx_tensor ntx__site(ntx_block *b, int site, ntx_tensor x) {
    if (b->placement->site) x = b->placement->site(b, site, x);
    return x ? x : ntx__mistake(b->ntx__model, "the tensor at site %d is NULL", site);
}

/* ---- N(x) ---- */

/* A norm's gain: a learned number for each channel of x, which starts at 1 */
static ntx_tensor ntx__gain_for(ntx_block *b, ntx_tensor x) {
    if (b->config->zero_centred) return ntx__zero_centred_gain(b, ntx_cols(x));
    return ntx_vector(b, "gain", ntx_cols(x), 1);
}

/* What either norm's op is recorded with */
static ntx_args ntx__norm_args(ntx_block *b, ntx_tensor x) {
    ntx_args args = {{NULL}};
    args.in[0] = x;
    args.in[1] = ntx__gain_for(b, x);
    args.number[0] = b->config->eps;
    args.saved = 1;     /* one number for each row, r */
    args.by_tokens = 1; /* no token's result depends on another's */
    return args;
}

static ntx_tensor ntx__record_rms(ntx_block *b, ntx_tensor x) {
    return ntx_apply(&ntx__rms_op, ntx__norm_args(b, x));
}

static ntx_tensor ntx__record_layer(ntx_block *b, ntx_tensor x) {
    return ntx_apply(&ntx__layer_op, ntx__norm_args(b, x));
}

/* The choices for the setting `norm`. The fields are name, apply, squashes, equation and paper.
   `apply` records the norm, and `squashes` is for those of Part II that do not rescale. */
static const ntx_normalizer ntx__norms[] = {
    {"rms", ntx__record_rms, 0, "g * x / sqrt(mean(x^2) + eps)", "Zhang and Sennrich 2019"},
    {"layer", ntx__record_layer, 0, "g * (x - mean(x)) / sqrt(var(x) + eps)", "Ba et al. 2016"},
};

/* N(x). ntx_find_norm looks the setting up in that table, and among any norms of your own, which
   are the `catalog`. By default it is "rms". So this calls ntx__record_rms, which puts ntx__rms_op
   on the tape, whose forward pass calls ntx__rmsnorm on each row. */
ntx_tensor ntx_norm(ntx_block *b, const char *name, ntx_tensor x) {
    ntx_block inner = ntx_scope(b, name);
    const ntx_normalizer *norm = ntx_find_norm(b->config->catalog, b->config->norm);
    ntx_tensor y = x && norm && norm->apply ? norm->apply(&inner, x) : NULL;
    if (!y) return ntx__mistake(b->ntx__model, "the norm %s took or gave NULL", inner.ntx__scope);
    return b->config->bias ? ntx_add(y, ntx_vector(&inner, "bias", ntx_cols(x), 0)) : y;
}

/* ---- The embedding ---- */

/* E, [vocab, width]. Unless an architecture has brought its own table, and with the default
   settings, this is ntx_matrix(b, "/embed", vocab, width). */
static ntx_tensor ntx__embedding_table(ntx_block *b) {
    return b->table ? b->table : ntx_embedding_table(b, "/embed");
}

ntx_tensor ntx_embed(ntx_block *b, int sequence) {
    ntx__enter(b, "embed", NULL);
    ntx_tensor x = ntx_lookup(ntx__embedding_table(b), sequence);
    x = ntx__vary_embedding(b, x);
    if (b->placement->norm_at & NTX_EMBEDDING) x = ntx_norm(b, "embed.norm", x);
    return ntx__leave(b, ntx__site(b, NTX_AT_EMBEDDING, x));
}

/* ---- Linear layers ---- */

/* Makes a matrix W of this name, and records x W^T, with `size` outputs. An architecture may
   bring a function to do that instead. By default ntx_weight is ntx_matrix, and there is no bias.
 */
ntx_tensor ntx_linear(ntx_block *b, const char *name, ntx_tensor x, int size) {
    if (b->linear) return b->linear(b, name, x, size);
    ntx_tensor y = ntx_product(x, ntx_weight(b, name, size, ntx_cols(x)));
    if (!b->config->bias) return y;
    ntx_block inner = ntx_scope(b, name);
    return ntx_add(y, ntx_vector(&inner, "bias", size, 0));
}

/* ---- The attention branch ---- */

ntx_tensor ntx_self_attention(ntx_block *b, ntx_tensor x) {
    const ntx_attention qkv = ntx_project(b, x);
    ntx_tensor heads = ntx_attend(b, qkv);
    return ntx_join(b, heads);
}

int ntx_head_size(const ntx_config *config) {
    return config->head_size ? config->head_size : config->width / config->heads;
}

/* Makes the queries, keys and values. Each is a linear layer on x, and q and k then get RoPE.

   Other models may have fewer heads for k and v, take those from an encoder's result (`memory`), or
   add a bias by distance in place of RoPE. The notes on the right say what holds by default. */
ntx_attention ntx_project(ntx_block *b, ntx_tensor x) {
    const ntx_config *c = b->config;
    const int size = ntx_head_size(c);                         /* width / heads */
    const int kv_heads = c->kv_heads ? c->kv_heads : c->heads; /* heads */
    const int rotates = ntx__is(c->pos, "rope") && !b->memory; /* 1 */
    ntx_tensor source = b->memory ? b->memory : x;             /* x */
    ntx_attention a = {NULL};

    a.q = ntx_linear(b, "q", x, c->heads * size);
    a.q = ntx__site(b, NTX_AT_Q, ntx__qk_norm(b, "q_norm", a.q));
    if (rotates) a.q = ntx_rope(b, a.q, size);
    a.q = ntx__site(b, NTX_AT_ROTATED_Q, a.q);

    a.k = ntx_linear(b, "k", source, kv_heads * size);
    a.k = ntx__site(b, NTX_AT_K, ntx__qk_norm(b, "k_norm", a.k));
    if (rotates) a.k = ntx_rope(b, a.k, size);
    a.k = ntx__site(b, NTX_AT_ROTATED_K, a.k);

    a.v = ntx_linear(b, "v", source, kv_heads * size);
    a.v = ntx__site(b, NTX_AT_V, a.v);

    a.scale = 1 / sqrt(size);
    a.by_distance = ntx_position_bias(b); /* NULL */
    return a;
}

/* The output projection, from the heads side by side back to the stream */
ntx_tensor ntx_join(ntx_block *b, ntx_tensor heads) {
    return ntx_linear(b, "o", ntx__site(b, NTX_AT_HEADS, heads), b->width);
}

/* ---- The MLP branch ---- */

/* SwiGLU (Shazeer 2020), the default:  swish(gate x) * up x,  with `ff` channels */
static ntx_tensor ntx__swiglu(ntx_block *b, ntx_tensor x) {
    ntx_tensor up = ntx__site(b, NTX_AT_UP, ntx_linear(b, "up", x, b->config->ff));
    ntx_tensor gate = ntx__site(b, NTX_AT_GATE, ntx_linear(b, "gate", x, b->config->ff));
    return ntx_mul(ntx_activate(gate, "swish"), up);
}

ntx_tensor ntx_mlp(ntx_block *b, ntx_tensor x) {
    const int is_swiglu = ntx__is(b->config->act, "swiglu");
    ntx_tensor hidden = is_swiglu ? ntx__swiglu(b, x) : ntx__other_hidden_layer(b, x);
    return ntx_linear(b, "down", ntx__site(b, NTX_AT_HIDDEN, hidden), b->width);
}

/* ---- The end ---- */

ntx_tensor ntx_final(ntx_block *b, ntx_tensor x) {
    ntx__enter(b, "final", x);
    x = ntx__site(b, NTX_AT_FINAL, x);
    if (b->placement->norm_at & NTX_FINAL) x = ntx_norm(b, "final", x);
    return ntx__leave(b, x);
}

/* The logits, [tokens, vocab], which go to ntx__cross_entropy. The head has a matrix of its own,
   unless the setting `tie` makes it reuse the embedding's. */
ntx_tensor ntx_head(ntx_block *b, ntx_tensor x) {
    const ntx_config *c = b->config;
    ntx_tensor W = c->tie ? ntx__embedding_table(b) : ntx_matrix(b, "head", c->vocab, ntx_cols(x));
    ntx_tensor logits = ntx__site(b, NTX_AT_LOGITS, ntx_product(x, W));
    return ntx__cap_logits(b, logits);
}

/* ==== [placements] ===============================================================================
   A placement says how one sublayer changes the stream. All of them use the public API alone, so
   you can copy one and change it. The table at the end of the section gives each its name, and
   attaches nGPT's further functions, which we call hooks. */

/* Post-LN (Vaswani et al. 2017):  x <- N(x + F(x))
   The stream keeps its size, but the gradient passes through every norm on its way down. */
static ntx_tensor ntx__post(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, x);
    return ntx_norm(b, "sum", ntx_add(x, update));
}

/* Pre-LN (Xiong et al. 2020):  x <- x + F(N(x))
   The gradient has a clear path, but nothing bounds what F adds, so the stream can grow. */
static ntx_tensor ntx__pre(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, ntx_norm(b, "in", x));
    return ntx_add(x, update);
}

/* Peri-LN (Kim et al. 2025):  x <- x + N(F(N(x)))
   However large F's weights grow, the size of each update depends only on the second norm's gain.
   Peri-LN's entry in the table also asks for a norm on the embedding. */
static ntx_tensor ntx__peri(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, ntx_norm(b, "in", x));
    return ntx_add(x, ntx_norm(b, "out", update));
}

/* ---- nGPT (Loshchilov et al. 2024) ----
   Every state has length 1, as has each row or column of a matrix that meets it, and there is no
   other norm. The state starts on the sphere because the embedding's rows are kept there. It trains
   with no weight decay and no warm-up. */

/* One of its learned scales (section 2.5), such as alpha. ntx_gain makes a parameter, a vector as
   wide as `like`, that starts at `stored`. What the model then uses is

       parameter * init / stored

   which starts at s.init. Adam's steps have the same size whatever the gradient's, so this moves
   init / stored times as fast as the parameter. That is how the paper gives each scale a learning
   rate of its own. For s_qk at d = 128 it is 1 / (1 / sqrt(128)), or 11 times the usual rate.

   The three `if`s serve the paper's ablations, and are off by default. */
static ntx_tensor ntx__ngpt_scale(ntx_block *b, const char *name, ntx_tensor like, ntx_scaling s,
                                  double stored) {
    ntx_tensor one = ntx_constant(b, "/one", 1, 1, NULL);
    if (strcmp(s.form, "fixed") == 0) return ntx_scale(one, s.init);
    if (strcmp(s.form, "scalar") == 0) like = one;
    if (s.scale > 0) stored = s.scale; /* the paper's name for `stored` is "scale" */
    return ntx_gain(b, name, like, s.init, stored);
}

/* Eq. 10-11:  h <- U(h + |alpha| * (U(F(h)) - h))
   Each sublayer proposes a point on the unit sphere, and alpha, the eigen learning rates, which
   start at 0.05, say how far h moves towards it. NVIDIA's code normalizes the incoming h once more;
   the paper does not.

   Backwards, the tape runs ntx__unit_backward, ntx__lerp_backward and ntx__unit_backward. With
   t = |alpha|, f = F(h), the target u = U(f), m = h + t * (u - h) and the result y = U(m):

       dm = (dy - (dy . y) y) / |m|          dh = (1 - t) * dm, and what F sends back
       du = t * dm                           dt = (u - h) * dm
       df = (du - (du . u) u) / |f| */
static ntx_tensor ntx__ngpt(ntx_block *b, ntx_tensor h) {
    ntx_tensor rates = ntx__ngpt_scale(b, "alpha", h, b->config->alpha, 1 / sqrt(b->width));
    ntx_tensor alpha = ntx_watch(b, "alpha", ntx_abs(rates));
    ntx_tensor target = ntx_unit(ntx_branch(b, h));
    if (b->config->slerp) return ntx_unit(ntx_slerp(h, target, alpha)); /* eq. 6, an ablation */
    return ntx_unit(ntx_lerp(h, target, alpha));
}

/* Eq. 15-16:  q <- U(q) * s_qk  in each head, and likewise k, with the same s_qk
   Unit vectors have q . k of about 1 / sqrt(size), so nGPT multiplies the scores by sqrt(size).
   But ntx_project divides them by sqrt(size), for every placement. So we give q a factor of `size`,
   which leaves size / sqrt(size) = sqrt(size).

   Keys with fewer heads than the queries get a scale of their own. raw_qk is an ablation. */
static ntx_tensor ntx__ngpt_qk(ntx_block *b, ntx_tensor x, int is_query) {
    const ntx_config *c = b->config;
    const int size = ntx_head_size(c);
    const int cols = ntx_cols(x);
    const char *name = cols == size * c->heads ? "s_qk" : "s_k";
    ntx_tensor s_qk = ntx__ngpt_scale(b, name, x, c->s_qk, 1 / sqrt(c->width));
    if (!c->raw_qk) x = ntx_reshape(ntx_unit(ntx_reshape(x, size)), cols);
    return ntx_mul(x, is_query ? ntx_scale(s_qk, size) : s_qk);
}

/* A unit row times the unit h is a cosine: at most 1, and typically 1 / sqrt(d). That is too small
   for a softmax to be sharp or an activation to bend, so q, k, up, gate and the logits get scales,
   which all start at 1. Only the gate needs sqrt(d) besides: U would undo a factor on up. */
static ntx_tensor ntx__ngpt_site(ntx_block *b, int site, ntx_tensor x) {
    const ntx_config *c = b->config;
    const double root_d = sqrt(c->width);
    switch (site) {
    case NTX_AT_ROTATED_Q:
    case NTX_AT_ROTATED_K:
        return ntx__ngpt_qk(b, x, site == NTX_AT_ROTATED_Q);
    case NTX_AT_UP: /* eq. 20:  up * s_u */
        return ntx_mul(x, ntx__ngpt_scale(b, "s_u", x, c->s_uv, 1));
    case NTX_AT_GATE: /* eq. 21:  gate * s_v sqrt(d) */
        return ntx_mul(x, ntx_scale(ntx__ngpt_scale(b, "s_v", x, c->s_uv, 1), root_d));
    case NTX_AT_LOGITS: /* eq. 3:  z * s_z */
        return ntx_mul(x, ntx__ngpt_scale(b, "head.s_z", x, c->s_z, 1 / root_d));
    default:
        return x;
    }
}

/* Section 2.6: at the start and after each step, every weight vector that lives in the stream's
   space returns to length 1. Those are the columns of a matrix that writes to the stream, and the
   rows of one that reads it or embeds a token.

   A parameter, ntx_param, has a `value`, a `grad` and a `role`. The matrix "blocks.0.attn.o.weight"
   has the role "o", and a vector has the role "". ntx_has_role asks if it is any of those listed.
   The role t5 is Part II's table of position biases, which is left alone. */
static void ntx__ngpt_constrain(const ntx_param *p) {
    const int is_matrix = p->role[0] != 0;
    if (!is_matrix || ntx_has_role(p, "t5")) return;
    const int by_columns = ntx_has_role(p, "o down");
    ntx_normalize(p, by_columns); /* ntx__unit_columns, or else ntx__unit_rows */
}

/* The standard deviation of every new matrix, as in the paper. It hardly matters, because
   ntx__ngpt_constrain then sets the lengths. */
static double ntx__ngpt_init(const ntx_config *c, const ntx_param *p) {
    (void)p;
    return 1 / sqrt(c->width);
}

/* ---- The table ----
   The setting `placement` chooses one of these. The Transformer finds it as b->placement.
   examples/manual/placements.md describes the sweep behind the learning rates. */

/* Says why settings such as a bias cannot work on the sphere; [other-placements] lists them. */
static const char *ntx__ngpt_refuse(const ntx_config *c);

static const ntx_placement ntx__placements[] = {
    {
        "post",                /* name */
        ntx__post,             /* residual: ntx_sublayer calls it */
        0,                     /* norm_at: no norm on the embedding, and none at the end */
        "lr=0.004",            /* defaults */
        "N(x + F(x))",         /* equation */
        "Vaswani et al. 2017", /* paper */
    },
    {
        "pre",
        ntx__pre,
        NTX_FINAL, /* a norm before the head */
        "lr=0.002",
        "x + F(N(x))",
        "Xiong et al. 2020",
    },
    {
        "peri",
        ntx__peri,
        NTX_EMBEDDING | NTX_FINAL, /* a norm on the embedding, and one before the head */
        "lr=0.001",
        "x + N(F(N(x))), and N on the embedding",
        "Kim et al. 2025",
    },
    {
        "ngpt",
        ntx__ngpt,
        NTX_NO_NORMS | NTX_ON_SPHERE, /* these keep Part II's methods off the embedding */
        "lr=0.006 warmup=0 weight_decay=0",
        "U(x + a * (U(F(x)) - x)), U(v) = v / |v|",
        "Loshchilov et al. 2024",

        /* The hook `site`, which ntx__site calls while the model is recorded */
        ntx__ngpt_site,
        /* The hook `init_std`, which ntx_create calls for each matrix that it draws */
        ntx__ngpt_init,
        /* The hook `constrain`, called by ntx_create, and in each step by ntx__update_parameter */
        ntx__ngpt_constrain,
        /* The hook `refuse`, which ntx_create calls before anything else */
        ntx__ngpt_refuse,
    },
};

/* ==== [training] =================================================================================
   One step, from a batch to new weights. ntx_train takes it on a text, and ntx_train_with on
   batches of your own. Both call ntx__training_step. */

/* ---- What Part III provides ---- */

/* 1, unless a step's batches differ in their number of targets */
static double ntx__batch_weight(const ntx_model *model);

/* The root of the sum of ntx__sum_of_squares over all parameters' gradients */
static double ntx__gradient_length(ntx_model *model);

/* Calls ntx__update_parameter for each parameter, and then sets its gradient to 0. */
static void ntx__update_each_parameter(ntx_model *model, double lr, double factor);

/* ---- The step ---- */

/* A batch of ntx_train is `batch` windows from random places in the text. In each, the target of a
   token is the one that follows it. */
static void ntx__read_window(int32_t *tokens, int32_t *targets, const int32_t *text, int time) {
    for (int t = 0; t < time; t++) {
        tokens[t] = text[t];
        targets[t] = text[t + 1];
    }
}

/* A step is usually one batch. Under the setting `accumulate` it is several, whose gradients add
   up, so that a large batch need not fit in memory. `stats` gets the loss. */
static int ntx__training_step(ntx_model *model, ntx_next_batch *next, void *user, ntx_stats *stats,
                              ntx_error *err) {
    const ntx_info info = ntx_about(model); /* its lr is this step's, from ntx__warmup_cosine */
    const int training = 1;                 /* so that a backward pass may follow */
    double batches = 0;

    for (int round = 0; round < info.config->accumulate; round++) {
        const ntx_batch batch = next(user, round); /* ntx__read_window, for each sequence */
        ntx_stats part = {0};
        if (!ntx_forward(model, &batch, training, &part, err)) return 0; /* see ntx__forward */
        if (!ntx_backward(model, err)) return 0;                         /* see ntx__backward */

        const double weight = ntx__batch_weight(model);
        stats->loss += weight * part.loss;
        stats->extra += weight * part.extra; /* further losses, which these models do not have */
        batches += weight;
    }
    if (batches > 0) {
        stats->loss /= batches;
        stats->extra /= batches;
    }

    /* This calls ntx__update_weights. The model has counted `batches` too, in ntx_backward. */
    return ntx_update(model, info.lr, stats, err);
}

/* Each gradient is now a sum over `batches` batches. One factor takes their mean and clips it.
   Returns the mean gradient's length, before clipping. */
static double ntx__update_weights(ntx_model *model, double lr, double clip, double batches) {
    const double length = ntx__gradient_length(model) / batches;
    const double factor = ntx__clip_factor(length, clip) / batches;
    ntx__update_each_parameter(model, lr, factor);
    return length;
}

/* `step` has the learning rate, and this parameter's weight decay and state. */
static void ntx__update_parameter(const ntx_param *p, ntx_real factor, const ntx_step *step,
                                  const ntx_optimizer *optimizer, const ntx_placement *placement) {
    if (factor != 1) ntx__scale(p->grad, factor, p->grad, p->rows * p->cols);
    optimizer->update(p, step);                        /* by default, ntx__adamw_update */
    if (placement->constrain) placement->constrain(p); /* for nGPT, ntx__ngpt_constrain */
}

static ntx__adam ntx__adam_for(const ntx_step *step) {
    const ntx_config *c = step->config;
    const ntx__adam a = {step->t, step->lr, step->weight_decay, c->beta1, c->beta2, c->adam_eps};
    return a;
}

static void ntx__adamw_update(const ntx_param *p, const ntx_step *step) {
    ntx_real *m = step->state[0];
    ntx_real *v = step->state[1];
    ntx__adamw(p->value, m, v, p->grad, p->rows * p->cols, ntx__adam_for(step));
}

/* This gives each parameter its step->weight_decay, when the model is created. Every matrix has the
   setting's, 0.1 by default, the embedding and the head included. Gains and scales have none. */
static double ntx__usual_decay(const ntx_config *c, const ntx_param *p) {
    const int is_matrix = p->role[0] != 0;
    return is_matrix ? c->weight_decay : 0;
}

/* That is the whole of it. examples/09_transformer_by_hand.c and 10_ngpt_by_hand.c write the same
   models out with no tape, as one function that calls the loops forwards and one backwards. */

/* #################################################################################################
   PART II: OTHER METHODS

   A catalogue of all else that a setting can choose: what the four papers compare with, their
   ablations, and later work. Each entry stands alone, and uses Part I's notation.
   ############################################################################################## */

/* ==== [other-norms] ==============================================================================
   Each entry has its loops, the op that calls them, and the function that records the op. To add a
   norm, write those here and give it a row in the table at the end of the section. */

/* A constant row of ones, from Part III */
static ntx_tensor ntx__ones(ntx_model *m, int cols);

/* ---- pRMSNorm ---- */

/* pRMSNorm (section 5 of the RMSNorm paper) estimates r from the first k entries, and scales all n.
 */
static ntx_real ntx__prmsnorm(ntx_real *y, const ntx_real *x, const ntx_real *g, int n, int k,
                              double eps) {
    double squares = 0;
    for (int i = 0; i < k; i++) squares += x[i] * x[i];
    const ntx_real r = (ntx_real)(1 / sqrt(squares / k + eps));
    for (int i = 0; i < n; i++) y[i] = g[i] * x[i] * r;
    return r;
}

/* Every y_i still depends on r, but only those k entries move it. They alone get the second term,
   r^3 (u . x) x / k, which can be large when k is small. */
static void ntx__prmsnorm_backward(ntx_real *dx, ntx_real *dg, const ntx_real *dy,
                                   const ntx_real *x, const ntx_real *g, ntx_real r, int n, int k) {
    double u_dot_x = 0;
    for (int i = 0; i < n; i++) u_dot_x += g[i] * dy[i] * x[i];
    const ntx_real along = (ntx_real)(u_dot_x * r * r * r / k);
    for (int i = 0; i < n; i++) {
        dx[i] += r * g[i] * dy[i];
        dg[i] += r * x[i] * dy[i];
    }
    for (int i = 0; i < k; i++) dx[i] -= along * x[i];
}

static void ntx__prms_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    const int k = (int)c->number[1];
    for (int i = 0; i < y.rows; i++)
        c->saved[i] = ntx__prmsnorm(ntx__row(y, i), ntx__row(x, i), g.value, y.cols, k, eps);
}

static void ntx__prms_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view y = c->out;
    const int k = (int)c->number[1];
    for (int i = 0; i < y.rows; i++)
        ntx__prmsnorm_backward(ntx__grad_row(x, i), g.grad, ntx__grad_row(y, i), ntx__row(x, i),
                               g.value, c->saved[i], y.cols, k);
}

static const ntx_op ntx__prms_op = {"prms", ntx__prms_op_forward, ntx__prms_op_backward};

/* k = ceil(n p), as in the paper; the authors' code rounds down, which can give 0. The margin
   absorbs the rounding of p. */
static ntx_tensor ntx__record_prms(ntx_block *b, ntx_tensor x) {
    ntx_args args = ntx__norm_args(b, x);
    args.number[1] = fmax(1, ceil(ntx_cols(x) * b->config->partial - 1e-4));
    return ntx_apply(&ntx__prms_op, args);
}

/* ---- L2-Norm and ScaleNorm ---- */

/* The RMSNorm paper's L2-Norm:  y = g * U(x),  with a vector g from 1 */
static ntx_tensor ntx__record_l2(ntx_block *b, ntx_tensor x) {
    ntx_tensor gain = ntx__gain_for(b, x);
    return ntx_mul(ntx_unit(x), gain);
}

/* ScaleNorm (Nguyen and Salazar 2019):  y = g U(x),  with one number g from sqrt(n) */
static ntx_tensor ntx__record_scalenorm(ntx_block *b, ntx_tensor x) {
    ntx_tensor gain = ntx_vector(b, "gain", 1, sqrt(ntx_cols(x)));
    return ntx_mul(ntx_unit(x), gain);
}

/* ---- DyT ---- */

/* Dynamic Tanh (Zhu et al. 2025) takes no statistics at all. With a learned number a:

       y = g * tanh(a x) */
static void ntx__dyt(ntx_real *y, const ntx_real *x, const ntx_real *g, ntx_real a, int n) {
    for (int i = 0; i < n; i++) y[i] = g[i] * (ntx_real)tanh(a * x[i]);
}

/* With u = g * dy * (1 - tanh^2):   dx = a u,   da = u . x,   dg = tanh(a x) * dy */
static void ntx__dyt_backward(ntx_real *dx, ntx_real *dg, ntx_real *da, const ntx_real *dy,
                              const ntx_real *x, const ntx_real *g, ntx_real a, int n) {
    for (int i = 0; i < n; i++) {
        const ntx_real t = (ntx_real)tanh(a * x[i]);
        const ntx_real u = g[i] * dy[i] * (1 - t * t);
        dx[i] += a * u;
        *da += u * x[i];
        dg[i] += t * dy[i];
    }
}

static const ntx_setting ntx__slope_settings[] = {
    {"slope", 1, 0, 1e6, "dyt, derf: where the slope a starts"},
    {NULL},
};

static void ntx__dyt_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view a = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__dyt(ntx__row(y, i), ntx__row(x, i), g.value, *a.value, y.cols);
}

static void ntx__dyt_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view a = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__dyt_backward(ntx__grad_row(x, i), g.grad, a.grad, ntx__grad_row(y, i), ntx__row(x, i),
                          g.value, *a.value, y.cols);
}

static const ntx_op ntx__dyt_op = {"dyt", ntx__dyt_op_forward, ntx__dyt_op_backward};

static ntx_tensor ntx__record_dyt(ntx_block *b, ntx_tensor x) {
    ntx_tensor slope = ntx_vector(b, "slope", 1, ntx_value(b->config, "slope"));
    ntx_args args = {{x, ntx__gain_for(b, x), slope}};
    args.by_tokens = 1;
    return ntx_apply(&ntx__dyt_op, args);
}

/* ---- Derf ---- */

/* Derf (Chen et al. 2025) has erf in place of tanh, and a learned shift s:

       y = g * erf(a x + s) */
static void ntx__derf(ntx_real *y, const ntx_real *x, const ntx_real *g, ntx_real a, ntx_real s,
                      int n) {
    for (int i = 0; i < n; i++) y[i] = g[i] * (ntx_real)erf(a * x[i] + s);
}

/* With z = a x + s and u = g * dy * 2 e^(-z^2) / sqrt(pi):

       dx = a u,   da = u . x,   ds = sum(u),   dg = erf(z) * dy */
static void ntx__derf_backward(ntx_real *dx, ntx_real *dg, ntx_real *da, ntx_real *ds,
                               const ntx_real *dy, const ntx_real *x, const ntx_real *g, ntx_real a,
                               ntx_real s, int n) {
    const double two_over_root_pi = 1.1283791670955126;
    for (int i = 0; i < n; i++) {
        const double z = a * x[i] + s;
        const ntx_real u = g[i] * dy[i] * (ntx_real)(two_over_root_pi * exp(-z * z));
        dx[i] += a * u;
        *da += u * x[i];
        *ds += u;
        dg[i] += (ntx_real)erf(z) * dy[i];
    }
}

static void ntx__derf_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view a = c->in[2];
    const ntx_view s = c->in[3];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__derf(ntx__row(y, i), ntx__row(x, i), g.value, *a.value, *s.value, y.cols);
}

static void ntx__derf_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view a = c->in[2];
    const ntx_view s = c->in[3];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__derf_backward(ntx__grad_row(x, i), g.grad, a.grad, s.grad, ntx__grad_row(y, i),
                           ntx__row(x, i), g.value, *a.value, *s.value, y.cols);
}

static const ntx_op ntx__derf_op = {"derf", ntx__derf_op_forward, ntx__derf_op_backward};

static ntx_tensor ntx__record_derf(ntx_block *b, ntx_tensor x) {
    ntx_tensor slope = ntx_vector(b, "slope", 1, ntx_value(b->config, "slope"));
    ntx_tensor shift = ntx_vector(b, "shift", 1, 0);
    ntx_args args = {{x, ntx__gain_for(b, x), slope, shift}};
    args.by_tokens = 1;
    return ntx_apply(&ntx__derf_op, args);
}

/* ---- BatchNorm ---- */

/* BatchNorm (Ioffe and Szegedy 2015) is LayerNorm down each column of x, [rows, n], where the rows
   are all tokens of the batch. So in training a token's output depends on later tokens. A row's
   `share` in the statistics is 1 / rows, or 0 if it is padding. */
static void ntx__batch_statistics(ntx_real *mean, ntx_real *variance, const ntx_real *x,
                                  const ntx_real *share, int rows, int n) {
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int row = 0; row < rows; row++) sum += share[row] * x[row * n + i];
        mean[i] = (ntx_real)sum;

        double squares = 0;
        for (int row = 0; row < rows; row++) {
            const ntx_real z = x[row * n + i] - mean[i];
            squares += share[row] * z * z;
        }
        variance[i] = (ntx_real)squares;
    }
}

/*     y = (x - mean) / sqrt(variance + eps),   and then the gain

   Evaluation and sampling use running means of the statistics, with PyTorch's momentum of 0.1. */
static void ntx__batchnorm(ntx_real *y, const ntx_real *x, const ntx_real *mean,
                           const ntx_real *variance, int rows, int n, double eps) {
    for (int i = 0; i < n; i++) {
        const ntx_real r = (ntx_real)(1 / sqrt(variance[i] + eps));
        for (int row = 0; row < rows; row++) y[row * n + i] = (x[row * n + i] - mean[i]) * r;
    }
}

/* As for LayerNorm, with sums down the column:  dx = r (dy - share (sum(dy) + y sum(dy y))) */
static void ntx__batchnorm_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *y,
                                    const ntx_real *variance, const ntx_real *share, int rows,
                                    int n, double eps) {
    for (int i = 0; i < n; i++) {
        const double r = 1 / sqrt(variance[i] + eps);
        double dy_sum = 0;
        double dy_dot_y = 0;
        for (int row = 0; row < rows; row++) {
            dy_sum += dy[row * n + i];
            dy_dot_y += dy[row * n + i] * y[row * n + i];
        }
        for (int row = 0; row < rows; row++) {
            const int at = row * n + i;
            dx[at] += (ntx_real)(r * (dy[at] - share[row] * (dy_sum + y[at] * dy_dot_y)));
        }
    }
}

/* What an op with running statistics needs from Part III:

       ntx__running_statistic   a vector that is saved and not trained, for this use of the norm
       ntx__row_shares          writes each row's share, and returns how many are not padding
       ntx__is_learning         whether this pass is one of training, which may change the model
       ntx__model_of            the model that is running
       ntx__track               running <- (1 - rate) running + rate factor x */
static ntx_tensor ntx__running_statistic(ntx_block *b, const char *name, int size, double init);
static int ntx__row_shares(const ntx_call *c, ntx_real *share);
static int ntx__is_learning(const ntx_call *c);
static const ntx_model *ntx__model_of(const ntx_call *c);
static void ntx__track(ntx_view running, double rate, double factor, const ntx_real *x);

/* The statistics of a call's columns, in its scratch space */
typedef struct ntx__columns {
    ntx_real *mean;     /* [cols] */
    ntx_real *variance; /* [cols] */
    ntx_real *share;    /* [rows] */
    int count;          /* rows that are not padding */
} ntx__columns;

/* With room for the first two, and the others filled in */
static ntx__columns ntx__columns_of(const ntx_call *c) {
    ntx__columns s = {c->scratch, c->scratch + c->out.cols, c->scratch + 2 * c->out.cols};
    s.count = ntx__row_shares(c, s.share);
    return s;
}

/* Records such an op, and then the gain. */
static ntx_tensor ntx__column_norm(const ntx_op *op, ntx_block *b, ntx_args args) {
    args.number[0] = b->config->eps;
    args.scratch = 2 * ntx_cols(args.in[0]);
    args.row_scratch = 1;
    ntx_tensor y = ntx_apply(op, args);
    return ntx_mul(y, ntx__gain_for(b, y));
}

/* The statistics to normalize by: in training the batch's, and otherwise the running ones */
static ntx__columns ntx__batch_columns(const ntx_call *c) {
    if (c->training) return ntx__columns_of(c);
    const ntx__columns running = {c->in[1].value, c->in[2].value};
    return running;
}

static void ntx__track_batch(const ntx_call *c, ntx__columns s) {
    if (!ntx__is_learning(c)) return;
    const double unbiased = s.count / fmax(1, s.count - 1);
    ntx__track(c->in[1], 0.1, 1, s.mean);
    ntx__track(c->in[2], 0.1, unbiased, s.variance);
}

static void ntx__batch_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    const ntx__columns s = ntx__batch_columns(c);
    if (c->training) ntx__batch_statistics(s.mean, s.variance, x.value, s.share, y.rows, y.cols);
    ntx__batchnorm(y.value, x.value, s.mean, s.variance, y.rows, y.cols, eps);
    ntx__track_batch(c, s);
}

static void ntx__batch_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    const ntx__columns s = ntx__columns_of(c);
    ntx__batch_statistics(s.mean, s.variance, x.value, s.share, y.rows, y.cols);
    ntx__batchnorm_backward(x.grad, y.grad, y.value, s.variance, s.share, y.rows, y.cols, eps);
}

/* The 1 says that it mixes sequences. */
static const ntx_op ntx__batch_op = {"batch", ntx__batch_op_forward, ntx__batch_op_backward, 1};

static ntx_tensor ntx__record_batch(ntx_block *b, ntx_tensor x) {
    ntx_tensor mean = ntx__running_statistic(b, "mean", ntx_cols(x), 0);
    ntx_tensor variance = ntx__running_statistic(b, "var", ntx_cols(x), 1);
    const ntx_args args = {{x, mean, variance}};
    return ntx__column_norm(&ntx__batch_op, b, args);
}

/* ---- PowerNorm ---- */

/* PowerNorm (Shen et al. 2020) is BatchNorm with no mean, and with a statistic that lags, so that
   it does not see the future. Each head's share of a token is first divided by its own RMS. Then,
   with q the mean of x^2 down each column of [rows, n]:

       y = x / sqrt(psi + eps),   and then the gain          afterwards  psi <- 0.9 psi + 0.1 q

   During the warm-up, q itself stands in for psi. */
static void ntx__powernorm(ntx_real *y, ntx_real *q, const ntx_real *x, const ntx_real *psi,
                           const ntx_real *share, int warming_up, int rows, int n, double eps) {
    for (int i = 0; i < n; i++) {
        double squares = 0;
        for (int row = 0; row < rows; row++)
            squares += share[row] * x[row * n + i] * x[row * n + i];
        q[i] = (ntx_real)squares;

        const ntx_real r = (ntx_real)(1 / sqrt((warming_up ? q[i] : psi[i]) + eps));
        for (int row = 0; row < rows; row++) y[row * n + i] = x[row * n + i] * r;
    }
}

/* By design this is not the gradient, so finite differences disagree with it. As in the authors'
   code, a running nu stands in for BatchNorm's mean(dy y):

       u = dy - 0.1 nu y,   dx = u / sqrt(q + eps),   nu <- nu + mean(u y) */
static void ntx__powernorm_backward(ntx_real *dx, ntx_real *nu, const ntx_real *dy,
                                    const ntx_real *y, const ntx_real *q, const ntx_real *share,
                                    int rows, int n, double eps) {
    for (int i = 0; i < n; i++) {
        const double r = 1 / sqrt(q[i] + eps);
        double mean_uy = 0;
        for (int row = 0; row < rows; row++) {
            if (share[row] == 0) continue;
            const int at = row * n + i;
            const double u = dy[at] - 0.1 * nu[i] * y[at];
            dx[at] += (ntx_real)(r * u);
            mean_uy += share[row] * u * y[at];
        }
        nu[i] += (ntx_real)mean_uy;
    }
}

/* During the warm-up, psi also moves 1 / t of the way to q, which makes it their mean so far. */
static void ntx__power_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view psi = c->in[1];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    const ntx_info info = ntx_about(ntx__model_of(c));
    const int warming_up = c->training && info.step < info.config->warmup;
    const ntx__columns s = ntx__columns_of(c);
    ntx_real *q = s.variance;
    ntx__powernorm(y.value, q, x.value, psi.value, s.share, warming_up, y.rows, y.cols, eps);

    if (!ntx__is_learning(c)) return;
    if (info.step + 1 < info.config->warmup) ntx__track(psi, 1 / (info.step + 1.0), 1, q);
    ntx__track(psi, 0.1, 1, q);
}

/* The backward pass, given the columns' statistics, whose room it reuses for q and a copy of nu */
static void ntx__power_backward_from(const ntx_call *c, ntx__columns s) {
    const ntx_view x = c->in[0];
    const ntx_view running_nu = c->in[2];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    ntx_real *q = s.variance;
    ntx_real *nu = s.mean;
    for (int i = 0; i < y.cols; i++) {
        q[i] = s.variance[i] + s.mean[i] * s.mean[i];
        nu[i] = running_nu.value[i];
    }
    ntx__powernorm_backward(x.grad, nu, y.grad, y.value, q, s.share, y.rows, y.cols, eps);
    if (ntx__is_learning(c)) ntx__track(running_nu, 1, 1, nu);
}

static void ntx__power_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx__columns s = ntx__columns_of(c);
    ntx__batch_statistics(s.mean, s.variance, x.value, s.share, x.rows, x.cols);
    ntx__power_backward_from(c, s);
}

static const ntx_op ntx__power_op = {"power", ntx__power_op_forward, ntx__power_op_backward, 1};

/* A tensor that is not as wide as the stream is taken as one head. */
static ntx_tensor ntx__record_power(ntx_block *b, ntx_tensor x) {
    const int cols = ntx_cols(x);
    const int size = cols == b->width ? cols / b->config->heads : cols;
    ntx_args by_head = {{ntx_reshape(x, size), ntx__ones(b->ntx__model, size)}, {b->config->eps}};
    by_head.saved = 1;
    by_head.by_tokens = 1;
    ntx_tensor scaled = ntx_reshape(ntx_apply(&ntx__rms_op, by_head), cols);

    ntx_tensor psi = ntx__running_statistic(b, "psi", cols, 1);
    ntx_tensor nu = ntx__running_statistic(b, "nu", cols, 0);
    const ntx_args args = {{scaled, psi, nu}};
    return ntx__column_norm(&ntx__power_op, b, args);
}

/* ---- The table, which continues ntx__norms ---- */

static const ntx_normalizer ntx__other_norms[] = {
    {"prms", ntx__record_prms, 0, "rms, from the first ceil(n p) entries",
     "Zhang and Sennrich 2019"},
    {"l2", ntx__record_l2, 0, "g * x / |x|", "Zhang and Sennrich 2019"},
    {"scale", ntx__record_scalenorm, 0, "g x / |x|, g from sqrt(n)", "Nguyen and Salazar 2019"},
    {"dyt", ntx__record_dyt, 1, "g * tanh(a x)", "Zhu et al. 2025", ntx__slope_settings},
    {"derf", ntx__record_derf, 1, "g * erf(a x + s)", "Chen et al. 2025", ntx__slope_settings},
    {"batch", ntx__record_batch, 0, "layer, by channel over batch and time",
     "Ioffe and Szegedy 2015"},
    {"power", ntx__record_power, 0, "rms, by channel over earlier batches", "Shen et al. 2020"},
};

/* ==== [other-layers] =============================================================================
   Plain loops, as in [layers]. [ops] joins them to the tape. */

/* ---- The activations that Narang et al. compare with swish ---- */

/* ReLU:  max(0, x) */
static void ntx__relu(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] < 0 ? 0 : x[i];
}

static void ntx__relu_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] += x[i] > 0 ? dy[i] : 0;
}

/* The sigmoid:  s = 1 / (1 + e^-x),   s' = s (1 - s) */
static void ntx__sigmoid(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = (ntx_real)(1 / (1 + exp(-x[i])));
}

static void ntx__sigmoid_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) {
        const double s = 1 / (1 + exp(-x[i]));
        dx[i] += (ntx_real)(s * (1 - s)) * dy[i];
    }
}

/* GELU, in its tanh form:  x (1 + tanh(u / 2)) / 2,   u = sqrt(8 / pi) (x + 0.044715 x^3)
   That is x s(u), whose slope is s + x s (1 - s) u'. */
static void ntx__gelu(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) {
        const double u = 1.5957691216057308 * x[i] * (1 + 0.044715 * x[i] * x[i]);
        y[i] = (ntx_real)(x[i] / (1 + exp(-u)));
    }
}

static void ntx__gelu_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) {
        const double u = 1.5957691216057308 * x[i] * (1 + 0.044715 * x[i] * x[i]);
        const double u_slope = 1.5957691216057308 * (1 + 3 * 0.044715 * x[i] * x[i]);
        const double s = 1 / (1 + exp(-u));
        dx[i] += (ntx_real)(s + x[i] * s * (1 - s) * u_slope) * dy[i];
    }
}

/* ELU:  x above 0, and e^x - 1 below */
static void ntx__elu(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] > 0 ? x[i] : (ntx_real)expm1(x[i]);
}

static void ntx__elu_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] += (ntx_real)(x[i] > 0 ? 1 : exp(x[i])) * dy[i];
}

/* SELU:  ELU with a factor on each side, chosen so that mean 0 and variance 1 are kept */
static void ntx__selu(ntx_real *y, const ntx_real *x, int n) {
    const double above = 1.0507009873554805;
    const double below = 1.7580993408473766;
    for (int i = 0; i < n; i++) y[i] = (ntx_real)(x[i] > 0 ? above * x[i] : below * expm1(x[i]));
}

static void ntx__selu_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    const double above = 1.0507009873554805;
    const double below = 1.7580993408473766;
    for (int i = 0; i < n; i++) dx[i] += (ntx_real)(x[i] > 0 ? above : below * exp(x[i])) * dy[i];
}

/* Softplus:  ln(1 + e^x),   written so that it cannot overflow. Its slope is s(x). */
static void ntx__softplus(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = (ntx_real)(fmax(0, x[i]) + log1p(exp(-fabs(x[i]))));
}

static void ntx__softplus_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] += (ntx_real)(dy[i] / (1 + exp(-x[i])));
}

/* ---- Further functions for ntx_activate ---- */

/* tanh, whose slope is 1 - tanh^2 */
static void ntx__tanh(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = (ntx_real)tanh(x[i]);
}

static void ntx__tanh_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) {
        const double t = tanh(x[i]);
        dx[i] += (ntx_real)(1 - t * t) * dy[i];
    }
}

/* erf, whose slope is 2 e^(-x^2) / sqrt(pi) */
static void ntx__erf(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = (ntx_real)erf(x[i]);
}

static void ntx__erf_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] += (ntx_real)(1.1283791670955126 * exp(-x[i] * x[i])) * dy[i];
}

/* e^x, which is its own slope */
static void ntx__exp(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = (ntx_real)exp(x[i]);
}

static void ntx__exp_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] += (ntx_real)exp(x[i]) * dy[i];
}

/* 1 / x, whose slope is -1 / x^2 */
static void ntx__reciprocal(ntx_real *y, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = 1 / x[i];
}

static void ntx__reciprocal_backward(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) dx[i] -= dy[i] / x[i] / x[i];
}

/* ---- Positions ---- */

/* Vaswani et al. 2017 add waves to the embedding, at RoPE's angles: sines in the even channels, and
   cosines in the odd. */
static double ntx__sinusoid(int position, int channel, int width) {
    const double angle = ntx__angle(position, channel / 2, width);
    return channel % 2 ? cos(angle) : sin(angle);
}

/* T5 (Raffel et al. 2020) adds a learned number to each score: one for each head and each of 32
   buckets of distance. `ahead` is the key's position less the query's. Half of the buckets hold one
   distance each, and the rest widen up to 128. Attention that looks both ways has 16 buckets on
   each side. */
static int ntx__t5_bucket(int ahead, int both_ways) {
    if (ahead > 0 && !both_ways) return 0;
    const int first = ahead > 0 ? 16 : 0;
    const int exact = both_ways ? 8 : 16;
    const int distance = ahead > 0 ? ahead : -ahead;
    if (distance < exact) return first + distance;
    const double share = log((double)distance / exact) / log(128.0 / exact);
    return first + exact + (int)fmin(exact - 1, exact * share + 1e-9);
}

/* ---- Attention with a cap, a bias or dropout ---- */

typedef struct ntx__adjustments {
    ntx_real cap;         /* if above 0, s becomes cap tanh(s / cap), as in Gemma 2 */
    const ntx_real *bias; /* [count], then added to s, as in T5; or NULL */
    const ntx_real *keep; /* [count], dropout's factors on p: 0, or 1 / (1 - rate); or NULL */
} ntx__adjustments;

/* The score of key j, before any bias */
static ntx_real ntx__capped_score(const ntx_real *q, const ntx__keys *a, ntx_real cap, int j) {
    const ntx_real s = ntx__score(q, a, j);
    return cap > 0 ? cap * (ntx_real)tanh(s / cap) : s;
}

static void ntx__adjusted_scores(ntx_real *s, const ntx_real *q, const ntx__keys *a,
                                 ntx__adjustments with) {
    for (int j = 0; j < a->count; j++) {
        s[j] = ntx__capped_score(q, a, with.cap, j);
        if (with.bias) s[j] += with.bias[j];
    }
}

/* ntx__attend with those */
static void ntx__adjusted_attend(ntx_real *y, ntx_real *p, const ntx_real *q, const ntx__keys *a,
                                 ntx__adjustments with) {
    ntx__adjusted_scores(p, q, a, with);
    ntx__softmax(p, p, a->count);

    for (int i = 0; i < a->value_size; i++) y[i] = 0;
    for (int j = 0; j < a->count; j++) {
        const ntx_real weight = with.keep ? with.keep[j] * p[j] : p[j];
        for (int i = 0; i < a->value_size; i++) y[i] += weight * a->V[j * a->value_stride + i];
    }
}

/* As in ntx__attend_backward, but dropout's factors multiply p in dV, and dp. A cap multiplies ds
   by its slope, 1 - tanh^2, on the way to dq and dK. Afterwards ds is the gradient of the bias. */
static void ntx__adjusted_attend_backward(ntx_real *dq, ntx_real *dK, ntx_real *dV, ntx_real *p,
                                          ntx_real *dp, ntx_real *ds, const ntx_real *dy,
                                          const ntx_real *q, const ntx__keys *a,
                                          ntx__adjustments with) {
    ntx__adjusted_scores(p, q, a, with);
    ntx__softmax(p, p, a->count);

    for (int j = 0; j < a->count; j++) {
        const ntx_real keep = with.keep ? with.keep[j] : 1;
        ntx_real v_dot_dy = 0;
        for (int i = 0; i < a->value_size; i++) {
            dV[j * a->value_stride + i] += keep * p[j] * dy[i];
            v_dot_dy += a->V[j * a->value_stride + i] * dy[i];
        }
        dp[j] = keep * v_dot_dy;
    }

    for (int j = 0; j < a->count; j++) ds[j] = 0;
    ntx__softmax_backward(ds, dp, p, a->count);

    for (int j = 0; j < a->count; j++) {
        const ntx_real t = with.cap > 0 ? ntx__capped_score(q, a, with.cap, j) / with.cap : 0;
        const ntx_real d = a->scale * (1 - t * t) * ds[j];
        for (int i = 0; i < a->key_size; i++) {
            dq[i] += d * a->K[j * a->key_stride + i];
            dK[j * a->key_stride + i] += d * q[i];
        }
    }
}

/* ---- SLERP ---- */

/* The angle w between unit vectors. Its cosine is held away from +-1, where sin w is 0. */
static double ntx__angle_between(const ntx_real *a, const ntx_real *b, int n) {
    double cosine = 0;
    for (int i = 0; i < n; i++) cosine += a[i] * b[i];
    return acos(fmax(-1 + 1e-6, fmin(1 - 1e-6, cosine)));
}

/* SLERP (nGPT eq. 6) follows the arc from a to b, where LERP takes the chord:

       y = (sin((1 - t) w) * a + sin(t w) * b) / sin w */
static void ntx__slerp(ntx_real *y, const ntx_real *a, const ntx_real *b, const ntx_real *t,
                       int n) {
    const double w = ntx__angle_between(a, b, n);
    const double sine = sin(w);
    for (int i = 0; i < n; i++)
        y[i] = (ntx_real)((sin(w - t[i] * w) * a[i] + sin(t[i] * w) * b[i]) / sine);
}

/* With p = cos((1 - t) w) a and q = cos(t w) b:

       dy/dt = w (q - p) / sin w          dy/dw = ((1 - t) p + t q - y cos w) / sin w

   and w reaches a and b through its slope by a . b, -1 / sin w, unless that cosine was held. */
static void ntx__slerp_backward(ntx_real *da, ntx_real *db, ntx_real *dt, const ntx_real *dy,
                                const ntx_real *y, const ntx_real *a, const ntx_real *b,
                                const ntx_real *t, int n) {
    const double w = ntx__angle_between(a, b, n);
    const double sine = sin(w);
    const double cosine = cos(w);
    double dw = 0;
    for (int i = 0; i < n; i++) {
        const double d = dy[i] / sine;
        const double p = cos(w - t[i] * w) * a[i];
        const double q = cos(t[i] * w) * b[i];
        da[i] += (ntx_real)(d * sin(w - t[i] * w));
        db[i] += (ntx_real)(d * sin(t[i] * w));
        dt[i] += (ntx_real)(d * w * (q - p));
        dw += d * ((1 - t[i]) * p + t[i] * q - y[i] * cosine);
    }
    if (fabs(cosine) > 1 - 1.001e-6) return;
    for (int i = 0; i < n; i++) {
        da[i] -= (ntx_real)(dw / sine) * b[i];
        db[i] -= (ntx_real)(dw / sine) * a[i];
    }
}

/* ---- Label smoothing ---- */

/* Label smoothing (Szegedy et al. 2016) moves a share e of the target to all n tokens alike. The
   cross-entropy of that target is (1 - e) (ln(sum(e^z)) - z_target) + e (ln(sum(e^z)) - mean(z)),
   which is the usual loss plus

       e (z_target - mean(z)) */
static ntx_real ntx__smoothing(const ntx_real *z, int target, ntx_real e, int n) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += z[j];
    return e * (z[target] - (ntx_real)(sum / n));
}

static void ntx__smoothing_backward(ntx_real *dz, int target, ntx_real e, ntx_real share, int n) {
    for (int j = 0; j < n; j++) dz[j] -= share * e / (ntx_real)n;
    dz[target] += share * e;
}

/* ==== [other-optimizers] =========================================================================
   Plain loops, as in [optimizers], where g is the gradient. [catalog] gives them their names. */

/* ---- Adafactor ---- */

/* Adafactor (Shazeer and Stern 2018) is Narang et al.'s optimizer. For W, [rows, cols], it stores
   only running means of g^2: R for each row and C for each column. Step t moves them a fraction
   t^-0.8 of the way to the new values. From these it rebuilds Adam's v, and overwrites g with

       u = g / sqrt(R C^T / mean(R))

   This is PyTorch's form but for eps: PyTorch holds the root above 1.2e-7, and we add 1e-15. */
static void ntx__adafactor_direction(ntx_real *g, ntx_real *R, ntx_real *C, int rows, int cols,
                                     int t) {
    const double fresh = pow(t, -0.8);
    double R_mean = 1e-30;
    for (int j = 0; j < cols; j++) C[j] *= (ntx_real)(1 - fresh);
    for (int i = 0; i < rows; i++) {
        const ntx_real *row = g + i * cols;
        R[i] = (ntx_real)((1 - fresh) * R[i] + fresh * ntx__sum_of_squares(row, cols) / cols);
        R_mean += R[i] / (double)rows;
        for (int j = 0; j < cols; j++) C[j] += (ntx_real)(fresh / rows) * row[j] * row[j];
    }
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            g[i * cols + j] /= (ntx_real)(sqrt(R[i] / R_mean * C[j]) + 1e-15);
}

/* Its step along u is relative to the size of the weights:

       w <- (1 - lr weight_decay) w - min(lr, 1 / sqrt(t)) max(0.001, RMS(w)) u / max(1, RMS(u)) */
static void ntx__adafactor_step(ntx_real *w, const ntx_real *u, int n, int t, double lr,
                                double weight_decay) {
    const double w_rms = sqrt(ntx__sum_of_squares(w, n) / n);
    const double u_rms = sqrt(ntx__sum_of_squares(u, n) / n);
    const double rate = fmin(lr, 1 / sqrt(t)) * fmax(1e-3, w_rms) / fmax(1, u_rms);
    for (int i = 0; i < n; i++) w[i] = (ntx_real)((1 - lr * weight_decay) * w[i] - rate * u[i]);
}

/* ---- Muon ---- */

/* ntx__linear, or a faster function that computes the same */
typedef void ntx__linear_function(ntx_real *y, const ntx_real *x, const ntx_real *W, int rows,
                                  int in, int out);

static void ntx__transpose(ntx_real *Xt, const ntx_real *X, int rows, int cols) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++) Xt[j * rows + i] = X[i * cols + j];
}

/* Newton and Schulz's iteration moves each singular value of X, [rows, cols], from (0, 1] to about
   1, and keeps the singular vectors. Five times:

       A = X X^T          X <- (3.4445 I - 4.775 A + 2.0315 A^2) X

   Xt, [cols, rows], and A and B, [rows, rows], are working space. */
static void ntx__orthogonalize(ntx_real *X, ntx_real *Xt, ntx_real *A, ntx_real *B, int rows,
                               int cols, ntx__linear_function *linear) {
    for (int round = 0; round < 5; round++) {
        linear(A, X, X, rows, cols, rows);
        linear(B, A, A, rows, rows, rows); /* A A^T is A^2, as A is symmetric */
        for (int i = 0; i < rows * rows; i++) B[i] = (ntx_real)(2.0315 * B[i] - 4.775 * A[i]);
        for (int i = 0; i < rows; i++) B[i * rows + i] += (ntx_real)3.4445;
        ntx__transpose(Xt, X, rows, cols);
        linear(X, B, Xt, rows, rows, cols);
    }
}

/* Muon (Jordan et al. 2024) takes Nesterov's momentum of a matrix W, [rows, cols], and steps
   equally far along each of its singular directions:

       m <- beta m + (1 - beta) g          u = (1 - beta) g + beta m
       W <- (1 - lr weight_decay) W - lr sqrt(max(1, rows / cols)) orthogonalize(u / |u|)

   It overwrites g, and `work` has room for one more W and two squares of its shorter side. The
   authors iterate in bfloat16. */
static void ntx__muon(ntx_real *W, ntx_real *m, ntx_real *g, ntx_real *work, int rows, int cols,
                      double lr, double weight_decay, double beta, ntx__linear_function *linear) {
    const int n = rows * cols;
    ntx_real *u = g;
    for (int i = 0; i < n; i++) {
        m[i] = (ntx_real)(beta * m[i] + (1 - beta) * g[i]);
        u[i] = (ntx_real)((1 - beta) * g[i] + beta * m[i]);
    }
    const ntx_real r = (ntx_real)(1 / (sqrt(ntx__sum_of_squares(u, n)) + 1e-7));
    for (int i = 0; i < n; i++) u[i] *= r;

    ntx_real *A = work + n;
    if (rows <= cols) {
        ntx__orthogonalize(u, work, A, A + rows * rows, rows, cols, linear);
    } else { /* the same result, for less work */
        ntx__transpose(work, u, rows, cols);
        ntx__orthogonalize(work, u, A, A + cols * cols, cols, rows, linear);
        ntx__transpose(u, work, cols, rows);
    }

    const double rate = lr * sqrt(fmax(1, (double)rows / cols));
    for (int i = 0; i < n; i++) W[i] = (ntx_real)((1 - lr * weight_decay) * W[i] - rate * u[i]);
}

/* ---- Weights in bfloat16 ---- */

/* bfloat16 is the upper half of a float: 8 bits of precision. This rounds to the nearest such
   number, and ties to even. */
static void ntx__round_to_bf16(ntx_real *w, int n) {
    for (int i = 0; i < n; i++) {
        int exponent = 0;
        const double fraction = frexp(w[i], &exponent);
        w[i] = (ntx_real)ldexp(nearbyint(256 * fraction), exponent - 8);
    }
}

/* ==== [variations] ===============================================================================
   What the settings can change in the Transformer. [transformer] calls each of these. */

/* From Part III: a learned vector that starts as the lengths of W's rows, and a way to say what a
   gain acts as when it is stored as 0 */
static ntx_tensor ntx__row_lengths(ntx_block *b, const char *name, ntx_tensor W);
static void ntx__set_centre(ntx_tensor gain, double centre);

/* ---- The embedding ---- */

/* [vocab, width]; with embed_rank, the product of two thin matrices (Lan et al. 2019) */
ntx_tensor ntx_embedding_table(ntx_block *b, const char *name) {
    const ntx_config *c = b->config;
    if (!c->embed_rank) return ntx_matrix(b, name, c->vocab, b->width);
    ntx_block inner = ntx_scope(b, name);
    ntx_tensor thin = ntx_matrix(b, name, c->vocab, c->embed_rank);
    return ntx_product(thin, ntx_matrix(&inner, "project", b->width, c->embed_rank));
}

/* Positions that are added to the embedding, its scale, and dropout */
static ntx_tensor ntx__vary_embedding(ntx_block *b, ntx_tensor x) {
    const ntx_config *c = b->config;
    const int norm_at = b->placement->norm_at;
    const int sinusoidal = ntx__is(c->pos, "sinusoidal");
    if (ntx__is(c->pos, "learned"))
        x = ntx_add(x, ntx_by_position(ntx_matrix(b, "pos", c->context, c->width), x));

    /* The embedding starts small. It is scaled up where the norm only squashes and does not rescale
       (DyT, Derf), and where waves of size 1 would drown it. */
    if (ntx_find_norm(c->catalog, c->norm)->squashes && !(norm_at & NTX_NO_NORMS))
        x = ntx_mul(x, ntx_vector(b, "embed.scale", 1, sqrt(c->width)));
    else if (sinusoidal) x = ntx_scale(x, sqrt(c->width));
    if (sinusoidal) {
        ntx_tensor waves = ntx_constant(b, "/sinusoids", c->context, c->width, ntx__sinusoid);
        x = ntx_add(x, ntx_by_position(waves, x));
    }

    return norm_at & NTX_ON_SPHERE ? x : ntx_dropout(b, x); /* nGPT's must keep its length */
}

/* ---- Weights and gains ---- */

/* A matrix. Under WeightNorm (Salimans and Kingma 2016), each row is a learned length times U of a
   learned direction. */
ntx_tensor ntx_weight(ntx_block *b, const char *name, int rows, int cols) {
    ntx_tensor W = ntx_matrix(b, name, rows, cols);
    if (!b->config->weight_norm) return W;
    ntx_block inner = ntx_scope(b, name);
    ntx_tensor lengths = ntx__row_lengths(&inner, "length", W);
    return ntx_mul(ntx_unit(W), ntx_reshape(lengths, 1));
}

/* As in Gemma, the gain is 1 + w for a learned w from 0, so that a weight decay pulls it to 1. */
static ntx_tensor ntx__zero_centred_gain(ntx_block *b, int size) {
    ntx_tensor w = ntx_vector(b, "gain", size, 0);
    ntx__set_centre(w, 1);
    return ntx_watch(b, "gain", ntx_add(w, ntx__ones(b->ntx__model, size)));
}

/* ---- Attention ---- */

/* A norm on q or k: over each head (Gemma 3), or over all heads together (OLMo 2) */
static ntx_tensor ntx__qk_norm(ntx_block *b, const char *name, ntx_tensor x) {
    const ntx_config *c = b->config;
    if (ntx__is(c->qk_norm, "none")) return x;
    if (ntx__is(c->qk_norm, "full")) return ntx_norm(b, name, x);
    ntx_tensor heads = ntx_reshape(x, ntx_head_size(c));
    return ntx_reshape(ntx_norm(b, name, heads), ntx_cols(x));
}

/* One table serves all layers of a stack. An encoder's positions do not compare with a decoder's,
   so cross-attention has none. */
ntx_tensor ntx_position_bias(ntx_block *b) {
    if (!ntx__is(b->config->pos, "t5") || b->memory) return NULL;
    const char *name = b->bidirectional ? "/encoder.t5" : "/t5";
    return ntx_by_distance(b, ntx_matrix(b, name, 32, b->config->heads));
}

/* ---- The MLP ---- */

/* The choices for `act`, which are those that Narang et al. compare */
static const struct ntx__act {
    const char *name;     /* as a setting */
    const char *f;        /* for ntx_activate; NULL is the identity */
    int gated;            /* 1: f(gate x) * up x */
    const char *equation; /* for ntx_list */
    const char *paper;    /* likewise */
} ntx__acts[] = {
    {"relu", "relu", 0, "max(0, x)", "Nair and Hinton 2010"},
    {"gelu", "gelu", 0, "x Phi(x), in its tanh form", "Hendrycks and Gimpel 2016"},
    {"swish", "swish", 0, "x sigmoid(x)", "Ramachandran et al. 2017"},
    {"elu", "elu", 0, "x, or e^x - 1 below 0", "Clevert et al. 2015"},
    {"selu", "selu", 0, "1.051 x, or 1.758 (e^x - 1) below 0", "Klambauer et al. 2017"},
    {"sigmoid", "sigmoid", 0, "1 / (1 + e^-x)", ""},
    {"softplus", "softplus", 0, "ln(1 + e^x)", "Dugas et al. 2000"},
    {"glu", "sigmoid", 1, "sigmoid(gate) * up", "Dauphin et al. 2017"},
    {"reglu", "relu", 1, "relu(gate) * up", "Shazeer 2020"},
    {"geglu", "gelu", 1, "gelu(gate) * up", "Shazeer 2020"},
    {"swiglu", "swish", 1, "swish(gate) * up", "Shazeer 2020"},
    {"liglu", NULL, 1, "gate * up", "Shazeer 2020"},
    {NULL},
};

static const struct ntx__act *ntx__act_named(const char *name) {
    const struct ntx__act *act = ntx__acts;
    while (act->name && !ntx__is(act->name, name)) act++;
    return act;
}

/* f(up x),  or with a gated activation  f(gate x) * up x
   In both, the site NTX_AT_GATE is what goes into f. */
static ntx_tensor ntx__other_hidden_layer(ntx_block *b, ntx_tensor x) {
    const struct ntx__act *act = ntx__act_named(b->config->act);
    ntx_tensor up = ntx_linear(b, "up", x, b->config->ff);
    if (!act->gated) return ntx_activate(ntx__site(b, NTX_AT_GATE, up), act->f);

    up = ntx__site(b, NTX_AT_UP, up);
    ntx_tensor gate = ntx__site(b, NTX_AT_GATE, ntx_linear(b, "gate", x, b->config->ff));
    return ntx_mul(act->f ? ntx_activate(gate, act->f) : gate, up);
}

/* ---- The head ---- */

/* Gemma 2's soft cap:  z <- cap tanh(z / cap) */
static ntx_tensor ntx__cap_logits(ntx_block *b, ntx_tensor x) {
    const double cap = b->config->logit_cap;
    if (cap == 0) return x;
    return ntx_scale(ntx_activate(ntx_scale(x, 1 / cap), "tanh"), cap);
}

/* ==== [other-placements] =========================================================================
   Like Part I's, they use the public API alone. The table at the end of the section ties each to
   its hooks and its default learning rate. A parameter that is "from 0" starts at 0.

   A placement may hand a tensor of its own from one sublayer to the next in b->carry, or several
   with ntx_set_stream. */

/* ---- The settings that nGPT refuses ---- */

static const char *ntx__ngpt_refuse(const ntx_config *c) {
    if (c->bias) return "bias would move vectors off the unit sphere";
    if (strcmp(c->pos, "learned") == 0 || strcmp(c->pos, "sinusoidal") == 0)
        return "a learned or sinusoidal pos would move the embedding off the unit sphere";
    if (strcmp(c->qk_norm, "none") != 0)
        return "it normalizes q and k itself, so it takes no qk_norm";
    if (c->embed_rank) return "embed_rank would move the embedding off the unit sphere";
    if (c->weight_norm) return "it normalizes the weights itself, so it takes no weight_norm";
    return NULL;
}

/* ---- What Narang et al. try in place of norms ---- */

/* The bare residual:  x <- x + F(x) */
static ntx_tensor ntx__none(ntx_block *b, ntx_tensor x) {
    return ntx_add(x, ntx_branch(b, x));
}

/* ReZero (Bachlechner et al. 2020):  x <- x + alpha F(x),  a scalar alpha from 0
   Each sublayer has its own, as in Narang et al.; the original shares one across a block. */
static ntx_tensor ntx__rezero(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, x);
    return ntx_add(x, ntx_mul(update, ntx_vector(b, "alpha", 1, 0)));
}

/* ReZero with a norm:  x <- x + alpha F(N(x)) */
static ntx_tensor ntx__rezero_norm(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, ntx_norm(b, "in", x));
    return ntx_add(x, ntx_mul(update, ntx_vector(b, "alpha", 1, 0)));
}

/* Fixup (Zhang et al. 2019):  x <- x + alpha F(x + shift)
   Each F starts at zero, and has one more shift before its last projection. Zhang et al. have a
   shift before every layer and activation. */
static ntx_tensor ntx__fixup(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, ntx_add(x, ntx_vector(b, "shift", 1, 0)));
    return ntx_add(x, ntx_mul(update, ntx_vector(b, "alpha", 1, 1)));
}

static ntx_tensor ntx__fixup_site(ntx_block *b, int site, ntx_tensor x) {
    if (site != NTX_AT_HEADS && site != NTX_AT_HIDDEN) return x;
    return ntx_add(x, ntx_vector(b, "inner_shift", 1, 0));
}

/* He's spread, sqrt(2 / inputs), times a power of the depth, as Narang et al.'s fixup.gin sets it.
   The zero head is Zhang et al.'s. In every such function, -1 leaves a matrix its usual init_std.
 */
static double ntx__fixup_init(const ntx_config *c, const ntx_param *p) {
    const double depth = 2 * c->layers;
    if (ntx_has_role(p, "o down head")) return 0;
    if (ntx_has_role(p, "q k v")) return sqrt(2.0 / p->cols) * pow(depth, -1.0 / 6);
    if (ntx_has_role(p, "up gate")) return sqrt(2.0 / p->cols / depth);
    return -1;
}

static const char *ntx__fixup_refuse(const ntx_config *c) {
    return c->weight_norm ? "its zero matrices have no direction for weight_norm to keep" : NULL;
}

/* ---- Relatives of Post-LN ---- */

/* DeepNorm (Wang et al. 2022):  x <- N((2L)^1/4 x + F(x)) */
static ntx_tensor ntx__deepnorm(ntx_block *b, ntx_tensor x) {
    ntx_tensor skip = ntx_scale(x, pow(2 * b->config->layers, 0.25));
    return ntx_norm(b, "sum", ntx_add(skip, ntx_branch(b, x)));
}

/* Glorot and Bengio's spread, which keeps the variance on the way up and down about equally */
static double ntx__xavier(const ntx_param *p) {
    return sqrt(2.0 / (p->rows + p->cols));
}

/* The init of DeepNorm and Sub-LN. Q and K only choose where to look, so they carry no gain. */
static double ntx__xavier_with_gain(const ntx_param *p, double gain) {
    if (ntx_has_role(p, "q k")) return ntx__xavier(p);
    if (ntx_has_role(p, "v o up gate down")) return ntx__xavier(p) * gain;
    return -1;
}

static double ntx__deepnorm_init(const ntx_config *c, const ntx_param *p) {
    return ntx__xavier_with_gain(p, pow(8 * c->layers, -0.25));
}

/* Admin (Liu et al. 2020):  x <- N(w x + F(x)),  w^2 = (2L + 1) / ln(2L + 1) - 1
   w is fixed, as in the authors' admin-torch, and not profiled or learned. */
static ntx_tensor ntx__admin(ntx_block *b, ntx_tensor x) {
    const double n = 2 * b->config->layers + 1;
    ntx_tensor skip = ntx_scale(x, sqrt(n / log(n) - 1));
    return ntx_norm(b, "sum", ntx_add(skip, ntx_branch(b, x)));
}

/* B2T (Takase et al. 2022):  u = N(x + Attn(x)),  x <- N(x + u + MLP(u))
   The block's input goes around its first norm, from bottom to top. */
static ntx_tensor ntx__b2t(ntx_block *b, ntx_tensor x) {
    ntx_tensor sum = ntx_add(x, ntx_branch(b, x));
    if (b->is_mlp) return ntx_norm(b, "sum", ntx_add(sum, b->carry));
    b->carry = x;
    return ntx_norm(b, "sum", sum);
}

/* fairseq's spreads, over sqrt(L), as in the authors' code */
static double ntx__b2t_init(const ntx_config *c, const ntx_param *p) {
    if (ntx_has_role(p, "q k v")) return ntx__xavier(p) / sqrt(2.0 * c->layers);
    if (ntx_has_role(p, "o")) return ntx__xavier(p) / sqrt(c->layers);
    if (ntx_has_role(p, "up gate down")) return 1 / sqrt(3.0 * p->cols * c->layers);
    return -1;
}

/* Keel (arXiv 2601.19895, eq. 8):  x <- N(2L x + F(N(x)))
   The first block has no factor, and its attention no outer norm. */
static ntx_tensor ntx__keel(ntx_block *b, ntx_tensor x) {
    ntx_tensor skip = b->layer > 0 ? ntx_scale(x, 2 * b->config->layers) : x;
    ntx_tensor sum = ntx_add(skip, ntx_branch(b, ntx_norm(b, "in", x)));
    return b->layer > 0 || b->is_mlp ? ntx_norm(b, "sum", sum) : sum;
}

/* ---- Relatives of Pre-LN and Peri-LN ---- */

/* The sandwich (Ding et al. 2021), as in Gemma 2 and 3, is ntx__peri with no norm on the embedding,
   so it is only a row of the table.

   OLMo 2 (Team OLMo 2024):  x <- x + N(F(x)) */
static ntx_tensor ntx__olmo2(ntx_block *b, ntx_tensor x) {
    return ntx_add(x, ntx_norm(b, "out", ntx_branch(b, x)));
}

/* Res-post-norm (Liu et al. 2021, Swin v2): the same with gains from 0, so that each block starts
   as the identity */
static ntx_tensor ntx__respost(ntx_block *b, ntx_tensor x) {
    return ntx_add(x, ntx_norm_from(b, "out", ntx_branch(b, x), 0));
}

/* The depth-scaled sandwich (Pangu Ultra, arXiv 2504.07866, eq. 1):  x <- x + N(F(N(x)))
   The outer gains start at c / sqrt(L). Each c is what that model's branch gave at its start. */
static ntx_tensor ntx__depth_sandwich(ntx_block *b, ntx_tensor x) {
    const double c = b->is_mlp ? 0.432 : 0.283;
    ntx_tensor update = ntx_branch(b, ntx_norm(b, "in", x));
    return ntx_add(x, ntx_norm_from(b, "out", update, c / sqrt(b->config->layers)));
}

static double ntx__depth_sandwich_init(const ntx_config *c, const ntx_param *p) {
    return ntx_has_role(p, "q k v o up gate down") ? 1 / sqrt(2.0 * c->width * c->layers) : -1;
}

/* The depth-scaled residual (MiniCPM):  x <- x + 1.4 F(N(x)) / sqrt(L)
   That model also scales its embedding and its head's input; we do not. */
static ntx_tensor ntx__depth_scaled(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, ntx_norm(b, "in", x));
    return ntx_add(x, ntx_scale(update, 1.4 / sqrt(b->config->layers)));
}

/* Parallel (GPT-J, PaLM):  x <- x + Attn(N(x)) + MLP(N(x)),  with one norm for both */
static ntx_tensor ntx__parallel(ntx_block *b, ntx_tensor x) {
    if (!b->is_mlp) b->carry = ntx_norm(b, "in", x);
    return ntx_add(x, ntx_branch(b, b->carry));
}

/* Sub-LN (Wang et al. 2022): Pre-LN, with one more norm before each branch's last projection */
static ntx_tensor ntx__subln_site(ntx_block *b, int site, ntx_tensor x) {
    return site == NTX_AT_HEADS || site == NTX_AT_HIDDEN ? ntx_norm(b, "inner", x) : x;
}

static double ntx__subln_init(const ntx_config *c, const ntx_param *p) {
    return ntx__xavier_with_gain(p, sqrt(log(2 * c->layers)));
}

/* NormFormer (Shleifer et al. 2021):  x <- x + N(Attn(N(x))),  x <- skip * x + MLP(N(x))
   It has a scale on each head, and a norm on the MLP's hidden layer. That scale comes before the
   output projection; fairseq has it after. */
static ntx_tensor ntx__normformer(ntx_block *b, ntx_tensor x) {
    if (!b->is_mlp) return ntx__peri(b, x);
    ntx_tensor skip = ntx_mul(x, ntx_vector(b, "skip", b->width, 1));
    return ntx_add(skip, ntx_branch(b, ntx_norm(b, "in", x)));
}

static ntx_tensor ntx__normformer_site(ntx_block *b, int site, ntx_tensor x) {
    if (site == NTX_AT_HEADS) return ntx_mul(x, ntx_vector(b, "head_scale", b->config->heads, 1));
    if (site == NTX_AT_HIDDEN) return ntx_norm(b, "inner", x);
    return x;
}

/* Mix-LN (Li et al. 2024): Post-LN in the first quarter of the layers, then Pre-LN */
static ntx_tensor ntx__mixln(ntx_block *b, ntx_tensor x) {
    return b->layer < b->config->layers / 4 ? ntx__post(b, x) : ntx__pre(b, x);
}

/* LayerNorm Scaling (Sun et al. 2025):  x <- x + F(N(x) / sqrt(l)),  in layer l = 1, 2, ... */
static ntx_tensor ntx__lns(ntx_block *b, ntx_tensor x) {
    ntx_tensor scaled = ntx_scale(ntx_norm(b, "in", x), 1 / sqrt(b->layer + 1));
    return ntx_add(x, ntx_branch(b, scaled));
}

/* HybridNorm (Zhuo et al. 2025):  x <- x + Attn(x),  x <- N(x) + MLP(N(x))
   It has a norm on each head's q and k (the qk_norm setting) and v. */
static const ntx_setting ntx__hybrid_settings[] = {
    {"starred", 0, 0, 1, "hybrid: the first block is Pre-LN, as in HybridNorm*", 1},
    {NULL},
};

static ntx_tensor ntx__hybrid(ntx_block *b, ntx_tensor x) {
    if (b->layer == 0 && ntx_value(b->config, "starred") == 1) return ntx__pre(b, x);
    if (b->is_mlp) x = ntx_norm(b, "in", x);
    return ntx_add(x, ntx_branch(b, x));
}

static ntx_tensor ntx__hybrid_site(ntx_block *b, int site, ntx_tensor x) {
    if (site != NTX_AT_V) return x;
    ntx_tensor heads = ntx_reshape(x, ntx_head_size(b->config));
    return ntx_reshape(ntx_norm(b, "v_norm", heads), ntx_cols(x));
}

/* The authors also cut their draws at three times the spread. */
static double ntx__hybrid_init(const ntx_config *c, const ntx_param *p) {
    if (ntx_has_role(p, "embed") && c->embed_rank) return -1;
    if (ntx_has_role(p, "embed q k v up gate")) return 1 / sqrt(2.5 * c->width);
    if (ntx_has_role(p, "o down")) return 1 / sqrt(2.5 * c->width * 2 * c->layers);
    if (ntx_has_role(p, "head")) return 1 / sqrt(c->width);
    return -1;
}

/* LayerScale (Touvron et al. 2021):  x <- x + alpha * F(N(x)),  with a small vector alpha */
static const ntx_setting ntx__layerscale_settings[] = {
    {"layerscale_init", 0.1, 0, 1e6, "layerscale: where its scales start"},
    {NULL},
};

static ntx_tensor ntx__layerscale(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, ntx_norm(b, "in", x));
    ntx_tensor alpha = ntx_vector(b, "alpha", b->width, ntx_value(b->config, "layerscale_init"));
    return ntx_add(x, ntx_mul(update, alpha));
}

/* GPAS (Chen et al. 2025): Pre-LN, and then  x <- x - swish(gate) x,  one gate from 0 in a block
   The x that is subtracted passes no gradient, so the stream shrinks and its gradient does not.
   Finite differences therefore agree only while the gates are 0. */
static ntx_tensor ntx__gpas(ntx_block *b, ntx_tensor x) {
    if (!b->is_mlp) b->carry = ntx_scale(ntx_activate(ntx_vector(b, "gpas", 1, 0), "swish"), -1);
    x = ntx__pre(b, x);
    return ntx_add(x, ntx_mul(ntx_stop_gradient(x), b->carry));
}

/* T-Fixup (Huang et al. 2020): the bare residual, with no warm-up, and smaller first weights. The
   factor (9L)^-1/4 is that of the authors' decoder, which also has cross-attention. */
static double ntx__tfixup_init(const ntx_config *c, const ntx_param *p) {
    const double t = pow(9 * c->layers, -0.25);
    if (ntx_has_role(p, "q k")) return ntx__xavier(p) / sqrt(2);
    if (ntx_has_role(p, "v o up gate down")) return ntx__xavier(p) * t;
    if (ntx_has_role(p, "embed") && !c->embed_rank) return t / sqrt(c->width);
    if (ntx_has_role(p, "head")) return 1 / sqrt(c->width);
    return -1;
}

/* Its embedding is read times sqrt(d), which sinusoidal positions have done already. */
static ntx_tensor ntx__tfixup_site(ntx_block *b, int site, ntx_tensor x) {
    if (site != NTX_AT_EMBEDDING || strcmp(b->config->pos, "sinusoidal") == 0) return x;
    return ntx_scale(x, sqrt(b->width));
}

/* ---- More than one stream ---- */

/* ResiDual (Xie et al. 2023):  x <- N(x + F(x)),  r <- r + F(x),  and the head reads x + N(r) */
static ntx_tensor ntx__dual(ntx_block *b, ntx_tensor x) {
    ntx_tensor update = ntx_branch(b, x);
    b->carry = ntx_add(b->carry, update);
    return ntx_norm(b, "sum", ntx_add(x, update));
}

static ntx_tensor ntx__dual_site(ntx_block *b, int site, ntx_tensor x) {
    return site == NTX_AT_FINAL ? ntx_add(x, ntx_norm(b, "final", b->carry)) : x;
}

/* SiameseNorm (arXiv 2602.08064), as in the authors' code for DeiT. In layer l = 1, 2, ...:

       x <- N(x),   f = F(N(x + N(y))),   x <- x + f / sqrt(2l),   y <- y + f

   and the head reads N(N(x) + N(y)). So x is a Post-LN stream, and y a Pre-LN one. */
static ntx_tensor ntx__siamese(ntx_block *b, ntx_tensor x) {
    x = ntx_norm(b, "x", x);
    ntx_tensor both = ntx_add(x, ntx_norm(b, "y", b->carry));
    ntx_tensor f = ntx_branch(b, ntx_norm(b, "in", both));
    b->carry = ntx_add(b->carry, f);
    return ntx_add(x, ntx_scale(f, 1 / sqrt(2 * (b->layer + 1))));
}

static ntx_tensor ntx__siamese_site(ntx_block *b, int site, ntx_tensor x) {
    if (site != NTX_AT_FINAL) return x;
    x = ntx_norm(b, "final_x", x);
    return ntx_add(x, ntx_norm(b, "final_y", b->carry));
}

/* Appends x to the streams, and returns how many there then are. */
static int ntx__append_stream(ntx_block *b, ntx_tensor x) {
    int count = 0;
    while (ntx_stream(b, count)) count++;
    ntx_set_stream(b, count, x);
    return count + 1;
}

static const char *ntx__history_refuse(const ntx_config *c) {
    return c->layers > 128 ? "each layer reads all earlier ones, so it takes at most 128" : NULL;
}

/* DenseFormer (Pagliardini et al. 2024). X_0 is the embedding, and X_l the result of Pre-LN's block
   l. The next block reads

       X_l + sum_{j <= l} w_j X_j,   with learned numbers w from 0

   The authors learn 1 + w_l for the last, and decay these numbers. */
static ntx_tensor ntx__dense(ntx_block *b, ntx_tensor x) {
    if (!ntx_stream(b, 0)) ntx_set_stream(b, 0, x);
    x = ntx__pre(b, x);
    if (!b->is_mlp) return x;

    const int count = ntx__append_stream(b, x);
    for (int j = 0; j < count; j++) {
        char name[32];
        snprintf(name, sizeof name, "from.%d", j);
        x = ntx_add(x, ntx_mul(ntx_stream(b, j), ntx_vector(b, name, 1, 0)));
    }
    return x;
}

/* RMSNorm with no gain */
static ntx_tensor ntx__to_unit_rms(ntx_tensor x) {
    return ntx_scale(ntx_unit(x), sqrt(ntx_cols(x)));
}

/* Attention residuals (arXiv 2603.15031). v_0 is the embedding, and v_k = F(N(x)) in sublayer k.
   Where Pre-LN adds these up, each token attends to them, with a learned query from 0:

       x <- sum_i p_i v_i,   p = softmax_i(query . RMSNorm(v_i))

   The streams hold each v_i and then its key. */
static ntx_tensor ntx__attnres(ntx_block *b, ntx_tensor x) {
    if (!ntx_stream(b, 0)) {
        ntx__append_stream(b, x);
        ntx__append_stream(b, ntx__to_unit_rms(x));
    }
    ntx_tensor v = ntx_branch(b, ntx_norm(b, "in", x));
    ntx__append_stream(b, v);
    const int count = ntx__append_stream(b, ntx__to_unit_rms(v)) / 2;

    ntx_tensor query = ntx_vector(b, "query", b->width, 0);
    ntx_tensor scores = ntx_product(ntx_stream(b, 1), query);
    for (int i = 1; i < count; i++)
        scores = ntx_concat(scores, ntx_product(ntx_stream(b, 2 * i + 1), query));
    ntx_tensor p = ntx_watch(b, "sources", ntx_softmax(scores));

    x = ntx_mul(ntx_stream(b, 0), ntx_slice(p, 0, 1));
    for (int i = 1; i < count; i++)
        x = ntx_add(x, ntx_mul(ntx_stream(b, 2 * i), ntx_slice(p, i, 1)));
    return x;
}

/* ---- Hyper-connections (Zhu et al. 2024) ----
   They keep n streams h_i, side by side in one tensor, which start as copies of the embedding. Each
   sublayer reads a blend of them, mixes them, and writes to all:

       f = F(N(sum_i read_i h_i))          h_j <- sum_i mix_ij h_i + write_j f

   It returns their sum, which the head reads. For each token, read and write have n columns, and
   mix has n rows of n, side by side. */
static const ntx_setting ntx__hyper_settings[] = {
    {"streams", 4, 1, 16, "hyper, mhc: how many residual streams", 1},
    {NULL},
};

/* Reading, mixing and writing each blend m vectors x_i of d channels into n:

       y_j += sum_i w_ij x_i */
static void ntx__blend(ntx_view out, ntx_view vectors, ntx_view weights, int d) {
    const int m = vectors.cols / d;
    const int n = out.cols / d;
    for (int token = 0; token < out.rows; token++) {
        const ntx_real *x = vectors.value + token * m * d;
        const ntx_real *w = weights.value + token * m * n;
        ntx_real *y = out.value + token * n * d;
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++) ntx_axpy(y + j * d, w[i * n + j], x + i * d, d);
    }
}

/* Each term w_ij x_i gives each of its factors the other one, times dy_j:

       dx_i = sum_j w_ij dy_j          dw_ij = x_i . dy_j */
static void ntx__blend_backward(ntx_view out, ntx_view vectors, ntx_view weights, int d) {
    const int m = vectors.cols / d;
    const int n = out.cols / d;
    for (int token = 0; token < out.rows; token++) {
        const ntx_real *x = vectors.value + token * m * d;
        const ntx_real *w = weights.value + token * m * n;
        const ntx_real *dy = out.grad + token * n * d;
        ntx_real *dx = vectors.grad + token * m * d;
        ntx_real *dw = weights.grad + token * m * n;
        for (int i = 0; i < m; i++) {
            for (int j = 0; j < n; j++) {
                ntx_axpy(dx + i * d, w[i * n + j], dy + j * d, d);
                dw[i * n + j] += ntx_dot(x + i * d, dy + j * d, d);
            }
        }
    }
}

/* The op adds up one blend or two. Its inputs come in pairs: vectors, and their weights. */
static void ntx__blends_forward(const ntx_call *c) {
    memset(c->out.value, 0, (size_t)c->out.rows * (size_t)c->out.cols * sizeof(ntx_real));
    for (int i = 0; c->in[i].value; i += 2)
        ntx__blend(c->out, c->in[i], c->in[i + 1], (int)c->number[0]);
}

static void ntx__blends_backward(const ntx_call *c) {
    for (int i = 0; c->in[i].value; i += 2)
        ntx__blend_backward(c->out, c->in[i], c->in[i + 1], (int)c->number[0]);
}

static ntx_tensor ntx__blends(ntx_block *b, ntx_args pairs, int n) {
    static const ntx_op op = {"blend", ntx__blends_forward, ntx__blends_backward};
    pairs.number[0] = b->width;
    pairs.cols = n * b->width;
    pairs.by_tokens = 1;
    return ntx_apply(&op, pairs);
}

static ntx_tensor ntx__hyper_streams(ntx_block *b, ntx_tensor x) {
    if (ntx_stream(b, 0)) return ntx_stream(b, 0);
    return ntx_repeat(x, (int)ntx_value(b->config, "streams"));
}

static ntx_tensor ntx__connect(ntx_block *b, ntx_tensor h, ntx_tensor read, ntx_tensor mix,
                               ntx_tensor write) {
    const ntx_args reading = {{h, read}};
    ntx_tensor f = ntx_branch(b, ntx_norm(b, "in", ntx__blends(b, reading, 1)));
    const ntx_args mixing_and_writing = {{h, mix, f, write}};
    ntx_tensor next = ntx__blends(b, mixing_and_writing, ntx_cols(read));
    ntx_set_stream(b, 0, ntx_watch(b, "streams", next));
    return ntx_sum(next, b->width);
}

/* The n by n identity, as one row */
static double ntx__flat_identity(int row, int col, int cols) {
    const int n = (int)lround(sqrt(cols));
    return row == 0 && col % (n + 1) == 0;
}

/* Read, mix and write each come from a small matrix. One product serves for all three, so we set
   their parameters side by side. */
static ntx_tensor ntx__side_by_side(ntx_tensor read, ntx_tensor mix, ntx_tensor write) {
    return ntx_concat(ntx_concat(read, mix), write);
}

/* The three matrices, one above another, with so many rows each */
static ntx_tensor ntx__dynamic_matrix(ntx_block *b, int read, int mix, int write, int cols) {
    ntx_tensor top = ntx_reshape(ntx_matrix(b, "read.dynamic", read, cols), read * cols);
    ntx_tensor middle = ntx_reshape(ntx_matrix(b, "mix.dynamic", mix, cols), mix * cols);
    ntx_tensor bottom = ntx_reshape(ntx_matrix(b, "write.dynamic", write, cols), write * cols);
    return ntx_reshape(ntx__side_by_side(top, middle, bottom), cols);
}

/* What hyper-connections' weights are before the dynamic part, as a row for each stream: its read,
   its row of the mix, and its write. At first, sublayer k reads stream k mod n, mixes nothing, and
   writes to all (eq. 14). To that is added a learned static part, from 0. */
static ntx_tensor ntx__hyper_static(ntx_block *b, int n) {
    const int k = 2 * b->layer + b->is_mlp;
    ntx_tensor identity = ntx_constant(b, "/identity", 1, n * n, ntx__flat_identity);
    ntx_tensor read =
        ntx_add(ntx_slice(identity, k % n * n, n), ntx_vector(b, "read.static", n, 0));
    ntx_tensor mix = ntx_add(identity, ntx_vector(b, "mix.static", n * n, 0));
    ntx_tensor write = ntx_add(ntx_sum(identity, n), ntx_vector(b, "write.static", n, 0));
    return ntx__side_by_side(ntx_reshape(read, 1), ntx_reshape(mix, n), ntx_reshape(write, 1));
}

/* Stream i's weights are  static_i + s * tanh(N(h_i) W^T)  (eq. 10-13), with W from 0. The scale s
   is s_alpha for the read and the mix, and s_beta for the write. */
static ntx_tensor ntx__hyper(ntx_block *b, ntx_tensor x) {
    const int n = (int)ntx_value(b->config, "streams");
    const int count = n * (n + 2); /* of a token's weights */
    ntx_tensor h = ntx__hyper_streams(b, x);
    ntx_tensor u = ntx_norm(b, "stream_norm", ntx_reshape(h, b->width));
    ntx_tensor s_alpha = ntx_vector(b, "s_alpha", 1, 0.01);
    ntx_tensor s_beta = ntx_vector(b, "s_beta", 1, 0.01);
    ntx_tensor s = ntx_repeat(ntx__side_by_side(s_alpha, ntx_repeat(s_alpha, n), s_beta), n);

    ntx_tensor dynamic =
        ntx_activate(ntx_product(u, ntx__dynamic_matrix(b, 1, n, 1, b->width)), "tanh");
    ntx_tensor scaled = ntx_mul(ntx_reshape(dynamic, count), s);
    ntx_tensor weights = ntx_add(scaled, ntx_reshape(ntx__hyper_static(b, n), count));

    ntx_tensor by_stream = ntx_reshape(weights, n + 2);
    ntx_tensor read = ntx_reshape(ntx_slice(by_stream, 0, 1), n);
    ntx_tensor mix = ntx_reshape(ntx_slice(by_stream, 1, n), n * n);
    ntx_tensor write = ntx_reshape(ntx_slice(by_stream, n + 1, 1), n);
    return ntx__connect(b, h, read, mix, write);
}

/* Each update is summed n times, so the matrices that write one start sqrt(n) times smaller. */
static double ntx__hyper_init(const ntx_config *c, const ntx_param *p) {
    if (ntx_has_role(p, "dynamic")) return 0;
    if (ntx_has_role(p, "o down")) return c->init_std / sqrt(ntx_value(c, "streams"));
    return -1;
}

/* ---- mHC (arXiv 2512.24880, eq. 7-9) ----
   These are hyper-connections whose mix can neither grow nor shrink the sum of the streams, because
   its rows and its columns all add up to 1. Sinkhorn's iteration makes a positive matrix so: twenty
   times, it divides each row by its sum, and then each column.

   The matrices are tiny, so the loops take those of eight tokens abreast, which lets a compiler use
   its vectors. M[i * n + j][t] is entry (i, j) of token t's matrix. */
enum { NTX__SINKHORN_STEPS = 2 * 20, NTX__ABREAST = 8 };

typedef ntx_real ntx__abreast[NTX__ABREAST];

/* Where entry k of line i is. The lines are the rows in even steps, and the columns in odd ones. */
static int ntx__in_line(int step, int i, int k, int n) {
    return step % 2 == 0 ? i * n + k : k * n + i;
}

/* Each step does  y = x / s,  s = sum(x),  on each line, and keeps s in sums, [steps, n]. The 1e-30
   keeps a line that has underflowed from dividing by 0. */
static void ntx__sinkhorn(ntx__abreast *M, ntx__abreast *sums, int n) {
    for (int step = 0; step < NTX__SINKHORN_STEPS; step++) {
        for (int i = 0; i < n; i++) {
            ntx__abreast s;
            for (int t = 0; t < NTX__ABREAST; t++) s[t] = (ntx_real)1e-30;
            for (int k = 0; k < n; k++)
                for (int t = 0; t < NTX__ABREAST; t++) s[t] += M[ntx__in_line(step, i, k, n)][t];
            for (int k = 0; k < n; k++)
                for (int t = 0; t < NTX__ABREAST; t++) M[ntx__in_line(step, i, k, n)][t] /= s[t];
            memcpy(sums[step * n + i], s, sizeof s);
        }
    }
}

/* x_k reaches the loss through y_k, and through s, which the whole line shares. So

       dx = (dy - dy . y) / s,          and x = y s takes the matrix back a step.

   M comes in as the result and dM as its gradient. They leave as the input and its gradient. */
static void ntx__sinkhorn_backward(ntx__abreast *dM, ntx__abreast *M, ntx__abreast *sums, int n) {
    for (int step = NTX__SINKHORN_STEPS - 1; step >= 0; step--) {
        for (int i = 0; i < n; i++) {
            ntx__abreast s;
            ntx__abreast dy_dot_y = {0};
            memcpy(s, sums[step * n + i], sizeof s);
            for (int k = 0; k < n; k++) {
                const int at = ntx__in_line(step, i, k, n);
                for (int t = 0; t < NTX__ABREAST; t++) dy_dot_y[t] += dM[at][t] * M[at][t];
            }
            for (int k = 0; k < n; k++) {
                const int at = ntx__in_line(step, i, k, n);
                for (int t = 0; t < NTX__ABREAST; t++) dM[at][t] = (dM[at][t] - dy_dot_y[t]) / s[t];
                for (int t = 0; t < NTX__ABREAST; t++) M[at][t] *= s[t];
            }
        }
    }
}

/* Sets `count` tokens' rows of x abreast. The last one also fills any places that are left. */
static void ntx__set_abreast(ntx__abreast *M, const ntx_real *x, int count, int cols) {
    for (int t = 0; t < NTX__ABREAST; t++) {
        const ntx_real *row = x + (t < count ? t : count - 1) * cols;
        for (int i = 0; i < cols; i++) M[i][t] = row[i];
    }
}

/* The op's scratch space has M, dM and the sums. */
static void ntx__sinkhorn_op_forward(const ntx_call *c) {
    const int n = (int)c->number[0];
    const int size = n * n;
    ntx__abreast *M = (ntx__abreast *)c->scratch;
    for (int first = 0; first < c->out.rows; first += NTX__ABREAST) {
        const int count = (int)fmin((int)NTX__ABREAST, c->out.rows - first);
        ntx__set_abreast(M, c->in[0].value + first * size, count, size);
        ntx__sinkhorn(M, M + 2 * size, n);
        for (int t = 0; t < count; t++)
            for (int i = 0; i < size; i++) c->out.value[(first + t) * size + i] = M[i][t];
    }
}

/* It runs the iteration again, which costs less than keeping every token's sums. */
static void ntx__sinkhorn_op_backward(const ntx_call *c) {
    const int n = (int)c->number[0];
    const int size = n * n;
    ntx__abreast *M = (ntx__abreast *)c->scratch;
    ntx__abreast *dM = M + size;
    for (int first = 0; first < c->out.rows; first += NTX__ABREAST) {
        const int count = (int)fmin((int)NTX__ABREAST, c->out.rows - first);
        ntx__set_abreast(M, c->in[0].value + first * size, count, size);
        ntx__set_abreast(dM, c->out.grad + first * size, count, size);
        ntx__sinkhorn(M, M + 2 * size, n);
        ntx__sinkhorn_backward(dM, M, M + 2 * size, n);
        for (int t = 0; t < count; t++)
            for (int i = 0; i < size; i++) c->in[0].grad[(first + t) * size + i] += dM[i][t];
    }
}

/* The iteration on e^scores. A softmax of each row gives the same, and cannot overflow. */
static ntx_tensor ntx__doubly_stochastic(ntx_tensor scores, int n) {
    static const ntx_op op = {"sinkhorn", ntx__sinkhorn_op_forward, ntx__sinkhorn_op_backward};
    ntx_tensor positive = ntx_reshape(ntx_softmax(ntx_reshape(scores, n)), n * n);
    ntx_args args = {{positive}, {(double)n}};
    args.scratch = NTX__ABREAST * (2 * n * n + NTX__SINKHORN_STEPS * n);
    args.by_tokens = 1;
    return ntx_apply(&op, args);
}

/* With z the RMSNorm of all streams together, which is U(h) sqrt(n d):

       scores = scale * z W^T + static
       read = sigmoid(its scores)     mix = Sinkhorn(e^its scores)     write = 2 sigmoid(its scores)

   The paper gives no first values. We add 4 I to the mix's scores, without which every sublayer
   would average the streams. */
static ntx_tensor ntx__mhc(ntx_block *b, ntx_tensor x) {
    const int n = (int)ntx_value(b->config, "streams");
    ntx_tensor h = ntx__hyper_streams(b, x);
    ntx_tensor W = ntx__dynamic_matrix(b, n, n * n, n, ntx_cols(h));

    ntx_tensor read_scale = ntx_repeat(ntx_vector(b, "read.scale", 1, 0.01), n);
    ntx_tensor mix_scale = ntx_repeat(ntx_vector(b, "mix.scale", 1, 0.01), n * n);
    ntx_tensor write_scale = ntx_repeat(ntx_vector(b, "write.scale", 1, 0.01), n);
    ntx_tensor scale =
        ntx_scale(ntx__side_by_side(read_scale, mix_scale, write_scale), sqrt(ntx_cols(h)));

    ntx_tensor four_I = ntx_scale(ntx_constant(b, "/identity", 1, n * n, ntx__flat_identity), 4);
    ntx_tensor read_static = ntx_vector(b, "read.static", n, 0);
    ntx_tensor mix_static = ntx_add(ntx_vector(b, "mix.static", n * n, 0), four_I);
    ntx_tensor write_static = ntx_vector(b, "write.static", n, 0);
    ntx_tensor fixed = ntx__side_by_side(read_static, mix_static, write_static);

    ntx_tensor scores = ntx_add(ntx_mul(ntx_product(ntx_unit(h), W), scale), fixed);
    ntx_tensor read = ntx_activate(ntx_slice(scores, 0, n), "sigmoid");
    ntx_tensor mix = ntx__doubly_stochastic(ntx_slice(scores, n, n * n), n);
    ntx_tensor write = ntx_scale(ntx_activate(ntx_slice(scores, n + n * n, n), "sigmoid"), 2);
    return ntx__connect(b, h, read, mix, write);
}

/* Streams that are read alike get the same gradients, and stay alike. So, as in hyper-connections,
   sublayer k starts by reading mostly stream k mod n: its static score is 3, and the others' -3. */
static void ntx__mhc_initialize(const ntx_config *c, const ntx_param *p) {
    const char *block = strstr(p->name, "blocks.");
    if (!block || !strstr(block, ".read.static")) return;
    const long layer = strtol(block + strlen("blocks."), NULL, 10);
    const long k = 2 * layer + (strstr(block, ".mlp.") != NULL);
    for (int i = 0; i < p->cols; i++) p->value[i] = i == k % p->cols ? 3 : -3;
    (void)c;
}

/* ---- The table, which continues ntx__placements ----
   Each entry has the name, the sublayer, the norms outside the sublayers and the defaults; then the
   equation and the paper; then any hooks: site, init_std, constrain, refuse, settings and
   initialize. */
/* clang-format off */
static const ntx_placement ntx__other_placements[] = {
    {"none", ntx__none, NTX_NO_NORMS, "lr=0.004",
     "x + F(x)", "He et al. 2015"},
    {"sandwich", ntx__peri, NTX_FINAL, "lr=0.002",
     "x + N(F(N(x)))", "Ding et al. 2021"},
    {"olmo2", ntx__olmo2, NTX_FINAL, "lr=0.001 qk_norm=full",
     "x + N(F(x))", "Team OLMo 2024"},
    {"parallel", ntx__parallel, NTX_FINAL, "lr=0.002",
     "x + Attn(N(x)) + MLP(N(x))", "Wang and Komatsuzaki 2021"},
    {"deepnorm", ntx__deepnorm, 0, "lr=0.004",
     "N((2L)^1/4 x + F(x))", "Wang et al. 2022",
     NULL, ntx__deepnorm_init},
    {"admin", ntx__admin, 0, "lr=0.004",
     "N(w x + F(x)), w^2 = (2L+1) / ln(2L+1) - 1", "Liu et al. 2020"},
    {"b2t", ntx__b2t, 0, "lr=0.004",
     "N(x + u + MLP(u)), u = N(x + Attn(x))", "Takase et al. 2022",
     NULL, ntx__b2t_init},
    {"keel", ntx__keel, 0, "lr=0.004",
     "N(2L x + F(N(x)))", "arXiv 2601.19895"},
    {"dual", ntx__dual, 0, "lr=0.004",
     "N(x + F(x)), r + F(x); at the end x + N(r)", "Xie et al. 2023",
     ntx__dual_site},
    {"subln", ntx__pre, NTX_FINAL, "lr=0.002",
     "x + F(N(x)), and N inside F", "Wang et al. 2022",
     ntx__subln_site, ntx__subln_init},
    {"normformer", ntx__normformer, NTX_FINAL, "lr=0.002",
     "x + N(Attn(N(x))); s * x + MLP(N(x))", "Shleifer et al. 2021",
     ntx__normformer_site},
    {"mixln", ntx__mixln, NTX_FINAL, "lr=0.004",
     "post in the first L/4 layers, then pre", "Li et al. 2024"},
    {"lns", ntx__lns, NTX_FINAL, "lr=0.002",
     "x + F(N(x) / sqrt(l))", "Sun et al. 2025"},
    {"hybrid", ntx__hybrid, NTX_FINAL, "lr=0.004 qk_norm=head",
     "x + Attn(x), N on q, k, v; N(x) + MLP(N(x))", "Zhuo et al. 2025",
     ntx__hybrid_site, ntx__hybrid_init, NULL, NULL, ntx__hybrid_settings},
    {"layerscale", ntx__layerscale, NTX_FINAL, "lr=0.002",
     "x + a * F(N(x)), a from 0.1", "Touvron et al. 2021",
     NULL, NULL, NULL, NULL, ntx__layerscale_settings},
    {"rezero", ntx__rezero, NTX_NO_NORMS, "lr=0.016",
     "x + a F(x), a from 0", "Bachlechner et al. 2020"},
    {"rezero-norm", ntx__rezero_norm, NTX_FINAL, "lr=0.002",
     "x + a F(N(x)), a from 0", "Narang et al. 2021"},
    {"fixup", ntx__fixup, NTX_NO_NORMS, "lr=0.008",
     "x + a F(x + s), F from 0", "Zhang et al. 2019; Narang et al. 2021",
     ntx__fixup_site, ntx__fixup_init, NULL, ntx__fixup_refuse},
    {"respost", ntx__respost, NTX_FINAL, "lr=0.016",
     "x + N(F(x)), the gain from 0", "Liu et al. 2021"},
    {"depth-sandwich", ntx__depth_sandwich, NTX_FINAL, "lr=0.002",
     "x + N(F(N(x))), the outer gain from c / sqrt(L)", "arXiv 2504.07866",
     NULL, ntx__depth_sandwich_init},
    {"depth-scaled", ntx__depth_scaled, NTX_FINAL, "lr=0.002",
     "x + 1.4 F(N(x)) / sqrt(L)", "MiniCPM"},
    {"gpas", ntx__gpas, NTX_FINAL, "lr=0.002",
     "x + F(N(x)), less swish(g) times itself as a constant", "Chen et al. 2025"},
    {"tfixup", ntx__none, NTX_NO_NORMS, "lr=0.002 warmup=0 weight_decay=0.0001",
     "x + F(x), from small weights", "Huang et al. 2020",
     ntx__tfixup_site, ntx__tfixup_init},
    {"siamese", ntx__siamese, NTX_FINAL, "lr=0.002",
     "a Post-LN and a Pre-LN stream that share each F", "arXiv 2602.08064",
     ntx__siamese_site},
    {"dense", ntx__dense, NTX_FINAL, "lr=0.002",
     "pre, then a learned sum of all blocks so far", "Pagliardini et al. 2024",
     NULL, NULL, NULL, ntx__history_refuse},
    {"attnres", ntx__attnres, NTX_FINAL, "lr=0.002",
     "softmax attention over all branches so far", "arXiv 2603.15031",
     NULL, NULL, NULL, ntx__history_refuse},
    {"hyper", ntx__hyper, NTX_FINAL, "lr=0.002",
     "n streams, with learned reads, mixes and writes", "Zhu et al. 2024",
     NULL, ntx__hyper_init, NULL, NULL, ntx__hyper_settings},
    {"mhc", ntx__mhc, NTX_FINAL, "lr=0.002",
     "hyper, with a doubly stochastic mix", "arXiv 2512.24880",
     NULL, NULL, NULL, NULL, ntx__hyper_settings, ntx__mhc_initialize},
};
/* clang-format on */

/* #################################################################################################
   PART III: THE MACHINERY

   It records the model, plans its memory, and calls the loops of Parts I and II in the right order.
   Each section uses only [api] and the sections before it.
   ############################################################################################## */

/* ==== [support] =============================================================================== */

#ifdef __cplusplus
#define NTX__EXTERN extern "C"
#else
#define NTX__EXTERN extern
#endif

#define NTX__COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static int ntx__min(int a, int b) {
    return a < b ? a : b;
}

static int ntx__max(int a, int b) {
    return a > b ? a : b;
}

/* Where piece `index` begins when `total` things are cut into `count` nearly equal pieces */
static int ntx__cut(int total, int index, int count) {
    return (int)((int64_t)total * index / count);
}

static int ntx__begins(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* By the bits, through a volatile, because -Ofast takes isfinite to be always true */
static int ntx__finite(double x) {
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    const volatile uint64_t seen = bits;
    return (seen >> 52 & 0x7FF) != 0x7FF;
}

/* ---- Errors ---- */

#ifdef __GNUC__
#define NTX__LIKE_PRINTF __attribute__((format(printf, 2, 3)))
#else
#define NTX__LIKE_PRINTF
#endif

NTX__LIKE_PRINTF static ntx_error *ntx__say(ntx_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (err) vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return err;
}

static int ntx__failure(const ntx_error *err) {
    (void)err;
    return 0;
}

/* Puts a message in an error, and is 0. Static analysis could not see that through a function with
   variable arguments. */
#define NTX__FAIL(...) ntx__failure(ntx__say(__VA_ARGS__))

/* ---- Memory ---- */

#if defined(NORMTX_MALLOC) != defined(NORMTX_FREE)
#error "define both NORMTX_MALLOC and NORMTX_FREE, or neither"
#elif !defined(NORMTX_MALLOC)
#define NORMTX_MALLOC(size) malloc(size)
#define NORMTX_FREE(pointer) free(pointer)
#endif

/* Sizes are computed in double, where they cannot wrap around. */
static int ntx__block_fits(double bytes, const char *what, ntx_error *err) {
    const double limit = sizeof(size_t) > 4 ? 68719476736.0 : 2147483647.0;
    if (bytes <= limit) return 1;
    return NTX__FAIL(err, "%s needs %.0f bytes; the limit is %.0f", what, bytes, limit);
}

static void *ntx__allocate(double bytes, const char *what, ntx_error *err) {
    if (!ntx__block_fits(bytes, what, err)) return NULL;
    void *block = NORMTX_MALLOC((size_t)fmax(1, bytes));
    if (!block) ntx__say(err, "out of memory: %s needs %.0f bytes", what, bytes);
    return block;
}

void ntx_free(void *block) {
    if (block) NORMTX_FREE(block);
}

static void ntx__clear(ntx_real *y, int n) {
    memset(y, 0, (size_t)n * sizeof *y);
}

static void ntx__copy(ntx_real *y, const ntx_real *x, int n) {
    memcpy(y, x, (size_t)n * sizeof *y);
}

static char *ntx__aligned(void *block) {
    return (char *)block + (64 - (uintptr_t)block % 64) % 64;
}

/* Under AddressSanitizer, the gaps between an arena's buffers are out of bounds too. */
#ifdef __has_feature
#define NTX__HAS(feature) __has_feature(feature)
#else
#define NTX__HAS(feature) 0
#endif
#if NTX__HAS(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define NTX__FENCE(at, size) __asan_poison_memory_region(at, size)
#define NTX__UNFENCE(at, size) __asan_unpoison_memory_region(at, size)
#else
#define NTX__FENCE(at, size) (void)0
#define NTX__UNFENCE(at, size) (void)0
#endif

/* One block, cut into buffers by a layout. That is a function which calls ntx__take for each
   buffer, and runs twice: to count the bytes, and then to receive the pointers. */
typedef struct ntx__arena {
    void *block;     /* as allocated */
    double capacity; /* its bytes */
    char *base;      /* its first cache line; NULL while counting */
    double used;     /* bytes taken so far */
    double largest;  /* entries in the largest buffer */
} ntx__arena;

typedef void ntx__layout(ntx__arena *a, void *owner);

/* Each buffer starts on a cache line and is followed by a spare one, which also keeps buffers of
   equal size from competing for the same place in the cache. */
static void *ntx__take(ntx__arena *a, double count, size_t size) {
    const double start = a->used;
    const double end = start + count * (double)size;
    a->used = (ceil(end / 64) + 1) * 64;
    a->largest = fmax(a->largest, count);
    if (!a->base) return NULL;
    NTX__FENCE(a->base + (size_t)end, (size_t)(a->used - end));
    return a->base + (size_t)start;
}

static ntx_real *ntx__take_reals(ntx__arena *a, double count) {
    return (ntx_real *)ntx__take(a, count, sizeof(ntx_real));
}

static void ntx__close(ntx__arena *a) {
    if (a->block) NTX__UNFENCE(a->base, (size_t)a->capacity);
    ntx_free(a->block);
    memset(a, 0, sizeof *a);
}

/* The bytes that a layout takes, or -1 if that is past a limit. Its pointers become NULL. */
static double ntx__bytes_for(ntx__layout *layout, void *owner, const char *what, ntx_error *err) {
    ntx__arena counter = {NULL};
    layout(&counter, owner);
    if (!ntx__block_fits(counter.used + 64, what, err)) return -1;
    if (counter.largest <= INT_MAX - 4096) return counter.used;
    ntx__say(err, "%s needs %.0f bytes, and 2^31 numbers in one tensor", what, counter.used);
    return -1;
}

/* Cuts the arena up anew. It gets another block only if its own is too small. */
static int ntx__lay_out(ntx__arena *a, ntx__layout *layout, void *owner, const char *what,
                        ntx_error *err) {
    const double bytes = ntx__bytes_for(layout, owner, what, err);
    if (bytes < 0) return 0;
    if (!a->block || bytes > a->capacity) {
        ntx__close(a);
        a->block = ntx__allocate(bytes + 64, what, err);
        if (!a->block) return 0;
        a->base = ntx__aligned(a->block);
        a->capacity = bytes;
    }
    NTX__UNFENCE(a->base, (size_t)a->capacity);
    a->used = 0;
    layout(a, owner);
    return 1;
}

/* ---- Random numbers ----
   They are hashes of a seed and a counter, with SplitMix64's constants, so there is no state. */

enum { NTX__FOR_WEIGHTS = 1, NTX__FOR_BATCHES, NTX__FOR_DROPOUT, NTX__FOR_SAMPLES };

static uint64_t ntx__hash(uint64_t seed, uint64_t index) {
    uint64_t x = seed * 0xD1342543DE82EF95U + (index + 1) * 0x9E3779B97F4A7C15U;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9U;
    x = (x ^ x >> 27) * 0x94D049BB133111EBU;
    return x ^ x >> 31;
}

static uint64_t ntx__hash_name(uint64_t seed, const char *name) {
    for (; *name; name++) seed = ntx__hash(seed, (uint8_t)*name);
    return seed;
}

double ntx_random(uint64_t seed, uint64_t index) {
    return (double)(ntx__hash(seed, index) >> 11) / 9007199254740992.0;
}

/* ==== [numerals] =================================================================================
   Numbers as text. The locale's decimal point never meets these: libc only sees digits. */

static size_t ntx__digits_at(const char *text) {
    return strspn(text, "0123456789");
}

static int ntx__read_whole(const char *text, uint64_t *value) {
    if (!*text || text[ntx__digits_at(text)]) return 0;
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return errno == 0;
}

static void ntx__write_whole(char *text, uint64_t value) {
    int length = 1;
    for (uint64_t rest = value / 10; rest; rest /= 10) length++;
    text[length] = 0;
    for (int i = length - 1; i >= 0; i--) {
        text[i] = (char)('0' + value % 10);
        value /= 10;
    }
}

static const char *ntx__after_sign(const char *text) {
    return *text == '-' || *text == '+' ? text + 1 : text;
}

/* Reads 1.25e3 as 125e1. */
static int ntx__read_real(const char *text, double *value) {
    const char *point = ntx__after_sign(text) + ntx__digits_at(ntx__after_sign(text));
    const char *fraction = *point == '.' ? point + 1 : point;
    const size_t decimals = ntx__digits_at(fraction);
    const size_t digits = (size_t)(point - ntx__after_sign(text)) + decimals;
    if (digits == 0 || digits > 200) return 0;

    const char *rest = fraction + decimals;
    int power = 0;
    if (*rest) {
        uint64_t exponent = 0;
        if (*rest != 'e' && *rest != 'E') return 0;
        if (!ntx__read_whole(ntx__after_sign(rest + 1), &exponent)) return 0;
        power = (int)fmin(9999, (double)exponent);
        if (rest[1] == '-') power = -power;
    }

    char plain[256];
    snprintf(plain, sizeof plain, "%.*s%.*se%d", (int)(point - text), text, (int)decimals, fraction,
             power - (int)decimals);
    *value = strtod(plain, NULL);
    return 1;
}

/* The fewest digits that read back as the same number, in at most 31 bytes */
static void ntx__write_real(char *text, double value) {
    const int whole = ntx__finite(value) && fabs(value) < 1e15 && value == floor(value);
    for (int digits = 1; digits <= 17; digits++) {
        char local[48];
        snprintf(local, sizeof local, "%.*g", whole ? 17 : digits, value);
        const size_t point = strspn(local, "-0123456789");
        const int has_point = ntx__finite(value) && local[point] && local[point] != 'e';
        const char *rest = local + point + (has_point ? strcspn(local + point, "0123456789") : 0);
        if (snprintf(text, 32, "%.*s%s%s", (int)point, local, has_point ? "." : "", rest) < 0)
            return;

        double back = 0;
        if (!ntx__read_real(text, &back) || back == value) return;
    }
}

/* ==== [threads] ==================================================================================
   All parallel work is ntx__each: so many jobs, none of which writes what another touches. Threads
   change when things happen and never what happens.

   A step has many such loops, and OpenMP's threads spin between them without giving way, which
   starves any other program on the same cores. So a whole step is one parallel region. Its first
   thread runs the step and posts each loop, and whoever waits long offers its core to others. */

typedef void ntx__job(void *user, int index, int thread);

#if defined(NORMTX_OPENMP) && defined(_OPENMP)
#include <omp.h>
#if defined(__unix__) || defined(__APPLE__)
#include <sched.h>
#define NTX__GIVE_WAY() sched_yield()
#elif defined(_WIN32)
NTX__EXTERN __declspec(dllimport) int __stdcall SwitchToThread(void);
#define NTX__GIVE_WAY() SwitchToThread()
#else
#define NTX__GIVE_WAY() (void)0
#endif

typedef struct ntx__team {
    int size;      /* threads in the region */
    ntx__job *job; /* the loop that is posted; NULL ends the region */
    void *user;    /* for the job */
    int count;     /* of its jobs */
    int threads;   /* that take part in it */
    int posted;    /* loops so far */
    int done;      /* times that a thread but the first has finished one */
    int crowded;   /* for the first thread's waits */
} ntx__team;

static int ntx__threads_offered(int asked) {
    const int threads = asked ? asked : omp_get_max_threads();
#if _OPENMP >= 200805
    return ntx__min(threads, omp_get_thread_limit());
#else
    return threads;
#endif
}

/* Most waits are short, and a thread that gives way may lose its core for milliseconds. But one
   long wait shows that the cores are `crowded`, and the thread then gives way sooner. */
static void ntx__wait_for(const volatile int *counter, int value, int *crowded) {
    const double start = omp_get_wtime();
    const double patience = *crowded ? 1e-5 : 2e-4;
    double waited = 0;
    while (*counter != value) {
        if (waited > patience) NTX__GIVE_WAY();
        waited = omp_get_wtime() - start;
#pragma omp flush
    }
#pragma omp flush
    if (waited > 1e-3) *crowded = 1;
}

/* A job goes to the same thread each time, so its data stays in one cache. */
static void ntx__do_share(const ntx__team *team, int thread) {
    if (thread >= team->threads) return;
    for (int i = thread; i < team->count; i += team->threads) team->job(team->user, i, thread);
}

static void ntx__post_loop(ntx__team *team, ntx__job *job) {
    team->job = job;
    team->done = 0;
#pragma omp flush
    team->posted = (team->posted + 1) % 1024;
#pragma omp flush
}

static void ntx__serve(ntx__team *team, int thread) {
    int crowded = 0;
    for (int loop = 1;; loop = (loop + 1) % 1024) {
        ntx__wait_for(&team->posted, loop, &crowded);
        if (!team->job) return;
        ntx__do_share(team, thread);
#pragma omp flush
#pragma omp atomic
        team->done += 1;
    }
}

/* Calls work(user), with *team set to threads that stand by; unless there are some already. */
static void ntx__with_team(ntx__team **team, int threads, void (*work)(void *), void *user) {
    if (*team || threads == 1) {
        work(user);
        return;
    }
    ntx__team mine = {0};
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() > 0) {
        ntx__serve(&mine, omp_get_thread_num());
    } else {
        mine.size = omp_get_num_threads();
        *team = &mine;
        work(user);
        *team = NULL;
        ntx__post_loop(&mine, NULL);
    }
}

static void ntx__each(ntx__team *team, int threads, int count, ntx__job *job, void *user) {
    if (!team || threads == 1 || count == 1) {
        for (int i = 0; i < count; i++) job(user, i, 0);
        return;
    }
    team->user = user;
    team->count = count;
    team->threads = ntx__min(threads, team->size);
    ntx__post_loop(team, job);
    ntx__do_share(team, 0);
    ntx__wait_for(&team->done, team->size - 1, &team->crowded);
}

#else
typedef struct ntx__team ntx__team;

static int ntx__threads_offered(int asked) {
    (void)asked;
    return 1;
}

static void ntx__with_team(ntx__team **team, int threads, void (*work)(void *), void *user) {
    (void)team;
    (void)threads;
    work(user);
}

static void ntx__each(ntx__team *team, int threads, int count, ntx__job *job, void *user) {
    (void)team;
    (void)threads;
    for (int i = 0; i < count; i++) job(user, i, 0);
}
#endif

/* ==== [product] ==================================================================================
   c = scale a b (+ c), in portable C. ntx__linear reads two numbers for each product. This keeps a
   small tile of c in variables, so that each number it reads serves several, and in a form that
   compilers turn into whatever vectors they have. */

#if defined(__clang__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define NTX__UNROLL _Pragma("clang loop unroll(full)") /* plain "unroll" acts before inlining */
#elif !defined(__clang__) && defined(__GNUC__) && __GNUC__ >= 8
#define NTX__UNROLL _Pragma("GCC unroll 16")
#else
#define NTX__UNROLL
#endif

/* for (int i = 0; i < count; i++), for a constant count, which the compiler should write out */
#define NTX__UNROLLED(i, count) NTX__UNROLL for (int i = 0; (i) < (count); (i)++) /* NOLINT */

ntx_grid ntx_rows(ntx_real *at, int rows, int cols) {
    const ntx_grid g = {at, rows, cols, cols, 1};
    return g;
}

ntx_grid ntx_transpose(ntx_grid a) {
    const ntx_grid g = {a.at, a.cols, a.rows, a.across, a.down};
    return g;
}

static ntx_real *ntx__entry(ntx_grid g, int row, int col) {
    return g.at + row * g.down + col * g.across;
}

/* Part of a matrix, cut off at its edges */
static ntx_grid ntx__window(ntx_grid g, int row, int col, int rows, int cols) {
    g.at = ntx__entry(g, row, col);
    g.rows = ntx__min(rows, g.rows - row);
    g.cols = ntx__min(cols, g.cols - col);
    return g;
}

enum { NTX__SMALL_ROWS = 6, NTX__SMALL_COLS = 8, NTX__SMALL_DEPTH = 256 };

/* One tile of c. `strip` is b, in rows of NTX__SMALL_COLS. Past a's last row it repeats that. */
static void ntx__small_tile(ntx_grid c, ntx_grid a, const ntx_real *strip, ntx_real scale,
                            int add) {
    const ntx_real *a_row[NTX__SMALL_ROWS];
    ntx_real sum[NTX__SMALL_ROWS][NTX__SMALL_COLS] = {{0}};
    for (int i = 0; i < NTX__SMALL_ROWS; i++) a_row[i] = ntx__entry(a, ntx__min(i, a.rows - 1), 0);

    for (ptrdiff_t k = 0; k < a.cols; k++) {
        NTX__UNROLLED(i, NTX__SMALL_ROWS) {
            const ntx_real factor = a_row[i][k * a.across];
            NTX__UNROLLED(j, NTX__SMALL_COLS) sum[i][j] += factor * strip[k * NTX__SMALL_COLS + j];
        }
    }

    for (int i = 0; i < c.rows; i++) {
        for (int j = 0; j < c.cols; j++) {
            ntx_real *out = ntx__entry(c, i, j);
            *out = scale * sum[i][j] + (add ? *out : 0);
        }
    }
}

static void ntx__portable_matmul(ntx_grid c, ntx_grid a, ntx_grid b, ntx_real scale, int add) {
    ntx_real strip[NTX__SMALL_DEPTH * NTX__SMALL_COLS];
    for (int k = 0; k == 0 || k < a.cols; k += NTX__SMALL_DEPTH) {
        for (int j = 0; j < c.cols; j += NTX__SMALL_COLS) {
            const ntx_grid part = ntx__window(b, k, j, NTX__SMALL_DEPTH, NTX__SMALL_COLS);
            for (int row = 0; row < part.rows; row++)
                for (int col = 0; col < NTX__SMALL_COLS; col++)
                    strip[row * NTX__SMALL_COLS + col] =
                        col < part.cols ? *ntx__entry(part, row, col) : 0;

            for (int i = 0; i < c.rows; i += NTX__SMALL_ROWS)
                ntx__small_tile(ntx__window(c, i, j, NTX__SMALL_ROWS, NTX__SMALL_COLS),
                                ntx__window(a, i, k, NTX__SMALL_ROWS, NTX__SMALL_DEPTH), strip,
                                scale, add || k > 0);
        }
    }
}

/* One row of a, as in sampling, cannot repay those copies. */
static void ntx__plain_matmul(ntx_grid c, ntx_grid a, ntx_grid b, ntx_real scale, int add) {
    (void)ntx__linear_backward; /* three definitions that the library itself does not call */
    (void)ntx__forward;
    (void)ntx__backward;
    const int contiguous = c.across == 1 && a.across == 1 && b.down == 1 && b.across == b.rows;
    if (c.rows == 1 && contiguous && scale == 1 && !add)
        ntx__linear(c.at, a.at, b.at, 1, a.cols, c.cols);
    else ntx__portable_matmul(c, a, b, scale, add);
}

/* ==== [kernels] ==================================================================================
   The rest of Part III calls the plain loops through one table, ntx__kernels(). Without NORMTX_SIMD
   it holds those very loops, and with it their twins from Part IV. */

/* ---- Arithmetic that Part I has no need of ---- */

static void ntx__shift(ntx_real *y, ntx_real a, const ntx_real *x, int n) {
    for (int i = 0; i < n; i++) y[i] = a + x[i];
}

static ntx_real ntx__sum(const ntx_real *x, int n) {
    ntx_real sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    return sum;
}

static ntx_real ntx__dot(const ntx_real *a, const ntx_real *b, int n) {
    ntx_real sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

/* The moments of a weight that gets no gradient fade into subnormal numbers, which are slow. */
static void ntx__flushed_adamw_update(const ntx_param *p, const ntx_step *step) {
    ntx_real *m = step->state[0];
    ntx_real *v = step->state[1];
    ntx__adamw_update(p, step);
    for (int i = 0; i < p->rows * p->cols; i++) {
        if (fabs(m[i]) < 1e-34) m[i] = 0;
        if (v[i] < 1e-34) v[i] = 0;
    }
}

/* ---- Activations by number ---- */

enum {
    NTX__RELU,
    NTX__GELU,
    NTX__SWISH,
    NTX__ELU,
    NTX__SELU,
    NTX__SIGMOID,
    NTX__SOFTPLUS,
    NTX__TANH,
    NTX__ERF,
    NTX__ABS,
    NTX__EXP,
    NTX__RECIPROCAL
};

static const struct ntx__function {
    const char *name;
    void (*forward)(ntx_real *y, const ntx_real *x, int n);
    void (*backward)(ntx_real *dx, const ntx_real *dy, const ntx_real *x, int n);
} ntx__functions[] = {
    {"relu", ntx__relu, ntx__relu_backward},
    {"gelu", ntx__gelu, ntx__gelu_backward},
    {"swish", ntx__swish, ntx__swish_backward},
    {"elu", ntx__elu, ntx__elu_backward},
    {"selu", ntx__selu, ntx__selu_backward},
    {"sigmoid", ntx__sigmoid, ntx__sigmoid_backward},
    {"softplus", ntx__softplus, ntx__softplus_backward},
    {"tanh", ntx__tanh, ntx__tanh_backward},
    {"erf", ntx__erf, ntx__erf_backward},
    {"abs", ntx__abs, ntx__abs_backward},
    {"exp", ntx__exp, ntx__exp_backward},
    {"reciprocal", ntx__reciprocal, ntx__reciprocal_backward},
};

static void ntx__activate(int f, ntx_real *y, const ntx_real *x, int n) {
    ntx__functions[f].forward(y, x, n);
}

static void ntx__activate_backward(int f, ntx_real *dx, const ntx_real *dy, const ntx_real *x,
                                   int n) {
    ntx__functions[f].backward(dx, dy, x, n);
}

/* ---- Attention for all queries of one head and sequence ---- */

/* Dropout's factor for entry j of the row that has this key: 0 with probability p */
static ntx_real ntx__keep_factor(uint64_t key, int j, double p) {
    const uint64_t limit = (uint64_t)(p * 4294967296.0);
    return ntx__hash(key, (uint64_t)j) >> 32 >= limit ? (ntx_real)(1 / (1 - p)) : 0;
}

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its fields are grouped by tensor. */
typedef struct ntx__head {
    ntx__keys keys;              /* `count` is all that are not padding */
    ntx_real cap;                /* on the scores; 0 is none */
    ntx_real *dK;                /* laid out as keys.K */
    ntx_real *dV;                /* as keys.V */
    int queries;                 /* in this call */
    int position;                /* of the first of them */
    int causal;                  /* 1: each sees the keys up to its own position */
    const ntx_real *Q;           /* [queries, key_size]; if that size is 0, any pointer */
    ntx_real *dQ;                /* the same */
    int query_stride;            /* from one query to the next */
    ntx_real *Y;                 /* [queries, value_size] */
    const ntx_real *dY;          /* the same */
    int result_stride;           /* from one of those rows to the next */
    const ntx_real *scores;      /* [queries, keys] biases, or NULL */
    ntx_real *dscores;           /* the same */
    int scores_stride;           /* from one of those rows to the next */
    const ntx_real *by_distance; /* a bias at index (key - query's position), or NULL */
    ntx_real *dby_distance;      /* the same */
    double dropout;              /* its probability in this pass */
    uint64_t dropout_key;        /* with the next two, it decides the factors */
    int first_row;               /* of these queries, in the whole batch */
    int number;                  /* of this head */
    ntx_real *saved;             /* two numbers for each query, that a twin may keep */
    int saved_stride;            /* from one pair to the next */
    int part;                    /* which share of the work this call is to do */
    int parts;                   /* of how many */
    ntx_real *scratch;           /* five numbers for each key, or what a twin asks for */
} ntx__head;

static int ntx__keys_seen(const ntx__head *h, int query) {
    return h->causal ? ntx__min(h->keys.count, h->position + query + 1) : h->keys.count;
}

static uint64_t ntx__query_key(const ntx__head *h, int query) {
    const int row = h->first_row + query;
    return ntx__hash(ntx__hash(h->dropout_key, (uint64_t)row), (uint64_t)h->number);
}

static ntx_real ntx__bias_at(const ntx__head *h, int query, int key) {
    const ntx_real score = h->scores ? h->scores[query * h->scores_stride + key] : 0;
    return score + (h->by_distance ? h->by_distance[key - h->position - query] : 0);
}

static void ntx__add_to_biases(const ntx__head *h, int query, int key, ntx_real ds) {
    if (h->scores) h->dscores[query * h->scores_stride + key] += ds;
    if (h->by_distance) h->dby_distance[key - h->position - query] += ds;
}

/* The keys that one query sees */
static ntx__keys ntx__keys_for(const ntx__head *h, int query) {
    ntx__keys keys = h->keys;
    keys.count = ntx__keys_seen(h, query);
    return keys;
}

/* Its bias and keep take the first 2 keys.count numbers of the scratch space. */
static ntx__adjustments ntx__adjustments_for(const ntx__head *h, int query) {
    const int seen = ntx__keys_seen(h, query);
    ntx__adjustments with = {h->cap};
    if (h->scores || h->by_distance) {
        ntx_real *bias = h->scratch;
        for (int j = 0; j < seen; j++) bias[j] = ntx__bias_at(h, query, j);
        with.bias = bias;
    }
    if (h->dropout > 0) {
        ntx_real *keep = h->scratch + h->keys.count;
        const uint64_t key = ntx__query_key(h, query);
        for (int j = 0; j < seen; j++) keep[j] = ntx__keep_factor(key, j, h->dropout);
        with.keep = keep;
    }
    return with;
}

static int ntx__is_adjusted(ntx__adjustments with) {
    return with.cap > 0 || with.bias || with.keep;
}

static void ntx__attend_head(const ntx__head *h) {
    ntx_real *p = h->scratch + 2 * h->keys.count;
    for (int i = h->part; i < h->queries; i += h->parts) {
        const ntx__keys keys = ntx__keys_for(h, i);
        const ntx__adjustments with = ntx__adjustments_for(h, i);
        const ntx_real *q = h->Q + i * h->query_stride;
        ntx_real *y = h->Y + i * h->result_stride;
        if (ntx__is_adjusted(with)) ntx__adjusted_attend(y, p, q, &keys, with);
        else ntx__attend(y, p, q, &keys);
    }
}

/* All queries add to the same dK and dV, so the first share is all of the work. */
static void ntx__attend_head_backward(const ntx__head *h) {
    if (h->part > 0) return;
    ntx_real *p = h->scratch + 2 * h->keys.count;
    ntx_real *dp = p + h->keys.count;
    ntx_real *ds = dp + h->keys.count;
    for (int i = 0; i < h->queries; i++) {
        const ntx__keys keys = ntx__keys_for(h, i);
        const ntx__adjustments with = ntx__adjustments_for(h, i);
        const ntx_real *q = h->Q + i * h->query_stride;
        const ntx_real *dy = h->dY + i * h->result_stride;
        ntx_real *dq = h->dQ + i * h->query_stride;
        if (ntx__is_adjusted(with))
            ntx__adjusted_attend_backward(dq, h->dK, h->dV, p, dp, ds, dy, q, &keys, with);
        else ntx__attend_backward(dq, h->dK, h->dV, p, dp, ds, dy, q, &keys);

        if (!with.bias) continue;
        for (int j = 0; j < keys.count; j++) ntx__add_to_biases(h, i, j, ds[j]);
    }
}

/* ---- The table ---- */

/* clang-format off */
typedef ntx_real *ntx__out;
typedef const ntx_real *ntx__in;

typedef struct ntx__kernel_table {
    const char *instructions; /* for ntx_about */

    ntx_real (*unit)(ntx__out, ntx__in, int);
    void (*unit_backward)(ntx__out, ntx__in, ntx__in, ntx_real, int);
    void (*matmul)(ntx_grid, ntx_grid, ntx_grid, ntx_real, int);
    void (*embedding)(ntx__out, ntx__in, int, int);
    void (*embedding_backward)(ntx__out, ntx__in, int, int);
    void (*multiply)(ntx__out, ntx__in, ntx__in, int);
    void (*multiply_backward)(ntx__out, ntx__out, ntx__in, ntx__in, ntx__in, int);
    void (*lerp)(ntx__out, ntx__in, ntx__in, ntx__in, int);
    void (*lerp_backward)(ntx__out, ntx__out, ntx__out, ntx__in, ntx__in, ntx__in, ntx__in, int);
    void (*activate)(int, ntx__out, ntx__in, int);
    void (*activate_backward)(int, ntx__out, ntx__in, ntx__in, int);
    void (*rope)(ntx__out, ntx__in, ntx__in, ntx__in, int, int);
    void (*rope_backward)(ntx__out, ntx__in, ntx__in, ntx__in, int, int);
    void (*softmax)(ntx__out, ntx__in, int);
    void (*softmax_backward)(ntx__out, ntx__in, ntx__in, int);
    void (*scores)(ntx__out, ntx__in, const ntx__keys *, ntx__adjustments);
    ntx_real (*cross_entropy)(ntx__in, int, int);
    void (*cross_entropy_backward)(ntx__out, ntx__out, ntx__in, int, ntx_real, int);

    void (*adamw_update)(const ntx_param *, const ntx_step *);
    double (*sum_of_squares)(ntx__in, int);
    void (*unit_rows)(ntx__out, int, int);
    void (*unit_columns)(ntx__out, int, int);
    void (*adafactor_direction)(ntx__out, ntx__out, ntx__out, int, int, int);
    void (*adafactor_step)(ntx__out, ntx__in, int, int, double, double);
    void (*muon)(ntx__out, ntx__out, ntx__out, ntx__out, int, int, double, double, double,
                 ntx__linear_function *);

    void (*add)(ntx__out, ntx__in, ntx__in, int);
    void (*scale)(ntx__out, ntx_real, ntx__in, int);
    void (*shift)(ntx__out, ntx_real, ntx__in, int);
    void (*axpy)(ntx__out, ntx_real, ntx__in, int);
    ntx_real (*sum)(ntx__in, int);
    ntx_real (*dot)(ntx__in, ntx__in, int);

    /* If not NULL, it is shown each node of the tape, last first. It may give the node a faster op,
       or merge it with those that it reads. */
    void (*speed_up)(ntx_tensor);

    /* If not NULL: a copy of the weights, the scaling of the gradient and AdamW, in one pass */
    void (*fused_adamw)(ntx__out, ntx__out, ntx__out, ntx__out, ntx__in, ntx_real, int, ntx__adam);
} ntx__kernel_table;

static const ntx__kernel_table ntx__plain = {
    "scalar",

    ntx__unit, ntx__unit_backward,
    ntx__plain_matmul,
    ntx__embedding, ntx__embedding_backward,
    ntx__multiply, ntx__multiply_backward,
    ntx__lerp, ntx__lerp_backward,
    ntx__activate, ntx__activate_backward,
    ntx__rope, ntx__rope_backward,
    ntx__softmax, ntx__softmax_backward,
    ntx__adjusted_scores,
    ntx__cross_entropy, ntx__cross_entropy_backward,

    ntx__flushed_adamw_update, ntx__sum_of_squares,
    ntx__unit_rows, ntx__unit_columns,
    ntx__adafactor_direction, ntx__adafactor_step,
    ntx__muon,

    ntx__add, ntx__scale, ntx__shift, ntx__axpy, ntx__sum, ntx__dot,
};
/* clang-format on */

static const ntx__kernel_table *ntx__kernels(void); /* at the end of Part IV */

void ntx_matmul(ntx_grid c, ntx_grid a, ntx_grid b, ntx_real scale, int add) {
    ntx__kernels()->matmul(c, a, b, scale, add);
}

ntx_real ntx_dot(const ntx_real *x, const ntx_real *y, int n) {
    return ntx__kernels()->dot(x, y, n);
}

void ntx_axpy(ntx_real *y, ntx_real a, const ntx_real *x, int n) {
    ntx__kernels()->axpy(y, a, x, n);
}

/* ==== [tape] =====================================================================================
   The tape is a list of nodes in the order in which they were recorded. The first mistake is kept,
   and from then on every call returns the model's dummy node, so callers need not check. */

enum { NTX__NAME = 96, NTX__INPUTS = 6, NTX__STATES = 4, NTX__BUCKETS = 1024 };

/* What a tensor has rows for, if not NTX_TOKENS or NTX_SOURCE */
enum {
    NTX__FIXED = 0,    /* nothing: no batch changes their number */
    NTX__SEQUENCES = 3 /* each sequence, which counts as a single token */
};

enum { NTX__TRAINED, NTX__STATISTIC, NTX__CONSTANT }; /* kinds of leaf */

enum { NTX__NO_LOSS, NTX__MAIN_LOSS, NTX__EXTRA_LOSS }; /* what a node adds to */

/* Why a pass runs */
enum {
    NTX__EVALUATING, /* running statistics, and no dropout */
    NTX__PROBING,    /* the batch's statistics, and no dropout */
    NTX__CHECKING,   /* as in training, but the model does not change */
    NTX__LEARNING    /* training */
};

/* How threads may share one call of an op */
enum {
    NTX__WHOLE,   /* not at all */
    NTX__BY_ROWS, /* each token's rows stand alone, so it can be called on any range of tokens */
    NTX__BY_PARTS /* it divides its own work, by the part's index and count */
};

/* In a mask of an op's tensors, bit i is input i, and this is the result. */
enum { NTX__RESULT = 1 << NTX__INPUTS, NTX__ALL = 2 * NTX__RESULT - 1 };

/* An op, with what the plan may assume about it */
typedef struct ntx__op {
    ntx_op op;       /* its name and passes */
    int sharing;     /* as above */
    int keeps;       /* a mask of the values that its backward pass reads */
    int no_gradient; /* a mask of the inputs that it gives none */
    int overwrites;  /* 1: it can write a fresh gradient, which then needs no clearing */
} ntx__op;

/* A tensor that the model stores: a parameter, a running statistic or a constant */
typedef struct ntx__leaf {
    ntx_param param;               /* what users see of it */
    char name[NTX__NAME];          /* param.name */
    char role[NTX__NAME];          /* param.role */
    int kind;                      /* as above */
    double init;                   /* a vector's first value, */
    double (*at)(int, int, int);   /* or a constant's values, */
    struct ntx__leaf *lengths_of;  /* or the matrix whose row lengths it starts as */
    double centre;                 /* what a gain acts as when it is stored as 0 */
    int uses;                      /* of a running statistic's name so far */
    struct ntx__leaf *first_use;   /* of that name, if this is a later one */
    int frozen;                    /* 1: updates leave it alone */
    double rate;                   /* its multiple of the learning rate */
    double decay;                  /* its weight decay */
    ntx_real *state[NTX__STATES];  /* the optimizer's, or earlier values of a statistic */
    double squares;                /* its gradient's squared length, during an update */
    int overflowed;                /* 1: that update was not finite */
    ntx_tensor node;               /* its entry on the tape */
    struct ntx__leaf *same_bucket; /* the next in the table of names */
} ntx__leaf;

/* Where a node's value, or its gradient, is kept. [plan] lends out the buffers that are idle. */
typedef struct ntx__buffer {
    ntx_tensor owner; /* the first node to use it; NULL if this node needs none */
    int lent;         /* in the owner: 1 if later nodes use it too */
} ntx__buffer;

/* One entry of the tape: a leaf, an op's result, or another node reshaped */
struct ntx_node {
    ntx_model *model;         /* that it belongs to */
    int id;                   /* its place on the tape */
    int over;                 /* what it has rows for */
    int rows;                 /* for each token, or in all if it is fixed */
    int cols;                 /* channels */
    ntx__leaf *leaf;          /* if it is one */
    const ntx_op *op;         /* if it is computed */
    const ntx__op *known;     /* what the plan may assume about it; NULL is nothing */
    ntx_args args;            /* the op's */
    ntx_tensor home;          /* holds the numbers: this node, unless it is a reshape */
    int loss;                 /* what its mean adds to */
    int by_target;            /* 1: that is the mean over the targets that are counted */
    char watched[NTX__NAME];  /* its name from ntx_watch, or "" */
    struct ntx__place *place; /* where it was recorded */
    ntx_tensor previous;      /* on the tape */
    ntx_tensor next;          /* likewise */

    /* The plan */
    int turn;                /* its place in the order of the ops */
    int named;               /* 1: it can be inspected */
    int readers;             /* inputs of ops that are this node or a reshape of it */
    int from_parameters;     /* 1: built-in ops make it from leaves alone */
    int kept;                /* 1: its value is needed after the forward pass */
    int broadcast;           /* 1: it is one row that ops meet BY_ROWS; see ntx__gradient_copies */
    ntx_tensor last_reader;  /* its last use in the forward pass */
    ntx_tensor first_writer; /* the op whose backward pass is the first to add to its gradient */
    ntx__buffer value;       /* for its value */
    ntx__buffer grad;        /* for its gradient */
    ntx_tensor next_idle;    /* while planning, in a list of owners of idle buffers */
};

/* A stretch of the tape: the embedding, a sublayer or the final norm */
typedef struct ntx__place {
    char name[NTX__NAME];    /* "blocks.0.attn" */
    ntx_tensor before;       /* the stream that enters it */
    ntx_tensor after;        /* the stream that leaves it */
    ntx_tensor branch;       /* a sublayer's F(x) */
    int dropouts;            /* recorded in it so far */
    struct ntx__place *next; /* on the tape */
} ntx__place;

/* A name for ntx_read_activation */
typedef struct ntx__named {
    char name[NTX__NAME + 24];      /* with its suffixes */
    ntx_tensor node;                /* what it names */
    int is_weights;                 /* 1: not that attention's result, but its weights */
    int uses;                       /* of this name so far */
    struct ntx__named *same_bucket; /* the next in the table of names */
} ntx__named;

/* A node's numbers in one shard */
typedef struct ntx__slot {
    ntx_real *value; /* [rows, cols] */
    ntx_real *grad;  /* the same */
    ntx_real *saved; /* from the op's forward pass for its backward pass */
} ntx__slot;

/* Some of a batch's sequences, with activations and gradients of their own */
typedef struct ntx__shard {
    struct ntx__pass *pass; /* that it belongs to */
    ntx__slot *slot;        /* [nodes] */
    ntx_real *scratch;      /* for ops that run whole */
    int first;              /* its first sequence in the batch */
    int sequences;          /* how many it has */
    double loss[3];         /* its share of the batch's mean, by kind */
} ntx__shard;

/* What one call of an op covers of its shard */
typedef struct ntx__part {
    const ntx__shard *shard; /* that one */
    ntx_tensor node;         /* whose op is called */
    int thread;              /* that runs the call */
    int index;               /* among the parts of this op and shard */
    int count;               /* of those */
    int first_token;         /* BY_ROWS: where the call starts in the shard */
    int tokens;              /* and how many it covers; otherwise 0 */
    int fresh;               /* a mask of the inputs whose gradients hold nothing yet */
} ntx__part;

/* Which values and gradients a pass must still have at its end */
enum { NTX__KEEP_LOGITS, NTX__KEEP_NAMED, NTX__KEEP_ALL };

/* One side of a batch: its tokens, or its source */
typedef struct ntx__side {
    int time;     /* positions in a sequence */
    int32_t *ids; /* [sequences, time] */
    int *lengths; /* [sequences] positions that are not padding */
    double real;  /* the sum of those */
} ntx__side;

/* The memory for one use of the tape, and the batch that is in it */
typedef struct ntx__pass {
    ntx_model *model;    /* whose tape it runs */
    int keep;            /* as above */
    ntx__arena arena;    /* holds all that follows */
    int sequences;       /* that it is laid out for; 0 if it is not */
    int shards;          /* that they are split into */
    int threads;         /* that run them */
    int backward;        /* 1: it has room for gradients */
    ntx__shard *shard;   /* [shards] */
    ntx_real **scratch;  /* [threads], for ops that are shared */
    ntx__side side[4];   /* by `over`; the first and the last have a time of 1 */
    int32_t *targets;    /* [sequences, time] */
    double counted;      /* targets that are not -1 */
    ntx_real *inputs[4]; /* for ntx_input */
    int position;        /* of the first token to run; above 0 only in decoding */
    int purpose;         /* why it runs */
    int round;           /* backward passes since the last update, as dropout sees it */
    double boost;        /* of its gradient, to make up for its size among accumulated batches */
    int ran;             /* 1: its logits are those of its batch */
    int diverged;        /* 1: the loss was not finite */
} ntx__pass;

/* What the model's last batch has been through since the weights last changed */
enum { NTX__NOTHING, NTX__FORWARD, NTX__BOTH_WAYS };

typedef struct ntx__choice {
    double weight; /* in proportion to its probability */
    int32_t token; /* that may be drawn */
} ntx__choice;

typedef struct ntx__metadata {
    struct ntx__metadata *next; /* in the model's list */
    char key[NTX__NAME];        /* the text follows this struct */
} ntx__metadata;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its fields are grouped by topic. */
struct ntx_model {
    ntx_config config;              /* its own copy; first, so that the two have one address */
    char undeclared[32];            /* a name that ntx_value was asked for in vain, or "" */
    const ntx_placement *placement; /* the entries that it names */
    const ntx_normalizer *norm;
    const ntx_arch *arch;
    const ntx_optimizer *optimizer;
    const ntx_schedule *schedule;
    ntx__metadata *metadata; /* from ntx_set_metadata */
    ntx__team *team;         /* the threads that stand by, if any */

    /* The recording */
    void *records;                   /* a list of all its blocks of memory */
    struct ntx_node dummy;           /* what calls return after a mistake */
    int failed;                      /* 1 after a mistake */
    ntx_error failure;               /* the first one */
    ntx_tensor first;                /* of the tape */
    ntx_tensor last;                 /* likewise */
    int nodes;                       /* on it */
    ntx_tensor logits;               /* the network's result */
    ntx_tensor own_loss;             /* from ntx_set_loss */
    ntx__place outside;              /* the first place, which precedes the embedding */
    ntx__place *place;               /* the latest */
    ntx__leaf *leaves[NTX__BUCKETS]; /* by the hash of their names */
    ntx__leaf **params;              /* all leaves but the constants */
    int param_count;                 /* of those */
    ntx__named *names[NTX__BUCKETS]; /* the activations, by the hash of their names */
    ntx__named *activations;         /* and in order */
    int activation_count;            /* of those */
    ntx_tensor inputs[4];            /* from ntx_input */
    int looks_up[3];                 /* by `over`: 1 if it reads that side's ids */
    int has_source;                  /* 1 if any tensor is over NTX_SOURCE */
    int whole_batch;                 /* 1 if an op mixes sequences */
    int has_statistics;              /* 1 if it stores numbers that no optimizer trains */
    int reads_ahead;                 /* 1 if a token's result depends on later ones */
    ntx_tensor *order;               /* the computed nodes, as they are run */
    int ops;                         /* of those */

    /* Training */
    ntx__arena weights;        /* the leaves' values, and the vocabulary */
    ntx__arena state;          /* their gradients, and the optimizer's state */
    ntx__arena workspace;      /* holds the next one */
    ntx_real **update_scratch; /* [threads] */
    ntx__arena windows;        /* holds the next three */
    int window_room;           /* in sequences */
    int32_t *window_tokens;    /* [window_room, context], for ntx_train and ntx_evaluate */
    int32_t *window_targets;   /* likewise */
    int32_t *window_source;    /* likewise */
    ntx__pass pass;            /* of ntx_forward */
    int step;                  /* updates so far */
    double schedule_state[4];  /* the schedule's own */
    int pending;               /* backward passes since the last update */
    double first_size;         /* the ntx__batch_size of the first of them, but at least 1 */
    double pending_size;       /* that of them all */
    int spoiled;               /* 1 if one of their losses, or their gradient, was not finite */
    int may_go_back;           /* 1 if ntx_backward may come now */
    int progress;              /* of that pass's batch */

    /* Looking inside */
    ntx__pass inspection;      /* that batch again */
    int inspected;             /* its progress there */
    ntx__arena attention;      /* holds the next one */
    ntx_real *weights_read;    /* the attention weights that were last read, and their gradient */
    double weights_read_count; /* numbers in that */

    /* Decoding */
    ntx__pass cache;      /* one sequence, with all its rows */
    int held;             /* tokens in the window */
    int cached;           /* how many of them have been run */
    ntx__choice *choices; /* [vocab], working space */
    char *forbidden;      /* [vocab], in the same block */
};

static int ntx__size(const ntx_param *p) {
    return p->rows * p->cols;
}

static ntx_tensor ntx__mistake(ntx_model *m, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!m->failed) vsnprintf(m->failure.message, sizeof m->failure.message, format, arguments);
    va_end(arguments);
    m->failed = 1;
    return &m->dummy;
}

/* Zeroed memory that lives as long as the model; NULL after a mistake */
static void *ntx__record_memory(ntx_model *m, size_t size) {
    const size_t link = 16; /* room for a pointer, with the alignment of any field */
    void *block = m->failed ? NULL : ntx__allocate((double)(link + size), "the tape", &m->failure);
    if (!block) {
        m->failed = 1;
        return NULL;
    }
    *(void **)block = m->records;
    m->records = block;
    return memset((char *)block + link, 0, size);
}

/* ---- Nodes ---- */

static ntx_tensor ntx__new_node(ntx_model *m, int over, int rows, int cols) {
    if (rows < 1 || cols < 1) return ntx__mistake(m, "a tensor cannot be [%d, %d]", rows, cols);
    ntx_tensor x = (ntx_tensor)ntx__record_memory(m, sizeof *x);
    if (!x) return &m->dummy;
    x->model = m;
    x->id = m->nodes++;
    x->over = over;
    x->rows = rows;
    x->cols = cols;
    x->home = x;
    x->place = m->place;
    x->previous = m->last;
    if (m->last) m->last->next = x;
    else m->first = x;
    m->last = x;
    m->has_source |= over == NTX_SOURCE;
    return x;
}

int ntx_cols(ntx_tensor x) {
    return x ? x->cols : 1;
}

ntx_tensor ntx_apply(const ntx_op *op, ntx_args args) {
    ntx_tensor like = NULL;
    for (int i = NTX__INPUTS - 1; i >= 0; i--)
        if (args.in[i]) like = args.in[i];
    if (!like) return NULL;

    ntx_model *m = like->model;
    if (!op || !op->name || !op->forward || !op->backward)
        return ntx__mistake(m, "an op needs a name, a forward and a backward");
    if (args.saved < 0 || args.scratch < 0 || args.row_scratch < 0)
        return ntx__mistake(m, "%s asks for a negative amount of memory", op->name);
    ntx_tensor y = ntx__new_node(m, like->over, like->rows, args.cols ? args.cols : like->cols);
    static const ntx__op by_tokens = {{NULL}, NTX__BY_ROWS, NTX__RESULT - 1};
    y->op = op;
    y->known = args.by_tokens && !op->whole_batch ? &by_tokens : NULL;
    y->args = args;
    m->whole_batch |= op->whole_batch;
    return y;
}

static ntx_tensor ntx__apply(const ntx__op *known, ntx_args args) {
    ntx_tensor y = ntx_apply(&known->op, args);
    if (y) y->known = known;
    return y;
}

ntx_tensor ntx_reshape(ntx_tensor x, int cols) {
    if (!x || x->cols == cols) return x;
    const int64_t size = (int64_t)x->rows * x->cols;
    if (cols < 1 || size % cols || size / cols > INT_MAX)
        return ntx__mistake(x->model, "[%d, %d] cannot have %d columns", x->rows, x->cols, cols);
    ntx_tensor y = ntx__new_node(x->model, x->over, (int)(size / cols), cols);
    y->home = x->home;
    return y;
}

static int ntx__same_rows(ntx_tensor x, ntx_tensor z) {
    return x && z && x->over == z->over && x->rows == z->rows;
}

static int ntx__same_shape(ntx_tensor x, ntx_tensor z) {
    return ntx__same_rows(x, z) && x->cols == z->cols;
}

static int ntx__is_one_row(ntx_tensor x) {
    return x->over == NTX__FIXED && x->rows == 1;
}

/* The mistake of giving an op two tensors that do not go together */
static ntx_tensor ntx__misfit(const char *op, ntx_tensor x, ntx_tensor y) {
    if (!x && !y) return NULL;
    if (!x || !y) return ntx__mistake((x ? x : y)->model, "%s was given NULL", op);
    static const char *const each[] = {"", "tokens x ", "tokens x ", "sequences x "};
    return ntx__mistake(x->model, "%s cannot pair [%s%d, %d] with [%s%d, %d]", op, each[x->over],
                        x->rows, x->cols, each[y->over], y->rows, y->cols);
}

/* ---- Names and places ---- */

ntx_block ntx_scope(const ntx_block *b, const char *name) {
    ntx_block inner = *b;
    const char *outer = *name == '/' ? "" : b->ntx__scope;
    const char *last = *name == '/' ? name + 1 : name;
    const char *dot = *outer && *last ? "." : "";
    if (snprintf(inner.ntx__scope, NTX__NAME, "%s%s%s", outer, dot, last) >= NTX__NAME)
        ntx__mistake(b->ntx__model, "the name %s... is too long", inner.ntx__scope);
    return inner;
}

/* A later tensor takes over a name, so what is reported is a gain as it acts, not as stored. */
ntx_tensor ntx_watch(ntx_block *b, const char *name, ntx_tensor x) {
    const ntx_block inner = ntx_scope(b, name);
    const ntx_model *m = b->ntx__model;
    if (!x || m->failed) return x;
    for (ntx_tensor old = m->last; old && old->place == m->place; old = old->previous)
        if (ntx__is(old->watched, inner.ntx__scope)) old->watched[0] = 0;
    memcpy(x->watched, inner.ntx__scope, NTX__NAME);
    return x;
}

static void ntx__enter(ntx_block *b, const char *name, ntx_tensor stream) {
    ntx_model *m = b->ntx__model;
    const ntx_block inner = ntx_scope(b, name);
    ntx__place *place = (ntx__place *)ntx__record_memory(m, sizeof *place);
    if (!place) return;
    memcpy(place->name, inner.ntx__scope, NTX__NAME);
    place->before = stream;
    if (!stream) b->ntx__streams = NULL; /* an embedding starts a stack afresh */
    m->place->next = place;
    m->place = place;
}

static ntx_tensor ntx__leave(ntx_block *b, ntx_tensor stream) {
    ntx__place *place = b->ntx__model->place;
    if (!stream || !stream->over || (place->before && !ntx__same_shape(place->before, stream)))
        return ntx__mistake(b->ntx__model, "%s does not return the stream's shape", place->name);
    place->after = stream;
    if (!place->before) b->carry = stream; /* it starts as the embedding */
    return stream;
}

/* What the placement has put in the sublayer's block goes on to the next. */
static ntx_tensor ntx__leave_sublayer(ntx_block *b, const ntx_block *inner, ntx_tensor stream) {
    b->carry = inner->carry;
    b->ntx__streams = inner->ntx__streams;
    return ntx__leave(b, stream);
}

static ntx_tensor ntx__note_branch(ntx_block *b, ntx_tensor y) {
    b->ntx__model->place->branch = y;
    return y;
}

/* ---- Streams ---- */

struct ntx__stream {
    int index;                       /* that it was set under */
    ntx_tensor tensor;               /* what it was set to */
    const struct ntx__stream *older; /* the one that was set before it */
};

ntx_tensor ntx_stream(const ntx_block *b, int index) {
    for (const struct ntx__stream *s = b->ntx__streams; s; s = s->older)
        if (s->index == index) return s->tensor;
    return NULL;
}

void ntx_set_stream(ntx_block *b, int index, ntx_tensor x) {
    struct ntx__stream *s = (struct ntx__stream *)ntx__record_memory(b->ntx__model, sizeof *s);
    if (!s) return;
    s->index = index;
    s->tensor = x;
    s->older = b->ntx__streams;
    b->ntx__streams = s;
}

/* ---- Leaves ---- */

static ntx__leaf *ntx__leaf_named(const ntx_model *m, const char *name) {
    ntx__leaf *leaf = m->leaves[ntx__hash_name(0, name) % NTX__BUCKETS];
    while (leaf && !ntx__is(leaf->name, name)) leaf = leaf->same_bucket;
    return leaf;
}

/* The mistake of asking for a leaf again in another shape. Its usual cause is a placement's matrix
   with the name of one of the branch's. */
static ntx_tensor ntx__name_clash(ntx_model *m, const ntx__leaf *leaf) {
    const char *owner = NULL;
    if (ntx_has_role(&leaf->param, "up gate down")) owner = "the MLP";
    if (ntx_has_role(&leaf->param, "q k v o")) owner = "attention";
    if (!owner) return ntx__mistake(m, "%s is asked for in two shapes or kinds", leaf->name);
    return ntx__mistake(m,
                        "%s is asked for in two shapes: %s has a matrix named '%s', so give "
                        "yours another name",
                        leaf->name, owner, leaf->role);
}

/* The leaf of this name, which is made when it is first asked for */
static ntx_tensor ntx__leaf_node(ntx_block *b, const char *name, int rows, int cols, int kind) {
    ntx_model *m = b->ntx__model;
    const ntx_block inner = ntx_scope(b, name);
    const char *whole = inner.ntx__scope;
    if (ntx__begins(whole, "train.") || ntx__begins(whole, "text.") || ntx__begins(whole, "test."))
        return ntx__mistake(m, "checkpoints keep the name %s for themselves", whole);

    ntx__leaf *leaf = ntx__leaf_named(m, whole);
    if (leaf && (leaf->param.rows != rows || leaf->param.cols != cols || leaf->kind != kind))
        return ntx__name_clash(m, leaf);
    if (leaf) return leaf->node;

    ntx_tensor x = ntx__new_node(m, NTX__FIXED, rows, cols);
    leaf = (ntx__leaf *)ntx__record_memory(m, sizeof *leaf);
    if (!leaf) return &m->dummy;
    const ntx_param param = {leaf->name, leaf->role, rows, cols, kind == NTX__TRAINED};
    memcpy(leaf->name, whole, NTX__NAME);
    leaf->param = param;
    leaf->param.ntx__model = m;
    leaf->kind = kind;
    leaf->node = x;
    x->leaf = leaf;

    ntx__leaf **bucket = &m->leaves[ntx__hash_name(0, whole) % NTX__BUCKETS];
    leaf->same_bucket = *bucket;
    *bucket = leaf;
    if (kind != NTX__CONSTANT) m->param_count++;
    if (kind == NTX__STATISTIC) m->has_statistics = 1;
    return x;
}

ntx_tensor ntx_vector(ntx_block *b, const char *name, int size, double init) {
    ntx_tensor x = ntx__leaf_node(b, name, 1, size, NTX__TRAINED);
    if (x->leaf) x->leaf->init = init;
    return ntx_watch(b, name, x);
}

ntx_tensor ntx_gain(ntx_block *b, const char *name, ntx_tensor like, double init, double scale) {
    if (scale == 0) return ntx__mistake(b->ntx__model, "the gain %s has a scale of 0", name);
    ntx_tensor stored = ntx_vector(b, name, ntx_cols(like), scale);
    return ntx_watch(b, name, ntx_scale(stored, init / scale));
}

ntx_tensor ntx_matrix(ntx_block *b, const char *name, int rows, int cols) {
    ntx_block inner = ntx_scope(b, name);
    const char *dot = strrchr(inner.ntx__scope, '.');
    const char *role = dot ? dot + 1 : inner.ntx__scope;
    if (!*role) return ntx__mistake(b->ntx__model, "a matrix needs a name");
    ntx_tensor x = ntx__leaf_node(&inner, "weight", rows, cols, NTX__TRAINED);
    if (x->leaf) memcpy(x->leaf->role, role, strlen(role) + 1);
    return x;
}

ntx_tensor ntx_constant(ntx_block *b, const char *name, int rows, int cols,
                        double (*at)(int row, int col, int cols)) {
    ntx_tensor x = ntx__leaf_node(b, name, rows, cols, NTX__CONSTANT);
    if (!x->leaf) return x;
    x->leaf->at = at;
    x->leaf->init = 1;
    return x;
}

ntx_tensor ntx_stored(ntx_block *b, const char *name, int size, double init) {
    ntx_tensor x = ntx__leaf_node(b, name, 1, size, NTX__STATISTIC);
    if (x->leaf) x->leaf->init = init;
    return x;
}

/* A norm that is used again, as under `share`, has the same gain but meets other inputs. So each
   use has statistics of its own: "mean", then "mean.2", "mean.3" and so on. */
static ntx_tensor ntx__running_statistic(ntx_block *b, const char *name, int size, double init) {
    ntx_tensor first = ntx_stored(b, name, size, init);
    if (!first->leaf || ++first->leaf->uses == 1) return first;
    char numbered[32];
    snprintf(numbered, sizeof numbered, "%s.%d", name, first->leaf->uses);
    ntx_tensor later = ntx_stored(b, numbered, size, init);
    if (later->leaf) later->leaf->first_use = first->leaf;
    return later;
}

static ntx_tensor ntx__row_lengths(ntx_block *b, const char *name, ntx_tensor W) {
    ntx_tensor lengths = ntx_vector(b, name, W->rows, 1);
    if (lengths->leaf) lengths->leaf->lengths_of = W->leaf;
    return lengths;
}

static void ntx__set_centre(ntx_tensor gain, double centre) {
    if (gain->leaf) gain->leaf->centre = centre;
}

ntx_tensor ntx_norm_from(ntx_block *b, const char *name, ntx_tensor x, double factor) {
    ntx_tensor y = ntx_norm(b, name, x);
    const ntx_block inner = ntx_scope(b, name);
    const ntx_block whole = ntx_scope(&inner, "gain");
    ntx__leaf *gain = ntx__leaf_named(b->ntx__model, whole.ntx__scope);
    if (!gain) return ntx__mistake(b->ntx__model, "the norm %s has no gain", inner.ntx__scope);
    gain->init = (gain->centre + gain->init) * factor - gain->centre;
    return y;
}

static ntx_tensor ntx__ones(ntx_model *m, int cols) {
    char name[32];
    ntx_block root = {NULL};
    root.ntx__model = m;
    snprintf(name, sizeof name, "ones.%d", cols);
    return ntx_constant(&root, name, 1, cols, NULL);
}

int ntx_has_role(const ntx_param *p, const char *roles) {
    const size_t length = strlen(p->role);
    for (const char *word = roles; *word; word += strspn(word, " ")) {
        const size_t size = strcspn(word, " ");
        if (size > 0 && size == length && strncmp(word, p->role, size) == 0) return 1;
        word += size;
    }
    return 0;
}

/* An update calls this on many threads, but has emptied the cache before. */
void ntx_normalize(const ntx_param *p, int columns) {
    if (columns) ntx__kernels()->unit_columns(p->value, p->rows, p->cols);
    else ntx__kernels()->unit_rows(p->value, p->rows, p->cols);
    if (p->ntx__model && p->ntx__model->cached) p->ntx__model->cached = 0;
}

/* ==== [ops] ======================================================================================
   Each op has a forward pass, a backward pass, and a function that records it. The passes name
   their inputs and constants, and then call a kernel on each row. */

static int ntx__count(ntx_view v) {
    return v.rows * v.cols;
}

static const ntx__pass *ntx__pass_of(const ntx_call *c) {
    return c->ntx__part->shard->pass;
}

static const ntx_model *ntx__model_of(const ntx_call *c) {
    return ntx__pass_of(c)->model;
}

/* Where a call's first token is among all those of the batch */
static int ntx__first_token(const ntx_call *c) {
    const ntx__part *part = c->ntx__part;
    return part->shard->first * c->out.time + c->out.position + part->first_token;
}

/* The position of one of the call's tokens in its sequence */
static int ntx__position_of(const ntx_call *c, int token) {
    return c->out.position + (c->ntx__part->first_token + token) % c->out.time;
}

static int ntx__length_on(const ntx_call *c, int over, int sequence) {
    if (over == NTX__FIXED || over == NTX__SEQUENCES) return 1;
    return ntx__pass_of(c)->side[over].lengths[c->ntx__part->shard->first + sequence];
}

int ntx_length(const ntx_call *c, int sequence) {
    return ntx__length_on(c, c->ntx__part->node->over, sequence) - c->out.position;
}

/* ---- y = x W^T, as ntx__linear defines it ---- */

/* One product to compute:  c = a b (+ c) */
typedef struct ntx__product {
    ntx_grid c; /* it has no rows if there is nothing to do */
    ntx_grid a; /* [c.rows, depth] */
    ntx_grid b; /* [depth, c.cols] */
    int add;    /* 1: add to c */
} ntx__product;

/* One of `count` pieces of a product, cut across c's longer side. Each entry is the same sum in the
   same order however c is cut, provided that no piece is a single row. */
static ntx__product ntx__piece(ntx__product p, int index, int count) {
    const int by_rows = p.c.rows >= p.c.cols;
    const int unit = by_rows ? 12 : 64;
    const int size = by_rows ? p.c.rows : p.c.cols;
    const int first = unit * ntx__cut(size / unit, index, count);
    const int end = index + 1 == count ? size : unit * ntx__cut(size / unit, index + 1, count);
    if (first == end) {
        p.c.rows = 0;
    } else if (by_rows) {
        p.a = ntx__window(p.a, first, 0, end - first, p.a.cols);
        p.c = ntx__window(p.c, first, 0, end - first, p.c.cols);
    } else {
        p.b = ntx__window(p.b, 0, first, p.b.rows, end - first);
        p.c = ntx__window(p.c, 0, first, p.c.rows, end - first);
    }
    return p;
}

static ntx_grid ntx__values(ntx_view v) {
    return ntx_rows(v.value, v.rows, v.cols);
}

static ntx_grid ntx__grads(ntx_view v) {
    return ntx_rows(v.grad, v.rows, v.cols);
}

/* This call's piece of y = x W^T */
static ntx__product ntx__piece_of_y(const ntx_call *c) {
    const ntx_grid W = ntx__values(c->in[1]);
    const ntx__product y = {ntx__values(c->out), ntx__values(c->in[0]), ntx_transpose(W), 0};
    return ntx__piece(y, c->ntx__part->index, c->ntx__part->count);
}

/* This call's piece of the gradient of input 0, dx = dy W, or of input 1, dW = dy^T x. An even
   number of parts take one of the two products each, which keeps their pieces large. */
static ntx__product ntx__piece_of_gradient(const ntx_call *c, int input) {
    const ntx__part *part = c->ntx__part;
    const ntx_grid dy = ntx__grads(c->out);
    const int is_fresh = part->fresh >> input & 1;
    ntx__product p = {ntx__grads(c->in[input]), input == 0 ? dy : ntx_transpose(dy),
                      ntx__values(c->in[1 - input]), !is_fresh};
    if (part->count % 2) return ntx__piece(p, part->index, part->count);
    p = ntx__piece(p, part->index / 2, part->count / 2);
    if (part->index % 2 == input) p.c.rows = 0;
    return p;
}

static void ntx__compute(ntx__product p) {
    if (p.c.rows > 0) ntx_matmul(p.c, p.a, p.b, 1, p.add);
}

static void ntx__product_forward(const ntx_call *c) {
    ntx__compute(ntx__piece_of_y(c));
}

static void ntx__product_backward(const ntx_call *c) {
    ntx__compute(ntx__piece_of_gradient(c, 1));
    ntx__compute(ntx__piece_of_gradient(c, 0));
}

static const ntx__op ntx__product_op = {
    {"product", ntx__product_forward, ntx__product_backward}, NTX__BY_PARTS, 1 | 2, 0, 1};

ntx_tensor ntx_product(ntx_tensor x, ntx_tensor w) {
    if (!x || !w || w->over || x->cols != w->cols) return ntx__misfit("ntx_product", x, w);
    ntx_args args = {{x, w}};
    args.cols = w->rows;
    return ntx__apply(&ntx__product_op, args);
}

/* ---- x + z and x * z, where z may be smaller and is then broadcast ----
   The gradient of an entry that is broadcast is the sum over its copies. */

/* The row of z that goes with a row of x */
static int ntx__broadcast_row(ntx_view z, int row) {
    return z.rows == 1 ? 0 : row;
}

/* Calls `one` for each row, as a call of a single row. */
static void ntx__each_row(const ntx_call *c, void (*one)(ntx_view y, ntx_view x, ntx_view z)) {
    ntx_view y = c->out;
    ntx_view x = c->in[0];
    ntx_view z = c->in[1];
    if (z.rows == x.rows && z.cols == x.cols) { /* nothing is broadcast, so it is one long row */
        y.cols = x.cols = z.cols = ntx__count(y);
        one(y, x, z);
        return;
    }
    for (int row = 0; row < c->out.rows; row++) {
        const int z_row = ntx__broadcast_row(c->in[1], row);
        y.value = ntx__row(c->out, row);
        x.value = ntx__row(c->in[0], row);
        z.value = ntx__row(c->in[1], z_row);
        if (y.grad) {
            y.grad = ntx__grad_row(c->out, row);
            x.grad = ntx__grad_row(c->in[0], row);
            z.grad = ntx__grad_row(c->in[1], z_row);
        }
        one(y, x, z);
    }
}

static void ntx__add_row(ntx_view y, ntx_view x, ntx_view z) {
    const int group = x.cols / z.cols;
    if (group == 1) {
        ntx__kernels()->add(y.value, x.value, z.value, x.cols);
        return;
    }
    for (int j = 0; j < z.cols; j++)
        ntx__kernels()->shift(y.value + j * group, z.value[j], x.value + j * group, group);
}

static void ntx__add_row_backward(ntx_view y, ntx_view x, ntx_view z) {
    const int group = x.cols / z.cols;
    ntx_axpy(x.grad, 1, y.grad, x.cols);
    if (group == 1) {
        ntx_axpy(z.grad, 1, y.grad, x.cols);
        return;
    }
    for (int j = 0; j < z.cols; j++) z.grad[j] += ntx__kernels()->sum(y.grad + j * group, group);
}

static void ntx__mul_row(ntx_view y, ntx_view x, ntx_view z) {
    const int group = x.cols / z.cols;
    if (group == 1) {
        ntx__kernels()->multiply(y.value, x.value, z.value, x.cols);
        return;
    }
    for (int j = 0; j < z.cols; j++)
        ntx__kernels()->scale(y.value + j * group, z.value[j], x.value + j * group, group);
}

static void ntx__mul_row_backward(ntx_view y, ntx_view x, ntx_view z) {
    const int group = x.cols / z.cols;
    if (group == 1) {
        ntx__kernels()->multiply_backward(x.grad, z.grad, y.grad, x.value, z.value, x.cols);
        return;
    }
    for (int j = 0; j < z.cols; j++) {
        ntx_axpy(x.grad + j * group, z.value[j], y.grad + j * group, group);
        z.grad[j] += ntx_dot(x.value + j * group, y.grad + j * group, group);
    }
}

static void ntx__add_forward(const ntx_call *c) {
    ntx__each_row(c, ntx__add_row);
}

static void ntx__add_backward(const ntx_call *c) {
    ntx__each_row(c, ntx__add_row_backward);
}

static void ntx__mul_forward(const ntx_call *c) {
    ntx__each_row(c, ntx__mul_row);
}

static void ntx__mul_backward(const ntx_call *c) {
    ntx__each_row(c, ntx__mul_row_backward);
}

static const ntx__op ntx__add_op = {{"add", ntx__add_forward, ntx__add_backward}, NTX__BY_ROWS};
static const ntx__op ntx__mul_op = {
    {"mul", ntx__mul_forward, ntx__mul_backward}, NTX__BY_ROWS, 1 | 2};

static int ntx__broadcasts_to(ntx_tensor z, ntx_tensor x) {
    return x && z && (ntx__same_rows(x, z) || ntx__is_one_row(z)) && x->cols % z->cols == 0;
}

/* Records an op with the larger tensor first. */
static ntx_tensor ntx__pairwise(const ntx__op *op, ntx_tensor x, ntx_tensor y) {
    const ntx_args as_given = {{x, y}};
    const ntx_args swapped = {{y, x}};
    if (ntx__broadcasts_to(y, x)) return ntx__apply(op, as_given);
    if (ntx__broadcasts_to(x, y)) return ntx__apply(op, swapped);
    return ntx__misfit(op->op.name, x, y);
}

ntx_tensor ntx_add(ntx_tensor x, ntx_tensor y) {
    return ntx__pairwise(&ntx__add_op, x, y);
}

ntx_tensor ntx_mul(ntx_tensor x, ntx_tensor y) {
    return ntx__pairwise(&ntx__mul_op, x, y);
}

/* ---- y = a x, for a constant a ---- */

static void ntx__scale_forward(const ntx_call *c) {
    const ntx_real a = (ntx_real)c->number[0];
    ntx__kernels()->scale(c->out.value, a, c->in[0].value, ntx__count(c->out));
}

static void ntx__scale_backward(const ntx_call *c) {
    const ntx_real a = (ntx_real)c->number[0];
    ntx_axpy(c->in[0].grad, a, c->out.grad, ntx__count(c->out));
}

ntx_tensor ntx_scale(ntx_tensor x, double factor) {
    static const ntx__op op = {{"scale", ntx__scale_forward, ntx__scale_backward}, NTX__BY_ROWS};
    const ntx_args args = {{x}, {factor}};
    return ntx__apply(&op, args);
}

static void ntx__no_backward(const ntx_call *c) {
    (void)c;
}

ntx_tensor ntx_stop_gradient(ntx_tensor x) {
    static const ntx__op op = {{"stop", ntx__scale_forward, ntx__no_backward}, NTX__BY_ROWS, 0, 1};
    const ntx_args args = {{x}, {1}};
    return ntx__apply(&op, args);
}

/* ---- LERP and SLERP ---- */

static void ntx__lerp_op_forward(const ntx_call *c) {
    const ntx_view a = c->in[0];
    const ntx_view b = c->in[1];
    const ntx_view t = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__kernels()->lerp(ntx__row(y, i), ntx__row(a, i), ntx__row(b, i), t.value, y.cols);
}

static void ntx__lerp_op_backward(const ntx_call *c) {
    const ntx_view a = c->in[0];
    const ntx_view b = c->in[1];
    const ntx_view t = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__kernels()->lerp_backward(ntx__grad_row(a, i), ntx__grad_row(b, i), t.grad,
                                      ntx__grad_row(y, i), ntx__row(a, i), ntx__row(b, i), t.value,
                                      y.cols);
}

static void ntx__slerp_op_forward(const ntx_call *c) {
    const ntx_view a = c->in[0];
    const ntx_view b = c->in[1];
    const ntx_view t = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__slerp(ntx__row(y, i), ntx__row(a, i), ntx__row(b, i), t.value, y.cols);
}

static void ntx__slerp_op_backward(const ntx_call *c) {
    const ntx_view a = c->in[0];
    const ntx_view b = c->in[1];
    const ntx_view t = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__slerp_backward(ntx__grad_row(a, i), ntx__grad_row(b, i), t.grad, ntx__grad_row(y, i),
                            ntx__row(y, i), ntx__row(a, i), ntx__row(b, i), t.value, y.cols);
}

static const ntx__op ntx__lerp_op = {
    {"lerp", ntx__lerp_op_forward, ntx__lerp_op_backward}, NTX__BY_ROWS, 1 | 2 | 4};

static ntx_tensor ntx__between(const ntx__op *op, ntx_tensor a, ntx_tensor b, ntx_tensor t) {
    if (!ntx__same_shape(a, b)) return ntx__misfit(op->op.name, a, b);
    if (!ntx__broadcasts_to(t, a) || !ntx__is_one_row(t)) return ntx__misfit(op->op.name, a, t);
    if (t->cols < a->cols) t = ntx_mul(ntx__ones(a->model, a->cols), t);
    const ntx_args args = {{a, b, t}};
    return ntx__apply(op, args);
}

ntx_tensor ntx_lerp(ntx_tensor x, ntx_tensor y, ntx_tensor t) {
    return ntx__between(&ntx__lerp_op, x, y, t);
}

ntx_tensor ntx_slerp(ntx_tensor x, ntx_tensor y, ntx_tensor t) {
    static const ntx__op op = {
        {"slerp", ntx__slerp_op_forward, ntx__slerp_op_backward}, NTX__BY_ROWS, NTX__ALL};
    return ntx__between(&op, x, y, t);
}

/* ---- Activations and softmax ---- */

static void ntx__activation_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int f = (int)c->number[0];
    ntx__kernels()->activate(f, y.value, x.value, ntx__count(y));
}

static void ntx__activation_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int f = (int)c->number[0];
    ntx__kernels()->activate_backward(f, x.grad, y.grad, x.value, ntx__count(y));
}

static const ntx__op ntx__activation_op = {
    {"activation", ntx__activation_forward, ntx__activation_backward}, NTX__BY_ROWS, 1};

ntx_tensor ntx_activate(ntx_tensor x, const char *f) {
    if (!x) return NULL;
    if (!f) f = "";
    for (int i = 0; i < NTX__COUNT(ntx__functions); i++) {
        const ntx_args args = {{x}, {(double)i}};
        if (ntx__is(ntx__functions[i].name, f)) return ntx__apply(&ntx__activation_op, args);
    }
    return ntx__mistake(x->model, "there is no ungated activation '%s'", f);
}

ntx_tensor ntx_abs(ntx_tensor x) {
    return ntx_activate(x, "abs");
}

static void ntx__softmax_op_forward(const ntx_call *c) {
    const ntx_view s = c->in[0];
    const ntx_view p = c->out;
    for (int i = 0; i < p.rows; i++)
        ntx__kernels()->softmax(ntx__row(p, i), ntx__row(s, i), p.cols);
}

static void ntx__softmax_op_backward(const ntx_call *c) {
    const ntx_view s = c->in[0];
    const ntx_view p = c->out;
    for (int i = 0; i < p.rows; i++)
        ntx__kernels()->softmax_backward(ntx__grad_row(s, i), ntx__grad_row(p, i), ntx__row(p, i),
                                         p.cols);
}

ntx_tensor ntx_softmax(ntx_tensor x) {
    static const ntx__op op = {
        {"softmax", ntx__softmax_op_forward, ntx__softmax_op_backward}, NTX__BY_ROWS, NTX__RESULT};
    const ntx_args args = {{x}};
    return ntx__apply(&op, args);
}

/* ---- The unit norm ---- */

static void ntx__unit_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        c->saved[i] = ntx__kernels()->unit(ntx__row(y, i), ntx__row(x, i), y.cols);
}

static void ntx__unit_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__kernels()->unit_backward(ntx__grad_row(x, i), ntx__grad_row(y, i), ntx__row(y, i),
                                      c->saved[i], y.cols);
}

static const ntx__op ntx__unit_op = {
    {"unit", ntx__unit_op_forward, ntx__unit_op_backward}, NTX__BY_ROWS, NTX__RESULT};

ntx_tensor ntx_unit(ntx_tensor x) {
    ntx_args args = {{x}};
    args.saved = 1;
    return ntx__apply(&ntx__unit_op, args);
}

/* ---- What the norms with running statistics need ---- */

/* Each row's share in the statistics. Returns how many rows are not padding. */
static int ntx__row_shares(const ntx_call *c, ntx_real *share) {
    const int per_token = c->ntx__part->node->rows;
    const int per_sequence = c->out.time * per_token;
    int real = 0;
    for (int row = 0; row < c->out.rows; row++) {
        const int is_real = row % per_sequence / per_token < ntx_length(c, row / per_sequence);
        share[row] = (ntx_real)is_real;
        real += is_real;
    }
    ntx__scale(share, 1 / (ntx_real)real, share, c->out.rows);
    return real;
}

/* running <- (1 - rate) running + rate factor x, where that is finite */
static void ntx__track(ntx_view running, double rate, double factor, const ntx_real *x) {
    for (int i = 0; i < running.cols; i++) {
        const ntx_real next = (ntx_real)((1 - rate) * running.value[i] + rate * factor * x[i]);
        if (ntx__finite(next)) running.value[i] = next;
    }
}

static int ntx__is_learning(const ntx_call *c) {
    return ntx__pass_of(c)->purpose == NTX__LEARNING;
}

/* ---- Columns ---- */

static void ntx__slice_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int first = (int)c->number[0];
    for (int i = 0; i < y.rows; i++) ntx__copy(ntx__row(y, i), ntx__row(x, i) + first, y.cols);
}

static void ntx__slice_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int first = (int)c->number[0];
    for (int i = 0; i < y.rows; i++)
        ntx_axpy(ntx__grad_row(x, i) + first, 1, ntx__grad_row(y, i), y.cols);
}

ntx_tensor ntx_slice(ntx_tensor x, int first, int cols) {
    static const ntx__op op = {{"slice", ntx__slice_forward, ntx__slice_backward}, NTX__BY_ROWS};
    if (!x) return NULL;
    if (first < 0 || cols < 1 || cols > x->cols - first)
        return ntx__mistake(x->model, "ntx_slice cannot take %d columns from column %d of %d", cols,
                            first, x->cols);
    const ntx_args args = {{x}, {(double)first}, cols};
    return ntx__apply(&op, args);
}

static void ntx__concat_forward(const ntx_call *c) {
    const ntx_view left = c->in[0];
    const ntx_view right = c->in[1];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++) {
        ntx__copy(ntx__row(y, i), ntx__row(left, i), left.cols);
        ntx__copy(ntx__row(y, i) + left.cols, ntx__row(right, i), right.cols);
    }
}

static void ntx__concat_backward(const ntx_call *c) {
    const ntx_view left = c->in[0];
    const ntx_view right = c->in[1];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++) {
        ntx_axpy(ntx__grad_row(left, i), 1, ntx__grad_row(y, i), left.cols);
        ntx_axpy(ntx__grad_row(right, i), 1, ntx__grad_row(y, i) + left.cols, right.cols);
    }
}

ntx_tensor ntx_concat(ntx_tensor x, ntx_tensor y) {
    static const ntx__op op = {{"concat", ntx__concat_forward, ntx__concat_backward}, NTX__BY_ROWS};
    if (!ntx__same_rows(x, y) || x->cols > INT_MAX - y->cols)
        return ntx__misfit("ntx_concat", x, y);
    const ntx_args args = {{x, y}, {0}, x->cols + y->cols};
    return ntx__apply(&op, args);
}

/* Repeating and summing are each other's backward pass. Both have a narrow and a wide matrix. */
static void ntx__add_copies(ntx_grid wide, ntx_grid narrow) {
    for (int i = 0; i < wide.rows; i++) {
        ntx_real *to = ntx__entry(wide, i, 0);
        const ntx_real *from = ntx__entry(narrow, i, 0);
        if (narrow.cols == 1) ntx__kernels()->shift(to, *from, to, wide.cols);
        else
            for (int j = 0; j < wide.cols; j += narrow.cols) ntx_axpy(to + j, 1, from, narrow.cols);
    }
}

static void ntx__add_pieces(ntx_grid narrow, ntx_grid wide) {
    for (int i = 0; i < wide.rows; i++) {
        ntx_real *to = ntx__entry(narrow, i, 0);
        const ntx_real *from = ntx__entry(wide, i, 0);
        if (narrow.cols == 1) *to += ntx__kernels()->sum(from, wide.cols);
        else
            for (int j = 0; j < wide.cols; j += narrow.cols) ntx_axpy(to, 1, from + j, narrow.cols);
    }
}

static void ntx__repeat_forward(const ntx_call *c) {
    ntx__clear(c->out.value, ntx__count(c->out));
    ntx__add_copies(ntx__values(c->out), ntx__values(c->in[0]));
}

static void ntx__repeat_backward(const ntx_call *c) {
    ntx__add_pieces(ntx__grads(c->in[0]), ntx__grads(c->out));
}

ntx_tensor ntx_repeat(ntx_tensor x, int times) {
    static const ntx__op op = {{"repeat", ntx__repeat_forward, ntx__repeat_backward}, NTX__BY_ROWS};
    if (!x) return NULL;
    if (times < 1 || times > INT_MAX / x->cols)
        return ntx__mistake(x->model, "ntx_repeat cannot repeat %d columns %d times", x->cols,
                            times);
    const ntx_args args = {{x}, {0}, x->cols * times};
    return ntx__apply(&op, args);
}

static void ntx__sum_forward(const ntx_call *c) {
    ntx__clear(c->out.value, ntx__count(c->out));
    ntx__add_pieces(ntx__values(c->out), ntx__values(c->in[0]));
}

static void ntx__sum_backward(const ntx_call *c) {
    ntx__add_copies(ntx__grads(c->in[0]), ntx__grads(c->out));
}

ntx_tensor ntx_sum(ntx_tensor x, int cols) {
    static const ntx__op op = {{"sum", ntx__sum_forward, ntx__sum_backward}, NTX__BY_ROWS};
    if (!x) return NULL;
    if (cols < 1 || x->cols % cols)
        return ntx__mistake(x->model, "ntx_sum cannot cut %d columns into pieces of %d", x->cols,
                            cols);
    const ntx_args args = {{x}, {0}, cols};
    return ntx__apply(&op, args);
}

/* ---- Between a row for each token and a row for each sequence ----
   The numbers of a sequence's tokens already lie side by side, so both ways are a copy. */

/* How many numbers of x belong to a sequence, without its padding */
static int ntx__real_numbers(const ntx_call *c, ntx_tensor x, int sequence) {
    return ntx__length_on(c, x->over, sequence) * x->rows * x->cols;
}

static int ntx__numbers_folded(const ntx_call *c, int sequence) {
    ntx_tensor y = c->ntx__part->node;
    return ntx__min(ntx__real_numbers(c, y, sequence),
                    ntx__real_numbers(c, y->args.in[0], sequence));
}

static void ntx__fold_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int sequences = c->ntx__part->shard->sequences;
    ntx__clear(y.value, ntx__count(y));
    for (int i = 0; i < sequences; i++)
        ntx__copy(ntx__row(y, i * (y.rows / sequences)), ntx__row(x, i * (x.rows / sequences)),
                  ntx__numbers_folded(c, i));
}

static void ntx__fold_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const int sequences = c->ntx__part->shard->sequences;
    for (int i = 0; i < sequences; i++)
        ntx_axpy(ntx__grad_row(x, i * (x.rows / sequences)), 1,
                 ntx__grad_row(y, i * (y.rows / sequences)), ntx__numbers_folded(c, i));
}

static ntx_tensor ntx__record_fold(ntx_tensor x, int over, int cols) {
    static const ntx__op op = {{"fold", ntx__fold_forward, ntx__fold_backward}, NTX__WHOLE};
    const ntx_args args = {{x}, {0}, cols};
    ntx_tensor y = ntx__apply(&op, args);
    y->over = over;
    x->model->has_source |= over == NTX_SOURCE;
    x->model->reads_ahead = 1;
    return y;
}

ntx_tensor ntx_fold(ntx_tensor x, int count) {
    if (!x) return NULL;
    if ((x->over != NTX_TOKENS && x->over != NTX_SOURCE) || x->rows != 1)
        return ntx__mistake(x->model, "ntx_fold needs one row for each token");
    if (count < 1 || count > INT_MAX / x->cols)
        return ntx__mistake(x->model, "ntx_fold cannot take %d tokens of %d", count, x->cols);
    return ntx__record_fold(x, NTX__SEQUENCES, count * x->cols);
}

ntx_tensor ntx_unfold(ntx_tensor x, int cols, int sequence) {
    if (!x) return NULL;
    if (x->over != NTX__SEQUENCES || x->rows != 1)
        return ntx__mistake(x->model, "ntx_unfold needs one row for each sequence");
    if (sequence != NTX_TOKENS && sequence != NTX_SOURCE)
        return ntx__mistake(x->model, "ntx_unfold needs NTX_TOKENS or NTX_SOURCE");
    if (cols < 1 || x->cols % cols)
        return ntx__mistake(x->model, "ntx_unfold cannot cut %d columns into tokens of %d", x->cols,
                            cols);
    return ntx__record_fold(x, sequence, cols);
}

/* ---- What the batch brings: rows of a table by token or by position, or real numbers ---- */

static int ntx__table_row(const ntx_call *c, int token) {
    const int by = (int)c->number[0];
    if (by == NTX__FIXED) return ntx__position_of(c, token);
    return ntx__pass_of(c)->side[by].ids[ntx__first_token(c) + token];
}

static void ntx__lookup_forward(const ntx_call *c) {
    const ntx_view table = c->in[0];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__kernels()->embedding(ntx__row(y, i), table.value, ntx__table_row(c, i), y.cols);
}

static void ntx__lookup_backward(const ntx_call *c) {
    const ntx_view table = c->in[0];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__kernels()->embedding_backward(table.grad, ntx__grad_row(y, i), ntx__table_row(c, i),
                                           y.cols);
}

/* `by` is the side whose ids choose the rows, or NTX__FIXED for the positions. */
static ntx_tensor ntx__look_up(ntx_tensor table, int by, int over) {
    static const ntx__op op = {{"lookup", ntx__lookup_forward, ntx__lookup_backward}, NTX__WHOLE};
    if (!table) return NULL;
    ntx_model *m = table->model;
    const int rows = by ? m->config.vocab : m->config.context;
    if (table->over || table->rows < rows || (over != NTX_TOKENS && over != NTX_SOURCE))
        return ntx__mistake(m, "a lookup needs a sequence and a table of %d rows", rows);
    const ntx_args args = {{table}, {(double)by}};
    ntx_tensor y = ntx__apply(&op, args);
    y->over = over;
    y->rows = 1;
    m->looks_up[by] = 1;
    m->has_source |= over == NTX_SOURCE;
    return y;
}

ntx_tensor ntx_lookup(ntx_tensor table, int sequence) {
    return ntx__look_up(table, sequence, sequence);
}

ntx_tensor ntx_by_position(ntx_tensor table, ntx_tensor like) {
    return ntx__look_up(table, NTX__FIXED, like ? like->over : NTX__FIXED);
}

static void ntx__input_forward(const ntx_call *c) {
    const ntx_real *all = ntx__pass_of(c)->inputs[(int)c->number[0]];
    ntx__copy(c->out.value, all + ntx__first_token(c) * c->out.cols, ntx__count(c->out));
}

ntx_tensor ntx_input(ntx_block *b, int index, int cols, int sequence) {
    static const ntx__op op = {{"input", ntx__input_forward, ntx__no_backward}, NTX__BY_ROWS};
    ntx_model *m = b->ntx__model;
    if (index < 0 || index >= NTX__COUNT(m->inputs))
        return ntx__mistake(m, "ntx_input's index must be from 0 to 3, not %d", index);
    if (sequence != NTX_TOKENS && sequence != NTX_SOURCE)
        return ntx__mistake(m, "ntx_input needs NTX_TOKENS or NTX_SOURCE");

    ntx_tensor x = m->inputs[index];
    if (x && (x->cols != cols || x->over != sequence))
        return ntx__mistake(m, "input %d is asked for in two shapes", index);
    if (x) return x;
    x = ntx__new_node(m, sequence, 1, cols);
    x->op = &op.op;
    x->known = &op;
    x->args.number[0] = index;
    m->inputs[index] = x;
    return x;
}

/* ---- Positions ---- */

/* A position's row has the cosines, and then the sines. */
static double ntx__rope_table(int position, int i, int size) {
    const double angle = ntx__angle(position, i % (size / 2), size);
    return i < size / 2 ? cos(angle) : sin(angle);
}

static void ntx__rope_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view table = c->in[1];
    const ntx_view y = c->out;
    const int size = table.cols;
    for (int i = 0; i < y.rows; i++) {
        const ntx_real *cosine = ntx__row(table, ntx__position_of(c, i));
        ntx__kernels()->rope(ntx__row(y, i), ntx__row(x, i), cosine, cosine + size / 2,
                             y.cols / size, size);
    }
}

static void ntx__rope_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view table = c->in[1];
    const ntx_view y = c->out;
    const int size = table.cols;
    for (int i = 0; i < y.rows; i++) {
        const ntx_real *cosine = ntx__row(table, ntx__position_of(c, i));
        ntx__kernels()->rope_backward(ntx__grad_row(x, i), ntx__grad_row(y, i), cosine,
                                      cosine + size / 2, y.cols / size, size);
    }
}

ntx_tensor ntx_rope(ntx_block *b, ntx_tensor x, int head_size) {
    static const ntx__op op = {
        {"rope", ntx__rope_op_forward, ntx__rope_op_backward}, NTX__BY_ROWS, 2, 2};
    if (!x || !x->over || x->rows != 1 || head_size < 2 || head_size % 2 || x->cols % head_size)
        return ntx__mistake(b->ntx__model, "ntx_rope needs a row of whole heads of an even size "
                                           "for each token");
    char name[32];
    snprintf(name, sizeof name, "/rope.%d", head_size);
    const ntx_args args = {
        {x, ntx_constant(b, name, b->config->context, head_size, ntx__rope_table)}};
    return ntx__apply(&op, args);
}

/* The table is [buckets, heads], and the result [heads, distances], with distance 0 in
   the middle. */
static void ntx__t5_forward(const ntx_call *c) {
    const ntx_view table = c->in[0];
    const ntx_view y = c->out;
    const int both_ways = c->number[0] > 0;
    for (int j = 0; j < y.cols; j++) {
        const ntx_real *by_head = ntx__row(table, ntx__t5_bucket(j - y.cols / 2, both_ways));
        for (int head = 0; head < y.rows; head++) ntx__row(y, head)[j] = by_head[head];
    }
}

static void ntx__t5_backward(const ntx_call *c) {
    const ntx_view table = c->in[0];
    const ntx_view y = c->out;
    const int both_ways = c->number[0] > 0;
    for (int j = 0; j < y.cols; j++) {
        ntx_real *by_head = ntx__grad_row(table, ntx__t5_bucket(j - y.cols / 2, both_ways));
        for (int head = 0; head < y.rows; head++) by_head[head] += ntx__grad_row(y, head)[j];
    }
}

ntx_tensor ntx_by_distance(ntx_block *b, ntx_tensor table) {
    static const ntx__op op = {{"t5", ntx__t5_forward, ntx__t5_backward}, NTX__WHOLE};
    if (!table || table->over || table->rows != 32)
        return ntx__mistake(b->ntx__model, "ntx_by_distance needs a table of 32 rows");
    const ntx_args args = {{table}, {(double)b->bidirectional}, 2 * b->config->context - 1};
    ntx_tensor y = ntx__apply(&op, args);
    y->rows = table->cols;
    return y;
}

/* ---- Dropout ----
   Its factors are a hash of seed, site, step and entry, so the backward pass makes them again. */

/* A number for one use of dropout in the model, small enough to be exact in a double */
static double ntx__dropout_site(const ntx_block *b, uint64_t use) {
    return (double)(ntx__hash_name(ntx__hash((uint64_t)b->layer, use), b->ntx__scope) >> 12);
}

static double ntx__dropout_rate(const ntx__pass *p) {
    const int drops = p->purpose == NTX__LEARNING || p->purpose == NTX__CHECKING;
    return drops ? p->model->config.dropout : 0;
}

static uint64_t ntx__dropout_key(const ntx__pass *p, double site) {
    uint64_t key = ntx__hash(p->model->config.seed, (uint64_t)site);
    key = ntx__hash(key, NTX__FOR_DROPOUT);
    key = ntx__hash(key, (uint64_t)p->model->step);
    return ntx__hash(key, (uint64_t)p->round);
}

/* The factors for one row of the call, in its scratch space */
static ntx_real *ntx__dropout_factors(const ntx_call *c, int row) {
    const ntx__pass *p = ntx__pass_of(c);
    const double site = c->number[0];
    const double rate = ntx__dropout_rate(p);
    const int in_batch = ntx__first_token(c) * c->ntx__part->node->rows + row;
    const uint64_t key = ntx__hash(ntx__hash(ntx__dropout_key(p, site), (uint64_t)in_batch), 0);
    for (int j = 0; j < c->out.cols; j++)
        c->scratch[j] = rate > 0 ? ntx__keep_factor(key, j, rate) : 1;
    return c->scratch;
}

static void ntx__dropout_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__kernels()->multiply(ntx__row(y, i), ntx__row(x, i), ntx__dropout_factors(c, i),
                                 y.cols);
}

static void ntx__dropout_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++) {
        ntx_real *kept = ntx__dropout_factors(c, i);
        ntx__kernels()->multiply(kept, kept, ntx__grad_row(y, i), y.cols);
        ntx_axpy(ntx__grad_row(x, i), 1, kept, y.cols);
    }
}

ntx_tensor ntx_dropout(ntx_block *b, ntx_tensor x) {
    static const ntx__op op = {{"dropout", ntx__dropout_forward, ntx__dropout_backward},
                               NTX__BY_ROWS};
    if (!x || !x->over) return ntx__mistake(b->ntx__model, "a branch or dropout needs token rows");
    if (b->config->dropout == 0) return x;
    const int use = ++b->ntx__model->place->dropouts;
    ntx_args args = {{x}, {ntx__dropout_site(b, (uint64_t)use)}};
    args.scratch = x->cols;
    return ntx__apply(&op, args);
}

/* ---- Losses ---- */

static void ntx__loss_forward(const ntx_call *c) {
    const ntx_view z = c->in[0];
    const ntx_view loss = c->out;
    const int32_t *target = ntx__pass_of(c)->targets + ntx__first_token(c);
    for (int i = 0; i < z.rows; i++) {
        if (target[i] < 0) loss.value[i] = 0;
        else loss.value[i] = ntx__kernels()->cross_entropy(ntx__row(z, i), target[i], z.cols);
    }
}

static void ntx__loss_backward(const ntx_call *c) {
    const ntx_view z = c->in[0];
    const ntx_view loss = c->out;
    const int32_t *target = ntx__pass_of(c)->targets + ntx__first_token(c);
    for (int i = 0; i < z.rows; i++) {
        if (target[i] < 0) continue;
        ntx__kernels()->cross_entropy_backward(ntx__grad_row(z, i), c->scratch, ntx__row(z, i),
                                               target[i], loss.grad[i], z.cols);
    }
}

static void ntx__smoothing_op_forward(const ntx_call *c) {
    const ntx_view z = c->in[0];
    const ntx_view loss = c->out;
    const ntx_real e = (ntx_real)c->number[0];
    const int32_t *target = ntx__pass_of(c)->targets + ntx__first_token(c);
    for (int i = 0; i < z.rows; i++)
        loss.value[i] = target[i] < 0 ? 0 : ntx__smoothing(ntx__row(z, i), target[i], e, z.cols);
}

static void ntx__smoothing_op_backward(const ntx_call *c) {
    const ntx_view z = c->in[0];
    const ntx_view loss = c->out;
    const ntx_real e = (ntx_real)c->number[0];
    const int32_t *target = ntx__pass_of(c)->targets + ntx__first_token(c);
    for (int i = 0; i < z.rows; i++) {
        if (target[i] < 0) continue;
        ntx__smoothing_backward(ntx__grad_row(z, i), target[i], e, loss.grad[i], z.cols);
    }
}

static void ntx__record_loss_by_target(const ntx__op *op, ntx_args args, int kind) {
    args.cols = 1;
    ntx_tensor loss = ntx__apply(op, args);
    loss->loss = kind;
    loss->by_target = 1;
}

static void ntx__record_cross_entropy(ntx_tensor logits) {
    static const ntx__op op = {
        {"cross-entropy", ntx__loss_forward, ntx__loss_backward}, NTX__BY_ROWS, 1};
    static const ntx__op smoothing = {
        {"smoothing", ntx__smoothing_op_forward, ntx__smoothing_op_backward}, NTX__BY_ROWS};
    const double e = logits->model->config.label_smoothing;
    ntx_args args = {{logits}, {e}};
    args.scratch = logits->cols;
    ntx__record_loss_by_target(&op, args, NTX__MAIN_LOSS);
    if (e > 0) ntx__record_loss_by_target(&smoothing, args, NTX__EXTRA_LOSS);
}

void ntx_add_loss(ntx_tensor x, double weight) {
    if (x) ntx_scale(x, weight)->loss = NTX__EXTRA_LOSS;
}

void ntx_set_loss(ntx_tensor x) {
    if (!x) return;
    if (x->model->own_loss) ntx__mistake(x->model, "ntx_set_loss is called twice");
    x->model->own_loss = ntx_scale(x, 1);
    x->model->own_loss->loss = NTX__MAIN_LOSS;
}

/* ==== [attention] ================================================================================
   The op finds each head of each sequence in its tensors, and hands it to the kernel. */

/* Its inputs, in an order in which the first that is given has the result's rows */
enum { NTX__Q, NTX__SCORES, NTX__V, NTX__K, NTX__BY_DISTANCE };

/* Its constants */
enum { NTX__DROPOUT_SITE, NTX__SCALE, NTX__CAUSAL, NTX__GROUP };

static ntx_real *ntx__offset(ntx_real *base, int offset) {
    return base ? base + offset : NULL;
}

/* While decoding, a view starts at the new token, and the earlier keys lie before it. */
static void ntx__find_keys(ntx__head *h, const ntx_call *c, int sequence, int kv_head) {
    const ntx_config *config = &ntx__pass_of(c)->model->config;
    const ntx_view k = c->in[NTX__K];
    const ntx_view v = c->in[NTX__V];
    const int kv_heads = config->heads / (int)c->number[NTX__GROUP];
    const int first_row = sequence * v.time - v.position;
    h->keys.count = ntx__length_on(c, c->ntx__part->node->args.in[NTX__V]->over, sequence);
    h->keys.scale = (ntx_real)c->number[NTX__SCALE];
    h->cap = (ntx_real)config->attention_cap;

    h->keys.key_stride = k.cols;
    h->keys.key_size = k.cols / kv_heads;
    const int k_at = first_row * k.cols + kv_head * h->keys.key_size;
    h->keys.K = k.value ? k.value + k_at : c->scratch;
    h->dK = k.grad ? k.grad + k_at : c->scratch;

    h->keys.value_stride = v.cols;
    h->keys.value_size = v.cols / kv_heads;
    const int v_at = first_row * v.cols + kv_head * h->keys.value_size;
    h->keys.V = v.value + v_at;
    h->dV = v.grad ? v.grad + v_at : c->scratch;
}

static ntx__head ntx__find_head(const ntx_call *c, int sequence, int head) {
    const ntx__pass *p = ntx__pass_of(c);
    const ntx_view q = c->in[NTX__Q];
    const ntx_view scores = c->in[NTX__SCORES];
    const ntx_view y = c->out;
    const ntx_view by_distance = c->in[NTX__BY_DISTANCE];
    const int heads = p->model->config.heads;
    const int first_row = sequence * y.time;
    ntx__head h = {{NULL}};
    ntx__find_keys(&h, c, sequence, head / (int)c->number[NTX__GROUP]);
    h.queries = y.time;
    h.position = y.position;
    h.causal = c->number[NTX__CAUSAL] > 0;

    const int q_at = first_row * q.cols + head * h.keys.key_size;
    h.Q = q.value ? q.value + q_at : c->scratch;
    h.dQ = q.grad ? q.grad + q_at : c->scratch;
    h.query_stride = q.cols;

    const int y_at = first_row * y.cols + head * h.keys.value_size;
    h.Y = y.value + y_at;
    h.dY = y.grad ? y.grad + y_at : c->scratch;
    h.result_stride = y.cols;

    const int scores_at = first_row * scores.cols + head * (scores.cols / heads);
    h.scores = ntx__offset(scores.value, scores_at);
    h.dscores = ntx__offset(scores.grad, scores_at);
    h.scores_stride = scores.cols;

    const int distance_0 = head * by_distance.cols + by_distance.cols / 2;
    h.by_distance = ntx__offset(by_distance.value, distance_0);
    h.dby_distance = ntx__offset(by_distance.grad, distance_0);

    h.dropout = ntx__dropout_rate(p);
    h.dropout_key = ntx__dropout_key(p, c->number[NTX__DROPOUT_SITE]);
    h.first_row = ntx__first_token(c) + first_row;
    h.number = head;
    h.saved = c->saved + 2 * (first_row * heads + head);
    h.saved_stride = 2 * heads;
    h.parts = 1;
    h.scratch = c->scratch;
    return h;
}

/* The heads that one call takes. A task is all that adds to the same gradients: one sequence's
   group of heads, or all sequences' if they share a bias. With more parts than tasks, several parts
   share each task, unless q is the same tensor as k or v: their gradients would then meet. */
typedef struct ntx__heads {
    int group;    /* heads that have the same keys and values */
    int groups;   /* in a sequence */
    int per_task; /* heads */
    int shares;   /* parts that share a task */
    int first;    /* of this call's heads, where each counts once for each share */
    int end;      /* past the last */
} ntx__heads;

static ntx__heads ntx__heads_of(const ntx_call *c) {
    const ntx__part *part = c->ntx__part;
    ntx__heads heads = {(int)c->number[NTX__GROUP]};
    heads.groups = ntx__model_of(c)->config.heads / heads.group;
    const int sequences = c->out.rows / c->out.time;
    const int together = c->in[NTX__BY_DISTANCE].value ? sequences : 1;
    const int tasks = sequences / together * heads.groups;
    const ntx_real *q = c->in[NTX__Q].value;
    const int q_stands_alone = !q || (q != c->in[NTX__K].value && q != c->in[NTX__V].value);

    heads.per_task = together * heads.group;
    heads.shares = q_stands_alone ? ntx__max(1, part->count / tasks) : 1;
    heads.first = heads.per_task * ntx__cut(tasks * heads.shares, part->index, part->count);
    heads.end = heads.per_task * ntx__cut(tasks * heads.shares, part->index + 1, part->count);
    return heads;
}

static ntx__head ntx__nth_head(const ntx_call *c, const ntx__heads *heads, int n) {
    const int task = n / heads->per_task / heads->shares;
    const int in_task = n % heads->per_task;
    const int sequence = task / heads->groups + in_task / heads->group;
    const int head = task % heads->groups * heads->group + in_task % heads->group;
    ntx__head h = ntx__find_head(c, sequence, head);
    h.part = n / heads->per_task % heads->shares;
    h.parts = heads->shares;
    return h;
}

static void ntx__attention_forward(const ntx_call *c) {
    const ntx__heads heads = ntx__heads_of(c);
    for (int n = heads.first; n < heads.end; n++) {
        const ntx__head h = ntx__nth_head(c, &heads, n);
        ntx__attend_head(&h);
    }
}

static void ntx__attention_backward(const ntx_call *c) {
    const ntx__heads heads = ntx__heads_of(c);
    for (int n = heads.first; n < heads.end; n++) {
        const ntx__head h = ntx__nth_head(c, &heads, n);
        ntx__attend_head_backward(&h);
    }
}

static const ntx__op ntx__attention_op = {
    {"attention", ntx__attention_forward, ntx__attention_backward}, NTX__BY_PARTS, NTX__ALL};

static int ntx__has_token_rows(ntx_tensor x) {
    return x && x->over && x->rows == 1;
}

/* How many heads of q share one of k and v; 0 if the tensors do not fit */
static int ntx__attention_group(const ntx_config *c, ntx_attention a, int causal) {
    ntx_tensor queries = a.q ? a.q : a.scores ? a.scores : a.v;
    if (!ntx__has_token_rows(a.v) || !ntx__has_token_rows(queries)) return 0;
    if (causal && queries->over != a.v->over) return 0;
    if (a.scores && !ntx__same_rows(a.scores, queries)) return 0;
    if (a.scores && a.scores->cols != (double)c->heads * c->context) return 0;
    if (a.by_distance && (a.by_distance->over || a.by_distance->rows != c->heads)) return 0;
    if (a.by_distance && a.by_distance->cols != 2 * c->context - 1) return 0;
    if (!a.q) return !a.k && a.v->cols % c->heads == 0;

    if (!ntx__same_rows(a.k, a.v) || a.q->cols % c->heads || a.q->cols % a.k->cols) return 0;
    const int group = a.q->cols / a.k->cols;
    if (c->heads % group || a.v->cols % (c->heads / group) || a.v->cols > INT_MAX / group) return 0;
    return group;
}

ntx_tensor ntx_attend(ntx_block *b, ntx_attention a) {
    const ntx_config *c = b->config;
    const int causal = !b->bidirectional && !b->memory;
    const int group = ntx__attention_group(c, a, causal);
    if (!group)
        return ntx__mistake(b->ntx__model, "ntx_attend's inputs in %s do not fit", b->ntx__scope);
    b->ntx__model->reads_ahead |= !causal && a.v->over == NTX_TOKENS;

    ntx_args args = {{a.q, a.scores, a.v, a.k, a.by_distance},
                     {ntx__dropout_site(b, 0), a.scale, (double)causal, (double)group}};
    args.cols = a.v->cols * group;
    args.saved = 2 * c->heads;
    args.scratch = 5 * c->context;
    return ntx__apply(&ntx__attention_op, args);
}

/* ==== [catalog] ==================================================================================
   The optimizers and schedules as entries, and one way to list all choices of any setting. */

static void ntx__run_adamw(const ntx_param *p, const ntx_step *step) {
    ntx__kernels()->adamw_update(p, step);
}

static void ntx__adafactor_update(const ntx_param *p, const ntx_step *step) {
    ntx_real *R = step->state[0];
    ntx_real *C = step->state[1];
    ntx__kernels()->adafactor_direction(p->grad, R, C, p->rows, p->cols, step->t);
    ntx__kernels()->adafactor_step(p->value, p->grad, ntx__size(p), step->t, step->lr,
                                   step->weight_decay);
}

static int ntx__adafactor_state(const ntx_param *p, int which) {
    return which == 0 ? p->rows : p->cols;
}

/* Muon is for the blocks' matrices. All else takes AdamW, at a rate of its own that follows the
   same schedule. */
static const ntx_setting ntx__muon_settings[] = {
    {"momentum", 0.95, 0, 0.999999, "muon: its memory of g"},
    {"adam_lr", 0.003, 0, 1e6, "muon: the highest rate of embeddings, head and vectors"},
    {NULL},
};

static int ntx__is_block_matrix(const ntx_param *p) {
    return p->role[0] && strstr(p->name, "blocks.");
}

static void ntx__linear_by_matmul(ntx_real *y, const ntx_real *x, const ntx_real *W, int rows,
                                  int in, int out) {
    ntx_matmul(ntx_rows(y, rows, out), ntx_rows((ntx_real *)x, rows, in),
               ntx_transpose(ntx_rows((ntx_real *)W, out, in)), 1, 0);
}

static void ntx__muon_update(const ntx_param *p, const ntx_step *step) {
    const ntx_config *c = step->config;
    if (ntx__is_block_matrix(p)) {
        ntx__kernels()->muon(p->value, step->state[0], p->grad, step->scratch, p->rows, p->cols,
                             step->lr, step->weight_decay, ntx_value(c, "momentum"),
                             ntx__linear_by_matmul);
        return;
    }
    ntx_step adam = *step;
    adam.lr = c->lr > 0 ? step->lr / c->lr * ntx_value(c, "adam_lr") : 0;
    ntx__run_adamw(p, &adam);
}

static int ntx__muon_state(const ntx_param *p, int which) {
    return which == 1 && ntx__is_block_matrix(p) ? 0 : ntx__size(p);
}

static double ntx__muon_scratch(const ntx_param *p) {
    const double side = ntx__min(p->rows, p->cols);
    return ntx__is_block_matrix(p) ? (double)p->rows * p->cols + 2 * side * side : 0;
}

static const ntx_optimizer ntx__optimizers[] = {
    {"adamw", ntx__run_adamw, 2, "", "Adam with decoupled weight decay",
     "Loshchilov and Hutter 2017"},
    {"adafactor", ntx__adafactor_update, 2, "lr=0.03", "factored moments, relative steps",
     "Shazeer and Stern 2018", ntx__adafactor_state},
    {"muon", ntx__muon_update, 2, "lr=0.02 weight_decay=0", "orthogonalized momentum",
     "Jordan et al. 2024", ntx__muon_state, ntx__muon_scratch, ntx__muon_settings},
};

static double ntx__cosine_rate(const ntx_config *c, int step, const double *state) {
    (void)state;
    return ntx__warmup_cosine(step, c->warmup, c->steps, c->lr, c->final_lr);
}

static double ntx__constant_rate(const ntx_config *c, int step, const double *state) {
    return step < c->warmup ? ntx__cosine_rate(c, step, state) : c->lr;
}

static const ntx_setting ntx__hold_settings[] = {
    {"hold", 0, 0, 1,
     "linear, inverse-root: the share of the steps after the warm-up at full rate"},
    {NULL},
};

static double ntx__start_of_fall(const ntx_config *c) {
    return c->warmup + ntx_value(c, "hold") * (c->steps - c->warmup);
}

static double ntx__linear_rate(const ntx_config *c, int step, const double *state) {
    const double start = ntx__start_of_fall(c);
    if (step < c->warmup || step < start) return ntx__constant_rate(c, step, state);
    const double progress = fmin(1, (step - start) / fmax(1, c->steps - start));
    return c->final_lr + (c->lr - c->final_lr) * (1 - progress);
}

static double ntx__inverse_root_rate(const ntx_config *c, int step, const double *state) {
    const double start = ntx__start_of_fall(c);
    if (step < c->warmup || step < start) return ntx__constant_rate(c, step, state);
    return c->lr * sqrt(fmax(1, start) / (step + 1.0));
}

static const ntx_schedule ntx__schedules[] = {
    {"cosine", ntx__cosine_rate, NULL, "a warm-up, then half a cosine to final_lr"},
    {"linear", ntx__linear_rate, NULL, "a warm-up, then a straight line to final_lr", NULL,
     ntx__hold_settings},
    {"constant", ntx__constant_rate, NULL, "a warm-up, then lr"},
    {"inverse-root", ntx__inverse_root_rate, NULL, "a warm-up, then a fall as 1 / sqrt(step)",
     "Vaswani et al. 2017", ntx__hold_settings},
};

static const ntx_arch ntx__archs[] = {
    {"transformer", NULL, NULL, NULL, NULL, "attention and an MLP", "Vaswani et al. 2017"},
};

/* The choices that need no code of their own */
static const struct ntx__simple_choice {
    const char *key; /* of the setting; "form" stands for each of nGPT's NAME_form */
    ntx_entry entry; /* for ntx_list */
} ntx__simple_choices[] = {
    {"pos", {"rope", "q and k turn with the position", "Su et al. 2021"}},
    {"pos", {"learned", "a learned vector for each position", "Gehring et al. 2017"}},
    {"pos", {"sinusoidal", "fixed sines and cosines", "Vaswani et al. 2017"}},
    {"pos", {"t5", "a learned bias by distance", "Raffel et al. 2020"}},
    {"pos", {"none", "only the causal mask"}},
    {"qk_norm", {"none", "no norm"}},
    {"qk_norm", {"head", "over each head", "Gemma Team 2025"}},
    {"qk_norm", {"full", "over all heads together", "Team OLMo 2024"}},
    {"form", {"vector", "learned for each channel"}},
    {"form", {"scalar", "one learned number"}},
    {"form", {"fixed", "stays at its init"}},
};

/* A choice of any kind */
typedef struct ntx__option {
    ntx_entry entry;             /* its name is NULL if there is no such choice */
    const ntx_setting *settings; /* that it declares */
    const void *whole;           /* the ntx_placement, or whatever it is */
} ntx__option;

static ntx__option ntx__option_of(const void *whole, ntx_entry e, const ntx_setting *settings) {
    const ntx__option option = {{e.name, e.equation ? e.equation : "", e.paper ? e.paper : "",
                                 e.defaults ? e.defaults : ""},
                                settings,
                                whole};
    return option;
}

static ntx__option ntx__no_option(void) {
    const ntx_entry none = {NULL};
    return ntx__option_of(NULL, none, NULL);
}

/* Entry i of a built-in table, or NULL past its end */
#define NTX__ROW(table, i) ((i) < NTX__COUNT(table) ? &(table)[i] : NULL)

/* The same for a table of Part I that Part II continues */
#define NTX__ROW_OF_BOTH(table, rest, i)                                                           \
    ((i) < NTX__COUNT(table) ? &(table)[i] : NTX__ROW(rest, (i)-NTX__COUNT(table)))

/* Entry i of a catalog's list, or with no catalog the built-in one. Callers count up from 0, so
   they never pass the NULL that ends a list. */
#define NTX__NTH(catalog, list, i, built_in)                                                       \
    ((catalog) ? ((catalog)->list ? (catalog)->list[i] : NULL) : (built_in))

static ntx__option ntx__nth_simple(const char *key, int i) {
    if (ntx__is(key, "act") && i < NTX__COUNT(ntx__acts)) {
        const ntx_entry entry = {ntx__acts[i].name, ntx__acts[i].equation, ntx__acts[i].paper};
        return ntx__option_of(NULL, entry, NULL);
    }
    if (strstr(key, "_form")) key = "form";
    for (int j = 0; j < NTX__COUNT(ntx__simple_choices); j++) {
        if (!ntx__is(ntx__simple_choices[j].key, key)) continue;
        if (i == 0) return ntx__option_of(NULL, ntx__simple_choices[j].entry, NULL);
        i--;
    }
    return ntx__no_option();
}

static ntx__option ntx__nth_placement(const ntx_catalog *catalog, int i) {
    const ntx_placement *p = NTX__NTH(catalog, placements, i,
                                      NTX__ROW_OF_BOTH(ntx__placements, ntx__other_placements, i));
    if (!p) return ntx__no_option();
    const ntx_entry entry = {p->name, p->equation, p->paper, p->defaults};
    return ntx__option_of(p, entry, p->settings);
}

static ntx__option ntx__nth_norm(const ntx_catalog *catalog, int i) {
    const ntx_normalizer *n =
        NTX__NTH(catalog, norms, i, NTX__ROW_OF_BOTH(ntx__norms, ntx__other_norms, i));
    if (!n) return ntx__no_option();
    const ntx_entry entry = {n->name, n->equation, n->paper};
    return ntx__option_of(n, entry, n->settings);
}

static ntx__option ntx__nth_arch(const ntx_catalog *catalog, int i) {
    const ntx_arch *a = NTX__NTH(catalog, archs, i, NTX__ROW(ntx__archs, i));
    if (!a) return ntx__no_option();
    const ntx_entry entry = {a->name, a->equation, a->paper, a->defaults};
    return ntx__option_of(a, entry, a->settings);
}

static ntx__option ntx__nth_optimizer(const ntx_catalog *catalog, int i) {
    const ntx_optimizer *o = NTX__NTH(catalog, optimizers, i, NTX__ROW(ntx__optimizers, i));
    if (!o) return ntx__no_option();
    const ntx_entry entry = {o->name, o->equation, o->paper, o->defaults};
    return ntx__option_of(o, entry, o->settings);
}

static ntx__option ntx__nth_schedule(const ntx_catalog *catalog, int i) {
    const ntx_schedule *s = NTX__NTH(catalog, schedules, i, NTX__ROW(ntx__schedules, i));
    if (!s) return ntx__no_option();
    const ntx_entry entry = {s->name, s->equation, s->paper};
    return ntx__option_of(s, entry, s->settings);
}

/* Choice i of a setting among those of the catalog alone, or with NULL among the built-in ones */
static ntx__option ntx__nth(const ntx_catalog *catalog, const char *key, int i) {
    if (ntx__is(key, "placement")) return ntx__nth_placement(catalog, i);
    if (ntx__is(key, "norm")) return ntx__nth_norm(catalog, i);
    if (ntx__is(key, "arch")) return ntx__nth_arch(catalog, i);
    if (ntx__is(key, "optimizer")) return ntx__nth_optimizer(catalog, i);
    if (ntx__is(key, "schedule")) return ntx__nth_schedule(catalog, i);
    return catalog ? ntx__no_option() : ntx__nth_simple(key, i);
}

/* The choice of this name in the catalog alone, or with NULL among the built-in ones */
static ntx__option ntx__find_in(const ntx_catalog *catalog, const char *key, const char *name) {
    for (int i = 0;; i++) {
        const ntx__option option = ntx__nth(catalog, key, i);
        if (!option.entry.name || (name && ntx__is(option.entry.name, name))) return option;
    }
}

static ntx__option ntx__find(const ntx_catalog *catalog, const char *key, const char *name) {
    const ntx__option option = ntx__find_in(catalog, key, name);
    return option.entry.name ? option : ntx__find_in(NULL, key, name);
}

/* Choice `index` of all: the built-in ones that are not hidden, and then the catalog's */
static ntx__option ntx__listed(const ntx_catalog *catalog, const char *key, int index) {
    for (int i = 0; ntx__nth(NULL, key, i).entry.name; i++) {
        const ntx__option option = ntx__nth(NULL, key, i);
        if (catalog && ntx__find_in(catalog, key, option.entry.name).entry.name) continue;
        if (index-- == 0) return option;
    }
    if (!catalog) return ntx__no_option();
    for (int i = 0; ntx__nth(catalog, key, i).entry.name; i++)
        if (i == index) return ntx__nth(catalog, key, i);
    return ntx__no_option();
}

const ntx_placement *ntx_find_placement(const ntx_catalog *catalog, const char *name) {
    return (const ntx_placement *)ntx__find(catalog, "placement", name).whole;
}

const ntx_normalizer *ntx_find_norm(const ntx_catalog *catalog, const char *name) {
    return (const ntx_normalizer *)ntx__find(catalog, "norm", name).whole;
}

const ntx_arch *ntx_find_arch(const ntx_catalog *catalog, const char *name) {
    return (const ntx_arch *)ntx__find(catalog, "arch", name).whole;
}

const ntx_optimizer *ntx_find_optimizer(const ntx_catalog *catalog, const char *name) {
    return (const ntx_optimizer *)ntx__find(catalog, "optimizer", name).whole;
}

const ntx_schedule *ntx_find_schedule(const ntx_catalog *catalog, const char *name) {
    return (const ntx_schedule *)ntx__find(catalog, "schedule", name).whole;
}

/* The catalog's own spelling of a name, which outlives the caller's; or NULL with a message */
static const char *ntx__choose(const ntx_catalog *catalog, const char *key, const char *name,
                               ntx_error *err) {
    const ntx__option found = ntx__find(catalog, key, name);
    if (!found.entry.name) {
        char names[420] = "";
        for (int i = 0; ntx__listed(catalog, key, i).entry.name; i++) {
            const size_t used = strlen(names);
            snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                     ntx__listed(catalog, key, i).entry.name);
        }
        ntx__say(err, "unknown %s '%.60s'; the choices are %s", key, name ? name : "", names);
        return NULL;
    }
    int count = 0;
    for (int i = 0; ntx__nth(catalog, key, i).entry.name; i++)
        count += ntx__is(ntx__nth(catalog, key, i).entry.name, name);
    if (count < 2) return found.entry.name;
    ntx__say(err, "two choices of %s are named '%s'", key, name);
    return NULL;
}

/* ==== [settings] =================================================================================
   One table names each field of ntx_config for ntx_set, the validator and checkpoints. */

enum { NTX__INT, NTX__REAL, NTX__CHOICE, NTX__SEED, NTX__STRING }; /* types of field */

/* Where a checkpoint has a setting */
enum {
    NTX__BASIC,        /* the model's: always */
    NTX__EXTRA,        /* the model's: only if it is off its default */
    NTX__RECIPE,       /* training's, under "train.": always */
    NTX__EXTRA_RECIPE, /* training's: only if it is off its default */
    NTX__UNSAVED       /* nowhere */
};

typedef struct ntx__field {
    const char *key;     /* its name */
    size_t offset;       /* in ntx_config */
    int type;            /* as above */
    int group;           /* likewise */
    const char *usual;   /* the default, which for an extra one can never change */
    double least;        /* a number's lowest value */
    double most;         /* and its highest */
    const char *meaning; /* for ntx_list */
} ntx__field;

#define NTX__WIDEST 1048576
#define NTX__FIELD(name) #name, offsetof(ntx_config, name)
#define NTX__PART(s, part) #s "_" #part, offsetof(ntx_config, s) + offsetof(ntx_scaling, part)

/* clang-format off */
#define NTX__SCALING(s, first, stored)                                                             \
    {NTX__PART(s, form), NTX__CHOICE, NTX__EXTRA, "vector", 0, 0, "nGPT: the form of " #s},        \
    {NTX__PART(s, init), NTX__REAL, NTX__EXTRA, first, 0, 1e6, "nGPT: its first value"},           \
    {NTX__PART(s, scale), NTX__REAL, NTX__EXTRA, "0", 0, 1e6, "nGPT: as stored; 0 is " stored}

static const ntx__field ntx__fields[] = {
    {NTX__FIELD(placement), NTX__CHOICE, NTX__BASIC, "peri", 0, 0, "where the norms go"},
    {NTX__FIELD(norm), NTX__CHOICE, NTX__BASIC, "rms", 0, 0, "which norm"},
    {NTX__FIELD(act), NTX__CHOICE, NTX__BASIC, "swiglu", 0, 0, "the MLP's activation"},
    {NTX__FIELD(pos), NTX__CHOICE, NTX__BASIC, "rope", 0, 0, "how positions are encoded"},
    {NTX__FIELD(qk_norm), NTX__CHOICE, NTX__BASIC, "none", 0, 0, "a norm on queries and keys"},
    {NTX__FIELD(vocab), NTX__INT, NTX__BASIC, "65", 1, 0x110000, "kinds of token"},
    {NTX__FIELD(context), NTX__INT, NTX__BASIC, "64", 1, NTX__WIDEST, "tokens in a sequence"},
    {NTX__FIELD(layers), NTX__INT, NTX__BASIC, "4", 1, 4096, "blocks of attention and MLP"},
    {NTX__FIELD(heads), NTX__INT, NTX__BASIC, "4", 1, NTX__WIDEST, "attention heads"},
    {NTX__FIELD(width), NTX__INT, NTX__BASIC, "128", 1, NTX__WIDEST, "channels of the stream"},
    {NTX__FIELD(ff), NTX__INT, NTX__BASIC, NULL, 1, 4 * NTX__WIDEST,
     "the MLP's; 4 x width, or 8/3 x if gated"},
    {NTX__FIELD(eps), NTX__REAL, NTX__BASIC, "1e-5", 0, 1e6, "added inside a norm's root"},
    {NTX__FIELD(partial), NTX__REAL, NTX__BASIC, "0.0625", 1e-9, 1, "the share that prms reads"},
    {NTX__FIELD(bias), NTX__INT, NTX__BASIC, "0", 0, 1, "biases on the blocks' layers and norms"},
    {NTX__FIELD(tie), NTX__INT, NTX__BASIC, "0", 0, 1, "the head reuses the embedding"},
    {NTX__FIELD(share), NTX__INT, NTX__BASIC, "0", 0, 1, "all layers use one block's parameters"},
    {NTX__FIELD(embed_rank), NTX__INT, NTX__BASIC, "0", 0, NTX__WIDEST,
     "rank of a factorized embedding; 0 is none"},
    {NTX__FIELD(weight_norm), NTX__INT, NTX__BASIC, "0", 0, 1, "WeightNorm on the blocks' layers"},
    {NTX__FIELD(init_std), NTX__REAL, NTX__BASIC, "0.02", 0, 1e6,
     "spread of new matrices, or the placement's"},
    {NTX__FIELD(arch), NTX__CHOICE, NTX__EXTRA, "transformer", 0, 0, "the architecture"},
    {NTX__FIELD(init_mean), NTX__REAL, NTX__EXTRA, "0", -1e6, 1e6, "centre of new matrices"},
    {NTX__FIELD(dropout), NTX__REAL, NTX__EXTRA, "0", 0, 0.999, "share dropped in training"},
    NTX__SCALING(alpha, "0.05", "1/sqrt(width)"),
    NTX__SCALING(s_qk, "1", "1/sqrt(width)"),
    NTX__SCALING(s_uv, "1", "1"),
    NTX__SCALING(s_z, "1", "1/sqrt(width)"),
    {NTX__FIELD(raw_qk), NTX__INT, NTX__EXTRA, "0", 0, 1, "nGPT: do not normalize q and k"},
    {NTX__FIELD(slerp), NTX__INT, NTX__EXTRA, "0", 0, 1, "nGPT: SLERP in place of LERP"},
    {NTX__FIELD(optimizer), NTX__CHOICE, NTX__RECIPE, "adamw", 0, 0, "the optimizer"},
    {NTX__FIELD(steps), NTX__INT, NTX__RECIPE, "2000", 1, 2e9, "updates in the schedule"},
    {NTX__FIELD(batch), NTX__INT, NTX__RECIPE, "12", 1, NTX__WIDEST, "sequences in a batch"},
    {NTX__FIELD(accumulate), NTX__INT, NTX__RECIPE, "1", 1, NTX__WIDEST, "batches in an update"},
    {NTX__FIELD(lr), NTX__REAL, NTX__RECIPE, "0.002", 0, 1.797e308, "the highest learning rate"},
    {NTX__FIELD(final_lr), NTX__REAL, NTX__RECIPE, "0", 0, 1.797e308, "where the schedule ends"},
    {NTX__FIELD(warmup), NTX__INT, NTX__RECIPE, "100", 0, 2e9, "steps in which the rate rises"},
    {NTX__FIELD(weight_decay), NTX__REAL, NTX__RECIPE, "0.1", 0, 1e6, "on matrices only"},
    {NTX__FIELD(beta1), NTX__REAL, NTX__RECIPE, "0.9", 0, 0.999999, "AdamW's memory of g"},
    {NTX__FIELD(beta2), NTX__REAL, NTX__RECIPE, "0.95", 0, 0.999999, "AdamW's memory of g^2"},
    {NTX__FIELD(adam_eps), NTX__REAL, NTX__RECIPE, "1e-8", 1e-16, 1e6, "added to AdamW's root"},
    {NTX__FIELD(clip), NTX__REAL, NTX__RECIPE, "1", 0, 1e30, "the longest gradient; 0 is any"},
    {NTX__FIELD(bf16), NTX__INT, NTX__RECIPE, "0", 0, 1, "round weights to bfloat16 after updates"},
    {NTX__FIELD(freeze), NTX__STRING, NTX__RECIPE, "none", 0, 0,
     "names not to train: *.out.gain+embed.*"},
    {NTX__FIELD(note), NTX__STRING, NTX__RECIPE, "", 0, 0, "a remark to save with the model"},
    {NTX__FIELD(seed), NTX__SEED, NTX__RECIPE, "1", 0, 0, "of the weights, batches and dropout"},
    {NTX__FIELD(shards), NTX__INT, NTX__RECIPE, "0", 0, 1024,
     "parts of a batch to run at once; 0 goes by size"},
    {NTX__FIELD(threads), NTX__INT, NTX__UNSAVED, "0", 0, 1024, "0 is one for each core"},
    {NTX__FIELD(kv_heads), NTX__INT, NTX__EXTRA, "0", 0, NTX__WIDEST,
     "heads of keys and values; 0 is as many as heads"},
    {NTX__FIELD(head_size), NTX__INT, NTX__EXTRA, "0", 0, NTX__WIDEST,
     "channels of each head; 0 is width / heads"},
    {NTX__FIELD(attention_cap), NTX__REAL, NTX__EXTRA, "0", 0, 1e30,
     "a soft cap on attention's scores; 0 is none"},
    {NTX__FIELD(logit_cap), NTX__REAL, NTX__EXTRA, "0", 0, 1e30,
     "a soft cap on the logits; 0 is none"},
    {NTX__FIELD(zero_centred), NTX__INT, NTX__EXTRA, "0", 0, 1,
     "store each norm's gain as its difference from 1"},
    {NTX__FIELD(label_smoothing), NTX__REAL, NTX__EXTRA, "0", 0, 1,
     "share of each target spread over all tokens"},
    {NTX__FIELD(schedule), NTX__CHOICE, NTX__EXTRA_RECIPE, "cosine", 0, 0, "the rate by step"},
    {NTX__FIELD(rates), NTX__STRING, NTX__EXTRA_RECIPE, "none", 0, 0,
     "multiples of lr by name: embed.*:10+*.gain:0.5"},
    {NTX__FIELD(decays), NTX__STRING, NTX__EXTRA_RECIPE, "none", 0, 0,
     "weight decays by name: *.gain:0.1+embed.*:0"},
};

/* clang-format on */

static const ntx__field *ntx__field_named(const char *key) {
    for (int i = 0; i < NTX__COUNT(ntx__fields); i++)
        if (ntx__is(ntx__fields[i].key, key)) return &ntx__fields[i];
    return NULL;
}

/* Reads a number for a setting, or says what it must be. */
static int ntx__read_setting(const ntx_setting *s, const char *text, double *value,
                             ntx_error *err) {
    if (ntx__read_real(text, value) && ntx__finite(*value) && *value >= s->least &&
        *value <= s->most && (!s->whole || *value == floor(*value)))
        return 1;
    char least[32];
    char most[32];
    ntx__write_real(least, s->least);
    ntx__write_real(most, s->most);
    return NTX__FAIL(err, "%s must be a %snumber from %s to %s, not '%.60s'", s->name,
                     s->whole ? "whole " : "", least, most, text);
}

static int ntx__set_field(ntx_config *c, const ntx__field *f, const char *text, ntx_error *err) {
    void *field = (char *)c + f->offset;
    if (f->type == NTX__CHOICE) {
        const char *name = ntx__choose(c->catalog, f->key, text, err);
        if (!name) return 0;
        *(const char **)field = name;
    } else if (f->type == NTX__STRING) {
        size_t length = 0;
        while (length < 255 && text[length] >= ' ' && text[length] <= '~') length++;
        if (text[length]) return NTX__FAIL(err, "%s takes 255 printable ASCII bytes", f->key);
        memcpy(field, text, length + 1);
    } else if (f->type == NTX__SEED) {
        if (!ntx__read_whole(text, (uint64_t *)field))
            return NTX__FAIL(err, "seed must be a whole number below 2^64, not '%.60s'", text);
    } else {
        const ntx_setting range = {f->key, 0, f->least, f->most, NULL, f->type == NTX__INT};
        double value = 0;
        if (!ntx__read_setting(&range, text, &value, err)) return 0;
        if (f->type == NTX__INT) *(int *)field = (int)value;
        else *(double *)field = value;
    }
    return 1;
}

static void ntx__get_field(const ntx_config *c, const ntx__field *f, char text[256]) {
    const void *field = (const char *)c + f->offset;
    if (f->type == NTX__INT) {
        ntx__write_real(text, *(const int *)field);
    } else if (f->type == NTX__REAL) {
        ntx__write_real(text, *(const double *)field);
    } else if (f->type == NTX__SEED) {
        ntx__write_whole(text, *(const uint64_t *)field);
    } else {
        const char *name =
            f->type == NTX__CHOICE ? *(const char *const *)field : (const char *)field;
        snprintf(text, 256, "%.255s", name ? name : "");
    }
}

/* ---- Settings that an entry declares ---- */

/* The fields whose choices can declare some. The first three belong to the model. */
static const char *const ntx__declarers[] = {"placement", "norm", "arch", "optimizer", "schedule"};

enum { NTX__DECLARERS = 5, NTX__MODEL_DECLARERS = 3 };

static const ntx_setting *ntx__settings_of_choice(const ntx_config *c, int declarer) {
    const char *const chosen[] = {c->placement, c->norm, c->arch, c->optimizer, c->schedule};
    static const ntx_setting none = {NULL};
    const ntx_setting *list =
        ntx__find(c->catalog, ntx__declarers[declarer], chosen[declarer]).settings;
    return list ? list : &none;
}

const ntx_setting *ntx_declared(const ntx_config *config, const char *name) {
    for (int i = 0; i < NTX__DECLARERS; i++)
        for (const ntx_setting *s = ntx__settings_of_choice(config, i); s->name; s++)
            if (ntx__is(s->name, name)) return s;
    return NULL;
}

/* Declaration `index` among those of all entries, chosen or not, that have this name or any. */
static const ntx_setting *ntx__nth_declaration(const ntx_catalog *catalog, const char *name,
                                               int index) {
    for (int kind = 0; kind < NTX__DECLARERS; kind++) {
        for (int i = 0; ntx__nth(catalog, ntx__declarers[kind], i).entry.name; i++) {
            const ntx_setting *s = ntx__nth(catalog, ntx__declarers[kind], i).settings;
            for (; s && s->name; s++)
                if ((!name || ntx__is(s->name, name)) && index-- == 0) return s;
        }
    }
    return catalog ? ntx__nth_declaration(NULL, name, index) : NULL;
}

/* Where the config has a value for this name, or else its first free place; -1 if it has neither */
static int ntx__own_index(const ntx_config *c, const char *name) {
    for (int i = 0; i < NTX__COUNT(c->ntx__own); i++)
        if (!c->ntx__own[i].name || ntx__is(c->ntx__own[i].name, name)) return i;
    return -1;
}

static double ntx__given_or_initial(const ntx_config *c, const ntx_setting *s) {
    const int i = ntx__own_index(c, s->name);
    return i >= 0 && c->ntx__own[i].name ? c->ntx__own[i].value : s->initial;
}

/* Hooks have no way to fail, so a name that is misspelt in one is left with the model. */
double ntx_value(const ntx_config *config, const char *name) {
    const ntx_setting *s = ntx_declared(config, name);
    if (s) return ntx__given_or_initial(config, s);
    s = ntx__nth_declaration(NULL, name, 0);
    if (s) return s->initial;
    if (config->ntx__self != config) return (double)NAN;

    ntx_model *m = (ntx_model *)config->ntx__self;
#if defined(NORMTX_OPENMP) && defined(_OPENMP)
#pragma omp critical(ntx__undeclared)
#endif
    snprintf(m->undeclared, sizeof m->undeclared, "%.31s", name);
    return (double)NAN;
}

static int ntx__all_declared(const ntx_model *m, ntx_error *err) {
    if (!m->undeclared[0]) return 1;
    return NTX__FAIL(err, "ntx_value asks for the setting '%s', which no chosen entry declares",
                     m->undeclared);
}

/* Its entry may be chosen later, so any declaration may accept the value. ntx_check is stricter. */
static int ntx__set_own(ntx_config *c, const char *name, const char *text, ntx_error *err) {
    const ntx_setting *s = ntx__nth_declaration(c->catalog, name, 0);
    if (!s) return NTX__FAIL(err, "unknown setting '%.60s'", name);
    double value = 0;
    for (int i = 1; !ntx__read_setting(s, text, &value, err); i++) {
        s = ntx__nth_declaration(c->catalog, name, i);
        if (!s) return 0;
    }
    const int place = ntx__own_index(c, name);
    if (place < 0) return NTX__FAIL(err, "at most 32 declared settings can be given values");
    c->ntx__own[place].name = s->name;
    c->ntx__own[place].value = value;
    return 1;
}

/* ---- The public calls ---- */

int ntx_set(ntx_config *config, const char *settings, ntx_error *err) {
    static const char spaces[] = " \t\n";
    ntx_config c = *config;
    for (const char *at = settings + strspn(settings, spaces); *at; at += strspn(at, spaces)) {
        char word[320];
        const size_t length = strcspn(at, spaces);
        if (length >= sizeof word) return NTX__FAIL(err, "the setting '%.40s...' is too long", at);
        memcpy(word, at, length);
        word[length] = 0;
        at += length;

        char *equals = strchr(word, '=');
        if (!equals) return NTX__FAIL(err, "'%.60s' is not of the form name=value", word);
        *equals = 0;
        const ntx__field *f = ntx__field_named(word);
        if (f && !ntx__set_field(&c, f, equals + 1, err)) return 0;
        if (!f && !ntx__set_own(&c, word, equals + 1, err)) return 0;
    }
    *config = c;
    return 1;
}

int ntx_get(const ntx_config *config, const char *key, char value[256]) {
    const ntx__field *f = ntx__field_named(key);
    if (f) {
        ntx__get_field(config, f, value);
        return 1;
    }
    const ntx_setting *s = ntx_declared(config, key);
    if (!s) s = ntx__nth_declaration(config->catalog, key, 0);
    *value = 0;
    if (s) ntx__write_real(value, ntx__given_or_initial(config, s));
    return s != NULL;
}

/* The fields, and then each name that is declared, once */
static ntx_entry ntx__list_setting(const ntx_catalog *catalog, int index) {
    ntx_entry entry = ntx__no_option().entry;
    if (index < NTX__COUNT(ntx__fields)) {
        entry.name = ntx__fields[index].key;
        entry.equation = ntx__fields[index].meaning;
        return entry;
    }
    int listed = NTX__COUNT(ntx__fields);
    const char *seen[256];
    for (int i = 0; listed - NTX__COUNT(ntx__fields) < NTX__COUNT(seen); i++) {
        const ntx_setting *s = ntx__nth_declaration(catalog, NULL, i);
        if (!s) break;
        int is_new = !ntx__field_named(s->name);
        for (int j = 0; j < listed - NTX__COUNT(ntx__fields); j++)
            if (ntx__is(seen[j], s->name)) is_new = 0;
        if (!is_new) continue;
        if (listed == index) {
            entry.name = s->name;
            if (s->help) entry.equation = s->help;
            break;
        }
        seen[listed++ - NTX__COUNT(ntx__fields)] = s->name;
    }
    return entry;
}

ntx_entry ntx_list(const ntx_catalog *catalog, const char *key, int index) {
    if (index < 0) return ntx__no_option().entry;
    if (!key || !*key) return ntx__list_setting(catalog, index);
    return ntx__listed(catalog, key, index).entry;
}

ntx_config ntx_defaults(const char *placement, const ntx_catalog *catalog) {
    ntx_config c = {NULL};
    for (int i = 0; i < NTX__COUNT(ntx__fields); i++)
        if (ntx__fields[i].usual) ntx__set_field(&c, &ntx__fields[i], ntx__fields[i].usual, NULL);
    c.catalog = catalog;
    if (placement) c.placement = placement;

    const ntx_entry entry = ntx__find(catalog, "placement", c.placement).entry;
    if (!entry.name) return c;
    c.placement = entry.name;
    ntx_set(&c, entry.defaults, NULL);
    return c;
}

/* ---- The one validator, for the API and for files ---- */

/* 4 width; or for a gated MLP, which has a third matrix, 8/3 width, in eights from 64 up */
static int ntx__usual_ff(const ntx_config *c) {
    if (!c->act || !ntx__act_named(c->act)->gated) return 4 * c->width;
    return c->width < 64 ? (8 * c->width + 1) / 3 : (c->width + 1) / 3 * 8;
}

static int ntx__check_declared(const ntx_config *c, const ntx_setting *s, ntx_error *err) {
    const size_t length = strspn(s->name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (length == 0 || length > 31 || s->name[length])
        return NTX__FAIL(err, "the setting '%.60s' needs a name of 1 to 31 of a-z, 0-9 and _",
                         s->name);
    if (ntx__field_named(s->name))
        return NTX__FAIL(err, "%s is a setting of the library, and cannot be declared", s->name);
    if (ntx_declared(c, s->name) != s)
        return NTX__FAIL(err, "the setting %s is declared twice", s->name);
    char text[32];
    double value = ntx__given_or_initial(c, s);
    ntx__write_real(text, value);
    return ntx__read_setting(s, text, &value, err);
}

/* Fills in what may be left out, and checks each field by writing it and reading it back, which
   also points every name into the catalog. */
static int ntx__check_fields(ntx_config *c, ntx_error *err) {
    if (!c->placement) return NTX__FAIL(err, "no placement is set; start from ntx_defaults");
    if (c->ff == 0 && c->width > 0 && c->width <= NTX__WIDEST) c->ff = ntx__usual_ff(c);
    for (int i = 0; i < NTX__COUNT(ntx__fields); i++) {
        const ntx__field *f = &ntx__fields[i];
        char text[256];
        ntx__get_field(c, f, text);
        const int left_out = f->group == NTX__EXTRA_RECIPE && !*text;
        if (!ntx__set_field(c, f, left_out ? f->usual : text, err)) return 0;
    }
    for (int i = 0; i < NTX__DECLARERS; i++)
        for (const ntx_setting *s = ntx__settings_of_choice(c, i); s->name; s++)
            if (!ntx__check_declared(c, s, err)) return 0;

    const ntx_optimizer *optimizer = ntx_find_optimizer(c->catalog, c->optimizer);
    if (!optimizer->update) return NTX__FAIL(err, "optimizer %s has no update", c->optimizer);
    if (optimizer->states < 0 || optimizer->states > NTX__STATES)
        return NTX__FAIL(err, "optimizer %s may have 0 to 4 states", c->optimizer);
    if (!ntx_find_schedule(c->catalog, c->schedule)->rate)
        return NTX__FAIL(err, "schedule %s has no rate", c->schedule);
    return 1;
}

/* A byte that is not valid UTF-8 stands as 0xDC00 + byte, which valid text never has. */
static int ntx__is_stray(int32_t code) {
    return code >= 0xDC80 && code <= 0xDCFF;
}

static int ntx__is_surrogate(int32_t code) {
    return code >= 0xD800 && code <= 0xDFFF;
}

static int ntx__check_chars(const ntx_config *c, ntx_error *err) {
    if (!c->chars) return 1;
    for (int i = 0; i < c->vocab; i++) {
        const int32_t code = c->chars[i];
        if (code < 0 || code > 0x10FFFF || (ntx__is_surrogate(code) && !ntx__is_stray(code)))
            return NTX__FAIL(err, "the vocabulary has %d, which is not a character", (int)code);
        if (i > 0 && code <= c->chars[i - 1])
            return NTX__FAIL(err, "the vocabulary is not in ascending order at entry %d", i);
    }
    return 1;
}

static int ntx__check_sizes(const ntx_config *c, ntx_error *err) {
    if (!c->head_size && c->width % c->heads)
        return NTX__FAIL(err, "width %d does not divide into %d heads", c->width, c->heads);
    if ((double)c->heads * c->head_size > NTX__WIDEST)
        return NTX__FAIL(err, "heads x head_size must be at most %d", NTX__WIDEST);
    if (c->kv_heads && c->heads % c->kv_heads)
        return NTX__FAIL(err, "%d heads do not divide into kv_heads %d", c->heads, c->kv_heads);
    if (ntx__is(c->pos, "rope") && ntx_head_size(c) % 2)
        return NTX__FAIL(err, "pos rope needs an even head size, not %d", ntx_head_size(c));
    if (ntx__is(c->pos, "sinusoidal") && c->width % 2)
        return NTX__FAIL(err, "pos sinusoidal needs an even width, not %d", c->width);
    return 1;
}

static void ntx__adopt(ntx_model *m, const ntx_config *c) {
    m->config = *c;
    m->config.ntx__self = m;
    m->placement = ntx_find_placement(c->catalog, c->placement);
    m->norm = ntx_find_norm(c->catalog, c->norm);
    m->arch = ntx_find_arch(c->catalog, c->arch);
    m->optimizer = ntx_find_optimizer(c->catalog, c->optimizer);
    m->schedule = ntx_find_schedule(c->catalog, c->schedule);
}

/* Checks the settings, and gives them to a new model. */
static int ntx__resolve(ntx_model *m, const ntx_config *config, ntx_error *err) {
    ntx_config c = *config;
    if (!ntx__check_fields(&c, err) || !ntx__check_chars(&c, err)) return 0;
    ntx__adopt(m, &c);
    if (!m->placement->residual) return NTX__FAIL(err, "%s has no residual", c.placement);
    if (!m->norm->apply) return NTX__FAIL(err, "norm %s has no function to apply", c.norm);

    ntx_config trial = c;
    if (m->placement->defaults && !ntx_set(&trial, m->placement->defaults, err)) return 0;
    if (m->optimizer->defaults && !ntx_set(&trial, m->optimizer->defaults, err)) return 0;

    const char *why = m->arch->refuse ? m->arch->refuse(&m->config) : NULL;
    if (why) return NTX__FAIL(err, "arch %s: %s", c.arch, why);
    why = m->placement->refuse ? m->placement->refuse(&m->config) : NULL;
    if (why) return NTX__FAIL(err, "placement %s: %s", c.placement, why);
    return ntx__check_sizes(&c, err);
}

/* ==== [plan] =====================================================================================
   Once the tape is whole: what can be inspected, the order of the ops, which tensors can share a
   buffer, and how a pass lays those buffers out. */

/* ---- Names ---- */

static ntx__named *ntx__activation_named(const ntx_model *m, const char *name) {
    ntx__named *entry = m->names[ntx__hash_name(0, name) % NTX__BUCKETS];
    while (entry && !ntx__is(entry->name, name)) entry = entry->same_bucket;
    return entry;
}

static void ntx__add_name(ntx_model *m, const char *name, const char *suffix, ntx_tensor x) {
    ntx__named *entry = &m->activations[m->activation_count++];
    const int length = snprintf(entry->name, sizeof entry->name, "%.95s%s%.8s", name,
                                *name && *suffix ? "." : "", suffix);
    ntx__named *first = ntx__activation_named(m, entry->name);
    if (first) snprintf(entry->name + length, 13, ".%d", ++first->uses);
    entry->node = x;
    entry->is_weights = ntx__is(suffix, "weights");
    entry->uses = 1;
    x->home->named = 1;

    ntx__named **bucket = &m->names[ntx__hash_name(0, entry->name) % NTX__BUCKETS];
    entry->same_bucket = *bucket;
    *bucket = entry;
}

static void ntx__name_activations(ntx_model *m) {
    size_t room = 3; /* for the logits, and the first place */
    for (const ntx__place *place = m->outside.next; place; place = place->next) room += 2;
    for (ntx_tensor x = m->first; x; x = x->next) {
        if (x->watched[0]) room++;
        if (x->known == &ntx__attention_op) room++;
    }
    m->activations = (ntx__named *)ntx__record_memory(m, room * sizeof(ntx__named));
    if (!m->activations) return;

    ntx_tensor x = m->first;
    const ntx__place *place = &m->outside;
    do {
        for (; x && x->place == place; x = x->next) {
            if (x->known == &ntx__attention_op) ntx__add_name(m, place->name, "weights", x);
            if (x->watched[0]) ntx__add_name(m, x->watched, "", x);
        }
        if (place->branch) ntx__add_name(m, place->name, "branch", place->branch);
        if (place->after) ntx__add_name(m, place->name, "", place->after);
        place = place->next;
    } while (place);
    ntx__add_name(m, "logits", "", m->logits);
}

/* ---- The order ---- */

/* The node that holds the numbers of an op's input i, or NULL */
static ntx_tensor ntx__source(ntx_tensor x, int i) {
    return x->args.in[i] ? x->args.in[i]->home : NULL;
}

static int ntx__sharing(ntx_tensor x) {
    return x->known && x->over != NTX__FIXED ? x->known->sharing : NTX__WHOLE;
}

static int ntx__gives_gradient(ntx_tensor x, int i) {
    return x->args.in[i] && !(x->known && (x->known->no_gradient >> i & 1));
}

static void ntx__count_readers(ntx_model *m) {
    for (ntx_tensor x = m->first; x; x = x->next) {
        x->from_parameters = x->leaf || (x->known && x->over == NTX__FIXED);
        for (int i = 0; i < NTX__INPUTS; i++) {
            ntx_tensor source = ntx__source(x, i);
            if (!source) continue;
            source->readers++;
            if (!source->from_parameters) x->from_parameters = 0;
        }
    }
}

/* What depends on the parameters alone comes first, so that it does not break up a run of ops over
   the same rows. */
static void ntx__order_ops(ntx_model *m) {
    m->order = (ntx_tensor *)ntx__record_memory(m, (size_t)m->nodes * sizeof(ntx_tensor));
    if (!m->order) return;
    for (ntx_tensor x = m->first; x; x = x->next)
        if (x->op && x->from_parameters) m->order[m->ops++] = x;
    for (ntx_tensor x = m->first; x; x = x->next)
        if (x->op && !x->from_parameters) m->order[m->ops++] = x;
    for (int n = 0; n < m->ops; n++) m->order[n]->turn = n;
}

/* ---- Buffers ----
   A buffer that has fallen idle serves the next tensor of its size, which keeps a pass small and in
   the cache. A token's numbers then lie where they did, so threads on other tokens are
   not upset. */

/* Takes from the list the owner of an idle buffer that suits x; NULL if there is none. */
static ntx_tensor ntx__borrow(ntx_tensor *idle, ntx_tensor x) {
    for (; *idle; idle = &(*idle)->next_idle) {
        ntx_tensor owner = *idle;
        if (owner->over != x->over) continue;
        if ((int64_t)owner->rows * owner->cols != (int64_t)x->rows * x->cols) continue;
        *idle = owner->next_idle;
        return owner;
    }
    return NULL;
}

static void ntx__give_back(ntx_tensor *idle, ntx_tensor owner) {
    owner->next_idle = *idle;
    *idle = owner;
}

/* A gradient lives from the backward pass of its last reader to that of its own op. */
static void ntx__plan_gradients(ntx_model *m) {
    ntx_tensor idle = NULL;
    for (int i = 0; i < m->param_count; i++)
        if (m->params[i]->param.trained) m->params[i]->node->grad.owner = m->params[i]->node;

    for (int n = m->ops - 1; n >= 0; n--) {
        ntx_tensor x = m->order[n];
        if (x->loss) x->grad.owner = x;
        if (!x->grad.owner) continue; /* the loss does not depend on it */
        for (int i = 0; i < NTX__INPUTS; i++) {
            if (!ntx__gives_gradient(x, i)) continue;
            ntx_tensor source = ntx__source(x, i);
            if (source->over == NTX__FIXED && ntx__sharing(x) == NTX__BY_ROWS)
                source->broadcast = 1;
            if (source->first_writer) continue;
            source->first_writer = x;
            ntx_tensor lender = ntx__borrow(&idle, source);
            if (lender) lender->grad.lent = 1;
            source->grad.owner = lender ? lender : source;
        }
        if (x->over != NTX__FIXED && !x->loss) ntx__give_back(&idle, x->grad.owner);
    }
}

static void ntx__mark_kept_values(ntx_model *m) {
    m->logits->home->kept = 1;
    for (int n = 0; n < m->ops; n++) {
        ntx_tensor x = m->order[n];
        const int keeps = !x->known ? NTX__ALL : x->grad.owner ? x->known->keeps : 0;
        if ((keeps & NTX__RESULT) || x->loss || x->over == NTX__FIXED) x->kept = 1;
        for (int i = 0; i < NTX__INPUTS; i++) {
            ntx_tensor source = ntx__source(x, i);
            if (!source) continue;
            source->last_reader = x;
            if ((keeps >> i & 1) || source->leaf || x->known == &ntx__attention_op)
                source->kept = 1;
        }
    }
}

/* A value that no backward pass reads lives from its own op to its last reader. */
static void ntx__plan_values(ntx_model *m) {
    ntx_tensor idle = NULL;
    ntx__mark_kept_values(m);
    for (int n = 0; n < m->ops; n++) {
        ntx_tensor x = m->order[n];
        ntx_tensor lender = x->kept ? NULL : ntx__borrow(&idle, x);
        if (lender) lender->value.lent = 1;
        x->value.owner = lender ? lender : x;
        for (int i = 0; i < NTX__INPUTS; i++) {
            ntx_tensor source = ntx__source(x, i);
            if (!source || source->kept || source->last_reader != x) continue;
            ntx__give_back(&idle, source->value.owner);
            source->last_reader = NULL; /* once, even if it is read twice here */
        }
    }
}

static void ntx__plan(ntx_model *m) {
    m->params = (ntx__leaf **)ntx__record_memory(m, (size_t)m->param_count * sizeof(ntx__leaf *));
    if (!m->params) return;
    int count = 0;
    for (ntx_tensor x = m->first; x; x = x->next)
        if (x->leaf && x->leaf->kind != NTX__CONSTANT) m->params[count++] = x->leaf;

    ntx__name_activations(m);
    ntx__count_readers(m);
    if (ntx__kernels()->speed_up)
        for (ntx_tensor x = m->last; x; x = x->previous) ntx__kernels()->speed_up(x);
    ntx__order_ops(m);
    if (m->failed) return;
    ntx__plan_gradients(m);
    ntx__plan_values(m);
}

/* ---- Shards and parts ----
   Sums are grouped by these, so the bits depend on them. They go by the batch's size alone, and
   never by the number of threads. */

/* A shard has its own gradients to add up, so it gets a few hundred tokens. */
static int ntx__shards_for(const ntx_model *m, int sequences, int time) {
    if (m->whole_batch) return 1;
    int shards = 2;
    while (shards < 32 && (double)sequences * time >= 2 * shards * 384) shards *= 2;
    return ntx__min(sequences, m->config.shards ? m->config.shards : shards);
}

enum { NTX__FEW_TOKENS = 32 }; /* that one call of an op BY_ROWS covers, at most */

/* Ops that go BY_ROWS take a shard's tokens in so many ranges. */
static int ntx__row_parts(double tokens) {
    int parts = 1;
    while (parts < 16 && tokens >= 2 * parts * 24) parts *= 2;
    return parts;
}

/* A thread needs a shard, or a few dozen tokens of one, to be worth its waiting. */
static int ntx__threads_for(const ntx_model *m, int sequences, int shards) {
    const double useful = fmax(shards, (double)sequences * m->config.context / 48);
    return (int)fmin(ntx__threads_offered(m->config.threads), useful);
}

/* Every row adds to the gradient of a vector that is broadcast, such as a gain. So each range of
   tokens has a copy of that gradient to itself, and the copies are added up in order. */
static int ntx__gradient_copies(const ntx__shard *s, ntx_tensor x) {
    return x->broadcast ? ntx__row_parts((double)s->sequences * x->model->config.context) : 1;
}

/* From one such copy to the next: whole cache lines */
static int ntx__copy_stride(ntx_tensor x) {
    return (x->rows * x->cols + 15) / 16 * 16;
}

/* ---- The layout of a pass ---- */

static double ntx__rows_in(const ntx__shard *s, ntx_tensor x) {
    if (x->over == NTX__FIXED) return x->rows;
    const int time = x->over == NTX__SEQUENCES ? 1 : x->model->config.context;
    return (double)x->rows * s->sequences * time;
}

/* The first shard of the model's own pass adds straight into a parameter's gradient. */
static int ntx__adds_to_parameter(const ntx__shard *s, ntx_tensor x) {
    return x->leaf && x->leaf->param.trained && !x->broadcast && s->first == 0 &&
           s->pass->keep == NTX__KEEP_LOGITS;
}

static ntx__slot ntx__take_owned_buffers(ntx__arena *a, const ntx__shard *s, ntx_tensor x) {
    const double size = ntx__rows_in(s, x) * x->cols;
    ntx__slot slot = {NULL};
    if (x->leaf) slot.value = x->leaf->param.value;
    if (x->op && (x->value.owner == x || s->pass->keep == NTX__KEEP_ALL))
        slot.value = ntx__take_reals(a, size);
    if (x->op && x->args.saved) slot.saved = ntx__take_reals(a, ntx__rows_in(s, x) * x->args.saved);
    if (!s->pass->backward || x->grad.owner != x) return slot;

    if (ntx__adds_to_parameter(s, x)) slot.grad = x->leaf->param.grad;
    else if (x->broadcast) slot.grad = ntx__take_reals(a, ntx__gradient_copies(s, x) * (size + 15));
    else slot.grad = ntx__take_reals(a, size);
    return slot;
}

static int ntx__is_shared(ntx__buffer buffer, ntx_tensor x) {
    return buffer.owner && (buffer.owner != x || buffer.lent);
}

/* Gives each named node buffers that no other node uses. */
static void ntx__set_named_apart(ntx__arena *a, const ntx__shard *s) {
    for (ntx_tensor x = s->pass->model->first; x; x = x->next) {
        if (!x->named) continue;
        const double size = ntx__rows_in(s, x) * x->cols;
        ntx__slot unused = {NULL};
        ntx__slot *slot = s->slot ? &s->slot[x->id] : &unused;
        if (ntx__is_shared(x->value, x)) slot->value = ntx__take_reals(a, size);
        if (ntx__is_shared(x->grad, x) && s->pass->backward) slot->grad = ntx__take_reals(a, size);
    }
}

static void ntx__lay_out_shard(ntx__arena *a, ntx__shard *s) {
    const ntx_model *m = s->pass->model;
    double scratch = 0;
    s->slot = (ntx__slot *)ntx__take(a, m->nodes, sizeof(ntx__slot));
    for (ntx_tensor x = m->first; x; x = x->next) {
        const ntx__slot slot = ntx__take_owned_buffers(a, s, x);
        if (s->slot) s->slot[x->id] = slot;
        if (x->op && ntx__sharing(x) == NTX__WHOLE)
            scratch = fmax(scratch, x->args.scratch + ntx__rows_in(s, x) * x->args.row_scratch);
    }
    s->scratch = ntx__take_reals(a, scratch);

    if (s->slot && s->pass->keep != NTX__KEEP_ALL) {
        for (int n = 0; n < m->ops; n++) {
            ntx_tensor x = m->order[n];
            s->slot[x->id].value = s->slot[x->value.owner->id].value;
            if (x->grad.owner) s->slot[x->id].grad = s->slot[x->grad.owner->id].grad;
        }
    }
    if (s->pass->keep == NTX__KEEP_NAMED) ntx__set_named_apart(a, s);
}

static void ntx__lay_out_batch(ntx__arena *a, ntx__pass *p) {
    const ntx_model *m = p->model;
    const double tokens = (double)p->sequences * m->config.context;
    for (int over = NTX_TOKENS; over <= NTX_SOURCE; over++) {
        p->side[over].ids = (int32_t *)ntx__take(a, tokens, sizeof(int32_t));
        p->side[over].lengths = (int *)ntx__take(a, p->sequences, sizeof(int));
    }
    p->side[NTX__FIXED].time = 1;
    p->side[NTX__SEQUENCES].time = 1;
    p->side[NTX__SEQUENCES].real = p->sequences;
    p->targets = (int32_t *)ntx__take(a, tokens, sizeof(int32_t));
    for (int i = 0; i < NTX__COUNT(m->inputs); i++)
        if (m->inputs[i]) p->inputs[i] = ntx__take_reals(a, tokens * m->inputs[i]->cols);
}

/* One buffer for each thread */
static ntx_real **ntx__take_scratch(ntx__arena *a, int threads, double count) {
    ntx_real **scratch = (ntx_real **)ntx__take(a, threads, sizeof(ntx_real *));
    for (int i = 0; i < threads; i++) {
        ntx_real *buffer = ntx__take_reals(a, count);
        if (scratch) scratch[i] = buffer;
    }
    return scratch;
}

static void ntx__lay_out_pass(ntx__arena *a, void *pass) {
    ntx__pass *p = (ntx__pass *)pass;
    const ntx_model *m = p->model;
    ntx__lay_out_batch(a, p);

    double scratch = 0;
    for (int n = 0; n < m->ops; n++) {
        ntx_tensor x = m->order[n];
        const double rows = (double)NTX__FEW_TOKENS * x->rows;
        if (ntx__sharing(x) != NTX__WHOLE)
            scratch = fmax(scratch, x->args.scratch + rows * x->args.row_scratch);
    }
    p->scratch = ntx__take_scratch(a, p->threads, scratch);

    p->shard = (ntx__shard *)ntx__take(a, p->shards, sizeof(ntx__shard));
    for (int i = 0; i < p->shards; i++) {
        ntx__shard s = {p};
        s.first = ntx__cut(p->sequences, i, p->shards);
        s.sequences = ntx__cut(p->sequences, i + 1, p->shards) - s.first;
        ntx__lay_out_shard(a, &s);
        if (p->shard) p->shard[i] = s;
    }
}

static const char ntx__for_a_pass[] = "running this batch and context";

/* Makes a pass ready for so many sequences. */
static int ntx__prepare(ntx__pass *p, int sequences, int shards, int backward, ntx_error *err) {
    const int decodes = p->keep == NTX__KEEP_ALL;
    const int threads = decodes ? 1 : ntx__threads_for(p->model, sequences, shards);
    p->ran = 0;
    p->boost = 1;
    if (sequences == p->sequences && shards == p->shards && threads == p->threads &&
        backward <= p->backward)
        return 1;
    p->sequences = sequences;
    p->shards = shards;
    p->threads = threads;
    p->backward = backward;
    if (ntx__lay_out(&p->arena, ntx__lay_out_pass, p, ntx__for_a_pass, err)) return 1;
    p->sequences = 0;
    return 0;
}

/* ==== [replay] ===================================================================================
   Running the tape. It goes in stages: a run of ops BY_ROWS, which each range of tokens passes
   through while it is in the cache; a run of WHOLE ops; or one op BY_PARTS. If the shards divide
   evenly among the threads, each thread takes its own through all stages. Otherwise all threads
   share each stage, and wait for each other at its end. */

/* ---- The batch ---- */

static int ntx__in_vocab(const ntx_model *m, const int32_t *ids, size_t count, int least,
                         ntx_error *err) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] < least || ids[i] >= m->config.vocab)
            return NTX__FAIL(err, "%s %d is outside the vocabulary of %d",
                             least < 0 ? "target" : "token", (int)ids[i], m->config.vocab);
    return 1;
}

/* Copies the ids of one side, with `padding` past each sequence's length, or everywhere. */
static void ntx__copy_ids(int32_t *to, const int32_t *ids, const ntx__pass *p, int over,
                          int32_t padding) {
    const ntx__side *side = &p->side[over];
    for (int i = 0; i < p->sequences * side->time; i++)
        to[i] = ids && i % side->time < side->lengths[i / side->time] ? ids[i] : padding;
}

static int ntx__take_side(ntx__pass *p, int over, const int32_t *ids, int time, const int *lengths,
                          ntx_error *err) {
    ntx__side *side = &p->side[over];
    side->time = time;
    side->real = 0;
    for (int i = 0; i < p->sequences; i++) {
        side->lengths[i] = lengths ? lengths[i] : time;
        if (side->lengths[i] < 1 || side->lengths[i] > time)
            return NTX__FAIL(err, "the %slength of sequence %d, %d, is not from 1 to %d",
                             over == NTX_SOURCE ? "source " : "", i, side->lengths[i], time);
        side->real += side->lengths[i];
    }
    ntx__copy_ids(side->ids, ids, p, over, 0);
    return ntx__in_vocab(p->model, side->ids, (size_t)p->sequences * (size_t)time, 0, err);
}

static int ntx__take_inputs(ntx__pass *p, const ntx_batch *batch, ntx_error *err) {
    for (int n = 0; n < NTX__COUNT(p->inputs); n++) {
        ntx_tensor x = p->model->inputs[n];
        if (!x) continue;
        if (!batch->inputs[n]) return NTX__FAIL(err, "this model needs the batch's inputs[%d]", n);
        const ntx__side *side = &p->side[x->over];
        for (int i = 0; i < p->sequences; i++) {
            const int at = i * side->time * x->cols;
            ntx__clear(p->inputs[n] + at, side->time * x->cols);
            ntx__copy(p->inputs[n] + at, batch->inputs[n] + at, side->lengths[i] * x->cols);
        }
    }
    return 1;
}

static int ntx__take_batch(ntx__pass *p, const ntx_batch *batch, ntx_error *err) {
    const ntx_model *m = p->model;
    const int context = m->config.context;
    if (!batch->tokens && m->looks_up[NTX_TOKENS]) return NTX__FAIL(err, "the batch has no tokens");
    if (batch->time < 1 || batch->time > context)
        return NTX__FAIL(err, "the batch's time, %d, is not from 1 to %d", batch->time, context);
    if (!ntx__take_side(p, NTX_TOKENS, batch->tokens, batch->time, batch->lengths, err)) return 0;

    if (m->has_source) {
        const int time = batch->source_time;
        if ((!batch->source && m->looks_up[NTX_SOURCE]) || time < 1 || time > context)
            return NTX__FAIL(err, "this model needs a source of 1 to %d tokens", context);
        if (!ntx__take_side(p, NTX_SOURCE, batch->source, time, batch->source_lengths, err))
            return 0;
    }

    const int count = p->sequences * batch->time;
    ntx__copy_ids(p->targets, batch->targets, p, NTX_TOKENS, -1);
    p->counted = 0;
    for (int i = 0; i < count; i++) p->counted += p->targets[i] >= 0;
    return ntx__in_vocab(m, p->targets, (size_t)count, -1, err) && ntx__take_inputs(p, batch, err);
}

/* ---- One call ---- */

/* While decoding, the rows of earlier tokens stay where they are: they are the KV cache. */
static ntx_view ntx__view(const ntx__part *part, ntx_tensor x) {
    ntx_view v = {NULL};
    if (!x) return v;
    const ntx__shard *s = part->shard;
    const ntx__slot slot = s->slot[x->home->id];
    v.time = s->pass->side[x->over].time;
    v.position = x->over == NTX_TOKENS ? s->pass->position : 0;
    v.cols = x->cols;
    if (x->over == NTX__FIXED) {
        const int copy = part->tokens && x->home->broadcast ? part->index : 0;
        v.rows = x->rows;
        v.value = slot.value;
        v.grad = ntx__offset(slot.grad, copy * ntx__copy_stride(x));
    } else {
        const int offset = (v.position + part->first_token) * x->rows * x->cols;
        v.rows = x->rows * (part->tokens ? part->tokens : v.time * s->sequences);
        v.value = slot.value + offset;
        v.grad = ntx__offset(slot.grad, offset);
    }
    return v;
}

/* All that a shard has of x */
static ntx_view ntx__whole_view(const ntx__shard *s, ntx_tensor x) {
    const ntx__part whole = {s};
    return ntx__view(&whole, x);
}

static ntx_call ntx__call(const ntx__part *part) {
    const ntx__shard *s = part->shard;
    ntx_tensor x = part->node;
    ntx_call c;
    c.out = ntx__view(part, x);
    for (int i = 0; i < NTX__INPUTS; i++) c.in[i] = ntx__view(part, x->args.in[i]);
    c.number = x->args.number;
    c.saved = ntx__offset(s->slot[x->id].saved,
                          (c.out.position + part->first_token) * x->rows * x->args.saved);
    c.scratch = ntx__sharing(x) == NTX__WHOLE ? s->scratch : s->pass->scratch[part->thread];
    c.training = s->pass->purpose != NTX__EVALUATING;
    c.ntx__part = part;
    return c;
}

static int ntx__overwrites(ntx_tensor x) {
    return ntx__sharing(x) == NTX__BY_PARTS && x->known->overwrites;
}

/* Whether a fixed gradient is left for its first writer to overwrite. The others are cleared when
   the backward pass begins, or add to those of earlier passes. */
static int ntx__is_written_first(const ntx__shard *s, ntx_tensor x) {
    return x->first_writer && ntx__overwrites(x->first_writer) && !x->broadcast &&
           !ntx__adds_to_parameter(s, x);
}

/* A mask of the inputs whose gradients this op is the first to touch */
static int ntx__fresh_inputs(const ntx__shard *s, ntx_tensor x) {
    int fresh = 0;
    for (int i = 0; i < NTX__INPUTS; i++) {
        ntx_tensor source = ntx__source(x, i);
        if (!source || source->first_writer != x || !ntx__gives_gradient(x, i)) continue;
        if (source->over != NTX__FIXED || ntx__is_written_first(s, source)) fresh |= 1 << i;
    }
    return fresh;
}

static void ntx__add_up_copies(const ntx__shard *s, ntx_tensor x) {
    ntx_real *first = s->slot[x->id].grad;
    for (int copy = 1; copy < ntx__gradient_copies(s, x); copy++)
        ntx_axpy(first, 1, first + copy * ntx__copy_stride(x), x->rows * x->cols);
}

static void ntx__run_op(ntx__part part, ntx_tensor x, int backward) {
    const ntx__pass *p = part.shard->pass;
    if (backward ? !x->grad.owner : p->position > 0 && x->over != NTX_TOKENS) return;
    part.node = x;
    const ntx_call c = ntx__call(&part);
    if (backward) {
        ntx__add_up_copies(part.shard, x);
        part.fresh = ntx__fresh_inputs(part.shard, x);
        const int overwrites = x->known && x->over != NTX__FIXED && x->known->overwrites;
        if (!overwrites && ntx__sharing(x) != NTX__BY_PARTS) /* those have a stage for it */
            for (int i = 0; i < NTX__INPUTS; i++)
                if (part.fresh >> i & 1) ntx__clear(c.in[i].grad, ntx__count(c.in[i]));
        x->op->backward(&c);
    } else {
        x->op->forward(&c);
    }
}

/* ---- Stages ---- */

typedef struct ntx__stage ntx__stage;
typedef void ntx__work(const ntx__stage *stage, ntx__part part);

struct ntx__stage {
    ntx__pass *pass;   /* that it is a stage of */
    ntx__shard *shard; /* that one thread is taking through; NULL if all threads take all shards */
    int thread;        /* that one */
    int backward;      /* the direction */
    int first;         /* of its ops, in the model's order */
    int end;           /* and past the last */
    ntx__work *work;   /* what to do with them */
    int parts;         /* into which each shard's work is cut */
};

static void ntx__run_ops(const ntx__stage *stage, ntx__part part) {
    for (int n = stage->first; n < stage->end; n++) {
        const int at = stage->backward ? stage->first + stage->end - 1 - n : n;
        ntx__run_op(part, stage->pass->model->order[at], stage->backward);
    }
}

/* Takes this part's ranges of tokens through all of the stage's ops, a few tokens at a time. */
static void ntx__run_rows(const ntx__stage *stage, ntx__part part) {
    const int over = stage->pass->model->order[stage->first]->over;
    const int tokens = part.shard->sequences * stage->pass->side[over].time;
    const int ranges = ntx__row_parts(tokens);
    const int last = ntx__cut(ranges, part.index + 1, part.count);
    for (int range = ntx__cut(ranges, part.index, part.count); range < last; range++) {
        const int end = ntx__cut(tokens, range + 1, ranges);
        ntx__part few = part;
        few.index = range;
        few.count = ranges;
        for (few.first_token = ntx__cut(tokens, range, ranges); few.first_token < end;
             few.first_token += few.tokens) {
            few.tokens = ntx__min(NTX__FEW_TOKENS, end - few.first_token);
            ntx__run_ops(stage, few);
        }
    }
}

static void ntx__clear_fresh(const ntx__stage *stage, ntx__part part) {
    ntx_tensor x = stage->pass->model->order[stage->first];
    const int fresh = ntx__fresh_inputs(part.shard, x);
    for (int i = 0; i < NTX__INPUTS; i++) {
        if (!(fresh >> i & 1)) continue;
        const ntx_view v = ntx__whole_view(part.shard, x->args.in[i]);
        const int first = ntx__cut(ntx__count(v), part.index, part.count);
        ntx__clear(v.grad + first, ntx__cut(ntx__count(v), part.index + 1, part.count) - first);
    }
}

static void ntx__stage_job(void *user, int index, int thread) {
    const ntx__stage *stage = (const ntx__stage *)user;
    const ntx__part part = {&stage->pass->shard[index / stage->parts], NULL, thread,
                            index % stage->parts, stage->parts};
    stage->work(stage, part);
}

/* The fewest parts of each shard that divide evenly among the threads */
static int ntx__even_parts(const ntx__pass *p) {
    int parts = 1;
    while (parts * p->shards % p->threads && parts * p->shards < 4 * p->threads) parts++;
    return parts;
}

static void ntx__do(ntx__stage *stage, ntx__work *work, int shareable) {
    ntx__pass *p = stage->pass;
    if (stage->shard) {
        const ntx__part all = {stage->shard, NULL, stage->thread, 0, 1};
        work(stage, all);
        return;
    }
    stage->work = work;
    stage->parts = shareable ? ntx__even_parts(p) : 1;
    ntx__each(p->model->team, p->threads, p->shards * stage->parts, ntx__stage_job, stage);
}

static int ntx__same_stage(ntx_tensor x, ntx_tensor y) {
    if (ntx__sharing(x) != ntx__sharing(y) || ntx__sharing(x) == NTX__BY_PARTS) return 0;
    return ntx__sharing(x) == NTX__WHOLE || x->over == y->over;
}

static void ntx__run_stage(ntx__stage *stage) {
    ntx_tensor x = stage->pass->model->order[stage->first];
    const int sharing = ntx__sharing(x);
    if (sharing == NTX__BY_PARTS && stage->backward && !ntx__overwrites(x))
        ntx__do(stage, ntx__clear_fresh, 1);
    ntx__do(stage, sharing == NTX__BY_ROWS ? ntx__run_rows : ntx__run_ops, sharing != NTX__WHOLE);
}

/* ---- The two directions ---- */

/* Whether a row of what a shard has of x belongs to a token, and not to padding */
static int ntx__is_real_row(const ntx__shard *s, ntx_tensor x, int row) {
    if (x->over == NTX__FIXED || x->over == NTX__SEQUENCES) return 1;
    const ntx__side *side = &s->pass->side[x->over];
    const int token = row / x->rows;
    return token % side->time < side->lengths[s->first + token / side->time];
}

/* What one entry of a loss node counts for in the batch's mean */
static double ntx__share_of_loss(const ntx__shard *s, ntx_tensor x) {
    const ntx__pass *p = s->pass;
    const double size = (double)x->rows * x->cols;
    if (x->by_target) return 1 / fmax(1, p->counted);
    if (x->over == NTX__FIXED) return (double)s->sequences / p->sequences / size;
    return 1 / (p->side[x->over].real * size);
}

static void ntx__add_up_losses(ntx__shard *s) {
    const ntx_model *m = s->pass->model;
    s->loss[NTX__MAIN_LOSS] = 0;
    s->loss[NTX__EXTRA_LOSS] = 0;
    for (int n = 0; n < m->ops; n++) {
        ntx_tensor x = m->order[n];
        if (!x->loss) continue;
        const ntx_view v = ntx__whole_view(s, x);
        double sum = 0;
        for (int row = 0; row < v.rows; row++)
            if (ntx__is_real_row(s, x, row)) sum += ntx__sum(ntx__row(v, row), v.cols);
        s->loss[x->loss] += sum * ntx__share_of_loss(s, x);
    }
}

static void ntx__begin_backward(const ntx__stage *stage, ntx__part part) {
    const ntx__shard *s = part.shard;
    for (ntx_tensor x = stage->pass->model->first; x; x = x->next) {
        if (!x->grad.owner) continue;
        if (x->loss) {
            const ntx_view v = ntx__whole_view(s, x);
            const ntx_real share = (ntx_real)(s->pass->boost * ntx__share_of_loss(s, x));
            for (int i = 0; i < ntx__count(v); i++)
                v.grad[i] = ntx__is_real_row(s, x, i / v.cols) ? share : 0;
        } else if (!x->over && !ntx__adds_to_parameter(s, x) && !ntx__is_written_first(s, x)) {
            const int others = ntx__gradient_copies(s, x) - 1;
            ntx__clear(s->slot[x->id].grad, others * ntx__copy_stride(x) + x->rows * x->cols);
        }
    }
}

static void ntx__end_backward(const ntx__stage *stage, ntx__part part) {
    const ntx_model *m = stage->pass->model;
    for (int i = 0; i < m->param_count; i++) ntx__add_up_copies(part.shard, m->params[i]->node);
}

static void ntx__sweep(ntx__stage *stage) {
    const ntx_tensor *order = stage->pass->model->order;
    const int ops = stage->pass->model->ops;
    if (!stage->backward) {
        for (stage->first = 0; stage->first < ops; stage->first = stage->end) {
            stage->end = stage->first + 1;
            while (stage->end < ops && ntx__same_stage(order[stage->first], order[stage->end]))
                stage->end++;
            ntx__run_stage(stage);
        }
        return;
    }
    ntx__do(stage, ntx__begin_backward, 0);
    for (stage->end = ops; stage->end > 0; stage->end = stage->first) {
        stage->first = stage->end - 1;
        while (stage->first > 0 && ntx__same_stage(order[stage->first - 1], order[stage->first]))
            stage->first--;
        ntx__run_stage(stage);
    }
    ntx__do(stage, ntx__end_backward, 0);
}

static void ntx__sweep_shard(void *direction, int index, int thread) {
    ntx__stage stage = *(const ntx__stage *)direction;
    stage.shard = &stage.pass->shard[index];
    stage.thread = thread;
    ntx__sweep(&stage);
}

static void ntx__sweep_all(void *direction) {
    ntx__stage *stage = (ntx__stage *)direction;
    const ntx__pass *p = stage->pass;
    if (ntx__even_parts(p) > 1) ntx__sweep(stage);
    else ntx__each(p->model->team, p->threads, p->shards, ntx__sweep_shard, stage);
}

static void ntx__replay(ntx__pass *p, int backward) {
    ntx__stage direction = {p};
    direction.backward = backward;
    ntx__with_team(&p->model->team, p->threads, ntx__sweep_all, &direction);
}

static void ntx__run_forward(ntx__pass *p, int purpose, ntx_stats *stats) {
    p->purpose = purpose;
    ntx__replay(p, 0);
    double loss = 0;
    double extra = 0;
    for (int i = 0; i < p->shards; i++) {
        ntx__add_up_losses(&p->shard[i]);
        loss += p->shard[i].loss[NTX__MAIN_LOSS];
        extra += p->shard[i].loss[NTX__EXTRA_LOSS];
    }
    p->ran = 1;
    p->diverged = !ntx__finite(loss + extra);
    if (!stats) return;
    stats->loss = loss;
    stats->extra = extra;
    stats->diverged = p->diverged;
}

/* ==== [update] ===================================================================================
   From the shards' gradients to new weights. */

/* ---- Which parameters move, and how ---- */

/* Whether a pattern with * for any run of characters, up to `end`, matches the name */
static int ntx__matches(const char *pattern, const char *end, const char *name) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (pattern < end && *pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return 0;
        }
    }
    while (pattern < end && *pattern == '*') pattern++;
    return pattern == end;
}

/* Reads the ":NUMBER" after a pattern, and returns where it ends; NULL if it is none
   or negative. */
static const char *ntx__number_after(const char *colon, double *value) {
    if (*colon != ':') return NULL;
    const char *end = colon + strcspn(colon, ",+");
    if (*end == '+' && (end[-1] == 'e' || end[-1] == 'E')) end += 1 + ntx__digits_at(end + 1);
    char text[256];
    snprintf(text, sizeof text, "%.*s", (int)(end - colon - 1), colon + 1);
    return ntx__read_real(text, value) && ntx__finite(*value) && *value >= 0 ? end : NULL;
}

/* Applies the setting freeze, rates or decays. A pattern that names nothing is probably a typo. */
static int ntx__apply_patterns(ntx_model *m, const char *key, const char *list, ntx_error *err) {
    if (ntx__is(list, "none")) return 1;
    const int freezes = ntx__is(key, "freeze");
    while (*list) {
        const char *end = list + strcspn(list, freezes ? ",+" : ",+:");
        const int length = (int)(end - list);
        double value = 0;
        const char *next = freezes ? end : ntx__number_after(end, &value);
        if (!next)
            return NTX__FAIL(err, "%s: '%.*s' is not a pattern, a colon and a number from 0", key,
                             (int)strcspn(list, ",+"), list);

        int found = 0;
        for (int i = 0; i < m->param_count; i++) {
            ntx__leaf *leaf = m->params[i];
            if (!ntx__matches(list, end, leaf->name)) continue;
            if (freezes) leaf->frozen = 1;
            else if (ntx__is(key, "rates")) leaf->rate = value;
            else leaf->decay = value;
            found = 1;
        }
        if (!found)
            return NTX__FAIL(err, "%s: no parameter's name matches '%.*s'", key, length, list);
        list = *next ? next + 1 : next;
    }
    return 1;
}

static int ntx__assign_rates(ntx_model *m, const ntx_config *c, ntx_error *err) {
    for (int i = 0; i < m->param_count; i++) {
        ntx__leaf *leaf = m->params[i];
        leaf->frozen = !leaf->param.trained;
        leaf->rate = 1;
        leaf->decay = ntx__usual_decay(c, &leaf->param);
    }
    return ntx__apply_patterns(m, "freeze", c->freeze, err) &&
           ntx__apply_patterns(m, "rates", c->rates, err) &&
           ntx__apply_patterns(m, "decays", c->decays, err);
}

/* ---- Its memory ---- */

/* A statistic has no optimizer. It keeps its values from before the step and the last pass. */
enum { NTX__BEFORE_STEP, NTX__BEFORE_PASS };

static int ntx__state_size(const ntx_model *m, const ntx_param *p, int which) {
    if (!p->trained) return which <= NTX__BEFORE_PASS ? ntx__size(p) : 0;
    if (which >= m->optimizer->states) return 0;
    if (!m->optimizer->state_size) return ntx__size(p);
    return ntx__max(0, m->optimizer->state_size(p, which));
}

static ntx_real *ntx__take_zeros(ntx__arena *a, int count) {
    ntx_real *buffer = count ? ntx__take_reals(a, count) : NULL;
    if (buffer) ntx__clear(buffer, count);
    return buffer;
}

static void ntx__lay_out_state(ntx__arena *a, void *model) {
    const ntx_model *m = (const ntx_model *)model;
    for (int i = 0; i < m->param_count; i++) {
        ntx__leaf *leaf = m->params[i];
        leaf->param.grad = ntx__take_zeros(a, ntx__size(&leaf->param));
        for (int j = 0; j < NTX__STATES; j++)
            leaf->state[j] = ntx__take_zeros(a, ntx__state_size(m, &leaf->param, j));
    }
}

static const char ntx__for_state[] = "holding the gradients and the optimizer's state";

static int ntx__make_state(ntx_model *m, ntx_error *err) {
    return m->state.block || ntx__lay_out(&m->state, ntx__lay_out_state, m, ntx__for_state, err);
}

/* The threads of a step on the configured batch */
static int ntx__step_threads(const ntx_model *m) {
    const ntx_config *c = &m->config;
    return ntx__threads_for(m, c->batch, ntx__shards_for(m, c->batch, c->context));
}

/* Each thread has room for a copy of a parameter, and then the optimizer's scratch. */
static void ntx__lay_out_workspace(ntx__arena *a, void *model) {
    ntx_model *m = (ntx_model *)model;
    double most = 0;
    for (int i = 0; i < m->param_count; i++) {
        const ntx_param *p = &m->params[i]->param;
        const double own = m->optimizer->scratch_size ? m->optimizer->scratch_size(p) : 0;
        most = fmax(most, ntx__size(p) + fmax(0, own));
    }
    m->update_scratch = ntx__take_scratch(a, ntx__step_threads(m), most);
}

static int ntx__make_workspace(ntx_model *m, ntx_error *err) {
    return ntx__lay_out(&m->workspace, ntx__lay_out_workspace, m, "an update", err);
}

/* ---- Loops over the parameters ---- */

typedef struct ntx__update ntx__update;

struct ntx__update {
    ntx_model *model; /* that is updated */
    double lr;        /* before each parameter's own multiple */
    double factor;    /* of the gradient: it takes the mean and clips; 0 if the step diverged */
    double length;    /* of the mean gradient, before clipping */
    int threads;      /* that share each loop */
    void (*visit)(const ntx__update *u, ntx__leaf *leaf, int thread); /* the loop's body */
};

/* Visits a run of parameters that holds an equal share of their numbers. */
static void ntx__visit_share(void *update, int index, int thread) {
    const ntx__update *u = (const ntx__update *)update;
    const ntx_model *m = u->model;
    double total = 0;
    for (int i = 0; i < m->param_count; i++) total += ntx__size(&m->params[i]->param);
    double before = 0;
    for (int i = 0; i < m->param_count; i++) {
        const double size = ntx__size(&m->params[i]->param);
        const int share = (int)((before + size / 2) / total * u->threads);
        if (share == index && m->params[i]->param.trained) u->visit(u, m->params[i], thread);
        before += size;
    }
}

static void ntx__each_parameter(ntx__update *u,
                                void (*visit)(const ntx__update *, ntx__leaf *, int)) {
    u->visit = visit;
    ntx__each(u->model->team, u->threads, u->threads, ntx__visit_share, u);
}

/* The shards are added in order, so threads change no bit. */
static void ntx__gather_gradient(const ntx__update *u, ntx__leaf *leaf, int thread) {
    const ntx__pass *p = &u->model->pass;
    (void)thread;
    for (int i = 0; i < p->shards; i++) {
        const ntx_real *part = p->shard[i].slot[leaf->node->id].grad;
        if (part != leaf->param.grad) ntx_axpy(leaf->param.grad, 1, part, ntx__size(&leaf->param));
    }
}

static void ntx__measure_gradient(const ntx__update *u, ntx__leaf *leaf, int thread) {
    const ntx_param *p = &leaf->param;
    (void)u;
    (void)thread;
    leaf->squares = leaf->frozen ? 0 : ntx__kernels()->sum_of_squares(p->grad, ntx__size(p));
}

/* Copies the weights to `before`, and updates the parameter. */
static void ntx__take_step(const ntx__update *u, const ntx_param *p, const ntx_step *step,
                           ntx_real *before) {
    const ntx_model *m = u->model;
    const ntx_real factor = (ntx_real)u->factor;
    const int n = ntx__size(p);
    if (ntx__kernels()->fused_adamw && m->optimizer->update == ntx__run_adamw) {
        ntx__kernels()->fused_adamw(p->value, before, step->state[0], step->state[1], p->grad,
                                    factor, n, ntx__adam_for(step));
        if (m->placement->constrain) m->placement->constrain(p);
    } else {
        ntx__copy(before, p->value, n);
        ntx__update_parameter(p, factor, step, m->optimizer, m->placement);
    }
    if (m->config.bf16) ntx__round_to_bf16(p->value, n);
}

/* Takes the optimizer's step, and undoes it if a weight is then not finite. */
static void ntx__apply_gradient(const ntx__update *u, ntx__leaf *leaf, int thread) {
    const ntx_model *m = u->model;
    const ntx_param *p = &leaf->param;
    const int n = ntx__size(p);
    leaf->overflowed = 0;
    if (!leaf->frozen && u->factor != 0) {
        ntx_real *before = m->update_scratch[thread];
        ntx_step step = {&m->config, m->step + 1, u->lr * leaf->rate, leaf->decay};
        memcpy(step.state, leaf->state, sizeof step.state);
        step.scratch = before + n;

        ntx__take_step(u, p, &step, before);
        const double sum = ntx__kernels()->sum(p->value, n);
        leaf->overflowed = !ntx__finite(sum) || fabs(sum) > 3e38;
        if (leaf->overflowed) ntx__copy(p->value, before, n);
    }
    ntx__clear(p->grad, n);
}

/* A length that is not finite spoils the step, as such a loss does. */
static double ntx__gradient_length(ntx_model *model) {
    ntx__update u = {model};
    u.threads = ntx__step_threads(model);
    ntx__each_parameter(&u, ntx__measure_gradient);
    double squares = 0;
    for (int i = 0; i < model->param_count; i++) squares += model->params[i]->squares;
    if (!ntx__finite(squares)) model->spoiled = 1;
    return sqrt(squares);
}

static void ntx__update_each_parameter(ntx_model *model, double lr, double factor) {
    ntx__update u = {model, lr, model->spoiled ? 0 : factor};
    u.threads = ntx__step_threads(model);
    ntx__each_parameter(&u, ntx__apply_gradient);
}

static void ntx__run_update(void *update) {
    ntx__update *u = (ntx__update *)update;
    ntx_model *m = u->model;
    const double batches = fmax(1, m->pending_size) / m->first_size;
    u->length = ntx__update_weights(m, u->lr, m->config.clip, batches);
}

/* ---- Running statistics ---- */

static void ntx__remember_statistics(const ntx_model *m, int when) {
    for (int i = 0; i < m->param_count; i++) {
        const ntx__leaf *leaf = m->params[i];
        if (!leaf->param.trained) ntx__copy(leaf->state[when], leaf->param.value, leaf->param.cols);
    }
}

/* Exchanges each statistic's values with those that were remembered. */
static void ntx__swap_statistics(const ntx_model *m, int when) {
    for (int i = 0; i < m->param_count; i++) {
        const ntx__leaf *leaf = m->params[i];
        if (leaf->param.trained) continue;
        for (int j = 0; j < leaf->param.cols; j++) {
            const ntx_real now = leaf->param.value[j];
            leaf->param.value[j] = leaf->state[when][j];
            leaf->state[when][j] = now;
        }
    }
}

int ntx_update(ntx_model *model, double lr, ntx_stats *stats, ntx_error *err) {
    if (!ntx__finite(lr) && !ntx__all_declared(model, err)) return 0; /* by the schedule */
    if (!ntx__finite(lr) || lr < 0) return NTX__FAIL(err, "lr must be finite and not negative");
    if (!model->pending) return NTX__FAIL(err, "ntx_update needs an ntx_backward first");
    if (model->step == INT_MAX) return NTX__FAIL(err, "the model has taken 2^31 - 1 steps");
    if (!ntx__make_workspace(model, err)) return 0;

    ntx__update u = {model, lr};
    model->undeclared[0] = 0;
    model->cached = 0;
    ntx__with_team(&model->team, ntx__step_threads(model), ntx__run_update, &u);

    int diverged = model->spoiled;
    for (int i = 0; i < model->param_count; i++) diverged |= model->params[i]->overflowed;
    if (diverged) ntx__swap_statistics(model, NTX__BEFORE_STEP);
    else model->step++;

    model->pending = 0;
    model->pending_size = 0;
    model->spoiled = 0;
    model->may_go_back = 0;
    model->progress = NTX__NOTHING;
    if (stats) {
        stats->grad_norm = u.length;
        stats->diverged = diverged;
    }
    return ntx__all_declared(model, err);
}

/* ==== [model] ====================================================================================
   A model is made in three stages: record the tape, allocate the weights, draw or load them. */

static void ntx__record_network(ntx_model *m) {
    ntx_block b = {&m->config, m->placement, m->config.width};
    b.ntx__model = m;
    m->logits = m->arch->network ? m->arch->network(&b) : ntx__transformer(&b);
    ntx_tensor z = m->logits;
    if (!z || z->over != NTX_TOKENS || z->rows != 1) {
        ntx__mistake(m, "the network does not return [tokens, vocab] logits");
    } else if (!m->own_loss) {
        if (z->cols == m->config.vocab) ntx__record_cross_entropy(z);
        else ntx__mistake(m, "the network does not return [tokens, vocab] logits");
    }
}

/* With an empty tape */
static ntx_model *ntx__new_model(ntx_error *err) {
    ntx_model *m = (ntx_model *)ntx__allocate(sizeof *m, "a model", err);
    if (!m) return NULL;
    memset(m, 0, sizeof *m);
    m->dummy.model = m;
    m->dummy.home = &m->dummy;
    m->dummy.rows = 1;
    m->dummy.cols = 1;
    m->place = &m->outside;
    m->pass.model = m;
    m->inspection.model = m;
    m->inspection.keep = NTX__KEEP_NAMED;
    m->cache.model = m;
    m->cache.keep = NTX__KEEP_ALL;
    return m;
}

/* The first stage. It allocates nothing whose size depends on width, vocabulary or context. */
static ntx_model *ntx__record(const ntx_config *config, ntx_error *err) {
    ntx_model *m = ntx__new_model(err);
    if (!m) return NULL;
    m->failed = !ntx__resolve(m, config, &m->failure);
    if (!m->failed) ntx__record_network(m);
    if (!m->failed) ntx__plan(m);
    if (!ntx__all_declared(m, &m->failure)) m->failed = 1;
    if (!m->failed && ntx__assign_rates(m, &m->config, &m->failure)) return m;
    if (err) *err = m->failure;
    ntx_destroy(m);
    return NULL;
}

static void ntx__lay_out_weights(ntx__arena *a, void *model) {
    ntx_model *m = (ntx_model *)model;
    int32_t *chars = (int32_t *)ntx__take(a, m->config.vocab, sizeof *chars);
    if (chars && m->config.chars) {
        memcpy(chars, m->config.chars, (size_t)m->config.vocab * sizeof *chars);
        m->config.chars = chars;
    }
    for (ntx_tensor x = m->first; x; x = x->next)
        if (x->leaf) x->leaf->param.value = ntx__take_reals(a, (double)x->rows * x->cols);
}

static const char ntx__for_weights[] = "holding the weights";

/* The second stage, which also gives all but the matrices their first values */
static int ntx__make_weights(ntx_model *m, ntx_error *err) {
    if (!ntx__lay_out(&m->weights, ntx__lay_out_weights, m, ntx__for_weights, err)) return 0;
    for (ntx_tensor x = m->first; x; x = x->next) {
        const ntx__leaf *leaf = x->leaf;
        if (!leaf) continue;
        for (int i = 0; i < x->rows * x->cols; i++) {
            const double value =
                leaf->at ? leaf->at(i / x->cols, i % x->cols, x->cols) : leaf->init;
            leaf->param.value[i] = (ntx_real)value;
        }
    }
    return 1;
}

static double ntx__init_std(const ntx_model *m, const ntx_param *p) {
    const ntx_config *c = &m->config;
    const double std = m->placement->init_std ? m->placement->init_std(c, p) : -1;
    if (std >= 0) return std;
    if (c->embed_rank && ntx_has_role(p, "embed project"))
        return sqrt(c->init_std) * pow(c->embed_rank, -0.25); /* so their product has init_std */
    return c->init_std;
}

/* Box and Muller's normal draws. They depend on the seed and the name alone, so all placements get
   the same. */
static void ntx__draw_matrix(const ntx_model *m, const ntx_param *p) {
    const uint64_t stream = ntx__hash_name(ntx__hash(m->config.seed, NTX__FOR_WEIGHTS), p->name);
    const double std = ntx__init_std(m, p);
    const double turn = 2 * acos(-1.0);
    for (int i = 0; i < ntx__size(p); i++) {
        const double u = ntx_random(stream, 2 * (uint64_t)i);
        const double v = ntx_random(~stream, (uint64_t)i);
        p->value[i] = (ntx_real)(m->config.init_mean + std * sqrt(-2 * log(1 - u)) * cos(turn * v));
    }
}

static void ntx__measure_rows(const ntx_param *lengths, const ntx_param *W) {
    for (int i = 0; i < W->rows; i++)
        lengths->value[i] = (ntx_real)sqrt(ntx__sum_of_squares(W->value + i * W->cols, W->cols));
}

ntx_model *ntx_create(const ntx_config *config, ntx_error *err) {
    ntx_model *m = ntx__record(config, err);
    if (!m || !ntx__make_weights(m, err)) {
        ntx_destroy(m);
        return NULL;
    }
    for (int i = 0; i < m->param_count; i++) {
        const ntx__leaf *leaf = m->params[i];
        const ntx_param *p = &leaf->param;
        if (*p->role) ntx__draw_matrix(m, p);
        if (leaf->lengths_of) ntx__measure_rows(p, &leaf->lengths_of->param);
        if (m->placement->initialize) m->placement->initialize(&m->config, p);
        if (m->arch->initialize) m->arch->initialize(&m->config, p);
        if (p->trained && m->placement->constrain) m->placement->constrain(p);
    }
    if (ntx__all_declared(m, err)) return m;
    ntx_destroy(m);
    return NULL;
}

int ntx_check(const ntx_config *config, ntx_error *err) {
    ntx_model *m = ntx__record(config, err);
    const int sound = m != NULL;
    ntx_destroy(m);
    return sound;
}

void ntx_destroy(ntx_model *model) {
    if (!model) return;
    while (model->records) {
        void *block = model->records;
        model->records = *(void **)block;
        ntx_free(block);
    }
    while (model->metadata) {
        ntx__metadata *entry = model->metadata;
        model->metadata = entry->next;
        ntx_free(entry);
    }
    ntx__close(&model->weights);
    ntx__close(&model->state);
    ntx__close(&model->workspace);
    ntx__close(&model->windows);
    ntx__close(&model->pass.arena);
    ntx__close(&model->inspection.arena);
    ntx__close(&model->attention);
    ntx__close(&model->cache.arena);
    ntx_free(model->choices);
    ntx_free(model);
}

/* ---- Asking and changing ---- */

ntx_info ntx_about(const ntx_model *model) {
    const ntx_config *c = &model->config;
    ntx_info info = {c, model->step, model->schedule->rate(c, model->step, model->schedule_state)};
    for (int i = 0; i < model->param_count; i++) {
        const ntx_param *p = &model->params[i]->param;
        if (p->trained) info.parameters += (size_t)ntx__size(p);
    }
    info.bytes = (size_t)(model->weights.capacity + model->state.capacity +
                          model->workspace.capacity + model->windows.capacity +
                          model->pass.arena.capacity + model->inspection.arena.capacity +
                          model->attention.capacity + model->cache.arena.capacity);
    info.threads = ntx__step_threads(model);
    info.simd = ntx__kernels()->instructions;
    return info;
}

const ntx_param *ntx_param_at(const ntx_model *model, int index) {
    return index >= 0 && index < model->param_count ? &model->params[index]->param : NULL;
}

const ntx_param *ntx_param_named(const ntx_model *model, const char *name) {
    const ntx__leaf *leaf = ntx__leaf_named(model, name);
    return leaf && leaf->kind != NTX__CONSTANT ? &leaf->param : NULL;
}

static int ntx__unchanged(const ntx_model *m, const ntx_config *c, const char *key,
                          ntx_error *err) {
    char was[256];
    char asked[256];
    ntx_get(&m->config, key, was);
    ntx_get(c, key, asked);
    if (ntx__is(was, asked)) return 1;
    return NTX__FAIL(err, "%s is %s in this model and cannot become %s", key, was, asked);
}

int ntx_configure(ntx_model *model, const ntx_config *config, ntx_error *err) {
    ntx_config c = *config;
    c.catalog = model->config.catalog;
    c.chars = model->config.chars;
    if (!ntx__check_fields(&c, err)) return 0;

    for (int i = 0; i < NTX__COUNT(ntx__fields); i++)
        if (ntx__fields[i].group <= NTX__EXTRA &&
            !ntx__unchanged(model, &c, ntx__fields[i].key, err))
            return 0;
    for (int i = 0; i < NTX__MODEL_DECLARERS; i++)
        for (const ntx_setting *s = ntx__settings_of_choice(&c, i); s->name; s++)
            if (!ntx__unchanged(model, &c, s->name, err)) return 0;
    if (model->state.block && !ntx__unchanged(model, &c, "optimizer", err)) return 0;

    if (!ntx__assign_rates(model, &c, err)) {
        ntx__assign_rates(model, &model->config, NULL);
        return 0;
    }
    if (!ntx__is(c.schedule, model->config.schedule))
        memset(model->schedule_state, 0, sizeof model->schedule_state);
    if (c.seed != model->config.seed) model->progress = NTX__NOTHING; /* dropout would differ */
    ntx__adopt(model, &c);
    return 1;
}

void ntx_observe(ntx_model *model, double loss) {
    if (model->schedule->observe)
        model->schedule->observe(&model->config, model->schedule_state, loss);
}

/* ---- Passes ---- */

/* The bytes of a training pass over so many sequences, or -1 if that is past a limit */
static double ntx__pass_bytes(ntx_model *m, int sequences, int time, ntx_error *err) {
    ntx__pass trial = {m};
    trial.sequences = sequences;
    trial.shards = ntx__shards_for(m, sequences, time);
    trial.threads = ntx__threads_for(m, sequences, trial.shards);
    trial.backward = 1;
    return ntx__bytes_for(ntx__lay_out_pass, &trial, ntx__for_a_pass, err);
}

/* Makes the model's own pass ready. One that is too large is refused before any state is made. */
static int ntx__expect(ntx_model *m, int sequences, int time, int training, ntx_error *err) {
    if (sequences < 1) return NTX__FAIL(err, "a batch needs a sequence, not %d", sequences);
    m->may_go_back = 0;
    m->progress = NTX__NOTHING;
    if (training && !m->state.block && ntx__pass_bytes(m, sequences, time, err) < 0) return 0;
    if (training && !ntx__make_state(m, err)) return 0;
    return ntx__prepare(&m->pass, sequences, ntx__shards_for(m, sequences, time), training, err);
}

int ntx_forward(ntx_model *model, const ntx_batch *batch, int training, ntx_stats *stats,
                ntx_error *err) {
    if (!ntx__expect(model, batch->sequences, batch->time, training != 0, err)) return 0;
    if (!ntx__take_batch(&model->pass, batch, err)) return 0;
    if (training && !model->pending) ntx__remember_statistics(model, NTX__BEFORE_STEP);
    if (training) ntx__remember_statistics(model, NTX__BEFORE_PASS);
    if (training && model->has_statistics) model->cached = 0; /* they are about to move */

    model->pass.round = model->pending;
    ntx__run_forward(&model->pass, training ? NTX__LEARNING : NTX__EVALUATING, stats);
    model->may_go_back = training && (batch->targets || model->own_loss);
    model->progress = NTX__FORWARD;
    model->inspected = NTX__NOTHING;
    return 1;
}

static void ntx__run_backward(void *model) {
    ntx__update u = {(ntx_model *)model};
    u.threads = u.model->pass.threads;
    ntx__replay(&u.model->pass, 1);
    ntx__each_parameter(&u, ntx__gather_gradient);
}

/* How many terms the mean that is the last batch's loss has */
static double ntx__batch_size(const ntx_model *m) {
    if (!m->own_loss) return m->pass.counted;
    return m->own_loss->over ? m->pass.side[m->own_loss->over].real : m->pass.sequences;
}

static double ntx__batch_weight(const ntx_model *model) {
    return ntx__batch_size(model) / model->first_size;
}

/* The gradients add up in units of the step's first batch, since the total is not known yet. A
   batch with no targets may still have an extra loss, which counts as for one target. */
int ntx_backward(ntx_model *model, ntx_error *err) {
    if (!model->may_go_back)
        return NTX__FAIL(err, "ntx_backward needs a training ntx_forward with targets first");
    const double size = ntx__batch_size(model);
    if (!model->pending) model->first_size = fmax(1, size);
    model->pass.boost = fmax(1, size) / model->first_size;
    ntx__with_team(&model->team, model->pass.threads, ntx__run_backward, model);
    model->pending_size += size;
    model->spoiled |= model->pass.diverged;
    model->pending++;
    model->may_go_back = 0;
    model->progress = NTX__BOTH_WAYS;
    return 1;
}

const ntx_real *ntx_logits(const ntx_model *model, int sequence) {
    const ntx__pass *p = &model->pass;
    if (!p->ran) return NULL;
    for (const ntx__shard *s = p->shard; s < p->shard + p->shards; s++) {
        if (sequence < s->first || sequence >= s->first + s->sequences) continue;
        const ntx_view z = ntx__whole_view(s, model->logits);
        return ntx__row(z, (sequence - s->first) * z.time);
    }
    return NULL;
}

/* ---- Windows of a text ---- */

static void ntx__lay_out_windows(ntx__arena *a, void *model) {
    ntx_model *m = (ntx_model *)model;
    const double count = (double)m->window_room * m->config.context;
    m->window_tokens = (int32_t *)ntx__take(a, count, sizeof(int32_t));
    m->window_targets = (int32_t *)ntx__take(a, count, sizeof(int32_t));
    m->window_source = (int32_t *)ntx__take(a, count, sizeof(int32_t));
}

static int ntx__make_windows(ntx_model *m, int sequences, ntx_error *err) {
    m->window_room = sequences;
    return ntx__lay_out(&m->windows, ntx__lay_out_windows, m, ntx__for_a_pass, err);
}

int ntx_reserve(ntx_model *model, ntx_error *err) {
    const ntx_config *c = &model->config;
    return ntx__expect(model, c->batch, c->context, 1, err) && ntx__make_workspace(model, err) &&
           ntx__make_windows(model, c->batch, err);
}

static int ntx__add_bytes(double *total, double bytes) {
    *total += bytes;
    return bytes >= 0;
}

int ntx_measure(const ntx_config *config, double *bytes, ntx_error *err) {
    ntx_model *m = ntx__record(config, err);
    *bytes = 0;
    if (!m) return 0;
    m->window_room = m->config.batch;
    const int fits =
        ntx__add_bytes(bytes, ntx__bytes_for(ntx__lay_out_weights, m, ntx__for_weights, err)) &&
        ntx__add_bytes(bytes, ntx__pass_bytes(m, m->config.batch, m->config.context, err)) &&
        ntx__add_bytes(bytes, ntx__bytes_for(ntx__lay_out_state, m, ntx__for_state, err)) &&
        ntx__add_bytes(bytes, ntx__bytes_for(ntx__lay_out_workspace, m, "an update", err)) &&
        ntx__add_bytes(bytes, ntx__bytes_for(ntx__lay_out_windows, m, ntx__for_a_pass, err));
    ntx_destroy(m);
    return fits;
}

static ntx_batch ntx__no_windows(const ntx_model *m, int time) {
    const ntx_batch batch = {m->window_tokens, m->window_targets, 0, time, m->window_source, time};
    return batch;
}

/* Appends a sequence made from time + 1 tokens: each predicts the next, unless the architecture
   makes examples of its own. */
static void ntx__add_window(ntx_model *m, ntx_batch *batch, const int32_t *text, uint64_t seed) {
    const int at = batch->sequences++ * batch->time;
    int32_t *tokens = m->window_tokens + at;
    int32_t *targets = m->window_targets + at;
    int32_t *source = m->window_source + at;
    ntx__read_window(tokens, targets, text, batch->time);
    memcpy(source, tokens, (size_t)batch->time * sizeof *source);
    if (m->arch->example) m->arch->example(&m->config, text, seed, tokens, targets, source);
}

/* ---- A whole step ---- */

/* A call of ntx_train_with, to be carried out with threads standing by */
typedef struct ntx__step_request {
    ntx_model *model;     /* its arguments */
    ntx_next_batch *next; /* likewise */
    void *user;           /* likewise */
    ntx_error *err;       /* likewise */
    ntx_stats stats;      /* the result */
    int succeeded;        /* likewise */
} ntx__step_request;

static void ntx__run_training(void *request) {
    ntx__step_request *r = (ntx__step_request *)request;
    r->succeeded = ntx__training_step(r->model, r->next, r->user, &r->stats, r->err);
}

int ntx_train_with(ntx_model *model, ntx_next_batch *next, void *user, ntx_stats *stats,
                   ntx_error *err) {
    if (!next) return NTX__FAIL(err, "ntx_train_with needs a function that gives batches");
    const int pending = model->pending;
    ntx__step_request r = {model, next, user, err};
    ntx__with_team(&model->team, ntx__step_threads(model), ntx__run_training, &r);
    if (!r.succeeded && model->pending > pending) { /* drop the rounds that did succeed */
        model->spoiled = 1;
        ntx_update(model, 0, NULL, NULL);
    }
    if (r.succeeded && stats) *stats = r.stats;
    return r.succeeded;
}

typedef struct ntx__training_text {
    ntx_model *model;      /* whose seed and step choose the windows */
    const int32_t *tokens; /* [length] */
    size_t length;         /* more than the context */
} ntx__training_text;

static ntx_batch ntx__random_windows(void *training_text, int round) {
    const ntx__training_text *text = (const ntx__training_text *)training_text;
    ntx_model *m = text->model;
    const ntx_config *c = &m->config;
    const uint64_t stream = ntx__hash(ntx__hash(c->seed, NTX__FOR_BATCHES), (uint64_t)m->step);
    const size_t starts = text->length - (size_t)c->context;
    ntx_batch batch = ntx__no_windows(m, c->context);
    for (int i = 0; i < c->batch; i++) {
        const uint64_t draw = ntx__hash(stream, (uint64_t)round * (uint64_t)c->batch + (uint64_t)i);
        ntx__add_window(m, &batch, text->tokens + (size_t)(draw % starts), draw);
    }
    return batch;
}

int ntx_train(ntx_model *model, const int32_t *tokens, size_t length, ntx_stats *stats,
              ntx_error *err) {
    const int context = model->config.context;
    if (length <= (size_t)context) return NTX__FAIL(err, "%d tokens are needed", context + 1);
    ntx__training_text text = {model, tokens, length};
    if (!ntx_reserve(model, err)) return 0;
    return ntx_train_with(model, ntx__random_windows, &text, stats, err);
}

/* ---- Evaluation ---- */

/* A call of ntx_evaluate, to be carried out with threads standing by */
typedef struct ntx__evaluation {
    ntx_model *model;    /* its arguments */
    const int32_t *text; /* likewise */
    size_t length;       /* likewise */
    ntx_error *err;      /* likewise */
    int time;            /* of a window */
    size_t count;        /* of windows to evaluate */
    double loss;         /* the result */
    int succeeded;       /* likewise */
} ntx__evaluation;

static void ntx__run_evaluation(void *request) {
    ntx__evaluation *r = (ntx__evaluation *)request;
    ntx_model *m = r->model;
    const size_t windows = (r->length - 1) / (size_t)r->time;
    double sum = 0;
    double counted = 0;
    for (size_t done = 0; done < r->count;) {
        ntx_batch batch = ntx__no_windows(m, r->time);
        for (; batch.sequences < m->window_room && done < r->count; done++) {
            const size_t window = (size_t)((uint64_t)done * windows / r->count);
            ntx__add_window(m, &batch, r->text + window * (size_t)r->time, window);
        }
        ntx_stats part = {0};
        if (!ntx_forward(m, &batch, 0, &part, r->err)) return;
        sum += part.loss * m->pass.counted;
        counted += m->pass.counted;
    }
    r->loss = sum / fmax(1, counted);
    r->succeeded = 1;
}

int ntx_evaluate(ntx_model *model, const int32_t *tokens, size_t length, size_t most, double *loss,
                 ntx_error *err) {
    const ntx_config *c = &model->config;
    const int least = model->arch->example ? c->context + 1 : 2;
    if (length < (size_t)least) return NTX__FAIL(err, "the text needs at least %d tokens", least);

    ntx__evaluation r = {model, tokens, length, err};
    r.time = length > (size_t)c->context ? c->context : (int)length - 1;
    r.count = (length - 1) / (size_t)r.time;
    if (most && most < r.count) r.count = most;
    const int batch = r.count < (size_t)c->batch ? (int)r.count : c->batch;
    if (!ntx__expect(model, batch, r.time, 0, err) || !ntx__make_windows(model, batch, err))
        return 0;
    ntx__with_team(&model->team, model->pass.threads, ntx__run_evaluation, &r);
    model->progress = NTX__NOTHING; /* those passes were not the caller's to inspect */
    if (r.succeeded) *loss = r.loss;
    return r.succeeded;
}

/* ==== [text] =====================================================================================
   A token is a Unicode character. A byte that is not valid UTF-8 becomes a stray one, so that it
   can be written back as it was. */

#define NTX__LONGEST_TEXT 2e9

static int ntx__text_fits(double size, ntx_error *err) {
    return size <= NTX__LONGEST_TEXT || NTX__FAIL(err, "the text is over 2 GB");
}

enum { NTX__UTF8, NTX__UTF16_LITTLE, NTX__UTF16_BIG };

typedef struct ntx__decoder {
    const uint8_t *at;  /* the next byte */
    const uint8_t *end; /* past the last */
    int encoding;       /* as above */
} ntx__decoder;

static int32_t ntx__next_utf8(ntx__decoder *d) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    const int32_t lead = *d->at++;
    if (lead < 0x80) return lead;

    const int32_t stray = 0xDC00 + lead;
    const int more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
    if (lead < 0xC0 || lead > 0xF4 || d->end - d->at < more) return stray;
    int32_t code = lead & (0x3F >> more);
    for (int i = 0; i < more; i++) {
        if ((d->at[i] & 0xC0) != 0x80) return stray;
        code = code << 6 | (d->at[i] & 0x3F);
    }
    if (code < least[more] || code > 0x10FFFF || ntx__is_surrogate(code)) return stray;
    d->at += more;
    return code;
}

static int32_t ntx__next_utf16_unit(ntx__decoder *d) {
    if (d->end - d->at < 2) return -1;
    const int32_t first = *d->at++;
    const int32_t second = *d->at++;
    return d->encoding == NTX__UTF16_BIG ? first << 8 | second : second << 8 | first;
}

/* The character of two UTF-16 surrogates, or -1 if they are no pair */
static int32_t ntx__paired(int32_t high, int32_t low) {
    if (high < 0xD800 || high > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return -1;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

static int32_t ntx__next_code(ntx__decoder *d) {
    if (d->encoding == NTX__UTF8) return ntx__next_utf8(d);
    const int32_t unit = ntx__next_utf16_unit(d);
    return ntx__is_surrogate(unit) ? ntx__paired(unit, ntx__next_utf16_unit(d)) : unit;
}

/* The next character, with CRLF as LF; -1 in damaged UTF-16 */
static int32_t ntx__next_character(ntx__decoder *d) {
    const int32_t code = ntx__next_code(d);
    ntx__decoder ahead = *d;
    if (code != '\r' || d->at == d->end || ntx__next_code(&ahead) != '\n') return code;
    *d = ahead;
    return '\n';
}

static int ntx__skip_mark(ntx__decoder *d, const char *mark, int size) {
    if (d->end - d->at < size || memcmp(d->at, mark, (size_t)size) != 0) return 0;
    d->at += size;
    return 1;
}

int ntx_spell(int32_t character, char bytes[5]) {
    const uint32_t code = (uint32_t)character;
    const int single = code < 0x80 || ntx__is_stray(character);
    const int more = single ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    uint8_t *out = (uint8_t *)bytes;
    out[0] = (uint8_t)(single ? code : 0xFF80U >> more | code >> 6 * more);
    for (int i = 1; i <= more; i++) out[i] = (uint8_t)(0x80 | (code >> 6 * (more - i) & 0x3F));
    out[more + 1] = 0;
    return more + 1;
}

/* Finds the encoding, and the text's length and highest code point. */
static int ntx__survey(ntx__decoder *d, size_t *length, int32_t *top, ntx_error *err) {
    if (ntx__skip_mark(d, "\xFF\xFE\0\0", 4) || ntx__skip_mark(d, "\0\0\xFE\xFF", 4))
        return NTX__FAIL(err, "the text is UTF-32; save it as UTF-8");
    if (ntx__skip_mark(d, "\xFF\xFE", 2)) d->encoding = NTX__UTF16_LITTLE;
    else if (ntx__skip_mark(d, "\xFE\xFF", 2)) d->encoding = NTX__UTF16_BIG;
    else ntx__skip_mark(d, "\xEF\xBB\xBF", 3);

    for (ntx__decoder scan = *d; scan.at < scan.end; ++*length) {
        const int32_t code = ntx__next_character(&scan);
        if (code < 0)
            return NTX__FAIL(err, "the UTF-16 is damaged after %.0f characters", (double)*length);
        if (code > *top) *top = code;
    }
    return 1;
}

static int ntx__has_stray_bytes(const ntx_text *t) {
    for (int i = 0; i < t->vocab; i++)
        if (ntx__is_stray(t->chars[i])) return 1;
    return 0;
}

/* Says which of the text's characters its vocabulary lacks, and the likely cause. */
static int ntx__refuse_character(const ntx_text *t, size_t position, ntx_error *err) {
    const int32_t code = t->tokens[position];
    const int model_has_bytes = ntx__has_stray_bytes(t);
    if (ntx__is_stray(code)) {
        const char *cause = "; the model's text was UTF-8 and this is not, so save it as UTF-8";
        return NTX__FAIL(err, "the byte 0x%02X is not in the vocabulary%s", (unsigned)code & 255,
                         model_has_bytes ? "" : cause);
    }

    const char *cause = "; this is Unicode, but the model's text was in another encoding, such as "
                        "Latin-1: convert this to that, or train on the text saved as UTF-8";
    char bytes[5] = "?";
    const int is_control = code < ' ' || (code >= 0x7F && code <= 0x9F);
    if (!is_control) ntx_spell(code, bytes);
    return NTX__FAIL(err, "character %.0f, '%s' (U+%04X), is not in the model's vocabulary%s",
                     (double)position + 1, bytes, (unsigned)code,
                     model_has_bytes && code > 0x7F ? cause : "");
}

static int ntx__check_known(const ntx_config *known, ntx_error *err) {
    if (!known) return 1;
    if (!known->chars) return NTX__FAIL(err, "the model has no vocabulary of characters");
    return ntx__check_chars(known, err);
}

/* Turns the text's code points into tokens, through a table with an entry for each up to `top`. */
static int ntx__tokenize(ntx_text *t, int32_t top, const ntx_config *known, ntx_error *err) {
    t->vocab = 0;
    int32_t *token_of = (int32_t *)ntx__allocate(4.0 * (top + 1), "the vocabulary", err);
    if (!token_of) return 0;
    for (int32_t code = 0; code <= top; code++) token_of[code] = -1;

    if (known) {
        for (; t->vocab < known->vocab; t->vocab++) t->chars[t->vocab] = known->chars[t->vocab];
    } else {
        for (size_t i = 0; i < t->length; i++) token_of[t->tokens[i]] = 0;
        for (int32_t code = 0; code <= top; code++)
            if (token_of[code] == 0) t->chars[t->vocab++] = code;
    }
    for (int i = 0; i < t->vocab; i++)
        if (t->chars[i] <= top) token_of[t->chars[i]] = i;

    size_t done = 0;
    for (; done < t->length; done++) {
        const int32_t token = token_of[t->tokens[done]];
        if (token < 0) break;
        t->tokens[done] = token;
    }
    ntx_free(token_of);
    return done == t->length || ntx__refuse_character(t, done, err);
}

int ntx_tokenize(ntx_text *text, const ntx_config *known, ntx_error *err) {
    int32_t top = 0;
    for (size_t i = 0; i < text->length; i++) {
        const int32_t code = text->tokens[i];
        if (code < 0 || code > 0x10FFFF)
            return NTX__FAIL(err, "the text has %d, which is not a character", (int)code);
        if (code > top) top = code;
    }
    return ntx__check_known(known, err) && ntx__tokenize(text, top, known, err);
}

ntx_text *ntx_parse_text(const void *bytes, size_t size, const ntx_config *known, ntx_error *err) {
    if (!ntx__check_known(known, err) || !ntx__text_fits((double)size, err)) return NULL;
    const uint8_t *start = (const uint8_t *)(size ? bytes : "");
    ntx__decoder d = {start, start + size, NTX__UTF8};
    size_t length = 0;
    int32_t top = 0;
    if (!ntx__survey(&d, &length, &top, err)) return NULL;

    /* One block holds the struct, the tokens and the vocabulary. */
    const double entries = (double)length + (known ? known->vocab : fmin((double)length, top + 1));
    ntx_text *t = (ntx_text *)ntx__allocate(sizeof *t + 4 * entries, "the text", err);
    if (!t) return NULL;
    const ntx_text empty = {(int32_t *)(t + 1), length, (int32_t *)(t + 1) + length};
    *t = empty;
    for (size_t i = 0; i < length; i++) {
        t->tokens[i] = ntx__next_character(&d);
        if (ntx__is_stray(t->tokens[i])) t->stray++;
    }
    if (ntx__tokenize(t, top, known, err)) return t;
    ntx_free(t);
    return NULL;
}

/* ==== [decoding] =================================================================================
   Sampling replays the tape on the new tokens' rows alone. Every op finds the rows of earlier
   tokens where it left them, so there is no second copy of the model and no separate cache. */

int ntx_restart(ntx_model *model, const int32_t *source, int count, ntx_error *err) {
    ntx__pass *p = &model->cache;
    const int context = model->config.context;
    const int vocab = model->config.vocab;
    for (int i = 0; i < NTX__COUNT(model->inputs); i++)
        if (model->inputs[i]) return NTX__FAIL(err, "a model with real inputs cannot be sampled");
    if (model->logits->cols != vocab) return NTX__FAIL(err, "this model gives no logits to sample");
    if (!model->has_source) count = 0;
    else if (!source || count < 1 || count > context)
        return NTX__FAIL(err, "this model needs a source of 1 to %d tokens", context);
    if (!ntx__in_vocab(model, source, (size_t)count, 0, err)) return 0;

    const double bytes = (double)vocab * (sizeof(ntx__choice) + 1);
    if (!model->choices) model->choices = (ntx__choice *)ntx__allocate(bytes, "sampling", err);
    if (!model->choices || !ntx__prepare(p, 1, 1, 0, err)) return 0;
    model->forbidden = (char *)(model->choices + vocab);
    memset(model->forbidden, 0, (size_t)vocab);

    for (int i = 0; i < context; i++) p->targets[i] = -1;
    if (count) ntx__take_side(p, NTX_SOURCE, source, count, NULL, NULL);
    p->purpose = NTX__EVALUATING;
    model->held = 0;
    model->cached = 0;
    return 1;
}

const ntx_real *ntx_feed(ntx_model *model, const int32_t *tokens, size_t count, ntx_error *err) {
    ntx__pass *p = &model->cache;
    ntx__side *window = &p->side[NTX_TOKENS];
    const int context = model->config.context;
    if (!p->sequences && !ntx_restart(model, NULL, 0, err)) return NULL;
    if (!ntx__in_vocab(model, tokens, count, 0, err)) return NULL;
    if (count) memset(model->forbidden, 0, (size_t)model->config.vocab);

    for (size_t i = 0; i < count; i++) {
        if (model->held == context) {
            const int half = context / 2;
            memmove(window->ids, window->ids + context - half, (size_t)half * sizeof(int32_t));
            model->held = half;
            model->cached = 0;
        }
        window->ids[model->held++] = tokens[i];
    }
    if (!model->held) {
        ntx__say(err, "no token has been fed");
        return NULL;
    }

    if (model->cached < model->held) {
        p->position = model->reads_ahead ? 0 : model->cached;
        window->time = model->held - p->position;
        window->lengths[0] = model->held;
        ntx__replay(p, 0);
        model->cached = model->held;
    }
    const ntx_view z = ntx__whole_view(p->shard, model->logits);
    return ntx__row(z, z.rows - 1);
}

int ntx_forbid(ntx_model *model, const int32_t *tokens, size_t count, ntx_error *err) {
    if (!model->held) return NTX__FAIL(err, "no token has been fed");
    if (!ntx__in_vocab(model, tokens, count, 0, err)) return 0;
    for (size_t i = 0; i < count; i++) model->forbidden[tokens[i]] = 1;
    return 1;
}

static int ntx__check_sampler(const ntx_sampler *s, ntx_error *err) {
    if (!ntx__finite(s->temperature) || s->temperature < 0)
        return NTX__FAIL(err, "temperature must be finite and not negative");
    if (!ntx__finite(s->top_p) || s->top_p < 0 || s->top_p > 1)
        return NTX__FAIL(err, "top_p must be from 0 to 1");
    return s->top_k >= 0 || NTX__FAIL(err, "top_k must not be negative");
}

static int ntx__likelier_first(const void *left, const void *right) {
    const ntx__choice *a = (const ntx__choice *)left;
    const ntx__choice *b = (const ntx__choice *)right;
    if (a->weight != b->weight) return a->weight > b->weight ? -1 : 1;
    return a->token - b->token;
}

/* Cuts the choices down by top_k and top_p, and draws one by its weight. */
static int32_t ntx__pick(ntx__choice *choice, int count, ntx_sampler *sampler) {
    const int by_k = 0 < sampler->top_k && sampler->top_k < count;
    const int by_p = 0 < sampler->top_p && sampler->top_p < 1;
    if (by_k || by_p) qsort(choice, (size_t)count, sizeof *choice, ntx__likelier_first);
    if (by_k) count = sampler->top_k;

    double all = 0;
    for (int i = 0; i < count; i++) all += choice[i].weight;
    double kept = 0;
    for (int i = 0; i < count; i++) {
        kept += choice[i].weight;
        if (by_p && kept >= sampler->top_p * all) break;
    }

    double left = kept * ntx_random(sampler->seed, NTX__FOR_SAMPLES);
    sampler->seed = ntx__hash(sampler->seed, 0);
    for (int i = 0; i < count - 1; i++) {
        left -= choice[i].weight;
        if (left < 0) return choice[i].token;
    }
    return choice[count - 1].token;
}

int ntx_draw(ntx_model *model, ntx_sampler *sampler, int32_t *token, ntx_error *err) {
    if (!ntx__check_sampler(sampler, err)) return 0;
    const ntx_real *z = ntx_feed(model, NULL, 0, err);
    if (!z) return 0;

    int count = 0;
    int best = 0;
    for (int i = 0; i < model->config.vocab; i++) {
        if (!ntx__finite(z[i])) return NTX__FAIL(err, "the model's logits are not finite");
        if (model->forbidden[i]) continue;
        if (count == 0 || z[i] > z[best]) best = i;
        model->choices[count++].token = i;
    }
    if (count == 0) return NTX__FAIL(err, "every token is forbidden");
    *token = best;
    if (sampler->temperature < 1e-30) return 1;

    for (ntx__choice *choice = model->choices; choice < model->choices + count; choice++)
        choice->weight = exp(((double)z[choice->token] - z[best]) / sampler->temperature);
    *token = ntx__pick(model->choices, count, sampler);
    return 1;
}

/* ---- Text ---- */

/* The newline's token, or failing that the first */
static int32_t ntx__start_token(const ntx_config *c) {
    for (int i = 0; i < c->vocab; i++)
        if (c->chars[i] == '\n') return i;
    return 0;
}

static int ntx__writes_lines(const ntx_model *m) {
    const char *lines = ntx_metadata(m, "lines");
    return lines && ntx__is(lines, "1");
}

/* Feeds one more token of a text. A model of lines has learned a long line in windows that do not
   overlap, so its next window begins where this one ends. */
static int ntx__feed_next(ntx_model *m, int32_t token, ntx_error *err) {
    const int begins_window = ntx__writes_lines(m) && m->held == m->config.context;
    if (begins_window && !ntx_restart(m, NULL, 0, err)) return 0;
    return ntx_feed(m, &token, 1, err) != NULL;
}

/* Empties the cache, and feeds the start token and the beginning of a line. */
static int ntx__begin_line(ntx_model *m, const int32_t *tokens, size_t count, ntx_error *err) {
    const int32_t start = ntx__start_token(&m->config);
    if (!ntx_restart(m, NULL, 0, err) || !ntx_feed(m, &start, 1, err)) return 0;
    for (size_t i = 0; i < count; i++)
        if (!ntx__feed_next(m, tokens[i], err)) return 0;
    const int could_be_empty = count == 0 && ntx__writes_lines(m) && m->config.vocab > 1;
    return !could_be_empty || ntx_forbid(m, &start, 1, err);
}

static int ntx__feed_prompt(ntx_model *m, const char *prompt, ntx_error *err) {
    ntx_text *text = ntx_parse_text(prompt, prompt ? strlen(prompt) : 0, &m->config, err);
    if (!text) return 0;
    int fed = 0;
    if (ntx__writes_lines(m) || text->length == 0) {
        size_t last_line = text->length;
        while (last_line > 0 && text->chars[text->tokens[last_line - 1]] != '\n') last_line--;
        fed = ntx__begin_line(m, text->tokens + last_line, text->length - last_line, err);
    } else {
        fed = ntx_restart(m, NULL, 0, err) && ntx_feed(m, text->tokens, text->length, err);
    }
    ntx_free(text);
    return fed;
}

char *ntx_generate(ntx_model *model, const char *prompt, int length, ntx_sampler *sampler,
                   size_t *size, ntx_error *err) {
    if (length < 0) {
        ntx__say(err, "length must not be negative");
        return NULL;
    }
    if (!ntx__check_sampler(sampler, err) || !ntx__feed_prompt(model, prompt, err)) return NULL;
    char *text = (char *)ntx__allocate(4.0 * length + 1, "the sample", err);
    if (!text) return NULL;

    size_t used = 0;
    *text = 0;
    for (int i = 0; i < length; i++) {
        int32_t token = 0;
        if (!ntx_draw(model, sampler, &token, err)) {
            ntx_free(text);
            return NULL;
        }
        const int32_t character = model->config.chars[token];
        used += (size_t)ntx_spell(character, text + used);
        if (character == '\n' && ntx__writes_lines(model)) ntx__begin_line(model, NULL, 0, NULL);
        else ntx__feed_next(model, token, NULL);
    }
    if (size) *size = used;
    return text;
}

/* ==== [activations] ==============================================================================
   Training lends its buffers out as soon as it can, so most activations are gone by the end of a
   pass. Reading one runs the same batch again, in a pass that keeps those with names. */

const char *ntx_activation_name(const ntx_model *model, int index) {
    return index >= 0 && index < model->activation_count ? model->activations[index].name : NULL;
}

static ntx_batch ntx__batch_in(const ntx__pass *p) {
    const ntx__side *tokens = &p->side[NTX_TOKENS];
    const ntx__side *source = &p->side[NTX_SOURCE];
    ntx_batch batch = {tokens->ids, p->targets,   p->sequences,    tokens->time,
                       source->ids, source->time, tokens->lengths, source->lengths};
    for (int i = 0; i < NTX__COUNT(batch.inputs); i++) batch.inputs[i] = p->inputs[i];
    return batch;
}

static int ntx__inspect(ntx_model *m, ntx_error *err) {
    if (m->inspected == m->progress) return 1;
    ntx__pass *p = &m->inspection;
    const ntx_batch batch = ntx__batch_in(&m->pass);
    const int training = m->pass.purpose == NTX__LEARNING;
    if (!ntx__prepare(p, batch.sequences, 1, training, err)) return 0;
    if (!ntx__take_batch(p, &batch, err)) return 0;

    p->round = m->pass.round;
    if (training) ntx__swap_statistics(m, NTX__BEFORE_PASS);
    ntx__run_forward(p, training ? NTX__CHECKING : NTX__EVALUATING, NULL);
    if (m->progress == NTX__BOTH_WAYS) ntx__replay(p, 1);
    if (training) ntx__swap_statistics(m, NTX__BEFORE_PASS);
    m->inspected = m->progress;
    return 1;
}

static void ntx__lay_out_attention(ntx__arena *a, void *model) {
    ntx_model *m = (ntx_model *)model;
    m->weights_read = ntx__take_reals(a, m->weights_read_count);
}

/* One head's weights p and, unless it is NULL, their gradient dp: both [queries, keys] */
static void ntx__head_weights(ntx_real *p, ntx_real *dp, const ntx__head *h, int keys) {
    for (int i = 0; i < h->queries; i++) {
        const ntx__keys seen = ntx__keys_for(h, i);
        const ntx__adjustments with = ntx__adjustments_for(h, i);
        ntx__kernels()->scores(p + i * keys, h->Q + i * h->query_stride, &seen, with);
        ntx__kernels()->softmax(p + i * keys, p + i * keys, seen.count);
        if (!dp) continue;
        for (int j = 0; j < seen.count; j++) {
            const ntx_real *v = seen.V + j * seen.value_stride;
            const ntx_real v_dot_dy = ntx_dot(v, h->dY + i * h->result_stride, seen.value_size);
            dp[i * keys + j] = with.keep ? with.keep[j] * v_dot_dy : v_dot_dy;
        }
    }
}

/* No pass keeps attention weights, so they are computed from q and k. */
static int ntx__read_weights(ntx_tensor x, int sequence, int with_grad, ntx_activation *out,
                             ntx_error *err) {
    ntx_model *m = x->model;
    const ntx__part whole = {m->inspection.shard, x, 0, 0, 1};
    const ntx_call c = ntx__call(&whole);
    out->heads = m->config.heads;
    out->rows = c.out.time;
    out->cols = c.in[NTX__V].time;
    m->weights_read_count = (with_grad ? 2.0 : 1.0) * out->heads * out->rows * out->cols;
    if (!ntx__lay_out(&m->attention, ntx__lay_out_attention, m, "reading attention", err)) return 0;
    ntx__clear(m->weights_read, (int)m->weights_read_count);

    const int per_head = out->rows * out->cols;
    ntx_real *p = m->weights_read;
    ntx_real *dp = with_grad ? p + out->heads * per_head : NULL;
    for (int head = 0; head < out->heads; head++) {
        const ntx__head h = ntx__find_head(&c, sequence, head);
        ntx__head_weights(p + head * per_head, ntx__offset(dp, head * per_head), &h, out->cols);
    }
    out->value = p;
    out->grad = dp;
    return 1;
}

int ntx_read_activation(ntx_model *model, const char *name, int sequence, ntx_activation *out,
                        ntx_error *err) {
    const ntx__named *entry = ntx__activation_named(model, name);
    if (!entry) return NTX__FAIL(err, "no activation is named '%.120s'", name);
    if (model->progress == NTX__NOTHING)
        return NTX__FAIL(err, "activations can be read after ntx_forward, until the next update");
    if (sequence < 0 || sequence >= model->pass.sequences)
        return NTX__FAIL(err, "sequence %d is not in the batch of %d", sequence,
                         model->pass.sequences);
    if (!ntx__inspect(model, err)) return 0;

    ntx_tensor x = entry->node;
    const int with_grad = model->progress == NTX__BOTH_WAYS && x->home->grad.owner;
    if (entry->is_weights) return ntx__read_weights(x, sequence, with_grad, out, err);
    const ntx_view v = ntx__whole_view(model->inspection.shard, x);
    out->heads = 1;
    out->rows = x->rows * v.time;
    out->cols = x->cols;
    const int first_row = x->over ? sequence * out->rows : 0;
    out->value = ntx__row(v, first_row);
    out->grad = with_grad ? ntx__grad_row(v, first_row) : NULL;
    return 1;
}

/* ==== [probes] ===================================================================================
   ntx_probe reports on the places "embed", "blocks.0.attn", "blocks.0.mlp", ... and "final":
     mean, variance, largest   of the stream that leaves it; largest is a magnitude
     update                    the root mean square of what it changed in the stream
     angle                     how far it turned a token's state, in degrees, on average
     stream_grad, param_grad   the length of the gradient by that stream, and by its parameters
     largest_logit, entropy    of attention: the largest magnitude, and the mean in nats
   and on each matrix, vector and watched tensor, under its own name:
     grad                      the length of a parameter's gradient
     row_length                the mean length of a matrix's rows; for "embed.weight", a token's
     value, magnitude          the mean of x and of |x|, for a gain or scale as it acts
   and last on the place "loss", with the quantity "value". */

typedef struct ntx__probe {
    ntx__pass pass;     /* of its own, with one shard */
    ntx_stats stats;    /* of that pass */
    ntx_report *report; /* the caller's */
    void *user;         /* likewise */
} ntx__probe;

/* Runs the batch both ways. The caller closes the arena. */
static int ntx__run_probe(ntx__probe *probe, const ntx_batch *batch, int purpose, ntx_error *err) {
    ntx__pass *p = &probe->pass;
    if (batch->sequences < 1 || (!batch->targets && !p->model->own_loss))
        return NTX__FAIL(err, "the batch needs a sequence and its targets");
    if (!ntx__prepare(p, batch->sequences, 1, 1, err) || !ntx__take_batch(p, batch, err)) return 0;
    p->round = p->model->pending;
    ntx__run_forward(p, purpose, &probe->stats);
    ntx__replay(p, 1);
    return 1;
}

/* Of a tensor's entries, but for padding */
typedef struct ntx__summary {
    double count;     /* of entries */
    double mean;      /* of x */
    double magnitude; /* the mean of |x| */
    double largest;   /* |x| */
} ntx__summary;

static ntx__summary ntx__summarize(const ntx__shard *s, ntx_tensor x) {
    const ntx_view v = ntx__whole_view(s, x);
    ntx__summary summary = {0};
    for (int row = 0; row < v.rows; row++) {
        if (!ntx__is_real_row(s, x, row)) continue;
        summary.count += v.cols;
        for (int i = 0; i < v.cols; i++) {
            const double value = ntx__row(v, row)[i];
            summary.mean += value;
            summary.magnitude += fabs(value);
            summary.largest = fmax(summary.largest, fabs(value));
        }
    }
    summary.mean /= summary.count;
    summary.magnitude /= summary.count;
    return summary;
}

static double ntx__gradient_squares(ntx_view v) {
    return v.grad ? ntx__kernels()->sum_of_squares(v.grad, ntx__count(v)) : 0;
}

/* In radians. It sums in double, since a stream may grow past the root of float's range. */
static double ntx__turn_between(const ntx_real *x, const ntx_real *y, int n) {
    double xx = 0;
    double yy = 0;
    double xy = 0;
    for (int i = 0; i < n; i++) {
        xx += (double)x[i] * x[i];
        yy += (double)y[i] * y[i];
        xy += (double)x[i] * y[i];
    }
    return xx * yy > 0 ? acos(fmax(-1, fmin(1, xy / sqrt(xx * yy)))) : 0;
}

static void ntx__probe_stream(const ntx__probe *probe, const ntx__place *place) {
    const ntx__shard *s = probe->pass.shard;
    const ntx_view y = ntx__whole_view(s, place->after);
    const ntx_view x = place->before ? ntx__whole_view(s, place->before) : y;
    const ntx__summary summary = ntx__summarize(s, place->after);
    double spread = 0;
    double change = 0;
    double turn = 0;
    for (int row = 0; row < y.rows; row++) {
        if (!ntx__is_real_row(s, place->after, row)) continue;
        turn += ntx__turn_between(ntx__row(x, row), ntx__row(y, row), y.cols);
        for (int i = 0; i < y.cols; i++) {
            const double before = ntx__row(x, row)[i];
            const double after = ntx__row(y, row)[i];
            spread += (after - summary.mean) * (after - summary.mean);
            change += (after - before) * (after - before);
        }
    }

    probe->report(probe->user, place->name, "mean", summary.mean);
    probe->report(probe->user, place->name, "variance", spread / summary.count);
    probe->report(probe->user, place->name, "largest", summary.largest);
    probe->report(probe->user, place->name, "stream_grad", sqrt(ntx__gradient_squares(y)));
    if (!place->before) return;
    const double degrees = turn / (summary.count / y.cols) * 180 / acos(-1.0);
    probe->report(probe->user, place->name, "update", sqrt(change / summary.count));
    probe->report(probe->user, place->name, "angle", degrees);
}

/* One query's entropy, ln(sum(e^s)) - p . s, where the first term is the cross-entropy of any key
   plus its score. It raises *largest to its largest score's magnitude. */
static double ntx__query_entropy(const ntx__head *h, int query, double *largest) {
    const ntx__keys seen = ntx__keys_for(h, query);
    ntx_real *s = h->scratch + 2 * h->keys.count;
    ntx_real *p = s + h->keys.count;
    ntx__kernels()->scores(s, h->Q + query * h->query_stride, &seen,
                           ntx__adjustments_for(h, query));
    ntx__kernels()->softmax(p, s, seen.count);
    int top = 0;
    for (int j = 0; j < seen.count; j++) {
        if (fabs(s[j]) > *largest) *largest = fabs(s[j]);
        if (s[j] > s[top]) top = j;
    }
    ntx__kernels()->shift(s, -s[top], s, seen.count);
    return ntx__kernels()->cross_entropy(s, top, seen.count) - ntx_dot(p, s, seen.count);
}

static void ntx__probe_attention(const ntx__probe *probe, ntx_tensor x) {
    const ntx__part whole = {probe->pass.shard, x, 0, 0, 1};
    const ntx_call c = ntx__call(&whole);
    const int heads = x->model->config.heads;
    double largest = 0;
    double entropy = 0;
    for (int sequence = 0; sequence < probe->pass.sequences; sequence++) {
        for (int head = 0; head < heads; head++) {
            const ntx__head h = ntx__find_head(&c, sequence, head);
            for (int i = 0; i < ntx_length(&c, sequence); i++)
                entropy += ntx__query_entropy(&h, i, &largest);
        }
    }
    const double queries = probe->pass.side[x->over].real * heads;
    probe->report(probe->user, x->place->name, "largest_logit", largest);
    probe->report(probe->user, x->place->name, "entropy", entropy / queries);
}

/* Reports on one node, and returns its gradient's squared length if it is a parameter. */
static double ntx__probe_node(const ntx__probe *probe, ntx_tensor x) {
    if (x->watched[0]) {
        const ntx__summary summary = ntx__summarize(probe->pass.shard, x);
        probe->report(probe->user, x->watched, "value", summary.mean);
        probe->report(probe->user, x->watched, "magnitude", summary.magnitude);
    }
    if (x->known == &ntx__attention_op) ntx__probe_attention(probe, x);
    if (!x->leaf || !x->leaf->param.trained) return 0;

    const ntx_view v = ntx__whole_view(probe->pass.shard, x);
    const double squares = ntx__gradient_squares(v);
    probe->report(probe->user, x->leaf->name, "grad", sqrt(squares));
    if (!x->leaf->role[0]) return squares;
    double lengths = 0;
    for (int i = 0; i < v.rows; i++)
        lengths += sqrt(ntx__kernels()->sum_of_squares(ntx__row(v, i), v.cols));
    probe->report(probe->user, x->leaf->name, "row_length", lengths / v.rows);
    return squares;
}

int ntx_probe(ntx_model *model, const ntx_batch *batch, ntx_report *report, void *user,
              ntx_error *err) {
    ntx__probe probe = {{model, NTX__KEEP_NAMED}, {0}, report, user};
    const int ran = ntx__run_probe(&probe, batch, NTX__PROBING, err);
    if (ran) {
        ntx_tensor x = model->first;
        for (const ntx__place *place = &model->outside; place; place = place->next) {
            if (place->after) ntx__probe_stream(&probe, place);
            double squares = 0;
            for (; x && x->place == place; x = x->next) squares += ntx__probe_node(&probe, x);
            if (place->after) report(user, place->name, "param_grad", sqrt(squares));
        }
        report(user, "loss", "value", probe.stats.loss);
    }
    ntx__close(&probe.pass.arena);
    return ran;
}

/* ---- Gradients against finite differences ---- */

static double ntx__loss_at(ntx__probe *probe, ntx_real *w, ntx_real value) {
    *w = value;
    ntx__run_forward(&probe->pass, NTX__CHECKING, &probe->stats);
    return probe->stats.loss + probe->stats.extra;
}

/* (loss(w + h) - loss(w - h)) / 2h for one weight, which is put back exactly */
static double ntx__difference(ntx__probe *probe, ntx_real *w, double h) {
    const ntx_real was = *w;
    const double below = ntx__loss_at(probe, w, was - (ntx_real)h);
    const double above = ntx__loss_at(probe, w, was + (ntx_real)h);
    *w = was;
    return (above - below) / (2 * h);
}

/* A step that straddles a kink, as in ReLU, is wrong by no fault of the backward pass, so an entry
   that disagrees gets a second, shorter one. */
static double ntx__entry_error(ntx__probe *probe, ntx_real *w, double grad, double largest) {
    const double h = sizeof(ntx_real) == 8 ? 1e-5 : 1e-2;
    double error = 1;
    for (int attempt = 0; attempt < 2; attempt++) {
        const double slope = ntx__difference(probe, w, attempt ? h / 32 : h);
        const double scale = fmax(largest, fabs(slope)) + 1e-5;
        if (ntx__finite(slope)) error = fmin(error, fabs(slope - grad) / scale);
        if (error <= 1e-6) break;
    }
    return error;
}

/* Compares, with sign, the entry with the largest gradient and up to 12 others across
   the tensor. */
static double ntx__gradient_error(ntx__probe *probe, const ntx__leaf *leaf) {
    const ntx_real *grad = probe->pass.shard->slot[leaf->node->id].grad;
    ntx_real *w = leaf->param.value;
    const int size = ntx__size(&leaf->param);
    int top = 0;
    for (int i = 0; i < size; i++) {
        if (!ntx__finite(grad[i])) return 1;
        if (fabs(grad[i]) > fabs(grad[top])) top = i;
    }

    const double largest = fabs(grad[top]);
    const int count = ntx__min(size, 12);
    double worst = ntx__entry_error(probe, w + top, grad[top], largest);
    for (int n = 0; n < count; n++) {
        const double spot = (n + ntx_random((uint64_t)leaf->node->id, (uint64_t)n)) / count;
        const int i = (int)(spot * size);
        worst = fmax(worst, ntx__entry_error(probe, w + i, grad[i], largest));
    }
    return worst;
}

int ntx_check_gradients(ntx_model *model, const ntx_batch *batch, ntx_report *report, void *user,
                        ntx_error *err) {
    ntx__probe probe = {{model, NTX__KEEP_NAMED}};
    const int ran = ntx__run_probe(&probe, batch, NTX__CHECKING, err);
    if (ran) {
        for (int i = 0; i < model->param_count; i++) {
            const ntx__leaf *leaf = model->params[i];
            if (leaf->param.trained)
                report(user, leaf->name, "error", ntx__gradient_error(&probe, leaf));
        }
    }
    ntx__close(&probe.pass.arena);
    return ran;
}

/* ==== [safetensors] ==============================================================================
   Eight bytes give the length of a JSON header, which lists strings of metadata and each tensor's
   type, shape and place in the data that follows. Numbers are little-endian. */

/* ---- Writing ---- */

typedef struct ntx__sink {
    uint8_t *to; /* the file's image; with NULL it only counts */
    uint64_t at; /* bytes so far */
} ntx__sink;

static void ntx__put_text(ntx__sink *s, const char *text) {
    const size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        if (s->to) s->to[s->at + i] = (uint8_t)text[i];
    s->at += length;
}

/* "prefixname" as a JSON string */
static void ntx__put_string(ntx__sink *s, const char *prefix, const char *name) {
    ntx__put_text(s, "\"");
    ntx__put_text(s, prefix);
    for (; *name; name++) {
        char code[8] = {*name};
        if ((uint8_t)*name < ' ' || *name == '"' || *name == '\\')
            snprintf(code, sizeof code, "\\u%04x", (uint8_t)*name);
        ntx__put_text(s, code);
    }
    ntx__put_text(s, "\"");
}

static void ntx__put_number(ntx__sink *s, uint64_t value, int bytes) {
    if (s->to)
        for (int i = 0; i < bytes; i++) s->to[s->at + (size_t)i] = (uint8_t)(value >> 8 * i);
    s->at += (size_t)bytes;
}

/* ---- Reading ---- */

static uint64_t ntx__number_in(const uint8_t *bytes, int count) {
    uint64_t value = 0;
    for (int i = 0; i < count; i++) value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static int ntx__is_finite_float(uint32_t bits) {
    return (bits >> 23 & 0xFF) != 0xFF;
}

/* What is kept of a JSON list of numbers */
typedef struct ntx__numbers {
    int length;        /* how many there are; -1 if the list is absent */
    uint64_t first[2]; /* of them */
    double product;    /* of all */
} ntx__numbers;

/* One entry of the header: a string of metadata, or a tensor */
typedef struct ntx__item {
    const char *name;     /* its key */
    const char *text;     /* of metadata; NULL for a tensor */
    const char *dtype;    /* "F32" */
    ntx__numbers shape;   /* of the tensor */
    ntx__numbers offsets; /* where its bytes begin and end in the data */
    int taken;            /* 1 once the loader has understood it */
} ntx__item;

/* A file that is being read, through `read`, so that what is not wanted is never in memory */
typedef struct ntx__archive {
    void *source; /* for the next function */
    int (*read)(void *source, uint64_t offset, void *bytes, size_t count);
    uint64_t size;    /* of the file */
    ntx_error *err;   /* for any failure */
    char *json;       /* the header */
    char *at;         /* how far it has been parsed */
    int has_metadata; /* 1 once "__metadata__" has been met */
    uint64_t data;    /* where the tensors begin */
    ntx__item *items; /* by name, once it is open */
    size_t count;     /* of those */
    size_t room;      /* for them */
} ntx__archive;

static int ntx__read_bytes(ntx__archive *a, uint64_t offset, void *bytes, size_t count) {
    return a->read(a->source, offset, bytes, count) || NTX__FAIL(a->err, "the file cannot be read");
}

static int ntx__bad_json(ntx__archive *a) {
    return NTX__FAIL(a->err, "the header's JSON is wrong at byte %ld", (long)(a->at - a->json));
}

/* The next character that is not white space */
static char ntx__json_peek(ntx__archive *a) {
    a->at += strspn(a->at, " \t\r\n");
    return *a->at;
}

/* Takes this word, if it comes next. */
static int ntx__json_takes(ntx__archive *a, const char *word) {
    ntx__json_peek(a);
    if (!ntx__begins(a->at, word)) return 0;
    a->at += strlen(word);
    return 1;
}

/* The number of a \u escape, or -1 */
static int32_t ntx__json_hex(ntx__archive *a) {
    if (!ntx__begins(a->at, "\\u")) return -1;
    char digits[5] = "";
    for (int i = 0; i < 4; i++) {
        digits[i] = a->at[2 + i];
        if (!digits[i] || !strchr("0123456789abcdefABCDEF", digits[i])) return -1;
    }
    a->at += 6;
    return (int32_t)strtol(digits, NULL, 16);
}

/* The character of the escape that comes next, or -1 */
static int32_t ntx__json_escape(ntx__archive *a) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = a->at[1] ? strchr(letters, a->at[1]) : NULL;
    if (letter) {
        a->at += 2;
        return (uint8_t)meanings[letter - letters];
    }
    const int32_t code = ntx__json_hex(a);
    if (ntx__is_surrogate(code)) return ntx__paired(code, ntx__json_hex(a));
    return code == 0 ? 0xFFFD : code; /* a NUL would cut the string short */
}

/* Decodes a string where it stands, which is safe because each escape is longer than its bytes. */
static int ntx__json_string(ntx__archive *a, const char **string) {
    if (!ntx__json_takes(a, "\"")) return ntx__bad_json(a);
    char *out = a->at;
    *string = out;
    while (*a->at != '"') {
        if ((uint8_t)*a->at < ' ') return ntx__bad_json(a);
        if (*a->at != '\\') {
            *out++ = *a->at++;
            continue;
        }
        const int32_t code = ntx__json_escape(a);
        if (code < 0) return ntx__bad_json(a);
        out += ntx_spell(code, out);
    }
    *out = 0;
    a->at++;
    return 1;
}

/* Reads one member of an object, or with no key one of an array. */
typedef int ntx__member(ntx__archive *a, const char *key, void *user);

static int ntx__json_members(ntx__archive *a, int is_object, ntx__member *member, void *user) {
    const char *close = is_object ? "}" : "]";
    if (!ntx__json_takes(a, is_object ? "{" : "[")) return ntx__bad_json(a);
    if (ntx__json_takes(a, close)) return 1;
    do {
        const char *key = NULL;
        if (is_object && !ntx__json_string(a, &key)) return 0;
        if (is_object && !ntx__json_takes(a, ":")) return ntx__bad_json(a);
        if (!member(a, key, user)) return 0;
    } while (ntx__json_takes(a, ","));
    return ntx__json_takes(a, close) || ntx__bad_json(a);
}

static int ntx__json_skip(ntx__archive *a, const char *key, void *depth) {
    int deeper = *(int *)depth + 1;
    if (deeper > 128) return NTX__FAIL(a->err, "the header nests deeper than 128 levels");
    const char next = ntx__json_peek(a);
    if (next == '"') return ntx__json_string(a, &key);
    if (next == '{' || next == '[')
        return ntx__json_members(a, next == '{', ntx__json_skip, &deeper);
    if (ntx__json_takes(a, "true") || ntx__json_takes(a, "false") || ntx__json_takes(a, "null"))
        return 1;
    const size_t length = strspn(a->at, "+-.0123456789eE");
    a->at += length;
    return length > 0 || ntx__bad_json(a);
}

static int ntx__json_number(ntx__archive *a, const char *key, void *numbers) {
    ntx__numbers *list = (ntx__numbers *)numbers;
    ntx__json_peek(a);
    const size_t digits = ntx__digits_at(a->at);
    if (key || digits < 1 || digits > 18) return ntx__bad_json(a);
    const uint64_t value = strtoull(a->at, &a->at, 10);
    if (list->length < 2) list->first[list->length] = value;
    list->length++;
    list->product = fmin(1e30, list->product * (double)value);
    return 1;
}

static int ntx__json_numbers(ntx__archive *a, ntx__numbers *list) {
    const ntx__numbers empty = {0, {0, 0}, 1};
    *list = empty;
    return ntx__json_members(a, 0, ntx__json_number, list);
}

static int ntx__json_field(ntx__archive *a, const char *key, void *tensor) {
    ntx__item *t = (ntx__item *)tensor;
    if (ntx__is(key, "dtype")) return ntx__json_string(a, &t->dtype);
    if (ntx__is(key, "shape")) return ntx__json_numbers(a, &t->shape);
    if (ntx__is(key, "data_offsets"))
        return ntx__json_numbers(a, &t->offsets) && (t->offsets.length == 2 || ntx__bad_json(a));
    int depth = 2;
    return ntx__json_skip(a, key, &depth);
}

static int ntx__add_item(ntx__archive *a, const ntx__item *item) {
    if (a->count == a->room) {
        a->room = 2 * a->room + 64;
        void *more = ntx__allocate((double)a->room * sizeof *item, "the header", a->err);
        if (!more) return 0;
        if (a->items) memcpy(more, a->items, a->count * sizeof *item);
        ntx_free(a->items);
        a->items = (ntx__item *)more;
    }
    a->items[a->count++] = *item;
    return 1;
}

static int ntx__json_metadata(ntx__archive *a, const char *key, void *user) {
    ntx__item item = {key};
    (void)user;
    return ntx__json_string(a, &item.text) && ntx__add_item(a, &item);
}

static int ntx__json_entry(ntx__archive *a, const char *key, void *user) {
    if (ntx__is(key, "__metadata__")) {
        if (a->has_metadata) return NTX__FAIL(a->err, "__metadata__ appears twice");
        a->has_metadata = 1;
        return ntx__json_takes(a, "null") || ntx__json_members(a, 1, ntx__json_metadata, user);
    }

    ntx__item t = {key, NULL, NULL, {-1}, {-1}};
    if (!ntx__json_members(a, 1, ntx__json_field, &t)) return 0;
    const uint64_t begin = t.offsets.first[0];
    const uint64_t end = t.offsets.first[1];
    if (!t.dtype || t.shape.length < 0 || t.offsets.length < 0 || begin > end)
        return NTX__FAIL(a->err, "tensor %.99s lacks a dtype, a shape or valid data_offsets", key);
    const int supported = ntx__is(t.dtype, "F32") || ntx__is(t.dtype, "I32");
    if (!supported && !ntx__begins(key, "test."))
        return NTX__FAIL(a->err, "tensor %.99s has the unsupported dtype %.20s", key, t.dtype);
    if (supported && 4 * t.shape.product != (double)(end - begin))
        return NTX__FAIL(a->err, "the shape of tensor %.99s does not match its bytes", key);
    return ntx__add_item(a, &t);
}

static int ntx__by_offset(const void *left, const void *right) {
    const uint64_t *a = ((const ntx__item *)left)->offsets.first;
    const uint64_t *b = ((const ntx__item *)right)->offsets.first;
    const int i = a[0] == b[0] ? 1 : 0;
    return (a[i] > b[i]) - (a[i] < b[i]);
}

/* Metadata comes before tensors. */
static int ntx__by_name(const void *left, const void *right) {
    const ntx__item *a = (const ntx__item *)left;
    const ntx__item *b = (const ntx__item *)right;
    if (!a->text != !b->text) return a->text ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The tensors must tile the data exactly, and no name may come twice. */
static int ntx__check_items(ntx__archive *a) {
    if (!a->count) return NTX__FAIL(a->err, "the header is empty");
    qsort(a->items, a->count, sizeof *a->items, ntx__by_offset);
    uint64_t end = 0;
    for (size_t i = 0; i < a->count; i++) {
        if (a->items[i].offsets.first[0] != end)
            return NTX__FAIL(a->err, "tensor %.99s leaves a gap or overlaps", a->items[i].name);
        end = a->items[i].offsets.first[1];
    }
    if (a->data + end > a->size) return NTX__FAIL(a->err, "the file is cut short");
    if (a->data + end < a->size) return NTX__FAIL(a->err, "the file is too long");

    qsort(a->items, a->count, sizeof *a->items, ntx__by_name);
    for (size_t i = 1; i < a->count; i++)
        if (ntx__by_name(a->items + i - 1, a->items + i) == 0)
            return NTX__FAIL(a->err, "the name %.99s appears twice", a->items[i].name);
    return 1;
}

/* Reads and checks the header. The caller closes the archive, even after a failure. */
static int ntx__open_archive(ntx__archive *a) {
    uint8_t prefix[8];
    if (a->size < 10) return NTX__FAIL(a->err, "too short to be a safetensors file");
    if (!ntx__read_bytes(a, 0, prefix, 8)) return 0;
    const uint64_t length = ntx__number_in(prefix, 8);
    if (length > 100000000) return NTX__FAIL(a->err, "not safetensors, or a header over 100 MB");
    if (length > a->size - 8) return NTX__FAIL(a->err, "the file is cut short");

    a->data = 8 + length;
    a->json = (char *)ntx__allocate((double)length + 1, "the header", a->err);
    if (!a->json || !ntx__read_bytes(a, 8, a->json, (size_t)length)) return 0;
    a->json[length] = 0;
    a->at = a->json;
    if (!ntx__json_members(a, 1, ntx__json_entry, NULL)) return 0;
    if (ntx__json_peek(a) || a->at != a->json + length) return ntx__bad_json(a);
    return ntx__check_items(a);
}

static void ntx__close_archive(ntx__archive *a) {
    ntx_free(a->json);
    ntx_free(a->items);
}

/* Finds the metadata or the tensor "prefixname", and marks it as understood. */
static const ntx__item *ntx__find_item(ntx__archive *a, int is_text, const char *prefix,
                                       const char *name) {
    char whole[2 * NTX__NAME];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    const ntx__item key = {whole, is_text ? "" : NULL};
    ntx__item *item = (ntx__item *)bsearch(&key, a->items, a->count, sizeof key, ntx__by_name);
    if (item) item->taken = 1;
    return item;
}

static const char *ntx__find_text(ntx__archive *a, const char *prefix, const char *name) {
    const ntx__item *item = ntx__find_item(a, 1, prefix, name);
    return item ? item->text : NULL;
}

static const ntx__item *ntx__find_tensor(ntx__archive *a, const char *prefix, const char *name) {
    return ntx__find_item(a, 0, prefix, name);
}

/* Reads a tensor into `reals` if it is F32, or into `ints` if it is I32; the other is NULL. */
static int ntx__read_tensor(ntx__archive *a, const ntx__item *t, ntx_real *reals, int32_t *ints) {
    if (!ntx__is(t->dtype, ints ? "I32" : "F32"))
        return NTX__FAIL(a->err, "tensor %.99s must not be %.20s", t->name, t->dtype);
    uint8_t bytes[4096];
    const uint64_t end = t->offsets.first[1];
    for (uint64_t at = t->offsets.first[0]; at < end; at += sizeof bytes) {
        const size_t count = (size_t)fmin(sizeof bytes, (double)(end - at));
        if (!ntx__read_bytes(a, a->data + at, bytes, count)) return 0;
        for (size_t i = 0; i < count; i += 4) {
            const uint32_t bits = (uint32_t)ntx__number_in(bytes + i, 4);
            if (ints) memcpy(ints++, &bits, 4);
            if (!reals) continue;
            if (!ntx__is_finite_float(bits))
                return NTX__FAIL(a->err, "tensor %.99s has a value that is not finite", t->name);
            float value = 0;
            memcpy(&value, &bits, 4);
            *reals++ = value;
        }
    }
    return 1;
}

/* ==== [checkpoints] ==============================================================================
   Format 1, which examples/manual/checkpoints.md describes. The metadata has "normtx": "1", the
   model's settings, those of training under "train.", and the caller's under "text.". The tensors
   are the parameters, the optimizer's state and "text.vocab". */

static const char *const ntx__state_prefixes[] = {"train.m.", "train.v.", "train.s2.", "train.s3."};
static const char *const ntx__schedule_keys[] = {"schedule.0", "schedule.1", "schedule.2",
                                                 "schedule.3"};

static const char *ntx__field_prefix(const ntx__field *f) {
    return f->group >= NTX__RECIPE ? "train." : "";
}

static const char *ntx__own_prefix(int declarer) {
    return declarer < NTX__MODEL_DECLARERS ? "own." : "train.own.";
}

/* ---- The caller's metadata ---- */

static const char *ntx__text_of(const ntx__metadata *entry) {
    return (const char *)(entry + 1);
}

const char *ntx_metadata(const ntx_model *model, const char *key) {
    for (const ntx__metadata *entry = model->metadata; entry; entry = entry->next)
        if (ntx__is(entry->key, key)) return ntx__text_of(entry);
    return NULL;
}

static int ntx__is_utf8(const char *text) {
    ntx__decoder d = {(const uint8_t *)text, (const uint8_t *)text + strlen(text)};
    while (d.at < d.end)
        if (ntx__is_stray(ntx__next_utf8(&d))) return 0;
    return 1;
}

static int ntx__metadata_fits(const ntx_model *m, const char *key, const char *text,
                              ntx_error *err) {
    if (!*key || strlen(key) > 90) return NTX__FAIL(err, "a metadata key has 1 to 90 bytes");
    if (!ntx__is_utf8(key) || !ntx__is_utf8(text)) return NTX__FAIL(err, "metadata must be UTF-8");
    int others = 0;
    size_t bytes = strlen(text);
    for (const ntx__metadata *entry = m->metadata; entry; entry = entry->next) {
        if (ntx__is(entry->key, key)) continue;
        others++;
        bytes += strlen(ntx__text_of(entry));
    }
    if (bytes > 8000000) return NTX__FAIL(err, "a model has at most 8 MB of metadata");
    return others < 256 || NTX__FAIL(err, "a model has at most 256 keys of metadata");
}

/* The list is kept in the order of its keys, so that equal models save equal files. */
int ntx_set_metadata(ntx_model *model, const char *key, const char *text, ntx_error *err) {
    ntx__metadata *entry = NULL;
    if (text) {
        if (!ntx__metadata_fits(model, key, text, err)) return 0;
        const size_t size = strlen(text) + 1;
        entry = (ntx__metadata *)ntx__allocate((double)(sizeof *entry + size), "metadata", err);
        if (!entry) return 0;
        memcpy(entry->key, key, strlen(key) + 1);
        memcpy(entry + 1, text, size);
    }

    ntx__metadata **link = &model->metadata;
    while (*link && strcmp((*link)->key, key) < 0) link = &(*link)->next;
    if (*link && ntx__is((*link)->key, key)) {
        ntx__metadata *old = *link;
        *link = old->next;
        ntx_free(old);
    }
    if (!entry) return 1;
    entry->next = *link;
    *link = entry;
    return 1;
}

/* ---- The tensors of a file ---- */

typedef struct ntx__tensor {
    const char *prefix; /* the start of its name */
    const char *name;   /* and the rest */
    int rows;           /* 0 if it has one dimension, as all but a matrix have */
    int cols;           /* 0 if the file does not have it */
    ntx_real *reals;    /* its numbers */
} ntx__tensor;

static int ntx__tensor_count(const ntx_model *m, int with_state) {
    return m->param_count * (with_state ? 1 + NTX__STATES : 1);
}

/* First come all parameters, then the first array of state for each, and so on. */
static ntx__tensor ntx__tensor_at(const ntx_model *m, int index) {
    const ntx__leaf *leaf = m->params[index % m->param_count];
    const ntx_param *p = &leaf->param;
    const int which = index / m->param_count - 1;
    if (which < 0) {
        const ntx__tensor parameter = {"", p->name, *p->role ? p->rows : 0, p->cols, p->value};
        return parameter;
    }
    const int size = p->trained ? ntx__state_size(m, p, which) : 0;
    const ntx__tensor state = {ntx__state_prefixes[which], p->name, 0, size, leaf->state[which]};
    return state;
}

static ntx__tensor ntx__vocabulary_tensor(const ntx_model *m) {
    const ntx__tensor t = {"text.", "vocab", 0, m->config.vocab};
    return t;
}

static double ntx__numbers_in(ntx__tensor t) {
    return fmax(1, t.rows) * t.cols;
}

/* ---- Saving ---- */

static void ntx__put_metadata(ntx__sink *s, const char *prefix, const char *key, const char *text) {
    ntx__put_text(s, ",");
    ntx__put_string(s, prefix, key);
    ntx__put_text(s, ":");
    ntx__put_string(s, "", text);
}

static void ntx__put_settings(ntx__sink *s, const ntx_config *c) {
    char text[256];
    for (const ntx__field *f = ntx__fields; f < ntx__fields + NTX__COUNT(ntx__fields); f++) {
        const int is_extra = f->group == NTX__EXTRA || f->group == NTX__EXTRA_RECIPE;
        ntx__get_field(c, f, text);
        if (f->group == NTX__UNSAVED || (is_extra && ntx__is(text, f->usual))) continue;
        ntx__put_metadata(s, ntx__field_prefix(f), f->key, text);
    }
    for (int i = 0; i < NTX__DECLARERS; i++) {
        for (const ntx_setting *own = ntx__settings_of_choice(c, i); own->name; own++) {
            ntx_get(c, own->name, text);
            ntx__put_metadata(s, ntx__own_prefix(i), own->name, text);
        }
    }
}

/* The step, and the schedule's state as the bits of each double that is not 0 */
static void ntx__put_progress(ntx__sink *s, const ntx_model *m) {
    char text[32];
    ntx__write_whole(text, (uint64_t)m->step);
    ntx__put_metadata(s, "train.", "step", text);
    for (int i = 0; i < NTX__COUNT(ntx__schedule_keys); i++) {
        uint64_t bits = 0;
        memcpy(&bits, &m->schedule_state[i], sizeof bits);
        ntx__write_whole(text, bits);
        if (bits) ntx__put_metadata(s, "train.", ntx__schedule_keys[i], text);
    }
}

/* Lists a tensor that begins at *offset in the data, and moves that past it. */
static void ntx__put_entry(ntx__sink *s, ntx__tensor t, const char *dtype, double *offset) {
    const double end = *offset + 4 * ntx__numbers_in(t);
    char shape[32];
    if (t.rows) snprintf(shape, sizeof shape, "%d,%d", t.rows, t.cols);
    else snprintf(shape, sizeof shape, "%d", t.cols);
    char text[160];
    snprintf(text, sizeof text, ":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%.0f,%.0f]}",
             dtype, shape, *offset, end);
    ntx__put_text(s, ",");
    ntx__put_string(s, t.prefix, t.name);
    ntx__put_text(s, text);
    *offset = end;
}

static void ntx__put_header(ntx__sink *s, const ntx_model *m, int with_state) {
    ntx__put_text(s, "{\"__metadata__\":{\"normtx\":\"1\"");
    ntx__put_settings(s, &m->config);
    if (with_state) ntx__put_progress(s, m);
    for (const ntx__metadata *entry = m->metadata; entry; entry = entry->next)
        ntx__put_metadata(s, "text.", entry->key, ntx__text_of(entry));
    ntx__put_text(s, "}");

    double offset = 0;
    for (int i = 0; i < ntx__tensor_count(m, with_state); i++)
        if (ntx__tensor_at(m, i).cols) ntx__put_entry(s, ntx__tensor_at(m, i), "F32", &offset);
    if (m->config.chars) ntx__put_entry(s, ntx__vocabulary_tensor(m), "I32", &offset);
    ntx__put_text(s, "}");
    while (s->at % 8) ntx__put_text(s, " ");
}

static int ntx__put_data(ntx__sink *s, const ntx_model *m, int with_state, ntx_error *err) {
    for (int index = 0; index < ntx__tensor_count(m, with_state); index++) {
        const ntx__tensor t = ntx__tensor_at(m, index);
        const int count = (int)ntx__numbers_in(t);
        for (int i = 0; i < count; i++) {
            const float value = (float)t.reals[i];
            uint32_t bits = 0;
            memcpy(&bits, &value, 4);
            if (!ntx__is_finite_float(bits))
                return NTX__FAIL(err, "%s%s is not finite", t.prefix, t.name);
            ntx__put_number(s, bits, 4);
        }
    }
    if (m->config.chars)
        for (int i = 0; i < m->config.vocab; i++)
            ntx__put_number(s, (uint32_t)m->config.chars[i], 4);
    return 1;
}

void *ntx_save_memory(const ntx_model *model, int what, size_t *size, ntx_error *err) {
    if (what == NTX_TRAINING && model->pending) {
        ntx__say(err, "the gradients of ntx_backward are still pending, and would be lost; "
                      "call ntx_update first, or save NTX_WEIGHTS");
        return NULL;
    }
    const int with_state = what == NTX_TRAINING && model->state.block;
    ntx__sink counter = {NULL, 0};
    ntx__put_header(&counter, model, with_state);
    const uint64_t header = counter.at;
    if (!ntx__put_data(&counter, model, with_state, err)) return NULL;

    ntx__sink s = {(uint8_t *)ntx__allocate((double)counter.at + 8, "the checkpoint", err), 0};
    if (!s.to) return NULL;
    ntx__put_number(&s, header, 8);
    ntx__put_header(&s, model, with_state);
    ntx__put_data(&s, model, with_state, err);
    *size = (size_t)s.at;
    return s.to;
}

/* ---- Loading. All of the header is checked before anything large is allocated. ---- */

/* Weights are of use without the optimizer or schedule of someone's own that trained them.
   ntx__note_lacking then says so. */
static int ntx__can_do_without(const ntx_config *c, const ntx__field *f, const char *text,
                               int what) {
    return what != NTX_TRAINING && f->group >= NTX__RECIPE && f->type == NTX__CHOICE &&
           !ntx__find(c->catalog, f->key, text).entry.name;
}

static int ntx__load_settings(ntx__archive *a, ntx_config *c, int what) {
    const char *version = ntx__find_text(a, "", "normtx");
    if (!version) return NTX__FAIL(a->err, "not a normtx checkpoint: its metadata has no 'normtx'");
    if (!ntx__is(version, "1"))
        return NTX__FAIL(a->err, "the format version is %.20s; only 1 is known", version);

    *c = ntx_defaults(ntx__find_text(a, "", "placement"), c->catalog); /* for a missing recipe */
    for (const ntx__field *f = ntx__fields; f < ntx__fields + NTX__COUNT(ntx__fields); f++) {
        const char *text = ntx__find_text(a, ntx__field_prefix(f), f->key);
        if (!text && f->group == NTX__BASIC) return NTX__FAIL(a->err, "%s is missing", f->key);
        if (!text && (f->group == NTX__EXTRA || f->group == NTX__EXTRA_RECIPE)) text = f->usual;
        if (!text || ntx__can_do_without(c, f, text, what)) continue;
        if (!ntx__set_field(c, f, text, a->err)) return 0;
    }

    const ntx_arch *arch = ntx_find_arch(c->catalog, c->arch);
    if (arch->older && !ntx_set(c, arch->older, a->err)) return 0;
    for (int i = 0; i < NTX__DECLARERS; i++) {
        for (const ntx_setting *own = ntx__settings_of_choice(c, i); own->name; own++) {
            const char *text = ntx__find_text(a, ntx__own_prefix(i), own->name);
            if (text && !ntx__set_own(c, own->name, text, a->err)) return 0;
        }
    }
    return 1;
}

static int ntx__load_progress(ntx__archive *a, ntx_model *m, const char *step) {
    uint64_t value = 0;
    if (!ntx__read_whole(step, &value) || value > INT_MAX)
        return NTX__FAIL(a->err, "train.step is '%.30s', not a count of steps", step);
    m->step = (int)value;
    for (int i = 0; i < NTX__COUNT(ntx__schedule_keys); i++) {
        const char *text = ntx__find_text(a, "train.", ntx__schedule_keys[i]);
        if (!text) continue;
        if (!ntx__read_whole(text, &value))
            return NTX__FAIL(a->err, "train.%s is not a whole number", ntx__schedule_keys[i]);
        memcpy(&m->schedule_state[i], &value, sizeof value);
    }
    return 1;
}

/* Other programs may write under "text." too, and what ntx_set_metadata would refuse is left. */
static int ntx__load_metadata(ntx__archive *a, ntx_model *m) {
    int looked_at = 0;
    for (const ntx__item *item = a->items; item < a->items + a->count; item++) {
        if (!item->text || !ntx__begins(item->name, "text.")) continue;
        if (++looked_at > 256) break;
        const char *key = item->name + strlen("text.");
        if (!ntx__metadata_fits(m, key, item->text, NULL)) continue;
        if (!ntx_set_metadata(m, key, item->text, a->err)) return 0;
    }
    return 1;
}

static int ntx__note_lacking(ntx__archive *a, ntx_model *m, const char *key, const char *chosen) {
    const char *name = ntx__find_text(a, "train.", key);
    char note[32];
    snprintf(note, sizeof note, "lacking.%s", key);
    return !name || ntx__is(name, chosen) || ntx_set_metadata(m, note, name, a->err);
}

static int ntx__check_shape(ntx__archive *a, const ntx__item *item, ntx__tensor t) {
    if (!item) return NTX__FAIL(a->err, "tensor %s%s is missing", t.prefix, t.name);
    const int dims = t.rows ? 2 : 1;
    if (item->shape.length != dims || item->shape.first[dims - 1] != (uint64_t)t.cols ||
        item->shape.product != ntx__numbers_in(t))
        return NTX__FAIL(a->err, /* %.0d prints nothing for 0 */
                         "tensor %s%s does not have the shape [%.0d%s%d] that the settings give",
                         t.prefix, t.name, t.rows, t.rows ? ", " : "", t.cols);
    if (item->shape.product <= INT_MAX) return 1;
    return NTX__FAIL(a->err, "tensor %s is too large", t.name);
}

/* Checks each tensor's shape, and if `read` is set reads it too. A statistic may be absent. Files
   of release 1.1 have one for all uses of a norm, and each use then starts from that one. */
static int ntx__load_tensors(ntx__archive *a, ntx_model *m, int with_state, int read) {
    for (int i = 0; i < ntx__tensor_count(m, with_state); i++) {
        const ntx__tensor t = ntx__tensor_at(m, i);
        if (!t.cols) continue;
        const ntx__item *item = ntx__find_tensor(a, t.prefix, t.name);
        const ntx__leaf *leaf = i < m->param_count ? m->params[i] : NULL;
        if (!item && leaf && leaf->first_use) item = ntx__find_tensor(a, "", leaf->first_use->name);
        if (!item && leaf && !leaf->param.trained) continue;
        if (!ntx__check_shape(a, item, t)) return 0;
        if (read && !ntx__read_tensor(a, item, t.reals, NULL)) return 0;
    }
    return 1;
}

/* Refuses what is left over: ignoring it could change what the model means. */
static int ntx__nothing_left(ntx__archive *a, int what) {
    for (const ntx__item *t = a->items; t < a->items + a->count; t++) {
        if (t->taken || ntx__begins(t->name, "test.") || ntx__begins(t->name, "text.")) continue;
        if (what != NTX_TRAINING && ntx__begins(t->name, "train.")) continue;
        if (t->text && ntx__is(t->name, "format")) continue;
        return NTX__FAIL(a->err, "unknown %s '%.99s'", t->text ? "setting" : "tensor", t->name);
    }
    return 1;
}

/* Allocates the weights, with the file's vocabulary if it has one. */
static int ntx__make_room_to_load(ntx__archive *a, ntx_model *m, const ntx__item *vocab) {
    if (!vocab) return ntx__make_weights(m, a->err);
    int32_t *chars = (int32_t *)ntx__allocate(4 * vocab->shape.product, "the vocabulary", a->err);
    m->config.chars = chars;
    const int made = chars && ntx__read_tensor(a, vocab, NULL, chars) &&
                     ntx__check_chars(&m->config, a->err) && ntx__make_weights(m, a->err);
    ntx_free(chars);
    return made;
}

static int ntx__load_into(ntx__archive *a, ntx_model *m, int what) {
    const char *step = what == NTX_TRAINING ? ntx__find_text(a, "train.", "step") : NULL;
    const int with_state = step != NULL;
    const ntx__item *vocab = ntx__find_tensor(a, "text.", "vocab");
    if (step && !ntx__load_progress(a, m, step)) return 0;
    if (vocab && !ntx__check_shape(a, vocab, ntx__vocabulary_tensor(m))) return 0;
    if (!ntx__load_tensors(a, m, with_state, 0) || !ntx__nothing_left(a, what)) return 0;

    if (!ntx__note_lacking(a, m, "optimizer", m->config.optimizer)) return 0;
    if (!ntx__note_lacking(a, m, "schedule", m->config.schedule)) return 0;
    if (!ntx__load_metadata(a, m) || !ntx__make_room_to_load(a, m, vocab)) return 0;
    if (with_state && !ntx__make_state(m, a->err)) return 0;
    return ntx__load_tensors(a, m, with_state, 1);
}

static ntx_model *ntx__load_archive(ntx__archive *a, int what, const ntx_catalog *catalog) {
    ntx_config c = {NULL};
    c.catalog = catalog;
    ntx_model *m = NULL;
    if (ntx__open_archive(a) && ntx__load_settings(a, &c, what)) m = ntx__record(&c, a->err);
    if (m && !ntx__load_into(a, m, what)) {
        ntx_destroy(m);
        m = NULL;
    }
    ntx__close_archive(a);
    return m;
}

static int ntx__read_memory(void *source, uint64_t offset, void *bytes, size_t count) {
    memcpy(bytes, (const uint8_t *)source + offset, count);
    return 1;
}

ntx_model *ntx_load_memory(const void *bytes, size_t size, int what, const ntx_catalog *catalog,
                           ntx_error *err) {
    ntx__archive a = {(void *)bytes, ntx__read_memory, bytes ? size : 0, err};
    return ntx__load_archive(&a, what, catalog);
}

/* ==== [files] ====================================================================================
   Each system has its own way to open, to follow a link, and to replace one file by another. */
#ifndef NORMTX_NO_STDIO

enum { NTX__PATH = 4200 };

#if defined(_WIN32)
#include <io.h>
#include <wchar.h>

#define NTX__WINDOWS_CALL NTX__EXTERN __declspec(dllimport) int __stdcall
NTX__WINDOWS_CALL MultiByteToWideChar(unsigned, unsigned long, const char *, int, wchar_t *, int);
NTX__WINDOWS_CALL MoveFileExW(const wchar_t *, const wchar_t *, unsigned long);
NTX__EXTERN __declspec(dllimport) unsigned long __stdcall GetLastError(void);

#define NTX__SEEK _fseeki64
#define NTX__TELL _ftelli64
#define NTX__CREATE "wb"

static const wchar_t *ntx__wide(wchar_t wide[NTX__PATH], const char *text) {
    const unsigned code_page = ntx__is_utf8(text) ? 65001 : 0;
    if (!MultiByteToWideChar(code_page, 0, text, -1, wide, NTX__PATH)) wide[0] = 0;
    return wide;
}

static FILE *ntx__fopen(const char *path, const char *mode) {
    wchar_t wide_path[NTX__PATH];
    wchar_t wide_mode[NTX__PATH];
    return _wfopen(ntx__wide(wide_path, path), ntx__wide(wide_mode, mode));
}

static void ntx__remove(const char *path) {
    wchar_t wide[NTX__PATH];
    _wremove(ntx__wide(wide, path));
}

static int ntx__find_target(char path[NTX__PATH]) {
    (void)path;
    return 1;
}

/* rename does not replace a file here, and this does not set errno. */
static int ntx__replace(const char *temporary, const char *path) {
    enum { REPLACE = 1, WRITE_THROUGH = 8, NO_FILE = 2, NO_PATH = 3, DENIED = 5, IN_USE = 32 };

    wchar_t from[NTX__PATH];
    wchar_t to[NTX__PATH];
    if (MoveFileExW(ntx__wide(from, temporary), ntx__wide(to, path), REPLACE | WRITE_THROUGH))
        return 1;
    const unsigned long cause = GetLastError();
    if (cause == NO_FILE || cause == NO_PATH) errno = ENOENT;
    else errno = cause == DENIED || cause == IN_USE ? EACCES : EIO;
    return 0;
}

#else
#define NTX__SEEK(file, offset, from) fseek(file, (long)(offset), from)
#define NTX__TELL ftell

static FILE *ntx__fopen(const char *path, const char *mode) {
    return fopen(path, mode);
}

static void ntx__remove(const char *path) {
    remove(path);
}

#if defined(__unix__) || defined(__APPLE__)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__STRICT_ANSI__) && !defined(__cplusplus) /* which hides it */
extern ssize_t(readlink)(const char *path, char *buffer, size_t size); /* NOLINT */
#endif

#define NTX__CREATE "wbx"

/* The length of a path's folder, with its last slash */
static size_t ntx__folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Follows symbolic links, in place, to a regular file or to a name that nothing has yet. It fails
   with errno set, or 0 if it finds something else. */
static int ntx__find_target(char path[NTX__PATH]) {
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        errno = 0;
        return 0;
    }
    for (int links = 0; links < 40; links++) {
        char target[NTX__PATH];
        const ssize_t length = readlink(path, target, sizeof target);
        if (length <= 0) return 1;
        const size_t folder = target[0] == '/' ? 0 : ntx__folder_length(path);
        errno = ENAMETOOLONG;
        if (folder + (size_t)length > 4096) return 0;
        memcpy(path + folder, target, (size_t)length);
        path[folder + (size_t)length] = 0;
    }
    errno = ELOOP;
    return 0;
}

static int ntx__sync(const char *path, int how) {
    const int file = open(path, how);
    const int synced = file >= 0 && (fsync(file) == 0 || errno == EINVAL);
    if (file >= 0) close(file);
    return synced;
}

/* The bytes reach the disk before the name does, and the file keeps its permissions. Not every
   folder can be synced, and the file is saved all the same. */
static int ntx__replace(const char *temporary, const char *path) {
    if (!ntx__sync(temporary, O_WRONLY)) return 0;
    struct stat info;
    if (stat(path, &info) == 0) chmod(temporary, info.st_mode & 0777);
    if (rename(temporary, path) != 0) return 0;

    char folder[NTX__PATH];
    snprintf(folder, sizeof folder, "%.*s.", (int)ntx__folder_length(path), path);
    ntx__sync(folder, O_RDONLY);
    return 1;
}

#else
#define NTX__CREATE "wb"

static int ntx__find_target(char path[NTX__PATH]) {
    (void)path;
    return 1;
}

static int ntx__replace(const char *temporary, const char *path) {
    return rename(temporary, path) == 0;
}
#endif
#endif

/* ---- Reading ---- */

static void ntx__name_file(const char *path, ntx_error *err) {
    if (!err) return;
    const ntx_error cause = *err;
    ntx__say(err, "%s: %s", path, cause.message);
}

/* Opens a file and finds its size, which is -1 for a pipe. Reading a byte refuses a folder. */
static FILE *ntx__open_file(const char *path, int64_t *size, ntx_error *err) {
    FILE *file = ntx__fopen(path, "rb");
    if (!file) {
        ntx__say(err, "%s: %s", path, strerror(errno));
        return NULL;
    }
    *size = NTX__SEEK(file, 0, SEEK_END) == 0 ? NTX__TELL(file) : -1;
    if (*size >= 0 && NTX__SEEK(file, 0, SEEK_SET) != 0) *size = -1;
    clearerr(file);
    if (ungetc(getc(file), file) != EOF || !ferror(file)) return file;
    ntx__say(err, "%s: %s", path, strerror(errno));
    fclose(file);
    return NULL;
}

/* All of a file, for ntx_free. It takes one round, unless the file is a pipe. */
static char *ntx__read_all(FILE *file, int64_t expected, size_t *size, ntx_error *err) {
    char *bytes = NULL;
    size_t room = 0;
    while (ntx__text_fits(fmax((double)expected, (double)*size), err)) {
        if (*size < room && !ferror(file)) return bytes;
        if (*size < room) {
            ntx__say(err, "%s", strerror(errno));
            break;
        }
        const double wanted = fmax((double)expected + 2, 2.0 * (double)room + 4096);
        room = (size_t)fmin(wanted, NTX__LONGEST_TEXT + 1);
        char *more = (char *)ntx__allocate((double)room, "the text", err);
        if (!more) break;
        if (bytes) memcpy(more, bytes, *size);
        ntx_free(bytes);
        bytes = more;
        *size += fread(bytes + *size, 1, room - *size, file);
    }
    ntx_free(bytes);
    return NULL;
}

ntx_text *ntx_read_text(const char *path, const ntx_config *known, ntx_error *err) {
    int64_t expected = 0;
    FILE *file = ntx__open_file(path, &expected, err);
    if (!file) return NULL;
    size_t size = 0;
    char *bytes = ntx__read_all(file, expected, &size, err);
    fclose(file);

    ntx_text *text = bytes ? ntx_parse_text(bytes, size, known, err) : NULL;
    if (!text) ntx__name_file(path, err);
    ntx_free(bytes);
    return text;
}

static int ntx__read_file(void *source, uint64_t offset, void *bytes, size_t count) {
    FILE *file = (FILE *)source;
    const int64_t at = (int64_t)offset;
    if (NTX__TELL(file) != at && NTX__SEEK(file, at, SEEK_SET) != 0) return 0;
    return fread(bytes, 1, count, file) == count;
}

ntx_model *ntx_load(const char *path, int what, const ntx_catalog *catalog, ntx_error *err) {
    int64_t size = 0;
    FILE *file = ntx__open_file(path, &size, err);
    if (!file) return NULL;
    ntx__archive a = {file, ntx__read_file, (uint64_t)size, err};
    ntx_model *m = NULL;
    if (size < 0) ntx__say(err, "a checkpoint must be a file that this system can seek in");
    else m = ntx__load_archive(&a, what, catalog);
    if (!m) ntx__name_file(path, err);
    fclose(file);
    return m;
}

/* ---- Writing ---- */

/* A new file beside `path`, under a name that nothing has yet */
static FILE *ntx__create_beside(const char *path, char name[NTX__PATH]) {
    for (int i = 0; i < 10000; i++) {
        snprintf(name, NTX__PATH, "%.4096s.tmp%d", path, i);
        FILE *taken = ntx__fopen(name, "rb");
        if (taken) {
            fclose(taken);
            continue;
        }
        FILE *file = ntx__fopen(name, NTX__CREATE);
        if (file || errno != EEXIST) return file;
    }
    return NULL;
}

/* It fails with errno set. */
static int ntx__write_file(const char *path, const void *bytes, size_t size) {
    char temporary[NTX__PATH];
    FILE *file = ntx__create_beside(path, temporary);
    if (!file) return 0;
    const int written = fwrite(bytes, 1, size, file) == size;
    if (fclose(file) == 0 && written && ntx__replace(temporary, path)) return 1;
    const int cause = errno;
    ntx__remove(temporary);
    errno = cause;
    return 0;
}

int ntx_save(const ntx_model *model, const char *path, int what, ntx_error *err) {
    if (strlen(path) > 4096) return NTX__FAIL(err, "the path %.60s... is too long", path);
    char target[NTX__PATH];
    memcpy(target, path, strlen(path) + 1);
    if (!ntx__find_target(target))
        return NTX__FAIL(err, "cannot write %s: %s", path,
                         errno ? strerror(errno) : "not a regular file");

    size_t size = 0;
    void *image = ntx_save_memory(model, what, &size, err);
    if (!image) return 0;
    const int saved = ntx__write_file(target, image, size);
    if (!saved) ntx__say(err, "cannot write %s: %s", path, strerror(errno));
    ntx_free(image);
    return saved;
}
#endif /* NORMTX_NO_STDIO */

/* #################################################################################################
   PART IV: THE FAST TWINS

   Each ntx__fast_NAME computes what ntx__NAME does, to rounding, and tests/twins.c holds it to
   that. [twins] puts them in the plain functions' places.

   Nothing here is needed to understand the library, or to run it without NORMTX_SIMD.
   ############################################################################################## */

/* ==== [vectors] ==================================================================================
   One type and a few primitives for each instruction set. The other sections are written in those,
   and know only how many lanes and registers there are.

       ntx__all(a)                   a in every lane
       ntx__load_or(p, n, fill)      the next lanes of p, of which n are left; `fill` past those
       ntx__store(p, n, a)           likewise, touching no more than n
       ntx__fma(a, b, c)             a b + c
       ntx__if_less(a, b, yes, no)   a < b ? yes : no
       ntx__nearest(a)               the nearest whole number
       ntx__ldexp(a, n)              a 2^n
       ntx__zip(out, a, b)           a0 b0 a1 b1 ..., in two vectors */

/* With gcc's stack on Windows, unoptimized code cannot hold AVX's vectors. */
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
#if !defined(_WIN32) || defined(__clang__) || defined(__OPTIMIZE__)
#define NTX__CAN_ASK_X86
#endif
#endif

/* The compiler's flags choose the instruction set. On x86 they may allow none, as in a program
   that is to run anywhere. This part alone is then compiled for AVX2, and runs only if the
   processor says that it has it. */
#if defined(NORMTX_SIMD) && !defined(NORMTX_DOUBLE)
#if defined(__AVX512F__)
#define NTX__AVX512
#define NTX__SIMD "avx512"
#elif defined(__AVX2__) && (defined(__FMA__) || defined(_MSC_VER))
#define NTX__AVX2
#define NTX__SIMD "avx2"
#elif defined(NTX__CAN_ASK_X86)
#define NTX__AVX2
#define NTX__SIMD "avx2"
#define NTX__ASKS_PROCESSOR
#elif defined(__aarch64__) || defined(_M_ARM64)
#define NTX__NEON
#define NTX__SIMD "neon"
#elif defined(__wasm_simd128__)
#define NTX__SIMD "wasm"
#endif
#endif

#ifdef NTX__SIMD

static int ntx__has_vectors(void) {
#ifdef NTX__ASKS_PROCESSOR
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return 1;
#endif
}

#ifdef NTX__ASKS_PROCESSOR
#include <immintrin.h> /* before the target changes, which lasts to the end of [twins] */
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define NTX__INLINE static inline __attribute__((always_inline))
#define NTX__USUALLY(condition) __builtin_expect(condition, 1)
#define NTX__PREFETCH(p) __builtin_prefetch(p, 0, 3)
#define NTX__PREFETCH_FAR(p) __builtin_prefetch(p, 0, 2)
#else
#define NTX__INLINE static inline
#define NTX__USUALLY(condition) (condition)
#define NTX__PREFETCH(p) (void)(p)
#define NTX__PREFETCH_FAR(p) (void)(p)
#endif

#if defined(NTX__AVX512)
#if defined(__GNUC__) && !defined(__clang__) /* g++ 12 warns about its own intrinsics. */
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#define NTX__NATIVE(name) _mm512_##name##_ps

enum { NTX__LANES = 16, NTX__REGISTERS = 32 };

typedef __m512 ntx__v;

NTX__INLINE __mmask16 ntx__first_lanes(int n) {
    return (__mmask16)((1U << n) - 1);
}

NTX__INLINE ntx__v ntx__all(float a) {
    return _mm512_set1_ps(a);
}

NTX__INLINE ntx__v ntx__load_or(const float *p, int n, float fill) {
    if (NTX__USUALLY(n >= 16)) return _mm512_loadu_ps(p);
    return _mm512_mask_loadu_ps(ntx__all(fill), ntx__first_lanes(n), p);
}

NTX__INLINE void ntx__store(float *p, int n, ntx__v a) {
    if (NTX__USUALLY(n >= 16)) _mm512_storeu_ps(p, a);
    else _mm512_mask_storeu_ps(p, ntx__first_lanes(n), a);
}

NTX__INLINE ntx__v ntx__vabs(ntx__v a) {
    return _mm512_abs_ps(a);
}

NTX__INLINE ntx__v ntx__vmax(ntx__v a, ntx__v b) {
    return _mm512_max_ps(a, b);
}

NTX__INLINE ntx__v ntx__fma(ntx__v a, ntx__v b, ntx__v c) {
    return _mm512_fmadd_ps(a, b, c);
}

NTX__INLINE ntx__v ntx__if_less(ntx__v a, ntx__v b, ntx__v yes, ntx__v no) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

NTX__INLINE float ntx__lane_sum(ntx__v a) {
    return _mm512_reduce_add_ps(a);
}

NTX__INLINE float ntx__lane_max(ntx__v a) {
    return _mm512_reduce_max_ps(a);
}

NTX__INLINE ntx__v ntx__nearest(ntx__v a) {
    return _mm512_cvtepi32_ps(_mm512_cvtps_epi32(a));
}

NTX__INLINE ntx__v ntx__ldexp(ntx__v a, ntx__v n) {
    return _mm512_scalef_ps(a, n);
}

NTX__INLINE void ntx__zip(ntx__v *out, ntx__v a, ntx__v b) {
    const __m512i low = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    out[0] = _mm512_permutex2var_ps(a, low, b);
    out[1] = _mm512_permutex2var_ps(a, _mm512_add_epi32(low, _mm512_set1_epi32(8)), b);
}

#elif defined(NTX__AVX2)
#include <immintrin.h>
#define NTX__NATIVE(name) _mm256_##name##_ps

enum { NTX__LANES = 8, NTX__REGISTERS = 16 };

typedef __m256 ntx__v;

NTX__INLINE __m256i ntx__first_lanes(int n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

NTX__INLINE ntx__v ntx__all(float a) {
    return _mm256_set1_ps(a);
}

NTX__INLINE ntx__v ntx__load_or(const float *p, int n, float fill) {
    if (NTX__USUALLY(n >= 8)) return _mm256_loadu_ps(p);
    const __m256i lanes = ntx__first_lanes(n);
    const ntx__v loaded = _mm256_maskload_ps(p, lanes);
    return _mm256_blendv_ps(ntx__all(fill), loaded, _mm256_castsi256_ps(lanes));
}

NTX__INLINE void ntx__store(float *p, int n, ntx__v a) {
    if (NTX__USUALLY(n >= 8)) _mm256_storeu_ps(p, a);
    else _mm256_maskstore_ps(p, ntx__first_lanes(n), a);
}

NTX__INLINE ntx__v ntx__vabs(ntx__v a) {
    return _mm256_max_ps(_mm256_sub_ps(ntx__all(0), a), a);
}

NTX__INLINE ntx__v ntx__vmax(ntx__v a, ntx__v b) {
    return _mm256_max_ps(a, b);
}

NTX__INLINE ntx__v ntx__fma(ntx__v a, ntx__v b, ntx__v c) {
    return _mm256_fmadd_ps(a, b, c);
}

NTX__INLINE ntx__v ntx__if_less(ntx__v a, ntx__v b, ntx__v yes, ntx__v no) {
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

NTX__INLINE float ntx__lane_sum(ntx__v a) {
    __m128 x = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_add_ss(x, _mm_movehdup_ps(x)));
}

NTX__INLINE float ntx__lane_max(ntx__v a) {
    __m128 x = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    x = _mm_max_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_max_ss(x, _mm_movehdup_ps(x)));
}

NTX__INLINE ntx__v ntx__nearest(ntx__v a) {
    return _mm256_cvtepi32_ps(_mm256_cvtps_epi32(a));
}

NTX__INLINE ntx__v ntx__ldexp(ntx__v a, ntx__v n) {
    const __m256i exponent = _mm256_add_epi32(_mm256_cvtps_epi32(n), _mm256_set1_epi32(127));
    return _mm256_mul_ps(a, _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23)));
}

NTX__INLINE void ntx__zip(ntx__v *out, ntx__v a, ntx__v b) {
    const ntx__v low = _mm256_unpacklo_ps(a, b);
    const ntx__v high = _mm256_unpackhi_ps(a, b);
    out[0] = _mm256_permute2f128_ps(low, high, 0x20);
    out[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

#elif defined(NTX__NEON)
#include <arm_neon.h>
#define NTX__NATIVE(name) v##name##q_f32

enum { NTX__LANES = 4, NTX__REGISTERS = 32 };

typedef float32x4_t ntx__v;

NTX__INLINE ntx__v ntx__all(float a) {
    return vdupq_n_f32(a);
}

NTX__INLINE ntx__v ntx__load_or(const float *p, int n, float fill) {
    if (NTX__USUALLY(n >= 4)) return vld1q_f32(p);
    const float part[4] = {p[0], n > 1 ? p[1] : fill, n > 2 ? p[2] : fill, fill};
    return vld1q_f32(part);
}

NTX__INLINE void ntx__store(float *p, int n, ntx__v a) {
    if (NTX__USUALLY(n >= 4)) {
        vst1q_f32(p, a);
        return;
    }
    p[0] = vgetq_lane_f32(a, 0);
    if (n > 1) p[1] = vgetq_lane_f32(a, 1);
    if (n > 2) p[2] = vgetq_lane_f32(a, 2);
}

NTX__INLINE ntx__v ntx__vabs(ntx__v a) {
    return vabsq_f32(a);
}

NTX__INLINE ntx__v ntx__vmax(ntx__v a, ntx__v b) {
    return vmaxq_f32(a, b);
}

NTX__INLINE ntx__v ntx__fma(ntx__v a, ntx__v b, ntx__v c) {
    return vfmaq_f32(c, a, b);
}

NTX__INLINE ntx__v ntx__if_less(ntx__v a, ntx__v b, ntx__v yes, ntx__v no) {
    return vbslq_f32(vcltq_f32(a, b), yes, no);
}

NTX__INLINE float ntx__lane_sum(ntx__v a) {
    return vaddvq_f32(a);
}

NTX__INLINE float ntx__lane_max(ntx__v a) {
    return vmaxvq_f32(a);
}

NTX__INLINE ntx__v ntx__nearest(ntx__v a) {
    return vrndnq_f32(a);
}

NTX__INLINE ntx__v ntx__ldexp(ntx__v a, ntx__v n) {
    const int32x4_t exponent = vaddq_s32(vcvtq_s32_f32(n), vdupq_n_s32(127));
    return vmulq_f32(a, vreinterpretq_f32_s32(vshlq_n_s32(exponent, 23)));
}

NTX__INLINE void ntx__zip(ntx__v *out, ntx__v a, ntx__v b) {
    out[0] = vzip1q_f32(a, b);
    out[1] = vzip2q_f32(a, b);
}

#else
#include <wasm_simd128.h>
#define NTX__NATIVE(name) wasm_f32x4_##name

enum { NTX__LANES = 4, NTX__REGISTERS = 16 };

typedef v128_t ntx__v;

NTX__INLINE ntx__v ntx__all(float a) {
    return wasm_f32x4_splat(a);
}

NTX__INLINE ntx__v ntx__load_or(const float *p, int n, float fill) {
    if (NTX__USUALLY(n >= 4)) return wasm_v128_load(p);
    return wasm_f32x4_make(p[0], n > 1 ? p[1] : fill, n > 2 ? p[2] : fill, fill);
}

NTX__INLINE void ntx__store(float *p, int n, ntx__v a) {
    if (NTX__USUALLY(n >= 4)) {
        wasm_v128_store(p, a);
        return;
    }
    p[0] = wasm_f32x4_extract_lane(a, 0);
    if (n > 1) p[1] = wasm_f32x4_extract_lane(a, 1);
    if (n > 2) p[2] = wasm_f32x4_extract_lane(a, 2);
}

NTX__INLINE ntx__v ntx__vabs(ntx__v a) {
    return wasm_f32x4_abs(a);
}

/* Its `max` takes care over NaNs and signed zeros, which costs x86 eight instructions. */
NTX__INLINE ntx__v ntx__vmax(ntx__v a, ntx__v b) {
    return wasm_f32x4_pmax(b, a);
}

/* WebAssembly has no fused form, so this rounds twice. */
NTX__INLINE ntx__v ntx__fma(ntx__v a, ntx__v b, ntx__v c) {
    return wasm_f32x4_add(wasm_f32x4_mul(a, b), c);
}

NTX__INLINE ntx__v ntx__if_less(ntx__v a, ntx__v b, ntx__v yes, ntx__v no) {
    return wasm_v128_bitselect(yes, no, wasm_f32x4_lt(a, b));
}

NTX__INLINE float ntx__lane_sum(ntx__v a) {
    a = wasm_f32x4_add(a, wasm_i32x4_shuffle(a, a, 2, 3, 0, 1));
    return wasm_f32x4_extract_lane(wasm_f32x4_add(a, wasm_i32x4_shuffle(a, a, 1, 0, 3, 2)), 0);
}

NTX__INLINE float ntx__lane_max(ntx__v a) {
    a = ntx__vmax(a, wasm_i32x4_shuffle(a, a, 2, 3, 0, 1));
    return wasm_f32x4_extract_lane(ntx__vmax(a, wasm_i32x4_shuffle(a, a, 1, 0, 3, 2)), 0);
}

NTX__INLINE ntx__v ntx__nearest(ntx__v a) {
    return wasm_f32x4_nearest(a);
}

/* Beside 2^23, a float's lowest bits are the whole number n + 127, which is the exponent of 2^n. */
NTX__INLINE ntx__v ntx__ldexp(ntx__v a, ntx__v n) {
    const ntx__v exponent = wasm_f32x4_add(n, ntx__all(8388608 + 127));
    return wasm_f32x4_mul(a, wasm_i32x4_shl(exponent, 23));
}

NTX__INLINE void ntx__zip(ntx__v *out, ntx__v a, ntx__v b) {
    out[0] = wasm_i32x4_shuffle(a, b, 0, 4, 1, 5);
    out[1] = wasm_i32x4_shuffle(a, b, 2, 6, 3, 7);
}
#endif

NTX__INLINE ntx__v ntx__vadd(ntx__v a, ntx__v b) {
    return NTX__NATIVE(add)(a, b);
}

NTX__INLINE ntx__v ntx__vsub(ntx__v a, ntx__v b) {
    return NTX__NATIVE(sub)(a, b);
}

NTX__INLINE ntx__v ntx__vmul(ntx__v a, ntx__v b) {
    return NTX__NATIVE(mul)(a, b);
}

NTX__INLINE ntx__v ntx__vdiv(ntx__v a, ntx__v b) {
    return NTX__NATIVE(div)(a, b);
}

NTX__INLINE ntx__v ntx__vsqrt(ntx__v a) {
    return NTX__NATIVE(sqrt)(a);
}

NTX__INLINE ntx__v ntx__vneg(ntx__v a) {
    return ntx__vsub(ntx__all(0), a);
}

NTX__INLINE ntx__v ntx__number(double a) {
    return ntx__all((float)a);
}

NTX__INLINE ntx__v ntx__load(const float *p) {
    return ntx__load_or(p, NTX__LANES, 0);
}

NTX__INLINE void ntx__put(float *p, ntx__v a) {
    ntx__store(p, NTX__LANES, a);
}

/* Tuned for AMD, gcc would load the vector again for each use, which halves the product's speed. */
NTX__INLINE ntx__v ntx__load_once(const float *p) {
    ntx__v v = ntx__load(p);
#if defined(__GNUC__) && defined(__x86_64__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* Interleaving the two halves log2(lanes) times over transposes a square. */
NTX__INLINE void ntx__transpose_square(ntx__v *rows) {
    NTX__UNROLLED(round, 2 + (NTX__LANES > 4) + (NTX__LANES > 8)) {
        ntx__v next[NTX__LANES];
        NTX__UNROLLED(i, NTX__LANES / 2) ntx__zip(next + 2 * i, rows[i], rows[i + NTX__LANES / 2]);
        NTX__UNROLLED(i, NTX__LANES) rows[i] = next[i];
    }
}

/* The same interleaving, which halves the vectors each time: lane i of the result is the sum of
   rows[i], or its largest entry. It overwrites them. */
NTX__INLINE ntx__v ntx__reduce_square(ntx__v *rows, const int takes_largest) {
    NTX__UNROLLED(round, 2 + (NTX__LANES > 4) + (NTX__LANES > 8)) {
        const int half = NTX__LANES >> (round + 1);
        NTX__UNROLLED(i, NTX__LANES / 2) {
            if (i >= half) continue;
            ntx__v pair[2];
            ntx__zip(pair, rows[i], rows[i + half]);
            rows[i] = takes_largest ? ntx__vmax(pair[0], pair[1]) : ntx__vadd(pair[0], pair[1]);
        }
    }
    return rows[0];
}

/* ---- Functions of a vector ---- */

/* c[0] + c[1] x + c[2] x^2 + ... */
NTX__INLINE ntx__v ntx__polynomial(ntx__v x, const double *c, int count) {
    ntx__v sum = ntx__number(c[count - 1]);
    NTX__UNROLLED(i, count - 1) sum = ntx__fma(sum, x, ntx__number(c[count - 2 - i]));
    return sum;
}

/* For x <= 0:  e^x = 2^n e^r, with r = x - n ln 2 small enough for Taylor's series; ln 2 comes in
   two parts. Below e^-44 it gives 0, and not a number whose products would be subnormal
   and slow. */
NTX__INLINE ntx__v ntx__vexp(ntx__v x) {
    static const double taylor[] = {1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720};
    const ntx__v lowest = ntx__all(-44);
    const ntx__v held = ntx__vmax(lowest, x);
    const ntx__v n = ntx__nearest(ntx__vmul(held, ntx__number(1.4426950408889634)));
    const ntx__v coarse = ntx__fma(n, ntx__number(-0.693359375), held);
    const ntx__v r = ntx__fma(n, ntx__number(2.1219444005e-4), coarse);
    return ntx__if_less(x, lowest, ntx__all(0), ntx__ldexp(ntx__polynomial(r, taylor, 7), n));
}

/* e^-|x| */
NTX__INLINE ntx__v ntx__exp_of_minus_abs(ntx__v x) {
    return ntx__vexp(ntx__vneg(ntx__vabs(x)));
}

NTX__INLINE ntx__v ntx__by_sign(ntx__v x, ntx__v if_negative, ntx__v otherwise) {
    return ntx__if_less(x, ntx__all(0), if_negative, otherwise);
}

/* For x in [0, 1]:  ln(1 + x) = 2 atanh(s), with s = x / (2 + x) at most 1/3 */
NTX__INLINE ntx__v ntx__vlog1p(ntx__v x) {
    static const double series[] = {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13};
    const ntx__v s = ntx__vdiv(x, ntx__vadd(x, ntx__all(2)));
    return ntx__vmul(s, ntx__polynomial(ntx__vmul(s, s), series, 7));
}

/* Near 0, where 1 - e^-2x loses its digits, this uses Taylor's series. */
NTX__INLINE ntx__v ntx__vtanh(ntx__v x) {
    static const double series[] = {1, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835};
    const ntx__v e = ntx__exp_of_minus_abs(ntx__vadd(x, x));
    const ntx__v away = ntx__vdiv(ntx__vsub(ntx__all(1), e), ntx__vadd(ntx__all(1), e));
    const ntx__v close = ntx__vmul(x, ntx__polynomial(ntx__vmul(x, x), series, 5));
    return ntx__if_less(ntx__vabs(x), ntx__number(0.25), close,
                        ntx__by_sign(x, ntx__vneg(away), away));
}

/* So does this. Further out it is Abramowitz and Stegun's approximation, good to 1.5e-7. */
NTX__INLINE ntx__v ntx__verf(ntx__v x) {
    static const double series[] = {1, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320};
    static const double fit[] = {0,           -0.254829592, 0.284496736, -1.421413741,
                                 1.453152027, -1.061405429};
    const ntx__v one = ntx__all(1);
    const ntx__v square = ntx__vmul(x, x);
    const ntx__v t = ntx__vdiv(one, ntx__fma(ntx__vabs(x), ntx__number(0.3275911), one));
    const ntx__v away = ntx__fma(ntx__polynomial(t, fit, 6), ntx__vexp(ntx__vneg(square)), one);
    const ntx__v line = ntx__vmul(x, ntx__number(1.1283791670955126));
    const ntx__v close = ntx__vmul(line, ntx__polynomial(square, series, 6));
    return ntx__if_less(ntx__vabs(x), ntx__number(0.5), close,
                        ntx__by_sign(x, ntx__vneg(away), away));
}

/* ==== [rows] =====================================================================================
   Inside NTX__ACROSS(n), NTX__AT(x) is the next vector of x, with zeros past its end. NTX__SET
   writes the next vector of y, and NTX__ADD adds a b to it. */

#define NTX__ACROSS(n) for (int i = 0, left = (n); left > 0; i += NTX__LANES, left -= NTX__LANES)
#define NTX__AT(x) ntx__load_or((x) + i, left, 0)
#define NTX__SET(y, v) ntx__store((y) + i, left, v)
#define NTX__ADD(y, a, b) NTX__SET(y, ntx__fma(a, b, NTX__AT(y)))

/* ---- Arithmetic ---- */

static void ntx__fast_add(float *y, const float *a, const float *b, int n) {
    NTX__ACROSS(n) NTX__SET(y, ntx__vadd(NTX__AT(a), NTX__AT(b)));
}

static void ntx__fast_scale(float *y, float a, const float *x, int n) {
    NTX__ACROSS(n) NTX__SET(y, ntx__vmul(ntx__all(a), NTX__AT(x)));
}

static void ntx__fast_shift(float *y, float a, const float *x, int n) {
    NTX__ACROSS(n) NTX__SET(y, ntx__vadd(ntx__all(a), NTX__AT(x)));
}

static void ntx__fast_axpy(float *y, float a, const float *x, int n) {
    NTX__ACROSS(n) NTX__ADD(y, ntx__all(a), NTX__AT(x));
}

static float ntx__fast_sum(const float *x, int n) {
    ntx__v sum = ntx__all(0);
    NTX__ACROSS(n) sum = ntx__vadd(sum, NTX__AT(x));
    return ntx__lane_sum(sum);
}

static inline float ntx__fast_dot(const float *a, const float *b, int n) {
    ntx__v sum = ntx__all(0);
    NTX__ACROSS(n) sum = ntx__fma(NTX__AT(a), NTX__AT(b), sum);
    return ntx__lane_sum(sum);
}

/* The sum of a * b * c */
static inline float ntx__triple_dot(const float *a, const float *b, const float *c, int n) {
    ntx__v sum = ntx__all(0);
    NTX__ACROSS(n) sum = ntx__fma(ntx__vmul(NTX__AT(a), NTX__AT(b)), NTX__AT(c), sum);
    return ntx__lane_sum(sum);
}

static void ntx__fast_multiply(float *y, const float *a, const float *b, int n) {
    NTX__ACROSS(n) NTX__SET(y, ntx__vmul(NTX__AT(a), NTX__AT(b)));
}

static void ntx__fast_multiply_backward(float *da, float *db, const float *dy, const float *a,
                                        const float *b, int n) {
    NTX__ACROSS(n) {
        NTX__ADD(da, NTX__AT(b), NTX__AT(dy));
        NTX__ADD(db, NTX__AT(a), NTX__AT(dy));
    }
}

static void ntx__fast_lerp(float *y, const float *a, const float *b, const float *t, int n) {
    NTX__ACROSS(n) NTX__SET(y, ntx__fma(NTX__AT(t), ntx__vsub(NTX__AT(b), NTX__AT(a)), NTX__AT(a)));
}

static void ntx__fast_lerp_backward(float *da, float *db, float *dt, const float *dy,
                                    const float *a, const float *b, const float *t, int n) {
    NTX__ACROSS(n) {
        NTX__ADD(da, ntx__vsub(ntx__all(1), NTX__AT(t)), NTX__AT(dy));
        NTX__ADD(db, NTX__AT(t), NTX__AT(dy));
        NTX__ADD(dt, ntx__vsub(NTX__AT(b), NTX__AT(a)), NTX__AT(dy));
    }
}

static void ntx__fast_embedding(float *y, const float *E, int token, int n) {
    ntx__copy(y, E + token * n, n);
}

static void ntx__fast_embedding_backward(float *dE, const float *dy, int token, int n) {
    ntx__fast_axpy(dE + token * n, 1, dy, n);
}

/* ---- Norms of a row ---- */

/* 1 / sqrt(squares / n + eps) */
static inline float ntx__inverse_root(float squares, int n, double eps) {
    return 1 / sqrtf(squares / (float)n + (float)eps);
}

static float ntx__fast_prmsnorm(float *y, const float *x, const float *g, int n, int k,
                                double eps) {
    const float r = ntx__inverse_root(ntx__fast_dot(x, x, k), k, eps);
    NTX__ACROSS(n) NTX__SET(y, ntx__vmul(ntx__vmul(NTX__AT(g), NTX__AT(x)), ntx__all(r)));
    return r;
}

static void ntx__fast_prmsnorm_backward(float *dx, float *dg, const float *dy, const float *x,
                                        const float *g, float r, int n, int k) {
    const float along = r * ntx__triple_dot(g, dy, x, n) * r * r / (float)k;
    NTX__ACROSS(n) {
        const ntx__v r_dy = ntx__vmul(ntx__all(r), NTX__AT(dy));
        NTX__ADD(dx, NTX__AT(g), r_dy);
        NTX__ADD(dg, NTX__AT(x), r_dy);
    }
    ntx__fast_axpy(dx, -along, x, k);
}

static float ntx__fast_rmsnorm(float *y, const float *x, const float *g, int n, double eps) {
    return ntx__fast_prmsnorm(y, x, g, n, n, eps);
}

static void ntx__fast_rmsnorm_backward(float *dx, float *dg, const float *dy, const float *x,
                                       const float *g, float r, int n) {
    const ntx__v along = ntx__all(-r * ntx__triple_dot(g, dy, x, n) * r * r / (float)n);
    NTX__ACROSS(n) {
        const ntx__v r_dy = ntx__vmul(ntx__all(r), NTX__AT(dy));
        NTX__SET(dx, ntx__fma(along, NTX__AT(x), ntx__fma(NTX__AT(g), r_dy, NTX__AT(dx))));
        NTX__ADD(dg, NTX__AT(x), r_dy);
    }
}

/* The mean of x - x[0]. Taking that entry out first keeps a large offset from costing precision. */
static inline float ntx__mean_from_first(const float *x, int n) {
    ntx__v sum = ntx__all(0);
    NTX__ACROSS(n) sum = ntx__vadd(sum, ntx__vsub(ntx__load_or(x + i, left, x[0]), ntx__all(x[0])));
    return ntx__lane_sum(sum) / (float)n;
}

static float ntx__fast_layernorm(float *y, const float *x, const float *g, int n, double eps) {
    const ntx__v first = ntx__all(x[0]);
    const ntx__v mean = ntx__all(ntx__mean_from_first(x, n));
    NTX__ACROSS(n) NTX__SET(y, ntx__vsub(ntx__vsub(NTX__AT(x), first), mean));
    return ntx__fast_rmsnorm(y, y, g, n, eps);
}

static void ntx__fast_layernorm_backward(float *dx, float *dg, const float *dy, const float *x,
                                         const float *g, float r, int n) {
    const ntx__v first = ntx__all(x[0]);
    const ntx__v mean = ntx__all(ntx__mean_from_first(x, n));
    ntx__v u_sum = ntx__all(0);
    ntx__v u_dot_z = ntx__all(0);
    NTX__ACROSS(n) {
        const ntx__v u = ntx__vmul(NTX__AT(g), NTX__AT(dy));
        u_sum = ntx__vadd(u_sum, u);
        u_dot_z = ntx__fma(u, ntx__vsub(ntx__vsub(NTX__AT(x), first), mean), u_dot_z);
    }
    const ntx__v u_mean = ntx__all(ntx__lane_sum(u_sum) / (float)n);
    const ntx__v along = ntx__all(-r * ntx__lane_sum(u_dot_z) * r * r / (float)n);
    NTX__ACROSS(n) {
        const ntx__v z = ntx__vsub(ntx__vsub(NTX__AT(x), first), mean);
        const ntx__v u = ntx__vsub(ntx__vmul(NTX__AT(g), NTX__AT(dy)), u_mean);
        NTX__SET(dx, ntx__fma(along, z, ntx__fma(ntx__all(r), u, NTX__AT(dx))));
        NTX__ADD(dg, ntx__vmul(ntx__all(r), z), NTX__AT(dy));
    }
}

/* The ops of RMSNorm and LayerNorm, around either's loops */
typedef float ntx__norm_loop(float *y, const float *x, const float *g, int n, double eps);
typedef void ntx__norm_backward_loop(float *dx, float *dg, const float *dy, const float *x,
                                     const float *g, float r, int n);

NTX__INLINE void ntx__norm_each_row(const ntx_call *c, ntx__norm_loop *loop) {
    const ntx_view x = c->in[0];
    const ntx_view y = c->out;
    const float *g = c->in[1].value;
    for (int i = 0; i < y.rows; i++)
        c->saved[i] = loop(ntx__row(y, i), ntx__row(x, i), g, y.cols, c->number[0]);
}

NTX__INLINE void ntx__norm_each_row_backward(const ntx_call *c, ntx__norm_backward_loop *loop) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    for (int i = 0; i < x.rows; i++)
        loop(ntx__grad_row(x, i), g.grad, ntx__grad_row(c->out, i), ntx__row(x, i), g.value,
             c->saved[i], x.cols);
}

static void ntx__fast_rms_op_forward(const ntx_call *c) {
    ntx__norm_each_row(c, ntx__fast_rmsnorm);
}

static void ntx__fast_rms_op_backward(const ntx_call *c) {
    ntx__norm_each_row_backward(c, ntx__fast_rmsnorm_backward);
}

static void ntx__fast_layer_op_forward(const ntx_call *c) {
    ntx__norm_each_row(c, ntx__fast_layernorm);
}

static void ntx__fast_layer_op_backward(const ntx_call *c) {
    ntx__norm_each_row_backward(c, ntx__fast_layernorm_backward);
}

static void ntx__fast_prms_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const float *g = c->in[1].value;
    const double eps = c->number[0];
    const int k = (int)c->number[1];
    for (int i = 0; i < x.rows; i++)
        c->saved[i] = ntx__fast_prmsnorm(ntx__row(c->out, i), ntx__row(x, i), g, x.cols, k, eps);
}

static void ntx__fast_prms_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view g = c->in[1];
    const int k = (int)c->number[1];
    for (int i = 0; i < x.rows; i++)
        ntx__fast_prmsnorm_backward(ntx__grad_row(x, i), g.grad, ntx__grad_row(c->out, i),
                                    ntx__row(x, i), g.value, c->saved[i], x.cols, k);
}

static inline float ntx__inverse_length(const float *x, int n) {
    return 1 / sqrtf(ntx__fast_dot(x, x, n) + 1e-12F);
}

static float ntx__fast_unit(float *y, const float *x, int n) {
    const float r = ntx__inverse_length(x, n);
    ntx__fast_scale(y, r, x, n);
    return r;
}

static void ntx__fast_unit_backward(float *dx, const float *dy, const float *y, float r, int n) {
    const ntx__v along = ntx__all(-ntx__fast_dot(dy, y, n));
    NTX__ACROSS(n) NTX__ADD(dx, ntx__all(r), ntx__fma(along, NTX__AT(y), NTX__AT(dy)));
}

/* ---- Norms of a column, a vector of columns at a time ---- */

NTX__INLINE ntx__v ntx__vinverse_root(ntx__v x, double eps) {
    return ntx__vdiv(ntx__all(1), ntx__vsqrt(ntx__vadd(x, ntx__number(eps))));
}

static void ntx__fast_batch_statistics(float *mean, float *variance, const float *x,
                                       const float *share, int rows, int n) {
    ntx__clear(mean, n);
    ntx__clear(variance, n);
    for (int row = 0; row < rows; row++) /* from the first row, as in LayerNorm */
        NTX__ACROSS(n)
            NTX__ADD(mean, ntx__all(share[row]), ntx__vsub(NTX__AT(x + row * n), NTX__AT(x)));
    ntx__fast_axpy(mean, 1, x, n);
    for (int row = 0; row < rows; row++) {
        NTX__ACROSS(n) {
            const ntx__v z = ntx__vsub(NTX__AT(x + row * n), NTX__AT(mean));
            NTX__ADD(variance, ntx__vmul(ntx__all(share[row]), z), z);
        }
    }
}

static void ntx__fast_batchnorm(float *y, const float *x, const float *mean, const float *variance,
                                int rows, int n, double eps) {
    NTX__ACROSS(n) {
        const ntx__v r = ntx__vinverse_root(NTX__AT(variance), eps);
        for (int row = 0; row < rows; row++)
            NTX__SET(y + row * n, ntx__vmul(ntx__vsub(NTX__AT(x + row * n), NTX__AT(mean)), r));
    }
}

static void ntx__fast_batchnorm_backward(float *dx, const float *dy, const float *y,
                                         const float *variance, const float *share, int rows, int n,
                                         double eps) {
    NTX__ACROSS(n) {
        const ntx__v r = ntx__vinverse_root(NTX__AT(variance), eps);
        ntx__v dy_sum = ntx__all(0);
        ntx__v dy_dot_y = ntx__all(0);
        for (int row = 0; row < rows; row++) {
            dy_sum = ntx__vadd(dy_sum, NTX__AT(dy + row * n));
            dy_dot_y = ntx__fma(NTX__AT(dy + row * n), NTX__AT(y + row * n), dy_dot_y);
        }
        for (int row = 0; row < rows; row++) {
            const ntx__v shared = ntx__fma(NTX__AT(y + row * n), dy_dot_y, dy_sum);
            NTX__ADD(dx + row * n, r,
                     ntx__fma(ntx__all(-share[row]), shared, NTX__AT(dy + row * n)));
        }
    }
}

static void ntx__fast_batch_op_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx__columns s = ntx__batch_columns(c);
    if (c->training)
        ntx__fast_batch_statistics(s.mean, s.variance, x.value, s.share, x.rows, x.cols);
    ntx__fast_batchnorm(c->out.value, x.value, s.mean, s.variance, x.rows, x.cols, c->number[0]);
    ntx__track_batch(c, s);
}

static void ntx__fast_batch_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx__columns s = ntx__columns_of(c);
    ntx__fast_batch_statistics(s.mean, s.variance, x.value, s.share, x.rows, x.cols);
    ntx__fast_batchnorm_backward(x.grad, c->out.grad, c->out.value, s.variance, s.share, x.rows,
                                 x.cols, c->number[0]);
}

static void ntx__fast_power_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx__columns s = ntx__columns_of(c);
    ntx__fast_batch_statistics(s.mean, s.variance, x.value, s.share, x.rows, x.cols);
    ntx__power_backward_from(c, s);
}

/* ---- Activations. Every exponential here is of a number at most 0, so none can overflow. ---- */

typedef struct ntx__point {
    ntx__v value; /* f(x) */
    ntx__v slope; /* f'(x) */
} ntx__point;

NTX__INLINE ntx__point ntx__point_of(ntx__v value, ntx__v slope) {
    const ntx__point point = {value, slope};
    return point;
}

NTX__INLINE ntx__point ntx__sigmoid_at(ntx__v x) {
    const ntx__v e = ntx__exp_of_minus_abs(x);
    const ntx__v high = ntx__vdiv(ntx__all(1), ntx__vadd(ntx__all(1), e));
    const ntx__v low = ntx__vmul(e, high);
    return ntx__point_of(ntx__by_sign(x, low, high), ntx__vmul(low, high));
}

NTX__INLINE ntx__point ntx__swish_at(ntx__v x) {
    const ntx__point s = ntx__sigmoid_at(x);
    return ntx__point_of(ntx__vmul(x, s.value), ntx__fma(x, s.slope, s.value));
}

/* x s(u),  u = a x + b x^3 */
NTX__INLINE ntx__point ntx__gelu_at(ntx__v x) {
    const ntx__v a = ntx__number(1.5957691216057308);
    const ntx__v bxx = ntx__vmul(ntx__number(1.5957691216057308 * 0.044715), ntx__vmul(x, x));
    const ntx__point s = ntx__sigmoid_at(ntx__vmul(x, ntx__vadd(a, bxx)));
    const ntx__v u_slope = ntx__fma(ntx__all(3), bxx, a);
    return ntx__point_of(ntx__vmul(x, s.value), ntx__fma(ntx__vmul(x, s.slope), u_slope, s.value));
}

/* above x, or below (e^x - 1) */
NTX__INLINE ntx__point ntx__elu_at(ntx__v x, double above, double below) {
    const ntx__v e = ntx__vmul(ntx__number(below), ntx__exp_of_minus_abs(x));
    const ntx__v line = ntx__vmul(ntx__number(above), x);
    return ntx__point_of(ntx__by_sign(x, ntx__vsub(e, ntx__number(below)), line),
                         ntx__if_less(ntx__all(0), x, ntx__number(above), e));
}

NTX__INLINE ntx__point ntx__tanh_at(ntx__v x) {
    const ntx__v t = ntx__vtanh(x);
    return ntx__point_of(t, ntx__fma(ntx__vneg(t), t, ntx__all(1)));
}

NTX__INLINE ntx__point ntx__erf_at(ntx__v x) {
    const ntx__v bell = ntx__vexp(ntx__vneg(ntx__vmul(x, x)));
    return ntx__point_of(ntx__verf(x), ntx__vmul(ntx__number(1.1283791670955126), bell));
}

/* The activations before NTX__EXP; that and the reciprocal are rare, and have no twins. */
NTX__INLINE ntx__point ntx__any_activation_at(int f, ntx__v x) {
    const ntx__v zero = ntx__all(0);
    const ntx__v one = ntx__all(1);
    switch (f) {
    case NTX__ELU:
        return ntx__elu_at(x, 1, 1);
    case NTX__SELU:
        return ntx__elu_at(x, 1.0507009873554805, 1.7580993408473766);
    case NTX__SIGMOID:
        return ntx__sigmoid_at(x);
    case NTX__SOFTPLUS:
        return ntx__point_of(
            ntx__vadd(ntx__by_sign(x, zero, x), ntx__vlog1p(ntx__exp_of_minus_abs(x))),
            ntx__sigmoid_at(x).value);
    case NTX__TANH:
        return ntx__tanh_at(x);
    case NTX__ERF:
        return ntx__erf_at(x);
    default:
        return ntx__point_of(ntx__vabs(x), ntx__by_sign(x, ntx__vneg(one), one));
    }
}

/* The same as a call, which keeps its callers' loops small. It takes pointers, because gcc on
   Windows misaligns vectors that are passed by value. */
static void ntx__call_activation(ntx__point *point, int f, const ntx__v *x) {
    *point = ntx__any_activation_at(f, *x);
}

/* The usual three are written into the caller's loop. */
NTX__INLINE ntx__point ntx__activation_at(int f, ntx__v x) {
    const ntx__v zero = ntx__all(0);
    if (f == NTX__SWISH) return ntx__swish_at(x);
    if (f == NTX__GELU) return ntx__gelu_at(x);
    if (f == NTX__RELU)
        return ntx__point_of(ntx__by_sign(x, zero, x), ntx__if_less(zero, x, ntx__all(1), zero));
    const ntx__v copy = x;
    ntx__point point;
    ntx__call_activation(&point, f, &copy);
    return point;
}

static void ntx__fast_activate(int f, float *y, const float *x, int n) {
    if (f >= NTX__EXP) ntx__activate(f, y, x, n);
    else
        NTX__ACROSS(n) NTX__SET(y, ntx__activation_at(f, NTX__AT(x)).value);
}

static void ntx__fast_activate_backward(int f, float *dx, const float *dy, const float *x, int n) {
    if (f >= NTX__EXP) ntx__activate_backward(f, dx, dy, x, n);
    else
        NTX__ACROSS(n) NTX__ADD(dx, ntx__activation_at(f, NTX__AT(x)).slope, NTX__AT(dy));
}

/* ---- DyT and Derf, as one op:  y = g * f(a x + s) ----
   Derf is the one that has the fourth input, s. */

static void ntx__fast_squash_forward(const ntx_call *c) {
    const float *g = c->in[1].value;
    const float *shift = c->in[3].value;
    const ntx__v a = ntx__all(*c->in[2].value);
    const ntx__v s = ntx__all(shift ? *shift : 0);
    for (int row = 0; row < c->out.rows; row++) {
        const float *x = ntx__row(c->in[0], row);
        float *y = ntx__row(c->out, row);
        NTX__ACROSS(c->out.cols) {
            const ntx__v z = ntx__fma(a, NTX__AT(x), s);
            NTX__SET(y, ntx__vmul(NTX__AT(g), shift ? ntx__verf(z) : ntx__vtanh(z)));
        }
    }
}

static void ntx__fast_squash_backward(const ntx_call *c) {
    const ntx_view g = c->in[1];
    const ntx_view slope = c->in[2];
    const ntx_view shift = c->in[3];
    const ntx__v a = ntx__all(*slope.value);
    const ntx__v s = ntx__all(shift.value ? *shift.value : 0);
    for (int row = 0; row < c->out.rows; row++) {
        const float *x = ntx__row(c->in[0], row);
        const float *dy = ntx__grad_row(c->out, row);
        float *dx = ntx__grad_row(c->in[0], row);
        ntx__v u_sum = ntx__all(0);
        ntx__v u_dot_x = ntx__all(0);
        NTX__ACROSS(c->out.cols) {
            const ntx__v z = ntx__fma(a, NTX__AT(x), s);
            const ntx__point point = shift.value ? ntx__erf_at(z) : ntx__tanh_at(z);
            const ntx__v u = ntx__vmul(ntx__vmul(NTX__AT(g.value), NTX__AT(dy)), point.slope);
            NTX__ADD(dx, a, u);
            NTX__ADD(g.grad, point.value, NTX__AT(dy));
            u_sum = ntx__vadd(u_sum, u);
            u_dot_x = ntx__fma(u, NTX__AT(x), u_dot_x);
        }
        *slope.grad += ntx__lane_sum(u_dot_x);
        if (shift.value) *shift.grad += ntx__lane_sum(u_sum);
    }
}

/* ---- RoPE. Heads that fill little of a vector go faster one number at a time. ---- */

NTX__INLINE void ntx__turn_pairs(float *y, const float *x, const float *cosine, const float *sine,
                                 int heads, int size, const int backward) {
    for (int i = 0; i < size / 2; i++) {
        const float c = cosine[i];
        const float s = backward ? -sine[i] : sine[i];
        for (ptrdiff_t a = i, b = i + size / 2; a < heads * size; a += size, b += size) {
            const float first = c * x[a] - s * x[b];
            const float second = c * x[b] + s * x[a];
            y[a] = backward ? y[a] + first : first;
            y[b] = backward ? y[b] + second : second;
        }
    }
}

static void ntx__fast_rope(float *y, const float *x, const float *cosine, const float *sine,
                           int heads, int size) {
    if (size <= NTX__LANES / 2) {
        ntx__turn_pairs(y, x, cosine, sine, heads, size, 0);
        return;
    }
    NTX__ACROSS(size / 2) {
        const ntx__v c = NTX__AT(cosine);
        const ntx__v s = NTX__AT(sine);
        for (int a = 0; a < heads * size; a += size) {
            const int b = a + size / 2;
            NTX__SET(y + a, ntx__fma(ntx__vneg(s), NTX__AT(x + b), ntx__vmul(c, NTX__AT(x + a))));
            NTX__SET(y + b, ntx__fma(s, NTX__AT(x + a), ntx__vmul(c, NTX__AT(x + b))));
        }
    }
}

static void ntx__fast_rope_backward(float *dx, const float *dy, const float *cosine,
                                    const float *sine, int heads, int size) {
    if (size <= NTX__LANES / 2) {
        ntx__turn_pairs(dx, dy, cosine, sine, heads, size, 1);
        return;
    }
    NTX__ACROSS(size / 2) {
        const ntx__v c = NTX__AT(cosine);
        const ntx__v s = NTX__AT(sine);
        for (int a = 0; a < heads * size; a += size) {
            const int b = a + size / 2;
            const ntx__v da = ntx__fma(c, NTX__AT(dy + a), NTX__AT(dx + a));
            const ntx__v db = ntx__fma(c, NTX__AT(dy + b), NTX__AT(dx + b));
            NTX__SET(dx + a, ntx__fma(s, NTX__AT(dy + b), da));
            NTX__SET(dx + b, ntx__fma(ntx__vneg(s), NTX__AT(dy + a), db));
        }
    }
}

/* ---- Softmax and the loss ---- */

#define NTX__FAR_BELOW (-3e38F) /* a score whose exponential is 0 beside any other */

static float ntx__largest(const float *x, int n) {
    ntx__v top = ntx__all(x[0]);
    NTX__ACROSS(n) top = ntx__vmax(top, ntx__load_or(x + i, left, x[0]));
    return ntx__lane_max(top);
}

/* The sum of e^(s - top), whose terms also go to `terms` unless that is NULL */
static float ntx__exponentials(float *terms, const float *s, float top, int n) {
    ntx__v sum = ntx__all(0);
    NTX__ACROSS(n) {
        const ntx__v below = ntx__vsub(ntx__load_or(s + i, left, NTX__FAR_BELOW), ntx__all(top));
        const ntx__v e = ntx__vexp(below);
        if (terms) NTX__SET(terms, e);
        sum = ntx__vadd(sum, e);
    }
    return ntx__lane_sum(sum);
}

static void ntx__fast_softmax(float *p, const float *s, int n) {
    const float sum = ntx__exponentials(p, s, ntx__largest(s, n), n);
    ntx__fast_scale(p, 1 / sum, p, n);
}

static void ntx__fast_softmax_backward(float *ds, const float *dp, const float *p, int n) {
    const ntx__v p_dot_dp = ntx__all(ntx__fast_dot(p, dp, n));
    NTX__ACROSS(n) NTX__ADD(ds, NTX__AT(p), ntx__vsub(NTX__AT(dp), p_dot_dp));
}

static float ntx__fast_cross_entropy(const float *z, int target, int n) {
    const float top = ntx__largest(z, n);
    return logf(ntx__exponentials(NULL, z, top, n)) + (top - z[target]);
}

static void ntx__fast_cross_entropy_backward(float *dz, float *p, const float *z, int target,
                                             float share, int n) {
    ntx__fast_softmax(p, z, n);
    p[target] -= 1;
    ntx__fast_axpy(dz, share, p, n);
}

/* ---- Optimizers ---- */

/* x, or 0 where that is close to subnormal. A weight that gets no gradient would end up with such
   moments, which are slow. */
NTX__INLINE ntx__v ntx__flushed(ntx__v x) {
    return ntx__if_less(ntx__vabs(x), ntx__number(1e-34), ntx__all(0), x);
}

/* keep x + (1 - keep) fresh */
NTX__INLINE ntx__v ntx__running_mean(ntx__v x, double keep, ntx__v fresh) {
    return ntx__fma(ntx__number(1 - keep), fresh, ntx__flushed(ntx__vmul(ntx__number(keep), x)));
}

/* AdamW on g times `scale`. The old weights go to `before`, unless that is NULL. */
static void ntx__fused_adamw(float *w, float *before, float *m, float *v, const float *g,
                             float scale, int n, ntx__adam a) {
    const ntx__v rate = ntx__number(-a.lr / (1 - pow(a.beta1, a.t)));
    const ntx__v unbias = ntx__number(1 / (1 - pow(a.beta2, a.t)));
    const ntx__v keep = ntx__number(1 - a.lr * a.weight_decay);
    NTX__ACROSS(n) {
        const ntx__v grad = ntx__flushed(ntx__vmul(ntx__all(scale), NTX__AT(g)));
        const ntx__v first = ntx__running_mean(NTX__AT(m), a.beta1, grad);
        const ntx__v second = ntx__running_mean(NTX__AT(v), a.beta2, ntx__vmul(grad, grad));
        const ntx__v root = ntx__vadd(ntx__vsqrt(ntx__vmul(unbias, second)), ntx__number(a.eps));
        const ntx__v old = NTX__AT(w);
        if (before) NTX__SET(before, old);
        NTX__SET(m, first);
        NTX__SET(v, second);
        NTX__SET(w, ntx__fma(rate, ntx__vdiv(first, root), ntx__vmul(keep, old)));
    }
}

static void ntx__fast_adamw_update(const ntx_param *p, const ntx_step *step) {
    ntx__fused_adamw(p->value, NULL, step->state[0], step->state[1], p->grad, 1, ntx__size(p),
                     ntx__adam_for(step));
}

static double ntx__fast_sum_of_squares(const float *g, int n) {
    double squares = 0;
    for (int at = 0; at < n; at += 512)
        squares += ntx__fast_dot(g + at, g + at, ntx__min(512, n - at));
    return squares;
}

static void ntx__fast_unit_rows(float *W, int rows, int cols) {
    for (int row = 0; row < rows; row++) ntx__fast_unit(W + row * cols, W + row * cols, cols);
}

static void ntx__fast_unit_columns(float *W, int rows, int cols) {
    NTX__ACROSS(cols) {
        ntx__v squares = ntx__all(0);
        for (const float *w = W; w < W + rows * cols; w += cols)
            squares = ntx__fma(NTX__AT(w), NTX__AT(w), squares);
        const ntx__v r = ntx__vinverse_root(squares, 1e-12);
        for (float *w = W; w < W + rows * cols; w += cols) NTX__SET(w, ntx__vmul(NTX__AT(w), r));
    }
}

static void ntx__fast_adafactor_direction(float *g, float *R, float *C, int rows, int cols, int t) {
    const double fresh = pow(t, -0.8);
    double R_mean = 1e-30;
    NTX__ACROSS(cols) NTX__SET(C, ntx__flushed(ntx__vmul(ntx__number(1 - fresh), NTX__AT(C))));
    for (int row = 0; row < rows; row++) {
        const float *x = g + row * cols;
        const double mean = (1 - fresh) * R[row] + fresh * ntx__fast_dot(x, x, cols) / cols;
        R[row] = mean < 1e-34 ? 0 : (float)mean;
        R_mean += mean / rows;
        NTX__ACROSS(cols) NTX__ADD(C, ntx__vmul(ntx__number(fresh / rows), NTX__AT(x)), NTX__AT(x));
    }
    for (int row = 0; row < rows; row++) {
        float *x = g + row * cols;
        NTX__ACROSS(cols) {
            const ntx__v root = ntx__vsqrt(ntx__vmul(ntx__number(R[row] / R_mean), NTX__AT(C)));
            NTX__SET(x, ntx__vdiv(NTX__AT(x), ntx__vadd(root, ntx__number(1e-15))));
        }
    }
}

/* w <- keep w - rate u */
static void ntx__descend(float *w, double keep, double rate, const float *u, int n) {
    NTX__ACROSS(n)
        NTX__SET(
            w, ntx__fma(ntx__number(-rate), NTX__AT(u), ntx__vmul(ntx__number(keep), NTX__AT(w))));
}

static void ntx__fast_adafactor_step(float *w, const float *u, int n, int t, double lr,
                                     double weight_decay) {
    const double w_rms = sqrt(ntx__fast_sum_of_squares(w, n) / n);
    const double u_rms = sqrt(ntx__fast_sum_of_squares(u, n) / n);
    const double rate = fmin(lr, 1 / sqrt(t)) * fmax(1e-3, w_rms) / fmax(1, u_rms);
    ntx__descend(w, 1 - lr * weight_decay, rate, u, n);
}

/* ==== [prefetching] ==============================================================================
   A step's tensors outgrow a core's own caches, and waiting for them would take a sixth of the
   time. So while the matrix product multiplies, it asks the processor for the memory that is wanted
   next. No result depends on this. */

enum {
    NTX__LINE = 16,      /* numbers in a cache line */
    NTX__CACHED = 160000 /* numbers that fill about half of a core's second-level cache */
};

typedef struct ntx__region {
    ntx_grid rest; /* what is still to be fetched, with whole rows */
    int done;      /* columns of its first row that have been */
} ntx__region;

/* Memory that is wanted soon */
typedef struct ntx__wanted {
    ntx__region pieces[12]; /* the last is fetched first */
    int count;              /* of those */
} ntx__wanted;

static void ntx__want(ntx__wanted *w, ntx_grid g) {
    if (w->count == NTX__COUNT(w->pieces) || g.rows < 1 || g.cols < 1) return;
    w->pieces[w->count].rest = g.across == 1 ? g : ntx_transpose(g);
    w->pieces[w->count].done = 0;
    w->count++;
}

/* Asks for the next few cache lines of what is wanted. */
NTX__INLINE void ntx__fetch_some(ntx__wanted *w) {
    if (w->count == 0) return;
    ntx__region *piece = &w->pieces[w->count - 1];
    NTX__UNROLLED(i, 4)
        NTX__PREFETCH_FAR(piece->rest.at +
                          ntx__min(piece->done + i * NTX__LINE, piece->rest.cols - 1));
    piece->done += 4 * NTX__LINE;
    if (piece->done < piece->rest.cols) return;
    piece->done = 0;
    if (--piece->rest.rows > 0) piece->rest.at += piece->rest.down;
    else w->count--;
}

/* Wants x's values, unless the product uses them itself or there is no room for them. */
static void ntx__want_values(ntx__wanted *w, const ntx__part *part, ntx_tensor x, int *room) {
    if (!x || x->home == part->node || x->home == part->node->args.in[0]->home) return;
    const ntx__shard *s = part->shard;
    const int size = x->rows * x->cols * (x->over ? s->sequences * s->pass->side[x->over].time : 1);
    if (!x->home->kept || size > *room) return;
    *room -= size;
    ntx__want(w, ntx_rows(s->slot[x->home->id].value, 1, size));
}

/* What the ops up to the next product will need from afar: a place for each result that is kept,
   or on the way back, those results. */
static void ntx__want_what_follows(ntx__wanted *w, const ntx__part *part, int backward) {
    const ntx_model *m = part->node->model;
    const int step = backward ? -1 : 1;
    int room = NTX__CACHED;
    w->count = 0;
    if (part->count > 1 || part->shard->pass->keep == NTX__KEEP_ALL) return;
    for (int n = part->node->turn + step; n >= 0 && n < m->ops; n += step) {
        ntx_tensor x = m->order[n];
        if (x->known == &ntx__product_op) {
            ntx__want_values(w, part, x->args.in[backward ? 0 : 1], &room);
            return;
        }
        if (!x->known || x->known->sharing != NTX__BY_ROWS) return;
        if (!backward) ntx__want_values(w, part, x, &room);
        for (int i = 0; i < NTX__INPUTS; i++)
            if (backward && (x->known->keeps >> i & 1))
                ntx__want_values(w, part, x->args.in[i], &room);
    }
}

/* ==== [tiles] ====================================================================================
   The matrix product keeps a tile of c, some rows by a few vectors, in registers, so that each
   number it reads serves many products. It copies a panel of b into a buffer, as strips one tile
   wide. Then each band of a's rows meets all those strips while it is in the nearest cache. A tile
   prefetches its own part of c, and whatever else is wanted. */

enum {
    NTX__VECTORS = NTX__REGISTERS / 8,      /* across the widest tile */
    NTX__STRIP = NTX__VECTORS * NTX__LANES, /* its columns */
    NTX__PANEL = 64,                        /* columns of b that are copied at once */
    NTX__DEPTH = 128,                       /* and rows, at most: 32 KiB, for the nearest cache */
    NTX__BAND = 48,                         /* rows of a that meet them at once */
    NTX__HEIGHT = 528                       /* rows of a that stay in the second cache */
};

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8 && defined(__OPTIMIZE__)
#define NTX__UNROLL_BY_4 _Pragma("GCC unroll 4")
#else
#define NTX__UNROLL_BY_4 /* clang warns where it cannot do so. */
#endif

typedef struct ntx__strip {
    ntx_grid c;          /* [rows, at most NTX__STRIP], with whole rows */
    ntx_grid a;          /* [rows, depth] */
    const float *b;      /* [depth, c.cols], which can be read to the end of its last vector */
    int b_down;          /* from one of its rows to the next */
    float scale;         /* of the product */
    int add;             /* 1: add it to c */
    ntx__wanted *wanted; /* to fetch meanwhile; NULL if all is in the cache */
} ntx__strip;

/* Part of c in registers. `rows` and `vectors` are constants wherever the functions on it are
   inlined, so the loops over them unroll. */
typedef struct ntx__tile {
    ntx__v sum[8][NTX__VECTORS]; /* so far */
    const float *a;              /* the next column of a, at the tile's first row */
    ptrdiff_t a_row[8];          /* from there to each row; past the last, it repeats that */
    const float *b;              /* the next row of b */
} ntx__tile;

NTX__INLINE void ntx__open_tile(ntx__tile *t, const ntx__strip *s, int first, const int rows,
                                const int vectors) {
    t->a = s->a.at + (ptrdiff_t)first * s->a.down;
    t->b = s->b;
    NTX__UNROLLED(i, rows) {
        t->a_row[i] = (ptrdiff_t)ntx__min(i, s->c.rows - 1 - first) * s->a.down;
        NTX__UNROLLED(j, vectors) t->sum[i][j] = ntx__all(0);
    }
}

/* Adds the products of so many columns of a with as many rows of b. */
NTX__INLINE void ntx__advance_tile(ntx__tile *t, const ntx__strip *s, int depth, const int rows,
                                   const int vectors) {
    const ptrdiff_t across = s->a.across;
    const ptrdiff_t b_down = s->b_down;
    NTX__UNROLL_BY_4
    for (int k = 0; k < depth; k++) {
        ntx__v row[NTX__VECTORS];
        NTX__UNROLLED(j, vectors) row[j] = ntx__load_once(t->b + j * NTX__LANES);
        NTX__UNROLLED(i, rows)
            NTX__UNROLLED(j, vectors)
                t->sum[i][j] = ntx__fma(ntx__all(t->a[t->a_row[i]]), row[j], t->sum[i][j]);
        t->a += across;
        t->b += b_down;
    }
}

NTX__INLINE void ntx__write_tile(const ntx__tile *t, const ntx__strip *s, int first, const int rows,
                                 const int vectors) {
    const ntx__v scale = ntx__all(s->scale);
    const int add = s->add;
    const ptrdiff_t down = s->c.down;
    const int rows_left = s->c.rows - first;
    const int last = s->c.cols - (vectors - 1) * NTX__LANES;
    float *c = s->c.at + first * down;
    NTX__UNROLLED(i, rows) {
        if (i >= rows_left) continue; /* with a return, clang could not write the loop out */
        NTX__UNROLLED(j, vectors) {
            const int left = j < vectors - 1 ? (int)NTX__LANES : last;
            float *out = c + i * down + j * NTX__LANES;
            const ntx__v before = add ? ntx__load_or(out, left, 0) : ntx__all(0);
            ntx__store(out, left, ntx__fma(scale, t->sum[i][j], before));
        }
    }
}

/* A tile whose operands are in the cache already */
NTX__INLINE void ntx__near_tile(const ntx__strip *s, int first, const int rows, const int vectors) {
    ntx__tile t;
    ntx__open_tile(&t, s, first, rows, vectors);
    ntx__advance_tile(&t, s, s->a.cols, rows, vectors);
    ntx__write_tile(&t, s, first, rows, vectors);
}

/* One that fetches. Many requests at once would stall it, so it spreads them out. */
NTX__INLINE void ntx__far_tile(const ntx__strip *s, int first, const int rows, const int vectors) {
    ntx__tile t;
    ntx__open_tile(&t, s, first, rows, vectors);
    const float *c = s->c.at + (ptrdiff_t)first * s->c.down;
    const int is_wide = vectors * NTX__LANES > NTX__LINE;
    const int steps = (int)NTX__STRIP > (int)NTX__LINE ? 16 : 64; /* between two requests */
    if (!is_wide)
        NTX__UNROLLED(i, rows) NTX__PREFETCH(c + i * s->c.down);
    for (int round = 0, left = s->a.cols; left > 0; round++, left -= steps) {
        if (is_wide && round < rows)
            NTX__UNROLLED(j, vectors) NTX__PREFETCH(c + round * s->c.down + j * NTX__LANES);
        ntx__fetch_some(s->wanted);
        ntx__advance_tile(&t, s, ntx__min(steps, left), rows, vectors);
    }
    ntx__write_tile(&t, s, first, rows, vectors);
}

/* A tile has 8 rows if that leaves half of the registers free, and otherwise 6. */
NTX__INLINE int ntx__tile_rows(const int vectors) {
    return 16 * vectors <= NTX__REGISTERS ? 8 : 6;
}

/* Whether so many rows should begin with such a tile, and not with one of 4 */
NTX__INLINE int ntx__suits_tile(int left, const int rows) {
    return left > 4 && !(rows == 6 && (left == 7 || left == 8));
}

NTX__INLINE int ntx__vectors_across(const ntx__strip *s) {
    return (s->c.cols + NTX__LANES - 1) / NTX__LANES;
}

static void ntx__run_near_strip(const ntx__strip *s, int row) {
    NTX__UNROLLED(v, NTX__VECTORS) {
        if (v + 1 != ntx__vectors_across(s)) continue;
        const int rows = ntx__tile_rows(v + 1);
        for (; ntx__suits_tile(s->c.rows - row, rows); row += rows)
            ntx__near_tile(s, row, rows, v + 1);
        for (; row < s->c.rows; row += 4) ntx__near_tile(s, row, 4, v + 1);
    }
}

static void ntx__run_far_strip(const ntx__strip *s) {
    int row = 0;
    NTX__UNROLLED(v, NTX__VECTORS) {
        if (v + 1 != ntx__vectors_across(s)) continue;
        const int rows = ntx__tile_rows(v + 1);
        for (; s->c.rows - row >= rows && ntx__suits_tile(s->c.rows - row, rows); row += rows)
            ntx__far_tile(s, row, rows, v + 1);
    }
    if (row < s->c.rows) ntx__run_near_strip(s, row);
}

/* Copies b, whose rows are whole, to rows that are `down` apart and padded to whole vectors. */
static void ntx__pack_rows(float *out, int down, ntx_grid b) {
    for (int k = 0; k < b.rows; k++)
        NTX__ACROSS(b.cols) ntx__put(out + k * down + i, NTX__AT(b.at + k * b.down));
}

/* The same where b's columns are whole. It also pads the rows to a whole number of vectors. */
static void ntx__pack_columns(float *out, int down, ntx_grid b) {
    for (int j = 0; j < b.cols; j += NTX__LANES) {
        NTX__ACROSS(b.rows) {
            ntx__v square[NTX__LANES];
            NTX__UNROLLED(n, NTX__LANES)
                square[n] = j + n < b.cols ? NTX__AT(b.at + (j + n) * b.across) : ntx__all(0);
            ntx__transpose_square(square);
            NTX__UNROLLED(n, NTX__LANES) ntx__put(out + (i + n) * down + j, square[n]);
        }
    }
}

/* Copies b to strips, one after another, each of `depth` rows. */
static void ntx__pack_strips(float *out, int depth, ntx_grid b) {
    for (int j = 0; j < b.cols; j += NTX__STRIP) {
        const ntx_grid part = ntx__window(b, 0, j, b.rows, NTX__STRIP);
        if (b.across == 1) ntx__pack_rows(out + j * depth, NTX__STRIP, part);
        else ntx__pack_columns(out + j * depth, NTX__STRIP, part);
    }
}

/* Runs `s` with a c of any width, whose b is such strips. */
NTX__INLINE void ntx__run_strips(ntx__strip s, int depth) {
    const ntx_grid c = s.c;
    const float *strips = s.b;
    for (int j = 0; j < c.cols; j += NTX__STRIP) {
        s.c = ntx__window(c, 0, j, c.rows, NTX__STRIP);
        s.b = strips + j * depth;
        if (s.wanted) ntx__run_far_strip(&s);
        else ntx__run_near_strip(&s, 0);
    }
}

/* c = scale a b (+ c), where b is one panel */
static void ntx__times_panel(ntx_grid c, ntx_grid a, ntx_grid b, float scale, int add,
                             ntx__wanted *wanted) {
    float buffer[NTX__DEPTH * (NTX__PANEL + NTX__BAND) + NTX__LINE];
    float *panel = (float *)(void *)ntx__aligned(buffer);
    float *band = panel + NTX__DEPTH * NTX__PANEL;
    ntx__pack_strips(panel, NTX__DEPTH, b);
    for (int row = 0; row < c.rows; row += NTX__BAND) {
        ntx__strip s = {ntx__window(c, row, 0, NTX__BAND, c.cols),
                        ntx__window(a, row, 0, NTX__BAND, a.cols),
                        panel,
                        NTX__STRIP,
                        scale,
                        add,
                        wanted};
        if (a.down == 1 && a.across % 1024 == 0) { /* 4 KiB apart, they evict each other */
            ntx__pack_rows(band, NTX__BAND, ntx_transpose(s.a));
            s.a.at = band;
            s.a.across = NTX__BAND;
        }
        ntx__run_strips(s, NTX__DEPTH);
    }
}

/* The size of the fewest equal pieces of at most `most`, in whole units */
static int ntx__piece_size(int total, int most, int unit) {
    const int pieces = (total - 1) / most + 1;
    return ((total - 1) / pieces / unit + 1) * unit;
}

static void ntx__tiled_matmul(ntx_grid c, ntx_grid a, ntx_grid b, float scale, int add,
                              ntx__wanted *wanted) {
    const int height = ntx__piece_size(c.rows, NTX__HEIGHT, NTX__BAND);
    const int depth = ntx__piece_size(a.cols, NTX__DEPTH, 16);
    const int a_is_far = (double)a.rows * a.cols > (double)NTX__CACHED;
    for (int row = 0; row < c.rows; row += height) {
        for (int k = 0; k < a.cols; k += depth) {
            for (int j = 0; j < c.cols; j += NTX__PANEL) {
                if (j + NTX__PANEL < c.cols) {
                    ntx__want(wanted, ntx__window(b, k, j + NTX__PANEL, depth, NTX__PANEL));
                } else if (k + depth < a.cols) {
                    if (a_is_far) ntx__want(wanted, ntx__window(a, row, k + depth, height, depth));
                    ntx__want(wanted, ntx__window(b, k + depth, 0, depth, NTX__PANEL));
                }
                ntx__times_panel(ntx__window(c, row, j, height, NTX__PANEL),
                                 ntx__window(a, row, k, height, depth),
                                 ntx__window(b, k, j, depth, NTX__PANEL), scale, add || k > 0,
                                 wanted);
            }
        }
    }
}

/* One row of a, as in sampling, cannot repay the copy: it is dot products with b's columns. */
static void ntx__row_times_columns(ntx_grid c, ntx_grid a, ntx_grid b, float scale, int add) {
    for (int j = 0; j < c.cols; j += 4) {
        ntx__v sum[4] = {ntx__all(0), ntx__all(0), ntx__all(0), ntx__all(0)};
        NTX__ACROSS(a.cols) {
            NTX__UNROLLED(n, 4) {
                const float *column = b.at + ntx__min(j + n, c.cols - 1) * b.across;
                sum[n] = ntx__fma(NTX__AT(a.at), NTX__AT(column), sum[n]);
            }
        }
        NTX__UNROLLED(n, 4)
            if (j + n < c.cols)
                c.at[j + n] = scale * ntx__lane_sum(sum[n]) + (add ? c.at[j + n] : 0);
    }
}

static void ntx__fetching_matmul(ntx_grid c, ntx_grid a, ntx_grid b, float scale, int add,
                                 ntx__wanted *wanted) {
    const int is_rare = c.across != 1 || (b.across != 1 && b.down != 1) || a.cols < 1;
    if (is_rare) ntx__portable_matmul(c, a, b, scale, add);
    else if (c.rows == 1 && a.across == 1 && b.down == 1)
        ntx__row_times_columns(c, a, b, scale, add);
    else ntx__tiled_matmul(c, a, b, scale, add, wanted);
}

static void ntx__fast_matmul(ntx_grid c, ntx_grid a, ntx_grid b, float scale, int add) {
    ntx__wanted nothing;
    nothing.count = 0;
    ntx__fetching_matmul(c, a, b, scale, add, &nothing);
}

/* ---- The product's op, which knows what the ops after it will read ---- */

static void ntx__compute_fetching(ntx__product p, ntx__wanted *wanted) {
    if (p.c.rows > 0) ntx__fetching_matmul(p.c, p.a, p.b, 1, p.add, wanted);
}

static void ntx__fast_product_forward(const ntx_call *c) {
    ntx__wanted wanted;
    ntx__want_what_follows(&wanted, c->ntx__part, 0);
    ntx__compute_fetching(ntx__piece_of_y(c), &wanted);
}

static void ntx__fast_product_backward(const ntx_call *c) {
    const ntx_grid start_of_W = ntx__window(ntx__values(c->in[1]), 0, 0, NTX__DEPTH, NTX__PANEL);
    const int computes_both = c->ntx__part->count % 2;
    ntx__wanted wanted;
    wanted.count = 0;
    if (computes_both) ntx__want(&wanted, start_of_W);
    ntx__compute_fetching(ntx__piece_of_gradient(c, 1), &wanted);

    ntx__want_what_follows(&wanted, c->ntx__part, 1);
    ntx__compute_fetching(ntx__piece_of_gradient(c, 0), &wanted);
}

/* ---- Muon, which is nearly all products ----
   It needs no transposed copy, and takes its products from here and not from `linear`. */
static void ntx__fast_muon(float *W, float *m, float *g, float *work, int rows, int cols, double lr,
                           double weight_decay, double beta, ntx__linear_function *linear) {
    const int n = rows * cols;
    const int side = ntx__min(rows, cols);
    (void)linear;
    NTX__ACROSS(n) {
        const ntx__v mean = ntx__running_mean(NTX__AT(m), beta, NTX__AT(g));
        NTX__SET(m, mean);
        NTX__SET(g, ntx__running_mean(mean, beta, NTX__AT(g)));
    }
    ntx__fast_scale(g, (float)(1 / (sqrt(ntx__fast_sum_of_squares(g, n)) + 1e-7)), g, n);

    ntx_grid X = ntx_rows(g, rows, cols);
    ntx_grid next = ntx_rows(work, rows, cols);
    const ntx_grid A = ntx_rows(work + n, side, side);
    const ntx_grid B = ntx_rows(A.at + side * side, side, side);
    for (int round = 0; round < 5; round++) {
        if (rows <= cols) ntx_matmul(A, X, ntx_transpose(X), 1, 0);
        else ntx_matmul(A, ntx_transpose(X), X, 1, 0);
        ntx__fast_scale(B.at, -4.775F, A.at, side * side);
        ntx_matmul(B, A, A, 2.0315F, 1);
        for (int i = 0; i < side; i++) B.at[i * side + i] += 3.4445F;
        if (rows <= cols) ntx_matmul(next, B, X, 1, 0);
        else ntx_matmul(next, X, B, 1, 0);
        float *spent = X.at;
        X.at = next.at;
        next.at = spent;
    }
    ntx__descend(W, 1 - lr * weight_decay, lr * sqrt(fmax(1, (double)rows / cols)), X.at, n);
}

/* ==== [blocks] ===================================================================================
   Attention is matrix products too, once it takes a group of queries at a time:

       S = scale Q K^T          P = softmax of each row          Y = P V

   A group's products stop at the last key that it sees, which saves nearly half in a causal model.
   Of P it keeps two numbers for each query, and the backward pass computes the rest again. */

enum {
    NTX__GROUP_SIZE = 16, /* queries, or in the backward pass also keys */
    NTX__BLOCK = 64       /* queries and keys that the backward pass holds at once */
};

static int ntx__round_up(int n, int unit) {
    return (n + unit - 1) / unit * unit;
}

static ntx_grid ntx__strided(const float *at, int rows, int cols, int stride) {
    const ntx_grid g = {(float *)at, rows, cols, stride, 1};
    return g;
}

static float *ntx__carve(float **room, int count) {
    float *piece = *room;
    *room += ntx__round_up(count, NTX__LINE);
    return piece;
}

/* A copy in the scratch space, whose rows lie together and are padded to whole vectors */
static ntx_grid ntx__copy_rows(float **room, ntx_grid x) {
    const int down = ntx__round_up(x.cols, NTX__LANES);
    const ntx_grid copy = ntx__strided(ntx__carve(room, x.rows * down), x.rows, x.cols, down);
    ntx__pack_rows(copy.at, down, x);
    return copy;
}

/* A copy of the transpose, as strips */
static const float *ntx__copy_columns(float **room, ntx_grid x) {
    const int depth = ntx__round_up(x.cols, NTX__LANES);
    float *strips = ntx__carve(room, depth * ntx__round_up(x.rows, NTX__STRIP));
    ntx__pack_strips(strips, depth, ntx_transpose(x));
    return strips;
}

/* c = scale a b (+ c), where b is from ntx__copy_rows */
NTX__INLINE void ntx__times_rows(ntx_grid c, ntx_grid a, ntx_grid b, float scale, int add) {
    const ntx__strip s = {c, a, b.at, b.down, scale, add, NULL};
    ntx__run_strips(s, 1);
}

/* c = scale a x^T, for the first c.cols rows of an x that went to ntx__copy_columns. It writes
   whole vectors. */
NTX__INLINE void ntx__times_columns(ntx_grid c, ntx_grid a, const float *strips, float scale) {
    c.cols = ntx__round_up(c.cols, NTX__LANES);
    const ntx__strip s = {c, a, strips, NTX__STRIP, scale, 0, NULL};
    ntx__run_strips(s, ntx__round_up(a.cols, NTX__LANES));
}

static ntx_grid ntx__some_rows(ntx_grid x, int first, int rows) {
    return ntx__window(x, first, 0, rows, x.cols);
}

static ntx_grid ntx__key_rows(const ntx__head *h, const float *at) {
    return ntx__strided(at, h->keys.count, h->keys.key_size, h->keys.key_stride);
}

static ntx_grid ntx__value_rows(const ntx__head *h, const float *at) {
    return ntx__strided(at, h->keys.count, h->keys.value_size, h->keys.value_stride);
}

static ntx_grid ntx__query_rows(const ntx__head *h, const float *at) {
    return ntx__strided(at, h->queries, h->keys.key_size, h->query_stride);
}

static ntx_grid ntx__result_rows(const ntx__head *h, const float *at) {
    return ntx__strided(at, h->queries, h->keys.value_size, h->result_stride);
}

/* ---- What only some models do to a query's scores, for `count` keys from `first` on ---- */

/* The slopes of the cap go to `slope`, unless that is NULL. */
static void ntx__cap_scores(float *s, float *slope, float cap, int count) {
    NTX__ACROSS(count) {
        const ntx__point t = ntx__tanh_at(ntx__vdiv(NTX__AT(s), ntx__all(cap)));
        NTX__SET(s, ntx__vmul(ntx__all(cap), t.value));
        if (slope) NTX__SET(slope, t.slope);
    }
}

static void ntx__bias_scores(float *s, const ntx__head *h, int query, int first, int count) {
    if (h->scores) ntx__fast_axpy(s, 1, h->scores + query * h->scores_stride + first, count);
    if (h->by_distance) ntx__fast_axpy(s, 1, h->by_distance + first - h->position - query, count);
}

static void ntx__bias_scores_backward(const float *ds, const ntx__head *h, int query, int first,
                                      int count) {
    if (h->scores) ntx__fast_axpy(h->dscores + query * h->scores_stride + first, 1, ds, count);
    if (h->by_distance) ntx__fast_axpy(h->dby_distance + first - h->position - query, 1, ds, count);
}

/* ---- One query ---- */

static void ntx__fast_adjusted_scores(float *s, const float *q, const ntx__keys *a,
                                      ntx__adjustments with) {
    const ntx_grid Kt = {(float *)a->K, a->key_size, a->count, 1, a->key_stride};
    ntx__row_times_columns(ntx_rows(s, 1, a->count), ntx_rows((float *)q, 1, a->key_size), Kt,
                           a->scale, 0);
    if (with.cap > 0) ntx__cap_scores(s, NULL, with.cap, a->count);
    if (with.bias) ntx__fast_axpy(s, 1, with.bias, a->count);
}

/* A single query, as in sampling, cannot repay the copies. */
static void ntx__attend_one_query(const ntx__head *h) {
    const ntx__keys a = ntx__keys_for(h, 0);
    float *p = h->scratch + 2 * h->keys.count;
    ntx__fast_adjusted_scores(p, h->Q, &a, ntx__adjustments_for(h, 0));
    ntx__fast_softmax(p, p, a.count);
    NTX__ACROSS(a.value_size) {
        ntx__v sum = ntx__all(0);
        for (int j = 0; j < a.count; j++)
            sum = ntx__fma(ntx__all(p[j]), NTX__AT(a.V + j * a.value_stride), sum);
        NTX__SET(h->Y, sum);
    }
}

/* ---- A group's scores ---- */

/* Some queries, against the keys from first_key on that the last of them sees */
typedef struct ntx__group {
    const ntx__head *h;    /* that they belong to */
    const ntx__head *next; /* to prefetch, or NULL */
    int first;             /* query */
    int first_key;         /* likewise */
    ntx_grid P;            /* their scores and then their weights, padded to whole vectors */
} ntx__group;

/* How many of those keys query q of the group sees */
static int ntx__seen_by(const ntx__group *g, int q) {
    return ntx__min(g->P.cols, ntx__keys_seen(g->h, g->first + q) - g->first_key);
}

/* The slopes of a cap go to `slopes`, which is laid out as P, unless that is NULL. */
static void ntx__adjust_scores(const ntx__group *g, float *slopes) {
    const ntx__head *h = g->h;
    if (h->cap <= 0 && !h->scores && !h->by_distance) return;
    for (int q = 0; q < g->P.rows; q++) {
        float *s = g->P.at + q * g->P.down;
        if (h->cap > 0) ntx__cap_scores(s, ntx__offset(slopes, q * g->P.down), h->cap, g->P.cols);
        ntx__bias_scores(s, h, g->first + q, g->first_key, ntx__seen_by(g, q));
    }
}

/* Puts the keys that a query does not see, and the padding, far below the others. It clears the
   rows that the group lacks, so that the loops below can take them all. */
static void ntx__mask_scores(const ntx__group *g) {
    static const float lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const ntx_grid P = g->P;
    const ntx__v step = ntx__all((float)g->h->causal);
    for (int j = ntx__seen_by(g, 0) / NTX__LANES * NTX__LANES; j < P.cols; j += NTX__LANES) {
        const ntx__v lane = ntx__load(lanes);
        const ntx__v padding = ntx__all((float)(P.cols - j));
        const ntx__v key = ntx__if_less(lane, padding, lane, ntx__all(-NTX__FAR_BELOW));
        ntx__v unseen = ntx__all((float)(ntx__seen_by(g, 0) - j));
        for (int q = 0; q < P.rows; q++) {
            float *s = P.at + q * P.down + j;
            ntx__put(s, ntx__if_less(key, unseen, ntx__load(s), ntx__all(NTX__FAR_BELOW)));
            unseen = ntx__vadd(unseen, step);
        }
    }
    for (int q = P.rows; q < NTX__GROUP_SIZE; q++)
        NTX__ACROSS(P.cols) ntx__put(P.at + q * P.down + i, ntx__all(0));
}

/* Multiplies x, which is laid out as P, by dropout's factors. */
static void ntx__drop(const ntx__group *g, float *x) {
    const ntx__head *h = g->h;
    for (int q = 0; q < g->P.rows; q++) {
        const uint64_t key = ntx__query_key(h, g->first + q);
        const int seen = ntx__seen_by(g, q);
        for (int j = 0; j < seen; j++)
            x[q * g->P.down + j] *= ntx__keep_factor(key, g->first_key + j, h->dropout);
    }
}

/* Asks for one row of each of the next head's matrices. Heads of less than a cache line have come
   with their neighbours. */
NTX__INLINE void ntx__fetch_next_head(const ntx__head *next, int row) {
    if (!next || row >= ntx__min(next->queries, next->keys.count)) return;
    for (int i = NTX__LINE - 1; i < next->keys.key_size; i += NTX__LINE) {
        NTX__PREFETCH_FAR(next->Q + row * next->query_stride + i);
        NTX__PREFETCH_FAR(next->keys.K + row * next->keys.key_stride + i);
    }
    for (int i = NTX__LINE - 1; i < next->keys.value_size; i += NTX__LINE) {
        NTX__PREFETCH_FAR(next->keys.V + row * next->keys.value_stride + i);
        NTX__PREFETCH_FAR(next->Y + row * next->result_stride + i);
    }
}

/* ---- Forward ---- */

/* Turns the scores of the queries from q on, one for each lane, into e^(s - top), and saves each
   one's top and 1 / sum. */
static void ntx__exponentiate(const ntx__group *g, int q) {
    const ntx_grid P = ntx__some_rows(g->P, q, NTX__LANES);
    ntx__v rows[NTX__LANES];
    float top[NTX__LANES];
    float inverse[NTX__LANES];

    NTX__UNROLLED(n, NTX__LANES) rows[n] = ntx__all(NTX__FAR_BELOW);
    for (int j = 0; j < P.cols; j += NTX__LANES)
        NTX__UNROLLED(n, NTX__LANES) rows[n] = ntx__vmax(rows[n], ntx__load(P.at + n * P.down + j));
    ntx__put(top, ntx__reduce_square(rows, 1));

    ntx__v sums[NTX__LANES];
    for (int n = 0; n < NTX__LANES; n++) {
        float *s = P.at + n * P.down;
        ntx__v sum = ntx__all(0);
        for (int j = 0; j < P.cols; j += NTX__LANES) {
            const ntx__v e = ntx__vexp(ntx__vsub(ntx__load(s + j), ntx__all(top[n])));
            ntx__put(s + j, e);
            sum = ntx__vadd(sum, e);
        }
        sums[n] = sum;
        ntx__fetch_next_head(g->next, g->first + q + n);
    }
    ntx__put(inverse, ntx__vdiv(ntx__all(1), ntx__reduce_square(sums, 0)));

    for (int n = 0; n < P.rows; n++) {
        float *saved = g->h->saved + (g->first + q + n) * g->h->saved_stride;
        saved[0] = top[n];
        saved[1] = inverse[n];
    }
}

/* `room` has space for the group's scores, and for its result. */
static void ntx__attend_group(const ntx__head *h, const ntx__head *next, int first, const float *Kt,
                              ntx_grid V, float *room) {
    const int rows = ntx__min(NTX__GROUP_SIZE, h->queries - first);
    const int seen = ntx__keys_seen(h, first + rows - 1);
    const int down = ntx__round_up(seen, 2 * NTX__LINE) + NTX__LINE; /* odd lines, for the cache */
    const ntx__group g = {
        h, next, first, 0,
        ntx__strided(ntx__carve(&room, NTX__GROUP_SIZE * down), rows, seen, down)};
    const ntx_grid Q = ntx__some_rows(ntx__query_rows(h, h->Q), first, rows);

    ntx__times_columns(g.P, Q, Kt, h->keys.scale);
    ntx__adjust_scores(&g, NULL);
    ntx__mask_scores(&g);
    for (int q = 0; q < rows; q += NTX__LANES) ntx__exponentiate(&g, q);
    if (h->dropout > 0) ntx__drop(&g, g.P.at);

    ntx__times_rows(ntx_rows(room, rows, V.down), g.P, V, 1, 0);
    for (int q = 0; q < rows; q++) {
        const ntx__v inverse = ntx__all(h->saved[(first + q) * h->saved_stride + 1]);
        float *y = h->Y + (first + q) * h->result_stride;
        NTX__ACROSS(V.cols) NTX__SET(y, ntx__vmul(inverse, ntx__load(room + q * V.down + i)));
    }
}

static void ntx__fast_attend_head(const ntx__head *h, const ntx__head *next) {
    if (h->queries == 1 && h->position > 0) {
        ntx__attend_one_query(h);
        return;
    }
    float *room = h->scratch;
    const float *Kt = ntx__copy_columns(&room, ntx__key_rows(h, h->keys.K));
    const ntx_grid V = ntx__copy_rows(&room, ntx__value_rows(h, h->keys.V));
    for (int group = h->part; group * NTX__GROUP_SIZE < h->queries; group += h->parts)
        ntx__attend_group(h, next, group * NTX__GROUP_SIZE, Kt, V, room);
}

/* ---- Backward ----
   For each block of keys, it goes through the blocks of queries that see them:

       dP = dY V^T      dS = P * (dP - y . dy)      dQ += scale dS K
       dV += P^T dY                                 dK += scale dS^T Q

   Each part owns some blocks' dQ and some blocks' dK and dV, and works wherever it owns either. So
   every sum keeps its order, however many parts there are. */

typedef struct ntx__blocks {
    const ntx__head *h;    /* whose scratch space holds all of this */
    const ntx__head *next; /* to prefetch, or NULL */
    int parts;             /* that share the head */
    ntx_grid Q;            /* [queries, key_size], a copy */
    ntx_grid dY;           /* [queries, value_size], likewise */
    float *y_dot_dy;       /* [queries], which equals p . dp */
    int first_key;         /* of the block */
    ntx_grid K;            /* [keys in it, key_size], a copy */
    const float *Kt;       /* its transpose, as strips */
    const float *Vt;       /* the same for the values */
    float *P;              /* [NTX__BLOCK, NTX__BLOCK], scores and then weights, after dropout */
    float *dS;             /* the same, for the gradients of weights and then of scores */
    float *slopes;         /* [NTX__GROUP_SIZE, NTX__BLOCK], of a cap */
} ntx__blocks;

static int ntx__owns(const ntx__blocks *b, int first) {
    return first / NTX__BLOCK % b->parts == b->h->part;
}

/* How many of the block's keys a query sees */
static int ntx__seen_in_block(const ntx__blocks *b, int query) {
    return ntx__max(0, ntx__min(b->K.rows, ntx__keys_seen(b->h, query) - b->first_key));
}

/* Turns the scores into weights, and the weights' gradients in dS into those of the scores. */
static void ntx__softmax_group_backward(const ntx__group *g, float *dS, const float *y_dot_dy) {
    const ntx__head *h = g->h;
    const ntx_grid P = g->P;
    for (int q = 0; q < P.rows; q++) {
        const float *saved = h->saved + (g->first + q) * h->saved_stride;
        const ntx__v top = ntx__all(saved[0]);
        const ntx__v inverse = ntx__all(saved[1]);
        const ntx__v mean = ntx__all(y_dot_dy[q]);
        float *p = P.at + q * NTX__BLOCK;
        float *ds = dS + q * NTX__BLOCK;
        for (int j = 0; j < P.cols; j += NTX__LANES) {
            const ntx__v weight = ntx__vmul(inverse, ntx__vexp(ntx__vsub(ntx__load(p + j), top)));
            ntx__put(p + j, weight);
            ntx__put(ds + j, ntx__vmul(weight, ntx__vsub(ntx__load(ds + j), mean)));
        }
        if (g->first_key == 0) ntx__fetch_next_head(g->next, g->first + q);
    }
}

/* Fills in the rows of P and dS for the group of queries from `first`, and adds to its dQ. */
static void ntx__query_group_backward(const ntx__blocks *b, int first) {
    const ntx__head *h = b->h;
    const int rows = ntx__min(NTX__GROUP_SIZE, h->queries - first);
    const int seen = ntx__seen_in_block(b, first + rows - 1);
    const int at = first % NTX__BLOCK * NTX__BLOCK;
    const ntx__group g = {h, b->next, first, b->first_key,
                          ntx__strided(b->P + at, rows, seen, NTX__BLOCK)};
    const ntx_grid dS = ntx__strided(b->dS + at, rows, seen, NTX__BLOCK);

    ntx__times_columns(g.P, ntx__some_rows(b->Q, first, rows), b->Kt, h->keys.scale);
    ntx__times_columns(dS, ntx__some_rows(b->dY, first, rows), b->Vt, 1);
    ntx__adjust_scores(&g, b->slopes);
    ntx__mask_scores(&g);
    if (h->dropout > 0) ntx__drop(&g, dS.at);
    ntx__softmax_group_backward(&g, dS.at, b->y_dot_dy + first);
    if (h->dropout > 0) ntx__drop(&g, g.P.at);

    const int owns_queries = ntx__owns(b, first);
    if (owns_queries && (h->scores || h->by_distance))
        for (int q = 0; q < rows; q++)
            ntx__bias_scores_backward(dS.at + q * dS.down, h, first + q, b->first_key,
                                      ntx__seen_by(&g, q));
    if (h->cap > 0)
        for (int q = 0; q < rows; q++)
            ntx__fast_multiply(dS.at + q * dS.down, dS.at + q * dS.down, b->slopes + q * dS.down,
                               seen);
    if (!owns_queries) return;
    const ntx_grid dQ = ntx__some_rows(ntx__query_rows(h, h->dQ), first, rows);
    ntx__times_rows(dQ, dS, b->K, h->keys.scale, 1);
}

/* Adds to dK and dV of the block's group of keys from `key`, for the queries from `first` that see
   them. A backward pass starts at position 0, so a causal key is first seen by the query of
   its own number. */
static void ntx__key_group_backward(const ntx__blocks *b, int key, int first) {
    const ntx__head *h = b->h;
    const int end = ntx__min(first + NTX__BLOCK, h->queries);
    const int keys = ntx__min(NTX__GROUP_SIZE, ntx__seen_in_block(b, end - 1) - key);
    const int from = h->causal ? ntx__max(first, b->first_key + key) : first;
    const int at = (from - first) * NTX__BLOCK + key;
    const ntx_grid Pt = ntx_transpose(ntx__strided(b->P + at, end - from, keys, NTX__BLOCK));
    const ntx_grid dSt = ntx_transpose(ntx__strided(b->dS + at, end - from, keys, NTX__BLOCK));
    const ntx_grid dV = ntx__some_rows(ntx__value_rows(h, h->dV), b->first_key + key, keys);
    const ntx_grid dK = ntx__some_rows(ntx__key_rows(h, h->dK), b->first_key + key, keys);
    ntx__times_rows(dV, Pt, ntx__some_rows(b->dY, from, end - from), 1, 1);
    ntx__times_rows(dK, dSt, ntx__some_rows(b->Q, from, end - from), h->keys.scale, 1);
}

static void ntx__key_block_backward(ntx__blocks *b, float *room) {
    const ntx__head *h = b->h;
    const ntx_grid V = ntx__some_rows(ntx__value_rows(h, h->keys.V), b->first_key, NTX__BLOCK);
    const ntx_grid K = ntx__some_rows(ntx__key_rows(h, h->keys.K), b->first_key, NTX__BLOCK);
    b->K = ntx__copy_rows(&room, K);
    b->Kt = ntx__copy_columns(&room, K);
    b->Vt = ntx__copy_columns(&room, V);

    const int owns_keys = ntx__owns(b, b->first_key);
    for (int first = h->causal ? b->first_key : 0; first < h->queries; first += NTX__BLOCK) {
        if (!owns_keys && !ntx__owns(b, first)) continue;
        const int end = ntx__min(first + NTX__BLOCK, h->queries);
        for (int query = first; query < end; query += NTX__GROUP_SIZE)
            ntx__query_group_backward(b, query);
        if (!owns_keys) continue;
        for (int key = 0; key < ntx__seen_in_block(b, end - 1); key += NTX__GROUP_SIZE)
            ntx__key_group_backward(b, key, first);
    }
}

static void ntx__fast_attend_head_backward(const ntx__head *h, const ntx__head *next) {
    ntx__blocks b;
    b.h = h;
    b.next = next;
    b.parts = h->by_distance ? 1 : h->parts; /* all blocks add to that bias's gradient */
    if (h->part >= b.parts) return;

    float *room = h->scratch;
    const int rows = ntx__min(NTX__BLOCK, ntx__round_up(h->queries, NTX__GROUP_SIZE));
    b.P = ntx__carve(&room, rows * NTX__BLOCK);
    b.dS = ntx__carve(&room, rows * NTX__BLOCK);
    b.slopes = ntx__carve(&room, NTX__GROUP_SIZE * NTX__BLOCK);
    b.Q = ntx__copy_rows(&room, ntx__query_rows(h, h->Q));
    b.dY = ntx__copy_rows(&room, ntx__result_rows(h, h->dY));
    b.y_dot_dy = ntx__carve(&room, h->queries);
    for (int q = 0; q < h->queries; q++)
        b.y_dot_dy[q] =
            ntx__fast_dot(h->Y + q * h->result_stride, b.dY.at + q * b.dY.down, b.dY.cols);

    for (b.first_key = 0; b.first_key < h->keys.count; b.first_key += NTX__BLOCK)
        ntx__key_block_backward(&b, room);
}

/* ---- The op ---- */

/* The numbers that a head needs as scratch space: padded copies of two of its matrices, and scores.
   Those are 16 whole rows on the way forward, or on the way back two blocks of 64 columns, with a
   block's keys and values. */
static int ntx__head_scratch(int context, int key_size, int value_size) {
    const double both = (ceil(key_size / 16.0) + ceil(value_size / 16.0)) * 16;
    const double block = fmin(64, ceil(context / 16.0) * 16);
    const double forward = (context + 64.0) * (both + 16) + 16 * both;
    const double backward = context * (both + 1) + (2 * block + 16) * 64 + (block + 64) * both;
    return (int)fmin(INT_MAX, fmax(forward, backward) + 64);
}

/* Runs each of a call's heads, and shows it the next one. */
static void ntx__each_head(const ntx_call *c,
                           void (*run)(const ntx__head *h, const ntx__head *next)) {
    const ntx__heads heads = ntx__heads_of(c);
    if (heads.first == heads.end) return;
    ntx__head h = ntx__nth_head(c, &heads, heads.first);
    for (int n = heads.first + 1; n < heads.end; n++) {
        const ntx__head next = ntx__nth_head(c, &heads, n);
        run(&h, &next);
        h = next;
    }
    run(&h, NULL);
}

static void ntx__fast_attention_forward(const ntx_call *c) {
    ntx__each_head(c, ntx__fast_attend_head);
}

static void ntx__fast_attention_backward(const ntx_call *c) {
    ntx__each_head(c, ntx__fast_attend_head_backward);
}

/* ==== [fusions] ==================================================================================
   A fusion is the twin of a run of ops. It is found on the tape, whoever recorded it, and never
   stores the tensors in between. So those must have no other reader, and no name. */

/* ---- y = f(x * x_scale) * (up * up_scale), where both scales or neither may be NULL ----
   It is the only reader of x and up, so it writes their gradients and does not add to them. */

typedef struct ntx__gate {
    int f;                 /* the activation */
    const float *x;        /* [n] */
    const float *up;       /* likewise */
    const float *x_scale;  /* likewise */
    const float *up_scale; /* likewise */
} ntx__gate;

static void ntx__fused_gate(float *y, ntx__gate g, int n) {
    NTX__ACROSS(n) {
        const ntx__v x = g.x_scale ? ntx__vmul(NTX__AT(g.x), NTX__AT(g.x_scale)) : NTX__AT(g.x);
        const ntx__v up = g.x_scale ? ntx__vmul(NTX__AT(g.up), NTX__AT(g.up_scale)) : NTX__AT(g.up);
        NTX__SET(y, ntx__vmul(ntx__activation_at(g.f, x).value, up));
    }
}

static void ntx__fused_gate_backward(float *dx, float *dup, const float *dy, ntx__gate g, int n) {
    NTX__ACROSS(n) {
        const ntx__point point = ntx__activation_at(g.f, NTX__AT(g.x));
        NTX__SET(dx, ntx__vmul(ntx__vmul(point.slope, NTX__AT(g.up)), NTX__AT(dy)));
        NTX__SET(dup, ntx__vmul(point.value, NTX__AT(dy)));
    }
}

static void ntx__fused_scaled_gate_backward(float *dx, float *dup, float *dx_scale,
                                            float *dup_scale, const float *dy, ntx__gate g, int n) {
    NTX__ACROSS(n) {
        const ntx__point point =
            ntx__activation_at(g.f, ntx__vmul(NTX__AT(g.x), NTX__AT(g.x_scale)));
        const ntx__v up = ntx__vmul(NTX__AT(g.up), NTX__AT(g.up_scale));
        const ntx__v to_x = ntx__vmul(ntx__vmul(point.slope, up), NTX__AT(dy));
        const ntx__v to_up = ntx__vmul(point.value, NTX__AT(dy));
        NTX__SET(dx, ntx__vmul(to_x, NTX__AT(g.x_scale)));
        NTX__ADD(dx_scale, to_x, NTX__AT(g.x));
        NTX__SET(dup, ntx__vmul(to_up, NTX__AT(g.up_scale)));
        NTX__ADD(dup_scale, to_up, NTX__AT(g.up));
    }
}

static ntx__gate ntx__gate_at(const ntx_call *c, int row) {
    const ntx__gate g = {(int)c->number[0], ntx__row(c->in[0], row), ntx__row(c->in[1], row),
                         c->in[2].value, c->in[3].value};
    return g;
}

static void ntx__gate_op_forward(const ntx_call *c) {
    const ntx_view x_scale = c->in[2];
    const ntx_view y = c->out;
    if (!x_scale.value) ntx__fused_gate(y.value, ntx__gate_at(c, 0), ntx__count(y));
    else
        for (int i = 0; i < y.rows; i++)
            ntx__fused_gate(ntx__row(y, i), ntx__gate_at(c, i), y.cols);
}

static void ntx__gate_op_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view up = c->in[1];
    const ntx_view x_scale = c->in[2];
    const ntx_view up_scale = c->in[3];
    const ntx_view y = c->out;
    if (!x_scale.value) {
        ntx__fused_gate_backward(x.grad, up.grad, y.grad, ntx__gate_at(c, 0), ntx__count(y));
        return;
    }
    for (int i = 0; i < y.rows; i++)
        ntx__fused_scaled_gate_backward(ntx__grad_row(x, i), ntx__grad_row(up, i), x_scale.grad,
                                        up_scale.grad, ntx__grad_row(y, i), ntx__gate_at(c, i),
                                        y.cols);
}

/* ---- y = x + RMSNorm(f), as in Peri-LN ---- */

static float ntx__fused_norm_add(float *y, const float *x, const float *f, const float *g, int n,
                                 double eps) {
    const float r = ntx__inverse_root(ntx__fast_dot(f, f, n), n, eps);
    NTX__ACROSS(n)
        NTX__SET(y, ntx__fma(ntx__vmul(NTX__AT(g), NTX__AT(f)), ntx__all(r), NTX__AT(x)));
    return r;
}

static void ntx__norm_add_forward(const ntx_call *c) {
    const ntx_view f = c->in[0];
    const ntx_view g = c->in[1];
    const ntx_view x = c->in[2];
    const ntx_view y = c->out;
    const double eps = c->number[0];
    for (int i = 0; i < y.rows; i++)
        c->saved[i] = ntx__fused_norm_add(ntx__row(y, i), ntx__row(x, i), ntx__row(f, i), g.value,
                                          y.cols, eps);
}

static void ntx__norm_add_backward(const ntx_call *c) {
    const ntx_view x = c->in[2];
    const ntx_view y = c->out;
    ntx__fast_axpy(x.grad, 1, y.grad, ntx__count(y));
    ntx__fast_rms_op_backward(c);
}

/* ---- y = U(LERP(h, U(f), t)), as in nGPT. r gets the factors of the two norms. ---- */

static void ntx__fused_sphere_step(float *y, float *r, const float *h, const float *f,
                                   const float *t, int n) {
    r[0] = ntx__inverse_length(f, n);
    const ntx__v f_r = ntx__all(r[0]);
    NTX__ACROSS(n) {
        const ntx__v target = ntx__vmul(NTX__AT(f), f_r);
        NTX__SET(y, ntx__fma(NTX__AT(t), ntx__vsub(target, NTX__AT(h)), NTX__AT(h)));
    }
    r[1] = ntx__fast_unit(y, y, n);
}

/* d_target is working space, [n]. */
static void ntx__fused_sphere_step_backward(float *dh, float *df, float *dt, float *d_target,
                                            const float *dy, const float *y, const float *r,
                                            const float *h, const float *f, const float *t, int n) {
    const ntx__v f_r = ntx__all(r[0]);
    const ntx__v y_r = ntx__all(r[1]);
    const ntx__v along_y = ntx__all(-ntx__fast_dot(dy, y, n));
    ntx__v along_target = ntx__all(0);
    NTX__ACROSS(n) {
        const ntx__v d_lerp = ntx__vmul(y_r, ntx__fma(along_y, NTX__AT(y), NTX__AT(dy)));
        const ntx__v target = ntx__vmul(NTX__AT(f), f_r);
        const ntx__v d = ntx__vmul(NTX__AT(t), d_lerp);
        NTX__ADD(dh, ntx__vsub(ntx__all(1), NTX__AT(t)), d_lerp);
        NTX__ADD(dt, ntx__vsub(target, NTX__AT(h)), d_lerp);
        NTX__SET(d_target, d);
        along_target = ntx__fma(d, target, along_target);
    }
    const ntx__v along_f = ntx__all(-ntx__lane_sum(along_target) * r[0]);
    NTX__ACROSS(n) NTX__ADD(df, f_r, ntx__fma(along_f, NTX__AT(f), NTX__AT(d_target)));
}

static void ntx__sphere_step_forward(const ntx_call *c) {
    const ntx_view h = c->in[0];
    const ntx_view f = c->in[1];
    const ntx_view t = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__fused_sphere_step(ntx__row(y, i), c->saved + 2 * i, ntx__row(h, i), ntx__row(f, i),
                               t.value, y.cols);
}

static void ntx__sphere_step_backward(const ntx_call *c) {
    const ntx_view h = c->in[0];
    const ntx_view f = c->in[1];
    const ntx_view t = c->in[2];
    const ntx_view y = c->out;
    for (int i = 0; i < y.rows; i++)
        ntx__fused_sphere_step_backward(
            ntx__grad_row(h, i), ntx__grad_row(f, i), t.grad, c->scratch, ntx__grad_row(y, i),
            ntx__row(y, i), c->saved + 2 * i, ntx__row(h, i), ntx__row(f, i), t.value, y.cols);
}

/* ---- y = s * U(x) in each of a row's heads, as on nGPT's q and k. r gets the factors. ---- */

static void ntx__fused_scaled_units(float *y, float *r, const float *x, const float *s, int heads,
                                    int size) {
    for (int head = 0; head < heads; head++) r[head] = ntx__inverse_length(x + head * size, size);
    for (int head = 0; head < heads; head++) {
        const int at = head * size;
        const ntx__v factor = ntx__all(r[head]);
        NTX__ACROSS(size)
            NTX__SET(y + at, ntx__vmul(ntx__vmul(NTX__AT(x + at), factor), NTX__AT(s + at)));
    }
}

static void ntx__fused_scaled_units_backward(float *dx, float *ds, const float *dy, const float *r,
                                             const float *x, const float *s, int heads, int size) {
    for (int head = 0; head < heads; head++) {
        const int at = head * size;
        const float u_dot_y = ntx__triple_dot(s + at, dy + at, x + at, size) * r[head];
        const ntx__v along = ntx__all(-u_dot_y);
        const ntx__v factor = ntx__all(r[head]);
        NTX__ACROSS(size) {
            const ntx__v unit = ntx__vmul(NTX__AT(x + at), factor);
            const ntx__v u = ntx__vmul(NTX__AT(s + at), NTX__AT(dy + at));
            NTX__ADD(dx + at, factor, ntx__fma(along, unit, u));
            NTX__ADD(ds + at, unit, NTX__AT(dy + at));
        }
    }
}

/* x has a row for each head, and y one for each token. */
static void ntx__scaled_units_forward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view s = c->in[1];
    const ntx_view y = c->out;
    const int heads = y.cols / x.cols;
    for (int i = 0; i < y.rows; i++)
        ntx__fused_scaled_units(ntx__row(y, i), c->saved + i * heads, ntx__row(x, i * heads),
                                s.value, heads, x.cols);
}

static void ntx__scaled_units_backward(const ntx_call *c) {
    const ntx_view x = c->in[0];
    const ntx_view s = c->in[1];
    const ntx_view y = c->out;
    const int heads = y.cols / x.cols;
    for (int i = 0; i < y.rows; i++)
        ntx__fused_scaled_units_backward(ntx__grad_row(x, i * heads), s.grad, ntx__grad_row(y, i),
                                         c->saved + i * heads, ntx__row(x, i * heads), s.value,
                                         heads, x.cols);
}

/* ---- Finding them ---- */

/* Whether x is the result of this op, and can vanish into its one reader */
static int ntx__is_inner(ntx_tensor x, const ntx_op *op) {
    return x->op == op && x->over != NTX__FIXED && x->readers == 1 && !x->named;
}

static int ntx__has_one_reader(ntx_tensor x) {
    return x->home->over != NTX__FIXED && x->home->readers == 1;
}

/* Whether x is an inner node that multiplies such a tensor by a vector as wide as itself */
static int ntx__is_scaled(ntx_tensor x) {
    if (!ntx__is_inner(x, &ntx__mul_op.op) || !ntx__has_one_reader(x->args.in[0])) return 0;
    return ntx__is_one_row(x->args.in[1]) && x->args.in[1]->cols == x->cols;
}

static void ntx__become(ntx_tensor x, const ntx__op *op, ntx_args args) {
    x->known = op;
    x->op = op ? &op->op : NULL;
    x->args = args;
}

/* Takes an inner node off the tape, and returns what it read. */
static ntx_args ntx__absorb(ntx_tensor x) {
    const ntx_args args = x->args;
    const ntx_args none = {{NULL}};
    ntx__become(x, NULL, none);
    return args;
}

static void ntx__fuse_gate(ntx_tensor y, ntx_tensor activated, ntx_tensor up) {
    static const ntx__op op = {
        {"gate", ntx__gate_op_forward, ntx__gate_op_backward}, NTX__BY_ROWS, 1 | 2 | 4 | 8, 0, 1};
    if (y->known != &ntx__mul_op || !ntx__same_shape(activated, up)) return;
    if (!ntx__is_inner(activated, &ntx__activation_op.op) ||
        (int)activated->args.number[0] >= NTX__EXP)
        return;
    if (!ntx__has_one_reader(activated->args.in[0]) || !ntx__has_one_reader(up)) return;
    ntx_args args = ntx__absorb(activated);
    args.in[1] = up;
    if (ntx__is_scaled(args.in[0]) && ntx__is_scaled(up)) {
        const ntx_args scaled_x = ntx__absorb(args.in[0]);
        const ntx_args scaled_up = ntx__absorb(up);
        args.in[0] = scaled_x.in[0];
        args.in[1] = scaled_up.in[0];
        args.in[2] = scaled_x.in[1];
        args.in[3] = scaled_up.in[1];
    }
    ntx__become(y, &op, args);
}

static void ntx__fuse_norm_add(ntx_tensor y, ntx_tensor normed, ntx_tensor x) {
    static const ntx__op op = {
        {"rms, add", ntx__norm_add_forward, ntx__norm_add_backward}, NTX__BY_ROWS, 1 | 2};
    if (y->known != &ntx__add_op || !ntx__same_shape(normed, x)) return;
    if (!ntx__is_inner(normed, &ntx__rms_op)) return;
    ntx_args args = ntx__absorb(normed);
    args.in[2] = x;
    ntx__become(y, &op, args);
}

static void ntx__fuse_sphere_step(ntx_tensor y, ntx_tensor lerp) {
    static const ntx__op op = {
        {"unit, lerp, unit", ntx__sphere_step_forward, ntx__sphere_step_backward},
        NTX__BY_ROWS,
        NTX__ALL};
    if (y->known != &ntx__unit_op || !ntx__is_inner(lerp, &ntx__lerp_op.op)) return;
    if (!ntx__is_inner(lerp->args.in[1], &ntx__unit_op.op)) return;
    ntx_args args = ntx__absorb(lerp);
    args.in[1] = ntx__absorb(args.in[1]).in[0];
    args.saved = 2;
    args.scratch = y->cols;
    ntx__become(y, &op, args);
}

static void ntx__fuse_scaled_units(ntx_tensor y, ntx_tensor joined, ntx_tensor s) {
    static const ntx__op op = {
        {"unit, mul", ntx__scaled_units_forward, ntx__scaled_units_backward}, NTX__BY_ROWS, 1 | 2};
    if (y->known != &ntx__mul_op || !ntx__is_one_row(s) || s->cols != y->cols) return;
    ntx_tensor units = joined->home;
    if (!ntx__is_inner(units, &ntx__unit_op.op) || y->cols % units->cols) return;
    ntx_args args = ntx__absorb(units);
    args.in[1] = s;
    args.saved = y->cols / units->cols;
    ntx__become(y, &op, args);
}

static void ntx__fuse(ntx_tensor y) {
    ntx_tensor first = y->args.in[0];
    ntx_tensor second = y->args.in[1];
    if (!y->known || y->over == NTX__FIXED || !first) return;
    ntx__fuse_sphere_step(y, first);
    if (!second) return;
    ntx__fuse_gate(y, first, second);
    ntx__fuse_gate(y, second, first);
    ntx__fuse_norm_add(y, second, first);
    ntx__fuse_norm_add(y, first, second);
    ntx__fuse_scaled_units(y, first, second);
}

/* ==== [twins] ====================================================================================
   The twins of whole ops, and then those of the loops in ntx__plain. To run plain code in a fast
   build, delete its row from the first list, or put its name in the second. */

static const struct ntx__twin_op {
    const ntx_op *plain; /* on the tape */
    ntx_op fast;         /* that takes its place */
} ntx__twin_ops[] = {
    {&ntx__rms_op, {"rms", ntx__fast_rms_op_forward, ntx__fast_rms_op_backward}},
    {&ntx__layer_op, {"layer", ntx__fast_layer_op_forward, ntx__fast_layer_op_backward}},
    {&ntx__prms_op, {"prms", ntx__fast_prms_op_forward, ntx__fast_prms_op_backward}},
    {&ntx__dyt_op, {"dyt", ntx__fast_squash_forward, ntx__fast_squash_backward}},
    {&ntx__derf_op, {"derf", ntx__fast_squash_forward, ntx__fast_squash_backward}},
    {&ntx__batch_op, {"batch", ntx__fast_batch_op_forward, ntx__fast_batch_op_backward}},
    {&ntx__power_op, {"power", ntx__power_op_forward, ntx__fast_power_op_backward}},
    {&ntx__product_op.op, {"product", ntx__fast_product_forward, ntx__fast_product_backward}},
    {&ntx__attention_op.op,
     {"attention", ntx__fast_attention_forward, ntx__fast_attention_backward}},
};

static void ntx__speed_up(ntx_tensor x) {
    ntx__fuse(x);
    for (int i = 0; i < NTX__COUNT(ntx__twin_ops); i++)
        if (x->op == ntx__twin_ops[i].plain) x->op = &ntx__twin_ops[i].fast;

    if (x->known != &ntx__attention_op) return;
    const ntx_config *c = &x->model->config;
    const int key_size = x->args.in[NTX__Q] ? x->args.in[NTX__Q]->cols / c->heads : 0;
    x->args.scratch = ntx__head_scratch(c->context, key_size, x->cols / c->heads);
}

/* clang-format off */
static const ntx__kernel_table ntx__twins = {
    NTX__SIMD,

    ntx__fast_unit, ntx__fast_unit_backward,
    ntx__fast_matmul,
    ntx__fast_embedding, ntx__fast_embedding_backward,
    ntx__fast_multiply, ntx__fast_multiply_backward,
    ntx__fast_lerp, ntx__fast_lerp_backward,
    ntx__fast_activate, ntx__fast_activate_backward,
    ntx__fast_rope, ntx__fast_rope_backward,
    ntx__fast_softmax, ntx__fast_softmax_backward,
    ntx__fast_adjusted_scores,
    ntx__fast_cross_entropy, ntx__fast_cross_entropy_backward,

    ntx__fast_adamw_update, ntx__fast_sum_of_squares,
    ntx__fast_unit_rows, ntx__fast_unit_columns,
    ntx__fast_adafactor_direction, ntx__fast_adafactor_step,
    ntx__fast_muon,

    ntx__fast_add, ntx__fast_scale, ntx__fast_shift, ntx__fast_axpy, ntx__fast_sum, ntx__fast_dot,

    ntx__speed_up,
    ntx__fused_adamw,
};

/* clang-format on */

#if defined(NTX__ASKS_PROCESSOR) && defined(__clang__)
#pragma clang attribute pop
#elif defined(NTX__ASKS_PROCESSOR)
#pragma GCC pop_options
#endif
#endif /* NTX__SIMD */

static const ntx__kernel_table *ntx__kernels(void) {
#ifdef NTX__SIMD
    if (ntx__has_vectors()) return &ntx__twins;
#endif
    return &ntx__plain;
}

#pragma pop_macro("C")
#pragma pop_macro("R")

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
/* NOLINTEND(performance-type-promotion-in-math-fn) */
#endif /* NORMTX_IMPLEMENTATION */
