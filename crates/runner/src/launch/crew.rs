//! Which engines a launch would use, and whether they and the sandbox can do what it asks.

use agentloop_host::sandbox;
use agentloop_protocol::{Error, Result, SandboxMode, text};

use super::Review;
use crate::budgets::{Budgets, within};
use crate::runner::Shared;
use crate::spec::{Agent, Crew, Spec};

impl Review<'_> {
    pub(super) async fn crew(&mut self, budgets: &Budgets) -> Result<Crew> {
        let (shared, launch) = (self.shared, self.launch);
        let seconds = within("supervisorTimeoutSec", launch.supervisor_timeout_sec, 0.1..=86_400.0)?.unwrap_or(300.0);
        let named =
            |name: &Option<String>| name.as_deref().map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned);
        for (argument, model) in
            [("model", &launch.model), ("criticModel", &launch.critic_model), ("workerModel", &launch.worker_model)]
        {
            if let Some(model) = named(model)
                .filter(|model| model.starts_with('-') || model.contains(|c: char| c.is_whitespace() || c.is_control()))
            {
                return Err(Error::invalid(
                    format!("`{argument}` is not a model's name: `{}`.", text::line(&model, 80)),
                    "Give the name that the engine knows it by.",
                ));
            }
        }
        for name in [&launch.engine, &launch.critic_engine].into_iter().filter_map(named) {
            shared.engines.registry.get(&name)?;
        }
        let engine = match named(&launch.engine) {
            Some(engine) => Some(engine),
            None => self.soft(shared.engines.default(shared).await),
        };
        let Some(engine) = engine else { return Ok(Crew::default()) };

        let configured = |engine: &str| shared.config.models.get(engine).cloned();
        let lead = Agent {
            model: named(&launch.model).or_else(|| configured(&engine)),
            effort: named(&launch.effort),
            engine,
        };
        let worker = Agent { model: named(&launch.worker_model).or(lead.model.clone()), ..lead.clone() };
        let mut critic = match named(&launch.critic_engine).filter(|engine| *engine != lead.engine) {
            Some(engine) => {
                // Vendors name their levels of effort differently.
                let takes = |effort: &String| {
                    shared.engines.registry.get(&engine).is_ok_and(|it| it.check_effort(effort).is_ok())
                };
                Agent { model: configured(&engine), effort: lead.effort.clone().filter(takes), engine }
            }
            None => lead.clone(),
        };
        critic.model = named(&launch.critic_model).or(critic.model);
        if let Some(effort) = &lead.effort {
            shared.engines.registry.get(&lead.engine)?.check_effort(effort)?;
        }
        let crew = Crew { worker, critic, supervisor: lead, supervisor_timeout_ms: (seconds * 1_000.0) as u64 };

        let mut engines = vec![&crew.worker.engine, &crew.critic.engine];
        engines.dedup();
        for name in engines {
            let Some(engine) = self.soft(shared.engines.ready(shared, name).await) else { continue };
            if launch.research == Some(true) && !engine.traits().web_search {
                self.problems.push(Error::invalid(
                    format!("The engine `{name}` has no web search."),
                    "Use claude or codex for research.",
                ));
            }
        }
        self.soft(check_cost_cap(shared, &crew, budgets));
        Ok(crew)
    }

    /// Engines prove their own sandboxes. Ours is needed for those that have none, and for what the daemon runs itself.
    pub(super) async fn check_sandbox(&mut self, spec: &Spec) {
        let (shared, brief) = (self.shared, &spec.brief);
        let top = spec.top();
        let sets_up = || shared.setup_command(&spec.folder, top, &spec.folder, brief.place).is_some();
        let checks =
            brief.verify.is_some() || spec.holdout.is_some() || brief.metric.is_some() || brief.max_workers > 0;
        let needs_ours = |agent: &Agent| shared.engines.needs_our_sandbox(&agent.engine);
        if shared.config.sandbox == SandboxMode::Required
            && (checks || needs_ours(&spec.crew.worker) || needs_ours(&spec.crew.critic) || sets_up())
        {
            self.soft(shared.sandbox.get_or_try_init(|| sandbox::probe(&shared.env)).await);
        }
    }
}

pub(crate) fn check_cost_cap(shared: &Shared, crew: &Crew, budgets: &Budgets) -> Result<()> {
    for name in [&crew.worker.engine, &crew.critic.engine].into_iter().filter(|_| budgets.max_cost_usd.is_some()) {
        if !shared.engines.registry.get(name)?.traits().reports_cost {
            let cause = format!("The engine `{name}` reports no cost, so `maxCostUsd` could not be enforced.");
            return Err(Error::invalid(
                cause,
                "Use `maxMinutes` or `stopAt` instead, or an engine that reports its cost.",
            ));
        }
    }
    Ok(())
}
