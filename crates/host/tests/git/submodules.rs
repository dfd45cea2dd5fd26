use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn library(world: &World, name: &str) -> PathBuf {
    let dir = world.home.join(name);
    write(&dir, &[("code", "1\n"), (".gitignore", "*.o\n")]);
    world.git_in(&dir, &["init"]);
    world.git_in(&dir, &["add", "."]);
    world.git_in(&dir, &["commit", "-m", "x"]);
    dir
}

/// `vendor/the lib`, which has `inner`. Their origins are gone, so only the user's copies can serve.
async fn world() -> World {
    let world = World::new(&[(".gitignore", "*.patch\n")]).await;
    let (outer, inner) = (library(&world, "outer"), library(&world, "inner"));
    world.git_in(&outer, &["submodule", "add", inner.to_str().unwrap(), "inner"]);
    world.git_in(&outer, &["commit", "-m", "x"]);
    world.user(&["submodule", "add", outer.to_str().unwrap(), "vendor/the lib"]);
    world.user(&["submodule", "update", "--init", "--recursive"]);
    world.commit(&[]);
    fs::remove_dir_all(outer).unwrap();
    fs::remove_dir_all(inner).unwrap();
    world
}

#[tokio::test]
async fn they_come_from_the_users_copies() {
    let world = world().await;
    let before = world.own_files();
    let workspace = world.workspace().await;
    assert_eq!(read(&world.dir(), "vendor/the lib/inner/code"), "1\n");
    write(&world.dir(), &[("vendor/the lib/built.o", "")]);
    assert_eq!(workspace.snapshot().await.unwrap(), world.repo.tree_of("HEAD").await.unwrap());
    assert_eq!(world.git_in(&world.dir(), &["status", "--short"]), "");
    workspace.remove().await.unwrap();
    assert_eq!(world.own_files(), before);
    assert_eq!(world.user(&["status", "--short"]), "");
}

#[tokio::test]
async fn edits_in_them_become_patches_that_apply() {
    let world = world().await;
    world.workspace().await;
    let (workspace, lib) = (world.reopen().await.unwrap(), world.dir().join("vendor/the lib"));
    write(&lib, &[("code", "2\n"), ("new", "3\n"), ("inner/code", "4\n")]);
    write(&world.dir(), &[(".gitignore", "*.patch\n*.tmp\n")]);
    let wire = world.tripwire(&world.home.join("wire"));
    fs::remove_file(lib.join(".git")).unwrap();
    world.git_in(&lib, &["init"]);
    world.git_in(&lib, &["commit", "--allow-empty", "-m", "x"]);
    world.git_in(&lib, &["config", "filter.spy.clean", &wire]);
    write(&lib, &[(".git/info/attributes", "* filter=spy\n")]);

    let tree = workspace.snapshot().await.unwrap();
    assert_eq!((read(&lib, "code"), read(&lib, "inner/code")), ("1\n".into(), "1\n".into()));
    assert!(!lib.join("new").exists());
    assert_eq!(workspace.snapshot().await.unwrap(), tree);
    let patches: Vec<_> = world.names(&tree).into_iter().filter(|name| name.contains(".unapplied-")).collect();
    assert_eq!(patches.len(), 2);
    for patch in patches {
        let target = if world.show(&tree, &patch).contains("lib/inner") { lib.join("inner") } else { lib.clone() };
        world.git_in(&target, &["apply", world.dir().join(patch).to_str().unwrap()]);
    }
    assert_eq!(["code", "new", "inner/code"].map(|path| read(&lib, path)), ["2\n", "3\n", "4\n"]);
    assert_eq!(world.tripped(), "");
}

#[tokio::test]
async fn one_that_is_replaced_by_a_link_comes_back_and_the_target_is_untouched() {
    let world = world().await;
    let workspace = world.workspace().await;
    let (clean, outside) = (workspace.snapshot().await.unwrap(), world.home.join("outside"));
    write(&outside, &[("the lib/theirs", "1")]);
    fs::remove_dir_all(world.dir().join("vendor")).unwrap();
    std::os::unix::fs::symlink(&outside, world.dir().join("vendor")).unwrap();
    assert_eq!(world.names(&workspace.snapshot().await.unwrap()), [".gitignore", ".gitmodules", "vendor"]);
    workspace.restore(&clean).await.unwrap();
    assert_eq!(read(&world.dir(), "vendor/the lib/inner/code"), "1\n");
    assert_eq!(workspace.snapshot().await.unwrap(), clean);
    assert_eq!(fs::read_dir(outside.join("the lib")).unwrap().count(), 1);
}

#[tokio::test]
async fn one_that_the_user_lacks_comes_only_from_the_address_that_the_user_has() {
    let world = World::new(&[]).await;
    let origin = library(&world, "origin");
    world.user(&["remote", "add", "origin", world.home.join("upstream").to_str().unwrap()]);
    world.user(&["submodule", "add", "../origin", "lib"]);
    world.commit(&[]);
    world.user(&["submodule", "deinit", "lib"]);
    write(&world.home, &[(".gitconfig", "[protocol \"file\"]\nallow = always\n")]);
    let before = world.own_files();
    world.workspace().await;
    assert_eq!(read(&world.dir(), "lib/code"), "1\n");
    assert_eq!(world.own_files(), before);

    let declared = read(&world.root, ".gitmodules");
    write(&world.root, &[(".gitmodules", &declared.replace("../origin", "../other"))]);
    world.workspace().await;
    assert!(!world.dir().join("lib/code").exists());

    write(&world.root, &[(".gitmodules", &declared)]);
    fs::remove_dir_all(origin).unwrap();
    let workspace = world.workspace().await;
    write(&world.dir(), &[("lib/invented", "1\n")]);
    assert!(world.names(&workspace.snapshot().await.unwrap()).iter().any(|name| name.starts_with("lib.unapplied-")));
    assert_eq!(fs::read_dir(world.dir().join("lib")).unwrap().count(), 0);
}
