//! `doctor`'s checks: what was found, and what to do about it. They name no prompt, task or project, so that they can be
//! pasted into a bug report.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::report::format;
use crate::{
    engine::{
        history::{History, Summary},
        watch,
    },
    guard::{Budgets, Orders, OutOfReach, PluginStatus, notify::Sender},
    model::{
        fact::CodingAgent,
        pricing,
        text::{counted, listed, plain},
        tree::Tree,
        units::{Money, Spend, Str},
    },
    sources::{
        self, Folders, Home, Skip, Source,
        claude::{self, plugins::Setup},
    },
};

/// How many sessions or agents a finding lists.
const MOST_LISTED: usize = 20;
const AGENTS_IN_A_LINE: usize = 5;
/// How many unpriced models get a warning of their own, and how many more are named.
const EXPLAINED_MODELS: usize = 2;
const NAMED_MODELS: usize = 10;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Ok,
    Note,
    Warning,
    Problem,
}

#[derive(Default)]
pub struct Findings(Vec<(Level, String)>);

impl Findings {
    pub fn add(&mut self, level: Level, text: impl Into<String>) {
        self.0.push((level, text.into()));
    }

    /// Whether something keeps the exporter from doing its job.
    pub fn has_problem(&self) -> bool {
        self.0.iter().any(|(level, _)| *level == Level::Problem)
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        for (level, text) in &self.0 {
            let mark = ["ok", "note", "warning", "problem"][*level as usize];
            writeln!(out, "{mark:8} {}", text.lines().map(plain).collect::<Vec<_>>().join("\n         "))?;
        }
        Ok(())
    }

    pub fn folders(&mut self, homes: &[Home], store: &Path, state_dir: &Path) {
        for home in homes {
            self.add(Level::Ok, format!("{} folder: {}", home.source().name(), home.path.display()));
        }
        match store == state_dir {
            true => self.add(Level::Ok, format!("store: {}", store.display())),
            false => self.add(Level::Ok, "store: a temporary one, as the default store does not follow this folder"),
        }
        let unreadable = watch::unreadable(homes);
        if unreadable > 0 {
            self.add(Level::Problem, format!("{unreadable} files or folders cannot be read; `serve` and `report` name the first ten. Check their permissions"));
        }
    }

    /// `config` is the file in which a missing price would be set.
    pub fn history(&mut self, history: &History, budgets: &Budgets, config: &Path) -> Result<()> {
        self.withheld(history)?;
        let sessions = history.summaries()?;
        for project in budgets.idle_projects(&Vec::from_iter(sessions.iter().map(Summary::location))) {
            self.add(
                Level::Warning,
                format!("{project:?} in [budgets.projects] matches no project so far; check its spelling"),
            );
        }
        let spend: Spend = sessions.iter().map(|session| session.spend).sum();
        let agents = sessions.iter().map(|session| session.agents.len() as u64).sum();
        let (all, calls) = (counted(sessions.len() as u64, "session"), counted(spend.calls, "call"));
        self.add(Level::Ok, format!("{all}, {}, {calls}", counted(agents, "agent")));
        for source in sources::ALL {
            self.releases(source, &sessions);
        }
        let skipped = history.store.skipped_lines()?;
        for (reason, count) in Skip::ALL.iter().filter_map(|&reason| Some((reason, *skipped.get(reason.name())?))) {
            let advice = match reason {
                Skip::Malformed => {
                    "A crash leaves a few, and whole records in them were still read. If the number keeps rising, report it"
                }
                Skip::Implausible => {
                    "Each has a count or a date that cannot be real. Such a count is left out, and such a line takes the date of the one before"
                }
                Skip::TooDeep | Skip::TooLong => {
                    "They are past a stated limit. A call in one shows as unattributed; nothing needs doing"
                }
            };
            self.add(Level::Warning, format!("{} skipped as {}. {advice}", counted(count, "line"), reason.name()));
        }
        if skipped.is_empty() {
            self.add(Level::Ok, "no skipped lines");
        }

        let unpriced: BTreeSet<_> = sessions.iter().flat_map(|session| &session.unpriced).collect();
        unpriced_warnings(&unpriced, config).into_iter().for_each(|warning| self.add(Level::Warning, warning));
        if unpriced.is_empty() {
            self.add(Level::Ok, "every model has a price");
        }
        match spend.partial_calls {
            0 => self.add(Level::Ok, "no partial calls"),
            partial => self.add(Level::Note, format!(
                "{} of {} never got a final output count, so their cost is too low. Interrupts cause a few; if there are many, upgrade Claude Code",
                counted(partial, "partial call"), spend.calls
            )),
        }
        if spend.missing_calls > 0 {
            let calls = counted(spend.missing_calls, "call");
            self.add(
                Level::Note,
                format!("{calls} or more left no line, because they were cut off or their file is absent"),
            );
        }
        if spend.underpriced_calls > 0 {
            self.add(Level::Warning, format!(
                "{} may have had a surcharge. For Bedrock or Vertex, set regional_endpoints under [prices] to true or false. \
                 For fast mode, give the model a fast_multiplier or an ultrafast_multiplier",
                counted(spend.underpriced_calls, "call")
            ));
        }
        self.absent_agents(history, &sessions)?;
        self.balances(&sessions);
        self.large_remainders(&sessions);
        Ok(())
    }

    fn withheld(&mut self, History { store, context, .. }: &History) -> Result<()> {
        for folder in store.folders()?.iter().filter(|folder| context.visibility.unfollowed.contains(&folder.id)) {
            let is_hidden = context.visibility.hidden.contains(&folder.id);
            let place = if is_hidden { "neither reported nor" } else { "reported, but not" };
            let folder = folder.path.display();
            self.add(
                Level::Note,
                format!("the store also holds {folder}, which is {place} sent. Name it with --claude-dir or --codex-dir to follow it"),
            );
        }
        for entry in context.idle_privacy_entries() {
            self.add(Level::Warning, format!("{entry:?} in keep_local matches no project so far; check its spelling"));
        }
        Ok(())
    }

    fn releases(&mut self, source: &dyn Source, sessions: &[Summary]) {
        let own = sessions.iter().filter(|session| session.coding_agent == source.coding_agent());
        let mut releases: Vec<&str> = own.flat_map(|session| &session.releases).map(|release| &**release).collect();
        releases.sort_by_cached_key(|release| {
            (release.split('.').map(|part| part.parse().unwrap_or(0)).collect::<Vec<u32>>(), *release)
        });
        releases.dedup();
        let range = match releases[..] {
            [] => return,
            [oldest, _, .., newest] => format!("{} from {oldest} to {newest}", releases.len()),
            _ => releases.join(", "),
        };
        self.add(Level::Ok, format!("{} releases: {range}", source.name()));
    }

    fn absent_agents(&mut self, history: &History, sessions: &[Summary]) -> Result<()> {
        let affected = sessions.iter().filter(|session| session.spend.absent_rounds > 0);
        let families: BTreeSet<_> = affected.map(|session| session.family).collect();
        let name_absent = |tree: &Tree| -> Vec<(Str, Str)> {
            let absent = tree.agents.iter().filter(|agent| tree.is_absent(agent));
            absent.map(|agent| (tree.sessions[agent.session].id.clone(), agent.id.clone())).collect()
        };
        let mut by_session: BTreeMap<Str, Vec<Str>> = BTreeMap::new();
        history.digest(families.into_iter().collect(), name_absent, |_, absent| {
            absent.into_iter().for_each(|(session, agent)| by_session.entry(session).or_default().push(agent));
        })?;
        let lines = by_session.iter().map(|(session, agents)| {
            let ids = listed(agents.iter().map(|agent| format::short(agent)), AGENTS_IN_A_LINE);
            format!("\nin session {}: {ids}", format::short(session))
        });
        let more = by_session.len().checked_sub(MOST_LISTED + 1).map(|more| format!("\nand in {} more", more + 1));
        let lines: String = lines.take(MOST_LISTED).chain(more).collect();
        match by_session.values().map(Vec::len).sum::<usize>() as u64 {
            0 => self.add(Level::Ok, "every agent has its transcript"),
            count => self.add(Level::Warning, format!(
                "the transcript is absent for {}, whose calls are therefore not counted. If you copied a session, also copy the folder of the same name beside it{lines}",
                counted(count, "agent")
            )),
        }
        Ok(())
    }

    fn balances(&mut self, sessions: &[Summary]) {
        let mut closed: Vec<_> = sessions.iter().filter_map(|session| Some((session, session.balance?))).collect();
        let differs = |ours: Money, theirs: Money| (ours.usd() - theirs.usd()).abs() > 1e-6;
        let differing = closed.iter().filter(|(_, balance)| differs(balance.ours, balance.theirs)).count();
        let is_open = |session: &&Summary| session.coding_agent == CodingAgent::ClaudeCode && session.balance.is_none();
        if let open @ 1.. = sessions.iter().filter(is_open).count() {
            let open = counted(open as u64, "session");
            self.add(Level::Note, format!("{open} without a total of Claude Code's own, which it writes from 2.1.291 on when you quit a session. Until then, its own small calls, such as for a title, are not counted"));
        }
        if closed.is_empty() {
            return;
        }
        closed
            .sort_by_key(|(session, balance)| std::cmp::Reverse((differs(balance.ours, balance.theirs), session.end)));
        let rows = closed.iter().take(MOST_LISTED).map(|(session, balance)| {
            let verdict = if differs(balance.ours, balance.theirs) {
                format!("{:+.4}", balance.ours.usd() - balance.theirs.usd())
            } else {
                "equal".into()
            };
            let figures = [balance.theirs, balance.ours, session.unattributed].map(|money| money.to_string());
            [format::short(&session.id).to_owned()].into_iter().chain(figures).chain([verdict]).collect()
        });
        let table = format::table(&["session", "claude code>", "ours>", "of that unattributed>", "difference>"], rows);
        let agreeing = format!(
            "{} of {} with Claude Code's own total",
            closed.len() - differing,
            counted(closed.len() as u64, "closed session") + if closed.len() == 1 { " agrees" } else { " agree" }
        );
        match differing {
            0 => self.add(Level::Ok, format!("{agreeing}\n{table}")),
            _ => self.add(Level::Warning, format!(
                "{agreeing}. Your own [prices], an unpriced model, an older release's prices, or a crash that Claude Code left out explain a difference; if none applies, report it\n{table}"
            )),
        }
    }

    /// A remainder makes any total agree, so one that is too large for Claude Code's own small calls gets a warning.
    fn large_remainders(&mut self, sessions: &[Summary]) {
        let is_large = |session: &&Summary| session.unattributed > session.spend.cost.max(Money::from_usd(0.1));
        let ids: Vec<&str> = sessions.iter().filter(is_large).map(|session| format::short(&session.id)).collect();
        if !ids.is_empty() {
            self.add(Level::Warning, format!(
                "most of the cost of {} is unattributed: {}. Their agents' files, or the session that they were forked from, may have been deleted; if not, report it",
                counted(ids.len() as u64, "session"), listed(&ids, MOST_LISTED)
            ));
        }
    }

    pub fn notifications(&mut self, sender: &Sender) {
        match sender.name() {
            name if sender.has_waiting() => self.add(
                Level::Warning,
                format!("notifications wait for the {name}; `notify --flush` sends them, or says why it cannot"),
            ),
            name => self.add(Level::Ok, format!("notifications go to the {name}; `notify --test` tries it")),
        }
    }

    /// `homes` are Claude Code's.
    pub fn plugin(&mut self, folders: &Folders, homes: &[PathBuf], budgets: &Budgets, orders: &Orders) {
        let is_needed = !budgets.is_empty() || !orders.standing().is_empty();
        let level = if is_needed { Level::Warning } else { Level::Note };
        let stops = budgets.listed().any(|listed| listed.limit.action.stops());
        if let Some(why) = folders.named.iter().find_map(|home| OutOfReach::of(home.coding_agent)).filter(|_| stops) {
            self.add(Level::Warning, format!("some budgets can only log and notify, since {why}"));
        }
        let of_install = PluginStatus::of_install(homes);
        if let PluginStatus::Absent(absence) = &of_install {
            self.add(level, format!("no stop order or budget has any effect: {absence}"));
        } else if homes.iter().any(|home| Setup::read(home, None).is_some()) {
            self.add(Level::Ok, "the Claude Code plugin is installed");
        }
        for home in homes {
            for session in claude::open_sessions(home) {
                let id = format::short(&session.id);
                match PluginStatus::of_open(orders, home, &session) {
                    PluginStatus::Mod => self.add(Level::Ok, format!("session {id} runs the plugin's mod")),
                    PluginStatus::Hooks => {
                        self.add(Level::Ok, format!("session {id} runs the plugin's hooks, but no mod"))
                    }
                    status if status == of_install => {}
                    PluginStatus::Absent(absence) => {
                        self.add(Level::Warning, format!("nothing can be stopped in session {id}: {absence}"));
                    }
                    PluginStatus::Unconfirmed => {}
                }
            }
        }
    }
}

/// A few, however many models there are.
pub fn unpriced_warnings(models: &BTreeSet<&Str>, config: &Path) -> Vec<String> {
    let explained = models.iter().take(EXPLAINED_MODELS);
    let others = listed(models.iter().skip(EXPLAINED_MODELS), NAMED_MODELS);
    let others = (!others.is_empty()).then(|| format!("these models have no price either: {others}"));
    explained.map(|model| pricing::unpriced_warning(model, config)).chain(others).collect()
}
