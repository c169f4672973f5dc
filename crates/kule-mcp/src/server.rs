//! The tools, and MCP on the standard streams.

use std::io;
use std::path::{Path, PathBuf};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::hatch::{self, Request};
use crate::{database, web};

/// The first argument of a Kule that is to be this server.
pub const SERVE: &str = "__mcp";

const ASKED_OF_KULE: [(&str, Request, &str); 5] = [
    (
        "kule_build",
        Request::Build,
        "Builds the project with its own command. Gives the end of the output if that fails.",
    ),
    (
        "kule_test",
        Request::Test,
        "Runs the project's tests with its own command. Gives the end of the output if they fail.",
    ),
    (
        "kule_quality",
        Request::Quality,
        "Runs the project's lint and format checks and its measures, and checks the places and names of new files.",
    ),
    (
        "kule_verify",
        Request::Verify,
        "Runs all that decides whether the work is done. Call it before you finish.",
    ),
    (
        "kule_status",
        Request::Status,
        "Lists what has really changed, with the verdict on each change, and the connections that were refused, with why.",
    ),
];

struct Server {
    socket: PathBuf,
    rules: String,
}

/// Serves until the agent closes its input.
pub fn serve(socket: PathBuf) -> io::Result<()> {
    let rules = hatch::ask(&socket, Request::Hello).unwrap_or_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let running = Server { socket, rules }
            .serve(rmcp::transport::stdio())
            .await
            .map_err(io::Error::other)?;
        running.waiting().await.map(drop).map_err(io::Error::other)
    });
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("kule", env!("CARGO_PKG_VERSION")));
        if self.rules.is_empty() { config } else { config.with_instructions(&self.rules) }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let plain = ASKED_OF_KULE.map(|(name, _, about)| tool(name, about, json!({}), &[]));
        let database = tool(
            "kule_database",
            "Shows the schema of a SQLite file, or runs a read-only query on it.",
            json!({
                "path": {"type": "string", "description": "The file"},
                "query": {"type": "string", "description": "One SQL statement. Leave it out for the schema"},
            }),
            &["path"],
        );
        let web = tool(
            "kule_web",
            "Opens a page of a server that you have started, in headless Chromium. Gives a screenshot, the page's text, console errors and failed requests.",
            json!({
                "url": {"type": "string", "description": "Such as http://localhost:3000/login"},
                "width": {"type": "integer", "description": "Of the window. 1280 if left out"},
                "height": {"type": "integer", "description": "800 if left out"},
            }),
            &["url"],
        );
        Ok(ListToolsResult::with_all_items(plain.into_iter().chain([database, web]).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (socket, arguments) = (self.socket.clone(), request.arguments.unwrap_or_default());
        let outcome =
            tokio::task::spawn_blocking(move || call(&socket, &request.name, arguments.into()))
                .await;
        Ok(match outcome.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(content) => CallToolResult::success(content),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        }
        .into())
    }
}

fn call(socket: &Path, name: &str, arguments: Value) -> Result<Vec<ContentBlock>, String> {
    let text = match (name, ASKED_OF_KULE.iter().find(|(known, ..)| *known == name)) {
        (_, Some((_, request, _))) => hatch::ask(socket, *request)?,
        ("kule_database", _) => database::look(&read(arguments)?)?,
        ("kule_web", _) => {
            let web::Seen { text, jpeg } = web::look(&read(arguments)?)?;
            return Ok(vec![ContentBlock::text(text), ContentBlock::image(jpeg, "image/jpeg")]);
        }
        _ => return Err(format!("Kule has no tool {name}.")),
    };
    Ok(vec![ContentBlock::text(text)])
}

fn read<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    serde_json::from_value(arguments).map_err(|error| format!("The arguments are wrong: {error}"))
}

fn tool(name: &'static str, about: &'static str, properties: Value, required: &[&str]) -> Tool {
    let schema =
        [("type", "object".into()), ("properties", properties), ("required", required.into())];
    Tool::new(
        name,
        about,
        serde_json::Map::from_iter(schema.map(|(key, value)| (key.to_owned(), value))),
    )
}
