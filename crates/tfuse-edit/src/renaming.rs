//! Changing the keys of signatures, and of their inputs and outputs.

use crate::document::Document;
use crate::signatures::tensors_of;
use anyhow::{Result, ensure};
use itertools::Itertools;
use prost_reflect::{DynamicMessage, Value};
use tfuse_format::proto::collection_def::{Kind, NodeList};
use tfuse_format::proto::{CollectionDef, SignatureDef};
use tfuse_tf::{INIT_COLLECTION, INIT_SIGNATURE};

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Signature,
    Input,
    Output,
}

impl Document {
    /// Renames an input or an output in each signature that has it, or only in the given one.
    pub fn rename(&mut self, key: Key, old: &str, new: &str, only: Option<&str>) -> Result<()> {
        let what = ["signature", "input", "output"][key as usize];
        let signatures = self.meta.signature_def.iter().filter(|(name, _)| !name.starts_with("__saved_model_"));
        let is_chosen = |name: &str| only.is_none_or(|only| only == name);
        let keys_of =
            |it: &SignatureDef| (if key == Key::Input { &it.inputs } else { &it.outputs }).keys().cloned().collect();
        let maps: Vec<Vec<String>> = match key {
            Key::Signature => vec![signatures.map(|(name, _)| name.clone()).collect()],
            _ => signatures.filter(|(name, _)| is_chosen(name)).map(|(_, it)| keys_of(it)).collect(),
        };
        let has = |map: &Vec<String>, name: &str| map.iter().any(|own| own == name);
        let known = maps.iter().flatten().unique().map(|name| format!("'{name}'")).join(", ");
        ensure!(maps.iter().any(|map| has(map, old)), "there is no {what} '{old}'; the {what}s are [{known}]");
        ensure!(!new.is_empty() && !new.starts_with("__saved_model_"), "'{new}' cannot be a key");
        ensure!(!maps.iter().any(|map| has(map, old) && has(map, new)), "there already is the {what} '{new}'");

        self.meta.reflect(|meta| {
            if key == Key::Signature {
                return rename_entry(meta, "signature_def", old, new);
            }
            let chosen = entries(meta, "signature_def").filter(|entry| is_chosen(&key_of(entry)));
            for signature in chosen.filter_map(|entry| entry.get_field_by_name_mut("value")?.as_message_mut()) {
                let fields = if key == Key::Input { &["inputs", "defaults"][..] } else { &["outputs"] };
                fields.iter().for_each(|field| rename_entry(signature, field, old, new));
            }
        })?;
        self.has_new_signatures = true;
        if key == Key::Signature {
            self.rename_in_objects(old, new);
        } else if self.meta.object_graph_def.is_some() {
            // Python orders a function's arguments and results by their keys, so new ones would swap them.
            self.drop_objects();
        }
        Ok(())
    }

    fn drop_objects(&mut self) {
        self.meta.object_graph_def = None;
        self.notes.push("the Python objects are left out, so tf.saved_model.load gives only the signatures".into());
        // Python would now make a function of the init op's signature too, and cannot if that op is fed assets.
        if let Some(init) = self.meta.signature_def.remove(INIT_SIGNATURE) {
            let value = init.outputs.values().flat_map(tensors_of).collect();
            let kind = Some(Kind::NodeList(NodeList { value }));
            self.meta.collection_def.insert(INIT_COLLECTION.into(), CollectionDef { kind });
        }
    }

    /// `tf.saved_model.load` finds signatures among the root object's children.
    fn rename_in_objects(&mut self, old: &str, new: &str) {
        let Some(objects) = self.meta.object_graph_def.as_mut().map(|graph| &mut graph.nodes) else { return };
        let map = objects.first().and_then(|root| root.children.iter().find(|child| child.local_name == "signatures"));
        let map = map.map(|child| child.node_id as usize).and_then(|id| objects.get_mut(id));
        for child in map.into_iter().flat_map(|map| &mut map.children).filter(|child| child.local_name == old) {
            child.local_name = new.to_owned();
        }
    }
}

fn entries<'m>(message: &'m mut DynamicMessage, map: &str) -> impl Iterator<Item = &'m mut DynamicMessage> + use<'m> {
    message
        .get_field_by_name_mut(map)
        .and_then(Value::as_list_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_message_mut)
}

fn key_of(entry: &DynamicMessage) -> String {
    entry.get_field_by_name("key").and_then(|key| key.as_str().map(str::to_owned)).unwrap_or_default()
}

fn rename_entry(message: &mut DynamicMessage, map: &str, old: &str, new: &str) {
    for entry in entries(message, map).filter(|entry| key_of(entry) == old) {
        entry.set_field_by_name("key", Value::String(new.to_owned()));
    }
}
