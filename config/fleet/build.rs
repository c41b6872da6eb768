//! Lists the files of the page, so that the binary holds them.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=web");
    let mut entries = Vec::new();
    for entry in fs::read_dir("web")? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            let name = entry.file_name();
            entries.push(format!(
                "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/web/\", {name:?})))"
            ));
        }
    }
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo runs this"));
    fs::write(out.join("web.rs"), format!("&[{}]", entries.join(",")))
}
