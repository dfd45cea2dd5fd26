use std::fs;
use std::path::Path;

use agentloop_host::service;

use crate::bench::{Bench, script, text};

const UNIT: &str = ".config/systemd/user/agentloop.service";

fn with_systemctl(body: &str) -> Bench {
    let mut bench = Bench::new();
    script(&bench.temp, "systemctl", body);
    bench.env.insert("PATH".into(), text(&bench.temp));
    bench.env.insert("OPENAI_API_KEY".into(), "s3cret".into());
    bench
}

#[test]
fn install_status_and_remove() {
    let bench = with_systemctl(r#"echo "$2" >> "$HOME/calls"; echo running"#);
    assert!(service::status(&bench.env).unwrap().starts_with("No service"));
    service::install(Path::new("/my tools/agentloop"), &bench.agentloop_home, &bench.env).unwrap();

    let unit = fs::read_to_string(bench.home.join(UNIT)).unwrap();
    assert!(unit.contains("ExecStart=\"/my tools/agentloop\" serve\n") && !unit.contains("s3cret"), "{unit}");
    assert!(unit.contains(&format!("Environment=\"PATH={}\"\n", text(&bench.temp))));
    assert!(unit.contains(&format!("Environment=\"AGENTLOOP_HOME={}\"\n", text(&bench.agentloop_home))));
    assert!(service::status(&bench.env).unwrap().ends_with("running."));

    service::remove(&bench.env).unwrap();
    assert!(service::remove(&bench.env).unwrap().starts_with("No service"));
    let calls = fs::read_to_string(bench.home.join("calls")).unwrap();
    assert_eq!(calls, "daemon-reload\nenable\nrestart\nshow\ndisable\ndaemon-reload\n");
}

#[test]
fn a_failed_install_leaves_nothing() {
    let mut bench = with_systemctl("echo 'Failed to connect to bus' >&2; exit 1");
    let install = |bench: &Bench| service::install(Path::new("/agentloop"), &bench.agentloop_home, &bench.env);
    assert!(install(&bench).unwrap_err().cause.contains("connect to bus"));
    bench.env.insert("TZ".into(), "UTC\nExecStartPre=/bin/true".into());
    assert!(install(&bench).unwrap_err().cause.contains("control character"));
    assert!(!bench.home.join(UNIT).exists());
}
