//! Spans to OTLP requests.
//!
//! The library's exporter reports a partial success and a login page as success, and a 400 like a 503. So it only
//! builds the request, which [`Client`](super::Client) sends.

use std::{
    ops::Range,
    sync::mpsc::{self, Receiver, SyncSender},
};

use anyhow::Result;
use bytes::Bytes;
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_sdk::{
    Resource,
    trace::{SpanData, SpanExporter as _},
};
use prost::Message;

pub struct Encoder {
    exporter: SpanExporter,
    requests: Receiver<Bytes>,
    runtime: tokio::runtime::Runtime,
}

#[derive(Debug)]
struct Handover(SyncSender<Bytes>);

#[async_trait::async_trait]
impl HttpClient for Handover {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        self.0.try_send(request.into_body())?;
        Ok(http::Response::default())
    }
}

impl Encoder {
    pub fn new(store_id: &str) -> Result<Encoder> {
        let (send, requests) = mpsc::sync_channel(1);
        let builder =
            SpanExporter::builder().with_http().with_http_client(Handover(send)).with_protocol(Protocol::HttpBinary);
        let mut exporter = builder.with_retry_policy(RetryPolicy::disabled()).build()?;
        let attributes = super::resource(store_id).map(|(key, value)| KeyValue::new(key, value));
        exporter.set_resource(&Resource::builder_empty().with_attributes(attributes).build());
        Ok(Encoder {
            exporter,
            requests,
            runtime: tokio::runtime::Builder::new_current_thread().enable_time().build()?,
        })
    }

    /// A request that holds nothing. Some receivers take a body of no bytes for a mistake, so it has one empty resource.
    pub fn empty_request() -> Bytes {
        ExportTraceServiceRequest { resource_spans: vec![Default::default()] }.encode_to_vec().into()
    }

    pub fn encode(&self, spans: Vec<SpanData>) -> Result<Bytes> {
        self.runtime.block_on(self.exporter.export(spans))?;
        Ok(self.requests.try_recv()?)
    }
}

/// Returns a function that makes a request of only some of this one's spans, in the same order.
pub fn parts_of(request: &[u8]) -> Result<impl Fn(Range<usize>) -> Bytes + use<>> {
    let mut shell = ExportTraceServiceRequest::decode(request)?;
    let scopes = shell.resource_spans.iter_mut().flat_map(|resource| &mut resource.scope_spans);
    let spans: Vec<_> = scopes.flat_map(|scope| std::mem::take(&mut scope.spans)).collect();
    Ok(move |range: Range<usize>| {
        let mut part = shell.clone();
        part.resource_spans[0].scope_spans[0].spans = spans[range].to_vec();
        part.encode_to_vec().into()
    })
}
