mod lines;
mod plans;
mod properties;
mod shapes;
mod verdicts;
