use std::process::Command;

/// What a shell script prints, in an empty directory but for the file `in`.
pub fn shell(script: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in"), input).unwrap();
    let output = Command::new("sh").args(["-ec", script]).current_dir(&directory).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Content that is too large to be held in memory.
pub fn large() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..weir_api::LARGE_CONTENT + 70_001).map(|_| random.u8(b'a'..=b'd')).collect()
}
