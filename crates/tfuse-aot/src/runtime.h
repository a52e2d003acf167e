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
