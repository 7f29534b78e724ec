//! The text of `/metrics`. Requests that wait at the same time share one copy, so a crowd costs little more than one.

use std::{
    io::Write,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
    time::Instant,
};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use tokio::task;

#[derive(Default)]
pub struct Scrapes {
    /// It lives only while some answer holds it.
    latest: Mutex<Weak<Scrape>>,
}

struct Scrape {
    begun: Instant,
    text: Vec<u8>,
    gzipped: OnceLock<Vec<u8>>,
}

struct Body {
    scrape: Arc<Scrape>,
    is_gzipped: bool,
}

impl Scrapes {
    /// A scrape that was begun after this call, and so is never out of date.
    pub async fn fresh(&self, is_gzipped: bool, render: impl FnOnce() -> Vec<u8>) -> Bytes {
        let asked = Instant::now();
        // The other requests that have arrived get to note their time first.
        task::yield_now().await;
        let scrape = self.begun_after(asked, render);
        // They also get to take this copy before it is sent and dropped.
        task::yield_now().await;
        Bytes::from_owner(Body { scrape, is_gzipped })
    }

    fn begun_after(&self, asked: Instant, render: impl FnOnce() -> Vec<u8>) -> Arc<Scrape> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.upgrade().filter(|scrape| scrape.begun > asked).unwrap_or_else(|| {
            let scrape = Arc::new(Scrape { begun: Instant::now(), text: render(), gzipped: OnceLock::new() });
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
