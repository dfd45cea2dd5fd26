use crate::sealed;
use crate::shown::{stderr, stdout, steady};

fn demo(arguments: &[&str]) -> String {
    let dir = tempfile::tempdir().unwrap();
    // Neither may reach the demo's repositories.
    std::fs::write(dir.path().join(".gitconfig"), "[commit]\ngpgsign = true\n[core]\nautocrlf = true\n").unwrap();
    let output = sealed(dir.path(), arguments).env("GIT_DIR", "elsewhere").output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}{}", stdout(&output), stderr(&output));
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1, "the demo leaves nothing behind");
    stdout(&output)
}

#[test]
fn the_starter_goes_through_a_fail_a_fix_and_a_pass() {
    let shown = demo(&["demo"]);
    let id = shown.split_once("plan run ").unwrap().1.split(' ').next().unwrap();
    insta::assert_snapshot!(steady(&shown.replace(id, "[run]"), "[no folder]".as_ref()));
}

#[test]
fn the_demo_has_a_run_of_each_kind() {
    let shown = demo(&["demo", "--all"]);
    for evidence in
        ["\ndone", "bytes 241 → ", "6 of 8 iterations", "3 of 3 held-out scenarios passed", "1 of 10 iterations"]
    {
        assert!(shown.contains(evidence), "no {evidence:?} in:\n{shown}");
    }
}
