//! The MCP server that offers file tools from inside a jail.

fn main() -> std::process::ExitCode {
    skilljail_mcp::main()
}
