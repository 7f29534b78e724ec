//! The built-in page: its files, and the JSON that it draws. `page/` holds the source of `assets/`.

mod access;
mod api;
mod figures;
mod library;
mod options;
mod reader;
mod sessions;
mod texts;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::Result;
use axum::{Router, http::header::CONTENT_TYPE, middleware, routing::get};
pub use options::Web;

use self::{access::Token, library::Library};
use crate::{
    claude::Folders,
    model::{pricing::Prices, tree::ProjectNames},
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
    pub state_dir: PathBuf,
    pub orders_dir: PathBuf,
    pub folders: Folders,
    pub prices: Arc<Prices>,
    pub project_names: ProjectNames,
    pub trace_url: Option<String>,
}

#[derive(Clone)]
pub struct Page {
    token: Token,
    library: Arc<Library>,
}

impl Page {
    pub fn new(settings: PageSettings) -> Result<Page> {
        Ok(Page { token: Token::kept_in(&settings.state_dir)?, library: Arc::new(Library::new(settings)) })
    }

    /// Whoever has this link can read the transcripts and stop agents.
    pub fn link(&self, address: SocketAddr) -> String {
        format!("http://{address}/?token={}", self.token.reveal())
    }

    pub fn router(&self) -> Router {
        let needs_token = middleware::from_fn_with_state(self.token.clone(), access::require_token);
        let mut router = api::routes().route_layer(needs_token).with_state(self.library.clone());
        for (path, kind, content) in ASSETS {
            router = router.route(path, get(([(CONTENT_TYPE, kind)], content)));
        }
        router.layer(middleware::from_fn(access::own_site_only))
    }
}
