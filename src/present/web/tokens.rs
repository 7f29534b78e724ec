//! The secrets in the state folder that open the page and the API.

use std::{fs, io::Write, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use subtle::ConstantTimeEq;

use crate::base::{private_file, private_folder};

const PAGE_TOKEN: &str = "page-token";
const API_TOKEN: &str = "api-token";
const TICKET: &str = "page-ticket";
const LENGTH: usize = 32;
const TICKET_LIFETIME: Duration = Duration::from_secs(120);

/// It travels in a header. A cookie would go to every other port of this host too.
#[derive(Clone)]
pub struct Token(Arc<str>);

#[derive(Clone)]
pub struct Tokens {
    /// Reads everything, and stops agents.
    pub page: Token,
    /// Only reads.
    pub api: Token,
}

impl Tokens {
    /// Makes up those that the folder lacks.
    pub fn kept_in(folder: &Path) -> Result<Tokens> {
        let kept = |name| Token::read(folder, name).map_or_else(|| Token::make(folder, name), Ok);
        Ok(Tokens { page: kept(PAGE_TOKEN)?, api: kept(API_TOKEN)? })
    }
}

impl Token {
    /// A ticket buys the page's token once. It stands in for the token on a browser's command line, which other users
    /// of the machine can read.
    pub fn new_ticket(folder: &Path) -> Result<Token> {
        Token::make(folder, TICKET)
    }

    /// Whether `given` is a fresh ticket, which is then used up.
    pub fn redeem_ticket(folder: &Path, given: &[u8]) -> bool {
        let file = folder.join(TICKET);
        let age = file.metadata().and_then(|file| file.modified()).map(|made| made.elapsed().unwrap_or_default());
        age.is_ok_and(|age| age < TICKET_LIFETIME)
            && Token::read(folder, TICKET).is_some_and(|ticket| ticket.is(given))
            && fs::remove_file(file).is_ok()
    }

    pub fn is(&self, given: &[u8]) -> bool {
        given.ct_eq(self.0.as_bytes()).into()
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// `None` also for the part of one that a crash left.
    fn read(folder: &Path, name: &str) -> Option<Token> {
        let kept = fs::read_to_string(folder.join(name)).ok()?;
        let kept = kept.trim();
        (kept.len() >= LENGTH && kept.bytes().all(|byte| byte.is_ascii_alphanumeric())).then(|| Token(kept.into()))
    }

    fn make(folder: &Path, name: &str) -> Result<Token> {
        let mut random = [0; LENGTH / 2];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make up a token: {error}"))?;
        let (token, path) = (format!("{:0LENGTH$x}", u128::from_le_bytes(random)), folder.join(name));
        private_folder(folder)
            .and_then(|()| writeln!(private_file().create(true).truncate(true).open(&path)?, "{token}"))
            .with_context(|| format!("cannot write a token to {}", path.display()))?;
        Ok(Token(token.into()))
    }
}
