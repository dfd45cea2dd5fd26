//! A diff's text, a page at a time.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use agentloop_protocol::{Doing, Error, Result, text};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout};

use super::command::Call;
use super::diff::{leaves_its_folder, page};
use super::repo::Repo;

/// How long a git that is part of the way through a diff waits for its reader to ask for more.
const PATIENCE: Duration = Duration::from_secs(60);

/// The git directory, both ends and the path.
type Subject = (PathBuf, String, String, Option<String>);

/// A git that is writing a diff.
struct Patch {
    subject: Subject,
    call: Call,
    child: Child,
    stdout: BufReader<ChildStdout>,
    /// Where the next page starts, and what has been read of it.
    offset: u64,
    ahead: Vec<u8>,
}

/// The diff that was last left unfinished. Without it, git would make all earlier pages again for each page.
#[derive(Clone, Default)]
pub(super) struct Bookmark(Arc<Mutex<Option<Patch>>>);

impl Bookmark {
    fn take(&self, subject: &Subject, offset: u64) -> Option<Patch> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|patch| patch.subject == *subject && patch.offset == offset)
    }

    fn keep(&self, patch: Patch) {
        let (bookmark, subject, offset) = (self.clone(), patch.subject.clone(), patch.offset);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(patch);
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            bookmark.take(&subject, offset);
        });
    }
}

impl Repo {
    /// At most `limit` bytes of the patch from `offset` on, and the next offset if there is more. `from` and `to` are ids.
    pub async fn diff(
        &self,
        from: &str,
        to: &str,
        path: Option<&str>,
        offset: u64,
        limit: usize,
    ) -> Result<(String, Option<u64>)> {
        let path = path.filter(|path| !path.is_empty());
        if let Some(path) = path.filter(|path| leaves_its_folder(path)) {
            let cause = format!("`{}` is not a path in the repository.", text::line(path, 200));
            return Err(Error::invalid(cause, "Give a path as the diff shows it."));
        }
        let subject = (self.place.git_dir.clone(), from.into(), to.into(), path.map(Into::into));
        let mut patch = match self.git.bookmark.take(&subject, offset) {
            Some(patch) => patch,
            None => Patch::start(subject, self.compare(&["--patch"], from, to).args(path), offset).await?,
        };
        // A page has room for any one character, so that paging always advances.
        let limit = limit.max(4);
        let wanted = limit.saturating_add(1).saturating_sub(patch.ahead.len());
        (&mut patch.stdout).take(wanted as u64).read_to_end(&mut patch.ahead).await.doing("read a diff")?;
        let (text, next) = page(&patch.ahead, offset, limit);
        match next {
            None => drop(patch.call.finished(patch.child.wait_with_output().await.doing("wait for git")?).success()?),
            // Most readers want the first page alone.
            Some(_) if offset == 0 => {}
            Some(next) => {
                (patch.offset, patch.ahead) = (next, patch.ahead.split_off(text.len()));
                self.git.bookmark.keep(patch);
            }
        }
        Ok((text, next))
    }
}

impl Patch {
    async fn start(subject: Subject, mut call: Call, offset: u64) -> Result<Self> {
        let mut child = call.spawn()?;
        let stdout = child.stdout.take().ok_or("it has no output").doing("read from git")?;
        let mut skipped = BufReader::with_capacity(1 << 16, stdout).take(offset);
        tokio::io::copy_buf(&mut skipped, &mut tokio::io::sink()).await.doing("read a diff")?;
        Ok(Self { subject, call, child, stdout: skipped.into_inner(), offset, ahead: Vec::new() })
    }
}
