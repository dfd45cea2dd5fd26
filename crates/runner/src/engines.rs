//! What is known of each engine: whether it is ready, and whether it may be used just now.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agentloop_engines::{Engine, Registry};
use agentloop_loops::{Flow, Halt};
use agentloop_protocol::{EngineStatus, Error, Millis, Quota, Result, SessionEnd, SessionOutcome};
use agentloop_state::Store;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use crate::runner::Shared;
use crate::{clock, lock, now};

const SETTING: &str = "engine-usage";
/// How long the status shows an engine as not ready, or as billed to a key, before it looks again.
const RECHECK: Duration = Duration::from_secs(30);

pub(crate) struct Engines {
    pub registry: Registry,
    probes: BTreeMap<String, Probe>,
    usage: Mutex<BTreeMap<String, Usage>>,
}

#[derive(Default)]
struct Probe {
    last: Mutex<Option<(Instant, EngineStatus)>>,
    running: tokio::sync::Mutex<()>,
}

/// It holds for every run on the engine, and survives a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Usage {
    limited_until: Option<Millis>,
    /// Limits in a row that stated no reset.
    guesses: u32,
    quota: Vec<Quota>,
}

impl Engines {
    pub fn new(registry: Registry, store: &Store) -> Result<Self> {
        let usage = store.read(|db| db.setting(SETTING))?.and_then(|usage| serde_json::from_str(&usage).ok());
        let probes = registry.names().into_iter().map(|name| (name, Probe::default())).collect();
        Ok(Self { registry, probes, usage: Mutex::new(usage.unwrap_or_default()) })
    }

    /// An engine that was ready is taken to be so until a session says otherwise. Any other is probed, unless that was
    /// done after `since`.
    async fn probe(&self, shared: &Shared, name: &str, since: Option<Instant>) -> Result<EngineStatus> {
        let engine = self.registry.get(name)?;
        let Some(probe) = self.probes.get(name) else { return Ok(engine.probe().await) };
        let _running = probe.running.lock().await;
        // The user may have logged in since, and then the key must no longer be billed.
        let last = lock(&probe.last).clone().filter(|(at, _)| !(engine.falls_back_on_key() && at.elapsed() > RECHECK));
        if let Some((_, status)) = last.filter(|(at, status)| status.ready || since.is_none_or(|since| *at >= since)) {
            return Ok(status);
        }
        let status = engine.probe().await;
        *lock(&probe.last) = Some((Instant::now(), status.clone()));
        shared.changed(None);
        Ok(status)
    }

    pub async fn ready(&self, shared: &Shared, name: &str) -> Result<Arc<dyn Engine>> {
        let status = self.probe(shared, name, Some(Instant::now())).await?;
        if !status.ready {
            let cause = format!("The engine `{name}` is not ready. {}", status.problem.unwrap_or_default());
            return Err(Error::unavailable(cause, status.remedy.unwrap_or_else(|| "Run `agentloop doctor`.".into())));
        }
        self.registry.get(name)
    }

    /// The configured engine, or else the first that is ready.
    pub async fn default(&self, shared: &Shared) -> Result<String> {
        if let Some(name) = &shared.config.default_engine {
            return Ok(name.clone());
        }
        let mut remedies = Vec::new();
        // What is known comes first, so that an engine that is not installed costs no launch a probe.
        for since in [None, Some(Instant::now())] {
            remedies.clear();
            for name in self.registry.names() {
                let status = self.probe(shared, &name, since).await?;
                if status.ready {
                    return Ok(name);
                } else if status.open_network.is_none() {
                    remedies.push(format!(
                        "{name}: {} {}",
                        status.problem.unwrap_or_default(),
                        status.remedy.unwrap_or_default()
                    ));
                }
            }
        }
        Err(Error::unavailable("No engine is ready.", remedies.join(" ")))
    }

    /// Probes the engines that are not known to be ready, unless that was done lately.
    pub async fn refresh(shared: Arc<Shared>) {
        let (engines, since) = (&shared.engines, Instant::now().checked_sub(RECHECK));
        join_all(engines.probes.keys().map(|name| engines.probe(&shared, name, since))).await;
    }

    /// As last probed, in default order; and whether a refresh is due.
    pub fn statuses(&self) -> (Vec<EngineStatus>, bool) {
        let mut due = false;
        let status = |name: String| {
            let last = self.probes.get(&name).and_then(|probe| lock(&probe.last).clone());
            due |= last.as_ref().is_none_or(|(at, status)| !status.ready && at.elapsed() > RECHECK);
            let limited_until = self.usage(&name).limited_until.filter(|until| *until > now());
            let unknown =
                || EngineStatus { name, problem: Some("It is still being checked.".into()), ..EngineStatus::default() };
            EngineStatus { limited_until, ..last.map_or_else(unknown, |(_, status)| status) }
        };
        let statuses = self.registry.names().into_iter().map(status).collect();
        (statuses, due)
    }

    pub fn needs_our_sandbox(&self, name: &str) -> bool {
        self.registry.get(name).is_ok_and(|engine| engine.traits().needs_our_sandbox)
    }

    fn usage(&self, name: &str) -> Usage {
        lock(&self.usage).get(name).cloned().unwrap_or_default()
    }

    /// Whether a session may start on this engine now.
    pub fn admit(&self, shared: &Shared, name: &str, reserve: Option<f64>) -> Flow<()> {
        let usage = self.usage(name);
        if let Some(until) = usage.limited_until.filter(|until| *until > now()) {
            return Err(limit(name, until));
        }
        let windows = || usage.quota.iter().filter(|window| window.resets_at.is_none_or(|reset| reset > now()));
        if windows().any(|window| window.overage) && !shared.config.billing.allow_overage {
            return Err(Halt::Pause(Error::conflict(
                format!("{name} has used up its subscription's window, and further sessions are paid overage."),
                "Resume once the window has reset, or set `billing.allowOverage` in config.json and restart the daemon.",
            )));
        }
        let Some(reserve) = reserve.filter(|reserve| *reserve > 0.0) else { return Ok(()) };
        let measured = windows().filter_map(|window| window.resets_at.zip(window.used_percent));
        let Some((until, used)) = measured.filter(|(_, used)| *used >= 100.0 - reserve).max_by_key(|(until, _)| *until)
        else {
            return Ok(());
        };
        let reset = clock::show(until);
        let reason = format!(
            "{name} has used {used:.0}% of its window, and `quotaReserve` keeps {reserve}%. It resets at {reset}."
        );
        Err(Halt::Limit { reason, until })
    }

    /// Learns from a session. `Err` if it met a usage limit.
    pub fn observe(&self, shared: &Shared, name: &str, outcome: &SessionOutcome) -> Flow<()> {
        let mut usage = self.usage(name);
        // A window only fills, and a long session may report it as it was long ago.
        let fullest = |new: &Quota| {
            let same = usage.quota.iter().chain([new]).filter(|old| old.resets_at == new.resets_at);
            Quota { used_percent: same.filter_map(|old| old.used_percent).reduce(f64::max), ..*new }
        };
        if !outcome.quota.is_empty() {
            usage.quota = outcome.quota.iter().map(fullest).collect();
        }
        let mut flow = Ok(());
        match outcome.end {
            SessionEnd::Limited { resets_at } => {
                // A reset that is already past says as little as none, and sessions side by side meet the same limit.
                let known = [resets_at, usage.limited_until].into_iter().flatten().find(|reset| *reset > now());
                let until = known.unwrap_or_else(|| {
                    usage.guesses += 1;
                    now() + (2_000 * 3_i64.pow(usage.guesses.min(8) - 1)).min(900_000)
                });
                usage.limited_until = Some(until);
                flow = Err(limit(name, until));
            }
            SessionEnd::Finished => usage.guesses = 0,
            SessionEnd::Blocked(_) => self.probes.get(name).iter().for_each(|probe| *lock(&probe.last) = None),
            _ => {}
        }
        self.remember(shared, name, usage);
        flow
    }

    /// The user says that it is worth trying again. Gives the end of the limit that this lifts.
    pub fn forgive(&self, shared: &Shared, name: &str) -> Option<Millis> {
        let Usage { limited_until, mut quota, .. } = self.usage(name);
        quota.retain(|window| !window.overage);
        self.remember(shared, name, Usage { quota, ..Usage::default() });
        limited_until
    }

    fn remember(&self, shared: &Shared, name: &str, usage: Usage) {
        let mut all = lock(&self.usage);
        if all.insert(name.into(), usage.clone()).unwrap_or_default() != usage
            && let Ok(all) = serde_json::to_string(&*all)
        {
            drop(shared.store.write(move |db| db.set_setting(SETTING, &all)));
            shared.changed(None);
        }
    }
}

fn limit(name: &str, until: Millis) -> Halt {
    Halt::Limit { reason: format!("{name} has hit its usage limit. The run goes on at {}.", clock::show(until)), until }
}
