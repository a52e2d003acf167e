//! Ops that move elements. A size that only a run can tell is an int32 vector of one element.

use super::Emitter;
use crate::graph::{Builtin, Field, Id, Sizes, Slot, type_code};
use itertools::{Itertools, izip};
use tfuse_ir::Op;
use tfuse_tensor::{DType, Dim, Tensor};

impl Emitter {
    /// A reshape to sizes of which at most one is open. XNNPACK takes only these.
    pub fn reshape(&self, x: Id, sizes: &[Option<usize>]) -> Id {
        if self.shape(x).as_deref() == Some(sizes) {
            return x;
        }
        let requested = || sizes.iter().map(|size| size.map_or(-1, |size| size as i64));
        let folded = self.data(x).and_then(|data| {
            let open = data.len().checked_div(sizes.iter().flatten().product())?;
            data.reshaped(&sizes.iter().map(|size| size.unwrap_or(open)).collect_vec()).ok()
        });
        folded.map_or_else(|| self.reshape_to(x, self.ints(requested())), |data| self.constant(data))
    }

    pub fn flatten(&self, x: Id) -> Id {
        self.reshape(x, &[self.shape(x).and_then(|sizes| sizes.into_iter().product())])
    }

    pub fn reshape_to(&self, x: Id, shape: Id) -> Id {
        self.op(Builtin::Reshape, &[x, shape], Vec::new(), Slot::new(self.dtype(x), self.sizes_in(shape)))
    }

    /// What is known now of the sizes in a vector.
    fn sizes_in(&self, shape: Id) -> Option<Sizes> {
        match self.data(shape).and_then(|data| data.to_integers().ok()) {
            Some(sizes) => Some(sizes.into_iter().map(|size| size.try_into().ok()).collect()),
            None => Some(vec![None; (*self.shape(shape)?.first()?)?]),
        }
    }

    /// Inserts a first axis of size 1.
    pub fn with_leading_axis(&self, x: Id) -> Id {
        let sizes = [vec![Some(1)], self.sizes(x)].concat();
        if is_implied(&sizes) {
            return self.reshape(x, &sizes);
        }
        let shape = self.concat(&[self.ints([1]), self.shape_of(x)], 0);
        self.op(Builtin::Reshape, &[x, shape], Vec::new(), self.resized(x, sizes))
    }

    pub fn transpose(&self, x: Id, order: &[usize]) -> Id {
        self.folded(&Op::Transpose(order.into()), &[x]).unwrap_or_else(|| {
            let (sizes, axes) = (self.sizes(x), self.ints(order.iter().map(|&axis| axis as i64)));
            let output = self.resized(x, order.iter().map(|&axis| sizes[axis]).collect());
            self.op(Builtin::Transpose, &[x, axes], Vec::new(), output)
        })
    }

    pub fn concat(&self, parts: &[Id], axis: usize) -> Id {
        if let [only] = parts {
            return *only;
        }
        self.folded(&Op::Concat(axis), parts).unwrap_or_else(|| {
            let mut sizes = self.sizes(parts[0]);
            sizes[axis] = parts.iter().map(|&part| self.sizes(part)[axis]).sum();
            self.op(Builtin::Concat, parts, vec![(0, Field::size(axis))], self.resized(parts[0], sizes))
        })
    }

    pub fn gather(&self, x: Id, indices: Id, axis: usize) -> Id {
        let sizes = self.sizes(x);
        let shape = self.shape(indices).map(|picks| [&sizes[..axis], &picks, &sizes[axis + 1..]].concat());
        let output = Slot::new(self.dtype(x), shape);
        if output.dtype == DType::String && sizes.len() > 1 {
            return self.fault("GATHER takes strings only from a vector", &[x, indices], output);
        }
        let indices = if self.dtype(indices) == DType::I32 { indices } else { self.cast(indices, DType::I64) };
        self.op(Builtin::Gather, &[x, indices], vec![(0, Field::size(axis))], output)
    }

    /// `x[begins:ends:steps]`. An axis whose bit is set in a mask runs from its very start or to its very end.
    pub fn strided(&self, x: Id, [begins, ends, steps]: [Id; 3], masks: [i32; 2], sizes: Sizes) -> Id {
        let fields = vec![(0, Field::Int(masks[0])), (1, Field::Int(masks[1]))];
        self.op(Builtin::Slice, &[x, begins, ends, steps], fields, self.resized(x, sizes))
    }

    /// The first elements of a vector, given how many.
    pub fn head(&self, x: Id, count: Id) -> Id {
        self.strided(x, [self.ints([0]), count, self.ints([1])], [0, 0], vec![None])
    }

    /// `count` elements of a vector.
    pub fn span(&self, x: Id, start: usize, count: usize) -> Id {
        let ranges = vec![tfuse_ir::Range::new(start, count)];
        self.folded(&Op::Slice(ranges), &[x]).unwrap_or_else(|| {
            let bounds = [start, start + count, 1].map(|bound| self.ints([bound as i64]));
            self.strided(x, bounds, [0, 0], vec![Some(count)])
        })
    }

    pub fn shape_of(&self, x: Id) -> Id {
        let shape = self.shape(x);
        match shape.as_ref().and_then(|sizes| sizes.iter().copied().collect::<Option<Vec<_>>>()) {
            Some(sizes) => self.ints(sizes.into_iter().map(|size| size as i64)),
            None => {
                let output = Slot::new(DType::I32, Some(vec![shape.map(|sizes| sizes.len())]));
                self.op(Builtin::Shape, &[x], vec![(0, Field::Byte(type_code(DType::I32)))], output)
            }
        }
    }

    pub fn axis_size(&self, x: Id, axis: usize) -> Id {
        self.sizes(x)[axis].map_or_else(|| self.span(self.shape_of(x), axis, 1), |size| self.ints([size as i64]))
    }

    /// An integer tensor of one element, as a size.
    pub fn as_size(&self, x: Id) -> Id {
        self.reshape(self.cast(x, DType::I32), &[Some(1)])
    }

    /// 0, 1, 2… as int32.
    pub fn iota(&self, count: Id) -> Id {
        let [start, step] = [0, 1].map(|number| self.constant(Tensor::scalar::<i32>(number)));
        let output = Slot::new(DType::I32, self.sizes_in(count));
        self.op(Builtin::Range, &[start, self.reshape(count, &[]), step], Vec::new(), output)
    }

    pub fn broadcast(&self, x: Id, shape: Id) -> Id {
        let output = Slot::new(self.dtype(x), self.sizes_in(shape));
        if self.sizes(x).iter().all(|&size| size == Some(1)) {
            self.op(Builtin::Fill, &[shape, self.reshape(x, &[])], Vec::new(), output)
        } else {
            self.op(Builtin::BroadcastTo, &[x, shape], Vec::new(), output)
        }
    }

    pub fn zero(&self, dtype: DType) -> Id {
        match Tensor::zeros(dtype, &[]) {
            Ok(zero) if dtype.is_plain() || dtype == DType::String => self.constant(zero),
            _ => self.fault(format!("a tensor cannot hold a {dtype}"), &[], Slot::new(dtype, Some(Vec::new()))),
        }
    }

    /// `amounts` has the sizes before and after each axis in turn.
    pub fn pad(&self, x: Id, amounts: &[Id], filler: Id) -> Id {
        let known = |id: &Id| self.data(*id)?.to_integer().ok().and_then(|amount| usize::try_from(amount).ok());
        let grown =
            |(size, around): (Option<usize>, &[Id])| Some(size? + around.iter().map(known).sum::<Option<usize>>()?);
        if amounts.iter().all(|amount| known(amount) == Some(0)) {
            return x;
        }
        let output = self.resized(x, izip!(self.sizes(x), amounts.chunks(2)).map(grown).collect());
        let amounts = self.reshape(self.concat(amounts, 0), &[Some(amounts.len() / 2), Some(2)]);
        if self.data(filler).is_some_and(|filler| filler.bytes().is_ok_and(|bytes| bytes.iter().all(|&byte| byte == 0)))
        {
            self.op(Builtin::Pad, &[x, amounts], Vec::new(), output)
        } else {
            self.op(Builtin::PadWith, &[x, amounts, filler], Vec::new(), output)
        }
    }

    /// `x`, with `rows` in the place of its own from `first` on.
    pub fn with_rows(&self, x: Id, first: Id, rows: Id) -> Id {
        let others = self.sizes(x).len().saturating_sub(1);
        let starts = if others == 0 { first } else { self.concat(&[first, self.ints(vec![0; others])], 0) };
        self.op(Builtin::UpdateSlice, &[x, rows, starts], Vec::new(), self.like(x))
    }
}

/// Whether a reshape can work out the open size among these, if there is one.
pub fn is_implied(sizes: &[Option<usize>]) -> bool {
    let open = sizes.iter().filter(|size| size.is_none()).count();
    open == 0 || open == 1 && !sizes.contains(&Some(0))
}

pub fn known_sizes(dims: &[Dim]) -> Sizes {
    dims.iter().map(Dim::as_size).collect()
}
