//! Gives the hook's check its settings, and tells the session if it fails.

use std::{collections::BTreeMap, env, process::Command, time::Duration};

use anyhow::{Context, Result};

use crate::{
    app::{
        config::{Flags, Settings},
        run::session_list::SessionList,
    },
    base::{PROGRAM, programs::start_detached, within},
    guard::{Check, Orders, notify::Notify},
    sources::claude::{self, HookEvent, HookInput},
    store,
};

const FOR_SETTINGS: Duration = Duration::from_secs(2);
const SECOND_ACCOUNT: &str = "This may be a second account beside ~/.claude, so its notifications stay on this machine. \
    To choose the accounts that notify the webhook or the command, put their folders into the config as `claude_dir`.";

/// Whatever goes wrong is left as a warning for the session. The user's next prompt shows it again, if it lasts.
pub fn check(input: &HookInput, orders: &Orders) {
    let settings = settings().context("no budget holds, since the config cannot be used");
    let outcome = settings.and_then(|settings| {
        run(&settings, input, orders).context("the budgets could not be checked, and may not hold")
    });
    if let Err(failure) = outcome {
        let warn = if input.event == Some(HookEvent::Prompt) { Orders::warn_again } else { Orders::warn_once };
        warn(orders, &input.session, &format!("{PROGRAM}: {}", store::explain(&failure)));
    }
}

pub fn settings() -> Result<Settings> {
    within(FOR_SETTINGS, || Settings::new(Flags::default(), BTreeMap::new()))
}

fn run(settings: &Settings, input: &HookInput, orders: &Orders) -> Result<()> {
    let check = Check {
        input: input.clone(),
        orders: orders.clone(),
        setup: settings.setup(),
        budgets: settings.options.budgets.clone(),
        notify: notify(settings, input, orders),
        event_builder: settings.event_builder(),
        config: settings.config_key(),
        fingerprint: settings.monitor_fingerprint(),
    };
    if check.run()? {
        // Claude Code waits for the hook, and a webhook may be slow or down.
        let started =
            env::current_exe().and_then(|own| start_detached(Command::new(own).args(["notify", "--background"])));
        started.context("cannot start the sender of notifications")?;
    }
    Ok(())
}

/// Without the targets that this session's account may not reach.
fn notify(settings: &Settings, input: &HookInput, orders: &Orders) -> Notify {
    let mut notify = settings.options.notify.clone();
    if let Err(error) = notify.targets() {
        orders.warn_once(&input.session, &format!("{PROGRAM} can notify nobody: {error:#}"));
    }
    let Some(home) = input.home().ok().filter(|_| notify.has_targets()) else { return notify };
    if !settings.hook_may_send_from(claude::home(home)) {
        notify.keep_on_the_machine();
    } else if SessionList::inherited().is_none() && settings.is_undecided_account(home) && notify.keep_on_the_machine()
    {
        orders.warn_once(&input.session, SECOND_ACCOUNT);
    }
    notify
}
