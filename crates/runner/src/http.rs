//! Outgoing HTTP.

/// The one way to make a client, so that TLS is set up. Callers that aim at loopback add `no_proxy`.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
pub fn http_client() -> reqwest::ClientBuilder {
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("agentloop/", env!("CARGO_PKG_VERSION")))
}
