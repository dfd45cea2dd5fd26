use std::fs;

use agentloop_host::machine;

use crate::bench::{Bench, write};

#[test]
fn read_only_trees_are_removed() {
    let bench = Bench::new();
    let file = write(&bench.dir, "a/b/file", "");
    for path in file.ancestors().take(3) {
        let mut permissions = fs::metadata(path).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(path, permissions).unwrap();
    }
    for path in [bench.dir.join("a"), bench.dir.join("missing"), write(&bench.dir, "plain", "")] {
        machine::remove_tree(&path).unwrap();
        assert!(!path.exists());
    }
}

#[test]
fn free_space_is_known_for_a_folder_yet_to_be_made() {
    assert!(machine::free_bytes(&Bench::new().dir.join("not/yet")).unwrap() > 0);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use agentloop_protocol::Spawn;
    use rustix::process::{Pid, getsid};

    use super::*;
    use crate::bench::{script, text, until};

    fn with_programs(names: &[&str], body: &str) -> Bench {
        let mut bench = Bench::new();
        names.iter().for_each(|name| _ = script(&bench.temp, name, body));
        bench.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", text(&bench.temp)));
        bench
    }

    #[test]
    fn removal_follows_no_link_and_private_folders_are_private() {
        let bench = Bench::new();
        let kept = write(&bench.temp, "kept", "");
        symlink(&bench.temp, bench.dir.join("link")).unwrap();
        symlink(&bench.temp, bench.root.join("link")).unwrap();
        machine::remove_tree(&bench.dir).unwrap();
        machine::remove_tree(&bench.root.join("link")).unwrap();
        assert!(kept.exists());
        for folder in [&bench.temp, &bench.dir] {
            machine::private_dir(folder).unwrap();
            assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
        }
    }

    #[tokio::test]
    async fn the_machine_is_held_awake_until_the_hold_is_dropped() {
        let body = r#"for last; do :; done; echo > "$HOME/held"; "$last"; rm "$HOME/held""#;
        let bench = with_programs(&["systemd-inhibit", "caffeinate"], body);
        let awake = machine::Awake::hold(&bench.env);
        until("it is held", || bench.home.join("held").exists()).await;
        drop(awake);
        until("it is released", || !bench.home.join("held").exists()).await;
    }

    #[tokio::test]
    async fn the_browser_gets_the_address_as_one_word() {
        let mut bench = with_programs(&["my-browser"], r#"echo "$#:$1" > "$HOME/opened""#);
        bench.env.insert("BROWSER".into(), "my-browser".into());
        assert!(machine::open_browser("--version", &bench.env).is_err());
        machine::open_browser("http://localhost/#a=$(b) c", &bench.env).unwrap();
        let opened = || fs::read_to_string(bench.home.join("opened")).unwrap_or_default();
        until("it has opened", || opened() == "1:http://localhost/#a=$(b) c\n").await;
    }

    #[tokio::test]
    async fn a_detached_process_has_its_own_session_and_appends_to_its_log() {
        let bench = Bench::new();
        let log = write(&bench.root, "log", "before\n");
        let (program, args) = machine::shell("cat; echo out; echo err >&2; exec sleep 60", &bench.env);
        let spawn = Spawn { program, args, env: bench.env.clone(), dir: bench.dir.clone() };
        let pid = Pid::from_raw(machine::spawn_detached(&spawn, &log).unwrap() as i32).unwrap();
        until("it has written", || fs::read_to_string(&log).unwrap() == "before\nout\nerr\n").await;
        assert_eq!(getsid(Some(pid)).unwrap(), pid);
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    }
}
