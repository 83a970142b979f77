fn main() -> std::process::ExitCode {
    hpcdiag::run()
}
