//! Whether changed files parse.

use agentloop_loops::{Context, Desk, Flow, Halt};
use agentloop_protocol::{CheckCommand, CheckJob, Doing, text};

use super::Shift;
use super::checks::Access;

const PYTHON: &[&str] =
    &["python3", "-I", "-c", "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"];
const NODE: &[&str] = &["node", "--check"];
/// `-n` does not run a script's own `shopt -s extglob`.
const BASH: &[&str] = &["bash", "-O", "extglob", "-n"];
/// How the files and folders of tools that take JSON with comments start.
const COMMENTED: &[&str] = &[
    ".devcontainer",
    ".eslintrc",
    ".vscode",
    "appsettings.",
    "biome.",
    "deno.",
    "jsconfig",
    "nx.",
    "tsconfig",
    "turbo.",
];

/// How to tell whether a file parses.
#[derive(Debug, PartialEq)]
enum Parser {
    Json,
    /// A program, and the extensions under which to show it the file. One that parses is enough.
    Program(&'static [&'static str], &'static [&'static str]),
}

fn parser(path: &str, content: &[u8]) -> Option<Parser> {
    let name = path.rsplit('/').next()?;
    let lies_in = |folders: &[&str]| path.split('/').any(|folder| folders.contains(&folder.trim_matches('_')));
    // Test data is often broken on purpose.
    if lies_in(&["fixtures", "testdata"])
        || (lies_in(&["test", "tests", "spec"]) && (name.ends_with(".json") || lies_in(&["data"])))
    {
        return None;
    }
    if name.ends_with(".json") && COMMENTED.iter().any(|start| path.split('/').any(|part| part.starts_with(start))) {
        return None;
    }
    let first_line = content.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let interpreter =
        first_line.strip_prefix(b"#!").and_then(|line| line.trim_ascii().rsplit(|byte| b"/ ".contains(byte)).next());
    Some(match (name.rsplit_once('.').map(|(_, extension)| extension), interpreter) {
        (Some("json"), _) => Parser::Json,
        (Some("py"), _) | (None, Some(b"python" | b"python3")) => Parser::Program(PYTHON, &["py"]),
        (_, Some(b"zsh" | b"fish")) => return None,
        (Some("sh" | "bash"), _) | (None, Some(b"sh" | b"bash")) => Parser::Program(BASH, &["sh"]),
        (Some("mjs"), _) => Parser::Program(NODE, &["mjs"]),
        (Some("js" | "cjs"), _) => Parser::Program(NODE, &["cjs", "mjs"]),
        _ => return None,
    })
}

impl Shift {
    pub(super) async fn syntax_error(&self, tree: &str, path: &str) -> Flow<Option<String>> {
        // With no extension only its first line can tell, and that takes reading it.
        if parser(path, b"#!sh").is_none() {
            return Ok(None);
        }
        let Some(content) = self.read_file(tree, path).await? else { return Ok(None) };
        let (program, extensions) = match parser(path, &content) {
            None => return Ok(None),
            Some(Parser::Json) => {
                let json = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content);
                return Ok(serde_json::from_slice::<serde::de::IgnoredAny>(json).err().map(|error| error.to_string()));
            }
            Some(Parser::Program(program, extensions)) => (program, extensions),
        };
        let temp = self.temp()?;
        let site = self.site(&*self.desk(Desk::Main).await?, temp.path(), Access::Read)?;
        let mut error = None;
        for extension in extensions {
            let file = temp.path().join(format!("file.{extension}")).to_string_lossy().into_owned();
            std::fs::write(&file, &content).doing("copy a file to check its syntax")?;
            let argv = program.iter().map(|word| (*word).to_owned()).chain([file.clone()]).collect();
            let job = CheckJob { site: site.clone(), command: CheckCommand::Argv(argv), timeout_ms: 60_000 };
            let outcome = self.shared.executor.check(&job, &self.abort).await?;
            let output = outcome.result.output.unwrap_or_default();
            if self.abort.is_cancelled() {
                return Err(Halt::Aborted);
            } else if outcome.unstartable {
                self.note(format!(
                    "`{}` is not available, so the syntax of .{} files is not checked.",
                    program[0], extensions[0]
                ));
                return Ok(None);
            } else if outcome.result.passed || (program == NODE && output.contains("Unexpected token '<'")) {
                // The second is JSX, which projects keep in .js files and Node cannot read.
                return Ok(None);
            }
            error = Some(text::head(&output.replace(&file, path), 1_500).into_owned());
        }
        Ok(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gets_the_parser_of_its_language() {
        assert_eq!(parser("a/b.json", b""), Some(Parser::Json));
        assert_eq!(parser("tests/test_a.py", b""), Some(Parser::Program(PYTHON, &["py"])));
        assert_eq!(parser("bin/tool", b"#!/usr/bin/env python3\r\n"), Some(Parser::Program(PYTHON, &["py"])));
        for (path, content) in [
            ("tsconfig.json", ""),
            ("turbo.json", ""),
            (".vscode/a.json", ""),
            ("tests/bad.json", ""),
            ("tests/data/bad.py", ""),
            ("tests/fixtures/bad.py", ""),
            ("a.sh", "#!/bin/zsh"),
            ("README", "hi"),
        ] {
            assert_eq!(parser(path, content.as_bytes()), None, "{path}");
        }
    }
}
