//! Lists the families, and has the linker lay the binary out so that little of it is in memory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let directory = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    list_families(&directory)?;
    pack_relocations();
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

/// Linux brings code into memory 64 KiB at a time, and what a usual flow runs is a small part of the binary, scattered
/// over all of it. Side by side it takes far less memory. `tests/order-functions` writes the list.
fn gather_hot_functions(directory: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    if !is_release_with_usual_linker() {
        return Ok(());
    }
    let names = fs::read_to_string("hot-functions.txt")?;
    let patterns = |has_hashes: bool| {
        let mut seen = HashSet::new();
        let mut group = |lines: &str| {
            let names =
                lines.lines().map(|line| if has_hashes { line } else { line.split(' ').next().unwrap_or(line) });
            let names = names.filter(|name| seen.insert(name.to_string())).map(|name| name.replace(' ', "*"));
            names.map(|name| format!(".text.{name}* .text.unlikely.{name}*\n")).collect::<String>()
        };
        let groups = names.split("\n\n").map(|lines| group(lines.trim())).filter(|group| !group.is_empty());
        groups.map(|group| format!("*({group})\n")).collect::<String>()
    };
    // A hash tells one instance of a generic function from hundreds, but changes with the compiler, the features and
    // the dependencies. What it no longer finds is then found by name.
    let groups = patterns(true) + &patterns(false);
    let script = directory.join("hot-functions.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{groups}}} }} INSERT BEFORE .text;\n"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}

/// The loader reads every relocation at start, and packed they take 20 KB rather than 700. It needs glibc 2.36, whose
/// version is known only when building for this machine.
fn pack_relocations() {
    let is_native = variable("HOST") == variable("TARGET") && variable("CARGO_CFG_TARGET_ENV") == "gnu";
    let minor = || {
        let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
        String::from_utf8(answer).ok()?.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()
    };
    if is_release_with_usual_linker() && is_native && minor() >= Some(36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// GNU ld and lld take our options; a linker that the user chose may not.
fn is_release_with_usual_linker() -> bool {
    let has_own_linker =
        !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("fuse-ld");
    variable("PROFILE") == "release" && variable("CARGO_CFG_TARGET_OS") == "linux" && !has_own_linker
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
