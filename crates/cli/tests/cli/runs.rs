use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use agentloop_protocol::Status;

use crate::shown::{stderr, stdout};
use crate::user::{PLAN, User};

#[tokio::test]
async fn a_plan_from_dry_run_to_landing() {
    let (mut user, repo) =
        User::in_project("[ $ROLE$ITEM = critic2 ] && once fail && verdict 'FAIL - quote the commas'").await;
    user.types(&["status"]);
    user.types(&["run", "--dry-run"]);
    user.types(&["run", "--verify", "true"]);
    user.types(&["status"]);
    user.types(&["diff"]);
    user.types(&["log", "--worklog"]);
    user.types(&["log", "--report"]);
    user.types(&["export", "--output", "../replay.html"]);
    user.types(&["prune", "--older-than-days", "0"]);
    user.types(&["land", "--squash"]);
    user.types(&["status", "."]);
    user.types(&["prune", "--older-than-days", "0", "--dry-run"]);
    insta::assert_snapshot!(user.session());
    assert_eq!(repo.read("item-2.txt").unwrap(), "2\n2\n");
    assert!(repo.read("../replay.html").unwrap().contains("quote the commas"));
    let critic = user.reads(&["log", "--cycle", "2", "--role", "critic"]);
    assert!(critic.contains("FAIL - quote the commas") && !critic.contains("done: item 1"), "{critic}");
}

#[tokio::test]
async fn mistakes_get_a_cause_and_a_remedy() {
    let (mut user, _) = User::in_project("").await;
    for arguments in [
        &["watch"][..],
        &["status", "zzz"],
        &["run", "--engine", "cluade"],
        &["run", "--task-retries", "11"],
        &["run", "--max-cost-usd", "nan"],
        &["run", "--plan", "MISSING.md"],
        &["run", "--plan-file", "-"],
        &["run", "--holdout", "."],
        &["run", "nowhere"],
        &["run", "PLAN.md"],
        &["goal", "--dry-run"],
        &["metric"],
        &["task", " "],
        &["say", "--reply-to", "7", "Yes"],
        &["say", "--chat", " "],
        &["run", "--model=-x"],
        &["run", "--in-place", "--polish"],
        &["prune", "--older-than-days", "99999"],
    ] {
        assert!(!user.types(arguments).status.success(), "{arguments:?}");
    }
    insta::assert_snapshot!(user.session());
}

#[tokio::test]
async fn a_launch_in_a_subfolder_points_to_the_plan_above() {
    let (mut user, repo) = User::in_project("").await;
    repo.write("src/main.txt", "");
    repo.commit("source");
    user.cwd = repo.path.join("src");
    user.types(&["run"]);
    user.types(&["goal"]);
    repo.write("GOAL.md", "- [ ] Export\n");
    user.types(&["goal", "--dry-run"]);
    insta::assert_snapshot!(user.session());
}

#[tokio::test]
async fn exit_codes_tell_the_ends_apart() {
    let (user, _) = User::in_project("").await;
    for (script, arguments, status, code) in [
        ("", &["task", "Tidy up"][..], "done", 0),
        ("[ $ROLE$ITEM = critic2 ] && verdict 'FAIL - no'", &["run", "--task-retries", "1"], "partial", 3),
        ("", &["run", "--max-cycles", "1"], "incomplete", 4),
        ("report failed", &["run", "--max-cycles", "2"], "maxed", 5),
        ("report failed", &["run", "--task-retries", "2"], "stuck", 6),
        ("report failed", &["task", "Try"], "failed", 7),
        ("api_error authentication_failed 401", &["task", "Log in"], "paused", 9),
    ] {
        user.daemon.script(script);
        let output = user.command(arguments).arg("--json").output().unwrap();
        let run: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((run["status"].as_str(), output.status.code()), (Some(status), Some(code)), "{run}");
    }
}

#[tokio::test]
async fn a_question_is_shown_and_answered() {
    let script = "[ $ROLE$ITEM = worker2 ] && ! told Semicolons && report question 'Commas or semicolons?'";
    let (mut user, _) = User::in_project(script).await;
    user.types(&["run"]);
    user.types(&["status"]);
    user.types(&["say", "Keep it short"]);
    let question = user.json(&["status", "."])["questions"][0]["id"].as_str().unwrap().to_owned();
    user.types(&["say", "--reply-to", &question, "Semicolons"]);
    assert_eq!(user.json(&["watch"])["status"], "passed");
    user.types(&["say", "--chat", "It is done"]);
    insta::assert_snapshot!(user.session());
}

#[tokio::test]
async fn a_run_is_paused_resumed_stopped_and_cancelled() {
    let (mut user, _) = User::in_project("mark $ROLE$ITEM; await go-$ROLE$ITEM").await;
    let id = stdout(&user.types(&["run", "--detach"])).trim().to_owned();
    user.daemon.marked("worker1").await;
    user.types(&["land"]);
    user.types(&["pause"]);
    user.daemon.mark("go-worker1");
    user.daemon.reaches(&id, Status::Paused).await;
    user.types(&["status", "."]);
    user.reads(&["resume", &id[..4]]);
    user.daemon.marked("critic1").await;
    user.types(&["stop"]);
    user.daemon.mark("go-critic1");
    user.daemon.reaches(&id, Status::Incomplete).await;
    user.reads(&["resume", "--max-cycles", "9"]);
    user.daemon.marked("worker2").await;
    user.types(&["cancel"]);
    user.types(&["watch"]);
    insta::assert_snapshot!(user.session());
}

#[tokio::test]
async fn a_landing_that_turns_the_check_red_changes_nothing() {
    let (mut user, repo) = User::in_project("").await;
    user.reads(&["run", "--verify", "! cat broken 2>/dev/null"]);
    repo.write("broken", "two exports clash\n");
    repo.commit("meanwhile");
    user.types(&["land"]);
    user.types(&["status"]);
    insta::assert_snapshot!(user.session());
    assert_eq!(repo.read("item-1.txt"), None);
}

/// `agentloop run`, once it has printed its first event.
fn following(user: &User) -> Child {
    let mut child = user.command(&["run"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).lines().take(2).count(), 2);
    child
}

#[tokio::test]
async fn ctrl_c_detaches_and_the_run_goes_on() {
    let (user, _) = User::in_project("await go").await;
    let child = following(&user);
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(stderr(&output).contains("`agentloop stop "));
    user.daemon.mark("go");
    assert_eq!(user.json(&["watch"])["status"], "passed");
}

#[tokio::test]
async fn following_outlasts_a_killed_daemon() {
    let (mut user, _) = User::in_project("await go").await;
    let child = following(&user);
    user.daemon.restart().await;
    user.daemon.mark("go");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && stdout(&output).contains("\npassed"), "{}", stderr(&output));
}

#[tokio::test]
async fn a_plan_comes_from_a_file_anywhere_or_from_standard_input() {
    let (mut user, repo) = User::in_project("").await;
    repo.write("docs/next.md", "- [ ] Inside\n");
    repo.commit("plan");
    repo.write("../outside.md", "\u{feff}- [ ] Outside\r\n");
    user.cwd = user.daemon.root.clone();
    for (file, title) in [("outside.md", "Outside"), ("docs/next.md", "Inside"), ("-", "Piped")] {
        let mut command = user.command(&["run", "invoices", "--plan-file", file, "--dry-run"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(b"- [ ] Piped\n");
        assert!(stdout(&child.wait_with_output().unwrap()).contains(&format!("1. open     {title}")), "{file}");
    }
    let run = user.json(&["run", "invoices", "--plan-file", "invoices/docs/next.md"]);
    assert_eq!(repo.show(run["branch"].as_str().unwrap(), "docs/next.md").unwrap(), "- [x] Inside");
}

#[tokio::test]
async fn words_that_no_agent_would_read_are_pointed_out() {
    let (mut user, _) = User::in_project("mark working; hang").await;
    assert!(stderr(&user.types(&["goal", "--goal", "Make it nice"])).contains("`--goal-file -`"));
    user.reads(&["task", "--detach", "Go"]);
    user.daemon.marked("working").await;
    assert!(user.reads(&["say", "Hurry"]).contains("hears no message"));
    user.reads(&["cancel"]);
    assert!(user.reads(&["say", "Hurry"]).contains("the run has ended"));
}

#[tokio::test]
async fn the_title_survives_how_a_plan_was_saved() {
    let (user, repo) = User::in_project("").await;
    for plan in [PLAN.replace('\n', "\r"), PLAN.replace("# ", "#\u{a0}"), format!("\u{feff}{PLAN}")] {
        repo.write("PLAN.md", &plan);
        let dry = user.json(&["run", "--dry-run"]);
        assert_eq!(
            (dry["title"].as_str(), dry["items"].as_array().unwrap().len()),
            (Some("CSV export"), 2),
            "{plan:?}"
        );
    }
}

#[tokio::test]
async fn a_long_diff_is_a_patch_that_applies() {
    let script =
        r#"awk 'BEGIN { for (i = 0; i < 90000; i++) printf "línea %d\r\n", i }' >long.txt; printf 'no end' >short.txt"#;
    let (user, repo) = User::in_project(script).await;
    let run = user.json(&["task", "Write a lot"]);
    std::fs::write(repo.path.join("../run.patch"), user.command(&["diff"]).output().unwrap().stdout).unwrap();
    repo.git(&["apply", "--index", "../run.patch"]);
    assert_eq!(repo.git(&["diff", "--cached", "--stat", run["branch"].as_str().unwrap()]), "");
}

#[tokio::test]
async fn agents_and_plans_cannot_drive_the_terminal() {
    let hostile = r"\u001b]0;title\u0007\u009b2J\r\u202e";
    let script = format!(
        "[ $ROLE$ITEM = worker2 ] && report question 'a{hostile}b'\n\
         [ $ROLE = critic ] && printf '%s\\n' '{{\"type\":\"result\",\"subtype\":\"success\",\"is_error\":false,\
         \"result\":\"VERDICT: FAIL - c{hostile}d\"}}' && exit"
    );
    let (user, repo) = User::in_project(&script).await;
    repo.write("PLAN.md", "# T\u{1b}[2J\u{202e}\n- [ ] One\u{1b}[31m\u{9b}\n- [ ] Two\n");
    for arguments in [
        &["run", "--dry-run"][..],
        &["run", "--task-retries", "1"],
        &["status"],
        &["status", "--json"],
        &["status", "."],
        &["log"],
        &["log", "--report"],
        &["log", "--worklog", "--json"],
    ] {
        let output = user.command(arguments).output().unwrap();
        let shown = stdout(&output) + &stderr(&output);
        assert!(shown.contains("\\u"), "nothing was escaped by {arguments:?}:\n{shown}");
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']), "{arguments:?}: {shown:?}");
    }
}
