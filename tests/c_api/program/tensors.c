/* Statuses, buffers, tensors and strings. */

#include "support.h"

static void show_payload(const char* key, const char* value, void* label) {
    printf("%s %s=%s\n", (const char*)label, key, value);
}

static void statuses(void) {
    TF_SetStatus(status, TF_CANCELLED, "stopped");
    TF_SetPayload(status, "key", "first");
    TF_SetPayload(status, "key", "second");
    TF_ForEachPayload(status, show_payload, "payload");
    printf("status %d '%s'\n", TF_GetCode(status), TF_Message(status));
    for (int number = 133; number >= 0; number--) {
        TF_SetStatusFromIOError(status, number, "reading");
        printf(number == 2 || number == 0 ? "%d '%s'\n" : "%d ", TF_GetCode(status), TF_Message(status));
    }
}

static void free_buffer(void* data, size_t length) {
    printf("a buffer of %zu bytes is freed\n", length);
    free(data);
}

static void buffers(void) {
    TF_Buffer* own = TF_NewBuffer();
    printf("new buffer %d %zu\n", own->data == NULL, own->length);
    *own = (TF_Buffer){calloc(3, 1), 3, free_buffer};
    printf("same buffer %d\n", TF_GetBuffer(own).data == own->data);
    show_bytes("own", own);
    show_bytes("copied", TF_NewBufferFromString("a\0b", 3));
    TF_DeleteBuffer(NULL);
    TF_DeleteTensor(NULL);
    TF_DeleteStatus(NULL);
}

static void count_release(void* data, size_t length, void* count) {
    (void)data, (void)length;
    ++*(int*)count;
}

static void ownership(void) {
    _Alignas(64) float numbers[] = {1, 2, 3, 4, 5, 6, 7};
    printf("alignment %zu\n", TF_TensorDefaultAlignment());
    for (int skip = 0; skip < 2; skip++) {
        int releases = 0;
        TF_Tensor* made = TF_NewTensor(TF_FLOAT, DIMS(2, 3), numbers + skip, 24, count_release, &releases);
        printf("in place %d, aligned %d, released %d, movable %d\n", TF_TensorData(made) == numbers + skip,
               TF_TensorIsAligned(made), releases, TF_TensorMaybeMove(made) != NULL);
        TFE_TensorHandle* sharing = TFE_NewTensorHandle(made, status);
        printf("movable while shared %d\n", TF_TensorMaybeMove(made) != NULL);
        show("adopted", made);
        printf("released %d\n", releases);
        TFE_DeleteTensorHandle(sharing);
        printf("released %d\n", releases);
        made = TF_NewTensor(TF_FLOAT, DIMS(2, 3), numbers + skip, 23, count_release, &releases);
        printf("too short: null %d, released %d\n", made == NULL, releases);
    }
    TF_Tensor* roomy = TF_AllocateTensor(TF_INT32, DIMS(2), 20);
    printf("roomy %zu bytes, %ld elements\n", TF_TensorByteSize(roomy), (long)TF_TensorElementCount(roomy));
    TF_DeleteTensor(roomy);
    printf("cramped: null %d\n", TF_AllocateTensor(TF_INT32, DIMS(2), 4) == NULL);
    show("empty", TF_AllocateTensor(TF_DOUBLE, DIMS(3, 0), 0));
}

static void reshaping(void) {
    for (int dtype = 1; dtype <= TF_UINT2; dtype++) printf("%zu ", TF_DataTypeSize(dtype));
    TF_Tensor *from = INTS(DIMS(2), 0x04030201, 5), *to = TF_AllocateTensor(TF_FLOAT, DIMS(0), 0);
    TF_TensorBitcastFrom(from, TF_UINT8, to, DIMS(3), status);
    show_code("bitcast to another size");
    TF_TensorBitcastFrom(from, TF_STRING, to, DIMS(1), status);
    show_code("bitcast to strings");
    TF_TensorBitcastFrom(from, TF_UINT8, to, DIMS(2, 4), status);
    printf("shared %d\n", TF_TensorData(from) == TF_TensorData(to));
    TF_SetShape(from, DIMS(1, 2, 1));
    show("reshaped", from);
    show("bitcast", to);
}

static void show_string(TF_TString* string) {
    printf("string of kind %d, size %zu, capacity %zu: '%.*s'\n", TF_StringGetType(string), TF_StringGetSize(string),
           TF_StringGetCapacity(string), (int)TF_TString_GetSize(string), TF_TString_GetDataPointer(string));
}

/* The library's functions and the header's inline ones take turns on one string. */
static void strings(void) {
    const char* text = "The quick brown fox jumps over the lazy dog";
    TF_TString string;
    TF_StringInit(&string);
    show_string(&string);
    for (size_t size = 21; size < 24; size++) {
        TF_StringCopy(&string, text, size);
        show_string(&string);
        printf("ends in NUL %d\n", TF_StringGetDataPointer(&string)[size] == 0);
    }
    TF_TString_AppendN(&string, text, 20);
    printf("%s\n", TF_StringGetDataPointer(&string));
    TF_StringAssignView(&string, text, 9);
    show_string(&string);
    printf("borrowed %d\n", TF_StringGetDataPointer(&string) == text);
    TF_TString_Copy(&string, text, 40);
    TF_StringDealloc(&string);
    show_string(&string);

    struct {
        uint32_t size, offset, unused[4];
        char text[8];
    } _Alignas(8) apart = {5 << 2 | TF_TSTR_OFFSET, 24, {0}, "apart"};
    show_string((TF_TString*)&apart);
}

void tensors(void) {
    statuses();
    buffers();
    ownership();
    reshaping();
    strings();
}
