//! Keeping the machine awake: one hold for all runs, since each costs a thread and two processes.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use agentloop_host::machine::Awake;
use agentloop_protocol::Env;

use crate::lock;

/// Bridges the gap from one shift to the next, in which a machine that has long been idle could fall asleep.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Vigil(Mutex<Weak<Awake>>);

/// The machine stays awake until a little after the last of these is dropped.
pub(crate) struct Watch(Arc<Awake>);

impl Vigil {
    pub fn join(&self, env: &Env) -> Watch {
        let mut held = lock(&self.0);
        let awake = held.upgrade().unwrap_or_else(|| Arc::new(Awake::hold(env)));
        *held = Arc::downgrade(&awake);
        Watch(awake)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let awake = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(LINGER).await;
            drop(awake);
        });
    }
}
