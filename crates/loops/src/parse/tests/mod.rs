mod lines;
mod plans;
mod properties;
mod verdicts;
