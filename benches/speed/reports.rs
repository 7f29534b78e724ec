//! Reports on a warm store, each beside the cheapest of its kind.

use std::{path::Path, thread};

use anyhow::{Context, Result};

use crate::{
    cases::{Bench, long_ago},
    corpus::{self, Writer},
    measure::*,
    scale::SETTLING,
    viewers::getter,
};

/// As a user would set them, and so low that nearly every session trips one.
const BUDGETS: [(&str, &str); 2] = [
    ("usual", "round_usd.stop = 5\nsession_usd.warn = 50\nday_usd.warn = 300\nspawns_per_minute.warn = 30"),
    ("tight", "round_usd.stop = 0.1\nsession_usd.warn = 1\nday_usd.warn = 1"),
];

impl Bench {
    /// A terminal shows the first prompt of each session that has no title, and a CSV does not.
    pub fn forks(&self) -> Result<()> {
        let folders = [100, 300, 1000].map(|sessions| (sessions, self.empty(&format!("forks{sessions}"))));
        folders.iter().try_for_each(|(sessions, folder)| corpus::forks(folder, 1, *sessions, long_ago()))?;
        thread::sleep(SETTLING);
        let mut at_100 = None;
        for (sessions, folder) in folders {
            let state = self.empty("state");
            let [session, session_csv, turn, turn_csv] = cpu_millis(
                &folder,
                &state,
                [
                    "report --by session --top all",
                    "report --by session --format csv",
                    "report --by turn --top all",
                    "report --by turn --format csv",
                ],
            )?;
            let serve = Server::serve(&[&folder], &state)?;
            let get = getter(&serve, &state)?;
            let search = serve.cost_of(|| get("v1/sessions?search=nowhere-to-be-found".to_owned()))?;
            println!("{sessions} forks: {session:.0} ms of CPU by session, {turn:.0} by turn, {search:.0} to search");
            let costs = [
                ("--by session --top all", session, session_csv),
                ("--by turn --top all", turn, turn_csv),
                ("the first search", search, turn_csv),
            ];
            let first = *at_100.get_or_insert([session, turn, search]);
            for ((name, cost, csv), first) in costs.into_iter().zip(first).filter(|_| sessions == 1000) {
                print_against(name, cost / csv, 2.0, "times the CSV");
                print_against(name, cost / first, 12.0, "times the cost at 100");
            }
        }
        Ok(())
    }

    pub fn warm_reports(&self, folder: &Path) -> Result<()> {
        let (state, agents) = (self.empty("state"), self.empty("agents"));
        corpus::one_session(Writer::main(&agents, 1, long_ago())?.with_short_texts(), 5000, 3)?.answer()?;
        let agent_type = costliest(&mut exporter(folder, &state), "agent-type")?.context("the folder has no agent")?;
        let against_days = |folder: &Path, state: &Path, name: &str, line: &str, target: f64| {
            let [days, cost] = cpu_millis(folder, state, ["report --by day", line])?;
            print_against(name, cost / days, target, &format!("times --by day, of {days:.0} ms"));
            anyhow::Ok(())
        };
        println!("the small folder, with a warm store:");
        for (line, target) in [
            ("report --by turn", 3.0),
            ("report --by agent", 3.0),
            ("report --by cause", 3.0),
            ("report --by mcp-server", 3.0),
            (&format!("report --agent-type {agent_type}"), 3.0),
            ("report --by turn,cause", 5.0),
            ("forget --dry-run --before 180d", 5.0),
            ("forget --dry-run --before 1d", 5.0),
        ] {
            against_days(folder, &state, line, line, target)?;
        }
        for (kind, budgets) in BUDGETS {
            configure(&home_of(&state), &format!("[budgets]\n{budgets}"))?;
            against_days(folder, &state, &format!("report --budgets, {kind} ones"), "report --budgets", 5.0)?;
        }
        println!("one session of 5,000 agents, with a warm store:");
        against_days(&agents, &self.empty("state"), "report --limits", "report --limits", 5.0)
    }
}

/// The command lines take turns.
fn cpu_millis<const N: usize>(folder: &Path, state: &Path, lines: [&str; N]) -> Result<[f64; N]> {
    let runs = medians(|| lines.iter().map(|line| run(exporter(folder, state).args(line.split(' ')))).collect())?;
    Ok(std::array::from_fn(|line| runs[line].cpu_seconds * 1e3))
}
