//! Internal to tfuse: the kernel IR and its lowering to machine code.
