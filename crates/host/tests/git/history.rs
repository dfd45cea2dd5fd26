use agentloop_host::git::Git;
use agentloop_protocol::{ChangeKind, Code, Env, Merge};

use crate::support::*;

#[tokio::test]
async fn repositories_are_found_made_or_refused() {
    let world = World::new(&[("sub/a", "1")]).await;
    assert_eq!(world.git.discover(&world.root.join("sub")).await.unwrap().unwrap().place().root, world.root);
    write(&world.home, &[("plain/a", "")]);
    assert!(world.git.discover(&world.home.join("plain")).await.unwrap().is_none());
    world.git_in(&world.home, &["init", "--bare", "bare"]);
    for (dir, code) in [("bare", Code::Invalid), ("my prøject/.git", Code::Invalid), ("missing", Code::NotFound)] {
        assert_eq!(world.git.discover(&world.home.join(dir)).await.err().unwrap().code, code, "{dir}");
    }
    let made = world.git.init(&world.home.join("new/deep")).await.unwrap();
    let head = made.head().await.unwrap();
    assert_eq!(head.tree, Some(made.empty_tree().await.unwrap()));
    assert_eq!(world.git.init(&made.place().root).await.unwrap().head().await.unwrap(), head);
    assert_eq!(Git::new(&Env::new()).err().unwrap().code, Code::Unavailable);
}

#[tokio::test]
async fn uncommitted_work_of_every_kind_is_named() {
    let world = World::new(&[("edited", "1"), ("moved", "1"), (".gitignore", "*.log")]).await;
    world.user(&["config", "status.showUntrackedFiles", "no"]);
    world.user(&["mv", "moved", "moved to"]);
    write(&world.root, &[("edited", "2"), ("new/ü", ""), ("a.log", "")]);
    assert_eq!(world.repo.uncommitted().await.unwrap(), ["edited", "moved", "moved to", "new/ü"]);
}

#[tokio::test]
async fn branch_names_must_be_valid_and_free() {
    let world = World::new(&[]).await;
    world.user(&["branch", "a/b"]);
    for name in ["a/c", "a/bb", "ab", "main2", "ü"] {
        world.repo.check_branch_name(name).await.unwrap();
    }
    for name in ["main", "a", "a/b/c", "main/x"] {
        assert_eq!(world.repo.check_branch_name(name).await.unwrap_err().code, Code::Conflict, "{name}");
    }
    for name in ["", "-x", "a..b", "a b", "HEAD", "x.lock", "x/", "@{-1}", "a\0", "main~1", "../../HEAD"] {
        assert_eq!(world.repo.check_branch_name(name).await.unwrap_err().code, Code::Invalid, "{name}");
        assert_eq!(world.repo.branch_tip(name).await.unwrap(), None, "{name}");
    }
}

#[tokio::test]
async fn refs_are_set_swapped_listed_and_deleted() {
    let world = World::new(&[]).await;
    let (repo, first, second) = (&world.repo, world.head(), world.commit(&[("a", "")]));
    let refs = [("refs/agentloop/1/a".to_owned(), first.clone()), ("refs/agentloop/1/b".into(), second.clone())];
    repo.set_refs(&refs).await.unwrap();
    repo.set_refs(&[("refs/agentloop/10/a".into(), first.clone())]).await.unwrap();
    world.user(&["pack-refs", "--all"]);
    assert_eq!(repo.refs("refs/agentloop/1/").await.unwrap(), refs);
    repo.delete_refs(&[refs[0].0.clone(), "refs/agentloop/1/never".into()]).await.unwrap();
    assert_eq!(repo.refs("refs/agentloop/1").await.unwrap(), refs[1..]);

    assert_eq!(repo.branch_tip("main").await.unwrap().unwrap(), second);
    assert_eq!(repo.move_branch("main", &first, &first).await.unwrap_err().code, Code::Conflict);
    repo.move_branch("main", &first, &second).await.unwrap();
    assert_eq!(repo.head().await.unwrap().commit.unwrap(), first);
    assert!(repo.is_ancestor(&first, &second).await.unwrap() && !repo.is_ancestor(&second, &first).await.unwrap());

    let odd = repo.commit(&repo.tree_of(&first).await.unwrap(), &[&second], "--amend \0ü\n\nBody").await.unwrap();
    assert_eq!(repo.log(&odd, 2).await.unwrap(), format!("{} --amend  ü\n{} By the user", &odd[..7], &second[..7]));
    assert_eq!(repo.committer(&second).await.unwrap(), "Pat");
}

#[tokio::test]
async fn trees_are_read_and_edited() {
    let world = World::new(&[("run", "1"), ("d/a", "1"), ("x", "file"), ("big", &"x".repeat((4 << 20) + 1))]).await;
    chmod(&world.root.join("run"), 0o755);
    std::os::unix::fs::symlink("run", world.root.join("link")).unwrap();
    let (repo, old) = (&world.repo, world.commit(&[]));
    for path in ["link", "d", "d/", "big", "missing", "../x", ""] {
        assert_eq!(repo.read_file(&old, path).await.unwrap(), None, "{path}");
    }
    assert_eq!(repo.read_file(&old, "run").await.unwrap().unwrap(), b"1");

    world.user(&["rm", "x", "big"]);
    let new = world.commit(&[("d/a", "2"), ("d/b", "2"), ("dd", "2"), ("x/y", "2")]);
    let mixed = repo.overlay(&new, &old, &["d".into(), "x".into(), "missing".into()]).await.unwrap();
    assert_eq!(world.names(&mixed), ["d/a", "dd", "link", "run", "x"]);
    assert_eq!(world.show(&mixed, "d/a"), "1");
    assert_eq!(repo.overlay(&new, &old, &[]).await.unwrap(), repo.tree_of(&new).await.unwrap());
}

#[tokio::test]
async fn attributes_hide_no_text_from_changes_or_diffs() {
    let world = World::new(&[("a", "1\n2\n"), ("gone", "1\n")]).await;
    let old = world.head();
    world.user(&["rm", "gone"]);
    let new = world.commit(&[(".gitattributes", "* -diff\n"), ("a", "1\nhidden\nmore\n"), ("bin", "\0\0")]);
    let changes = world.repo.changes(&old, &new).await.unwrap();
    let changes: Vec<_> = changes.iter().map(|it| (it.path.as_str(), it.kind, it.added, it.removed)).collect();
    use ChangeKind::*;
    assert_eq!(changes[1..], [("a", Modified, 2, 1), ("bin", Added, 0, 0), ("gone", Deleted, 0, 1)]);
    let (diff, next) = world.repo.diff(&old, &new, None, 0, 9000).await.unwrap();
    assert!(diff.contains("+hidden\n") && diff.contains("Binary files") && next.is_none(), "{diff}");
    assert_eq!(world.repo.diff(&old, &new, Some("../a"), 0, 9000).await.unwrap_err().code, Code::Invalid);
    assert!(world.repo.diff(&old, "no-such-commit", None, 0, 9000).await.is_err());
}

#[tokio::test]
async fn the_pages_of_a_diff_add_up_to_it() {
    let world = World::new(&[]).await;
    let old = world.head();
    std::fs::write(world.root.join("latin1"), b"caf\xe9 \x80\x80\x80\x80\x80\n").unwrap();
    let new = world.commit(&[("long", &"é😀".repeat(60)), ("short", &"line\n".repeat(30))]);
    let (whole, _) = world.repo.diff(&old, &new, None, 0, usize::MAX).await.unwrap();
    assert!(whole.contains("caf? ?????\n"));
    for limit in [7, 64, whole.len() - 1, whole.len()] {
        let (mut joined, mut offset) = (String::new(), Some(0));
        while let Some(from) = offset {
            let (page, next) = world.repo.diff(&old, &new, None, from, limit).await.unwrap();
            assert!((1..=limit).contains(&page.len()) && (page.ends_with('\n') || !page.contains('\n')));
            (joined, offset) = (joined + &page, next);
        }
        assert_eq!(joined, whole);
    }
    // One diff that is left unfinished is not taken for another.
    let next = world.repo.diff(&old, &new, None, 1, 7).await.unwrap().1.unwrap();
    assert!(world.repo.diff(&new, &old, None, next, usize::MAX).await.unwrap().0.contains("-line"));
    assert_eq!(world.repo.diff(&old, &new, None, next, usize::MAX).await.unwrap().0, whole[next as usize..]);
    assert_eq!(world.repo.diff(&old, &new, None, u64::MAX, 10).await.unwrap(), (String::new(), None));
}

#[tokio::test]
async fn a_merge_goes_by_the_base_that_it_is_given() {
    let world = World::new(&[("a", "1\n2\n3\n4\n5\n")]).await;
    let (repo, base) = (&world.repo, world.head());
    let side = async |text: &str| {
        repo.commit(&repo.tree_of(&world.commit(&[("a", text)])).await.unwrap(), &[], "Unrelated").await.unwrap()
    };
    let ours = side("X\n2\n3\n4\n5\n").await;
    let Merge::Clean(tree) = repo.merge(&base, &ours, &side("1\n2\n3\n4\nY\n").await).await.unwrap() else { panic!() };
    assert_eq!(world.show(&tree, "a"), "X\n2\n3\n4\nY");
    assert_eq!(repo.merge(&base, &ours, &side("Z\n").await).await.unwrap(), Merge::Conflict(vec!["a".into()]));
    assert_eq!(world.user(&["status", "--short"]), "");
}
