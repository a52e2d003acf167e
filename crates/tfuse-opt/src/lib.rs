//! Internal to tfuse: passes over the graph IR.
