//! Lists: changes in place, their memory, and their types in loops.

use std::cell::Cell;
use tfuse_eval::fold;
use tfuse_eval::lists::{List, PushBack, Reserve, SetItem};
use tfuse_ir::{Builder, Contents, HostOp, Type, Value, verify};
use tfuse_tensor::{Budget, DType, Dim, ErrorKind, Result, Tensor};

fn run(op: impl HostOp, inputs: Vec<Tensor>) -> Result<Tensor> {
    Ok(op.run(inputs, &Budget::with_memory(1 << 20))?.remove(0))
}

fn reserve(dtype: DType, length: i32) -> Result<Tensor> {
    run(Reserve { dtype }, vec![Tensor::scalar(-1), Tensor::scalar(length)])
}

fn set_first(list: Tensor, length: usize) -> Tensor {
    run(SetItem { grows: false }, vec![list, Tensor::scalar(0), Tensor::vector(vec![1u8; length])]).unwrap()
}

#[test]
fn a_list_is_changed_in_place_unless_it_is_shared() {
    let address = |list: &Tensor| List::of(list).unwrap().items().as_ptr();
    let list = reserve(DType::U8, 2).unwrap();
    let before = address(&list);
    assert_ne!(address(&set_first(list.clone(), 1)), before);
    assert_eq!(List::of(&list).unwrap().items(), [None, None]);
    assert_eq!(address(&set_first(list, 1)), before);
}

#[test]
fn a_list_is_as_large_as_what_it_holds_now() {
    let list = reserve(DType::U8, 2).unwrap();
    let unfilled = list.byte_size();
    assert_eq!(set_first(set_first(list, 5000), 300).byte_size(), unfilled + 300);
    assert_eq!(reserve(DType::U8, i32::MAX).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_list_takes_only_its_own_dtype() {
    let error = run(PushBack, vec![reserve(DType::U8, 0).unwrap(), Tensor::scalar(1)]).unwrap_err();
    assert!(error.to_string().contains("elements are"), "{error}");
}

#[test]
fn lists_cannot_nest_without_end() {
    let wrap = |inner, _| run(PushBack, vec![reserve(DType::Variant, 0)?, inner]);
    let error = (0..1000).try_fold(reserve(DType::U8, 0).unwrap(), wrap).unwrap_err();
    assert!(error.to_string().contains("nested"), "{error}");
}

/// Pushes a growing matrix in the innermost of `depth` loops.
fn nest(b: &Builder, depth: usize, flag: Value, variables: &[Value], builds: &Cell<usize>) -> Result<Vec<Value>> {
    if depth > 0 {
        return b.while_loop(variables, &|_| Ok(flag), &|inner| nest(b, depth - 1, flag, inner, builds));
    }
    builds.update(|count| count + 1);
    let (list, x) = (variables[0], variables[1]);
    let contents = b.ty(list).contents.join(&Contents::like(Some(&b.shape(x)?)));
    Ok(vec![b.host(PushBack, &[list, x], Type { contents, ..b.ty(list) })?, b.concat(&[x, x], 0)?])
}

#[test]
fn nested_loops_tell_a_lists_contents_in_few_builds() {
    const DEPTH: usize = 12;
    let (b, builds) = (Builder::new(fold), Cell::new(0));
    let (flag, width) = (b.param(Type::scalar(DType::Bool)), b.fresh_dim());
    let list = b.param(Type { contents: Contents::Nothing, ..Type::scalar(DType::Variant) });
    let x = b.param(Type::new(DType::F32, [Dim::ONE, width.clone()]));
    let results = nest(&b, DEPTH, flag, &[list, x], &builds).unwrap();
    assert_eq!(b.ty(results[0]).contents, Contents::Shaped([None, Some(width)].into()));
    assert!(builds.get() <= 4 * DEPTH, "{builds:?}");
    verify(&b.finish(results)).unwrap();
}
