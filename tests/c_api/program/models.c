/* SavedModels, checkpoints and tables. */

#include "support.h"
#include "tensorflow/c/c_api_experimental.h"

static void second_generation(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_SessionOptions* options = TF_NewSessionOptions();
    TF_Buffer* meta = TF_NewBuffer();
    TF_LoadSessionFromSavedModel(options, NULL, "module", ARRAY(const char*, "serve", "gpu"), graph, NULL, status);
    show_code("no such tags");
    load("absent", graph);
    show_code("no such folder");
    printf("corrupt: null %d, ", load("corrupt", graph) == NULL);
    printf("failed %d\n", TF_GetCode(status) != TF_OK);
    TF_Session* session =
        TF_LoadSessionFromSavedModel(options, NULL, "module", ARRAY(const char*, "serve"), graph, meta, status);
    CHECK();
    printf("a MetaGraphDef of %zu bytes, %d functions\n", meta->length, TF_GraphNumFunctions(graph));
    TF_DeleteBuffer(meta);
    TF_DeleteSessionOptions(options);

    TF_Output words = named(graph, "look_up_words"), ids = named(graph, "StatefulPartitionedCall");
    TF_Output x = named(graph, "serving_default_x"), y = named(graph, "StatefulPartitionedCall_1");
    show_shape(graph, x);
    show_shape(graph, y);
    show("looked up", fetch(session, ids, words, TEXTS(DIMS(3), "cherry", "durian", "apple")));
    show("served", fetch(session, y, x, FLOATS(DIMS(1, 2), 1, 2)));

    TF_Output bias = source(graph, "Placeholder", "new_bias", TF_FLOAT, DIMS(2));
    run(session, NODE(graph, "AssignVariableOp", "set_bias", named(graph, "bias"), bias), bias,
        FLOATS(DIMS(2), 100, 200));
    show("with a weight that no signature writes", fetch(session, y, x, FLOATS(DIMS(1, 2), 1, 2)));
    run(session, named(graph, "StatefulPartitionedCall_4"), named(graph, "saver_filename"),
        TEXTS(NONE, "module/variables/variables"));
    show_code("restoring");
    show("restored", fetch(session, y, x, FLOATS(DIMS(1, 2), 1, 2)));
    delete_session(session);
    TF_DeleteGraph(graph);
}

static void first_generation(void) {
    TF_Graph* graph = TF_NewGraph();
    TF_Session* session = load("regression", graph);
    CHECK();
    TF_Output x = named(graph, "x"), y = named(graph, "y"), path = named(graph, "save/Const");
    show_shape(graph, y);
    show("loaded", fetch(session, y, x, FLOATS(DIMS(2), 1, 2)));
    for (int step = 0; step < 20; step++) run(session, named(graph, "train"), x, FLOATS(DIMS(3), 0, 1, 2));
    show("trained", fetch(session, y, x, FLOATS(DIMS(2), 1, 2)));
    delete_session(session);

    session = new_session(graph);
    TF_Output restore = named(graph, "save/restore_all");
    run(session, named(graph, "init"), NOTHING);
    show("initialized", fetch(session, y, x, FLOATS(DIMS(2), 1, 2)));
    const char* prefixes[] = {"saved", "regression/variables/variables", "saved", "absent",
                              "module/variables/variables"};
    for (int i = 0; i < 5; i++) {
        run(session, restore, path, TEXTS(NONE, prefixes[i]));
        show_code(prefixes[i]);
        show("restored", fetch(session, y, x, FLOATS(DIMS(2), 1, 2)));
    }
    delete_session(session);
    TF_DeleteGraph(graph);
}

static void tables(void) {
    TF_Graph* graph = import_file("tables.pb");
    TF_Session* session = new_session(graph);
    TF_Output words = named(graph, "words"), ids = named(graph, "ids"), counts = named(graph, "counts");
    show("not initialized", fetch(session, ids, words, TEXTS(DIMS(1), "banana")));
    run(session, named(graph, "init"), named(graph, "path"), TEXTS(NONE, "vocabulary.txt"));
    show("from a file", fetch(session, ids, words, TEXTS(DIMS(2), "banana", "fig")));
    show("nothing inserted", fetch(session, counts, NOTHING));
    run(session, named(graph, "insert"), words, TEXTS(DIMS(1), "fig"));
    show("one inserted", fetch(session, counts, NOTHING));
    run(session, named(graph, "insert"), words, TEXTS(DIMS(1), "plum"));
    show("two inserted", fetch(session, counts, NOTHING));

    TF_Output text = NODE(graph, "ReadFile", "text", constant(graph, "own_path", TEXTS(NONE, "vocabulary.txt")));
    show("a file that the program names", fetch(session, text, NOTHING));
    delete_session(session);
    TF_DeleteGraph(graph);
}

static void checkpoints(void) {
    TF_CheckpointReader* reader = TF_NewCheckpointReader("absent", status);
    show_code("no such checkpoint");
    reader = TF_NewCheckpointReader("saved", status);
    CHECK();
    int64_t size;
    TF_CheckpointReaderGetVariableShape(reader, "slope", &size, TF_CheckpointReaderGetVariableNumDims(reader, "slope"),
                                        status);
    printf("%d tensors from '%s' on, has %d %d, dtype %d, size %ld\n", TF_CheckpointReaderSize(reader),
           TF_CheckpointReaderGetVariable(reader, 0), TF_CheckpointReaderHasTensor(reader, "slope"),
           TF_CheckpointReaderHasTensor(reader, "absent"), TF_CheckpointReaderGetVariableDataType(reader, "slope"),
           (long)size);
    show("slope", TF_CheckpointReaderGetTensor(reader, "slope", status));
    TF_DeleteCheckpointReader(reader);
}

void models(void) {
    second_generation();
    first_generation();
    tables();
    checkpoints();
}
