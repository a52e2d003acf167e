//! Compiles the schemas in `proto/` to Rust types and services, and to the descriptors that reflection serves.

use prost_types::field_descriptor_proto::Type;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const SCHEMAS: [&str; 3] = ["serving_apis.proto", "serving_config.proto", "open_inference.proto"];
const FOLDERS: [&str; 2] = ["proto", "../tfuse-format/proto"];

/// Types that Rust sees in their wire form. A model takes its examples serialized, and tonic has the codes.
const RETYPED: [(&str, Type); 2] = [(".tensorflow.Example", Type::Bytes), (".tensorflow.error.Code", Type::Int32)];

fn main() -> Result<(), Box<dyn Error>> {
    FOLDERS.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    let mut compiler = protox::Compiler::new(FOLDERS)?;
    compiler.include_imports(true).open_files(SCHEMAS)?;
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(out_dir.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let mut descriptors = compiler.file_descriptor_set();
    let messages = descriptors.file.iter_mut().flat_map(|file| &mut file.message_type);
    for field in messages.flat_map(|message| &mut message.field) {
        if let Some(&(_, wire_type)) = RETYPED.iter().find(|(name, _)| *name == field.type_name()) {
            field.set_type(wire_type);
            field.type_name = None;
        }
    }
    let builder = tonic_prost_build::configure().build_client(false).build_transport(false).bytes(".").btree_map(".");
    let builder = ["TensorProto", "SignatureDef"].iter().fold(builder, |builder, name| {
        builder.extern_path(format!(".tensorflow.{name}"), format!("::tfuse_format::proto::{name}"))
    });
    Ok(builder.compile_fds(descriptors)?)
}
