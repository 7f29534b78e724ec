//! A table's records as CSV, under the JSON's field names, in the form that Excel opens rightly.

use std::{collections::BTreeMap, io::Write};

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, value::RawValue};

use super::Table;

/// Without it, Excel takes UTF-8 for the machine's own code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

struct Field {
    name: String,
    value: String,
}

pub fn write(table: &Table, labels: &BTreeMap<String, String>, out: &mut dyn Write) -> Result<()> {
    let mut writer =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from(BYTE_ORDER_MARK));
    let names: Vec<String> = flattened("", &table.blank)?.into_iter().map(|field| field.name).collect();
    let label_name = |label: &String| if names.contains(label) { format!("label.{label}") } else { label.clone() };
    writer.write_record(labels.keys().map(label_name).chain(names.iter().cloned()))?;
    for record in &table.records {
        let values = flattened("", record)?.into_iter().map(|field| field.value);
        writer.write_record(labels.values().map(|value| as_text(value)).chain(values))?;
    }
    Ok(out.write_all(&writer.into_inner()?)?)
}

/// An object within the record gives columns such as `tokens.input`. A list has no place in a cell.
fn flattened(name: &str, json: &RawValue) -> Result<Vec<Field>> {
    if json.get().starts_with('[') {
        return Ok(Vec::new());
    }
    if !json.get().starts_with('{') {
        let value = match serde_json::from_str(json.get())? {
            Value::Null => String::new(),
            Value::String(text) => as_text(&text),
            _ => json.get().to_owned(),
        };
        return Ok(vec![Field { name: name.to_owned(), value }]);
    }
    // `serde_json::Map` would not keep their order.
    let entries: IndexMap<String, Box<RawValue>> = serde_json::from_str(json.get())?;
    let dot = if name.is_empty() { "" } else { "." };
    let inner = entries.iter().map(|(key, value)| flattened(&format!("{name}{dot}{key}"), value));
    inner.flatten_ok().collect()
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe stands before it.
fn as_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
