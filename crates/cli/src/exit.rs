//! Exit codes. 2 is clap's, for a wrong command line.

use agentloop_protocol::Status;

pub const SUCCESS: u8 = 0;
pub const ERROR: u8 = 1;
pub const DETACHED: u8 = 130;
pub const BROKEN_PIPE: u8 = 141;

pub const HELP: &str = "Exit codes of run, task, metric, goal and watch:
  0 passed or done   3 partial   4 incomplete   5 maxed   6 stuck   7 failed   8 cancelled
  9 paused, or waiting for an answer, with no terminal to wait on
  1 refused   2 wrong arguments   130 detached by Ctrl-C";

pub fn of(status: Status) -> u8 {
    match status {
        Status::Done | Status::Passed => SUCCESS,
        Status::Partial => 3,
        Status::Incomplete => 4,
        Status::Maxed => 5,
        Status::Stuck => 6,
        Status::Failed => 7,
        Status::Cancelled => 8,
        Status::Queued | Status::Running | Status::Waiting | Status::Paused => 9,
    }
}
