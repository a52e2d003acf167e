//! Runs the real binary, as a user would.

mod bench;
mod find;
mod help;
mod json;
mod numpy;
mod ops;
mod opt;
mod profile;
mod run;
mod saved_model_cli;
mod show;
mod trace;

use std::path::PathBuf;
use std::process::{Command, Output};
use tempfile::TempDir;

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/model");
const SEVEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/seven.json");
const TEST_SET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/test_set.npz");

/// A working folder for the command.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `graph.pbtxt` in it.
    fn with_graph(nodes: &[String]) -> Self {
        let folder = Self::new();
        folder.write("graph.pbtxt", nodes.concat());
        folder
    }

    /// With a graph whose output `y` is its input `x`, of any shape.
    fn with_identity(dtype: &str) -> Self {
        Self::with_graph(&[placeholder("x", dtype, None), node("y", "Identity", dtype, &["x"])])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tfuse"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    fn tfuse(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs `graph.pbtxt`.
    fn run(&self, arguments: &[&str]) -> Outcome {
        self.tfuse(&[&["run", "graph.pbtxt"], arguments].concat())
    }
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Outcome {
    #[track_caller]
    fn text(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(self.text()).unwrap()
    }

    /// The only output, as it was printed.
    #[track_caller]
    fn value(&self) -> &str {
        let lines: Vec<_> = self.text().lines().collect();
        assert_eq!(lines.len(), 3, "{self:?}");
        lines[1].split_once(": ").unwrap().1
    }

    #[track_caller]
    fn fails_with(&self, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        assert_eq!(self.stderr.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{}", self.stderr);
        assert_mentions(&self.stderr, parts);
    }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

fn placeholder(name: &str, dtype: &str, shape: Option<&[i64]>) -> String {
    let dims = |shape: &[i64]| shape.iter().map(|size| format!("dim {{ size: {size} }} ")).collect::<String>();
    let shape = shape.map_or("unknown_rank: true".to_owned(), dims);
    format!(
        "node {{ name: '{name}' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_{dtype} }} }} \
         attr {{ key: 'shape' value {{ shape {{ {shape} }} }} }} }}\n"
    )
}

fn node(name: &str, op: &str, dtype: &str, inputs: &[&str]) -> String {
    let inputs: String = inputs.iter().map(|input| format!("input: '{input}' ")).collect();
    format!("node {{ name: '{name}' op: '{op}' {inputs} attr {{ key: 'T' value {{ type: DT_{dtype} }} }} }}\n")
}

/// `math/out = -(a + b)`, over vectors.
fn negated_sum() -> Folder {
    Folder::with_graph(&[
        placeholder("a", "FLOAT", Some(&[-1])),
        placeholder("b", "FLOAT", Some(&[-1])),
        node("sum", "AddV2", "FLOAT", &["a", "b"]),
        node("math/out", "Neg", "FLOAT", &["sum"]),
    ])
}
