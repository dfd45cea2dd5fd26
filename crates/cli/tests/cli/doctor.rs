use serde_json::json;

use crate::user::User;

fn without_git_version(session: &str) -> String {
    regex::Regex::new(r"(?m)^(ok +git +).*").unwrap().replace_all(session, "$1[version]").into_owned()
}

#[test]
fn it_names_each_remedy_and_starts_no_daemon() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut user = User::new();
    user.daemon.config["dashboardPort"] = taken.local_addr().unwrap().port().into();
    user.daemon.config["defaultEngine"] = "codex".into();
    user.daemon.config["projectRoots"] = json!(["~/moved"]);
    user.types(&["doctor"]);
    insta::assert_snapshot!(without_git_version(&user.session()));
    assert!(!user.daemon.home.join("state").exists());
}

#[tokio::test]
async fn it_asks_a_running_daemon() {
    let (mut user, _) = User::in_project("").await;
    user.types(&["doctor"]);
    insta::assert_snapshot!(without_git_version(&user.session()));
}

#[tokio::test]
async fn it_judges_by_what_the_daemon_finds() {
    let mut user = User::new();
    let bin = user.daemon.dir.join("bin");
    // A name that only the stand-in has.
    std::fs::rename(bin.join("claude"), bin.join("stand-in")).unwrap();
    user.daemon.config["enginePaths"]["claude"] = "stand-in".into();
    let bare = user.daemon.dir.join("tmp").display().to_string();
    let shell = user.daemon.env.insert("PATH".into(), bare).unwrap();
    user.daemon.start().await;
    user.daemon.env.insert("PATH".into(), shell);
    user.types(&["doctor"]);
    insta::assert_snapshot!(without_git_version(&user.session()));
    user.reads(&["serve", "--restart"]);
    assert!(user.reads(&["doctor"]).ends_with("Ready to run."));
}

#[test]
fn with_no_daemon_it_looks_for_the_tunnels_program_and_token() {
    let mut user = User::new();
    let (program, token) = (user.daemon.dir.join("bin/cf"), user.daemon.dir.join("token"));
    user.daemon.config["tunnel"] =
        json!({"provider": "cloudflared", "path": program, "hostname": "localhost:1", "tokenFile": token});
    assert!(user.reads(&["doctor"]).contains("The tunnel program cloudflared was not found."));
    agentloop_testkit::executable(&program, "#!/bin/sh\n");
    assert!(user.reads(&["doctor"]).contains("token is not a file"));
    std::fs::write(token, "token").unwrap();
    assert!(user.reads(&["doctor"]).contains("cloudflared is configured"));
}
