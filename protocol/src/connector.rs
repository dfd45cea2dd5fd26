//! How chats reach the bridge, as the local CLI and dashboard see and change it.

use macro_rules_attribute::apply;

use crate::{Millis, TunnelProvider};

#[apply(record)]
pub struct ConnectorView {
    /// The MCP endpoint on loopback, without a key.
    pub local_url: String,
    /// The public MCP endpoint, without a key.
    pub public_url: Option<String>,
    /// Whether the public URL survives a restart.
    pub lasting: Option<bool>,
    pub oauth: bool,
    pub tunnel: TunnelStatus,
    pub provider: Option<TunnelProvider>,
    /// What is wrong with the tunnel, and the remedy.
    pub problem: Option<String>,
    pub clients: Vec<ClientView>,
    /// Only in the answer to `reveal` and `rotateKey`.
    pub key: Option<String>,
    /// Only in the answer to `pair`.
    pub pairing_code: Option<String>,
    pub pairing_expires_at: Option<Millis>,
}

#[apply(words)]
pub enum TunnelStatus {
    #[default]
    Off,
    Starting,
    Up,
    /// It died or failed its test, and will be tried again.
    Down,
}

/// A client that signed in through OAuth.
#[apply(record)]
pub struct ClientView {
    pub id: String,
    pub name: String,
    pub redirect_host: String,
    pub granted_at: Millis,
}

#[apply(request)]
pub struct ChangeConnector {
    pub action: ConnectorAction,
    /// With `startTunnel`; by default the configured one, or the first that is installed.
    pub provider: Option<TunnelProvider>,
    /// With `revoke`.
    pub client: Option<String>,
}

#[apply(words)]
pub enum ConnectorAction {
    #[default]
    Reveal,
    StartTunnel,
    StopTunnel,
    Pair,
    Revoke,
    RotateKey,
}
