/* Running graphs. */

#ifndef TFUSE_SESSION_H
#define TFUSE_SESSION_H

#include "graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Of a ConfigProto, intra_op_parallelism_threads and operation_timeout_in_ms count. The target must stay empty. */
typedef struct TF_SessionOptions TF_SessionOptions;
TF_SessionOptions* TF_NewSessionOptions(void);
void TF_DeleteSessionOptions(TF_SessionOptions*);
void TF_SetTarget(TF_SessionOptions* options, const char* target);
void TF_SetConfig(TF_SessionOptions* options, const void* proto, size_t proto_len, TF_Status* status);
TF_Buffer* TF_CreateConfig(unsigned char enable_xla_compilation, unsigned char gpu_memory_allow_growth,
                           unsigned int num_cpu_devices);
TF_Buffer* TF_CreateRunOptions(unsigned char enable_full_trace);

/* A session holds the variables and tables of a graph, which may go on growing. */
typedef struct TF_Session TF_Session;
TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* opts, TF_Status* status);

/* Imports the graph that has exactly these tags, and restores its state. The two buffers may be null. */
TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* session_options, const TF_Buffer* run_options,
                                         const char* export_dir, const char* const* tags, int tags_len, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status);

/* The caller keeps the input tensors, and deletes the outputs, which are all null after a failure. Of RunOptions,
 * timeout_in_ms counts. The two buffers may be null. Many threads may run one session at once. */
void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                   TF_Tensor* const* input_values, int ninputs, const TF_Output* outputs, TF_Tensor** output_values,
                   int noutputs, const TF_Operation* const* target_opers, int ntargets, TF_Buffer* run_metadata,
                   TF_Status*);
void TF_ExtendSession(TF_Session* session, TF_Status* status);

/* Closing cancels the runs that are under way. None may be under way when it is deleted. */
void TF_CloseSession(TF_Session*, TF_Status* status);
void TF_DeleteSession(TF_Session*, TF_Status* status);

/* Only in tfuse: how many programs the session has compiled so far. */
size_t TFUSE_SessionCompilations(const TF_Session* session);

/* The older kind of session, which has a graph of its own and takes tensors by name. */
typedef struct TF_DeprecatedSession TF_DeprecatedSession;
TF_DeprecatedSession* TF_NewDeprecatedSession(const TF_SessionOptions*, TF_Status* status);
void TF_CloseDeprecatedSession(TF_DeprecatedSession*, TF_Status* status);
void TF_DeleteDeprecatedSession(TF_DeprecatedSession*, TF_Status* status);
void TF_ExtendGraph(TF_DeprecatedSession*, const void* proto, size_t proto_len, TF_Status*);
void TF_Run(TF_DeprecatedSession*, const TF_Buffer* run_options, const char** input_names, TF_Tensor** inputs,
            int ninputs, const char** output_names, TF_Tensor** outputs, int noutputs, const char** target_oper_names,
            int ntargets, TF_Buffer* run_metadata, TF_Status*);

/* There is one device, the CPU. */
typedef struct TF_DeviceList TF_DeviceList;
TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status);
TF_DeviceList* TF_DeprecatedSessionListDevices(TF_DeprecatedSession* session, TF_Status* status);
void TF_DeleteDeviceList(TF_DeviceList* list);
int TF_DeviceListCount(const TF_DeviceList* list);
const char* TF_DeviceListName(const TF_DeviceList* list, int index, TF_Status* status);
const char* TF_DeviceListType(const TF_DeviceList* list, int index, TF_Status* status);
int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index, TF_Status* status);
uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
