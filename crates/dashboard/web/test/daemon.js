// The real binary in a throwaway home, with claude.sh as its only engine.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const BINARY = resolve(process.env.AGENTLOOP_BIN ?? join(import.meta.dirname, "../../../../target/debug/agentloop"));
const ROUTES = { task: "dispatch", plan: "loop", metric: "metric", goal: "goal" };
export const PATIENCE_MS = 30_000;

/** The first truthy answer of `probe`. */
export async function until(what, probe, patience = PATIENCE_MS) {
  for (const deadline = Date.now() + patience; Date.now() < deadline; await sleep(25)) {
    const answer = await probe();
    if (answer) return answer;
  }
  assert.fail(`Timed out waiting for ${what}.`);
}

export class Daemon {
  dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "agentloop-web-")));
  home = join(this.dir, "home");
  env = { PATH: join(this.dir, "bin") + delimiter + process.env.PATH, HOME: this.dir, AGENTLOOP_HOME: this.home };

  constructor(config = {}) {
    assert.ok(fs.existsSync(BINARY), `${BINARY} is missing: run \`cargo build\`, or set AGENTLOOP_BIN.`);
    const absent = ["codex", "gemini", "opencode"].map((name) => [name, join(this.dir, "absent", name)]);
    const claude = this.write("bin/claude", fs.readFileSync(join(import.meta.dirname, "claude.sh")));
    this.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    fs.mkdirSync(join(this.dir, "projects"));
    this.config = {
      dashboardPort: 0,
      sandbox: "off",
      enginePaths: { claude, ...Object.fromEntries(absent) },
      projectRoots: [join(this.dir, "projects")],
      ...config,
      mcpBridge: { port: 0, ...config.mcpBridge },
    };
  }

  /** A second start takes the same port, so that an open page finds it again. */
  async start() {
    this.write("home/config.json", JSON.stringify(this.config));
    const log = fs.openSync(join(this.dir, "daemon.log"), "a");
    this.process = spawn(BINARY, ["serve"], { env: this.env, stdio: ["ignore", log, log] });
    const file = join(this.home, "state/daemon.json");
    const ports = await until("the daemon", () => {
      assert.equal(this.process.exitCode, null, this.read("daemon.log"));
      const ports = fs.existsSync(file) && JSON.parse(fs.readFileSync(file));
      return ports?.pid === this.process.pid && ports;
    });
    this.config.dashboardPort = ports.dashboardPort;
    this.url = `http://127.0.0.1:${ports.dashboardPort}`;
    this.bridge = `http://127.0.0.1:${ports.mcpPort}`;
    this.token = this.read("home/state/dashboard-token").trim();
    this.key = this.read("home/state/mcp-token").trim();
    return this;
  }

  async stop(signal = "SIGTERM") {
    if (this.process.kill(signal)) await once(this.process, "exit");
  }

  async close() {
    await this.stop();
    fs.rmSync(this.dir, { recursive: true, maxRetries: 5 });
  }

  read = (path) => fs.readFileSync(join(this.dir, path), "utf8");

  write(path, content) {
    fs.mkdirSync(dirname(join(this.dir, path)), { recursive: true });
    fs.writeFileSync(join(this.dir, path), content, { mode: 0o755 });
    return join(this.dir, path);
  }

  cli = (...args) => execFileSync(BINARY, args, { env: this.env, cwd: this.dir, encoding: "utf8" });

  git = (project, ...args) =>
    execFileSync("git", args, { env: this.env, cwd: join(this.dir, "projects", project), encoding: "utf8" });

  /** A repository with one commit. `agent` is the shell script of its sessions: see claude.sh. */
  project(name, agent, files = {}) {
    for (const [path, text] of Object.entries({ ".agent.sh": agent, ...files }))
      this.write(`projects/${name}/${path}`, text);
    this.git(name, "init", "-qb", "main");
    this.git(name, "add", ".");
    this.git(name, "commit", "-qm", "Start");
    return name;
  }

  release = (name) => this.write(`bin/released-${name}`, "");

  /** A function that makes the session which runs `relay NAME` say each of its arguments. */
  feed(name) {
    const path = join(this.dir, "bin", `feed-${name}`);
    execFileSync("mkfifo", [path]);
    const pipe = fs.createWriteStream(path);
    const line = (text) => `${JSON.stringify({ type: "assistant", message: { content: [{ type: "text", text }] } })}\n`;
    return { say: (texts) => new Promise((done) => pipe.write(texts.map(line).join(""), done)), end: () => pipe.end() };
  }

  fetch(path, options) {
    return fetch(`${this.url}/api/${path}`, { headers: { authorization: `Bearer ${this.token}` }, ...options });
  }

  async api(path, body) {
    const response = await this.fetch(path, body && { method: "POST", body: JSON.stringify(body) });
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }

  async mcp(method, params) {
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const answer = await (await fetch(`${this.bridge}/mcp/${this.key}`, { method: "POST", headers, body })).json();
    assert.ok(answer.result, JSON.stringify(answer));
    return answer.result;
  }

  /** Launches a run, and gives it once `ready` holds of it: by default, when it has ended. */
  async run(kind, request, ready = (run) => run.endedAt) {
    return this.reach((await this.api(ROUTES[kind], request)).id, ready);
  }

  async reach(id, ready = (run) => run.endedAt) {
    let run;
    const probe = async () => {
      run = await this.api(`run?id=${id}`);
      return ready(run) && run;
    };
    return until(`${ready}`, probe).catch((error) => assert.fail(`${error.message} ${JSON.stringify(run)}`));
  }
}
