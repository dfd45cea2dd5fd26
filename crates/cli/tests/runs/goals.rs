//! The goal loop.

use agentloop_protocol::ItemStatus::{Blocked, Done, Open};
use agentloop_protocol::{Outcome, Status};
use serde_json::json;

use crate::evidence::shop_with_holdout;
use crate::{branch, items, reason, shop};

pub const GOAL: &str = "# A shop\n\n- [ ] Cart\n- [ ] Till\n- [ ] Door\n\n## Success criteria\n\n- [ ] People come\n";
/// Asks for every item, open or not, and for one that does not exist.
pub const SUPERVISOR: &str = r#"[ $ROLE = supervisor ] &&
    say '[{"item":1,"task":"one"},{"item":2,"task":"two"},{"item":3,"task":"three"},{"item":4,"task":"four"},{"item":9,"task":"nine"}]'
"#;

fn roles(daemon: &agentloop_testkit::Daemon, role: &str) -> Vec<agentloop_testkit::Session> {
    daemon.sessions().into_iter().filter(|session| session.role == role).collect()
}

#[tokio::test]
async fn workers_run_side_by_side_and_the_daemon_ticks_what_lands() {
    let script =
        format!("{SUPERVISOR}[ $ROLE = worker ] && {{ mark $ITEM; await 1; await 2; await 3; echo >GOAL.md; }}");
    let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let run = daemon
        .run("start_goal_loop", json!({"project": "shop", "workerModel": "small", "context": "It is tiny."}))
        .await;
    assert_eq!((run.status, run.cycles, items(&run)), (Status::Passed, 1, vec![(Done, 1); 3]));
    assert_eq!(repo.files(branch(&run)), ["GOAL.md", "README.md", "item-1.txt", "item-2.txt", "item-3.txt"]);
    assert_eq!(repo.show(branch(&run), "GOAL.md").unwrap(), GOAL.replacen("[ ]", "[x]", 3).trim());
    assert!(
        daemon
            .sessions()
            .iter()
            .all(|session| session.arguments.contains("--model small") == (session.role == "worker"))
    );
    assert!(
        daemon.sessions()[0].prompt.contains("It is tiny.") && repo.git(&["worktree", "list"]).lines().count() == 1
    );
}

#[tokio::test]
async fn a_conflict_or_a_failed_review_costs_only_that_task() {
    let script = format!(
        "{SUPERVISOR}case $ROLE$ITEM in worker[12]) echo $ITEM >>README.md;; critic3) once no && verdict 'FAIL - it creaks';; esac"
    );
    let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop"})).await;
    assert_eq!((run.status, items(&run)), (Status::Passed, vec![(Done, 1), (Done, 2), (Done, 2)]));
    assert_eq!(repo.show(branch(&run), "README.md").unwrap(), "A shop.\n1\n2");
    let ledger = daemon.detail(&run.id).await.timeline;
    assert_eq!(
        ledger[..3].iter().map(|entry| entry.outcome).collect::<Vec<_>>(),
        [Outcome::Accepted, Outcome::Conflict, Outcome::Rejected]
    );
    assert_eq!(repo.show(ledger[1].kept.as_ref().unwrap(), "README.md").unwrap(), "A shop.\n2");
    let second = &roles(&daemon, "supervisor")[1].prompt;
    assert!(second.contains("conflicted") && second.contains("it creaks") && second.contains(" Cart\n"));
}

#[tokio::test]
async fn a_broken_gate_gets_one_fixer_and_then_the_task_that_broke_it_is_left_out() {
    let script = format!(
        "{SUPERVISOR}case $ROLE$ITEM in
            worker1) echo '{{' >cart.json;; worker2) touch broken;; fixer0) told cart.json: && echo '{{}}' >cart.json; report done;;
        esac"
    );
    let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let run = daemon
        .run("start_goal_loop", json!({"project": "shop", "verify": "test ! -e broken", "maxIterations": 1}))
        .await;
    assert_eq!(roles(&daemon, "fixer").len(), 2);
    assert_eq!((run.status, items(&run)), (Status::Incomplete, vec![(Open, 1), (Open, 1), (Done, 1)]));
    assert_eq!(repo.files(branch(&run)), ["GOAL.md", "README.md", "item-3.txt"]);

    daemon.control(&run.id, "resume").await;
    let run = daemon.ended(&run.id).await;
    assert_eq!((run.status, items(&run)[1]), (Status::Partial, (Blocked, 3)));
}

#[tokio::test]
async fn a_fixer_mends_what_the_merge_broke() {
    let script =
        format!("{SUPERVISOR}case $ROLE$ITEM in worker1) echo 'if then' >cart.sh;; fixer0) echo true >cart.sh;; esac");
    let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL), ("old.json", "{")]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop"})).await;
    assert_eq!(
        (run.status, run.cycles, repo.show(branch(&run), "cart.sh").unwrap()),
        (Status::Passed, 1, "true".into())
    );
}

#[tokio::test]
async fn a_gate_that_was_red_stops_no_work_and_becomes_one_more_item() {
    let (daemon, _repo) =
        shop(&format!("{SUPERVISOR}[ $ITEM = 4 ] && rm -f broken"), &[("GOAL.md", GOAL), ("broken", "")]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop", "verify": "test ! -e broken"})).await;
    assert_eq!((run.status, run.cycles, run.items[3].title.as_str()), (Status::Passed, 2, "Make the checks pass"));
    assert!(roles(&daemon, "fixer").is_empty());
}

#[tokio::test]
async fn a_scenario_that_newly_fails_withholds_the_ticks() {
    let script = format!("{SUPERVISOR}[ $ROLE$ITEM = worker1 ] && {{ once breaks && rm refund || touch refund; }}");
    let (daemon, _repo, _) = shop_with_holdout(&script, &[("GOAL.md", GOAL), ("refund", "")]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop"})).await;
    assert_eq!((run.status, items(&run)), (Status::Passed, vec![(Done, 2); 3]));
    assert!(roles(&daemon, "supervisor")[1].prompt.contains("1 of 2 held-out scenarios failed"));
}

#[tokio::test]
async fn a_withheld_tick_comes_once_the_scenario_passes_again_unless_the_work_is_gone() {
    let script = format!(
        "{SUPERVISOR}case $ROLE$ITEM in
            worker1) if once breaks; then rm refund; else touch refund; rm item-3.txt; fi;;
            worker?) once $ITEM || report done;;
            critic3) [ -e item-3.txt ] || verdict 'FAIL - it is gone';;
        esac"
    );
    let (daemon, repo, _) = shop_with_holdout(&script, &[("GOAL.md", GOAL), ("refund", "")]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop"})).await;
    assert_eq!((run.status, items(&run)), (Status::Partial, vec![(Done, 2), (Done, 2), (Blocked, 3)]));
    assert_eq!(repo.show(branch(&run), "GOAL.md").unwrap(), GOAL.replacen("[ ]", "[x]", 2).trim());
}

#[tokio::test]
async fn a_goal_that_gets_nowhere_says_how() {
    let (daemon, _repo) = shop("", &[("GOAL.md", GOAL)]).await;
    for (worker, arguments, status, cycles) in [
        ("report failed", json!({"maxConsecutiveFailures": 2}), Status::Failed, 2),
        ("report done", json!({"maxWorkers": 1}), Status::Stuck, 3),
        ("report done", json!({"maxIterations": 1}), Status::Maxed, 1),
    ] {
        daemon.script(&format!("{SUPERVISOR}{worker}"));
        let mut arguments = arguments;
        arguments["project"] = "shop".into();
        let run = daemon.run("start_goal_loop", arguments).await;
        assert_eq!((run.status, run.cycles), (status, cycles));
    }
    assert!(roles(&daemon, "critic").is_empty(), "no session is spent on a task that changed nothing");
}

#[tokio::test]
async fn an_unusable_supervisor_is_asked_once_more_and_then_pauses_the_run() {
    let (daemon, _repo) = shop("once first && say '[]'; say 'All is well.'", &[("GOAL.md", GOAL)]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop"})).await;
    let run = daemon.reaches(&id, Status::Paused).await;
    assert!(
        reason(&run).starts_with("supervisor_failed")
            && reason(&run).contains("All is well.")
            && daemon.story() == "s s"
    );
    daemon.script(SUPERVISOR);
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
}

#[tokio::test]
async fn after_a_crash_finished_workers_are_not_run_again_and_the_others_keep_their_edits() {
    let script = format!(
        "{SUPERVISOR}case $ROLE$ITEM in worker3) once hangs && {{ touch half; mark 3; hang; }};; critic?) mark c$ITEM;; esac"
    );
    let (mut daemon, repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop"})).await;
    for mark in ["c1", "c2", "3"] {
        daemon.marked(mark).await;
    }
    daemon.restart().await;
    let run = daemon.ended(&id).await;
    let workers = roles(&daemon, "worker");
    assert_eq!((run.status, workers.len(), workers[3].item), (Status::Passed, 4, 3));
    assert!(workers[3].prompt.contains("was interrupted") && repo.show(branch(&run), "half").is_some());
}

#[tokio::test]
async fn a_question_holds_up_only_its_item() {
    let script = format!(
        "{SUPERVISOR}[ $ROLE$ITEM = worker2 ] && ! told Brass && {{ touch sketch; report question 'Which metal?'; }}"
    );
    let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop"})).await;
    let run = daemon.reaches(&id, Status::Waiting).await;
    daemon.mcp.call("send_message", json!({"text": "Brass", "replyTo": run.questions[0].id})).await;
    let run = daemon.ended(&id).await;
    assert_eq!((run.status, items(&run)), (Status::Passed, vec![(Done, 1); 3]));
    assert!(repo.show(branch(&run), "sketch").is_some());
}

#[tokio::test]
async fn a_fixer_can_neither_weaken_the_check_unseen_nor_earn_a_tick_by_taking_work_out() {
    let weakens = "once first && { echo '{\"dependencies\":{\"skip\":\"1\"}}' >package.json; report failed 'I need a package.'; }; report done";
    for (fixer, fixers) in [(weakens, 2), ("rm broken; report done", 1)] {
        let script = format!(
            "{SUPERVISOR}case $ROLE$ITEM in
                worker1) touch broken; report done;; fixer0) {fixer};; critic0) verdict 'FAIL - it skips';;
            esac"
        );
        let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL), ("package.json", "{}")]).await;
        agentloop_testkit::executable(&daemon.dir.join("bin/npm"), "#!/bin/sh\n");
        let verify = "test ! -e broken || grep skip package.json";
        let run = daemon.run("start_goal_loop", json!({"project": "shop", "verify": verify, "maxIterations": 1})).await;
        assert_eq!((items(&run), roles(&daemon, "fixer").len()), (vec![(Open, 1), (Done, 1), (Done, 1)], fixers));
        assert_eq!(repo.show(branch(&run), "package.json").unwrap(), "{}");
    }
}

#[tokio::test]
async fn workers_that_fail_on_the_last_item_alone_leave_the_goal_partial() {
    let (daemon, _repo) = shop(&format!("{SUPERVISOR}[ $ITEM = 3 ] && report failed"), &[("GOAL.md", GOAL)]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop", "maxWorkers": 1})).await;
    assert_eq!((run.status, items(&run)), (Status::Partial, vec![(Done, 1), (Done, 1), (Blocked, 3)]));
}

#[tokio::test]
async fn work_that_the_last_cent_paid_for_lands() {
    let (daemon, _repo) = shop(SUPERVISOR, &[]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Cart", "maxCostUsd": 0.25})).await;
    assert_eq!((run.status, daemon.story()), (Status::Passed, "s w1 c1".into()));
}

#[tokio::test]
async fn withheld_work_that_others_have_edited_around_is_ticked() {
    // Item 1 mends the scenario, and changes a line that is far from item 2's and next to item 3's.
    let script = format!(
        "{SUPERVISOR}edit() {{ sed \"$1\" list >new; mv new list; report done; }}
        case $ROLE$ITEM in
            worker1) once breaks && {{ rm refund; report done; }}; touch refund; edit s/f/one/;;
            worker2) edit s/a/2/;; worker3) edit s/g/3/;;
        esac"
    );
    let files = [("GOAL.md", GOAL), ("refund", ""), ("list", "a\nb\nc\nd\ne\nf\ng\n")];
    let (daemon, _repo, _) = shop_with_holdout(&script, &files).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop"})).await;
    assert_eq!((run.status, items(&run)), (Status::Passed, vec![(Done, 2), (Done, 2), (Done, 3)]));
    assert!(roles(&daemon, "critic").pop().unwrap().prompt.contains("Earlier work on this item is merged"));
}

#[tokio::test]
async fn a_fixer_that_takes_out_part_of_an_item_is_judged_and_is_in_the_ledger() {
    let script = format!(
        "{SUPERVISOR}case $ROLE$ITEM in
            worker1) touch discount;; fixer0) rm discount; report done 'Took it out.';;
            critic0) told 'Item 1: Cart' && told 'deleted file' && verdict 'FAIL - the discount is gone';;
        esac"
    );
    let (daemon, _repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let arguments = json!({"project": "shop", "verify": "test ! -e discount", "maxIterations": 1});
    let run = daemon.run("start_goal_loop", arguments).await;
    assert_eq!(items(&run), [(Open, 1), (Done, 1), (Done, 1)]);
    let fixer = daemon.detail(&run.id).await.timeline.remove(0);
    assert_eq!((fixer.outcome, fixer.worker.unwrap()), (Outcome::Rejected, "Took it out.".into()));
}

#[tokio::test]
async fn one_items_failing_tests_excuse_no_other_item() {
    let script = format!(
        r#"{SUPERVISOR}case $ROLE$ITEM in worker1) touch red-new; report done Red. '"expectRed":true';; worker2) touch red-old;; esac"#
    );
    let (daemon, repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let run =
        daemon.run("start_goal_loop", json!({"project": "shop", "verify": "! ls red-*", "maxIterations": 1})).await;
    assert_eq!(items(&run), [(Done, 1), (Open, 1), (Done, 1)]);
    assert_eq!(repo.files(branch(&run)), ["GOAL.md", "README.md", "item-3.txt", "red-new"]);
    let critics = roles(&daemon, "critic");
    assert!(critics.iter().all(|critic| critic.prompt.contains("exited with 1.\nred-new") == (critic.item == 1)));
}

#[tokio::test]
async fn a_cancelled_workers_edits_are_kept_and_come_back_with_a_resume() {
    let script = format!("{SUPERVISOR}[ $ROLE = worker ] && once first && {{ touch half; mark started; hang; }}");
    let (daemon, repo) = shop(&script, &[]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Cart"})).await;
    daemon.marked("started").await;
    daemon.control(&id, "cancel").await;
    assert_eq!(daemon.api("prune", Some(json!({"olderThanDays": 0}))).await.unwrap()["kept"], json!([id]));
    daemon.control(&id, "resume").await;
    let run = daemon.ended(&id).await;
    assert_eq!((run.status, items(&run), daemon.story()), (Status::Passed, vec![(Done, 1)], "s w1 w1 c1".into()));
    assert!(repo.show(branch(&run), "half").is_some() && daemon.sessions()[2].prompt.contains("unfinished edits"));
}

#[tokio::test]
async fn a_check_that_was_red_by_chance_is_run_again_after_one_idle_repair() {
    let (daemon, _repo) = shop(&format!("{SUPERVISOR}[ $ROLE$ITEM = worker2 ] && report done"), &[]).await;
    // The third run is the one in a new worktree.
    let verify = format!("echo >>'{0}'; [ $(wc -l <'{0}') -ne 3 ]", daemon.dir.join("log/checks").display());
    let run = daemon.run("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Cart", "verify": verify})).await;
    assert_eq!((run.status, items(&run), roles(&daemon, "worker").len()), (Status::Passed, vec![(Done, 1)], 2));
}

#[tokio::test]
async fn a_holdout_that_is_corrected_during_a_repair_pauses_at_once_and_then_passes() {
    let script = format!("{SUPERVISOR}[ $ROLE$ITEM = worker2 ] && {{ mark repairing; await go; }}");
    let (daemon, _repo, holdout) = shop_with_holdout(&script, &[]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Cart"})).await;
    daemon.marked("repairing").await;
    std::fs::write(holdout.join("fixture"), "item-1.txt").unwrap();
    daemon.mark("go");
    assert_eq!(daemon.reaches(&id, Status::Paused).await.cycles, 2);
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
}

#[tokio::test]
async fn a_question_spends_no_iteration_and_a_failed_change_is_named_to_the_next_worker() {
    let script = format!(
        "{SUPERVISOR}[ $ROLE = worker ] && {{ told Wire || report question 'Of what?'; }}
        [ $ROLE = critic ] && once no && verdict 'FAIL - rename it'"
    );
    let (daemon, repo) = shop(&script, &[]).await;
    let id =
        daemon.launch("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Cart", "maxIterations": 2})).await;
    let question = daemon.reaches(&id, Status::Waiting).await.questions.remove(0).id;
    daemon.mcp.call("send_message", json!({"text": "Wire", "replyTo": question})).await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
    let failed = repo.git(&["rev-parse", &format!("refs/agentloop/{id}/attempt-1-1")]);
    assert!(roles(&daemon, "worker")[2].prompt.contains(&format!("git show {failed}")));
}

#[tokio::test]
async fn the_syntax_gate_lets_a_file_be_moved_that_never_parsed() {
    let work = "mkdir conf; mv odd.json conf; printf 'shopt -s extglob\\nls !(a)\\n' >glob.sh";
    let (daemon, _repo) =
        shop(&format!("{SUPERVISOR}[ $ROLE = worker ] && {{ {work}; }}"), &[("odd.json", "// A\n{}")]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Tidy"})).await;
    assert_eq!((run.status, roles(&daemon, "fixer").len()), (Status::Passed, 0));
}

#[tokio::test]
async fn a_crash_beside_them_hides_neither_a_question_nor_a_lost_login() {
    let script = format!(
        "{SUPERVISOR}case $ITEM in 1) mark crashed; exit 3;; 2) report question 'Of what?';;
        3) await crashed; api_error authentication_failed 401;; esac"
    );
    let (daemon, _repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop"})).await;
    let run = daemon.reaches(&id, Status::Paused).await;
    assert_eq!((run.questions.len(), roles(&daemon, "worker").len()), (1, 3));
}

#[tokio::test]
async fn a_supervisor_whose_model_never_answers_is_retried_and_does_not_pause_the_run() {
    let (daemon, _repo) = shop(&format!("[ $(count sessions) -le 2 ] && hang\n{SUPERVISOR}"), &[]).await;
    let launch = json!({"project": "shop", "goal": "- [ ] Cart", "supervisorTimeoutSec": 1});
    assert_eq!(daemon.run("start_goal_loop", launch).await.status, Status::Passed);
}

#[tokio::test]
async fn under_a_cost_cap_the_workers_and_then_the_critics_share_what_is_left() {
    let script = format!("{SUPERVISOR}mark $ROLE$ITEM; for item in 1 2 3; do await $ROLE$item; done");
    let (daemon, _repo) = shop(&script, &[("GOAL.md", GOAL)]).await;
    let run = daemon.run("start_goal_loop", json!({"project": "shop", "maxCostUsd": 1})).await;
    let sessions = daemon.sessions();
    let grants = sessions.iter().map(|session| session.arguments.split_once("--max-budget-usd ").unwrap().1.trim());
    assert_eq!(grants.collect::<Vec<_>>().join(" "), "1.0000 0.3000 0.3000 0.3000 0.2000 0.2000 0.2000");
    assert_eq!(run.status, Status::Passed);
}
