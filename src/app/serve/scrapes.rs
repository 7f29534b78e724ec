//! The text of `/metrics`. Requests that wait at the same time share one copy, so a crowd costs little more than one.

use std::{
    io::Write,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
    time::{Duration, Instant},
};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use tokio::task;

/// A copy that is still being sent serves new requests for this long. Clients that do not read can then cause only
/// one new copy a second, and so cannot push out a client that is reading its own.
const SHARED_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Scrapes {
    /// It lives only while some answer holds it.
    latest: Mutex<Weak<Scrape>>,
}

struct Scrape {
    made: Instant,
    text: Vec<u8>,
    gzipped: OnceLock<Vec<u8>>,
}

struct Body {
    scrape: Arc<Scrape>,
    is_gzipped: bool,
}

impl Scrapes {
    /// A new scrape, unless one from the last second is still on its way to another client.
    pub async fn fresh(&self, is_gzipped: bool, render: impl FnOnce() -> Vec<u8>) -> Bytes {
        let scrape = self.shared_or_new(render);
        // The other requests that have arrived get to take this copy before it is sent and dropped.
        task::yield_now().await;
        Bytes::from_owner(Body { scrape, is_gzipped })
    }

    fn shared_or_new(&self, render: impl FnOnce() -> Vec<u8>) -> Arc<Scrape> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.upgrade().filter(|scrape| scrape.made.elapsed() < SHARED_FOR).unwrap_or_else(|| {
            let scrape = Arc::new(Scrape { text: render(), made: Instant::now(), gzipped: OnceLock::new() });
            *latest = Arc::downgrade(&scrape);
            scrape
        })
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        let Scrape { text, gzipped, .. } = &*self.scrape;
        if self.is_gzipped { gzipped.get_or_init(|| gzip(text)) } else { text }
    }
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
