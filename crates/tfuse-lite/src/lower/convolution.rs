//! Convolutions and pooling. Their kernels know only the paddings SAME and VALID.

use super::Lowering;
use crate::emit::known_sizes;
use crate::graph::{Builtin, Field, Fields, Id};
use itertools::{Itertools, chain, izip};
use tfuse_ir::{Conv, Node, Op, Pooling, Range, Window};
use tfuse_tensor::{Dim, Result, unsupported};

const SAME: Field = Field::Byte(0);
const VALID: Field = Field::Byte(1);

fn is_same(window: &Window, input: &Dim) -> bool {
    window.output == input.ceil_div(window.stride) && window.before == (window.reach() - input).at_least(0).floor_div(2)
}

/// Whether the outputs are those of the windows that fit the input with this much padding after it.
fn is_valid(window: &Window, input: &Dim, after: usize) -> bool {
    let count = (input + &window.before + after - window.span() + window.stride).floor_div(window.stride);
    window.output == count || window.output == count.at_least(0)
}

fn plain_padding(windows: &[Window], inputs: &[Dim]) -> Option<Field> {
    if izip!(windows, inputs).all(|(window, input)| window.before.is(0) && is_valid(window, input, 0)) {
        return Some(VALID);
    }
    izip!(windows, inputs).all(|(window, input)| is_same(window, input)).then_some(SAME)
}

fn numbered(first: u16, sizes: impl IntoIterator<Item = usize>) -> Fields {
    izip!(first.., sizes.into_iter().map(Field::size)).collect()
}

/// The options that all windowed ops begin with. A width comes before a height.
fn steps(padding: Field, windows: &[Window]) -> Fields {
    chain([(0, padding)], numbered(1, in_schema_order(windows).map(|window| window.stride))).collect()
}

fn in_schema_order(windows: &[Window]) -> impl Iterator<Item = &Window> {
    let (depth, plane) = windows.split_at(windows.len().saturating_sub(2));
    chain(depth, plane.iter().rev())
}

fn around(spatial: impl IntoIterator<Item = [Dim; 2]>) -> Vec<[Dim; 2]> {
    chain!([[Dim::ZERO, Dim::ZERO]], spatial, [[Dim::ZERO, Dim::ZERO]]).collect()
}

impl Lowering<'_> {
    /// An input and the padding that the kernel is to add to it.
    fn padded(&self, x: Id, dims: &[Dim], windows: &[Window], filler: f64) -> (Id, Field) {
        if let Some(padding) = plain_padding(windows, &dims[1..]) {
            return (x, padding);
        }
        let amounts = izip!(windows, &dims[1..]).map(|(window, input)| {
            /// Padding is hardly ever wider. The formula serves for the rest.
            const MAX_TRIED: usize = 64;
            let constant = (0..MAX_TRIED).find(|&after| is_valid(window, input, after)).map(Dim::from);
            [window.before.clone(), constant.unwrap_or_else(|| (window.reach() - input - &window.before).at_least(0))]
        });
        (self.pad_by(x, &around(amounts), self.scalar(self.dtype(x), filler)), VALID)
    }

    pub(super) fn convolution(&self, node: &Node, conv: &Conv) -> Result<Id> {
        let (dims, filter, output) = (self.dims(node.inputs[0])?, self.id(node.inputs[1]), self.slot(node.outputs[0]));
        let (x, padding) = self.padded(self.id(node.inputs[0]), dims, &conv.windows, 0.0);
        let mut fields = steps(padding, &conv.windows);
        let (builtin, filter, dilations_at, channels) = match self.sizes(filter)[..] {
            [height, width, Some(1), Some(channels)] if conv.groups > 1 => {
                fields.push((3, Field::size(channels / conv.groups)));
                (Builtin::Depthwise, self.reshape(filter, &[Some(1), height, width, Some(channels)]), 5, channels)
            }
            [_, _, _, Some(channels)] => (Builtin::Conv, self.transpose(filter, &[3, 0, 1, 2]), 4, channels),
            [_, _, _, _, Some(channels)] if conv.groups == 1 => (Builtin::Conv3d, filter, 5, channels),
            _ => unsupported!("builtin convolutions have two spatial axes, or three and one group"),
        };
        fields.extend(numbered(dilations_at, in_schema_order(&conv.windows).map(|window| window.dilation)));
        Ok(self.op(builtin, &[x, filter, self.no_bias(x, Some(channels))], fields, output))
    }

    pub(super) fn transposed_convolution(&self, node: &Node, conv: &Conv) -> Result<Id> {
        let (x, filter) = (self.id(node.inputs[0]), self.id(node.inputs[1]));
        let (dims, result) = (self.dims(node.inputs[0])?, self.dims(node.outputs[0])?);
        if conv.groups > 1 || conv.windows.iter().any(|window| window.dilation > 1) {
            unsupported!("builtin transposed convolutions have no groups and no dilation");
        }
        let forward = izip!(&conv.windows, &dims[1..]).map(|(it, size)| Window { output: size.clone(), ..it.clone() });
        let padding = plain_padding(&forward.collect_vec(), &result[1..]);
        // XNNPACK takes that op only with a constant shape.
        if (padding.is_none() || known_sizes(result).contains(&None))
            && let [down, across] = &conv.windows[..]
            && let Some(result) = self.by_phases(x, dims, filter, [down, across])
        {
            return Ok(result);
        }
        let Some(padding) = padding else { unsupported!("builtin transposed convolutions have no explicit padding") };
        let (builtin, filter) = match result.len() {
            4 => (Builtin::TransposeConv, self.transpose(filter, &[2, 0, 1, 3])),
            5 => (Builtin::TransposeConv3d, filter),
            _ => unsupported!("builtin transposed convolutions have two or three spatial axes"),
        };
        let inputs = [self.size_vector(result), filter, x, self.no_bias(x, result[result.len() - 1].as_size())];
        Ok(self.op(builtin, &inputs, steps(padding, &conv.windows), self.slot(node.outputs[0])))
    }

    /// A transposed convolution as a plain one, with channels of its own for each position within a stride.
    fn by_phases(&self, x: Id, dims: &[Dim], filter: Id, windows: [&Window; 2]) -> Option<Id> {
        let stride = windows.iter().map(|window| window.stride).all_equal_value().ok()?;
        let &[_, _, channels, depth] = self.data(filter)?.shape() else { return None };
        let [height, width] = windows.map(|window| window.size.div_ceil(stride));
        let spare =
            izip!([height, width], windows).map(|(taps, window)| [0, taps * stride - window.size].map(Dim::from));
        let spare = chain(spare, [[0, 0].map(Dim::from), [0, 0].map(Dim::from)]).collect();
        let filter = self.folded(&Op::Pad(spare), &[filter, self.zero(self.dtype(filter))])?;
        let split = [height, stride, width, stride, channels, depth];
        let mut flips = split.map(|size| Range::new(0, size));
        [0, 2]
            .into_iter()
            .for_each(|axis| flips[axis] = Range { step: -1, ..Range::new(split[axis] - 1, split[axis]) });
        let filter = self.folded(&Op::Slice(flips.into()), &[self.reshape(filter, &split.map(Some))])?;
        let phases = stride * stride * channels;
        let filter =
            self.reshape(self.transpose(filter, &[1, 3, 4, 0, 2, 5]), &[phases, height, width, depth].map(Some));

        let (mut amounts, mut coarse) = (Vec::new(), vec![dims[0].clone()]);
        for (window, taps, input) in izip!(windows, [height, width], &dims[1..]) {
            let count = (&window.before + &window.output).ceil_div(stride).at_least(input);
            amounts.push([Dim::from(taps - 1), &count - input]);
            coarse.push(count);
        }
        let x = self.pad_by(x, &around(amounts), self.zero(self.dtype(x)));
        let output = self.resized(x, [known_sizes(&coarse), vec![Some(phases)]].concat());
        let fields = chain([(0, VALID)], numbered(1, [1, 1])).collect();
        let mut y = self.op(Builtin::Conv, &[x, filter, self.no_bias(x, Some(phases))], fields, output);
        let fine = [coarse[0].clone(), &coarse[1] * stride, &coarse[2] * stride, channels.into()];
        if stride > 1 {
            y = self.op(Builtin::DepthToSpace, &[y], numbered(0, [stride]), self.resized(y, known_sizes(&fine)));
        }
        let [rows, columns] = windows.map(|window| Range::new(&window.before, &window.output));
        Some(self.slice(y, &fine, &[Range::whole(&fine[0]), rows, columns, Range::whole(&fine[3])]))
    }

    pub(super) fn pool(&self, pooling: Pooling, x: Id, dims: &[Dim], windows: &[Window]) -> Result<Id> {
        match (windows, dims) {
            ([_, _], _) => self.pool_plane(pooling, x, dims, windows),
            // Each frame by itself, and then across the frames.
            ([deep, plane @ ..], [batch, depth, height, width, channels]) => {
                let frames = [batch * depth, height.clone(), width.clone(), channels.clone()];
                let x = self.pool_plane(pooling, self.reshape_as(x, &frames), &frames, plane)?;
                let area = &plane[0].output * &plane[1].output;
                let columns = [batch.clone(), depth.clone(), area.clone(), channels.clone()];
                let each = Window { size: 1, stride: 1, dilation: 1, before: Dim::ZERO, output: area };
                let x = self.pool_plane(pooling, self.reshape_as(x, &columns), &columns, &[deep.clone(), each])?;
                Ok(self.reshape_as(
                    x,
                    &[batch, &deep.output, &plane[0].output, &plane[1].output, channels].map(Dim::clone),
                ))
            }
            _ => unsupported!("builtin pooling has two or three spatial axes"),
        }
    }

    fn pool_plane(&self, pooling: Pooling, x: Id, dims: &[Dim], windows: &[Window]) -> Result<Id> {
        if windows.iter().any(|window| window.dilation > 1) {
            unsupported!("builtin pooling has no dilation");
        }
        let builtin = match pooling {
            Pooling::Max => Builtin::MaxPool,
            Pooling::Average if plain_padding(windows, &dims[1..]).is_some() => Builtin::AveragePool,
            Pooling::Average => unsupported!("AVERAGE_POOL_2D has no explicit padding"),
        };
        let (x, padding) = self.padded(x, dims, windows, f32::MIN.into());
        let sizes = numbered(3, in_schema_order(windows).map(|window| window.size));
        let output = known_sizes(&[&dims[0], &windows[0].output, &windows[1].output, &dims[3]].map(Dim::clone));
        Ok(self.op(builtin, &[x], [steps(padding, windows), sizes].concat(), self.resized(x, output)))
    }
}
