//! Each limit is tried on files and servers of the test's own, and also without the sandbox, to show that the try works.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use agentloop_host::holdout::Scenarios;
use agentloop_host::reach::Needs;
use agentloop_host::sandbox;
use agentloop_protocol::{CheckCommand, CheckJob};

use crate::bench::{Bench, run, script, text, write};

async fn only_unconfined(bench: &Bench, needs: &Needs<'_>, script: &str) {
    let confined = bench.run(needs.clone(), script).await;
    assert!(!confined.result.passed && !confined.unstartable, "`{script}`: {confined:?}");
    bench.pass(Needs { confined: false, ..needs.clone() }, script).await;
}

#[tokio::test]
async fn the_probe_passes() {
    sandbox::probe(&Bench::new().env).await.unwrap();
}

#[tokio::test]
async fn only_what_is_named_can_be_read() {
    let bench = Bench::new();
    let shown = write(&bench.root, "shared/shown", "shown");
    let unseen = [
        write(&bench.home, "notes", "x"),
        write(&bench.agentloop_home, "state/mcp-token", "x"),
        write(&bench.agentloop_home, "work/another run/file", "x"),
        write(&bench.root, "another project/file", "x"),
        write(&bench.root, "shared/held/scenario", "x"),
        write(&bench.root, "shared/key", "x"),
    ];
    let hidden = vec![bench.root.join("shared/held"), bench.root.join("shared/key")];
    let needs = Needs { readable: vec![bench.root.join("shared")], hidden, ..bench.needs() };
    assert_eq!(bench.pass(needs.clone(), &format!("cat '{}'", text(&shown))).await, "shown");
    for file in &unseen {
        only_unconfined(&bench, &needs, &format!("ln -sf '{}' link && grep x link", text(file))).await;
    }
}

#[tokio::test]
async fn only_the_workspace_and_the_temp_folder_keep_what_is_written() {
    let bench = Bench::new();
    let (git, nested) = (write(&bench.dir, ".git", "gitdir"), write(&bench.dir, "a/b/kept", "kept"));
    let branch = write(&bench.root, "repository/.git/refs/heads/main", "sha");
    let needs = Needs { readable: vec![git, nested, bench.root.join("repository/.git")], ..bench.needs() };
    bench.pass(needs.clone(), r#"echo > new && echo > "$TMPDIR/new" && echo > a/new && cat .git"#).await;
    assert!(bench.dir.join("new").exists() && bench.temp.join("new").exists());

    let beside = [&bench.root, &bench.home, &bench.agentloop_home].map(|folder| folder.join("new"));
    for file in &beside {
        bench.run(needs.clone(), &format!("echo > '{}'", text(file))).await;
        assert!(!file.exists(), "{file:?}");
    }
    for script in [&format!("echo > '{}'", text(&branch)), "echo > .git", "rm .git", "mv a moved"] {
        only_unconfined(&bench, &needs, script).await;
    }
}

#[tokio::test]
async fn the_hosts_servers_are_out_of_reach() {
    let bench = Bench::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let socket = bench.root.join("socket");
    let _listener = UnixListener::bind(&socket).unwrap();
    let connect = |to: String| format!(r#"node -e 'require("net").connect({to}, () => process.exit(0))'"#);
    let (tcp, unix) = (connect(format!(r#"{port}, "127.0.0.1""#)), connect(format!("{socket:?}")));

    let needs = Needs { denied_ports: vec![port], ..bench.needs() };
    only_unconfined(&bench, &needs, &tcp).await;
    only_unconfined(&bench, &needs, &unix).await;
    let online = Needs { network: true, ..bench.needs() };
    bench.pass(online.clone(), &tcp).await;
    only_unconfined(&bench, &online, &unix).await;
}

#[tokio::test]
async fn the_hosts_processes_are_out_of_reach() {
    let bench = Bench::new();
    only_unconfined(&bench, &bench.needs(), &format!("kill -0 {}", std::process::id())).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn not_even_root_has_capabilities_to_uncover_a_folder() {
    let bench = Bench::new();
    write(&bench.dir, "held/scenario", "x");
    let needs = Needs { hidden: vec![bench.dir.join("held")], ..bench.needs() };
    let status = bench.pass(needs.clone(), "cat /proc/self/status").await;
    for line in ["CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(line), "{status}");
    }
    assert_eq!(bench.pass(needs, "command -v umount >/dev/null && ! umount held 2>/dev/null && ls held").await, "");
}

#[tokio::test]
async fn a_hidden_folders_name_is_not_given_away() {
    let bench = Bench::new();
    let held = script(&bench.root, "acceptance/one", r#"cat "$(dirname "$0")/fixture""#);
    symlink(write(&bench.root, "elsewhere", "expected"), held.with_file_name("fixture")).unwrap();
    let scenarios = Scenarios::open(&bench.root.join("acceptance"), std::slice::from_ref(&bench.dir)).unwrap();
    let look = format!("env; ls '{}'; cat /proc/1/cmdline /proc/self/mounts; true", text(&bench.root));
    assert!(!bench.pass(Needs { hidden: scenarios.paths(), ..bench.needs() }, &look).await.contains("acceptance"));

    let job = bench.job(Needs { readable: scenarios.paths(), ..bench.needs() }, "");
    let outcome = run(&CheckJob { command: scenarios.list().remove(0).1, ..job }).await;
    assert_eq!(outcome.result.output.as_deref(), Some("expected"));
}

#[tokio::test]
async fn a_home_and_a_toolchain_behind_links_still_work() {
    let mut bench = Bench::new();
    script(&bench.root, "disk/pyenv/libexec/real", "echo found");
    script(&bench.root, "disk/pyenv/shims/tool", r#"exec "$HOME/.pyenv/libexec/real""#);
    symlink(bench.root.join("disk/pyenv"), bench.home.join(".pyenv")).unwrap();
    symlink("home", bench.root.join("alias")).unwrap();
    let home = text(&bench.root.join("alias"));
    bench.env.insert("PATH".into(), format!("{home}/.pyenv/shims:{}", bench.env["PATH"]));
    bench.env.insert("HOME".into(), home);
    assert_eq!(bench.pass(bench.needs(), "tool").await, "found\n");
}

#[tokio::test]
async fn ends_are_reported_as_without_the_sandbox() {
    let bench = Bench::new();
    assert_eq!(bench.run(bench.needs(), "sleep 600 & exit 5").await.result.exit_code, Some(5));
    let stubborn = bench.job(bench.needs(), "trap '' INT TERM; sleep 600");
    assert!(run(&CheckJob { timeout_ms: 300, ..stubborn.clone() }).await.result.timed_out);
    assert!(
        run(&CheckJob { command: CheckCommand::Argv(vec!["no-such-program".into()]), ..stubborn }).await.unstartable
    );
    fs::remove_dir(&bench.dir).unwrap();
    assert!(bench.run(bench.needs(), "true").await.unstartable);
}
