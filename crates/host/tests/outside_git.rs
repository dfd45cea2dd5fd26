//! Needs git-lfs.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "shared with the other git tests")]
#[path = "git/support.rs"]
mod support;

use support::*;

#[tokio::test]
async fn lfs_files_are_content_on_disk_and_pointers_in_trees() {
    let world = World::new(&[]).await;
    world.user(&["lfs", "install", "--skip-repo"]);
    let start = world.commit(&[(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n"), ("a.bin", "one")]);
    std::fs::remove_dir_all(world.root.join(".git/hooks")).unwrap();
    let before = world.own_files();

    let (workspace, dir) = (world.workspace().await, world.dir());
    assert_eq!(read(&dir, "a.bin"), "one");
    write(&dir, &[("a.bin", "two"), ("b.bin", "three")]);
    let commit = world.checkpoint(&workspace).await;
    assert!(world.show(&commit, "b.bin").contains("oid sha256:"));
    workspace.restore(&start).await.unwrap();
    assert_eq!(read(&dir, "a.bin"), "one");
    workspace.remove().await.unwrap();
    assert_eq!(world.own_files(), before);

    world.repo.land(&world.repo.prepare_landing("main", &commit, None, false, "Land").await.unwrap()).await.unwrap();
    assert_eq!((read(&world.root, "a.bin"), read(&world.root, "b.bin")), ("two".into(), "three".into()));
    assert!(!world.root.join(".git/hooks").exists());
}

#[tokio::test]
async fn an_lfs_server_that_an_agent_names_is_never_asked() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let world = World::new(&[]).await;
    world.user(&["lfs", "install", "--skip-repo"]);
    let start = world.commit(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
    let config = format!("[lfs]\nurl = http://{}/\n", server.local_addr().unwrap());
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n", "a".repeat(64));
    let run = async {
        let workspace = world.workspace().await;
        write(&world.dir(), &[(".lfsconfig", &config), ("a.bin", &pointer)]);
        let commit = world.checkpoint(&workspace).await;
        workspace.restore(&start).await.unwrap();
        workspace.restore(&commit).await.unwrap();
        world
            .repo
            .land(&world.repo.prepare_landing("main", &commit, None, false, "Land").await.unwrap())
            .await
            .unwrap();
    };
    tokio::select! {
        () = run => assert_eq!([read(&world.dir(), "a.bin"), read(&world.root, "a.bin")], [pointer.as_str(); 2]),
        _ = server.accept() => panic!("git-lfs called the server"),
    }
}
