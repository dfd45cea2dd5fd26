//! The engines' own web search is on offer in research loops and nowhere else.

use agentloop_protocol::Status;
use agentloop_testkit::model::{Reply, Turn};
use serde_json::json;

use crate::machine::{DONE, follow, is_critic, machine, model};

fn can_search(turn: &Turn) -> bool {
    turn.tools.iter().any(|tool| tool.to_lowercase().contains("web"))
}

#[tokio::test]
async fn only_research_can_search_the_web() {
    for engine in ["claude", "codex", "gemini"] {
        let mut daemon = machine();
        let model = model(&mut daemon, engine, |turn| match is_critic(turn) {
            true => Reply::Say("VERDICT: PASS".into()),
            false => follow(turn, &[Reply::Run("echo '- A source' >> SOURCES.md".into())], DONE),
        });
        daemon.start().await;
        for research in [false, true] {
            let before = model.turns().len();
            let launch = json!({ "project": format!("notes-{research}"), "createProject": true, "research": research,
                "plan": "- [ ] Write a brief" });
            assert_eq!(daemon.run("start_loop", launch).await.status, Status::Passed, "{engine}");
            let turns = &model.turns()[before..];
            assert!(!turns.is_empty());
            // A critic checks the sources, so it may search too.
            for turn in turns.iter().filter(|turn| !research || !is_critic(turn)) {
                assert_eq!(can_search(turn), research, "{engine}: {:?}", turn.tools);
            }
        }
    }
}
