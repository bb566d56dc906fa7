//! A program of its own, so that no other verb has to load the MCP SDK.

fn main() -> std::process::ExitCode {
    skilljail_mcp::main()
}
