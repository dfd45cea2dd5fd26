//! `agentloop run`, `task`, `metric` and `goal`. They pass their flags on; the daemon validates them.

mod args;
mod nearby;

use std::path::{Path, PathBuf};

use agentloop_protocol::{Doing, Error, Kind, Launched, Result};
use serde::Serialize;
use serde_json::{Map, Value};

pub use args::*;

use crate::api::Api;
use crate::home::Home;
use crate::out::{self, note, say};
use crate::{exit, flags, input, show, watch};

pub async fn plan(home: &Home, args: PlanArgs) -> Result<u8> {
    let mut request = Request::new(home, &args, Some(&args.dir))?;
    request.document("plan", args.plan_file.as_deref())?;
    if let Some(file) = &args.guidelines_file {
        request.set("guidelines", input::read(file)?);
    }
    if args.no_checkpoint {
        request.set("autoCheckpoint", false);
    }
    request.send(Kind::Plan, &args.shared).await
}

pub async fn task(home: &Home, args: TaskArgs) -> Result<u8> {
    let mut request = Request::new(home, &args, (!args.scratch).then_some(&args.project))?;
    request.set("prompt", input::argument(&args.prompt)?);
    request.send(Kind::Task, &args.shared).await
}

pub async fn metric(home: &Home, args: MetricArgs) -> Result<u8> {
    Request::new(home, &args, Some(&args.dir))?.send(Kind::Metric, &args.shared).await
}

pub async fn goal(home: &Home, args: GoalArgs) -> Result<u8> {
    let mut request = Request::new(home, &args, Some(&args.dir))?;
    request.document("goal", args.goal_file.as_deref())?;
    request.send(Kind::Goal, &args.shared).await
}

struct Request<'a> {
    home: &'a Home,
    project: Option<PathBuf>,
    arguments: Map<String, Value>,
}

impl<'a> Request<'a> {
    fn new(home: &'a Home, flags: &impl Serialize, project: Option<&PathBuf>) -> Result<Self> {
        let mut arguments: Map<_, _> =
            serde_json::to_value(flags).and_then(serde_json::from_value).doing("read flags")?;
        arguments.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
        let project = project.map(|dir| home.path(dir)).transpose()?;
        let mut request = Self { home, project: project.clone(), arguments };
        if let Some(project) = project {
            request.set_path("project", &project)?;
        }
        Ok(request)
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.arguments.insert(name.to_owned(), value.into());
    }

    fn set_path(&mut self, name: &str, path: &Path) -> Result<()> {
        let garbled = || Error::invalid(format!("The path {} is not valid Unicode.", path.display()), "Rename it.");
        self.set(name, path.to_str().ok_or_else(garbled)?);
        Ok(())
    }

    /// A plan or a goal. One inside the project goes by name, so that the daemon can tick its boxes.
    fn document(&mut self, name: &str, file: Option<&Path>) -> Result<()> {
        let (Some(file), Some(project)) = (file, self.project.clone()) else { return Ok(()) };
        let by_name = format!("{name}File");
        if file != Path::new("-") {
            // `metric --goal` takes a sentence, so people give this one a sentence too.
            if file.to_string_lossy().contains(' ') && !file.exists() && !project.join(file).exists() {
                let cause = format!("There is no file `{}`.", out::line(&file.to_string_lossy(), 60));
                let remedy = format!("Name a file, or pipe the {name}'s text in and give `--{name}-file -`.");
                return Err(Error::invalid(cause, remedy));
            }
            let path = self.home.path(file)?;
            if let Ok(inside) = path.strip_prefix(&project) {
                return self.set_path(&by_name, inside);
            }
            if !file.exists() && project.join(file).exists() {
                return self.set_path(&by_name, file);
            }
        }
        let text = input::read(file)?;
        // The daemon takes a blank text for none, and would run the project's own file.
        if text.trim().is_empty() {
            return Err(Error::invalid(
                format!("The {name} is empty."),
                "Check the file, or the command that pipes it in.",
            ));
        }
        self.set(name, text);
        Ok(())
    }

    async fn send(mut self, kind: Kind, shared: &Shared) -> Result<u8> {
        if let Some(holdout) = &shared.holdout {
            self.set_path("holdout", &self.home.path(holdout)?)?;
        }
        let route = match kind {
            Kind::Task => "/api/dispatch",
            Kind::Plan => "/api/loop",
            Kind::Metric => "/api/metric",
            Kind::Goal => "/api/goal",
        };
        let api = Api::connect(self.home).await?;
        let given = ["plan", "planFile", "goal", "goalFile"].iter().any(|name| self.arguments.contains_key(*name));
        let nearby = self.project.as_deref().filter(|_| !given).and_then(|project| nearby::find(kind, project));
        let launched = api.post(route, &self.arguments).await.map_err(|error| match &nearby {
            Some(nearby) => nearby.mend(error),
            None => error,
        });
        match launched? {
            Launched::DryRun(mut dry) => {
                dry.notes.extend(nearby.map(|nearby| nearby.advice));
                if shared.json {
                    out::json(&dry)?
                } else {
                    show::dry_run(&dry)
                }
                Ok(if dry.problems.is_empty() { exit::SUCCESS } else { exit::ERROR })
            }
            Launched::Run(run) if shared.detach => {
                if shared.json {
                    out::json(&run)?;
                } else {
                    say!("{}", run.id);
                    run.notes.iter().for_each(|text| note!("{}", flags::named(text)));
                    note!("Follow it with `agentloop watch {}`.", run.id);
                }
                Ok(exit::SUCCESS)
            }
            Launched::Run(run) => watch::follow(api, *run, shared.json).await,
        }
    }
}
