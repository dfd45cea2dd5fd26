//! Finding what a job started.
//!
//! The answer is process groups, because a signal to a group cannot be outrun by forking. The job leads a session, and
//! a process can join only a group of its own session, so a descendant's group holds nothing but descendants.

use std::collections::{HashMap, HashSet};
use std::io;
use std::process::Command;

use rustix::process::{self, Pid};

struct Process {
    pid: Pid,
    parent: i32,
    group: Pid,
}

/// The processes that `is_root` picks, and all below them.
fn with_descendants(all: Vec<Process>, is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, others): (Vec<_>, Vec<_>) = all.into_iter().partition(is_root);
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in others {
        children.entry(process.parent).or_default().push(process);
    }
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid.as_raw_pid()).unwrap_or_default());
        next += 1;
    }
    found
}

/// The keeper is a subreaper: orphans become its children, so with no child left there is nothing left.
#[cfg(target_os = "linux")]
pub struct Tree;

#[cfg(target_os = "linux")]
impl Tree {
    pub fn plant(_job: &mut Command) -> io::Result<Self> {
        process::set_child_subreaper(Some(process::getpid()))?;
        Ok(Self)
    }

    pub fn remember(&mut self, _leader: Pid) {}

    pub fn has_strays(&mut self, _leader: Pid) -> bool {
        false
    }

    pub fn groups(&mut self, _leader: Pid) -> HashSet<Pid> {
        let read = |entry: std::fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            from_stat(pid, &std::fs::read(entry.path().join("stat")).ok()?)
        };
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
        let keeper = process::getpid().as_raw_pid();
        with_descendants(all, |process| process.parent == keeper).iter().map(|process| process.group).collect()
    }
}

#[cfg(target_os = "linux")]
fn from_stat(pid: Pid, stat: &[u8]) -> Option<Process> {
    // The process's name stands in brackets before these fields, and may hold any byte.
    let fields = stat.rsplit(|byte| *byte == b')').next()?;
    let mut fields = std::str::from_utf8(fields).ok()?.split_whitespace().skip(1);
    let parent = fields.next()?.parse().ok()?;
    // One that is just being reaped has the group -1.
    let group = fields.next()?.parse().ok().filter(|group| *group > 0)?;
    Some(Process { pid, parent, group: Pid::from_raw(group)? })
}

/// macOS gives orphans to launchd. They are known by their session, or by a mark in the environment that they inherit.
#[cfg(not(target_os = "linux"))]
pub struct Tree {
    mark: std::ffi::OsString,
    sessions: HashSet<Pid>,
}

#[cfg(not(target_os = "linux"))]
impl Tree {
    pub fn plant(job: &mut Command) -> io::Result<Self> {
        let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let id = format!("{}-{started}", std::process::id());
        job.env("AGENTLOOP_JOB", &id);
        Ok(Self { mark: format!("AGENTLOOP_JOB={id}").into(), sessions: HashSet::new() })
    }

    /// Looks while parents still lead to their children.
    pub fn remember(&mut self, leader: Pid) {
        self.groups(leader);
    }

    pub fn has_strays(&mut self, leader: Pid) -> bool {
        !self.groups(leader).is_empty()
    }

    pub fn groups(&mut self, leader: Pid) -> HashSet<Pid> {
        use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

        self.sessions.insert(leader);
        let Ok(mut system) = System::new() else { return HashSet::from([leader]) };
        let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let mut roots = HashSet::new();
        let read = |found: &sysinfo::Process| {
            let pid = Pid::from_raw(found.pid().as_u32().try_into().ok()?)?;
            if self.sessions.contains(&process::getsid(Some(pid)).ok()?) || found.environ().contains(&self.mark) {
                roots.insert(pid);
            }
            Some(Process { pid, parent: found.parent()?.as_u32() as i32, group: process::getpgid(Some(pid)).ok()? })
        };
        let all = system.processes().values().filter_map(read).collect();
        let members = with_descendants(all, |process| roots.contains(&process.pid));
        self.sessions.extend(members.iter().filter_map(|member| process::getsid(Some(member.pid)).ok()));
        members.iter().map(|member| member.group).collect()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_is_being_reaped_has_no_group() {
        let read = |stat: &[u8]| from_stat(Pid::INIT, stat).map(|it| (it.parent, it.group.as_raw_pid()));
        assert_eq!((read(b"1 (a) 2 3) S 7 8 9"), read(b"1 (a) X 0 -1 -1")), (Some((7, 8)), None));
    }
}
