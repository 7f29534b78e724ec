//! Whether anything in Claude Code will carry out an order, and if not, why.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use derive_more::Display;

use super::{Order, Orders};
use crate::{
    base::PROGRAM,
    model::{fact::CodingAgent, text::plain},
    sources::{
        self,
        claude::{self, OpenSession, plugins::Setup},
    },
};

/// The plugin's name and its marketplace's. Claude Code refuses a plugin whose name begins with `claude-`.
pub const PLUGIN: &str = "agent-tree@claude-agent-exporter";

/// The hook can be called a moment before Claude Code notes its own start.
const START_SLACK: Duration = Duration::from_secs(2);

/// What carries out orders in a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PluginStatus {
    /// The mod runs: an order with `now` ends an agent at once.
    Mod,
    /// Only the hooks run: every stop is soft.
    Hooks,
    /// The plugin seems to be set up, but no open session shows that it runs.
    Unconfirmed,
    Absent(Absence),
}

/// Why no order has any effect. It prints as a clause that names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Absence {
    #[display("the plugin is not installed; run `{PROGRAM} plugin install`, and restart Claude Code")]
    NotInstalled,
    #[display("the plugin is turned off; run `claude plugin enable {PLUGIN}`, and restart Claude Code")]
    TurnedOff,
    #[display("hooks are disabled by {setting} in {}; remove it there", plain(&file.to_string_lossy()))]
    HooksDisabled { setting: &'static str, file: PathBuf },
    #[display("Claude Code was not restarted after the plugin was installed; type /reload-plugins there")]
    NotRestarted,
    /// All is set up, and yet the hook was never called.
    #[display(
        "the plugin has left no sign of life, most likely because {PROGRAM} is not on the PATH that Claude Code was \
         started with; put it there, and restart Claude Code"
    )]
    NoSignOfLife,
}

/// A coding agent whose work no order can reach. It prints as a clause that says so, and what to do.
#[derive(Clone, Copy, Debug, Display)]
#[display("no order can reach {_0}; stop the work in {_0} itself")]
pub struct OutOfReach(&'static str);

impl OutOfReach {
    pub fn of(coding_agent: CodingAgent) -> Option<OutOfReach> {
        let source = sources::of(coding_agent);
        (!source.can_be_stopped()).then(|| OutOfReach(source.name()))
    }
}

impl PluginStatus {
    /// `homes` are Claude Code's folders. It reads a few small files, so a page may ask every second.
    pub fn of_session(orders: &Orders, homes: &[PathBuf], session: &str) -> PluginStatus {
        if orders.has_mod(session) {
            return PluginStatus::Mod;
        }
        let open_in = |home: &PathBuf| {
            let open = claude::open_sessions(home).into_iter().filter(|open| open.id == session);
            Some(PluginStatus::of_open(orders, home, &open.max_by_key(|open| open.started)?))
        };
        homes.iter().find_map(open_in).unwrap_or_else(|| match PluginStatus::of_install(homes) {
            // Releases of Claude Code that keep no list of their open sessions can have the plugin by other means.
            PluginStatus::Absent(Absence::NotInstalled) if orders.last_heartbeat(session).is_some() => {
                PluginStatus::Unconfirmed
            }
            status => status,
        })
    }

    pub fn of_order(orders: &Orders, homes: &[PathBuf], order: &Order) -> PluginStatus {
        let Some(session) = orders.session_of(order, homes) else { return PluginStatus::of_install(homes) };
        PluginStatus::of_session(orders, homes, &session)
    }

    /// What a session would get that was started now.
    pub fn of_install(homes: &[PathBuf]) -> PluginStatus {
        let in_home = |home: &PathBuf| Setup::read(home, None).and_then(|setup| absence(&setup));
        let absences: Option<Vec<Absence>> = homes.iter().filter(|home| home.is_dir()).map(in_home).collect();
        absences.and_then(|all| all.into_iter().next()).map_or(PluginStatus::Unconfirmed, PluginStatus::Absent)
    }

    pub fn of_open(orders: &Orders, home: &Path, session: &OpenSession) -> PluginStatus {
        if orders.has_mod(&session.id) {
            return PluginStatus::Mod;
        }
        let setup = Setup::read(home, session.project.as_deref());
        let has_heartbeat =
            orders.last_heartbeat(&session.id).is_some_and(|beat| beat + START_SLACK >= session.started);
        let is_newer = |setup: &Setup| setup.installed(PLUGIN).is_some_and(|installed| installed > session.started);
        match setup.as_ref().and_then(absence) {
            // Claude Code obeys this setting at once. Other changes wait for a restart.
            Some(disabled @ Absence::HooksDisabled { .. }) => PluginStatus::Absent(disabled),
            _ if has_heartbeat => PluginStatus::Hooks,
            Some(absence) => PluginStatus::Absent(absence),
            None if setup.as_ref().is_some_and(is_newer) => PluginStatus::Absent(Absence::NotRestarted),
            None => PluginStatus::Absent(Absence::NoSignOfLife),
        }
    }

    /// A warning if an order will not work as asked. `now` says that the order is for an instant stop.
    pub fn warning(&self, now: bool) -> Option<String> {
        match self {
            PluginStatus::Absent(absence) => Some(format!("nothing will be stopped: {absence}")),
            PluginStatus::Hooks if now => Some(format!(
                "the stop takes effect only at the agent's next tool call, since the plugin's mod does not run in \
                 that session; update Claude Code, run `{PROGRAM} plugin install`, and restart Claude Code"
            )),
            PluginStatus::Mod | PluginStatus::Hooks | PluginStatus::Unconfirmed => None,
        }
    }
}

/// Why the plugin cannot run, going by Claude Code's files. A plugin loaded with `--plugin-dir` does not show in them.
fn absence(setup: &Setup) -> Option<Absence> {
    if let Some((setting, file)) = setup.hooks_disabled_by() {
        return Some(Absence::HooksDisabled { setting, file: file.to_owned() });
    }
    let is_installed = setup.installed(PLUGIN).is_some();
    let will_run = setup.has_own_hook(&format!("{PROGRAM} hook")) || (is_installed && !setup.is_turned_off(PLUGIN));
    (!will_run).then_some(if is_installed { Absence::TurnedOff } else { Absence::NotInstalled })
}
