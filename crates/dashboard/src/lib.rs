//! The local HTTP API and the web page.
