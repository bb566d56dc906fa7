//! The hook for the end of a tool call, or of a batch of them.

fn main() -> std::process::ExitCode {
    skilljail_hooks::claude_code::main()
}
