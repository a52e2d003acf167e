use std::process::ExitCode;

fn main() -> ExitCode {
    tfuse_cli::main(std::env::args_os()).into()
}
