//! Examples that need no more than git, run as their READMEs say. The demo's tests play the rest.

use agentloop_testkit::Repo;

use crate::user::User;

/// A user in a fresh repository at `project`, inside a copy of `example`.
async fn copy(example: &str, project: &str, script: &str) -> (User, Repo) {
    let mut user = User::new();
    let source = format!("{}/../../examples/{example}", env!("CARGO_MANIFEST_DIR"));
    assert!(std::process::Command::new("cp").args(["-R", &source]).arg(&user.daemon.root).status().unwrap().success());
    let repo = user.daemon.project(project, &[]);
    user.cwd = repo.path.clone();
    user.daemon.script(script);
    user.daemon.start().await;
    (user, repo)
}

#[tokio::test]
async fn research_gathers_sources_and_then_writes() {
    let script = r#"[ $ROLE = worker ] && if [ -e SOURCES.md ]; then echo "Part $ITEM [1]" >>BRIEF.md; report done
        else echo '1. https://www.sqlite.org/wal.html' >SOURCES.md; report done; fi"#;
    let (user, repo) = copy("research", "research", script).await;
    let run = user.json(&["run", "--research"]);
    let branch = run["branch"].as_str().unwrap();
    assert!(repo.show(branch, "SOURCES.md").is_some());
    assert_eq!(repo.show(branch, "BRIEF.md").unwrap().lines().count(), 2);
    let sessions = user.daemon.sessions();
    assert!(sessions[0].prompt.contains("SOURCES.md") && sessions[0].arguments.contains("WebSearch"));
}

#[tokio::test]
async fn the_goals_holdout_catches_work_that_only_passes_its_own_tests() {
    let script = r#"case $ROLE in
        supervisor) say '[{"item": 1, "task": "Write ordinal.sh"}]' ;;
        critic) verdict PASS ;;
        *) echo 'echo "$1st"' >ordinal.sh; echo '1 1st' >tests/ordinal.txt; report done ;;
        esac"#;
    let (mut user, _) = copy("goal", "goal/project", script).await;
    assert!(!user.types(&["goal", "--holdout", "../holdout", "--max-iterations", "1"]).status.success());
    insta::assert_snapshot!(user.session());
    assert!(user.reads(&["log", "--holdout"]).contains("ordinal.sh"));
}
