//! Asks each route of the API, about the costliest session where it takes one.

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use claude_agent_exporter::{present::web::api_paths, view::By};

use super::{Home, Siblings, Trial};
use crate::{measure::costliest, viewers::getter};

/// What follows a route's path. Any other route is asked without parameters.
const QUERIES: &[(&str, &[&str])] = &[
    ("v1/sessions", &["", "?limit=5000", "?search=nowhere-to-be-found", "?since=47h"]),
    ("v1/spending", &["", "?since=47h"]),
    ("v1/sessions/{session}/excerpts", &["?ids={turn}"]),
];

pub fn try_all(home: &Home) -> Result<Vec<Trial>> {
    let session = costliest(&mut home.exporter(), "session")?.context("the folder has no session")?;
    let serve = home.start(&["serve"])?;
    let get = getter(&serve, &home.state_dir())?;
    let (family, _) = get(format!("v1/sessions/{session}"))?;
    let turn = family["turns"].as_array().and_then(|turns| turns.last()?["id"].as_str()).context("no turn")?;
    let (work, _) = get(format!("v1/sessions/{session}/work/{turn}"))?;
    let tool_call = work["calls"][0]["tools"][0]["id"].as_str().context("no tool call")?;
    let values = [
        ("{session}", session.clone()),
        ("{turn}", turn.to_owned()),
        ("work/{id}", format!("work/{turn}")),
        ("tool-calls/{id}", format!("tool-calls/{tool_call}")),
        ("{agent}", "main".to_owned()),
    ];
    let ask = |asked: &str| {
        let path = values.iter().fold(asked.to_owned(), |path, (name, value)| path.replace(name, value));
        if path.contains('{') {
            bail!("{} does not say how to ask it", file!());
        }
        // Only once: a second search would find the prompts in memory.
        serve.cost_of(|| get(path))
    };

    let of_page = ["page/state".to_owned(), "page/state?session={session}".to_owned()];
    let asked = api_paths().flat_map(|path| requests(path.trim_start_matches("/api/"))).chain(of_page);
    let trials = asked.map(|asked| Trial {
        siblings: if asked.contains("{session}") { Siblings::RoutesOfOne } else { Siblings::RoutesOverAll },
        outcome: ask(&asked).into(),
        name: format!("/api/{asked}"),
    });
    let mut trials: Vec<Trial> = trials.collect();
    let scrape = serve.cost_of(|| serve.time_scrape());
    trials.push(Trial { name: "/metrics".to_owned(), siblings: Siblings::RoutesOverAll, outcome: scrape.into() });
    Ok(trials)
}

fn requests(path: &str) -> Vec<String> {
    if path == "v1/groups" {
        let keys = By::value_variants().iter().filter_map(By::to_possible_value);
        return keys.map(|key| format!("{path}?by={}", key.get_name())).collect();
    }
    let queries = QUERIES.iter().find(|(known, _)| *known == path).map_or(&[""][..], |(_, queries)| queries);
    queries.iter().map(|query| format!("{path}{query}")).collect()
}
