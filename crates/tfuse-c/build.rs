//! Link options that let the library stand in for TensorFlow's.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// The symbol versions of `libtensorflow.so.2` and `libtensorflow_cc.so.2`. Unless a library defines the one that a
/// program was linked to, the loader prints a warning.
const VERSIONS: &str = "VERS_1.0 {};\ntensorflow {};\n";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    // The worker threads outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let (script, probe) = (folder.join("versions"), folder.join("probe.rs"));
    fs::write(&script, VERSIONS)?;
    fs::write(&probe, "#[no_mangle] extern \"C\" fn probe() {}")?;
    let option = format!("-Wl,--version-script={}", script.display());

    // LLD takes a second version script beside rustc's own. GNU's linker does not.
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["--crate-type=cdylib", "--target", &env::var("TARGET")?, &format!("-Clink-arg={option}")]);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.arg("--out-dir").arg(&folder).arg(probe).output()?.status.success() {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
    Ok(())
}
