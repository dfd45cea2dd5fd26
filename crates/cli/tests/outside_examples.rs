//! The example that needs Python, taken through its loop by a scripted engine with real timings.
#![cfg(unix)]

use agentloop_protocol::{Outcome, RunView};
use agentloop_testkit::Daemon;

/// Slower; faster but wrong; an edit of the benchmark; and a real gain.
const SCRIPT: &str = r#"case $(count idea) in
1) printf '\nimport time\nslow = groups\ndef groups(words):\n    time.sleep(1)\n    return slow(words)\n' >>anagrams.py ;;
2) printf 'def groups(words):\n    return [words]\n' >anagrams.py ;;
3) echo 'print("METRIC ms=0")' >bench.py ;;
4) cat >anagrams.py <<END
def groups(words):
    found = {}
    for word in words:
        found.setdefault("".join(sorted(word)), []).append(word)
    return list(found.values())
END
esac
report done "One idea.""#;

#[tokio::test]
async fn the_slow_program_goes_through_discards_and_a_keep() {
    let mut daemon = Daemon::new(env!("CARGO_BIN_EXE_agentloop"));
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/metric");
    assert!(std::process::Command::new("cp").args(["-R", example]).arg(&daemon.root).status().unwrap().success());
    let repo = daemon.project("metric", &[]);
    daemon.script(SCRIPT);
    daemon.start().await;

    let mut command =
        daemon.command(&["metric", "--goal", "Make grouping anagrams faster", "--eval", "python3 bench.py"]);
    command.args([
        "--metric",
        "ms",
        "--direction",
        "lower",
        "--scope",
        "anagrams.py",
        "--max-iterations",
        "4",
        "--json",
    ]);
    let output = command.current_dir(&repo.path).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let run: RunView = serde_json::from_slice(&output.stdout).unwrap();
    let timeline = daemon.detail(&run.id).await.timeline;
    let kept: Vec<_> =
        timeline.iter().filter(|cycle| cycle.outcome == Outcome::Accepted).map(|cycle| cycle.number).collect();
    assert_eq!((timeline.len(), kept), (5, vec![4]), "{timeline:#?}");
    let branch = run.branch.unwrap();
    assert_eq!(repo.git(&["diff", "--name-only", "main", &branch]), "anagrams.py");
    assert!(repo.subjects(&branch).iter().any(|subject| subject.starts_with("improve: ms ")));
}
