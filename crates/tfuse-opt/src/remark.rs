//! What a pass did to a node, or why it did not.

use tfuse_ir::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// The text is a rule's name.
    Fired,
    /// The node starts a cluster rather than join that of an input. The text is why.
    NotFused,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub kind: RemarkKind,
    pub text: &'static str,
    pub origin: Origin,
}
