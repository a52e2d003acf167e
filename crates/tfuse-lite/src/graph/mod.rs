//! A TFLite model in the making.
//!
//! All blocks share one table of tensors, and a region may use those of the blocks around it. Only writing cuts the
//! model into subgraphs.

mod builtin;
mod prune;

pub use builtin::{Builtin, type_code};

use std::ops::{Index, IndexMut};
use tfuse_format::proto::NodeDef;
use tfuse_ir::{Origin, Value};
use tfuse_tensor::{DType, Tensor};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub usize);

/// `None` is a size that only a run can tell.
pub type Sizes = Vec<Option<usize>>;

#[derive(Clone)]
pub struct Slot {
    pub dtype: DType,
    /// `None` where even the rank is open.
    pub shape: Option<Sizes>,
    pub data: Option<Tensor>,
    pub scales: Option<Scales>,
    /// The value that it holds, in its signature's function.
    pub source: Option<Value>,
    pub origin: Origin,
}

impl Slot {
    pub fn new(dtype: DType, shape: Option<Sizes>) -> Self {
        Self { dtype, shape, data: None, scales: None, source: None, origin: Origin::default() }
    }

    pub fn constant(data: Tensor) -> Self {
        let shape = data.shape().iter().copied().map(Some).collect();
        Self { data: Some(data.clone()), ..Self::new(data.dtype(), Some(shape)) }
    }

    pub fn rank(&self) -> usize {
        self.shape.as_ref().map_or(0, Vec::len)
    }
}

/// What a quantised tensor's codes stand for: `(code - zero) * step`, with one step or one for each place on an axis.
#[derive(Clone, PartialEq)]
pub struct Scales {
    pub steps: Vec<f32>,
    pub zero: i64,
    pub axis: usize,
}

/// One of an op's options.
#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    /// A boolean, or a member of an enumeration.
    Byte(i8),
    Int(i32),
    Float(f32),
    Floats(Vec<f32>),
    Text(String),
}

impl Field {
    pub fn size(size: usize) -> Self {
        Self::Int(i32::try_from(size).unwrap_or(i32::MAX))
    }

    pub fn flag(flag: bool) -> Self {
        Self::Byte(flag.into())
    }
}

/// Options by their place in the schema's table.
pub type Fields = Vec<(u16, Field)>;

#[derive(Clone)]
pub enum Code {
    Builtin(Builtin),
    /// A node that no builtin op computes, and which a Flex or custom op could.
    Foreign(Box<NodeDef>, String),
    /// Stands for an op that could not be lowered, with the cause. It may yet turn out to be dead.
    Fault(String),
}

#[derive(Clone)]
pub struct Operator {
    pub code: Code,
    pub inputs: Vec<Id>,
    /// An operator with neither outputs nor regions runs for its effect.
    pub outputs: Vec<Id>,
    pub fields: Fields,
    /// A loop's condition and body, or the two branches.
    pub regions: Vec<Block>,
    pub origin: Origin,
}

impl Operator {
    pub fn new(code: Code, inputs: &[Id], outputs: &[Id], origin: Origin) -> Self {
        Self { code, inputs: inputs.into(), outputs: outputs.into(), fields: Vec::new(), regions: Vec::new(), origin }
    }

    pub fn builtin(&self) -> Option<Builtin> {
        if let Code::Builtin(builtin) = self.code { Some(builtin) } else { None }
    }

    pub fn is(&self, builtin: Builtin) -> bool {
        self.builtin() == Some(builtin)
    }

    pub fn field(&self, place: u16) -> Option<&Field> {
        self.fields.iter().find(|(own, _)| *own == place).map(|(_, field)| field)
    }

    pub fn set(&mut self, place: u16, field: Field) {
        self.fields.retain(|(own, _)| *own != place);
        self.fields.push((place, field));
    }

    pub fn has_activation(&self) -> bool {
        self.builtin().and_then(Builtin::activation_field).is_some_and(|place| self.field(place).is_some())
    }
}

#[derive(Clone, Default)]
pub struct Block {
    pub inputs: Vec<Id>,
    pub operators: Vec<Operator>,
    pub outputs: Vec<Id>,
}

impl Block {
    /// Visits each operator before those of its regions.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Operator)) {
        for operator in &self.operators {
            visit(operator);
            operator.regions.iter().for_each(|region| region.walk(visit));
        }
    }

    /// Visits the regions' blocks, and then this one.
    pub fn try_for_each_block<E>(&mut self, visit: &mut dyn FnMut(&mut Block) -> Result<(), E>) -> Result<(), E> {
        let mut regions = self.operators.iter_mut().flat_map(|operator| &mut operator.regions);
        regions.try_for_each(|region| region.try_for_each_block(visit))?;
        visit(self)
    }

    pub fn for_each_use(&self, visit: &mut dyn FnMut(Id)) {
        self.outputs.iter().copied().for_each(&mut *visit);
        self.walk(&mut |operator| {
            let results = operator.regions.iter().flat_map(|region| &region.outputs);
            operator.inputs.iter().chain(results).copied().for_each(&mut *visit);
        });
    }

    /// How often each tensor is used, by its number.
    pub fn use_counts(&self, tensors: &Tensors) -> Vec<usize> {
        let mut counts = vec![0; tensors.0.len()];
        self.for_each_use(&mut |id| counts[id.0] += 1);
        counts
    }
}

#[derive(Default)]
pub struct Tensors(Vec<Slot>);

impl Tensors {
    pub fn add(&mut self, slot: Slot) -> Id {
        self.0.push(slot);
        Id(self.0.len() - 1)
    }

    pub fn next_id(&self) -> Id {
        Id(self.0.len())
    }

    /// The elements of a float32 constant.
    pub fn floats(&self, id: Id) -> Option<&[f32]> {
        self[id].data.as_ref()?.as_slice().ok()
    }
}

impl Index<Id> for Tensors {
    type Output = Slot;

    fn index(&self, id: Id) -> &Slot {
        &self.0[id.0]
    }
}

impl IndexMut<Id> for Tensors {
    fn index_mut(&mut self, id: Id) -> &mut Slot {
        &mut self.0[id.0]
    }
}

/// A block, with the tensors that it names.
#[derive(Default)]
pub struct Program {
    pub tensors: Tensors,
    pub body: Block,
}
