//! Values as they lie in the store: postcard, then LZ4, then the record's version and a checksum, since SQLite keeps
//! none.
//!
//! Postcard encodes by position. So to change a released type, raise its `VERSION`, and decode the old one in
//! `upgrade`. A test compares each type's shape with `tests/data/stores/records/`.

use std::marker::PhantomData;

use anyhow::Result;
use rusqlite::Row;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Refusal, older_facts};
use crate::model::{
    fact::{self, Batch},
    tree::Project,
    units::Key,
};

/// Tells a checksum that covers a version from those of format 1, whose records have none.
const VERSIONED: Key = Key(2);

pub trait Record: Serialize + DeserializeOwned {
    const VERSION: u8;

    /// Decodes an earlier version. `None` if it is not one.
    fn upgrade(_version: u8, _encoded: &[u8]) -> Option<Self> {
        None
    }
}

impl Record for Batch {
    const VERSION: u8 = fact::VERSION;

    fn upgrade(version: u8, encoded: &[u8]) -> Option<Batch> {
        let mut batch = fact::as_version(version, || decode(encoded))?;
        older_facts::complete(&mut batch, version);
        Some(batch)
    }
}

impl Record for Project {
    const VERSION: u8 = 2;

    fn upgrade(_version: u8, encoded: &[u8]) -> Option<Project> {
        decode(encoded).map(|(name, agent_types)| Project { name, agent_types, repository: None })
    }
}

/// A delivered span's id.
impl Record for Key {
    const VERSION: u8 = 1;
}

/// A list has the version of its items. An item type that changes needs a list type of its own, with an `upgrade`.
impl<T: Record> Record for Vec<T> {
    const VERSION: u8 = T::VERSION;
}

/// An encoded record. Workers encode, so that the one connection that writes need not.
pub struct Packed(pub(super) Vec<u8>);

impl Packed {
    pub fn of<R: Record>(record: &R) -> Packed {
        Packed::new(record, R::VERSION)
    }

    pub fn of_list<R: Record>(records: &[R]) -> Packed {
        Packed::new(records, R::VERSION)
    }

    /// Equal for equal records.
    pub fn key(&self) -> Key {
        Key::of(&self.0)
    }

    fn new(value: &(impl Serialize + ?Sized), version: u8) -> Packed {
        let mut bytes = lz4_flex::compress_prepend_size(&encode(value));
        bytes.push(version);
        bytes.extend(checksum(VERSIONED.with(&bytes)));
        bytes.shrink_to_fit();
        Packed(bytes)
    }
}

/// A part of a record that few readers need. It stays encoded, which takes a tenth of the memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Encoded<T>(#[serde(with = "serde_bytes")] Box<[u8]>, PhantomData<T>);

impl<T: Default + Serialize + DeserializeOwned> Encoded<T> {
    pub fn of(value: &T) -> Encoded<T> {
        Encoded(encode(value).as_slice().into(), PhantomData)
    }

    pub fn get(&self) -> T {
        decode(&self.0).unwrap_or_default()
    }
}

pub fn unpack<R: Record>(row: &Row, column: usize) -> Result<R> {
    let damaged = |how: &str| Refusal::Damaged(format!("a record {how}"));
    let intact = row.get_ref(column)?.as_blob().ok().and_then(version_and_body);
    let (version, body) = intact.ok_or_else(|| damaged("does not match its checksum"))?;
    if version > R::VERSION {
        return Err(Refusal::NewerRecord.into());
    }
    let encoded = lz4_flex::decompress_size_prepended(body).ok();
    let record = encoded
        .and_then(|encoded| if version == R::VERSION { decode(&encoded) } else { R::upgrade(version, &encoded) });
    Ok(record.ok_or_else(|| damaged("cannot be decoded"))?)
}

fn encode(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_io(value, Vec::with_capacity(16 << 10)).expect("stored values have a known length")
}

/// For [`Record::upgrade`].
pub fn decode<T: DeserializeOwned>(encoded: &[u8]) -> Option<T> {
    postcard::from_bytes(encoded).ok()
}

/// `None` if the checksum does not match.
fn version_and_body(blob: &[u8]) -> Option<(u8, &[u8])> {
    let (bytes, &sum) = blob.split_last_chunk()?;
    if sum == checksum(VERSIONED.with(bytes)) {
        return bytes.split_last().map(|(&version, body)| (version, body));
    }
    (sum == checksum(Key::of(bytes))).then_some((1, bytes))
}

fn checksum(key: Key) -> [u8; 4] {
    (key.0 as u32).to_le_bytes()
}
