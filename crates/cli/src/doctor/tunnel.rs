//! Whether hosted chats can reach this machine.

use agentloop_bridge::tunnel_program;
use agentloop_protocol::{Config, ConnectorView, Env, TunnelConfig, TunnelStatus};

use super::finding::Finding;

fn none() -> Finding {
    Finding::note(
        "tunnel",
        "none, so claude.ai and ChatGPT cannot reach this machine",
        "`agentloop connect` starts one.",
    )
}

/// With no daemon to ask.
pub fn planned(config: &Config, env: &Env) -> Finding {
    match (&config.tunnel, &config.mcp_bridge.public_url) {
        (Some(tunnel), _) => configured(tunnel, env),
        (None, Some(url)) => Finding::ok("tunnel", format!("your own, at {url} (not tested)")),
        (None, None) => none(),
    }
}

fn configured(tunnel: &TunnelConfig, env: &Env) -> Finding {
    if let Err(error) = tunnel_program(tunnel.provider, tunnel.path.as_deref(), env) {
        return Finding::note("tunnel", error.cause, error.remedy);
    }
    if let Some(file) = tunnel.token_file.as_ref().filter(|file| !file.is_file()) {
        let remedy = "Save the tunnel's token there, or correct `tunnel.tokenFile` in config.json.";
        return Finding::note("tunnel", format!("{} is not a file", file.display()), remedy);
    }
    let detail = format!("{} is configured, and down while the daemon is", tunnel.provider);
    Finding::note("tunnel", detail, "`agentloop connect` starts and tests it.")
}

pub fn live(view: ConnectorView) -> Finding {
    match (view.tunnel, view.public_url) {
        (TunnelStatus::Down, _) => Finding::note(
            "tunnel",
            view.problem.unwrap_or_else(|| "down".to_owned()),
            "`agentloop connect` restarts it.",
        ),
        (TunnelStatus::Starting, _) => Finding::note("tunnel", "starting", "`agentloop connect` waits for it."),
        (TunnelStatus::Up, Some(url)) => Finding::ok("tunnel", format!("up, at {url}")),
        (TunnelStatus::Off, Some(url)) => Finding::ok("tunnel", format!("your own, at {url} (not tested)")),
        (_, None) => none(),
    }
}
