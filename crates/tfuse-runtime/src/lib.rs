//! Internal to tfuse: plans, their memory and the threads that run them.
