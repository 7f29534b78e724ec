//! `/api/v1`: the typed view, read-only. `docs/api.md` is its contract.

use std::{ops::Range, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::{
    Site,
    failure::{Answer, Failure, blocking},
    selecting::{self, Parameters, Selected},
};
use crate::{
    base::{Locked, clock},
    engine::trees::Version,
    model::{
        causes,
        tree::{Owner, Party, SessionIndex, Tree},
        units::{Key, Window},
    },
    store::Store,
    view::{
        self, Call, CallContext, Changes, CommandQuery, Commands, Excerpt, Family, Filter, Health, ListQuery,
        PeriodBills, Reader, Received, SessionList, SessionOrder, ToolCallDetails, Why, WorkDetails,
    },
};

const DEFAULT_LIMIT: usize = 50;
const MOST_ITEMS: usize = 5000;
const MOST_EXCERPTS: usize = 200;
/// The prompts that a search has read are dropped once nobody has asked for the list for this long.
const PROMPTS_KEPT: Duration = Duration::from_secs(300);

type Shared = State<Arc<Site>>;
/// Of a session, and of a turn or round in it.
type WorkIds = Path<(String, String)>;

#[derive(Args)]
struct ListParameters {
    #[command(flatten)]
    selected: Selected,
    #[arg(long, default_value = "")]
    search: String,
    #[arg(long, default_value = "latest")]
    sort: SessionOrder,
    #[arg(long)]
    offset: Option<usize>,
    #[arg(long)]
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Paging {
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CommandParameters {
    by: Option<String>,
    #[serde(default)]
    failed: bool,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    after: Option<Version>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ids {
    ids: String,
}

pub fn routes() -> Router<Arc<Site>> {
    answers().into_iter().fold(Router::new(), |router, (path, answer)| router.route(path, answer))
}

/// Of every route, with its placeholders in braces.
pub fn api_paths() -> impl Iterator<Item = &'static str> {
    answers().into_iter().map(|(path, _)| path)
}

fn answers() -> Vec<(&'static str, MethodRouter<Arc<Site>>)> {
    vec![
        ("/api/v1/schema", get(async || Json(view::schema()))),
        ("/api/v1/health", get(health)),
        ("/api/v1/spending", get(selecting::spending)),
        ("/api/v1/groups", get(selecting::groups)),
        ("/api/v1/outcomes", get(selecting::outcomes)),
        ("/api/v1/sessions", get(sessions)),
        ("/api/v1/sessions/{session}", get(family)),
        ("/api/v1/sessions/{session}/work/{id}", get(work)),
        ("/api/v1/sessions/{session}/work/{id}/calls", get(calls)),
        ("/api/v1/sessions/{session}/work/{id}/received", get(received)),
        ("/api/v1/sessions/{session}/work/{id}/context", get(work_context)),
        ("/api/v1/sessions/{session}/agents/{agent}/context", get(agent_context)),
        ("/api/v1/sessions/{session}/why", get(why)),
        ("/api/v1/sessions/{session}/tool-calls/{id}", get(tool_call)),
        ("/api/v1/sessions/{session}/excerpts", get(excerpts)),
        ("/api/v1/sessions/{session}/changes", get(changes)),
        ("/api/v1/sessions/{session}/commands", get(commands)),
    ]
}

async fn health(State(site): Shared) -> Json<Health> {
    Json(Health::of(site.trees.freshness(), clock::now()))
}

async fn sessions(State(site): Shared, Query(parameters): Parameters) -> Answer {
    let asked: ListParameters = selecting::parse(parameters)?;
    let page = Paging { offset: asked.offset, limit: asked.limit }.range()?;
    let is_whole = asked.selected.window()? == Window::ALL && asked.selected.filter == Filter::default();
    site.drop_prompts_after(PROMPTS_KEPT);
    blocking(move || {
        let bills = || asked.selected.with_history(&site, |history| PeriodBills::of(history, &asked.selected.filter));
        let period = (!is_whole).then(bills).transpose()?;
        let query = ListQuery { search: asked.search, period, sort: asked.sort, offset: page.start, limit: page.len() };
        Ok(json(SessionList::of(&*site.trees.list()?, &query, &mut site.prompts.locked())?))
    })
    .await
}

async fn family(State(site): Shared, Path(session): Path<String>, Query(known): Query<Known>) -> Answer {
    blocking(move || Ok(json(Family::of(&*site.snapshot(&session)?, known.after)))).await
}

async fn work(State(site): Shared, Path(ids): WorkIds, Query(paging): Query<Paging>) -> Answer {
    read_work(site, ids, paging, |tree, owner, calls, reader| json(WorkDetails::of(tree, owner, calls, reader))).await
}

async fn calls(State(site): Shared, Path(ids): WorkIds, Query(paging): Query<Paging>) -> Answer {
    read_work(site, ids, paging, |tree, owner, calls, reader| json(Call::list(tree, owner, calls, reader))).await
}

async fn received(State(site): Shared, Path(ids): WorkIds, Query(paging): Query<Paging>) -> Answer {
    read_work(site, ids, paging, |tree, owner, wanted, reader| json(Received::list(tree, owner, wanted, reader))).await
}

async fn work_context(State(site): Shared, Path(ids): WorkIds, Query(paging): Query<Paging>) -> Answer {
    read_work(site, ids, paging, |tree, owner, calls, _| {
        json(CallContext::page(tree, tree.party(owner), Some(owner), calls))
    })
    .await
}

async fn agent_context(
    State(site): Shared,
    Path((session, agent)): Path<(String, String)>,
    Query(paging): Query<Paging>,
) -> Answer {
    let calls = paging.range()?;
    read(site, session, "agent", move |tree, session, _| {
        let party = match &*agent {
            "main" => Party::Main(session),
            id => Party::Agent(tree.agents.position(|known| known.id == id)?),
        };
        Some(json(CallContext::page(tree, party, None, calls)))
    })
    .await
}

async fn why(State(site): Shared, Path(session): Path<String>) -> Answer {
    read(site, session, "session", |tree, session, reader| {
        let mut why = causes::Why::default();
        for party in tree.parties().filter(|&party| tree.session_of(party) == session) {
            why.add_conversation(tree, party, |_| true);
        }
        why.add_offers(&tree.sessions[session], &causes::Uses::of(tree));
        Some(json(Why::of(&why).with_subjects_from(tree, reader)))
    })
    .await
}

async fn tool_call(State(site): Shared, Path((session, id)): Path<(String, String)>) -> Answer {
    let id = parse_id(&id)?;
    read(site, session, "tool call", move |tree, _, reader| ToolCallDetails::of(tree, id, reader).map(json)).await
}

async fn excerpts(State(site): Shared, Path(session): Path<String>, Query(asked): Query<Ids>) -> Answer {
    let ids: Vec<Key> = asked.ids.split(',').map(parse_id).collect::<Answer<_>>()?;
    if ids.len() > MOST_EXCERPTS {
        return Err(Failure::bad_request(format!("Ask for at most {MOST_EXCERPTS} excerpts at once.")));
    }
    read(site, session, "session", move |tree, _, reader| Some(json(Excerpt::of(tree, &ids, reader)))).await
}

async fn changes(State(site): Shared, Path(session): Path<String>) -> Answer {
    read(site, session, "session", |tree, session, reader| Some(json(Changes::of(tree, session, reader)))).await
}

async fn commands(State(site): Shared, Path(session): Path<String>, Query(asked): Query<CommandParameters>) -> Answer {
    let wanted = Paging { offset: asked.offset, limit: asked.limit }.range()?;
    let query = CommandQuery { by: asked.by, only_failed: asked.failed, wanted };
    read(site, session, "session", move |tree, session, reader| Some(json(Commands::of(tree, session, &query, reader))))
        .await
}

/// Answers from a session's tree and its transcripts. `what` is the thing that is unknown if `answer` finds nothing.
async fn read(
    site: Arc<Site>,
    session: String,
    what: &'static str,
    answer: impl FnOnce(&Tree, SessionIndex, &mut Reader) -> Option<Response> + Send + 'static,
) -> Answer {
    blocking(move || {
        let store = Store::open(&site.settings.setup.state_dir)?;
        let tree = &site.snapshot(&session)?.tree;
        let index = tree.session_with(&session);
        index.and_then(|index| answer(tree, index, &mut Reader::new(&store))).ok_or_else(|| Failure::unknown(what))
    })
    .await
}

async fn read_work(
    site: Arc<Site>,
    (session, id): (String, String),
    paging: Paging,
    answer: fn(&Tree, Owner, Range<usize>, &mut Reader) -> Response,
) -> Answer {
    let (id, wanted) = (parse_id(&id)?, paging.range()?);
    read(site, session, "turn or round", move |tree, _, reader| {
        Some(answer(tree, tree.owner_with(id)?, wanted, reader))
    })
    .await
}

fn json(document: impl Serialize) -> Response {
    Json(document).into_response()
}

fn parse_id(text: &str) -> Answer<Key> {
    Key::parse(text).ok_or_else(|| Failure::bad_request("An id is 16 hex digits."))
}

impl Paging {
    fn range(&self) -> Answer<Range<usize>> {
        let (offset, limit) = (self.offset.unwrap_or(0), self.limit.unwrap_or(DEFAULT_LIMIT));
        if limit > MOST_ITEMS {
            return Err(Failure::bad_request(format!("limit is at most {MOST_ITEMS}; use offset for the rest.")));
        }
        Ok(offset..offset.saturating_add(limit))
    }
}
