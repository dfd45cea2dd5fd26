//! The example projects, built into the program so that the demo needs no checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

use agentloop_protocol::{Doing, Env, Error, Result};

use crate::home::this_program;

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../../../examples/", $path)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "starter/AGENTS.md",
    "starter/GUIDELINES.md",
    "starter/PLAN.md",
    "starter/README.md",
    "starter/slug.sh",
    "starter/test.sh",
    "goal/holdout/duration.sh",
    "goal/holdout/ordinal.sh",
    "goal/holdout/thousands.sh",
    "goal/project/AGENTS.md",
    "goal/project/GOAL.md",
    "goal/project/percent.sh",
    "goal/project/test.sh",
    "goal/project/tests/percent.txt",
    "shrink/AGENTS.md",
    "shrink/index.html",
    "shrink/site.css",
    "shrink/test.sh",
    "shrink/weigh.sh",
];

/// Writes the files of `example` into `folder`.
fn unpack(example: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let files = FILES.iter().filter_map(|(path, text)| Some((Path::new(path).strip_prefix(example).ok()?, text)));
    let write = |(path, text): (&Path, &&str)| {
        let file = folder.join(path);
        std::fs::create_dir_all(file.parent().unwrap_or(folder))?;
        std::fs::write(&file, text).map(|()| file)
    };
    files.map(write).collect::<std::io::Result<_>>().doing("write the demo's files")
}

pub fn holdout(example: &str, folder: &Path) -> Result<()> {
    // Scenarios must be executable, and this program is, in whatever way the platform has of saying so.
    let mode = this_program()?.metadata().doing("read this program's permissions")?.permissions();
    let files = unpack(example, folder)?;
    files.iter().try_for_each(|file| std::fs::set_permissions(file, mode.clone())).doing("write the demo's files")
}

/// Makes `folder` a repository with `example` as its one commit, whatever the user's git config says.
pub fn repository(example: &str, folder: &Path, env: &Env) -> Result<()> {
    unpack(example, folder)?;
    for args in [
        &["init"][..],
        &["symbolic-ref", "HEAD", "refs/heads/main"],
        &["config", "core.autocrlf", "false"],
        &["config", "user.name", "Demo"],
        &["config", "user.email", "demo@example.com"],
        &["add", "--force", "."],
        &["commit", "--message", "Start"],
    ] {
        let mut git = Command::new("git");
        git.args(args).current_dir(folder).env_clear().envs(env.iter().filter(|(name, _)| !name.starts_with("GIT_")));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", folder.join("no-config"));
        let output = git.output().doing("run git")?;
        if !output.status.success() {
            return Err(Error::internal("make the demo's repository", String::from_utf8_lossy(&output.stderr)));
        }
    }
    Ok(())
}
