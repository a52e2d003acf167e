/* The elements of string tensors. */

#ifndef TFUSE_TSTRING_H
#define TFUSE_TSTRING_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_TString_Type {
    TF_TSTR_SMALL = 0,
    TF_TSTR_LARGE = 1,
    TF_TSTR_OFFSET = 2,
    TF_TSTR_VIEW = 3,
    TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

/* Any bytes. Short text lies in the string itself, longer text in memory from malloc, and a view's is borrowed. */
typedef struct TF_TString {
    uint64_t words[3];
} TF_TString;

/* A string is initialized before any other use, and deallocated after the last. */
void TF_StringInit(TF_TString* t);
void TF_StringDealloc(TF_TString* tstr);
void TF_StringCopy(TF_TString* dst, const char* src, size_t size);
void TF_StringAssignView(TF_TString* dst, const char* src, size_t size);
const char* TF_StringGetDataPointer(const TF_TString* tstr);
TF_TString_Type TF_StringGetType(const TF_TString* str);
size_t TF_StringGetSize(const TF_TString* tstr);
size_t TF_StringGetCapacity(const TF_TString* str);

/* The names under which TensorFlow's headers offer the same as inline functions, and a few more of those. */
static inline void TF_TString_Init(TF_TString* it) { TF_StringInit(it); }
static inline void TF_TString_Dealloc(TF_TString* it) { TF_StringDealloc(it); }
static inline void TF_TString_Copy(TF_TString* it, const char* text, size_t size) { TF_StringCopy(it, text, size); }
static inline const char* TF_TString_GetDataPointer(const TF_TString* it) { return TF_StringGetDataPointer(it); }
static inline TF_TString_Type TF_TString_GetType(const TF_TString* it) { return TF_StringGetType(it); }
static inline size_t TF_TString_GetSize(const TF_TString* it) { return TF_StringGetSize(it); }
static inline size_t TF_TString_GetCapacity(const TF_TString* it) { return TF_StringGetCapacity(it); }

static inline void TF_TString_AssignView(TF_TString* string, const char* text, size_t size) {
    TF_StringAssignView(string, text, size);
}

static inline void TF_TString_Assign(TF_TString* to, const TF_TString* from) {
    if (to != from) TF_StringCopy(to, TF_StringGetDataPointer(from), TF_StringGetSize(from));
}

/* Keeps the first bytes, pads with `fill`, and returns the text to be changed, or null if memory ran out. */
static inline char* TF_TString_Resize(TF_TString* string, size_t size, char fill) {
    size_t kept = TF_StringGetSize(string) < size ? TF_StringGetSize(string) : size;
    char* text = (char*)malloc(size + 1);
    if (!text) return NULL;
    memcpy(text, TF_StringGetDataPointer(string), kept);
    memset(text + kept, fill, size - kept);
    TF_StringCopy(string, text, size);
    free(text);
    return TF_StringGetSize(string) == size ? (char*)TF_StringGetDataPointer(string) : NULL;
}

static inline char* TF_TString_ResizeUninitialized(TF_TString* string, size_t size) {
    return TF_TString_Resize(string, size, 0);
}

static inline char* TF_TString_GetMutableDataPointer(TF_TString* string) {
    if (TF_StringGetCapacity(string) > 0) return (char*)TF_StringGetDataPointer(string);
    return TF_TString_Resize(string, TF_StringGetSize(string), 0);
}

static inline void TF_TString_AppendN(TF_TString* string, const char* text, size_t size) {
    size_t start = TF_StringGetSize(string);
    char* whole = TF_TString_Resize(string, start + size, 0);
    if (whole) memcpy(whole + start, text, size);
}

#ifdef __cplusplus
}
#endif

#endif
