//! Kernels, their buffers and their arguments.

use crate::*;
use tfuse_codegen::{Int, Isa};
use tfuse_runtime::{ALIGNMENT, Argument, Buffer, Kernel, KernelId, Launch, Segment, Storage};

/// `to[task] = from[task] + amount`, by way of the scratch.
const ADD: KernelId = KernelId(0);
/// Reports each element of `from` that is not below a limit.
const CHECK: KernelId = KernelId(1);

fn add(k: &tfuse_codegen::Kernel, element: Int, offset: Int) {
    k.store_i64(k.scratch(), element);
    k.store_i64(k.add(k.argument(1), offset), k.add(k.load_i64(k.scratch()), k.argument(2)));
}

fn check(k: &tfuse_codegen::Kernel, element: Int, _: Int) {
    k.when(k.less_equal(k.argument(2), element), || {
        k.store_i64(k.argument(1), 1);
        k.store_i64(k.add(k.argument(1), 8), element);
    });
}

/// The steps' parameter is slot 0, a vector whose length is symbol 0, and their result is slot 1.
fn executable(steps: Vec<Step>, buffers: Vec<Storage>, launches: Vec<Launch>) -> Executable {
    let mut plan = plan(Block::new(vec![vector(0, Extent::Defines(0))], steps, reads(&[1])));
    for (name, body) in [("add", add as fn(&_, _, _)), ("check", check)] {
        let k = tfuse_codegen::Kernel::new(Isa::best(tfuse_runtime::has_feature).unwrap());
        k.repeat(k.first_task(), k.end_task(), 1, |task| {
            let offset = k.mul(task, 8);
            body(&k, k.load_i64(k.add(k.argument(0), offset)), offset);
        });
        plan.code.resize(plan.code.len().next_multiple_of(ALIGNMENT), 0);
        plan.kernels.push(Kernel { name: name.into(), offset: plan.code.len() });
        plan.code.extend(k.finish().bytes);
    }
    plan.constants.push(Tensor::vector(vec![10i64, 20, 30, 40]));
    plan.segments.push(Segment { buffers, launches, repeats: Vec::new() });
    Executable::new(plan).unwrap()
}

fn segment() -> Step {
    Step::new(Action::Segment(0), vec![], vec![], "segment".into())
}

fn input() -> Storage {
    Storage::Input(Source::Slot(Slot(0)))
}

fn output() -> Storage {
    Storage::Output { slot: Slot(1), dtype: DType::I64, shape: vec![symbol(0)] }
}

/// As many elements as the input has, from `first` on.
fn elements(buffer: usize, first: impl Into<Dim>) -> Argument {
    let offset = first.into() * 8;
    Argument::Address { buffer: Buffer(buffer), touched: [offset.clone(), &offset + symbol(0) * 8], offset }
}

fn launch(kernel: KernelId, from: Argument, to: Argument, number: impl Into<Dim>) -> Launch {
    let number = number.into();
    Launch {
        kernel,
        arguments: vec![from, to, Argument::Value(number.clone())],
        tasks: symbol(0),
        cycles: symbol(0) * 1000,
        scratch_bytes: 8.into(),
        index_limit: Some(number),
        label: "launch".into(),
        ..Launch::default()
    }
}

fn no_ops() -> impl Host {
    ops(|_, _, _| unreachable!())
}

/// Adds 1, 2, 3, 4 and 5, through four inner buffers.
fn chain() -> Executable {
    let inner = vec![Storage::Inner { bytes: symbol(0) * 8 }; 4];
    let launches = (1..=5).map(|step| launch(ADD, elements(step - 1, 0), elements(step, 0), step));
    executable(vec![segment()], [vec![input()], inner, vec![output()]].concat(), launches.collect())
}

#[test]
fn concurrent_calls_of_many_sizes_get_their_own_answers() {
    let executable = &chain();
    std::thread::scope(|scope| {
        for seed in 0..3 {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..200 {
                    let (first, scale) = (random.i64(0..1000), random.u32(0..16));
                    let input: Vec<i64> = (first..first + random.i64(0..1 << scale)).collect();
                    let expected = input.iter().map(|element| element + 15).collect();
                    assert_eq!(run(executable, &[&input], &no_ops(), &unlimited()), Ok(vec![expected]));
                }
            });
        }
    });
}

#[test]
fn the_arena_and_the_outputs_count_against_the_limit() {
    let (executable, input) = (chain(), vec![0; 10_000]);
    let attempt = |limit| run(&executable, &[&input], &no_ops(), &Budget::with_memory(limit));
    assert_eq!(attempt(241_000), Ok(vec![vec![15; 10_000]]));
    assert!(attempt(239_000).unwrap_err().starts_with("segment: the call needs 240"));
    let error = run(&executable, &[&input], &no_ops(), &Budget::new(None, usize::MAX, Some(&|| true))).unwrap_err();
    assert_eq!(error, "launch: the call was cancelled");
}

#[test]
fn an_arena_that_cannot_be_had_is_an_error() {
    let buffers = vec![input(), output(), Storage::Inner { bytes: symbol(0) * (1i64 << 60) }];
    let executable = executable(vec![segment()], buffers, vec![launch(ADD, elements(0, 0), elements(2, 0), 0)]);
    assert!(run(&executable, &[&[1]], &no_ops(), &unlimited()).unwrap_err().starts_with("segment: no memory for"));
}

#[test]
fn offsets_that_data_decides_are_followed_and_checked_on_every_run() {
    let buffers = vec![Storage::Input(Source::Constant(0)), output()];
    let launches = vec![launch(ADD, elements(0, symbol(1)), elements(1, 0), symbol(1))];
    let executable = executable(vec![host(0, &[0], vec![]), segment()], buffers, launches);
    let measure = ops(|_, inputs, symbols| {
        symbols[1] = inputs[0].as_slice::<i64>()?[0];
        Ok(vec![])
    });
    let from = |first| run(&executable, &[&[first, 0]], &measure, &unlimited());
    assert_eq!(from(0), Ok(vec![vec![10, 20]]));
    assert_eq!(from(2), Ok(vec![vec![32, 42]]));
    assert_eq!(from(3).unwrap_err(), "launch: a kernel would touch bytes 24 to 40 of a buffer of 32");
    assert_eq!(from(-1).unwrap_err(), "launch: a kernel would touch bytes -8 to 8 of a buffer of 32");
}

#[test]
fn a_launch_that_leaves_its_buffer_is_refused_unless_it_has_no_tasks() {
    let launches = vec![launch(ADD, elements(0, 1), elements(1, 0), 0)];
    let executable = executable(vec![segment()], vec![input(), output()], launches);
    assert_eq!(run(&executable, &[&[]], &no_ops(), &unlimited()), Ok(vec![vec![]]));
    let error = run(&executable, &[&[1]], &no_ops(), &unlimited()).unwrap_err();
    assert_eq!(error, "launch: a kernel would touch bytes 8 to 16 of a buffer of 8");
}

#[test]
fn a_bad_index_is_named_whatever_the_split() {
    let launches =
        vec![launch(CHECK, elements(0, 0), Argument::Fault, 10), launch(ADD, elements(0, 0), elements(1, 0), 0)];
    let executable = executable(vec![segment()], vec![input(), output()], launches);
    let input: Vec<i64> = (0..5000).collect();
    for _ in 0..20 {
        let error = run(&executable, &[&input], &no_ops(), &unlimited()).unwrap_err();
        assert_eq!(error, "launch: index 4999 is not in [0, 10)");
        assert_eq!(run(&executable, &[&[9]], &no_ops(), &unlimited()), Ok(vec![vec![9]]));
    }
}

#[test]
fn a_profile_lists_host_steps_and_launches_in_order() {
    let launches = vec![launch(ADD, elements(0, 0), elements(1, 0), 1)];
    let executable = executable(vec![host(0, &[], vec![]), segment()], vec![input(), output()], launches);
    let inputs = [TensorView::Owned(Tensor::vector(vec![1i64, 2]))];
    let (results, timings) = executable.run_profiled(&inputs, &ops(|_, _, _| Ok(vec![])), 1, &unlimited()).unwrap();
    assert_eq!(results, [Tensor::vector(vec![2i64, 3])]);
    let listed: Vec<_> = timings.iter().map(|t| (&*t.label, t.kernel.as_deref(), t.runs, t.estimated_cycles)).collect();
    assert_eq!(listed, [("op 0", None, 1, 0), ("launch", Some("add"), 1, 2000)]);
}

/// Each case is a process of its own, which an emulator could not start.
#[cfg(target_arch = "x86_64")]
#[test]
fn a_guard_page_stops_a_kernel_that_leaves_its_declared_bytes() {
    use std::os::unix::process::ExitStatusExt;
    use tfuse_runtime::{Edge, with_guard_pages};
    if let Ok(shift) = std::env::var("TFUSE_TEST_SHIFT").map(|shift| shift.parse::<i64>().unwrap()) {
        let from = Argument::Address { buffer: Buffer(0), offset: (8 + shift).into(), touched: [8.into(), 24.into()] };
        let buffers = vec![Storage::Input(Source::Constant(0)), output()];
        let executable = executable(vec![segment()], buffers, vec![launch(ADD, from, elements(1, 0), 1)]);
        let call = || run(&executable, &[&[0, 0]], &ops(|_, _, _| unreachable!()), &unlimited()).unwrap();
        return assert_eq!([Edge::First, Edge::Last].map(|edge| with_guard_pages(edge, call)), [[[21, 31]]; 2]);
    }
    for (shift, signal) in [("0", None), ("-1", Some(libc::SIGSEGV)), ("1", Some(libc::SIGSEGV))] {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let status = command.arg("a_guard_page_stops").env("TFUSE_TEST_SHIFT", shift).output().unwrap().status;
        assert_eq!((status.signal(), status.success()), (signal, signal.is_none()), "shifted by {shift}");
    }
}
