//! Generates the page's types from the protocol's.

use std::collections::BTreeMap;

use agentloop_protocol::*;
use ts_rs::{TS, TypeVisitor};

/// Declarations by name, of the visited types and all that they mention.
struct Declarations(ts_rs::Config, BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_some() && self.1.insert(T::ident(&self.0), T::decl(&self.0)).is_none() {
            T::visit_dependencies(self);
        }
    }
}

fn generate() -> String {
    let mut all = Declarations(ts_rs::Config::new().with_large_int("number"), BTreeMap::new());
    macro_rules! visit {
        ($($name:ty),*) => { $(all.visit::<$name>();)* };
    }
    visit!(StateView, Launch, Launched, ListRuns, ListMessages, ListEvents, Page<Event>, ReadRun, TextPage, Change);
    visit!(ReadTranscript, TranscriptPage, ControlRun, LandRun, SendMessage, ConnectorView, ChangeConnector, Error);
    visit!(crate::replay::Replay);

    let mut file = String::from("// Generated from protocol/ by `UPDATE_TYPES=1 cargo test -p agentloop-dashboard`.\n");
    for declaration in all.1.values() {
        let lines: Vec<_> = declaration.lines().map(str::trim_end).collect();
        file += &format!("\nexport {}\n", lines.join("\n"));
    }
    let by_kind = |names: fn(Kind) -> Vec<&'static str>| {
        let kinds = [Kind::Task, Kind::Plan, Kind::Metric, Kind::Goal];
        let rows = kinds.map(|kind| format!("  {kind}: {:?},\n", names(kind))).concat();
        format!("Record<Kind, (keyof Launch)[]> = {{\n{rows}}};\n")
    };
    file += &format!("\nexport const ARGUMENTS: {}", by_kind(|kind| kind.arguments(Caller::Local)));
    file += &format!("\nexport const REQUIRED: {}", by_kind(|kind| kind.required().to_vec()));
    file
}

#[test]
fn the_committed_types_are_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/web/src/protocol.ts");
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(path, generate()).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(committed == generate(), "{path} is stale: run `UPDATE_TYPES=1 cargo test -p agentloop-dashboard`");
}
