//! The connections: one thread writes, in groups that share a sync to disk, and callers read for themselves.

use std::path::Path;
use std::sync::{Mutex, PoisonError, mpsc};

use agentloop_protocol::{Doing, Error, Page, Result};
use rusqlite::{Connection, OpenFlags, Params, Row};
use rusqlite_migration::{M, Migrations};
use serde::de::{DeserializeOwned, IntoDeserializer};
use tokio::sync::oneshot;

const MIGRATIONS: &[M<'_>] = &[M::up(include_str!("../migrations/1.sql"))];
const GROUP: usize = 256;

/// Runs inside the group's transaction. It says whether it succeeded, and how to answer once the group's fate is known.
type Write = Box<dyn FnOnce(&Db) -> (bool, Answer) + Send>;
type Answer = Box<dyn FnOnce(Result<()>)>;

pub struct Store {
    writes: mpsc::Sender<Write>,
    reader: Mutex<Db>,
}

/// One connection. Its methods are grouped by table in this crate's other files.
pub struct Db(Connection);

impl Store {
    pub fn open(state: &Path) -> Result<Self> {
        let path = state.join("agentloop.db");
        let damaged = |error: &dyn std::fmt::Display| {
            Error::unavailable(
                format!("The database {} cannot be opened: {error}.", path.display()),
                "Free some disk space, restore the file from a backup, or move it aside to start with no history.",
            )
        };
        // Read-only, because a connection that can write may checkpoint the file when it closes.
        if path.exists() {
            let version: u32 = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)
                .and_then(|peek| peek.pragma_query_value(None, "user_version", |row| row.get(0)))
                .map_err(|error| damaged(&error))?;
            if version as usize > MIGRATIONS.len() {
                return Err(Error::conflict(
                    format!("The database {} was written by a newer agentloop (format {version}).", path.display()),
                    "Upgrade agentloop. Nothing was changed.",
                ));
            }
        }
        let mut writer = connect(&path).map_err(|error| damaged(&error))?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut writer.0).map_err(|error| damaged(&error))?;
        let reader = Mutex::new(connect(&path).map_err(|error| damaged(&error))?);
        let (writes, queue) = mpsc::channel();
        std::thread::Builder::new()
            .name("store".into())
            .spawn(move || write_groups(&writer, &queue))
            .doing("start the store")?;
        Ok(Self { writes, reader })
    }

    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        read(&self.reader.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Queues `write` at once, behind all earlier ones. It happens whole or not at all, whether or not the result is
    /// awaited, and the result comes when it is on disk.
    pub fn write<T, F>(&self, write: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Db) -> Result<T> + Send + 'static,
    {
        let (tell, told) = oneshot::channel();
        let _ = self.writes.send(Box::new(move |db| {
            let result = write(db);
            (result.is_ok(), Box::new(move |group| drop(tell.send(result.and_then(|value| group.map(|()| value))))))
        }));
        async { told.await.doing("write to the database; is the disk full")? }
    }
}

fn connect(path: &Path) -> rusqlite::Result<Db> {
    let connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
         PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024;",
    )?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(Db(connection))
}

fn write_groups(db: &Db, queue: &mpsc::Receiver<Write>) {
    while let Ok(first) = queue.recv() {
        let mut answers = Vec::new();
        let group = (|| {
            db.run("BEGIN IMMEDIATE", [])?;
            for write in std::iter::once(first).chain(queue.try_iter()).take(GROUP) {
                db.run("SAVEPOINT one", [])?;
                let (succeeded, answer) = write(db);
                answers.push(answer);
                if !succeeded {
                    db.run("ROLLBACK TO one", [])?;
                }
                db.run("RELEASE one", [])?;
            }
            db.run("COMMIT", []).map(drop)
        })();
        if !db.0.is_autocommit()
            && let Err(error) = db.run("ROLLBACK", [])
        {
            tracing::error!("{error}");
        }
        for answer in answers {
            answer(group.clone());
        }
    }
}

impl Db {
    /// How many rows changed.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.0.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).doing("write to the database")
    }

    /// The new row's `seq`.
    pub(crate) fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        self.run(sql, params).map(|_| self.0.last_insert_rowid())
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = || self.0.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>();
        rows().doing("read the database")
    }

    pub(crate) fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, params, read)?.pop())
    }
}

fn unreadable(column: usize, error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(error))
}

pub(crate) fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| unreadable(column, error))
}

pub(crate) fn word<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    T::deserialize(row.get_ref(column)?.as_str()?.into_deserializer())
        .map_err(|error: serde::de::value::Error| unreadable(column, error))
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).doing("serialise a row")
}

/// The `seq` below which the page that `cursor` names begins.
pub(crate) fn before(cursor: Option<&str>) -> Result<i64> {
    cursor.map_or(Ok(i64::MAX), |cursor| cursor.parse().map_err(|_| Error::bad_cursor()))
}

/// A page from up to `limit + 1` rows, each with its `seq`.
pub(crate) fn page<T>(mut rows: Vec<(i64, T)>, limit: u32) -> Page<T> {
    let more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    let cursor = rows.last().filter(|_| more).map(|(seq, _)| seq.to_string());
    Page { rows: rows.into_iter().map(|(_, row)| row).collect(), cursor }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failed_write_leaves_nothing_and_spares_its_group() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let first = store.write(|db| db.set_setting("a", "1"));
        let second = store.write(|db| db.set_setting("b", "2").and(Err::<(), _>(Error::bad_cursor())));
        let third = store.write(|db| db.set_setting("c", "3"));
        assert!(first.await.is_ok() && second.await.is_err() && third.await.is_ok());
        let stored = ["a", "b", "c"].map(|key| store.read(|db| db.setting(key)).unwrap());
        assert_eq!(stored, [Some("1".into()), None, Some("3".into())]);
    }

    #[test]
    fn a_newer_database_is_refused_untouched() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("agentloop.db");
        Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 999; CREATE TABLE later (x)").unwrap();
        let bytes = std::fs::read(&path).unwrap();
        assert!(Store::open(dir.path()).err().unwrap().cause.contains("newer agentloop"));
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
}
