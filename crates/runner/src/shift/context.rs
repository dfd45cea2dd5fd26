//! The shift, as the kinds of run see it.

use agentloop_host::git::memory;
use agentloop_host::machine;
use agentloop_loops::{Ask, Brief, Checkpoint, Context, Desk, Flow, Halt, Place, Proof, Reply, State};
use agentloop_protocol::{CheckOutcome, CheckResult, Cycle, Doing, FileChange, HoldoutResult, Merge, text};
use async_trait::async_trait;

use super::Shift;
use super::session::NOTES_BYTES;
use crate::lock;
use crate::spec::refs_of;

#[async_trait]
impl Context for Shift {
    fn brief(&self) -> &Brief {
        &self.spec.brief
    }

    fn max_cycles(&self) -> u32 {
        self.run.record(|record| record.budgets.max_cycles).unwrap_or(u32::MAX)
    }

    fn has_cost_cap(&self) -> bool {
        self.run.record(|record| record.budgets.max_cost_usd.is_some())
    }

    fn head(&self) -> Checkpoint {
        lock(&self.pending).position.head.clone()
    }

    fn interrupted(&self) -> bool {
        self.was_retried.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn steering(&self) -> Flow<Vec<String>> {
        Ok(self.shared.store.read(|db| db.steering(&self.run.id, 50))?)
    }

    fn answer(&self, item: Option<u32>) -> Flow<Option<String>> {
        let answers = self.shared.store.read(|db| db.answers(&self.run.id, item))?;
        Ok((!answers.is_empty()).then(|| answers.join("\n")))
    }

    fn notes(&self) -> String {
        let Some(file) = self.spec.brief.state_file.as_ref().filter(|_| self.carried_notes().is_none()) else {
            return lock(&self.pending).position.notes.clone();
        };
        let (root, dir) = self.folders(Desk::Main);
        let path = dir.strip_prefix(&root).unwrap_or(&dir).join(file);
        String::from_utf8_lossy(&memory::read(&root, &path.to_string_lossy(), NOTES_BYTES).unwrap_or_default())
            .into_owned()
    }

    async fn session(&self, ask: Ask) -> Flow<Reply> {
        self.hold_session(ask).await
    }

    async fn check(&self, desk: Desk, command: &str) -> Flow<CheckOutcome> {
        self.check_on(desk, command).await
    }

    async fn evaluate(&self, desk: Desk, command: &str) -> Flow<CheckOutcome> {
        let _alone = self.abort.run_until_cancelled(self.shared.evaluating.lock()).await.ok_or(Halt::Aborted)?;
        self.check_on(desk, command).await
    }

    async fn holdout(&self, desk: Desk) -> Flow<Option<HoldoutResult>> {
        self.holdout_on(desk).await
    }

    async fn prove(&self) -> Flow<Option<Proof>> {
        self.prove_main().await
    }

    async fn syntax_errors(&self, tree: &str, paths: &[String]) -> Flow<Vec<(String, String)>> {
        let mut errors = Vec::new();
        for path in paths {
            errors.extend(self.syntax_error(tree, path).await?.map(|error| (path.clone(), error)));
        }
        Ok(errors)
    }

    async fn fetch(&self, desk: Desk) -> Flow<Option<CheckResult>> {
        self.refetch(&mut *self.desk(desk).await?).await
    }

    async fn snapshot(&self, desk: Desk) -> Flow<String> {
        let mut desk = self.desk(desk).await?;
        Ok(desk.snapshot().await?)
    }

    async fn restore(&self, desk: Desk, tree: &str) -> Flow<()> {
        self.put_back(&mut *self.desk(desk).await?, tree).await
    }

    async fn renew(&self, desk: Desk) -> Flow<()> {
        Ok(self.discard(desk).await?)
    }

    async fn changes(&self, from: &str, to: &str) -> Flow<Vec<FileChange>> {
        let Some((repo, git)) = self.git().filter(|_| from != to) else { return Ok(Vec::new()) };
        if let Some((.., changes)) = lock(&self.compared).as_ref().filter(|(a, b, _)| a == from && b == to) {
            return Ok(changes.clone());
        }
        let mut changes = repo.changes(from, to).await?;
        changes.iter_mut().for_each(|change| change.path = git.shown(&change.path));
        *lock(&self.compared) = Some((from.into(), to.into(), changes.clone()));
        Ok(changes)
    }

    async fn diff(&self, from: &str, to: &str, bytes: usize) -> Flow<(String, bool)> {
        let Some(repo) = &self.repo else { return Ok(Default::default()) };
        let (diff, next) = repo.diff(from, to, None, 0, bytes).await?;
        Ok((diff, next.is_some()))
    }

    async fn overlay(&self, tree: &str, source: &str, paths: &[String]) -> Flow<String> {
        let Some((repo, git)) = self.git() else { return Ok(String::new()) };
        Ok(repo.overlay(tree, source, &paths.iter().map(|path| git.stored(path)).collect::<Vec<_>>()).await?)
    }

    async fn read_file(&self, tree: &str, path: &str) -> Flow<Option<Vec<u8>>> {
        let Some((repo, git)) = self.git() else { return Ok(None) };
        Ok(repo.read_file(tree, &git.stored(path)).await?)
    }

    async fn write_file(&self, path: &str, content: &[u8]) -> Flow<()> {
        let Some(git) = &self.spec.git else { return Ok(()) };
        let desk = &mut *self.desk(Desk::Main).await?;
        let before = desk.snapshot().await?;
        if let Some(workspace) = desk.workspace.as_ref().filter(|_| self.spec.brief.place == Place::Worktree) {
            desk.tree = None;
            let tree = workspace.rewrite(&git.stored(path), content).await?;
            desk.tree = Some(tree.clone());
            if desk.fetched == before {
                desk.fetched = tree;
            }
        } else if machine::canonical(&desk.dir.join(path)).is_ok_and(|real| real.starts_with(&desk.dir)) {
            desk.tree = None;
            let file = desk.dir.join(path);
            // Git gives the text with the line endings that it stores, which need not be those in the folder.
            let has_crlf = |bytes: &[u8]| bytes.windows(2).any(|pair| pair == b"\r\n");
            let converted = std::fs::read(&file).is_ok_and(|old| has_crlf(&old)) && !has_crlf(content);
            let lines: Vec<&[u8]> = content.split(|byte| *byte == b'\n').collect();
            std::fs::write(file, lines.join(if converted { &b"\r\n"[..] } else { b"\n" }))
                .doing(format_args!("write {path}"))?;
        }
        Ok(())
    }

    async fn keep(&self, tree: &str, name: &str, message: &str) -> Flow<Option<String>> {
        let Some(repo) = &self.repo else { return Ok(None) };
        let commit = repo.commit(tree, &[&self.head().commit], &tidy(message)).await?;
        repo.set_refs(&[(format!("{}{name}", refs_of(&self.run.id)), commit.clone())]).await?;
        Ok(Some(commit))
    }

    async fn apply(&self, tree: &str, kept: &str) -> Flow<Merge> {
        let Some(repo) = &self.repo else { return Ok(Merge::Clean(String::new())) };
        let base = format!("{kept}^");
        let ours = repo.commit(tree, &[&base], "merge").await?;
        Ok(repo.merge(&base, &ours, kept).await?)
    }

    async fn checkpoint(&self, tree: &str, message: &str) -> Flow<Option<String>> {
        let Some((repo, git)) = self.git() else { return Ok(None) };
        let commit = repo.commit(tree, &[&self.head().commit], &tidy(message)).await?;
        lock(&self.pending).position.head = Checkpoint { commit: commit.clone(), tree: tree.into() };
        Ok(git.branch.is_some().then_some(commit))
    }

    async fn log(&self) -> Flow<String> {
        let Some(repo) = &self.repo else { return Ok(String::new()) };
        Ok(text::head(&repo.log(&self.head().commit, 20).await?, 4_000).into_owned())
    }

    fn record(&self, cycle: Cycle) {
        lock(&self.pending).cycles.push(cycle);
    }

    fn ask(&self, item: Option<u32>, question: &str) {
        lock(&self.pending).questions.push((item, question.into()));
    }

    fn note(&self, text: String) {
        lock(&self.pending).notes.push(text);
    }

    async fn save(&self, state: State) -> Flow<()> {
        // The step is not over, so a fault that keeps coming back still adds up.
        let strikes = self.run.record(|record| record.strikes);
        self.commit(state, |draft| draft.record.strikes = strikes).await
    }
}

/// A commit message with agents' words in it: no control characters, and a subject of one line.
fn tidy(message: &str) -> String {
    let message = message.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
    let (subject, body) = message.split_once('\n').unwrap_or((&message, ""));
    format!("{}\n\n{}", text::head(subject, 240), body.trim()).trim().to_owned()
}
