/* Dtypes and tensors. */

#ifndef TFUSE_TENSOR_H
#define TFUSE_TENSOR_H

#include <stdbool.h>
#include <stdint.h>
#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_DataType {
    TF_FLOAT = 1,
    TF_DOUBLE = 2,
    TF_INT32 = 3,
    TF_UINT8 = 4,
    TF_INT16 = 5,
    TF_INT8 = 6,
    TF_STRING = 7,
    TF_COMPLEX64 = 8,
    TF_COMPLEX = 8,
    TF_INT64 = 9,
    TF_BOOL = 10,
    TF_QINT8 = 11,
    TF_QUINT8 = 12,
    TF_QINT32 = 13,
    TF_BFLOAT16 = 14,
    TF_QINT16 = 15,
    TF_QUINT16 = 16,
    TF_UINT16 = 17,
    TF_COMPLEX128 = 18,
    TF_HALF = 19,
    TF_RESOURCE = 20,
    TF_VARIANT = 21,
    TF_UINT32 = 22,
    TF_UINT64 = 23,
    TF_FLOAT8_E5M2 = 24,
    TF_FLOAT8_E4M3FN = 25,
    TF_FLOAT8_E4M3FNUZ = 26,
    TF_FLOAT8_E4M3B11FNUZ = 27,
    TF_FLOAT8_E5M2FNUZ = 28,
    TF_INT4 = 29,
    TF_UINT4 = 30,
    TF_INT2 = 31,
    TF_UINT2 = 32,
    TF_FLOAT4_E2M1FN = 33
} TF_DataType;

/* The bytes of one element, or 0 for a string, a resource or a variant. */
size_t TF_DataTypeSize(TF_DataType dt);

/* Elements in row-major order. Those of a TF_STRING tensor are TF_TStrings. */
typedef struct TF_Tensor TF_Tensor;

/* Takes over the data. The deallocator runs exactly once: at once if the numbers had to be copied because they were not
 * aligned to TF_TensorDefaultAlignment(), or if the call returns null because they are too few for the shape. */
TF_Tensor* TF_NewTensor(TF_DataType, const int64_t* dims, int num_dims, void* data, size_t len,
                        void (*deallocator)(void* data, size_t len, void* arg), void* deallocator_arg);
size_t TF_TensorDefaultAlignment(void);

/* The bytes start as zeros, which are also empty strings. The caller frees any strings that it puts there. */
TF_Tensor* TF_AllocateTensor(TF_DataType, const int64_t* dims, int num_dims, size_t len);
void TF_DeleteTensor(TF_Tensor*);

TF_DataType TF_TensorType(const TF_Tensor*);
int TF_NumDims(const TF_Tensor*);
int64_t TF_Dim(const TF_Tensor* tensor, int dim_index);
int64_t TF_TensorElementCount(const TF_Tensor* tensor);
size_t TF_TensorByteSize(const TF_Tensor*);
void* TF_TensorData(const TF_Tensor*);
bool TF_TensorIsAligned(const TF_Tensor*);
void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims);

/* The tensor itself if the library owns its elements and nothing shares them, and otherwise null. */
TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);

/* These replace what `to` holds. A bitcast shares the elements. */
void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to, const int64_t* new_dims,
                          int num_new_dims, TF_Status* status);
void TF_TensorFromProto(const TF_Buffer* from, TF_Tensor* to, TF_Status* status);

/* The tensors of a checkpoint, by key. */
typedef struct TF_CheckpointReader TF_CheckpointReader;
TF_CheckpointReader* TF_NewCheckpointReader(const char* filename, TF_Status* status);
void TF_DeleteCheckpointReader(TF_CheckpointReader* reader);
int TF_CheckpointReaderHasTensor(TF_CheckpointReader* reader, const char* name);
const char* TF_CheckpointReaderGetVariable(TF_CheckpointReader* reader, int index);
int TF_CheckpointReaderSize(TF_CheckpointReader* reader);
TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader* reader, const char* name);
void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader* reader, const char* name, int64_t* dims, int num_dims,
                                         TF_Status* status);
int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader* reader, const char* name);
TF_Tensor* TF_CheckpointReaderGetTensor(TF_CheckpointReader* reader, const char* name, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
