/* Each kind of attribute, set and read back. A node may have any whose names start with an underscore. */

#include <math.h>

#include "support.h"

static TF_Operation* with_every_kind(TF_Graph* graph) {
    TF_OperationDescription* node = describe(graph, "Squeeze", "all", PORTS(constant(graph, "x", FLOATS(DIMS(1), 1))));
    TF_SetAttrString(node, "_string", "a\0b", 3);
    TF_SetAttrStringList(node, "_strings", (const void*[]){"one", "", "three"}, ARRAY(size_t, 3, 0, 5));
    TF_SetAttrInt(node, "_int", -5000000000);
    TF_SetAttrIntList(node, "_ints", DIMS(1, -2, 3));
    TF_SetAttrFloat(node, "_float", 2.5);
    for (int twice = 0; twice < 2; twice++) TF_SetAttrFloat(node, "_nan", NAN);
    TF_SetAttrFloatList(node, "_floats", ARRAY(float, 0.5, 1.5));
    TF_SetAttrBool(node, "_bool", 7);
    TF_SetAttrBoolList(node, "_bools", ARRAY(unsigned char, 0, 1, 2));
    TF_SetAttrType(node, "_type", TF_HALF);
    TF_SetAttrTypeList(node, "_types", ARRAY(TF_DataType, TF_BOOL, TF_QINT8));
    TF_SetAttrShape(node, "_shape", DIMS(2, -1, 4));
    TF_SetAttrShape(node, "_unknown", NULL, -1);
    TF_SetAttrShapeList(node, "_shapes", (const int64_t*[]){(int64_t[]){1, 3}, NULL, (int64_t[]){-1}},
                        ARRAY(int, 2, 0, 1));
    TF_SetAttrTensorShapeProto(node, "_proto", "\x12\x02\x08\x07", 4, status);
    TF_SetAttrTensorShapeProtoList(node, "_protos", (const void*[]){"\x18\x01", "\x12\x02\x08\x09"},
                                   ARRAY(size_t, 2, 4), status);
    TF_SetAttrValueProto(node, "_value", "\x18\x2a", 2, status);
    TF_SetAttrFuncName(node, "_function", "named!", 5);
    TF_SetAttrPlaceholder(node, "_placeholder", "later");
    TF_Tensor* tensors[] = {INTS(NONE, 3), TEXTS(DIMS(2), "short", "a string that is too long to lie in place"),
                            tensor(TF_QUINT8, DIMS(2), "\x05\xf0")};
    TF_SetAttrTensor(node, "_tensor", tensors[0], status);
    TF_SetAttrTensorList(node, "_tensors", tensors + 1, 2, status);
    for (int i = 0; i < 3; i++) TF_DeleteTensor(tensors[i]);
    return finish(node).oper;
}

static void metadata(TF_Operation* node) {
    const char* names[] = {"_string", "_strings", "_int", "_ints", "_float", "_floats", "_bool", "_bools", "_type",
                           "_types", "_shape", "_unknown", "_shapes", "_proto", "_value", "_function", "_placeholder",
                           "_tensor", "T", "squeeze_dims"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        TF_AttrMetadata about = TF_OperationGetAttrMetadata(node, names[i], status);
        CHECK();
        printf("list %d of %ld, type %d, ", about.is_list, (long)about.list_size, about.type);
        if (about.type == TF_ATTR_STRING || about.type == TF_ATTR_SHAPE) printf("total %ld, ", (long)about.total_size);
        TF_Buffer* proto = TF_NewBuffer();
        TF_OperationGetAttrValueProto(node, names[i], proto, status);
        show_bytes(names[i], proto);
    }
    TF_OperationGetAttrMetadata(node, "absent", status);
    show_code("no such attribute");
}

static void numbers(TF_Operation* node) {
    int64_t ints[4] = {0};
    float floats[3] = {0};
    unsigned char bools[4] = {0};
    TF_DataType types[3] = {0};
    TF_OperationGetAttrInt(node, "_int", ints, status);
    TF_OperationGetAttrIntList(node, "_ints", ints + 1, 2, status);
    TF_OperationGetAttrFloat(node, "_float", floats, status);
    TF_OperationGetAttrFloatList(node, "_floats", floats + 1, 2, status);
    TF_OperationGetAttrBool(node, "_bool", bools, status);
    TF_OperationGetAttrBoolList(node, "_bools", bools + 1, 3, status);
    TF_OperationGetAttrType(node, "_type", types, status);
    TF_OperationGetAttrTypeList(node, "_types", types + 1, 2, status);
    for (int i = 0; i < 4; i++) printf("%ld %g %d %d\n", (long)ints[i], floats[i % 3], bools[i], types[i % 3]);
    TF_OperationGetAttrInt(node, "_float", ints, status);
    show_code("float as int");
    TF_OperationGetAttrIntList(node, "_int", ints, 1, status);
    show_code("int as list");
}

static void strings_and_shapes(TF_Operation* node) {
    char text[9] = "????????";
    void* starts[3];
    size_t lengths[3];
    TF_OperationGetAttrString(node, "_string", text, 8, status);
    printf("%s %s\n", text, text + 2);
    TF_OperationGetAttrStringList(node, "_strings", starts, lengths, 3, text, 8, status);
    for (int i = 0; i < 3; i++)
        printf("'%.*s' at %d\n", (int)lengths[i], (char*)starts[i], (int)((char*)starts[i] - text));
    TF_OperationGetAttrStringList(node, "_strings", starts, lengths, 3, text, 7, status);
    show_code("too little room for strings");

    int64_t sizes[3], *shapes[3];
    int ranks[3];
    TF_OperationGetAttrShape(node, "_shape", sizes, 3, status);
    TF_OperationGetAttrShape(node, "_unknown", NULL, -1, status);
    printf("shape %ld %ld %ld\n", (long)sizes[0], (long)sizes[1], (long)sizes[2]);
    TF_OperationGetAttrShapeList(node, "_shapes", shapes, ranks, 3, sizes, 3, status);
    printf("ranks %d %d %d, sizes %ld %ld\n", ranks[0], ranks[1], ranks[2], (long)shapes[0][1], (long)shapes[2][0]);
    TF_OperationGetAttrShapeList(node, "_shapes", shapes, ranks, 3, sizes, 2, status);
    show_code("too little room for shapes");
}

void attributes(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_Operation* node = with_every_kind(graph);
    metadata(node);
    numbers(node);
    strings_and_shapes(node);

    TF_Buffer* protos[3] = {TF_NewBuffer()};
    TF_Tensor* tensors[3];
    TF_OperationGetAttrTensorShapeProto(node, "_proto", protos[0], status);
    TF_OperationGetAttrTensorShapeProtoList(node, "_protos", protos + 1, 2, status);
    TF_OperationGetAttrTensor(node, "_tensor", tensors, status);
    TF_OperationGetAttrTensorList(node, "_tensors", tensors + 1, 2, status);
    for (int i = 0; i < 3; i++) show_bytes("shape", protos[i]), show("tensor", tensors[i]);
    TF_DeleteGraph(graph);
}
