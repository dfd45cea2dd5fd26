//! The tunnel programs: how each is found and started, and how it tells its public address.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_protocol::TunnelProvider::{Cloudflared, Ngrok, Tailscale};
use agentloop_protocol::{Doing, Env, Error, Result, Spawn, TunnelConfig, TunnelProvider};
use agentloop_runner::Runner;
use serde_json::Value;
use tokio::io::AsyncReadExt;

use super::output::Output;
use crate::client::loopback_http;
use crate::origin;

/// What a tunnel program may see of the daemon's environment, by prefix. Engines' keys are none of its business.
const PASSED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "TMP",
    "TEMP",
    "XDG_",
    "SSL_CERT_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NGROK_",
    "TS_",
    "TUNNEL_TRANSPORT_",
    "TUNNEL_EDGE_",
    "SYSTEM",
    "PROGRAM",
    "APPDATA",
    "LOCALAPPDATA",
    "COMSPEC",
];
/// cloudflared announces readiness only to those who ask.
const ASK_AGAIN: Duration = Duration::from_millis(200);
const RESTART: &str = "If it is installed, run `agentloop serve --restart` from a shell that finds it.";

/// Refuses settings with which no tunnel could start, and gives the origin that they name.
pub fn check_tunnel(config: &TunnelConfig) -> Result<Option<String>> {
    let origin = config.hostname.as_deref().map(|name| origin::parse("`tunnel.hostname`", name)).transpose()?;
    if config.provider == Cloudflared && origin.is_some() != config.token_file.is_some() {
        let cause = "A named Cloudflare tunnel needs both `tunnel.hostname` and `tunnel.tokenFile`.";
        return Err(Error::invalid(cause, "Set both in config.json, or neither for a quick tunnel."));
    }
    Ok(origin)
}

/// The program at `path`, or else on the `PATH` of `env`.
pub fn tunnel_program(kind: TunnelProvider, path: Option<&Path>, env: &Env) -> Result<PathBuf> {
    let name = path.map_or_else(|| kind.to_string().into(), Path::to_owned);
    let search = env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    which::which_in(&name, search.map(|(_, folders)| folders), "").map_err(|_| {
        let remedy = format!("Install it, or set `tunnel.path` in config.json. {RESTART}");
        Error::unavailable(format!("The tunnel program {kind} was not found."), remedy)
    })
}

pub struct Provider {
    pub kind: TunnelProvider,
    /// From the configured hostname.
    pub origin: Option<String>,
    path: Option<PathBuf>,
    token_file: Option<PathBuf>,
    runner: Runner,
}

impl Provider {
    pub fn new(kind: TunnelProvider, runner: &Runner) -> Result<Self> {
        let config = runner.config().tunnel.as_ref().filter(|config| config.provider == kind);
        let origin = config.map(check_tunnel).transpose()?.flatten();
        let token_file = config.and_then(|config| config.token_file.clone());
        Ok(Self {
            kind,
            origin,
            token_file,
            path: config.and_then(|config| config.path.clone()),
            runner: runner.clone(),
        })
    }

    /// The wanted one, the configured one, or the first that is installed.
    pub fn choose(wanted: Option<TunnelProvider>, runner: &Runner) -> Result<Self> {
        let installed = |kind| Self::new(kind, runner).and_then(|provider| provider.program().map(|_| provider));
        if let Some(kind) = wanted.or(runner.config().tunnel.as_ref().map(|config| config.provider)) {
            return installed(kind);
        }
        [Cloudflared, Ngrok, Tailscale].into_iter().find_map(|kind| installed(kind).ok()).ok_or_else(|| {
            let remedy = format!(
                "Install cloudflared, ngrok or tailscale; or run your own proxy and set `mcpBridge.publicUrl`. {RESTART}"
            );
            Error::unavailable("No tunnel program is on the daemon's PATH.", remedy)
        })
    }

    pub fn is_lasting(&self) -> bool {
        self.kind == Tailscale || self.origin.is_some()
    }

    /// What to start for `port`, and the port on which cloudflared will answer questions about itself.
    pub fn command(&self, port: u16) -> Result<(Spawn, u16)> {
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let metrics = free.doing("find a free port")?.port();
        let words = match (self.kind, &self.token_file) {
            (Cloudflared, Some(_)) => format!("tunnel --no-autoupdate --metrics 127.0.0.1:{metrics} run --token-file"),
            // An empty --config keeps out the user's own ingress rules, which would win over --url and open other ports.
            (Cloudflared, None) => {
                format!("tunnel --config= --no-autoupdate --metrics 127.0.0.1:{metrics} --url http://127.0.0.1:{port}")
            }
            // ngrok's inspector would keep every request, with its token, on an open local port.
            (Ngrok, _) => format!("http 127.0.0.1:{port} --log stdout --log-format json --inspect=false"),
            (Tailscale, _) => format!("funnel {port}"),
        };
        let mut spawn = self.spawn(&words)?;
        match (self.kind, &self.token_file, &self.origin) {
            (Cloudflared, Some(file), _) => spawn.args.push(file.to_string_lossy().into()),
            (Ngrok, _, Some(origin)) => spawn.args.extend(["--url".into(), origin.clone()]),
            _ => {}
        }
        Ok((spawn, metrics))
    }

    /// Waits until the program that we started knows its address.
    pub async fn address(&self, metrics: u16, output: &Output) -> Result<String> {
        let told = match self.kind {
            Cloudflared => loop {
                match self.ask_cloudflared(&loopback_http()?, metrics).await {
                    Some(hostname) => break hostname,
                    None => tokio::time::sleep(ASK_AGAIN).await,
                }
            },
            Ngrok => output.announced_url().await,
            Tailscale => self.ask_tailscale().await?,
        };
        origin::parse(&format!("What {} reported", self.kind), &told)
    }

    async fn ask_cloudflared(&self, http: &reqwest::Client, metrics: u16) -> Option<String> {
        let get = async |path| http.get(format!("http://127.0.0.1:{metrics}/{path}")).send().await?.error_for_status();
        get("ready").await.ok()?;
        if self.origin.is_some() {
            return self.origin.clone();
        }
        let quick: Value = get("quicktunnel").await.ok()?.json().await.ok()?;
        quick["hostname"].as_str().filter(|hostname| !hostname.is_empty()).map(Into::into)
    }

    async fn ask_tailscale(&self) -> Result<String> {
        let mut child = self.runner.keep(self.spawn("status --json")?).await?;
        let mut json = Vec::new();
        if let Some(mut stdout) = child.stdout.take() {
            stdout.read_to_end(&mut json).await.doing("read `tailscale status`")?;
        }
        child.wait().await?;
        let status: Value = serde_json::from_slice(&json).unwrap_or_default();
        let name = status["Self"]["DNSName"].as_str().unwrap_or_default().trim_end_matches('.');
        if name.is_empty() {
            return Err(Error::unavailable(
                "Tailscale has no name for this machine.",
                "Run `tailscale up`, with MagicDNS on.",
            ));
        }
        Ok(name.into())
    }

    fn program(&self) -> Result<PathBuf> {
        tunnel_program(self.kind, self.path.as_deref(), self.runner.env())
    }

    fn spawn(&self, words: &str) -> Result<Spawn> {
        let program = self.program()?;
        let mut env = self.runner.env().clone();
        env.retain(|name, _| PASSED.iter().any(|prefix| name.to_ascii_uppercase().starts_with(prefix)));
        let dir = program.parent().unwrap_or(&program).to_owned();
        Ok(Spawn { program, args: words.split(' ').map(Into::into).collect(), env, dir })
    }
}
