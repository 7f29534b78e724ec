//! The page's requests. They serve the page alone, and are no stable interface.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{Path, Query, State},
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH},
    },
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{library::Library, reader::Reader, texts};
use crate::{
    guard::{Orders, Reach},
    model::{
        tree::Tree,
        units::{Key, Time},
    },
    store,
};

const MOST_EXCERPTS: usize = 200;

type Shared = State<Arc<Library>>;
type Answer = Result<Response, Failure>;
type Failure = (StatusCode, String);

/// JSON, and a tag that lets the page ask whether it has changed.
#[derive(Clone)]
pub struct Body {
    json: Bytes,
    tag: String,
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    search: String,
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct Keys {
    keys: String,
}

pub fn routes() -> Router<Arc<Library>> {
    Router::new()
        .route("/api/sessions", get(sessions))
        .route("/api/sessions/{session}", get(session))
        .route("/api/sessions/{session}/work/{key}", get(work))
        .route("/api/sessions/{session}/tools/{key}", get(tool))
        .route("/api/sessions/{session}/excerpts", get(excerpts))
        .route("/api/sessions/{session}/agents/{agent}/stop", post(stop))
}

async fn sessions(State(library): Shared, Query(query): Query<Search>, headers: HeaderMap) -> Answer {
    let list = move || library.sessions(&query.search, query.limit.unwrap_or(usize::MAX));
    Ok(blocking(list).await?.unless_known(&headers))
}

async fn session(State(library): Shared, Path(id): Path<String>, headers: HeaderMap) -> Answer {
    let figures = blocking(move || library.with_session(&id, |opened, _| Ok(opened.figures.clone()))).await?;
    Ok(figures.ok_or_else(|| unknown("session"))?.unless_known(&headers))
}

async fn work(State(library): Shared, Path((id, key)): Path<(String, String)>) -> Answer {
    let key = parse_key(&key)?;
    read(library, id, "turn or round", move |tree, reader| texts::work(tree, key, reader)).await
}

async fn tool(State(library): Shared, Path((id, key)): Path<(String, String)>) -> Answer {
    let key = parse_key(&key)?;
    read(library, id, "tool call", move |tree, reader| texts::tool(tree, key, reader)).await
}

async fn excerpts(State(library): Shared, Path(id): Path<String>, Query(query): Query<Keys>) -> Answer {
    let keys: Vec<Key> = query.keys.split(',').map(parse_key).collect::<Result<_, _>>()?;
    if keys.len() > MOST_EXCERPTS {
        return Err((StatusCode::BAD_REQUEST, format!("Ask for at most {MOST_EXCERPTS} excerpts at once.")));
    }
    read(library, id, "session", move |tree, reader| Some(texts::excerpts(tree, &keys, reader))).await
}

async fn stop(State(library): Shared, Path((id, agent)): Path<(String, String)>) -> Answer {
    let order = move || {
        library.with_session(&id, |opened, _| {
            let tree = &opened.tree;
            let Some(agent) = tree.agents.iter().find(|known| known.id == agent) else {
                return Ok(Err(unknown("agent")));
            };
            if !tree.rounds_of(agent).any(|round| round.work.busy) {
                return Ok(Err((StatusCode::CONFLICT, "This agent has already ended.".into())));
            }
            let orders = Orders::at(&library.settings.orders_dir);
            orders.stop_agent(&agent.id, "the user pressed Stop", Time::now())?;
            let reach = Reach::of_session(&orders, &library.settings.folders.homes(), &id);
            Ok(Ok(axum::Json(json!({ "warning": reach.warning(false) })).into_response()))
        })
    };
    blocking(order).await?.ok_or_else(|| unknown("session"))?
}

async fn read(
    library: Arc<Library>,
    id: String,
    what: &str,
    read: impl FnOnce(&Tree, &mut Reader) -> Option<Value> + Send + 'static,
) -> Answer {
    let look = move || {
        library.with_session(&id, |opened, store| {
            read(&opened.tree, &mut Reader::new(store)).as_ref().map(Body::of).transpose()
        })
    };
    Ok(blocking(look).await?.flatten().ok_or_else(|| unknown(what))?.into_response())
}

/// The runtime's one thread also answers scrapes.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T, Failure> {
    let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| Err(panic.into()));
    outcome.map_err(|failure| (StatusCode::INTERNAL_SERVER_ERROR, store::explain(&failure)))
}

fn parse_key(text: &str) -> Result<Key, Failure> {
    u64::from_str_radix(text, 16).map(Key).map_err(|_| (StatusCode::BAD_REQUEST, "A key is 16 hex digits.".into()))
}

fn unknown(what: &str) -> Failure {
    (StatusCode::NOT_FOUND, format!("The store holds no such {what}."))
}

impl Body {
    pub fn of(value: &impl Serialize) -> Result<Body> {
        let json = serde_json::to_vec(value)?;
        Ok(Body { tag: format!("\"{}\"", Key::of(&json)), json: json.into() })
    }

    fn unless_known(self, headers: &HeaderMap) -> Response {
        if headers.get(IF_NONE_MATCH).is_some_and(|known| *known == *self.tag) {
            return StatusCode::NOT_MODIFIED.into_response();
        }
        self.into_response()
    }
}

impl IntoResponse for Body {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json"), (ETAG, &self.tag)], self.json).into_response()
    }
}
