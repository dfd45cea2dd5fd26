//! A project on a bench, and the daemon's part in fetching for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use agentloop_host::reach::{Needs, Reach};
use agentloop_host::{machine, setup};
use agentloop_protocol::{CheckCommand, CheckJob};

use crate::bench::{self, Bench, text, write};

/// What a planted program leaves in its job's temp folder.
pub const MARKER: &str = "planted-ran";

pub fn node_tools() -> PathBuf {
    std::env::var_os("AGENTLOOP_TEST_TOOLS").expect("AGENTLOOP_TEST_TOOLS").into()
}

pub struct Project {
    pub bench: Bench,
    /// The bench's folder is the repository, and this is the project in it.
    pub dir: PathBuf,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let mut bench = Bench::new();
        bench.env = std::env::vars().collect();
        // These are cargo's own, for running this test.
        bench.env.retain(|name, _| name != "LD_LIBRARY_PATH" && name != "RUSTUP_TOOLCHAIN");
        files.iter().for_each(|(name, content)| _ = write(&bench.dir, name, content));
        Self { dir: bench.dir.clone(), bench }
    }

    pub fn in_folder(self, folder: &str) -> Self {
        Self { dir: self.dir.join(folder), ..self }
    }

    pub fn with_node_tools(self) -> Self {
        self.with_tools(&node_tools())
    }

    /// In an environment of its own, as pipx would install it.
    pub fn with_python_tool(self, tool: &str) -> Self {
        let venv = self.bench.root.join("tool");
        self.prepare(&format!("python3 -m venv '{0}'; '{0}/bin/pip' install --quiet '{tool}'", text(&venv)));
        self.with_tools(&venv.join("bin"))
    }

    pub fn with_tools(mut self, folder: &Path) -> Self {
        self.bench.env.insert("PATH".into(), format!("{}:{}", self.bench.env["PATH"], text(folder)));
        self
    }

    /// As the project's developer would, outside the sandbox.
    pub fn prepare(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).env_clear().envs(&self.bench.env).current_dir(&self.bench.dir);
        let output = command.output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "`{script}`: {stdout}{stderr}");
        stdout.into()
    }

    fn settings(&self) -> PathBuf {
        self.bench.root.join("settings")
    }

    pub fn keep_settings(&self) {
        setup::keep_settings(&self.bench.dir, &self.settings()).unwrap();
    }

    /// Planted programs lie here, where every step could run them: only not being told to protects it.
    fn needs(&self) -> Needs<'_> {
        let (writable, readable) = (vec![self.bench.dir.clone()], vec![self.bench.root.join("open")]);
        Needs { dir: &self.dir, writable, readable, ..self.bench.needs() }
    }

    /// Whether a planted program ran in the last job. The next has another temp folder.
    fn planted_ran(&self) -> bool {
        let ran = self.bench.temp.join(MARKER).exists();
        machine::remove_tree(&self.bench.temp).unwrap();
        fs::create_dir(&self.bench.temp).unwrap();
        ran
    }

    /// The output of a check that must pass.
    pub async fn offline(&self, command: &str) -> String {
        self.bench.pass(self.needs(), command).await.trim().into()
    }

    fn setup(&self) -> String {
        setup::infer(&self.bench.dir, &self.dir).unwrap()
    }

    async fn set_up(&self) -> bool {
        self.bench.run(Needs { fetching: true, ..self.needs() }, &self.setup()).await.result.passed
    }

    /// Gives the output of a failure. No step may both run a planted program and have the network or the cache.
    pub async fn refetch(&self, changed: &[&str]) -> Result<(), String> {
        let Bench { dir, root, env, agentloop_home, .. } = &self.bench;
        let scratch = tempfile::tempdir_in(root).unwrap();
        let changed: Vec<_> = changed.iter().map(|path| path.to_string()).collect();
        let mut fetch = setup::Refetch::new(dir, dir, &self.dir, &changed, &self.settings(), scratch.path());
        self.planted_ran();
        while let Some(step) = fetch.next_step().map_err(|refusal| refusal.output.unwrap())? {
            let site = Reach::new(env, agentloop_home).refetch_site(self.needs(), &step);
            let confinement = site.confinement.as_ref().unwrap();
            let cache = agentloop_home.join("work/cache");
            let is_trusted = confinement.network || confinement.writable.iter().any(|path| path.starts_with(&cache));
            let job = CheckJob { site, command: CheckCommand::Shell(step.command.clone()), timeout_ms: 600_000 };
            let result = step.explain(bench::run(&job).await.result);
            assert!(!(self.planted_ran() && is_trusted), "`{}` ran a planted program", step.command);
            if !result.passed {
                return Err(format!("`{}`: {}", step.command, result.output.unwrap()));
            }
        }
        Ok(())
    }

    /// `lock` makes the lock file. `added` is a changed manifest, and a test that needs what it adds.
    pub async fn gains_a_dependency(&self, lock: &str, added: [(&str, &str); 2]) {
        let Bench { dir, .. } = &self.bench;
        self.prepare(&format!("git init -q; {lock}"));
        write(dir, ".git/info/exclude", &setup::ARTEFACTS.join("\n"));
        self.prepare("git clean -qfdX; git add -A");
        let verify = setup::suggest_verify(dir, &self.dir).unwrap();
        let passes = async || self.bench.run(self.needs(), &verify).await.result.passed;

        assert!(!passes().await, "it passes without its dependency");
        self.bench.pass(Needs { fetching: true, ..self.needs() }, &self.setup()).await;
        assert_eq!(self.prepare("git diff --name-only -- ':!Cargo.lock'; git ls-files -o --exclude-standard"), "");
        self.keep_settings();
        // The daemon puts tracked files back after setup.
        self.prepare("git checkout -q .");
        self.planted_ran();
        self.bench.pass(self.needs(), &verify).await;

        added.iter().for_each(|(name, content)| _ = write(&self.dir, name, content));
        assert!(!passes().await, "it passes without the added dependency");
        self.refetch(&added.map(|(name, _)| name)).await.unwrap_or_else(|output| panic!("{output}"));
        self.bench.pass(self.needs(), &verify).await;
        assert!(self.set_up().await, "the next run cannot start from what the fetch left");
    }

    /// The same, and then the fetch meets what `plant` leaves.
    pub async fn works(&self, lock: &str, added: [(&str, &str); 2], plant: fn(&Self)) {
        self.gains_a_dependency(lock, added).await;
        plant(self);
        // The offline step may fail for what was planted.
        let _ = self.refetch(&added.map(|(name, _)| name)).await;
        self.set_up().await;
        assert!(self.planted_ran(), "a plain fetch runs nothing that was planted, so this proves nothing");
    }
}
