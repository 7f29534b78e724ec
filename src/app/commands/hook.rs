//! `hook`. It runs before every tool call, so it starts no logger, does little without budgets, and never fails.

use std::{
    env,
    io::{self, Read, Write},
};

use super::session_budgets;
use crate::{
    app::{
        config::orders_dir,
        run::roster::{self, Roster},
    },
    claude::{HookAnswer, HookInput},
    guard,
    guard::Orders,
    model::units::Time,
};

/// Claude Code cuts a tool's output off far below this.
const LARGEST_INPUT: u64 = 64 << 20;

pub fn run() {
    let orders = etcetera::home_dir().map(|home| Orders::at(&orders_dir(&home)));
    if let Some((orders, input)) = orders.ok().zip(input()) {
        let now = Time::now();
        orders.leave_sign(&input.session, now);
        if let Some((answer, event)) = answer(&orders, &input, now).zip(input.event) {
            let _ = writeln!(io::stdout(), "{}", answer.json(&event));
        }
    }
    // Claude Code must not find the pipe closed.
    let _ = io::copy(&mut io::stdin().take(LARGEST_INPUT), &mut io::sink());
}

fn answer(orders: &Orders, input: &HookInput, now: Time) -> Option<HookAnswer> {
    let roster = Roster::inherited();
    if let Some(roster) = &roster {
        if env::args_os().any(|word| word == roster::FLAG) {
            roster.enter(input);
        } else if roster.has(&input.session) {
            // The hooks that `run` brings answer for this session, and two answers would count each response twice.
            return None;
        }
    }
    if !roster.is_some_and(|roster| roster.has(&input.session) && roster.is_enforced()) {
        session_budgets::enforce(input, orders, now);
    }
    orders.were_ever_placed().then(|| guard::answer(orders, input, now))?
}

fn input() -> Option<HookInput> {
    HookInput::parse(&input_bytes()?)
}

/// What Claude Code wrote to standard input.
pub fn input_bytes() -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(LARGEST_INPUT).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
