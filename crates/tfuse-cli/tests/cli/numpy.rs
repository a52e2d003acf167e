//! `.npy` and `.npz` files.

use crate::{Folder, Outcome, negated_sum};
use std::fs::File;
use std::io::{Cursor, Write};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    with_header(&format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n"), data)
}

pub fn compressed_npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
    for (name, bytes) in arrays {
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn echo(dtype: &str, file: &[u8]) -> Outcome {
    let folder = Folder::with_identity(dtype);
    folder.write("x.NPY", file);
    folder.run(&["--input", "x.NPY"])
}

#[test]
fn any_byte_order_and_layout_is_read() {
    let fortran = with_header(
        "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
        b"\0\x01\0\x04\0\x02\0\x05\0\x03\xff\xfa",
    );
    assert_eq!(echo("INT16", &fortran).value(), "[[1, 2, 3], [4, 5, -6]]");
    let complex = npy(">c8", "()", [1f32, 2.0].map(f32::to_be_bytes).as_flattened());
    assert_eq!(echo("COMPLEX64", &complex).value(), r#"{"real": 1.0, "imag": 2.0}"#);
    assert_eq!(echo("STRING", &npy("|S3", "(2,)", b"a\0bc\0\0")).value(), r#"["a\u0000b", "c"]"#);
    assert_eq!(echo("STRING", &npy(">U2", "(1,)", b"\0\0\0\xe9\0\0\0\0")).value(), r#"["é"]"#);
}

#[test]
fn dtypes_convert_where_nothing_is_lost() {
    let doubles = |values: [f64; 2]| npy("<f8", "(2,)", values.map(f64::to_le_bytes).as_flattened());
    let longs = |values: [i64; 2]| npy("<i8", "(2,)", values.map(i64::to_le_bytes).as_flattened());
    assert_eq!(echo("FLOAT", &doubles([0.1, f64::INFINITY])).value(), "[0.1, Infinity]");
    assert_eq!(echo("INT32", &doubles([2.0, -3.0])).value(), "[2, -3]");
    assert_eq!(echo("FLOAT", &longs([-1, 1 << 24])).value(), "[-1.0, 16777216.0]");
    assert_eq!(echo("FLOAT", &npy("|b1", "(2,)", &[1, 0])).value(), "[1.0, 0.0]");
    for (dtype, file, message) in [
        ("FLOAT", doubles([0.0, 1e300]), "at [1]: float32 cannot hold 1e300"),
        ("INT32", doubles([0.0, 0.5]), "at [1]: int32 cannot hold 0.5"),
        ("INT32", longs([0, 1 << 31]), "at [1]: int32 cannot hold 2147483648"),
        ("FLOAT", longs([0, (1 << 24) + 1]), "at [1]: float32 cannot hold 16777217"),
        ("FLOAT", npy("|S1", "()", b"1"), "expected float32, found a string"),
    ] {
        echo(dtype, &file).fails_with(&["input 'x:0'", "x.NPY", message]);
    }
}

#[test]
fn bad_arrays_are_refused() {
    for (file, message) in [
        (Vec::new(), "too short"),
        (b"[1, 2, 3, 4]".to_vec(), "not a .npy array"),
        (npy("|O", "(1,)", b"\x80\x04"), "pickled"),
        (npy("<M8[s]", "(1,)", &[0; 8]), "dates"),
        (npy("<f16", "(1,)", &[0; 16]), "dtype '<f16' is not supported"),
        (npy("<f4", "(1000000000,)", &[0; 4]), "claims 4000000000 bytes"),
        (npy("<f4", "(1000000000000,)", &[0; 4]), "the limit is 16 GiB"),
        (npy("<f4", "(4294967296, 4294967296)", &[]), "too large"),
        (npy("<f4", "(1,)", &[0; 8]), "more follows"),
        (npy("|S0", "(1000000000000,)", &[]), "no size"),
        (npy("<f4", &"(".repeat(5000), &[]), "structured arrays"),
        (with_header("{'descr'\n", &[]), "header is corrupt"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "the header claims 4294967295 bytes"),
    ] {
        echo("FLOAT", &file).fails_with(&["x.NPY", message]);
    }
    echo("FLOAT", &npy("<f4", "(1000000000000, 0)", &[])).fails_with(&["too large for JSON"]);
}

#[test]
fn an_archive_gives_all_inputs_or_one() {
    let folder = negated_sum();
    let archive = compressed_npz(&[("a", npy("|u1", "(2,)", &[1, 2])), ("b", npy("|u1", "(2,)", &[10, 20]))]);
    folder.write("day=1/in.Npz", &archive);
    assert_eq!(folder.run(&["--input", "day=1/in.Npz"]).value(), "[-11.0, -22.0]");
    assert_eq!(folder.run(&["--input", "a=[0, 0]", "--input", "b=day=1/in.Npz"]).value(), "[-10.0, -20.0]");
    folder.write("cut.npz", &archive[..archive.len() / 2]);
    folder.run(&["--input", "cut.npz"]).fails_with(&["cut.npz", "not a whole .npz file"]);
}

#[test]
fn one_array_that_was_saved_without_a_name_is_the_only_input() {
    let (folder, array) = (Folder::with_identity("INT32"), npy("|u1", "(2,)", &[1, 2]));
    folder.write("one.npz", compressed_npz(&[("arr_0", array.clone())]));
    assert_eq!(folder.run(&["--input", "one.npz"]).value(), "[1, 2]");
    folder.write("two.npz", compressed_npz(&[("arr_0", array.clone()), ("arr_1", array)]));
    folder.run(&["--input", "two.npz"]).fails_with(&["two.npz", "NAME=array"]);
}

#[test]
fn only_one_output_goes_in_an_npy_file() {
    let folder = negated_sum();
    let arguments = ["--input", r#"{"a": [1], "b": [2]}"#, "--fetch", "sum", "-o", "out.npy"];
    folder.run(&arguments).text();
    folder.run(&[&arguments[..], &["--fetch", "math/out"]].concat()).fails_with(&["out.npy", "2 outputs", ".npz"]);
    let array = npyz::NpyFile::new(File::open(folder.path("out.npy")).unwrap()).unwrap();
    assert_eq!(array.into_vec::<f32>().unwrap(), [3.0]);
}

#[test]
fn output_names_survive_in_an_archive() {
    let folder = negated_sum();
    let arguments = ["--fetch", "math/out:0", "--input", r#"{"a": [1, 2], "b": [3, 4]}"#, "--output", "out.NPZ"];
    assert_eq!(folder.run(&arguments).text(), "");
    let mut archive = ZipArchive::new(File::open(folder.path("out.NPZ")).unwrap()).unwrap();
    let array = npyz::NpyFile::new(archive.by_name("math/out:0.npy").unwrap()).unwrap();
    assert_eq!(array.shape(), [2]);
    assert_eq!(array.into_vec::<f32>().unwrap(), [-4.0, -6.0]);
}

#[test]
fn written_archives_read_back() {
    for (dtype, json) in [("STRING", r#"[["abc", ""]]"#), ("BFLOAT16", "[-1.5]"), ("BOOL", "true"), ("INT8", "[[]]")] {
        let folder = Folder::with_identity(dtype);
        folder.run(&["--input", json, "--output", "out.npz"]).text();
        assert_eq!(folder.run(&["--input", "x=out.npz"]).value(), json);
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::with_identity("STRING");
    folder.write("out/old.npz", "old");
    folder.run(&["--input", r#"x="a\u0000""#, "--output", "out/old.npz"]).fails_with(&["old.npz", "zero byte"]);
    assert_eq!(std::fs::read(folder.path("out/old.npz")).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path("out")).unwrap().count(), 1);
}
