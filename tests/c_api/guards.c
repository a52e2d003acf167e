/* What only tfuse promises: TensorFlow's library crashes on some of these calls, and carries out others.
 * It runs in the folder that c_models.py fills, and prints nothing unless an expectation fails. */

#include "program/support.h"

static int failures;

static void expect(int line, int holds) {
    if (!holds) printf("line %d fails, with code %d: %s\n", line, TF_GetCode(status), TF_Message(status)), failures++;
}

static void expect_error(int line, TF_Code code, const char* words) {
    expect(line, TF_GetCode(status) == code && strstr(TF_Message(status), words));
    TF_SetStatus(status, TF_OK, "");
}

#define EXPECT(holds) expect(__LINE__, holds)
#define FAILS(call, code, words) ((void)(call), expect_error(__LINE__, code, words))
#define INVALID(call, words) FAILS(call, TF_INVALID_ARGUMENT, words)
#define REFUSED(call, words) FAILS(call, TF_UNIMPLEMENTED, words)

static void bad_tensors(void) {
    EXPECT(!TF_AllocateTensor(TF_FLOAT, DIMS(-1), 4));
    EXPECT(!TF_AllocateTensor(TF_FLOAT, DIMS(1LL << 40, 1LL << 40), 4));
    EXPECT(!TF_AllocateTensor(TF_FLOAT, NULL, 2, 4));
    EXPECT(!TF_AllocateTensor((TF_DataType)77, NONE, 4));
    EXPECT(!TF_NewTensor(TF_FLOAT, NONE, NULL, 4, NULL, NULL));
    EXPECT(TF_NumDims(NULL) == -1 && !TF_TensorData(NULL) && !TF_OperationName(NULL));
    TF_Tensor* scalar = FLOATS(NONE, 1);
    EXPECT(TF_Dim(scalar, 0) == -1 && TF_Dim(scalar, -1) == -1);
    TF_DeleteTensor(scalar);
}

static void bad_graphs(TF_Graph* graph, TF_Output x) {
    TF_Graph* other = TF_NewGraph();
    TF_Output foreign = source(other, "Placeholder", "foreign", TF_FLOAT, NONE);
    INVALID(TF_FinishOperation(TF_NewOperation(NULL, "NoOp", "bad"), status), "null");
    INVALID(TF_FinishOperation(describe(graph, "Neg", "bad", PORTS({NULL, 0})), status), "node 'bad' (Neg): an input");
    INVALID(TF_FinishOperation(describe(graph, "Neg", "bad", PORTS(foreign)), status), "another graph");
    INVALID(TF_FinishOperation(describe(graph, "NoOp", "a:0", NONE), status), "name");
    FAILS(TF_FinishOperation(describe(graph, "Neg", "bad", PORTS({x.oper, -2})), status), TF_OUT_OF_RANGE, "-2");
    TF_OperationDescription* node = describe(graph, "Squeeze", "bad", PORTS(x));
    TF_SetAttrIntList(node, "squeeze_dims", NULL, 2);
    INVALID(TF_FinishOperation(node, status), "attribute 'squeeze_dims'");
    INVALID(TF_GraphGetTensorNumDims(graph, foreign, status), "another graph");
    INVALID(TF_GraphImportGraphDef(graph, NULL, NULL, status), "TF_GraphImportGraphDef: argument 'file'");
    INVALID(TF_OperationGetAttrInt(x.oper, "dtype", NULL, status), "null");
    EXPECT(!TF_OperationInput((TF_Input){x.oper, 5}).oper && TF_OperationOutputType((TF_Output){x.oper, 5}) == 0);

    TF_WhileParams unfinished = TF_NewWhile(graph, &x, 1, status);
    INVALID(TF_FinishWhile(&unfinished, status, &foreign), "a loop needs");
    TF_DeleteGraph(other);
}

static void bad_runs(TF_Graph* graph, TF_Session* session, TF_Output x, TF_Output y) {
    TF_Tensor *none = NULL, *result = (TF_Tensor*)&none;
    INVALID(TF_SessionRun(NULL, NULL, NULL, NONE, &y, &result, 1, NONE, NULL, status), "argument 'session'");
    EXPECT(!result);
    INVALID(TF_SessionRun(session, NULL, &x, &none, 1, &y, &result, 1, NONE, NULL, status), "argument 'values'");
    INVALID(TF_SessionRun(session, NULL, NULL, NONE, &y, NULL, 1, NONE, NULL, status), "argument 'results'");
    INVALID(TF_SessionRun(session, NULL, NULL, NONE, &y, &result, -1, NONE, NULL, status), "negative");
    TF_SessionRun(NULL, NULL, NULL, NONE, &y, &result, 1, NONE, NULL, NULL);
    INVALID(fetch(session, y, x, INTS(NONE, 1)), "feeding 'x:0': expected float, not int32");

    TF_Tensor* outgrown = FLOATS(DIMS(2), 1, 2);
    TF_SetShape(outgrown, DIMS(3));
    INVALID(fetch(session, y, x, outgrown), "has 8 bytes, and its shape needs 12");
    TF_Output text = source(graph, "Placeholder", "text", TF_STRING, NULL, -1);
    TF_Output length = NODE(graph, "StringLength", "length", text);
    INVALID(fetch(session, length, text, TF_AllocateTensor(TF_STRING, DIMS(2), 24)), "its shape needs 48");
    INVALID(load(NULL, graph), "argument 'folder'");
}

static void outside_inference(TF_Graph* graph, TF_Session* session, TF_Output x, TF_Output y) {
    TF_Output gradient;
    const char* partial = "";
    REFUSED(TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &gradient), "gradients");
    REFUSED(TF_SessionPRunSetup(session, &x, 1, &y, 1, NONE, &partial, status), "partial runs");
    EXPECT(!partial);
    REFUSED(TF_NewServer("", 0, status), "servers");
    REFUSED(TF_LoadLibrary("ops.so", status), "custom ops");
    TF_SessionOptions* options = TF_NewSessionOptions();
    TF_SetTarget(options, "elsewhere");
    REFUSED(TF_NewSession(graph, options, status), "only in this process");
    TF_DeleteSessionOptions(options);

    TF_Output path = constant(graph, "path", TEXTS(NONE, "written"));
    REFUSED(run(session, NODE(graph, "WriteFile", "write", path, path), NOTHING), "writes files");
    EXPECT(!fopen("written", "r"));

    TF_Graph* imported = import_file("tables.pb");
    TF_Session* reader = new_session(imported);
    REFUSED(run(reader, named(imported, "init"), NOTHING), "unless the path is fed");
    delete_session(reader);
    TF_DeleteGraph(imported);
}

static void compiled_once(TF_Graph* graph, TF_Output x, TF_Output y) {
    TF_Session* session = new_session(graph);
    for (int size = 1; size < 4; size++) {
        TF_DeleteTensor(fetch(session, y, x, FLOATS(DIMS(size), 1, 2, 3)));
        TF_DeleteTensor(fetch(session, NODE(graph, "Abs", &"abcd"[size], y), x, FLOATS(DIMS(1), 1)));
        EXPECT(TFUSE_SessionCompilations(session) == (size_t)(1 + size));
    }
    TF_Output twice = NODE(graph, "Neg", "twice", y);
    TF_DeleteTensor(fetch(session, twice, x, FLOATS(DIMS(1), 5)));
    TF_UpdateEdge(graph, x, (TF_Input){twice.oper, 0}, status);
    TF_Tensor* rewired = fetch(session, twice, x, FLOATS(DIMS(1), 5));
    EXPECT(*(float*)TF_TensorData(rewired) == -5);
    TF_DeleteTensor(rewired);
    delete_session(session);
}

/* A result that is a constant or a variable's value is the caller's to overwrite. */
static void results_are_copies(TF_Graph* graph, TF_Session* session) {
    float ones[64];
    for (int i = 0; i < 64; i++) ones[i] = 1;
    TF_Output fixed = constant(graph, "fixed", tensor(TF_FLOAT, DIMS(64), ones));
    TF_Output variable = source(graph, "VariableV2", "variable", TF_FLOAT, DIMS(64));
    run(session, NODE(graph, "Assign", "init", variable, fixed), NOTHING);
    for (int round = 0; round < 4; round++) {
        TF_Tensor* result = fetch(session, round % 2 ? fixed : variable, NOTHING);
        EXPECT(!memcmp(TF_TensorData(result), ones, sizeof ones));
        memset(TF_TensorData(result), 0, sizeof ones);
        TF_DeleteTensor(result);
    }
}

static void count_release(void* data, size_t length, void* count) {
    (void)data, (void)length;
    ++*(int*)count;
}

/* TensorFlow declares these in a header that only C++ can read. */
static void experimental(TFE_Context* context) {
    _Alignas(64) float numbers[] = {1, 2};
    int releases = 0;
    TFE_TensorHandle* x = TFE_NewTensorHandleFromDeviceMemory(context, "/cpu:0", TF_FLOAT, DIMS(2), numbers, 8,
                                                              count_release, &releases, status);
    EXPECT(TFE_TensorHandleDevicePointer(x, status) == numbers && TFE_TensorHandleDeviceMemorySize(x, status) == 8);
    TFE_Op* op = OP(context, "Exp", x);
    TFE_OpReset(op, "Neg", NULL, status);
    TFE_OpAddInput(op, x, status);
    TFE_TensorHandle* negated = execute(op);
    EXPECT(((float*)TFE_TensorHandleDevicePointer(negated, status))[1] == -2);
    TFE_DeleteTensorHandle(negated);
    TFE_DeleteTensorHandle(x);
    INVALID(TFE_NewTensorHandleFromDeviceMemory(context, "/gpu:0", TF_FLOAT, DIMS(2), numbers, 8, count_release,
                                                &releases, status),
            "no device");
    EXPECT(releases == 2);
    REFUSED(TFE_EnableCollectiveOps(context, "", 0, status), "other machines");
}

static void eager(void) {
    TFE_Context* context = new_context();
    for (int size = 1; size < 4; size++) {
        TFE_TensorHandle* x = handle(FLOATS(DIMS(size), 1, 2, 3));
        TFE_DeleteTensorHandle(execute(OP(context, "Exp", x)));
        TFE_DeleteTensorHandle(x);
    }
    EXPECT(TFUSE_ContextCompilations(context) == 1);
    INVALID(TFE_NewOp(context, NULL, status), "argument 'name'");
    INVALID(TFE_NewTensorHandle(NULL, status), "argument 'tensor'");
    TFE_TensorHandle* forged = handle(TF_AllocateTensor(TF_RESOURCE, NONE, 64));
    INVALID(execute(OP(context, "VarIsInitializedOp", forged)), "must be the result of an op");
    INVALID(TFE_TensorHandleDim(forged, 0, status), "no axis 0");
    TFE_Op* op = new_op(context, "Squeeze", NONE);
    INVALID(TFE_OpAddInput(op, NULL, status), "argument 'input'");
    INVALID(TFE_Execute(op, NULL, NULL, status), "argument 'count'");
    TFE_OpSetAttrIntList(op, "squeeze_dims", NULL, 1);
    INVALID(execute(op), "attribute 'squeeze_dims'");
    TFE_DeleteTensorHandle(forged);
    experimental(context);
    TFE_DeleteContext(context);
}

/* Nothing here may take quadratic time, or recurse for each node. */
static void long_chain(void) {
    TF_Graph *graph = TF_NewGraph(), *copy = TF_NewGraph();
    TF_Output first = source(graph, "Placeholder", "first", TF_FLOAT, DIMS(3)), last = first;
    char name[16];
    for (int i = 0; i < 100000; i++) {
        sprintf(name, "%d", i);
        TF_OperationDescription* node = describe(graph, "Identity", name, PORTS(last));
        TF_AddControlInput(node, first.oper);
        last = finish(node);
    }
    TF_Buffer* file = TF_NewBuffer();
    TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
    TF_GraphToGraphDef(graph, file, status);
    TF_GraphImportGraphDef(copy, file, options, status);
    EXPECT(TF_GraphGetTensorNumDims(copy, named(copy, name), status) == 1);
    TF_Session* session = new_session(copy);
    TF_Tensor* result = fetch(session, named(copy, name), named(copy, "first"), FLOATS(DIMS(3), 1, 2, 3));
    EXPECT(result && ((float*)TF_TensorData(result))[2] == 3);
}

int main(int count, char** arguments) {
    status = TF_NewStatus();
    if (count > 1 && !strcmp(arguments[1], "long")) return long_chain(), failures;
    TF_Graph* graph = TF_NewGraph();
    TF_Output x = source(graph, "Placeholder", "x", TF_FLOAT, DIMS(-1)), y = NODE(graph, "Neg", "y", x);
    TF_Session* session = new_session(graph);
    bad_tensors();
    bad_graphs(graph, x);
    bad_runs(graph, session, x, y);
    outside_inference(graph, session, x, y);
    compiled_once(graph, x, y);
    results_are_copies(graph, session);
    eager();
    delete_session(session);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
    return failures;
}
