//! A run's cycles and sessions.

use agentloop_protocol::{Cycle, Result, SessionView};
use rusqlite::params;

use crate::store::{Db, json, to_json};

impl Db {
    pub fn save_session(&self, run: &str, session: &SessionView) -> Result<()> {
        let sql =
            "INSERT INTO sessions (run, number, body) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body";
        self.run(sql, params![run, session.number, to_json(session)?]).map(drop)
    }

    pub fn sessions(&self, run: &str) -> Result<Vec<SessionView>> {
        self.rows("SELECT body FROM sessions WHERE run = ? ORDER BY number", [run], |row| json(row, 0))
    }

    /// Adds a cycle, with the time and cost of those sessions of its item that no earlier cycle has counted.
    pub fn add_cycle(&self, run: &str, mut cycle: Cycle) -> Result<()> {
        let sessions: Vec<SessionView> = self.rows(
            "UPDATE sessions SET counted = 1
             WHERE run = ? AND NOT counted AND body ->> 'cycle' = ? AND body ->> 'item' IS ? RETURNING body",
            params![run, cycle.number, cycle.item],
            |row| json(row, 0),
        )?;
        cycle.duration_ms = sessions.iter().map(|session| cycle.at - session.started_at).max();
        cycle.cost_usd = sessions.iter().filter_map(|session| session.cost_usd).reduce(|a, b| a + b);
        cycle.tokens = sessions.iter().filter_map(|session| session.tokens).reduce(u64::saturating_add);
        self.run("INSERT INTO cycles (run, body) VALUES (?, ?)", [run, &to_json(&cycle)?]).map(drop)
    }

    pub fn cycles(&self, run: &str) -> Result<Vec<Cycle>> {
        self.rows("SELECT body FROM cycles WHERE run = ? ORDER BY seq", [run], |row| json(row, 0))
    }
}
