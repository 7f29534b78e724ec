//! Sends one request and waits for the answer. Both clients block, so each belongs on a thread of its own.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use bytes::Bytes;
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_proto::{
    tonic::collector::trace::v1::ExportTraceServiceRequest, transform::trace::tonic::group_spans_by_resource_and_scope,
};
use opentelemetry_sdk::{
    Resource,
    trace::{SpanData, SpanExporter as _},
};
use prost::Message;
use tokio::runtime::Runtime;

use super::{Endpoint, ErrorKind, Protocol, SendError, SendResult, transport::Transport};

pub struct Client {
    pub endpoint: Endpoint,
    transport: Arc<Transport>,
    runtime: Runtime,
}

/// Sends spans through `opentelemetry-otlp`'s exporter.
pub struct SpanClient<'a> {
    client: &'a Client,
    resource: Resource,
    exporter: SpanExporter,
    last_result: Arc<Mutex<Option<SendResult>>>,
}

/// The exporter's HTTP client. The exporter reports a partial success and a login page as success, and a 400 like a
/// 503, so this keeps what each answer meant.
#[derive(Debug)]
struct ObservingClient {
    transport: Arc<Transport>,
    last_result: Arc<Mutex<Option<SendResult>>>,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Result<Client> {
        let transport = Arc::new(Transport::new(endpoint.clone())?);
        Ok(Client { endpoint, transport, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()? })
    }

    pub fn send(&self, request: &impl Message) -> SendResult {
        self.runtime.block_on(self.transport.send(request.encode_to_vec().into()))
    }

    /// Sends a request without data, which reads the same for either signal.
    pub fn probe(&self) -> SendResult {
        // Some receivers take a body of no bytes for a mistake, so it has one empty resource.
        self.send(&ExportTraceServiceRequest { resource_spans: vec![Default::default()] })
    }

    pub fn for_spans(&self, store_id: &str) -> Result<SpanClient<'_>> {
        let last_result = Arc::default();
        let mut exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(ObservingClient {
                transport: self.transport.clone(),
                last_result: Arc::clone(&last_result),
            })
            .with_endpoint(self.endpoint.to_string())
            .with_protocol(opentelemetry_otlp::Protocol::HttpBinary)
            // Spans wait in the store between tries, where a crash cannot lose them.
            .with_retry_policy(RetryPolicy::disabled())
            .build()?;
        let attributes = super::resource(store_id).map(|(key, value)| KeyValue::new(key, value));
        let resource = Resource::builder_empty().with_attributes(attributes).build();
        exporter.set_resource(&resource);
        Ok(SpanClient { client: self, resource, exporter, last_result })
    }
}

impl SpanClient<'_> {
    pub fn send(&self, spans: Vec<SpanData>) -> SendResult {
        // The library's gRPC exporter takes no client of ours, so it would know no proxy and hide partial successes.
        if self.client.endpoint.options.protocol == Some(Protocol::Grpc) {
            let resource_spans = group_spans_by_resource_and_scope(spans, &(&self.resource).into());
            return self.client.send(&ExportTraceServiceRequest { resource_spans });
        }
        let exported = self.client.runtime.block_on(self.exporter.export(spans));
        let answered = self.last_result.lock().unwrap_or_else(PoisonError::into_inner).take();
        // The exporter sends nothing when a request passes its own limit on size.
        let not_sent = || exported.err().map(|error| error.to_string()).unwrap_or_default();
        answered.unwrap_or_else(|| Err(SendError::new(ErrorKind::TooLarge, not_sent())))
    }
}

#[async_trait::async_trait]
impl HttpClient for ObservingClient {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let response = self.transport.post(request.into_body()).await;
        *self.last_result.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.transport.judge(&response));
        Ok(response?)
    }
}
