//! Maps from tensors to tensors. Like a list, a map is a value, and is changed in place unless it is shared.

use crate::{arguments, resource};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_eval::layout::concat;
use tfuse_ir::{HostOp, Literal};
use tfuse_tensor::{Budget, DType, Error, Object, Result, Tensor, unsupported};

#[derive(Clone, Default)]
struct TensorMap {
    /// With each value, when its key was inserted.
    entries: HashMap<Literal, (usize, Tensor)>,
    insertions: usize,
    bytes: usize,
}

impl TensorMap {
    fn of(tensor: &Tensor) -> Result<&Self> {
        resource(tensor, "a map")
    }

    fn edit(tensor: Tensor, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Tensor>> {
        Self::of(&tensor)?;
        let object: Option<Object> = tensor.into_vec()?.pop();
        let mut map: Arc<Self> = object.and_then(Object::into_inner).expect("the map was just seen");
        change(Arc::make_mut(&mut map))?;
        let bytes = map.bytes;
        Ok(vec![Tensor::scalar(Object::sized(map, bytes))])
    }

    fn remove(&mut self, key: &Literal) -> Option<usize> {
        let (order, value) = self.entries.remove(key)?;
        self.bytes = self.bytes.saturating_sub(entry_bytes(key, &value));
        Some(order)
    }
}

fn entry_bytes(key: &Literal, value: &Tensor) -> usize {
    2 * size_of::<Tensor>() + key.0.byte_size() + value.byte_size()
}

fn missing(key: &Literal) -> Error {
    Error::invalid(format_args!("the map has no key {:?}", key.0))
}

/// `() -> map`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EmptyMap;

#[tfuse_ir::tagged]
impl HostOp for EmptyMap {
    fn run(&self, _: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        Ok(vec![Tensor::scalar(Object::new(Arc::new(TensorMap::default())))])
    }
}

/// `(map, key, value) -> map`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapInsert;

#[tfuse_ir::tagged]
impl HostOp for MapInsert {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [map, key, value] = arguments(inputs)?;
        // A loop could nest them deeper than they can be freed.
        if [&key, &value].iter().any(|tensor| tensor.dtype() == DType::Variant) {
            unsupported!("a map cannot hold lists or other maps");
        }
        TensorMap::edit(map, |map| {
            let key = Literal(key);
            let order = map.remove(&key).unwrap_or(map.insertions);
            map.insertions += 1;
            map.bytes = map.bytes.saturating_add(entry_bytes(&key, &value));
            map.entries.insert(key, (order, value));
            Ok(())
        })
    }
}

/// `(map, key) -> map`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapErase;

#[tfuse_ir::tagged]
impl HostOp for MapErase {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [map, key] = arguments(inputs)?;
        let key = Literal(key);
        TensorMap::edit(map, |map| map.remove(&key).map(drop).ok_or_else(|| missing(&key)))
    }
}

/// `(map, key) -> value`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapLookup;

#[tfuse_ir::tagged]
impl HostOp for MapLookup {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [map, key] = arguments(inputs)?;
        let key = Literal(key);
        Ok(vec![TensorMap::of(&map)?.entries.get(&key).ok_or_else(|| missing(&key))?.1.clone()])
    }
}

/// `(map, key) -> bool`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapHasKey;

#[tfuse_ir::tagged]
impl HostOp for MapHasKey {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [map, key] = arguments(inputs)?;
        Ok(vec![Tensor::scalar(TensorMap::of(&map)?.entries.contains_key(&Literal(key)))])
    }
}

/// `(map) -> int32`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapSize;

#[tfuse_ir::tagged]
impl HostOp for MapSize {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [map] = arguments(inputs)?;
        Ok(vec![Tensor::scalar(TensorMap::of(&map)?.entries.len() as i32)])
    }
}

/// `(map) -> keys`, stacked in the order of their insertion. TensorFlow promises no order.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapKeys;

#[tfuse_ir::tagged]
impl HostOp for MapKeys {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [map] = arguments(inputs)?;
        let entries = TensorMap::of(&map)?.entries.iter().sorted_by_key(|(_, (order, _))| order);
        let as_row = |Literal(key): &Literal| key.part(0, &[&[1], key.shape()].concat());
        let rows: Vec<_> = entries.map(|(key, _)| as_row(key)).try_collect()?;
        Ok(vec![concat(&rows, 0, budget)?])
    }
}
