use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use agentloop_host::reach::Needs;
use agentloop_protocol::{Confinement, Site};

use crate::bench::{Bench, script, text, write};

/// What the deepest entry says about `path`, as every sandbox reads a confinement.
fn access(site: &Site, path: &Path) -> &'static str {
    let Confinement { writable, readable, hidden, .. } = site.confinement.as_ref().unwrap();
    let lists = [(hidden, "none"), (readable, "read"), (writable, "write")];
    let decide =
        |folder: &Path| lists.iter().find(|(list, _)| list.iter().any(|entry| entry == folder)).map(|found| found.1);
    path.ancestors().find_map(decide).unwrap_or("none")
}

#[test]
fn toolchains_are_readable_and_the_rest_of_the_home_is_not() {
    let mut bench = Bench::new();
    let open = [
        ".cargo/bin/cargo",
        ".rustup/settings.toml",
        ".local/bin/uv",
        ".tool/1.0/tool",
        "node/bin/node",
        "node/lib/npm.js",
        "conda/ssl/ca",
    ];
    let closed = [
        ".cargo/credentials.toml",
        ".npmrc",
        ".ssh/id",
        ".local/share/keyrings/login",
        "notes.txt",
        "conda/.condarc",
        "node/etc/npmrc",
        "project/.git/config",
        "project/lib/code.py",
        "held/bin/scenario",
        ".local/share/agentloop/state/mcp-token",
        ".local/share/agentloop/work/other/file",
    ];
    for name in open.iter().chain(&closed).chain(&["conda/conda-meta/a", "conda/bin/python", "project/bin/tool"]) {
        write(&bench.home, name, "");
    }
    symlink(script(&bench.home, ".tool/1.0/tool", ""), bench.home.join(".local/bin/tool")).unwrap();
    symlink(bench.home.join(".ssh"), bench.home.join(".local/bin/folder")).unwrap();
    symlink(bench.home.join("notes.txt"), bench.home.join(".local/bin/notes")).unwrap();
    symlink(&bench.home, bench.root.join("home-again")).unwrap();
    let path = [
        "",
        "..",
        "../home-again",
        ".ssh",
        ".cargo",
        ".cargo/bin",
        ".local/bin",
        "node/bin",
        "conda/bin",
        "project",
        "project/bin",
        "held/bin",
        "missing",
    ];
    bench.env.insert("PATH".into(), path.map(|entry| text(&bench.home.join(entry))).join(":") + ":/:/tmp");
    bench.env.insert("JAVA_HOME".into(), text(&bench.home));

    for fetching in [false, true] {
        let site = bench.site(Needs {
            fetching,
            hidden: vec![bench.home.join("held"), bench.root.join("gone")],
            ..bench.needs()
        });
        open.iter().for_each(|name| assert_eq!(access(&site, &bench.home.join(name)), "read", "{name}"));
        closed.iter().for_each(|name| assert_eq!(access(&site, &bench.home.join(name)), "none", "{name}"));
        assert_eq!((access(&site, &bench.dir), access(&site, &bench.temp)), ("write", "write"));
        assert_eq!(access(&site, &bench.root.join("elsewhere")), "none");

        let cargo = Path::new(&site.env["CARGO_HOME"]);
        assert!(cargo.starts_with(&bench.agentloop_home));
        assert_eq!(access(&site, &cargo.join("registry")), if fetching { "write" } else { "read" });
        assert_eq!((access(&site, &cargo.join("config.toml")), access(&site, &cargo.join("bin"))), ("read", "read"));
        let Confinement { writable, readable, hidden, network, .. } = site.confinement.unwrap();
        assert!(writable.iter().chain(&readable).chain(&hidden).all(|path| path.exists()));
        assert_eq!(network, fetching);
    }
}

#[test]
fn variables_are_allow_listed() {
    let mut bench = Bench::new();
    let given = [
        ("LC_ALL", "C"),
        ("PATH", ":bin:/usr/bin:."),
        ("LD_LIBRARY_PATH", "/opt/lib:"),
        ("LD_PRELOAD", "s3cret"),
        ("ANTHROPIC_API_KEY", "s3cret"),
        ("SSH_AUTH_SOCK", "s3cret"),
        ("CARGO_REGISTRIES_OURS_TOKEN", "s3cret"),
        ("HTTPS_PROXY", "http://me:s3cret@proxy.invalid:8080"),
        ("PIP_EXTRA_INDEX_URL", "https://a.invalid/@x https://me@work:s3cret@b.invalid/simple"),
    ];
    bench.env.extend(given.map(|(name, value)| (name.into(), value.into())));
    let offline = bench.site(bench.needs()).env;
    let fetching = bench.site(Needs { fetching: true, ..bench.needs() }).env;
    let unconfined = bench.site(Needs { confined: false, ..bench.needs() });
    for env in [&offline, &fetching, &unconfined.env] {
        assert!(!format!("{env:?}").contains("s3cret"), "{env:?}");
        assert_eq!(env["PATH"], format!("{0}/.venv/bin:{0}/venv/bin:{0}/node_modules/.bin:/usr/bin", text(&bench.dir)));
        assert_eq!((&*env["LC_ALL"], &*env["LD_LIBRARY_PATH"], &env["TMPDIR"]), ("C", "/opt/lib", &text(&bench.temp)));
    }
    assert!(offline.contains_key("CARGO_NET_OFFLINE") && !offline.contains_key("HTTPS_PROXY"));
    assert!(!fetching.contains_key("CARGO_NET_OFFLINE"));
    assert_eq!(fetching["HTTPS_PROXY"], "http://proxy.invalid:8080");
    assert_eq!(fetching["PIP_EXTRA_INDEX_URL"], "https://a.invalid/@x https://b.invalid/simple");
    assert!(unconfined.confinement.is_none() && !unconfined.env.contains_key("CARGO_HOME"));
}

#[test]
fn mirrors_are_passed_on_without_their_logins() {
    let bench = Bench::new();
    let npmrc = "@us:registry=https://m.invalid/\n//m.invalid/:_authToken=s3cret\n\
        registry=https://m.invalid/\n  _auth = s3cret";
    let npmrc = write(&bench.home, ".npmrc", npmrc);
    let pip = "[global]\nextra-index-url =\n  https://me:s3cret@m.invalid/\n  # s3cret\nclient-cert =\n  s3cret\n";
    write(&bench.home, ".config/pip/pip.conf", pip);
    write(&bench.home, ".config/uv/uv.toml", "publish-token = 's3cret'\n[[index]]\nurl = 'https://s3cret@m.invalid/'");
    let cargo =
        "registry.token = 's3cret'\nregistries.ours = { index = 'sparse+https://m.invalid/', token = 's3cret' }";
    write(&bench.home, ".cargo/config.toml", cargo);

    let env = bench.site(Needs { fetching: true, ..bench.needs() }).env;
    let read = |file: &str| fs::read_to_string(file).unwrap();
    assert_eq!(read(&env["NPM_CONFIG_USERCONFIG"]), "@us:registry=https://m.invalid/\nregistry=https://m.invalid/\n");
    assert_eq!(read(&env["PIP_CONFIG_FILE"]), "[global]\nextra-index-url =\n  https://m.invalid/\n");
    assert_eq!(read(&env["UV_CONFIG_FILE"]), "[[index]]\nurl = \"https://m.invalid/\"\n");
    let cargo = read(&format!("{}/config.toml", env["CARGO_HOME"]));
    assert_eq!(cargo, "[registries.ours]\nindex = \"sparse+https://m.invalid/\"\n");

    let opened = bench.site(Needs { fetching: true, readable: vec![npmrc.clone()], ..bench.needs() });
    assert_eq!(opened.env["NPM_CONFIG_USERCONFIG"], text(&npmrc));
}

#[test]
fn a_link_in_the_workspace_opens_nothing() {
    let mut bench = Bench::new();
    let secret = script(&bench.home, "secret/file", "");
    // The daemon was started with the project's own environment active.
    bench.env.insert("PATH".into(), format!("{0}/.venv:{0}/bin", text(&bench.dir)));
    fs::create_dir(bench.dir.join("bin")).unwrap();
    symlink(&secret, bench.dir.join("bin/tool")).unwrap();
    for name in [".git", "out", ".venv"] {
        symlink(bench.home.join("secret"), bench.dir.join(name)).unwrap();
    }
    let needs =
        Needs { readable: vec![bench.dir.join(".git")], writable: vec![bench.dir.join("out")], ..bench.needs() };
    assert_eq!(access(&bench.site(needs), &secret), "none");
}

#[test]
fn overlapping_needs_resolve_safely() {
    let bench = Bench::new();
    let held = write(&bench.root, "held/one", "").parent().unwrap().to_owned();
    let site = bench.site(Needs { readable: vec![bench.dir.clone()], ..bench.needs() });
    assert_eq!(access(&site, &bench.dir), "read");
    let site = bench.site(Needs {
        writable: vec![held.clone()],
        hidden: vec![held.clone(), bench.dir.clone()],
        ..bench.needs()
    });
    assert_eq!((access(&site, &held), access(&site, &bench.dir)), ("none", "write"));
    let site =
        bench.site(Needs { readable: vec![bench.home.clone()], writable: vec![bench.dir.clone()], ..bench.needs() });
    assert_eq!((access(&site, &bench.home), access(&site, &bench.agentloop_home.join("state"))), ("read", "none"));
    assert_eq!(access(&site, &bench.dir), "write");
}
