//! Reading what people, models and evaluations write.

mod answer;
mod dissent;
mod encoding;
mod found;
mod mask;
mod metric;
mod outline;
mod plan;
mod repeats;
mod report;
mod select;
mod stages;
#[cfg(test)]
mod tests;
mod topic;
mod verdict;
mod verify;
mod voice;
mod words;

pub use answer::{Assignment, assignments};
pub use encoding::decode;
pub use metric::{metric, metrics};
pub use plan::{PlanItem, Unread, goal, plan, preamble, tick_goal, tick_plan, unread};
pub use report::{Report, ReportStatus, report};
pub use verdict::{Verdict, verdict};
pub use verify::verify_cmd;

/// A regular expression that is compiled at its first use.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is a tested constant"));
        &*COMPILED
    }};
}
use pattern;
