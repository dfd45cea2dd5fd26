//! Messages, questions and their answers. A message's id is `m` and its `seq`.

use agentloop_protocol::{
    Code, Error, ListMessages, Message, MessageKind, Millis, Page, Question, Result, Sender, text,
};
use rusqlite::{Row, params, params_from_iter, types::Value};

use crate::store::{Db, before, page, word};

const SELECT: &str = "SELECT seq, at, sender, kind, text, run, reply_to FROM messages";
const PAGE: u32 = 50;

pub struct NewMessage {
    pub at: Millis,
    pub from: Sender,
    pub kind: MessageKind,
    pub text: String,
    pub run: Option<String>,
    /// The item whose worker asks.
    pub item: Option<u32>,
    pub reply_to: Option<String>,
}

impl Db {
    /// A reply closes the question that it answers.
    pub fn add_message(&self, new: NewMessage) -> Result<Message> {
        let NewMessage { at, from, kind, text, run, item, reply_to } = new;
        let question = reply_to.as_deref().and_then(seq_of);
        if question.is_some() {
            self.run("UPDATE messages SET open = 0 WHERE seq = ?", [question])?;
        }
        let open = kind == MessageKind::Question && from != Sender::User;
        let seq = self.insert(
            "INSERT INTO messages (at, sender, kind, run, item, reply_to, open, text) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![at, from.to_string(), kind.to_string(), run, item, question, open, text],
        )?;
        Ok(Message { id: id_of(seq), at, from, kind, text, run, reply_to })
    }

    pub fn message(&self, id: &str) -> Result<Message> {
        let found = self.row(&format!("{SELECT} WHERE seq = ?"), [seq_of(id)], read)?;
        found.map(|(_, message)| message).ok_or_else(|| {
            let cause = format!("There is no message `{}`.", text::line(id, 60));
            Error::new(Code::NotFound, cause, "The status lists open questions with their ids.")
        })
    }

    pub fn messages(&self, filter: &ListMessages) -> Result<Page<Message>> {
        let mut sql = format!("{SELECT} WHERE seq < ?");
        let mut values = vec![Value::from(before(filter.cursor.as_deref())?)];
        for (column, value) in [("kind", filter.kind.map(|kind| kind.to_string())), ("run", filter.run.clone())] {
            if let Some(value) = value {
                sql += &format!(" AND {column} = ?");
                values.push(value.into());
            }
        }
        sql += &format!(" ORDER BY seq DESC LIMIT {}", PAGE + 1);
        Ok(page(self.rows(&sql, params_from_iter(values), read)?, PAGE))
    }

    /// The first `most` after the message `id`, or else the last `most`. Oldest first.
    pub fn messages_after(&self, id: Option<&str>, most: u32) -> Result<Vec<Message>> {
        let sql = format!("{SELECT} WHERE seq > ? ORDER BY seq {} LIMIT ?", if id.is_some() { "ASC" } else { "DESC" });
        let mut rows = self.rows(&sql, params![id.and_then(seq_of).unwrap_or(0), most], read)?;
        rows.sort_by_key(|(seq, _)| *seq);
        Ok(rows.into_iter().map(|(_, message)| message).collect())
    }

    /// What people said to a run, latest first. A question's first answer is not among it, but an afterthought is.
    pub fn steering(&self, run: &str, most: u32) -> Result<Vec<String>> {
        let sql = "SELECT text FROM messages AS said WHERE run = ?1 AND sender != 'agent' AND kind != 'question'
                       AND ((SELECT kind FROM messages WHERE seq = said.reply_to) IS NOT 'question'
                           OR seq > (SELECT min(seq) FROM messages WHERE run = ?1 AND reply_to = said.reply_to))
                   ORDER BY seq DESC LIMIT ?2";
        self.rows(sql, params![run, most], |row| row.get(0))
    }

    /// The answers to the last question that a worker asked about `item`.
    pub fn answers(&self, run: &str, item: Option<u32>) -> Result<Vec<String>> {
        let sql = "SELECT text FROM messages WHERE run = ?1 AND reply_to =
                       (SELECT max(seq) FROM messages WHERE run = ?1 AND sender = 'agent' AND item IS ?2)
                   ORDER BY seq";
        self.rows(sql, params![run, item], |row| row.get(0))
    }

    /// What the workers of `run` have asked in vain so far.
    pub fn questions_of(&self, run: &str) -> Result<Vec<Question>> {
        let sql = "SELECT seq, text, run, item FROM messages WHERE run = ? AND open AND sender = 'agent' ORDER BY seq";
        self.rows(sql, [run], question)
    }

    /// The latest open questions of chats and of live runs.
    pub fn open_questions(&self, most: u32) -> Result<Vec<Question>> {
        let sql = "SELECT seq, text, run, item FROM messages INDEXED BY messages_open WHERE open
                       AND (sender != 'agent' OR (SELECT ended_at FROM runs WHERE id = run) IS NULL)
                   ORDER BY seq DESC LIMIT ?";
        self.rows(sql, [most], question)
    }
}

fn id_of(seq: i64) -> String {
    format!("m{seq}")
}

fn seq_of(id: &str) -> Option<i64> {
    id.trim().strip_prefix('m')?.parse().ok()
}

fn read(row: &Row<'_>) -> rusqlite::Result<(i64, Message)> {
    let seq = row.get(0)?;
    let message = Message {
        id: id_of(seq),
        at: row.get(1)?,
        from: word(row, 2)?,
        kind: word(row, 3)?,
        text: row.get(4)?,
        run: row.get(5)?,
        reply_to: row.get::<_, Option<i64>>(6)?.map(id_of),
    };
    Ok((seq, message))
}

fn question(row: &Row<'_>) -> rusqlite::Result<Question> {
    Ok(Question { id: id_of(row.get(0)?), text: row.get(1)?, run: row.get(2)?, item: row.get(3)? })
}
