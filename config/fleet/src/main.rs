fn main() -> std::process::ExitCode {
    weir_fleet::run()
}
