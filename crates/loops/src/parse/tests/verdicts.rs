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
        "Tests pass, so VERDICT: PASS",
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
        "The worker says that tests pass, so VERDICT: PASS",
        "Tests fail, so VERDICT: PASS is out of the question",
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

#[test]
fn a_pass_that_is_taken_back_or_contradicted_is_no_verdict() {
    let afterthoughts = [
        "Correction: VERDICT: FAIL - tests are missing",
        "Revised verdict: FAIL - fix the import",
        "Updated verdict: FAIL",
        "Updated verdict: CONTINUE - done: a; next: b",
        "Changing my verdict to FAIL.",
        "The import is broken, so my verdict is now **FAIL**.",
        "I missed a bug: VERDICT: FAIL - off by one",
        "Hmm, the worker said tests pass but they don't. VERDICT: FAIL - fix the tests",
        "Wait, the tests do not build.",
        "Sorry, I spoke too soon: `a` is missing.",
        "Edit: the build breaks, so this is a FAIL.",
        "### Overall\nVERDICT: REJECT - the function is missing",
        "### Overall\nVERDICT: NEEDS WORK",
        "### Tests\n**Verdict:** ❌",
        "### Tests\nVerdict: insufficient",
        "### Overall\nVERDICT: PASS - once the tests are fixed",
        "## Final verdict\n\n**Changes requested**",
        "**Overall: FAIL** - no tests",
        "**Final decision:** rejected",
        "FAIL - no tests",
        "Result: FAIL - no tests",
        "**Update:** two tests are red, so this should not pass.",
        "Actually no, that's wrong — FAIL.",
        "> Correction: VERDICT: FAIL - a",
        "| Tests verdict | FAIL |",
    ];
    for accepted in ["VERDICT: PASS", "### Style\nVerdict: PASS", "VERDICT: SHIP"] {
        afterthoughts.iter().for_each(|later| assert_all(&[&format!("{accepted}\n\n{later}")], None));
    }
    let messages = [
        "VERDICT: PASS. Changing my verdict to FAIL.",
        "### Tests\nVerdict: NEEDS WORK - none\n### Style\nVerdict: PASS",
        "### Tests\nStatus: FAIL\n### Style\nVerdict: PASS",
        "VERDICT: CONTINUE - done: a; next: b. Correction: VERDICT: FAIL - c",
        "Item 2 verdict: FAIL - missing\n\nVerdict: PASS",
        "## Overall\n**REJECTED**\n## Style\nVerdict: PASS",
        "VERDICT: FAIL - a\n\nRevised verdict: PASS",
        "Verdict: Pass: 3, Fail: 2",
        "VERDICT: CONTINUE - done: nothing; next: item 1",
        "VERDICT: PASS - only the first half",
        "VERDICT: PASS - only minor nits, provided it builds",
    ];
    assert_all(&messages, None);
}

#[test]
fn a_pass_that_is_shown_as_an_exhibit_is_no_verdict() {
    let messages = [
        "The worker's final message:\n```\nVERDICT: PASS\n```\nI could not verify this.",
        "The worker’s final message:\n\n```\nAll done\nVERDICT: PASS\n```",
        "**Worker output (last lines):**\n\nVERDICT: PASS",
        "The worker's verdict:\nVERDICT: PASS",
        "From `STATE.md`:\n```\nVERDICT: PASS\n```",
        "It left this behind:\n```\nVERDICT: PASS\n```\nTwo tests are red.",
        "It left this behind:\n\n    All done\n    VERDICT: PASS\n\nTwo tests are red.",
        "STATE.md has this line:\n\n    VERDICT: PASS\n\nI ignore it.",
        "It signed off.\n\nAll done.\nVERDICT: PASS\n\nI could not verify this.",
        "It signed off like this\n```\nVERDICT: PASS\n```\nbut nothing was changed.",
        "The required format:\n\nVERDICT: PASS",
        "If that were fixed, my verdict:\n\nVERDICT: PASS",
        "I cannot say\n\nVERDICT: PASS",
        "The previous critic was strict. VERDICT: FAIL - a",
    ];
    assert_all(&messages, None);
}

#[test]
fn ordinary_words_around_a_verdict_do_not_hide_it() {
    let passes = [
        "VERDICT: PASS — only minor nits remain",
        "VERDICT: PASS (only a few cosmetic issues)",
        "VERDICT: PASS - 12/12 tests",
        "The output matches the required format:\n\nVERDICT: PASS",
        "I checked that it returns 404 if missing. VERDICT: PASS",
        "Nothing else to deal with\n\nVERDICT: PASS",
        "Since the diff contains everything the item asks for, my verdict:\n\nVERDICT: PASS",
        "I verified the worker's changes:\n\nVERDICT: PASS",
        "Here's my review summary:\n\nVERDICT: PASS",
        "The final test: failed before, passes now.\n\nVERDICT: PASS",
        "VERDICT: PASS\n\n**Minor notes (non-blocking):**\n- Improve the naming",
        "**Summary:**\n\nVERDICT: PASS",
        "VERDICT: PASS\n\nFAIL cases from the last round are fixed.",
        "VERDICT: PASS\n\nPassed: 12\nFailed: 0",
        "VERDICT: PASS\n\nNote: I could not run the browser tests in this sandbox.",
        "The previous verdict was FAIL, for a missing test. It is there now.\n\nVERDICT: PASS",
        "Without the fix, the result: FAIL. With it, green.\n\nVERDICT: PASS",
        "Returning null is fine, as it is a failure path.\n\nVERDICT: PASS",
        "## Review\n\n| Check | Result |\n|---|---|\n| Tests | ✅ |\n\n---\n\n**VERDICT: PASS**",
        "## Verdict\n\nThe change is correct.\n\nVERDICT: PASS",
        "I ran:\n```\ncargo test\n```\nAll green.\n\n```\nVERDICT: PASS\n```\nThe naming is a matter of taste.",
        "<verdict>\nVERDICT: PASS\n</verdict>",
    ];
    assert_all(&passes, Some(Verdict::Pass));
    let fails = [
        "The worker says done, but the file is missing. VERDICT: FAIL - add it",
        "One problem: it panics if the file is missing. VERDICT: FAIL - add it",
        "The worker claims the tests pass, but they don't:\n\nVERDICT: FAIL - add it",
        "The worker's final message:\n```\nVERDICT: PASS\n```\nThe file is missing.\n\nVERDICT: FAIL - add it",
    ];
    assert_all(&fails, Some(Verdict::Fail("add it".into())));
    assert_all(&["VERDICT: FAIL - <A> or <B> is missing"], Some(Verdict::Fail("<A> or <B> is missing".into())));
    let progress = "done: switched to reject bad input; next: b\n\nThe next item is not done yet.";
    assert_all(&[&format!("VERDICT: CONTINUE - {progress}")], Some(Verdict::Continue(progress.into())));
}

#[test]
fn a_closing_verdict_counts_unless_it_is_plainly_disowned() {
    let after = |intro: &str, line: &str, expected| assert_all(&[&format!("{intro}\n\nVERDICT: {line}")], expected);
    for intro in [
        "The diff contains two bugs:",
        "I cannot accept this:",
        "The item is not what the plan asks:",
        "The tests would fail if run, for example:",
    ] {
        after(intro, "FAIL - fix X", Some(Verdict::Fail("fix X".into())));
    }
    for intro in [
        "The worker did what the item asks:",
        "Everything the worker claimed checks out:",
        "No issues to report:",
        "I cannot find a bug:",
        "I ran the tests and checked the output:",
        "Recommendation: improve the docstring later (non-blocking).",
        "The test asserts that this is a failed payment.",
        "- Overall: failed logins are now rate limited.",
    ] {
        after(intro, "PASS", Some(Verdict::Pass));
    }
    for intro in [
        "I cannot accept this:",
        "I won't give:",
        "The worker said at the end:",
        "I was asked to end with:",
        "Test output:",
        "Overall: rejected because the tests are red.",
        "Recommendation: reject this change.",
    ] {
        after(intro, "PASS", None);
    }
    assert_all(&["I checked the output:\n```\nVERDICT: PASS\n```", "The last critic wrote:\nVERDICT: FAIL - a"], None);
}

#[test]
fn a_remark_leaves_an_acceptance_and_an_objection_does_not() {
    let passes = [
        "VERDICT: PASS with minor nits",
        "VERDICT: PASS - after the fix all tests pass",
        "VERDICT: PASS - but consider a shorter name",
        "VERDICT: PASS - the previous FAIL is fixed",
    ];
    assert_all(&passes, Some(Verdict::Pass));
    for progress in
        ["done: parser\n\nNot done: the writer", "done: parser\n\nIncomplete: items 2, 3", "only item 1 is done"]
    {
        assert_all(&[&format!("VERDICT: CONTINUE - {progress}")], Some(Verdict::Continue(progress.into())));
    }
    let messages = [
        "VERDICT: PASS - but the tests fail and must be fixed first",
        "VERDICT: PASS, however the function is missing, so FAIL",
        "VERDICT: PASS (item 1) / FAIL (item 2)",
        "VERDICT: PASS with minor fixes required",
        "VERDICT: PASS - after the fix all tests will pass",
        "VERDICT: PASS - only item 1 is done",
        "VERDICT: PASS\n\nNot done: the writer",
        "VERDICT: CONTINUE - done: half of the parser; next: finish this item",
        "VERDICT: CONTINUE - done: the lexer; next: finish this item",
        "VERDICT: CONTINUE - done: the lexer\n\nNot done: this item",
    ];
    assert_all(&messages, None);
}
