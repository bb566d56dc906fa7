//! The hook for the end of a turn, a subagent or a session.

fn main() -> std::process::ExitCode {
    skilljail_hooks::claude_code::main()
}
