//! The plan loop.

use agentloop_protocol::ItemStatus::{Blocked, Done, Open};
use agentloop_protocol::Status;
use agentloop_testkit::Repo;
use serde_json::json;

use crate::{TWO_ITEMS, branch, items, reason, shop};

#[tokio::test]
async fn a_plan_becomes_a_branch_with_one_commit_an_item_and_the_checkout_stays_as_it_was() {
    let script =
        r#"[ $ROLE = critic ] && { echo meddling >critic.txt; once fail && verdict "FAIL - the cart leaks"; }"#;
    let (daemon, repo) =
        shop(script, &[("PLAN.md", TWO_ITEMS), ("AGENTS.md", "Use tabs."), ("till.txt", "old\n")]).await;
    repo.write("till.txt", "staged\n");
    repo.git(&["add", "till.txt"]);
    repo.write("draft.txt", "mine\n");
    let theirs = || {
        (std::fs::read(repo.path.join(".git/index")).unwrap(), repo.read(".git/config"), repo.git(&["status", "-sb"]))
    };
    let before = theirs();

    let run = daemon.run("start_loop", json!({"project": "shop"})).await;

    assert_eq!((run.status, run.cycles, items(&run)), (Status::Passed, 3, vec![(Done, 2), (Done, 1)]));
    assert_eq!(daemon.story(), "w1 c1 w1 c1 w2 c2");
    assert_eq!((run.cost_usd, run.tokens), (Some(0.6), Some(900)));
    assert!(branch(&run).starts_with("agentloop/shop-"));
    assert_eq!(repo.subjects(branch(&run)), ["Add a cart", "Add a till"]);
    assert_eq!(run.items[1].checkpoint, Some(repo.git(&["rev-parse", branch(&run)])));
    assert_eq!(repo.files(branch(&run)), ["AGENTS.md", "PLAN.md", "README.md", "item-1.txt", "item-2.txt", "till.txt"]);
    assert_eq!(repo.show(branch(&run), "PLAN.md").unwrap(), TWO_ITEMS.replace("[ ]", "[x]").trim());
    assert_eq!(repo.show(branch(&run), "item-1.txt").unwrap(), "1\n1", "a failed try's edits stay");
    assert!(theirs() == before && repo.git(&["worktree", "list"]).lines().count() == 1);
    assert!(run.notes[0].contains("draft.txt, till.txt") && run.notes[1].contains("no check"), "{:?}", run.notes);

    let sessions = daemon.sessions();
    assert!(sessions[0].prompt.contains("It holds goods.") && !sessions[0].prompt.contains("Add a till"));
    assert!(
        ["Add a till", "+++ b/item-1.txt", "Did item 1.", "Use tabs."]
            .iter()
            .all(|text| sessions[1].prompt.contains(text))
    );
    assert!(sessions[2].prompt.contains("the cart leaks") && sessions[2].prompt.contains("Use tabs."));
}

#[tokio::test]
async fn memory_that_the_project_does_not_track_stays_out_of_its_files_and_of_checkpoints() {
    let script = r#"[ $ROLE = worker ] && echo "note of $ITEM" >>.agentloop/STATE.md"#;
    let (daemon, repo) = shop(script, &[("PLAN.md", "- [ ] An old plan\n")]).await;
    let from_chat =
        daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "guidelines": "Be brief."})).await;
    repo.write("PLAN.md", "- [ ] An edited plan\n");
    let edited = daemon.run("start_loop", json!({"project": "shop"})).await;

    assert_eq!(repo.subjects(branch(&edited)), ["An edited plan"]);
    for run in [&from_chat, &edited] {
        assert_eq!(repo.show(branch(run), "PLAN.md").unwrap(), "- [ ] An old plan");
        assert!(repo.files(branch(run)).iter().all(|file| !file.contains("STATE") && !file.contains("GUIDELINES")));
    }
    assert_eq!(repo.read("PLAN.md").unwrap(), "- [ ] An edited plan\n");
    assert!(daemon.sessions()[2].prompt.contains("note of 1") && daemon.sessions()[1].prompt.contains("Be brief."));
}

#[tokio::test]
async fn a_blocked_item_is_set_aside_and_a_resume_tries_it_again() {
    let (daemon, repo) = shop(r#"[ $ROLE$ITEM = critic1 ] && verdict "FAIL - no wheels""#, &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "taskRetries": 2})).await;

    assert_eq!((run.status, items(&run)), (Status::Partial, vec![(Blocked, 2), (Done, 1)]));
    assert!(
        reason(&run).contains("no wheels") && daemon.sessions()[4].prompt.contains("Blocked: skip these: items 1.")
    );
    assert_eq!(repo.files(branch(&run)), ["README.md", "item-2.txt"]);
    assert!(repo.show(run.items[0].checkpoint.as_ref().unwrap(), "item-1.txt").is_some() && repo.keeps("item-1.txt"));

    daemon.script("");
    daemon.control(&run.id, "resume").await;
    let run = daemon.ended(&run.id).await;
    assert_eq!(
        (run.status, repo.subjects(branch(&run))),
        (Status::Passed, vec!["Add a till".into(), "Add a cart".into()])
    );
}

#[tokio::test]
async fn each_way_to_fall_short_has_its_own_end() {
    let (daemon, repo) = shop("", &[]).await;
    let fail = "[ $ROLE = critic ] && verdict 'FAIL - no'";
    for (script, cycles, retries, status, left) in [
        ("", 2, 3, Status::Passed, vec![(Done, 1), (Done, 1)]),
        ("", 1, 3, Status::Incomplete, vec![(Done, 1), (Open, 0)]),
        (fail, 2, 3, Status::Maxed, vec![(Open, 2), (Open, 0)]),
        (fail, 2, 1, Status::Stuck, vec![(Blocked, 1), (Blocked, 1)]),
    ] {
        daemon.script(script);
        let arguments =
            json!({"project": "shop", "plan": TWO_ITEMS, "maxCycles": cycles, "taskRetries": retries, "title": status});
        let run = daemon.run("start_loop", arguments).await;
        assert_eq!((run.status, items(&run)), (status, left));
        let kept = repo.git(&["for-each-ref", &format!("refs/agentloop/{}/unfinished-*", run.id)]);
        assert_eq!(!kept.is_empty(), status == Status::Maxed);
    }
}

#[tokio::test]
async fn a_worker_that_gives_up_gets_no_critic_and_one_that_says_nothing_does() {
    let script =
        r#"[ $ROLE = worker ] && { once gives_up && report failed "too hard"; echo x >x; say "All done, I think."; }"#;
    let (daemon, _repo) = shop(script, &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
    assert_eq!((run.status, items(&run), daemon.story()), (Status::Passed, vec![(Done, 2)], "w1 w1 c1".into()));
    assert!(
        daemon.sessions()[1].prompt.contains("too hard") && daemon.sessions()[2].prompt.contains("All done, I think.")
    );
}

#[tokio::test]
async fn an_unreadable_verdict_is_asked_for_once_more_and_then_fails_the_try() {
    let script = r#"[ $ROLE = critic ] && [ $(count critics) -lt 4 ] && say "I would not say VERDICT: PASS here.""#;
    let (daemon, _repo) = shop(script, &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
    assert_eq!(
        (run.status, items(&run), daemon.story()),
        (Status::Passed, vec![(Done, 2)], "w1 c1 c1 w1 c1 c1".into())
    );
}

#[tokio::test]
async fn a_pass_closes_other_items_only_if_a_second_critic_agrees() {
    let doubter = r#"told "Another critic thinks" && verdict "FAIL - no till"; [ $ROLE = critic ] && verdict PASS"#;
    for (script, story) in [("[ $ROLE = critic ] && verdict PASS", "w1 c1 c1"), (doubter, "w1 c1 c1 w2 c2")] {
        let (daemon, repo) = shop(script, &[("PLAN.md", TWO_ITEMS)]).await;
        let run = daemon.run("start_loop", json!({"project": "shop"})).await;
        assert_eq!((run.status, daemon.story().as_str()), (Status::Passed, story));
        assert_eq!(repo.subjects(branch(&run)), ["Add a cart", "Add a till"]);
    }
}

#[tokio::test]
async fn polish_keeps_only_what_a_critic_accepts() {
    let script = r#"
        if told "this is polishing"; then case $(count reviews) in
            1) verdict "IMPROVE - good";; 2) verdict "IMPROVE - bad";; *) verdict SHIP;; esac
        elif told "one improvement"; then
            grep -qx bad "$PROMPT" && name=bad || name=good
            [ $ROLE = worker ] && echo x >$name && report done
            [ $name = bad ] && verdict "IMPROVE - undo it" || verdict PASS
        fi"#;
    let (daemon, repo) = shop(script, &[]).await;
    let run = daemon
        .run("start_loop", json!({"project": "shop", "plan": "Add a cart.", "polish": true, "maxCycles": 9}))
        .await;
    assert_eq!((run.status, daemon.story()), (Status::Passed, "w1 c1 c w c c w c c c".into()));
    assert_eq!(repo.subjects(branch(&run)), ["Add a cart.", "polish: good"]);
    assert!(repo.show(branch(&run), "bad").is_none() && repo.keeps("bad"));
}

#[tokio::test]
async fn in_place_commits_to_the_users_branch_and_leaves_blocked_work_where_it_lies() {
    let (daemon, repo) = shop(r#"[ $ROLE$ITEM = critic1 ] && verdict "FAIL - no""#, &[]).await;
    let arguments = json!({"project": "shop", "inPlace": true, "taskRetries": 1});
    repo.write("PLAN.md", TWO_ITEMS);
    repo.write("draft.txt", "mine");
    assert!(daemon.mcp.refusal("start_loop", arguments.clone()).await.contains("changes in: draft.txt."));
    std::fs::remove_file(repo.path.join("draft.txt")).unwrap();

    let run = daemon.run("start_loop", arguments).await;
    assert_eq!((run.status, branch(&run)), (Status::Partial, "main"));
    assert_eq!(repo.git(&["log", "--format=%s"]), "Add a till\nblocked: Add a cart\nstart");
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "?? PLAN.md");
}

#[tokio::test]
async fn in_place_without_checkpoints_or_without_git_commits_nothing() {
    let (daemon, repo) = shop("", &[("PLAN.md", TWO_ITEMS)]).await;
    repo.write("draft.txt", "mine");
    let run = daemon.run("start_loop", json!({"project": "shop", "inPlace": true, "autoCheckpoint": false})).await;
    assert_eq!((run.status, &run.items[0].checkpoint), (Status::Passed, &None));
    assert_eq!(repo.git(&["status", "--porcelain"]), "M PLAN.md\n?? draft.txt\n?? item-1.txt\n?? item-2.txt");
    let diffs: Vec<_> = daemon.sessions().iter().map(|session| session.prompt.matches("\n+++ b/").count()).collect();
    assert_eq!(diffs, [0, 1, 0, 1], "each critic sees its own item's change alone");

    let notes = Repo::folder(&daemon.root.join("notes"), &[("PLAN.md", TWO_ITEMS)]);
    assert!(daemon.mcp.refusal("start_loop", json!({"project": "notes"})).await.contains("`inPlace`"));
    let run = daemon.run("start_loop", json!({"project": "notes", "inPlace": true})).await;
    assert!(run.status == Status::Passed && run.branch.is_none() && run.notes[0].contains("checkpoints are off"));
    assert!(notes.read("item-2.txt").is_some() && !notes.path.join(".git").exists());
}

#[tokio::test]
async fn a_project_may_be_new_or_a_subfolder_with_an_awkward_name() {
    let (daemon, repo) = shop("", &[("le café/PLAN.md", TWO_ITEMS)]).await;
    let run = daemon.run("start_loop", json!({"project": "shop/le café", "verify": "test -f PLAN.md"})).await;
    assert_eq!((run.status, run.project.as_deref()), (Status::Passed, Some("le café")));
    assert!(repo.show(branch(&run), "le café/item-2.txt").is_some());
    assert!(!repo.show(branch(&run), "le café/PLAN.md").unwrap().contains("[ ]"));

    let run = daemon.run("start_loop", json!({"project": "fresh", "createProject": true, "plan": TWO_ITEMS})).await;
    assert_eq!(Repo { path: daemon.root.join("fresh") }.files(branch(&run)), ["item-1.txt", "item-2.txt"]);
}

#[tokio::test]
async fn research_gathers_sources_first_and_chat_gets_it_only_in_a_new_project() {
    let (daemon, _repo) = shop("once forgets || echo '- A paper' >SOURCES.md", &[]).await;
    let plan = "Compare carts, citing SOURCES.md.";
    let mut arguments = json!({"project": "shop", "plan": plan, "research": true, "createProject": true});
    assert!(daemon.mcp.refusal("start_loop", arguments.clone()).await.contains("existing project"));
    arguments["project"] = "brief".into();
    let run = daemon.run("start_loop", arguments).await;
    assert_eq!((run.status, run.items[0].title.as_str()), (Status::Passed, "Gather sources into SOURCES.md"));
    assert_eq!(daemon.story(), "w1 w1 c1 w2 c2");
    assert!(
        daemon
            .sessions()
            .iter()
            .all(|session| session.arguments.contains("WebSearch") && session.prompt.contains("each claim"))
    );
}

#[tokio::test]
async fn a_prompt_does_not_grow_with_the_run_and_starts_with_what_never_changes() {
    let plan: String = (100..130).map(|n| format!("- [ ] Item {n}\n")).collect();
    let (daemon, _repo) = shop("", &[]).await;
    daemon.run("start_loop", json!({"project": "shop", "plan": plan})).await;
    let sessions = daemon.sessions();
    for role in 0..2 {
        let (early, late) = (&sessions[20 + role].prompt, &sessions[54 + role].prompt);
        let shared = early.bytes().zip(late.bytes()).take_while(|(a, b)| a == b).count();
        assert!(late.len() <= early.len() && shared > early.find("# Progress").unwrap(), "{early}\n{late}");
    }
}

#[tokio::test]
async fn a_rewritten_plan_is_a_new_run_although_the_arguments_are_the_same() {
    let (daemon, repo) = shop("", &[("PLAN.md", "Add a cart.")]).await;
    let launch = async || daemon.run("start_loop", json!({"project": "shop"})).await.id;
    let first = launch().await;
    assert_eq!(launch().await, first);
    repo.write("PLAN.md", "Add a till.");
    assert_ne!(launch().await, first);
}

#[tokio::test]
async fn a_pass_keeps_the_critics_reasons() {
    let (daemon, _repo) = shop("[ $ROLE = critic ] && say 'It holds goods.\n\n**Verdict:** PASS'", &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
    assert_eq!(run.items[0].verdict.as_deref(), Some("PASS - It holds goods."));
}

#[tokio::test]
async fn a_launch_names_the_checkboxes_that_are_no_items() {
    let (daemon, _repo) = shop("", &[]).await;
    let plan = format!("{TWO_ITEMS}\n## Notes\n\n- [ ] Ask Ann\n");
    let dry = daemon.mcp.call("start_loop", json!({"project": "shop", "plan": plan, "dryRun": true})).await;
    assert!(dry["notes"].to_string().contains("no worker is given them: Ask Ann."), "{dry}");
}

#[tokio::test]
async fn research_writes_nothing_without_its_sources() {
    let (daemon, _repo) = shop("echo '- A paper' >RESOURCES.md", &[]).await;
    let launch = |project| json!({"project": project, "plan": "Compare carts.", "research": true, "createProject": true, "taskRetries": 1});
    let run = daemon.run("start_loop", launch("first")).await;
    assert_eq!((run.status, daemon.story()), (Status::Stuck, "w1".into()));
    daemon.script("[ $ITEM = 1 ] && echo '- A paper' >SOURCES.md || rm SOURCES.md");
    let run = daemon.run("start_loop", launch("second")).await;
    assert_eq!((run.status, daemon.story()), (Status::Partial, "w1 w1 c1 w2".into()));
}
