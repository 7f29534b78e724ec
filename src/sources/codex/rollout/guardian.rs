//! Before 0.130 the guardian's file names no session. Its first message quotes the tool call that it is to approve, so
//! both files know that call's key.

use crate::{model::units::Key, sources::codex::line::unquoted};

/// From this minor release on at the latest, the guardian's file names its session.
pub const NAMES_SESSION: u32 = 130;
/// The guardian is given a long input with its middle cut out.
const QUOTED_BYTES: usize = 1000;

/// Of a tool call that the guardian may be asked about. `input` is undecoded JSON.
pub fn key_of_call(input: &str) -> Option<Key> {
    may_need_approval(input).then(|| key(&unquoted(input)))?
}

/// Of the last such tool call that the guardian's message quotes.
pub fn key_in_message(message: &str) -> Option<Key> {
    let (transcript, _) = message.rsplit_once("\n>>> TRANSCRIPT END")?;
    transcript.rsplit("\n\n[").find_map(|entry| {
        let (heading, input) = entry.split_once(" call: ")?;
        (heading.contains("] tool ") && !heading.contains('\n')).then(|| key(input))?
    })
}

fn key(input: &str) -> Option<Key> {
    let input = input.trim();
    may_need_approval(input).then(|| Key::of("approval").with(&input[..input.floor_char_boundary(QUOTED_BYTES)]))
}

/// Other tool calls are too much alike to tell a session by.
fn may_need_approval(input: &str) -> bool {
    input.contains("justification") || input.contains("*** Begin Patch")
}
