/* Short ways to make things and to print them. Messages are never printed, since only codes must match. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

extern _Thread_local TF_Status* status;

/* An array literal, and then its length. */
#define ARRAY(type, ...) (type[]){__VA_ARGS__}, (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define DIMS(...) ARRAY(int64_t, __VA_ARGS__)
#define PORTS(...) ARRAY(TF_Output, __VA_ARGS__)
#define NONE NULL, 0

#define FLOATS(dims, ...) tensor(TF_FLOAT, dims, (float[]){__VA_ARGS__})
#define INTS(dims, ...) tensor(TF_INT32, dims, (int32_t[]){__VA_ARGS__})
#define TEXTS(dims, ...) tensor(TF_STRING, dims, (const char*[]){__VA_ARGS__})

/* Ends the program if the last call failed. */
#define CHECK() check(__FILE__, __LINE__)
void check(const char* file, int line);
void show_code(const char* label);

/* Copies numbers, or C strings. */
TF_Tensor* tensor(TF_DataType dtype, const int64_t* dims, int rank, const void* elements);
/* Prints a tensor, or the last code if it is null, and deletes it. */
void show(const char* label, TF_Tensor* tensor);
/* Prints a buffer's bytes and deletes it. */
void show_bytes(const char* label, TF_Buffer* buffer);
void show_shape(TF_Graph* graph, TF_Output output);
/* Each operation with its edges, dtypes, shapes and attributes' names. */
void show_graph(TF_Graph* graph);

TF_Output named(TF_Graph* graph, const char* name);
TF_OperationDescription* describe(TF_Graph* graph, const char* op, const char* name, const TF_Output* inputs,
                                  int count);
TF_Output finish(TF_OperationDescription* description);
#define NODE(graph, op, name, ...) finish(describe(graph, op, name, PORTS(__VA_ARGS__)))
/* A placeholder or a variable. */
TF_Output source(TF_Graph* graph, const char* op, const char* name, TF_DataType dtype, const int64_t* dims, int rank);
/* Deletes the tensor. */
TF_Output constant(TF_Graph* graph, const char* name, TF_Tensor* value);

TF_Buffer* read_file(const char* path);
TF_Graph* import_file(const char* path);
TF_Session* new_session(TF_Graph* graph);
TF_Session* load(const char* folder, TF_Graph* graph);
void delete_session(TF_Session* session);
/* With at most one feed, which is deleted, and one fetch or one target. What is left out is NOTHING. */
TF_Tensor* fetch(TF_Session* session, TF_Output output, TF_Output feed, TF_Tensor* value);
void run(TF_Session* session, TF_Output target, TF_Output feed, TF_Tensor* value);
#define NOTHING (TF_Output){NULL, 0}, NULL

TFE_Context* new_context(void);
/* Deletes the tensor. */
TFE_TensorHandle* handle(TF_Tensor* tensor);
TFE_Op* new_op(TFE_Context* context, const char* name, TFE_TensorHandle** inputs, int count);
#define OP(context, name, ...) new_op(context, name, ARRAY(TFE_TensorHandle*, __VA_ARGS__))
/* Runs and deletes an op, and gives its only result, if it has one. */
TFE_TensorHandle* execute(TFE_Op* op);
/* Prints a handle, or the last code if it is null, and deletes it. */
void show_handle(const char* label, TFE_TensorHandle* handle);
