#[cfg(panic = "abort")]
compile_error!("weir restarts a processor that panics, which needs `panic = \"unwind\"`");

fn main() -> std::process::ExitCode {
    weir::main()
}
