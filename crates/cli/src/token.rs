//! `agentloop token`.

use agentloop_protocol::{ChangeConnector, ConnectorAction, ConnectorView, Result};
use console::style;

use crate::api::Api;
use crate::connect::{ROUTE, change};
use crate::home::Home;
use crate::out::{self, line, say};
use crate::{serve, show};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the clients that have signed in (the default)
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the MCP key
    Show,
    /// Sign a client out
    Revoke {
        /// Its id, from the list
        client: String,
    },
    /// Replace the MCP key; the old one stops working at once
    Rotate {
        /// Replace the dashboard's token instead
        #[arg(long)]
        dashboard: bool,
    },
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let api = Api::connect(home).await?;
    match args.action.unwrap_or(Action::List { json: args.json }) {
        Action::List { json } => {
            let clients = api.get::<ConnectorView>(ROUTE, &()).await?.clients;
            if json {
                return out::json(&clients);
            }
            if clients.is_empty() {
                say!("No client has signed in with OAuth.");
            }
            for client in &clients {
                let about = format!("{}, since {}", line(&client.redirect_host, 60), show::time(client.granted_at));
                say!("{}  {}  {}", style(line(&client.id, 80)).bold(), line(&client.name, 40), style(about).dim());
            }
            say!("Clients may also use the key: `agentloop token show` prints it, and `rotate` replaces it.");
        }
        Action::Show => say!("{}", change(&api, ConnectorAction::Reveal).await?.key.unwrap_or_default()),
        Action::Revoke { client } => {
            let revoke = ChangeConnector { action: ConnectorAction::Revoke, provider: None, client: Some(client) };
            api.post::<ConnectorView>(ROUTE, &revoke).await?;
            say!("Signed the client out.");
        }
        Action::Rotate { dashboard: true } => {
            api.post::<()>(serve::ROTATE_ROUTE, &()).await?;
            say!("Replaced the dashboard's token. `agentloop open` signs a browser in again.");
        }
        Action::Rotate { dashboard: false } => {
            change(&api, ConnectorAction::RotateKey).await?;
            say!("Replaced the MCP key. Clients that signed in with OAuth stay signed in.");
            say!("`agentloop connect --local` prints the lines for those that used the old key.");
        }
    }
    Ok(())
}
