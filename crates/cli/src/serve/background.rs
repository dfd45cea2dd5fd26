//! Starting a daemon that outlives the command: through the service if this home has one, or else detached.

use std::fs::File;

use agentloop_host::machine;
use agentloop_host::service::Service;
use agentloop_protocol::{Doing, Error, Result, Spawn};

use crate::api::{Api, eventually};
use crate::config;
use crate::home::{self, Home};
use crate::out::{self, note};

const RENEW_SERVICE: &str = "`agentloop service install` gives it this shell's.";

pub async fn start(home: &Home) -> Result<Api> {
    bring_up(home, false).await
}

pub async fn restart(home: &Home) -> Result<Api> {
    super::stop(home).await?;
    bring_up(home, true).await
}

async fn bring_up(home: &Home, afresh: bool) -> Result<Api> {
    // A bad config is best reported from here, not from a log.
    config::load(home)?;
    machine::private_dir(&home.state()).doing(format_args!("create {}", home.state().display()))?;
    // Commands take turns, or a slow second daemon could come up after the first has been stopped.
    let turn = File::create(home.state().join("starting")).and_then(|file| file.lock().map(|()| file));
    let _turn = turn.doing("wait for another command to start the daemon")?;
    if let Some(api) = Api::running(home)? {
        return Ok(api);
    }
    let log = home.log_file();
    let logged = log.metadata().map_or(0, |log| log.len() as usize);
    // The manager can be out of reach, as from a login over SSH.
    let service = Service::of(&home.dir, &home.env).filter(|service| {
        let started = service.start(afresh);
        started.inspect_err(|error| note!("The service could not be started. {}", error.cause)).is_ok()
    });
    if service.is_none() {
        detach(home)?;
    }

    let refusal = || {
        let bytes = std::fs::read(&log).ok()?;
        let fresh = String::from_utf8_lossy(bytes.get(logged..).unwrap_or(&bytes)).into_owned();
        // If the lock is held, ours lost a race to another daemon, which will do as well.
        out::parse_error(&fresh).filter(|_| !home.locked())
    };
    let outcome = eventually(|| Api::running(home).transpose().or_else(|| refusal().map(Err))).await;
    let output = service.as_ref().and_then(Service::journal).map_or_else(|| log.display().to_string(), Into::into);
    let api = outcome.ok_or_else(|| Error::unavailable("The daemon did not start.", format!("See {output}.")))??;
    match service {
        Some(_) => note!("Started the service, with the PATH that it was installed with. {RENEW_SERVICE}"),
        None => note!("Started the daemon in the background. `agentloop serve --stop` ends it."),
    }
    Ok(api)
}

fn detach(home: &Home) -> Result<()> {
    let mut env = home.env.clone();
    env.insert(home::VARIABLE.to_owned(), home.dir.to_string_lossy().into_owned());
    let serve = Spawn { program: home::this_program()?, args: vec!["serve".to_owned()], env, dir: home.dir.clone() };
    machine::spawn_detached(&serve, &home.log_file()).map(drop)
}
