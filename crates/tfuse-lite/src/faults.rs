//! Telling the user of every op at fault, and of the flag that would help.

use crate::Options;
use crate::graph::{Code, Program};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use tfuse_format::op_signature;
use tfuse_tensor::{Error, Result};

/// A longer list would bury the other ops.
const MAX_NODES_SHOWN: usize = 8;

/// A way to write an op that is not builtin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Escape {
    Flex,
    Custom,
}

impl Escape {
    fn suited_to(op: &str) -> Self {
        if op_signature(op).is_some() { Self::Flex } else { Self::Custom }
    }

    /// One of TensorFlow's own ops can be a custom op too, for a runtime that has a kernel of that name.
    pub fn allowed(op: &str, options: &Options) -> Option<Self> {
        match Self::suited_to(op) {
            Self::Flex if options.select_tf_ops => Some(Self::Flex),
            _ => options.allow_custom_ops.then_some(Self::Custom),
        }
    }
}

#[derive(Default)]
struct Evidence {
    nodes: BTreeSet<String>,
    causes: BTreeSet<String>,
}

#[derive(Default)]
pub struct Faults {
    /// By the escape that would help, and then by op.
    groups: BTreeMap<Option<Escape>, BTreeMap<String, Evidence>>,
    /// The ops that are written though they are not builtin.
    escaped: BTreeSet<(Escape, String)>,
    sound_signatures: Vec<String>,
}

impl Faults {
    pub fn note(&mut self, key: &str, program: &Program, options: &Options) {
        let mut is_sound = true;
        program.body.walk(&mut |operator| {
            let (escape, cause) = match &operator.code {
                Code::Builtin(_) => return,
                Code::Foreign(node, cause) => match Escape::allowed(&node.op, options) {
                    Some(escape) => return self.escaped.extend([(escape, node.op.clone())]),
                    None => (Some(Escape::suited_to(&node.op)), cause),
                },
                Code::Fault(cause) => (None, cause),
            };
            let op = operator.origin.op().unwrap_or("an unnamed op").to_owned();
            let evidence = self.groups.entry(escape).or_default().entry(op).or_default();
            evidence.nodes.extend(operator.origin.node().map(str::to_owned));
            evidence.causes.insert(cause.clone());
            is_sound = false;
        });
        self.sound_signatures.extend(is_sound.then(|| key.to_owned()));
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |(escape, needs): (Escape, &str)| {
            let ops = self.escaped.iter().filter(|(own, _)| *own == escape).map(|(_, op)| op).join(", ");
            (!ops.is_empty()).then(|| format!("the file needs {needs}: {ops}"))
        };
        let needs = [(Escape::Flex, "a runtime with the Flex delegate"), (Escape::Custom, "kernels for custom ops")];
        needs.into_iter().filter_map(note).collect()
    }

    pub fn refuse(&self) -> Result<()> {
        if self.groups.is_empty() {
            return Ok(());
        }
        let mut text = "the model needs ops that are not builtin in TFLite".to_owned();
        for escape in [Some(Escape::Flex), Some(Escape::Custom), None] {
            let Some(ops) = self.groups.get(&escape) else { continue };
            text += match escape {
                Some(Escape::Flex) => "\nFlex ops, which --select-tf-ops would leave to TensorFlow's kernels:",
                Some(Escape::Custom) => "\nCustom ops, which --allow-custom-ops would leave to kernels of your own:",
                None => "\nOps that no flag helps with:",
            };
            for (op, Evidence { nodes, causes }) in ops {
                _ = write!(text, "\n  {op}, at '{}'", nodes.iter().take(MAX_NODES_SHOWN).format("', '"));
                if let Some(rest @ 1..) = nodes.len().checked_sub(MAX_NODES_SHOWN) {
                    _ = write!(text, " and {rest} more");
                }
                _ = write!(text, ": {}", causes.iter().format("; "));
            }
        }
        if !self.sound_signatures.is_empty() {
            let keys = self.sound_signatures.iter().format("', '");
            _ = write!(text, "\nThese signatures need none of them, and --signature would choose them alone: '{keys}'");
        }
        Err(Error::unsupported(text))
    }
}
