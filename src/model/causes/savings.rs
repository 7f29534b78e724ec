//! What the same calls would have cost with one thing changed. The savings overlap, so they must never be added up.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

use super::{
    ContextStack, Offers, Split,
    compaction::{EarlierCompactions, THRESHOLDS},
};
use crate::model::{
    fact::MissReason,
    pricing::{FIVE_MINUTES, HOUR, Prices, Provider, Terms},
    tree::{Call, Party, Tree},
    units::{Money, Name, Str},
};

/// The saving on setup is given for this many tokens.
pub const SETUP_STEP: u64 = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Savings {
    /// Claude Code has one setting for the main conversation's cache, and one for the agents'.
    pub main_cache: CacheTrades,
    pub agents_cache: CacheTrades,
    /// Had a new session begun after each pause that outlasted the cache, and an hour.
    pub fresh_session: Money,
    /// How many such pauses there were.
    pub long_pauses: u64,
    /// Had each conversation's setup been [`SETUP_STEP`] tokens smaller, where it is larger than that.
    pub less_setup: Money,
    pub cheaper_models: Vec<CheaperModel>,
    /// Had each conversation been compacted at one of the [`THRESHOLDS`].
    pub compactions: [Trade; THRESHOLDS.len()],
    /// What one token of setup has cost in the main conversations.
    pub(super) setup_token: Money,
    pub offers: Offers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, AddAssign)]
pub struct CacheTrades {
    /// Had the calls on the five-minute cache used the one-hour cache.
    pub hour: Trade,
    /// Had the calls on the one-hour cache used the five-minute cache.
    pub five_minutes: Trade,
}

/// A change that saves on some calls and costs on others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, AddAssign)]
pub struct Trade {
    pub saved: Money,
    pub added: Money,
}

/// The calls of one type of agent on one model, priced as a cheaper model's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheaperModel {
    pub agent_type: Str,
    pub model: Name,
    pub cheaper: Name,
    /// The cheaper one is of the same family.
    pub is_newer: bool,
    pub trade: Trade,
}

impl Trade {
    /// Zero if the change would not have paid.
    pub fn net(self) -> Money {
        self.saved - self.added
    }
}

impl Savings {
    pub fn add(&mut self, other: &Savings) {
        self.main_cache += other.main_cache;
        self.agents_cache += other.agents_cache;
        self.fresh_session += other.fresh_session;
        self.long_pauses += other.long_pauses;
        self.less_setup += other.less_setup;
        self.compactions.iter_mut().zip(other.compactions).for_each(|(own, other)| *own += other);
        self.setup_token += other.setup_token;
        self.offers.add(&other.offers);
        other.cheaper_models.iter().for_each(|cheaper| self.add_cheaper(cheaper));
    }

    fn add_cheaper(&mut self, new: &CheaperModel) {
        match self.cheaper_models.iter_mut().find(|known| {
            (&known.agent_type, &known.model, known.is_newer) == (&new.agent_type, &new.model, new.is_newer)
        }) {
            Some(known) => known.trade += new.trade,
            None => self.cheaper_models.push(new.clone()),
        }
    }
}

/// Works out the savings of one conversation, call by call.
pub(super) struct Estimator<'t> {
    prices: &'t Prices,
    agent_type: &'t str,
    is_main: bool,
    /// The tokens that a session begun at the last long pause would not hold.
    stale: f64,
    compactions: EarlierCompactions,
}

impl<'t> Estimator<'t> {
    pub fn new(tree: &'t Tree, party: Party) -> Estimator<'t> {
        Estimator {
            prices: &tree.prices,
            agent_type: tree.type_of(party),
            is_main: matches!(party, Party::Main(_)),
            stale: 0.0,
            compactions: EarlierCompactions::default(),
        }
    }

    /// `savings` is `None` for a call outside the window.
    pub fn advance(&mut self, call: &Call, split: &Split, context: &ContextStack, mut savings: Option<&mut Savings>) {
        let is_idle_miss = split.miss.as_ref().is_some_and(|miss| miss.reason == MissReason::Idle);
        // A pause within a turn, such as for a long command, is no place to begin a new session.
        let is_long_pause = self.is_main
            && is_idle_miss
            && split.pause >= Some(HOUR)
            && call.input.as_ref().is_some_and(|input| input.after_prompt);
        let new: f64 = split.new.iter().map(|new| new.tokens).sum();
        self.stale = if is_long_pause {
            (f64::from(call.context_tokens) - new - context.setup_tokens()).max(0.0)
        } else {
            self.stale * split.kept
        };

        let setup = context.setup_tokens();
        self.compactions.advance(call, split, setup as u32, self.prices, |threshold, trade| {
            savings.iter_mut().for_each(|savings| savings.compactions[threshold] += trade);
        });

        let Some(savings) = savings else { return };
        self.cheaper_models(call, savings);
        if call.input.is_none() || call.compaction {
            return;
        }
        if Provider::of(&call.model).has_two_cache_lifetimes() {
            let trades = if self.is_main { &mut savings.main_cache } else { &mut savings.agents_cache };
            cache_lifetimes(call, split, is_idle_miss, trades);
        }
        // A miss takes the end of what was cached, and reaches back as far as it is long.
        let premium_on = |from: f64, to: f64| {
            let Some(miss) = &split.miss else { return 0.0 };
            let (start, tokens) = (f64::from(call.counts.cache_read), miss.tokens as f64);
            miss.premium.0 as f64 * (to.min(start + tokens) - from.max(start)).max(0.0) / tokens
        };
        savings.long_pauses += u64::from(is_long_pause);
        savings.fresh_session += Money((self.stale * split.old_rate + premium_on(setup, setup + self.stale)) as u64);
        let rate = if split.pause.is_some() { split.old_rate } else { split.new_rate };
        let setup_token = rate + premium_on(0.0, setup) / setup.max(1.0);
        if setup > SETUP_STEP as f64 {
            savings.less_setup += Money((SETUP_STEP as f64 * setup_token).round() as u64);
        }
        if self.is_main {
            savings.setup_token += Money(setup_token.round() as u64);
        }
    }

    fn cheaper_models(&self, call: &Call, savings: &mut Savings) {
        let Some(alternatives) = self.prices.alternatives(&call.model) else { return };
        let saved = self.prices.charge(&call.model, call.counts, call.terms()).cost;
        for (cheaper, is_newer) in [(&alternatives.newer, true), (&alternatives.smaller, false)] {
            let Some(cheaper) = cheaper.clone() else { continue };
            let added = self.prices.charge(&cheaper, call.counts, Terms { asked: &cheaper, ..call.terms() }).cost;
            let (agent_type, model) = (self.agent_type.into(), call.model.clone());
            savings.add_cheaper(&CheaperModel { agent_type, model, cheaper, is_newer, trade: Trade { saved, added } });
        }
    }
}

fn cache_lifetimes(call: &Call, split: &Split, is_idle_miss: bool, trades: &mut CacheTrades) {
    let (counts, rates) = (call.counts, split.rates);
    let money = |tokens: u64, rate: f64| Money((tokens as f64 * rate).round() as u64);
    let surcharge = rates.cache_write_1h - rates.cache_write_5m;
    let for_an_hour = u64::from(counts.cache_write_1h.min(counts.cache_write));
    let for_minutes = u64::from(counts.cache_write) - for_an_hour;
    let is_within_the_hour = split.pause.is_some_and(|pause| (FIVE_MINUTES..HOUR).contains(&pause));

    let avoided = split.miss.as_ref().filter(|_| is_idle_miss && is_within_the_hour);
    let (not_written, saved) = avoided.map_or((0, Money::ZERO), |miss| (miss.tokens, miss.premium));
    trades.hour += Trade { saved, added: money(for_minutes.saturating_sub(not_written), surcharge) };

    let expired = if is_within_the_hour && split.cache_lifetime == HOUR { counts.cache_read.into() } else { 0 };
    let added = money(expired, rates.cache_write_5m - rates.cache_read);
    trades.five_minutes += Trade { saved: money(for_an_hour, surcharge), added };
}
