//! The typed picture of a tree, which reports, the page, the API and the pane all read. Its JSON is a public contract:
//! fields may be added, and never renamed or removed. Parts name each other by id.

mod causes;
mod changes;
mod context;
mod currency;
mod details;
mod family;
pub mod format;
mod health;
mod limits;
mod list;
mod parts;
mod privacy;
mod prompts;
mod reader;
mod received;
mod savings;
mod schema;
mod search;
mod spending;
mod subjects;
mod text;
mod tool_calls;
mod values;

pub use causes::{CacheMiss, CauseCost, CostlyResult, TokenCosts, Why};
pub use changes::{Change, ChangedFile, Changes};
pub use context::{CallContext, ContextLayer};
pub use currency::{Currency, TOO_LOW};
pub use details::{Call, Excerpt, WorkDetails};
pub use family::Family;
pub use health::Health;
pub use limits::Limit;
pub use list::{ListQuery, ListedSession, SessionList, SessionOrder};
pub use parts::{Agent, Definition, Figures, Message, Round, Session, Stretch, Turn, Work, Workflow};
pub use privacy::Content;
pub use prompts::first_prompt;
pub use reader::Reader;
pub use received::{Received, ReceivedKind};
pub use savings::{Saving, SavingKind};
pub use schema::schema;
pub use search::PromptCache;
pub use spending::{DayCost, Spending, SpendingSum};
pub use text::excerpt;
pub use tool_calls::{Field, Hunk, ToolCall, ToolCallDetails};
pub use values::{Id, Timestamp, Usd};
