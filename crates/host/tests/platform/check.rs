use agentloop_host::reach::Needs;
use agentloop_protocol::{CheckCommand, CheckJob};

use crate::bench::{Bench, run};

fn job(bench: &Bench, script: &str) -> CheckJob {
    bench.job(Needs { confined: false, ..bench.needs() }, script)
}

#[tokio::test]
async fn the_platforms_shell_gets_the_command_as_written() {
    let bench = Bench::new();
    let outcome = run(&job(&bench, r#"echo "a  & b" && exit 3"#)).await;
    assert!(outcome.result.output.unwrap().contains("a  & b"));
    assert_eq!((outcome.result.passed, outcome.result.exit_code, outcome.unstartable), (false, Some(3), false));
    assert!(run(&job(&bench, "exit 0")).await.result.passed);
}

#[tokio::test]
async fn what_cannot_start_never_passes() {
    let bench = Bench::new();
    let argv = |words: &[&str]| CheckCommand::Argv(words.iter().map(|word| word.to_string()).collect());
    let missing = CheckCommand::Shell("no-such-program --test".into());
    for command in [missing, CheckCommand::Shell(" ".into()), argv(&[]), argv(&["no-such-program"])] {
        let outcome = run(&CheckJob { command, ..job(&bench, "") }).await;
        assert!(outcome.unstartable && !outcome.result.passed && outcome.result.output.is_some(), "{outcome:?}");
    }
}

#[cfg(windows)]
#[tokio::test]
async fn a_batch_file_is_found_by_its_bare_name() {
    let bench = Bench::new();
    crate::bench::write(&bench.dir, "node_modules/.bin/greet.cmd", "@echo [%1]\r\n");
    let command = CheckCommand::Argv(vec!["greet".into(), "a & b".into()]);
    let outcome = run(&CheckJob { command, ..job(&bench, "") }).await;
    assert_eq!(outcome.result.output.unwrap().trim(), r#"["a & b"]"#);
}

#[cfg(unix)]
mod unix {
    use agentloop_host::check;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::bench::{keeper, until};

    const POLITE: &str = "trap 'exit 0' INT; sleep 600 & echo > started; wait";

    #[tokio::test]
    async fn input_is_empty_and_metrics_come_from_standard_output_alone() {
        let bench = Bench::new();
        let script = "cat; echo METRIC fake=9 >&2; echo METRIC a=1; yes | head -c 20000000; printf 'METRIC b=2'";
        let outcome = run(&job(&bench, script)).await;
        assert_eq!(outcome.metric_lines, "METRIC a=1\nMETRIC b=2\n");
        let output = outcome.result.output.unwrap();
        assert!(output.len() < 17_000 && output.contains("bytes left out") && output.ends_with("b=2"));
    }

    #[tokio::test]
    async fn a_timeout_is_no_pass_even_if_the_command_then_exits_with_0_or_floods() {
        let bench = Bench::new();
        for script in [POLITE, "yes"] {
            let result = run(&CheckJob { timeout_ms: 200, ..job(&bench, script) }).await.result;
            assert_eq!((result.passed, result.timed_out, result.exit_code), (false, true, None));
        }
    }

    #[tokio::test]
    async fn a_cancelled_check_is_no_pass() {
        let (bench, cancel, keeper) = (Bench::new(), CancellationToken::new(), keeper());
        let job = job(&bench, POLITE);
        let (outcome, ()) = tokio::join!(check::run(&keeper, &job, &cancel), async {
            until("it has started", || bench.dir.join("started").exists()).await;
            cancel.cancel();
        });
        let result = outcome.unwrap().result;
        assert_eq!((result.passed, result.timed_out, result.exit_code), (false, false, None));
    }

    #[tokio::test]
    async fn a_check_ends_with_its_process_and_not_with_its_output() {
        let bench = Bench::new();
        let result = run(&CheckJob { timeout_ms: u64::MAX, ..job(&bench, "sleep 600 & echo done") }).await.result;
        assert_eq!((result.passed, result.output.as_deref()), (true, Some("done\n")));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_sandbox_planted_in_the_workspace_is_never_run() {
        let mut bench = Bench::new();
        bench.env.insert("PATH".into(), "/no/such/folder:.".into());
        crate::bench::script(&bench.dir, ".venv/bin/bwrap", "exit 0");
        crate::bench::script(&bench.dir, "bwrap", "exit 0");
        for needs in [bench.needs(), Needs { readable: vec![bench.dir.clone()], ..bench.needs() }] {
            let outcome = bench.run(needs, "true").await;
            assert!(outcome.unstartable && !outcome.result.passed);
            assert!(outcome.result.output.unwrap().contains("install bubblewrap"));
        }
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_sandbox_that_fails_or_does_not_confine_is_found_out() {
        let mut bench = Bench::new();
        bench.env.insert("PATH".into(), crate::bench::text(&bench.root.join("bin")));
        crate::bench::script(&bench.root, "bin/bwrap", "echo 'bwrap: No permissions' >&2; exit 1");
        assert!(bench.run(bench.needs(), "true").await.unstartable);
        let error = agentloop_host::sandbox::probe(&bench.env).await.unwrap_err();
        assert!(error.cause.contains("No permissions") && error.remedy.contains("sudo"), "{error}");

        crate::bench::script(&bench.root, "bin/bwrap", r#"until [ "$1" = -- ]; do shift; done; shift; exec "$@""#);
        assert!(agentloop_host::sandbox::probe(&bench.env).await.unwrap_err().cause.contains("did not confine"));
    }
}
