//! Generates `docs/tools.md` from the tool list and the prompts.

use std::fmt::Write;
use std::path::Path;

use rmcp::model::Tool;
use serde_json::Value;

fn section(page: &mut String, tool: &Tool) -> std::fmt::Result {
    let hints = tool.annotations.as_ref().unwrap();
    let effect = match (hints.read_only_hint, hints.destructive_hint) {
        (Some(true), _) => "Read-only.",
        (_, Some(true)) => "Marked destructive, so that clients ask first.",
        _ => "Writes.",
    };
    writeln!(page, "\n## `{}`\n\n{}\n\n{effect}\n", tool.name, tool.description.as_deref().unwrap())?;
    writeln!(page, "| Argument | Type | Meaning |\n|---|---|---|")?;
    let required = tool.input_schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let mut properties: Vec<_> = tool.input_schema["properties"].as_object().unwrap().iter().collect();
    properties.sort_by_key(|(name, _)| (!required.iter().any(|needed| needed == *name), *name));
    for (name, property) in properties {
        let word = |word: &Value| format!("`{}`", word.as_str().unwrap());
        let kind = match property["enum"].as_array() {
            Some(words) => words.iter().map(word).collect::<Vec<_>>().join(", "),
            None => property["type"].as_str().unwrap().replace("array", "list of strings"),
        };
        let mark = if required.iter().any(|needed| needed == name) { " (required)" } else { "" };
        writeln!(page, "| `{name}`{mark} | {kind} | {} |", property["description"].as_str().unwrap_or_default())?;
    }
    Ok(())
}

#[test]
fn the_tools_page_is_current() {
    let mut page = include_str!("../../text/manual.md").to_owned();
    for tool in super::catalog::tools("") {
        section(&mut page, &tool).unwrap();
    }
    page.push_str("\n## Prompts\n\nEach takes an optional `project` and `goal`.\n\n| Prompt | Use |\n|---|---|\n");
    for prompt in crate::prompts::list() {
        writeln!(page, "| `{}` | {} |", prompt.name, prompt.description.unwrap()).unwrap();
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/tools.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let written = std::fs::read_to_string(path).unwrap_or_default();
    assert!(
        written.lines().eq(page.lines()),
        "docs/tools.md is stale: run `UPDATE_DOCS=1 cargo test -p agentloop-bridge`"
    );
}
