/* Written by tfuse compile, for x86_64 Linux with avx2. Link model.o and libtfuse_static.a. */
#ifndef TFUSE_MODEL_model_H
#define TFUSE_MODEL_model_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef TFUSE_EMBED_H
#define TFUSE_EMBED_H

typedef enum tfuse_status {
    TFUSE_OK = 0,
    TFUSE_INVALID_ARGUMENT = 1, /* A null or misaligned pointer, arrays that overlap, or an impossible size. */
    TFUSE_SHORT_WORKSPACE = 2,
    TFUSE_SHORT_OUTPUT = 3, /* Each output's count says how much room it needs. */
    TFUSE_UNSUPPORTED_CPU = 4,
    TFUSE_INVALID_INPUT = 5, /* The model refuses these values or sizes, as it would in TensorFlow. */
    TFUSE_OUT_OF_MEMORY = 6,
    TFUSE_UNSUPPORTED = 7, /* This runtime is older than the object, or has no answer for these values. */
    TFUSE_INTERNAL = 8     /* A bug in tfuse. */
} tfuse_status;

/* All zeros, like a null pointer to it, gives the defaults. */
typedef struct tfuse_options {
    void *workspace; /* For one call at a time, at any alignment. If it is null, the runtime uses its own. */
    size_t workspace_bytes;
    size_t threads; /* The most to use, with the caller's. 0 means one for each processor. */
} tfuse_options;

/* Any bytes, with no terminator. Those of an output last until the thread's next call that returns strings. */
typedef struct tfuse_string {
    const char *data;
    size_t size;
} tfuse_string;

typedef uint16_t tfuse_float16;
typedef uint16_t tfuse_bfloat16;
typedef struct tfuse_complex64 { float re, im; } tfuse_complex64;
typedef struct tfuse_complex128 { double re, im; } tfuse_complex128;

/* A count or a size that the data decides. */
#define TFUSE_UNKNOWN_SIZE ((size_t)-1)

/* Why this thread's latest failure happened. The text lasts until its next. */
const char *tfuse_last_error(void);

#endif

/* The sizes of a call, and its arrays in row-major order. */
typedef struct model_inputs {
    size_t batch;
    size_t dim1;
    const float *limit; /* "limit": float32[] */
    const tfuse_string *words; /* "words": string[batch, dim1] */
} model_inputs;

/* Give each its data, with a capacity in elements. A call sets the count and the shape. */
typedef struct model_outputs {
    struct { int32_t *data; size_t capacity, count, shape[2]; } best; /* "best": int32[batch, 2] */
    struct { tfuse_string *data; size_t capacity, count, shape[1]; } joined; /* "joined": string[batch] */
    struct { float *data; size_t capacity, count, shape[2]; } positive; /* "positive": float32[?, 20] */
    struct { float *data; size_t capacity, count, shape[1]; } powers; /* "powers": float32[?] */
    struct { float *data; size_t capacity, count, shape[2]; } scaled; /* "scaled": float32[batch, 20] */
} model_outputs;

/* Computes the outputs. Any number of threads may call it at once. */
tfuse_status model_run(const model_inputs *inputs, model_outputs *outputs, const tfuse_options *options);

/* From the sizes alone, sets the outputs' counts and shapes, and the workspace_bytes that suit the options' threads.
   Either of those two may be null. */
tfuse_status model_measure(const model_inputs *inputs, model_outputs *outputs, tfuse_options *options);

#ifdef __cplusplus
}
#endif

#endif
