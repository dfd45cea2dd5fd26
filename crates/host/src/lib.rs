//! Processes, the sandbox and git workspaces.
