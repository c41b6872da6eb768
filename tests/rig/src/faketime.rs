use std::path::Path;

/// The environment in which a program's wall clock is what `file` says, in libfaketime's notation. Its monotonic clock
/// is left be.
pub fn clock_from_file(file: &Path) -> Vec<(&'static str, String)> {
    // The dynamic linker expands $LIB.
    let library = ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1".to_owned());
    let switches = ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "FAKETIME_DISABLE_SHM", "NO_FAKE_STAT"];
    let settings = [library, ("FAKETIME_TIMESTAMP_FILE", file.display().to_string())];
    settings.into_iter().chain(switches.map(|name| (name, "1".to_owned()))).collect()
}
