//! The MCP Apps resource: a live card of a run, drawn inside the chat.

use rmcp::ErrorData;
use rmcp::model::{ReadResourceResult, Resource, ResourceContents};

use crate::oauth::digest;

pub const MIME_TYPE: &str = "text/html;profile=mcp-app";
const PREFIX: &str = "ui://agentloop/run-";

pub struct Widget {
    /// Changes with the page, because hosts cache by it.
    pub uri: String,
    html: &'static str,
}

impl Widget {
    pub fn new(html: &'static str) -> Self {
        Self { uri: format!("{PREFIX}{}", &digest(html)[..8]), html }
    }

    pub fn resource(&self) -> Resource {
        Resource::new(&self.uri, "run").with_description("A live card of a run").with_mime_type(MIME_TYPE)
    }

    /// Answers for any version: a host's cached tool list can outlive an upgrade.
    pub fn read(&self, uri: String) -> Result<ReadResourceResult, ErrorData> {
        if !uri.starts_with(PREFIX) {
            let message = format!("There is no such resource. The only one is {}.", self.uri);
            return Err(ErrorData::resource_not_found(message, Some(serde_json::json!({ "uri": uri }))));
        }
        Ok(ReadResourceResult::new(vec![ResourceContents::text(self.html, uri).with_mime_type(MIME_TYPE)]))
    }
}
