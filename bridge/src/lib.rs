//! The MCP server, its authentication and tunnels.
