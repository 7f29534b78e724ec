//! Explains a report's special words, each only where it is used.

use super::output::Block;
use crate::{engine::history::Summary, view::TOO_LOW};

pub const SIDE_CALLS_MISSING: &str = "side calls missing";
const CLAUDE_CODES_REMEDY: &str = " Claude Code counts them only when you quit a session, from 2.1.291 on. The plugin \
                                   or `statusline` gives an estimate before that.";

const TERMS: [(&str, &str); 6] = [
    (
        TOO_LOW,
        "the real cost is higher. A price is not known, a call's usage never reached the transcript, or an agent's \
         transcript is absent. `doctor` says which.",
    ),
    (
        "unattributed",
        "what Claude Code counted for a session beyond the calls in its transcripts, such as for making up a title.",
    ),
    (SIDE_CALLS_MISSING, "the real cost is higher by small calls that are in no transcript, such as for a title."),
    ("tree cost", "a row's own cost, and that of every agent that it started."),
    ("abandoned", "the work has no ending in its transcript, as when its process was killed."),
    ("no transcript", "the agent's file is absent, so only what its parent was told is known, and not its cost."),
];

pub fn explain(text: &str, sessions: &[Summary]) -> Option<Block> {
    let has_remedy = sessions.iter().any(|session| session.lacks_side_calls && session.coding_agent.keeps_a_total());
    let remedy = |term: &str| if has_remedy && term == SIDE_CALLS_MISSING { CLAUDE_CODES_REMEDY } else { "" };
    let words = text.to_lowercase().replace('\n', " ");
    let used = TERMS.iter().filter(|(term, _)| words.contains(term));
    let lines: Vec<String> = used.map(|(term, meaning)| format!("{term}: {meaning}{}", remedy(term))).collect();
    (!lines.is_empty()).then(|| Block::Paragraph(lines.join("\n")))
}
