//! The stated limits.

pub const REQUEST_BYTES: usize = 2 << 20;
/// A prompt, a plan, a goal, guidelines or context.
pub const TEXT_BYTES: usize = 512 << 10;
pub const ITEMS: usize = 500;
pub const CYCLES: u32 = 500;
pub const MESSAGE_CHARS: usize = 20_000;
pub const QUEUED_RUNS: usize = 1_000;
pub const TRANSCRIPT_BYTES: u64 = 256 << 20;
pub const LINE_BYTES: usize = 16 << 20;
/// A whole MCP result.
pub const RESULT_CHARS: usize = 40_000;
/// One page of text, sized so that a result can hold it twice, escaped.
pub const PAGE_BYTES: usize = 14_000;
pub const WAIT_SECONDS: u32 = 45;
