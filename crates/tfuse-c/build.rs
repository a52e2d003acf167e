//! Link options that let the library stand in for TensorFlow's, and keep it small.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// The symbol versions of `libtensorflow.so.2` and `libtensorflow_cc.so.2`. Unless a library defines the one that a
/// program was linked to, the loader prints a warning.
const VERSIONS: &str = "VERS_1.0 {};\ntensorflow {};\n";

/// The first that loads packed relocations, which save 1.2 MB.
const PACKING_GLIBC: (u32, u32) = (2, 36);

fn glibc_version() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    // The worker threads outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    if env::var("HOST")? == env::var("TARGET")? && glibc_version().is_some_and(|version| version >= PACKING_GLIBC) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,pack-relative-relocs");
    }

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let (script, probe) = (folder.join("versions"), folder.join("probe.rs"));
    fs::write(&script, VERSIONS)?;
    fs::write(&probe, "#[no_mangle] extern \"C\" fn probe() {}")?;

    // LLD takes a second version script beside rustc's own, and merges identical functions. GNU's linker does neither.
    let option = format!("-Wl,--icf=all,--version-script={}", script.display());
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["--crate-type=cdylib", "--target", &env::var("TARGET")?, &format!("-Clink-arg={option}")]);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.arg("--out-dir").arg(&folder).arg(probe).output()?.status.success() {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
    Ok(())
}
