//! The `isoprof` command.

fn main() -> std::process::ExitCode {
    isoprof::fence::serve_if_worker();
    isoprof::cli::run()
}
