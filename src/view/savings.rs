//! What would have cost less, in words that every output shares.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::Usd;
use crate::model::{
    causes::{CheaperModel, SETUP_STEP, Savings},
    text::counted,
    tree::MAIN,
    units::{Money, named},
};

named!(SavingKind { HourCache = "hour_cache", FiveMinuteCache = "five_minute_cache", FreshSession = "fresh_session", CheaperModel = "cheaper_model", LessSetup = "less_setup" });

/// An estimate, worked out on the calls that were really made.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Saving<'t> {
    /// What sort of change it is.
    pub kind: SavingKind,
    /// For a cheaper model, whose calls it is about: an agent type, or `(main)`.
    pub agent_type: Option<&'t str>,
    /// The change, in words.
    pub change: String,
    pub saving_usd: Usd,
    /// What the estimate takes for granted.
    pub assumption: &'static str,
    /// The setting or habit that gets it.
    pub how: String,
}

/// Only what would have saved something, largest first.
pub fn list(savings: &Savings) -> Vec<Saving<'_>> {
    let saving = |kind, change, saved, assumption, how| Saving {
        kind,
        agent_type: None,
        change,
        saving_usd: Usd(saved),
        assumption,
        how,
    };
    let mut list = Vec::new();
    for (whose, setting, trades) in [
        ("the main conversation", "promptCacheTtl", savings.main_cache),
        ("agents", "subagentPromptCacheTtl", savings.agents_cache),
    ] {
        list.push(saving(
            SavingKind::HourCache,
            format!("The one-hour cache for {whose}"),
            trades.hour.net(),
            "The same calls at the same times. It is net of the dearer cache writes.",
            format!("Set \"{setting}\": \"1h\" in Claude Code's settings.json."),
        ));
        list.push(saving(
            SavingKind::FiveMinuteCache,
            format!("The five-minute cache for {whose}"),
            trades.five_minutes.net(),
            "The same calls at the same times. It is net of the misses after pauses of over five minutes.",
            format!("Set \"{setting}\": \"5m\" in Claude Code's settings.json."),
        ));
    }
    list.push(saving(
        SavingKind::FreshSession,
        format!("A fresh session after {} of an hour or more", counted(savings.long_pauses, "pause")),
        savings.fresh_session,
        "The work after the pause needed nothing of the conversation before it.",
        "Type /clear when you come back to a new task.".to_owned(),
    ));
    list.push(saving(
        SavingKind::LessSetup,
        format!("Each {}k tokens less of setup", SETUP_STEP / 1000),
        savings.less_setup,
        "The same calls, each with that much less system prompt, tool definitions and CLAUDE.md.",
        "Shorten CLAUDE.md, and turn off MCP servers and skills that you do not use. /context shows their sizes."
            .to_owned(),
    ));
    list.extend(savings.cheaper_models.iter().map(cheaper_model));
    list.retain(|saving| saving.saving_usd.0 > Money::ZERO);
    list.sort_by(|one, other| (Reverse(one.saving_usd), &one.change).cmp(&(Reverse(other.saving_usd), &other.change)));
    list
}

fn cheaper_model(CheaperModel { agent_type, model, cheaper, trade }: &CheaperModel) -> Saving<'_> {
    let (whose, how) = match &**agent_type {
        MAIN => ("The main conversation".to_owned(), format!("Type /model {cheaper}, at the start of a session.")),
        _ => (
            format!("{agent_type} agents"),
            format!(
                "Put `model: {cheaper}` into the agent's definition, or set CLAUDE_CODE_SUBAGENT_MODEL for all agents."
            ),
        ),
    };
    Saving {
        kind: SavingKind::CheaperModel,
        agent_type: Some(agent_type),
        change: format!("{whose} on {cheaper} in place of {model}"),
        saving_usd: Usd(trade.net()),
        assumption: "The same tokens. Whether that model would have done the work as well is not known.",
        how,
    }
}
