//! The hook for shell commands.

fn main() -> std::process::ExitCode {
    skilljail_hooks::claude_code::main()
}
