//! `tfuse run`.

use crate::{DIGITS, Folder, Outcome, SEVEN, TEST_SET, assert_mentions, negated_sum, placeholder};
use serde_json::json;
use std::path::Path;
use std::process::Stdio;

const DIGITS_FILES: [&str; 3] =
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];

fn copy_digits(folder: &Folder, to: &str) {
    for file in DIGITS_FILES {
        folder.write(&format!("{to}/{file}"), std::fs::read(Path::new(DIGITS).join(file)).unwrap());
    }
}

fn predictions(outcome: &Outcome) -> Vec<i64> {
    let rows: Vec<Vec<f64>> = serde_json::from_value(outcome.json()["probabilities"].take()).unwrap();
    rows.iter().map(|row| (0..10).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap() as i64).collect()
}

#[test]
fn the_example_reads_a_seven() {
    let options = ["--signature", "serving_default", "--tags", "serve", "--threads", "2"];
    let outcome = Folder::new().tfuse(&[&["run", DIGITS, "--input", SEVEN], &options[..]].concat());
    assert_eq!(predictions(&outcome), [7]);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn the_example_is_as_accurate_as_in_tensorflow() {
    let outcome = Folder::new().tfuse(&["run", DIGITS, "--input", TEST_SET]);
    let labels = Folder::with_identity("INT64");
    let mut archive = zip::ZipArchive::new(std::fs::File::open(TEST_SET).unwrap()).unwrap();
    let mut file = std::fs::File::create(labels.path("label.npy")).unwrap();
    std::io::copy(&mut archive.by_name("label.npy").unwrap(), &mut file).unwrap();
    let labels: Vec<i64> = serde_json::from_str(labels.run(&["--input", "label.npy"]).value()).unwrap();
    assert_eq!(predictions(&outcome).iter().zip(&labels).filter(|(a, b)| a == b).count(), 353);
    assert_mentions(&outcome.stderr, &["note: ignoring 'label'"]);
}

#[test]
fn the_instruction_set_can_be_overridden() {
    let with = |isa: &str| -> Outcome {
        Folder::new().command(&["run", DIGITS, "--input", SEVEN]).env("TFUSE_ISA", isa).output().unwrap().into()
    };
    let (own, foreign) = if cfg!(target_arch = "aarch64") { ("neon", "avx2") } else { ("avx2", "neon") };
    for isa in ["", "none", own] {
        assert_eq!(predictions(&with(isa)), [7]);
    }
    with(foreign).fails_with(&["TFUSE_ISA", foreign, "this processor cannot run", own, "'none'"]);
    with("sse").fails_with(&["TFUSE_ISA", "'sse'", "names no instruction set", own]);
}

#[test]
fn the_newest_version_is_taken_and_named() {
    let folder = Folder::new();
    folder.write("versions/9/saved_model.pb", "not this one");
    copy_digits(&folder, "versions/10");
    let outcome = folder.tfuse(&["run", "versions", "--input", SEVEN]);
    assert_eq!(predictions(&outcome), [7]);
    assert_mentions(&outcome.stderr, &["version 10"]);
    assert_mentions(&folder.tfuse(&["show", "versions"]).stderr, &["version 10"]);
}

#[test]
fn any_tensor_can_be_fed_and_fetched() {
    let folder = negated_sum();
    assert_eq!(folder.run(&["--fetch", "math/out", "--input", "sum:0=[2]"]).json(), json!({"math/out": [-2.0]}));
    let both = folder.run(&["--fetch", "sum:0", "--fetch", "math/out:0", "--input", "a=[1]", "--input", "b=[2]"]);
    assert_eq!(both.json(), json!({"sum:0": [3.0], "math/out:0": [-3.0]}));
    assert_eq!(folder.run(&["--feed", "sum", "--fetch", "math/out", "--input", "[2]"]).value(), "[-2.0]");
    folder.run(&["--fetch", "nothing", "--input", "a=[1]"]).fails_with(&["nothing"]);
}

#[test]
fn a_json_file_holds_what_would_be_printed() {
    let folder = Folder::with_identity("FLOAT");
    folder.write("out.json", "old");
    folder.run(&["--input", "x=[0.1]", "-o", "out.json"]).text();
    assert_eq!(std::fs::read_to_string(folder.path("out.json")).unwrap(), folder.run(&["--input", "x=[0.1]"]).text());
    folder.run(&["--input", "x=1", "--output", "out.csv"]).fails_with(&["out.csv", ".npz or .json"]);
    folder.run(&["--input", "x=1", "--output", "no/out.json"]).fails_with(&["there is no folder no"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::with_identity("FLOAT");
    let mut command = folder.command(&["run", "graph.pbtxt", "--input", "x=1"]);
    let outcome = Outcome::from(command.stdout(Stdio::from(writer)).output().unwrap());
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""));
}

#[test]
fn bad_models_are_named() {
    let folder = Folder::new();
    let run = |model| folder.tfuse(&["run", model, "--input", SEVEN]);
    run("missing").fails_with(&["missing"]);
    folder.write("model.h5", b"\x89HDF\r\n\x1a\n");
    run("model.h5").fails_with(&["model.h5", "Keras", ".export("]);
    folder.tfuse(&["opt", "model.h5"]).fails_with(&["model.h5", "Keras", ".export("]);
    for file in DIGITS_FILES {
        copy_digits(&folder, "cut");
        let name = format!("cut/{file}");
        let bytes = std::fs::read(folder.path(&name)).unwrap();
        folder.write(&name, &bytes[..bytes.len() / 8]);
        run("cut").fails_with(&[file.rsplit('/').next().unwrap()]);
    }
}

#[test]
fn bad_choices_list_the_good_ones() {
    let run = |options: &[&str]| Folder::new().tfuse(&[&["run", DIGITS], options].concat());
    run(&["--signature", "predict", "--input", SEVEN]).fails_with(&["predict", "serving_default"]);
    run(&["--tags", "train,gpu", "--input", SEVEN]).fails_with(&["train", "serve"]);
    run(&[]).fails_with(&["missing input 'image'", "--input NAME=VALUE"]);
    run(&["--input", r#"{"instances": [1]}"#]).fails_with(&["no input 'instances'", "a request for the server"]);
    run(&["--input", "img=[1]"]).fails_with(&["no input 'img'", "'image'"]);
    run(&["--input", r#"{"img": [1]}"#]).fails_with(&["no input 'img'", "'image'"]);
    run(&["--input", "image=[[1, 2]]"]).fails_with(&["[1, 2]", "[?, 8, 8, 1]"]);
    run(&["--input", "image=gone.npy"]).fails_with(&["input 'image'", "gone.npy"]);
    run(&["--input", SEVEN, "--input", SEVEN]).fails_with(&["'image' is given twice"]);
    negated_sum().run(&["--input", "[1]"]).fails_with(&["NAME=VALUE", "'a:0', 'b:0'"]);
    assert_eq!(run(&["--threads", "0"]).status, Some(2));
}

#[test]
fn a_file_of_the_wrong_kind_is_sent_where_it_belongs() {
    let folder = Folder::new();
    for (name, advice) in [("rows.CSV", "`tfuse score`"), ("cat.jpg", "numpy.save")] {
        folder.write(name, "x");
        folder.tfuse(&["run", DIGITS, "--input", name]).fails_with(&[name, advice]);
    }
    let score = |name: &str| folder.tfuse(&["score", DIGITS, name, "-o", "out.csv"]);
    for (name, advice) in [("a.xlsx", "as CSV"), ("a.json", "jsonl"), ("a.npz", "tfuse run"), ("a.png", "--read-files")]
    {
        folder.write(name, "x");
        score(name).fails_with(&[name, advice]);
    }
    score(DIGITS).fails_with(&["it is a model"]);
    score("-").fails_with(&["/dev/stdin"]);
}

#[test]
fn an_object_file_is_not_taken_for_a_new_folder() {
    let folder = Folder::new();
    folder.tfuse(&["compile", DIGITS, "-o", "digits.o"]).fails_with(&["digits.o", "a folder", "--name"]);
    assert!(!folder.path("digits.o").exists());
}

#[test]
fn an_index_out_of_range_names_the_node() {
    let gather = "node { name: 'lookup' op: 'Gather' input: 'table' input: 'ids' \
                  attr { key: 'Tparams' value { type: DT_FLOAT } } attr { key: 'Tindices' value { type: DT_INT32 } } }";
    let table = placeholder("table", "FLOAT", Some(&[2]));
    let folder = Folder::with_graph(&[table, placeholder("ids", "INT32", Some(&[-1])), gather.to_owned()]);
    assert_eq!(folder.run(&["--input", "table=[5, 6]", "--input", "ids=[1]"]).value(), "[6.0]");
    folder.run(&["--input", "table=[5, 6]", "--input", "ids=[1, 77]"]).fails_with(&["lookup", "77"]);
}
