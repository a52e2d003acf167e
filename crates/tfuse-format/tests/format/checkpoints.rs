use crate::{assert_fails, damaged, every_dtype, fixture, fixture_bytes, words, write};
use itertools::{Itertools, iproduct};
use prost::encoding::encode_varint;
use std::fs;
use std::path::Path;
use tempfile::tempdir;
use tfuse_format::proto::{BundleEntryProto, BundleHeaderProto, Message, TensorSliceProto};
use tfuse_format::proto::{SavedSlice, SavedSliceMeta, SavedTensorSliceMeta, SavedTensorSlices};
use tfuse_format::{Checkpoint, Weights, dtype_to_proto, tensor_to_listed_proto};
use tfuse_tensor::{DType, Result, Tensor};

const DATA: &str = "dtypes.data-00000-of-00001";

fn open(prefix: &str) -> Checkpoint {
    Checkpoint::open(&fixture(prefix), Weights::Mapped).unwrap()
}

fn read_all(prefix: &Path) -> Result<Vec<Tensor>> {
    let checkpoint = Checkpoint::open(prefix, Weights::Owned)?;
    checkpoint.keys().into_iter().map(|key| checkpoint.read(key)).collect()
}

fn copy(folder: &Path, names: &[&str]) {
    for name in names {
        write(folder, name, fixture_bytes(name));
    }
}

#[test]
fn every_dtype_is_read() {
    for weights in [Weights::Mapped, Weights::Owned] {
        let checkpoint = Checkpoint::open(&fixture("dtypes"), weights).unwrap();
        for tensor in every_dtype() {
            assert_eq!(checkpoint.read(tensor.dtype().name()).unwrap(), tensor);
        }
        assert_eq!(checkpoint.read("scalar").unwrap(), Tensor::scalar(1.5f32));
        assert_eq!(checkpoint.read("empty").unwrap(), Tensor::zeros(DType::F32, &[0, 3]).unwrap());
        assert!(checkpoint.contains("bool") && !checkpoint.contains("absent") && !checkpoint.contains(""));
        assert_fails(checkpoint.read("absent"), &["dtypes", "no tensor \"absent\""]);
    }
}

#[test]
fn mapped_tensors_are_not_copied() {
    let checkpoint = open("sliced");
    let (first, second) = (checkpoint.read("whole").unwrap(), checkpoint.read("whole").unwrap());
    assert_eq!(first.bytes().unwrap().as_ptr(), second.bytes().unwrap().as_ptr());
}

#[test]
fn owned_tensors_outlive_their_file() {
    let folder = tempdir().unwrap();
    copy(folder.path(), &["dtypes.index", DATA]);
    let checkpoint = Checkpoint::open(&folder.path().join("dtypes"), Weights::Owned).unwrap();
    let tensor = checkpoint.read("string").unwrap();
    write(folder.path(), DATA, "");
    assert_eq!(tensor, words());
    assert_fails(checkpoint.read("string"), &["truncated"]);
}

#[test]
fn any_slice_is_read_from_any_partition() {
    for checkpoint in [open("sliced"), open("v1")] {
        assert_eq!(checkpoint.keys(), ["columns", "gappy", "long", "rows", "whole", "words"]);
        let ranges = |size: usize| (0..=size).tuple_combinations().map(|(start, end)| start..end);
        for (key, rows, columns) in iproduct!(["whole", "rows", "columns"], ranges(4), ranges(6)) {
            let spec = format!("4 6 {},{}:{},{}", rows.start, rows.len(), columns.start, columns.len());
            let shape = [rows.len(), columns.len()];
            let expected = iproduct!(rows, columns).map(|(row, column)| (row * 6 + column) as f32).collect();
            assert_eq!(checkpoint.read_slice(key, &spec).unwrap(), Tensor::new(&shape, expected).unwrap());
        }
        assert_eq!(checkpoint.read_slice("rows", "4 6 -:-").unwrap(), checkpoint.read("whole").unwrap());
        assert_eq!(checkpoint.read("words").unwrap(), words());
        assert_eq!(checkpoint.read("long").unwrap(), Tensor::vector((0..9000).map(|x| (x % 251) as u8).collect()));
    }
}

#[test]
fn slices_that_do_not_fit_are_refused() {
    let checkpoint = open("sliced");
    assert_fails(checkpoint.read("gappy"), &["\"gappy\"", "12 of its 24"]);
    let cases = [
        ("6 4 -:-", "shape [4, 6], not [6, 4]"),
        ("4 6 3,2:-", "3..5"),
        ("4 6 -", "1 axes"),
        ("4 6 -1,2:-", "-1"),
        ("4 6 a:b", "not a shape and a slice"),
    ];
    for (spec, cause) in cases {
        assert_fails(checkpoint.read_slice("whole", spec), &[cause]);
    }
}

#[test]
fn the_object_graph_leads_to_the_keys() {
    let checkpoint = open("scale/variables/variables");
    let graph = checkpoint.object_graph().unwrap().unwrap();
    let child = graph.nodes[0].children.iter().find(|child| child.local_name == "weights").unwrap();
    let key = &graph.nodes[child.node_id as usize].attributes[0].checkpoint_key;
    assert_eq!(checkpoint.read(key).unwrap(), Tensor::vector(vec![1f32, 2.0, 3.0]));
    assert_eq!(open("dtypes").object_graph().unwrap(), None);
}

#[test]
fn a_missing_file_is_named() {
    let folder = tempdir().unwrap();
    let prefix = folder.path().join("sliced");
    assert_fails(Checkpoint::open(&prefix, Weights::Mapped), &["sliced.index", "no such file"]);
    copy(folder.path(), &["sliced.index", "sliced.data-00000-of-00002"]);
    let checkpoint = Checkpoint::open(&prefix, Weights::Mapped).unwrap();
    assert!(checkpoint.read("whole").is_ok());
    assert_fails(checkpoint.read("rows"), &["sliced.data-00001-of-00002", "no such file"]);
}

#[test]
fn a_git_lfs_pointer_is_named() {
    let folder = tempdir().unwrap();
    for name in ["dtypes.index", DATA] {
        copy(folder.path(), &["dtypes.index", DATA]);
        write(folder.path(), name, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
        assert_fails(read_all(&folder.path().join("dtypes")), &[name, "git lfs pull"]);
    }
}

#[test]
fn damage_never_gives_other_values() {
    let folder = tempdir().unwrap();
    let expected = read_all(&fixture("dtypes")).unwrap();
    for name in ["dtypes.index", DATA] {
        copy(folder.path(), &["dtypes.index", DATA]);
        for bytes in damaged(&fixture_bytes(name), 1) {
            fs::write(folder.path().join(name), bytes).unwrap();
            match read_all(&folder.path().join("dtypes")) {
                // The index has padding, and a block that nothing reads.
                Ok(tensors) => assert!(name != DATA && tensors == expected),
                failure => assert_fails(failure, &[name]),
            }
        }
    }
}

fn masked_checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn block(records: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut block = Vec::new();
    for (key, value) in records {
        [0, key.len(), value.len()].into_iter().for_each(|size| encode_varint(size as u64, &mut block));
        block.extend([key.as_bytes(), value].concat());
    }
    block.extend([0, 0, 0, 0, 1, 0, 0, 0]);
    block
}

/// Appends a block, and returns its handle.
fn push_compressed(file: &mut Vec<u8>, plain: &[u8]) -> Vec<u8> {
    let mut block = snap::raw::Encoder::new().compress_vec(plain).unwrap();
    let mut handle = Vec::new();
    encode_varint(file.len() as u64, &mut handle);
    encode_varint(block.len() as u64, &mut handle);
    block.push(1);
    file.extend(&block);
    file.extend(masked_checksum(&block).to_le_bytes());
    handle
}

/// A compressed block for each record.
fn table(records: [(&str, Vec<u8>); 2]) -> Vec<u8> {
    let mut file = Vec::new();
    let index = records.map(|(key, value)| (key, push_compressed(&mut file, &block(&[(key, value)]))));
    let mut footer = push_compressed(&mut file, &block(&[]));
    footer.extend(push_compressed(&mut file, &block(&index)));
    footer.resize(40, 0);
    file.extend(footer.into_iter().chain(0xdb47_7524_8b80_fb57_u64.to_le_bytes()));
    file
}

#[test]
fn a_v1_checkpoint_may_hold_any_dtype() {
    let folder = tempdir().unwrap();
    for tensor in every_dtype() {
        let (name, values) = ("x".to_owned(), tensor_to_listed_proto(&tensor).unwrap());
        let whole = TensorSliceProto { extent: vec![Default::default(); tensor.rank()] };
        let (shape, slice) = (values.tensor_shape.clone(), vec![whole.clone()]);
        let listed = SavedSliceMeta { name: name.clone(), shape, r#type: values.dtype, slice };
        let meta = Some(SavedTensorSliceMeta { tensor: vec![listed], versions: None });
        let data = Some(SavedSlice { name, slice: Some(whole), data: Some(values) });
        let [first, second] = [SavedTensorSlices { meta, data: None }, SavedTensorSlices { meta: None, data }];
        let path = write(folder.path(), "old", table([("", first.encode_to_vec()), ("x", second.encode_to_vec())]));
        assert_eq!(read_all(&path).unwrap(), [tensor]);
    }
}

/// TensorFlow reads compressed indexes but does not write them, so this one is made here.
#[test]
fn an_index_may_have_several_compressed_blocks() {
    let data = 2.5f32.to_le_bytes();
    let header = BundleHeaderProto { num_shards: 1, ..Default::default() };
    let (dtype, crc32c) = (dtype_to_proto(DType::F32), masked_checksum(&data));
    let entry = BundleEntryProto { dtype, size: 4, crc32c, ..Default::default() };

    let folder = tempdir().unwrap();
    write(folder.path(), "packed.index", table([("", header.encode_to_vec()), ("x", entry.encode_to_vec())]));
    write(folder.path(), "packed.data-00000-of-00001", data);
    assert_eq!(read_all(&folder.path().join("packed")).unwrap(), [Tensor::scalar(2.5f32)]);
}
