//! The hook for the file tools, and for every tool that no other hook takes.

fn main() -> std::process::ExitCode {
    skilljail_hooks::claude_code::main()
}
