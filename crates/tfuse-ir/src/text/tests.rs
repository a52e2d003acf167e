use crate::{Function, HostOp, Literal, Node, Op, Origin, Type, parse, verify};
use serde::{Deserialize, Serialize};
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor};

#[derive(Debug, Serialize, Deserialize)]
struct Echo {
    label: Option<String>,
    table: Literal,
}

#[typetag::serde]
impl HostOp for Echo {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        Ok(inputs)
    }
}

const EVERY_OP: &str = r#"fn(%0: f32[n0, 4, 2], %1: i32[], %2: variant[]<?, n0>, %3: f32[*]) defines n0 {
  %4 = Const(f32, [1, 2, 2], [1.5, NaN, -inf, -0.0]) : f32[1, 2, 2] from [("a\"b", "Const"), ("f", "Call")]
  %5 = Dims(dtype: i64, shape: [2], elements: ["div(n0+1,2)", 3]) : i64[2]
  %6 = Iota(f32, "n0") : f32[n0]
  Measure %1 defines i1
  Check(margin: "i1-1", message: "{} is too small", shown: [["i1"]])
  %7 = Fail(unsupported: true, message: "no") : f32[n2] defines n2
  %8 = Unary(Exp) %0 : f32[n0, 4, 2]
  %9 = Binary(Add) %0, %8 : f32[n0, 4, 2]
  %10 = Compare(Less) %0, %9 : bool[n0, 4, 2]
  %11 = Select %10, %0, %9 : f32[n0, 4, 2]
  %12 = Cast(f32) %1 : f32[]
  %13 = Reshape(["4*n0", 2]) %0 : f32[4*n0, 2]
  %14 = Transpose([1, 0]) %13 : f32[2, 4*n0]
  %15 = Slice([(start: "n0-1", step: -1, size: "n0")]) %6 : f32[n0]
  %16 = Broadcast([2, "n0"]) %6 : f32[2, n0]
  %17 = Pad([(1, "n0")]) %6, %12 : f32[2*n0+1]
  %18 = Concat(0) %6, %7 : f32[n0+n2]
  %19 = Gather(0) %6, %1 : f32[]
  %20 = Reduce(Sum, [0]) %6 : f32[1]
  %21 = MatMul %14, %13 : f32[2, 2]
  %22 = Conv(windows: [(size: 1, stride: 1, dilation: 1, before: 0, output: 4)], groups: 1) %0, %4 : f32[n0, 4, 2]
  %23 = Pool(Max, [(size: 2, stride: 2, dilation: 1, before: 0, output: 2)]) %0 : f32[n0, 2, 2]
  %24 = Softmax %6 : f32[n0]
  %25 = LogSoftmax %6 : f32[n0]
  %26 = ConvTranspose(windows: [(size: 1, stride: 2, dilation: 1, before: 0, output: 8)], groups: 1) %0, %4 : f32[n0, 8, 2]
  %27 = Case %1 fn() {
    return %6
  } fn() {
    return %7
  } : f32[n3] defines n3
  %28 = While %6 fn(%29: f32[n4]) defines n4 {
    %30 = Const(bool, [], [false]) : bool[]
    return %30
  } fn(%31: f32[n5]) defines n5 {
    %32 = Concat(0) %31, %31 : f32[2*n5]
    return %32
  } : f32[n6] defines n6
  %33 = Cluster %6 fn(%34: f32[n0]) {
    return %34
  } : f32[n0]
  %35, %36 = Host({"Echo": (label: Some("x"), table: (string, [1], [b"\xff"]))}) %2, %3 : variant[]<>, f32[*]
  return %28, %36
}"#;

#[test]
fn every_op_prints_as_it_was_written() {
    let function = parse(EVERY_OP).unwrap();
    verify(&function).unwrap();
    assert_eq!(function.to_string(), EVERY_OP);
    assert_eq!(function.symbol_count(), 7);
}

#[test]
fn types_and_definitions_may_be_left_out() {
    let function = parse("fn(%x: f32[n0, 3]) { %i = Iota(i8, 2) %a = Transpose([1, 0]) %x // why\n return %a }");
    let expected = "fn(%0: f32[n0, 3]) defines n0 {
  %1 = Iota(i8, 2) : i8[2]
  %2 = Transpose([1, 0]) %0 : f32[3, n0]
  return %2
}";
    assert_eq!(function.unwrap().to_string(), expected);
}

fn returning(tensor: &Tensor) -> Function {
    let mut function = Function::default();
    let node = Node::new(Op::Const(Literal(tensor.clone())), &[], Origin::default());
    let id = function.new_node(node, [Type::of(tensor)]);
    function.body.nodes.push(id);
    function.body.results = function[id].outputs.to_vec();
    function
}

#[test]
fn literals_of_every_dtype_are_read_back() {
    let bytes: Vec<u8> = (0..=255).collect();
    for &dtype in DType::ALL {
        let tensor = match dtype {
            DType::String => Tensor::vector(vec![Bytes::new(), bytes.clone().into()]),
            DType::Resource | DType::Variant => Tensor::zeros(dtype, &[2]).unwrap(),
            // In this order, no run of the bytes is a NaN, whose payload the text drops.
            _ => {
                let bytes: Vec<u8> = bytes.iter().map(|byte| byte & 0xbf).collect();
                Tensor::from_bytes(dtype, &[2, 128 / dtype.size()], &bytes).unwrap()
            }
        };
        let read = parse(&returning(&tensor).to_string()).unwrap();
        assert_eq!(read.constant(read.body.results[0]), Some(&tensor));
    }
}

#[test]
fn the_alternate_format_cuts_large_literals() {
    let text = format!("{:#}", returning(&Tensor::zeros(DType::F32, &[1000]).unwrap()));
    assert!(text.len() < 200 && text.contains(" ...) : f32[1000]"), "{text}");
}

#[test]
fn errors_name_the_line_and_column() {
    for (text, expected) in [
        ("fn() {\n  return %x\n}", "line 2, column 10: %x is not defined here"),
        ("fn(%x: f32[], %x: f32[]) { return }", "line 1, column 15: %x is already defined"),
        ("fn(%x: f32[k]) { return }", "line 1, column 12: expected a dimension"),
        ("fn(%x: i32[]) {\n %y = Unary(Exp) %x return }", "line 2, column 7: the op is not defined on int32"),
        ("fn() {\n %y = Case return }", "line 2, column 7: the node has 1 names for 0 result types"),
        ("fn() { %c = Const(f32, [3], [1.0]) return }", "the shape [3] has 3 elements, not 1"),
        ("fn(%x: f32[n4000000000]) { return }", "symbols are numbered below"),
        ("fn() { return } }", "line 1, column 17: expected the end"),
        (&"fn() { Case ".repeat(10_000), "nested more than"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn text_that_is_cut_short_is_an_error() {
    assert!((0..EVERY_OP.len()).step_by(7).all(|end| parse(&EVERY_OP[..end]).is_err()));
}
