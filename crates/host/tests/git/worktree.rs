use std::fs;

use agentloop_host::git::{Git, Workspace};

use crate::support::*;

#[tokio::test]
async fn a_whole_run_obeys_nothing_and_changes_nothing_of_the_users() {
    let mut world = World::new(&[("a", "1\n"), ("b", "1\n"), (".gitattributes", "* diff=spy\n")]).await;
    let head = world.head();
    let wire = world.tripwire(&world.home.join("wire"));
    for key in ["gpg.program", "core.fsmonitor", "diff.external", "diff.spy.textconv", "core.pager", "core.editor"] {
        world.user(&["config", key, &wire]);
    }
    for key in ["commit.gpgSign", "core.splitIndex", "core.ignoreStat", "core.untrackedCache", "user.useConfigOnly"] {
        world.user(&["config", key, "true"]);
    }
    for hook in ["pre-commit", "post-checkout", "post-merge", "post-index-change", "reference-transaction"] {
        world.tripwire(&world.root.join(".git/hooks").join(hook));
    }
    let mut env = world.env.clone();
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        env.insert(name.into(), world.home.join("elsewhere").to_str().unwrap().into());
    }
    world.repo = Git::new(&env).unwrap().discover(&world.root).await.unwrap().unwrap();
    touch(&world.root.join("a"));
    let before = world.own_files();

    assert!(world.repo.uncommitted().await.unwrap().is_empty());
    let workspace = world.workspace().await;
    write(workspace.root(), &[("a", "2\n")]);
    let commit = world.checkpoint(&workspace).await;
    assert!(world.repo.diff(&head, &commit, None, 0, 1000).await.unwrap().0.ends_with("-1\n+2\n"));
    workspace.restore(&head).await.unwrap();
    workspace.remove().await.unwrap();
    let prepared = world.repo.prepare_landing("main", &commit, None, false, "Land").await.unwrap();
    assert_eq!(world.own_files(), before);
    assert_eq!(read(&world.root, "a"), "1\n");

    world.repo.land(&prepared).await.unwrap();
    assert_eq!(read(&world.root, "a"), "2\n");
    assert_eq!(world.repo.committer(&commit).await.unwrap(), "agentloop");
    assert_eq!(world.tripped(), "");
    assert!(!world.home.join("elsewhere").exists());
}

#[tokio::test]
async fn git_itself_takes_the_worktree_for_one_of_its_own() {
    let mut formats = vec![&[][..], &["--object-format=sha256"]];
    let version = World::unborn(&[]).await.git.version().await.unwrap();
    if version.as_str() >= "2.45" {
        formats.push(&["--ref-format=reftable"]);
    }
    for format in formats {
        let world = World::unborn(format).await;
        world.commit(&[("a", "1")]);
        let (workspace, dir) = (world.workspace().await, world.dir());
        assert_eq!(world.git_in(&dir, &["status", "--short", "--branch"]), format!("## {BRANCH}"));
        assert_eq!(world.repo.worktrees().await.unwrap(), [world.root.clone(), dir.clone()]);
        write(&dir, &[("b", "2")]);
        let commit = world.checkpoint(&workspace).await;
        assert_eq!(world.git_in(&dir, &["status", "--short"]), "");
        assert_eq!(world.user(&["worktree", "prune", "--dry-run", "--verbose"]), "");
        assert!(world.user(&["worktree", "list"]).contains(BRANCH));

        world.git_in(&dir, &["checkout", "--detach"]);
        assert_eq!(workspace.checked_out().await.unwrap(), None);
        workspace.attach(BRANCH).await.unwrap();
        assert_eq!(workspace.checked_out().await.unwrap().as_deref(), Some(BRANCH));

        workspace.remove().await.unwrap();
        assert!(!dir.exists() && !world.private().exists());
        assert_eq!(world.user(&["worktree", "list"]).lines().count(), 1);
        assert_eq!(world.repo.branch_tip(BRANCH).await.unwrap(), Some(commit));
        world.user(&["fsck", "--strict"]);
    }
}

#[tokio::test]
async fn a_detached_worktree_follows_its_commits() {
    let world = World::new(&[("a", "1")]).await;
    let head = world.head();
    Workspace::create(&world.repo, &world.dir(), &world.private(), None, &head, &[]).await.unwrap();
    let workspace = world.reopen().await.unwrap();
    let next = world.commit(&[("a", "2")]);
    workspace.restore(&next).await.unwrap();
    workspace.sync_index(&next, None).await.unwrap();
    assert_eq!(world.git_in(&world.dir(), &["rev-parse", "HEAD"]), next);
    assert_eq!(world.git_in(&world.dir(), &["status", "--short"]), "");
    assert_eq!(workspace.checked_out().await.unwrap(), None);
}

#[tokio::test]
async fn what_a_crash_leaves_is_not_opened_and_is_replaced() {
    let world = World::new(&[("a", "1")]).await;
    let unplugged = world.home.join("unplugged");
    world.user(&["worktree", "add", unplugged.to_str().unwrap()]);
    fs::remove_dir_all(&unplugged).unwrap();
    assert!(world.reopen().await.is_none());
    world.workspace().await;
    let admin = world.git.discover(&world.dir()).await.unwrap().unwrap().place().git_dir.clone();
    let damages: [&dyn Fn() -> std::io::Result<()>; 6] = [
        &|| fs::remove_dir_all(world.dir()),
        &|| fs::remove_dir_all(world.private()),
        &|| fs::remove_dir_all(&admin),
        &|| fs::rename(&admin, world.root.join(".git").join(admin.file_name().unwrap())),
        &|| fs::write(admin.join("commondir"), ""),
        &|| fs::write(world.private().join("worktree.json"), ""),
    ];
    for damage in damages {
        write(&world.dir(), &[("stray", "")]);
        damage().unwrap();
        assert!(world.reopen().await.is_none());
        assert_eq!(world.names(&world.workspace().await.snapshot().await.unwrap()), ["a"]);
    }
    assert_eq!(world.user(&["worktree", "list"]).lines().count(), 3);
}

#[tokio::test]
async fn stale_locks_and_a_torn_index_stop_nothing() {
    let world = World::new(&[("a", "1")]).await;
    world.workspace().await;
    let admin = world.git.discover(&world.dir()).await.unwrap().unwrap().place().git_dir.clone();
    write(&world.dir(), &[("b", "2")]);
    write(&admin, &[("index.lock", ""), ("HEAD.lock", ""), ("index", "torn")]);
    write(&world.private(), &[("index.lock", ""), ("index", "torn")]);
    let git_dir = world.root.join(".git");
    let theirs = ["refs/heads/main.lock", "refs/agentloop/other/x.lock", "index.lock"];
    write(&git_dir, &[("refs/heads/agentloop/run.lock", ""), ("refs/agentloop/1/x.lock", "")]);
    write(&git_dir, &theirs.map(|lock| (lock, "")));

    world.repo.clear_stale_locks(Some(BRANCH), "refs/agentloop/1/");
    let commit = world.checkpoint(&world.reopen().await.unwrap()).await;
    world.repo.set_refs(&[("refs/agentloop/1/x".into(), commit.clone())]).await.unwrap();
    assert_eq!(world.names(&commit), ["a", "b"]);
    assert_eq!(world.git_in(&world.dir(), &["status", "--short"]), "");
    assert!(theirs.iter().all(|lock| git_dir.join(lock).exists()));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_come_and_go_at_once() {
    let world = World::new(&[("a", "1")]).await;
    let mut runs = tokio::task::JoinSet::new();
    for n in 0..16 {
        let (repo, head, home) = (world.repo.clone(), world.head(), world.home.join(n.to_string()));
        runs.spawn(async move {
            let (dir, private, branch) = (home.join("same name"), home.join("private"), format!("agentloop/{n}"));
            let workspace = Workspace::create(&repo, &dir, &private, Some(&branch), &head, &[]).await.unwrap();
            write(&dir, &[("a", &branch)]);
            let tree = workspace.snapshot().await.unwrap();
            assert_eq!(repo.read_file(&tree, "a").await.unwrap().unwrap(), branch.as_bytes());
            workspace.remove().await.unwrap();
        });
    }
    runs.join_all().await;
    assert_eq!(world.repo.refs("refs/heads/agentloop/").await.unwrap().len(), 16);
    assert_eq!(world.repo.worktrees().await.unwrap().len(), 1);
}

#[tokio::test]
async fn included_files_are_copied_and_never_committed() {
    let world = World::new(&[(".gitignore", ".env\n*.log\nconf/\n")]).await;
    let outside = world.home.join("outside");
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, world.root.join("linked")).unwrap();
    world.commit(&[(".worktreeinclude", ".env\nconf/\nlocal.txt\n")]);
    fs::remove_file(world.root.join("linked")).unwrap();
    let files = [".env", "conf/deep/x", "local.txt", "other.log", "linked/.env"];
    write(&world.root, &files.map(|path| (path, "secret")));
    world.workspace().await;
    assert_eq!(files.map(|path| world.dir().join(path).exists()), [true, true, true, false, false]);

    let workspace = world.reopen().await.unwrap();
    write(&world.dir(), &[(".gitignore", "")]);
    assert_eq!(world.names(&workspace.snapshot().await.unwrap()), [".gitignore", ".worktreeinclude", "linked"]);
    workspace.restore(&world.head()).await.unwrap();
    assert_eq!(read(&world.dir(), "local.txt"), "secret");
}

#[tokio::test]
async fn a_sparse_checkout_gets_a_whole_worktree_and_stays_sparse() {
    let world = World::new(&[("in/a", "1"), ("out/b", "1")]).await;
    world.user(&["sparse-checkout", "set", "--sparse-index", "in"]);
    let workspace = world.workspace().await;
    assert_eq!(read(&world.dir(), "out/b"), "1");
    write(&world.dir(), &[("in/a", "2"), ("out/b", "2")]);
    let commit = world.checkpoint(&workspace).await;
    world.repo.land(&world.repo.prepare_landing("main", &commit, None, false, "Land").await.unwrap()).await.unwrap();
    assert_eq!((read(&world.root, "in/a"), world.show("main", "out/b")), ("2".into(), "2".into()));
    assert!(!world.root.join("out").exists());

    let in_place = Workspace::in_place(&world.repo, &world.root, &world.home.join("p"), &[]).await.unwrap();
    write(&world.root, &[("in/c", "")]);
    assert_eq!(world.names(&in_place.snapshot().await.unwrap()), ["in/a", "in/c", "out/b"]);
}

#[tokio::test]
async fn the_users_checkout_may_itself_be_a_linked_worktree() {
    let mut world = World::new(&[("a", "1")]).await;
    let linked = world.home.join("linked");
    world.user(&["worktree", "add", "--detach", linked.to_str().unwrap()]);
    world.repo = world.git.discover(&linked).await.unwrap().unwrap();
    let head = world.repo.head().await.unwrap();
    assert_eq!((head.commit, head.branch), (Some(world.head()), None));
    let workspace = world.workspace().await;
    write(&world.dir(), &[("a", "2")]);
    let commit = world.checkpoint(&workspace).await;
    world.repo.land(&world.repo.prepare_landing("main", &commit, None, false, "Land").await.unwrap()).await.unwrap();
    assert_eq!((read(&world.root, "a"), read(&linked, "a")), ("2".into(), "1".into()));
}
