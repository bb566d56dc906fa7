//! The program that parses a skill's files in a jail.

fn main() -> std::process::ExitCode {
    skilljail_infer::drafter::main()
}
