//! Small durable values by name.

use agentloop_protocol::Result;

use crate::store::Db;

impl Db {
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.row("SELECT value FROM settings WHERE key = ?", [key], |row| row.get(0))
    }

    pub fn set_setting(&self, key: &str, value: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", [key, value]).map(drop)
    }
}
