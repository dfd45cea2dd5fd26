//! The service, under a stand-in for `systemctl`.

use agentloop_testkit::executable;
use serde_json::json;

use crate::shown::stderr;
use crate::user::User;

#[tokio::test]
async fn the_service_is_installed_and_removed() {
    let mut user = User::new();
    executable(&user.daemon.dir.join("bin/systemctl"), "#!/bin/sh\necho running\n");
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

/// With the service installed and up. Its manager logs each start, and ends nothing.
async fn served() -> User {
    let user = User::new();
    let start = format!(r#"echo "$2" >>"$HOME/starts"; '{}' serve >/dev/null 2>&1 &"#, crate::BINARY);
    let script = format!("#!/bin/sh\ncase $2 in *start) {start} ;; show) echo running ;; esac\n");
    executable(&user.daemon.dir.join("bin/systemctl"), &script);
    assert_eq!(user.json(&["service", "status"]), json!({"installed": false}));
    user.reads(&["service", "install"]);
    agentloop_testkit::eventually("the service", async || is_up(&user).then_some(())).await;
    user
}

fn is_up(user: &User) -> bool {
    user.daemon.home.join("state/daemon.json").exists()
}

fn starts(user: &User) -> String {
    std::fs::read_to_string(user.daemon.dir.join("user/starts")).unwrap()
}

#[tokio::test]
async fn commands_start_its_daemon_through_the_manager() {
    let mut user = served().await;
    assert_eq!(user.json(&["service", "status"])["state"], "running");
    user.types(&["serve", "--restart"]);
    user.types(&["serve", "--stop"]);
    user.types(&["prune"]);
    insta::assert_snapshot!(user.session());
    assert_eq!(starts(&user), "restart\nrestart\nstart\n");
    assert!(!user.daemon.home.join("state/daemon.log").exists(), "no daemon was started beside the service");
}

#[tokio::test]
async fn another_home_keeps_a_daemon_of_its_own() {
    let user = served().await;
    let mut other = User::new();
    other.daemon.env.extend(["HOME", "PATH"].map(|name| (name.to_owned(), user.daemon.env[name].clone())));
    assert!(stderr(&other.types(&["serve", "--restart"])).contains("in the background"));
    assert_eq!(starts(&user), "restart\n");
}

#[tokio::test]
async fn with_the_manager_out_of_reach_a_daemon_starts_anyway_and_goes_with_the_service() {
    let mut user = served().await;
    let systemctl = user.daemon.dir.join("bin/systemctl");
    executable(&systemctl, "#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1\n");
    let said = stderr(&user.types(&["serve", "--restart"]));
    assert!(said.contains("connect to bus") && said.contains("in the background"), "{said}");
    executable(&systemctl, "#!/bin/sh\n");
    user.reads(&["service", "remove"]);
    assert!(!is_up(&user));
}
