use super::*;
use tfuse_runtime::{ALIGNMENT, Argument, Launch};

/// One launch, which names the operands and the output of a cluster's only node. Constants are packed in reverse.
fn lower(function: &Function, cluster: &Node, _: Schedule, segment: &mut SegmentBuilder) -> Result<()> {
    let node = &function[cluster.regions[0].nodes[0]];
    let address = |&value: &Value| {
        let buffer = match function.constant(value) {
            Some(tensor) => {
                let reversed: Vec<u8> = tensor.bytes().unwrap().iter().rev().copied().collect();
                segment.packed(value, "reversed", reversed.len(), move |bytes| bytes.copy_from_slice(&reversed))
            }
            None => segment.buffer(value),
        };
        Argument::Address { buffer, offset: Dim::ZERO, touched: [Dim::ZERO, Dim::ZERO] }
    };
    let arguments = node.inputs.iter().chain(&cluster.outputs).map(address).collect();
    let kernel = segment.kernel("map", node.op.clone(), || vec![1, 2, 3]);
    segment.launch(Launch { kernel, arguments, tasks: Dim::ONE, ..Launch::default() });
    Ok(())
}

fn compiled(text: &str) -> Compiled {
    plan_with(&tfuse_ir::parse(text).unwrap(), Some(Isa::Avx2), Caches::LEAST, lower).unwrap()
}

fn storage(segment: &Segment) -> Vec<&str> {
    let kind = |storage: &Storage| match storage {
        Storage::Input(Source::Slot(_)) => "slot",
        Storage::Input(Source::Constant(_)) => "constant",
        Storage::Output { .. } => "output",
        Storage::Inner { .. } => "inner",
    };
    segment.buffers.iter().map(kind).collect()
}

const LAYERS: &str = r#"fn(%x: u8[n0, 2]) defines n0 {
  %w = Const(u8, [2], [1, 2])
  %a = Cluster fn() {
    %1 = Binary(Add) %x, %w
    return %1
  } : u8[n0, 2] from [("first", "Add")]
  %b = Reshape(["n0", 1, 2]) %a
  %c = Cluster fn() {
    %2 = Binary(Add) %b, %w
    return %2
  } : u8[n0, 1, 2]
  %d = Reshape(["n0", 2]) %c
  %e = Transpose([1, 0]) %d
  %f = Cluster fn() {
    %3 = Binary(Mul) %d, %d
    return %3
  } : u8[n0, 2]
  return %e, %f
}"#;

#[test]
fn clusters_share_a_segment_and_only_what_leaves_it_is_a_tensor() {
    let Compiled { plan, host_nodes, .. } = compiled(LAYERS);
    let actions: Vec<_> = plan.body.steps.iter().map(|step| format!("{:?}", step.action)).collect();
    assert_eq!(actions, ["Segment(0)", "Host(0)", "Segment(1)"]);
    assert_eq!(host_nodes[0].op, Op::Transpose(vec![1, 0]));
    assert_eq!(storage(&plan.segments[0]), ["inner", "slot", "constant", "output"]);
    assert_eq!(storage(&plan.segments[1]), ["output", "slot"]);
    assert_eq!(plan.body.steps[1].inputs[0].shape.as_ref().map(Vec::len), Some(2));
    assert_eq!(plan.segments[0].launches[0].label, "node 'first' (Add)");
}

#[test]
fn kernels_and_packed_weights_are_made_once_and_nothing_else_is_kept() {
    let plan = compiled(LAYERS).plan;
    assert_eq!(plan.kernels.iter().map(|kernel| kernel.offset).collect::<Vec<_>>(), [0, ALIGNMENT]);
    assert_eq!(plan.constants, [tfuse_tensor::Tensor::vector(vec![2u8, 1])]);
}

#[test]
fn a_symbol_is_defined_where_it_first_stands_alone() {
    let body = compiled("fn(%x: f32[2*n0, n0], %y: f32[n0]) defines n0 {\n return %y\n}").plan.body;
    let extents = body.params.iter().flat_map(|param| param.shape.iter().flatten());
    assert_eq!(extents.map(|extent| matches!(extent, Extent::Defines(0))).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn clusters_need_an_instruction_set() {
    let error = plan_with(&tfuse_ir::parse(LAYERS).unwrap(), None, Caches::LEAST, lower).err().unwrap();
    assert_eq!(error.to_string(), "node 'first' (Add): tfuse generates no code for this processor");
}
