/* Prints what the C API does, whichever library implements it. It runs in the folder that c_models.py fills. */

#include "support.h"

void tensors(void), building(void), attributes(void), importing(void), functions(void), sessions(void), models(void),
    eager(void);

int main(void) {
    void (*parts[])(void) = {tensors, building, attributes, importing, functions, sessions, models, eager};
    setvbuf(stdout, NULL, _IOLBF, 0);
    status = TF_NewStatus();
    printf("version %s\n", TF_Version());
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) parts[i]();
    TF_DeleteStatus(status);
    printf("done\n");
    return 0;
}
