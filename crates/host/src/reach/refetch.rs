//! What each step of a fetch for a worker may touch.

use agentloop_protocol::Site;

use super::{Needs, Reach, caches, real, set, variables};
use crate::machine::{path_entries, var};
use crate::setup::{Phase, Step};

impl Reach {
    /// The site of one step. `check` is what a check in the same workspace would get.
    pub fn refetch_site(&self, check: Needs, step: &Step) -> Site {
        let (online, has_network) = (step.phase != Phase::Install, check.network);
        // Even offline a tool needs the registry settings: it finds a download by the address that it came from.
        let mut needs = Needs { dir: &step.dir, fetching: true, ..check };
        if online {
            needs.top = &step.dir;
            let unseen = std::mem::take(&mut needs.writable);
            needs.readable.retain(|path| !path.starts_with(&step.workspace));
            needs.hidden.extend(unseen.into_iter().chain([step.workspace.clone()]));
        }
        needs.writable.push(step.stage.clone());
        let mut site = self.site(needs);
        site.env.extend(step.env.clone());
        if online {
            let path = path_entries(var(&site.env, "PATH"));
            let path = path.filter(|entry| !entry.starts_with(&step.stage) && !entry.starts_with(&step.workspace));
            let path = std::env::join_paths(path).unwrap_or_default();
            set(&mut site.env, "PATH", path);
        }
        let Some(confinement) = &mut site.confinement else { return site };
        if step.phase != Phase::FillCache {
            let cache = real([self.cache()]);
            confinement.writable.retain(|path| !super::inside(path, &cache));
            caches::keep_scratch_in(&step.stage.join("cache"), &mut site.env);
        }
        if !online && !has_network {
            confinement.network = false;
            variables::OFFLINE.iter().for_each(|(name, value)| set(&mut site.env, name, value));
        }
        site
    }
}
