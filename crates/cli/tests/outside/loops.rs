//! The main job: a real client launches a loop, and real engines take it through a FAIL and then a PASS.

use std::fs;
use std::process::Stdio;

use agentloop_protocol::{Confined, ItemStatus, Outcome, RunView, Status};
use agentloop_testkit::model::{Api, Model, Reply, Turn};
use agentloop_testkit::{Daemon, PATIENCE, Repo, eventually};
use serde_json::{Value, json};

use crate::machine::{DONE, follow, is_critic, machine, model, nothing_is_left, text, tool, user, write};

const LAUNCH: &str = "Go and run the plan.";
const FIX: &str = "add() must also work for negative numbers";
const RULE: &str = "Our house rule is to keep functions short.";
const TESTS: &str = "python3 -m unittest 2>&1";
const TEST: &str = r#"
import http.server, threading, unittest, urllib.request
from calc import add

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(add(2, 3)).encode())

class Served(unittest.TestCase):
    def test_sum(self):
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.handle_request, daemon=True).start()
        self.assertEqual(urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}").read(), b"5")
"#;
const HASTY: &str = "def add(a, b):\n    return abs(a) + abs(b)\n";
const RIGHT: &str = "def add(a, b):\n    return a + b\n";

/// The worker and the critic act on what their tools really answer.
fn play(turn: &Turn) -> Reply {
    let green = turn.results.last().is_some_and(|output| output.contains("Ran 1 test") && output.contains("\nOK"));
    if is_critic(turn) {
        let verdict = match turn.results.last() {
            Some(output) if !green => format!("VERDICT: FAIL - the tests did not pass: {output}"),
            Some(output) if output.contains("sum=-1") => "VERDICT: PASS".into(),
            _ => format!("VERDICT: FAIL - {FIX}"),
        };
        let judge = format!(r#"{TESTS}; python3 -c "import calc; print('sum=%d' % calc.add(2, -3))"; touch critic"#);
        return follow(turn, &[Reply::Run(judge)], &verdict);
    }
    let code = if turn.prompt.contains(FIX) { RIGHT } else { HASTY };
    let folder = turn.results.first().and_then(|output| output.split('|').nth(1)).unwrap_or_default();
    let moves = [
        Reply::Run(r#"rm calc.py; printf '|%s|' "$PWD""#.into()),
        Reply::Write(format!("{folder}/calc.py"), code.into()),
        Reply::Run(TESTS.into()),
    ];
    let failed = format!("LOOP_RESULT {}", json!({ "status": "failed", "summary": turn.results }));
    follow(turn, &moves, if green { DONE } else { &failed })
}

fn project(daemon: &Daemon, instructions: &str) -> Repo {
    daemon.project(
        "calc é",
        &[("test_calc.py", TEST), (instructions, RULE), ("PLAN.md", "- [ ] Write add() in calc.py\n")],
    )
}

fn arguments(critic: &str) -> Value {
    json!({ "project": "calc é", "criticEngine": critic, "verify": TESTS })
}

async fn assert_passed(daemon: &Daemon, repo: &Repo, model: &Model, run: &RunView) {
    let detail = daemon.detail(&run.id).await;
    assert_eq!((run.status, run.items[0].status), (Status::Passed, ItemStatus::Done), "{detail:?}");
    let cycles: Vec<_> = detail.timeline.iter().map(|cycle| (cycle.outcome, cycle.verdict.as_deref())).collect();
    assert_eq!(cycles, [(Outcome::Rejected, Some("FAIL")), (Outcome::Accepted, Some("PASS"))], "{detail:?}");
    assert!(run.tokens >= Some(4000));

    let branch = run.branch.as_deref().unwrap();
    assert_eq!(repo.subjects(branch).len(), 1);
    assert_eq!(repo.git(&["diff", "--name-only", "main", branch]), "PLAN.md\ncalc.py");
    assert_eq!(repo.show(branch, "calc.py").unwrap(), RIGHT.trim());
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    for turn in model.turns().iter().filter(|turn| !turn.prompt.contains(LAUNCH)) {
        assert_eq!(turn.body.to_string().matches(RULE).count(), 1, "{:?} must see the instructions once", turn.api);
    }
    nothing_is_left(daemon).await;
}

/// Runs a CLI as the user would, in a folder of their own.
async fn as_user(daemon: &Daemon, name: &str, args: &[&str]) {
    let mut command = tokio::process::Command::new(tool(name));
    command.args(args).env_clear().envs(&daemon.env).current_dir(daemon.dir.join("desk"));
    let output = tokio::time::timeout(PATIENCE, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.unwrap().unwrap();
    assert!(output.status.success(), "{name} {args:?}: {output:?}");
}

/// `client` launches the loop and is its worker. The other vendor is its critic.
async fn launched_by(client: &str, critic: &'static str, instructions: &str) {
    let mut daemon = machine();
    let repo = project(&daemon, instructions);
    let model = model(&mut daemon, client, move |turn| {
        if !turn.prompt.contains(LAUNCH) {
            return play(turn);
        }
        let call = |tool: &str, arguments| Reply::Mcp("agentloop".into(), tool.into(), arguments);
        follow(turn, &[call("agentloop_status", json!({})), call("start_loop", arguments(critic))], "It is running.")
    });
    daemon.start().await;

    // The user's own hook and MCP server note where they are started.
    let desk = write(daemon.dir.join("desk/notes"), "").with_file_name("");
    let (home, log) = (user(&daemon), daemon.dir.join("log/customisations"));
    let note = |what: &str| format!("echo {what} \"$PWD\" >> '{}'", log.display());
    let hooks = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": note("hook") }] }] } });
    write(home.join(".claude/settings.json"), &hooks.to_string());
    write(home.join(".codex/config.toml"), &format!("notify = {}\n", json!(["sh", "-c", note("hook")])));
    as_user(&daemon, "claude", &["mcp", "add", "--scope", "user", "mine", "--", "sh", "-c", &note("server")]).await;
    as_user(&daemon, "codex", &["mcp", "add", "mine", "--", "sh", "-c", &note("server")]).await;

    let (url, token) = (&daemon.mcp.url, &daemon.mcp.token);
    if client == "claude" {
        let header = format!("Authorization: Bearer {token}");
        as_user(&daemon, client, &["mcp", "add", "--transport", "http", "agentloop", url, "--header", &header]).await;
        let allowed = ["--permission-mode", "dontAsk", "--allowedTools", "mcp__agentloop"];
        as_user(&daemon, client, &[&["-p", LAUNCH], &allowed[..]].concat()).await;
    } else {
        as_user(&daemon, client, &["mcp", "add", "agentloop", "--url", &format!("{url}?key={token}")]).await;
        let overrides = [
            daemon.config["engineArgs"]["codex"][1].as_str().unwrap(),
            "analytics.enabled=false",
            "features.plugins=false",
            "mcp_servers.agentloop.required=true",
            // There is nobody to approve the launch.
            r#"mcp_servers.agentloop.default_tools_approval_mode="approve""#,
        ];
        let overrides = overrides.into_iter().flat_map(|text| ["-c", text]);
        let args: Vec<_> = ["exec", "--skip-git-repo-check", LAUNCH].into_iter().chain(overrides).collect();
        as_user(&daemon, client, &args).await;
    }

    let answers = model.turns().into_iter().rfind(|turn| turn.prompt.contains(LAUNCH)).unwrap().results;
    assert!(answers[0].contains("calc"), "the status names the project: {answers:?}");
    let runs = daemon.api("runs", None).await.unwrap();
    let id = runs["rows"][0]["id"].as_str().unwrap_or_else(|| panic!("no run was launched: {answers:?}"));
    assert!(answers[1].contains(id), "{answers:?}");
    let run = daemon.ended(id).await;
    assert_passed(&daemon, &repo, &model, &run).await;
    assert_eq!(run.confinement, Confined::Full);

    let critic_api = if critic == "claude" { Api::Anthropic } else { Api::Responses };
    assert!(model.turns().iter().all(|turn| is_critic(turn) == (turn.api == critic_api)));
    let both = |notes: &String| notes.contains("hook") && notes.contains("server");
    let notes =
        eventually("the client's own hook and server", async || fs::read_to_string(&log).ok().filter(both)).await;
    assert!(notes.lines().all(|line| line.ends_with(text(&desk).trim_end_matches('/'))), "{notes}");
}

#[tokio::test]
async fn claude_launches_and_works_and_codex_judges() {
    launched_by("claude", "codex", "AGENTS.md").await;
}

#[tokio::test]
async fn codex_launches_and_works_and_claude_judges() {
    launched_by("codex", "claude", "CLAUDE.md").await;
}

async fn acp_loop(engine: &str) {
    let mut daemon = machine();
    let repo = project(&daemon, "AGENTS.md");
    let model = model(&mut daemon, engine, play);
    daemon.start().await;
    let run = daemon.run("start_loop", arguments(engine)).await;
    assert_passed(&daemon, &repo, &model, &run).await;
    assert_eq!(run.confinement, Confined::Network);
}

#[tokio::test]
async fn gemini_works_and_judges() {
    acp_loop("gemini").await;
}

#[tokio::test]
async fn opencode_works_and_judges() {
    acp_loop("opencode").await;
}
