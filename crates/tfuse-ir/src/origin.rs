//! Where an op came from.

use std::fmt;
use std::sync::Arc;

/// A node of the source graph, and the calls that led to it. The default is no node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin(Option<Arc<Source>>);

#[derive(Debug, PartialEq, Eq)]
struct Source {
    node: Box<str>,
    op: Box<str>,
    caller: Origin,
}

impl Origin {
    pub fn new(node: &str, op: &str, caller: &Origin) -> Self {
        Self(Some(Arc::new(Source { node: node.into(), op: op.into(), caller: caller.clone() })))
    }

    pub fn node(&self) -> Option<&str> {
        Some(&self.0.as_ref()?.node)
    }

    /// The source graph's name for the op.
    pub fn op(&self) -> Option<&str> {
        Some(&self.0.as_ref()?.op)
    }

    /// The node that called the function in which this node lies.
    pub fn caller(&self) -> Option<&Origin> {
        Some(&self.0.as_ref()?.caller).filter(|caller| caller.0.is_some())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(source) => write!(f, "node '{}' ({})", source.node, source.op),
            None => f.write_str("an unnamed node"),
        }
    }
}
