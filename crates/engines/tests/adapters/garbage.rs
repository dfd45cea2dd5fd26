use agentloop_engines::Output;
use agentloop_protocol::SessionEnd;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::{Bench, ENGINES};

const KEYS: &str = "type subtype message content text id name input error result usage input_tokens output_tokens \
    item command exit_code status rate_limit_info resetsAt utilization method params update sessionUpdate kind attempt";
const TYPES: &str =
    "assistant user system result rate_limit_event item.started item.completed turn.completed turn.failed";
const WORDS: &str =
    "text tool_use tool_result Bash api_retry rejected agent_message command_execution tool_call message";

fn word(words: &'static str) -> impl Strategy<Value = String> {
    select(words.split_whitespace().map(String::from).collect::<Vec<_>>())
}

/// The engines' own words, in shapes that they never have.
fn event() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        word(WORDS).prop_map(Value::from),
        ".{0,12}".prop_map(|text| format!("usage limit, try again at {text}").into()),
        select(vec![0, 1, 2, 4, u64::MAX]).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<Option<bool>>().prop_map(Value::from),
    ];
    let object = |values| prop::collection::vec((word(KEYS), values), 0..6).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(3, 30, 5, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    let method = word("session/update session/request_permission other");
    (object(value.boxed()), word(TYPES), prop::option::of(method)).prop_map(|(mut event, kind, method)| {
        (event["type"], event["method"]) = (kind.into(), method.into());
        event
    })
}

fn line() -> impl Strategy<Value = Vec<u8>> {
    let whole = || event().prop_map(|event| event.to_string().into_bytes());
    prop_oneof![6 => whole(), 1 => cut(whole()), 1 => any::<Vec<u8>>()]
}

fn cut(line: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    (line, any::<Index>()).prop_map(|(line, at)| line[..at.index(line.len())].to_vec())
}

fn read(engine: &str, lines: &[Vec<u8>], stderr: &str) -> (Output, SessionEnd) {
    let (mut reader, mut out) = (Bench::new().start(engine).reader, Output::default());
    lines.iter().for_each(|line| reader.line(line, &mut out));
    (out, reader.finish(Some(1), stderr).end)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_stream_panics_a_reader_or_draws_a_broken_reply(
        engine in select(&ENGINES[..]),
        lines in prop::collection::vec(line(), 0..20),
        stderr in ".{0,40}",
    ) {
        for reply in read(engine, &lines, &stderr).0.reply.split_inclusive(|byte| *byte == b'\n') {
            prop_assert!(reply.ends_with(b"\n") && serde_json::from_slice::<Value>(reply).is_ok());
        }
    }

    #[test]
    fn cut_lines_never_make_a_result(
        engine in select(&ENGINES[..]),
        lines in prop::collection::vec(cut(event().prop_map(|event| event.to_string().into_bytes())), 0..5),
    ) {
        prop_assert!(matches!(read(engine, &lines, "").1, SessionEnd::Transient(_)));
    }
}
