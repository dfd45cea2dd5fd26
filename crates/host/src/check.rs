//! Running a check: a command with no input, a timeout and bounded output.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use agentloop_protocol::{CheckCommand, CheckJob, CheckOutcome, CheckResult, Error, Result, Spawn};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use crate::keeper::{Keeper, UNSTARTABLE};
use crate::{machine, sandbox};

const HEAD_BYTES: usize = 4 << 10;
const TAIL_BYTES: usize = 12 << 10;
const METRIC_BYTES: usize = 64 << 10;
const METRIC_LINE_BYTES: usize = 8 << 10;
/// `cmd.exe /c` exits with 1 for this, as for any failure.
const CMD_NOT_FOUND: &str = "is not recognized as an internal or external command";
/// Output ends with the tree, unless the job passed its pipe to a process outside it.
const DRAIN: Duration = Duration::from_secs(2);

/// Returns once everything that the check started is gone. A cancelled check has not passed and has no exit code.
pub async fn run(keeper: &Keeper, job: &CheckJob, cancel: &CancellationToken) -> Result<CheckOutcome> {
    let started = machine::time_awake();
    if cancel.is_cancelled() {
        return Ok(CheckOutcome::default());
    }
    let spawn = match prepare(job) {
        Ok(spawn) => spawn,
        Err(error) => {
            let result = CheckResult { output: Some(error.to_string()), ..CheckResult::default() };
            return Ok(CheckOutcome { result, metric_lines: String::new(), unstartable: true });
        }
    };
    let mut kept = keeper.spawn(&spawn).await?;
    kept.stdin = None;
    let (stdout, stderr) = (kept.stdout.take(), kept.stderr.take());

    let output = Mutex::new(Output::default());
    let record = |bytes: &[u8]| output.lock().unwrap_or_else(PoisonError::into_inner).push(bytes);
    let mut metrics = MetricLines::default();
    let reading = async {
        let record_and_scan = |bytes: &[u8]| {
            record(bytes);
            metrics.push(bytes);
        };
        tokio::join!(read(stdout, record_and_scan), read(stderr, record));
    };
    let ending = async {
        let timed_out = tokio::select! {
            biased;
            code = kept.wait() => return Ok((code?, false)),
            () = cancel.cancelled() => false,
            () = machine::sleep_awake(Duration::from_millis(job.timeout_ms)) => true,
        };
        kept.stop();
        // A program may well exit with 0 when it is interrupted.
        kept.wait().await.map(|_| (None, timed_out))
    };
    let (exit_code, timed_out) = {
        tokio::pin!(reading, ending);
        tokio::select! {
            () = &mut reading => ending.await?,
            end = &mut ending => {
                let _ = tokio::time::timeout(DRAIN, reading).await;
                end?
            }
        }
    };

    let output = output.into_inner().unwrap_or_else(PoisonError::into_inner).finish();
    let unstartable = exit_code.is_some_and(|code| {
        let not_found_by_cmd = cfg!(windows) && code != 0 && (code == 9009 || output.contains(CMD_NOT_FOUND));
        let sandbox_failed = job.site.confinement.is_some() && sandbox::failed_to_start(code, &output);
        code == UNSTARTABLE || code == 126 || not_found_by_cmd || sandbox_failed
    });
    let duration_ms = machine::time_awake().saturating_sub(started).as_millis() as i64;
    let output = Some(output).filter(|output| !output.is_empty());
    let result = CheckResult { passed: exit_code == Some(0), exit_code, timed_out, duration_ms, output };
    Ok(CheckOutcome { result, metric_lines: metrics.finish(), unstartable })
}

fn prepare(job: &CheckJob) -> Result<Spawn> {
    let site = &job.site;
    let (program, args) = match &job.command {
        CheckCommand::Shell(command) if !command.trim().is_empty() => machine::shell(command, &site.env),
        CheckCommand::Argv(words) if !words.is_empty() => (words[0].clone().into(), words[1..].to_vec()),
        _ => return Err(Error::invalid("The check's command is empty.", "Give a command, or leave the check out.")),
    };
    let spawn = Spawn { program, args, env: site.env.clone(), dir: site.dir.clone() };
    match &site.confinement {
        Some(confinement) => sandbox::confine(spawn, confinement, &site.env),
        None => Ok(spawn),
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, mut take: impl FnMut(&[u8])) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 32 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        take(&buffer[..length]);
    }
}

/// The start and the end of a stream.
#[derive(Default)]
struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    fn finish(mut self) -> String {
        if self.left_out > 0 {
            self.head.extend(format!("\n[… {} bytes left out …]\n", self.left_out).bytes());
        }
        self.head.extend(self.tail);
        // One byte for each bad sequence keeps the bound. A NUL could not go into a variable or an argument later.
        let mut text = String::with_capacity(self.head.len());
        for chunk in self.head.utf8_chunks() {
            text.push_str(&chunk.valid().replace('\0', "?"));
            text.extend((!chunk.invalid().is_empty()).then_some('?'));
        }
        text
    }
}

/// The last lines that hold `METRIC`.
#[derive(Default)]
struct MetricLines {
    line: Vec<u8>,
    kept: VecDeque<String>,
    kept_bytes: usize,
}

impl MetricLines {
    fn push(&mut self, bytes: &[u8]) {
        // A progress bar ends its lines with a bare carriage return.
        for (index, piece) in bytes.split(|byte| matches!(byte, b'\n' | b'\r')).enumerate() {
            if index > 0 {
                self.end_line();
            }
            let room = METRIC_LINE_BYTES + 1 - self.line.len();
            self.line.extend(&piece[..piece.len().min(room)]);
        }
    }

    fn end_line(&mut self) {
        // An overlong line is dropped whole: a cut could turn its number into another.
        if self.line.len() <= METRIC_LINE_BYTES && self.line.windows(6).any(|word| word == b"METRIC") {
            let line = String::from_utf8_lossy(&self.line).into_owned() + "\n";
            self.kept_bytes += line.len();
            self.kept.push_back(line);
            while self.kept_bytes > METRIC_BYTES {
                self.kept_bytes -= self.kept.pop_front().map_or(0, |line| line.len());
            }
        }
        self.line.clear();
    }

    fn finish(mut self) -> String {
        self.end_line();
        self.kept.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn how_a_stream_is_cut_into_reads_changes_nothing() {
        let long = format!("METRIC cut={}\n", "1".repeat(METRIC_LINE_BYTES));
        let stream = format!("é start\nMETRIC a=1\r\n{long}{}50%\rMETRIC b=2", "noise\n".repeat(5000));
        let read_in = |size: usize| {
            let (mut output, mut metrics) = (Output::default(), MetricLines::default());
            for chunk in stream.as_bytes().chunks(size) {
                output.push(chunk);
                metrics.push(chunk);
            }
            (output.finish(), metrics.finish())
        };
        let (output, metrics) = read_in(stream.len());
        assert_eq!(metrics, "METRIC a=1\nMETRIC b=2\n");
        assert!(output.starts_with("é start") && output.ends_with("b=2"));
        assert!(output.contains(&format!("[… {} bytes left out …]", stream.len() - HEAD_BYTES - TAIL_BYTES)));
        for size in [1, 2, 7, 4096, 12_289] {
            assert_eq!(read_in(size), (output.clone(), metrics.clone()));
        }
    }

    #[test]
    fn floods_stay_bounded() {
        let (mut output, mut metrics) = (Output::default(), MetricLines::default());
        for n in 0..20_000 {
            output.push(b"\xff\0\xfe");
            metrics.push(format!("METRIC n={n}\n").as_bytes());
        }
        assert!(output.finish().len() < HEAD_BYTES + TAIL_BYTES + 50);
        let lines = metrics.finish();
        assert!(lines.len() <= METRIC_BYTES && lines.starts_with("METRIC n=") && lines.ends_with("n=19999\n"));
    }
}
