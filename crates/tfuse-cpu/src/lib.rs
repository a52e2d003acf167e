//! Internal to tfuse: CPU kernels, their schedules and the making of plans.
