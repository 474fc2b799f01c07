//! The `isoprof` command.

fn main() -> std::process::ExitCode {
    isoprof::cli::run()
}
