//! `report --budgets`: what the configured budgets would have done, and what was spent afterwards.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tracing::warn;

use super::{Report, format};
use crate::{
    engine::history::History,
    guard::{Amount, Breach, Subject, breaches},
    model::{
        text::{clipped, counted, plain},
        tree::{Context, Tree},
        units::{Money, Set, Str, Window},
    },
};

/// How many trips the table lists, the costliest first.
const ROWS: usize = 25;

#[derive(Default)]
pub struct Hindsight {
    trips: Vec<PastTrip>,
    /// After any stop. A call that lies past several counts once.
    spent_after: Money,
}

struct PastTrip {
    breach: Breach,
    session: Str,
    project: Str,
    turn: Option<usize>,
    round: Option<usize>,
    /// Its id, type and task.
    agent: Option<(Str, Str, Option<Str>)>,
    spent_after: Money,
}

pub fn look_back(report: &Report) -> Result<Hindsight> {
    let budgets = &report.budgets;
    ensure!(
        !budgets.is_empty(),
        "no budget is set; add one to the config file, such as `round_usd = {{ stop = 5 }}` under `[budgets]`"
    );
    let ran: Set<&str> =
        report.sessions.iter().flat_map(|session| &session.runs).map(|runs| &*runs.agent_type).collect();
    for unused in budgets.agent_types().filter(|name| !ran.contains(name)) {
        warn!(
            "[budgets.agent_types] names {:?}, and no such agent ran; check its spelling and capitals",
            plain(unused)
        );
    }
    let (window, ids) = (report.history.context.window, &report.ids);
    // What was spent before the window counts towards a limit too.
    let context = Context { window: Window::ALL, ..report.history.context.clone() };
    let digest = |tree: &Tree| {
        let wanted = super::wanted(ids, tree);
        let mut found = breaches(tree, budgets);
        found.retain(|breach| wanted[breach.session] && window.contains(breach.time));
        let stops = found.iter().filter(|breach| breach.action.stops());
        let calls: Set<usize> = stops.flat_map(|breach| breach.calls_after(tree)).collect();
        let spent_after = calls.into_iter().map(|call| tree.calls[call].cost).sum();
        Hindsight { trips: found.into_iter().map(|breach| PastTrip::new(tree, breach)).collect(), spent_after }
    };
    let mut all = Hindsight::default();
    History { store: report.history.store, context }.digest(report.families(), digest, |_, some| {
        all.trips.extend(some.trips);
        all.spent_after += some.spent_after;
        Ok(())
    })?;
    all.trips.sort_by_key(|trip| trip.breach.time);
    Ok(all)
}

impl Hindsight {
    pub fn tables(&self, bill: Money) -> Vec<String> {
        if self.trips.is_empty() {
            return vec![format!("No budget would have tripped in these sessions, which cost {bill}.")];
        }
        let mut by_limit: BTreeMap<_, (u64, Money)> = BTreeMap::new();
        for PastTrip { breach, spent_after, .. } in &self.trips {
            let sum = by_limit.entry((breach.rule, breach.action, breach.limit)).or_default();
            *sum = (sum.0 + 1, sum.1 + *spent_after);
        }
        let limits = by_limit.into_iter().map(|((rule, action, limit), (trips, after))| {
            vec![rule.name().into(), action.name().into(), limit.to_string(), trips.to_string(), after.to_string()]
        });
        let mut costliest: Vec<&PastTrip> = self.trips.iter().collect();
        costliest.sort_by_key(|trip| std::cmp::Reverse(trip.spent_after));
        let headings = ["when", "session", "project", "what", "budget", "action", "reached>", "spent after>"];
        let trips = counted(self.trips.len() as u64, "time");
        let mut parts = vec![
            format!(
                "The budgets would have tripped {trips}. Of {bill}, agents spent {} after a stop.",
                self.spent_after
            ),
            format::table(&["budget", "action", "limit>", "trips>", "spent after>"], limits),
            format::table(&headings, costliest.into_iter().take(ROWS).map(PastTrip::row)),
        ];
        parts.extend((self.trips.len() > ROWS).then(|| format!("These are the {ROWS} costliest; --json lists all.")));
        parts
    }

    pub fn json(&self) -> Value {
        self.trips.iter().map(PastTrip::json).collect()
    }
}

impl PastTrip {
    fn new(tree: &Tree, breach: Breach) -> PastTrip {
        let (session, agent) = (&tree.sessions[breach.session], breach.subject.agent(tree));
        let (turn, round) = match breach.subject {
            Subject::Round(round) => (Some(tree.rounds[round].turn), Some(tree.rounds[round].number)),
            Subject::Turn(turn) => (Some(turn), None),
            Subject::Agent(_) | Subject::Session => (None, None),
        };
        PastTrip {
            session: session.id.clone(),
            project: session.project.clone(),
            turn: turn.map(|turn| tree.turns[turn].number),
            round,
            agent: agent.map(|agent| (agent.id.clone(), agent.agent_type.clone(), agent.description.clone())),
            spent_after: breach.calls_after(tree).map(|call| tree.calls[call].cost).sum(),
            breach: Breach { rounds: Vec::new(), ..breach },
        }
    }

    fn row(&self) -> Vec<String> {
        let what = match (&self.agent, self.turn) {
            (Some((id, agent_type, task)), _) => {
                format!("{} {agent_type} {}", format::short(id), clipped(task.as_deref().unwrap_or_default(), 40))
            }
            (None, Some(turn)) => format!("turn {turn}"),
            (None, None) => "session".to_owned(),
        };
        let Breach { time, rule, action, reached, .. } = self.breach;
        let place = [format::local(time), format::short(&self.session).into(), self.project.to_string(), what];
        let figures = [rule.name().into(), action.name().into(), reached.to_string(), self.spent_after.to_string()];
        [place, figures].concat()
    }

    fn json(&self) -> Value {
        let number = |amount| match amount {
            Amount::Usd(money) => json!(money.usd()),
            Amount::Count(count) => json!(count),
            Amount::Percent(percent) => json!(percent),
        };
        let Breach { time, rule, action, limit, reached, .. } = self.breach;
        json!({
            "time": time.to_string(), "rule": rule.name(), "action": action.name(),
            "limit": number(limit), "reached": number(reached), "spent_after_usd": self.spent_after.usd(),
            "session": self.session, "turn": self.turn, "agent": self.agent.as_ref().map(|(id, ..)| id), "round": self.round,
        })
    }
}
