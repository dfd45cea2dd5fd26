//! Wall-clock time.

use std::time::Duration;

use agentloop_protocol::Millis;
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

/// Timers stand still while the machine sleeps, so a long wait looks at the clock now and then.
pub(crate) async fn reach(time: Option<Millis>) {
    let Some(time) = time else { return std::future::pending().await };
    while let Ok(left @ 1..) = u64::try_from(time - now()) {
        tokio::time::sleep(Duration::from_millis(left.min(60_000))).await;
    }
}

pub(crate) fn minutes(minutes: f64) -> u64 {
    (minutes * 60_000.0) as u64
}

/// For a person on this machine.
pub(crate) fn show(time: Millis) -> String {
    let time = Timestamp::from_millisecond(time).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}
