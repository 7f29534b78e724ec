//! The connection to an endpoint. HTTP and gRPC share one client, with its TLS and its proxies.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{
    HeaderMap, Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Limited};
use reqwest::{Identity, Proxy};

use super::{Accepted, Compression, Endpoint, ErrorKind, Protocol, SendError, SendResult, answer, grpc};
use crate::{
    base::{
        LARGEST_SETTINGS_FILE,
        http::{cause_of, client_for, gzip, trusting},
        read_text,
    },
    model::text::{clipped, plain},
};

const LARGEST_ANSWER: usize = 4 << 20;
const LONGEST_REASON: usize = 400;

#[derive(derive_more::Debug)]
// Leaves out the options, which hold secrets.
#[debug("Transport({endpoint})")]
pub struct Transport {
    endpoint: Endpoint,
    http: reqwest::Client,
}

impl Transport {
    pub fn new(endpoint: Endpoint) -> Result<Transport> {
        let options = &endpoint.options;
        let mut builder = client_for(&endpoint.url, options.ca_file.is_some() || options.proxy.is_some());
        if let Some(file) = &options.ca_file {
            builder = trusting(builder, file)?;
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
        if let Some(proxy) = &options.proxy {
            builder = builder.proxy(
                Proxy::all(&proxy.0).ok().context("--otlp-proxy is no address; write it like http://proxy:3128")?,
            );
        }
        if options.protocol == Some(Protocol::Grpc) {
            builder = builder.http2_prior_knowledge();
        }
        let http = builder.build().context("cannot set up TLS; name a CA with --otlp-ca-file")?;
        Ok(Transport { endpoint, http })
    }

    /// Sends an encoded request, by the endpoint's protocol.
    pub async fn send(&self, request: Bytes) -> SendResult {
        match self.endpoint.options.protocol.unwrap_or_default() {
            Protocol::Http => self.judge(&self.post(request).await),
            Protocol::Grpc => {
                let call = async { grpc::call(&self.http, &self.endpoint, self.headers()?, request).await };
                self.made_safe(self.in_time(call).await)
            }
        }
    }

    /// One OTLP/HTTP exchange. Any answer is `Ok`, whatever its status.
    pub async fn post(&self, mut body: Bytes) -> Result<Response<Bytes>, SendError> {
        let mut request = self.http.post(self.endpoint.url.clone()).header(CONTENT_TYPE, "application/x-protobuf");
        if self.endpoint.options.compression == Some(Compression::Gzip) {
            body = gzip(&body).into();
            request = request.header(CONTENT_ENCODING, "gzip");
        }
        self.in_time(async {
            let response = request.headers(self.headers()?).body(body).send().await.map_err(connection_error)?;
            let (head, body) = Response::from(response).into_parts();
            let body = Limited::new(body, LARGEST_ANSWER).collect().await.map(|body| body.to_bytes());
            // The status of a failure says enough without its body.
            if body.is_err() && head.status.is_success() {
                let error = SendError::new(ErrorKind::Unavailable, "its answer broke off, or had no end");
                return Err(error.advising("Check the address"));
            }
            Ok(Response::from_parts(head, body.unwrap_or_default()))
        })
        .await
    }

    pub fn judge(&self, response: &Result<Response<Bytes>, SendError>) -> SendResult {
        let response = response.as_ref().map_err(SendError::clone);
        self.made_safe(response.and_then(|response| answer::read_http(response, self.endpoint.signal)))
    }

    fn headers(&self) -> Result<HeaderMap, SendError> {
        self.endpoint.headers().map_err(|error| SendError::new(ErrorKind::Unavailable, format!("{error:#}")))
    }

    async fn in_time<T>(&self, exchange: impl Future<Output = Result<T, SendError>>) -> Result<T, SendError> {
        let timeout = self.endpoint.timeout();
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            Err(SendError::new(ErrorKind::Failed, format!("it did not answer within {timeout:?}"))
                .advising("Check that it is running and can be reached"))
        })
    }

    /// The server's words go into the log, so they lose our secrets and any control characters.
    fn made_safe(&self, mut result: SendResult) -> SendResult {
        let (Ok(Accepted { reason, .. }) | Err(SendError { reason, .. })) = &mut result;
        if !reason.is_empty() {
            *reason = plain(&clipped(&self.endpoint.scrub(reason), LONGEST_REASON)).into_owned();
        }
        result
    }
}

pub(super) fn connection_error(error: reqwest::Error) -> SendError {
    let kind = if error.is_connect() { ErrorKind::Unavailable } else { ErrorKind::Failed };
    let is_https = error.url().is_some_and(|url| url.scheme() == "https");
    let cause = cause_of(error);
    let advice = match cause.to_lowercase() {
        cause if cause.contains("certificate") => "Check --otlp-ca-file and the client certificate",
        cause if cause.contains("refused") || cause.contains("lookup") => "Start it, or correct the address",
        // With TLS 1.3, a server that wants a client certificate may simply hang up.
        _ if is_https => {
            "Check the address, that its port speaks this --otlp-protocol, and whether it wants a client certificate"
        }
        _ => "Check the address, and that its port speaks this --otlp-protocol",
    };
    SendError::new(kind, cause).advising(advice)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    read_text(path, LARGEST_SETTINGS_FILE).map(String::into_bytes)
}
