//! A program of its own, so that no launch has to load the parsers and their tables.

fn main() -> std::process::ExitCode {
    skilljail_infer::drafter::main()
}
