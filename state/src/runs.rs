//! Runs. A spec and a state are the runner's own JSON, which the store does not look into.

use agentloop_protocol::{Code, Error, ListRuns, Millis, Page, Result, RunBrief, RunView, text};
use rusqlite::{params, params_from_iter, types::Value};

use crate::store::{Db, before, json, page, to_json};

pub struct NewRun {
    pub view: RunView,
    /// The project's absolute path.
    pub folder: Option<String>,
    pub request_id: Option<String>,
    /// Of the launch's arguments.
    pub digest: String,
    pub spec: String,
    pub state: String,
}

pub struct StoredRun {
    /// Its place in launch order.
    pub seq: i64,
    pub view: RunView,
    pub state: String,
}

impl Db {
    pub fn add_run(&self, run: &NewRun) -> Result<i64> {
        let view = &run.view;
        let search = format!("{}\n{}", view.title, view.project.as_deref().unwrap_or_default()).to_lowercase();
        let seq = self.insert(
            "INSERT INTO runs (id, kind, status, folder, search, request_id, digest, brief) VALUES (?, ?, '', ?, ?, ?, ?, '')",
            params![view.id, view.kind.to_string(), run.folder, search, run.request_id, run.digest],
        )?;
        self.run("INSERT INTO specs VALUES (?, ?)", [&view.id, &run.spec])?;
        self.save_run(view, &run.state)?;
        Ok(seq)
    }

    pub fn save_run(&self, view: &RunView, state: &str) -> Result<()> {
        let landing = view.landing.as_ref().map(|landing| landing.status.to_string());
        self.run(
            "UPDATE runs SET status = ?, ended_at = ?, brief = ?,
                 unlanded_at = CASE ? WHEN 'checking' THEN unixepoch() * 1000
                                      WHEN 'refused' THEN coalesce(unlanded_at, unixepoch() * 1000) END
             WHERE id = ?",
            params![view.status.to_string(), view.ended_at, to_json(&view.brief())?, landing, view.id],
        )?;
        self.run("INSERT OR REPLACE INTO states VALUES (?, ?, ?)", params![view.id, to_json(view)?, state]).map(drop)
    }

    pub fn delete_run(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM runs WHERE id = ?", [id]).map(drop)
    }

    /// The id of the one run that starts with `prefix`.
    pub fn find_run(&self, prefix: &str) -> Result<String> {
        let prefix = prefix.trim();
        let sql = "SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' LIMIT 2";
        let mut ids = self.rows(sql, [prefix], |row| row.get(0))?;
        let shown = text::line(prefix, 60);
        match ids.pop() {
            Some(id) if ids.is_empty() => Ok(id),
            Some(_) => Err(Error::invalid(format!("Several runs start with `{shown}`."), "Give more of the id.")),
            None => Err(missing(&shown)),
        }
    }

    /// If its view cannot be read, the run still comes back, with no more than a list knows of it.
    pub fn load_run(&self, id: &str) -> Result<StoredRun> {
        let sql = "SELECT seq, view, state, brief FROM runs LEFT JOIN states ON run = id WHERE id = ?";
        let run = self.row(sql, [id], |row| {
            let (view, state) = match json(row, 1) {
                Ok(view) => (view, row.get(2).unwrap_or_default()),
                Err(_) => {
                    let RunBrief { kind, title, project, status, created_at, ended_at, .. } =
                        json(row, 3).unwrap_or_default();
                    let id = id.to_owned();
                    (
                        RunView { id, kind, title, project, status, created_at, ended_at, ..RunView::default() },
                        String::new(),
                    )
                }
            };
            Ok(StoredRun { seq: row.get(0)?, view, state })
        })?;
        run.ok_or_else(|| missing(id))
    }

    pub fn spec(&self, id: &str) -> Result<String> {
        self.row("SELECT spec FROM specs WHERE run = ?", [id], |row| row.get(0))?.ok_or_else(|| missing(id))
    }

    /// Oldest first.
    pub fn live_runs(&self) -> Result<Vec<String>> {
        self.rows("SELECT id FROM runs WHERE ended_at IS NULL ORDER BY seq", [], |row| row.get(0))
    }

    pub fn runs_ended_before(&self, time: Millis) -> Result<Vec<String>> {
        self.rows("SELECT id FROM runs WHERE ended_at < ?", [time], |row| row.get(0))
    }

    /// The latest `most`, then as many of the 100 before them that ended unfinished after `time`. Latest first.
    pub fn recent_ends(&self, most: u32, time: Millis) -> Result<Vec<RunBrief>> {
        let latest = "SELECT brief FROM runs WHERE ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT ?";
        let unfinished = "SELECT brief FROM runs WHERE status || '' NOT IN ('done', 'passed', 'cancelled') AND seq IN
                              (SELECT seq FROM runs WHERE ended_at > ?2 ORDER BY ended_at DESC LIMIT 100 OFFSET ?1)
                          ORDER BY +ended_at DESC LIMIT ?1";
        let mut briefs = self.rows(latest, [most], |row| Ok(json(row, 0).ok()))?;
        briefs.extend(self.rows(unfinished, params![most, time], |row| Ok(json(row, 0).ok()))?);
        Ok(briefs.into_iter().flatten().collect())
    }

    /// Runs whose landing began after `time`, and was refused or has no outcome. Latest first.
    pub fn unlanded_since(&self, time: Millis, most: u32) -> Result<Vec<String>> {
        let sql = "SELECT id FROM runs WHERE unlanded_at > ? ORDER BY unlanded_at DESC LIMIT ?";
        self.rows(sql, params![time, most], |row| row.get(0))
    }

    pub fn run_with_request(&self, request_id: &str) -> Result<Option<String>> {
        self.row("SELECT id FROM runs WHERE request_id = ? LIMIT 1", [request_id], |row| row.get(0))
    }

    /// One that is live comes first.
    pub fn last_run_with_digest(&self, digest: &str) -> Result<Option<String>> {
        let sql = "SELECT id FROM runs WHERE digest = ? ORDER BY ended_at IS NULL DESC, seq DESC LIMIT 1";
        self.row(sql, [digest], |row| row.get(0))
    }

    /// Whether any run belongs to exactly this folder.
    pub fn has_folder(&self, folder: &str) -> Result<bool> {
        Ok(self.row("SELECT 1 FROM runs WHERE folder = ? LIMIT 1", [folder], |_| Ok(()))?.is_some())
    }

    /// Every folder that has a run. It steps through the index, so the number of runs does not matter.
    pub fn folders(&self) -> Result<Vec<String>> {
        let sql = "WITH RECURSIVE each (name) AS (
                       SELECT '' UNION ALL
                       SELECT (SELECT min(folder) FROM runs WHERE folder > name) FROM each WHERE name IS NOT NULL)
                   SELECT name FROM each WHERE name > ''";
        self.rows(sql, [], |row| row.get(0))
    }

    /// `filter.folder` must match exactly.
    pub fn runs(&self, filter: &ListRuns) -> Result<Page<RunBrief>> {
        let limit = filter.limit.unwrap_or(30).clamp(1, 200);
        let conditions: [(&str, Option<Value>); 7] = [
            ("SELECT seq, brief FROM runs WHERE seq < ?", Some(before(filter.cursor.as_deref())?.into())),
            (" AND status = ?", filter.status.map(|status| status.to_string().into())),
            (" AND kind = ?", filter.kind.map(|kind| kind.to_string().into())),
            (" AND folder = ?", filter.folder.clone().map(Value::from)),
            (" AND instr(search, ?)", filter.search.as_ref().map(|search| search.to_lowercase().into())),
            (" AND (ended_at IS NOT NULL) = ?", filter.ended.map(Value::from)),
            (" ORDER BY seq DESC LIMIT ?", Some((limit + 1).into())),
        ];
        let (sql, values): (String, Vec<Value>) =
            conditions.into_iter().filter_map(|(sql, value)| Some((sql, value?))).unzip();
        let rows = self.rows(&sql, params_from_iter(values), |row| Ok(Some(row.get(0)?).zip(json(row, 1).ok())))?;
        Ok(page(rows.into_iter().flatten().collect(), limit))
    }
}

fn missing(id: &str) -> Error {
    Error::new(
        Code::NotFound,
        format!("There is no run `{id}`."),
        "The status lists live and recent runs with their ids.",
    )
}
