//! The typed picture of a tree, which reports, the page, the API and the pane all read. Its JSON is a public contract:
//! fields may be added, and never renamed or removed. Parts name each other by id.

mod currency;
mod details;
mod family;
pub mod format;
mod parts;
mod privacy;
mod reader;
mod schema;
mod values;

pub use currency::{Currency, TOO_LOW};
pub use details::{Call, Edit, Excerpt, Field, ToolCall, ToolCallDetails, WorkDetails, excerpt};
pub use family::Family;
pub use parts::{Agent, Definition, Figures, Message, Round, Session, Stretch, Turn, Work};
pub use privacy::Content;
pub use reader::Reader;
pub use schema::schema;
pub use values::{Id, Timestamp, Usd};
