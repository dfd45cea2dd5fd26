use std::fs;

use agentloop_protocol::{Code, Error};

use crate::support::*;

/// A run that edits `a`, deletes `gone`, adds `new/file` and `out.log`, and turns the folder `d` into a file.
async fn finished_run() -> (World, String) {
    let world = World::new(&[("a", "1"), ("b", "1"), ("c", "1"), ("gone", "1"), ("d/x", "1")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    fs::remove_file(dir.join("gone")).unwrap();
    fs::remove_dir_all(dir.join("d")).unwrap();
    write(&dir, &[("a", "run"), ("new/file", "run"), ("out.log", "run"), ("d", "run")]);
    let commit = world.checkpoint(&workspace).await;
    write(&world.root, &[(".git/info/exclude", "*.log\n/new\n")]);
    (world, commit)
}

async fn land(world: &World, commit: &str, squash: bool) -> Result<(), Error> {
    world.repo.land(&world.repo.prepare_landing("main", commit, None, squash, "Land it").await?).await
}

#[tokio::test]
async fn a_fast_forward_keeps_unrelated_work() {
    let (world, commit) = finished_run().await;
    write(&world.root, &[("b", "staged"), ("c", "edited"), ("untracked", ""), ("new/mine", "")]);
    world.user(&["add", "b"]);
    touch(&world.root.join("a"));
    assert!(!world.repo.prepare_landing("main", &commit, None, false, "").await.unwrap().moved);
    land(&world, &commit, false).await.unwrap();
    assert_eq!(world.head(), commit);
    assert_eq!(world.user(&["status", "--short"]), "M  b\n M c\n?? untracked");
    assert_eq!(["a", "d", "new/file", "new/mine"].map(|path| read(&world.root, path)), ["run", "run", "run", ""]);
    assert!(land(&world, &commit, false).await.unwrap_err().cause.contains("nothing to land"));
}

#[tokio::test]
async fn a_branch_that_has_moved_gets_a_merge_unless_it_moves_again() {
    let (world, commit) = finished_run().await;
    world.commit(&[("b", "2")]);
    let prepared = world.repo.prepare_landing("main", &commit, None, false, "Land it").await.unwrap();
    assert!(prepared.moved);
    let again = world.commit(&[("c", "2")]);
    assert!(world.repo.land(&prepared).await.unwrap_err().cause.contains("has moved"));
    assert_eq!(read(&world.root, "a"), "1");
    land(&world, &commit, false).await.unwrap();
    assert_eq!(world.user(&["log", "-1", "--format=%P %s"]), format!("{again} {commit} Land it"));
    assert_eq!(world.user(&["status", "--short"]), "");
}

#[tokio::test]
async fn a_squash_is_by_the_user() {
    let (world, commit) = finished_run().await;
    let start = world.head();
    assert!(land(&world, &commit, true).await.unwrap_err().remedy.contains("user.name"));
    world.user(&["config", "user.name", "Sam"]);
    world.user(&["config", "user.email", "sam@example.com"]);
    world.user(&["config", "commit.gpgSign", "true"]);
    land(&world, &commit, true).await.unwrap();
    assert_eq!(world.user(&["log", "-1", "--format=%P %an %ce"]), format!("{start} Sam sam@example.com"));
    assert!(land(&world, &commit, true).await.unwrap_err().cause.contains("nothing to land"));
}

#[tokio::test]
async fn whatever_is_in_the_way_is_named_and_nothing_changes() {
    type Obstacle = fn(&World);
    let obstacles: [(&str, Obstacle); 12] = [
        ("work in a.", |world| write(&world.root, &[("a", "mine")])),
        ("work in a.", |world| fs::remove_file(world.root.join("a")).unwrap()),
        ("work in gone.", |world| drop((write(&world.root, &[("gone", "mine")]), world.user(&["add", "gone"])))),
        ("work in out.log.", |world| write(&world.root, &[("out.log", "ignored")])),
        ("work in out.log.", |world| write(&world.root, &[("out.log/inner", "ignored")])),
        ("work in new/file.", |world| write(&world.root, &[("new", "ignored")])),
        ("work in d.", |world| write(&world.root, &[("d/mine.log", "ignored")])),
        ("work in d.", |world| write(&world.root, &[("d/mine", "untracked")])),
        ("conflicts with `main` in a.", |world| drop(world.commit(&[("a", "mine")]))),
        ("index.lock", |world| write(&world.root, &[(".git/index.lock", "")])),
        ("A merge is", |world| {
            let side = world.user(&["commit-tree", "-p", "HEAD", "-m", "x", "HEAD^{tree}"]);
            world.user(&["merge", "--no-commit", "--no-ff", &side]);
        }),
        ("A rebase is", |world| drop(run(&world.env, &world.root, &["rebase", "--root", "--exec", "false"]))),
    ];
    for (said, obstruct) in obstacles {
        let (world, commit) = finished_run().await;
        obstruct(&world);
        let status = || world.user(&["--no-optional-locks", "status", "--short", "--ignored"]);
        let before = (world.own_files(), world.user(&["rev-parse", "main"]), status());
        let error = land(&world, &commit, false).await.unwrap_err();
        assert!(error.code == Code::Conflict && error.cause.contains(said), "{said}: {error}");
        assert_eq!((world.own_files(), world.user(&["rev-parse", "main"]), status()), before, "{said}");
    }
}

#[tokio::test]
async fn the_files_go_back_if_the_branch_cannot_move() {
    let (world, commit) = finished_run().await;
    write(&world.root, &[(".git/refs/heads/main.lock", ""), ("b", "mine")]);
    land(&world, &commit, false).await.unwrap_err();
    assert_eq!(world.user(&["status", "--short", "--ignored"]), " M b");
}

#[tokio::test]
async fn a_branch_that_is_not_checked_out_moves_alone() {
    let (world, commit) = finished_run().await;
    world.user(&["switch", "-c", "other"]);
    write(&world.root, &[("a", "mine")]);
    let before = world.own_files();
    land(&world, &commit, false).await.unwrap();
    assert_eq!(world.user(&["rev-parse", "main"]), commit);
    assert_eq!((world.own_files(), read(&world.root, "a")), (before, "mine".into()));
    world.user(&["branch", "-D", "main"]);
    assert_eq!(land(&world, &commit, false).await.unwrap_err().code, Code::NotFound);
}

#[tokio::test]
async fn a_landing_that_a_crash_cut_short_can_be_finished() {
    let (world, commit) = finished_run().await;
    world.user(&["read-tree", "-m", "-u", "HEAD", &commit]);
    write(&world.root, &[("a", "mine")]);
    assert!(land(&world, &commit, false).await.unwrap_err().cause.contains("uncommitted work in a"));
    world.user(&["checkout", "a"]);
    land(&world, &commit, false).await.unwrap();
    assert_eq!((world.head(), world.user(&["status", "--short"])), (commit, String::new()));
}

#[tokio::test]
async fn a_filter_that_fails_changes_nothing() {
    let (world, commit) = finished_run().await;
    write(&world.root, &[(".git/info/attributes", "out.log filter=locked\n")]);
    for (key, value) in [("smudge", "false"), ("clean", "cat"), ("required", "true")] {
        world.user(&["config", &format!("filter.locked.{key}"), value]);
    }
    assert!(land(&world, &commit, false).await.unwrap_err().cause.contains("filter"));
    assert_eq!(world.user(&["status", "--short", "--ignored"]), "");
    world.user(&["config", "filter.locked.smudge", "cat"]);
    land(&world, &commit, false).await.unwrap();
    assert_eq!(read(&world.root, "out.log"), "run");
}
