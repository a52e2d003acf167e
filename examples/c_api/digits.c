/* Reads a handwritten digit with a SavedModel. From the repository's root:
 *
 *     crates/tfuse-c/install --prefix ~/.local
 *     export PKG_CONFIG_PATH=~/.local/lib/pkgconfig LD_LIBRARY_PATH=~/.local/lib
 *     cc examples/c_api/digits.c $(pkg-config --cflags --libs tfuse) -o digits
 *     ./digits examples/digits/model
 */

#include <stdio.h>
#include <stdlib.h>
#include <tfuse/c_api.h>

static const char PICTURE[] = " ###### "
                              " ++++## "
                              "    +#+ "
                              "  ##### "
                              "  +##+  "
                              "   #+   "
                              "  +#    "
                              "  #+    ";

static void check(const TF_Status* status) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

int main(int count, char** arguments) {
    if (count != 2) {
        fprintf(stderr, "usage: digits MODEL\n");
        return 2;
    }
    TF_Status* status = TF_NewStatus();
    TF_Graph* graph = TF_NewGraph();
    TF_SessionOptions* options = TF_NewSessionOptions();
    const char* tag = "serve";
    TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, arguments[1], &tag, 1, graph, NULL, status);
    check(status);

    /* `tfuse inspect` shows the tensors behind a signature. */
    TF_Output input = {TF_GraphOperationByName(graph, "serving_default_image"), 0};
    TF_Output output = {TF_GraphOperationByName(graph, "StatefulPartitionedCall_1"), 0};

    int64_t shape[] = {1, 8, 8, 1};
    TF_Tensor *image = TF_AllocateTensor(TF_FLOAT, shape, 4, 64 * sizeof(float)), *result;
    float* pixels = TF_TensorData(image);
    for (int i = 0; i < 64; i++) pixels[i] = PICTURE[i] == '#' ? 16 : PICTURE[i] == '+' ? 8 : 0;

    TF_SessionRun(session, NULL, &input, &image, 1, &output, &result, 1, NULL, 0, NULL, status);
    check(status);
    const float* probabilities = TF_TensorData(result);
    int digit = 0;
    for (int other = 1; other < TF_Dim(result, 1); other++) {
        if (probabilities[other] > probabilities[digit]) digit = other;
    }
    printf("%d with probability %.3f\n", digit, probabilities[digit]);

    TF_DeleteTensor(result);
    TF_DeleteTensor(image);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
    return 0;
}
