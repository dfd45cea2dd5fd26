use crate::sealed;
use crate::shown::stderr;

/// What `serve` says to a config that it must refuse.
fn refusal(config: &[u8]) -> String {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("config.json"), config).unwrap();
    let output = sealed(dir.path(), &["serve", "."]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1, "a refusal leaves nothing behind");
    assert_eq!(std::fs::read(dir.path().join("config.json")).unwrap(), config);
    stderr(&output).split_once("config.json: ").unwrap().1.to_owned()
}

#[test]
fn a_bad_config_is_refused_by_name() {
    let configs = [
        "[]",
        r#"{"maxConcurrent": 2,}"#,
        r#"{"maxConcurrent": 2, "maxConcurrent": 3}"#,
        r#"{"mcpBridge": {"prot": 1}}"#,
        r#"{"maxConcurrent": "2"}"#,
        r#"{"maxConcurrent": 0}"#,
        r#"{"dashboardPort": 70000}"#,
        r#"{"dashboardPort": 5758}"#,
        r#"{"idleTimeoutMin": -1}"#,
        r#"{"taskTimeoutMin": 1e30}"#,
        r#"{"sandbox": "none"}"#,
        r#"{"defaultEngine": "cluade"}"#,
        r#"{"models": {"Claude": "opus"}}"#,
        r#"{"projectRoots": "~/code"}"#,
        r#"{"projectRoots": ["C:\temp\new"]}"#,
        r#"{"projects": {"app": {"holdout": ""}}}"#,
        r#"{"projects": {"app": {}, "./app": {}}}"#,
        r#"{"mcpBridge": {"publicUrl": "https://loop.example.com/mcp?key=secret"}}"#,
        r#"{"tunnel": {"provider": "cloudflared", "hostname": "loop.example.com"}}"#,
        r#"{"tunnel": {"provider": "cloudflared", "tokenFile": "token"}}"#,
        r#"{"notify": {"webhook": "ntfy.example/secret"}}"#,
    ];
    let said: String = configs.iter().map(|config| format!("{config}\n{}\n", refusal(config.as_bytes()))).collect();
    insta::assert_snapshot!(said);
}

#[test]
fn a_config_is_read_as_windows_saves_it() {
    let text = "\u{feff}{\r\n  \"defaultEngine\": \"é\"\r\n}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        assert!(refusal(bytes).contains("There is no engine `é`"));
    }
    assert!(refusal(b"{\"defaultEngine\": \"\xe9\"}").contains("Save it as UTF-8"));
}
