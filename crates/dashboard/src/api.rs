//! The routes under `/api`. Each hands its request to the runner, which does all validation.

use agentloop_protocol::{
    Caller, ControlRun, Doing, Event, GetRun, GetStatus, Kind, LandRun, Launched, ListEvents, ListMessages, ListRuns,
    Message, Page, Prune, Pruned, ReadRun, ReadTranscript, RunBrief, RunDetail, RunView, SendMessage, TextPage,
    TranscriptPage,
};
use agentloop_runner::Runner;
use axum::extract::{Path, Query, State};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::Value;

use crate::reply::{Body, Failure, Reply};
use crate::{replay, stream};

pub fn routes(runner: Runner) -> Router {
    Router::new()
        .route("/api/state", get(state))
        .route("/api/status", get(status))
        .route("/api/dispatch", launch(Kind::Task))
        .route("/api/loop", launch(Kind::Plan))
        .route("/api/metric", launch(Kind::Metric))
        .route("/api/goal", launch(Kind::Goal))
        .route("/api/runs", get(runs))
        .route("/api/run", get(run))
        .route("/api/detail", get(detail))
        .route("/api/read", get(read))
        .route("/api/runs/{id}/transcript", get(transcript))
        .route("/api/holdout", get(holdout))
        .route("/api/control", post(control))
        .route("/api/land", post(land))
        .route("/api/messages", get(messages).post(send_message))
        .route("/api/events", get(events))
        .route("/api/prune", post(prune))
        .route("/api/export", get(export))
        .route("/api/stream", get(stream::changes))
        .with_state(runner)
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct OneRun {
    id: String,
}

fn launch(kind: Kind) -> MethodRouter<Runner> {
    post(async move |State(runner): State<Runner>, Body(arguments): Body<Value>| -> Reply<Launched> {
        Ok(Json(runner.launch(Caller::Local, kind, arguments).await?))
    })
}

async fn state(State(runner): State<Runner>) -> Reply<Value> {
    let mut view = serde_json::to_value(runner.state().await?).doing("write the state")?;
    runner.redact_json(&mut view);
    Ok(Json(view))
}

async fn status(State(runner): State<Runner>, Query(request): Query<GetStatus>) -> Result<Response, Failure> {
    Ok(Json(runner.status(request).await?).into_response())
}

async fn runs(State(runner): State<Runner>, Query(request): Query<ListRuns>) -> Reply<Page<RunBrief>> {
    Ok(Json(runner.runs(request)?))
}

async fn run(State(runner): State<Runner>, Query(request): Query<GetRun>) -> Reply<RunView> {
    Ok(Json(runner.get_run(request).await?))
}

async fn detail(State(runner): State<Runner>, Query(run): Query<OneRun>) -> Reply<RunDetail> {
    Ok(Json(runner.detail(&run.id)?))
}

async fn read(State(runner): State<Runner>, Query(request): Query<ReadRun>) -> Reply<TextPage> {
    Ok(Json(runner.read_run(Caller::Local, request).await?))
}

async fn transcript(
    State(runner): State<Runner>,
    Path(id): Path<String>,
    Query(request): Query<ReadTranscript>,
) -> Reply<TranscriptPage> {
    let mut page = runner.transcript(&id, request).await?;
    // Engines name files by their whole path in the worktree, which buries the part that matters.
    for entry in &mut page.entries {
        entry.text = runner.redact(&entry.text).into_owned();
    }
    Ok(Json(page))
}

async fn holdout(State(runner): State<Runner>, Query(run): Query<OneRun>) -> Reply<TextPage> {
    Ok(Json(runner.holdout_log(&run.id)?))
}

async fn control(State(runner): State<Runner>, Body(request): Body<ControlRun>) -> Reply<RunView> {
    Ok(Json(runner.control(request).await?))
}

async fn land(State(runner): State<Runner>, Body(request): Body<LandRun>) -> Reply<RunView> {
    Ok(Json(runner.land(request).await?))
}

async fn messages(State(runner): State<Runner>, Query(request): Query<ListMessages>) -> Reply<Page<Message>> {
    Ok(Json(runner.messages(request)?))
}

async fn send_message(State(runner): State<Runner>, Body(request): Body<SendMessage>) -> Reply<Message> {
    Ok(Json(runner.send_message(Caller::Local, request).await?))
}

async fn events(State(runner): State<Runner>, Query(request): Query<ListEvents>) -> Reply<Page<Event>> {
    Ok(Json(runner.events(request)?))
}

async fn prune(State(runner): State<Runner>, Body(request): Body<Prune>) -> Reply<Pruned> {
    Ok(Json(runner.prune(request).await?))
}

async fn export(State(runner): State<Runner>, Query(run): Query<OneRun>) -> Result<Html<String>, Failure> {
    Ok(Html(replay::export(&runner, &run.id).await?))
}
