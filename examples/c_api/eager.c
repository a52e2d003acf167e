/* Squares a matrix with an eager op. Build it as digits.c says. */

#include <stdio.h>
#include <string.h>
#include <tfuse/c_api.h>

int main(void) {
    TF_Status* status = TF_NewStatus();
    TFE_ContextOptions* options = TFE_NewContextOptions();
    TFE_Context* context = TFE_NewContext(options, status);

    const float numbers[] = {1, 2, 3, 4};
    TF_Tensor* matrix = TF_AllocateTensor(TF_FLOAT, (int64_t[]){2, 2}, 2, sizeof numbers);
    memcpy(TF_TensorData(matrix), numbers, sizeof numbers);
    TFE_TensorHandle *input = TFE_NewTensorHandle(matrix, status), *output = NULL;

    TFE_Op* op = TFE_NewOp(context, "MatMul", status);
    TFE_OpAddInput(op, input, status);
    TFE_OpAddInput(op, input, status);
    int count = 1;
    TFE_Execute(op, &output, &count, status);
    if (TF_GetCode(status) != TF_OK) {
        fprintf(stderr, "%s\n", TF_Message(status));
        return 1;
    }
    TF_Tensor* result = TFE_TensorHandleResolve(output, status);
    const float* square = TF_TensorData(result);
    printf("%g %g\n%g %g\n", square[0], square[1], square[2], square[3]);

    TF_DeleteTensor(result);
    TFE_DeleteTensorHandle(output);
    TFE_DeleteOp(op);
    TFE_DeleteTensorHandle(input);
    TF_DeleteTensor(matrix);
    TFE_DeleteContext(context);
    TFE_DeleteContextOptions(options);
    TF_DeleteStatus(status);
    return 0;
}
