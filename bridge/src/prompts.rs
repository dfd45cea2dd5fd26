//! MCP prompts: how to plan each kind of run.

use rmcp::ErrorData;
use rmcp::model::{GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};

/// Name, description and text.
const PROMPTS: [(&str, &str, &str); 4] = [
    ("plan_loop", "Plan steps that a critic judges one by one", include_str!("../text/prompts/plan_loop.md")),
    ("plan_metric_loop", "Set up a loop that improves a number", include_str!("../text/prompts/plan_metric_loop.md")),
    ("plan_goal_loop", "Write a goal for parallel workers", include_str!("../text/prompts/plan_goal_loop.md")),
    ("plan_task", "Brief one agent on one small job", include_str!("../text/prompts/plan_task.md")),
];

const ARGUMENTS: [(&str, &str); 2] = [("project", "The project"), ("goal", "What I want")];

pub fn list() -> Vec<Prompt> {
    let arguments =
        ARGUMENTS.map(|(name, label)| PromptArgument::new(name).with_description(label).with_required(false));
    PROMPTS.map(|(name, description, _)| Prompt::new(name, Some(description), Some(arguments.to_vec()))).into()
}

pub fn get(request: &GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    let Some((_, description, text)) = PROMPTS.iter().find(|(name, ..)| *name == request.name) else {
        let names = PROMPTS.map(|(name, ..)| name).join(", ");
        return Err(ErrorData::invalid_params(format!("There is no such prompt. The prompts are: {names}."), None));
    };
    let mut text = (*text).to_owned();
    for (name, label) in ARGUMENTS {
        let given = request.arguments.as_ref().and_then(|arguments| arguments.get(name)?.as_str());
        if let Some(given) = given.filter(|given| !given.trim().is_empty()) {
            text.extend(["\n", label, ": ", given, "\n"]);
        }
    }
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).with_description(*description))
}
