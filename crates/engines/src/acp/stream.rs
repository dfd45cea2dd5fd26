//! The client's side of one ACP conversation: initialize, a new session, its model, one prompt.

use std::collections::HashMap;

use agentloop_protocol::{EntryKind, Error, SessionEnd, SessionOutcome, text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::stream::{NO_MODEL, Raw, Tally, Text, blocked, event, read, reported, sum, trouble};
use crate::{Output, Reader};

const VERSION: u64 = 1;
const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

/// The request that awaits its answer. Its number is its id.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Initialize = 1,
    NewSession,
    SetModel,
    Prompt,
}

pub struct Session {
    pub engine: String,
    pub log_in: &'static str,
    pub dir: String,
    pub prompt: String,
    pub model: Option<String>,
    pub read_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    #[serde(borrow)]
    id: Raw<'a>,
    method: Text,
    params: Raw<'a>,
    result: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    #[serde(borrow)]
    update: Update<'a>,
    tool_call: Update<'a>,
    options: Vec<Choice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Update<'a> {
    session_update: Text,
    tool_call_id: Text,
    kind: Text,
    status: Text,
    title: Text,
    #[serde(borrow)]
    content: Raw<'a>,
    locations: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Choice {
    option_id: Text,
    kind: Text,
}

/// A content block, a tool's wrapper around one, or a location.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    text: Text,
    path: Text,
    content: Option<Box<Part>>,
}

/// A tool call, whose updates carry only what changed.
#[derive(Default)]
struct Call {
    kind: String,
    title: String,
    paths: Vec<String>,
    shown: bool,
}

pub struct Stream {
    session: Session,
    tally: Tally,
    step: Step,
    session_id: Value,
    /// The chunks of the message that is being written.
    draft: String,
    calls: HashMap<String, Call>,
}

fn send(message: Value, to: &mut Vec<u8>) {
    to.extend(message.to_string().bytes().chain([b'\n']));
}

impl Stream {
    /// The reader, and the first request.
    pub fn open(session: Session) -> (Self, Vec<u8>) {
        let tally = Tally::new(&session.engine);
        let (draft, calls) = Default::default();
        let mut stream = Self { session, tally, step: Step::Initialize, session_id: Value::Null, draft, calls };
        let client = json!({ "name": "agentloop", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": client });
        let mut out = Output::default();
        stream.request(Step::Initialize, "initialize", params, &mut out);
        (stream, out.reply)
    }

    fn request(&mut self, step: Step, method: &str, params: Value, out: &mut Output) {
        self.step = step;
        send(json!({ "jsonrpc": "2.0", "id": step as u8, "method": method, "params": params }), &mut out.reply);
    }

    fn answered(&mut self, result: Value, out: &mut Output) {
        let engine = &self.session.engine;
        if self.step == Step::NewSession {
            self.session_id = result["sessionId"].clone();
        }
        let id = &self.session_id;
        match (self.step, &self.session.model) {
            (Step::Initialize, _) if result["protocolVersion"] != VERSION => {
                let cause = format!("{engine} does not speak version {VERSION} of the Agent Client Protocol.");
                self.tally.end = Some(SessionEnd::Blocked(Error::unavailable(cause, "Update it and agentloop.")));
            }
            (Step::Initialize, _) => {
                let params = json!({ "cwd": self.session.dir, "mcpServers": [] });
                self.request(Step::NewSession, "session/new", params, out);
            }
            (Step::NewSession, Some(model)) => {
                let mut options = result["configOptions"].as_array().into_iter().flatten();
                let (method, params) = match options.find(|option| option["category"] == "model") {
                    Some(option) => (
                        "session/set_config_option",
                        json!({ "sessionId": id, "configId": option["id"], "value": model }),
                    ),
                    None => ("session/set_model", json!({ "sessionId": id, "modelId": model })),
                };
                self.request(Step::SetModel, method, params, out);
            }
            (Step::NewSession | Step::SetModel, _) => {
                let prompt = std::mem::take(&mut self.session.prompt);
                let params = json!({ "sessionId": id, "prompt": [{ "type": "text", "text": prompt }] });
                self.request(Step::Prompt, "session/prompt", params, out);
            }
            (Step::Prompt, _) => {
                let count = |name: &str| result["usage"][name].as_u64();
                self.tally.outcome.tokens = count("totalTokens").or(sum(["inputTokens", "outputTokens"].map(count)));
                self.tally.end = Some(match result["stopReason"].as_str().unwrap_or_default() {
                    "end_turn" => SessionEnd::Finished,
                    reason @ ("max_tokens" | "max_turn_requests" | "refusal") => {
                        SessionEnd::CutShort(reported(engine, reason))
                    }
                    reason => SessionEnd::Transient(reported(engine, reason)),
                });
            }
        }
    }

    fn failed(&mut self, error: &Value, out: &mut Output) {
        let Session { engine, log_in, .. } = &self.session;
        // Gemini passes the API's whole answer on as its message.
        let inner: Value =
            error["message"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let details = [
            inner["error"].get("message").unwrap_or(&error["message"]),
            &error["data"]["details"],
            &error["data"]["errorName"],
        ];
        let message = details.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": ");
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        out.add(EntryKind::Notice, &message);
        self.tally.end = Some(match error["code"].as_i64() {
            _ if self.step == Step::SetModel => blocked(engine, &message, NO_MODEL),
            Some(AUTH_REQUIRED | 401 | 403) => blocked(engine, &message, log_in),
            Some(404) => blocked(engine, &message, NO_MODEL),
            Some(429) => SessionEnd::Limited { resets_at: None },
            _ => trouble(engine, &message, log_in),
        });
    }

    fn flush(&mut self, out: &mut Output) {
        self.tally.say(std::mem::take(&mut self.draft), out);
    }

    fn tool(&mut self, update: Update, out: &mut Output) {
        self.flush(out);
        let mut call = self.calls.remove(&*update.tool_call_id).unwrap_or_default();
        for (known, new) in [(&mut call.kind, update.kind.0), (&mut call.title, update.title.0)] {
            if !new.is_empty() {
                *known = new;
            }
        }
        if update.locations.is_some() {
            call.paths = read::<Vec<Part>>(update.locations).into_iter().map(|place| place.path.0).collect();
        }
        // A pending call may not have its arguments yet.
        if !call.shown && !matches!(&*update.status, "" | "pending") {
            call.shown = true;
            match call.kind.as_str() {
                "execute" => out.add(EntryKind::Command, &call.title),
                "edit" | "delete" | "move" if !call.paths.is_empty() => {
                    call.paths.iter().for_each(|path| out.add(EntryKind::Edit, path));
                }
                _ => out.add(EntryKind::Tool, &call.title),
            }
        }
        if matches!(&*update.status, "completed" | "failed") {
            let blocks = read::<Vec<Part>>(update.content).into_iter().filter_map(|part| part.content);
            blocks.for_each(|block| out.add(EntryKind::Output, block.text.0));
        } else {
            self.calls.insert(update.tool_call_id.0, call);
        }
    }

    /// The sandbox is the limit, so all is allowed but an edit by a session that only reads. "Always" is the last
    /// choice, since an agent may store it.
    fn permit(&mut self, params: Params, out: &mut Output) -> Value {
        let call = params.tool_call;
        let refuse = self.session.read_only && matches!(&*call.kind, "edit" | "delete" | "move");
        if refuse {
            self.tally.outcome.denials = self.tally.outcome.denials.saturating_add(1);
            out.add(EntryKind::Notice, format!("Denied: {}", text::line(&call.title, 300)));
        } else {
            self.tool(Update { status: Text("in_progress".into()), ..call }, out);
        }
        let kinds = if refuse { ["reject_once", "reject_always"] } else { ["allow_once", "allow_always"] };
        match kinds.iter().find_map(|kind| params.options.iter().find(|choice| &*choice.kind == *kind)) {
            Some(choice) => json!({ "outcome": "selected", "optionId": &*choice.option_id }),
            None => json!({ "outcome": "cancelled" }),
        }
    }
}

impl Reader for Stream {
    fn line(&mut self, line: &[u8], out: &mut Output) {
        let Some(message) = event::<Message>(line, out).filter(|_| self.tally.end.is_none()) else { return };
        let id: Value = read(message.id);
        match &*message.method {
            "" if id == self.step as u8 => {
                self.flush(out);
                match message.error {
                    Some(_) => self.failed(&read(message.error), out),
                    None => self.answered(read(message.result), out),
                }
            }
            "" => {}
            "session/update" => {
                let update = read::<Params>(message.params).update;
                match &*update.session_update {
                    "agent_message_chunk" if self.step == Step::Prompt => {
                        self.draft += &read::<Part>(update.content).text
                    }
                    "tool_call" | "tool_call_update" => self.tool(update, out),
                    _ => {}
                }
            }
            _ if id.is_null() => {}
            "session/request_permission" => {
                let outcome = self.permit(read(message.params), out);
                send(json!({ "jsonrpc": "2.0", "id": id, "result": { "outcome": outcome } }), &mut out.reply);
            }
            _ => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
                send(json!({ "jsonrpc": "2.0", "id": id, "error": error }), &mut out.reply);
            }
        }
    }

    fn finished(&self) -> bool {
        self.tally.finished()
    }

    fn finish(mut self: Box<Self>, exit: Option<i32>, stderr_tail: &str) -> SessionOutcome {
        self.flush(&mut Output::default());
        self.tally.finish(exit, stderr_tail)
    }
}
