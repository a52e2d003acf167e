//! The options of Flex and custom ops, which are FlexBuffers.

use flexbuffers::{Builder, MapBuilder};
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::{Message, NodeDef};
use tfuse_format::{dtype_from_proto, op_signature};
use tfuse_tensor::{Result, unsupported};

/// The op's name, and its whole node.
pub fn flex_options(node: &NodeDef, inputs: usize) -> Vec<u8> {
    // TensorFlow counts a node's inputs before it makes the kernel.
    let encoded = NodeDef { input: vec![String::new(); inputs], ..node.clone() }.encode_to_vec();
    // The node goes in a string, though it is not UTF-8, so it is written over a stand-in that no name contains.
    let stand_in = "?".repeat(encoded.len());
    let mut builder = Builder::default();
    let mut vector = builder.start_vector();
    vector.push(node.op.as_str());
    vector.push(stand_in.as_str());
    vector.end_vector();
    let mut options = builder.take_buffer();
    let start = options.windows(stand_in.len()).rposition(|window| window == stand_in.as_bytes()).unwrap_or_default();
    options[start..][..encoded.len()].copy_from_slice(&encoded);
    options
}

/// A map of the node's attributes, with the defaults of those that it leaves out.
pub fn custom_options(node: &NodeDef) -> Result<Vec<u8>> {
    let declared = op_signature(&node.op).into_iter().flat_map(|signature| &signature.attr);
    let defaults = declared.filter(|attr| !node.attr.contains_key(&attr.name));
    let defaults = defaults.filter_map(|attr| Some((&attr.name, attr.default_value.as_ref()?)));
    let mut builder = Builder::default();
    let mut map = builder.start_map();
    for (name, attr) in node.attr.iter().chain(defaults) {
        let pushed = attr.value.as_ref().map_or(Ok(()), |value| push(&mut map, name, value));
        pushed.map_err(|error| error.at(format_args!("node '{}' ({}): attribute '{name}'", node.name, node.op)))?;
    }
    map.end_map();
    Ok(builder.take_buffer())
}

fn push(map: &mut MapBuilder, name: &str, value: &Attr) -> Result<()> {
    let text = |bytes| std::str::from_utf8(bytes).or_else(|_| unsupported!("a custom op's strings must be UTF-8"));
    let type_code = |&dtype: &i32| dtype_from_proto(dtype).map(crate::graph::type_code);
    if name.contains('\0') {
        unsupported!("its name has a zero byte");
    }
    match value {
        Attr::S(bytes) => map.push(name, text(bytes)?),
        Attr::I(integer) => map.push(name, *integer),
        Attr::F(float) => map.push(name, *float),
        Attr::B(flag) => map.push(name, *flag),
        Attr::Type(dtype) => map.push(name, type_code(dtype)?),
        Attr::List(list) if list.shape.is_empty() && list.tensor.is_empty() && list.func.is_empty() => {
            let mut vector = map.start_vector(name);
            list.s.iter().try_for_each(|bytes| text(bytes).map(|text| vector.push(text)))?;
            list.i.iter().for_each(|&integer| vector.push(integer));
            list.f.iter().for_each(|&float| vector.push(float));
            list.b.iter().for_each(|&flag| vector.push(flag));
            list.r#type.iter().try_for_each(|dtype| type_code(dtype).map(|code| vector.push(code)))?;
        }
        _ => unsupported!("a custom op's options cannot hold a shape, a tensor or a function"),
    }
    Ok(())
}
