//! The real agent CLIs, against a scripted model, on Linux.
//!
//! `AGENTLOOP_TEST_TOOLS` names the folder that holds them. Bubblewrap, socat, Node, Python and the package registries
//! are needed too. Whatever is missing fails a test.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod confinement;
mod loops;
mod machine;
mod projects;
mod research;
mod sessions;
mod trouble;
