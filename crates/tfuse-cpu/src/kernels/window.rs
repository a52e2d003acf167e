//! Sliding windows that keep channels apart: depthwise convolution and pooling, over two spatial axes.

use super::loops::{Span, ceil_div, fold_vectors, for_each_task};
use super::program::{Program, Site, load_bytes};
use super::{Access, Size, Specification};
use itertools::{Itertools, iproduct};
use std::ops::Range;
use tfuse_codegen::{Compare, Int, Kernel, Lane, Vector};
use tfuse_tensor::DType;

/// The tile where only a call knows the width. What is left of a row goes pixel by pixel, so it is short.
const SEARCHING_TILE_PIXELS: usize = 8;

/// A wider window is a loop rather than unrolled.
const MAX_UNROLLED_TAPS: usize = 7;

/// Past this many tiles that touch the padding, the edges are loops rather than each having its own code.
const MAX_EDGE_TILES: usize = 4;

/// Operands have strides for `[batch, y, x, channel]`. A task is one row of one image.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Of the sums and the weights. Sums in `I32` end as float32.
    pub lane: Lane,
    /// The input's dtype, if it holds codes.
    pub codes: Option<DType>,
    pub combine: Combine,
    pub batches: Size,
    pub channels: Size,
    /// The channels that go through all of a call's rows before the next ones start. It divides `channels`.
    pub slice: Option<usize>,
    pub axes: [Axis; 2],
    /// Its channels are neighbours.
    pub input: Access,
    pub program: Program,
    pub operands: Vec<Access>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// With strides for `[y, x]`. Its channels are neighbours.
    Weighted(Access),
    Max,
    Average,
}

/// As `tfuse_ir::Window`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: Size,
    pub input: Size,
    pub output: Size,
}

impl Axis {
    /// The input position of an output's first tap.
    fn origin(&self, k: &Kernel, output: Int) -> Int {
        k.sub(k.mul(output, self.stride), self.before.get(k))
    }

    /// The taps of an output that lie inside the input.
    fn taps_inside(&self, k: &Kernel, output: Int) -> Range<Int> {
        let taps_below = |limit: Int| ceil_div(k, k.max(k.sub(limit, self.origin(k, output)), 0), self.dilation);
        taps_below(0.into())..k.min(taps_below(self.input.get(k)), self.taps)
    }

    fn span(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }
}

/// Which of a tile's columns lie inside the input.
#[derive(Clone)]
enum Columns {
    /// These, counted from the tile's first tap.
    Known(Range<i64>),
    /// The tile is one pixel, and finds out at run time.
    Searched,
}

const ALL_COLUMNS: Columns = Columns::Known(0..i64::MAX);

impl Specification for Window {
    fn name(&self) -> String {
        let kind = match self.combine {
            Combine::Weighted(_) if self.codes.is_some() => "int8 depthwise",
            Combine::Weighted(_) => "depthwise",
            Combine::Max | Combine::Average => "pool",
        };
        let [y, x] = self.axes;
        format!("{kind} {}x{}/{} to {}x{}x{}", y.taps, x.taps, x.stride, y.output, x.output, self.channels)
    }

    fn generate(&self, k: &Kernel) {
        let run = |first_channel: Int| {
            for_each_task(k, &[self.batches.get(k), self.axes[0].output.get(k)], |task| {
                let taps = self.axes[0].taps_inside(k, task[1]);
                let row = Row { k, window: self, batch: task[0], y: task[1], first_channel, taps };
                if row.run_fixed().is_none() {
                    row.run_searching();
                }
            });
        };
        match self.slice {
            Some(slice) => k.repeat(0, self.channels.get(k), slice as i64, run),
            None => run(0.into()),
        }
    }
}

struct Row<'a> {
    k: &'a Kernel,
    window: &'a Window,
    batch: Int,
    y: Int,
    first_channel: Int,
    taps: Range<Int>,
}

impl Row<'_> {
    /// Neighbouring outputs share their loads. The other registers hold a row of weights and an input.
    fn most_sums(&self) -> usize {
        self.k.isa().vector_registers().next_power_of_two() / 2
    }

    /// Where the row's sizes are constants, each tile at an edge leaves out exactly the taps that miss the input.
    fn run_fixed(&self) -> Option<()> {
        let axis = self.window.axes[1];
        let (before, input, output) = (axis.before.fixed()?, axis.input.fixed()?, axis.output.fixed()? as usize);
        let pixels = output.div_ceil(output.div_ceil(self.most_sums()));
        let inside = |x: usize| before - (x * axis.stride) as i64..before + input - (x * axis.stride) as i64;
        let is_plain = |&x: &usize| {
            x + pixels <= output
                && inside(x).start <= 0
                && inside(x).end >= ((pixels - 1) * axis.stride + axis.span()) as i64
        };
        let starts = (0..output).step_by(pixels);
        let left = starts.clone().take_while(|x| !is_plain(x)).take(MAX_EDGE_TILES + 1).collect_vec();
        let right = starts.skip(left.len()).rev().take_while(|x| !is_plain(x)).take(MAX_EDGE_TILES + 1).collect_vec();
        if axis.taps > MAX_UNROLLED_TAPS || left.len() + right.len() > MAX_EDGE_TILES {
            return None;
        }
        let edge = |&x: &usize| self.tile(x.into(), pixels.min(output - x), &Columns::Known(inside(x)));
        left.iter().for_each(edge);
        let end = right.last().copied().unwrap_or(output);
        self.k.repeat(left.len() * pixels, end, pixels as i64, |x| self.tile(x, pixels, &ALL_COLUMNS));
        right.iter().rev().for_each(edge);
        Some(())
    }

    fn run_searching(&self) {
        let (k, axis) = (self.k, self.window.axes[1]);
        let (before, output) = (axis.before.get(k), axis.output.get(k));
        let singly = |start: Int, end: Int| k.repeat(start, end, 1, |x| self.tile(x, 1, &Columns::Searched));
        if axis.taps > MAX_UNROLLED_TAPS {
            return singly(0.into(), output);
        }
        let start = k.min(ceil_div(k, k.max(before, 0), axis.stride), output);
        let room = k.add(k.sub(k.add(axis.input.get(k), before), axis.span()), 1);
        let plain = k.max(k.sub(k.min(ceil_div(k, k.max(room, 0), axis.stride), output), start), 0);
        let end = k.add(start, k.sub(plain, k.rem(plain, SEARCHING_TILE_PIXELS)));
        singly(0.into(), start);
        k.repeat(start, end, SEARCHING_TILE_PIXELS as i64, |x| self.tile(x, SEARCHING_TILE_PIXELS, &ALL_COLUMNS));
        singly(end, output);
    }

    /// A slice of the channels of a few pixels.
    fn tile(&self, x: Int, pixels: usize, columns: &Columns) {
        let (k, window) = (self.k, self.window);
        let unroll = (self.most_sums() / pixels).min(super::map::UNROLL);
        let channels = window.slice.map_or_else(|| window.channels.get(k), Int::from);
        fold_vectors(k, channels, [k.isa().lanes(window.lane), unroll], (), &|spans, ()| {
            let in_row = |&span: &Span| Span { first: k.add(self.first_channel, span.first), ..span };
            let spans = &spans.iter().map(in_row).collect_vec();
            let start = k.constant(window.lane, if window.combine == Combine::Max { f32::MIN.into() } else { 0.0 });
            let totals =
                k.fold(self.taps.start, self.taps.end, 1, vec![vec![start; pixels]; spans.len()], |tap_y, totals| {
                    match columns {
                        Columns::Known(inside) => {
                            let each = spans.iter().zip(totals);
                            each.map(|(&span, totals)| self.add_known_taps(x, tap_y, inside, span, totals)).collect()
                        }
                        Columns::Searched => self.add_searched_taps(x, tap_y, spans, totals),
                    }
                });
            let places = iproduct!(0..spans.len(), 0..pixels).collect_vec();
            for group in places.chunks(super::map::UNROLL) {
                k.interleave(group.len(), |index| {
                    let (vector, pixel) = group[index];
                    self.finish(totals[vector][pixel], k.add(x, pixel), spans[vector]);
                });
            }
        });
    }

    fn add_known_taps(
        &self,
        x: Int,
        tap_y: Int,
        inside: &Range<i64>,
        span: Span,
        mut totals: Vec<Vector>,
    ) -> Vec<Vector> {
        let axis = self.window.axes[1];
        let column = |&(pixel, tap): &(usize, usize)| (pixel * axis.stride + tap * axis.dilation) as i64;
        let uses = iproduct!(0..totals.len(), 0..axis.taps).filter(|pair| inside.contains(&column(pair)));
        let mut weights = vec![None; axis.taps];
        for (offset, uses) in &uses.sorted_by_key(column).chunk_by(column) {
            let input = self.input(x, tap_y, offset.into(), span);
            for (pixel, tap) in uses {
                let weight = *weights[tap].get_or_insert_with(|| self.weight(tap_y, tap.into(), span));
                totals[pixel] = self.combine(totals[pixel], input, weight);
            }
        }
        totals
    }

    fn add_searched_taps(&self, x: Int, tap_y: Int, spans: &[Span], totals: Vec<Vec<Vector>>) -> Vec<Vec<Vector>> {
        let (k, axis) = (self.k, self.window.axes[1]);
        let taps = axis.taps_inside(k, x);
        k.fold(taps.start, taps.end, 1, totals, |tap, totals| {
            let add = |(&span, totals): (&Span, Vec<Vector>)| {
                let input = self.input(x, tap_y, k.mul(tap, axis.dilation), span);
                vec![self.combine(totals[0], input, self.weight(tap_y, tap, span))]
            };
            spans.iter().zip(totals).map(add).collect()
        })
    }

    fn load(&self, pixel: Int, span: Span) -> Vector {
        let (k, lane) = (self.k, self.window.lane);
        k.load(lane, k.add(pixel, k.mul(span.first, lane.bytes())), span.count)
    }

    fn input(&self, x: Int, tap_y: Int, column: Int, span: Span) -> Vector {
        let (k, [vertical, horizontal]) = (self.k, self.window.axes);
        let y = k.add(vertical.origin(k, self.y), k.mul(tap_y, vertical.dilation));
        let pixel = self.window.input.at(k, &[self.batch, y, k.add(horizontal.origin(k, x), column)]);
        match (self.window.codes, k.add(pixel, span.first)) {
            (None, _) => self.load(pixel, span),
            (Some(_), first) if self.window.lane == Lane::I32 => k.load_bytes(Lane::I32, first, span.count),
            (Some(dtype), first) => k.convert(load_bytes(k, dtype, first, 1.into(), span.count), self.window.lane),
        }
    }

    fn weight(&self, tap_y: Int, tap_x: Int, span: Span) -> Option<Vector> {
        let Combine::Weighted(filter) = &self.window.combine else { return None };
        Some(self.load(filter.at(self.k, &[tap_y, tap_x]), span))
    }

    fn combine(&self, total: Vector, input: Vector, weight: Option<Vector>) -> Vector {
        match weight {
            // The input's three upper bytes are zero.
            Some(weight) if self.window.lane == Lane::I32 => self.k.dot_bytes(input, weight, total),
            Some(weight) => self.k.fma(input, weight, total),
            // TensorFlow's pooling passes over NaN.
            None if self.window.combine == Combine::Max => {
                self.k.select(self.k.compare(Compare::Less, total, input), input, total)
            }
            None => self.k.vadd(total, input),
        }
    }

    fn finish(&self, mut total: Vector, x: Int, span: Span) {
        let (k, window) = (self.k, self.window);
        if window.combine == Combine::Average {
            let count = |taps: &Range<Int>| k.max(k.sub(taps.end, taps.start), 0);
            let count = k.mul(count(&self.taps), count(&window.axes[1].taps_inside(k, x)));
            total = k.vdiv(total, k.convert(k.splat(Lane::I32, count), window.lane));
        }
        if window.lane == Lane::I32 {
            total = k.convert(total, Lane::F32);
        }
        let locate = |operand: usize| {
            let access = &window.operands[operand];
            (access.at(k, &[self.batch, self.y, x, span.first]), access.strides[3])
        };
        window.program.finish(k, total, &Site { count: span.count, locate: &locate });
    }
}
