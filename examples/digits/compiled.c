/* Reads a handwritten digit with the example model, compiled ahead of time. docs/embedding.md says how to build it. */
#include "digits.h"
#include <stdio.h>
#include <stdlib.h>

static const float SEVEN[8][8] = {
    { 0,  0,  2, 13, 16,  9,  0,  0},
    { 0,  0, 12, 12,  7, 16,  3,  0},
    { 0,  1, 14,  3,  0, 16,  4,  0},
    { 0,  0,  0,  4, 10, 16,  6,  0},
    { 0,  0,  0, 13, 16, 16,  9,  0},
    { 0,  0,  0,  5, 13,  1,  0,  0},
    { 0,  0,  0, 11,  9,  0,  0,  0},
    { 0,  0,  1, 16,  4,  0,  0,  0},
};

static void check(tfuse_status status) {
    if (status != TFUSE_OK) {
        fprintf(stderr, "%s\n", tfuse_last_error());
        exit(1);
    }
}

int main(void) {
    float probabilities[10];
    digits_inputs inputs = {.batch = 1, .image = &SEVEN[0][0]};
    digits_outputs outputs = {.probabilities = {.data = probabilities, .capacity = 10}};

    /* Owning the workspace is optional: a null pointer for the options would do too. */
    tfuse_options options = {.threads = 1};
    check(digits_measure(&inputs, NULL, &options));
    options.workspace = malloc(options.workspace_bytes);
    check(digits_run(&inputs, &outputs, &options));
    free(options.workspace);

    int best = 0;
    for (int digit = 1; digit < 10; digit++) {
        if (probabilities[digit] > probabilities[best]) best = digit;
    }
    printf("%d, with probability %.2f\n", best, probabilities[best]);
    return 0;
}
