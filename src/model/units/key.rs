use derive_more::Display;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Stands for one of Claude Code's ids, or for a text that must be compared but never kept.
///
/// Keys are stored and become span ids, so how they are derived must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[display("{_0:016x}")]
pub struct Key(#[serde(with = "postcard::fixint::le")] pub u64);

impl Key {
    pub fn of(bytes: impl AsRef<[u8]>) -> Key {
        Key(xxh3_64(bytes.as_ref()))
    }

    /// From the hex digits that it is displayed as.
    pub fn parse(text: &str) -> Option<Key> {
        u64::from_str_radix(text, 16).ok().map(Key)
    }

    /// The key of something that belongs to this one.
    pub fn with(self, bytes: impl AsRef<[u8]>) -> Key {
        Key(xxh3_64_with_seed(bytes.as_ref(), self.0))
    }

    pub fn and(self, number: u64) -> Key {
        self.with(number.to_le_bytes())
    }

    /// Widened to the 128 bits of a trace's id.
    pub fn trace_id(self) -> u128 {
        u128::from(self.0) << 64 | u128::from(self.with("trace").0)
    }
}
