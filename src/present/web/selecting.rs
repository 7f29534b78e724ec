//! The API's documents about many sessions. They take the filters and keys of `report`, and parse them as it does.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State},
    response::IntoResponse,
};
use clap::{Args, Command};

use super::{
    Site,
    failure::{Answer, Failure, blocking},
};
use crate::{
    base::Locked,
    base::{When, clock},
    engine::history::{Grain, History},
    model::units::Window,
    present::report::Top,
    store::Store,
    view::{By, Filter, GroupList, Groups, Outcomes, Selection, Sort, Spending, SpendingSum},
};

pub type Parameters = Query<Vec<(String, String)>>;

#[derive(Args)]
pub struct Selected {
    #[command(flatten)]
    pub filter: Filter,
    #[arg(long)]
    since: Option<When>,
    #[arg(long)]
    until: Option<When>,
}

#[derive(Args)]
struct Grouped {
    #[command(flatten)]
    selected: Selected,
    #[arg(long, required = true, value_delimiter = ',', ignore_case = true)]
    by: Vec<By>,
    #[arg(long, ignore_case = true)]
    sort: Option<Sort>,
    #[arg(long)]
    top: Option<Top>,
}

/// To keep every session's summary in memory would take kilobytes for each, so they are read as `report` reads them.
pub async fn spending(State(site): State<Arc<Site>>, Query(parameters): Parameters) -> Answer {
    let asked: Selected = parse(parameters)?;
    blocking(move || {
        asked.with_history(&site, |history| {
            let mut sum = SpendingSum::default();
            Selection::each_session(history, &asked.filter, |session| sum.add(&session))?;
            // A copy, so that one slow question holds up no other.
            let mut known = site.subjects.locked().clone();
            let spending = Spending::of(&sum, history.store, &mut known)?;
            *site.subjects.locked() = known;
            Ok(Json(spending).into_response())
        })
    })
    .await
}

pub async fn groups(State(site): State<Arc<Site>>, Query(parameters): Parameters) -> Answer {
    let Grouped { selected, by, sort, top } = parse(parameters)?;
    let mut groups = Groups::new(&by).map_err(|why| Failure::bad_request(why.to_string()))?;
    blocking(move || {
        selected.with_history(&site, |history| {
            let selection = Selection::new(history, &selected.filter, Groups::grain(&by))?;
            selection.sessions.iter().for_each(|session| groups.add_session(session, &site.settings.labels));
            let (groups, _) = groups.rows(Top::order(top, sort), top.map_or(usize::MAX, |top| top.0));
            Ok(Json(GroupList { bill: selection.bill(), groups, warnings: &selection.warnings }).into_response())
        })
    })
    .await
}

pub async fn outcomes(State(site): State<Arc<Site>>, Query(parameters): Parameters) -> Answer {
    let asked: Selected = parse(parameters)?;
    blocking(move || {
        asked.with_history(&site, |history| {
            Ok(Json(Outcomes::of(&Selection::new(history, &asked.filter, Grain::Session)?)).into_response())
        })
    })
    .await
}

impl Selected {
    pub fn window(&self) -> Answer<Window> {
        When::window(self.since, self.until).map_err(Failure::bad_request)
    }

    pub fn with_history<T>(&self, site: &Site, answer: impl FnOnce(&History) -> anyhow::Result<T>) -> Answer<T> {
        let (setup, window) = (&site.settings.setup, self.window()?);
        let store = Store::open(&setup.state_dir)?;
        Ok(answer(&History { trees: Some(&site.trees), ..setup.history(&store, clock::now())?.within(window) })?)
    }
}

/// A parameter is named as its flag is, with `-` or `_`. An empty one counts as absent.
pub fn parse<T: Args>(parameters: Vec<(String, String)>) -> Answer<T> {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let flags = given.map(|(name, value)| match name.replace('_', "-") {
        name if name == "by" => format!("--by={}", value.replace('_', "-")),
        name => format!("--{name}={value}"),
    });
    let command = T::augment_args(Command::new("api").no_binary_name(true).disable_help_flag(true));
    command.try_get_matches_from(flags).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let said = error.to_string();
        let sentence = said.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Failure::bad_request(sentence.replace("'--", "'").replace("argument", "parameter"))
    })
}
