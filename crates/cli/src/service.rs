//! `agentloop service`.

use agentloop_host::service;
use agentloop_protocol::Result;

use crate::api::Api;
use crate::home::{Home, this_program};
use crate::out::{safe, say};
use crate::{config, serve};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Install and start a service for this user, with this shell's PATH
    Install,
    /// Stop and remove it
    Remove,
    /// Say whether it is installed and running
    Status,
}

pub async fn run(home: &Home, action: Action) -> Result<()> {
    let report = match action {
        Action::Install => install(home).await?,
        Action::Remove => service::remove(&home.env)?,
        Action::Status => service::status(&home.env)?,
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
