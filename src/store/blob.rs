//! Values as they lie in the store: postcard, then LZ4, behind a checksum, since SQLite keeps none.

use anyhow::Result;
use rusqlite::Row;
use serde::{Serialize, de::DeserializeOwned};

use super::Refusal;
use crate::model::units::Key;

/// Packing is work that need not wait for the one connection that writes.
pub struct Packed(pub(super) Vec<u8>);

impl Packed {
    pub fn of(value: &impl Serialize) -> Packed {
        let encoded =
            postcard::to_extend(value, Vec::with_capacity(16 << 10)).expect("stored values have a known length");
        let mut bytes = lz4_flex::compress_prepend_size(&encoded);
        bytes.extend(checksum(&bytes));
        bytes.shrink_to_fit();
        Packed(bytes)
    }
}

pub fn unpack<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    let intact = row.get_ref(column)?.as_blob().ok().and_then(|bytes| bytes.split_last_chunk());
    let intact = intact.filter(|(bytes, sum)| checksum(bytes) == **sum);
    let encoded = intact.and_then(|(bytes, _)| lz4_flex::decompress_size_prepended(bytes).ok());
    let value = encoded.and_then(|encoded| postcard::from_bytes(&encoded).ok());
    value.ok_or_else(|| Refusal::Damaged("a record does not match its checksum".into()).into())
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (Key::of(bytes).0 as u32).to_le_bytes()
}
