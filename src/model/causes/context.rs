//! Follows one conversation's context from call to call, as layers that each have a cause.

use std::time::Duration;

use super::{Attribution, Cause, Causes, TokenCosts};
use crate::model::{
    fact::MissReason,
    pricing::{Cached, Prices, Provider, TokenRates},
    tree::{Arrival, Call, CallInput},
    units::{Key, Money, Name, Time},
};

/// Fewer tokens than this are not read from the cache all the time, because of where its breakpoints lie.
const SMALLEST_MISS: u64 = 2048;
/// For the few cases in which the token counts do not say how large new lines are.
pub const USUAL_BYTES_PER_TOKEN: f64 = 4.0;
/// The tokens that the API puts around a line. Beyond these, a line has no more tokens than bytes.
const WRAPPING: f64 = 100.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContextStack {
    /// In the order in which they first came, so `setup` is the first.
    layers: Vec<Layer>,
    previous: Option<Previous>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub attribution: Attribution,
    pub tokens: f64,
}

/// What the next call needs to know of the last.
#[derive(Clone, Debug, PartialEq)]
struct Previous {
    model: Name,
    start: Time,
    context: f64,
    cached: Cached,
    /// `None` if its output count is not final.
    output: Option<u32>,
    output_bytes: u32,
}

/// Tokens that the call before left in the cache, and that a call did not read from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub reason: MissReason,
    pub tokens: u64,
    /// What they cost beyond the cache-read rate.
    pub premium: Money,
    /// Since the call before began.
    pub idle: Duration,
}

/// Something that a call was the first to read.
#[derive(Clone, Debug)]
pub struct NewInput {
    pub attribution: Attribution,
    /// For a tool's result, the key of its tool call.
    pub tool_call: Option<Key>,
    pub tokens: f64,
}

/// What one call's cost was for, and how its context came about.
#[derive(Clone, Debug, Default)]
pub struct Split {
    /// They add up to the call's cost.
    pub causes: Causes,
    pub token_costs: TokenCosts,
    pub rates: TokenRates,
    pub miss: Option<Miss>,
    pub new: Vec<NewInput>,
    /// The share of the earlier layers other than `setup` that is still there: 1 mostly, 0 after a compaction.
    pub kept: f64,
    /// What each token cost that the call before had read too, and each new one, in the units of [`Money`].
    pub old_rate: f64,
    pub new_rate: f64,
    /// Since the call before began. `None` for the first, and for a call that says nothing of the context.
    pub pause: Option<Duration>,
    /// How long the call before left its tokens in the cache.
    pub cache_lifetime: Duration,
}

impl Split {
    /// A compaction, and a call whose sizes are not known, each have one cause for all of their cost.
    pub fn cause_of_fees(call: &Call) -> Cause {
        match call.input {
            _ if call.compaction => Cause::Compaction,
            None => Cause::Unknown,
            Some(_) => Cause::Fees,
        }
    }
}

impl ContextStack {
    /// The context of the last call that was taken.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn setup_tokens(&self) -> f64 {
        self.layers.iter().find(|layer| layer.attribution.cause == Cause::Setup).map_or(0.0, |layer| layer.tokens)
    }

    /// Takes the conversation's next call.
    pub fn advance(&mut self, call: &Call, prices: &Prices) -> Split {
        let rates = call.rates(prices);
        // Beside the layers, a call mostly has its output, a new result and a reminder.
        let causes = Causes::with_capacity(self.layers.len() + 4);
        let mut split =
            Split { causes, token_costs: TokenCosts::of(call, &rates), rates, kept: 1.0, ..Split::default() };
        let TokenCosts { output, fees, .. } = split.token_costs;
        if call.compaction {
            split.causes.add(&Cause::Compaction.into(), call.cost);
            return split;
        }
        if call.context_tokens > 0 {
            self.reshape(call, &mut split);
            self.price(call, &mut split);
            self.stack_new(call, &split);
        }
        if call.input.is_some() {
            split.causes.add(&Cause::Output.into(), output);
            split.causes.add(&Cause::Fees.into(), fees);
        } else {
            (split.causes, split.miss) = (Causes::default(), None);
            split.causes.add(&Cause::Unknown.into(), call.cost);
        }
        split
    }

    /// Finds what is new in the call's context, and shrinks the old layers to the room that is left for them.
    fn reshape(&mut self, call: &Call, split: &mut Split) {
        let context = f64::from(call.context_tokens);
        let only = |cause: Cause, tokens| vec![NewInput { attribution: cause.into(), tool_call: None, tokens }];
        let Some(previous) = &self.previous else {
            split.new = only(if call.input.is_some() { Cause::Setup } else { Cause::Unknown }, context);
            return;
        };
        let (setup, growth) = (self.setup_tokens().min(context), context - previous.context);
        split.new = match call.input.as_deref() {
            None => only(Cause::Unknown, growth.max(0.0)),
            Some(input) if input.after_compaction => only(Cause::Compaction, context - setup),
            Some(input) => share_growth(previous, input, growth, context - setup),
        };
        let room = context - setup - split.new.iter().map(|new| new.tokens).sum::<f64>();
        let old = previous.context - self.setup_tokens();
        split.kept = if old > 0.0 { (room / old).clamp(0.0, 1.0) } else { 1.0 };
        for layer in &mut self.layers {
            layer.tokens = if layer.attribution.cause == Cause::Setup { setup } else { layer.tokens * split.kept };
        }
        self.layers.retain(|layer| layer.tokens > 0.0);
        (split.pause, split.cache_lifetime) = (Some(call.start.since(previous.start)), previous.cached.lifetime);
    }

    /// The cache holds the start of the context, so the old layers are the ones that are read from it.
    fn price(&self, call: &Call, split: &mut Split) {
        let (counts, costs) = (call.counts, split.token_costs);
        let paid = costs.input + costs.cache_read + costs.cache_write;
        split.miss = self.miss(call, split);
        let (missed, premium) = split.miss.as_ref().map_or((0, Money::ZERO), |miss| (miss.tokens, miss.premium));

        let old: f64 = self.layers.iter().map(|layer| layer.tokens).sum();
        let new: f64 = split.new.iter().map(|new| new.tokens).sum();
        // Each iteration of a call reads the whole context again.
        let readings = counts.tokens().context() as f64 / f64::from(call.context_tokens);
        let at_read_rate = (u64::from(counts.cache_read) + missed) as f64 / readings;
        let read_rate = split.rates.cache_read * readings;
        let others = (old + new - at_read_rate).max(1.0);
        let other_rate = (((paid - premium).0 as f64 - at_read_rate * read_rate) / others).max(0.0);
        let rate = |tokens: f64, cheap: f64| {
            if tokens > 0.0 { (cheap * read_rate + (tokens - cheap) * other_rate) / tokens } else { 0.0 }
        };
        split.old_rate = rate(old, at_read_rate.min(old));
        split.new_rate = rate(new, (at_read_rate - old).clamp(0.0, new));
        // It is the compaction's doing that the setup is written to the cache again, so the compaction pays for that.
        if counts.cache_write > 0 && new > 0.0 && call.input.as_ref().is_some_and(|input| input.after_compaction) {
            split.new_rate += (split.old_rate - read_rate).max(0.0) * old / new;
            split.old_rate = split.old_rate.min(read_rate);
        }

        let old = self.layers.iter().map(|layer| (&layer.attribution, layer.tokens * split.old_rate));
        let parts = old.chain(split.new.iter().map(|new| (&new.attribution, new.tokens * split.new_rate)));
        for (cost, (attribution, _)) in (paid - premium).split(parts.clone().map(|(_, weight)| weight)).zip(parts) {
            split.causes.add(attribution, cost);
        }
        if let Some(miss) = &split.miss {
            let detail = Some(Name::new(miss.reason.name().into()));
            split.causes.add(&Attribution { cause: Cause::CacheMiss, detail }, premium);
        }
    }

    fn miss(&self, call: &Call, split: &Split) -> Option<Miss> {
        let (previous, input) =
            (self.previous.as_ref()?, call.input.as_deref().filter(|input| !input.after_compaction)?);
        let (counts, costs) = (call.counts, split.token_costs);
        let tokens = previous.cached.tokens.min(call.context_tokens.into()).saturating_sub(counts.cache_read.into());
        (tokens >= SMALLEST_MISS).then_some(())?;
        let idle = call.start.since(previous.start);
        let reason = match input.miss {
            _ if call.model != previous.model => MissReason::Model,
            _ if idle >= previous.cached.lifetime => MissReason::Idle,
            said => said.unwrap_or(MissReason::Changed),
        };
        // They come right after the tokens that were read, where a request writes to the cache if it does at all.
        let written = tokens.min(counts.cache_write.into());
        let cost = written as f64 * costs.cache_write.0 as f64 / f64::from(counts.cache_write.max(1))
            + (tokens - written) as f64 * split.rates.input;
        let premium = Money((cost - tokens as f64 * split.rates.cache_read).round() as u64);
        Some(Miss { reason, tokens, premium: premium.min(costs.input + costs.cache_write), idle })
    }

    fn stack_new(&mut self, call: &Call, split: &Split) {
        for new in split.new.iter().filter(|new| new.tokens > 0.0) {
            match self.layers.iter_mut().find(|layer| layer.attribution == new.attribution) {
                Some(layer) => layer.tokens += new.tokens,
                None => self.layers.push(Layer { attribution: new.attribution.clone(), tokens: new.tokens }),
            }
        }
        let (counts, output_bytes) = (call.counts, call.input.as_ref().map_or(0, |input| input.output_bytes));
        let cached = Provider::of(&call.model).cached_after(counts, split.cache_lifetime);
        self.previous = Some(Previous {
            model: call.model.clone(),
            start: call.start,
            context: call.context_tokens.into(),
            cached: Cached { tokens: cached.tokens.min(call.context_tokens.into()), ..cached },
            output: (!call.partial).then_some(counts.output),
            output_bytes,
        });
    }
}

/// Shares what the context grew by among the earlier response and the lines since. They get at most `room` tokens.
fn share_growth(previous: &Previous, input: &CallInput, growth: f64, room: f64) -> Vec<NewInput> {
    let lines = input.arrivals.iter().map(|Arrival { attribution, tool_call, bytes }| NewInput {
        attribution: attribution.clone(),
        tool_call: *tool_call,
        tokens: f64::from(*bytes),
    });
    let answer =
        NewInput { attribution: Cause::Answers.into(), tool_call: None, tokens: f64::from(previous.output_bytes) };
    // Until they are scaled, their `tokens` are bytes.
    let mut new: Vec<NewInput> = [answer].into_iter().chain(lines).collect();
    let counted = previous.output.map(f64::from);
    let by_size = &mut new[usize::from(counted.is_some())..];
    let (bytes, rest) = (by_size.iter().map(|new| new.tokens).sum::<f64>(), growth - counted.unwrap_or(0.0));
    // Where the context grew by less than the response, something was dropped, and the growth says nothing of the lines.
    let tokens = if rest > 0.0 {
        rest.min(bytes + WRAPPING * by_size.len() as f64)
    } else {
        (bytes / USUAL_BYTES_PER_TOKEN).min(room)
    };
    let tokens = if bytes > 0.0 { tokens } else { 0.0 };
    by_size.iter_mut().for_each(|new| new.tokens *= tokens / bytes.max(1.0));
    if let Some(counted) = counted {
        new[0].tokens = counted.min(growth - tokens).max(0.0);
    }
    // Older releases do not write down what they add.
    if rest > tokens {
        new.push(NewInput { attribution: Cause::Reminders.into(), tool_call: None, tokens: rest - tokens });
    }
    new
}
