//! The rules of each kind of run, its prompts, and the parsers of what people and agents write.
//!
//! Each kind is a serialisable [`State`] with one `step`, and acts only through the [`Context`] that it is handed.
//! Start at `task.rs`, `plan/mod.rs`, `metric/mod.rs` or `goal/mod.rs`: each lists its transitions at the top.

mod brief;
mod context;
mod gates;
mod goal;
mod items;
mod judge;
mod metric;
pub mod noise;
pub mod parse;
mod plan;
mod prompt;
mod state;
mod task;
mod work;

pub use brief::{Brief, MEMORY, MetricBrief, Place, exactly, globs};
pub use context::{Ask, Checkpoint, Context, Desk, Flow, Halt, Proof, Reply};
pub use prompt::{GUIDELINES, RESEARCH_GUIDELINES, STATE};
pub use state::{End, State, Step};
