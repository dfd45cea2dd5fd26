//! `agentloop service`.

use agentloop_host::service::{self, Service};
use agentloop_protocol::Result;
use serde_json::json;

use crate::api::Api;
use crate::home::{Home, this_program};
use crate::out::{self, safe, say};
use crate::{config, serve};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Install and start a service for this user, with this shell's PATH
    Install,
    /// Stop and remove it
    Remove,
    /// Say whether it is installed and running
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(home: &Home, action: Action) -> Result<()> {
    let report = match action {
        Action::Install => install(home).await?,
        Action::Remove => remove(home).await?,
        Action::Status { json: false } => service::status(&home.env)?,
        Action::Status { json: true } => {
            return out::json(&match service::standing(&home.env)? {
                Some((file, state)) => json!({ "installed": true, "file": file.to_string_lossy(), "state": state }),
                None => json!({ "installed": false }),
            });
        }
    };
    say!("{}", safe(&report));
    Ok(())
}

async fn install(home: &Home) -> Result<String> {
    config::load(home)?;
    // The service's daemon could not start beside this one. Live runs resume in whichever comes next.
    let was_running = serve::stop(home).await?;
    let installed = service::install(&this_program()?, &home.dir, &home.env);
    if installed.is_err() && was_running {
        Api::connect(home).await?;
    }
    installed
}

async fn remove(home: &Home) -> Result<String> {
    let ours = Service::of(&home.dir, &home.env).is_some();
    let report = service::remove(&home.env)?;
    // The manager cannot end a daemon that it did not start.
    if ours {
        serve::stop(home).await?;
    }
    Ok(report)
}
