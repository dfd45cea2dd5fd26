//! Bad input: an error with its cause and remedy, and nothing left behind.

use serde_json::{Value, json};

use crate::{TWO_ITEMS, shop};

#[tokio::test]
async fn a_bad_launch_is_refused_and_leaves_nothing() {
    let (daemon, repo) = shop("", &[(".gitignore", "secret.md\n")]).await;
    let outside = agentloop_testkit::Repo::create(&daemon.dir.join("code-old"), &[("PLAN.md", TWO_ITEMS)]);
    std::os::unix::fs::symlink(&outside.path, daemon.root.join("link")).unwrap();
    std::os::unix::fs::symlink(outside.path.join("PLAN.md"), repo.path.join("linked.md")).unwrap();
    repo.write("secret.md", "- [ ] hunter2");
    repo.commit("A link");
    agentloop_testkit::Repo::folder(&daemon.root.join("unborn"), &[("a", "")]).git(&["init", "-q"]);

    for (change, cause) in [
        (json!({"plan": null}), "There is no plan"),
        (json!({"plan": "- [x] Old news"}), "nothing open"),
        (json!({"plan": "- [ ] x\n".repeat(501)}), "500"),
        (json!({"plan": "x".repeat(600_000)}), "512 KiB"),
        (json!({"planFile": "PLAN.md"}), "Both"),
        (json!({"plan": "docs/plan.md"}), "Pass it as `planFile`"),
        (json!({"project": "shop/README.md"}), "is a file"),
        (json!({"plan": null, "planFile": "../../code-old/PLAN.md"}), "project"),
        (json!({"plan": null, "planFile": "linked.md"}), "project"),
        (json!({"plan": null, "planFile": "secret.md"}), "ignored"),
        (json!({"engine": "hal"}), "claude"),
        (json!({"engine": "codex"}), "not ready"),
        (json!({"model": "--help"}), "`model`"),
        (json!({"taskRetries": 11}), "from 1 to 10"),
        (json!({"maxCycles": 0}), "from 1 to 500"),
        (json!({"maxCycles": "many"}), "`maxCycles`"),
        (json!({"stopAt": "tonight"}), "`stopAt`"),
        (json!({"protect": ["a["]}), "`protect`"),
        (json!({"protect": ["tests"], "inPlace": true}), "in place"),
        (json!({"holdout": "/tmp"}), "config.json"),
        (json!({"maxcycles": 3}), "maxCycles"),
        (json!({"project": "nowhere"}), "createProject"),
        (json!({"project": "unborn"}), "no commits yet"),
        (json!({"project": outside.path}), "agentloop serve"),
        (json!({"project": "link"}), "not under a project root"),
        (json!({"project": "../code-old"}), "not under a project root"),
        (json!({"project": "new/../../escape", "createProject": true}), "not under a project root"),
        (json!({"project": "fresh", "createProject": true, "engine": "hal"}), "claude"),
    ] {
        let mut arguments = json!({"project": "shop", "plan": TWO_ITEMS});
        arguments.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let refusal = daemon.mcp.refusal("start_loop", arguments).await;
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{cause}: {refusal}");
    }
    assert_eq!(daemon.api("runs", None).await.unwrap()["rows"], json!([]));
    assert_eq!(repo.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(std::fs::read_dir(&daemon.root).unwrap().count(), 3);
    assert_eq!(std::fs::read_dir(daemon.home.join("work")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_dry_run_lists_items_and_every_problem_and_changes_nothing() {
    let (daemon, repo) =
        shop("", &[("Cargo.toml", "[package]\nname = \"shop\"\n[dependencies]\nitoa = \"1\"\n")]).await;
    let plan = TWO_ITEMS.replacen("[ ]", "[X]", 1);
    let dry = daemon.mcp.call("start_loop", json!({"project": "shop", "plan": plan, "dryRun": true})).await;
    let statuses: Vec<&Value> = dry["items"].as_array().unwrap().iter().map(|item| &item["status"]).collect();
    assert_eq!(json!([statuses, dry["problems"], dry["maxCycles"]]), json!([["done", "open"], [], 3]));
    assert!(
        dry["suggestedVerify"].as_str().unwrap().contains("cargo test")
            && dry["setup"].as_str().unwrap().contains("cargo")
    );

    let dry = daemon
        .mcp
        .call("start_loop", json!({"project": "new", "createProject": true, "engine": "codex", "dryRun": true}))
        .await;
    assert_eq!(dry["problems"].as_array().unwrap().len(), 2, "{dry}");
    assert!(daemon.sessions().is_empty() && !daemon.root.join("new").exists());
    assert_eq!(repo.git(&["branch", "--list", "agentloop/*"]), "");
}

#[tokio::test]
async fn the_roots_bind_chat_alone() {
    let (daemon, _repo) = shop("", &[]).await;
    let outside = agentloop_testkit::Repo::create(&daemon.dir.join("elsewhere"), &[("PLAN.md", TWO_ITEMS)]);
    let launched = daemon.api("loop", Some(json!({"project": outside.path}))).await.unwrap();
    assert!(daemon.ended(launched["id"].as_str().unwrap()).await.status.is_success());
}

#[tokio::test]
async fn a_launch_names_what_it_will_not_do() {
    let (daemon, repo) = shop("", &[("web/tests/a.js", "")]).await;
    repo.write("web/PLAN.md", "## Tasks\n- [ ] Add a cart\n## Release\n- Tag it\n");
    let launch = json!({"project": "shop/web", "protect": ["/tests", "tset/", "README.md"], "dryRun": true});
    let notes = daemon.mcp.call("start_loop", launch).await["notes"].to_string();
    for note in ["no committed file matches: tset/, README.md.", "will not tick its boxes", "is given them: Release."] {
        assert!(notes.contains(note), "{note}: {notes}");
    }
    assert!(daemon.mcp.refusal("read_project", json!({"search": "cart"})).await.contains("need a `project`"));
}

#[tokio::test]
async fn a_link_does_not_make_an_ignored_file_the_plan() {
    let (daemon, repo) = shop("", &[(".gitignore", ".env\n")]).await;
    repo.write(".env", "PASSWORD=hunter2");
    std::os::unix::fs::symlink(".env", repo.path.join("PLAN.md")).unwrap();
    let dry = daemon.mcp.call("start_loop", json!({"project": "shop", "dryRun": true})).await.to_string();
    assert!(dry.contains("not Markdown") && !dry.contains("hunter2"), "{dry}");
}
