//! Changes to a model that keep it a well-formed message.

use crate::case::Case;
use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use prost::Message;
use prost::bytes::Bytes;
use std::mem::take;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::tensor_shape_proto::Dim;
use tfuse_format::proto::{AttrValue, NodeDef, TensorProto, TensorShapeProto};
use tfuse_format::{op_names, op_signature, tensor_from_proto, tensor_to_listed_proto};

const LARGE: [i64; 12] =
    [127, 255, 256, 4097, 1 << 16, 1 << 20, 1 << 30, (1 << 31) - 1, 1 << 31, 1 << 40, 1 << 62, i64::MAX];
const REALS: [f64; 12] = [0.0, -0.0, 1.0, -1.0, 0.5, 1e-30, 1e9, 3e38, -3e38, f64::NAN, f64::INFINITY, -f64::INFINITY];

pub fn mutated(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (mut case, mut mutator) = (Case::decode(bytes).ok()?, Mutator(Rng::with_seed(seed.into())));
    for _ in 0..mutator.0.usize(1..=2) {
        mutator.case(&mut case);
    }
    Some(case.encode_to_vec())
}

struct Mutator(Rng);

impl Mutator {
    fn one_in(&mut self, count: usize) -> bool {
        self.0.usize(..count) == 0
    }

    fn case(&mut self, case: &mut Case) -> Option<()> {
        let graph = case.graph.graph_def.as_mut()?;
        match self.0.usize(..12) {
            0..4 if !case.inputs.is_empty() => {
                let input = self.0.choice(case.inputs.values_mut())?;
                self.tensor(input);
                // A declared shape would turn most new shapes away at the door.
                if self.one_in(2) {
                    let placeholders = graph.node.iter_mut().filter(|node| node.op == "Placeholder");
                    placeholders.for_each(|node| _ = node.attr.remove("shape"));
                }
            }
            // Constants and inputs take different ways through import.
            4 if !case.fetch.is_empty() => {
                let node = self.0.choice(&mut graph.node)?;
                let name = format!("{}:0", node.name);
                if let Some(input) = case.inputs.remove(&name) {
                    node.op = "Const".into();
                    node.attr.retain(|name, _| name == "dtype");
                    node.attr.insert("value".into(), AttrValue { value: Some(Value::Tensor(input.into())) });
                } else if let Value::Tensor(value) = node.attr.get("value")?.value.clone()? {
                    case.inputs.insert(name, *value);
                }
            }
            5 if !case.files.is_empty() => {
                let file = self.0.choice(case.files.values_mut())?;
                self.bytes(file);
            }
            6..10 if graph.library.as_ref().is_some_and(|library| !library.function.is_empty()) => {
                let function = self.0.choice(&mut graph.library.as_mut()?.function)?;
                let nodes = function.node_def.iter().map(|node| NodeDef::decode(node.clone()).ok());
                let mut nodes: Vec<_> = nodes.collect::<Option<_>>()?;
                self.nodes(&mut nodes)?;
                function.node_def = nodes.iter().map(|node| node.encode_to_vec().into()).collect();
            }
            _ => self.nodes(&mut graph.node)?,
        }
        Some(())
    }

    fn nodes(&mut self, nodes: &mut [NodeDef]) -> Option<()> {
        let tensors: Vec<String> = nodes.iter().flat_map(|node| node.input.clone()).collect();
        let is_dull = |node: &&mut NodeDef| ["Identity", "Placeholder", "NoOp"].contains(&&*node.op);
        let any = self.one_in(8);
        let node = self.0.choice(nodes.iter_mut().filter(|node| any || !is_dull(node)).collect::<Vec<_>>())?;
        if let Some(Value::Tensor(value)) = node.attr.get_mut("value").and_then(|attr| attr.value.as_mut()) {
            self.tensor(value);
            return Some(());
        }
        match self.0.usize(..12) {
            0 | 1 => *self.0.choice(&mut node.input)? = self.0.choice(tensors)?,
            2 => self.list(&mut node.input, |own, input| *input = own.0.choice(&tensors).cloned().unwrap_or_default()),
            3 => {
                let takes_as_many =
                    |op: &&str| op_signature(op).is_some_and(|it| it.input_arg.len() == node.input.len());
                let op = op_signature(self.0.choice(op_names().filter(takes_as_many).collect::<Vec<_>>())?)?;
                node.attr.retain(|name, _| op.attr.iter().any(|attr| attr.name == *name));
                node.op = op.name.clone();
            }
            4 => _ = node.attr.remove(&self.0.choice(node.attr.keys())?.clone()),
            _ => {
                // Files leave out most attributes that have their defaults.
                let declared = op_signature(&node.op).and_then(|op| self.0.choice(&op.attr));
                let value = match declared {
                    Some(attr) => {
                        node.attr.entry(attr.name.clone()).or_insert(attr.default_value.clone().unwrap_or_default())
                    }
                    None => self.0.choice(node.attr.values_mut())?,
                };
                self.attribute(value.value.as_mut()?);
            }
        }
        Some(())
    }

    fn attribute(&mut self, value: &mut Value) {
        match value {
            Value::S(text) => self.text(text),
            Value::I(number) => *number = self.integer(*number),
            Value::F(number) => *number = self.real() as f32,
            Value::B(flag) => *flag = !*flag,
            Value::Type(dtype) => self.dtype(dtype),
            Value::Shape(shape) => self.shape(shape),
            Value::Tensor(tensor) => self.tensor(tensor),
            Value::List(list) if !list.s.is_empty() => self.list(&mut list.s, Self::text),
            Value::List(list) if !list.f.is_empty() => self.list(&mut list.f, |own, it| *it = own.real() as f32),
            Value::List(list) if !list.r#type.is_empty() => self.list(&mut list.r#type, Self::dtype),
            Value::List(list) if !list.shape.is_empty() => self.list(&mut list.shape, Self::shape),
            Value::List(list) if !list.func.is_empty() => self.list(&mut list.func, |_, _| {}),
            Value::List(list) => self.list(&mut list.i, |own, it| *it = own.integer(*it)),
            Value::Func(_) | Value::Placeholder(_) => {}
        }
    }

    fn tensor(&mut self, tensor: &mut TensorProto) {
        // Listed values fit any shape.
        if !tensor.tensor_content.is_empty()
            && let Ok(listed) = tensor_from_proto(tensor).and_then(|it| tensor_to_listed_proto(&it))
        {
            *tensor = TensorProto { dtype: tensor.dtype, ..listed };
        }
        if self.one_in(3) {
            return self.shape(tensor.tensor_shape.get_or_insert_default());
        }
        self.element(&mut tensor.int_val, |own, it| *it = own.integer((*it).into()) as i32);
        self.element(&mut tensor.int64_val, |own, it| *it = own.integer(*it));
        self.element(&mut tensor.uint32_val, |own, it| *it = own.integer((*it).into()) as u32);
        self.element(&mut tensor.uint64_val, |own, it| *it = own.integer(*it as i64) as u64);
        self.element(&mut tensor.float_val, |own, it| *it = own.real() as f32);
        self.element(&mut tensor.scomplex_val, |own, it| *it = own.real() as f32);
        self.element(&mut tensor.double_val, |own, it| *it = own.real());
        self.element(&mut tensor.dcomplex_val, |own, it| *it = own.real());
        self.element(&mut tensor.half_val, |own, it| *it = own.0.u16(..).into());
        self.element(&mut tensor.bool_val, |_, it| *it = !*it);
        self.element(&mut tensor.string_val, Self::text);
    }

    fn shape(&mut self, shape: &mut TensorShapeProto) {
        self.list(&mut shape.dim, |own, dim: &mut Dim| dim.size = own.integer(dim.size));
        // Only an empty tensor can have a huge side.
        if shape.dim.iter().any(|dim| dim.size > 1 << 16) && self.0.bool() {
            self.element(&mut shape.dim, |_, dim| dim.size = 0);
        }
    }

    fn list<T: Clone + Default>(&mut self, items: &mut Vec<T>, change: impl FnOnce(&mut Self, &mut T)) {
        match (self.0.usize(..6), self.0.choice(0..items.len())) {
            (_, None) => {
                items.push(T::default());
                self.element(items, change);
            }
            (0, Some(position)) => items.insert(position, items[position].clone()),
            (1, Some(position)) => _ = items.remove(position),
            _ => self.element(items, change),
        }
    }

    fn element<T>(&mut self, items: &mut [T], change: impl FnOnce(&mut Self, &mut T)) {
        if let Some(item) = self.0.choice(items) {
            change(self, item);
        }
    }

    fn integer(&mut self, old: i64) -> i64 {
        let large = LARGE[self.0.usize(..LARGE.len())];
        match self.0.usize(..10) {
            0 => 0,
            1..3 => old.wrapping_add(self.0.i64(-2..=2)),
            3..6 => self.0.i64(-3..=20),
            6..9 => large,
            _ => !large,
        }
    }

    fn real(&mut self) -> f64 {
        if self.one_in(4) { self.0.f64() * 200.0 - 100.0 } else { REALS[self.0.usize(..REALS.len())] }
    }

    fn dtype(&mut self, dtype: &mut i32) {
        *dtype = self.0.i32(1..=23);
    }

    fn text(&mut self, text: &mut Bytes) {
        let mut bytes = Vec::from(take(text));
        self.bytes(&mut bytes);
        *text = bytes.into();
    }

    fn bytes(&mut self, bytes: &mut Vec<u8>) {
        let (size, most) = (bytes.len(), bytes.len() + 16);
        bytes.resize(most, 0);
        let size = fuzzer_mutate(bytes, size, most);
        bytes.truncate(size);
    }
}
