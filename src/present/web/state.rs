//! The one request that an open page keeps waiting. It is answered when there is something new to fetch or to say.
//! It serves the page alone, and is no stable interface.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::{Query, State},
};
use serde::{Deserialize, Serialize};

use super::{
    Site,
    failure::{Answer, blocking},
    stopping::StandingOrder,
};
use crate::{
    engine::trees::Version,
    model::units::{Key, Time},
    view::{Currency, Health, Timestamp},
};

/// The page takes a longer silence for a fault.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const SESSION_CHECKS: Duration = Duration::from_millis(100);
/// The list is summed up afresh when it is asked for after a change, and the orders are files.
const OTHER_CHECKS: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct Question {
    /// Without one, the page shows all sessions.
    session: Option<String>,
    /// The tag of the last answer.
    known: Option<String>,
}

#[derive(Serialize)]
pub struct Tagged {
    tag: String,
    #[serde(flatten)]
    state: PageState,
}

#[derive(Serialize)]
struct PageState {
    /// Of the session, or of the list. `None` if there is no such session, or no answer yet.
    version: Option<Version>,
    stale: Option<Stale>,
    orders: Vec<StandingOrder>,
    currency: Currency,
    folders: Vec<PathBuf>,
    trace_url: Option<String>,
}

#[derive(Serialize)]
struct Stale {
    since: Option<Timestamp>,
    why: String,
}

pub async fn wait_for_news(State(site): State<Arc<Site>>, Query(question): Query<Question>) -> Answer<Json<Tagged>> {
    let (asked, session) = (Instant::now(), Arc::new(question.session));
    loop {
        let (own, of) = (site.clone(), session.clone());
        let tagged = blocking(move || Ok(PageState::of(&own, of.as_deref()).tagged())).await?;
        if question.known.as_ref() != Some(&tagged.tag) || asked.elapsed() >= LONGEST_WAIT {
            return Ok(Json(tagged));
        }
        match (&*session, tagged.state.version) {
            (Some(session), Some(version)) => until_changed(&site, session, version).await?,
            _ => tokio::time::sleep(OTHER_CHECKS).await,
        }
    }
}

/// Returns once the session has another version, or the other checks are due.
async fn until_changed(site: &Arc<Site>, session: &str, known: Version) -> Answer<()> {
    for _ in 0..OTHER_CHECKS.as_millis() / SESSION_CHECKS.as_millis() {
        tokio::time::sleep(SESSION_CHECKS).await;
        let (site, session) = (site.clone(), session.to_owned());
        if blocking(move || Ok(version(&site, Some(&session)))).await? != Some(known) {
            break;
        }
    }
    Ok(())
}

/// A failure shows in the follower's health, and in the answer to the request for the figures.
fn version(site: &Site, session: Option<&str>) -> Option<Version> {
    match session {
        Some(session) => Some(site.snapshot(session).ok()?.version),
        None => Some(site.trees.list().ok()?.version),
    }
}

impl PageState {
    fn of(site: &Site, session: Option<&str>) -> PageState {
        let health = Health::of(site.trees.freshness(), Time::now());
        // Asking a follower that is stuck would hold this answer up.
        let version = health.stale_reason.is_none().then(|| version(site, session)).flatten();
        let folders = &site.settings.folders;
        PageState {
            version,
            stale: health.stale_reason.map(|why| Stale { since: health.as_of, why }),
            orders: session.map(|session| StandingOrder::all(site, session)).unwrap_or_default(),
            currency: site.settings.currency.clone(),
            folders: folders.named.clone(),
            trace_url: site.settings.trace_url.clone(),
        }
    }

    fn tagged(self) -> Tagged {
        Tagged { tag: Key::of(serde_json::to_vec(&self).unwrap_or_default()).to_string(), state: self }
    }
}
