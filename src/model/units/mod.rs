//! The small types that every stage shares: keys, times, money and tokens.

mod key;
mod money;
mod named;
mod period;
mod time;
mod tokens;

pub use key::Key;
pub use money::Money;
pub(crate) use named::named;
pub use period::Period;
pub use time::{Clock, Time, Window};
pub use tokens::{Spend, Tokens};

/// A short string, such as an id, that needs no allocation.
pub type Str = compact_str::CompactString;
/// The id of a response or a request. Most are a little too long for a [`Str`], and every line repeats them.
pub type ApiId = smallstr::SmallString<[u8; 32]>;
/// A name that thousands of calls share, such as a model's or a tool's.
pub type Name = std::sync::Arc<String>;
pub type Map<K, V> = foldhash::HashMap<K, V>;
pub type Set<T> = foldhash::HashSet<T>;
