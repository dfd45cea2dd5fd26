//! Adapters for agent CLIs.
