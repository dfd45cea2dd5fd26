//! A disk that is really full: a small tmpfs, in a mount namespace of this test's own.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use agentloop_protocol::Status;
use serde_json::json;

use crate::{GATE, assert_unharmed, close_gate, plan, run, unstarted};

const INSIDE: &str = "LOAD_IN_NAMESPACE";

#[tokio::test]
async fn a_full_disk_holds_up_a_run_and_loses_nothing() {
    if std::env::var_os(INSIDE).is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
        let output = again.args(["--exact", std::thread::current().name().unwrap()]).env(INSIDE, "1").output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        return assert!(said.contains("ok. 1 passed"), "{said}");
    }
    for disk in ["home", "code", "tmp"] {
        for session in ["worker2", "critic2"] {
            for crash in [false, true] {
                println!("{disk} fills during {session}; a crash: {crash}");
                fills(disk, session, crash).await;
            }
        }
    }
}

/// `disk` is a folder of the daemon's: its home, the projects' root or the temp folder.
async fn fills(disk: &str, session: &str, crash: bool) {
    let mut daemon = unstarted(&format!(
        "[ $ROLE = worker ] && [ ! -e item-$ITEM.txt ] && echo $ITEM >item-$ITEM.txt
        [ $ROLE$ITEM = {session} ] && mark waiting && {GATE}
        [ $ROLE = worker ] && report done"
    ));
    let disk = daemon.dir.join(disk);
    run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m,nr_inodes=2000", "tmpfs"]).arg(&disk));
    let (repo, gate) = (daemon.project("shop", &[("PLAN.md", &plan(3))]), close_gate(&daemon));
    daemon.start().await;
    let id = daemon.launch("start_loop", json!({"project": "shop"})).await;
    daemon.marked("waiting").await;

    // It fills during a session, so writes fail before the daemon next looks at the free space.
    fill(&disk.join("ballast"));
    gate.unlock().unwrap();
    let stalled = daemon.until(&id, |run| run.status != Status::Running).await;
    let explained = stalled.reason.as_ref().is_some_and(|why| why.contains("full") || why.contains("No space"));
    // The temp folder that one session gives up may be room enough for the next.
    assert!(explained || disk.ends_with("tmp"), "{stalled:#?}");
    assert!(daemon.mcp.call("agentloop_status", json!({})).await.to_string().contains(&id));
    daemon.mcp.call("read_run", json!({"id": id, "part": "report"})).await;
    let sent = daemon.mcp.result("send_message", json!({"text": "Kept or refused"})).await;
    if crash {
        daemon.kill();
    }

    std::fs::remove_dir_all(disk.join("ballast")).unwrap();
    if crash {
        daemon.start().await;
    }
    // It may also go on by itself: a wait ends, and a pause that could not be stored does not outlast a crash.
    if matches!(daemon.view(&id).await.status, Status::Paused | Status::Waiting) {
        daemon.control(&id, "resume").await;
    }
    assert_unharmed(&daemon.ended(&id).await, &repo);
    let stored = daemon.api("messages", None).await.unwrap().to_string().contains("Kept or refused");
    assert_eq!(stored, sent["isError"] != true, "{sent}");
    repo.git(&["fsck", "--no-dangling"]);
    daemon.kill();
    run(Command::new("umount").arg("--lazy").arg(&disk));
}

/// Takes every block, and then every inode.
fn fill(ballast: &Path) {
    std::fs::create_dir(ballast).unwrap();
    let blocks = std::fs::write(ballast.join("blocks"), vec![0; 17 << 20]);
    let inodes = (0..3_000).try_for_each(|n| std::fs::write(ballast.join(n.to_string()), ""));
    assert_eq!([blocks, inodes].map(|write| write.unwrap_err().kind()), [ErrorKind::StorageFull; 2]);
}
