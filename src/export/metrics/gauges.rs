//! Gauges of single agents and sessions: which ones are shown, and for how long.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc, time::Duration};

use itertools::Itertools;

use super::{
    family::Families,
    live::{History, Instance, Live, LiveSession, RECENT, RECENT_MISSES, RecentCall, Route},
};
use crate::{
    engine::ledger::CODING_AGENT,
    export::traces::OpenableTraces,
    model::{
        text::clipped,
        tree::{CallIndex, Tree},
        units::{Clock, Map, Money, Set, Str, Time},
    },
    store::FamilyId,
};

pub const DEFAULT_MAX_INSTANCES: usize = 250;
/// How long an agent stays after its end was first seen.
const KEPT_AFTER_END: Duration = Duration::from_secs(15 * 60);
const SPAWN_WINDOW: Duration = Duration::from_secs(60);
const LONGEST_TITLE: usize = 200;
/// Bounds the memory when nobody ever looks.
const MOST_KEPT: usize = 10_000;

#[derive(Default)]
pub struct Gauges {
    families: Map<FamilyId, Arc<Live>>,
    /// The instances whose end has been scraped or pushed.
    seen: Map<Str, SeenEnd>,
    /// By the session's id, its last activity before all of its instances expired.
    expired: Map<Str, Time>,
    left_out: Set<Str>,
    pub traces: OpenableTraces,
    /// Earlier calls are history, which another store may have reported.
    pub counting_since: Time,
    /// How many instances the cap has left out since the store was last told.
    pub evictions: u64,
}

struct SeenEnd {
    /// The instance's last activity. If that changes, it has worked again.
    last_active: Time,
    first_seen: Time,
}

#[derive(Clone, Copy)]
struct InstanceIndex {
    family: usize,
    instance: usize,
}

/// The families, and which of their instances to show.
pub struct Selection {
    families: Vec<Arc<Live>>,
    shown: Vec<InstanceIndex>,
    traces: OpenableTraces,
}

impl Gauges {
    /// It must see each state of the family's tree. Whatever last worked before `since` is left out.
    pub fn update(&mut self, family: FamilyId, tree: &Tree, since: Time, now: Time) {
        // A tree is also built again without new work, as when the page opens its session.
        let expired = tree.sessions.iter().filter_map(|session| self.expired.get(&session.id));
        let since = expired.map(|&last| last + Duration::from_millis(1)).fold(since, Time::max);
        match self.families.get_mut(&family).filter(|_| !tree.changes.is_whole && !tree.changes.has_removals) {
            Some(live) => Arc::make_mut(live).follow(tree, since, now),
            None => self.replace(family, Live::of(tree, since, self.counting_since, now)),
        }
    }

    fn replace(&mut self, family: FamilyId, live: Live) {
        // Drops the families that were merged into this one too.
        self.families.retain(|&other, known| {
            other != family && !known.sessions.iter().any(|old| live.sessions.iter().any(|new| new.id == old.id))
        });
        if !live.instances.is_empty() {
            self.families.insert(family, Arc::new(live));
        }
        let last_active =
            |live: &Live| live.instances.iter().map(|instance| (instance.running, instance.last_active)).max();
        while self.families.len() > 1
            && self.families.values().map(|live| live.instances.len()).sum::<usize>() > MOST_KEPT
        {
            let oldest = self.families.iter().min_by_key(|(_, live)| last_active(live)).map(|(&family, _)| family);
            self.evictions +=
                oldest.and_then(|family| self.families.remove(&family)).map_or(0, |live| live.instances.len() as u64);
        }
    }

    /// Running and costly ones come first.
    pub fn select(&mut self, clock: &Clock, most: usize) -> Selection {
        let seen = &self.seen;
        let has_expired = |instance: &Instance| {
            let seen =
                seen.get(&instance.id).filter(|end| !instance.running && end.last_active == instance.last_active);
            seen.is_some_and(|end| clock.awake(end.first_seen, clock.now) >= KEPT_AFTER_END)
        };
        for (_, live) in self.families.extract_if(|_, live| live.instances.iter().all(has_expired)) {
            for instance in &live.instances {
                let last = self.expired.entry(instance.session.clone()).or_default();
                *last = instance.last_active.max(*last);
            }
        }
        let families: Vec<Arc<Live>> = self.families.values().cloned().collect();
        let at = |index: InstanceIndex| &families[index.family].instances[index.instance];
        let all = families.iter().enumerate().flat_map(|(family, live)| {
            (0..live.instances.len()).map(move |instance| InstanceIndex { family, instance })
        });
        let mut shown: Vec<InstanceIndex> = all.clone().filter(|&index| !has_expired(at(index))).collect();
        shown.sort_by_key(|&index| {
            (Reverse((at(index).running, at(index).cost.max(at(index).round_tree_cost))), &at(index).id)
        });

        let left_out: Set<Str> = shown.drain(most.min(shown.len())..).map(|index| at(index).id.clone()).collect();
        self.evictions += left_out.difference(&self.left_out).count() as u64;
        self.left_out = left_out;
        if self.seen.len() > 2 * all.clone().count() {
            let present: Set<&Str> = all.map(|index| &at(index).id).collect();
            self.seen.retain(|id, _| present.contains(id));
        }
        Selection { families, shown, traces: self.traces.clone() }
    }

    /// Notes that the selection has reached Prometheus.
    pub fn delivered(&mut self, selection: &Selection, now: Time) {
        // Those that the cap left out expire along with the others, so that they do not appear later.
        for instance in selection.families.iter().flat_map(|live| &live.instances) {
            let Instance { ref id, running, last_active, .. } = *instance;
            if running {
                self.seen.remove(id);
            } else if self.seen.get(id).is_none_or(|end| end.last_active != last_active) {
                self.seen.insert(id.clone(), SeenEnd { last_active, first_seen: now });
            }
        }
    }
}

impl Selection {
    pub fn add(&self, clock: &Clock, with_definitions: bool, families: &mut Families) {
        let mut instances: Vec<&Instance> =
            self.shown.iter().map(|index| &self.families[index.family].instances[index.instance]).collect();
        instances.sort_by_key(|instance| &instance.id);
        instances.dedup_by_key(|instance| &instance.id);
        add_instances(&instances, clock, families);
        self.add_traces(&instances, families);

        let ids: Set<&Str> = instances.iter().map(|instance| &instance.id).collect();
        let pairs = self.families.iter().flat_map(|live| &live.messages);
        let pairs = pairs.filter(|&(route, &count)| count > 0 && ids.contains(&route.from) && ids.contains(&route.to));
        let pairs = pairs.sorted_by_key(|&(pair, &count)| (Reverse(count), pair));
        let series = pairs.take(4 * instances.len()).map(|(Route { coding_agent, session, from, to }, &count)| {
            ([("session_id", &**session), ("from", from), ("to", to), (CODING_AGENT, coding_agent)], count as f64)
        });
        families.add_labelled("instance_messages", "Messages delivered from one agent to another.", series);

        let active: Set<&Str> = instances.iter().map(|instance| &instance.session).collect();
        let sessions = self.families.iter().flat_map(|live| &live.sessions).filter(|one| active.contains(&one.id));
        let sessions = sessions.sorted_by_key(|session| &session.id).collect_vec();
        add_sessions(&sessions, clock.now, families);
        if with_definitions {
            let installed = sessions.iter().flat_map(|session| {
                let [_, project, coding_agent] = session.labels();
                let types = session.installed.iter();
                types.map(move |(name, origin)| [("agent_type", &**name), ("origin", *origin), project, coding_agent])
            });
            let series = installed.collect::<BTreeSet<_>>().into_iter().take(2000).map(|labels| (labels, 1.0));
            let help = "Always 1. An agent type that a live session was offered, used or not.";
            families.add_labelled("definition_info", help, series);
        }
    }

    fn add_traces(&self, instances: &[&Instance], families: &mut Families) {
        let (identity, open): (_, Set<_>) =
            (families.identity, self.families.iter().flat_map(|live| &live.open_turns).collect());
        let series = instances.iter().filter_map(|instance @ Instance { turn, .. }| {
            let trace = format!("{:032x}", self.traces.of(*turn, (!open.contains(turn)).then(|| turn.trace_id()))?);
            let [id, coding_agent] = instance.labels();
            Some((identity.labels([id, ("trace_id", &trace), coding_agent]), 1.0))
        });
        let help = "Always 1. Names the trace of the agent's latest round: a snapshot while its turn is open.";
        families.add("instance_trace_info", help, series);
    }
}

fn add_instances(instances: &[&Instance], clock: &Clock, families: &mut Families) {
    let info = instances.iter().map(|instance| {
        let labels = [
            ("agent_id", &instance.id),
            ("session_id", &instance.session),
            ("parent_id", &instance.parent),
            ("project_name", &instance.project),
            ("agent_type", &instance.agent_type),
            ("task", &instance.task),
            ("workflow", &instance.workflow),
            ("phase", &instance.phase),
        ];
        (labels.into_iter().map(|(name, value)| (name, &**value)).chain([(CODING_AGENT, instance.coding_agent)]), 1.0)
    });
    let help = "Always 1. Its labels describe a single agent, or a main conversation.";
    families.add_labelled("instance_info", help, info);

    let mut gauge = |name: &str, help: &str, value: &dyn Fn(&Instance) -> f64| {
        families.add_labelled(name, help, instances.iter().map(|instance| (instance.labels(), value(instance))));
    };
    let age = |one: &Instance| one.round_start.map_or(0.0, |start| clock.awake(start, clock.now).as_secs_f64());
    let wakes = |one: &Instance| one.wakes.iter().filter(|&&wake| clock.now < wake + RECENT).count() as f64;
    gauge("instance_cost_usd", "The agent's own cost over all its rounds.", &|one| one.cost.usd());
    gauge("instance_round_tree_cost_usd", "The cost of the agent's latest round with all that it started.", &|one| {
        one.round_tree_cost.usd()
    });
    gauge(
        "instance_cost_incomplete",
        "1 if the agent's cost, or that of its round's tree, is known to be too low.",
        &|one| one.cost_incomplete.into(),
    );
    gauge("instance_running", "1 while the agent, or something that it started, is at work.", &|one| {
        one.running.into()
    });
    gauge("instance_rounds", "The agent's rounds so far.", &|one| one.rounds as f64);
    gauge("instance_context_tokens", "The size of the agent's latest call's input.", &|one| one.context_tokens as f64);
    gauge("instance_round_age_seconds", "How long the agent's latest round has been at work, or 0.", &age);
    gauge("instance_repeated_tool_calls", "How many of the agent's latest tool calls were identical.", &|one| {
        one.repeated_tool_calls as f64
    });
    gauge("instance_lost_messages", "The agent's messages that were not delivered.", &|one| one.lost_messages as f64);
    gauge("instance_recent_wakes", "How often other agents woke the agent in the last 5 minutes.", &wakes);
    gauge("instance_unpriced_tokens", "The agent's tokens of models without a price.", &|one| {
        one.unpriced_tokens as f64
    });
    let mut history = |name: &str, what: &str, value: fn(History) -> f64| {
        let series = instances.iter().map(|one| (one.labels(), value(one.history))).filter(|&(_, value)| value > 0.0);
        let help = format!("The part of the agent's {what} from before the counters began, if any.");
        families.add_labelled(name, &help, series);
    };
    history("instance_history_cost_usd", "cost", |history| history.cost.usd());
    history("instance_history_rounds", "rounds", |history| history.rounds as f64);
    history("instance_history_lost_messages", "lost messages", |history| history.lost_messages as f64);
}

fn add_sessions(sessions: &[&LiveSession], now: Time, families: &mut Families) {
    let identity = families.identity;
    if identity.content.allows_titles() {
        let info = sessions.iter().map(|session| {
            let title = session.title.as_deref().map(|title| clipped(title, LONGEST_TITLE));
            let known = [("title", title.as_deref()), ("branch", session.branch.as_deref().map(String::as_str))];
            let known = known.into_iter().filter_map(|(name, value)| Some((name, value?)));
            (identity.labels(session.labels().into_iter().chain(known)), 1.0)
        });
        families.add("session_info", "Always 1. Names a session's title and git branch, with --content titles.", info);
    }

    families.add_labelled(
        "session_history_cost_usd",
        "The part of the session's cost from before the counters began, if any.",
        sessions.iter().filter(|one| one.history > Money::ZERO).map(|one| (one.labels(), one.history.usd())),
    );
    let mut gauge = |name: &str, help: &str, value: &dyn Fn(&LiveSession) -> f64| {
        families.add_labelled(name, help, sessions.iter().map(|session| (session.labels(), value(session))));
    };
    let recent_cost = |one: &LiveSession| within(&one.costs, RECENT, now).sum::<Money>().usd();
    let recent_spawns =
        |one: &LiveSession| one.spawns.values().filter(|&&time| now < time + SPAWN_WINDOW).count() as f64;
    gauge("session_cost_usd", "The cost of a session's main conversation and agents.", &|one| one.cost.usd());
    gauge("session_cost_incomplete", "1 if the session's cost is known to be too low.", &|one| {
        one.cost_incomplete.into()
    });
    gauge(
        "session_lacks_side_calls",
        "1 if the counters' unattributed cost lacks side calls of the session.",
        &|one| one.lacks_side_calls.into(),
    );
    gauge(
        "session_running_agents",
        "The session's agents that are at work, or wait for work that they started.",
        &|one| one.running_agents as f64,
    );
    gauge("session_depth", "How deep the session's agents are nested.", &|one| one.depth() as f64);
    gauge("session_recent_cost_usd", "The session's cost in the last 5 minutes.", &recent_cost);
    gauge("session_recent_spawns", "The agents that the session started in the last minute.", &recent_spawns);
    gauge("session_recent_cache_misses", "The session's cache misses in the last hour, with its agents'.", &|one| {
        within(&one.misses, RECENT_MISSES, now).count() as f64
    });
    gauge(
        "session_recent_cache_miss_cost_usd",
        "The extra cost of the session's cache misses in the last hour.",
        &|one| within(&one.misses, RECENT_MISSES, now).sum::<Money>().usd(),
    );
}

/// The costs of the calls that ended less than `span` ago.
fn within(calls: &Map<CallIndex, RecentCall>, span: Duration, now: Time) -> impl Iterator<Item = Money> {
    calls.values().filter(move |call| now < call.time + span).map(|call| call.cost)
}
