//! Every command, every flag and key of `report`, and every route of the API, on a small and a large folder of each
//! coding agent. They are found in the program's own definitions, so a new one is measured, or else flagged.

mod commands;
mod homes;
mod routes;

use std::thread;

use anyhow::{Result, ensure};
use claude_agent_exporter::model::fact::CodingAgent;
use homes::Home;

use crate::{cases::Bench, measure::quantile, scale::SETTLING};

/// The large folder is this many times the small one, in every dimension.
const LARGER: u64 = 8;
/// Caches and sorting let linear work grow somewhat faster than its input.
const MOST_GROWTH: f64 = 1.5 * LARGER as f64;
const MOST_TIMES_ITS_SIBLINGS: f64 = 10.0;
/// Nothing that takes fewer milliseconds than this on the large folder is flagged.
const NOTICEABLE: f64 = 50.0;

/// What a piece of work is compared with.
#[derive(Clone, Copy, PartialEq)]
enum Siblings {
    /// Commands that begin with an empty store.
    FirstReads,
    Reports,
    /// Commands that go through all of a warm store or a session.
    Upkeep,
    /// Commands that need no history.
    Errands,
    RoutesOverAll,
    RoutesOfOne,
}

struct Trial {
    name: String,
    siblings: Siblings,
    outcome: Outcome,
}

enum Outcome {
    /// Milliseconds of CPU.
    Cost(f64),
    /// For this reason, on purpose.
    LeftOut(&'static str),
    /// It has failed, or nothing here says how to run it.
    Fault(String),
}

impl Bench {
    pub fn everything(&self) -> Result<()> {
        let of = |coding_agent| [1, LARGER].map(|size| Home::write(self, coding_agent, size));
        let homes: Vec<_> = CodingAgent::ALL.iter().map(|&coding_agent| (coding_agent, of(coding_agent))).collect();
        thread::sleep(SETTLING);
        let (endpoint, mut flags) = (commands::endpoint()?, Vec::new());
        for (coding_agent, homes) in homes {
            let [small, large] = homes.map(|home| {
                let home = home?;
                anyhow::Ok(Vec::from_iter(
                    commands::try_all(&home, &endpoint)?.into_iter().chain(routes::try_all(&home)?),
                ))
            });
            println!("{}, in ms of CPU on a small folder and on one {LARGER} times as large:", coding_agent.name());
            let found = compare(&small?, &large?)?;
            flags.extend(found.into_iter().map(|flag| format!("{}: {flag}", coding_agent.name())));
        }
        println!("{} flagged", flags.len());
        flags.iter().for_each(|flag| println!("  {flag}"));
        Ok(())
    }
}

/// Prints each trial, and returns what is wrong with any.
fn compare(small: &[Trial], large: &[Trial]) -> Result<Vec<String>> {
    ensure!(small.iter().map(|trial| &trial.name).eq(large.iter().map(|trial| &trial.name)), "the trials differ");
    let usual = |siblings: Siblings| {
        let costs = large.iter().filter(|trial| trial.siblings == siblings).filter_map(|trial| match trial.outcome {
            Outcome::Cost(cost) => Some(cost),
            _ => None,
        });
        quantile(costs.collect(), 0.5)
    };
    let mut flags = Vec::new();
    for (small, Trial { name, siblings, outcome }) in small.iter().zip(large) {
        match (&small.outcome, outcome) {
            (Outcome::Fault(fault), _) | (_, Outcome::Fault(fault)) => flags.push(format!("{name}: {fault}")),
            (Outcome::LeftOut(why), _) | (_, Outcome::LeftOut(why)) => println!("  {name:64} not run: {why}"),
            (&Outcome::Cost(small), &Outcome::Cost(large)) => {
                println!("  {name:64} {small:7.1} {large:7.1}");
                let (growth, lag) = (large / small, large / usual(*siblings));
                if large >= NOTICEABLE && growth > MOST_GROWTH {
                    flags.push(format!("{name}: takes {growth:.0} times as long for {LARGER} times the input"));
                }
                if large >= NOTICEABLE && lag > MOST_TIMES_ITS_SIBLINGS {
                    flags.push(format!("{name}: takes {large:.0} ms, or {lag:.0} times as long as its siblings"));
                }
            }
        }
    }
    Ok(flags)
}

impl From<Result<f64>> for Outcome {
    fn from(cost: Result<f64>) -> Outcome {
        cost.map_or_else(|fault| Outcome::Fault(fault.to_string()), Outcome::Cost)
    }
}
