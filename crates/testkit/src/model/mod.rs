//! A scripted model on loopback, which speaks enough of three vendors' APIs for their real CLIs to work against it.
//!
//! The script is a function of the conversation so far, so one server can play any number of sessions at once.

mod anthropic;
mod gemini;
mod responses;

use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::oneshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    Responses,
    Gemini,
}

/// One request for the agent's next move.
#[derive(Clone, Debug)]
pub struct Turn {
    pub api: Api,
    /// All that was said in the user's name.
    pub prompt: String,
    /// What each tool call so far answered.
    pub results: Vec<String>,
    /// The tools on offer.
    pub tools: Vec<String>,
    pub model: String,
    /// The key or token that the request carried.
    pub credential: String,
    pub body: Value,
}

/// The agent's next move. Each is put into the tool that the asking CLI has for it.
#[derive(Clone, Debug)]
pub enum Reply {
    /// The final message.
    Say(String),
    Run(String),
    /// A file's path and its content, through the CLI's file tool.
    Write(String, String),
    /// A tool of the CLI's own, by its name.
    Tool(String, Value),
    /// An MCP server's name, its tool and the arguments.
    Mcp(String, String, Value),
    /// A subscription's limit, with its reset in Unix seconds.
    UsageLimit(i64),
    Unauthorized,
}

struct Shared {
    script: Box<dyn Fn(&Turn) -> Reply + Send + Sync>,
    turns: Mutex<Vec<Turn>>,
}

/// Serves until it is dropped.
pub struct Model {
    pub url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Model {
    /// It runs on a thread of its own, so a test may block.
    pub fn start(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free port");
        listener.set_nonblocking(true).expect("a socket");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let shared = Arc::new(Shared { script: Box::new(script), turns: Mutex::default() });
        let app = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
                tokio::select! {
                    _ = axum::serve(listener, app).into_future() => {}
                    _ = stopped => {}
                }
            });
        });
        Self { url, shared, _stop: stop }
    }

    /// Every turn that the script has been asked about, oldest first.
    pub fn turns(&self) -> Vec<Turn> {
        self.shared.turns.lock().expect("the turns").clone()
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    type Dialect = (Api, fn(&mut Turn), fn(&Turn, Reply) -> Response);
    let (api, read, write): Dialect = match uri.path().rsplit(['/', ':']).next() {
        // This makes Codex give up its WebSocket at once.
        _ if method != Method::POST && headers.contains_key("upgrade") => {
            return StatusCode::UPGRADE_REQUIRED.into_response();
        }
        Some("messages") => (Api::Anthropic, anthropic::read, anthropic::write),
        Some("responses") => (Api::Responses, responses::read, responses::write),
        Some("streamGenerateContent") => (Api::Gemini, gemini::read, gemini::write),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let credential = ["x-api-key", "x-goog-api-key", "authorization"].iter().find_map(|name| headers.get(*name));
    let credential = credential.and_then(|value| value.to_str().ok()).unwrap_or_default();
    let in_path = uri.path().rsplit(['/', ':']).nth(1);
    let mut turn = Turn {
        api,
        prompt: String::new(),
        results: Vec::new(),
        tools: Vec::new(),
        model: body["model"].as_str().or(in_path).unwrap_or_default().into(),
        credential: credential.trim_start_matches("Bearer ").into(),
        body,
    };
    read(&mut turn);
    // A request with no tools asks for something on the side, such as a title.
    if turn.tools.is_empty() {
        return write(&turn, Reply::Say("A session".into()));
    }
    shared.turns.lock().expect("the turns").push(turn.clone());
    write(&turn, (shared.script)(&turn))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string, or the text of a list of blocks.
fn text(content: &Value) -> String {
    let blocks = list(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).map(|text| format!("{text}\n")).collect()
}

fn names(tools: &Value) -> impl Iterator<Item = String> {
    list(tools).filter_map(|tool| tool["name"].as_str().or(tool["type"].as_str())).map(String::from)
}

fn events(events: &[Value]) -> Response {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    ([("content-type", "text/event-stream")], events.iter().map(frame).collect::<String>()).into_response()
}

fn error(status: StatusCode, error: Value) -> Response {
    (status, axum::Json(serde_json::json!({ "type": "error", "error": error }))).into_response()
}
