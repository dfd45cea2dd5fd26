//! Finding programs and writing command lines.

use std::path::{Path, PathBuf};
use std::process::Command;

use agentloop_protocol::{Env, Spawn};

/// No AutoRun commands, and the rest of the line taken as it stands between its outer quotes.
const CMD_FLAGS: [&str; 3] = ["/d", "/s", "/c"];

/// A variable that is set and not empty. Windows ignores the case of names, and spells `PATH` as `Path`.
pub(crate) fn var<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    let other_case = || env.iter().find(|(key, _)| cfg!(windows) && key.eq_ignore_ascii_case(name));
    env.get(name).or_else(|| other_case().map(|(_, value)| value)).map(String::as_str).filter(|text| !text.is_empty())
}

/// The absolute entries of a list such as `PATH`. A relative one would be looked up in an agent's workspace.
pub(crate) fn path_entries(list: Option<&str>) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(list.unwrap_or_default()).filter(|entry| entry.is_absolute())
}

/// A program on the `PATH` of `env`.
pub(crate) fn find(name: &str, env: &Env) -> Option<PathBuf> {
    which::which_in(name, std::env::join_paths(path_entries(var(env, "PATH"))).ok(), "/").ok()
}

/// The program and arguments that run `command` in the platform's shell: `/bin/sh`, or `cmd.exe`.
///
/// Start them through the keeper or [`command`], which know how `cmd.exe` wants its quotes.
pub fn shell(command: &str, env: &Env) -> (PathBuf, Vec<String>) {
    let (program, flags): (_, &[_]) =
        if cfg!(windows) { (var(env, "ComSpec").unwrap_or("cmd.exe"), &CMD_FLAGS) } else { ("/bin/sh", &["-c"]) };
    (program.into(), flags.iter().chain([&command]).map(|word| word.to_string()).collect())
}

/// `word` as one word for the platform's shell, or none if that shell has no safe way to say it.
pub(crate) fn quote(word: &str) -> Option<String> {
    if word.contains(char::is_control) || (cfg!(windows) && word.contains(['"', '%', '!', '\\'])) {
        None
    } else if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) {
        Some(word.into())
    } else if cfg!(windows) {
        Some(format!("\"{word}\""))
    } else {
        Some(format!("'{}'", word.replace('\'', r"'\''")))
    }
}

/// The command that starts `spawn`, with its environment and nothing else.
pub fn command(spawn: &Spawn) -> Command {
    let mut command = if cfg!(windows) { windows_program(spawn) } else { Command::new(&spawn.program) };
    match spawn.args.split_last() {
        #[cfg(windows)]
        Some((line, flags)) if flags == CMD_FLAGS => {
            std::os::windows::process::CommandExt::raw_arg(command.args(flags), format!("\"{line}\""))
        }
        _ => command.args(&spawn.args),
    };
    command.env_clear().envs(&spawn.env).current_dir(&spawn.dir);
    command
}

/// `cmd.exe` can pass on neither newlines nor more than 8,191 characters, so npm's shims are stepped over.
fn windows_program(spawn: &Spawn) -> Command {
    // The standard library finds only `.exe` by name, and reads a relative path from the caller's folder.
    let found = which::which_in(&spawn.program, var(&spawn.env, "PATH"), &spawn.dir);
    let program = found.unwrap_or_else(|_| spawn.program.clone());
    let shim = has_extension(&program, "cmd").then(|| super::read_small(&program)).flatten();
    let Some((target, needs_node)) = shim.as_deref().and_then(shim_target) else { return Command::new(program) };
    if !needs_node {
        return Command::new(program.with_file_name(target));
    }
    let node = Some(program.with_file_name("node.exe")).filter(|beside| beside.is_file());
    let mut command = Command::new(node.or_else(|| find("node", &spawn.env)).unwrap_or_else(|| "node".into()));
    command.arg(program.with_file_name(target));
    command
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// What an npm shim starts, relative to its folder, and whether that is a script for Node.
fn shim_target(shim: &str) -> Option<(&str, bool)> {
    let (before, target) = shim.trim_end().strip_suffix("%*")?.trim_end().rsplit_once(r#""%dp0%\"#)?;
    let target = target.strip_suffix('"').filter(|target| !target.contains(['"', '%']))?;
    if before.trim_end().ends_with(r#""%_prog%""#) && shim.contains(r#""_prog=node""#) {
        Some((target, true))
    } else {
        (before.ends_with('\n') && has_extension(Path::new(target), "exe")).then_some((target, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_npm_shims_are_stepped_over() {
        let start = "CALL :find_dp0\r\nSET \"_prog=node\"\r\n";
        let cases = [
            (r#"title %COMSPEC% & "%_prog%"  "%dp0%\lib\tool.js" %*"#, Some((r"lib\tool.js", true))),
            (r#""%dp0%\lib\tool.exe"   %*"#, Some((r"lib\tool.exe", false))),
            (r#""%_prog%" --no-warnings "%dp0%\lib\tool.js" %*"#, None),
            (r#""%dp0%\lib\tool.exe" "--fixed" %*"#, None),
            ("echo hello", None),
        ];
        for (line, expected) in cases {
            assert_eq!(shim_target(&format!("{start}{line}\r\n")), expected, "{line}");
        }
    }
}
