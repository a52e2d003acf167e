#include "support.h"

_Thread_local TF_Status* status;

void check(const char* file, int line) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s:%d: %s\n", file, line, TF_Message(status));
    exit(1);
}

void show_code(const char* label) {
    printf("%s: code %d\n", label, TF_GetCode(status));
    if (TF_GetCode(status) != TF_OK) fprintf(stderr, "%s: %s\n", label, TF_Message(status));
    TF_SetStatus(status, TF_OK, "");
}

static void free_strings(void* data, size_t length, void* unused) {
    (void)unused;
    for (size_t i = 0; i < length / sizeof(TF_TString); i++) TF_TString_Dealloc((TF_TString*)data + i);
    free(data);
}

TF_Tensor* tensor(TF_DataType dtype, const int64_t* dims, int rank, const void* elements) {
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= dims[axis];
    if (dtype != TF_STRING) {
        TF_Tensor* made = TF_AllocateTensor(dtype, dims, rank, count * TF_DataTypeSize(dtype));
        if (count) memcpy(TF_TensorData(made), elements, TF_TensorByteSize(made));
        return made;
    }
    TF_TString* strings = malloc(count * sizeof(TF_TString));
    for (size_t i = 0; i < count; i++) {
        const char* text = ((const char* const*)elements)[i];
        TF_TString_Init(&strings[i]);
        TF_TString_Copy(&strings[i], text, strlen(text));
    }
    return TF_NewTensor(dtype, dims, rank, strings, count * sizeof(TF_TString), free_strings, NULL);
}

void show(const char* label, TF_Tensor* tensor) {
    if (!tensor) {
        show_code(label);
        return;
    }
    printf("%s: dtype %d, shape", label, TF_TensorType(tensor));
    for (int axis = 0; axis < TF_NumDims(tensor); axis++) printf(" %ld", (long)TF_Dim(tensor, axis));
    printf(",");
    const void* data = TF_TensorData(tensor);
    for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
        const TF_TString* string = (const TF_TString*)data + i;
        switch (TF_TensorType(tensor)) {
            case TF_FLOAT: printf(" %.4f", ((const float*)data)[i]); break;
            case TF_DOUBLE: printf(" %.9f", ((const double*)data)[i]); break;
            case TF_INT32: printf(" %d", ((const int32_t*)data)[i]); break;
            case TF_INT64: printf(" %ld", (long)((const int64_t*)data)[i]); break;
            case TF_BOOL: case TF_UINT8: case TF_QUINT8: printf(" %d", ((const uint8_t*)data)[i]); break;
            case TF_STRING:
                printf(" '%.*s'", (int)TF_TString_GetSize(string), TF_TString_GetDataPointer(string));
                break;
            default: printf(" ?");
        }
    }
    printf("\n");
    TF_DeleteTensor(tensor);
}

void show_bytes(const char* label, TF_Buffer* buffer) {
    printf("%s: ", label);
    for (size_t i = 0; i < buffer->length; i++) printf("%02x", ((const uint8_t*)buffer->data)[i]);
    printf("\n");
    TF_DeleteBuffer(buffer);
}

void show_shape(TF_Graph* graph, TF_Output output) {
    int64_t dims[8];
    int rank = TF_GraphGetTensorNumDims(graph, output, status);
    TF_GraphGetTensorShape(graph, output, dims, rank, status);
    CHECK();
    printf("  %s:%d has dtype %d, rank %d", TF_OperationName(output.oper), output.index, TF_OperationOutputType(output),
           rank);
    for (int axis = 0; axis < rank; axis++) printf(" %ld", (long)dims[axis]);
    printf("\n");
}

static int compare_texts(const void* a, const void* b) {
    return strcmp(a, b);
}

/* TensorFlow keeps edges and attributes in no particular order. */
static void show_sorted(const char* label, char texts[][96], int count) {
    qsort(texts, count, sizeof texts[0], compare_texts);
    if (count) printf("  %s", label);
    for (int i = 0; i < count; i++) printf(" %s%s", texts[i], i + 1 == count ? "\n" : "");
}

static void show_operations(const char* label, TF_Operation** operations, int count) {
    char texts[32][96];
    for (int i = 0; i < count; i++) strcpy(texts[i], TF_OperationName(operations[i]));
    show_sorted(label, texts, count);
}

void show_graph(TF_Graph* graph) {
    size_t position = 0;
    for (TF_Operation* node; (node = TF_GraphNextOperation(graph, &position));) {
        printf("%s = %s on '%s'", TF_OperationName(node), TF_OperationOpType(node), TF_OperationDevice(node));
        for (int index = 0; index < TF_OperationNumInputs(node); index++) {
            TF_Input input = {node, index};
            TF_Output from = TF_OperationInput(input);
            printf(" %s:%d/%d", TF_OperationName(from.oper), from.index, TF_OperationInputType(input));
        }
        printf("\n");
        char texts[32][96] = {{0}};
        for (int i = 0; i < TF_OperationGetNumAttrs(node); i++) TF_OperationGetAttrName(node, i, texts[i], status);
        show_sorted("with", texts, TF_OperationGetNumAttrs(node));
        TF_Operation* others[32];
        show_operations("after", others,
                        TF_OperationGetControlInputs(node, others, TF_OperationNumControlInputs(node)));
        show_operations("before", others,
                        TF_OperationGetControlOutputs(node, others, TF_OperationNumControlOutputs(node)));
        for (TF_Output output = {node, 0}; output.index < TF_OperationNumOutputs(node); output.index++) {
            TF_Input readers[32];
            int count = TF_OperationOutputConsumers(output, readers, TF_OperationOutputNumConsumers(output));
            for (int i = 0; i < count; i++)
                sprintf(texts[i], "%s:%d", TF_OperationName(readers[i].oper), readers[i].index);
            show_shape(graph, output);
            show_sorted("read by", texts, count);
        }
    }
}

TF_Output named(TF_Graph* graph, const char* name) {
    TF_Output output = {TF_GraphOperationByName(graph, name), 0};
    if (!output.oper) TF_SetStatus(status, TF_NOT_FOUND, name), CHECK();
    return output;
}

TF_OperationDescription* describe(TF_Graph* graph, const char* op, const char* name, const TF_Output* inputs,
                                  int count) {
    TF_OperationDescription* description = TF_NewOperation(graph, op, name);
    for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
    return description;
}

TF_Output finish(TF_OperationDescription* description) {
    TF_Output output = {TF_FinishOperation(description, status), 0};
    CHECK();
    return output;
}

TF_Output source(TF_Graph* graph, const char* op, const char* name, TF_DataType dtype, const int64_t* dims, int rank) {
    TF_OperationDescription* description = TF_NewOperation(graph, op, name);
    TF_SetAttrType(description, "dtype", dtype);
    TF_SetAttrShape(description, "shape", dims, rank);
    if (!strcmp(op, "VarHandleOp")) TF_SetAttrString(description, "shared_name", name, strlen(name));
    return finish(description);
}

TF_Output constant(TF_Graph* graph, const char* name, TF_Tensor* value) {
    TF_OperationDescription* description = TF_NewOperation(graph, "Const", name);
    TF_SetAttrType(description, "dtype", TF_TensorType(value));
    TF_SetAttrTensor(description, "value", value, status);
    TF_DeleteTensor(value);
    return finish(description);
}

TF_Buffer* read_file(const char* path) {
    static char bytes[1 << 16];
    FILE* file = fopen(path, "rb");
    TF_Buffer* buffer = TF_NewBufferFromString(bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
    return buffer;
}

TF_Graph* import_file(const char* path) {
    TF_Graph* graph = TF_NewGraph();
    TF_Buffer* file = read_file(path);
    TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, file, options, status);
    CHECK();
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(file);
    return graph;
}

TF_Session* new_session(TF_Graph* graph) {
    TF_SessionOptions* options = TF_NewSessionOptions();
    TF_Session* session = TF_NewSession(graph, options, status);
    CHECK();
    TF_DeleteSessionOptions(options);
    return session;
}

TF_Session* load(const char* folder, TF_Graph* graph) {
    TF_SessionOptions* options = TF_NewSessionOptions();
    TF_Session* session =
        TF_LoadSessionFromSavedModel(options, NULL, folder, ARRAY(const char*, "serve"), graph, NULL, status);
    TF_DeleteSessionOptions(options);
    return session;
}

void delete_session(TF_Session* session) {
    TF_CloseSession(session, status);
    TF_DeleteSession(session, status);
    CHECK();
}

TF_Tensor* fetch(TF_Session* session, TF_Output output, TF_Output feed, TF_Tensor* value) {
    TF_Tensor* result;
    TF_SessionRun(session, NULL, &feed, &value, value != NULL, &output, &result, 1, NONE, NULL, status);
    TF_DeleteTensor(value);
    return result;
}

void run(TF_Session* session, TF_Output target, TF_Output feed, TF_Tensor* value) {
    const TF_Operation* operation = target.oper;
    TF_SessionRun(session, NULL, &feed, &value, value != NULL, NULL, NONE, &operation, 1, NULL, status);
    TF_DeleteTensor(value);
}

TFE_Context* new_context(void) {
    TFE_ContextOptions* options = TFE_NewContextOptions();
    TFE_Context* context = TFE_NewContext(options, status);
    CHECK();
    TFE_DeleteContextOptions(options);
    return context;
}

TFE_TensorHandle* handle(TF_Tensor* tensor) {
    TFE_TensorHandle* made = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return made;
}

TFE_Op* new_op(TFE_Context* context, const char* name, TFE_TensorHandle** inputs, int count) {
    TFE_Op* op = TFE_NewOp(context, name, status);
    CHECK();
    for (int i = 0; i < count; i++) TFE_OpAddInput(op, inputs[i], status);
    return op;
}

TFE_TensorHandle* execute(TFE_Op* op) {
    TFE_TensorHandle* result = NULL;
    TFE_Execute(op, &result, &(int){1}, status);
    TFE_DeleteOp(op);
    return result;
}

void show_handle(const char* label, TFE_TensorHandle* handle) {
    show(label, handle ? TFE_TensorHandleResolve(handle, status) : NULL);
    TFE_DeleteTensorHandle(handle);
}
