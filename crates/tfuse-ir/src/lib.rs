//! Internal to tfuse: the graph IR.
