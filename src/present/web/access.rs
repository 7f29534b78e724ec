//! Who may use the page: a browser on this machine, on the page's own site, that has the token.

use std::{fs, io::Write, net::IpAddr, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow};
use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE},
        uri::Authority,
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use crate::base::{private_file, private_folder};

const FILE: &str = "page-token";
const TOKEN_LENGTH: usize = 32;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// It travels in a header. A cookie would go to every other port of this host too.
#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    /// Makes one up if the folder holds none, or only the part of one that a crash left.
    pub fn kept_in(folder: &Path) -> Result<Token> {
        let path = folder.join(FILE);
        let kept = fs::read_to_string(&path).unwrap_or_default();
        let kept = kept.trim();
        if kept.len() >= TOKEN_LENGTH && kept.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Ok(Token(kept.into()));
        }
        let mut random = [0; TOKEN_LENGTH / 2];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make up the page's token: {error}"))?;
        let token = format!("{:0TOKEN_LENGTH$x}", u128::from_le_bytes(random));
        private_folder(folder)
            .and_then(|()| writeln!(private_file().create(true).truncate(true).open(&path)?, "{token}"))
            .with_context(|| format!("cannot write the page's token to {}", path.display()))?;
        Ok(Token(token.into()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

pub async fn require_token(State(token): State<Token>, request: Request, next: Next) -> Response {
    let given = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if given.is_some_and(|given| given.ct_eq(token.0.as_bytes()).into()) {
        return next.run(request).await;
    }
    let advice = "This needs the page's token. Open the link that `claude-agent-exporter serve` prints at its start.";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response()
}

pub async fn own_site_only(headers: HeaderMap, request: Request, next: Next) -> Response {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let refusal = match (header(HOST).filter(|host| is_loopback(host)), header(ORIGIN)) {
        (None, _) => Some("The page answers only under the name localhost or a loopback address."),
        (Some(host), Some(origin)) if origin.strip_prefix("http://") != Some(host) => {
            Some("The page does not answer other sites.")
        }
        _ => None,
    };
    let mut response = match refusal {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Any other name could be one that a web site has pointed here. Any port will do, as a tunnel changes it.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
