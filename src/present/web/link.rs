//! How another process finds the page of a running `serve`.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::{Context, Result};

use super::tokens::{Token, Tokens};

const ADDRESS_FILE: &str = "page-address";

pub struct Link<'f> {
    state_dir: &'f Path,
    address: SocketAddr,
}

impl<'f> Link<'f> {
    /// Notes where the page is served, or that it is not.
    pub fn announce(state_dir: &Path, address: Option<SocketAddr>) -> Result<()> {
        let file = state_dir.join(ADDRESS_FILE);
        let text = address.map(|address| address.to_string()).unwrap_or_default();
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))
    }

    /// To where the last `serve` on this state folder had its page, if it had one.
    pub fn announced(state_dir: &'f Path) -> Option<Link<'f>> {
        Some(Link { state_dir, address: fs::read_to_string(state_dir.join(ADDRESS_FILE)).ok()?.parse().ok()? })
    }

    pub fn lasting(&self) -> Result<String> {
        Ok(with_token(self.address, &Tokens::kept_in(self.state_dir)?.page))
    }

    /// It works once, within two minutes.
    pub fn for_one_use(&self) -> Result<String> {
        Ok(format!("http://{}/?ticket={}", self.address, Token::new_ticket(self.state_dir)?.reveal()))
    }
}

pub(super) fn with_token(address: SocketAddr, token: &Token) -> String {
    format!("http://{address}/?token={}", token.reveal())
}
