//! Telling the user that a run has ended or needs them. It happens on the side, and never holds up a run.

use std::sync::Arc;
use std::time::Duration;

use agentloop_protocol::{CheckCommand, CheckJob, Doing, Error, EventKind, Result, RunView, Site, WebhookFormat, text};
use serde_json::json;

use crate::runner::Shared;
use crate::{http_client, now};

/// Seconds before each try.
const TRIES: [u64; 6] = [0, 1, 5, 30, 120, 600];
const TIMEOUT: Duration = Duration::from_secs(20);

/// Any field but `run` and `status` may hold agents' text.
#[derive(Clone, serde::Serialize)]
struct Notice {
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    status: String,
    title: String,
    text: String,
}

/// The texts of those events that the user should hear of.
pub(crate) fn notices(events: &[(EventKind, String)]) -> Vec<String> {
    let matters = |kind| matches!(kind, EventKind::NeedsUser | EventKind::Ended);
    events.iter().filter(|(kind, _)| matters(*kind)).map(|(_, text)| text.clone()).collect()
}

pub(crate) fn send(shared: &Arc<Shared>, view: &RunView, event: &str) {
    let (run, status) = (Some(view.id.clone()), view.status.to_string());
    spread(shared, Notice { run, status, title: view.title.clone(), text: event.into() });
}

/// For a question of chat's that is about no run.
pub(crate) fn ask(shared: &Arc<Shared>, event: &str) {
    spread(shared, Notice { run: None, status: "question".into(), title: "A question".into(), text: event.into() });
}

fn spread(shared: &Arc<Shared>, notice: Notice) {
    let notify = &shared.config.notify;
    for by_webhook in
        [notify.webhook.as_ref().map(|_| true), notify.command.as_ref().map(|_| false)].into_iter().flatten()
    {
        let clean = |text: &str| text::head(&shared.redactor.apply(text), 1_000).replace('\0', "");
        let notice = Notice { title: clean(&notice.title), text: clean(&notice.text), ..notice.clone() };
        tokio::spawn(deliver(shared.clone(), notice, by_webhook));
    }
}

async fn deliver(shared: Arc<Shared>, notice: Notice, by_webhook: bool) {
    let mut failure = String::new();
    for seconds in TRIES {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        match if by_webhook { post(&shared, &notice).await } else { run(&shared, &notice).await } {
            Ok(()) => return,
            Err(error) => failure = error.cause,
        }
    }
    let warning = format!("A notification was given up after {} tries. {failure}", TRIES.len());
    let _ =
        shared.store.write(move |db| db.add_event(now(), notice.run.as_deref(), EventKind::Warning, &warning)).await;
    shared.changed(None);
}

async fn post(shared: &Shared, notice: &Notice) -> Result<()> {
    let (notify, action) = (&shared.config.notify, "call the webhook");
    let url = reqwest::Url::parse(notify.webhook.as_deref().unwrap_or_default()).doing(action)?;
    let host = url.host_str().unwrap_or_default().to_owned();
    // Most redirects would be followed with a GET, which drops the notice and looks delivered.
    let mut client = http_client().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    if ["localhost", "127.0.0.1", "[::1]"].contains(&host.as_str()) {
        client = client.no_proxy();
    }
    let request = client.build().doing(action)?.post(url);
    let run = notice.run.as_ref().map(|run| format!(" ({run})")).unwrap_or_default();
    let line = format!("{}{run}\n{}", notice.title, notice.text);
    let request = match notify.format.unwrap_or_else(|| format_of(&host)) {
        WebhookFormat::Ntfy => request.header("Title", format!("agentloop: {}", notice.status)).body(line),
        WebhookFormat::Slack => request.json(&json!({"text": for_slack(&line), "mrkdwn": false})),
        WebhookFormat::Discord => {
            request.json(&json!({"content": text::head(&line, 1_900), "allowed_mentions": {"parse": []}}))
        }
        WebhookFormat::Json => request.json(notice),
    };
    // The URL is a secret.
    let status = request.send().await.map_err(reqwest::Error::without_url).doing(action)?.status();
    if status.is_success() { Ok(()) } else { Err(Error::internal(action, format_args!("it answered {status}"))) }
}

fn format_of(host: &str) -> WebhookFormat {
    let under = |domain: &str| host == domain || host.ends_with(&format!(".{domain}"));
    if under("slack.com") {
        WebhookFormat::Slack
    } else if under("discord.com") || under("discordapp.com") {
        WebhookFormat::Discord
    } else if host.starts_with("ntfy.") {
        WebhookFormat::Ntfy
    } else {
        WebhookFormat::Json
    }
}

/// Slack's mentions and links are all in angle brackets.
fn for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The command is the user's own, so it is not confined. The notice reaches it in variables, never in its words.
async fn run(shared: &Shared, notice: &Notice) -> Result<()> {
    let (mut env, run) = (shared.env.clone(), notice.run.clone().unwrap_or_default());
    for (name, value) in [("RUN", &run), ("STATUS", &notice.status), ("TITLE", &notice.title), ("TEXT", &notice.text)] {
        env.insert(format!("AGENTLOOP_{name}"), value.clone());
    }
    let site = Site { dir: shared.home.root.clone(), temp: shared.home.temp.clone(), env, confinement: None };
    let command = CheckCommand::Shell(shared.config.notify.command.clone().unwrap_or_default());
    let job = CheckJob { site, command, timeout_ms: TIMEOUT.as_millis() as u64 };
    let result = shared.executor.check(&job, &shared.stopping).await?.result;
    if result.passed {
        Ok(())
    } else {
        Err(Error::internal("run the notify command", text::line(&result.output.unwrap_or_default(), 200)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_speaks_the_dialect_of_its_host() {
        let formats = ["hooks.slack.com", "discord.com", "ntfy.sh", "notslack.com"].map(format_of);
        assert_eq!(formats, [WebhookFormat::Slack, WebhookFormat::Discord, WebhookFormat::Ntfy, WebhookFormat::Json]);
    }
}
