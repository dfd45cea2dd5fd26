//! Arguments as chat models really send them. What can mean only one thing is mended; the rest is left to be refused.

use rmcp::model::JsonObject;
use serde_json::Value;

/// Gives each argument the type that the tool's `schema` has for it, and drops optional ones that say nothing.
pub fn mend(schema: &JsonObject, arguments: &mut JsonObject) {
    let required = schema.get("required").and_then(Value::as_array);
    arguments.retain(|name, value| {
        if value.is_null() || (value == "" && !required.is_some_and(|names| names.iter().any(|it| it == name))) {
            return false;
        }
        if let Some(mended) = schema.get("properties").and_then(|all| retyped(all.get(name)?, value)) {
            *value = mended;
        }
        true
    });
}

fn retyped(property: &Value, value: &Value) -> Option<Value> {
    match (property["type"].as_str()?, value) {
        ("string", Value::String(word)) => {
            let same = |known: &&Value| known.as_str().is_some_and(|known| known.eq_ignore_ascii_case(word.trim()));
            property["enum"].as_array()?.iter().find(same).cloned()
        }
        ("string", Value::Number(number)) => Some(number.to_string().into()),
        ("boolean", Value::String(word)) => word.trim().to_ascii_lowercase().parse::<bool>().ok().map(Into::into),
        ("number", Value::String(text)) => serde_json::from_str(text).ok().map(Value::Number),
        ("integer", Value::String(text)) => whole(text.trim().parse().ok()?),
        ("integer", Value::Number(number)) if number.is_f64() => whole(number.as_f64()?),
        ("array", Value::String(text)) if text.trim_start().starts_with('[') => serde_json::from_str(text).ok(),
        // Several globs in one string would be taken for one that matches nothing, and so would protect nothing.
        ("array", Value::String(text)) if !text.contains(|c: char| c == ',' || c == ';' || c.is_whitespace()) => {
            Some(vec![text.as_str()].into())
        }
        _ => None,
    }
}

fn whole(number: f64) -> Option<Value> {
    (number.fract() == 0.0 && number.abs() < 1e15).then(|| (number as i64).into())
}

#[cfg(test)]
mod tests {
    use rmcp::model::object;
    use serde_json::json;

    use super::*;
    use crate::tools::catalog;

    fn mended(arguments: &Value) -> Value {
        let tool = catalog::tools("").into_iter().find(|tool| tool.name == "start_metric_loop").unwrap();
        let mut arguments = object(arguments.clone());
        mend(&tool.input_schema, &mut arguments);
        arguments.into()
    }

    #[test]
    fn what_has_one_meaning_is_mended() {
        for (given, meant) in [
            (json!({"dryRun": "True", "threshold": "-2.5"}), json!({"dryRun": true, "threshold": -2.5})),
            (json!({"maxIterations": "8"}), json!({"maxIterations": 8})),
            (json!({"maxIterations": 8.0}), json!({"maxIterations": 8})),
            (json!({"direction": "Lower", "requestId": 17}), json!({"direction": "lower", "requestId": "17"})),
            (json!({"protect": "[\"a\", \"b\"]"}), json!({"protect": ["a", "b"]})),
            (json!({"filesInScope": "src/**"}), json!({"filesInScope": ["src/**"]})),
            (json!({"stopAt": "", "branch": "", "maxMinutes": "", "model": null}), json!({})),
        ] {
            assert_eq!(mended(&given), meant);
        }
    }

    #[test]
    fn what_is_in_doubt_is_left_alone() {
        for given in [
            json!({"dryRun": "yes", "threshold": "NaN", "direction": "up"}),
            json!({"maxIterations": 2.5, "maxMinutes": "an hour"}),
            json!({"maxIterations": "inf"}),
            json!({"protect": "a.py, b.py", "filesInScope": "a.py b.py"}),
            json!({"goal": "", "metric": "true", "verify": "[ -e a ]", "unknown": "7"}),
        ] {
            assert_eq!(mended(&given), given);
        }
    }
}
