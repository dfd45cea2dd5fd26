use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use agentloop_host::git::memory;

use crate::support::*;

#[tokio::test]
async fn it_is_written_once_and_git_does_not_see_it() {
    let world = World::new(&[]).await;
    let inode = || world.root.join(".agentloop/PLAN.md").metadata().unwrap().ino();
    memory::write(&world.root, "PLAN.md", "the plan").unwrap();
    let first = inode();
    memory::write(&world.root, "PLAN.md", "the plan").unwrap();
    assert_eq!(inode(), first);
    memory::write(&world.root, "PLAN.md", "the").unwrap();
    assert_eq!(memory::read(&world.root, ".agentloop/PLAN.md", 99).unwrap(), b"the");
    assert_eq!(memory::read(&world.root, ".agentloop/PLAN.md", 2).unwrap(), b"th");
    assert_eq!(world.user(&["status", "--short"]), "");
    assert!(memory::write(&world.root, "../x", "").is_err());
}

#[tokio::test]
async fn nothing_that_an_agent_plants_is_followed_or_waited_for() {
    let world = World::new(&[]).await;
    world.workspace().await;
    let (dir, outside) = (world.dir(), world.home.join("outside"));
    let (folder, file) = (dir.join(".agentloop"), dir.join(".agentloop/STATE.md"));
    write(&outside, &[("STATE.md", "theirs")]);
    let plants: [&dyn Fn(); 5] = [
        &|| symlink(&outside, &folder).unwrap(),
        &|| fifo(&folder),
        &|| fs::create_dir(&folder).and_then(|()| symlink(outside.join("STATE.md"), &file)).unwrap(),
        &|| fs::create_dir(&folder).map(|()| fifo(&file)).unwrap(),
        &|| fs::create_dir_all(file.join("deep")).and_then(|()| symlink(&outside, file.join("link"))).unwrap(),
    ];
    for plant in plants {
        plant();
        assert_eq!(memory::read(&dir, ".agentloop/STATE.md", 99), None);
        memory::write(&dir, "STATE.md", "ours").unwrap();
        assert_eq!(memory::read(&dir, ".agentloop/STATE.md", 99).unwrap(), b"ours");
        fs::remove_dir_all(&folder).unwrap();
    }
    symlink(&outside, dir.join("project")).unwrap();
    assert!(memory::write(&dir.join("project"), "STATE.md", "ours").is_err());
    assert_eq!(memory::read(&dir.join("project"), "STATE.md", 99), None);
    assert_eq!(memory::read(&dir, "../../outside/STATE.md", 99), None);
    assert_eq!((read(&outside, "STATE.md"), fs::read_dir(&outside).unwrap().count()), ("theirs".into(), 1));
}
