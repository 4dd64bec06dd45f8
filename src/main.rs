fn main() -> std::process::ExitCode {
    installgate::main()
}
