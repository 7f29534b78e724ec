//! Finds the JSON records in a line, also in one that a crash has damaged.

use std::borrow::Cow;

use super::{
    Members,
    ends::is_escaped,
    scanner::{Scanned, Scanner},
};
use crate::sources::Skip;

/// The fields of a source's lines.
pub trait Record {
    type Of<'a>: Members<'a>;

    /// Tells a record from an object that is nested in one that was cut.
    fn is_outermost(record: &Self::Of<'_>) -> bool;
}

/// Hands each whole record and its text to `each`, and says why anything else in the line was passed over.
pub fn split<R: Record>(bytes: &[u8], mut each: impl FnMut(&R::Of<'_>, &str)) -> Option<Skip> {
    let text = decode(bytes);
    let mut skip = None;
    let mut rest = &*text;
    loop {
        rest = rest.trim_start_matches(['\0', '\u{feff}', ' ', '\t', '\r', '\n']);
        if rest.is_empty() {
            return skip;
        }
        let mut record = R::Of::default();
        match read(rest, &mut record) {
            Ok(whole) => {
                each(&record, whole);
                rest = &rest[whole.len()..];
            }
            Err(why) => {
                skip = skip.or(Some(why));
                let (damaged, after) = rest.split_once('\0').unwrap_or((rest, ""));
                for whole in records_at_the_end::<R>(damaged).into_iter().rev() {
                    let mut record = R::Of::default();
                    read(whole, &mut record).into_iter().for_each(|whole| each(&record, whole));
                }
                rest = after;
            }
        }
    }
}

/// Bad UTF-8 becomes replacement characters.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Reads the record at the start of `text`, and returns its own text.
fn read<'a>(text: &'a str, record: &mut impl Members<'a>) -> Scanned<&'a str> {
    let mut json = Scanner::new(text);
    json.object(|key, json| record.member(key, json)).map(|()| &text[..json.at])
}

/// A cut record can be followed by whole ones on the same line. They are found from the line's end, last first.
fn records_at_the_end<R: Record>(mut text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some(start) = start_of_last_object(text.trim_end().as_bytes()) {
        let (before, whole) = text.trim_end().split_at(start);
        let mut record = R::Of::default();
        if read(whole, &mut record).is_err() || !R::is_outermost(&record) {
            break;
        }
        found.push(whole);
        text = before;
    }
    found
}

fn start_of_last_object(bytes: &[u8]) -> Option<usize> {
    bytes.ends_with(b"}").then_some(())?;
    let (mut depth, mut in_string) = (0usize, false);
    memchr::memrchr3_iter(b'"', b'{', b'}', bytes).find(|&at| {
        match bytes[at] {
            b'"' => in_string ^= !is_escaped(bytes, at),
            b'}' if !in_string => depth += 1,
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}
