//! Sends one encoded request and waits for the answer. HTTP and gRPC share one client, with its TLS and its proxies.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use reqwest::{Certificate, Identity, Proxy, redirect};
use tokio::runtime::Runtime;

use super::{Endpoint, Verdict, grpc};
use crate::{
    base::PROGRAM,
    export::otlp::{Compression, Protocol},
    model::text::{clipped, plain},
};

const LARGEST_ANSWER: usize = 4 << 20;

/// It blocks, so it belongs on a thread of its own.
pub struct Client {
    pub endpoint: Endpoint,
    http: reqwest::Client,
    runtime: Runtime,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Result<Client> {
        // It fails only if a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds on every target with a C compiler alone"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let options = &endpoint.options;
        // A redirect would take the headers to an address that the user never named.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(format!("{PROGRAM}/{}", env!("CARGO_PKG_VERSION")));
        if let Some(file) = &options.ca_file {
            let roots = Certificate::from_pem_bundle(&read(file)?).unwrap_or_default();
            ensure!(!roots.is_empty(), "{} holds no certificate in PEM", file.display());
            builder = builder.tls_certs_only(roots);
        } else if endpoint.url.scheme() == "http" && options.proxy.is_none() {
            // A container may have no system roots, and needs none for this.
            builder = builder.tls_certs_only([]);
        }
        ensure!(
            options.client_key_file.is_none() || options.client_cert_file.is_some(),
            "--otlp-client-key-file needs --otlp-client-cert-file"
        );
        if let Some(file) = &options.client_cert_file {
            let key = options.client_key_file.as_deref().map(read).transpose()?.unwrap_or_default();
            let identity = Identity::from_pem(&[read(file)?, key].join(&b'\n')).ok();
            builder = builder.identity(identity.with_context(|| {
                format!("{} and its key are not a certificate and an unencrypted key in PEM", file.display())
            })?);
        }
        let host = endpoint.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if let Some(proxy) = &options.proxy {
            builder = builder.proxy(
                Proxy::all(&proxy.0).ok().context("--otlp-proxy is no address; write it like http://proxy:3128")?,
            );
        } else if host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback()) {
            builder = builder.no_proxy();
        }
        if options.protocol == Some(Protocol::Grpc) {
            builder = builder.http2_prior_knowledge();
        }
        let http = builder.build().context("cannot set up TLS; name a CA with --otlp-ca-file")?;
        Ok(Client { endpoint, http, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()? })
    }

    pub fn send(&self, request: Bytes) -> Verdict {
        let timeout = self.endpoint.timeout();
        let exchange = async {
            let headers = self.endpoint.headers()?;
            match self.endpoint.options.protocol.unwrap_or_default() {
                Protocol::Http => self.post(headers, request).await,
                Protocol::Grpc => grpc::call(&self.http, &self.endpoint, headers, request).await,
            }
        };
        let verdict = match self.runtime.block_on(async { tokio::time::timeout(timeout, exchange).await }) {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(error)) => match error.downcast_ref().map(reqwest::Error::is_connect) {
                Some(true) => Verdict::wait(unreachable(&error)),
                Some(false) => Verdict::Failed(unreachable(&error)),
                None => Verdict::wait(format!("{error:#}")),
            },
            Err(_) => Verdict::Failed(format!(
                "it did not answer within {timeout:?}. Check that it is running and can be reached"
            )),
        };
        verdict.reworded(|why| plain(&clipped(&self.endpoint.scrub(why), 400)).into_owned())
    }

    async fn post(&self, headers: http::HeaderMap, mut body: Bytes) -> Result<Verdict> {
        let mut request = self.http.post(self.endpoint.url.clone()).header(CONTENT_TYPE, "application/x-protobuf");
        if self.endpoint.options.compression == Some(Compression::Gzip) {
            let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&body)?;
            (body, request) = (gzip.finish()?.into(), request.header(CONTENT_ENCODING, "gzip"));
        }
        let (head, body) = http::Response::from(request.headers(headers).body(body).send().await?).into_parts();
        let body = Limited::new(body, LARGEST_ANSWER).collect().await.map(|body| body.to_bytes());
        // The status of a failure says enough by itself.
        ensure!(body.is_ok() || !head.status.is_success(), "its answer broke off, or had no end. Check the address");
        Ok(Verdict::of_http(head.status, &head.headers, &body.unwrap_or_default()))
    }
}

/// Only the innermost cause: the outer ones repeat the address, which can hold a secret.
pub(super) fn unreachable(error: &anyhow::Error) -> String {
    let cause = error.root_cause().to_string();
    let advice = match cause.to_lowercase() {
        cause if cause.contains("certificate") => "Check --otlp-ca-file and the client certificate",
        cause if cause.contains("refused") || cause.contains("lookup") => "Start it, or correct the address",
        // With TLS 1.3, a server that wants a client certificate may simply hang up.
        _ if error.downcast_ref().and_then(reqwest::Error::url).is_some_and(|url| url.scheme() == "https") => {
            "Check the address, that its port speaks this --otlp-protocol, and whether it wants a client certificate"
        }
        _ => "Check the address, and that its port speaks this --otlp-protocol",
    };
    format!("{cause}. {advice}")
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
