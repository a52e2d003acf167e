//! A model as one graph: with its calls inlined, its weights as constants, and only the nodes that it needs.

mod cut;
mod freeze;
mod inline;
mod state;
mod tidy;
mod updates;

pub(crate) use tidy::effects;

use crate::body::Links;
use crate::document::Document;
use crate::nodes::{RESOURCE, VARIANT};
use crate::signatures::DEFAULT_KEY;
use anyhow::Result;
use rustc_hash::FxHashMap;
use tfuse_format::proto::meta_graph_def::MetaInfoDef;
use tfuse_tf::{Graph, Saved};

/// The part of a model that is wanted. `None` is the default signature.
pub enum Keep {
    AllSignatures,
    Signature(Option<String>),
    /// One new signature of dense tensors. What `feed` and `fetch` leave open, the old one decides.
    Between {
        signature: Option<String>,
        feed: Vec<String>,
        fetch: Vec<String>,
    },
}

#[derive(Clone)]
pub struct Flat {
    pub(crate) document: Document,
    /// What the tables, and the variables that calls write, start with. By the name of the handle's node.
    state: FxHashMap<String, Saved>,
}

/// A node, as far as it can be watched from outside.
pub struct Probe {
    pub name: String,
    pub op: String,
    /// Those of its outputs that can be fetched.
    pub tensors: Vec<String>,
    /// Positions among the probes.
    pub inputs: Vec<usize>,
}

impl Document {
    /// Keeps what the signatures need, with its nodes named as in the flat form. Only searching it makes sense.
    pub fn inlined(mut self) -> Result<Self> {
        if self.folder.is_some() {
            let graph = self.load_from(None)?;
            self.meta.signature_def.retain(|key, _| graph.signature_keys().contains(&key.as_str()));
            self.prune(&self.signature_tensors())?;
        }
        self.inline_calls(&self.leading_tensors())?;
        self.drop_unused_functions();
        Ok(self)
    }

    pub fn flatten(mut self, keep: Keep) -> Result<Flat> {
        let graph = self.load()?;
        self.drop_all_but_the_graph(&graph)?;
        match keep {
            Keep::Between { signature, feed, fetch } => self.cut(&graph, signature, &feed, &fetch)?,
            Keep::AllSignatures | Keep::Signature(None) if graph.signature_keys().is_empty() => {
                self.cut(&graph, None, &[], &[])?;
            }
            Keep::AllSignatures => self.inline_signatures(&graph.signature_keys())?,
            Keep::Signature(key) => {
                self.has_new_signatures |= graph.signature_keys().len() > 1;
                self.inline_signatures(&[graph.signature_key(key.as_deref())?])?;
            }
        }
        self.prune(&self.signature_tensors())?;
        let mut flat = Flat { state: self.freeze(&graph)?, document: self };
        flat.document.drop_idle_control_inputs()?;
        Ok(flat)
    }

    fn drop_all_but_the_graph(&mut self, graph: &Graph) -> Result<()> {
        (self.is_flat, self.other_graphs) = (true, Default::default());
        let meta = &mut *self.meta;
        (meta.saver_def, meta.object_graph_def, meta.collection_def) = Default::default();
        meta.asset_file_def = graph.asset_files()?;
        meta.signature_def.retain(|key, _| graph.signature_keys().contains(&key.as_str()));
        if self.folder.is_none() {
            meta.meta_info_def = Some(MetaInfoDef { tags: vec!["serve".into()], ..MetaInfoDef::default() });
        }
        Ok(())
    }

    fn inline_signatures(&mut self, keys: &[&str]) -> Result<()> {
        self.meta.signature_def.retain(|key, _| keys.contains(&key.as_str()));
        self.prune(&self.signature_tensors())?;
        self.inline_calls(&self.leading_tensors())
    }

    /// The outputs whose nodes have the first pick of names.
    fn leading_tensors(&self) -> Vec<String> {
        let leader = self.meta.signature_def.get(DEFAULT_KEY);
        leader.iter().flat_map(|it| it.outputs.values()).flat_map(crate::signatures::tensors_of).collect()
    }
}

impl Flat {
    /// A document that holds what its signatures need, and an init op for its state.
    pub fn finish(mut self) -> Result<Document> {
        self.document.prune(&self.document.signature_tensors())?;
        self.unpruned()
    }

    /// As [`Self::finish`], with all its nodes.
    pub(crate) fn unpruned(mut self) -> Result<Document> {
        self.document.add_init_op(&self.state)?;
        self.document.drop_unused_functions();
        Ok(self.document)
    }

    /// The default signature, or else the first.
    pub(crate) fn leading_signature(&self) -> Option<String> {
        self.document.meta.signature_def.keys().min_by_key(|&key| key != DEFAULT_KEY).cloned()
    }

    /// Each comes after its inputs, but for those that close a loop.
    pub fn probes(&self) -> Result<Vec<Probe>> {
        let (nodes, ops) = (&self.document.nodes, self.document.ops());
        let links = Links::new(nodes, &ops);
        let (order, guarded) = (links.order(nodes)?, links.guarded(nodes)?);
        let mut places = vec![0; nodes.len()];
        order.iter().enumerate().for_each(|(place, &node)| places[node] = place);
        let probe = |&position: &usize| {
            let node = &nodes[position];
            let slots = ops.outputs(node).into_iter().flatten().enumerate();
            let slots = slots.filter(|(_, slot)| !guarded[position] && ![RESOURCE, VARIANT].contains(&slot.dtype));
            Probe {
                name: node.name.clone(),
                op: node.op.clone(),
                tensors: slots.map(|(index, _)| format!("{}:{index}", node.name)).collect(),
                inputs: links.sources(position).map(|source| places[source]).collect(),
            }
        };
        Ok(order.iter().map(probe).collect())
    }
}
