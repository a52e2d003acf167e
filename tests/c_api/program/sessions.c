/* Sessions on graphs that are built op by op. */

#include <pthread.h>

#include "support.h"

static void feeds_and_fetches(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_Output x = source(graph, "Placeholder", "x", TF_FLOAT, DIMS(-1, 2));
    TF_Output product = NODE(graph, "MatMul", "product", x, constant(graph, "w", FLOATS(DIMS(2, 2), 1, -2, 3, -4)));
    TF_Output y = NODE(graph, "Relu", "y", product);
    TF_Session* session = new_session(graph);
    show("one row", fetch(session, y, x, FLOATS(DIMS(1, 2), 1, 2)));
    show("two rows", fetch(session, y, x, FLOATS(DIMS(2, 2), 1, 2, -3, -4)));
    show("no rows", fetch(session, y, x, FLOATS(DIMS(0, 2), 0)));
    show("fed in the middle", fetch(session, y, product, FLOATS(DIMS(3), -1, 0, 1)));
    show("fed and fetched", fetch(session, x, x, FLOATS(DIMS(1, 2), 7, 8)));
    show("not fed", fetch(session, y, NOTHING));
    show("wrong dtype", fetch(session, y, x, INTS(DIMS(1, 2), 1, 2)));
    show("wrong shape", fetch(session, y, x, FLOATS(DIMS(1, 3), 1, 2, 3)));
    show("no such output", fetch(session, (TF_Output){y.oper, 1}, x, FLOATS(DIMS(1, 2), 1, 2)));

    TF_Tensor *values[] = {FLOATS(DIMS(1, 2), 1, 1), NULL}, *results[3];
    TF_Buffer* metadata = TF_NewBuffer();
    values[1] = values[0];
    TF_SessionRun(session, NULL, &x, values, 1, (TF_Output[]){y, product, y}, results, 3, NONE, metadata, status);
    for (int i = 0; i < 3; i++) printf("aligned %d, ", TF_TensorIsAligned(results[i])), show("several", results[i]);
    TF_SessionRun(session, NULL, (TF_Output[]){x, x}, values, 2, &y, results, 1, NONE, NULL, status);
    show("fed twice", results[0]);
    TF_SessionRun(session, NULL, &x, values, 1, NULL, NONE, NONE, NULL, status);
    show_code("nothing to do");
    TF_DeleteBuffer(metadata);
    TF_DeleteTensor(values[0]);

    TF_Output text = source(graph, "Placeholder", "text", TF_STRING, NULL, -1);
    TF_Output doubled = NODE(graph, "Add", "doubled", text, text),
              flags = source(graph, "Placeholder", "flags", TF_BOOL, DIMS(2));
    show("grown", fetch(session, doubled, text, TEXTS(DIMS(3), "", "ab", "long enough once doubled")));
    show("booleans", fetch(session, NODE(graph, "LogicalNot", "not", flags), flags, tensor(TF_BOOL, DIMS(2), "\1\0")));

    TF_DeviceList* devices = TF_SessionListDevices(session, status);
    printf("%d %s %s %ld\n", TF_DeviceListCount(devices), TF_DeviceListName(devices, 0, status),
           TF_DeviceListType(devices, 0, status), (long)TF_DeviceListMemoryBytes(devices, 0, status));
    TF_DeviceListName(devices, 1, status);
    show_code("no such device");
    TF_DeleteDeviceList(devices);

    TF_DeleteGraph(graph);
    TF_Tensor* outliving = fetch(session, y, x, FLOATS(DIMS(1, 2), 2, 2));
    TF_CloseSession(session, status);
    show("closed", fetch(session, y, x, FLOATS(DIMS(1, 2), 1, 2)));
    TF_DeleteSession(session, status);
    show("outliving", outliving);
}

struct counter {
    TF_Session* session;
    TF_Output increment, scaled, x;
};

static void* count(void* argument) {
    struct counter* counter = argument;
    status = TF_NewStatus();
    for (int i = 0; i < 25; i++) {
        run(counter->session, counter->increment, NOTHING);
        CHECK();
        TF_DeleteTensor(fetch(counter->session, counter->scaled, counter->x, FLOATS(DIMS(2), 1, 1)));
        CHECK();
    }
    TF_DeleteStatus(status);
    return NULL;
}

static void variables(int is_resource) {
    TF_Graph* graph = TF_NewGraph();
    TF_Output variable = source(graph, is_resource ? "VarHandleOp" : "VariableV2", "v", TF_FLOAT, DIMS(2));
    TF_Output x = source(graph, "Placeholder", "x", TF_FLOAT, DIMS(2)),
              ones = constant(graph, "ones", FLOATS(DIMS(2), 1, 1));
    const char* assign = is_resource ? "AssignVariableOp" : "Assign";
    TF_Output init = NODE(graph, assign, "init", variable, ones), set = NODE(graph, assign, "set", variable, x);
    TF_OperationDescription* node =
        describe(graph, is_resource ? "AssignAddVariableOp" : "AssignAdd", "add", PORTS(variable, ones));
    if (!is_resource) TF_SetAttrBool(node, "use_locking", 1);
    TF_Output increment = finish(node);
    node = describe(graph, is_resource ? "ReadVariableOp" : "Identity", "read", PORTS(variable));
    if (is_resource) TF_SetAttrType(node, "dtype", TF_FLOAT);
    TF_Output read = finish(node), scaled = NODE(graph, "Mul", "scaled", read, x);

    TF_Session *session = new_session(graph), *other = new_session(graph);
    show("not initialized", fetch(session, scaled, x, FLOATS(DIMS(2), 2, 3)));
    for (int round = 0; round < 3; round++) {
        run(session, init, NOTHING);
        show("initialized", fetch(session, scaled, x, FLOATS(DIMS(2), 2, 3)));
        run(session, increment, NOTHING);
        show("incremented", fetch(session, scaled, x, FLOATS(DIMS(2), 2, 3)));
    }
    show("another session", fetch(other, read, NOTHING));
    run(other, init, NOTHING);
    show("constant so far", fetch(other, scaled, x, FLOATS(DIMS(2), 2, 3)));
    run(other, set, x, FLOATS(DIMS(2), 5, 6));
    show("set", fetch(other, scaled, x, FLOATS(DIMS(2), 2, 3)));
    delete_session(other);

    struct counter counter = {other = new_session(graph), increment, scaled, x};
    pthread_t threads[4];
    run(other, init, NOTHING);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, count, &counter);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    show("counted by four threads", fetch(other, scaled, x, FLOATS(DIMS(2), 1, 2)));
    delete_session(other);
    delete_session(session);
    TF_DeleteGraph(graph);
}

static void by_name(void) {
    TF_SessionOptions* options = TF_NewSessionOptions();
    TF_SetConfig(options, "\xff", 1, status);
    show_code("not a config");
    TF_SetConfig(options, "\x10\x01\x28\x01", 4, status);
    TF_DeprecatedSession* session = TF_NewDeprecatedSession(options, status);
    TF_Buffer* file = read_file("small.pb");
    TF_ExtendGraph(session, file->data, file->length, status);
    TF_Tensor *value = FLOATS(DIMS(1, 2), 1, 2), *result;
    const char* fetches[] = {"sum:0", "absent:0"};
    for (int i = 0; i < 2; i++) {
        TF_Run(session, NULL, (const char*[]){"x"}, &value, 1, &fetches[i], &result, 1, NONE, NULL, status);
        show(fetches[i], result);
    }
    TF_CloseDeprecatedSession(session, status);
    TF_DeleteDeprecatedSession(session, status);
    TF_DeleteTensor(value);
    TF_DeleteBuffer(file);
    TF_DeleteSessionOptions(options);
}

void sessions(void) {
    feeds_and_fetches();
    variables(0);
    variables(1);
    by_name();
}
