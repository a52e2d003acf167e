/* Installed in the place of each of TensorFlow's C headers. */

#include <tfuse/c_api.h>

/* Programs test for this macro to learn that string tensors hold TF_TStrings. */
#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_
#define TF_VERSION_STRING "2.21.0"
#endif
