//! `notify`.

use std::{
    io::{Write, stdout},
    process::ExitCode,
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::Args;

use crate::{
    app::config::Settings,
    base::clock,
    guard::notify::{Message, Sender, Target},
};

/// How long a process that a hook started goes on trying. It outlasts the pause after a storm's first message.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(5 * 60);
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args, Clone, Debug)]
#[group(required = true, multiple = false)]
pub struct Request {
    /// Send a test message to each target in [notify]
    #[arg(long)]
    test: bool,
    /// Send the messages that wait, and exit
    #[arg(long)]
    flush: bool,
    /// As the hook starts it when no `serve` runs
    #[arg(long, hide = true)]
    background: bool,
}

pub fn run(settings: &Settings, request: &Request) -> Result<ExitCode> {
    let targets = settings.options.notify.targets()?;
    let config = settings.config_file.display();
    ensure!(
        !targets.is_empty(),
        "there is nobody to notify; set desktop, webhook or command under [notify] in {config}"
    );
    let outcomes: Vec<(&str, Result<&str, String>)> = if request.test {
        let message = Message::of(vec![settings.event_builder().test(clock::now())], 0);
        let outcome = |target: &Target| target.send(&message).map(|()| success(target)).map_err(|failure| failure.why);
        targets.iter().map(|target| (target.name(), outcome(target))).collect()
    } else {
        let senders = settings.notification_senders()?;
        let patience = if request.background { BACKGROUND_PATIENCE } else { PATIENCE };
        let drain = |mut sender: Sender| {
            let is_empty = sender.drain(patience, request.flush);
            (sender.name(), if is_empty { Ok("nothing waits") } else { Err("messages still wait".to_owned()) })
        };
        thread::scope(|scope| {
            let threads: Vec<_> = senders.into_iter().map(|sender| scope.spawn(move || drain(sender))).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
        })
    };
    for (target, outcome) in &outcomes {
        match outcome {
            Ok(state) => writeln!(stdout(), "{target}: {state}")?,
            Err(why) => writeln!(stdout(), "{target}: failed: {why}")?,
        }
    }
    Ok(if outcomes.iter().all(|(_, outcome)| outcome.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// No desktop says whether it showed a notification. `osascript` succeeds even where they are not allowed.
fn success(target: &Target) -> &'static str {
    match (target, std::env::consts::OS) {
        (Target::Desktop, "macos") => {
            "handed over; if nothing showed, allow Script Editor in System Settings > Notifications"
        }
        (Target::Desktop, _) => "handed over; if nothing showed, look at the system's settings for notifications",
        _ => "sent",
    }
}
