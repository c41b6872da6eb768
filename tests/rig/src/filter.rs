use std::io::{Seek, Write};
use std::process::Command;

/// What a program prints when it is given `input`. It must succeed.
pub fn filtered(program: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::tempfile().expect("a temporary file can be made");
    file.write_all(input).and_then(|()| file.rewind()).expect("a temporary file can be written");
    let output = program.stdin(file).output().unwrap_or_else(|error| panic!("cannot run {program:?}: {error}"));
    assert!(output.status.success(), "{program:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
