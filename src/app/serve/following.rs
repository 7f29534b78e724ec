//! The loop that drives the follower, step after step.

use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{info, warn};

use super::{Follower, Shared};
use crate::{
    base::clock,
    engine::{
        scanning::{Scanner, TICK},
        serving::{Hold, StateRemoved},
        surroundings::Jump,
        watch::Events,
    },
    model::text::counted,
    store::{self, Store},
};

/// Lines that come within this time of each other are taken in one step.
const GATHER: Duration = Duration::from_millis(20);
/// How long new lines may have to wait while the list of all sessions is made.
const LONGEST_LISTING: Duration = Duration::from_millis(400);

/// Returns when told to stop, or with an error that trying again cannot mend.
pub fn run(shared: &Shared, mut events: Events, hold: Hold) -> Result<()> {
    let (started, settings) = (clock::now(), &shared.settings);
    let follow = |store: &Store, hold: &mut Hold| {
        let follower = Follower::new(store, settings, &shared.registry, started)?
            .enforcing_budgets()
            .posting_statuses()
            .publishing(&shared.trees, LONGEST_LISTING);
        drive(shared, store, follower, Scanner::new(&mut events, &settings.state_dir)?, hold)
    };
    hold.keep(&shared.who, &settings.folders, &shared.stop, follow, |fault| {
        shared.registry.state().health.store_writable = false;
        if !fault.is::<StateRemoved>() {
            shared.trees.report_fault(store::explain(fault));
        }
    })
}

fn drive(shared: &Shared, store: &Store, mut follower: Follower, mut scanner: Scanner, hold: &mut Hold) -> Result<()> {
    let mut last_step = None;
    loop {
        // The step is taken at this `now`: a later one could lie beyond a sleep that nobody has noted yet.
        let (now, began) = (clock::now(), Instant::now());
        let jump = last_step.and_then(|(last, took)| Jump::since_step(last, took, now));
        jump.map_or(Ok(()), |jump| follower.note_jump(jump, now))?;
        let found =
            scanner.find(&mut follower.ingester, last_step.is_none() || matches!(jump, Some(Jump::SleptSince(_))));
        follower.step(&found, now, &mut |_, _| !shared.stop.is_set())?;
        // A step that was broken off leaves the store half filled, so nothing is published.
        if shared.stop.is_set() {
            return Ok(());
        }
        shared.publish(&follower.context);
        scanner.answer();
        if found.len() > 256 {
            drop(found);
            crate::base::memory::release();
        }
        let took = began.elapsed();
        if last_step.replace((now, took)).is_none() {
            let again = if hold.recover() { "the store can be written again; " } else { "" };
            info!("{again}ready after {took:.1?}: following {}", counted(follower.ingester.files as u64, "file"));
            for entry in follower.context.idle_privacy_entries() {
                warn!("{entry:?} in keep_local matches no project so far");
            }
        }
        // While lines keep coming, pause for about as long as the step took, to leave the CPU to other programs.
        if shared.stop.wait(took.clamp(GATHER, 4 * GATHER)) {
            return Ok(());
        }
        scanner.wait(store.next_due()?.map_or(TICK, |due| due.since(clock::now())));
        hold.check()?;
    }
}
