//! The queue: a free slot goes at once to the oldest run that wants one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::lock;

pub(crate) struct Slots(Mutex<Queue>);

struct Queue {
    free: usize,
    /// By launch order.
    waiting: BTreeMap<i64, Arc<Notify>>,
}

/// A place in the queue, and then a slot. Dropping it gives up either.
pub(crate) struct Ticket {
    slots: Arc<Slots>,
    order: i64,
    granted: Arc<Notify>,
}

impl Slots {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Queue { free: count, waiting: BTreeMap::new() })))
    }

    pub fn join(self: &Arc<Self>, order: i64) -> Ticket {
        let granted = Arc::new(Notify::new());
        let mut queue = lock(&self.0);
        queue.waiting.insert(order, granted.clone());
        queue.grant();
        Ticket { slots: self.clone(), order, granted }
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
        while lock(&self.slots.0).waiting.contains_key(&self.order) {
            self.granted.notified().await;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queue = lock(&self.slots.0);
        if queue.waiting.remove(&self.order).is_none() {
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
}
