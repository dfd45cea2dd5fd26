//! The MCP server: rmcp's handler, stateless and answering in JSON.

use std::sync::{Arc, OnceLock};

use agentloop_protocol::Launched;
use agentloop_runner::Runner;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, GetPromptRequestParams, GetPromptResponse,
    GetTaskParams, GetTaskResult, Implementation, ListPromptsResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig, Tool,
    UpdateTaskParams, object,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use crate::prompts;
use crate::tasks::Tasks;
use crate::tools::catalog::{self, Verb};
use crate::tools::{Tools, mend};
use crate::widget::{self, Widget};

pub type Service = StreamableHttpService<Arc<Server>, NeverSessionManager>;
type Context = RequestContext<RoleServer>;
type Listing = Option<PaginatedRequestParams>;
type Reply<T> = Result<T, ErrorData>;

pub struct Server {
    tools: Tools,
    widget: Widget,
    catalog: OnceLock<Vec<Tool>>,
}

pub fn service(runner: Runner, widget_html: &'static str) -> Service {
    let server = Server { tools: Tools::new(runner), widget: Widget::new(widget_html), catalog: OnceLock::new() };
    let server = Arc::new(server);
    // A tunnel's Host is not known in advance. The endpoint has checked the token and the Origin instead.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

impl Server {
    fn catalog(&self) -> &[Tool] {
        self.catalog.get_or_init(|| catalog::tools(&self.widget.uri))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities =
            ServerCapabilities::builder().enable_tools().enable_prompts().enable_resources().enable_tasks().build();
        let apps = object(json!({ "mimeTypes": [widget::MIME_TYPE] }));
        capabilities.extensions.get_or_insert_default().insert("io.modelcontextprotocol/ui".into(), apps);
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("agentloop", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("../text/instructions.md").trim())
    }

    async fn list_tools(&self, _: Listing, _: Context) -> Reply<ListToolsResult> {
        Ok(ListToolsResult::with_all_items(self.catalog().to_vec()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Reply<CallToolResponse> {
        let Some(verb) = Verb::named(&request.name) else {
            let message = format!("There is no such tool. The tools are: {}.", catalog::names());
            return Err(ErrorData::invalid_params(message, None));
        };
        let mut arguments = request.arguments.unwrap_or_default();
        if !arguments.is_empty()
            && let Some(tool) = self.catalog().iter().find(|tool| tool.name == request.name)
        {
            mend(&tool.input_schema, &mut arguments);
        }
        let arguments = Value::Object(arguments);
        let result = match verb {
            Verb::Launch(kind) if context.client_capabilities().is_some_and(|client| client.supports_tasks()) => {
                match self.tools.launch(kind, arguments).await {
                    Ok(Launched::Run(run)) if run.status.is_live() => {
                        return Ok(CallToolResponse::Task(Tasks(&self.tools).created(&run)));
                    }
                    other => other.map(|launched| self.tools.launched(&launched)),
                }
            }
            _ => self.tools.call(verb, arguments, &context.ct).await,
        };
        Ok(CallToolResponse::Complete(result.unwrap_or_else(|error| self.tools.refusal(&error))))
    }

    async fn list_prompts(&self, _: Listing, _: Context) -> Reply<ListPromptsResult> {
        Ok(ListPromptsResult::with_all_items(prompts::list()))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Reply<GetPromptResponse> {
        prompts::get(&request).map(GetPromptResponse::Complete)
    }

    async fn list_resources(&self, _: Listing, _: Context) -> Reply<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(vec![self.widget.resource()]))
    }

    async fn read_resource(&self, request: ReadResourceRequestParams, _: Context) -> Reply<ReadResourceResponse> {
        self.widget.read(request.uri).map(ReadResourceResponse::Complete)
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Reply<GetTaskResult> {
        let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
        let elicits = elicitation.is_some_and(|elicitation| elicitation.supports_form());
        Tasks(&self.tools).get(request.task_id, elicits).await.map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Reply<()> {
        Tasks(&self.tools).update(request).await
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Reply<()> {
        Tasks(&self.tools).cancel(request.task_id).await
    }
}
