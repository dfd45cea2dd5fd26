//! The flags of the launch commands. Each is serialised under its MCP name, unless it is skipped here.

use std::path::PathBuf;

use clap::ValueHint;
use serde::Serialize;

/// JSON has no word for the others, and would drop them in silence.
pub fn finite(given: &str) -> Result<f64, &'static str> {
    given.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("not a number")
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
#[command(next_help_heading = "Budgets")]
pub struct Budgets {
    /// End the run once it has cost this much
    #[arg(long, alias = "max-cost", value_name = "DOLLARS", value_parser = finite)]
    pub max_cost_usd: Option<f64>,
    /// End the run after this long
    #[arg(long, value_name = "MINUTES", value_parser = finite)]
    pub max_minutes: Option<f64>,
    /// End the run at a local HH:MM, or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    pub stop_at: Option<String>,
    /// Wait rather than use the last of a subscription's window
    #[arg(long, value_name = "PERCENT", value_parser = finite)]
    pub quota_reserve: Option<f64>,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shared {
    /// Check the launch and show what it would do; spends nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the run's id and return, instead of following it
    #[arg(short, long)]
    #[serde(skip)]
    pub(super) detach: bool,
    /// Print the result as JSON
    #[arg(long)]
    #[serde(skip)]
    pub(super) json: bool,
    /// Launches with the same id give the same run
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// The agent CLI; `agentloop doctor` lists them
    #[arg(long, value_name = "NAME", help_heading = "Engine")]
    engine: Option<String>,
    /// The model, by the engine's name for it
    #[arg(long, value_name = "NAME", help_heading = "Engine")]
    model: Option<String>,
    /// Reasoning effort, such as low, medium or high
    #[arg(long, value_name = "LEVEL", help_heading = "Engine")]
    effort: Option<String>,
    /// The test command, which must exit 0 for the run to pass
    #[arg(long, value_name = "COMMAND", help_heading = "Evidence")]
    verify: Option<String>,
    /// Files that agents may not change; repeatable
    #[arg(long, value_name = "GLOB", help_heading = "Evidence")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    protect: Vec<String>,
    /// A folder of acceptance scenarios that agents never see
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Evidence")]
    #[serde(skip)]
    pub(super) holdout: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    budgets: Budgets,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanArgs {
    /// The project
    #[arg(default_value = ".", value_hint = ValueHint::DirPath)]
    #[serde(skip)]
    pub(super) dir: PathBuf,
    /// The plan, or - for standard input [default: the project's PLAN.md]
    #[arg(short, long, alias = "plan", value_name = "FILE")]
    #[serde(skip)]
    pub(super) plan_file: Option<PathBuf>,
    /// The rules that the critic judges by [default: the project's GUIDELINES.md]
    #[arg(long, alias = "guidelines", value_name = "FILE")]
    #[serde(skip)]
    pub(super) guidelines_file: Option<PathBuf>,
    /// A name for the run and its branch
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Failed tries in a row that block an item [default: 3]
    #[arg(long, value_name = "N")]
    task_retries: Option<i64>,
    /// Spend the cycles that are left after the pass on improvements
    #[arg(long)]
    polish: bool,
    /// Write a sourced document, with the engine's web search on
    #[arg(long)]
    research: bool,
    /// Work in the folder itself, with no branch and no undo
    #[arg(long)]
    in_place: bool,
    /// With --in-place, make no commits
    #[arg(long, requires = "in_place")]
    #[serde(skip)]
    pub(super) no_checkpoint: bool,
    /// Make DIR a new repository
    #[arg(long)]
    create_project: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) shared: Shared,
    /// Have another engine judge the work
    #[arg(long, value_name = "NAME", help_heading = "Engine")]
    critic_engine: Option<String>,
    /// The critic's model
    #[arg(long, value_name = "NAME", help_heading = "Engine")]
    critic_model: Option<String>,
    /// The most cycles to spend [default: open items times --task-retries]
    #[arg(long, value_name = "N", help_heading = "Budgets")]
    max_cycles: Option<i64>,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskArgs {
    /// What to do, or - for standard input
    #[serde(skip)]
    pub(super) prompt: String,
    /// The project
    #[arg(short = 'C', long, value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    #[serde(skip)]
    pub(super) project: PathBuf,
    /// Work in a new scratch folder, with no project
    #[arg(long, conflicts_with_all = ["project", "in_place", "create_project"])]
    #[serde(skip)]
    pub(super) scratch: bool,
    /// A name for the run and its branch
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Work in the folder itself, with no branch and no undo
    #[arg(long)]
    in_place: bool,
    /// Make the project a new repository
    #[arg(long)]
    create_project: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) shared: Shared,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricArgs {
    /// The project
    #[arg(default_value = ".", value_hint = ValueHint::DirPath)]
    #[serde(skip)]
    pub(super) dir: PathBuf,
    /// What to improve, in a sentence
    #[arg(long, value_name = "TEXT")]
    goal: String,
    /// The command that prints `METRIC name=number`
    #[arg(long, visible_alias = "eval", value_name = "COMMAND")]
    eval_command: String,
    /// The name that the command prints
    #[arg(long, value_name = "NAME")]
    metric: String,
    /// Which way is better
    #[arg(long, value_parser = ["higher", "lower"])]
    direction: String,
    /// Files that workers may change; repeatable. Leave the evaluator out
    #[arg(long, visible_alias = "scope", value_name = "GLOB", required = true)]
    files_in_scope: Vec<String>,
    /// Pass on reaching this value
    #[arg(long, value_name = "NUMBER", value_parser = finite, allow_hyphen_values = true)]
    threshold: Option<f64>,
    /// The name of the new branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) shared: Shared,
    /// The most changes to try [default: 50]
    #[arg(long, value_name = "N", help_heading = "Budgets")]
    max_iterations: Option<i64>,
}

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GoalArgs {
    /// The project
    #[arg(default_value = ".", value_hint = ValueHint::DirPath)]
    #[serde(skip)]
    pub(super) dir: PathBuf,
    /// The goal, or - for standard input [default: the project's GOAL.md]
    #[arg(short, long, alias = "goal", value_name = "FILE")]
    #[serde(skip)]
    pub(super) goal_file: Option<PathBuf>,
    /// Background for the supervisor and the workers
    #[arg(long, value_name = "TEXT")]
    context: Option<String>,
    /// Workers at a time [default: 4]
    #[arg(long, value_name = "N")]
    max_workers: Option<i64>,
    /// Make DIR a new repository
    #[arg(long)]
    create_project: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) shared: Shared,
    /// The workers' model, if not --model
    #[arg(long, value_name = "NAME", help_heading = "Engine")]
    worker_model: Option<String>,
    /// The most iterations to spend [default: 10]
    #[arg(long, value_name = "N", help_heading = "Budgets")]
    max_iterations: Option<i64>,
    /// Fail after this many iterations in which every worker failed [default: 3]
    #[arg(long, value_name = "N", help_heading = "Budgets")]
    max_consecutive_failures: Option<i64>,
    /// The supervisor's time for one answer [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = finite, help_heading = "Budgets")]
    supervisor_timeout_sec: Option<f64>,
}
