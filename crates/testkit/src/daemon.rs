//! The built binary, serving from a sealed folder on free ports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use agentloop_protocol::{Ports, RunDetail, RunView, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Mcp, Repo, eventually, executable, http};

/// Its folder holds `home/` (agentloop's), `user/` (`HOME`), `code/` (the one root), `bin/` (first on `PATH`) and `log/`.
///
/// By default the sandbox is off, and the only engine is the scripted `claude`. Dropping it ends the daemon.
pub struct Daemon {
    pub dir: PathBuf,
    pub home: PathBuf,
    pub root: PathBuf,
    /// Written at each start.
    pub config: Value,
    /// The daemon's whole environment.
    pub env: BTreeMap<String, String>,
    pub ports: Ports,
    pub mcp: Mcp,
    binary: PathBuf,
    process: Option<Child>,
    _folder: TempDir,
}

impl Daemon {
    /// Not started yet. In an integration test, `binary` is `env!("CARGO_BIN_EXE_agentloop")`.
    pub fn new(binary: impl AsRef<Path>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path().canonicalize().unwrap();
        ["home", "user", "code", "log", "tmp"].iter().for_each(|name| std::fs::create_dir(dir.join(name)).unwrap());
        executable(&dir.join("bin/claude"), include_str!("engine.sh"));
        let shown = |name: &str| dir.join(name).to_string_lossy().into_owned();
        let env = [
            ("AGENTLOOP_HOME", shown("home")),
            ("HOME", shown("user")),
            ("TMPDIR", shown("tmp")),
            ("PATH", format!("{}:{}", shown("bin"), std::env::var("PATH").unwrap())),
            ("TZ", "UTC".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        // Named paths keep the machine's own agents out of it.
        let absent = shown("bin/absent");
        let engines = json!({"claude": shown("bin/claude"), "codex": absent, "gemini": absent, "opencode": absent});
        let config = json!({
            "dashboardPort": 0, "mcpBridge": {"port": 0}, "sandbox": "off", "projectRoots": [shown("code")],
            "enginePaths": engines, "minFreeMb": 1,
        });
        let daemon = Self {
            home: dir.join("home"),
            root: dir.join("code"),
            config,
            env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            ports: Ports::default(),
            mcp: Mcp { url: String::new(), token: String::new(), http: http() },
            binary: binary.as_ref().into(),
            process: None,
            _folder: folder,
            dir,
        };
        daemon.script("");
        daemon
    }

    /// A repository under the root.
    pub fn project(&self, name: &str, files: &[(&str, &str)]) -> Repo {
        Repo::create(&self.root.join(name), files)
    }

    /// The binary, in the daemon's environment, with the config written.
    pub fn command(&self, arguments: &[&str]) -> Command {
        if self.process.is_none() {
            std::fs::write(self.home.join("config.json"), self.config.to_string()).unwrap();
        }
        let mut command = Command::new(&self.binary);
        command.args(arguments).env_clear().envs(&self.env).current_dir(&self.dir).stdin(Stdio::null());
        command
    }

    pub async fn start(&mut self) {
        assert!(self.try_start().await, "the daemon did not start:\n{}", self.log());
    }

    /// Says whether it came up before it exited.
    pub async fn try_start(&mut self) -> bool {
        let log = std::fs::File::options().create(true).append(true).open(self.dir.join("log/daemon")).unwrap();
        let process = self.command(&["serve"]).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let pid = self.process.insert(process).id();
        let ports = eventually("the daemon", async || {
            let ports = std::fs::read(self.home.join("state/daemon.json"))
                .ok()
                .and_then(|json| serde_json::from_slice(&json).ok());
            let ports = ports.filter(|ports: &Ports| ports.pid == pid);
            (ports.is_some() || !self.is_alive()).then_some(ports)
        });
        let Some(ports) = ports.await else { return false };
        self.mcp.url = format!("http://127.0.0.1:{}/mcp", ports.mcp_port);
        (self.mcp.token, self.ports) = (self.token("mcp"), ports);
        true
    }

    pub fn is_alive(&mut self) -> bool {
        self.process.take_if(|process| process.try_wait().unwrap().is_some());
        self.process.is_some()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// Ctrl-C.
    pub fn interrupt(&mut self) {
        let mut process = self.process.take().unwrap();
        Command::new("sh").args(["-c", &format!("kill -INT {}", process.id())]).status().unwrap();
        process.wait().unwrap();
    }

    /// `kill -9`, and a new start.
    pub async fn restart(&mut self) {
        self.kill();
        self.start().await;
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir.join("log/daemon")).unwrap_or_default()
    }

    /// `name` is "mcp" or "dashboard".
    pub fn token(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.join(format!("state/{name}-token"))).unwrap().trim().into()
    }

    /// A request to the local API: a POST if there is a body. `Err` holds a refusal's body.
    pub async fn api(&self, path: &str, body: Option<Value>) -> Result<Value, Value> {
        let url = format!("http://127.0.0.1:{}/api/{path}", self.ports.dashboard_port);
        let request = body.map_or_else(|| self.mcp.http.get(&url), |body| self.mcp.http.post(&url).json(&body));
        let response = request.bearer_auth(self.token("dashboard")).send().await.unwrap();
        let accepted = response.status().is_success();
        let body = response.json().await.unwrap();
        if accepted { Ok(body) } else { Err(body) }
    }

    /// Calls a launch tool, and gives the run's id.
    pub async fn launch(&self, tool: &str, arguments: Value) -> String {
        self.mcp.call(tool, arguments).await["id"].as_str().unwrap().into()
    }

    /// Calls a launch tool, and waits for the run's end.
    pub async fn run(&self, tool: &str, arguments: Value) -> RunView {
        self.ended(&self.launch(tool, arguments).await).await
    }

    pub async fn view(&self, id: &str) -> RunView {
        serde_json::from_value(self.api(&format!("run?id={id}"), None).await.unwrap()).unwrap()
    }

    pub async fn detail(&self, id: &str) -> RunDetail {
        serde_json::from_value(self.api(&format!("detail?id={id}"), None).await.unwrap()).unwrap()
    }

    /// Waits until the run is as `wanted` says. It is a failure if it pauses or ends otherwise.
    pub async fn until(&self, id: &str, wanted: impl Fn(&RunView) -> bool) -> RunView {
        let there = async || {
            let view = self.view(id).await;
            let stalled = view.status == Status::Paused || !view.status.is_live();
            assert!(wanted(&view) || !stalled, "{view:#?}\n{}", self.log());
            wanted(&view).then_some(view)
        };
        eventually(&format!("the run {id}"), there).await
    }

    pub async fn reaches(&self, id: &str, status: Status) -> RunView {
        self.until(id, |view| view.status == status).await
    }

    pub async fn ended(&self, id: &str) -> RunView {
        self.until(id, |view| !view.status.is_live()).await
    }

    pub async fn control(&self, id: &str, action: &str) -> Value {
        self.mcp.call("control_run", json!({"id": id, "action": action})).await
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}
