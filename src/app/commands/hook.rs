//! `hook`. It runs before every tool call, so it starts no logger, and does little without budgets.

use std::{
    env,
    io::{self, Read, Write},
    process::ExitCode,
};

use super::session_monitor;
use crate::{
    app::{
        config::orders_dir,
        run::session_list::{self, SessionList},
    },
    base::{PROGRAM, clock},
    guard::{self, Check, Orders},
    model::units::Time,
    sources::claude::{self, HookAnswer, HookEvent, HookInput},
};

/// Claude Code cuts a tool's output off far below this.
const LARGEST_INPUT: u64 = 64 << 20;

pub fn run() -> ExitCode {
    let orders = etcetera::home_dir().map(|home| Orders::at(&orders_dir(&home)));
    let code = match (orders, input()) {
        (Ok(orders), Some(input)) => handle(&orders, &input, clock::now()),
        (Err(_), _) => say_if_budgets("the home folder cannot be found; set HOME"),
        (_, None) => say_if_budgets("what Claude Code tells the hook cannot be read; update the exporter"),
    };
    // Claude Code must not find the pipe closed.
    let _ = io::copy(&mut io::stdin().take(LARGEST_INPUT), &mut io::sink());
    code
}

fn handle(orders: &Orders, input: &HookInput, now: Time) -> ExitCode {
    orders.leave_heartbeat(&input.session, now).ok();
    let session_list = SessionList::inherited();
    if let Some(session_list) = &session_list {
        if env::args_os().any(|word| word == session_list::FLAG) {
            // If this fails, `run` finds the session by its process, and the hook holds the budgets meanwhile.
            let _ = session_list.enter(input);
        } else if session_list.has(&input.session) {
            // The hooks that `run` brings answer for this session, and two answers would count each response twice.
            return ExitCode::SUCCESS;
        }
    }
    let Some(event) = &input.event else { return ExitCode::SUCCESS };
    if Check::may_be_due(input, orders) {
        session_monitor::check(input, orders);
        // `run` prints them itself.
        if claude::is_print_mode() && session_list.is_none() {
            print_warnings(orders, input);
        }
    }
    if let Some(session_list) = session_list.filter(|_| orders.halt_of(&input.session, clock::now()).is_some()) {
        // `run` also looks at the orders itself.
        let _ = session_list.note_halt();
    }
    if *event == HookEvent::SessionEnd {
        orders.remove_old_notes(now);
        if claude::is_print_mode() {
            return print_closing_notes(&guard::closing_notes(orders, input, clock::now()));
        }
    }
    if let Some(answer) = guard::answer(orders, input, clock::now()) {
        let _ = writeln!(io::stdout(), "{}", answer.json(event));
    }
    ExitCode::SUCCESS
}

/// For a fault that leaves no way to warn only once.
fn say_if_budgets(fault: &str) -> ExitCode {
    if !session_monitor::settings().is_ok_and(|settings| settings.options.budgets.is_empty()) {
        let to_user = Some(format!("{PROGRAM}: no budget holds, since {fault}"));
        let _ = writeln!(io::stdout(), "{}", HookAnswer::Tell { to_model: None, to_user }.json(&HookEvent::Prompt));
    }
    ExitCode::SUCCESS
}

/// `claude -p` shows no answer of a hook's, so they go straight to where it prints its own errors.
fn print_warnings(orders: &Orders, input: &HookInput) -> Option<()> {
    orders.has_warnings_to_print(&input.session).then_some(())?;
    let mut errors = claude::standard_error(input.home().ok()?, &input.session)?;
    let warnings = orders.take_warnings_to_print(&input.session, |_| true);
    warnings.iter().try_for_each(|warning| writeln!(errors, "warning: {warning}")).ok()
}

/// The only words of a hook that `claude -p` prints are those of one that fails at the session's end. Its own exit
/// code stays as it is.
fn print_closing_notes(notes: &[String]) -> ExitCode {
    let _ = write!(io::stderr(), "{}", notes.join("\n"));
    if notes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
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
