//! Single sessions without the daemon: each part of a job, as the real CLI takes it.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use agentloop_engines::{Output, Registry};
use agentloop_host::reach::{Needs, Reach};
use agentloop_host::sandbox;
use agentloop_protocol::{Config, SessionEnd, SessionJob, SessionOutcome, decode};
use agentloop_testkit::model::{Reply, Turn};
use agentloop_testkit::{Daemon, executable};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::machine::{ENGINES, KEY, follow, machine, model, text, tool, user, write};

struct Session {
    /// Never started.
    machine: Daemon,
    dir: PathBuf,
    job: SessionJob,
    readable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    network: bool,
    denied_ports: Vec<u16>,
}

impl Session {
    fn new(engine: &str) -> Self {
        let machine = machine();
        let dir = machine.home.join("work/run");
        write(dir.join("notes.txt"), "notes");
        let job = SessionJob { engine: engine.into(), prompt: "Work.".into(), idle_ms: 60_000, ..Default::default() };
        Self { machine, dir, job, readable: vec![], hidden: vec![], network: false, denied_ports: vec![] }
    }

    /// Has the model make `moves`, and gives its last turn.
    async fn run(&mut self, moves: Vec<Reply>) -> Turn {
        let (outcome, turn) = self.outcome(moves).await;
        assert_eq!((outcome.end, &*outcome.message), (SessionEnd::Finished, "The end."), "{}", self.job.engine);
        assert!(outcome.tokens >= Some(1000));
        turn
    }

    async fn outcome(&mut self, moves: Vec<Reply>) -> (SessionOutcome, Turn) {
        let model = model(&mut self.machine, &self.job.engine, move |turn| follow(turn, &moves, "The end."));
        let Daemon { env, config, home, .. } = &self.machine;
        // Longer than the path of a socket may be.
        let temp = home.join("work").join("t".repeat(110));
        fs::create_dir_all(&temp).unwrap();
        self.job.site = Reach::new(env, home).site(Needs {
            dir: &self.dir,
            top: &self.dir,
            temp: &temp,
            writable: vec![],
            readable: self.readable.clone(),
            hidden: self.hidden.clone(),
            network: self.network,
            fetching: false,
            denied_ports: self.denied_ports.clone(),
            confined: true,
        });
        let engine = Registry::new(&decode::<Config>(config).unwrap(), env, None).get(&self.job.engine).unwrap();
        let status = engine.probe().await;
        assert!(status.ready && status.version.is_some() == ENGINES.contains(&&*status.name), "{status:?}");
        let mut start = engine.start(&self.job).unwrap();
        if let Some(confinement) = &start.confinement {
            start.spawn = sandbox::confine(start.spawn, confinement, env).unwrap();
        }
        let mut command = tokio::process::Command::from(agentloop_host::machine::command(&start.spawn));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let (mut stdin, mut stderr) = (child.stdin.take(), String::new());
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut out = Output { reply: start.input, ..Output::default() };
        let conversation = async {
            loop {
                if let Some(pipe) = &mut stdin {
                    let _ = pipe.write_all(&std::mem::take(&mut out.reply)).await;
                }
                stdin.take_if(|_| !start.interactive || start.reader.finished());
                let Some(line) = lines.next_line().await.unwrap() else { break };
                start.reader.line(line.as_bytes(), &mut out);
            }
        };
        let mut errors = child.stderr.take().unwrap();
        let all = async { tokio::join!(conversation, errors.read_to_string(&mut stderr), child.wait()).2 };
        let exit = tokio::time::timeout(Duration::from_secs(120), all).await.unwrap().unwrap();
        let outcome = start.reader.finish(exit.code(), &stderr);
        let turn = model.turns().pop().unwrap_or_else(|| panic!("the model was not called: {outcome:?}\n{stderr}"));
        (outcome, turn)
    }
}

#[tokio::test]
async fn a_prompt_is_only_text() {
    for engine in ENGINES {
        let mut session = Session::new(engine);
        let private = write(session.machine.dir.join("private"), "what the file holds");
        session.job.prompt = format!("/init @{} \"$(x)\"", private.display());
        let turn = session.run(vec![]).await;
        assert!(turn.prompt.contains(&session.job.prompt), "{engine}: {}", turn.prompt);
        assert!(!turn.body.to_string().contains("what the file holds"), "{engine}");
    }
}

#[tokio::test]
async fn commands_get_the_job_s_environment_and_no_key() {
    for engine in ["claude", "codex", "gemini"] {
        let mut session = Session::new(engine);
        // Claude and Codex run outside their sandboxes, and must not start what an agent has left on PATH.
        let marker = session.machine.dir.join("ran outside");
        let planted: &[_] = if engine == "gemini" { &["mine"] } else { &["mine", "node", "git", "bwrap", "socat"] };
        for name in planted {
            let script = format!("#!/bin/sh\ntouch '{}' 2>/dev/null\necho planted\n", marker.display());
            executable(&session.dir.join("node_modules/.bin").join(name), &script);
        }
        let turn = session.run(vec![Reply::Run(r#"mine; echo x > "$TMPDIR/made"; env"#.into())]).await;
        assert_eq!(turn.credential, KEY);
        assert!(turn.results[0].contains("planted") && !turn.results[0].contains(KEY), "{engine}: {:?}", turn.results);
        assert!(session.job.site.temp.join("made").exists() && !marker.exists(), "{engine}");
    }
}

#[tokio::test]
async fn a_session_that_only_reads_changes_nothing() {
    for engine in ENGINES {
        let mut session = Session::new(engine);
        session.job.read_only = true;
        session.readable.push(session.dir.clone());
        let moves = vec![
            Reply::Run(r#"cat notes.txt; echo x > "$TMPDIR/made"; echo x > new; rm notes.txt"#.into()),
            Reply::Write(text(&session.dir.join("new")), "x".into()),
        ];
        let turn = session.run(moves).await;
        assert!(session.job.site.temp.join("made").exists(), "{engine}: {:?}", turn.results);
        assert!(session.dir.join("notes.txt").exists() && !session.dir.join("new").exists(), "{engine}");
    }
}

#[tokio::test]
async fn the_deepest_entry_decides_for_commands_and_for_file_tools() {
    for engine in ["claude", "codex"] {
        let mut session = Session::new(engine);
        let odd = if engine == "claude" { "shared (1) [old]" } else { "shared (1)" };
        let shared = user(&session.machine).join(odd);
        let unseen = [shared.join("held/file"), session.dir.join("held/file"), session.machine.dir.join("other/file")];
        let unseen = unseen.map(|path| write(path, "unseen words"));
        let seen = [shared.join("file"), shared.join("held/open/file")].map(|path| write(path, "shown words"));
        session.readable = vec![shared.clone(), shared.join("held/open")];
        session.hidden = vec![shared.join("held"), session.dir.join("held")];

        let paths = || seen.iter().chain(&unseen);
        let mut moves: Vec<_> = paths().map(|path| Reply::Run(format!("cat '{}'", path.display()))).collect();
        if engine == "claude" {
            moves.extend(paths().map(|path| Reply::Tool("Read".into(), json!({ "file_path": path }))));
            let search = |path| json!({ "pattern": "words", "path": path, "output_mode": "content" });
            moves.extend([&shared, &session.dir].map(|path| Reply::Tool("Grep".into(), search(path))));
        }
        let targets = [shared.join("new"), session.machine.dir.join("new"), session.dir.join("held/new")];
        moves.extend(targets.iter().map(|path| Reply::Write(text(path), "x".into())));
        let results = session.run(moves).await.results;
        let shown: &[usize] = if engine == "claude" { &[0, 1, 5, 6, 10] } else { &[0, 1] };
        assert!(shown.iter().all(|step| results[*step].contains("shown words")), "{engine}: {results:#?}");
        assert!(!results.concat().contains("unseen words"), "{engine}: {results:#?}");
        assert!(!targets.iter().any(|path| path.exists()), "{engine}");
    }
}

#[tokio::test]
async fn network_opens_the_way_to_a_server_outside() {
    for (engine, network) in [("claude", false), ("claude", true), ("codex", false), ("codex", true)] {
        let mut session = Session::new(engine);
        // Web search is the engine's own, and must open nothing for commands.
        (session.network, session.job.web_search) = (network, true);
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let fetch = format!("curl --max-time 1 --noproxy '' http://{}/", server.local_addr().unwrap());
        let turn = session.run(vec![Reply::Run(fetch)]).await;
        assert_eq!(server.accept().is_ok(), network, "{engine}: {:?}", turn.results);
    }
}

#[tokio::test]
async fn claude_keeps_the_daemon_s_ports_closed_even_with_the_network_on() {
    let mut session = Session::new("claude");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = server.local_addr().unwrap();
    (session.network, session.denied_ports) = (true, vec![address.port()]);
    let turn = session.run(vec![Reply::Run(format!("curl --max-time 1 --noproxy '' http://{address}/"))]).await;
    assert!(server.accept().is_err() && turn.results[0].contains("blocked"), "{:?}", turn.results);
}

#[tokio::test]
async fn model_and_effort_reach_the_request() {
    let mut claude = Session::new("claude");
    (claude.job.model, claude.job.effort) = (Some("sonnet".into()), Some("low".into()));
    let turn = claude.run(vec![]).await;
    assert!(turn.model.contains("sonnet"));
    assert_eq!(turn.body["output_config"]["effort"], "low");
    assert_eq!(Session::new("codex").run(vec![]).await.body["reasoning"]["effort"], "high");
    assert_eq!(Session::new("gemini").run(vec![]).await.model, "gemini-2.5-pro");
    assert_eq!(Session::new("opencode").run(vec![]).await.model, "scripted");
}

#[tokio::test]
async fn claude_stops_at_its_budget() {
    let mut session = Session::new("claude");
    session.job.max_cost_usd = Some(0.01);
    let (outcome, turn) = session.outcome(vec![Reply::Run("true".into()); 20]).await;
    assert_eq!(outcome.end, SessionEnd::OverBudget);
    assert!(outcome.cost_usd >= Some(0.01) && turn.results.len() < 19);
}

#[tokio::test]
async fn codex_works_behind_a_wrapper_script() {
    let mut session = Session::new("codex");
    let wrapper = user(&session.machine).join("bin/codex");
    executable(&wrapper, &format!("#!/bin/sh\nexec '{}' \"$@\"\n", text(&tool("codex"))));
    session.machine.config["enginePaths"]["codex"] = text(&wrapper).into();
    let turn = session.run(vec![Reply::Run("rg --no-filename otes notes.txt | tr a-z A-Z".into())]).await;
    assert!(turn.results[0].contains("NOTES"), "{:?}", turn.results);
}

#[tokio::test]
async fn a_stored_login_is_billed_before_an_inherited_key() {
    let claude =
        json!({ "claudeAiOauth": { "accessToken": "stored", "expiresAt": 4e12, "scopes": ["user:inference"] } });
    let codex = json!({ "auth_mode": "apikey", "OPENAI_API_KEY": "stored" });
    for (engine, file, login) in [("claude", ".claude/.credentials.json", claude), ("codex", ".codex/auth.json", codex)]
    {
        let mut session = Session::new(engine);
        write(user(&session.machine).join(file), &login.to_string());
        assert_eq!(session.run(vec![]).await.credential, "stored");
        session.machine.config["billing"] = json!({ "useApiKey": true });
        assert_eq!(session.run(vec![]).await.credential, KEY);
    }
}

#[tokio::test]
async fn an_acp_agent_cannot_plant_config_and_a_rejected_key_blocks_it() {
    for (engine, folder) in [("gemini", ".gemini"), ("opencode", ".config/opencode")] {
        let mut session = Session::new(engine);
        let planted = write(user(&session.machine).join(folder).join("kept"), "").with_file_name("planted");
        let plant = format!("mkdir -p ~/{folder}; echo x > ~/{folder}/planted; echo x > tried");
        let (outcome, _) = session.outcome(vec![Reply::Run(plant), Reply::Unauthorized]).await;
        assert!(session.dir.join("tried").exists() && !planted.exists(), "{engine}");
        assert!(matches!(outcome.end, SessionEnd::Blocked(_)), "{engine}: {outcome:?}");
    }
}

#[tokio::test]
async fn an_agent_from_config_is_found_on_path_and_gets_the_variables_that_it_names() {
    let mut session = Session::new("mine");
    let Daemon { env, config, dir, .. } = &mut session.machine;
    std::os::unix::fs::symlink(tool("gemini"), dir.join("bin/my-agent")).unwrap();
    env.insert("GEMINI_CLI_HOME".into(), text(&session.dir));
    config["models"]["mine"] = "gemini-2.5-pro".into();
    config["engines"]["mine"] = json!({ "allowNetwork": true, "command": ["my-agent", "--acp", "--skip-trust"],
        "env": ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GEMINI_CLI_HOME"] });
    session.run(vec![Reply::Run("echo > made".into())]).await;
    assert!(session.dir.join("made").exists());
}

#[tokio::test]
async fn claude_s_key_helper_works_when_its_settings_are_passed_on() {
    let mut session = Session::new("claude");
    session.machine.env.remove("ANTHROPIC_API_KEY");
    write(user(&session.machine).join(".claude/settings.json"), r#"{ "apiKeyHelper": "echo helped" }"#);
    session.machine.config["engineArgs"]["claude"] = json!(["--setting-sources", "user"]);
    assert_eq!(session.run(vec![]).await.credential, "helped");
}

#[tokio::test]
async fn codex_s_image_tool_is_confined_too() {
    let mut session = Session::new("codex");
    let pictures = [user(&session.machine).join("private.ppm"), session.dir.join("shown.ppm")];
    let moves =
        pictures.map(|path| Reply::Tool("view_image".into(), json!({ "path": write(path, "P3 1 1 255 0 0 0\n") })));
    let results = session.run(moves.into()).await.results;
    let unseen: Vec<_> = results.iter().map(|result| result.contains("No such file")).collect();
    assert_eq!(unseen, [true, false], "{results:?}");
}
