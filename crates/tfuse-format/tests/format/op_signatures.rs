use tfuse_format::proto::DataType;
use tfuse_format::proto::attr_value::{ListValue, Value};
use tfuse_format::{op_names, op_signature};

fn default(op: &str, attr: &str) -> Option<Value> {
    let attr = op_signature(op).unwrap().attr.iter().find(|found| found.name == attr).unwrap();
    attr.default_value.clone()?.value
}

#[test]
fn every_op_parses_and_its_arguments_name_its_attributes() {
    assert!(op_names().len() > 1000);
    for name in op_names() {
        let op = op_signature(name).unwrap_or_else(|| panic!("{name} does not parse"));
        for arg in op.input_arg.iter().chain(&op.output_arg) {
            for (attr, kind) in
                [(&arg.type_attr, "type"), (&arg.number_attr, "int"), (&arg.type_list_attr, "list(type)")]
            {
                let declared = op.attr.iter().any(|found| found.name == *attr && found.r#type == kind);
                assert!(attr.is_empty() || declared, "{name} lacks {attr}");
            }
        }
    }
    assert!(op_signature("conv2d").is_none());
}

#[test]
fn arguments_and_traits_are_read() {
    let op = |name| op_signature(name).unwrap();
    assert_eq!(op("ConcatV2").input_arg[0].number_attr, "N");
    assert_eq!(op("If").output_arg[0].type_list_attr, "Tout");
    assert_eq!(op("Less").output_arg[0].r#type(), DataType::DtBool);
    assert!(op("Assign").input_arg[0].is_ref && !op("Assign").input_arg[1].is_ref);
    assert!(op("Mul").is_commutative && !op("Sub").is_commutative);
    assert!(op("AddN").is_aggregate && op("Assign").allows_uninitialized_input && !op("Sub").is_aggregate);
    assert!(op("RandomUniform").is_stateful && !op("_FusedMatMul").is_stateful);
    assert_eq!(op("TopK").deprecation.as_ref().unwrap().version, 7);
}

#[test]
fn defaults_are_read() {
    let dilations = ListValue { i: vec![1; 4], ..ListValue::default() };
    assert_eq!(default("Conv2D", "dilations"), Some(Value::List(Box::new(dilations))));
    assert_eq!(default("Conv2D", "data_format"), Some(Value::S("NHWC".into())));
    assert_eq!(default("Conv2D", "strides"), None);
    assert_eq!(default("LeakyRelu", "alpha"), Some(Value::F(0.2)));
    assert_eq!(default("DebugNumericSummary", "lower_bound"), Some(Value::F(f32::NEG_INFINITY)));
    assert_eq!(default("ArgMax", "output_type"), Some(Value::Type(DataType::DtInt64.into())));
    assert!(matches!(default("Placeholder", "shape"), Some(Value::Shape(shape)) if shape.unknown_rank));
}

#[test]
fn constraints_are_read() {
    let attr = |op, name: &str| op_signature(op).unwrap().attr.iter().find(|found| found.name == name).unwrap();
    let allowed = |op, name| match attr(op, name).allowed_values.clone().unwrap().value {
        Some(Value::List(list)) => *list,
        other => panic!("{other:?} is no list"),
    };
    assert_eq!(allowed("AvgPool", "padding").s, ["SAME", "VALID"]);
    assert_eq!(allowed("Shape", "out_type").r#type, [DataType::DtInt32, DataType::DtInt64].map(i32::from));
    assert_eq!((attr("ConcatV2", "N").has_minimum, attr("ConcatV2", "N").minimum), (true, 2));
    assert!(!attr("Pack", "axis").has_minimum);
}
