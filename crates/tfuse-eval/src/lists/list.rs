//! The list itself.

use super::{ElementShape, EmptyList, ResizeList, SetItem, row, row_shape};
use std::sync::Arc;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Error, ErrorKind, Object, Result, Tensor, bail, ensure};

/// Lists inside lists are added and freed by recursion.
const MAX_DEPTH: usize = 64;

/// The ops that make an object again, each with the inputs that follow that object.
pub type Recipe = Vec<(Box<dyn HostOp>, Vec<Tensor>)>;

#[derive(Clone, Debug)]
pub struct List {
    pub(super) dtype: DType,
    pub(super) element_shape: ElementShape,
    /// Bounds only pushing.
    pub max_len: Option<usize>,
    items: Vec<Option<Tensor>>,
    item_bytes: usize,
    depth: usize,
}

impl List {
    pub fn new(dtype: DType, element_shape: ElementShape) -> Self {
        Self { dtype, element_shape, max_len: None, items: Vec::new(), item_bytes: 0, depth: 0 }
    }

    pub fn of(tensor: &Tensor) -> Result<&Self> {
        Self::inside(only_object(tensor)?)
    }

    pub(super) fn inside(object: &Object) -> Result<&Self> {
        object.get().ok_or_else(not_a_list)
    }

    /// Changes the list in a scalar tensor.
    pub(super) fn edit<T>(tensor: &mut Tensor, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        only_object(tensor)?;
        Self::edit_inside(&mut tensor.as_slice_mut()?[0], change)
    }

    pub(super) fn edit_inside<T>(object: &mut Object, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut list: Arc<Self> = std::mem::take(object).into_inner().ok_or_else(not_a_list)?;
        let result = change(Arc::make_mut(&mut list));
        *object = list.into_object();
        result
    }

    pub fn into_object(self: Arc<Self>) -> Object {
        let bytes = self.item_bytes.saturating_add(size_of_val(&self.items[..]));
        Object::sized(self, bytes)
    }

    pub fn into_tensor(self) -> Tensor {
        Tensor::scalar(Arc::new(self).into_object())
    }

    /// `None` stands for an element that was never set.
    pub fn items(&self) -> &[Option<Tensor>] {
        &self.items
    }

    pub fn recipe(&self) -> Result<Recipe> {
        let number = |count: usize| Tensor::scalar(count as i64);
        let bounds =
            vec![self.element_shape.to_tensor(DType::I64)?, self.max_len.map_or(Tensor::scalar(-1i64), number)];
        let mut steps: Recipe = vec![(Box::new(EmptyList { dtype: self.dtype }), bounds)];
        steps.push((Box::new(ResizeList), vec![number(self.items.len())]));
        for (index, item) in self.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.clone()?))) {
            steps.push((Box::new(SetItem { grows: false }), vec![number(index), item]));
        }
        Ok(steps)
    }

    pub(super) fn require_dtype(&self, dtype: DType) -> Result<&Self> {
        ensure!(self.dtype == dtype, "the list's elements are {}, not {dtype}", self.dtype);
        Ok(self)
    }

    pub(super) fn position(&self, index: i64) -> Result<usize> {
        match usize::try_from(index) {
            Ok(position) if position < self.items.len() => Ok(position),
            _ => bail!("there is no element {index} in a list of {}", self.items.len()),
        }
    }

    /// New elements are not set.
    pub fn resize(&mut self, len: usize, budget: &Budget) -> Result<()> {
        let added = len.saturating_sub(self.items.len());
        budget.admit(added.saturating_mul(size_of::<Option<Tensor>>()))?;
        let no_memory = |_| Error::new(ErrorKind::Limit, format_args!("no memory for a list of {len} elements"));
        self.items.try_reserve(added).map_err(no_memory)?;
        let dropped = self.items.iter().skip(len).flatten().map(Tensor::byte_size);
        self.item_bytes = dropped.fold(self.item_bytes, usize::saturating_sub);
        self.items.resize(len, None);
        Ok(())
    }

    /// Grows the list where the index lies past its end.
    pub fn set(&mut self, index: i64, item: Tensor, budget: &Budget) -> Result<()> {
        self.require_dtype(item.dtype())?.element_shape.admit(item.shape())?;
        if item.dtype() == DType::Variant {
            let inner = item.as_slice()?.iter().filter_map(Object::get::<Self>);
            self.depth = inner.map(|list| list.depth + 1).fold(self.depth, usize::max);
            ensure!(self.depth <= MAX_DEPTH, "lists are nested more than {MAX_DEPTH} deep");
        }
        if index >= self.items.len() as i64 {
            self.resize(index as usize + 1, budget)?;
        }
        let (position, added) = (self.position(index)?, item.byte_size());
        let removed = self.items[position].replace(item).map_or(0, |old| old.byte_size());
        self.item_bytes = self.item_bytes.saturating_add(added).saturating_sub(removed);
        Ok(())
    }

    pub(super) fn push(&mut self, item: Option<Tensor>, budget: &Budget) -> Result<()> {
        match item {
            Some(item) => self.set(self.items.len() as i64, item, budget),
            None => self.resize(self.items.len() + 1, budget),
        }
    }

    /// Sets the element at each index to the row of `x` that stands beside it.
    pub(super) fn scatter(&mut self, x: &Tensor, indices: &[i64], budget: &Budget) -> Result<()> {
        let (count, shape) = row_shape(x)?;
        self.require_dtype(x.dtype())?.element_shape.admit(shape)?;
        ensure!(indices.len() == count, "there are {} indices for {count} rows", indices.len());
        indices.iter().enumerate().try_for_each(|(at, &index)| self.set(index, row(x, at)?, budget))
    }
}

fn only_object(tensor: &Tensor) -> Result<&Object> {
    ensure!(tensor.rank() == 0, "expected one list, not a tensor of shape {:?}", tensor.shape());
    tensor.item()
}

fn not_a_list() -> Error {
    Error::invalid("the handle does not refer to a list")
}
