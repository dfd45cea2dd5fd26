use std::fs;
use std::path::Path;

use agentloop_protocol::{Code, Confinement, EngineConfig, SessionEnd};
use serde_json::{Value, json};

use crate::{Bench, ENGINES, play};

#[test]
fn engines_come_in_the_default_order_and_an_unknown_one_lists_them() {
    let mut bench = Bench::new();
    bench.config.engines.insert("aider".into(), EngineConfig::default());
    let registry = bench.registry();
    assert_eq!(registry.names(), [&ENGINES[..], &["aider"]].concat());
    let error = registry.get("cursor").err().unwrap();
    assert_eq!(error.remedy, "Use one of: scripted, codex, claude, gemini, opencode, aider.");
    assert!(registry.get("claude").unwrap().check_effort("hard").unwrap_err().remedy.contains("xhigh"));
    assert!(registry.get("codex").unwrap().check_effort("high").is_ok());
    assert!(registry.get("aider").unwrap().start(&bench.job).err().unwrap().remedy.contains("engines.aider.command"));
}

#[test]
fn the_scripted_engine_ends_with_its_last_message() {
    let events = [("message", "One."), ("message", "Two."), ("command", "make")];
    let played = play("scripted", &events.map(|(kind, text)| json!({ "kind": kind, "text": text })));
    assert_eq!(played.out.entries.len(), 3);
    let outcome = played.reader.finish(Some(0), "");
    assert_eq!((outcome.end, &*outcome.message), (SessionEnd::Finished, "Two."));
}

#[test]
fn an_engine_gets_only_its_own_variables() {
    let mut bench = Bench::new();
    let names = ["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "AWS_SECRET_ACCESS_KEY", "CLAUDECODE", "MINE"];
    bench.env.extend(names.map(|name| (name.into(), "x".into())));
    bench.config.engines.get_mut("opencode").unwrap().env = vec!["MINE".into()];
    for (engine, own) in [("claude", names[0]), ("codex", names[1]), ("gemini", names[2]), ("opencode", "MINE")] {
        let env = bench.start(engine).spawn.env;
        assert_eq!(names.into_iter().filter(|name| env.contains_key(*name)).collect::<Vec<_>>(), [own]);
    }
}

#[test]
fn a_cli_never_looks_for_programs_where_agents_write() {
    let mut bench = Bench::new();
    let (planted, safe) = (bench.job.site.dir.join("node_modules/.bin"), bench.root.path().join("bin"));
    let path = std::env::join_paths([&planted, Path::new("."), &safe]).unwrap();
    bench.job.site.env.insert("PATH".into(), path.into_string().unwrap());
    for engine in ["claude", "codex"] {
        assert_eq!(Path::new(&bench.start(engine).spawn.env["PATH"]), safe);
    }
}

#[test]
fn a_job_s_choices_reach_the_arguments() {
    let mut bench = Bench::new();
    assert!(bench.start("codex").spawn.args.contains(&"model_reasoning_effort=\"high\"".into()));
    bench.config.engine_args.insert("codex".into(), vec!["--oss".into()]);
    (bench.job.model, bench.job.effort) = (Some("big".into()), Some("low".into()));
    (bench.job.max_cost_usd, bench.job.read_only) = (Some(1.5), true);
    bench.job.prompt = " /cost".into();
    let claude = bench.start("claude");
    let args = claude.spawn.args.join(" ");
    assert!(args.ends_with("--model big --effort low --max-budget-usd 1.5000") && !args.contains("Write"), "{args}");
    assert_eq!(claude.spawn.env["BASH_MAX_TIMEOUT_MS"], "810000");
    assert_eq!(claude.input, b"Your task:\n\n /cost");
    assert!(bench.start("codex").spawn.args.join(" ").ends_with("-m big --oss -"));
}

#[test]
fn what_an_engine_would_misread_is_refused() {
    let refusal = |change: fn(&mut Bench)| {
        let mut bench = Bench::new();
        change(&mut bench);
        bench.registry().get("codex").unwrap().start(&bench.job).err().unwrap()
    };
    assert_eq!(refusal(|bench| bench.job.prompt = "x".repeat((1 << 20) + 1)).code, Code::Limit);
    assert!(refusal(|bench| bench.job.model = Some("--oss".into())).cause.contains("--oss"));
    let pattern = refusal(|bench| {
        let readable = vec![bench.root.path().join("app [old]")];
        fs::create_dir(&readable[0]).unwrap();
        bench.job.site.confinement = Some(Confinement { readable, ..Confinement::default() });
    });
    assert!(pattern.cause.contains("`app [old]`"));
}

#[test]
fn an_acp_engine_needs_the_opt_in_and_works_on_a_copy_of_its_login() {
    let mut bench = Bench::new();
    let logins = Path::new(&bench.env["HOME"]).join(".local/share/opencode");
    fs::create_dir_all(&logins).unwrap();
    let stored = json!({ "a": { "access": "now", "refresh": "once", "expires": 5 }, "b": { "key": "k" }, "c": 1 });
    fs::write(logins.join("auth.json"), stored.to_string()).unwrap();
    let writable = vec![bench.job.site.temp.clone()];
    bench.job.site.confinement = Some(Confinement { writable: writable.clone(), ..Confinement::default() });

    let start = bench.start("opencode");
    let confinement = start.confinement.unwrap();
    assert!(confinement.network && confinement.writable == writable);
    assert!(!confinement.readable.iter().any(|path| path.starts_with(&bench.env["HOME"])));
    let copy = fs::read(Path::new(&start.spawn.env["XDG_DATA_HOME"]).join("opencode/auth.json")).unwrap();
    let expected = json!({ "a": { "access": "now", "refresh": "", "expires": 5 }, "b": { "key": "k" }, "c": 1 });
    assert_eq!(serde_json::from_slice::<Value>(&copy).unwrap(), expected);

    bench.config.engines.clear();
    let error = bench.registry().get("opencode").unwrap().start(&bench.job).err().unwrap();
    assert!(error.remedy.contains("engines.opencode.allowNetwork"));
}
