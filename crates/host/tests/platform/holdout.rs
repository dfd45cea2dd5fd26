use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use agentloop_host::holdout::Scenarios;
use agentloop_host::machine;
use agentloop_protocol::{CheckCommand, Result};

use crate::bench::{Bench, script, text, write};

fn open(bench: &Bench, folder: &Path) -> Result<Scenarios> {
    Scenarios::open(folder, &[bench.dir.clone(), bench.root.join("pruned worktree")])
}

#[test]
fn top_level_executables_are_the_scenarios() {
    let bench = Bench::new();
    let held = bench.root.join("held");
    script(&held, "b.sh", "");
    script(&held, "deep/helper.sh", "");
    write(&held, "fixture.txt", "");
    let shared = script(&bench.root, "shared.sh", "");
    symlink(&shared, held.join("a.sh")).unwrap();
    symlink(&held, bench.root.join("alias")).unwrap();

    let scenarios = open(&bench, &bench.root.join("alias")).unwrap();
    let expected = ["a.sh", "b.sh"].map(|name| (name.to_owned(), CheckCommand::Argv(vec![text(&held.join(name))])));
    assert_eq!(scenarios.list(), expected);
    assert_eq!((scenarios.folder(), scenarios.paths()), (&*held, vec![held.clone(), shared]));
}

#[test]
fn folders_that_agents_could_see_or_that_test_nothing_are_refused() {
    let bench = Bench::new();
    let refusal = |folder: &Path| open(&bench, folder).unwrap_err().cause;
    let inside = script(&bench.dir, "held/a.sh", "");
    let fixture = write(&bench.root, "fixtures/a.txt", "");
    let outside = script(&bench.root, "outside/a.sh", "");
    script(&bench.home, "a.sh", "");
    symlink(bench.dir.join("held"), bench.root.join("alias")).unwrap();
    symlink(&outside, bench.dir.join("hop")).unwrap();

    assert!(refusal(Path::new("")).contains("empty value"));
    assert!(refusal(&bench.root.join("missing")).contains("cannot be opened"));
    assert!(refusal(&fixture).contains("not a folder"));
    assert!(
        refusal(&bench.temp).contains("no scenario") && refusal(&bench.root.join("fixtures")).contains("no scenario")
    );
    assert!(refusal(&bench.dir).contains("lies inside") && refusal(&bench.root.join("alias")).contains("lies inside"));
    assert!(refusal(&bench.home).contains("holds"));

    let relative = Path::new("../..").join(bench.dir.strip_prefix(&bench.root).unwrap()).join("not yet written");
    for (n, target) in [inside, bench.dir.join("hop"), bench.dir.join("not yet written"), relative].iter().enumerate() {
        let held = bench.root.join(format!("held{n}"));
        script(&held, "a.sh", "");
        fs::create_dir(held.join("deep")).unwrap();
        symlink(target, held.join("deep/link")).unwrap();
        assert!(refusal(&held).contains("has a link, deep/link,"), "{target:?}");
    }
}

#[test]
fn any_change_gives_a_new_fingerprint_and_undoing_it_the_old_one() {
    let bench = Bench::new();
    let held = bench.root.join("held");
    script(&held, "a.sh", "");
    let fixture = write(&held, "deep/er/data", "one");
    let linked = write(&bench.root, "shared/data", "one");
    symlink(bench.root.join("shared"), held.join("link")).unwrap();
    symlink(&held, held.join("deep/cycle")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(held.join("pipe")).status().unwrap().success());
    let scenarios = open(&bench, &held).unwrap();
    let (first, before) = (scenarios.fingerprint().unwrap(), scenarios.last_change().unwrap());

    fs::write(&fixture, "two").unwrap();
    assert_ne!(scenarios.fingerprint().unwrap(), first);
    fs::write(&fixture, "one").unwrap();
    assert_eq!(scenarios.fingerprint().unwrap(), first);

    let changes: [&dyn Fn(); 5] = [
        &|| fs::write(&linked, "two").unwrap(),
        &|| machine::make_executable(&fixture).unwrap(),
        &|| fs::rename(&fixture, held.join("deep/er/other")).unwrap(),
        &|| fs::create_dir(held.join("empty")).unwrap(),
        &|| fs::remove_file(held.join("a.sh")).unwrap(),
    ];
    let mut seen = HashSet::from([first]);
    for change in changes {
        change();
        assert!(seen.insert(scenarios.fingerprint().unwrap()));
    }
    assert!(scenarios.last_change().unwrap() >= before && before > 1_700_000_000_000);
    machine::remove_tree(&held).unwrap();
    assert!(scenarios.fingerprint().is_err());
}
