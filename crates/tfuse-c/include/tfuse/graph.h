/* Graphs: building them, importing them and looking into them. */

#ifndef TFUSE_GRAPH_H
#define TFUSE_GRAPH_H

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A graph owns its operations. Deleting it takes effect once its last session is deleted too. */
typedef struct TF_Graph TF_Graph;
typedef struct TF_Operation TF_Operation;
TF_Graph* TF_NewGraph(void);
void TF_DeleteGraph(TF_Graph*);

typedef struct TF_Input {
    TF_Operation* oper;
    int index;
} TF_Input;

typedef struct TF_Output {
    TF_Operation* oper;
    int index;
} TF_Output;

typedef struct TF_StringView {
    const char* data;
    size_t len;
} TF_StringView;

/* Both give null where there is no such operation. `*pos` starts at 0. */
TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* oper_name);
TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* pos);

/* Serialized messages: a GraphDef, an OpDef, a VersionDef, an OpList and two KernelLists. */
void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* output_graph_def, TF_Status* status);
void TF_GraphGetOpDef(TF_Graph* graph, const char* op_name, TF_Buffer* output_op_def, TF_Status* status);
void TF_GraphVersions(TF_Graph* graph, TF_Buffer* output_version_def, TF_Status* status);
TF_Buffer* TF_GetAllOpList(void);
TF_Buffer* TF_GetAllRegisteredKernels(TF_Status* status);
TF_Buffer* TF_GetRegisteredKernelsForOp(const char* name, TF_Status* status);
int TF_OpIsStateful(const char* op_type, TF_Status* status);

/* What is known before a run. An unknown rank or size is -1. */
int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status);
void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims, TF_Status* status);
void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims, int num_dims, TF_Status* status);
unsigned char TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output, TF_Tensor** result, TF_Status* status);

/* An operation that is being built. Add one input, or one list, for each of the op's arguments. Finishing frees the
 * description, reports any mistake in it, and fills in the attributes that the inputs imply or that have defaults. */
typedef struct TF_OperationDescription TF_OperationDescription;
TF_OperationDescription* TF_NewOperationLocked(TF_Graph* graph, const char* op_type, const char* oper_name);
TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* op_type, const char* oper_name);
void TF_SetDevice(TF_OperationDescription* desc, const char* device);
void TF_AddInput(TF_OperationDescription* desc, TF_Output input);
void TF_AddInputList(TF_OperationDescription* desc, const TF_Output* inputs, int num_inputs);
void TF_AddControlInput(TF_OperationDescription* desc, TF_Operation* input);
void TF_ColocateWith(TF_OperationDescription* desc, TF_Operation* op);
TF_Operation* TF_FinishOperationLocked(TF_OperationDescription* desc, TF_Status* status);
TF_Operation* TF_FinishOperation(TF_OperationDescription* desc, TF_Status* status);

/* Values are copied. A shape's rank is -1 if it is unknown. */
void TF_SetAttrString(TF_OperationDescription* desc, const char* attr_name, const void* value, size_t length);
void TF_SetAttrStringList(TF_OperationDescription* desc, const char* attr_name, const void* const* values,
                          const size_t* lengths, int num_values);
void TF_SetAttrInt(TF_OperationDescription* desc, const char* attr_name, int64_t value);
void TF_SetAttrIntList(TF_OperationDescription* desc, const char* attr_name, const int64_t* values, int num_values);
void TF_SetAttrFloat(TF_OperationDescription* desc, const char* attr_name, float value);
void TF_SetAttrFloatList(TF_OperationDescription* desc, const char* attr_name, const float* values, int num_values);
void TF_SetAttrBool(TF_OperationDescription* desc, const char* attr_name, unsigned char value);
void TF_SetAttrBoolList(TF_OperationDescription* desc, const char* attr_name, const unsigned char* values,
                        int num_values);
void TF_SetAttrType(TF_OperationDescription* desc, const char* attr_name, TF_DataType value);
void TF_SetAttrTypeList(TF_OperationDescription* desc, const char* attr_name, const TF_DataType* values,
                        int num_values);
void TF_SetAttrPlaceholder(TF_OperationDescription* desc, const char* attr_name, const char* placeholder);
void TF_SetAttrFuncName(TF_OperationDescription* desc, const char* attr_name, const char* value, size_t length);
void TF_SetAttrShape(TF_OperationDescription* desc, const char* attr_name, const int64_t* dims, int num_dims);
void TF_SetAttrShapeList(TF_OperationDescription* desc, const char* attr_name, const int64_t* const* dims,
                         const int* num_dims, int num_shapes);
void TF_SetAttrTensorShapeProto(TF_OperationDescription* desc, const char* attr_name, const void* proto,
                                size_t proto_len, TF_Status* status);
void TF_SetAttrTensorShapeProtoList(TF_OperationDescription* desc, const char* attr_name, const void* const* protos,
                                    const size_t* proto_lens, int num_shapes, TF_Status* status);
void TF_SetAttrTensor(TF_OperationDescription* desc, const char* attr_name, TF_Tensor* value, TF_Status* status);
void TF_SetAttrTensorList(TF_OperationDescription* desc, const char* attr_name, TF_Tensor* const* values,
                          int num_values, TF_Status* status);
void TF_SetAttrValueProto(TF_OperationDescription* desc, const char* attr_name, const void* proto, size_t proto_len,
                          TF_Status* status);

/* Changes to operations that are already in a graph. Its sessions see them from their next run on. */
void TF_UpdateEdge(TF_Graph* graph, TF_Output new_src, TF_Input dst, TF_Status* status);
void TF_AddOperationControlInput(TF_Graph* graph, TF_Operation* op, TF_Operation* input);
void TF_RemoveAllControlInputs(TF_Graph* graph, TF_Operation* op);
void TF_SetAttr(TF_Graph* graph, TF_Operation* op, const char* attr_name, TF_Buffer* attr_value_proto,
                TF_Status* status);
void TF_ClearAttr(TF_Graph* graph, TF_Operation* op, const char* attr_name, TF_Status* status);
void TF_SetRequestedDevice(TF_Graph* graph, TF_Operation* op, const char* device);

/* A loop. Build the two graphs from their inputs, set the outputs and the name, and then finish or abort it. */
typedef struct TF_WhileParams {
    const int ninputs;
    TF_Graph* const cond_graph;
    const TF_Output* const cond_inputs;
    TF_Output cond_output;
    TF_Graph* const body_graph;
    const TF_Output* const body_inputs;
    TF_Output* const body_outputs;
    const char* name;
} TF_WhileParams;

TF_WhileParams TF_NewWhile(TF_Graph* g, TF_Output* inputs, int ninputs, TF_Status* status);
void TF_FinishWhile(const TF_WhileParams* params, TF_Status* status, TF_Output* outputs);
void TF_AbortWhile(const TF_WhileParams* params);

/* Names live as long as the graph. A function that fills an array returns how many items there are in all. */
const char* TF_OperationName(TF_Operation* oper);
const char* TF_OperationOpType(TF_Operation* oper);
const char* TF_OperationDevice(TF_Operation* oper);
int TF_OperationNumOutputs(TF_Operation* oper);
TF_DataType TF_OperationOutputType(TF_Output oper_out);
int TF_OperationOutputListLength(TF_Operation* oper, const char* arg_name, TF_Status* status);
int TF_OperationNumInputs(TF_Operation* oper);
TF_DataType TF_OperationInputType(TF_Input oper_in);
int TF_OperationInputListLength(TF_Operation* oper, const char* arg_name, TF_Status* status);
TF_Output TF_OperationInput(TF_Input oper_in);
void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int max_inputs);
int TF_OperationOutputNumConsumers(TF_Output oper_out);
int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input* consumers, int max_consumers);
int TF_OperationNumControlInputs(TF_Operation* oper);
int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** control_inputs, int max_control_inputs);
int TF_OperationNumControlOutputs(TF_Operation* oper);
int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** control_outputs, int max_control_outputs);
void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* output_node_def, TF_Status* status);

typedef enum TF_AttrType {
    TF_ATTR_STRING = 0,
    TF_ATTR_INT = 1,
    TF_ATTR_FLOAT = 2,
    TF_ATTR_BOOL = 3,
    TF_ATTR_TYPE = 4,
    TF_ATTR_SHAPE = 5,
    TF_ATTR_TENSOR = 6,
    TF_ATTR_PLACEHOLDER = 7,
    TF_ATTR_FUNC = 8
} TF_AttrType;

/* How much room an attribute's getter needs. */
typedef struct TF_AttrMetadata {
    unsigned char is_list;
    int64_t list_size; /* -1 unless it is a list. */
    TF_AttrType type;
    int64_t total_size; /* The bytes of all its strings or the dimensions of all its shapes, and otherwise -1. */
} TF_AttrMetadata;

/* Strings and names come with no NUL. The caller deletes the tensors and buffers that it receives. */
TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* attr_name, TF_Status* status);
void TF_OperationGetAttrString(TF_Operation* oper, const char* attr_name, void* value, size_t max_length,
                               TF_Status* status);
void TF_OperationGetAttrStringList(TF_Operation* oper, const char* attr_name, void** values, size_t* lengths,
                                   int max_values, void* storage, size_t storage_size, TF_Status* status);
void TF_OperationGetAttrInt(TF_Operation* oper, const char* attr_name, int64_t* value, TF_Status* status);
void TF_OperationGetAttrIntList(TF_Operation* oper, const char* attr_name, int64_t* values, int max_values,
                                TF_Status* status);
void TF_OperationGetAttrFloat(TF_Operation* oper, const char* attr_name, float* value, TF_Status* status);
void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* attr_name, float* values, int max_values,
                                  TF_Status* status);
void TF_OperationGetAttrBool(TF_Operation* oper, const char* attr_name, unsigned char* value, TF_Status* status);
void TF_OperationGetAttrBoolList(TF_Operation* oper, const char* attr_name, unsigned char* values, int max_values,
                                 TF_Status* status);
void TF_OperationGetAttrType(TF_Operation* oper, const char* attr_name, TF_DataType* value, TF_Status* status);
void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* attr_name, TF_DataType* values, int max_values,
                                 TF_Status* status);
void TF_OperationGetAttrShape(TF_Operation* oper, const char* attr_name, int64_t* value, int num_dims,
                              TF_Status* status);
void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* attr_name, int64_t** dims, int* num_dims,
                                  int num_shapes, int64_t* storage, int storage_size, TF_Status* status);
void TF_OperationGetAttrTensorShapeProto(TF_Operation* oper, const char* attr_name, TF_Buffer* value,
                                         TF_Status* status);
void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* oper, const char* attr_name, TF_Buffer** values,
                                             int max_values, TF_Status* status);
void TF_OperationGetAttrTensor(TF_Operation* oper, const char* attr_name, TF_Tensor** value, TF_Status* status);
void TF_OperationGetAttrTensorList(TF_Operation* oper, const char* attr_name, TF_Tensor** values, int max_values,
                                   TF_Status* status);
void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* attr_name, TF_Buffer* output_attr_value,
                                   TF_Status* status);
int TF_OperationGetNumAttrs(TF_Operation* oper);
int TF_OperationGetAttrNameLength(TF_Operation* oper, int i);
void TF_OperationGetAttrName(TF_Operation* oper, int i, char* output, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
