//! The scanner must agree with serde_json on all valid JSON, and take no record that was cut short.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value as Json, value::RawValue};

use super::{Flag, Loose, Number, Object, Scanned, Scanner, Text, Value};

const SEEDS: u64 = 1500;

/// Any value, put together from the typed readers that the parser uses.
#[derive(Default)]
struct Any(Json);

impl<'j> Value<'j> for Any {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        fn next<'j, T: Value<'j>>(json: &mut Scanner<'j>) -> Scanned<T> {
            let mut value = T::default();
            value.read(json).map(|()| value)
        }
        let value: Option<Json> = match json.peek() {
            b'{' => next::<Object<BTreeMap<String, Any>>>(json)?
                .0
                .map(|members| members.0.into_iter().map(|(key, value)| (key, value.0)).collect()),
            b'[' => next::<Loose<Vec<Any>>>(json)?.0.map(|items| items.into_iter().map(|item| item.0).collect()),
            b'"' => next::<Text>(json)?.0.map(Json::from),
            b't' | b'f' | b'n' => next::<Flag>(json)?.0.map(Json::from),
            _ => next::<Number>(json)?.0.map(Json::from),
        };
        self.0 = value.unwrap_or_default();
        Ok(())
    }
}

/// Numbers may differ in their last bit, since serde_json does not round them exactly.
fn agree(ours: &Json, theirs: &Json) -> bool {
    match (ours, theirs) {
        (Json::Number(_), Json::Number(_)) => {
            ours.as_f64().zip(theirs.as_f64()).is_some_and(|(one, other)| (one - other).abs() <= other.abs() * 1e-14)
        }
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| agree(one, other))
        }
        (Json::Object(one), Json::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, one)| other.get(key).is_some_and(|it| agree(one, it)))
        }
        _ => ours == theirs,
    }
}

/// Returns whether the text is valid JSON. The scanner is lenient, and must only not panic on the rest.
#[track_caller]
fn compare(text: &str) -> bool {
    let (mut read, mut reader, mut skipper) = (Any::default(), Scanner::new(text), Scanner::new(text));
    let (was_read, skipped) = (read.read(&mut reader).is_ok(), skipper.value().ok());
    let Ok(expected) = serde_json::from_str::<Json>(text) else { return false };
    assert!(was_read && agree(&read.0, &expected), "{text} is read as {}", read.0);
    assert_eq!(skipped, Some(serde_json::from_str::<&RawValue>(text).unwrap().get()));
    assert_eq!(reader.at, skipper.at, "{text}");
    true
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Lengths lie on both sides of the 48 and the 64 bytes that the scanner looks at in one step.
fn string(rng: &mut Rng) -> String {
    let special = [
        r#"\""#,
        r"\\",
        r"\n",
        r"\t",
        r"\/",
        r"\u0022",
        r"\u005c",
        r"\u0000",
        r"\ud83d\ude00",
        "é",
        "語",
        "😀",
        "{",
        "}",
        "[",
        "]",
        ":",
        ",",
        " ",
    ];
    let (length, rarity) = (rng.usize(..150), [1, 4, 40, 4000][rng.usize(..4)]);
    let inner: String = (0..length).map(|_| if rng.u32(..rarity) == 0 { pick(rng, &special) } else { "a" }).collect();
    format!("\"{inner}\"")
}

fn padded(rng: &mut Rng, text: &str) -> String {
    let mut space = || pick(rng, &["", "", "", "", " ", "\t", "\r\n"]);
    [space(), text, space()].concat()
}

fn object(rng: &mut Rng, depth: u8) -> String {
    let member = |_| {
        let key = string(rng);
        format!("{}:{}", padded(rng, &key), value(rng, depth))
    };
    let members: Vec<String> = (0..depth + 1).map(member).collect();
    format!("{{{}}}", members.join(","))
}

fn value(rng: &mut Rng, depth: u8) -> String {
    let text = match rng.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => pick(rng, &["true", "false", "null", "{}", "[ ]", "-0", "4294967296", "1E+2", "-2.5e-3"]).to_owned(),
        1 => (rng.i64(..) >> rng.u8(..64)).to_string(),
        2 => (rng.f64() * 1e3).to_string(),
        3 | 4 => string(rng),
        5 => format!("[{}]", (0..rng.u8(1..4)).map(|_| value(rng, depth - 1)).collect::<Vec<_>>().join(",")),
        _ => object(rng, depth - 1),
    };
    padded(rng, &text)
}

#[test]
fn valid_json_is_read_and_skipped_as_serde_json_does() {
    for seed in 0..SEEDS {
        assert!(compare(&value(&mut Rng::with_seed(seed), 3)), "seed {seed} gives invalid JSON");
    }
}

#[test]
fn damaged_json_is_read_alike_wherever_it_is_still_valid() {
    let mut still_valid = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut text = object(rng, 2);
        let at = text.floor_char_boundary(rng.usize(..text.len()));
        let end = text.ceil_char_boundary(at + rng.usize(..3));
        text.replace_range(at..end, pick(rng, &["", "\"", "\\", "{", "}", "[", "]", ",", ":", "0", "é", "\0"]));
        still_valid += u64::from(compare(&text));
    }
    assert!((SEEDS / 10..SEEDS * 9 / 10).contains(&still_valid), "{still_valid} are still valid");
}

#[test]
fn an_object_that_is_cut_anywhere_is_refused() {
    for seed in 0..SEEDS / 100 {
        let text = object(&mut Rng::with_seed(seed), 2);
        for (end, _) in text.char_indices() {
            let cut = &text[..end];
            assert!(Scanner::new(cut).value().is_err(), "{cut}");
            assert!(Any::default().read(&mut Scanner::new(cut)).is_err(), "{cut}");
        }
    }
}

#[test]
fn a_container_in_which_another_record_begins_is_refused_wherever_that_is() {
    for length in 0..140 {
        let text = "a".repeat(length);
        for damage in [r#"{"type":"user"}"]"#, r#"" x]"#, r#"",\n]"#, "\",\0]", r#"",é]"#] {
            let damaged = format!(r#"["{text}{damage}"#);
            assert!(Scanner::new(&damaged).value().is_err(), "{damaged}");
        }
    }
}
