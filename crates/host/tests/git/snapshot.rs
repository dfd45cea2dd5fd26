use std::fs;
use std::os::unix::fs::symlink;

use agentloop_host::git::{Workspace, memory};

use crate::support::*;

#[tokio::test]
async fn every_change_of_kind_is_taken_and_undone() {
    let world = World::new(&[("keep", "1")]).await;
    let outside = world.home.join("outside");
    write(&outside, &[("x", "theirs")]);
    let (workspace, dir) = (world.workspace().await, world.dir());
    let path = dir.join("it");
    let kinds: [(&dyn Fn(), &[&str]); 8] = [
        (&|| {}, &["keep"]),
        (&|| write(&dir, &[("it", "file")]), &["it", "keep"]),
        (&|| (write(&dir, &[("it", "file")]), chmod(&path, 0o755)).0, &["it", "keep"]),
        (&|| write(&dir, &[("it/x", "inner")]), &["it/x", "keep"]),
        (&|| symlink(&outside, &path).unwrap(), &["it", "keep"]),
        (&|| fifo(&path), &["keep"]),
        (&|| (write(&dir, &[("it/y", "")]), world.git_in(&path, &["init"])).0, &["it/y", "keep"]),
        (
            &|| {
                write(&dir, &[("it/z", "")]);
                world.git_in(&path, &["init"]);
                world.git_in(&path, &["commit", "--allow-empty", "-m", "x"]);
            },
            &["it/z", "keep"],
        ),
    ];
    let clear = || drop(fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
    for (first, (make_first, _)) in kinds.iter().enumerate() {
        for (second, (make_second, names)) in kinds.iter().enumerate() {
            clear();
            make_first();
            let before = workspace.snapshot().await.unwrap();
            clear();
            make_second();
            assert_eq!(world.names(&workspace.snapshot().await.unwrap()), *names, "{first} to {second}");
            workspace.restore(&before).await.unwrap();
            assert_eq!(workspace.snapshot().await.unwrap(), before, "{first} to {second}");
        }
    }
    assert_eq!((read(&outside, "x"), fs::read_dir(&outside).unwrap().count()), ("theirs".into(), 1));
}

#[tokio::test]
async fn an_edit_of_the_same_size_in_the_same_second_is_seen() {
    let world = World::new(&[("a", "0")]).await;
    let workspace = world.workspace().await;
    for digit in ["1", "2", "3", "4", "5"] {
        write(&world.dir(), &[("a", digit)]);
        assert_eq!(world.show(&world.checkpoint(&workspace).await, "a"), digit);
    }
}

#[tokio::test]
async fn ignored_excluded_memory_and_placeholder_files_are_left_out() {
    let world = World::new(&[(".gitignore", "*.log\n.idea\n"), ("venv/tracked", "1"), (".zshrc", "")]).await;
    write(&world.home, &[(".config/git/ignore", "*.swp\n")]);
    let dir = world.dir();
    let workspace =
        Workspace::create(&world.repo, &dir, &world.private(), None, &world.head(), &["venv/"]).await.unwrap();
    let left_out = ["a.log", "a.swp", "app/venv/new", "app/.agentloop/STATE.md", ".claude/.cc-writes/x"];
    write(&dir, &left_out.map(|path| (path, "x")));
    memory::write(&dir, "PLAN.md", "plan").unwrap();
    let placeholders = [".bashrc", ".idea", ".gitmodules", "app/.mcp.json", ".claude/settings.json"];
    for path in placeholders {
        write(&dir, &[(path, "")]);
        chmod(&dir.join(path), 0o444);
    }
    fs::create_dir(dir.join(".codex")).unwrap();
    write(&dir, &[("venv/tracked", "2"), (".mcp.json", "{}"), (".profile", "")]);

    let tree = workspace.snapshot().await.unwrap();
    assert_eq!(world.names(&tree), [".gitignore", ".mcp.json", ".profile", ".zshrc", "venv/tracked"]);
    assert_eq!(world.show(&tree, "venv/tracked"), "2");
    assert!(placeholders.iter().chain(&[".codex"]).all(|path| !dir.join(path).exists()));
    workspace.restore(&world.head()).await.unwrap();
    assert!(left_out.iter().chain(&[".agentloop/PLAN.md"]).all(|path| dir.join(path).exists()));
}

#[tokio::test]
async fn a_late_ignore_rule_drops_what_was_never_committed() {
    let world = World::new(&[("build/committed", "1")]).await;
    let workspace = world.workspace().await;
    write(&world.dir(), &[("build/checkpointed", "1")]);
    world.checkpoint(&workspace).await;
    let workspace = world.reopen().await.unwrap();
    write(&world.dir(), &[("build/output", "1")]);
    workspace.snapshot().await.unwrap();
    write(&world.dir(), &[(".gitignore", "build/\n")]);
    assert_eq!(
        world.names(&workspace.snapshot().await.unwrap()),
        [".gitignore", "build/checkpointed", "build/committed"]
    );
}

#[tokio::test]
async fn a_restore_goes_by_the_ignore_rules_of_its_tree() {
    let world = World::new(&[(".gitignore", ".env\ndeps/\n")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    let clean = workspace.snapshot().await.unwrap();
    let precious = [".env", "app/.env", "deps/lib/x", "deps/lib/.gitignore"];
    write(&dir, &precious.map(|path| (path, "precious")));
    write(&dir, &[(".gitignore", "junk/\n"), ("app/.gitignore", "!.env\n"), ("junk/x", ""), ("new/deep/x", "")]);
    assert!(world.names(&workspace.snapshot().await.unwrap()).contains(&".env".into()));

    workspace.restore(&clean).await.unwrap();
    assert!(precious.iter().all(|path| read(&dir, path) == "precious"));
    assert!(!dir.join("new").exists() && !dir.join("junk").exists());
    assert_eq!(workspace.snapshot().await.unwrap(), clean);
}

#[tokio::test]
async fn nested_repositories_are_plain_files_and_run_nothing() {
    let world = World::new(&[("a", "1")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    let wire = world.tripwire(&world.home.join("wire"));
    write(&dir, &[("n/x", "1"), ("n/.gitignore", "*.o\n"), ("n/x.o", ""), ("n/m/y", "1"), ("empty/.keep", "")]);
    fs::remove_file(dir.join("empty/.keep")).unwrap();
    fs::remove_file(dir.join(".git")).unwrap();
    for nested in ["n/m", "n", "empty", "."].map(|path| dir.join(path)) {
        world.git_in(&nested, &["init"]);
        world.git_in(&nested, &["commit", "--allow-empty", "-m", "x"]);
        world.git_in(&nested, &["config", "core.fsmonitor", &wire]);
        world.git_in(&nested, &["config", "filter.spy.clean", &wire]);
        write(&nested, &[(".git/info/attributes", "* filter=spy\n")]);
    }
    let commit = world.checkpoint(&workspace).await;
    assert_eq!(world.names(&commit), ["a", "n/.gitignore", "n/m/y", "n/x"]);
    assert_eq!(world.git_in(&dir, &["branch", "--show-current"]), BRANCH);
    workspace.restore(&world.head()).await.unwrap();
    assert!(!dir.join("n").exists());
    assert_eq!(world.tripped(), "");
}

#[tokio::test]
async fn what_an_agent_does_to_the_real_index_changes_nothing() {
    let world = World::new(&[("a", "1"), ("b", "1"), (".gitignore", "secret\n")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    write(&dir, &[("a", "2"), ("secret", "")]);
    world.git_in(&dir, &["update-index", "--assume-unchanged", "a"]);
    world.git_in(&dir, &["rm", "--cached", "b"]);
    world.git_in(&dir, &["add", "--force", "secret"]);
    let tree = workspace.snapshot().await.unwrap();
    assert_eq!(world.names(&tree), [".gitignore", "a", "b"]);
    assert_eq!(world.show(&tree, "a"), "2");
}

#[tokio::test]
async fn odd_names_are_taken_as_they_are() {
    let world = World::new(&[]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    let mut names = ["*", "--force", ":(top)x", "a b/ü 日本", "line\nbreak", "quote\"\\", "tab\there", " "];
    names.sort();
    write(&dir, &names.map(|name| (name, "1\n")));
    write(&dir, &[("git~1/x", "a name that git refuses")]);
    let tree = workspace.snapshot().await.unwrap();
    assert_eq!(world.names(&tree), names);
    let changes = world.repo.changes("HEAD", &tree).await.unwrap();
    assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), names);
    for name in names {
        assert_eq!(world.repo.read_file(&tree, name).await.unwrap().unwrap(), b"1\n", "{name}");
        assert_eq!(world.names(&world.repo.overlay("HEAD", &tree, &[name.into()]).await.unwrap()), [name]);
        assert_eq!(world.repo.diff("HEAD", &tree, Some(name), 0, 9000).await.unwrap().0.matches("+1\n").count(), 1);
    }
    #[cfg(target_os = "linux")]
    {
        fs::write(dir.join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff")), "").unwrap();
        assert_eq!(world.names(&workspace.snapshot().await.unwrap()).len(), names.len() + 1);
    }
    workspace.restore(&world.head()).await.unwrap();
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[tokio::test]
async fn fifos_in_the_place_of_rules_do_not_wedge_it() {
    let world = World::new(&[("d/a", "1")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    write(&dir, &[("d/b", "1"), ("n/c", "1"), ("n/.git/refs/x", ""), ("n/.git/objects/x", "")]);
    for path in [".gitignore", "d/.gitattributes", "n/.git/HEAD", "pipe"] {
        fifo(&dir.join(path));
    }
    assert_eq!(world.names(&workspace.snapshot().await.unwrap()), ["d/a", "d/b", "n/c"]);
}

#[tokio::test]
async fn files_and_folders_without_permissions_do_not_wedge_it() {
    let world = World::new(&[("shut/a", "1"), ("fixed/a", "1")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    write(&dir, &[("unreadable", "1"), ("shut/a", "2"), ("shut/b", "1")]);
    chmod(&dir.join("unreadable"), 0);
    chmod(&dir.join("shut"), 0);
    let tree = workspace.snapshot().await.unwrap();
    assert_eq!(world.names(&tree), ["fixed/a", "shut/a", "shut/b", "unreadable"]);
    assert_eq!(world.show(&tree, "shut/a"), "2");

    write(&dir, &[("fixed/a", "2"), ("fixed/b", "1")]);
    chmod(&dir.join("fixed"), 0o555);
    workspace.snapshot().await.unwrap();
    workspace.restore(&tree).await.unwrap();
    assert_eq!(workspace.snapshot().await.unwrap(), tree);
    chmod(&dir.join("fixed"), 0o555);
    workspace.remove().await.unwrap();
    assert!(!dir.exists());
}

#[tokio::test]
async fn line_endings_and_filters_are_honoured() {
    let world = World::new(&[("a.txt", "1\n"), ("b.up", "stored"), (".gitattributes", "*.up filter=up\n")]).await;
    world.user(&["config", "core.autocrlf", "true"]);
    world.user(&["config", "core.safecrlf", "true"]);
    world.user(&["config", "filter.up.smudge", "tr a-z A-Z"]);
    world.user(&["config", "filter.up.clean", "tr A-Z a-z"]);
    let (workspace, dir) = (world.workspace().await, world.dir());
    assert_eq!((read(&dir, "a.txt"), read(&dir, "b.up")), ("1\r\n".into(), "STORED".into()));
    assert_eq!(workspace.snapshot().await.unwrap(), world.repo.tree_of("HEAD").await.unwrap());
    write(&dir, &[("a.txt", "1\r\n2\n"), ("b.up", "NEW")]);
    let tree = workspace.snapshot().await.unwrap();
    assert_eq!((world.show(&tree, "a.txt"), world.show(&tree, "b.up")), ("1\n2".into(), "new".into()));
}

#[tokio::test]
async fn a_rewritten_file_keeps_its_mode_and_its_line_endings() {
    let world = World::new(&[(".gitattributes", "plan eol=crlf\n"), ("d/plan", "old\n")]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    chmod(&dir.join("d/plan"), 0o755);
    symlink("d/plan", dir.join("link")).unwrap();
    workspace.snapshot().await.unwrap();
    chmod(&dir.join("d"), 0o555);
    let tree = workspace.rewrite("d/plan", b"new\n").await.unwrap();
    assert!(world.user(&["ls-tree", &tree, "d/plan"]).starts_with("100755"));
    assert!(workspace.rewrite("link", b"").await.is_err());
    assert_eq!((read(&dir, "d/plan"), workspace.snapshot().await.unwrap()), ("new\r\n".into(), tree));
}

#[tokio::test]
async fn a_filter_is_the_users_own_script_and_never_an_agents() {
    let world = World::new(&[(".gitattributes", "*.txt filter=my.tidy\n"), ("tidy.sh", "tr a-z A-Z")]).await;
    world.user(&["config", "filter.my.tidy.clean", "sh ./tidy.sh %f"]);
    world.user(&["config", "filter.my.tidy.smudge", r#"sh "$(git rev-parse --show-toplevel)/tidy.sh""#]);
    world.user(&["config", "filter.my.tidy.required", "true"]);
    let (workspace, dir) = (world.workspace().await, world.dir());
    world.tripwire(&dir.join("tidy.sh"));
    write(&dir, &[("a.txt", "first")]);
    let first = workspace.snapshot().await.unwrap();
    let workspace = world.reopen().await.unwrap();
    write(&dir, &[("a.txt", "second")]);
    assert_eq!(world.show(&workspace.snapshot().await.unwrap(), "a.txt"), "SECOND");
    workspace.restore(&first).await.unwrap();
    let commit = world.checkpoint(&workspace).await;
    assert_eq!(read(&dir, "a.txt"), "FIRST");
    Workspace::create(&world.repo, &dir, &world.private(), None, &commit, &[]).await.unwrap();
    assert_eq!((read(&dir, "a.txt"), world.tripped()), ("FIRST".into(), String::new()));
}

#[tokio::test]
async fn a_file_that_is_not_in_its_declared_encoding_is_taken_as_it_is() {
    let rules =
        "*.ps1 working-tree-encoding=UTF-16\n*.jp working-tree-encoding=SHIFT-JIS\n*.no working-tree-encoding=NONE";
    let world = World::new(&[(".gitattributes", rules)]).await;
    let (workspace, dir) = (world.workspace().await, world.dir());
    let files = [("a", "1"), ("b.ps1", "no mark"), ("c", "3"), ("d.jp", "₀"), ("e.no", "5")];
    write(&dir, &files);
    chmod(&dir.join("b.ps1"), 0o755);
    fs::write(dir.join("right.ps1"), b"\xff\xfeo\0k\0").unwrap();
    let tree = workspace.snapshot().await.unwrap();
    for (path, text) in files.into_iter().chain([("right.ps1", "ok")]) {
        assert_eq!(world.show(&tree, path), text);
    }
    assert!(world.user(&["ls-tree", &tree, "b.ps1"]).starts_with("100755"));
    assert_eq!(workspace.snapshot().await.unwrap(), tree);
    workspace.restore(&world.head()).await.unwrap();
    assert!(!dir.join("b.ps1").exists());
}

#[tokio::test]
async fn a_tracked_folder_named_like_build_output_takes_new_files() {
    let tracked = [(".gitignore", "*.log\n"), ("fix/node_modules/a/1.js", ""), ("src/target/debug/1.rs", "")];
    let world = World::new(&tracked).await;
    let (dir, head, artefacts) = (world.dir(), world.head(), agentloop_host::setup::ARTEFACTS);
    let workspace = Workspace::create(&world.repo, &dir, &world.private(), None, &head, artefacts).await.unwrap();
    let work = ["fix/node_modules/a/2.js", "fix/node_modules/b/node_modules/3.js", "src/target/debug/2.rs"];
    let output = ["fix/node_modules/x.log", "fix/node_modules/x.pyc", "node_modules/a/1.js", "target/debug/x"];
    work.iter().chain(&output).for_each(|path| write(&dir, &[(path, "")]));
    let changes = world.repo.changes(&head, &workspace.snapshot().await.unwrap()).await.unwrap();
    assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), work);
    workspace.restore(&head).await.unwrap();
    assert!(work.iter().all(|path| !dir.join(path).exists()) && output.iter().all(|path| dir.join(path).exists()));
}
