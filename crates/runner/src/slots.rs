//! The queue: a free slot goes at once to the oldest run that wants one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::lock;

pub(crate) struct Slots(Mutex<Queue>);

struct Queue {
    free: usize,
    waiting: BTreeMap<Place, Arc<Notify>>,
    joined: u64,
}

/// Launch order first. A run that is resumed as it ends has two tickets for a moment, which the count tells apart.
type Place = (i64, u64);

/// A place in the queue, and then a slot. Dropping it gives up either.
pub(crate) struct Ticket {
    slots: Arc<Slots>,
    place: Place,
    granted: Arc<Notify>,
}

impl Slots {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Queue { free: count, waiting: BTreeMap::new(), joined: 0 })))
    }

    pub fn join(self: &Arc<Self>, order: i64) -> Ticket {
        let granted = Arc::new(Notify::new());
        let mut queue = lock(&self.0);
        queue.joined += 1;
        let place = (order, queue.joined);
        queue.waiting.insert(place, granted.clone());
        queue.grant();
        Ticket { slots: self.clone(), place, granted }
    }

    pub fn queued(&self) -> usize {
        lock(&self.0).waiting.len()
    }
}

impl Queue {
    fn grant(&mut self) {
        while self.free > 0
            && let Some((_, granted)) = self.waiting.pop_first()
        {
            self.free -= 1;
            granted.notify_one();
        }
    }
}

impl Ticket {
    pub async fn granted(&self) {
        while lock(&self.slots.0).waiting.contains_key(&self.place) {
            self.granted.notified().await;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queue = lock(&self.slots.0);
        if queue.waiting.remove(&self.place).is_none() {
            queue.free += 1;
            queue.grant();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_oldest_run_gets_the_free_slot() {
        let slots = Slots::new(1);
        let [first, young, gone, old] = [5, 9, 1, 2].map(|order| slots.join(order));
        let has = |ticket: &Ticket| ticket.granted().now_or_never().is_some();
        assert!(has(&first) && !has(&old));
        drop((gone, first));
        assert!(has(&old) && !has(&young));
    }

    #[test]
    fn a_runs_old_ticket_does_not_disturb_its_new_one() {
        let slots = Slots::new(1);
        let [ended, other, resumed] = [5, 1, 5].map(|order| slots.join(order));
        assert!(ended.granted().now_or_never().is_some());
        drop(ended);
        assert!(other.granted().now_or_never().is_some() && resumed.granted().now_or_never().is_none());
    }
}
