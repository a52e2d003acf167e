/* Functions and loops. */

#include "support.h"

/* (a, b) -> (a * b + a, -a) */
static TF_Function* make_function(void) {
    TF_Graph* body = TF_NewGraph();
    TF_Output a = source(body, "Placeholder", "A-1", TF_FLOAT, NULL, -1),
              b = source(body, "Placeholder", "b", TF_FLOAT, NULL, -1);
    TF_Output sum = NODE(body, "AddV2", "sum", NODE(body, "Mul", "product", a, b), a),
              negated = NODE(body, "Neg", "negated", a);
    TF_Output inputs[] = {a, b}, outputs[] = {sum, negated};

    TF_GraphToFunction(body, "bad", 0, -1, NULL, 2, (TF_Output[]){a, a}, 2, outputs, NULL, NULL, NULL, status);
    show_code("an input twice");
    TF_GraphToFunction(body, "bad", 0, 1, (const TF_Operation*[]){sum.oper}, 2, inputs, 1, outputs, NULL, NULL, NULL,
                       status);
    show_code("a node left out");
    TF_GraphToFunction(body, "bad", 0, -1, NULL, 2, inputs, 2, outputs, (const char*[]){"y", "y"}, NULL, NULL, status);
    show_code("an output's name twice");
    TF_GraphToFunction(body, "bad", 0, -1, NULL, 2, inputs, 1, &(TF_Output){sum.oper, 3}, NULL, NULL, NULL, status);
    show_code("no such output");
    TF_Function* function =
        TF_GraphToFunction(body, "Twofold", 0, -1, NULL, 2, inputs, 2, outputs, NULL, NULL, "about", status);
    CHECK();
    TF_DeleteGraph(body);
    return function;
}

static void in_a_graph(TF_Function* function) {
    TF_Graph* graph = TF_NewGraph();
    TF_GraphCopyFunction(graph, function, NULL, status);
    TF_GraphCopyFunction(graph, function, NULL, status);
    show_code("copied twice");
    TF_Function* held[2];
    printf("%d of %d functions\n", TF_GraphGetFunctions(graph, held, 2, status), TF_GraphNumFunctions(graph));
    TF_FunctionSetAttrValueProto(held[0], "_note", "\x18\x2a", 2, status);
    TF_Buffer* buffer = TF_NewBuffer();
    TF_FunctionGetAttrValueProto(held[0], "absent", buffer, status);
    show_code("no such attribute");
    TF_FunctionGetAttrValueProto(held[0], "_note", buffer, status);
    show_bytes(TF_FunctionName(held[0]), buffer);
    TF_GraphCopyFunction(graph, held[0], NULL, status);
    show_code("another of the same name");
    TF_DeleteFunction(held[0]);
    TF_GraphGetOpDef(graph, "Twofold", buffer = TF_NewBuffer(), status);
    show_bytes("signature", buffer);

    TF_Output x = source(graph, "Placeholder", "x", TF_FLOAT, DIMS(2));
    TF_Output call = NODE(graph, "Twofold", "call", x, constant(graph, "ten", FLOATS(NONE, 10)));
    TF_Session* session = new_session(graph);
    for (; call.index < 2; call.index++) show("called", fetch(session, call, x, FLOATS(DIMS(2), 1, 2)));
    delete_session(session);
    TF_DeleteGraph(graph);
}

static void eagerly(TF_Function* function) {
    TFE_Context* context = new_context();
    TFE_TensorHandle *x = handle(FLOATS(DIMS(2), 3, 4)), *results[3];
    TFE_ContextAddFunction(context, function, status);
    for (int is_indirect = 0; is_indirect < 2; is_indirect++) {
        TFE_Op* op = is_indirect ? new_op(context, "PartitionedCall", NONE) : OP(context, "Twofold", x, x);
        if (is_indirect) {
            TFE_OpAddInputList(op, ARRAY(TFE_TensorHandle*, x, x), status);
            TFE_OpSetAttrTypeList(op, "Tout", ARRAY(TF_DataType, TF_FLOAT, TF_FLOAT));
            TFE_OpSetAttrFunctionName(op, "f", "Twofold", 7);
        }
        int count = 3;
        TFE_Execute(op, results, &count, status);
        CHECK();
        for (int i = 0; i < count; i++) show_handle("eager call", results[i]);
        TFE_DeleteOp(op);
    }
    printf("has it %d\n", TFE_ContextHasFunction(context, "Twofold"));
    TFE_ContextRemoveFunction(context, "Twofold", status);
    printf("has it %d\n", TFE_ContextHasFunction(context, "Twofold"));
    TFE_ContextRemoveFunction(context, "Twofold", status);
    show_code("removed twice");

    TF_Buffer* namesake = read_file("function.pb");
    TFE_ContextAddFunctionDef(context, namesake->data, namesake->length, status);
    show_handle("another of the same name", execute(OP(context, "Twofold", x, x)));
    TF_DeleteBuffer(namesake);
    TFE_DeleteTensorHandle(x);
    TFE_DeleteContext(context);
}

/* No result needs the write. It runs when the function is the op, and not when an attribute names the function. */
static void loose_effects(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_Output variable = source(graph, "VarHandleOp", "v", TF_FLOAT, NONE);
    TF_Output inputs[] = {variable, source(graph, "Placeholder", "x", TF_FLOAT, NONE)};
    TF_Output add = NODE(graph, "AssignAddVariableOp", "add", variable, inputs[1]);
    TF_Output negated = NODE(graph, "Neg", "negated", inputs[1]);
    TF_Function* function =
        TF_GraphToFunction(graph, "Adding", 0, -1, NULL, 2, inputs, 1, &negated, NULL, NULL, NULL, status);
    TF_GraphCopyFunction(graph, function, NULL, status);
    TF_DeleteFunction(function);

    TF_OperationDescription* node = describe(graph, "StatefulPartitionedCall", "indirect", NONE);
    TF_AddInputList(node, inputs, 2);
    TF_SetAttrTypeList(node, "Tout", ARRAY(TF_DataType, TF_FLOAT));
    TF_SetAttrFuncName(node, "f", "Adding", 6);
    TF_Output calls[] = {add, finish(node), NODE(graph, "Adding", "direct", variable, inputs[1])};
    TF_SetAttrType(node = describe(graph, "ReadVariableOp", "read", PORTS(variable)), "dtype", TF_FLOAT);
    TF_Output read = finish(node);

    TF_Session* session = new_session(graph);
    run(session, NODE(graph, "AssignVariableOp", "init", variable, inputs[1]), inputs[1], FLOATS(NONE, 0));
    for (int i = 0; i < 3; i++) {
        run(session, calls[i], inputs[1], FLOATS(NONE, 1));
        show(TF_OperationName(calls[i].oper), fetch(session, read, NOTHING));
    }
    delete_session(session);
    TF_DeleteGraph(graph);
}

/* Doubles a vector until a counter reaches a fed limit. */
static void loops(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_Output limit = source(graph, "Placeholder", "limit", TF_INT32, NONE), last[3];
    TF_Output first[] = {constant(graph, "zero", INTS(NONE, 0)), limit,
                         constant(graph, "start", FLOATS(DIMS(2), 1, 3))};
    TF_WhileParams aborted = TF_NewWhile(graph, first, 3, status);
    TF_AbortWhile(&aborted);

    TF_WhileParams loop = TF_NewWhile(graph, first, 3, status);
    loop.name = "doubling";
    loop.cond_output = NODE(loop.cond_graph, "Less", "less", loop.cond_inputs[0], loop.cond_inputs[1]);
    loop.body_outputs[0] =
        NODE(loop.body_graph, "AddV2", "next", loop.body_inputs[0], constant(loop.body_graph, "one", INTS(NONE, 1)));
    loop.body_outputs[1] = loop.body_inputs[1];
    loop.body_outputs[2] = NODE(loop.body_graph, "AddV2", "doubled", loop.body_inputs[2], loop.body_inputs[2]);
    TF_FinishWhile(&loop, status, last);
    CHECK();

    printf("%s, %s\n", TF_OperationName(last[2].oper), TF_OperationOpType(named(graph, "doubling/Merge").oper));

    /* TensorFlow's optimizer breaks this loop, so the config switches it off. */
    TF_SessionOptions* options = TF_NewSessionOptions();
    TF_SetConfig(options, "\x52\x05\x52\x03\x98\x01\x01", 7, status);
    TF_Session* session = TF_NewSession(graph, options, status);
    TF_DeleteSessionOptions(options);
    show("five trips", fetch(session, last[2], limit, INTS(NONE, 5)));
    show("no trips", fetch(session, last[2], limit, INTS(NONE, 0)));
    TF_Buffer* soon = TF_NewBufferFromString("\x10\x32", 2);
    TF_Tensor *forever = INTS(NONE, INT32_MAX), *result;
    TF_SessionRun(session, soon, &limit, &forever, 1, &last[2], &result, 1, NONE, NULL, status);
    show("with a timeout", result);
    TF_DeleteTensor(forever);
    TF_DeleteBuffer(soon);
    delete_session(session);
    TF_DeleteGraph(graph);
}

void functions(void) {
    TF_Function* made = make_function();
    TF_Buffer* proto = TF_NewBuffer();
    TF_FunctionToFunctionDef(made, proto, status);
    TF_Function* function = TF_FunctionImportFunctionDef(proto->data, proto->length, status);
    TF_FunctionImportFunctionDef("\xff", 1, status);
    show_code("not a function");
    in_a_graph(function);
    eagerly(function);
    TF_DeleteBuffer(proto);
    TF_DeleteFunction(made);
    TF_DeleteFunction(function);
    loose_effects();
    loops();
}
