//! Claude Code's `stream-json` output.

use std::collections::{BTreeMap, HashMap};

use agentloop_protocol::{EntryKind, Error, Millis, Quota, SessionEnd, SessionOutcome, text};
use serde::Deserialize;
use tempfile::TempDir;

use super::{LOG_IN, NAME};
use crate::reach::broken_sandbox;
use crate::stream::{NO_CREDIT, NO_MODEL, Raw, Tally, Text, blocked, event, read, reported, sum};
use crate::{Output, Reader};

/// Claude would retry a rejected key for three minutes. The first retries are its chance to refresh a token.
const AUTH_PATIENCE: u64 = 3;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    r#type: Text,
    subtype: Text,
    #[serde(borrow)]
    message: Raw<'a>,
    error: Raw<'a>,
    api_error: Raw<'a>,
    attempt: Raw<'a>,
    rate_limit_info: Raw<'a>,
    is_error: Option<bool>,
    terminal_reason: Text,
    api_error_status: Raw<'a>,
    result: Raw<'a>,
    errors: Raw<'a>,
    total_cost_usd: Option<f64>,
    usage: Raw<'a>,
    #[serde(rename = "modelUsage")]
    model_usage: Raw<'a>,
    permission_denials: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    id: Text,
    #[serde(borrow)]
    content: Vec<Block<'a>>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    r#type: Text,
    text: Text,
    id: Text,
    name: Text,
    #[serde(borrow)]
    input: Raw<'a>,
    tool_use_id: Text,
    content: Text,
    is_error: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    command: Text,
    file_path: Text,
}

#[derive(Default, Deserialize)]
struct Usage {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
}

impl Usage {
    fn total(&self) -> Option<u64> {
        sum([self.input_tokens, self.output_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens])
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Window {
    status: Text,
    utilization: Option<f64>,
    /// In seconds.
    resets_at: Option<f64>,
    is_using_overage: Option<bool>,
    unified_windows: Option<BTreeMap<String, Window>>,
}

impl Window {
    fn reset(&self) -> Option<Millis> {
        self.resets_at.map(|seconds| (seconds * 1000.0) as Millis)
    }
}

#[derive(Default)]
pub struct Stream {
    tally: Tally,
    allow_overage: bool,
    /// Commands that await their result, by the id of the call.
    commands: HashMap<String, String>,
    message_id: String,
    /// The class of the API error that ended the turn, and its finer class.
    error: String,
    api_error: String,
    retried: bool,
    refused: bool,
    /// Set while a window is used up, to its reset if that is known.
    rejected: Option<Option<Millis>>,
    /// Why the session should end although Claude would go on.
    abandon: Option<SessionEnd>,
    /// The sandbox's folder, which must last as long as the session.
    _scratch: Option<TempDir>,
}

impl Stream {
    pub fn new(allow_overage: bool, scratch: Option<TempDir>) -> Self {
        Self { tally: Tally::new(NAME), allow_overage, _scratch: scratch, ..Self::default() }
    }

    fn assistant(&mut self, event: &Event, out: &mut Output) {
        let message: Message = read(event.message);
        self.error = read::<Text>(event.error).0;
        self.api_error = read::<Text>(event.api_error).0;
        if !self.error.is_empty() {
            return message.content.into_iter().for_each(|block| out.add(EntryKind::Notice, block.text.0));
        }
        self.retried = false;
        // Each block of a message repeats its usage. This count stands only if no result comes.
        if *message.id != self.message_id {
            self.tally.outcome.tokens = sum([self.tally.outcome.tokens, read::<Usage>(message.usage).total()]);
            self.message_id = message.id.0;
        }
        for block in message.content {
            match (&*block.r#type, &*block.name) {
                ("text", _) => self.tally.say(block.text.0, out),
                ("tool_use", "Bash") => {
                    let command = read::<Input>(block.input).command.0;
                    self.commands.insert(block.id.0, text::head(&command, 1000).into());
                    out.add(EntryKind::Command, command);
                }
                ("tool_use", "Edit" | "Write") => out.add(EntryKind::Edit, read::<Input>(block.input).file_path.0),
                ("tool_use", name) => {
                    let input = block.input.map_or("", |input| input.get());
                    out.add(EntryKind::Tool, format!("{name} {}", text::head(input, 1000)));
                }
                _ => {}
            }
        }
    }

    fn tool_results(&mut self, event: &Event, out: &mut Output) {
        let blocks = read::<Message>(event.message).content.into_iter();
        for block in blocks.filter(|block| &*block.r#type == "tool_result") {
            if let Some(command) = self.commands.remove(&*block.tool_use_id) {
                let output = block.content.strip_prefix("Exit code 1\n").unwrap_or(&block.content);
                self.tally.ran(&command, block.is_error == Some(true), output);
            }
            out.add(EntryKind::Output, block.content.0);
        }
    }

    fn system(&mut self, event: &Event, out: &mut Output) {
        match &*event.subtype {
            "api_retry" => {
                let (attempt, error): (u64, Text) = (read(event.attempt), read(event.error));
                out.add(EntryKind::Notice, format!("Retry {attempt} of a request to the model: {}.", &*error));
                self.retried = true;
                if &*error == "authentication_failed" && attempt >= AUTH_PATIENCE {
                    self.abandon = Some(blocked(NAME, "its login or key was rejected (401)", LOG_IN));
                }
            }
            "permission_denied" => {
                self.tally.outcome.denials = self.tally.outcome.denials.saturating_add(1);
                out.add(EntryKind::Notice, format!("Denied: {}", text::line(&read::<Text>(event.message), 300)));
            }
            "compact_boundary" => out.add(EntryKind::Notice, "The context was compacted."),
            "model_refusal_no_fallback" => self.refused = true,
            _ => {}
        }
    }

    fn limits(&mut self, info: &Window) {
        let windows = || info.unified_windows.iter().flat_map(BTreeMap::values).chain([info]);
        let overage = info.is_using_overage == Some(true);
        let used_up = windows().filter(|window| &*window.status == "rejected");
        self.rejected = (&*info.status == "rejected" && !overage).then(|| used_up.filter_map(Window::reset).max());

        let measured = windows().filter_map(|window| {
            Some(Quota { used_percent: Some(window.utilization? * 100.0), resets_at: window.reset(), overage: false })
        });
        let resets_at = info.reset().or_else(|| windows().filter_map(Window::reset).min());
        let paid = overage.then_some(Quota { used_percent: None, resets_at, overage });
        let quota: Vec<Quota> = measured.chain(paid).collect();
        if !quota.is_empty() {
            self.tally.outcome.quota = quota;
        }
        if overage && !self.allow_overage {
            self.abandon = Some(SessionEnd::Blocked(Error::unavailable(
                "The Claude subscription is used up, and further requests are paid overage.",
                "Resume the run after the limit resets, or set `billing.allowOverage` in config.json.",
            )));
        }
    }

    fn result(&mut self, event: &Event, out: &mut Output) {
        let outcome = &mut self.tally.outcome;
        outcome.cost_usd = event.total_cost_usd.filter(|usd| *usd >= 0.0).or(outcome.cost_usd);
        let by_model: BTreeMap<String, Usage> = read(event.model_usage);
        let tokens = sum(by_model.values().map(Usage::total)).or(read::<Usage>(event.usage).total());
        outcome.tokens = tokens.or(outcome.tokens);
        outcome.denials = outcome.denials.max(read::<Vec<Raw>>(event.permission_denials).len() as u32);

        let result = read::<Text>(event.result).0;
        // A failed request also has the subtype "success".
        if event.is_error != Some(true) && !event.subtype.starts_with("error") {
            if result != outcome.message {
                self.tally.say(result, out);
            }
            self.tally.end = Some(SessionEnd::Finished);
            return;
        }
        let errors: Vec<Text> = read(event.errors);
        let message = errors.first().map_or(result.as_str(), |error| error);
        errors.iter().for_each(|error| out.add(EntryKind::Notice, &**error));
        self.tally.end = Some(self.abandon.take().unwrap_or_else(|| self.failure(event, message)));
    }

    fn failure(&self, event: &Event, message: &str) -> SessionEnd {
        let status: u16 = read(event.api_error_status);
        let cut_short = || SessionEnd::CutShort(reported(NAME, message));
        match (&*event.subtype, &*event.terminal_reason, self.error.as_str(), status) {
            ("error_max_budget_usd", ..) => SessionEnd::OverBudget,
            ("error_max_turns", ..) => cut_short(),
            ("error_during_execution", ..) if message.starts_with("Sandbox required") => {
                SessionEnd::Blocked(broken_sandbox(NAME, &text::line(message, 300)))
            }
            (_, "aborted_tools" | "aborted_streaming", ..) => SessionEnd::Transient(format!("{NAME} was interrupted.")),
            (_, "prompt_too_long" | "blocking_limit" | "rapid_refill_breaker", ..) => cut_short(),
            (_, _, "authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error", _)
            | (.., 401 | 403) => blocked(NAME, message, LOG_IN),
            (_, _, "account_on_hold" | "verification_required", _) => {
                blocked(NAME, message, "Run `claude` and follow its steps for the account, then resume the run.")
            }
            (_, _, "billing_error", _) => blocked(NAME, message, NO_CREDIT),
            (_, _, "model_not_found", _) | (.., 404) => blocked(NAME, message, NO_MODEL),
            // Claude retries a passing rate limit, and gives up at once on one that will last.
            (_, _, "rate_limit", _) | (.., 429)
                if self.rejected.is_some() || self.api_error == "usage_limit_reached" || !self.retried =>
            {
                SessionEnd::Limited { resets_at: self.rejected.flatten() }
            }
            (_, _, "max_output_tokens", _) => cut_short(),
            _ if self.refused => cut_short(),
            _ => SessionEnd::Transient(reported(NAME, message)),
        }
    }
}

impl Reader for Stream {
    fn line(&mut self, line: &[u8], out: &mut Output) {
        let Some(event) = event::<Event>(line, out) else { return };
        match &*event.r#type {
            "assistant" => self.assistant(&event, out),
            "user" => self.tool_results(&event, out),
            "system" => self.system(&event, out),
            "rate_limit_event" => self.limits(&read(event.rate_limit_info)),
            "result" => self.result(&event, out),
            _ => {}
        }
    }

    fn finished(&self) -> bool {
        self.abandon.is_some() || self.tally.finished()
    }

    fn tokens(&self) -> Option<u64> {
        self.tally.outcome.tokens
    }

    fn retrying(&self) -> bool {
        self.retried
    }

    fn finish(mut self: Box<Self>, exit: Option<i32>, stderr_tail: &str) -> SessionOutcome {
        let limited = self.rejected.map(|resets_at| SessionEnd::Limited { resets_at });
        self.tally.end = self.tally.end.take().or(self.abandon).or(limited);
        self.tally.finish(exit, stderr_tail)
    }
}
