//! Lists the families of `Cargo.toml`, so that the manifest is the only place that names them.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let mut rows = String::new();
    for line in fs::read_to_string("Cargo.toml")?.lines().filter(|line| line.contains("\"../processors/")) {
        let Some((feature, _)) = line.split_once(" = ") else { continue };
        let library = feature.replace('-', "_");
        let is_on = env::var_os(format!("CARGO_FEATURE_{}", library.to_uppercase())).is_some();
        let components = if is_on { format!("Some(::{library}::COMPONENTS)") } else { "None".to_owned() };
        rows += &format!("Family {{ feature: {feature:?}, components: {components} }},\n");
    }
    let directory = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&directory).join("families.rs"), format!("&[{rows}]"))
}
