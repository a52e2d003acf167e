/* The inference part of TensorFlow's C API, as libtfuse_c implements it. The two are binary-compatible.
 *
 * What a TF_New function returns is the caller's to delete, and each TF_Delete function ignores null. A call that
 * is given a null pointer or a negative length sets TF_INVALID_ARGUMENT, and returns null, 0 or -1. */

#ifndef TFUSE_C_API_H
#define TFUSE_C_API_H

#include "eager.h"
#include "graph.h"
#include "import.h"
#include "outside.h"
#include "session.h"
#include "status.h"
#include "tensor.h"
#include "tstring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The release of TensorFlow whose interface and ops these are. */
const char* TF_Version(void);

/* Only in tfuse: its own release. */
const char* TFUSE_Version(void);

#ifdef __cplusplus
}
#endif

#endif
