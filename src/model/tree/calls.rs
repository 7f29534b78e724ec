//! The tree's calls and tool calls.

use std::{iter::once, sync::Arc};

use super::{CallIndex, Place, Product};
use crate::model::{
    causes::{Attribution, Miss},
    fact::{CodingAgent, Counts, Finish, InputKind, MissReason, ServiceTier, ToolKind, ToolRole},
    pricing::{BillingIndex, Endpoint, Prices, Terms, TokenRates},
    units::{Key, Money, Name, Spend, Str, Time, named},
};

#[derive(Clone, Debug)]
pub struct Call {
    pub key: Key,
    /// Without a request id the key holds the input counts, so it changes when a finished line replaces those.
    pub first_key: Key,
    /// The same in every store and every copy. It holds the time, since a gateway can give two users' calls one id.
    pub lasting_key: Key,
    pub model: Name,
    /// The model's id as the coding agent spelt it.
    pub asked: Name,
    pub coding_agent: CodingAgent,
    pub billing: BillingIndex,
    pub endpoint: Endpoint,
    pub start: Time,
    /// Of its first line: the moment at which it is counted.
    pub time: Time,
    pub end: Time,
    /// With its searches and its extra runs.
    pub cost: Money,
    /// For web searches, its own and those of its tool calls.
    pub search_fees: Money,
    pub counts: Counts,
    /// The size of the conversation that it read.
    pub context_tokens: u32,
    /// Of its own `counts`.
    pub unpriced_tokens: u32,
    pub extra_runs: Box<[ExtraRun]>,
    pub tier: ServiceTier,
    pub us_only: bool,
    pub finish: Option<Finish>,
    pub branch: Option<Name>,
    pub skill: Option<Name>,
    /// `None` in history that was stored before sizes were kept.
    pub input: Option<Arc<CallInput>>,
    pub miss: Option<Box<Miss>>,
    /// Its final usage never reached the disk, or the gateway reported none.
    pub partial: bool,
    /// A surcharge may apply that is not known.
    pub underpriced: bool,
    /// Its output count was worked out from a notification.
    pub repaired: bool,
    pub compaction: bool,
    /// It is the first call in its file, or the first since its conversation was set going again.
    pub follows_a_break: bool,
    pub detail: Option<Box<CallDetail>>,
}

/// A model's run that is billed on top of a call's own counts: an advisor, a compaction by the API, or a declined attempt.
#[derive(Clone, Debug)]
pub struct ExtraRun {
    pub model: Name,
    /// It counts as no call.
    pub spend: Spend,
}

/// What came into the conversation between the call before and this one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallInput {
    pub arrivals: Vec<Arrival>,
    pub after_compaction: bool,
    /// One of the arrivals is the user's prompt.
    pub after_prompt: bool,
    /// The size of the call's own response.
    pub output_bytes: u32,
    /// What the API said of a miss.
    pub miss: Option<MissReason>,
}

/// A tool's result, or some lines of text with the same cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub attribution: Attribution,
    /// For a result, the key of its tool call.
    pub tool_call: Option<Key>,
    pub bytes: u32,
}

/// A prompt, a message or a report that reached a conversation.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub kind: InputKind,
    pub time: Time,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub struct CallDetail {
    pub id: Str,
    pub request: Option<Str>,
    pub served_by: Option<Str>,
    /// The lines that hold its text.
    pub text: Vec<Place>,
    /// Since the call before. The opening of its turn or round can be among them.
    pub received: Vec<Received>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub key: Key,
    pub name: Name,
    pub kind: ToolKind,
    pub role: ToolRole,
    /// Its name, or its MCP server's, since a server can have hundreds of tools.
    pub group: Name,
    /// Equal for equal inputs.
    pub input: Key,
    pub start: Time,
    /// `start`, while it has no result.
    pub end: Time,
    pub call: CallIndex,
    /// For a command in the background, how the command ended, once that is known.
    pub outcome: Option<ToolOutcome>,
    /// The user or a hook kept it from running or finishing.
    pub denied: bool,
    pub background: Option<Box<Background>>,
    pub product: Option<Box<Product>>,
    pub detail: Option<Box<ToolDetail>>,
}

/// What became of a command that went on in the background.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Background {
    Running,
    /// A notification said so, at this time and place.
    Ended(Time, Place),
    /// No notification is expected any more.
    Unknown,
}

named!(ToolOutcome { Ok = "ok", Error = "error" });

#[derive(Clone, Debug)]
pub struct ToolDetail {
    pub id: Str,
    pub input: Place,
    pub output: Option<Place>,
}

impl Call {
    /// Whether it made a compaction's summary, or was the first to read one.
    pub fn is_at_compaction(&self) -> bool {
        self.compaction || self.input.as_ref().is_some_and(|input| input.after_compaction)
    }

    /// With its extra runs.
    pub fn spend(&self) -> Spend {
        self.by_model().map(|(_, spend)| spend).sum()
    }

    pub fn rates(&self, prices: &Prices) -> TokenRates {
        prices.rates(&self.model, self.context_tokens.into(), self.terms())
    }

    pub fn terms(&self) -> Terms<'_> {
        let &Call { time, coding_agent, billing, endpoint, tier, us_only, .. } = self;
        Terms { asked: &self.asked, time, coding_agent, billing, endpoint, tier, us_only }
    }

    /// Its own model's share, then each extra run's.
    pub fn by_model(&self) -> impl Iterator<Item = (&Name, Spend)> {
        let own = Spend {
            calls: 1,
            tokens: self.counts.tokens(),
            cost: self.cost - self.extra_runs.iter().map(|run| run.spend.cost).sum(),
            unpriced_tokens: self.unpriced_tokens.into(),
            partial_calls: self.partial.into(),
            underpriced_calls: self.underpriced.into(),
            ..Spend::default()
        };
        once((&self.model, own)).chain(self.extra_runs.iter().map(|run| (&run.model, run.spend)))
    }
}

impl Tool {
    /// Its outcome as it stood at `time`. A command in the background has succeeded until it is known to have failed.
    pub fn outcome_at(&self, time: Time) -> Option<ToolOutcome> {
        match self.background.as_deref() {
            Some(&Background::Ended(ended, _)) if ended > time => Some(ToolOutcome::Ok),
            _ => self.outcome,
        }
    }
}
