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

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_service_is_installed_and_removed() {
    let mut user = User::new();
    agentloop_testkit::executable(&user.daemon.dir.join("bin/systemctl"), "#!/bin/sh\necho running\n");
    user.daemon.start().await;
    for action in ["status", "install", "status", "remove"] {
        user.types(&["service", action]);
    }
    insta::assert_snapshot!(user.session());
    agentloop_testkit::eventually("the service to displace the daemon", async || {
        (!user.daemon.is_alive()).then_some(())
    })
    .await;
}
