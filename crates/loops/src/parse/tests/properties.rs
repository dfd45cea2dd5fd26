use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::plans::PLANS;
use super::shapes::SHAPES;
use crate::parse::{self, Verdict, decode, plan, tick_plan, verdict};

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n\n",
    "\r",
    " ",
    "  ",
    "\t",
    "\u{a0}",
    "-\u{a0}",
    "Checklist",
    "- ",
    "1. ",
    "• ",
    "[ ] ",
    "[x] ",
    "- [ ] ",
    "[",
    "]",
    "# ",
    "## ",
    "> ",
    "```",
    "---",
    "<!--",
    "-->",
    "*",
    "`",
    "Task 1",
    "Phase 2",
    "Notes",
    "Rules",
    "Steps",
    "Verification",
    "Prerequisites",
    "\n## 1. ",
    ":",
    "a",
    "é",
    "孛",
    "VERDICT: ",
    "PASS",
    "FAIL",
    "LOOP_RESULT ",
    "[{\"",
    "{",
    "\"",
    "METRIC ",
    "=",
    "verify_cmd:",
];

fn soup() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..40).prop_map(|pieces| pieces.concat())
}

fn encodings(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{text}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    [text.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

/// Ticking an item makes it done, leaves the others alone, and is the same edit in every encoding.
fn check_ticks(text: &str) {
    let items = plan(text).unwrap_or_default();
    for index in 0..items.len() {
        let Some(ticked) = tick_plan(text.as_bytes(), index) else { continue };
        let ticked = decode(&ticked).unwrap();
        let after = plan(&ticked).unwrap();
        assert_eq!(after.len(), items.len(), "{text:?}");
        for (at, (before, after)) in items.iter().zip(&after).enumerate() {
            assert!(if at == index { after.done } else { before == after }, "{text:?}: {index} changed {at}");
        }
        assert_eq!(encodings(text).map(|file| tick_plan(&file, index).unwrap()), encodings(&ticked));
    }
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    for (text, _) in PLANS.iter().chain(SHAPES) {
        for end in ["\n", "\r\n", "\r"] {
            let other = text.replace('\n', end);
            encodings(&other).iter().for_each(|file| assert_eq!(plan(&decode(file).unwrap()), plan(text)));
            check_ticks(&other);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_read_without_a_panic(text in soup()) {
        for item in [plan(&text), parse::goal(&text)].into_iter().flatten().flatten() {
            prop_assert!(!item.title.is_empty() && !item.title.contains('\n'));
        }
        let _ = (parse::preamble(&text), parse::unread(&text, false), parse::report(&text), parse::assignments(&text));
        let _ = (parse::metrics(&text), parse::verify_cmd(&text), verdict(&text));
        check_ticks(&text);
    }

    #[test]
    fn a_checklist_reads_back_under_any_markers(
        entries in prop::collection::vec((select(&["-", "*", "+", "1.", "1)"][..]), select(&[" ", "x", "X"][..]), "[a-zé孛]{1,9}"), 1..12),
        before in select(&["", "# T\n", "---\na: b\n---\n", "```\n- [ ] x\n```\n", "<!-- - [ ] x -->\n", "## Notes\n- [ ] x\n## Now\n"][..]),
        gap in select(&["\n", "\n\n", "\n    - [ ] detail\n"][..]),
    ) {
        let lines = entries.iter().enumerate().map(|(n, (marker, mark, title))| format!("{marker} [{mark}] {title}{n}{gap}"));
        let text = before.to_owned() + &lines.collect::<String>();
        let read: Vec<_> = plan(&text).unwrap().into_iter().map(|item| (item.title, item.done)).collect();
        let written: Vec<_> = entries.iter().enumerate().map(|(n, (_, mark, title))| (format!("{title}{n}"), *mark != " ")).collect();
        prop_assert_eq!(read, written);
        check_ticks(&text);
    }

    #[test]
    fn markup_does_not_change_a_verdict(
        before in select(&["", "Looks right.\n", "## Review\n\n- fine\n\n", "\u{feff}"][..]),
        marker in select(&["", "- ", "* ", "## ", "1. "][..]),
        emphasis in select(&["", "**", "`", "__", "*"][..]),
        dash in select(&[" - ", " – ", "—", ": ", " -- "][..]),
        end in select(&["\n", "\r\n"][..]),
        lower in any::<bool>(),
    ) {
        for (body, expected) in [("PASS".into(), Verdict::Pass), (format!("FAIL{dash}fix it"), Verdict::Fail("fix it".into()))] {
            let text = format!("{before}{marker}{emphasis}VERDICT: {body}{emphasis}\n\nThanks!").replace('\n', end);
            prop_assert_eq!(verdict(&if lower { text.to_lowercase() } else { text }), Some(expected));
        }
    }

    #[test]
    fn nothing_quoted_and_nothing_before_a_fail_is_a_pass(text in soup()) {
        let quoted: String = format!("{text}\nVERDICT: PASS").split(['\n', '\r']).map(|line| format!("> {line}\n")).collect();
        prop_assert_eq!(verdict(&quoted), None);
        prop_assert_ne!(verdict(&format!("VERDICT: PASS\n{text}\nVERDICT: FAIL - fix it")), Some(Verdict::Pass));
    }
}
