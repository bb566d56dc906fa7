//! The MCP handler, which lists the tools and dispatches their calls.

use std::sync::Mutex;

use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::text::printable;

use crate::project::Project;
use crate::tools;

type ToolFn = Box<dyn Fn(&mut Project, JsonObject) -> Result<String> + Send + Sync>;

pub struct Server {
    project: Mutex<Project>,
    tools: [(Tool, ToolFn); 6],
}

fn tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    run: fn(&mut Project, A) -> Result<String>,
    description: &'static str,
) -> (Tool, ToolFn) {
    let schema = schemars::schema_for!(A).as_object().cloned().unwrap_or_default();
    let mut tool = Tool::new(name, description, schema);
    tool.annotations =
        Some(ToolAnnotations::new().read_only(name != "write_file").open_world(false));
    let call = move |project: &mut Project, arguments: JsonObject| {
        run(project, serde_json::from_value(arguments.into()).context("bad arguments")?)
    };
    (tool, Box::new(call))
}

impl Server {
    pub fn new(project: Project) -> Self {
        let tools = [
            tool("read_file", tools::read_file, "Read a UTF-8 text file of up to 10 MiB."),
            tool(
                "write_file",
                tools::write_file,
                "Create or replace a text file, and any missing folders above it.",
            ),
            tool(
                "list_directory",
                tools::list_directory,
                "List a folder. A folder's name ends in / and a symlink's in @.",
            ),
            tool(
                "search_files",
                tools::search_files,
                "Search the content of text files. Returns path:line: text.",
            ),
            tool(
                "get_file_info",
                tools::get_file_info,
                "Give a file's type, size, time of change and permissions.",
            ),
            tool(
                "directory_tree",
                tools::directory_tree,
                "List a folder and all below it, except inside .git and node_modules.",
            ),
        ];
        Self { project: Mutex::new(project), tools }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("skilljail", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools.iter().map(|(tool, _)| tool.clone()).collect(),
        ))
    }

    /// A refusal is returned as a tool result and not as a protocol error, so that the model reads
    /// it.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, call)) = self.tools.iter().find(|(tool, _)| tool.name == request.name) else {
            let problem = format!("no tool is called `{}`", printable(&request.name));
            return Err(ErrorData::invalid_params(problem, None));
        };
        let mut project = lock_ignoring_poison(&self.project);
        Ok(match call(&mut project, request.arguments.unwrap_or_default()) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }
        .into())
    }
}
