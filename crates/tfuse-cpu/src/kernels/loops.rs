//! Loops that all kernels share.

use tfuse_codegen::{Carried, Int, Kernel};

/// The position that a flat index has among axes of these sizes.
pub fn unflatten(k: &Kernel, mut index: Int, sizes: &[Int]) -> Vec<Int> {
    let mut position = vec![index; sizes.len()];
    for axis in (1..sizes.len()).rev() {
        let outer = k.div(index, sizes[axis]);
        position[axis] = k.sub(index, k.mul(outer, sizes[axis]));
        index = outer;
        position[0] = outer;
    }
    position
}

/// Runs the call's tasks, which are the positions among axes of these sizes. Only a step to a new row divides.
pub fn for_each_task(k: &Kernel, sizes: &[Int], body: impl FnOnce(&[Int])) {
    let moving: Vec<usize> = (0..sizes.len()).filter(|&axis| sizes[axis].constant() != Some(1)).collect();
    let mut position = vec![Int::from(0); sizes.len()];
    let (first, end) = (k.first_task(), k.end_task());
    let Some((&inner, outer)) = moving.split_last() else { return body(&position) };
    let along_row = |mut position: Vec<Int>, start: Int, end: Int| {
        k.repeat(start, end, 1, |index| {
            position[inner] = index;
            body(&position);
        });
    };
    if outer.is_empty() {
        return along_row(position, first, end);
    }
    let length = sizes[inner];
    k.repeat(k.div(first, length), ceil_div(k, end, length), 1, |row| {
        let outer_sizes: Vec<Int> = outer.iter().map(|&axis| sizes[axis]).collect();
        outer.iter().zip(unflatten(k, row, &outer_sizes)).for_each(|(&axis, index)| position[axis] = index);
        let before = k.mul(row, length);
        along_row(position, k.max(k.sub(first, before), 0), k.min(k.sub(end, before), length));
    });
}

pub fn ceil_div(k: &Kernel, a: Int, b: impl Into<Int> + Copy) -> Int {
    k.div(k.add(a, k.sub(b, 1)), b)
}

/// Some neighbouring elements that share a vector.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: Int,
    pub count: usize,
}

/// The vectors that cover `count` elements from `first`.
pub fn spans(k: &Kernel, first: Int, count: usize, lanes: usize) -> Vec<Span> {
    (0..count).step_by(lanes).map(|at| Span { first: k.add(first, at), count: lanes.min(count - at) }).collect()
}

/// Covers `length` elements with groups of up to `unroll` vectors. A length that is known only at run time ends with
/// single vectors and then single elements.
pub fn fold_vectors<C: Carried>(
    k: &Kernel,
    length: Int,
    [lanes, unroll]: [usize; 2],
    mut carried: C,
    body: &dyn Fn(&[Span], C) -> C,
) -> C {
    let mut done = Int::from(0);
    let mut widths = vec![lanes * unroll];
    match length.constant() {
        Some(length) => widths.extend(Some(length as usize % (lanes * unroll)).filter(|&rest| rest > 0)),
        None => widths.extend([lanes, 1].into_iter().filter(|&width| width < lanes * unroll)),
    }
    for width in widths {
        let end = k.sub(length, k.rem(k.sub(length, done), width));
        carried =
            k.fold(done, end, width as i64, carried, |first, carried| body(&spans(k, first, width, lanes), carried));
        done = end;
    }
    carried
}

/// Nested loops over axes of these sizes.
pub fn fold_axes<C: Carried>(k: &Kernel, sizes: &[Int], outer: &[Int], carried: C, body: &dyn Fn(&[Int], C) -> C) -> C {
    let Some((&size, inner)) = sizes.split_first() else { return body(outer, carried) };
    k.fold(0, size, 1, carried, |index, carried| fold_axes(k, inner, &[outer, &[index]].concat(), carried, body))
}
