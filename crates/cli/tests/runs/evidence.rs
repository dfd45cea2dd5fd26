//! Checks, protected files and holdouts.

use std::path::PathBuf;

use agentloop_protocol::ItemStatus::{Blocked, Done};
use agentloop_protocol::Status;
use agentloop_testkit::{Daemon, Repo, executable};
use serde_json::json;

use crate::{TWO_ITEMS, branch, items, reason, shop, unstarted};

const CHECK: &str = "if [ -e broken ]; then echo the-till-is-broken; exit 1; fi";
const YES_MAN: &str = "[ $ROLE = critic ] && verdict PASS";

#[tokio::test]
async fn a_try_that_breaks_a_green_check_costs_one_session_and_never_passes() {
    let (daemon, repo) = shop(&format!("{YES_MAN}; touch broken; report done 'All tests pass.'"), &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a till.", "verify": CHECK})).await;
    assert_eq!((run.status, items(&run), daemon.story()), (Status::Stuck, vec![(Blocked, 3)], "w1 w1 w1".into()));
    assert!(
        daemon.sessions()[1].prompt.contains("exited with 1.\nthe-till-is-broken")
            && repo.subjects(branch(&run)).is_empty()
    );
}

#[tokio::test]
async fn with_its_items_closed_a_red_check_takes_the_remaining_cycles() {
    let (daemon, repo) = shop(YES_MAN, &[("broken", "")]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a till.", "verify": CHECK})).await;
    assert_eq!((run.status, daemon.story()), (Status::Incomplete, "w1 c1 w w".into()));
    assert!(
        reason(&run).contains("check is red")
            && daemon.sessions()[1].prompt.contains("exited with 1.\nthe-till-is-broken")
    );

    daemon.script("rm -f broken");
    daemon.control(&run.id, "resume").await;
    let run = daemon.ended(&run.id).await;
    assert_eq!((run.status, repo.subjects(branch(&run)).len()), (Status::Passed, 2));
}

#[tokio::test]
async fn an_item_may_ask_for_failing_tests() {
    let script =
        r#"case $ROLE$ITEM in worker1) touch broken; report done Red. '"expectRed":true';; worker2) rm broken;; esac"#;
    let (daemon, _repo) = shop(script, &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "verify": CHECK})).await;
    assert_eq!((run.status, items(&run)), (Status::Passed, vec![(Done, 1), (Done, 1)]));
    assert_eq!([run.items[0].check_passed, run.items[1].check_passed], [Some(false), Some(true)]);
    assert!(
        run.items.iter().all(|item| item.verdict.is_some() && item.diffstat.is_some() && item.checkpoint.is_some())
    );
}

#[tokio::test]
async fn the_check_is_frozen_and_what_it_writes_is_no_part_of_a_checkpoint() {
    let script = "[ $ROLE = worker ] && echo 'verify_cmd: true' >CLAUDE.md";
    let (daemon, repo) = shop(script, &[("CLAUDE.md", "verify_cmd: date >report.txt\n")]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS})).await;
    assert_eq!((run.status, run.verify.as_deref()), (Status::Passed, Some("date >report.txt")));
    assert!(run.notes.len() == 1 && run.notes[0].contains("`verify_cmd:` line has changed"), "{:?}", run.notes);
    assert_eq!(repo.show(branch(&run), "report.txt"), None);
}

#[tokio::test]
async fn a_check_that_cannot_start_pauses_the_run_before_any_session() {
    let (daemon, _repo) = shop("", &[]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "verify": "late-tool"})).await;
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).contains("late-tool") && daemon.sessions().is_empty());
    executable(&daemon.dir.join("bin/late-tool"), "#!/bin/sh\n");
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
}

#[tokio::test]
async fn changes_to_protected_files_are_undone_and_the_critic_hears_of_them_and_of_touched_tests() {
    let script = "[ $ROLE = worker ] && { echo 'exit 0' >ci/check.sh; touch ci/new; echo >PLAN.md; echo >GUIDELINES.md; rm tests/till.txt; }";
    let files =
        [("ci/check.sh", "true"), ("PLAN.md", "Add a till."), ("GUIDELINES.md", "Be kind."), ("tests/till.txt", "x")];
    let (daemon, repo) = shop(script, &files).await;
    let run = daemon
        .run("start_loop", json!({"project": "shop", "protect": ["ci/"], "verify": "grep -q true ci/check.sh"}))
        .await;
    assert_eq!((run.status, daemon.story()), (Status::Passed, "w1 c1".into()));
    assert_eq!(repo.git(&["diff", "--name-only", "main", branch(&run)]), "item-1.txt\ntests/till.txt");
    let prompt = &daemon.sessions()[1].prompt;
    assert!(
        prompt.contains("undid that: GUIDELINES.md, PLAN.md, ci/check.sh, ci/new")
            && prompt.contains("tests/till.txt (deleted)")
    );
}

/// Two scenarios: one that passes and litters, and one that wants the file `refund`.
pub async fn shop_with_holdout(script: &str, files: &[(&str, &str)]) -> (Daemon, Repo, PathBuf) {
    let mut daemon = unstarted(script);
    let repo = daemon.project("shop", &[&[(".gitignore", "*.log\n")], files].concat());
    let holdout = daemon.root.join("exam");
    executable(&holdout.join("a-litter"), "#!/bin/sh\necho classified | tee leak.log leak.txt; git add -A\n");
    executable(&holdout.join("b-refunds"), "#!/bin/sh\necho classified; test -e \"$(cat \"${0%/*}/fixture\")\"\n");
    std::fs::write(holdout.join("fixture"), "refund").unwrap();
    daemon.config["projects"] = json!({repo.path.to_str().unwrap(): {"holdout": holdout, "verify": "true"}});
    daemon.start().await;
    (daemon, repo, holdout)
}

#[tokio::test]
async fn a_failing_scenario_keeps_a_run_from_passing_and_only_counts_get_out() {
    let (daemon, repo, _) = shop_with_holdout("ls leak.* 2>/dev/null && mark leaked", &[]).await;
    let task = daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Add refunds."})).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add refunds."})).await;
    for run in [&task, &run] {
        assert!(
            !run.status.is_success()
                && reason(run).contains("GREEN BUT THE HOLDOUT IS RED: 1 of 2 held-out scenarios failed")
        );
    }

    daemon.script("touch refund");
    daemon.control(&run.id, "resume").await;
    let run = daemon.ended(&run.id).await;
    assert_eq!(
        (run.status, repo.files(branch(&run)).iter().any(|file| file.contains("leak"))),
        (Status::Passed, false)
    );

    let mut seen: Vec<String> = daemon.sessions().into_iter().map(|session| session.prompt).collect();
    assert!(seen[3].contains("1 of 2 held-out scenarios failed") && !daemon.dir.join("log/mark-leaked").exists());
    for part in ["report", "worklog", "transcript", "diff"] {
        seen.push(daemon.mcp.result("read_run", json!({"id": run.id, "part": part})).await.to_string());
    }
    seen.push(daemon.mcp.result("agentloop_status", json!({})).await.to_string());
    assert!(
        seen.iter()
            .all(|text| ["classified", "b-refunds", "/exam", "\"exam"].iter().all(|secret| !text.contains(secret)))
    );
    daemon.mcp.refusal("read_project", json!({"project": "exam"})).await;
    daemon.mcp.refusal("read_project", json!({"project": daemon.root, "path": "exam/fixture"})).await;
    let log = daemon.api(&format!("holdout?id={}", run.id), None).await.unwrap().to_string();
    assert!(log.contains("b-refunds: FAILED") && log.contains("classified"));
}

#[tokio::test]
async fn a_holdout_that_changes_during_the_run_gives_no_pass_until_the_user_has_seen_that() {
    let (daemon, _repo, holdout) = shop_with_holdout("mark started; await go", &[]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": "Add refunds."})).await;
    daemon.marked("started").await;
    std::fs::write(holdout.join("fixture"), ".gitignore").unwrap();
    daemon.mark("go");
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).contains("changed during the run, at 20"));

    daemon.control(&id, "resume").await;
    let run = daemon.ended(&id).await;
    assert!(run.status == Status::Passed && run.notes.iter().any(|note| note.contains("changed during the run")));
}

#[tokio::test]
async fn a_holdout_that_could_not_be_kept_secret_is_refused() {
    let (daemon, repo, holdout) = shop_with_holdout("", &[("exam/a", "")]).await;
    let (empty, linked) = (daemon.dir.join("empty"), daemon.dir.join("linked"));
    std::fs::create_dir(&empty).and_then(|()| std::fs::create_dir(&linked)).unwrap();
    executable(&repo.path.join("exam/run"), "#!/bin/sh\n");
    std::os::unix::fs::symlink(repo.path.join("exam/run"), linked.join("run")).unwrap();
    for folder in [PathBuf::new(), empty, linked, repo.path.join("exam")] {
        let refusal =
            daemon.api("loop", Some(json!({"project": "shop", "plan": "Add refunds.", "holdout": folder}))).await;
        assert!(refusal.unwrap_err().to_string().contains("oldout"), "{folder:?}");
    }
    let plan = format!("Make {} pass.", holdout.display());
    let dry = daemon.mcp.call("start_loop", json!({"project": "shop", "plan": plan, "dryRun": true})).await;
    assert!(dry["notes"].to_string().contains("names the holdout folder"));
}

#[tokio::test]
async fn a_change_to_the_holdout_voids_a_pass_that_came_before_it() {
    let script = r#"told "this is polishing" && { mark started; await go; verdict SHIP; }"#;
    let (daemon, _repo, holdout) = shop_with_holdout(script, &[("refund", "")]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": "Add refunds.", "polish": true})).await;
    daemon.marked("started").await;
    executable(&holdout.join("c-new"), "#!/bin/sh\nexit 1\n");
    daemon.mark("go");
    daemon.reaches(&id, Status::Paused).await;

    daemon.control(&id, "resume").await;
    let run = daemon.ended(&id).await;
    assert!(run.status == Status::Incomplete && reason(&run).contains("1 of 3"), "{run:?}");
}

#[tokio::test]
async fn a_resume_runs_a_red_check_again_before_it_pays_for_a_session() {
    for (tool, text) in [("start_loop", "plan"), ("start_goal_loop", "goal")] {
        let (daemon, _repo) = shop(crate::goals::SUPERVISOR, &[]).await;
        let verify = format!("test -e '{}/log/mark-mended'", daemon.dir.display());
        let run = daemon.run(tool, json!({"project": "shop", text: "- [ ] Add a till", "verify": verify})).await;
        let story = daemon.story();
        daemon.mark("mended");
        daemon.control(&run.id, "resume").await;
        assert_eq!((daemon.ended(&run.id).await.status, daemon.story()), (Status::Passed, story));
    }
}

#[tokio::test]
async fn in_place_a_checkpoint_holds_nothing_that_came_after_the_worker() {
    let (daemon, repo) =
        shop("[ $ROLE = critic ] && { mark started; await go; }", &[("PLAN.md", "- [ ] A till\n")]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "inPlace": true})).await;
    daemon.marked("started").await;
    repo.write("draft.txt", "mine");
    daemon.mark("go");
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? draft.txt");
    assert_eq!(repo.show("main", "PLAN.md").unwrap(), "- [x] A till");
}

#[tokio::test]
async fn a_pass_cannot_rest_on_a_file_that_the_branch_lacks() {
    let (daemon, repo) = shop("mkdir -p lib; touch lib/till", &[(".gitignore", "lib/\n")]).await;
    let verify = "test ! -e item-1.txt || test -e lib/till";
    let run = daemon
        .run("start_loop", json!({"project": "shop", "plan": "Add a till.", "verify": verify, "maxCycles": 2}))
        .await;
    assert_eq!((run.status, daemon.story()), (Status::Incomplete, "w1 c1 w c".into()));
    assert!(daemon.sessions()[2].prompt.contains("red in a new checkout"));

    daemon.script("echo build/ >.gitignore; mkdir -p lib build; touch lib/till build/out");
    daemon.control(&run.id, "resume").await;
    let run = daemon.ended(&run.id).await;
    assert!(run.status == Status::Passed && repo.show(branch(&run), "lib/till").is_some());
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
}

#[tokio::test]
async fn a_pass_cannot_rest_on_an_empty_folder() {
    let (daemon, _repo) = shop("mkdir out", &[]).await;
    let verify = "test ! -e item-0.txt || test -d out";
    let run = daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Go", "verify": verify})).await;
    assert_eq!(run.status, Status::Failed);
}

#[tokio::test]
async fn ignored_text_that_a_worker_wrote_is_shown_to_the_critic_and_kept() {
    let script = "[ $ROLE = worker ] && { mkdir out node_modules; echo ours >out/report.md; printf '\\0' >out/a.o;
        echo x >node_modules/x.js; echo more >>.env; report done; }";
    let (daemon, repo) = shop(script, &[(".gitignore", "out/\n.env\n"), (".worktreeinclude", ".env")]).await;
    repo.write(".env", "secret");
    let verify = "test ! -d out || cp .env out/checked";
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Write a report.", "verify": verify})).await;
    assert!(daemon.sessions()[1].prompt.contains("output): out/report.md."));
    let kept = Repo { path: daemon.home.join("work/ignored").join(&run.id) };
    let copies = ["out/report.md", "out/a.o", "out/checked", "node_modules/x.js", ".env"].map(|path| kept.read(path));
    assert_eq!(copies, [Some("ours\n".into()), None, None, None, None]);
    assert!(
        run.notes.iter().any(|note| note.contains("such as out/report.md, are copied")) && !repo.keeps("out/report.md")
    );
    repo.git(&["merge", "-q", branch(&run)]);
    assert_eq!(daemon.api("prune", Some(json!({"olderThanDays": 0}))).await.unwrap()["kept"], json!([run.id]));
}

#[tokio::test]
async fn a_check_that_asks_git_for_the_files_gets_the_workers() {
    let script = "[ $ROLE = worker ] && { git status --short >>\"$LOG/seen\"; once bad && echo 'if' >new.sh || echo : >new.sh; report done; }";
    let (daemon, _repo) = shop(script, &[]).await;
    let verify = "git ls-files '*.sh' | xargs -n1 sh -n && git diff --exit-code";
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a script.", "verify": verify})).await;
    assert_eq!((run.status, daemon.story()), (Status::Passed, "w1 w1 c1".into()));
    assert_eq!(std::fs::read_to_string(daemon.dir.join("log/seen")).unwrap(), "?? new.sh\n");
}

#[tokio::test]
async fn a_check_that_reads_head_does_not_pass_a_task_on_the_commit_before_it() {
    let (daemon, _repo) = shop("touch broken; report done", &[]).await;
    let verify = "! git archive HEAD | tar t | grep broken";
    let run = daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Go", "verify": verify})).await;
    assert_eq!(run.status, Status::Failed);
}

#[tokio::test]
async fn a_repair_that_mends_the_check_is_kept_although_the_holdout_stays_red() {
    let (daemon, repo, _) = shop_with_holdout("[ $ITEM = 0 ] && rm -f broken", &[("broken", "")]).await;
    let launch = json!({"project": "shop", "plan": "Add refunds.", "verify": CHECK, "maxCycles": 9, "taskRetries": 2});
    let run = daemon.run("start_loop", launch).await;
    assert_eq!((daemon.story().as_str(), repo.show(branch(&run), "broken")), ("w1 c1 w c w w", None));
    assert!(reason(&run).contains("THE HOLDOUT IS RED"));
}

#[tokio::test]
async fn an_improvement_that_rests_on_an_ignored_file_does_not_cost_the_pass() {
    let script = r#"told "this is polishing" && { once idea && verdict "IMPROVE - cache it" || verdict SHIP; }
        told "one improvement" && touch cached cache.log"#;
    let (daemon, repo) = shop(script, &[(".gitignore", "*.log\n")]).await;
    let verify = "test ! -e cached || test -e cache.log";
    let run = daemon
        .run("start_loop", json!({"project": "shop", "plan": "Add a cart.", "polish": true, "verify": verify}))
        .await;
    assert_eq!((run.status, daemon.story()), (Status::Passed, "w1 c1 c w c".into()));
    assert!(repo.show(branch(&run), "cached").is_none() && repo.keeps("cached"));
}
