//! The demo's engine: a program that prints transcript entries as JSON lines. Its last message is the final one.

use std::path::PathBuf;

use agentloop_protocol::{EngineStatus, Entry, EntryKind, Result, SessionEnd, SessionJob, SessionOutcome, Spawn};
use async_trait::async_trait;

use crate::stream::{Tally, event};
use crate::{Engine, Output, Reader, Start, Traits};

pub const NAME: &str = "scripted";

pub struct Scripted {
    pub program: PathBuf,
    pub args: Vec<String>,
}

#[async_trait]
impl Engine for Scripted {
    fn traits(&self) -> Traits {
        Traits::default()
    }

    async fn probe(&self) -> EngineStatus {
        let billing = Some("nobody: it calls no model".into());
        EngineStatus { name: NAME.into(), ready: true, billing, ..EngineStatus::default() }
    }

    fn check_effort(&self, _effort: &str) -> Result<()> {
        Ok(())
    }

    fn start(&self, job: &SessionJob) -> Result<Start> {
        let (env, dir) = (job.site.env.clone(), job.site.dir.clone());
        Ok(Start {
            spawn: Spawn { program: self.program.clone(), args: self.args.clone(), env, dir },
            confinement: None,
            input: job.prompt.clone().into_bytes(),
            interactive: false,
            reader: Box::new(Stream(Tally::new(NAME))),
        })
    }
}

struct Stream(Tally);

impl Reader for Stream {
    fn line(&mut self, line: &[u8], out: &mut Output) {
        match event(line, out) {
            Some(Entry { kind: EntryKind::Message, text }) => self.0.say(text, out),
            entry => out.entries.extend(entry),
        }
    }

    fn finished(&self) -> bool {
        false
    }

    fn finish(mut self: Box<Self>, exit: Option<i32>, stderr_tail: &str) -> SessionOutcome {
        self.0.end = (exit == Some(0)).then_some(SessionEnd::Finished);
        self.0.finish(exit, stderr_tail)
    }
}
