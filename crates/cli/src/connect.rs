//! `agentloop connect`, `open` and `mcp`: the ways in for chats, browsers and desktop clients.

use std::io::IsTerminal;

use agentloop_host::machine;
use agentloop_protocol::*;
use console::style;

use crate::api::Api;
use crate::args::word;
use crate::home::{self, Home};
use crate::out::{field, note, safe, say, verbatim};
use crate::{config, show};

pub const ROUTE: &str = "/api/connector";
const TEST_ROUTE: &str = "/api/connector/test";

#[derive(clap::Args)]
pub struct Args {
    /// The tunnel to start [default: the configured one, or the first that is installed]
    #[arg(long, group = "mode", value_parser = word::<TunnelProvider>(&["cloudflared", "ngrok", "tailscale"]))]
    tunnel: Option<TunnelProvider>,
    /// Only clients on this machine: start no tunnel
    #[arg(long, group = "mode")]
    local: bool,
    /// End the tunnel
    #[arg(long, group = "mode")]
    stop: bool,
    /// Print the key and the pairing code even to a pipe or a file
    #[arg(long)]
    reveal: bool,
}

#[derive(clap::Args)]
pub struct OpenArgs {
    /// The start of a run's id, or . for this folder's latest [default: the front page]
    run: Option<String>,
    /// Print the link, which holds the dashboard's token, instead of opening it
    #[arg(long)]
    print: bool,
}

pub async fn change(api: &Api, action: ConnectorAction) -> Result<ConnectorView> {
    api.post(ROUTE, &ChangeConnector { action, ..Default::default() }).await
}

/// The connector, after a fresh test of its tunnel.
pub async fn tested(api: &Api) -> Result<ConnectorView> {
    api.post(TEST_ROUTE, &()).await
}

pub fn claude_line(url: &str, key: &str) -> String {
    format!("claude mcp add --scope user --transport http agentloop {url} --header \"Authorization: Bearer {key}\"")
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let api = Api::connect(home).await?;
    if args.stop {
        change(&api, ConnectorAction::StopTunnel).await?;
        say!("The tunnel is off.");
        return Ok(());
    }
    let reveal = args.reveal || std::io::stdout().is_terminal();
    let mut view = change(&api, ConnectorAction::Reveal).await?;
    let key = view.key.take().filter(|_| reveal).unwrap_or_else(|| "KEY".to_owned());
    local_steps(home, &view, &key)?;
    if !reveal {
        note!("Secrets are left out, since this is not a terminal; --reveal prints them.");
    }
    if config::load(home).is_ok_and(|config| config.project_roots.is_empty()) {
        say!("\nChat can reach no project yet. Name the folder that holds yours: agentloop serve ~/code");
    }
    if args.local {
        return Ok(());
    }

    say!("\n{}", style("From claude.ai or ChatGPT").bold());
    view = tested(&api).await?;
    let unproven = matches!(view.tunnel, TunnelStatus::Starting | TunnelStatus::Down);
    if view.public_url.is_none() || unproven || args.tunnel.is_some() {
        note!("  Starting a tunnel to the MCP port, and testing it. This can take a minute.");
        let start = ChangeConnector { action: ConnectorAction::StartTunnel, provider: args.tunnel, client: None };
        view = api.post(ROUTE, &start).await?;
    }
    let Some(url) = view.public_url.clone().filter(|_| view.tunnel != TunnelStatus::Down) else {
        let cause = view.problem.unwrap_or_else(|| "The tunnel has not come up.".to_owned());
        let remedy = "The daemon keeps trying: run `agentloop connect` again to see, or with --stop to end it.";
        return Err(Error::unavailable(cause, remedy));
    };
    if view.oauth && reveal {
        view = change(&api, ConnectorAction::Pair).await?;
    }
    hosted_steps(&view, &url, &key);
    Ok(())
}

fn local_steps(home: &Home, view: &ConnectorView, key: &str) -> Result<()> {
    let mut server = serde_json::json!({ "command": home::this_program()?.to_string_lossy(), "args": ["mcp"] });
    if home.env.contains_key(home::VARIABLE) {
        server["env"] = serde_json::json!({ home::VARIABLE: home.dir.to_string_lossy() });
    }
    say!("{}", style("On this machine").bold());
    verbatim("Claude Code", &claude_line(&view.local_url, key));
    verbatim("Codex", &format!("codex mcp add agentloop --url \"{}?key={key}\"", view.local_url));
    field("Desktop apps", "under \"mcpServers\" in the app's config:");
    verbatim("", &format!("\"agentloop\": {server}"));
    Ok(())
}

fn hosted_steps(view: &ConnectorView, url: &str, key: &str) {
    let (url, sign_in) = match view.oauth {
        true => (url.to_owned(), "OAuth"),
        false => (format!("{url}?key={key}"), "no sign-in"),
    };
    field("URL", &url);
    if let (Some(code), Some(until)) = (&view.pairing_code, view.pairing_expires_at) {
        field("Pairing code", &format!("{code}  (for one sign-in, until {})", show::time(until)));
    }
    field("Claude", "Settings > Connectors > Add custom connector; paste the URL");
    field("ChatGPT", &format!("on the web, Plugins > Add custom MCP server; paste the URL and choose {sign_in}"));
    say!();
    if view.oauth {
        say!("A page then asks for the pairing code. `agentloop connect` gives a fresh one.");
    } else {
        say!("The URL holds the key: whoever has it can run agents here. `agentloop token rotate` replaces it.");
    }
    say!("Then ask the chat: \"Which projects does agentloop see?\"");
    if view.lasting == Some(false) {
        let warning = "This URL will not last: it changes whenever the tunnel restarts, and the connector with it.";
        say!("\n{}", style(warning).yellow());
        say!("For daily use, `agentloop connect --tunnel tailscale`, or one of these as `tunnel` in config.json:");
        say!(r#"  {{"provider": "ngrok", "hostname": "YOURS.ngrok-free.app"}}"#);
        say!(r#"  {{"provider": "cloudflared", "hostname": "YOUR.DOMAIN", "tokenFile": "/path/to/token"}}"#);
    }
    view.problem.iter().for_each(|problem| say!("\n{}", style(safe(problem)).yellow()));
}

pub async fn open(home: &Home, args: OpenArgs) -> Result<()> {
    let api = Api::connect(home).await?;
    let run = match &args.run {
        Some(id) => Some(api.run(Some(id)).await?.id),
        None => None,
    };
    let link = api.link(run.as_deref());
    let terminal = std::io::stdout().is_terminal();
    if args.print || terminal {
        say!("{link}");
    }
    if !args.print
        && let Err(error) = machine::open_browser(&link, &home.env)
    {
        if !terminal {
            return Err(Error { remedy: "`agentloop open --print` prints the link.".to_owned(), ..error });
        }
        note!("{error}");
    }
    Ok(())
}

pub async fn stdio(home: &Home) -> Result<()> {
    if std::io::stdin().is_terminal() {
        note!("Waiting for an MCP client on standard input. `agentloop connect --local` shows how to add one.");
    }
    agentloop_bridge::stdio(async || Ok((Api::connect(home).await?.ports.mcp_port, home.token("mcp")?))).await
}
