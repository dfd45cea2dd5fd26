use agentloop_host::git::Workspace;

use crate::support::*;

#[tokio::test]
async fn only_the_projects_folder_is_taken_and_synced() {
    let world = World::new(&[("app [1]/a", "1"), ("other/b", "1")]).await;
    let dir = world.root.join("app [1]");
    write(&world.root, &[("other/b", "staged"), ("other/new", "")]);
    world.user(&["add", "other/b"]);
    let (head, before) = (world.head(), world.own_files());
    let workspace = Workspace::in_place(&world.repo, &dir, &world.private(), &[]).await.unwrap();
    write(&dir, &[("a", "2"), ("c", "1"), (".bashrc", "")]);
    chmod(&dir.join(".bashrc"), 0o444);

    let tree = workspace.snapshot().await.unwrap();
    assert_eq!(world.names(&tree), ["app [1]/a", "app [1]/c", "other/b"]);
    assert_eq!(world.show(&tree, "other/b"), "1");
    assert_eq!(world.own_files(), before);
    assert!(workspace.restore(&head).await.is_err());

    let commit = world.repo.commit(&tree, &[&head], "Checkpoint").await.unwrap();
    world.repo.move_branch("main", &commit, &head).await.unwrap();
    workspace.sync_index(&commit, None).await.unwrap();
    assert_eq!(world.user(&["status", "--short"]), "M  other/b\n?? \"app [1]/.bashrc\"\n?? other/new");

    world.user(&["commit", "-m", "Meanwhile"]);
    assert_eq!(world.show(&workspace.snapshot().await.unwrap(), "other/b"), "staged");
    workspace.remove().await.unwrap();
    assert_eq!(read(&dir, "a"), "2");
    assert!(!world.private().exists());
}

#[tokio::test]
async fn it_works_before_the_first_commit_and_detached() {
    let world = World::unborn(&[]).await;
    let head = world.repo.head().await.unwrap();
    assert_eq!((head.commit, head.tree, head.branch.as_deref()), (None, None, Some("main")));
    let workspace = Workspace::in_place(&world.repo, &world.root, &world.private(), &[]).await.unwrap();
    write(&world.root, &[("a", "1")]);
    let first = world.repo.commit(&workspace.snapshot().await.unwrap(), &[], "First").await.unwrap();
    world.repo.move_branch("main", &first, "").await.unwrap();
    workspace.sync_index(&first, None).await.unwrap();
    assert_eq!(world.user(&["status", "--short", "--branch"]), "## main");

    world.user(&["checkout", "--detach"]);
    write(&world.root, &[("a", "2")]);
    let second = world.repo.commit(&workspace.snapshot().await.unwrap(), &[&first], "Second").await.unwrap();
    workspace.sync_index(&second, None).await.unwrap();
    assert_eq!((world.head(), world.user(&["status", "--short"])), (second, String::new()));
    assert_eq!(world.repo.branch_tip("main").await.unwrap(), Some(first));
}

#[tokio::test]
async fn an_agent_cannot_call_a_filter() {
    let world = World::new(&[("a.txt", "1")]).await;
    world.user(&["config", "filter.tidy.clean", "./tidy.sh"]);
    assert!(world.repo.filters_in_use().await.unwrap().is_empty());
    let workspace = Workspace::in_place(&world.repo, &world.root, &world.private(), &[]).await.unwrap();
    world.tripwire(&world.root.join("tidy.sh"));
    write(&world.root, &[(".gitattributes", "*.txt filter=tidy\n"), ("a.txt", "2")]);
    assert_eq!(world.show(&workspace.snapshot().await.unwrap(), "a.txt"), "2");
    assert_eq!((world.repo.filters_in_use().await.unwrap(), world.tripped()), (vec!["tidy".into()], String::new()));
}
