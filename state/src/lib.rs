//! The store of runs, messages, events and transcripts.
