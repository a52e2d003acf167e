//! Internal to tfuse: the macros that declare ops and rules.
