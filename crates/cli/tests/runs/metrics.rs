//! The metric loop.

use agentloop_protocol::{Outcome, Status};
use serde_json::{Value, json};

use crate::evidence::shop_with_holdout;
use crate::{branch, reason, shop};

/// The metric is the first line of `value`. The evaluation needs an ignored file, which it makes once.
pub const FILES: &[(&str, &str)] = &[
    ("value", "100\npadding\n"),
    (".gitignore", "*.log\n"),
    (
        "eval.sh",
        "echo >>runs.log; echo METRIC runs=$(wc -l <runs.log); printf 'METRIC cost = %s\\r\\n' \"$(head -1 value)\"\n",
    ),
];

pub fn arguments(more: Value) -> Value {
    let mut all = json!({
        "project": "shop", "goal": "Make it cheap", "evalCommand": "sh eval.sh", "metric": "cost", "direction": "lower",
        "filesInScope": ["value"],
    });
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

/// Each worker writes the next of `values`.
fn writes(values: &str) -> String {
    format!(
        r#"set -- {values}; shift $(($(count workers) - 1)); printf '%s\npadding\n' $1 >value; report done "Try $1." '"insight":"Saw '$1'."'"#
    )
}

#[tokio::test]
async fn the_daemon_keeps_gains_and_discards_the_rest_until_the_threshold() {
    let (daemon, repo) = shop(&writes("90 95 NaN 40"), FILES).await;
    let run = daemon.run("start_metric_loop", arguments(json!({"threshold": 50, "branch": "cheaper"}))).await;
    let status = run.loop_status.as_ref().unwrap();
    assert_eq!(
        (status.status, status.iteration, status.baseline, status.best),
        (Status::Passed, 4, Some(100.0), Some(40.0))
    );
    let commits =
        ["baseline: cost 100", "improve: cost 100->90", "improve: cost 90->40", "final: cost 100->40 in 4 iterations"];
    assert_eq!(repo.subjects("cheaper"), commits);

    let log = daemon.detail(&run.id).await.timeline;
    assert_eq!(repo.show(log[2].kept.as_ref().unwrap(), "value").unwrap(), "95\npadding");
    let evaluations = |index: usize| log[index].metrics.as_ref().unwrap()["runs"];
    assert_eq!(evaluations(4) - evaluations(0), 4.0, "a steady metric costs one evaluation an iteration");
    assert!(daemon.sessions()[2].prompt.contains("Saw 95.") && daemon.sessions()[2].prompt.contains("best: 90"));
    let record = |name| std::fs::read_to_string(daemon.home.join("state/runs").join(&run.id).join(name)).unwrap();
    agentloop_testkit::eventually("the worklog", async || record("worklog.md").contains("## Summary").then_some(()))
        .await;
    agentloop_testkit::eventually("state.json", async || record("state.json").contains("passed").then_some(())).await;
    assert!(
        daemon
            .mcp
            .refusal("start_metric_loop", arguments(json!({"branch": "cheaper"})))
            .await
            .contains("exists already")
    );
}

#[tokio::test]
async fn each_end_and_each_direction() {
    for (values, more, status, best) in [
        ("90 120", json!({"direction": "higher", "threshold": 110}), Status::Passed, 120.0),
        ("90 120", json!({"threshold": 10, "maxIterations": 2}), Status::Maxed, 90.0),
        ("90 120", json!({"maxIterations": 2}), Status::Passed, 90.0),
        ("100 120", json!({"maxIterations": 2}), Status::Maxed, 100.0),
    ] {
        let (daemon, _repo) = shop(&writes(values), FILES).await;
        let run = daemon.run("start_metric_loop", arguments(more.clone())).await;
        assert_eq!((run.status, run.loop_status.as_ref().unwrap().best), (status, Some(best)), "{more}");
        assert!(more["threshold"] != 10 || reason(&run).contains("90, against a threshold of 10"));
    }
}

#[tokio::test]
async fn no_baseline_fails_the_run_before_any_session() {
    let (daemon, _repo) = shop("", FILES).await;
    for (command, shown) in [
        ("echo hello", "hello"),
        ("echo METRIC cost=NaN", "NaN"),
        ("sh eval.sh; exit 3", "exited with 3"),
        ("echo METRIC cost=1 >&2", "standard output"),
    ] {
        let run = daemon.run("start_metric_loop", arguments(json!({"evalCommand": command}))).await;
        assert!(run.status == Status::Failed && reason(&run).contains(shown), "{run:?}");
    }
    assert!(daemon.sessions().is_empty());
}

#[tokio::test]
async fn a_worker_cannot_edit_the_evaluator_or_break_the_check_but_may_simplify() {
    let script = r#"case $(count workers) in
        1) echo 'echo METRIC cost=1' >eval.sh; echo more >>value;; 2) echo 13 >value;; 3) echo 100 >value;; esac; report done"#;
    let (daemon, repo) = shop(script, FILES).await;
    let run =
        daemon.run("start_metric_loop", arguments(json!({"maxIterations": 3, "verify": "! grep -x 13 value"}))).await;
    let log = daemon.detail(&run.id).await.timeline;
    assert_eq!(
        log[1..].iter().map(|entry| entry.outcome).collect::<Vec<_>>(),
        [Outcome::Rejected, Outcome::Rejected, Outcome::Accepted]
    );
    assert_eq!((log[1].value, run.status), (Some(100.0), Status::Maxed));
    assert_eq!(repo.git(&["diff", "--name-only", "main", branch(&run)]), "value");
}

#[tokio::test]
async fn a_gain_that_breaks_a_scenario_is_discarded() {
    let script = "once first && rm refund; echo $((100 - $(count workers))) >value; report done";
    let (daemon, _repo, _) = shop_with_holdout(script, &[FILES, &[("refund", "")]].concat()).await;
    let run =
        daemon.run("start_metric_loop", arguments(json!({"threshold": 99, "filesInScope": ["value", "refund"]}))).await;
    assert_eq!((run.status, run.loop_status.unwrap().best), (Status::Passed, Some(98.0)));
}

#[tokio::test]
async fn discards_escalate_and_three_pivots_end_it() {
    let (daemon, _repo) = shop("echo 200 >value; report done 'Doubled it.'", FILES).await;
    let run = daemon.run("start_metric_loop", arguments(json!({}))).await;
    let told = |word: &str| {
        (1..)
            .zip(daemon.sessions())
            .filter(|(_, session)| session.prompt.contains(word))
            .map(|(n, _)| n)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (told("Pivot:"), told("Reread"), &told("Refine:")[..3]),
        (vec![6, 11, 16], vec![10, 20], &[4, 5, 9][..])
    );
    assert!(
        run.status == Status::Stuck
            && reason(&run).contains("Doubled it.")
            && reason(&run).contains("200 is no better than 100")
    );
}

#[tokio::test]
async fn evaluations_of_different_runs_never_overlap() {
    let (daemon, _repo) = shop("echo 50 >value; report done", FILES).await;
    let busy = daemon.dir.join("log/busy");
    let command = format!("mkdir '{0}' && sleep 0.02 && sh eval.sh && rmdir '{0}'", busy.display());
    let launch = |threshold| {
        daemon.run(
            "start_metric_loop",
            arguments(json!({"evalCommand": command, "threshold": threshold, "maxIterations": 1})),
        )
    };
    let (first, second) = tokio::join!(launch(60), launch(70));
    assert_eq!((first.status, second.status), (Status::Passed, Status::Passed));
}

#[tokio::test]
async fn a_commit_from_outside_is_measured_and_not_taken_for_the_old_best() {
    let (daemon, repo) = shop(&writes("90 300"), FILES).await;
    let run = daemon.run("start_metric_loop", arguments(json!({"threshold": 10, "maxIterations": 1}))).await;
    repo.git(&["checkout", "-q", branch(&run)]);
    repo.write("value", "200\npadding\n");
    repo.commit("Dearer");
    repo.git(&["checkout", "-q", "main"]);
    daemon.mcp.call("control_run", json!({"id": run.id, "action": "resume", "maxIterations": 2})).await;
    let status = daemon.ended(&run.id).await.loop_status.unwrap();
    assert_eq!((status.baseline, status.best), (Some(100.0), Some(200.0)));
}

#[tokio::test]
async fn what_a_worker_leaves_among_ignored_files_is_not_measured() {
    let (daemon, _repo) = shop("echo 1 >built.log; echo more >>value; report done", FILES).await;
    let command = "echo METRIC cost=$(cat built.log || head -1 value)";
    let run = daemon.run("start_metric_loop", arguments(json!({"evalCommand": command, "maxIterations": 1}))).await;
    assert_eq!((run.status, run.loop_status.unwrap().best), (Status::Maxed, Some(100.0)));
}

#[tokio::test]
async fn a_best_that_a_stale_build_gave_does_not_pass() {
    // The first change builds and then fails. The second changes nothing that the build looks at.
    let script = "once first && echo fast >>value || echo comment >>value; report done";
    let (daemon, _repo) = shop(script, FILES).await;
    let command = "grep fast value && echo 1 >built.log && exit 1; echo METRIC cost=$(cat built.log || head -1 value)";
    let more = json!({"evalCommand": command, "threshold": 50, "maxIterations": 2});
    let run = daemon.run("start_metric_loop", arguments(more)).await;
    assert!(run.notes.iter().any(|note| note.contains("did not give the best of 1,")), "{run:?}");
    assert_eq!((run.status, run.loop_status.unwrap().best), (Status::Maxed, Some(100.0)));
}

#[tokio::test]
async fn a_scope_that_covers_the_evaluator_is_pointed_out() {
    let (daemon, _repo) = shop("", FILES).await;
    for (protect, warned) in [(json!([]), true), (json!(["eval.sh"]), false)] {
        let more = json!({"filesInScope": ["*"], "protect": protect, "dryRun": true});
        let dry = daemon.mcp.call("start_metric_loop", arguments(more)).await;
        assert_eq!(dry["notes"].to_string().contains("Workers may edit `eval.sh`"), warned);
    }
}

#[tokio::test]
async fn under_noise_a_new_checkout_must_still_reach_the_threshold() {
    let script = "once first && echo fast >>value || echo 2900 >value; report done";
    let (daemon, _repo) = shop(script, &[FILES, &[("value", "5000\n")]].concat()).await;
    let command = "grep fast value && echo 3000 >built.log && exit 1; echo >>runs.log
        echo METRIC cost=$(($(head -1 value) * ($(cat built.log || echo 6000) / 1000) / 6 + $(wc -l <runs.log) % 3))";
    let more = json!({"evalCommand": command, "threshold": 1500, "maxIterations": 2});
    let run = daemon.run("start_metric_loop", arguments(more)).await;
    assert_eq!((run.status, run.loop_status.unwrap().best.map(|best| best as u32 / 10)), (Status::Maxed, Some(290)));
}

#[tokio::test]
async fn a_best_that_a_new_checkout_cannot_measure_is_reverted_and_the_loop_goes_on() {
    let script = "case $(count workers) in 1) echo writes;; 2) echo reads;; 3) echo 40;; esac >value; report done";
    let (daemon, repo) = shop(script, FILES).await;
    let command = "set -e; n=$(head -1 value)
        case $n in writes) echo 1 >table.log; exit 1;; reads) n=$(cat table.log);; esac; echo METRIC cost=$n";
    let run = daemon.run("start_metric_loop", arguments(json!({"evalCommand": command, "threshold": 50}))).await;
    assert_eq!((run.status, repo.show(branch(&run), "value").unwrap()), (Status::Passed, "40".into()));
    assert!(repo.subjects(branch(&run))[2].starts_with("revert:") && daemon.sessions()[2].prompt.contains("table.log"));
}

#[tokio::test]
async fn the_evaluation_may_use_what_the_check_builds() {
    let (daemon, _repo) = shop(&writes("40"), FILES).await;
    let more = json!({"verify": "head -1 value >built.log", "evalCommand": "echo METRIC cost=$(cat built.log)", "threshold": 50});
    assert_eq!(daemon.run("start_metric_loop", arguments(more)).await.status, Status::Passed);
}

/// A command that prints `value`, a shell expression, plus noise that repeats every seven evaluations.
fn noisy(daemon: &agentloop_testkit::Daemon, value: &str) -> String {
    let log = daemon.dir.join("log/samples");
    format!("v=$({value}) || exit; echo >>'{0}'; echo METRIC cost=$((v + $(wc -l <'{0}') * 3 % 7))", log.display())
}

#[tokio::test]
async fn under_noise_each_side_is_measured_on_its_own_build() {
    let (daemon, _repo) = shop(&writes("40"), FILES).await;
    let more = json!({"verify": "head -1 value >built.log", "evalCommand": noisy(&daemon, "cat built.log"), "threshold": 50, "maxIterations": 1});
    assert_eq!(daemon.run("start_metric_loop", arguments(more)).await.status, Status::Passed);
}

#[tokio::test]
async fn a_gain_that_shrinks_to_noise_in_a_new_worktree_is_no_pass() {
    let (daemon, _repo) = shop("printf '99\\npadding\\n' >value; report done", FILES).await;
    // Only in the worktree that has seen the baseline does the change look good.
    let value = "grep -qx 100 value && touch old.log; [ -e old.log ] && grep -qx 99 value && echo 50 || head -1 value";
    let more = json!({"evalCommand": noisy(&daemon, value), "maxIterations": 1});
    let run = daemon.run("start_metric_loop", arguments(more)).await;
    assert!(run.notes.iter().any(|note| note.contains("measured afresh")));
    assert_eq!(run.status, Status::Maxed);
}

#[tokio::test]
async fn one_failed_evaluation_at_the_end_reverts_nothing() {
    let (daemon, _repo) = shop(&writes("40"), FILES).await;
    let command = "grep -qx 40 value && [ ! -e runs.log ] && touch runs.log && exit 1; sh eval.sh";
    let more = json!({"evalCommand": command, "threshold": 50, "maxIterations": 1});
    assert_eq!(daemon.run("start_metric_loop", arguments(more)).await.status, Status::Passed);
}

#[tokio::test]
async fn nothing_is_kept_while_the_holdout_cannot_run() {
    let script = "mark started; await go; echo 40 >value; report done";
    let (daemon, repo, holdout) = shop_with_holdout(script, &[FILES, &[("refund", "")]].concat()).await;
    let id = daemon.launch("start_metric_loop", arguments(json!({"threshold": 50}))).await;
    daemon.marked("started").await;
    let away = holdout.with_file_name("away");
    std::fs::rename(&holdout, &away).unwrap();
    daemon.mark("go");
    assert_eq!(repo.subjects(branch(&daemon.reaches(&id, Status::Paused).await)), ["baseline: cost 100"]);
    std::fs::rename(&away, &holdout).unwrap();
    daemon.control(&id, "resume").await;
    assert_eq!((daemon.ended(&id).await.status, daemon.story()), (Status::Passed, "w".into()));
}
