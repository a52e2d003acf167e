/* Eager ops, handles and variables. */

#include "support.h"

static TFE_Context* context;

static void handles(TFE_TensorHandle* matrix) {
    printf("dtype %d, rank %d, %ld rows, %ld elements, on %s and %s\n", TFE_TensorHandleDataType(matrix),
           TFE_TensorHandleNumDims(matrix, status), (long)TFE_TensorHandleDim(matrix, 0, status),
           (long)TFE_TensorHandleNumElements(matrix, status), TFE_TensorHandleDeviceName(matrix, status),
           TFE_TensorHandleBackingDeviceName(matrix, status));
    printf("%d, ", TFE_TensorHandleNumDims(NULL, status));
    show_code("null handle");
    show_handle("shared", TFE_TensorHandleCopySharingTensor(matrix, status));
    show_handle("copied", TFE_TensorHandleCopyToDevice(matrix, context, "CPU:0", status));
    show_handle("copied to no device", TFE_TensorHandleCopyToDevice(matrix, context, "GPU:7", status));
    TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(matrix, status);
    printf("debug %d %ld\n", TFE_TensorDebugInfoOnDeviceNumDims(info), (long)TFE_TensorDebugInfoOnDeviceDim(info, 1));
    TFE_DeleteTensorDebugInfo(info);

    TF_Tensor* numbers = FLOATS(DIMS(2), 1, 2);
    TFE_TensorHandle* sharing = TFE_NewTensorHandle(numbers, status);
    *(float*)TF_TensorData(numbers) = 9;
    TF_DeleteTensor(numbers);
    show_handle("changed in place", execute(OP(context, "Neg", sharing)));
    TFE_DeleteTensorHandle(sharing);
}

static void one_op(TFE_TensorHandle* matrix) {
    TFE_Op* op = OP(context, "MatMul", matrix, matrix);
    unsigned char is_list;
    TF_AttrType type = TFE_OpGetAttrType(op, "transpose_a", &is_list, status);
    printf("%s, type %d, list %d, ", TFE_OpGetName(op, status), type, is_list);
    type = TFE_OpNameGetAttrType(context, "Conv2D", "strides", &is_list, status);
    printf("type %d, list %d, own context %d, %d inputs, same %d\n", type, is_list,
           TFE_OpGetContext(op, status) == context, TFE_OpGetFlatInputCount(op, status),
           TFE_OpGetFlatInput(op, 1, status) == matrix);
    TFE_OpGetAttrType(op, "absent", &is_list, status);
    show_code("no such attribute");
    TFE_OpSetDevice(op, "nonsense", status);
    show_code("bad device");
    TFE_OpSetDevice(op, "/cpu:0", status);
    printf("asked for '%s'\n", TFE_OpGetDevice(op, status));
    TFE_OpSetAttrBool(op, "transpose_a", 1);
    TFE_OpSetAttrBool(op, "transpose_a", 0);

    TFE_TensorHandle* result;
    TFE_Execute(op, &result, &(int){1}, status);
    show_handle("product", result);
    printf("ran on '%s', %d inputs left\n", TFE_OpGetDevice(op, status), TFE_OpGetFlatInputCount(op, status));
    TFE_OpAddInput(op, matrix, status);
    TFE_OpAddInput(op, matrix, status);
    show_handle("again", execute(op));
}

static void lists(TFE_TensorHandle* matrix, TFE_TensorHandle* one) {
    TFE_Op* op = new_op(context, "ConcatV2", NONE);
    TFE_OpAddInputList(op, ARRAY(TFE_TensorHandle*, matrix, matrix, matrix), status);
    TFE_OpAddInput(op, one, status);
    printf("a list of %d\n", TFE_OpGetInputLength(op, "values", status));
    TFE_OpGetInputLength(op, "absent", status);
    show_code("no such input");
    TFE_TensorHandle *joined = execute(op), *parts[4];

    for (int room = 2; room <= 4; room += 2) {
        TFE_OpSetAttrInt(op = OP(context, "Split", one, joined), "num_split", 3);
        int count = room, length = TFE_OpGetOutputLength(op, "output", status);
        TFE_Execute(op, parts, &count, status);
        for (int i = 0; TF_GetCode(status) == TF_OK && i < count; i++) show_handle("part", parts[i]);
        printf("%d results in room for %d, ", length, room);
        show_code("split");
        TFE_DeleteOp(op);
    }
    show_handle("joined", joined);

    op = OP(context, "AddN", matrix, matrix);
    TFE_OpSetAttrInt(op, "N", 2);
    TFE_OpSetAttrType(op, "T", TF_FLOAT);
    show_handle("a list given one by one", execute(op));
}

static void kinds(TFE_TensorHandle* matrix, TFE_TensorHandle* one) {
    TFE_Op* op = OP(context, "Cast", matrix);
    TFE_OpSetAttrType(op, "DstT", TF_DOUBLE);
    show_handle("cast", execute(op));
    TFE_OpSetAttrFloat(op = OP(context, "LeakyRelu", matrix), "alpha", 0.5);
    show_handle("leaky", execute(op));
    TFE_OpSetAttrShape(op = OP(context, "EnsureShape", matrix), "shape", DIMS(3, -1), status);
    show_handle("another shape", execute(op));
    TF_Tensor* value = TEXTS(NONE, "vocabulary.txt");
    TFE_OpSetAttrTensor(op = new_op(context, "Const", NONE), "value", value, status);
    TFE_OpSetAttrType(op, "dtype", TF_STRING);
    TFE_TensorHandle *path = execute(op), *absent = handle(TEXTS(NONE, "absent"));
    show_handle("file", execute(OP(context, "ReadFile", path)));
    show_handle("no such file", execute(OP(context, "ReadFile", absent)));
    TFE_OpSetAttrString(op = OP(context, "AsString", one), "fill", "0", 1);
    TFE_OpSetAttrInt(op, "width", 30);
    show_handle("text", execute(op));
    TFE_TensorHandle* zero = handle(INTS(NONE, 0));
    show_handle("sum of rows", execute(OP(context, "Sum", matrix, zero)));
    show_handle("sum of columns", execute(OP(context, "Sum", matrix, one)));

    TFE_NewOp(context, "Frobnicate", status);
    show_code("unknown op");
    show_handle("mixed dtypes", execute(OP(context, "AddV2", matrix, one)));
    show_handle("too few inputs", execute(OP(context, "AddV2", matrix)));
    show_handle("missing attribute", execute(OP(context, "Cast", matrix)));
    show_handle("another missing attribute", execute(OP(context, "Split", one, matrix)));
    show_handle("a third missing attribute", execute(OP(context, "EnsureShape", matrix)));
    show_handle("dtype not allowed", execute(OP(context, "Sigmoid", one)));
    show_handle("not matrices", execute(OP(context, "MatMul", one, one)));
    show_handle("division by zero", execute(OP(context, "FloorDiv", one, zero)));
    TF_DeleteTensor(value);
    TFE_DeleteTensorHandle(path);
    TFE_DeleteTensorHandle(absent);
    TFE_DeleteTensorHandle(zero);
}

static void convolutions(void) {
    TFE_TensorHandle* image = handle(FLOATS(DIMS(1, 2, 2, 1), 1, 2, 3, 4));
    for (int size = 1; size <= 2; size++) {
        TFE_TensorHandle* filter = handle(FLOATS(DIMS(size, size, 1, 1), 5, 6, 7, 8));
        TFE_Op* op = OP(context, "Conv2D", image, filter);
        TFE_OpSetAttrIntList(op, "strides", DIMS(1, 1, 1, 1));
        TFE_OpSetAttrString(op, "padding", "SAME", 4);
        show_handle("convolved", execute(op));
        TFE_DeleteTensorHandle(filter);
    }
    TFE_DeleteTensorHandle(image);
}

static TFE_TensorHandle* variable(const char* name) {
    TFE_Op* op = new_op(context, "VarHandleOp", NONE);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    TFE_OpSetAttrShape(op, "shape", DIMS(2, 2), status);
    TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
    return execute(op);
}

static TFE_TensorHandle* read_variable(TFE_TensorHandle* variable, TF_DataType dtype) {
    TFE_Op* op = OP(context, "ReadVariableOp", variable);
    TFE_OpSetAttrType(op, "dtype", dtype);
    return execute(op);
}

static void variables(TFE_TensorHandle* matrix, TFE_TensorHandle* one) {
    const char* anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    for (int is_anonymous = 0; is_anonymous < 2; is_anonymous++) {
        const char* name = is_anonymous ? anonymous : "named";
        TFE_TensorHandle *first = variable(name), *second = variable(name);
        printf("a handle of dtype %d\n", TFE_TensorHandleDataType(first));
        show_handle("initialized", execute(OP(context, "VarIsInitializedOp", first)));
        execute(OP(context, "AssignVariableOp", first, matrix));
        TFE_TensorHandle* before = read_variable(first, TF_FLOAT);
        execute(OP(context, "AssignAddVariableOp", first, matrix));
        show_handle("read before", before);
        show_handle("read after", read_variable(first, TF_FLOAT));
        show_handle("read as another dtype", read_variable(first, TF_INT32));
        show_handle("the namesake is initialized", execute(OP(context, "VarIsInitializedOp", second)));
        TFE_Op* gather = OP(context, "ResourceGather", first, one);
        TFE_OpSetAttrType(gather, "dtype", TF_FLOAT);
        show_handle("row", execute(gather));
        if (!is_anonymous) {
            execute(OP(context, "DestroyResourceOp", first));
            show_handle("destroyed", read_variable(second, TF_FLOAT));
        }
        TFE_DeleteTensorHandle(first);
        TFE_DeleteTensorHandle(second);
    }
}

void eager(void) {
    context = new_context();
    TF_DeviceList* devices = TFE_ContextListDevices(context, status);
    printf("%s, policy %d\n", TF_DeviceListName(devices, 0, status), TFE_ContextGetDevicePlacementPolicy(context));
    TF_DeleteDeviceList(devices);
    TFE_TensorHandle *matrix = handle(FLOATS(DIMS(2, 2), 1, -2, 3, 4)), *one = handle(INTS(NONE, 1));
    handles(matrix);
    one_op(matrix);
    lists(matrix, one);
    TFE_ContextClearCaches(context);
    kinds(matrix, one);
    convolutions();
    variables(matrix, one);
    TFE_DeleteTensorHandle(one);
    show_handle("unchanged", matrix);
    TFE_DeleteContext(context);
}
