/* Calls a compiled model on arrays from standard input, and answers on standard output. `compiled.py` is the other end.
   It writes ports.h, which names the members of the model's structs. */
#define _POSIX_C_SOURCE 200809L
#include "model.h"
#include "ports.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *blocks[1 << 20];
static size_t block_count;

/* Has no slack, so that valgrind sees any stray access. */
static void *allocate(size_t bytes) { return blocks[block_count++] = bytes ? malloc(bytes) : NULL; }

static size_t read_word(void) {
    size_t word;
    if (fread(&word, sizeof word, 1, stdin) != 1) exit(0);
    return word;
}

static void *read_bytes(size_t count) {
    void *bytes = allocate(count);
    if (count && fread(bytes, 1, count, stdin) != count) exit(1);
    return bytes;
}

static void *read_array(bool has_strings) {
    size_t count = read_word();
    if (!has_strings) return read_bytes(count);
    tfuse_string *strings = allocate(count * sizeof *strings);
    for (size_t i = 0; i < count; i++) {
        strings[i].size = read_word();
        strings[i].data = read_bytes(strings[i].size);
    }
    return strings;
}

static void write_bytes(const void *bytes, size_t count) {
    fwrite(&count, sizeof count, 1, stdout);
    if (count) fwrite(bytes, 1, count, stdout);
}

static void write_array(const void *data, size_t count, size_t size, bool has_strings) {
    const tfuse_string *strings = data;
    if (!has_strings) write_bytes(data, count * size);
    for (size_t i = 0; has_strings && i < count; i++) write_bytes(strings[i].data, strings[i].size);
}

static size_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

#define HAS_STRINGS(pointer) _Generic(*(pointer), tfuse_string: true, default: false)
#define READ_SIZE(name) in.name = read_word();
#define READ_INPUT(name) in.name = read_array(HAS_STRINGS(in.name));
#define MAKE_ROOM(name) \
    out.name.capacity = out.name.count == TFUSE_UNKNOWN_SIZE ? 0 : out.name.count; \
    out.name.data = allocate(out.name.capacity * sizeof *out.name.data);
#define WRITE_ARRAY(name) write_array(out.name.data, out.name.count, sizeof *out.name.data, HAS_STRINGS(out.name.data));
#define WRITE_SCALAR(name) write_bytes(NULL, 0); WRITE_ARRAY(name)
#define WRITE_RANKED(name) write_bytes(out.name.shape, sizeof out.name.shape); WRITE_ARRAY(name)

int main(void) {
    for (;;) {
        tfuse_options options = {.threads = read_word()};
        size_t has_workspace = read_word(), timed_calls = read_word();
        model_inputs in = {0};
        model_outputs out = {0};
        INPUTS(READ_SIZE, READ_INPUT)

        tfuse_status status = model_measure(&in, &out, has_workspace ? &options : NULL);
        options.workspace = allocate(options.workspace_bytes);
        /* A second try knows the sizes that the data decides. */
        for (int tries = 0; tries == 0 ? status == TFUSE_OK : tries == 1 && status == TFUSE_SHORT_OUTPUT; tries++) {
            OUTPUTS(MAKE_ROOM, MAKE_ROOM)
            status = model_run(&in, &out, &options);
        }
        size_t *times = allocate(timed_calls * sizeof *times);
        for (size_t i = 0; i < timed_calls; i++) {
            size_t start = nanoseconds();
            model_run(&in, &out, &options);
            times[i] = nanoseconds() - start;
        }

        write_bytes(&status, sizeof status);
        write_bytes(times, timed_calls * sizeof *times);
        if (status == TFUSE_OK) {
            OUTPUTS(WRITE_SCALAR, WRITE_RANKED)
        } else {
            write_bytes(tfuse_last_error(), strlen(tfuse_last_error()));
        }
        while (block_count) free(blocks[--block_count]);
    }
}
