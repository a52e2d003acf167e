/* Statuses and buffers. */

#ifndef TFUSE_STATUS_H
#define TFUSE_STATUS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_Code {
    TF_OK = 0,
    TF_CANCELLED = 1,
    TF_UNKNOWN = 2,
    TF_INVALID_ARGUMENT = 3,
    TF_DEADLINE_EXCEEDED = 4,
    TF_NOT_FOUND = 5,
    TF_ALREADY_EXISTS = 6,
    TF_PERMISSION_DENIED = 7,
    TF_RESOURCE_EXHAUSTED = 8,
    TF_FAILED_PRECONDITION = 9,
    TF_ABORTED = 10,
    TF_OUT_OF_RANGE = 11,
    TF_UNIMPLEMENTED = 12,
    TF_INTERNAL = 13,
    TF_UNAVAILABLE = 14,
    TF_DATA_LOSS = 15,
    TF_UNAUTHENTICATED = 16
} TF_Code;

/* Each call that takes a status sets it, also when it succeeds. A message lives until the status is next set. */
typedef struct TSL_Status TF_Status;
TF_Status* TF_NewStatus(void);
void TF_DeleteStatus(TF_Status*);
void TF_SetStatus(TF_Status* s, TF_Code code, const char* msg);
void TF_SetStatusFromIOError(TF_Status* s, int error_code, const char* context);
TF_Code TF_GetCode(const TF_Status* s);
const char* TF_Message(const TF_Status* s);

/* Only a failure can carry payloads. */
typedef void (*TF_PayloadVisitor)(const char* key, const char* value, void* capture);
void TF_SetPayload(TF_Status* s, const char* key, const char* value);
void TF_ForEachPayload(const TF_Status* s, TF_PayloadVisitor visitor, void* capture);

/* Bytes, most often a serialized message. A buffer that a call is to fill must have no data yet. */
typedef struct TF_Buffer {
    const void* data;
    size_t length;
    void (*data_deallocator)(void* data, size_t length); /* Null, or what TF_DeleteBuffer calls. */
} TF_Buffer;

TF_Buffer* TF_NewBuffer(void);
TF_Buffer* TF_NewBufferFromString(const void* proto, size_t proto_len);
void TF_DeleteBuffer(TF_Buffer*);
TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

#ifdef __cplusplus
}
#endif

#endif
