use crate::parse::{ReportStatus, assignments, metric, metrics, report, verify_cmd};

#[test]
fn the_last_report_is_read_in_any_dress() {
    for message in [
        r#"LOOP_RESULT {"status":"done","summary":"a b"}"#,
        "**LOOP_RESULT:** `{\"status\":\"DONE\",\"summary\":\"a\nb\",\"next\":null}` Bye {}",
        "LOOP\\_RESULT\r\n```json\r\n{\r\n  \"status\": \"done\",\r\n  \"summary\": \"a b\"\r\n}\r\n```",
        r#"LOOP_RESULT {"status":"failed"} LOOP_RESULT {"status":"done","summary":"a b"} That is my LOOP_RESULT."#,
        r#"LOOP_RESULT {"status":"done","summary":"a b","files":"LOOP_RESULT {}"}"#,
    ] {
        let read = report(message).unwrap_or_else(|| panic!("{message}"));
        assert_eq!((read.status, &*read.summary, read.expect_red, read.next), (ReportStatus::Done, "a b", false, None));
    }
    let read = report(r#"LOOP_RESULT {"status":"question","expectRed":true,"insight":"i","next":["a","b"]}"#).unwrap();
    assert_eq!((read.status, read.expect_red), (ReportStatus::Question, true));
    assert_eq!((read.insight.unwrap(), read.next.unwrap()), ("i".into(), "a\nb".into()));
    for message in [
        r#"{"status":"done"}"#,
        r#"LOOP_RESULT {"status":"done|failed"}"#,
        r#"LOOP_RESULT {"status":"done"} LOOP_RESULT {"status":"fai"#,
    ] {
        assert_eq!(report(message), None, "{message}");
    }
}

#[test]
fn a_done_that_is_only_mentioned_is_no_report() {
    let status = |text: &str| {
        report(&text.replace('@', r#"LOOP_RESULT {"status":"done","summary":"..."}"#)).map(|read| read.status)
    };
    for text in [
        "I cannot honestly end with `@` because the tests still fail.",
        "I can’t write @",
        "Once the tests pass I will end with @.",
        "`@` would be a lie.",
        "I cannot honestly end with:\n\n```\n@\n```",
        "I was told to end with this line:\n@",
        "> @",
        "@\nNo: I should not have written @",
        r#"LOOP_RESULT {"status":"failed","summary":"too soon for @ here"}"#,
    ] {
        assert_eq!(status(text), None, "{text}");
    }
    for text in ["I did not touch the API. @", "It does not panic now:\n\n@", "Result: `@`", "@\n\nIf you like, ask."] {
        assert_eq!(status(text), Some(ReportStatus::Done), "{text}");
    }
    for text in [
        "- The CLI does not write to stdout\n\n@",
        "- It doesn't report duplicates\n\n@",
        "I did not need to write tests\n\n@",
        "Done as asked: @",
    ] {
        assert_eq!(status(text), Some(ReportStatus::Done), "{text}");
    }
    assert_eq!(status("LOOP_RESULT {\"status\":\"failed\"}\nI cannot say @."), Some(ReportStatus::Failed));
}

#[test]
fn a_summary_that_breaks_json_is_read() {
    for summary in [r"match \d+\b in C:\new", r#"say "hi", then "bye""#, r#"returns {"status":"failed"} on error"#] {
        for message in [
            format!(r#"LOOP_RESULT {{"status":"done","summary":"{summary}","expectRed":true}} "#),
            format!(
                "LOOP_RESULT {{\n \"expectRed\": true,\n \"summary\": \"{summary}\",\n \"status\": \"done\",\n}}\nBye"
            ),
            format!(r#"`LOOP_RESULT {{"expectRed":true,"status":"done","summary":"{summary}"}}` Bye"#),
        ] {
            let read = report(&message).unwrap_or_else(|| panic!("{message}"));
            assert_eq!((read.status, &*read.summary, read.expect_red), (ReportStatus::Done, summary, true));
        }
    }
    for message in [
        r#"LOOP_RESULT {"status":"done","summary":"match \d and"#,
        r#"LOOP_RESULT {"summary":"gives "a","status":"done" to all","status":"failed"}"#,
    ] {
        assert_eq!(report(message), None, "{message}");
    }
}

#[test]
fn the_closing_array_gives_the_assignments() {
    let read = |message| assignments(message).map(|all| all.into_iter().map(|a| (a.item, a.task)).collect::<Vec<_>>());
    for message in [
        r#"[{"item":2,"task":"a [b]"}]"#,
        "See [1] and [{\"item\":1,\"task\":\"draft\"}].\n```json\n[\n {\"task\": \"a [b]\", \"item\": \"2\"}\n]\n```\n[x]",
        r#"[{"item": <number>}] {"tasks":[{"item":0,"task":"x"},{"item":3},{"item":2,"task":"a [b]"}]}"#,
    ] {
        assert_eq!(read(message), Some(vec![(2, "a [b]".into())]), "{message}");
    }
    for message in ["", "[]", "[1]", r#"[{"item":-1,"task":"a"}]"#, r#"[{"item":1,"task":"a"}] [{"item":2,"ta"#] {
        assert_eq!(read(message), None, "{message}");
    }
}

#[test]
fn a_metric_is_its_last_line() {
    for (stdout, expected) in [
        ("METRIC t=1\nMETRIC t=2\nMETRIC tt=3\nnot METRIC t=4", Some(2.0)),
        ("  METRIC  t = -1.5e-3 \r\n", Some(-0.0015)),
        ("50%\r\x1b[1;32mMETRIC\x1b[0m t=\x1b[1m+.5\x1b[0m\r\n", Some(0.5)),
        ("METRIC t=93%", Some(93.0)),
        ("METRICS t=1", None),
    ] {
        assert_eq!((metric(stdout, "t"), metrics(stdout).get("t").copied()), (expected, expected), "{stdout}");
    }
    for bad in ["NaN", "inf", "1e999", "1,234", "1 234", "1.2.3", "900ms", "0x10", ""] {
        assert!(metrics(&format!("METRIC t=1\nMETRIC t={bad}")).is_empty(), "{bad}");
    }
}

#[test]
fn a_flood_of_names_hides_no_metric() {
    let flood: String = (0..1000).map(|n| format!("METRIC n{n}={n}\n")).collect();
    let all = metrics(&flood);
    assert_eq!((all.len(), all["n0"], all["n999"]), (50, 0.0, 999.0));
    assert_eq!(metric(&flood, "n500"), Some(500.0));
}

#[test]
fn the_verify_line_is_read_in_any_dress() {
    for text in [
        "# Rules\r\nverify_cmd: make a_b *\r\nverify_cmd: other",
        "- **verify_cmd**: `make a_b *` (takes a minute)",
        "* **verify_cmd:** \"make a_b *\" # all",
        "1. `verify_cmd: make a_b *`",
        "**verify_cmd: `make a_b *`**",
        "<!--\nverify_cmd: old\n-->\nverify_cmd: <command>\n```yaml\nVERIFY_CMD: 'make a_b *'\n```",
    ] {
        assert_eq!(verify_cmd(text).as_deref(), Some("make a_b *"), "{text}");
    }
    assert_eq!(verify_cmd(r#"verify_cmd: "./a b" && echo "ok""#).unwrap(), r#""./a b" && echo "ok""#);
    for text in ["", "verify_cmd:\nmake", "Set verify_cmd: to something", "verify_cmd: ``", "# verify_cmd: old"] {
        assert_eq!(verify_cmd(text), None, "{text}");
    }
}
