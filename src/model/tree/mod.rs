//! Facts and a time in; turns, agents, rounds and messages out. No I/O, no clock, and no knowledge of any output.

mod absent;
mod arrange;
mod calls;
mod context;
mod conversations;
mod endings;
mod facts;
mod gathering;
mod identity;
mod links;
mod messages;
mod order;
mod parts;
mod pricer;
mod project_names;
mod pull_requests;
mod queries;
mod remainders;
mod splitting;
mod stretch;
mod tallies;
mod totals;
mod transcript;

use std::time::Duration;

pub use calls::*;
pub use context::{Context, Definitions, Liveness, Process, Project, StopOrder};
pub use facts::{Detail, Facts, RoutineCall};
pub use parts::*;
pub use project_names::{ProjectNames, path_parts};
pub use splitting::SplitCall;

use crate::model::units::{Key, Map, Time};

/// Work closes this long after it, and all that it started, came to rest.
pub const QUIET: Duration = Duration::from_secs(10);
/// Work whose process cannot be asked counts as abandoned after this long without a line.
pub const SILENCE: Duration = Duration::from_secs(30 * 60);
/// Until then a new line undoes that.
pub const SILENCE_IS_FINAL: Duration = Duration::from_secs(24 * 60 * 60);

/// What stands for an agent's type and origin where there is no agent.
pub const MAIN: &str = "(main)";
pub const UNATTRIBUTED: &str = "(unattributed)";
pub const UNKNOWN: &str = "(unknown)";

impl Tree {
    pub fn build(facts: &Facts, context: &Context) -> Tree {
        let mut conversations = conversations::Conversations::of(facts);
        let mut stretches = stretch::Stretches::cut(&conversations, &context.clock);
        let names = links::link(facts, &mut conversations, &mut stretches);
        let changes_at = endings::Endings::settle(facts, &conversations, context, &mut stretches);

        let mut tree = Tree {
            sessions: facts.sessions.iter().map(|session| identity::session(session, context)).collect(),
            window: context.window,
            prices: context.prices.clone(),
            changes_at: Some(changes_at).filter(|&time| time != Time::NEVER),
            ..Tree::default()
        };
        let placed = arrange::Arranger::run(facts, &conversations, &stretches, &names, context, &mut tree);
        messages::add(facts, &conversations, &stretches, &names, &placed, &mut tree);
        let mut pricer = pricer::Pricer::new(&conversations, &context.prices);
        pricer.price_calls(&mut stretches, &mut tree);
        remainders::add(facts, &mut pricer, &stretches, &placed, &mut tree);

        let mut forks: Map<Key, Vec<Party>> = Map::default();
        for party in tree.parties() {
            let first = tree.owners_of(party).flat_map(|owner| tree.work(owner).calls.clone()).next();
            first
                .and_then(|first| stretches.records[first].record.follows)
                .into_iter()
                .for_each(|key| forks.entry(key).or_default().push(party));
        }
        let mut sessions: Vec<usize> = (0..tree.sessions.len()).collect();
        sessions.sort_by_key(|&session| conversations.leads[session]);
        let parties = sessions.into_iter().map(Party::Main).chain((0..tree.agents.len()).map(Party::Agent));
        (tree.calls, tree.tools) = (stretches.calls, stretches.tools);
        splitting::add(&mut tree, parties, &forks);
        pull_requests::add(facts, &mut tree);
        totals::add_up(&mut tree, placed, context);
        tree
    }

    /// The sessions that have a turn or a cost within the window. A stub, a bare copy or a teammate's pane has neither.
    pub fn listed_sessions(&self) -> impl Iterator<Item = (usize, &Session)> {
        let listed =
            |session: &Session| session.start <= session.end && self.window.overlaps(session.start, session.end);
        self.sessions.iter().enumerate().filter(move |(_, session)| listed(session))
    }

    /// Whether anything can still change without a new line.
    pub fn is_open(&self) -> bool {
        self.turns.iter().any(|turn| !turn.work.closed)
    }
}
