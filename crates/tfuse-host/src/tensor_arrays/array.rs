//! A TensorArray: elements that are written once, and then read.

use super::{NewArray, Pattern, handle_to};
use itertools::{Itertools, izip};
use tfuse_ir::{Binary, Op};
use tfuse_tensor::{Budget, DType, Result, Shape, Tensor, bail, ensure};

#[derive(Clone, Default)]
enum Content {
    #[default]
    Unwritten,
    /// A gradient to which nothing has been added.
    Zeros(Shape),
    Written(Tensor),
    /// Read, and let go. Its gradient still needs the shape of one that was written.
    Cleared(Option<Shape>),
}

impl Content {
    fn shape(&self) -> Option<&[usize]> {
        match self {
            Self::Unwritten => None,
            Self::Zeros(shape) => Some(shape),
            Self::Written(tensor) => Some(tensor.shape()),
            Self::Cleared(shape) => shape.as_deref(),
        }
    }
}

#[derive(Clone, Default)]
struct Element {
    content: Content,
    was_read: bool,
}

pub struct Array {
    options: NewArray,
    elements: Vec<Element>,
    bytes: usize,
    /// Writes to one element add up.
    is_gradient: bool,
    has_added: bool,
    /// How many elements were last unpacked or split into it. Its gradients pack or concatenate that many.
    pub marked_size: usize,
    /// Handles, by the name of the gradient computation that they belong to.
    gradients: Vec<(String, Tensor)>,
    is_closed: bool,
}

impl Array {
    pub fn new(options: NewArray, size: usize, budget: &Budget) -> Result<Self> {
        let (elements, bytes, is_gradient, has_added, marked_size, gradients, is_closed) = Default::default();
        let mut array = Self { options, elements, bytes, is_gradient, has_added, marked_size, gradients, is_closed };
        array.grow(size, budget)?;
        Ok(array)
    }

    fn grow(&mut self, size: usize, budget: &Budget) -> Result<()> {
        let size = size.max(self.len());
        budget.admit(size.saturating_mul(size_of::<Element>()).saturating_add(self.bytes))?;
        self.elements.resize(size, Element::default());
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// How many elements packing and concatenating take.
    pub fn whole_size(&self) -> usize {
        if self.is_gradient { self.marked_size } else { self.len() }
    }

    pub fn dtype(&self) -> DType {
        self.options.dtype
    }

    pub fn element_shape(&self) -> &Pattern {
        &self.options.element_shape
    }

    pub fn check_open(&self) -> Result<()> {
        ensure!(!self.is_closed, "the TensorArray is closed");
        Ok(())
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.elements.clear();
    }

    /// Adds to what is known of the elements' shape.
    pub fn narrow(&mut self, pattern: &Pattern) -> Result<()> {
        self.options.element_shape = merged(self.element_shape(), pattern)?;
        Ok(())
    }

    fn position(&self, index: i64, limit: usize) -> Result<usize> {
        match usize::try_from(index) {
            Ok(position) if position < limit => Ok(position),
            _ => bail!("index {index} is out of range for a TensorArray of size {}", self.len()),
        }
    }

    pub fn write(&mut self, index: i64, mut value: Tensor, budget: &Budget) -> Result<()> {
        let position = self.position(index, if self.options.dynamic_size { usize::MAX } else { self.len() })?;
        ensure!(value.dtype() == self.dtype(), "the TensorArray holds {}, not {}", self.dtype(), value.dtype());
        let shape = merged(self.element_shape(), &Some(value.shape().iter().copied().map(Some).collect()))?;
        if self.options.identical_shapes {
            self.options.element_shape = shape;
        }
        self.bytes += value.byte_size();
        self.grow(position + 1, budget)?;

        let element = &mut self.elements[position];
        ensure!(!element.was_read, "element {index} cannot be written, since it has been read");
        if let Some(shape) = element.content.shape() {
            ensure!(self.is_gradient, "element {index} has already been written");
            ensure!(shape == value.shape(), "element {index} has the shape {shape:?}, not {:?}", value.shape());
        }
        if let Content::Written(sum) = std::mem::take(&mut element.content) {
            self.bytes -= sum.byte_size();
            self.has_added = true;
            value = tfuse_eval::run_op(&Op::Binary(Binary::Add), vec![sum, value], &[], budget)?.remove(0);
        }
        element.content = Content::Written(value);
        Ok(())
    }

    pub fn read(&mut self, index: i64, budget: &Budget) -> Result<Tensor> {
        let position = self.position(index, self.len())?;
        let (dtype, content) = (self.dtype(), &self.elements[position].content);
        let zeros = |shape: &[usize]| budget.admit_tensor(dtype, shape).and_then(|_| Tensor::zeros(dtype, shape));
        let value = match (content, sizes_of(self.element_shape())) {
            (Content::Written(value), _) => value.clone(),
            (Content::Zeros(shape), _) => zeros(shape)?,
            (Content::Unwritten, Some(shape)) => zeros(&shape)?,
            (Content::Unwritten, None) => bail!("element {index} has not been written, and its shape is not known"),
            (Content::Cleared(_), _) => bail!("element {index} was cleared when it was first read"),
        };
        if self.options.clear_after_read {
            self.bytes -= if matches!(content, Content::Written(_)) { value.byte_size() } else { 0 };
            self.elements[position].content = Content::Cleared(content.shape().map(Shape::from));
        }
        self.elements[position].was_read = true;
        Ok(value)
    }

    /// The handle to the array in which one gradient computation adds up the gradients of this one's elements.
    pub fn gradient(&mut self, source: &str, leading: &[usize], budget: &Budget) -> Result<Tensor> {
        ensure!(!self.has_added, "a TensorArray that has added up several writes has no gradient");
        self.options.dynamic_size = false;
        if let Some((_, handle)) = self.gradients.iter().find(|(name, _)| name == source) {
            return Ok(handle.clone());
        }
        let known = leading.iter().copied().map(Some);
        let element_shape = self.element_shape().as_ref().map(|sizes| known.chain(sizes.iter().copied()).collect());
        let options = NewArray { element_shape, clear_after_read: true, ..self.options.clone() };
        let gradient = Self::new(options, self.len(), budget)?;
        let mut gradient = Self { is_gradient: true, marked_size: self.marked_size, ..gradient };
        for (own, element) in izip!(&self.elements, &mut gradient.elements) {
            if let Some(shape) = own.content.shape() {
                element.content = Content::Zeros(leading.iter().chain(shape).copied().collect());
            }
        }
        let handle = handle_to(gradient)?;
        self.gradients.push((source.to_owned(), handle.clone()));
        Ok(handle)
    }
}

/// The sizes, if all are known.
pub fn sizes_of(pattern: &Pattern) -> Option<Shape> {
    pattern.as_ref()?.iter().copied().collect()
}

/// All that two patterns say of one shape.
pub fn merged(a: &Pattern, b: &Pattern) -> Result<Pattern> {
    let (Some(a), Some(b)) = (a, b) else { return Ok(a.as_ref().or(b.as_ref()).cloned()) };
    let agree = a.len() == b.len() && izip!(a, b).all(|(a, b)| a.is_none() || b.is_none() || a == b);
    let show = |sizes: &[Option<usize>]| sizes.iter().map(|size| size.map_or("?".into(), |n| n.to_string())).join(", ");
    ensure!(agree, "the TensorArray's elements have the shape [{}], not [{}]", show(a), show(b));
    Ok(Some(izip!(a, b).map(|(a, b)| a.or(*b)).collect()))
}
