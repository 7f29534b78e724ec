//! The scraped families as OTLP requests. Values are cumulative and carry no unit, so Prometheus keeps their names.

use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value},
    metrics::v1::{
        AggregationTemporality, Gauge, Histogram, HistogramDataPoint, Metric, NumberDataPoint, ResourceMetrics,
        ScopeMetrics, Sum, metric::Data, number_data_point,
    },
    resource::v1::Resource,
};
use prometheus::proto::{self, MetricFamily, MetricType};
use prost::Message;

use super::Reading;
use crate::{base::PROGRAM, export::otlp::resource, model::units::Time};

/// Keeps a request well under the 4 MiB that gRPC servers take.
const POINTS_PER_REQUEST: usize = 4000;

pub fn push_requests(reading: &Reading, now: Time) -> Vec<Vec<u8>> {
    let nanos = |time: Time| time.0.max(0) as u64 * 1_000_000;
    let times = (nanos(reading.start().unwrap_or(now).min(now)), nanos(now));
    let mut requests: Vec<(usize, Vec<Metric>)> = Vec::new();
    for family in reading.families() {
        for series in family.get_metric().chunks(POINTS_PER_REQUEST) {
            let metric = metric(&family, series, times);
            match requests.last_mut().filter(|(points, _)| points + series.len() <= POINTS_PER_REQUEST) {
                Some((points, metrics)) => {
                    *points += series.len();
                    metrics.push(metric);
                }
                None => requests.push((series.len(), vec![metric])),
            }
        }
    }
    let store_id = reading.identity.labels.get("store_id").map_or("", String::as_str);
    let encode = |(_, metrics)| {
        let attributes = resource(store_id).iter().map(|(key, value)| attribute(key, value)).collect();
        let scope = InstrumentationScope { name: PROGRAM.into(), ..Default::default() };
        let resource_metrics = vec![ResourceMetrics {
            resource: Some(Resource { attributes, ..Default::default() }),
            scope_metrics: vec![ScopeMetrics { scope: Some(scope), metrics, ..Default::default() }],
            ..Default::default()
        }];
        ExportMetricsServiceRequest { resource_metrics }.encode_to_vec()
    };
    requests.into_iter().map(encode).collect()
}

fn metric(
    family: &MetricFamily,
    series: &[proto::Metric],
    (start_time_unix_nano, time_unix_nano): (u64, u64),
) -> Metric {
    let attributes =
        |one: &proto::Metric| one.get_label().iter().map(|label| attribute(label.name(), label.value())).collect();
    let numbers = |value: fn(&proto::Metric) -> f64, start_time_unix_nano: u64| {
        let point = |one| NumberDataPoint {
            attributes: attributes(one),
            start_time_unix_nano,
            time_unix_nano,
            value: Some(number_data_point::Value::AsDouble(value(one))),
            ..Default::default()
        };
        series.iter().map(point).collect()
    };
    let distribution = |one: &proto::Metric| {
        let histogram = one.get_histogram();
        let below = histogram.get_bucket().iter().map(|bucket| bucket.cumulative_count());
        let cumulative: Vec<u64> = [0].into_iter().chain(below).chain([histogram.get_sample_count()]).collect();
        HistogramDataPoint {
            attributes: attributes(one),
            start_time_unix_nano,
            time_unix_nano,
            count: histogram.get_sample_count(),
            sum: Some(histogram.get_sample_sum()),
            bucket_counts: cumulative.windows(2).map(|pair| pair[1] - pair[0]).collect(),
            explicit_bounds: histogram.get_bucket().iter().map(|bucket| bucket.upper_bound()).collect(),
            ..Default::default()
        }
    };
    let aggregation_temporality = AggregationTemporality::Cumulative.into();
    let data = match family.get_field_type() {
        MetricType::COUNTER => {
            let data_points = numbers(|one| one.get_counter().get_value(), start_time_unix_nano);
            Data::Sum(Sum { data_points, aggregation_temporality, is_monotonic: true })
        }
        MetricType::HISTOGRAM => Data::Histogram(Histogram {
            data_points: series.iter().map(distribution).collect(),
            aggregation_temporality,
        }),
        _ => Data::Gauge(Gauge { data_points: numbers(|one| one.get_gauge().get_value(), 0) }),
    };
    Metric { name: family.name().into(), description: family.help().into(), data: Some(data), ..Default::default() }
}

fn attribute(key: &str, value: &str) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(any_value::Value::StringValue(value.into())) }),
        ..Default::default()
    }
}
