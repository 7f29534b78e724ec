//! What our HTTP clients and servers have in common.

use std::{io::Write, net::IpAddr, path::Path};

use anyhow::{Result, ensure};
use flate2::{Compression, write::GzEncoder};
use reqwest::{
    Certificate, ClientBuilder, Url,
    header::{AUTHORIZATION, HeaderMap},
    redirect,
};

use super::{LARGEST_SETTINGS_FILE, PROGRAM, read_text};

/// A client for one address that the user named. `has_own_route` says that the caller will add a CA or a proxy.
pub fn client_for(url: &Url, has_own_route: bool) -> ClientBuilder {
    // It fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds on every target with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the request to an address that the user never named.
    let mut builder = reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(format!("{PROGRAM}/{}", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" && !has_own_route {
        // A container may have no system roots, and needs none for this.
        builder = builder.tls_certs_only([]);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder
}

/// Makes the client trust only the CAs in this file.
pub fn trusting(builder: ClientBuilder, file: &Path) -> Result<ClientBuilder> {
    let pem = read_text(file, LARGEST_SETTINGS_FILE)?;
    let roots = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
    ensure!(!roots.is_empty(), "{} holds no certificate in PEM", file.display());
    Ok(builder.tls_certs_only(roots))
}

pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Only the innermost cause: the outer ones repeat the address, which can hold a secret.
pub fn cause_of(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}

/// The token in a request's `Authorization` header. Empty if it has none.
pub fn bearer(headers: &HeaderMap) -> &[u8] {
    let parts = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or(b"", |(_, token)| token.trim().as_bytes())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
