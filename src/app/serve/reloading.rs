//! Lets `serve` take up a changed config. All its threads start again, and its listeners stay open.

use std::sync::Arc;

use anyhow::Result;
use thiserror::Error;
use tracing::{error, info, warn};

use super::read_token;
use crate::{
    app::{
        config::{ConfigWatch, Settings},
        senders::Senders,
    },
    engine::serving::{self, Hold},
    guard::notify::Sender,
};

/// Ends one start of `serve`, as a failure would.
#[derive(Debug, Error)]
#[error("the config has changed, and holds from now on")]
pub struct ConfigChanged(Settings);

/// Resolves with the first change that gives valid settings.
pub async fn next_change(watch: &mut ConfigWatch) -> anyhow::Error {
    loop {
        tokio::time::sleep(ConfigWatch::TICK).await;
        match watch.look() {
            Some(Ok(settings)) => return ConfigChanged(settings).into(),
            Some(Err(fault)) => refuse(&fault),
            None => {}
        }
    }
}

impl ConfigChanged {
    /// The settings to go on with, once the threads that had the `old` ones have let go of the store.
    pub fn settle(self, old: Arc<Settings>) -> Arc<Settings> {
        serving::wait_until_free(&old.state_dir);
        if let Err(fault) = can_serve(&self.0) {
            refuse(&fault);
            return old;
        }
        info!("{self}");
        if self.0.options.web.listen_address != old.options.web.listen_address {
            warn!("a new listen address needs a restart");
        }
        Arc::new(Settings { orders_dir: old.orders_dir.clone(), ..self.0 })
    }
}

fn can_serve(settings: &Settings) -> Result<()> {
    Senders::of(settings, None, None)?;
    Sender::all(&settings.options.notify, &settings.state_dir)?;
    settings.options.web.metrics_token_file.as_deref().map(read_token).transpose()?;
    Hold::take(&settings.state_dir).map(drop)
}

fn refuse(fault: &anyhow::Error) {
    error!("the changed config cannot be used, so the last one still holds: {fault:#}");
}
