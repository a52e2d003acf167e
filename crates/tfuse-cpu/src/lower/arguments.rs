//! The arguments of one launch, gathered while its kernel is specified.

use super::{Lowering, View};
use crate::kernels::finish::Matrix;
use crate::kernels::{Access, Size, Specification, Walk};
use std::ops::Range;
use tfuse_codegen::Kernel;
use tfuse_ir::runs;
use tfuse_runtime::{Argument, Launch};
use tfuse_tensor::Dim;

#[derive(Default)]
pub struct Arguments(Vec<Argument>);

/// How much a launch has to do.
#[derive(Default)]
pub struct Work {
    pub tasks: Dim,
    pub cycles: Dim,
    pub scratch_bytes: Dim,
    pub index_limit: Option<Dim>,
    pub flops: Dim,
    pub bytes: Dim,
}

impl Arguments {
    pub fn add(&mut self, argument: Argument) -> usize {
        self.0.push(argument);
        self.0.len() - 1
    }

    pub fn size(&mut self, dim: &Dim) -> Size {
        if let Some(value) = dim.as_constant() {
            return Size::Fixed(value);
        }
        let known = self.0.iter().position(|argument| matches!(argument, Argument::Value(own) if own == dim));
        Size::Argument(known.unwrap_or_else(|| self.add(Argument::Value(dim.clone()))))
    }

    /// The address of a view's first element. The runtime checks that all its elements lie in its buffer.
    pub fn address(&mut self, view: &View) -> usize {
        let bytes = |elements: &Dim| elements * view.dtype.size();
        let touched = view.layout.reach().each_ref().map(bytes);
        self.add(Argument::Address { buffer: view.buffer, offset: bytes(&view.layout.offset), touched })
    }

    pub fn stride(&mut self, view: &View, axis: usize) -> Size {
        self.size(&(&view.layout.strides[axis] * view.dtype.size()))
    }

    pub fn access(&mut self, view: &View) -> Access {
        Access {
            base: self.address(view),
            strides: (0..view.shape().len()).map(|axis| self.stride(view, axis)).collect(),
        }
    }

    /// `rows` are the axes of the rows, and those before them are the batch's.
    pub fn matrix(&mut self, view: &View, rows: &Range<usize>) -> Matrix {
        Matrix { base: self.address(view), batch: self.walk(view, 0..rows.start), row: self.walk(view, rows.clone()) }
    }

    pub fn walk(&mut self, view: &View, axes: Range<usize>) -> Walk {
        let runs = runs(&view.shape()[axes.clone()], &view.layout.strides[axes]);
        Walk(runs.iter().map(|(size, stride)| (self.size(size), self.size(&(stride * view.dtype.size())))).collect())
    }
}

impl Lowering<'_, '_, '_> {
    pub(super) fn launch(&mut self, specification: impl Specification, arguments: Arguments, work: Work) {
        let isa = self.segment.isa();
        let kernel = self.segment.kernel(&specification.name(), specification.clone(), || {
            let k = Kernel::new(isa);
            specification.generate(&k);
            k.finish().bytes
        });
        let Work { tasks, cycles, scratch_bytes, index_limit, flops, bytes } = work;
        let (arguments, unnamed) = (arguments.0, Launch::default());
        self.segment.launch(Launch {
            kernel,
            arguments,
            tasks,
            cycles,
            scratch_bytes,
            index_limit,
            flops,
            bytes,
            ..unnamed
        });
    }
}
