//! The two ends of Winograd's 3×3 convolution. Between them is one matrix product for each position of a tile.
//!
//! A tile is interpolated at zero, at pairs of opposite points, and at infinity, in that order. Each pair shares its
//! even and its odd terms.

use super::loops::{Span, fold_vectors, unflatten};
use super::program::{Program, Site};
use super::{Access, Size, Specification};
use itertools::Itertools;
use tfuse_codegen::{Int, Kernel, Lane, Vector};

const LANE: Lane = Lane::F32;

/// By the side of a tile of outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transform {
    Two,
    Four,
}

impl Transform {
    /// The positive point of each pair. Those of `Four` are exact in binary, and round less than 1 and 2 do.
    fn points(self) -> &'static [f64] {
        match self {
            Self::Two => &[1.0],
            Self::Four => &[0.625, 1.5],
        }
    }

    pub fn outputs(self) -> usize {
        2 * self.points().len()
    }

    pub fn inputs(self) -> usize {
        self.outputs() + 2
    }

    /// For each point, the weights of a filter's three taps.
    pub fn filter_rows(self) -> Vec<[f32; 3]> {
        let finite = [0.0].into_iter().chain(self.points().iter().flat_map(|&point| [point, -point])).collect_vec();
        let row = |&point: &f64| {
            let scale: f64 = finite.iter().filter(|&&other| other != point).map(|other| point - other).product();
            [1.0, point, point * point].map(|power| (power / scale) as f32)
        };
        finite.iter().map(row).chain([[0.0, 0.0, 1.0]]).collect()
    }

    fn input(self, k: &Kernel, line: &[Vector]) -> Vec<Vector> {
        // The polynomial in x² whose roots are the pairs but the skipped one, applied to every other element.
        let terms = |first: usize, skipped: Option<f64>| {
            let mut coefficients = vec![1.0];
            for point in self.points().iter().filter(|&&point| Some(point) != skipped) {
                let raised = [0.0].iter().chain(&coefficients);
                coefficients =
                    raised.zip(coefficients.iter().chain(&[0.0])).map(|(a, b)| a - point * point * b).collect();
            }
            weighted_sum(k, line[first..].iter().step_by(2).copied().zip(coefficients).rev())
        };
        let pair = |&point: &f64| {
            let (even, odd) = (terms(2, Some(point)), terms(1, Some(point)));
            [point, -point].map(|point| weighted_sum(k, [(even, 1.0), (odd, point)].into_iter()))
        };
        [terms(0, None)].into_iter().chain(self.points().iter().flat_map(pair)).chain([terms(1, None)]).collect()
    }

    fn output(self, k: &Kernel, line: &[Vector]) -> Vec<Vector> {
        let pairs = line[1..].iter().tuples().map(|(&a, &b)| [k.vadd(a, b), k.vsub(a, b)]).collect_vec();
        let output = |power: usize| {
            let ends = [(0, 0), (self.outputs() - 1, line.len() - 1)].into_iter().filter(|&(at, _)| at == power);
            let pairs =
                pairs.iter().zip(self.points()).map(|(pair, point)| (pair[power % 2], point.powi(power as i32)));
            weighted_sum(k, ends.map(|(_, end)| (line[end], 1.0)).chain(pairs))
        };
        (0..self.outputs()).map(output).collect()
    }
}

fn weighted_sum(k: &Kernel, terms: impl Iterator<Item = (Vector, f64)>) -> Vector {
    let add = |sum: Option<Vector>, (term, weight): (Vector, f64)| {
        Some(match (sum, weight) {
            (None, 1.0) => term,
            (None, _) => k.vmul(term, k.constant(LANE, weight)),
            (Some(sum), 1.0) => k.vadd(sum, term),
            (Some(sum), -1.0) => k.vsub(sum, term),
            (Some(sum), ..0.0) => k.fnma(term, k.constant(LANE, -weight), sum),
            (Some(sum), _) => k.fma(term, k.constant(LANE, weight), sum),
        })
    };
    terms.fold(None, add).expect("every sum has a term")
}

/// Transforms the columns of a square, and then each row of that.
fn transform_square(
    side: usize,
    load: impl Fn(usize, usize) -> Vector,
    transform: impl Fn(&[Vector]) -> Vec<Vector>,
    mut finish_row: impl FnMut(usize, Vec<Vector>),
) {
    let columns = (0..side).map(|x| transform(&(0..side).map(|y| load(y, x)).collect_vec())).collect_vec();
    for y in 0..columns[0].len() {
        finish_row(y, transform(&columns.iter().map(|column| column[y]).collect_vec()));
    }
}

/// A block of the tiles of a batch of images. A task is one tile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tiles {
    pub transform: Transform,
    /// Down and across one image.
    pub counts: [Size; 2],
    pub first: Size,
    pub channels: usize,
    /// The transformed block, with strides for `[position, tile]`.
    pub planes: Access,
}

impl Tiles {
    /// Gives `body` each tile's image, first output row and column, and task.
    fn for_each(&self, k: &Kernel, body: impl FnOnce(Int, [Int; 2], Int)) {
        k.repeat(k.first_task(), k.end_task(), 1, |task| {
            let at =
                unflatten(k, k.add(self.first.get(k), task), &[1.into(), self.counts[0].get(k), self.counts[1].get(k)]);
            body(at[0], [at[1], at[2]].map(|index| k.mul(index, self.transform.outputs())), task);
        });
    }

    fn for_each_vector(&self, k: &Kernel, body: &dyn Fn(Span)) {
        fold_vectors(k, self.channels.into(), [k.isa().lanes(LANE), 1], (), &|spans, ()| body(spans[0]));
    }

    fn plane(&self, k: &Kernel, task: Int, y: usize, x: usize, span: Span) -> Int {
        channel(k, self.planes.at(k, &[(y * self.transform.inputs() + x).into(), task]), span)
    }
}

fn channel(k: &Kernel, pixel: Int, span: Span) -> Int {
    k.add(pixel, k.mul(span.first, LANE.bytes()))
}

/// How far inside an image a square lies. It is negative if some of the square lies outside.
fn margin(k: &Kernel, corner: [Int; 2], side: usize, sizes: [Size; 2]) -> Int {
    let along = |axis: usize| k.min(corner[axis], k.sub(k.sub(sizes[axis].get(k), side), corner[axis]));
    k.min(along(0), along(1))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InputTiles {
    pub tiles: Tiles,
    /// With strides for `[batch, y, x]`. Its channels are neighbours.
    pub image: Access,
    pub sizes: [Size; 2],
    pub before: [Size; 2],
    /// The argument that points to one pixel of zeros.
    pub zeros: usize,
}

impl Specification for InputTiles {
    fn name(&self) -> String {
        format!(
            "winograd{} in {}x{}x{}",
            self.tiles.transform.outputs(),
            self.sizes[0],
            self.sizes[1],
            self.tiles.channels
        )
    }

    fn generate(&self, k: &Kernel) {
        let (tiles, side) = (&self.tiles, self.tiles.transform.inputs());
        tiles.for_each(k, |batch, first, task| {
            let corner = [0, 1].map(|axis| k.sub(first[axis], self.before[axis].get(k)));
            let pixel = |y: Int, x: Int| self.image.at(k, &[batch, k.add(corner[0], y), k.add(corner[1], x)]);
            let run = |pixel: &dyn Fn(usize, usize) -> Int| {
                tiles.for_each_vector(k, &|span| {
                    let load = |y, x| k.load(LANE, channel(k, pixel(y, x), span), span.count);
                    transform_square(
                        side,
                        load,
                        |line| tiles.transform.input(k, line),
                        |y, row| {
                            row.into_iter()
                                .enumerate()
                                .for_each(|(x, v)| k.store(tiles.plane(k, task, y, x, span), v, span.count));
                        },
                    );
                });
            };
            // At an edge, a table of addresses sends the padding to the zeros.
            let at_edge = || {
                let table = k.stack(side * side * size_of::<i64>());
                let entry = |y: Int, x: Int| k.add(table, k.mul(k.add(k.mul(y, side), x), size_of::<i64>()));
                k.repeat(0, side, 1, |y| {
                    for x in (0..side).map(Int::from) {
                        let is_outside =
                            k.less(margin(k, [k.add(corner[0], y), k.add(corner[1], x)], 1, self.sizes), 0);
                        k.store_i64(entry(y, x), k.choose(is_outside, k.argument(self.zeros), pixel(y, x)));
                    }
                });
                run(&|y, x| k.load_i64(entry(y.into(), x.into())));
            };
            k.branch(
                k.less_equal(0, margin(k, corner, side, self.sizes)),
                || run(&|y, x| pixel(y.into(), x.into())),
                at_edge,
            );
        });
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OutputTiles {
    pub tiles: Tiles,
    pub sizes: [Size; 2],
    pub program: Program,
    /// With strides for `[batch, y, x, channel]`.
    pub operands: Vec<Access>,
}

impl Specification for OutputTiles {
    fn name(&self) -> String {
        format!(
            "winograd{} out {}x{}x{}",
            self.tiles.transform.outputs(),
            self.sizes[0],
            self.sizes[1],
            self.tiles.channels
        )
    }

    fn generate(&self, k: &Kernel) {
        let (tiles, transform, side) = (&self.tiles, self.tiles.transform, self.tiles.transform.outputs());
        tiles.for_each(k, |batch, corner, task| {
            let finish = |sum: Vector, y: Int, x: Int, span: Span| {
                let locate = |operand: usize| {
                    let access = &self.operands[operand];
                    (access.at(k, &[batch, k.add(corner[0], y), k.add(corner[1], x), span.first]), access.strides[3])
                };
                self.program.finish(k, sum, &Site { count: span.count, locate: &locate });
            };
            let run = |span: Span, finish_row: &dyn Fn(usize, Vec<Vector>)| {
                let load = |y, x| k.load(LANE, tiles.plane(k, task, y, x, span), span.count);
                transform_square(transform.inputs(), load, |line| transform.output(k, line), finish_row);
            };
            let inside = || {
                tiles.for_each_vector(k, &|span| {
                    run(span, &|y, row| _ = k.interleave(side, |x| finish(row[x], y.into(), x.into(), span)))
                });
            };
            // At an edge, the tile waits in the frame, and only what lies inside the image is finished.
            let at_edge = || {
                let (bytes, lanes) = (k.isa().vector_bytes(), k.isa().lanes(LANE));
                let square = k.stack(side * side * bytes);
                let entry = |y: Int, x: Int| k.add(square, k.mul(k.add(k.mul(y, side), x), bytes));
                let [rows, columns] = [0, 1].map(|axis| k.min(k.sub(self.sizes[axis].get(k), corner[axis]), side));
                tiles.for_each_vector(k, &|span| {
                    run(span, &|y, row| (0..side).for_each(|x| k.store(entry(y.into(), x.into()), row[x], lanes)));
                    k.repeat(0, rows, 1, |y| {
                        k.repeat(0, columns, 1, |x| finish(k.load(LANE, entry(y, x), lanes), y, x, span))
                    });
                });
            };
            k.branch(k.less_equal(0, margin(k, corner, side, self.sizes)), inside, at_edge);
        });
    }
}
