//! Link options of the command.

use std::env::var;
use std::process::Command;

/// Many crates hold the same instances of generic code. One copy of each keeps the command under 50 MB.
const FOLD_COPIES: &str = "-Wl,--icf=all";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // GNU ld refuses the option, and only a trial tells which linker the compiler calls.
    let folder = var("OUT_DIR")?;
    std::fs::write(format!("{folder}/trial.rs"), "fn main() {}")?;
    let mut trial = Command::new(var("RUSTC")?);
    trial.arg(format!("{folder}/trial.rs")).args(["--out-dir", &folder, "--target", &var("TARGET")?]);
    trial.args(var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    trial.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if trial.arg(format!("-Clink-arg={FOLD_COPIES}")).output()?.status.success() {
        println!("cargo::rustc-link-arg-bins={FOLD_COPIES}");
    }
    Ok(())
}
