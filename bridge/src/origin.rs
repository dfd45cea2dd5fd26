//! The public address of the bridge.

use agentloop_protocol::{Error, Result, text};
use url::{Host, Url};

/// `scheme://host[:port]` from a URL or a bare name. `what` says where it came from.
pub fn parse(what: &str, given: &str) -> Result<String> {
    let bare = !given.contains("://");
    let url = Url::parse(&if bare { format!("https://{given}") } else { given.into() }).ok();
    let origin = url.and_then(|mut url| {
        let loopback = is_loopback(&url);
        if bare && loopback {
            url.set_scheme("http").ok()?;
        }
        let private = url.scheme() == "https" || (url.scheme() == "http" && loopback);
        let plain = matches!(url.path(), "/" | "/mcp" | "/mcp/") && url.query().is_none() && url.username().is_empty();
        (private && plain).then(|| url.origin().ascii_serialization())
    });
    origin.ok_or_else(|| {
        // A pasted connector URL holds the key after its host.
        let host: Vec<_> = given.split(['/', '?']).take(if bare { 1 } else { 3 }).collect();
        let cause = format!("{what} is not a usable public address: {}.", text::line(&host.join("/"), 200));
        Error::invalid(cause, "Give an https URL with no path or key, such as https://agentloop.example.com.")
    })
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn addresses_become_origins() {
        for (given, origin) in [
            ("A.example.com", Some("https://a.example.com")),
            ("https://a.example.com:443/mcp", Some("https://a.example.com")),
            ("https://a.example.com:8443/", Some("https://a.example.com:8443")),
            ("127.0.0.1:81", Some("http://127.0.0.1:81")),
            ("http://localhost:81", Some("http://localhost:81")),
            ("http://a.example.com", None),
            ("https://a.example.com/prefix", None),
            ("https://me@a.example.com", None),
            ("", None),
        ] {
            assert_eq!(parse("It", given).ok().as_deref(), origin, "{given}");
        }
        assert!(!parse("It", "https://a.example.com/mcp?key=secret").unwrap_err().cause.contains("secret"));
    }
}
