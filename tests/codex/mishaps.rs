//! What crashes, copies and later releases do to files. None of it may change a figure.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::recordings::recording;
use crate::{
    reading::expected::assert_as_expected,
    support::{Write, codex, following::long_after},
};

/// One for each way of noting usage and history.
const RECORDINGS: [&str; 5] = ["agents", "agents_v1", "v0_145", "v0_98", "v0_46"];

fn assert_harmless(change_file: impl Fn(Vec<u8>) -> Vec<u8>) {
    for name in RECORDINGS {
        println!("{name}");
        let ((writes, expected), mut files) = (recording(name), BTreeMap::<_, Write>::new());
        for write in &writes {
            files.entry(&write.path).and_modify(|file| file.bytes.extend(&write.bytes)).or_insert(write.clone());
        }
        let change = |file: Write| match file.replace {
            true => file,
            false => Write { bytes: change_file(file.bytes), ..file },
        };
        let files: Vec<Write> = files.into_values().map(change).collect();
        assert_as_expected(&codex::rig(&files).report(long_after(&writes)), &expected);
    }
}

fn replaced(bytes: Vec<u8>, old: &str, new: &[u8]) -> Vec<u8> {
    let text = String::from_utf8(bytes).unwrap();
    text.split(old).map(str::as_bytes).collect::<Vec<_>>().join(new)
}

/// `change` gives the records that stand in a record's place.
fn assert_harmless_in_records(change: impl Fn(Value) -> Vec<Value>) {
    assert_harmless(|bytes| {
        let records = serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap);
        records.flat_map(&change).flat_map(|record| format!("{record}\n").into_bytes()).collect()
    });
}

#[test]
fn history_appended_again() {
    assert_harmless(|bytes| bytes.repeat(2));
}

#[test]
fn every_line_of_usage_written_twice() {
    let has_usage =
        |record: &Value| record["type"] == "token_usage_record" || record["payload"]["type"] == "token_count";
    assert_harmless_in_records(|record| vec![record.clone(); 1 + usize::from(has_usage(&record))]);
}

#[test]
fn usage_repeated_with_zeros() {
    assert_harmless_in_records(|record| {
        let mut zeroed = record.clone();
        zeroed["payload"]["usage"] = json!({"input_tokens": 0, "output_tokens": 0});
        if record["type"] == "token_usage_record" { vec![record, zeroed] } else { vec![record] }
    });
}

#[test]
fn nulls_and_kinds_of_line_from_a_later_release() {
    assert_harmless_in_records(|mut record| {
        for field in ["service_tier", "error", "namespace", "resume_metadata", "history_base", "not_yet_invented"] {
            record["payload"].as_object_mut().unwrap().entry(field).or_insert(Value::Null);
        }
        let event = json!({"type": "event_msg", "payload": {"type": "not_yet_invented", "info": 5, "item": []}});
        vec![record, json!({"type": "not-yet-invented", "payload": 5, "timestamp": 12}), event]
    });
}

#[test]
fn tool_inputs_that_reuse_our_field_names() {
    assert_harmless_in_records(|mut record| {
        if record["payload"]["name"] == "exec_command" {
            let odd = json!({"cmd": [1], "message": {"a": 1}, "target": null, "usage": {"input_tokens": 999}});
            record["payload"]["arguments"] = odd.to_string().into();
        }
        vec![record]
    });
}

#[test]
fn a_screenshot_of_five_megabytes() {
    let image = json!([{"type": "input_image", "image_url": "A".repeat(5 << 20)}]);
    let output = json!({"type": "function_call_output", "call_id": "seen", "output": image});
    let line = format!("{}\n", json!({"type": "response_item", "payload": output}));
    assert_harmless(|mut bytes| {
        let middle = bytes[..bytes.len() / 2].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
        bytes.splice(middle..middle, line.bytes());
        bytes
    });
}

#[test]
fn nul_bytes_after_a_power_cut() {
    assert_harmless(|bytes| replaced(bytes, "\n{", b"\n\0\0\0\0{"));
}

#[test]
fn all_records_on_one_line() {
    assert_harmless(|bytes| replaced(bytes, "}\n{", b"}{"));
}

#[test]
fn a_cut_record_before_each_whole_one() {
    assert_harmless(|bytes| replaced(bytes, "\n{", b"\n{\"type\":\"event_msg\",\"payload\":{\"message\":\"cut he{"));
}

#[test]
fn half_an_emoji_and_invalid_utf8_in_answers() {
    let answer = r#""type":"output_text","text":""#;
    assert_harmless(|bytes| replaced(bytes, answer, &[answer.as_bytes(), b"\\ud83d \xe2\x80\xa8 caf\xe9 "].concat()));
}

#[test]
fn copied_through_windows() {
    assert_harmless(|bytes| ["\u{feff}".into(), replaced(bytes, "\n", b"\r\n\r\n")].concat());
}
