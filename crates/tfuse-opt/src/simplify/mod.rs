//! Rules that only move towards less work, or towards work that fuses.

mod affine;
mod arithmetic;
mod layout;
mod regrouping;
mod reshapes;
mod transposes;
#[cfg(feature = "wrong-rule")]
mod wrong;

use crate::rewrite::RuleSets;

/// Rules that remove a node come before those that only move one.
pub const RULES: RuleSets = &[
    #[cfg(feature = "wrong-rule")]
    wrong::RULES,
    layout::RULES,
    arithmetic::RULES,
    affine::RULES,
    transposes::RULES,
    reshapes::RULES,
];
