/* Importing a GraphDef, with each option. */

#include "support.h"

static TF_Graph* graph;
static TF_Buffer* file;

/* Deletes the options. */
static void import(const char* label, TF_ImportGraphDefOptions* options) {
    TF_ImportGraphDefResults* results = TF_GraphImportGraphDefWithResults(graph, file, options, status);
    TF_DeleteImportGraphDefOptions(options);
    show_code(label);
    if (!results) return;
    int count, *indexes;
    TF_Output* outputs;
    TF_Operation** operations;
    const char** names;
    TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
    for (int i = 0; i < count; i++) printf("  output %s:%d\n", TF_OperationName(outputs[i].oper), outputs[i].index);
    TF_ImportGraphDefResultsReturnOperations(results, &count, &operations);
    for (int i = 0; i < count; i++) printf("  operation %s\n", TF_OperationName(operations[i]));
    TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indexes);
    for (int i = 0; i < count; i++) printf("  missing %s:%d\n", names[i], indexes[i]);
    TF_DeleteImportGraphDefResults(results);
}

static TF_ImportGraphDefOptions* under(const char* prefix) {
    TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(options, prefix);
    return options;
}

static void mistakes(void) {
    import("taken names", under(""));
    import("bad prefix", under("a b"));
    TF_ImportGraphDefOptions* options = under("bad");
    TF_ImportGraphDefOptionsAddReturnOutput(options, "negated", 1);
    import("no such output", options);
    TF_ImportGraphDefOptionsAddReturnOperation(options = under("bad"), "absent");
    import("no such operation", options);
    TF_ImportGraphDefOptionsAddInputMapping(options = under("bad"), "x", 0, constant(graph, "int", INTS(NONE, 1)));
    import("mapping of another dtype", options);

    const char* files[] = {"cycle.pb", "unknown_op.pb", "unknown_input.pb", "twins.pb", "no_attribute.pb",
                           "wrong_dtype.pb", "wrong_output.pb", "too_new.pb", "vocabulary.txt"};
    for (size_t i = 0; i < sizeof files / sizeof files[0]; i++) {
        TF_DeleteBuffer(file);
        file = read_file(files[i]);
        import(files[i], under("bad"));
    }
}

void importing(void) {
    TF_Graph* first = import_file("small.pb");
    TF_GraphToGraphDef(first, file = TF_NewBuffer(), status);
    show_graph(first);
    TF_DeleteGraph(first);

    graph = TF_NewGraph();
    import("again", under(""));
    TF_ImportGraphDefOptions* options = under("second");
    TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
    TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, named(graph, "sum"));
    TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, named(graph, "sum"));
    TF_ImportGraphDefOptionsRemapControlDependency(options, "first", named(graph, "x").oper);
    TF_ImportGraphDefOptionsAddControlDependency(options, named(graph, "first").oper);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 0);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
    TF_ImportGraphDefOptionsAddReturnOperation(options, "negated");
    printf("asking for %d and %d\n", TF_ImportGraphDefOptionsNumReturnOutputs(options),
           TF_ImportGraphDefOptionsNumReturnOperations(options));
    import("mapped", options);
    TF_ImportGraphDefOptionsSetUniquifyNames(options = under(""), 1);
    import("unique names", options);

    TF_Output output;
    TF_ImportGraphDefOptionsSetUniquifyPrefix(options = under("second"), 1);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 0);
    TF_GraphImportGraphDefWithReturnOutputs(graph, file, options, &output, 0, status);
    show_code("no room for outputs");
    TF_GraphImportGraphDefWithReturnOutputs(graph, file, options, &output, 1, status);
    printf("unique prefix %s\n", TF_OperationName(output.oper));
    TF_DeleteImportGraphDefOptions(options);

    TF_Buffer* colocation = TF_NewBuffer();
    TF_OperationGetAttrValueProto(output.oper, "_class", colocation, status);
    show_bytes("colocation", colocation);
    mistakes();
    show_graph(graph);

    TF_Session* session = new_session(graph);
    show("twice", fetch(session, named(graph, "second/sum"), named(graph, "x"), FLOATS(DIMS(1, 2), 1, 2)));
    delete_session(session);
    TF_DeleteBuffer(file);
    TF_DeleteGraph(graph);
}
