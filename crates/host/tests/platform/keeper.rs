use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use agentloop_host::keeper::{Keeper, Kept};
use agentloop_protocol::Spawn;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::bench::{Bench, HELPER, keeper, text, until};

/// Leaves a plain child, a stopped one, and an orphan in a session of its own that ignores every polite signal.
const LITTER: &str = r#"
    sleep 600 & echo $! >> pids
    sleep 600 & kill -STOP $!; echo $! >> pids
    ("$HELPER" setsid 'trap "" INT TERM HUP; sleep 600 & echo $! >> pids; echo $$ >> pids; echo ready; wait' &) | read _
    echo $$ >> pids
"#;

fn job(bench: &Bench, script: &str) -> Spawn {
    let mut env = bench.env.clone();
    env.insert("HELPER".into(), HELPER.into());
    Spawn { program: "sh".into(), args: vec!["-c".into(), script.into()], env, dir: bench.dir.clone() }
}

async fn start(bench: &Bench, script: &str) -> Kept {
    keeper().spawn(&job(bench, script)).await.unwrap()
}

fn daemon(bench: &Bench, scripts: &[&str]) -> Child {
    let mut command = Command::new(HELPER);
    command.arg("daemon").args(scripts).env_clear().envs(job(bench, "").env).current_dir(&bench.dir);
    command.stdin(Stdio::piped()).process_group(0).spawn().unwrap()
}

async fn pids(bench: &Bench, count: usize) -> Vec<Pid> {
    let read = || fs::read_to_string(bench.dir.join("pids")).unwrap_or_default();
    until("the job has started its children", || read().lines().count() == count).await;
    read().lines().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

/// A container's first process may never collect an orphan.
fn is_alive(pid: &Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid())).unwrap_or_default();
    test_kill_process(*pid).is_ok() && !stat.contains(") Z ")
}

async fn all(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut text = String::new();
    pipe.unwrap().read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn a_job_gets_exactly_its_arguments_variables_and_folder() {
    let bench = Bench::new();
    let mut spawn = job(&bench, r#"printf '%s|' "$0" "$1" "$PWD" "${CARGO-unset}"; echo trouble >&2; exit 7"#);
    spawn.args.extend(["two\nlines \"é\"".into(), "x".repeat(100_000)]);
    spawn.env.extend((0..8).map(|n| (format!("BIG{n}"), "y".repeat(50_000))));
    let mut kept = keeper().spawn(&spawn).await.unwrap();
    let expected = format!("{}|{}|{}|unset|", spawn.args[2], spawn.args[3], text(&bench.dir));
    assert_eq!(all(kept.stdout.take()).await, expected);
    assert_eq!(all(kept.stderr.take()).await, "trouble\n");
    assert_eq!((kept.wait().await.unwrap(), kept.wait().await.unwrap()), (Some(7), Some(7)));
}

#[tokio::test]
async fn input_stays_open_across_abandoned_waits() {
    let bench = Bench::new();
    let mut kept = start(&bench, "cat").await;
    let mut lines = BufReader::new(kept.stdout.take().unwrap()).lines();
    for line in ["one", "two"] {
        kept.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
        tokio::select! {
            biased;
            end = kept.wait() => panic!("ended early: {end:?}"),
            echoed = lines.next_line() => assert_eq!(echoed.unwrap().unwrap(), line),
        }
    }
    kept.stdin = None;
    assert_eq!(kept.wait().await.unwrap(), Some(0));
}

#[tokio::test]
async fn a_job_that_cannot_start_exits_with_127_and_says_why() {
    let bench = Bench::new();
    let good = job(&bench, "true");
    let bad = [
        Spawn { program: "no-such-program".into(), ..good.clone() },
        Spawn { dir: bench.root.join("missing"), ..good.clone() },
        Spawn { args: vec!["a\0b".into()], ..good.clone() },
        Spawn { args: vec!["x".repeat(4 << 20)], ..good.clone() },
    ];
    for spawn in bad {
        let mut kept = keeper().spawn(&spawn).await.unwrap();
        assert!(all(kept.stderr.take()).await.starts_with("agentloop: could not start"));
        assert_eq!(kept.wait().await.unwrap(), Some(127));
    }
    assert!(Keeper::new(bench.root.join("missing")).spawn(&good).await.is_err());
}

#[tokio::test]
async fn death_by_signal_has_no_code() {
    assert_eq!(start(&Bench::new(), "kill -USR1 $$").await.wait().await.unwrap(), None);
}

#[tokio::test]
async fn nothing_outlives_a_normal_exit() {
    let bench = Bench::new();
    assert_eq!(start(&bench, &format!("{LITTER} exit 3")).await.wait().await.unwrap(), Some(3));
    assert!(!pids(&bench, 5).await.iter().any(is_alive));
}

#[tokio::test]
async fn nothing_outlives_a_stop() {
    let bench = Bench::new();
    let mut kept = start(&bench, &format!("trap '' INT TERM; {LITTER} sleep 600")).await;
    let pids = pids(&bench, 5).await;
    assert!(pids.iter().all(is_alive));
    kept.stop();
    assert_eq!(kept.wait().await.unwrap(), None);
    assert!(!pids.iter().any(is_alive));
}

#[tokio::test]
async fn nothing_outlives_a_drop_while_other_jobs_run() {
    let bench = Bench::new();
    let kept = start(&bench, &format!("{LITTER} sleep 600")).await;
    let mut later = start(&bench, "cat").await;
    let pids = pids(&bench, 5).await;
    drop(kept);
    until("the tree is gone", || !pids.iter().any(is_alive)).await;
    later.stdin = None;
    assert_eq!(later.wait().await.unwrap(), Some(0));
}

#[tokio::test]
async fn nothing_outlives_the_daemon() {
    let bench = Bench::new();
    let script = format!("{LITTER} sleep 600");
    let mut daemon = daemon(&bench, &[&script, &script]);
    let pids = pids(&bench, 10).await;
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    until("the trees are gone", || !pids.iter().any(is_alive)).await;
}

#[tokio::test]
async fn a_process_that_keeps_changing_its_id_is_caught() {
    let bench = Bench::new();
    // It ends by itself once the folder is gone, should this test fail.
    let hop = r#"trap '' INT TERM; hop() { echo > hopping && { hop & }; }; hop; sleep 600"#;
    let mut kept = start(&bench, hop).await;
    until("it hops", || bench.dir.join("hopping").exists()).await;
    kept.stop();
    kept.wait().await.unwrap();
    // Every process of the job holds this pipe.
    assert_eq!(all(kept.stdout.take()).await, "");
}

#[tokio::test]
async fn a_stopped_job_is_interrupted_first_and_may_have_a_last_word() {
    let bench = Bench::new();
    let mut kept = start(&bench, "trap 'echo cost; exit 0' INT; sleep 600 & echo $$ > pids; wait").await;
    pids(&bench, 1).await;
    kept.stop();
    assert_eq!(all(kept.stdout.take()).await, "cost\n");
    assert_eq!(kept.wait().await.unwrap(), Some(0));
}

#[tokio::test]
async fn a_terminals_interrupt_reaches_the_daemon_alone() {
    let bench = Bench::new();
    let script =
        "echo $PPID > keeper; echo $$ > pids; until [ -e asked ]; do sleep 0.01; done; echo > answered; sleep 600";
    let mut daemon = daemon(&bench, &[script]);
    let job = pids(&bench, 1).await[0];
    let keeper = fs::read_to_string(bench.dir.join("keeper")).unwrap();
    let keeper = Pid::from_raw(keeper.trim().parse().unwrap());
    assert_eq!(rustix::process::getpgid(keeper).ok(), keeper);
    kill_process_group(Pid::from_child(&daemon), Signal::INT).unwrap();
    fs::write(bench.dir.join("asked"), "").unwrap();
    until("the job answers", || bench.dir.join("answered").exists()).await;
    assert!(daemon.wait().unwrap().success());
    until("the job is gone", || !is_alive(&job)).await;
}

#[tokio::test]
async fn a_signal_to_the_keeper_ends_the_job() {
    for signal in [Signal::TERM, Signal::HUP].into_iter().chain(cfg!(target_os = "linux").then_some(Signal::KILL)) {
        let bench = Bench::new();
        let mut kept = start(&bench, "echo $PPID >> pids; echo $$ >> pids; exec sleep 600").await;
        let pids = pids(&bench, 2).await;
        kill_process(pids[0], signal).unwrap();
        assert_eq!(kept.wait().await.unwrap(), None);
        until("the job is gone", || !is_alive(&pids[1])).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_job_inherits_no_descriptor_and_no_ignored_signal() {
    let bench = Bench::new();
    let report = "(ls /proc/$$/fd; grep SigIgn /proc/$$/status) > report; echo $$ > pids";
    let mut launcher = Command::new("sh");
    launcher.args(["-c", r#"trap '' INT TERM HUP; exec "$0" daemon "$1" 7< ."#, HELPER, report]);
    let mut daemon = launcher.current_dir(&bench.dir).stdin(Stdio::piped()).spawn().unwrap();
    pids(&bench, 1).await;
    daemon.wait().unwrap();
    let report = fs::read_to_string(bench.dir.join("report")).unwrap();
    let (descriptors, ignored) = report.split_once("SigIgn:").unwrap();
    assert_eq!(descriptors, "0\n1\n2\n");
    assert_eq!(u64::from_str_radix(ignored.trim(), 16).unwrap() & 0x5003, 0, "HUP, INT, PIPE and TERM");
}

#[tokio::test]
async fn a_successor_waits_for_the_jobs_of_an_earlier_daemon() {
    let bench = Bench::new();
    let succeed = || Keeper::succeeding(HELPER.into(), bench.root.join("lock"));
    let stubborn = job(&bench, "trap '' INT TERM; echo $$ > pids; exec sleep 600");
    let kept = succeed().await.unwrap().spawn(&stubborn).await.unwrap();
    let pids = pids(&bench, 1).await;
    drop(kept);
    succeed().await.unwrap();
    assert!(!is_alive(&pids[0]));
}
