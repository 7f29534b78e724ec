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
};

/// Ends one start of `serve`, as a failure would.
#[derive(Debug, Error)]
#[error("the config has changed, and holds from now on")]
pub enum ConfigChanged {
    To(Box<Settings>),
    /// It cannot be used, and may keep more projects local.
    PrivacyUnknown,
}

/// Resolves with the first change that `serve` must start again for.
pub async fn next_change(watch: &mut ConfigWatch) -> anyhow::Error {
    loop {
        tokio::time::sleep(ConfigWatch::TICK).await;
        match watch.look() {
            Some(Ok(settings)) => return ConfigChanged::To(settings.into()).into(),
            Some(Err(fault)) if watch.may_keep_more_local() => {
                refuse(&fault, false);
                return ConfigChanged::PrivacyUnknown.into();
            }
            Some(Err(fault)) => refuse(&fault, true),
            None => {}
        }
    }
}

impl ConfigChanged {
    /// The settings to go on with, once the threads that had the `old` ones have let go of the store.
    pub fn settle(self, old: Arc<Settings>) -> Arc<Settings> {
        serving::wait_until_free(&old.state_dir);
        let kept = Arc::unwrap_or_clone(old);
        let ConfigChanged::To(new) = &self else { return without_sending(kept).into() };
        if let Err(fault) = can_serve(new) {
            let is_privacy_same = new.options.privacy == kept.options.privacy;
            refuse(&fault, is_privacy_same);
            return if is_privacy_same { kept } else { without_sending(kept) }.into();
        }
        info!("{self}");
        if new.options.web.listen_address != kept.options.web.listen_address {
            warn!("a new listen address needs a restart");
        }
        Arc::new(Settings { orders_dir: kept.orders_dir, ..*new.clone() })
    }
}

/// Spans and records wait in the store meanwhile.
fn without_sending(mut settings: Settings) -> Settings {
    (settings.options.otlp, settings.otel) = Default::default();
    settings.options.notify.keep_on_the_machine();
    settings
}

fn can_serve(settings: &Settings) -> Result<()> {
    Senders::of(settings, None, None)?;
    settings.notification_senders()?;
    settings.options.web.metrics_token_file.as_deref().map(read_token).transpose()?;
    Hold::take(&settings.state_dir).map(drop)
}

fn refuse(fault: &anyhow::Error, is_privacy_same: bool) {
    let pause = if is_privacy_same { "" } else { ", and since [privacy] has changed, sending waits" };
    error!("the changed config cannot be used, so the last one still holds{pause}: {fault:#}");
}
