//! Compiles the schemas in `proto/` to Rust types, and to the descriptors that the text format and editing need.

use protox::prost_reflect::prost::Message;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

/// Bulky fields that running a model never needs. The Rust types leave them out, so decoding skips them.
const SKIPPED_FIELDS: &[(&str, &str)] = &[
    ("GraphDef", "debug_info"),
    ("NodeDef", "experimental_debug_info"),
    ("NodeDef", "experimental_type"),
    ("SavedBareConcreteFunction", "function_spec"),
    ("SavedConcreteFunction", "canonicalized_input_signature"),
    ("SavedConcreteFunction", "output_signature"),
    ("SavedFunction", "function_spec"),
    ("SavedUserObject", "metadata"),
];

/// Messages that stay encoded until they are needed. Most of a library's functions never are.
const POSTPONED_FIELDS: &[(&str, &str)] = &[("FunctionDef", "node_def")];

/// A map reserves room for eleven values at a time, so the large kinds of `AttrValue` are kept out of line.
const BOXED_FIELDS: &[&str] =
    &[".tensorflow.AttrValue.value.list", ".tensorflow.AttrValue.value.tensor", ".tensorflow.AttrValue.value.func"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).open_files(["saved_model.proto", "example.proto"])?;
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(out_dir.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let mut descriptors = compiler.file_descriptor_set();
    for message in descriptors.file.iter_mut().flat_map(|file| &mut file.message_type) {
        let name = message.name().to_owned();
        message.field.retain(|field| !SKIPPED_FIELDS.contains(&(&name, field.name())));
        let postponed = message.field.iter_mut().filter(|field| POSTPONED_FIELDS.contains(&(&name, field.name())));
        for field in postponed {
            field.set_type(prost_types::field_descriptor_proto::Type::Bytes);
            field.type_name = None;
        }
    }

    let mut known = descriptors.clone();
    let messages = known.file.iter_mut().flat_map(|file| &mut file.message_type);
    messages.flat_map(|message| &mut message.nested_type).for_each(|nested| nested.options = None);
    fs::write(out_dir.join("known_descriptors.bin"), known.encode_to_vec())?;

    let mut config = prost_build::Config::new();
    config.bytes(["."]).btree_map(["."]);
    for field in BOXED_FIELDS {
        config.boxed(field);
    }
    Ok(config.compile_fds(descriptors)?)
}
