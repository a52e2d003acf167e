/* Building a graph op by op: what is inferred, and what is refused. */

#include "support.h"

static void refused(const char* label, TF_OperationDescription* description) {
    printf("null %d, ", TF_FinishOperation(description, status) == NULL);
    show_code(label);
}

static void mistakes(TF_Graph* graph) {
    TF_Output x = named(graph, "x"), w = named(graph, "w"), one = named(graph, "one");
    refused("unknown op", describe(graph, "Frobnicate", "bad", NONE));
    refused("taken name", describe(graph, "Neg", "x", PORTS(x)));
    refused("too few inputs", describe(graph, "AddV2", "bad", PORTS(x)));
    refused("too many inputs", describe(graph, "Neg", "bad", PORTS(x, x)));
    refused("mixed dtypes", describe(graph, "AddV2", "bad", PORTS(x, one)));
    refused("dtype not allowed", describe(graph, "Sigmoid", "bad", PORTS(one)));
    refused("tensor for a list", describe(graph, "AddN", "bad", PORTS(x)));
    refused("missing attribute", describe(graph, "Placeholder", "bad", NONE));
    refused("shapes that do not broadcast", describe(graph, "AddV2", "bad", PORTS(x, w)));
    refused("shapes that do not multiply", describe(graph, "MatMul", "bad", PORTS(w, w)));
    refused("value for a reference", describe(graph, "Assign", "bad", PORTS(w, w)));
    refused("removed op", describe(graph, "BatchMatrixInverse", "bad", PORTS(w)));

    TF_OperationDescription* bad = describe(graph, "Neg", "bad", NONE);
    TF_AddInputList(bad, PORTS(x));
    refused("list for a tensor", bad);
    bad = describe(graph, "Neg", "bad", PORTS(x));
    TF_SetAttrType(bad, "T", TF_DOUBLE);
    refused("attribute against input", bad);
    bad = describe(graph, "MatMul", "bad", PORTS(x, w));
    TF_SetAttrInt(bad, "transpose_a", 1);
    refused("attribute of another type", bad);
    bad = describe(graph, "LeakyRelu", "bad", PORTS(x));
    TF_SetAttrFloat(bad, "alpha", 1);
    TF_SetAttrFloat(bad, "alpha", 2);
    refused("attribute set twice", bad);
    bad = describe(graph, "Split", "bad", PORTS(one, x));
    TF_SetAttrInt(bad, "num_split", 0);
    refused("attribute under its minimum", bad);
    bad = describe(graph, "BiasAdd", "bad", PORTS(x, x));
    TF_SetAttrString(bad, "data_format", "HWCN", 4);
    refused("attribute that is no choice", bad);
    bad = describe(graph, "MaxPool", "never_run", PORTS(named(graph, "filter")));
    TF_SetAttrIntList(bad, "ksize", DIMS(1, 2, 3, 4));
    TF_SetAttrIntList(bad, "strides", DIMS(1, 1, 1, 1));
    TF_SetAttrString(bad, "padding", "VALID", 5);
    refused("attributes that only a run refuses", bad);
    printf("left out %d\n", TF_GraphOperationByName(graph, "bad") == NULL);
}

static void set_shapes(TF_Graph* graph) {
    TF_Output open = source(graph, "Placeholder", "open", TF_FLOAT, NULL, -1);
    show_shape(graph, open);
    TF_GraphSetTensorShape(graph, open, DIMS(2, -1), status);
    TF_GraphSetTensorShape(graph, open, NULL, -1, status);
    show_shape(graph, open);
    TF_GraphSetTensorShape(graph, open, DIMS(-1, 5), status);
    show_shape(graph, NODE(graph, "Relu", "after_open", open));
    TF_GraphSetTensorShape(graph, open, DIMS(3, 5), status);
    show_code("another size");
    TF_GraphSetTensorShape(graph, open, DIMS(2), status);
    show_code("another rank");
    TF_GraphGetTensorShape(graph, open, DIMS(0, 0, 0), status);
    show_code("room for another rank");
}

static void constants(TF_Graph* graph) {
    float many[200];
    for (int i = 0; i < 200; i++) many[i] = i;
    TF_Output total =
        NODE(graph, "Sum", "total", constant(graph, "many", tensor(TF_FLOAT, DIMS(1, 200), many)), named(graph, "one"));
    TF_Output tried[] = {named(graph, "one"), total, named(graph, "product"),
                         NODE(graph, "Shape", "of_w", named(graph, "w"))};
    for (int i = 0; i < 4; i++) {
        TF_Tensor* value = NULL;
        printf("constant %d, ", TF_TryEvaluateConstant(graph, tried[i], &value, status));
        show(TF_OperationName(tried[i].oper), value);
    }
}

void building(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_Output x = source(graph, "Placeholder", "x", TF_FLOAT, DIMS(-1, 3));
    TF_Output w = constant(graph, "w", FLOATS(DIMS(3, 2), 1, 2, 3, 4, 5, 6));
    TF_Output one = constant(graph, "one", INTS(NONE, 1));
    TF_Output product = NODE(graph, "MatMul", "product", x, w);

    TF_OperationDescription* description = describe(graph, "ConcatV2", "joined", NONE);
    TF_AddInputList(description, PORTS(product, x, x));
    TF_AddInput(description, one);
    TF_AddControlInput(description, w.oper);
    TF_AddControlInput(description, one.oper);
    TF_ColocateWith(description, x.oper);
    TF_SetDevice(description, "/cpu:0");
    TF_Output joined = finish(description);

    description = describe(graph, "Split", "halves", PORTS(one, joined));
    TF_SetAttrInt(description, "num_split", 2);
    TF_Output halves = finish(description);
    description = describe(graph, "IdentityN", "mixed", NONE);
    TF_AddInputList(description, PORTS({halves.oper, 1}, one));
    finish(description);

    NODE(graph, "Reshape", "like", source(graph, "Placeholder", "any", TF_FLOAT, NULL, -1),
         NODE(graph, "Shape", "shape", joined));
    NODE(graph, "Assign", "assign", source(graph, "VariableV2", "old", TF_FLOAT, DIMS(3, 2)), w);
    description =
        describe(graph, "ReadVariableOp", "read", PORTS(source(graph, "VarHandleOp", "new", TF_INT64, DIMS(4, -1))));
    TF_SetAttrType(description, "dtype", TF_INT64);
    finish(description);
    description = describe(graph, "Conv2D", "conv",
                           PORTS(source(graph, "Placeholder", "image", TF_FLOAT, DIMS(-1, 9, -1, 3)),
                                 source(graph, "Placeholder", "filter", TF_FLOAT, DIMS(3, 3, 3, 8))));
    TF_SetAttrIntList(description, "strides", DIMS(1, 2, 2, 1));
    TF_SetAttrString(description, "padding", "VALID", 5);
    finish(description);
    show_graph(graph);

    printf("lists of %d and %d\n", TF_OperationInputListLength(joined.oper, "values", status),
           TF_OperationOutputListLength(halves.oper, "output", status));
    printf("%d, ", TF_OperationInputListLength(joined.oper, "output", status));
    show_code("no such list");
    TF_Output inputs[4];
    TF_OperationAllInputs(joined.oper, inputs, 4);
    printf("last input %s\n", TF_OperationName(inputs[3].oper));
    TF_Buffer* buffer = TF_NewBuffer();
    TF_GraphGetOpDef(graph, "Frobnicate", buffer, status);
    show_code("unknown signature");
    TF_GraphGetOpDef(graph, "AddN", buffer, status);
    TF_GraphVersions(graph, buffer, status);
    show_code("buffer in use");
    show_bytes("signature", buffer);
    TF_GraphVersions(graph, buffer = TF_NewBuffer(), status);
    show_bytes("versions", buffer);
    TF_OperationToNodeDef(named(graph, "like").oper, buffer = TF_NewBuffer(), status);
    printf("a NodeDef of %zu bytes\n", buffer->length);
    TF_DeleteBuffer(buffer);

    mistakes(graph);
    set_shapes(graph);
    constants(graph);
    TF_UpdateEdge(graph, named(graph, "any"), (TF_Input){product.oper, 0}, status);
    printf("rewired to %s\n", TF_OperationName(TF_OperationInput((TF_Input){product.oper, 0}).oper));
    TF_UpdateEdge(graph, w, (TF_Input){product.oper, 2}, status);
    show_code("no such input");
    TF_DeleteGraph(graph);
}
