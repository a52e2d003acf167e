//! The cases in `tests/cases`. `UPDATE_EXPECT=1 cargo test -p tfuse-opt` refreshes what they expect.
//!
//! A case is `// test: PASS, PASS`, with `, special` for special floats as inputs, then a function, and then the
//! generated part: `// fired:` with the rules that fired, and the result.

use crate::compare::{Inputs, checked_passes};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use tfuse_ir::{Effect, HostOp, parse};
use tfuse_tensor::{Budget, Result, Tensor};

const CASE: &str = "// test: ";
const FIRED: &str = "// fired:";

/// Hands on its inputs, and claims to touch state.
#[derive(Debug, Serialize, Deserialize)]
enum Touch {
    Reads,
    Writes,
}

#[typetag::serde]
impl HostOp for Touch {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        Ok(inputs)
    }

    fn effect(&self) -> Effect {
        match self {
            Self::Reads => Effect::Reads,
            Self::Writes => Effect::Writes,
        }
    }
}

/// Runs a case, and returns it with a fresh generated part.
fn run_case(case: &str, fired: &mut BTreeSet<&str>) -> String {
    let written = case.split(FIRED).next().unwrap().trim_end();
    let (directive, text) = written.split_once('\n').unwrap();
    let (directive, inputs) =
        directive.strip_suffix(", special").map_or((directive, Inputs::Ordinary), |passes| (passes, Inputs::Special));
    let function = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let optimized = checked_passes(&function, &directive.split(", ").collect_vec(), inputs);
    let own = optimized.fired();
    fired.extend(&own);
    let names = if own.is_empty() { "none".into() } else { own.iter().join(", ") };
    let result = format!("{:#}", optimized.function).lines().map(|line| format!("// {line}\n")).join("");
    format!("{CASE}{written}\n{FIRED} {names}\n{result}")
}

#[test]
fn cases_give_what_they_expect_and_fire_every_rule() {
    let mut fired = BTreeSet::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let refreshed = text.split(CASE).skip(1).map(|case| run_case(case, &mut fired)).join("\n");
        expect_test::expect_file![path].assert_eq(&refreshed);
    }
    let idle = tfuse_opt::rules().into_keys().filter(|rule| !fired.contains(rule)).collect_vec();
    assert!(idle.is_empty(), "no case fires {idle:?}");
}
