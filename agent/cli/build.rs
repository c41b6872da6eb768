//! Lists the families, and tells the linker which functions belong together.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let directory = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    list_families(&directory)?;
    gather_hot_functions(&directory)
}

/// `Cargo.toml` is the only place that names them.
fn list_families(directory: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let mut rows = String::new();
    for line in fs::read_to_string("Cargo.toml")?.lines().filter(|line| line.contains("\"../processors/")) {
        let Some((feature, _)) = line.split_once(" = ") else { continue };
        let library = feature.replace('-', "_");
        let is_on = env::var_os(format!("CARGO_FEATURE_{}", library.to_uppercase())).is_some();
        let components = if is_on { format!("Some(::{library}::COMPONENTS)") } else { "None".to_owned() };
        rows += &format!("Family {{ feature: {feature:?}, components: {components} }},\n");
    }
    fs::write(directory.join("families.rs"), format!("&[{rows}]"))
}

/// Linux brings code into memory 64 KiB at a time, and what a usual flow runs is a fifth of the binary, scattered
/// over all of it. Side by side it takes a third of the memory. `tests/order-functions` writes the list.
fn gather_hot_functions(directory: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and lld read such a script; a linker that the user chose may not.
    let has_own_linker =
        !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("fuse-ld");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || has_own_linker {
        return Ok(());
    }
    let names = fs::read_to_string("hot-functions.txt")?;
    let sections: String = names.lines().map(|name| format!(".text.{name}* .text.unlikely.{name}*\n")).collect();
    let script = directory.join("hot-functions.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{ *(\n{sections}) }} }} INSERT BEFORE .text;\n"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
