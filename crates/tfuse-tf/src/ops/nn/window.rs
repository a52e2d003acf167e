//! What convolutions and poolings share: the order of an image's axes, and padding.

use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use std::fmt::Debug;
use tfuse_ir::Window;
use tfuse_tensor::Dim;

/// Where an op's images have their channels. The IR has them last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    ChannelsLast,
    ChannelsFirst,
}

impl Layout {
    pub fn of(cx: &Import) -> Result<Self> {
        match cx.attr_or("data_format", "NHWC".to_owned())?.as_str() {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(Self::ChannelsLast),
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(Self::ChannelsFirst),
            other => unsupported!("the data format '{other}' is not supported"),
        }
    }

    pub fn channel_axis(self, rank: usize) -> usize {
        if self == Self::ChannelsFirst { 1 } else { rank - 1 }
    }

    /// Moves the channels of a tensor, which must have the given rank, to the end.
    pub fn import(self, cx: &Import, x: Value, rank: usize) -> Result<Value> {
        let shape = cx.shape(x)?;
        ensure!(shape.len() == rank, "expected a tensor of rank {rank}, not one of shape {shape:?}");
        cx.move_axis(x, self.channel_axis(rank), rank - 1)
    }

    /// The inverse of [`Self::import`].
    pub fn export(self, cx: &Import, x: Value) -> Result<Value> {
        let rank = cx.rank(x)?;
        cx.move_axis(x, rank - 1, self.channel_axis(rank))
    }

    /// A list with an item for each axis, with that of the channels last. `name` is for errors.
    pub fn reorder<T: Debug>(self, name: &str, mut items: Vec<T>, rank: usize) -> Result<Vec<T>> {
        ensure!(items.len() == rank, "expected {name} for {rank} dimensions, not {items:?}");
        items[self.channel_axis(rank)..].rotate_left(1);
        Ok(items)
    }

    /// The items for the spatial axes. Those for the batch and the channels must be `neutral`.
    pub fn spatial<T: Debug + PartialEq>(self, name: &str, items: Vec<T>, rank: usize, neutral: T) -> Result<Vec<T>> {
        let mut items = self.reorder(name, items, rank)?;
        for outer in [items.remove(rank - 1), items.remove(0)] {
            ensure!(outer == neutral, "the {name} of the batch and the channels must be {neutral:?}, not {outer:?}");
        }
        Ok(items)
    }
}

#[derive(Clone, Copy)]
pub enum Padding {
    /// As much as leaves one output for each stride, with any odd one after.
    Same,
    Explicit([usize; 2]),
}

/// The padding of each spatial axis.
pub fn paddings(cx: &Import, rank: usize) -> Result<Vec<Padding>> {
    let amounts: Vec<usize> = cx.attr_or("explicit_paddings", Vec::new())?;
    let choices = [("SAME", Some(Padding::Same)), ("VALID", Some(Padding::Explicit([0, 0]))), ("EXPLICIT", None)];
    if let Some(padding) = cx.choice("padding", &choices)? {
        ensure!(amounts.is_empty(), "the explicit paddings {amounts:?} need the padding 'EXPLICIT'");
        return Ok(vec![padding; rank - 2]);
    }
    ensure!(amounts.len() == 2 * rank, "expected {} explicit paddings, not {amounts:?}", 2 * rank);
    let pairs = Layout::of(cx)?.spatial("paddings", amounts.as_chunks().0.to_vec(), rank, [0, 0])?;
    Ok(pairs.into_iter().map(Padding::Explicit).collect())
}

/// The windows over a channels-last `shape`, as the node's attributes pad it. The lists are of the spatial axes.
pub fn windows(
    cx: &Import,
    shape: &[Dim],
    sizes: &[usize],
    strides: &[usize],
    dilations: &[usize],
) -> Result<Vec<Window>> {
    for (name, steps) in [("window sizes", sizes), ("strides", strides), ("dilations", dilations)] {
        ensure!(!steps.contains(&0), "the {name} {steps:?} must be positive");
    }
    let window = |(input, &size, &stride, &dilation, padding): (&Dim, &usize, &usize, &usize, Padding)| {
        let window = Window { size, stride, dilation, before: 0.into(), output: input.ceil_div(stride) };
        let Padding::Explicit([before, after]) = padding else {
            return Ok(Window { before: (window.reach() - input).at_least(0).floor_div(2), ..window });
        };
        // TensorFlow's division rounds towards zero, so an input that is a little too small gives an empty result.
        let room = input + before + after - window.span() + stride;
        let message = "an input of shape [] is too small for a window of {}";
        cx.require(&room + stride - 1, message, &[shape, &[window.span()]])?;
        let output = if stride == 1 { room } else { room.floor_div(stride).at_least(0) };
        Ok(Window { before: before.into(), output, ..window })
    };
    izip!(&shape[1..], sizes, strides, dilations, paddings(cx, shape.len())?).map(window).try_collect()
}
