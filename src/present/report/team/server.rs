//! The connection to VictoriaLogs, or to the proxy before it.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use reqwest::{StatusCode, Url, header::CONTENT_TYPE};
use tokio::runtime::Runtime;

use super::Row;
use crate::{
    base::{LARGEST_SETTINGS_FILE, Secret, http, read_text},
    model::{
        text::{clipped, plain},
        units::{Time, Window},
    },
};

const QUERY_PATH: &str = "/select/logsql/query";
const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_REASON: usize = 400;

#[derive(Args, Clone, Debug, Default)]
pub struct Address {
    /// Show a team's figures, from this VictoriaLogs
    ///
    /// They come as one table, by user unless --by names other keys. --why gives the causes and types of token.
    #[arg(long, value_name = "URL", conflicts_with_all = ["outcomes", "definitions", "budgets", "limits"])]
    pub from: Option<Secret>,
    /// With the reader's token in this file
    #[arg(long, value_name = "FILE", requires = "from")]
    from_token_file: Option<PathBuf>,
    /// Trusting this CA, in PEM
    #[arg(long, value_name = "FILE", requires = "from")]
    from_ca_file: Option<PathBuf>,
}

pub struct Server {
    url: Url,
    token: Option<String>,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Server {
    /// `None` unless the user has named one.
    pub fn at(address: &Address) -> Result<Option<Server>> {
        let Some(Secret(text)) = &address.from else { return Ok(None) };
        let mut url = http::parse_url(text)
            .context("--from is no http:// or https:// address; write it like http://localhost:9428")?;
        url.set_path(&format!("{}{QUERY_PATH}", url.path().trim_end_matches('/').trim_end_matches(QUERY_PATH)));
        let token =
            address.from_token_file.as_deref().map(|file| read_text(file, LARGEST_SETTINGS_FILE)).transpose()?;
        let mut client = http::client_for(&url, address.from_ca_file.is_some()).timeout(TIMEOUT);
        if let Some(file) = &address.from_ca_file {
            client = http::trusting(client, file)?;
        }
        Ok(Some(Server {
            url,
            token: token.map(|token| token.trim().to_owned()),
            client: client.build().context("cannot set up TLS; name a CA with --from-ca-file")?,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        }))
    }

    pub(super) fn query(&self, query: &str, window: Window) -> Result<Vec<Row>> {
        // The address without its password.
        let failed = || format!("cannot read the records from {}", self.url.origin().ascii_serialization());
        self.runtime.block_on(self.ask(query, window)).with_context(failed)
    }

    async fn ask(&self, query: &str, window: Window) -> Result<Vec<Row>> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("query", query).append_pair("start", &window.since.timestamp().to_string());
        if window.until != Time::NEVER {
            form.append_pair("end", &Time(window.until.0 - 1).timestamp().to_string());
        }
        let mut request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let cause = |error| anyhow!(http::cause_of(error));
        let response = request.body(form.finish()).send().await.map_err(cause)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(cause)?);
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            bail!(
                "it answered {status}; give a reader's token with --from-token-file. A laptop's token can only write"
            );
        } else if !status.is_success() {
            let said = String::from_utf8_lossy(&body);
            let said = self.token.iter().fold(said.trim().to_owned(), |said, token| said.replace(token, "(secret)"));
            bail!("it answered {status}: {}", plain(&clipped(&said, LONGEST_REASON)));
        }
        let rows: Result<_, _> = serde_json::Deserializer::from_slice(&body).into_iter().collect();
        rows.ok().context("its answer is no list of rows; check that this is the address of VictoriaLogs")
    }
}
