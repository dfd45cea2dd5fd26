//! The Tasks extension. A task is a view of the run with the same id, so it needs no state of its own.

use agentloop_protocol::{
    Action, Caller, Code, ControlRun, Error, GetRun, Launched, Question, RunView, SendMessage, Status, text,
};
use rmcp::ErrorData;
use rmcp::model::{
    CreateTaskResult, DetailedTask, InputRequest, InputRequests, ResultType, Task, TaskPayload, TaskStatus,
    UpdateTaskParams,
};
use serde_json::json;

use crate::tools::{Tools, local_time};

const POLL_MS: u64 = 3_000;
/// Later questions are put once these are answered.
const QUESTIONS_AT_ONCE: usize = 5;

pub struct Tasks<'a>(pub &'a Tools);

impl Tasks<'_> {
    pub fn created(&self, run: &RunView) -> CreateTaskResult {
        CreateTaskResult::new(self.task(run))
    }

    /// A client that `elicits` can put an agent's question to the user.
    pub async fn get(&self, id: String, elicits: bool) -> Result<DetailedTask, ErrorData> {
        let run = self.run(id).await?;
        let task = self.task(&run);
        let payload = if run.status == Status::Cancelled {
            TaskPayload::Cancelled
        } else if !run.status.is_live() {
            let mut result = self.0.launched(&Launched::Run(Box::new(run)));
            result.result_type = Some(ResultType::COMPLETE);
            TaskPayload::Completed { result: rmcp::model::object(json!(result)) }
        } else if elicits && !run.questions.is_empty() {
            let requests = run.questions.iter().take(QUESTIONS_AT_ONCE).map(|question| self.ask(question));
            TaskPayload::InputRequired { input_requests: requests.collect::<Result<InputRequests, _>>()? }
        } else {
            TaskPayload::Working
        };
        Ok(DetailedTask::new(task, payload))
    }

    /// A question that the user declines stays open, for chat, the CLI or the dashboard to answer.
    pub async fn update(&self, update: UpdateTaskParams) -> Result<(), ErrorData> {
        for question in self.run(update.task_id).await?.questions {
            let response = update.input_responses.get(&question.id).filter(|response| response["action"] == "accept");
            if let Some(answer) = response
                .and_then(|response| response["content"]["answer"].as_str())
                .filter(|answer| !answer.trim().is_empty())
            {
                let reply = SendMessage { text: answer.into(), reply_to: Some(question.id), ..Default::default() };
                self.0.runner.send_message(Caller::Chat, reply).await.map_err(|error| self.error(&error))?;
            }
        }
        Ok(())
    }

    pub async fn cancel(&self, id: String) -> Result<(), ErrorData> {
        match self.0.runner.control(ControlRun { id, action: Action::Cancel, ..Default::default() }).await {
            // A run that has already ended has nothing left to cancel.
            Err(error) if error.code != Code::Conflict => Err(self.error(&error)),
            _ => Ok(()),
        }
    }

    async fn run(&self, id: String) -> Result<RunView, ErrorData> {
        self.0.runner.get_run(GetRun { id, ..Default::default() }).await.map_err(|error| self.error(&error))
    }

    fn task(&self, run: &RunView) -> Task {
        let question = run.questions.first().map(|question| format!("An agent asks: {}", question.text));
        let details = [&question, &run.reason, &run.remedy, &run.activity].into_iter().flatten().chain(&run.notes);
        let message = details.fold(format!("Run {} is {}.", run.id, run.status), |all, detail| all + " " + detail);
        let updated = run.ended_at.unwrap_or_else(agentloop_runner::now);
        Task::new(&run.id, TaskStatus::Working, local_time(run.created_at), local_time(updated))
            .with_status_message(text::line(&self.0.runner.redact(&message), 500))
            .with_poll_interval_ms(POLL_MS)
    }

    fn ask(&self, question: &Question) -> Result<(String, InputRequest), ErrorData> {
        let message = format!("An agent asks: {}", text::head(&self.0.runner.redact(&question.text), 1_200));
        let schema =
            json!({ "type": "object", "properties": { "answer": { "type": "string" } }, "required": ["answer"] });
        let params = json!({ "mode": "form", "message": message, "requestedSchema": schema });
        let request = serde_json::from_value(json!({ "method": "elicitation/create", "params": params }));
        Ok((question.id.clone(), request.map_err(|error| self.error(&Error::internal("put a question", error)))?))
    }

    fn error(&self, error: &Error) -> ErrorData {
        let message = text::head(&self.0.runner.redact(&error.to_string()), 2_000).into_owned();
        match error.code {
            Code::Internal | Code::Unavailable => ErrorData::internal_error(message, None),
            _ => ErrorData::invalid_params(message, None),
        }
    }
}
