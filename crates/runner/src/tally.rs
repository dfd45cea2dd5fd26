//! What a run has spent.

use agentloop_protocol::{Result, SessionView};

use crate::runner::Shared;

/// Dollars for a token, until a session of the run has reported its cost.
const USUAL_PRICE: f64 = 1e-6;

/// What a run's sessions add up to, those of steps that were dropped included.
#[derive(Default)]
pub(crate) struct Tally {
    pub sessions: u32,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
    /// Those of `tokens` whose session died before it gave its cost.
    unpriced: u64,
    /// What each session that is under way may spend.
    grants: Vec<f64>,
}

impl Tally {
    pub fn of(sessions: &[SessionView]) -> Self {
        let mut tally = Self { sessions: sessions.last().map_or(0, |last| last.number), ..Self::default() };
        sessions.iter().for_each(|session| tally.add(session));
        tally
    }

    /// For a new shift, which ends the sessions that were left open.
    pub fn load(shared: &Shared, run: &str) -> Result<Self> {
        let sessions = shared.store.read(|db| db.sessions(run))?;
        let tally = Self::of(&sessions);
        for mut session in sessions.into_iter().filter(|session| session.ended_at.is_none()) {
            // Its daemon died. When is not known.
            session.ended_at = Some(session.started_at);
            let run = run.to_owned();
            drop(shared.store.write(move |db| db.save_session(&run, &session)));
        }
        Ok(tally)
    }

    pub fn add(&mut self, session: &SessionView) {
        self.cost_usd = session.cost_usd.map(|cost| cost + self.cost_usd.unwrap_or(0.0)).or(self.cost_usd);
        self.tokens = session.tokens.map(|tokens| tokens.saturating_add(self.tokens.unwrap_or(0))).or(self.tokens);
        self.unpriced =
            self.unpriced.saturating_add(session.tokens.filter(|_| session.cost_usd.is_none()).unwrap_or(0));
    }

    /// What counts toward `maxCostUsd`: the cost, and an estimate for tokens that have none.
    pub fn spent(&self) -> Option<f64> {
        let priced = self.tokens.unwrap_or(0) - self.unpriced;
        let price = self.cost_usd.filter(|_| priced > 0).map_or(USUAL_PRICE, |cost| cost / priced as f64);
        if self.unpriced == 0 {
            self.cost_usd
        } else {
            Some(self.cost_usd.unwrap_or(0.0) + price * self.unpriced as f64)
        }
    }

    /// Sets aside for a session its share of what `sharers` have left of `cap`.
    pub fn grant(&mut self, cap: f64, sharers: usize) -> f64 {
        let free = cap - self.spent().unwrap_or(0.0) - self.grants.iter().sum::<f64>();
        let grant = free.max(0.0) / sharers.saturating_sub(self.grants.len()).max(1) as f64;
        self.grants.push(grant);
        grant
    }

    pub fn release(&mut self, grant: Option<f64>) {
        self.grants.iter().position(|held| Some(*held) == grant).map(|at| self.grants.swap_remove(at));
    }

    pub fn totals(&self) -> (Option<f64>, Option<u64>) {
        (self.cost_usd.map(|cost| (cost * 1e6).round() / 1e6), self.tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_granted_nothing_that_others_hold() {
        let mut tally = Tally::default();
        assert_eq!([0; 4].map(|_| tally.grant(10.0, 4)), [2.5; 4]);
        tally.release(Some(2.5));
        tally.add(&SessionView { cost_usd: Some(2.0), ..SessionView::default() });
        assert_eq!(tally.grant(10.0, 4), 0.5);
    }
}
