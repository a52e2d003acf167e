/* What lies outside inference. It is here so that any program compiles and links. */

#ifndef TFUSE_OUTSIDE_H
#define TFUSE_OUTSIDE_H

#include "eager.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_Library TF_Library;
typedef struct TF_Server TF_Server;

/* These set TF_UNIMPLEMENTED, if they take a status, and return nothing. */
void TF_AddGradients(TF_Graph* g, TF_Output* y, int ny, TF_Output* x, int nx, TF_Output* dx, TF_Status* status,
                     TF_Output* dy);
void TF_AddGradientsWithPrefix(TF_Graph* g, const char* prefix, TF_Output* y, int ny, TF_Output* x, int nx,
                               TF_Output* dx, TF_Status* status, TF_Output* dy);
void TF_AddWhileInputHack(TF_Graph* graph, TF_Output new_src, TF_Operation* dst, TF_Status* status);
void TF_SessionPRun(TF_Session*, const char* handle, const TF_Output* inputs, TF_Tensor* const* input_values,
                    int ninputs, const TF_Output* outputs, TF_Tensor** output_values, int noutputs,
                    const TF_Operation* const* target_opers, int ntargets, TF_Status*);
void TF_PRun(TF_DeprecatedSession*, const char* handle, const char** input_names, TF_Tensor** inputs, int ninputs,
             const char** output_names, TF_Tensor** outputs, int noutputs, const char** target_oper_names, int ntargets,
             TF_Status*);
void TF_SessionPRunSetup(TF_Session*, const TF_Output* inputs, int ninputs, const TF_Output* outputs, int noutputs,
                         const TF_Operation* const* target_opers, int ntargets, const char** handle, TF_Status*);
void TF_PRunSetup(TF_DeprecatedSession*, const char** input_names, int ninputs, const char** output_names, int noutputs,
                  const char** target_oper_names, int ntargets, const char** handle, TF_Status*);
TF_Server* TF_NewServer(const void* proto, size_t proto_len, TF_Status* status);
void TF_ServerStart(TF_Server* server, TF_Status* status);
void TF_ServerStop(TF_Server* server, TF_Status* status);
void TF_ServerJoin(TF_Server* server, TF_Status* status);
const char* TF_ServerTarget(TF_Server* server);
void TF_Reset(const TF_SessionOptions* opt, const char** containers, int ncontainers, TF_Status* status);
void TFE_ContextSetServerDef(TFE_Context* ctx, int keep_alive_secs, const void* proto, size_t proto_len,
                             TF_Status* status);
TF_Library* TF_LoadLibrary(const char* library_filename, TF_Status* status);
TF_Library* TF_LoadPluggableDeviceLibrary(const char* library_filename, TF_Status* status);
TF_Buffer TF_GetOpList(TF_Library* lib_handle);
void TF_RegisterFilesystemPlugin(const char* plugin_filename, TF_Status* status);
TF_ApiDefMap* TF_NewApiDefMap(TF_Buffer* op_list_buffer, TF_Status* status);
void TF_ApiDefMapPut(TF_ApiDefMap* api_def_map, const char* text, size_t text_len, TF_Status* status);
TF_Buffer* TF_ApiDefMapGet(TF_ApiDefMap* api_def_map, const char* name, size_t name_len, TF_Status* status);
void TFE_ContextExportRunMetadata(TFE_Context* ctx, TF_Buffer* buf, TF_Status* status);
TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResultsNoSerialization(TF_Graph* graph, const TF_Buffer* graph_def,
                                                const TF_ImportGraphDefOptions* options, TF_Status* status);
TF_Buffer* TF_GetHandleShapeAndType(TF_Graph* graph, TF_Output output);
void TF_SetHandleShapeAndType(TF_Graph* graph, TF_Output output, const void* proto, size_t proto_len,
                              TF_Status* status);
TF_Buffer* TFE_GetServerDef(const char* text_proto, TF_Status* status);
void TFE_EnableCollectiveOps(TFE_Context* ctx, const void* proto, size_t proto_len, TF_Status* status);
void TFE_AbortCollectiveOps(TFE_Context* ctx, TF_Status* status);
void TFE_CollectiveOpsCheckPeerHealth(TFE_Context* ctx, const char* task, int64_t timeout_in_ms, TF_Status* status);
void TFE_ContextUpdateServerDef(TFE_Context* ctx, int keep_alive_secs, const void* proto, size_t proto_len,
                                TF_Status* status);
void TFE_ContextUpdateServerDefWithTimeout(TFE_Context* ctx, int keep_alive_secs, const void* proto, size_t proto_len,
                                           int64_t init_timeout_in_ms, TF_Status* status);
void TFE_ContextSetServerDefWithTimeout(TFE_Context* ctx, int keep_alive_secs, const void* proto, size_t proto_len,
                                        int64_t init_timeout_in_ms, TF_Status* status, bool clear_existing_contexts);
void TFE_ContextSetServerDefWithTimeoutAndRetries(TFE_Context* ctx, int keep_alive_secs, const void* proto,
                                                size_t proto_len, int64_t init_timeout_in_ms, int retries,
                                                TF_Status* status, bool clear_existing_contexts);
bool TFE_ContextCheckAlive(TFE_Context* ctx, const char* worker_name, TF_Status* status);
void TFE_InsertConfigKeyValue(TFE_Context* ctx, const char* key, const char* value, TF_Status* status);
void TFE_GetConfigKeyValue(TFE_Context* ctx, const char* key, int64_t timeout_in_ms, TF_Buffer* value_buf,
                           TF_Status* status);
void TFE_DeleteConfigKeyValue(TFE_Context* ctx, const char* key, TF_Status* status);
void TFE_ReportErrorToCluster(TFE_Context* ctx, int error_code, const char* error_message, TF_Status* status);
void TFE_WaitAtBarrier(TFE_Context* ctx, const char* barrier_id, int64_t barrier_timeout_in_ms, TF_Status* status);
void TFE_InitializeLocalOnlyContext(TFE_Context* ctx, int keep_alive_secs, const void* proto, size_t proto_len,
                                    TF_Status* status);
TFE_TensorHandle* TFE_CreatePackedTensorHandle(TFE_Context* ctx, TFE_TensorHandle** handles, int* num_handles,
                                               TF_Status* status);
void TFE_SetLogicalCpuDevices(TFE_Context* ctx, int num_cpus, const char* prefix, TF_Status* status);
TF_Tensor* TF_DequeueNamedTensor(TF_Session* session, int tensor_id, TF_Status* status);
void TF_EnqueueNamedTensor(TF_Session* session, int tensor_id, TF_Tensor* tensor, TF_Status* status);
void TFE_GetExecutedOpNames(TFE_Context* ctx, TF_Buffer* buf, TF_Status* status);
void TFE_ContextGetGraphDebugInfo(TFE_Context* ctx, const char* function_name, TF_Buffer* buf, TF_Status* status);

/* These do nothing. */
void TFE_ContextEnableGraphCollection(TFE_Context* ctx);
void TFE_ContextDisableGraphCollection(TFE_Context* ctx);
void TFE_ContextSetRunEagerOpAsFunction(TFE_Context* ctx, unsigned char enable, TF_Status* status);
void TFE_ContextSetJitCompileRewrite(TFE_Context* ctx, unsigned char enable, TF_Status* status);
void TF_SetXlaAutoJitMode(const char* mode);
void TF_SetXlaMinClusterSize(int size);
void TF_DeletePRunHandle(const char* handle);
void TF_DeleteLibraryHandle(TF_Library* lib_handle);
void TF_DeleteApiDefMap(TF_ApiDefMap* apimap);
void TF_DeleteServer(TF_Server* server);
void TF_DeletePluggableDeviceLibraryHandle(TF_Library* lib_handle);
void TF_RegisterLogListener(void (*listener)(const char*));
void TF_SetFullType(TF_Graph* graph, TF_Operation* op, const TF_Buffer* full_type_proto);
void TF_SetRequireShapeInferenceFns(TF_Graph* graph, bool require);
void TF_EnableXLACompilation(TF_SessionOptions* options, unsigned char enable);
void TF_InitMain(const char* usage, int* argc, char*** argv);
void TF_ImportGraphDefOptionsSetValidateColocationConstraints(TF_ImportGraphDefOptions* opts, unsigned char enable);
void TFE_ContextEnableRunMetadata(TFE_Context* ctx);
void TFE_ContextDisableRunMetadata(TFE_Context* ctx);
void TFE_ContextStartStep(TFE_Context* ctx);
void TFE_ContextEndStep(TFE_Context* ctx);
void TFE_ContextSetSoftDevicePlacement(TFE_Context* ctx, unsigned char enable, TF_Status* status);
void TFE_ContextSetLogDevicePlacement(TFE_Context* ctx, unsigned char enable, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
