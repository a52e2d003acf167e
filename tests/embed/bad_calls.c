/* Calls the example model wrongly in each way, and prints each status with its message. */
#include "model.h"
#include <stdio.h>
#include <stdlib.h>

static void show(const char *what, tfuse_status status) {
    printf("%s: %d %s\n", what, status, status == TFUSE_OK ? "" : tfuse_last_error());
}

int main(void) {
    static float pixels[2 * 64 + 1], probabilities[2 * 10];
    const model_inputs good = {.batch = 2, .image = pixels};
    const model_outputs room = {.probabilities = {.data = probabilities, .capacity = 20}};
    model_inputs in;
    model_outputs out;
    tfuse_options options, measured = {.threads = 1};
    model_measure(&good, NULL, &measured);
    char *workspace = malloc(measured.workspace_bytes + 1);

#define TRY(what, change) (in = good, out = room, options = measured, options.workspace = workspace, change, \
                           show(what, model_run(&in, &out, &options)))
    show("no inputs", model_run(NULL, &out, NULL));
    show("no outputs", model_run(&good, NULL, NULL));
    show("nothing to measure", model_measure(NULL, NULL, NULL));
    TRY("null input", in.image = NULL);
    TRY("null output", out.probabilities.data = NULL);
    TRY("misaligned", in.image = (const float *)((const char *)pixels + 1));
    TRY("negative batch", in.batch = (size_t)-2);
    TRY("huge batch", in.batch = (size_t)1 << 60);
    TRY("short output", out.probabilities.capacity = 19);
    TRY("in place", out.probabilities.data = pixels + 100);
    TRY("output in workspace", out.probabilities.data = (float *)workspace + 1);
    TRY("null workspace", options.workspace = NULL);
    TRY("short workspace", options.workspace_bytes--);
    TRY("empty workspace", options.workspace_bytes = 0);
    TRY("odd workspace", options.workspace = workspace + 1);
    TRY("empty batch", (in.batch = 0, in.image = NULL, out.probabilities.data = NULL));
    TRY("as measured", options.threads = 1);
    printf("shape: %zu %zu %zu\n", out.probabilities.count, out.probabilities.shape[0], out.probabilities.shape[1]);
    free(workspace);
    return 0;
}
