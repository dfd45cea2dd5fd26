//! The tool list. Hosted clients cache it for hours, so nothing in it depends on the daemon's state.

use agentloop_protocol::{
    Caller, ControlRun, GetRun, GetStatus, Kind, LandRun, Launch, ReadProject, ReadRun, SendMessage,
};
use rmcp::model::{JsonObject, MetaObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Status,
    ReadProject,
    Launch(Kind),
    GetRun,
    ReadRun,
    SendMessage,
    Control,
    Land,
}

struct Entry {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    verb: Verb,
}

macro_rules! entry {
    ($name:literal, $title:literal, $verb:expr) => {
        Entry {
            name: $name,
            title: $title,
            description: include_str!(concat!("../../text/tools/", $name, ".md")),
            verb: $verb,
        }
    };
}

const ENTRIES: [Entry; 11] = [
    entry!("agentloop_status", "Show status", Verb::Status),
    entry!("read_project", "Read a project", Verb::ReadProject),
    entry!("dispatch_task", "Start a task", Verb::Launch(Kind::Task)),
    entry!("start_loop", "Start a plan loop", Verb::Launch(Kind::Plan)),
    entry!("start_metric_loop", "Start a metric loop", Verb::Launch(Kind::Metric)),
    entry!("start_goal_loop", "Start a goal loop", Verb::Launch(Kind::Goal)),
    entry!("get_run", "Show a run", Verb::GetRun),
    entry!("read_run", "Review a run", Verb::ReadRun),
    entry!("send_message", "Send a message", Verb::SendMessage),
    entry!("control_run", "Control a run", Verb::Control),
    entry!("land_run", "Merge a run", Verb::Land),
];

impl Verb {
    pub fn named(name: &str) -> Option<Self> {
        ENTRIES.iter().find(|entry| entry.name == name).map(|entry| entry.verb)
    }

    /// Clients older than 2025-06-18 look for the title here.
    fn hints(self, title: &str) -> ToolAnnotations {
        ToolAnnotations::with_title(title)
            .read_only(matches!(self, Self::Status | Self::ReadProject | Self::GetRun | Self::ReadRun))
            // Landing is where agents' work reaches the user's own branch, so clients should always ask first.
            .destructive(self == Self::Land)
            .open_world(false)
    }

    fn schema(self) -> JsonObject {
        match self {
            Self::Status => whole::<GetStatus>(),
            Self::ReadProject => whole::<ReadProject>(),
            Self::GetRun => whole::<GetRun>(),
            Self::ReadRun => whole::<ReadRun>(),
            Self::SendMessage => whole::<SendMessage>(),
            Self::Control => whole::<ControlRun>(),
            Self::Land => whole::<LandRun>(),
            Self::Launch(kind) => {
                let (mut properties, _) = fields::<Launch>();
                let taken = kind.arguments(Caller::Chat);
                properties.retain(|name, _| taken.contains(&name.as_str()));
                object(properties, json!(kind.required()))
            }
        }
    }
}

pub fn names() -> String {
    ENTRIES.map(|entry| entry.name).join(", ")
}

pub fn tools(widget_uri: &str) -> Vec<Tool> {
    let tool = |entry: Entry| {
        let tool = Tool::new(entry.name, entry.description.trim(), entry.verb.schema())
            .with_title(entry.title)
            .with_annotations(entry.verb.hints(entry.title));
        if matches!(entry.verb, Verb::Launch(_) | Verb::GetRun) {
            tool.with_meta(MetaObject(JsonObject::from_iter([("ui".into(), json!({ "resourceUri": widget_uri }))])))
        } else {
            tool
        }
    };
    ENTRIES.map(tool).into()
}

fn whole<T: JsonSchema>() -> JsonObject {
    let (properties, required) = fields::<T>();
    object(properties, required)
}

fn object(properties: JsonObject, required: Value) -> JsonObject {
    let schema = [("type", json!("object")), ("properties", properties.into()), ("required", required)];
    schema.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect()
}

/// A request's properties, and the names of the required ones.
fn fields<T: JsonSchema>() -> (JsonObject, Value) {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let properties = schema["properties"].as_object().into_iter().flatten();
    (properties.map(|(name, property)| (name.clone(), flatten(property))).collect(), schema["required"].clone())
}

/// Drops what hosted clients stumble on: nullable unions, formats and bounds.
fn flatten(property: &Value) -> Value {
    let kept = property.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let value = match (key.as_str(), value) {
            ("type", Value::Array(types)) => types.iter().find(|name| *name != "null")?.clone(),
            ("enum", Value::Array(words)) => words.iter().filter(|word| !word.is_null()).cloned().collect(),
            ("items", _) => flatten(value),
            ("type" | "description", _) => value.clone(),
            _ => return None,
        };
        Some((key.clone(), value))
    });
    Value::Object(kept.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::widget::Widget;

    #[test]
    fn the_list_stays_small() {
        let list = json!({ "jsonrpc": "2.0", "id": 1, "result": { "tools": tools(&Widget::new("").uri) } });
        let size = list.to_string().len();
        assert!(size < 15_900, "{size} characters leave no room under 16,000 for cache hints");
    }

    #[test]
    fn schemas_are_flat_and_complete() {
        for tool in tools("") {
            let properties = tool.input_schema["properties"].as_object().unwrap();
            for (name, property) in properties {
                let typed = match property["type"].as_str() {
                    Some("array") => property["items"] == json!({ "type": "string" }),
                    other => matches!(other, Some("string" | "integer" | "number" | "boolean")),
                };
                assert!(typed, "{}.{name}: {property}", tool.name);
            }
            if let Some(Verb::Launch(kind)) = Verb::named(&tool.name) {
                assert_eq!(properties.len(), kind.arguments(Caller::Chat).len(), "{}", tool.name);
            }
        }
        assert_eq!(
            Verb::ReadRun.schema()["properties"]["role"]["enum"],
            json!(["worker", "critic", "supervisor", "fixer"])
        );
    }
}
