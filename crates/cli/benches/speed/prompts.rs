//! What each kind spends on an item, and whether its prompts grow as a run goes on.

use serde_json::json;

use crate::engine::Script;
use crate::report::Goal::AtMost;
use crate::report::{against, figure};
use crate::scene::{self, direct, plan, project, sessions, task};

const CYCLES: usize = 200;
/// A prompt names up to ten cycles or items, and by then each number has up to two more digits.
const DIGITS: f64 = 20.0;

pub async fn measure() {
    let mut daemon = scene::start(2).await;
    project(&mut daemon, "parts", 100, &[]);
    project(&mut daemon, "cost", 100, &[("value", "90000")]);
    direct(&daemon, Script { items: CYCLES, log_prompts: true, ..Script::default() });
    let goal = |items, workers| json!({"project": "parts", "goal": plan(items), "maxWorkers": workers, "maxIterations": items});
    let metric = |cycles: usize, start: usize| {
        json!({
            "project": "cost", "goal": "Make it cheaper", "evalCommand": "echo METRIC cost=$(cat value)", "metric": "cost",
            "direction": "lower", "filesInScope": ["value"], "threshold": start - 100 * cycles, "maxIterations": cycles,
        })
    };
    let looped = |items| json!({"project": "parts", "plan": plan(items)});

    for (what, tool, arguments, items) in [
        ("A task", "dispatch_task", task(Some("parts")), 1.0),
        ("An item of a plan of 8", "start_loop", looped(8), 8.0),
        ("An item of a goal of 8, four workers", "start_goal_loop", goal(8, 4), 8.0),
        ("An iteration of a metric loop of 8", "start_metric_loop", metric(8, 90_000), 8.0),
    ] {
        let sessions = sessions(&daemon, &scene::run(&daemon, tool, arguments).await.id);
        let bytes = sessions.iter().map(|session| session.prompt.len()).sum::<usize>() as f64;
        figure(what, (bytes / items).round(), &format!("bytes in {} sessions", sessions.len() as f64 / items));
    }

    for (kind, tool, arguments, roles) in [
        ("plan", "start_loop", looped(CYCLES), &["worker", "critic"][..]),
        ("goal", "start_goal_loop", goal(CYCLES, 1), &["supervisor", "worker", "critic"]),
        ("metric", "start_metric_loop", metric(CYCLES, 90_000), &["worker"]),
    ] {
        let sessions = sessions(&daemon, &scene::run(&daemon, tool, arguments).await.id);
        for role in roles {
            let prompts =
                sessions.iter().filter(|session| session.role == *role).map(|session| session.prompt.as_bytes());
            let prompts: Vec<&[u8]> = prompts.collect();
            assert_eq!(prompts.len(), CYCLES);
            let shared = |prompt: &&[u8]| prompt.iter().zip(prompts[0]).take_while(|(a, b)| a == b).count();
            let (early, late) = (prompts[9].len() as f64, prompts[CYCLES - 1].len() as f64);
            figure(&format!("A {kind} {role}'s prompt at cycle 10"), early, "bytes");
            against(
                "  at cycle 200: no larger, but for its numbers' digits",
                late,
                "bytes",
                AtMost(early + DIGITS),
                "",
            );
            figure("  its start, the same in every cycle", prompts.iter().map(shared).min().unwrap() as f64, "bytes");
        }
    }
}
