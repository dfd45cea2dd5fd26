//! The event log.

use agentloop_protocol::{Event, EventKind, ListEvents, Millis, Page, Result};
use rusqlite::params;

use crate::store::{Db, before, page, word};

const PAGE: u32 = 100;

impl Db {
    pub fn add_event(&self, at: Millis, run: Option<&str>, kind: EventKind, text: &str) -> Result<()> {
        let sql = "INSERT INTO events (at, run, kind, text) VALUES (?, ?, ?, ?)";
        self.run(sql, params![at, run, kind.to_string(), text]).map(drop)
    }

    pub fn events(&self, filter: &ListEvents) -> Result<Page<Event>> {
        let run = if filter.run.is_some() { "run = ?1" } else { "?1 IS NULL" };
        let (range, bound) = match filter.after {
            Some(after) => ("seq > ?2 ORDER BY seq", after),
            None => ("seq < ?2 ORDER BY seq DESC", before(filter.cursor.as_deref())?),
        };
        let sql = format!("SELECT seq, at, run, kind, text FROM events WHERE {run} AND {range} LIMIT ?3");
        let rows = self.rows(&sql, params![filter.run, bound, PAGE + 1], |row| {
            let id = row.get(0)?;
            Ok((id, Event { id, at: row.get(1)?, run: row.get(2)?, kind: word(row, 3)?, text: row.get(4)? }))
        })?;
        Ok(page(rows, PAGE))
    }
}
