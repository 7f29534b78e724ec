//! Explains a report's special words, each only where it is used.

use super::output::Block;
use crate::view::TOO_LOW;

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
    (
        "side calls missing",
        "the real cost is higher by Claude Code's own small calls. It counts them only when you quit a session, from \
         2.1.291 on. The plugin or `statusline` gives an estimate before that.",
    ),
    ("tree cost", "a row's own cost, and that of every agent that it started."),
    ("abandoned", "the work has no ending in its transcript, as when Claude Code was killed."),
    ("no transcript", "the agent's file is absent, so only what its parent was told is known, and not its cost."),
];

pub fn explain(text: &str) -> Option<Block> {
    let words = text.to_lowercase().replace('\n', " ");
    let used = TERMS.iter().filter(|(term, _)| words.contains(term));
    let lines: Vec<String> = used.map(|(term, meaning)| format!("{term}: {meaning}")).collect();
    (!lines.is_empty()).then(|| Block::Paragraph(lines.join("\n")))
}
