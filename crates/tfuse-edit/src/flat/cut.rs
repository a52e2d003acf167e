//! The part of a graph between some tensors.

use super::tidy::drop_control_inputs;
use crate::body::{Links, Names};
use crate::document::Document;
use crate::nodes::{self, RESOURCE, VARIANT, is_placeholder, tensor_name};
use crate::signatures::{DEFAULT_KEY, key_for, signature, tensors_of};
use anyhow::{Result, bail, ensure};
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_format::shape_from_proto;
use tfuse_tf::{Endpoint, Graph, TensorName};

/// A tensor, and the key that a signature has for it.
type Keyed = (Option<String>, String);

impl Document {
    /// Leaves one signature, whose inputs are placeholders.
    pub(super) fn cut(&mut self, graph: &Graph, key: Option<String>, feed: &[String], fetch: &[String]) -> Result<()> {
        let has_signature = key.is_some() || graph.signature_key(None).is_ok();
        let Endpoint { inputs, outputs, .. } = match (has_signature, fetch) {
            (true, _) => graph.signature(key.as_deref())?,
            (false, []) if self.folder.is_some() && !graph.signature_keys().is_empty() => graph.signature(None)?,
            (false, []) => Endpoint { inputs: Vec::new(), ..graph.endpoint(None, None, None)? },
            (false, _) => Endpoint::default(),
        };
        let keyed = |port: &tfuse_tf::Port| (has_signature.then(|| port.name.clone()), port.tensor.clone());
        let inputs = inputs.iter().unique_by(|port| port.source()).map(keyed).collect_vec();
        let old_outputs = outputs.iter().map(keyed).collect_vec();
        let unkeyed = |tensor: &String| (None, tensor.clone());
        let outputs = if fetch.is_empty() { old_outputs.clone() } else { fetch.iter().unique().map(unkeyed).collect() };

        // A tensor that is not in the graph itself may lie in a function that a signature calls.
        let links = Links::new(&self.nodes, &self.ops());
        let leading = old_outputs.iter().map(|(_, tensor)| tensor.clone()).collect_vec();
        let named = leading.iter().chain(feed).chain(fetch).filter(|tensor| links.find(tensor).is_ok()).cloned();
        let roots = named.chain(if has_signature { Vec::new() } else { self.signature_tensors() }).collect_vec();
        if self.folder.is_some() {
            self.prune(&roots)?;
        }
        self.inline_calls(&leading)?;
        (self.meta.signature_def, self.has_new_signatures) = (Default::default(), true);

        let fetched = outputs.iter().map(|(_, tensor)| tensor.clone()).collect_vec();
        let links = Links::new(&self.nodes, &self.ops());
        let is_computed = |(_, tensor): &&Keyed| {
            links.find(tensor).is_ok_and(|(node, _)| !self.nodes[node].op.starts_with("Placeholder"))
        };
        let updates = self.updates_behind(&leading, &links);
        let fed = feed.iter().chain(inputs.iter().filter(is_computed).map(|(_, tensor)| tensor));
        let placeholders = self.feed(&fed.unique_by(|tensor| source(tensor)).cloned().collect_vec(), &fetched)?;
        let renamed = |tensor: &String| placeholders.get(&source(tensor)).unwrap_or(tensor).clone();
        let fetched = fetched.iter().map(renamed).collect_vec();
        if !feed.is_empty() {
            self.drop_checks_before_the_cut(&fetched)?;
        }
        let named = outputs.into_iter().map(|(key, tensor)| key.unwrap_or_else(|| key_for(&tensor)));
        let fetched = self.keep_updates(updates, fetched)?;
        self.prune(&fetched)?;

        let links = Links::new(&self.nodes, &self.ops());
        for idle in feed.iter().filter(|tensor| links.find(&renamed(tensor)).is_err()) {
            self.notes.push(format!("'{idle}' is no input, since no output depends on it"));
        }
        let assets = self.meta.asset_file_def.iter().flat_map(|asset| &asset.tensor_info).flat_map(tensors_of);
        let assets: FxHashSet<_> = assets.map(|tensor| source(&tensor)).collect();
        let inputs = inputs.into_iter().map(|(key, tensor)| (key, renamed(&tensor)));
        let others = self.nodes.iter().filter(|node| is_placeholder(node)).map(|node| unkeyed(&node.name));
        let inputs = inputs.chain(others).filter(|(_, it)| links.find(it).is_ok() && !assets.contains(&source(it)));
        let inputs = inputs.unique_by(|(_, tensor)| source(tensor)).collect_vec();
        let outputs = izip!(named.map(Some), fetched).collect_vec();
        self.declare(&inputs, &outputs)
    }

    fn declare(&mut self, inputs: &[Keyed], outputs: &[Keyed]) -> Result<()> {
        let tensors = inputs.iter().chain(outputs).map(|(_, tensor)| tensor.clone()).collect_vec();
        let mut infos = self.describe(&tensors)?.into_iter();
        if let Some((tensor, _)) =
            izip!(&tensors, infos.clone()).find(|(_, it)| [RESOURCE, VARIANT].contains(&it.dtype))
        {
            bail!("'{tensor}' is a handle or a list, which cannot be an input or an output");
        }
        let [inputs, outputs] = [inputs, outputs].map(|side| {
            let mut keys = Names::default();
            let key = |(key, tensor): &Keyed| keys.fresh(&key.clone().unwrap_or_else(|| key_for(tensor)));
            side.iter().map(key).zip(&mut infos).collect()
        });
        self.meta.signature_def.insert(DEFAULT_KEY.into(), signature(inputs, outputs));
        Ok(())
    }

    /// Puts a placeholder in the place of each tensor, under its node's name if no other output of that is used.
    fn feed(&mut self, tensors: &[String], fetched: &[String]) -> Result<FxHashMap<(String, usize), String>> {
        let (infos, links) = (self.describe(tensors)?, Links::new(&self.nodes, &self.ops()));
        let (readers, guarded) = (links.readers(), links.guarded(&self.nodes)?);
        let (mut names, mut placeholders) = (Names::of(&self.nodes), FxHashMap::default());
        let fetched: Vec<_> = fetched.iter().map(|tensor| links.find(tensor)).try_collect()?;
        if let Some(&(node, _)) = fetched.iter().find(|(node, _)| guarded[*node]) {
            bail!("node '{}' lies inside a loop or a branch, so it cannot be an output", self.nodes[node].name);
        }
        for (tensor, info) in izip!(tensors, infos) {
            let (node, index) = links.find(tensor)?;
            ensure!(!guarded[node], "'{tensor}' lies inside a loop or a branch, so it cannot be fed");
            let output_of = |&(reader, input): &(usize, usize)| links.inputs[reader][input].output;
            let fetches = fetched.iter().filter(|it| it.0 == node).map(|it| it.1);
            let is_alone = readers[node].iter().filter_map(output_of).chain(fetches).chain([index]).all(|it| it == 0);
            let own = &self.nodes[node].name;
            let name = if is_alone { own.clone() } else { names.fresh(&format!("{own}_{index}")) };
            let sizes = shape_from_proto(&info.tensor_shape.unwrap_or_default())?;
            let placeholder = nodes::placeholder(&name, info.dtype, sizes.as_deref());
            if !is_alone {
                for &(reader, input) in readers[node].iter().filter(|reader| output_of(reader) == Some(index)) {
                    // A reader that is fed itself has no inputs left.
                    self.nodes[reader].input.get_mut(input).into_iter().for_each(|input| input.clone_from(&name));
                }
                self.nodes.push(placeholder);
            } else if !is_placeholder(&self.nodes[node]) {
                self.nodes[node] = placeholder;
            }
            placeholders.insert(source(tensor), tensor_name(&name, 0));
        }
        Ok(placeholders)
    }

    /// An assertion on the old inputs would keep them as inputs.
    fn drop_checks_before_the_cut(&mut self, fetched: &[String]) -> Result<()> {
        let mut links = Links::new(&self.nodes, &self.ops());
        let (guarded, all) = (links.guarded(&self.nodes)?, links.inputs.clone());
        for edges in &mut links.inputs {
            edges.retain(|edge| edge.output.is_some() || edge.source.is_some_and(|source| guarded[source]));
        }
        let needed = links.upstream(fetched.iter().filter_map(|tensor| Some(links.find(tensor).ok()?.0)));
        let lost = links.downstream((0..all.len()).filter(|&it| is_placeholder(&self.nodes[it]) && !needed[it]));
        links.inputs = all;
        drop_control_inputs(&mut self.nodes, &links, |source| lost[source]);
        Ok(())
    }
}

fn source(tensor: &str) -> (String, usize) {
    let name = TensorName::parse(tensor);
    (name.node.to_owned(), name.index)
}
