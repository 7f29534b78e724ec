//! `hook`. It runs before every tool call, so it starts no logger, reads no config, and never fails.

use std::io::{self, Read, Write};

use crate::{app::config::orders_dir, claude::HookInput, guard, guard::Orders, model::units::Time};

/// Claude Code cuts a tool's output off far below this.
const LARGEST_INPUT: u64 = 64 << 20;

pub fn run() {
    let orders = etcetera::home_dir().map(|home| Orders::at(&orders_dir(&home)));
    if let Some((orders, input)) = orders.ok().zip(input()) {
        let now = Time::now();
        orders.leave_sign(&input.session, now);
        let answer = orders.were_ever_placed().then(|| guard::answer(&orders, &input, now)).flatten();
        if let Some((answer, event)) = answer.zip(input.event) {
            let _ = writeln!(io::stdout(), "{}", answer.json(&event));
        }
    }
    // Claude Code must not find the pipe closed.
    let _ = io::copy(&mut io::stdin().take(LARGEST_INPUT), &mut io::sink());
}

/// What Claude Code wrote to standard input.
pub fn input() -> Option<HookInput> {
    let mut bytes = Vec::new();
    io::stdin().take(LARGEST_INPUT).read_to_end(&mut bytes).ok()?;
    HookInput::parse(&bytes)
}
