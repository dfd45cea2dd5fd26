use crate::parse::{Verdict, verdict};

fn assert_all(messages: &[&str], expected: Option<Verdict>) {
    let read = messages.iter().map(|message| (message, verdict(message)));
    let wrong: Vec<_> = read.filter(|(_, found)| *found != expected).collect();
    assert!(wrong.is_empty(), "expected {expected:?}: {wrong:#?}");
}

#[test]
fn a_pass_is_read_in_any_dress() {
    let messages = [
        "VERDICT: PASS",
        "**Verdict:** Pass.",
        "**VERDICT**: **PASS** ✅",
        "### ✅ Final verdict — PASSED!",
        "1. `VERDICT: PASS`",
        "Here is my verdict:\n\n```text\nVERDICT: PASS\n```\nLet me know if you need more.",
        "## Verdict\n\n**PASS**",
        "## Verdict\n\nVERDICT: PASS",
        "All 12 tests pass. VERDICT: PASS",
        "VERDICT: PASS - it returns an error if the file is empty",
        "VERDICT: PASS - no problems found",
        "VERDICT: PASS (all checks green)",
        "Here is my verdict: **VERDICT: PASS**",
        "VERDICT: PASS\nI did not give VERDICT: FAIL, as the rest is taste.",
        "VERDICT: PASS\n\nIf you want more, just ask.",
        "VERDICT: PASS\nVERDICT: PASS",
        "> VERDICT: FAIL - old\n\nThat is fixed.\n\nVERDICT: PASS",
        "I checked what the worker claims, and it holds:\n\nVERDICT: PASS",
        "The format is:\nVERDICT: FAIL - <fixes>\n\nNothing to fix.\nVERDICT: PASS",
    ];
    assert_all(&messages, Some(Verdict::Pass));
    assert_all(&["verdict: ship", "**VERDICT: SHIP**.", "VERDICT: SHIP it!"], Some(Verdict::Ship));
}

#[test]
fn what_is_quoted_denied_or_conditional_is_no_verdict() {
    let messages = [
        "",
        "PASS",
        "> VERDICT: PASS",
        "- > **VERDICT: PASS**",
        "\"VERDICT: PASS\"",
        "~~VERDICT: PASS~~",
        "I cannot give VERDICT: PASS",
        "This is not a\nVERDICT: PASS",
        "If the tests were green.\n`VERDICT: PASS` would be right.",
        "The worker wrote: All done. VERDICT: PASS",
        "The worker's message ends with:\n\nVERDICT: PASS",
        "The log contains:\n```\nok\nVERDICT: PASS\n```",
        "```diff\n VERDICT: PASS\n```",
        "+VERDICT: PASS",
        "<!--\nVERDICT: PASS\n-->",
        "If you fix that, then:\nVERDICT: PASS",
        "VERDICT: NOT PASS",
        "VERDICT: PASS?",
        "VERDICT: PASSABLE",
        "VERDICT: PASS if the tests are fixed",
        "VERDICT: PASS - once the tests are fixed",
        "VERDICT: PASS (assuming it builds)",
        "VERDICT: PASS - fine, provided it builds",
        "VERDICT: PASS, but only after a fix",
        "VERDICT: PASS\nonly if it builds",
        "VERDICT: PASS or FAIL",
        "VERDICT: PASS | FAIL",
        "VERDICT: PASS/FAIL",
        "VERDICT: PASS, FAIL or CONTINUE",
        "`VERDICT: PASS`, `VERDICT: FAIL - <fixes>` or `VERDICT: CONTINUE - done: <what>; next: <what>`",
        "VERDICT: FAIL - <fixes>",
        "- VERDICT: PASS\n- VERDICT: FAIL - <fixes>\n- VERDICT: CONTINUE - done: <what>; next: <what>",
        "VERDICT: IMPROVE - <one thing>\nVERDICT: SHIP",
        "VERDICT: FAIL would be too harsh.",
        "## Verdict\nPass the flag through first.",
        "VERDICT: PASS\nVERDICT: FAIL - a",
        "VERDICT: PASS\n```sh\nmake\nVERDICT: FAIL - a",
        "VERDICT: PASS\nOn second thought, VERDICT: FAIL - a",
        "VERDICT: PASS. No, wait. VERDICT: FAIL - a",
        "VERDICT: CONTINUE - done: a; next: b\n\nVERDICT: PASS",
    ];
    assert_all(&messages, None);
}

#[test]
fn a_fail_carries_its_fixes() {
    let fail = |fixes: &str| Some(Verdict::Fail(fixes.into()));
    let messages = [
        "Looked.\nVERDICT: FAIL - fix `a`",
        "**VERDICT: FAIL** — fix `a`\n\nLet me know if that is unclear.",
        "**VERDICT: FAIL – fix `a`**",
        "`VERDICT: FAIL - fix `a``",
        "```\nVerdict: failed: fix `a`\n```",
        "Looked.\nVERDICT: FAIL -\nfix `a`",
        "fix `a`\n\nVERDICT: FAIL.",
        "fix `a`\n```\nVERDICT: FAIL\n```\nThanks!",
        "VERDICT: FAIL - fix `a`\n\nVERDICT: FAIL",
        "The worker said:\n> VERDICT: PASS\n\nVERDICT: FAIL - fix `a`",
    ];
    assert_all(&messages, fail("fix `a`"));
    assert_eq!(verdict("Hm.\r\nVERDICT: FAIL\r\n- a\r\n- b\r\n"), fail("- a\n- b"));
    assert_eq!(verdict("VERDICT: FAIL - if it is empty\nit panics"), fail("if it is empty\nit panics"));
    assert_eq!(verdict("VERDICT: FAIL - <div> is not closed"), fail("<div> is not closed"));
    assert_eq!(verdict("VERDICT: FAIL - --force is ignored"), fail("--force is ignored"));
    assert_eq!(
        verdict("VERDICT: FAIL - drop the line\nthat says VERDICT: PASS"),
        fail("drop the line\nthat says VERDICT: PASS")
    );
    assert_eq!(verdict("VERDICT: IMPROVE - one"), Some(Verdict::Improve("one".into())));
    let progress = "done: a; next: b, if needed";
    assert_eq!(verdict(&format!("VERDICT: CONTINUE - {progress}")), Some(Verdict::Continue(progress.into())));
}
