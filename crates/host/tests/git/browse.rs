use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use agentloop_host::git::browse;
use agentloop_protocol::limits::PAGE_BYTES;
use agentloop_protocol::{Code, ReadProject};

use crate::support::*;

/// All the pages, joined.
async fn look(world: &World, project: &Path, path: &str, search: &str) -> Result<String, Code> {
    let mut request = ReadProject { path: Some(path.into()), search: Some(search.into()), ..Default::default() };
    let mut all = String::new();
    loop {
        let page = browse::read(&world.git, project, &request).await.map_err(|error| error.code)?;
        assert!(page.text.len() <= PAGE_BYTES);
        all += &page.text;
        request.cursor = page.cursor;
        if request.cursor.is_none() {
            return Ok(all);
        }
    }
}

async fn project_with_secrets() -> World {
    let world = World::new(&[("src/a.rs", "one\n  a Needle.*\n"), ("swapped/x", "")]).await;
    let root = &world.root;
    write(&world.home, &[("outside/x", "needle")]);
    for (link, target) in [("in", "src/a.rs"), ("out", "../outside/x"), ("env", ".env"), ("cfg", ".git/config")] {
        symlink(target, root.join(link)).unwrap();
    }
    world.commit(&[(".gitignore", ".env\nSTATE.md\nbuild/\n"), ("bin", "needle\0")]);
    write(root, &[".env", "STATE.md", "untracked.md", "build/x", "server.pem"].map(|path| (path, "needle")));
    write(root, &[("PLAN.md", "plan")]);
    symlink(".env", root.join("GOAL.md")).unwrap();
    fs::remove_dir_all(root.join("swapped")).unwrap();
    symlink("../outside", root.join("swapped")).unwrap();
    world
}

#[tokio::test]
async fn only_tracked_and_memory_files_are_shown() {
    let world = project_with_secrets().await;
    let look = async |path, search| look(&world, &world.root, path, search).await;
    let listed = ".gitignore GOAL.md PLAN.md bin cfg env in out src/a.rs swapped/x ";
    assert_eq!(look("", "").await.unwrap().replace('\n', " "), listed);
    assert_eq!(look("./src/", "").await.unwrap(), "src/a.rs\n");
    assert_eq!(look("PLAN.md", "").await.unwrap(), "plan");
    assert_eq!(look("in", "").await, look("src/a.rs", "").await);
    assert_eq!(look("bin", "").await.unwrap(), "A binary file of 7 bytes.");
    assert_eq!(look("", "needle").await.unwrap(), "src/a.rs:2: a Needle.*\n");
    assert_eq!(look("", "n.*e").await.unwrap(), "No matches.");
    for path in [".env", "env", "cfg", ".git", ".git/config", "STATE.md", "GOAL.md", "untracked.md", "build", "*", "no"]
    {
        assert_eq!(look(path, "").await, Err(Code::NotFound), "{path}");
        assert_eq!(look(path, "needle").await, Err(Code::NotFound), "{path}");
    }
    for path in ["out", "swapped/x", "swapped/missing", "../outside/x", "/missing", "src/../..", "a\0"] {
        assert_eq!(look(path, "").await, Err(Code::Forbidden), "{path}");
    }
    let request = ReadProject { cursor: Some("x".into()), ..Default::default() };
    assert_eq!(browse::read(&world.git, &world.root, &request).await.unwrap_err().code, Code::Invalid);
}

#[tokio::test]
async fn a_plan_file_may_be_untracked_but_not_hidden() {
    let world = project_with_secrets().await;
    write(&world.root, &[("build/repo/plan.md", ""), ("lib/plan.md", ""), ("lib/x.md", ""), (":odd.md", "")]);
    write(&world.root, &[("lib/.gitignore", "x.md")]);
    world.user(&["init", "build/repo"]);
    world.user(&["init", "lib"]);
    let may = async |path| browse::may_read(&world.git, &world.root, path).await.map_err(|error| error.code);
    for path in ["untracked.md", "src/a.rs", "lib/plan.md", ":odd.md"] {
        assert_eq!(may(path).await, Ok(world.root.join(path)));
    }
    assert_eq!(may("in").await, Ok(world.root.join("src/a.rs")));
    assert_eq!(may("missing.md").await, Err(Code::NotFound));
    assert_eq!(may("src").await, Err(Code::Invalid));
    for path in ["STATE.md", "GOAL.md", "build/x", "build/repo/plan.md", "lib/x.md", "cfg", "out", "server.pem", ".."] {
        assert_eq!(may(path).await, Err(Code::Forbidden), "{path}");
    }
}

#[tokio::test]
async fn a_subfolder_shows_only_itself() {
    let world = World::new(&[("app/a", "x"), ("app2/b", "x"), ("PLAN.md", "x")]).await;
    let app = world.root.join("app");
    write(&app, &[("GOAL.md", "x")]);
    symlink("../app2/b", app.join("link")).unwrap();
    assert_eq!(look(&world, &app, "", "x").await.unwrap(), "GOAL.md:1: x\na:1: x\n");
    assert_eq!(look(&world, &app, "link", "").await, Err(Code::Forbidden));
}

#[tokio::test]
async fn outside_git_dot_files_key_files_and_inner_ignored_files_are_hidden() {
    let world = World::new(&[]).await;
    let plain = world.home.join("plain");
    let hidden = [".env", ".ssh/config", "id_rsa", "d/tls.KEY", "credentials.json", "prod.env", "repo/ignored"];
    write(&plain, &hidden.map(|path| (path, "x")));
    write(&plain, &[("d/notes.md", "x"), ("repo/code", "x"), ("secrets.rs", "x"), ("repo/.gitignore", "ignored")]);
    world.git_in(&plain.join("repo"), &["init"]);
    world.git_in(&plain.join("repo"), &["add", "code"]);
    assert_eq!(look(&world, &plain, "", "").await.unwrap(), "d/notes.md\nrepo/code\nsecrets.rs\n");
    assert_eq!(look(&world, &plain, "repo", "").await.unwrap(), "repo/code\n");
    assert_eq!(look(&world, &plain, "repo/code", "").await.unwrap(), "x");
    for path in hidden {
        assert_eq!(look(&world, &plain, path, "").await, Err(Code::NotFound), "{path}");
        assert_eq!(browse::may_read(&world.git, &plain, path).await.unwrap_err().code, Code::Forbidden, "{path}");
    }
}

#[tokio::test]
async fn pages_leave_nothing_out_and_repeat_nothing() {
    let long: String = (1..=3000).map(|n| format!("hit ü {n} hit\n")).collect();
    let names: Vec<_> = (0..200).map(|n| format!("many/{n:0100}")).collect();
    let world = World::new(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>()).await;
    world.commit(&[("long", &long), ("minified", &format!("{0}target{0}", "é".repeat(20_000)))]);
    let look = async |path, search| look(&world, &world.root, path, search).await.unwrap();
    assert_eq!(look("", "").await, "long\nmany/ (200 files)\nminified\n");
    assert_eq!(look("many", "").await, names.join("\n") + "\n");
    assert_eq!(look("long", "").await, long);
    assert_eq!(look("minified", "").await, read(&world.root, "minified"));
    assert_eq!(look("", "HIT Ü").await, (1..=3000).map(|n| format!("long:{n}: hit ü {n} hit\n")).collect::<String>());
    let found = look("", "target").await;
    assert!(found.contains("étargeté") && found.len() < 300);
}

#[tokio::test]
async fn a_search_of_thousands_of_files_keeps_their_order() {
    let world = World::new(&[]).await;
    let project = world.home.join("plain");
    let names: Vec<_> = (0..3500).map(|n| format!("{:02}/{n:04}", n / 100)).collect();
    write(&project, &names.iter().map(|name| (name.as_str(), "miss\nhit")).collect::<Vec<_>>());
    let expected: String = names.iter().map(|name| format!("{name}:2: hit\n")).collect();
    assert!(expected.len() > PAGE_BYTES && look(&world, &project, "", "hit").await.unwrap() == expected);
}
