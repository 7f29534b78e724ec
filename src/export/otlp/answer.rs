//! What an endpoint's answer means for the data that was sent.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, header};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use serde_json::Value;
use thiserror::Error;

use super::Signal;
use crate::{base::clock, model::units::Time};

pub type SendResult = Result<Accepted, SendError>;

/// The endpoint took the request, but for `rejected` of its items. OTLP forbids sending any of it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    pub rejected: usize,
    /// The endpoint's reason for rejecting those.
    pub reason: String,
}

/// The endpoint took nothing of the request.
#[derive(Clone, Debug, PartialEq, Error)]
#[error("{}{}{advice}", .reason.trim_end_matches('.'), if .advice.is_empty() { "" } else { ". " })]
pub struct SendError {
    pub kind: ErrorKind,
    pub reason: String,
    /// What the user can do about it, or nothing.
    pub advice: &'static str,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request as a whole is too large.
    TooLarge,
    /// Something in the request is not acceptable.
    Rejected,
    /// It broke off, timed out, or failed in the server. The request's size or content may be the cause.
    Failed,
    /// A rate limit. Waiting cures it, unless the request is larger than the limit's burst size.
    Throttled,
    /// The endpoint is down or wrongly configured, so no other request would get through either.
    Unavailable,
}

/// `google.rpc.Status`, in which OTLP gives the reason for a failure.
#[derive(Message)]
pub(super) struct RpcStatus {
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<RpcDetail>,
}

#[derive(Message)]
pub(super) struct RpcDetail {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

pub(super) const CHECK_CREDENTIALS: &str = "Check the credentials in --otlp-header or --otlp-headers-file";

impl SendError {
    pub fn new(kind: ErrorKind, reason: impl Into<String>) -> SendError {
        SendError { kind, reason: reason.into(), advice: "", retry_after: None }
    }

    pub fn advising(self, advice: &'static str) -> SendError {
        SendError { advice, ..self }
    }
}

pub(super) fn read_http(response: &Response<Bytes>, signal: Signal) -> SendResult {
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    let (status, body) = (response.status(), response.body());
    let content_type = header(header::CONTENT_TYPE).unwrap_or_default();
    if status.is_success() {
        return read_success(content_type, body).ok_or_else(|| {
            SendError::new(ErrorKind::Unavailable, format!("it answered {status}, but not as an OTLP receiver does"))
                .advising("If that is a login page, check the address and the headers")
        });
    }

    let retry_after = header(header::RETRY_AFTER);
    let kind = match status.as_u16() {
        400 | 422 => ErrorKind::Rejected,
        413 => ErrorKind::TooLarge,
        429 => ErrorKind::Throttled,
        408 | 500 if retry_after.is_none() => ErrorKind::Failed,
        _ => ErrorKind::Unavailable,
    };
    let advice = match status.as_u16() {
        300..=399 => "A redirect is not followed. If it leads to a login page, check the headers",
        401 | 403 => CHECK_CREDENTIALS,
        404 if signal == Signal::Metrics => {
            "Check that this is the base address of an OTLP/HTTP receiver for metrics. A Prometheus must be 3.0 or \
             later and run with --web.enable-otlp-receiver, and its base address ends in /api/v1/otlp"
        }
        404 if signal == Signal::Logs => {
            "Check that this is the base address of an OTLP/HTTP receiver for logs. That of VictoriaLogs ends in \
             /insert/opentelemetry"
        }
        404 | 405 | 415 => {
            "Check that this is the base address of an OTLP/HTTP receiver for this signal, usually on port 4318"
        }
        407 => "Check the proxy's credentials",
        _ => "",
    };
    let reason = match error_message(content_type, body) {
        message if message.is_empty() => format!("it answered {status}"),
        message => format!("it answered {status}: {message}"),
    };
    Err(SendError { kind, reason, advice, retry_after: retry_after.and_then(parse_retry_after) })
}

/// `None` if it is no OTLP response. Those for metrics and logs have the same shape as those for traces.
pub(super) fn read_protobuf(body: &[u8]) -> Option<Accepted> {
    let partial = ExportTraceServiceResponse::decode(body).ok()?.partial_success.unwrap_or_default();
    Some(Accepted { rejected: partial.rejected_spans.max(0) as usize, reason: partial.error_message })
}

fn read_success(content_type: &str, body: &[u8]) -> Option<Accepted> {
    if content_type.contains("html") {
        None
    } else if body.is_empty() || content_type.contains("protobuf") || content_type.contains("octet-stream") {
        read_protobuf(body)
    } else {
        read_json(body)
    }
}

/// Some receivers answer in JSON whatever they were sent, and some gateways give their refusals as 200.
fn read_json(body: &[u8]) -> Option<Accepted> {
    let answer: serde_json::Map<String, Value> = serde_json::from_slice(body).ok()?;
    let is_refusal = |(key, value): (&String, &Value)| match &*key.to_lowercase() {
        _ if value.is_null() => false,
        "error" | "errors" | "login" | "redirect" => true,
        "success" | "ok" | "status" | "code" | "statuscode" | "message" | "msg" | "detail" => !means_success(value),
        _ => false,
    };
    if answer.iter().any(is_refusal) {
        return None;
    }
    let partial = answer.get("partialSuccess").or(answer.get("partial_success")).cloned().unwrap_or_default();
    let count = |key| partial[key].to_string().trim_matches('"').parse().unwrap_or(0);
    let rejected = ["rejectedSpans", "rejectedDataPoints", "rejectedLogRecords"].map(count);
    let in_snake_case = ["rejected_spans", "rejected_data_points", "rejected_log_records"].map(count);
    Some(Accepted {
        rejected: rejected.into_iter().chain(in_snake_case).max().unwrap_or(0),
        reason: partial["errorMessage"].as_str().or(partial["error_message"].as_str()).unwrap_or_default().to_owned(),
    })
}

fn means_success(value: &Value) -> bool {
    let words = ["", "0", "200", "202", "true", "ok", "success", "accepted"];
    words.contains(&value.to_string().to_lowercase().trim_matches('"'))
}

fn error_message(content_type: &str, body: &[u8]) -> String {
    match RpcStatus::decode(body) {
        Ok(status) if content_type.contains("protobuf") => status.message,
        _ if content_type.contains("html") => String::new(),
        _ => String::from_utf8_lossy(body).trim().to_owned(),
    }
}

/// The header holds either seconds or a date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(Time::from(date).since(clock::now()))
    };
    value.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}
