//! The regions that come out. `tests/oracle` checks their answers.

use crate::Graph;
use itertools::Itertools;
use tfuse_format::Weights;
use tfuse_ir::{Function, Op, verify};

/// Imports the tensor `y` of a graph with a node on each line, as `name Op input… attribute=value…`.
/// Its inputs are the float matrix `x` and the boolean `p`.
fn import(lines: &str) -> Function {
    let node = |line: &str| {
        let mut words = line.split_whitespace();
        let (name, op) = words.next_tuple()?;
        let field = |word: &str| match word.split_once('=') {
            Some((key, value)) => format!("attr {{ key: '{key}' value {{ {value} }} }}"),
            None => format!("input: '{word}'"),
        };
        Some(format!("node {{ name: '{name}' op: '{op}' {} }}", words.map(field).format(" ")))
    };
    let lines =
        format!("x Placeholder dtype=$f shape=shape{{dim{{size:5}}dim{{size:3}}}}\np Placeholder dtype=$b\n{lines}");
    let lines = lines.replace("$f", "type:DT_FLOAT").replace("$i", "type:DT_INT32").replace("$b", "type:DT_BOOL");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.pbtxt");
    std::fs::write(&path, lines.lines().filter_map(node).join("\n")).unwrap();
    let graph = Graph::open(&path, None, Weights::Owned).unwrap();
    let endpoint = graph.endpoint(None, Some(&["x".into(), "p".into()]), Some(&["y".into()])).unwrap();
    let function = graph.lower_as_declared(&endpoint, crate::import::Phase::Serving).unwrap();
    verify(&function).unwrap();
    function
}

/// The names of the ops, without constants.
fn ops(function: &Function) -> String {
    let mut names = Vec::new();
    function.walk(&function.body, &mut |node| match &node.op {
        Op::Const(_) => {}
        Op::Host(host) => names.push(format!("{:?}", host.0)),
        op => names.push(format!("{op:?}")),
    });
    names.iter().filter_map(|name| name.split(['(', ' ']).next()).join(" ")
}

#[test]
fn merges_that_share_work_share_a_region() {
    let function = import(
        "same Identity p T=$b
         a Switch x p T=$f
         b Switch x same T=$f
         shared Exp a:1 T=$f
         more Add shared b:1 T=$f
         first Merge a shared T=$f N=i:2
         second Merge b more T=$f N=i:2
         y Mul first second T=$f",
    );
    assert_eq!(ops(&function), "Case Unary Binary Binary");
}

#[test]
fn a_long_chain_of_conditionals_gives_one_region_each() {
    let link = |i| format!("s{i} Switch m{i} p T=$f\ne{i} Exp s{i} T=$f\nm{} Merge e{i} s{i}:1 T=$f N=i:2\n", i + 1);
    let function = import(&format!("m0 Identity x T=$f\n{}y Identity m5000 T=$f", (0..5000).map(link).join("")));
    assert_eq!(ops(&function), ["Case Unary"; 5000].join(" "));
}

#[test]
fn the_arrays_of_a_map_become_a_gather_and_a_list() {
    let constant = |name, number| format!("{name} Const dtype=$i value=tensor{{dtype:DT_INT32,int_val:{number}}}\n");
    let constants = [("zero", 0), ("one", 1), ("five", 5)].map(|(name, number)| constant(name, number)).join("");
    let graph = "all Range zero five one
        in TensorArrayV3 five dtype=$f
        out TensorArrayV3 five dtype=$f
        rows TensorArrayScatterV3 in all x in:1 T=$f
        in_e Enter in T=type:DT_RESOURCE FIXED
        out_e Enter out T=type:DT_RESOURCE FIXED
        rows_e Enter rows T=$f FIXED
        five_e Enter five T=$i FIXED
        i_e Enter zero T=$i frame_name=s:'f'
        flow_e Enter out:1 T=$f frame_name=s:'f'
        i_m Merge i_e i_n T=$i N=i:2
        flow_m Merge flow_e flow_n T=$f N=i:2
        less Less i_m five_e T=$i
        go LoopCond less
        i_s Switch i_m go T=$i
        flow_s Switch flow_m go T=$f
        i Identity i_s:1 T=$i
        step Const ^i dtype=$i value=tensor{dtype:DT_INT32,int_val:1}
        sum Add i step T=$i
        i_n NextIteration sum T=$i
        row TensorArrayReadV3 in_e i rows_e dtype=$f
        exp Exp row T=$f
        write TensorArrayWriteV3 out_e i exp flow_s:1 T=$f
        flow_n NextIteration write T=$f
        exit Exit flow_s T=$f
        y TensorArrayGatherV3 out all exit dtype=$f";
    let function = import(&(constants + &graph.replace("FIXED", "frame_name=s:'f' is_constant=b:true")));
    assert_eq!(ops(&function), "Reserve While Compare Gather Unary SetItem Binary Stack");
    assert_eq!(function.ty(function.body.results[0]).static_shape().unwrap()[..], [5, 3]);
}
