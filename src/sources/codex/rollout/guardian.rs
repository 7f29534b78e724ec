//! Before 0.130 the guardian's file names no session. Its first message quotes the tool call that it is to approve, so
//! both files know that call's key.

use std::{ops::Range, time::Duration};

use itertools::Itertools;

use super::thread::Thread;
use crate::{
    model::units::{Key, Time},
    sources::codex::line::unquoted,
};

/// The minor releases that may have such a guardian.
pub const NAMELESS: Range<u32> = 100..130;
/// The guardian is given a long input with its middle cut out.
const QUOTED_BYTES: usize = 1000;
/// Many sessions make the same tool call, so its key holds the directory, and the hour in which the guardian was asked.
const HOUR: Duration = Duration::from_secs(60 * 60);
/// It is asked this soon after the tool call, also if that first ran for a while and then wanted the network.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);

/// The keys under which the guardian may be asked about a tool call. `input` is undecoded JSON.
pub fn keys_of_call(thread: &Thread, input: &str, time: Time) -> impl Iterator<Item = Key> + use<> {
    let input = unquoted(input);
    [time, time + LONGEST_WAIT].map(|asked| key(thread, &input, asked)).into_iter().dedup()
}

/// Of the last tool call that the guardian's message quotes.
pub fn key_in_message(thread: &Thread, message: &str, time: Time) -> Option<Key> {
    let (transcript, _) = message.rsplit_once("\n>>> TRANSCRIPT END")?;
    transcript.rsplit("\n\n[").find_map(|entry| {
        let (heading, input) = entry.split_once(" call: ")?;
        (heading.contains("] tool ") && !heading.contains('\n')).then(|| key(thread, input, time))
    })
}

fn key(thread: &Thread, input: &str, asked: Time) -> Key {
    let input = input.trim();
    let place = Key::of("approval").with(thread.directory.as_deref().unwrap_or_default());
    place.with(&input[..input.floor_char_boundary(QUOTED_BYTES)]).and(asked.floor(HOUR).0 as u64)
}
