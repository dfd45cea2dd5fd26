//! Starting a run. One request serves every kind; [`Kind::arguments`] says which names each takes.

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{Error, ItemView, Kind, Result, RunView, decode};

/// Who asks. Project roots and redaction bind chat alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Chat,
    Local,
}

// The comments on these fields are what a chat model reads in the tool list, several times over: keep them short.
#[apply(request)]
pub struct Launch {
    /// What to do, with all the context: the agent has not seen this chat.
    pub prompt: Option<String>,
    /// A short name for the run.
    pub title: Option<String>,
    /// A project's name, or its path.
    pub project: Option<String>,

    /// Markdown: one `- [ ]` line an item, with its detail indented below.
    pub plan: Option<String>,
    /// A plan in the project. Default PLAN.md.
    pub plan_file: Option<String>,
    /// The rules that the critic judges by.
    pub guidelines: Option<String>,
    /// 1-500. Default: open items times taskRetries.
    pub max_cycles: Option<i64>,
    /// Failed tries that block an item, 1-10. Default 3.
    pub task_retries: Option<i64>,
    /// Spend leftover cycles on improvements.
    pub polish: Option<bool>,
    /// Write a sourced document with web search. Needs createProject.
    pub research: Option<bool>,
    /// Lets another vendor's engine judge. Default: engine.
    pub critic_engine: Option<String>,
    /// The critic's model.
    pub critic_model: Option<String>,
    /// With inPlace, false makes no commits.
    pub auto_checkpoint: Option<bool>,

    /// What to achieve.
    pub goal: Option<String>,
    /// Builds what it measures, and prints `METRIC name=number`.
    pub eval_command: Option<String>,
    /// The name that evalCommand prints.
    pub metric: Option<String>,
    /// Which way is better.
    pub direction: Option<Direction>,
    /// Globs that workers may change. Leave the evaluator out.
    pub files_in_scope: Option<Vec<String>>,
    /// Stop on reaching this value.
    pub threshold: Option<f64>,
    /// 1-500.
    pub max_iterations: Option<i64>,
    /// A new branch's name.
    pub branch: Option<String>,

    /// A goal in the project. Default GOAL.md.
    pub goal_file: Option<String>,
    /// Background for the supervisor and workers.
    pub context: Option<String>,
    /// Parallel workers, 1-16. Default 4.
    pub max_workers: Option<i64>,
    /// The workers' model. Default: model.
    pub worker_model: Option<String>,
    /// Failed iterations in a row that end it. Default 3.
    pub max_consecutive_failures: Option<i64>,
    /// Default 300.
    pub supervisor_timeout_sec: Option<f64>,

    /// One that agentloop_status shows as ready. Usually left out.
    pub engine: Option<String>,
    /// Leave out unless the user names one.
    pub model: Option<String>,
    /// Such as low, medium or high.
    pub effort: Option<String>,
    /// Test command; must exit 0 to pass.
    pub verify: Option<String>,
    /// Globs that agents may not change.
    pub protect: Option<Vec<String>>,
    /// Edit the folder itself, with no undo.
    pub in_place: Option<bool>,
    /// Make `project` as a new repository.
    pub create_project: Option<bool>,
    /// Stop at this cost.
    pub max_cost_usd: Option<f64>,
    /// Stop after this long.
    pub max_minutes: Option<f64>,
    /// Stop at this time: local HH:MM, or RFC 3339.
    pub stop_at: Option<String>,
    /// Percent of the subscription's quota to leave unused.
    pub quota_reserve: Option<f64>,
    /// Check only; spends nothing.
    pub dry_run: Option<bool>,
    /// Any unique text. A repeated call with it gives the same run.
    pub request_id: Option<String>,

    /// A folder of held-out scenarios. Never taken from chat.
    pub holdout: Option<String>,
}

#[apply(words)]
pub enum Direction {
    #[default]
    Higher,
    Lower,
}

const SHARED: &[&str] = &[
    "engine",
    "model",
    "effort",
    "verify",
    "protect",
    "maxCostUsd",
    "maxMinutes",
    "stopAt",
    "quotaReserve",
    "dryRun",
    "requestId",
];

impl Kind {
    /// The arguments without which this kind cannot start.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Kind::Task => &["prompt"],
            Kind::Plan | Kind::Goal => &["project"],
            Kind::Metric => &["project", "goal", "evalCommand", "metric", "direction", "filesInScope"],
        }
    }

    /// Every argument that `caller` may give this kind, the required ones first.
    pub fn arguments(self, caller: Caller) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Kind::Task => &["title", "project", "inPlace", "createProject"],
            Kind::Plan => &[
                "plan",
                "planFile",
                "title",
                "guidelines",
                "maxCycles",
                "taskRetries",
                "polish",
                "research",
                "criticEngine",
                "criticModel",
                "autoCheckpoint",
                "inPlace",
                "createProject",
            ],
            Kind::Metric => &["threshold", "maxIterations", "branch"],
            Kind::Goal => &[
                "goal",
                "goalFile",
                "context",
                "maxIterations",
                "maxWorkers",
                "workerModel",
                "maxConsecutiveFailures",
                "supervisorTimeoutSec",
                "createProject",
            ],
        };
        let local: &[&str] = if caller == Caller::Local { &["holdout"] } else { &[] };
        [self.required(), own, SHARED, local].concat()
    }
}

impl Launch {
    /// Reads the arguments of a launch, refusing names that `kind` does not take and missing required ones.
    pub fn parse(kind: Kind, caller: Caller, arguments: Value) -> Result<Self> {
        let known = kind.arguments(caller);
        let takes = || format!("A {kind} run takes: {}.", known.join(", "));
        let Value::Object(mut given) = arguments else {
            return Err(Error::invalid("The arguments are not a JSON object.", takes()));
        };
        given.retain(|_, value| !value.is_null());
        match given.keys().find(|name| !known.contains(&name.as_str())).map(String::as_str) {
            None => {}
            Some(name @ ("holdout" | "setup" | "network" | "sandbox")) => {
                let remedy = "Set it in config.json, on the machine that runs agentloop.";
                return Err(Error::new(crate::Code::Forbidden, format!("`{name}` cannot be set from here."), remedy));
            }
            Some("inPlace") => {
                let cause = format!("A {kind} loop reverts work, so it cannot run with `inPlace`.");
                return Err(Error::invalid(cause, "Leave `inPlace` out: the loop then works on a branch of its own."));
            }
            Some(name) => {
                return Err(Error::invalid(format!("`{}` is not an argument.", crate::text::line(name, 80)), takes()));
            }
        }
        let blank = |value: &Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        if let Some(name) = kind.required().iter().find(|name| given.get(**name).is_none_or(blank)) {
            let remedy = format!("A {kind} run needs: {}.", kind.required().join(", "));
            return Err(Error::invalid(format!("`{name}` is missing or empty."), remedy));
        }
        decode(Value::Object(given))
    }
}

/// The answer to a launch.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
#[serde(untagged)]
pub enum Launched {
    Run(Box<RunView>),
    DryRun(Box<DryRun>),
}

/// What a launch would do.
#[apply(record)]
pub struct DryRun {
    pub dry_run: bool,
    pub kind: Kind,
    pub title: String,
    pub project: Option<String>,
    pub engine: Option<String>,
    /// Ticked ones too.
    pub items: Vec<ItemView>,
    /// Why the launch would be refused. Empty if it would start.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub verify: Option<String>,
    pub suggested_verify: Option<String>,
    pub setup: Option<String>,
    pub max_cycles: Option<u32>,
}
