//! Freezing what a launch asks for: its text, its items, its memory and its check.

use agentloop_host::git::browse;
use agentloop_host::machine;
use agentloop_loops::{
    Brief, GUIDELINES, MEMORY, MetricBrief, Place, RESEARCH_GUIDELINES, STATE, exactly, globs, parse,
};
use agentloop_protocol::{Caller, Code, Error, Kind, Result, limits, text};

use super::ground::Ground;
use super::{Review, files};
use crate::budgets::within;

/// For a command, a name or a path.
const SHORT_BYTES: usize = 8_192;

/// A plan or a goal, and the project's file that holds it.
#[derive(Default)]
struct Source {
    text: String,
    file: Option<String>,
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.trim().is_empty())
}

impl Review<'_> {
    pub(super) fn check_sizes(&self) -> Result<()> {
        let Ok(serde_json::Value::Object(arguments)) = serde_json::to_value(self.launch) else { return Ok(()) };
        for (name, value) in arguments {
            let texts: Vec<&str> = value
                .as_array()
                .map_or(std::slice::from_ref(&value), Vec::as_slice)
                .iter()
                .filter_map(|value| value.as_str())
                .collect();
            let bytes: usize = texts.iter().map(|text| text.len() + 1).sum();
            if ["prompt", "plan", "goal", "guidelines", "context"].contains(&name.as_str()) {
                if bytes > limits::TEXT_BYTES + 1 {
                    return Err(files::too_long(&name));
                }
            } else if bytes > SHORT_BYTES {
                return Err(Error::new(
                    Code::Limit,
                    format!("`{name}` is over the limit of {SHORT_BYTES} bytes."),
                    "Shorten it.",
                ));
            } else if texts.iter().any(|text| text.contains('\0')) {
                return Err(Error::invalid(format!("`{name}` has a NUL character."), "Take it out."));
            }
        }
        Ok(())
    }

    /// The brief, the first `STATE.md`, and whether `verify` came from a line of the instructions.
    pub(super) async fn brief(&mut self, ground: &Ground) -> Result<(Brief, String, bool)> {
        let (launch, kind, folder) = (self.launch, self.kind, &ground.folder);
        let config = self.shared.project_config(folder);
        let mut brief = Brief {
            place: ground.place,
            tries: within("taskRetries", launch.task_retries, 1..=10)?.unwrap_or(3) as u32,
            polish: launch.polish == Some(true),
            research: launch.research == Some(true),
            max_workers: within("maxWorkers", launch.max_workers, 1..=16)?.unwrap_or(if kind == Kind::Goal {
                4
            } else {
                0
            }) as usize,
            max_failures: within("maxConsecutiveFailures", launch.max_consecutive_failures, 1..=100)?.unwrap_or(3)
                as u32,
            protect: config.protect.iter().chain(launch.protect.iter().flatten()).cloned().collect(),
            ..Brief::default()
        };
        globs("protect", &brief.protect)?;
        if !brief.protect.is_empty() {
            self.require_worktree(ground, "`protect`");
        }
        self.note_unmatched(ground, "protect", &brief.protect).await?;
        if brief.polish {
            self.require_worktree(ground, "`polish`");
        }

        let source = match kind {
            Kind::Task => Ok(Source { text: launch.prompt.clone().unwrap_or_default(), file: None }),
            Kind::Metric => Ok(Source { text: launch.goal.clone().unwrap_or_default(), file: None }),
            Kind::Plan => self.source(ground, "plan", &launch.plan, &launch.plan_file).await,
            Kind::Goal => self.source(ground, "goal", &launch.goal, &launch.goal_file).await,
        };
        let source = match source {
            Err(error) if error.code == Code::Forbidden => return Err(error),
            source => self.soft(source),
        };
        if let Some(Source { text, file }) = source {
            brief.text = text;
            if let Some(file) = file {
                brief.protect.push(exactly(&file));
                if ground.tracks(&file).await? {
                    brief.file = Some(file);
                } else if ground.repo.is_some() && brief.text.contains("[ ]") {
                    self.notes
                        .push(format!("`{file}` is not committed as it stands, so the run will not tick its boxes."));
                }
            }
            self.read_items(&mut brief);
        }
        brief.title = title(given(&launch.title), &brief);

        let mut notes = String::new();
        if kind != Kind::Task {
            let own = self.soft(files::memory(folder, "GUIDELINES.md")).flatten();
            brief.protect.extend(own.iter().map(|_| exactly("GUIDELINES.md")));
            brief.guidelines = given(&launch.guidelines).or(given(&own)).unwrap_or_default();
            if brief.research {
                brief.guidelines = format!("{RESEARCH_GUIDELINES}\n{}", brief.guidelines);
            } else if brief.guidelines.is_empty() && kind != Kind::Metric {
                brief.guidelines = GUIDELINES.into();
            }
        }
        match kind {
            Kind::Task => {}
            Kind::Plan => {
                let own = self.soft(files::memory(folder, "STATE.md")).flatten();
                let tracked = own.is_some() && ground.tracks("STATE.md").await?;
                brief.state_file = Some(if tracked { "STATE.md".into() } else { format!("{MEMORY}/STATE.md") });
                notes = given(&own)
                    .filter(|_| !tracked)
                    .map_or_else(|| STATE.into(), |own| text::ends(&own, 32_000).into_owned());
                brief.background = parse::preamble(&brief.text);
            }
            Kind::Goal => brief.background = launch.context.clone().unwrap_or_default(),
            Kind::Metric => {
                let metric = brief.metric.insert(self.metric(ground, &brief.protect)?);
                self.note_unmatched(ground, "filesInScope", &metric.scope).await?;
            }
        }
        if ground.place != Place::Worktree {
            brief.protect.clear();
        }

        for name in ["CLAUDE.md", "AGENTS.md"] {
            self.notes
                .extend(files::memory(folder, name).err().map(|error| format!("Agents do not get {name}. {error}")));
        }
        let own = files::instructions(folder);
        let line = parse::verify_cmd(&own);
        let above = ground
            .repo
            .as_ref()
            .filter(|_| !ground.prefix.is_empty())
            .map(|repo| files::instructions(&repo.place().root));
        let line_above = above.as_deref().and_then(parse::verify_cmd);
        brief.instructions = format!("{}\n\n{own}", above.unwrap_or_default()).trim().to_owned();
        let set = given(&launch.verify).or(given(&config.verify));
        let from_line = set.is_none() && line.is_some();
        brief.verify = set.or(line);
        if brief.verify.is_none() && ground.named {
            self.notes
                .push("This run has no check: the daemon runs no tests itself. Pass `verify` to give it one.".into());
            self.notes.extend(line_above.map(|_| {
                "The `verify_cmd:` line at the repository's root is not used for a project in a subfolder.".into()
            }));
        }
        Ok((brief, notes, from_line))
    }

    /// `what` is "plan" or "goal".
    async fn source(
        &self,
        ground: &Ground,
        what: &str,
        text: &Option<String>,
        file: &Option<String>,
    ) -> Result<Source> {
        let default = format!("{}.md", what.to_uppercase());
        match (given(text), given(file)) {
            (Some(_), Some(_)) => {
                Err(Error::invalid(format!("Both `{what}` and `{what}File` are given."), "Give one of them."))
            }
            (Some(text), None) if text.trim().ends_with(".md") && text.split_whitespace().nth(1).is_none() => {
                let cause = format!("`{what}` takes the {what}'s text, and this is the name of a file.");
                Err(Error::invalid(cause, format!("Pass it as `{what}File`.")))
            }
            (Some(text), None) => Ok(Source { text, file: None }),
            (None, Some(file)) => {
                let path = match self.caller {
                    Caller::Chat => browse::may_read(self.shared.git()?, &ground.folder, &file).await?,
                    Caller::Local => ground.folder.join(&file),
                };
                let text = files::read(&path, &text::line(&file, 200))?;
                let real = machine::canonical(&path).unwrap_or(path);
                let inside = real.strip_prefix(&ground.folder).ok();
                let file =
                    inside.map(|path| path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"));
                Ok(Source { text, file })
            }
            (None, None) => match files::memory(&ground.folder, &default)? {
                Some(text) => Ok(Source { text, file: Some(default) }),
                None => Err(Error::invalid(
                    format!("There is no {what}: none was given, and the project has no {default}."),
                    format!("Pass its text as `{what}`, name a file with `{what}File`, or write {default}."),
                )),
            },
        }
    }

    fn read_items(&mut self, brief: &mut Brief) {
        let items = match self.kind {
            Kind::Plan => parse::plan(&brief.text),
            Kind::Goal => parse::goal(&brief.text),
            Kind::Task | Kind::Metric => return,
        };
        let Some(items) = self.soft(items) else { return };
        if items.iter().all(|item| item.done) {
            self.problems.push(Error::invalid(
                format!("The {} has nothing open: every item is ticked.", self.kind),
                "Add an item, or untick one.",
            ));
        }
        let unread = parse::unread(&brief.text, self.kind == Kind::Goal);
        for (what, names) in [("These checkboxes", unread.boxes), ("The lists under these headings", unread.lists)] {
            if !names.is_empty() {
                self.notes.push(format!("{what} are no items, so no worker is given them: {}.", text::list(&names, 5)));
            }
        }
        brief.items = items;
    }

    /// A mistyped pattern would protect nothing, or let no worker change anything.
    async fn note_unmatched(&mut self, ground: &Ground, argument: &str, patterns: &[String]) -> Result<()> {
        let Some(repo) = ground.repo.as_ref().filter(|_| !patterns.is_empty()) else { return Ok(()) };
        let files = repo.files(&ground.base.tree, &ground.prefix).await?;
        let matches = |pattern: &String| {
            globs(argument, std::slice::from_ref(pattern)).is_ok_and(|set| files.iter().any(|file| set.is_match(file)))
        };
        let unmatched: Vec<_> = patterns.iter().filter(|pattern| !matches(pattern)).collect();
        if !unmatched.is_empty() {
            self.notes.push(format!("In `{argument}`, no committed file matches: {}.", text::list(&unmatched, 5)));
        }
        Ok(())
    }

    fn metric(&mut self, ground: &Ground, protect: &[String]) -> Result<MetricBrief> {
        let launch = self.launch;
        let name = launch.metric.as_deref().unwrap_or_default().trim().to_owned();
        if !parse::metrics(&format!("METRIC {name}=1")).contains_key(&name) {
            let cause =
                format!("`metric` cannot be the name in a `METRIC name=number` line: `{}`.", text::line(&name, 80));
            return Err(Error::invalid(cause, "Give just the name, such as `seconds` or `p95_ms`."));
        }
        let scope = launch.files_in_scope.clone().unwrap_or_default();
        let (in_scope, protected) = (globs("filesInScope", &scope)?, globs("protect", protect)?);
        if in_scope.is_empty() {
            return Err(Error::invalid(
                "`filesInScope` is empty, so no worker could change anything.",
                "Name the files, or give globs.",
            ));
        }
        let (command, direction) =
            (launch.eval_command.clone().unwrap_or_default(), launch.direction.unwrap_or_default());
        let mut words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']).trim_start_matches("./"));
        let editable = |path: &&str| in_scope.is_match(path) && !protected.is_match(path);
        if let Some(file) = words.find(|word| editable(word) && ground.folder.join(word).is_file()) {
            self.notes.push(format!(
                "Workers may edit `{file}`, which the evaluation names. If it computes the metric, `protect` it."
            ));
        }
        Ok(MetricBrief { name, command, direction, scope, threshold: launch.threshold })
    }
}

/// The given title, else the text's top heading, else its first item or line.
fn title(given: Option<String>, brief: &Brief) -> String {
    let mut lines =
        brief.text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter(|line| !line.is_empty()).take(30);
    let heading = lines.find_map(|line| line.strip_prefix('#')?.strip_prefix(char::is_whitespace));
    let heading =
        heading.filter(|heading| !["plan", "goal", "todo", "tasks"].contains(&heading.trim().to_lowercase().as_str()));
    let first = brief.items.iter().find(|item| !item.done).map(|item| item.title.as_str());
    text::line(given.as_deref().or(heading).or(first).unwrap_or(&brief.text), 100)
}
