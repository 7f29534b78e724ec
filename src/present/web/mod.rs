//! The built-in page and the API. Both read the trees that the follower publishes. `page/` holds the source of
//! `assets/`.

mod access;
mod api;
mod failure;
mod link;
mod options;
mod selecting;
mod state;
mod stopping;
mod tokens;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
pub use api::api_paths;
use axum::{
    Router,
    http::header::CONTENT_TYPE,
    middleware::{self, from_fn_with_state},
    routing::{get, post, put},
};
pub use link::Link;
pub use options::Web;
use tokio::task::AbortHandle;

use self::{
    failure::{Answer, Failure},
    tokens::Tokens,
};
use crate::{
    base::Locked,
    engine::{
        Setup,
        trees::{Snapshot, Trees},
    },
    guard::{Lookout, Orders},
    view::{Currency, KnownSubjects, PromptCache},
};

/// Path, type and content. They hold no data, so they need no token.
const ASSETS: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("assets/page.js")),
    ("/page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/licenses.txt", "text/plain; charset=utf-8", include_str!("assets/licenses.txt")),
];

/// What the page needs of the settings.
#[derive(Clone, Debug)]
pub struct PageSettings {
    pub setup: Setup,
    pub orders_dir: PathBuf,
    /// Claude Code's folders, where its plugins and processes are listed.
    pub homes: Vec<PathBuf>,
    pub currency: Currency,
    /// `--user` and `--label`, for the keys `user` and `team`.
    pub labels: BTreeMap<String, String>,
    pub lookout: Lookout,
    pub trace_url: Option<String>,
}

#[derive(Clone)]
pub struct Page(Arc<Site>);

/// What the requests share.
struct Site {
    settings: PageSettings,
    tokens: Tokens,
    trees: Arc<Trees>,
    orders: Orders,
    subjects: Mutex<KnownSubjects>,
    prompts: Mutex<PromptCache>,
    /// The task that will empty `prompts`.
    prompts_expiry: Mutex<Option<AbortHandle>>,
}

impl Page {
    pub fn new(settings: PageSettings, trees: Arc<Trees>) -> Result<Page> {
        Ok(Page(Arc::new(Site {
            tokens: Tokens::kept_in(&settings.setup.state_dir)?,
            trees,
            orders: Orders::at(&settings.orders_dir),
            prompts: Mutex::new(PromptCache::new(settings.setup.state_dir.clone())),
            prompts_expiry: Mutex::default(),
            subjects: Mutex::default(),
            settings,
        })))
    }

    /// Whoever has this link can read the transcripts and stop agents.
    pub fn link(&self, address: SocketAddr) -> String {
        link::with_token(address, &self.0.tokens.page)
    }

    pub fn router(&self) -> Router {
        let for_the_page = Router::new()
            .route("/api/page/state", get(state::wait_for_news))
            .route("/api/page/sessions/{session}/orders/{target}", put(stopping::place).delete(stopping::lift))
            .route("/api/page/sessions/{session}/orders/{target}/allowance", post(stopping::allow_more))
            .route_layer(from_fn_with_state(self.0.clone(), access::require_page_token));
        let mut router = api::routes()
            .route_layer(from_fn_with_state(self.0.clone(), access::require_any_token))
            .merge(for_the_page)
            .route("/api/page/unlock", post(access::unlock))
            .with_state(self.0.clone());
        for (path, kind, content) in ASSETS {
            router = router.route(path, get(([(CONTENT_TYPE, kind)], content)));
        }
        router.layer(middleware::from_fn(access::own_site_only))
    }
}

impl Site {
    fn snapshot(&self, session: &str) -> Answer<Arc<Snapshot>> {
        self.trees.session(session)?.ok_or_else(|| Failure::unknown("session"))
    }

    /// Each call puts the moment off.
    fn drop_prompts_after(self: &Arc<Site>, pause: Duration) {
        let site = self.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(pause).await;
            tokio::task::spawn_blocking(move || site.prompts.locked().clear());
        });
        let earlier = self.prompts_expiry.locked().replace(expiry.abort_handle());
        earlier.inspect(AbortHandle::abort);
    }
}
