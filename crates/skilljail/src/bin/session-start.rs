//! The hook for the start of a session, a turn or a subagent, and for configuration changes.

fn main() -> std::process::ExitCode {
    skilljail_hooks::claude_code::main()
}
