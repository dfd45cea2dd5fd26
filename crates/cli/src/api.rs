//! The client of the daemon's local API.

use std::time::{Duration, Instant};

use agentloop_protocol::{Code, Doing, Error, GetRun, ListRuns, Page, Ports, Result, RunBrief, RunView, limits};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::out::note;
use crate::{config, flags, serve};

pub struct Api {
    pub home: Home,
    pub ports: Ports,
    token: String,
    http: reqwest::Client,
}

impl Api {
    pub fn running(home: &Home) -> Result<Option<Self>> {
        let Some(ports) = home.ports() else { return Ok(None) };
        let http = agentloop_runner::http_client().no_proxy().build().doing("make an HTTP client")?;
        Ok(Some(Self { home: home.clone(), ports, token: home.token("dashboard")?, http }))
    }

    /// Starts a daemon if none is up.
    pub async fn connect(home: &Home) -> Result<Self> {
        let Some(api) = Self::running(home)? else { return serve::background::start(home).await };
        if api.is_outdated().await? {
            note!("The daemon started with another config.json or version. `agentloop serve --restart` renews it.");
        }
        Ok(api)
    }

    /// Whether config.json or this program has changed since the daemon started.
    pub async fn is_outdated(&self) -> Result<bool> {
        let Ok(config) = config::load(&self.home) else { return Ok(true) };
        let request = self.request(Method::POST, serve::CURRENT_ROUTE).json(&serve::identity(&config));
        Ok(self.while_alive(answer(request)).await? == Ok(false))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.while_alive(answer(self.request(Method::GET, path).query(query))).await?
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.while_alive(answer(self.request(Method::POST, path).json(body))).await?
    }

    /// Asks the daemon to stop. It may close the connection before it has answered, so only silence is an error.
    pub async fn shut_down(&self) -> Result<()> {
        self.while_alive(send(self.request(Method::POST, serve::SHUTDOWN_ROUTE))).await.map(drop)
    }

    /// A successful answer whose body is still to be read.
    pub async fn open(&self, path: &str, query: &impl Serialize) -> Result<Response> {
        self.while_alive(send(self.request(Method::GET, path).query(query))).await?
    }

    /// The run that `id` begins, or else the latest of the project that holds the current folder.
    pub async fn run(&self, id: Option<&str>) -> Result<RunView> {
        let id = match id.filter(|id| *id != ".") {
            Some(id) => id.to_owned(),
            None => {
                let folder = self.home.path(".".as_ref())?.to_string_lossy().into_owned();
                let latest = ListRuns { folder: Some(folder), limit: Some(1), ..Default::default() };
                let remedy = "Name a run by the start of its id; `agentloop status` lists them.";
                let none = || Error::new(Code::NotFound, "This folder has had no run.", remedy);
                self.get::<Page<RunBrief>>("/api/runs", &latest).await?.rows.pop().ok_or_else(none)?.id
            }
        };
        self.get("/api/run", &GetRun { id, ..Default::default() }).await
    }

    /// The run once it ends or needs the user, or after the longest wait that the daemon allows.
    pub async fn wait(&self, id: &str) -> Result<RunView> {
        let request = GetRun { id: id.to_owned(), wait_seconds: Some(limits::WAIT_SECONDS.into()), cursor: None };
        self.get("/api/run", &request).await
    }

    /// A secret: it signs the browser in.
    pub fn link(&self, run: Option<&str>) -> String {
        link(&self.ports, run, &self.token)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("http://127.0.0.1:{}{path}", self.ports.dashboard_port);
        self.http.request(method, url).bearer_auth(&self.token)
    }

    async fn while_alive<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        agentloop_bridge::while_alive(self.ports.mcp_port, Some(self.ports.pid), work).await
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    #[derive(Deserialize)]
    struct Refusal {
        error: Error,
    }
    let response = request.send().await.map_err(lost)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    Err(response.json::<Refusal>().await.map_or_else(|_| foreign(status), |refusal| flags::in_error(refusal.error)))
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    serde_json::from_slice(&send(request).await?.bytes().await.map_err(lost)?).map_err(foreign)
}

pub fn link(ports: &Ports, run: Option<&str>, token: &str) -> String {
    let page = run.map(|id| format!("runs/{id}")).unwrap_or_default();
    format!("http://127.0.0.1:{}/{page}#token={token}", ports.dashboard_port)
}

pub fn lost<E>(_: E) -> Error {
    Error::unavailable("The connection to the daemon was lost.", "Try again: live runs resume when it next starts.")
}

fn foreign(problem: impl std::fmt::Display) -> Error {
    let remedy = "It may be of another version: run `agentloop serve --restart`.";
    Error::unavailable(format!("The daemon's answer was not understood ({problem})."), remedy)
}

/// Waits for another process to change a file, of which no portable notice can be had.
pub async fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let begun = Instant::now();
    while begun.elapsed() < Duration::from_secs(30) {
        if let Some(found) = look() {
            return Some(found);
        }
        tokio::time::sleep(Duration::from_millis(5) + begun.elapsed() / 10).await;
    }
    None
}
