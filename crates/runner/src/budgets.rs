//! What a run may spend, and the ranges of the numbers that say so.

use std::ops::RangeInclusive;

use agentloop_protocol::{ControlRun, Error, Launch, Millis, Result, limits, text};
use jiff::civil::Time;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::clock::{self, now};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Budgets {
    pub max_cycles: Option<u32>,
    pub max_cost_usd: Option<f64>,
    pub max_minutes: Option<f64>,
    /// When `max_minutes` began to count: at the first step, or at the resume that set it.
    pub since: Option<Millis>,
    pub stop_at: Option<Millis>,
    pub quota_reserve: Option<f64>,
}

pub(crate) fn within<T: PartialOrd + std::fmt::Display>(
    name: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<Option<T>> {
    match value {
        Some(value) if !range.contains(&value) => Err(Error::invalid(
            format!("`{name}` is {value}, which is out of range."),
            format!("Give a number from {} to {}.", range.start(), range.end()),
        )),
        value => Ok(value),
    }
}

impl Budgets {
    pub fn of(launch: &Launch) -> Result<Self> {
        let mut budgets = Self::default();
        budgets.renew(&ControlRun {
            max_cycles: launch.max_cycles,
            max_iterations: launch.max_iterations,
            max_cost_usd: launch.max_cost_usd,
            max_minutes: launch.max_minutes,
            stop_at: launch.stop_at.clone(),
            quota_reserve: launch.quota_reserve,
            ..ControlRun::default()
        })?;
        Ok(budgets)
    }

    /// Takes the budgets that `new` gives, and keeps the others.
    pub fn renew(&mut self, new: &ControlRun) -> Result<()> {
        let cycles = 1..=i64::from(limits::CYCLES);
        let max_cycles = within("maxCycles", new.max_cycles, cycles.clone())?.or(within(
            "maxIterations",
            new.max_iterations,
            cycles,
        )?);
        self.max_cycles = max_cycles.map(|cycles| cycles as u32).or(self.max_cycles);
        self.max_cost_usd = within("maxCostUsd", new.max_cost_usd, 0.0001..=1e6)?.or(self.max_cost_usd);
        self.quota_reserve = within("quotaReserve", new.quota_reserve, 0.0..=99.0)?.or(self.quota_reserve);
        self.stop_at =
            new.stop_at.as_deref().map(|time| stop_time(time, &ZonedDateTime::now())).transpose()?.or(self.stop_at);
        if let Some(minutes) = within("maxMinutes", new.max_minutes, 0.001..=525_600.0)? {
            (self.max_minutes, self.since) = (Some(minutes), None);
        }
        Ok(())
    }

    fn minutes_end(&self) -> Option<Millis> {
        Some(self.since? + clock::minutes(self.max_minutes?) as Millis)
    }

    pub fn deadline(&self) -> Option<Millis> {
        [self.minutes_end(), self.stop_at].into_iter().flatten().min()
    }

    /// Which of the money and the time has run out, as a sentence.
    pub fn spent(&self, cost_usd: Option<f64>) -> Option<String> {
        if let Some((cost, cap)) = cost_usd.zip(self.max_cost_usd).filter(|(cost, cap)| cost >= cap) {
            Some(format!("It has cost ${cost:.2}, and `maxCostUsd` is {cap}."))
        } else if self.minutes_end().is_some_and(|end| end <= now()) {
            self.max_minutes.map(|minutes| format!("Its `maxMinutes` of {minutes} have passed."))
        } else {
            self.stop_at
                .filter(|time| *time <= now())
                .map(|time| format!("Its `stopAt` time, {}, has come.", clock::show(time)))
        }
    }
}

/// A time of day means its next occurrence.
fn stop_time(given: &str, now: &ZonedDateTime) -> Result<Millis> {
    let given = given.trim();
    let refuse = |problem: &str| {
        let remedy = "Give a local time such as 07:30, or an RFC 3339 time such as 2030-01-02T07:30:00Z.";
        Error::invalid(format!("`stopAt` {problem}: `{}`.", text::line(given, 60)), remedy)
    };
    let time = match Time::strptime("%H:%M", given) {
        Ok(time) => {
            let day = if time > now.time() { Ok(now.date()) } else { now.date().tomorrow() };
            day.and_then(|day| day.to_datetime(time).to_zoned_datetime(now.time_zone().clone()))
                .map(|time| time.timestamp())
        }
        Err(_) => given.parse::<Timestamp>(),
    };
    let time = time.map_err(|_| refuse("is not a time"))?;
    if time <= now.timestamp() { Err(refuse("is in the past")) } else { Ok(time.as_millisecond()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_time_is_the_next_such_moment() {
        let now: ZonedDateTime = "2030-01-02T22:00:00+01:00[+01:00]".parse().unwrap();
        let hours =
            |given| stop_time(given, &now).map(|time| (time - now.timestamp().as_millisecond()) as f64 / 3.6e6).ok();
        let given = ["23:30", "7:00", "22:00", "2030-01-03T00:00:00Z", "2030-01-01T00:00:00Z", "25:00", "soon"];
        assert_eq!(given.map(hours), [Some(1.5), Some(9.0), Some(24.0), Some(3.0), None, None, None]);
    }
}
