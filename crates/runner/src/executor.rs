//! The seam through which every job goes, and its one implementation: on this machine, under the keeper.

use std::time::Duration;

use agentloop_engines::{Engine, Output, Reader, Start};
use agentloop_host::keeper::Keeper;
use agentloop_host::machine::{sleep_awake, time_awake};
use agentloop_host::{check, sandbox};
use agentloop_protocol::{
    CheckJob, CheckOutcome, Entry, EntryKind, Env, Error, Result, Role, SessionEnd, SessionJob, SessionOutcome, limits,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// How long an engine may linger once its outcome is known.
const LINGER: Duration = Duration::from_secs(3);
/// How long to wait for the end of a pipe once the job's tree is gone.
const DRAIN: Duration = Duration::from_millis(500);
const STDERR_BYTES: usize = 8_192;

pub(crate) struct Executor {
    pub keeper: Keeper,
    pub env: Env,
}

impl Executor {
    pub async fn check(&self, job: &CheckJob, cancel: &CancellationToken) -> Result<CheckOutcome> {
        check::run(&self.keeper, job, cancel).await
    }

    /// Returns when the session's whole tree is gone. `record` gets its entries as they come, and `meter` its tokens.
    pub async fn session(
        &self,
        engine: &dyn Engine,
        job: &SessionJob,
        cancel: &CancellationToken,
        record: mpsc::Sender<Vec<Entry>>,
        meter: watch::Sender<Option<u64>>,
    ) -> Result<SessionOutcome> {
        let Start { mut spawn, confinement, input, interactive, reader } = engine.start(job)?;
        if let Some(confinement) = confinement {
            spawn = sandbox::confine(spawn, &confinement, &self.env)?;
        }
        let mut kept = self.keeper.spawn(&spawn).await?;
        let (Some(stdin), Some(mut stdout), Some(stderr)) = (kept.stdin.take(), kept.stdout.take(), kept.stderr.take())
        else {
            return Err(Error::internal("start a session", "it has no pipes"));
        };
        let (replies, queue) = mpsc::unbounded_channel();
        let _ = replies.send(input);
        let mut replies = interactive.then_some(replies);
        let feeding = tokio::spawn(feed(stdin, queue));
        let stderr = tokio::spawn(tail(stderr));

        let mut stream = Stream { reader, line: Vec::new(), out: Output::default(), acted: false };
        let mut chunk = vec![0; 64 << 10];
        // This clock stands still while the machine sleeps, so sleep is neither silence nor work.
        let overtime = time_awake() + Duration::from_millis(job.timeout_ms);
        let (mut heard, mut finished) = (time_awake(), None);
        let (mut open, mut stopping, mut timed_out) = (true, false, None);
        let exit = loop {
            let silence = heard + Duration::from_millis(job.idle_ms);
            let alarm = finished.map_or(overtime.min(silence), |at| at + LINGER);
            tokio::select! {
                read = stdout.read(&mut chunk), if open => {
                    let read = read.unwrap_or(0);
                    let was_retrying = stream.reader.retrying();
                    stream.take(&chunk[..read], &record).await;
                    open = read > 0;
                    let tokens = stream.reader.tokens();
                    meter.send_if_modified(|shown| std::mem::replace(shown, tokens) != tokens);
                    // One retry after another is no sign of life.
                    if !(was_retrying && stream.reader.retrying()) {
                        heard = time_awake();
                    }
                    let reply = std::mem::take(&mut stream.out.reply);
                    replies.iter().filter(|_| !reply.is_empty()).for_each(|replies| drop(replies.send(reply.clone())));
                    finished = stream.reader.finished().then(|| finished.unwrap_or_else(time_awake));
                    replies = replies.filter(|_| finished.is_none());
                    continue;
                }
                exit = kept.wait() => break exit?,
                () = sleep_awake(alarm.saturating_sub(time_awake())), if !stopping => timed_out = finished.is_none().then_some(overtime <= silence),
                () = cancel.cancelled(), if !stopping => {}
            }
            stopping = true;
            kept.stop();
        };
        feeding.abort();
        while open {
            let read = timeout(DRAIN, stdout.read(&mut chunk)).await.ok().and_then(Result::ok).unwrap_or(0);
            open = read > 0;
            stream.take(&chunk[..read], &record).await;
        }
        let stderr = timeout(DRAIN, stderr).await.ok().and_then(Result::ok).unwrap_or_default();

        // A judge's time may be up before silence is noticed, and it leaves no work to judge.
        let is_judge = matches!(job.role, Role::Critic | Role::Supervisor);
        let unanswered = stream.reader.retrying() || (is_judge && !stream.acted);
        let mut outcome = stream.reader.finish(exit, &stderr);
        let minutes = |millis: u64| (millis as f64 / 600.0).round() / 100.0;
        match timed_out {
            // An engine may sit out its own trouble until the time is up, which must not count as work to judge.
            _ if matches!(outcome.end, SessionEnd::Limited { .. } | SessionEnd::Blocked(_)) => {}
            Some(_) if unanswered => outcome.end = SessionEnd::Transient("The model did not answer.".into()),
            Some(true) => {
                outcome.end =
                    SessionEnd::CutShort(format!("It reached its limit of {} minutes.", minutes(job.timeout_ms)))
            }
            Some(false) => {
                outcome.end =
                    SessionEnd::Transient(format!("The session was silent for {} minutes.", minutes(job.idle_ms)))
            }
            None => {}
        }
        Ok(outcome)
    }
}

/// Cuts an engine's output into lines for its reader.
struct Stream {
    reader: Box<dyn Reader>,
    /// The start of a line whose end has not come.
    line: Vec<u8>,
    out: Output,
    /// The model has said or done something.
    acted: bool,
}

impl Stream {
    /// No bytes mean the end of the output.
    async fn take(&mut self, bytes: &[u8], record: &mpsc::Sender<Vec<Entry>>) {
        let mut start = 0;
        let last = (bytes.is_empty() && !self.line.is_empty()).then_some(0);
        for end in memchr::memchr_iter(b'\n', bytes).chain(last) {
            if self.line.is_empty() {
                self.reader.line(&bytes[start..end], &mut self.out);
            } else {
                self.gather(&bytes[start..end]);
                if self.line.len() == limits::LINE_BYTES {
                    self.out
                        .entries
                        .push(Entry::new(EntryKind::Notice, "[A line of output is cut here, at its limit of 16 MiB.]"));
                }
                self.reader.line(&self.line, &mut self.out);
                self.line.clear();
            }
            start = end + 1;
        }
        self.gather(bytes.get(start..).unwrap_or_default());
        if !self.out.entries.is_empty() {
            self.acted |= self.out.entries.iter().any(|entry| entry.kind != EntryKind::Notice);
            let _ = record.send(std::mem::take(&mut self.out.entries)).await;
        }
    }

    fn gather(&mut self, bytes: &[u8]) {
        self.line.extend_from_slice(&bytes[..bytes.len().min(limits::LINE_BYTES - self.line.len())]);
    }
}

/// Closes standard input when the queue ends.
async fn feed(mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(bytes) = queue.recv().await {
        if stdin.write_all(&bytes).await.is_err() {
            break;
        }
    }
}

async fn tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::with_capacity(2 * STDERR_BYTES);
    while stderr.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
        tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
    }
    String::from_utf8_lossy(&tail).into_owned()
}
