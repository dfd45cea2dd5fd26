//! The files of one checkout, to and from trees, through an index of our own.
//!
//! `git add` would be shorter, but it runs git inside nested repositories, and gives up at the first odd file.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_protocol::{Doing, Result};
use tokio::sync::OnceCell;

use super::command::{Call, fields, lossy, terminated};
use super::disk::{self, native};
use super::excludes::Excludes;
use super::placeholders;
use super::repo::Repo;
use super::submodules::PATCH_MARK;
use super::survey::{Paths, Survey};
use super::trees::index_entry;

pub(super) struct Files {
    pub repo: Repo,
    index: PathBuf,
    /// The last commit, or its tree: what it holds counts as tracked.
    pub base: String,
    /// The folder that is covered, with a final `/`; empty for all.
    pub prefix: String,
    pub excludes: Excludes,
    tracked_folders: OnceCell<Vec<String>>,
    /// Untracked files that are left out and left alone, whatever the ignore rules come to say.
    pub borrowed: HashSet<Vec<u8>>,
    /// The same, for what setup made.
    pub made: HashSet<Vec<u8>>,
    /// The folder is the user's, so a snapshot tidies nothing in it.
    pub in_place: bool,
    /// What the index holds, if that is known.
    tree: Option<String>,
}

impl Files {
    pub fn new(repo: Repo, index: PathBuf, base: &str) -> Self {
        let (prefix, excludes, tracked_folders, borrowed, made, in_place, tree) = Default::default();
        Self { repo, index, base: base.into(), prefix, excludes, tracked_folders, borrowed, made, in_place, tree }
    }

    pub fn root(&self) -> &Path {
        &self.repo.place.root
    }

    pub fn index(&self) -> &Path {
        &self.index
    }

    /// Whether the index is known to be `tree`.
    pub fn holds(&self, tree: &str) -> bool {
        self.tree.as_deref() == Some(tree)
    }

    fn call(&self) -> Call {
        self.repo.call().index(&self.index)
    }

    /// Nobody else writes this index, so a lock on it was left by a call that was cut short.
    fn write(&mut self) -> Call {
        self.tree = None;
        let _ = fs::remove_file(self.index.with_added_extension("lock"));
        self.call()
    }

    fn scope(&self) -> impl Iterator<Item = &str> {
        ["--", &self.prefix].into_iter().filter(|arg| !arg.is_empty())
    }

    /// Sets the index to the base, and leaves the files.
    pub async fn reset_index(&mut self) -> Result<()> {
        self.move_base(&self.base.clone()).await
    }

    pub async fn move_base(&mut self, base: &str) -> Result<()> {
        self.write().args(["read-tree", "--reset", "--end-of-options", base]).run().await?;
        self.base = base.into();
        Ok(())
    }

    /// Rebuilds an index that a power cut has damaged.
    pub async fn mend_index(&mut self) -> Result<()> {
        if self.index.exists() && self.write_tree().await.is_ok() {
            return Ok(());
        }
        disk::remove(&self.index).doing("remove a damaged index")?;
        self.reset_index().await
    }

    pub async fn check_out(&mut self, tree: &str) -> Result<()> {
        self.write().offline().args(["read-tree", "--reset", "-u", "--end-of-options", tree]).run().await
    }

    async fn write_tree(&mut self) -> Result<String> {
        let tree = match self.tree.take() {
            Some(tree) => tree,
            None => self.write().args(["write-tree"]).line().await?,
        };
        Ok(self.tree.insert(tree).clone())
    }

    pub async fn add(&mut self, paths: &[Vec<u8>]) -> Result<()> {
        // git gives up on all at one file that is not in its `working-tree-encoding`, so that file is sought by halves.
        let mut batches = vec![paths];
        while let Some(batch) = batches.pop() {
            match (self.update(&["--add", "--remove", "--replace", "-z", "--stdin"], batch).await, batch) {
                (Err(error), [path]) if is_about_encoding(&error.cause) => self.add_unconverted(path).await?,
                (Err(error), _) if is_about_encoding(&error.cause) => {
                    batches.extend(batch.chunks(batch.len().div_ceil(2)))
                }
                (result, _) => result?,
            }
        }
        Ok(())
    }

    async fn add_unconverted(&mut self, path: &[u8]) -> Result<()> {
        let store = self.call().args(["hash-object", "-w", "--no-filters", "--"]).args([native(path)]);
        let mode = if disk::is_executable(&self.root().join(native(path))) { "100755" } else { "100644" };
        let entry = index_entry(mode, &store.line().await?, path);
        self.update(&["-z", "--index-info"], &[entry]).await
    }

    async fn forget(&mut self, paths: &[Vec<u8>]) -> Result<()> {
        self.update(&["--force-remove", "-z", "--stdin"], paths).await
    }

    async fn update(&mut self, options: &[&str], lines: &[Vec<u8>]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.write().args(["update-index"]).args(options).input(terminated(lines)).run().await
    }

    /// Files that the index lacks. A nested repository is listed as its folder, with a final `/`.
    async fn untracked(&self) -> Result<Paths> {
        let others = || self.call().args(["ls-files", "-z", "--others", "--exclude-standard"]);
        let list = || others().args(self.excludes.everywhere()).args(self.scope()).output();
        let folders = self.tracked_folders.get_or_try_init(|| self.excludes.tracked_folders(self.call(), self.scope()));
        let (mut listed, folders) = tokio::try_join!(list(), folders)?;
        if !self.in_place && listed.stderr.contains("Permission denied") {
            self.unlock_folders().await?;
            listed = list().await?;
        }
        let mut listed = listed.success()?;
        if !folders.is_empty() {
            listed.extend(others().args(self.excludes.in_tracked_folders()).args(["--"]).args(folders).bytes().await?);
        }
        let counts = |path: &&[u8]| !self.borrowed.contains(*path) && !self.made.contains(*path);
        Ok(fields(&listed).filter(counts).map(Vec::from).collect())
    }

    /// Files that the index lacks, ignored ones too, but for those that are excluded or borrowed.
    pub async fn left_out(&self) -> Result<Vec<String>> {
        let listed = self.call().args(["ls-files", "-z", "--others"]).args(self.excludes.everywhere()).bytes().await?;
        let paths = fields(&listed).filter(|path| !self.borrowed.contains(*path));
        Ok(paths.filter_map(|path| str::from_utf8(path).ok()).map(Into::into).collect())
    }

    async fn unlock_folders(&self) -> Result<()> {
        let root = self.root().to_owned();
        tokio::task::spawn_blocking(move || disk::unlock_folders(&root)).await.doing("open the workspace's folders")
    }

    /// Paths that the index has and `tree` does not.
    async fn added_since(&self, tree: &str) -> Result<Paths> {
        let list = ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", "--end-of-options", tree, "--"];
        Ok(fields(&self.call().args(list).bytes().await?).map(Vec::from).collect())
    }

    pub async fn snapshot(&mut self) -> Result<String> {
        if !self.in_place {
            placeholders::clear(self.root());
        }
        let mut opened = HashSet::new();
        let mut rules_changed = false;
        loop {
            let survey = self.survey().await?;
            rules_changed |= survey.present.iter().chain(&survey.gone).any(|path| is_ignore_file(path));
            self.forget(&survey.gone).await?;
            self.add(&survey.present).await?;
            let closed: Paths = survey.closed.into_iter().filter(|folder| opened.insert(folder.clone())).collect();
            if closed.is_empty() {
                break;
            }
            // git looks into any folder in which the index has an entry. The next round finds this one gone.
            let id = "1".repeat(self.base.len());
            let probe = |folder: &Vec<u8>| index_entry("100644", &id, &[folder, &b".agentloop-probe"[..]].concat());
            self.update(&["-z", "--index-info"], &closed.iter().map(probe).collect::<Paths>()).await?;
        }
        if rules_changed {
            self.forget_ignored().await?;
        }
        self.write_tree().await
    }

    async fn survey(&self) -> Result<Survey> {
        // With `dirty`, git starts nothing inside a submodule.
        let list = || self.call().args(["diff-files", "-z", "--ignore-submodules=dirty"]).args(self.scope()).output();
        let (mut changed, untracked) = tokio::try_join!(list(), self.untracked())?;
        if !self.in_place && changed.stderr.contains("Permission denied") {
            changed = list().await?;
        }
        let (changed, root, in_place) = (changed.success()?, self.root().to_owned(), self.in_place);
        let sort = move || Ok(Survey::of(&root, in_place, &changed, untracked));
        disk::blocking("look at the workspace's files", sort).await
    }

    /// Drops what an earlier snapshot took and a new rule ignores, such as a build that came before `.gitignore`.
    async fn forget_ignored(&mut self) -> Result<()> {
        let list = self.call().args(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]).bytes().await?;
        let ignored: HashSet<_> = fields(&list).collect();
        if ignored.is_empty() {
            return Ok(());
        }
        let mut added = self.added_since(&self.base).await?;
        added.retain(|path| ignored.contains(&path[..]) && !lossy(path).contains(PATCH_MARK));
        self.forget(&added).await
    }

    /// Gives a regular file of the last snapshot new content, as git stores it, and looks at no other file.
    pub async fn rewrite(&mut self, path: &str, bytes: &[u8]) -> Result<String> {
        let tree = self.write_tree().await?;
        let store = self.call().args(["hash-object", "-w", "--stdin"]).input(bytes).line();
        let (old, id) = tokio::try_join!(self.repo.blob(&tree, path), store)?;
        let mode = old.ok_or("it is not a file of the workspace").doing(format_args!("write {path}"))?.mode;
        self.update(&["-z", "--index-info"], &[index_entry(&mode, &id, path.as_bytes())]).await?;
        let check_out = async |files: &mut Self| {
            files.write().offline().args(["checkout-index", "--force", "--index", "--", path]).run().await
        };
        if check_out(self).await.is_err() {
            self.unlock_folders().await?;
            check_out(self).await?;
        }
        self.write_tree().await
    }

    /// Makes the files equal `tree`. What to leave alone is decided by the ignore rules in `tree`.
    pub async fn restore(&mut self, tree: &str) -> Result<()> {
        if self.holds(tree) {
            return Ok(());
        }
        if self.replace_files(tree).await.is_err() {
            // An agent may have left a folder that cannot be written.
            self.unlock_folders().await?;
            self.replace_files(tree).await?;
        }
        Ok(())
    }

    async fn replace_files(&mut self, tree: &str) -> Result<()> {
        // Out of the index, the extra files are safe from git until the right rules are back.
        let extra = self.added_since(tree).await?;
        self.forget(&extra).await?;
        self.check_out(tree).await?;
        let mut removed = HashSet::new();
        loop {
            let untracked = self.untracked().await?;
            // Removing one of these changes what git lists.
            let (hiding, plain): (Paths, Paths) = untracked
                .into_iter()
                .partition(|path| (is_ignore_file(path) || path.ends_with(b"/")) && removed.insert(path.clone()));
            let last = hiding.is_empty();
            let (root, doomed) = (self.root().to_owned(), if last { plain } else { hiding });
            let sweep = move || doomed.iter().try_for_each(|path| remove_untracked(&root, path));
            disk::blocking("remove files from the workspace", sweep).await?;
            if last {
                return Ok(());
            }
        }
    }
}

/// By the words of git's `convert.c`.
fn is_about_encoding(said: &str) -> bool {
    ["fatal: BOM is ", "fatal: failed to encode ", "fatal: encoding '"].iter().any(|words| said.contains(words))
}

fn is_ignore_file(path: &[u8]) -> bool {
    path == b".gitignore" || path.ends_with(b"/.gitignore")
}

/// Removes a file, or the `.git` of a nested repository, and the folders that this empties.
fn remove_untracked(root: &Path, path: &[u8]) -> std::io::Result<()> {
    let relative = if path.ends_with(b"/") { native(path).join(".git") } else { native(path) };
    disk::remove(&root.join(&relative))?;
    let mut folders = relative.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    let _ = folders.try_for_each(|folder| fs::remove_dir(root.join(folder)));
    Ok(())
}

/// Runs `work` on the files under `root`. If it is slow, looks for a FIFO on which git would wait for ever.
pub(super) async fn unwedged<T>(root: &Path, work: impl Future<Output = T>) -> T {
    let (mut work, mut patience) = (std::pin::pin!(work), Duration::from_secs(1));
    loop {
        if let Ok(done) = tokio::time::timeout(patience, &mut work).await {
            return done;
        }
        let root = root.to_owned();
        tokio::task::spawn_blocking(move || disk::clear_fifos(&root));
        patience *= 2;
    }
}
