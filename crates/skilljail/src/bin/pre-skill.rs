//! The hook for calls and prompts that can load a skill, and for `/skilljail`.

fn main() -> std::process::ExitCode {
    skilljail_hooks::claude_code::main()
}
