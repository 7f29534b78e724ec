//! Bounds what HTTP clients can hold: connections, the memory of unread answers, and time.
//!
//! At a bound the connection that has been stuck for longest is closed, so that a new client is always served.

use std::{
    collections::BTreeMap,
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::oneshot,
    time::{self, Sleep},
};

const MOST_CONNECTIONS: usize = 256;
/// Of answers that wait for their clients to read on. A single answer may be larger.
const MOST_UNREAD_BYTES: usize = 16 << 20;
/// A client that takes no byte of its answer for this long is cut off.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Connections {
    open: Arc<Mutex<Open>>,
    most: usize,
}

#[derive(Default)]
struct Open {
    by_number: BTreeMap<u64, Activity>,
    admitted: u64,
}

struct Activity {
    last_progress: Instant,
    /// What is left of the answer, while the client does not read.
    unread_bytes: usize,
    /// The address at which that answer ends. Clients that share one copy of an answer have the same.
    answer_end: usize,
    /// Dropping it closes the connection.
    _keeps_open: oneshot::Sender<()>,
}

/// A socket that reports its progress.
pub struct Connection {
    stream: TcpStream,
    number: u64,
    all: Connections,
    stall: Option<Pin<Box<Sleep>>>,
}

impl Connections {
    /// Clients get at most half of the file descriptors, so that the store and the transcripts can still be opened.
    pub fn new(descriptor_limit: usize) -> Connections {
        Connections { open: Arc::default(), most: MOST_CONNECTIONS.min(descriptor_limit / 2) }
    }

    /// The receiver wakes when the connection must make room for others.
    pub fn admit(&self, stream: TcpStream) -> (Connection, oneshot::Receiver<()>) {
        let (keeps_open, evicted) = oneshot::channel();
        let mut open = self.lock();
        if open.by_number.len() >= self.most {
            open.close_idlest(|_| true);
        }
        open.admitted += 1;
        let number = open.admitted;
        let activity =
            Activity { last_progress: Instant::now(), unread_bytes: 0, answer_end: 0, _keeps_open: keeps_open };
        open.by_number.insert(number, activity);
        (Connection { stream, number, all: self.clone(), stall: None }, evicted)
    }

    pub fn are_full(&self) -> bool {
        self.lock().by_number.len() >= self.most
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Open {
    /// Returns whether there was one to close.
    fn close_idlest(&mut self, may_go: impl Fn(&Activity) -> bool) -> bool {
        let candidates = self.by_number.iter().filter(|(_, activity)| may_go(activity));
        let idlest = candidates.min_by_key(|(_, activity)| activity.last_progress);
        idlest.map(|(&number, _)| number).and_then(|number| self.by_number.remove(&number)).is_some()
    }

    /// A shared answer counts once. Otherwise a crowd would push out a client that has only just begun to read it.
    fn unread_bytes(&self) -> usize {
        let mut by_answer: BTreeMap<usize, usize> = BTreeMap::new();
        for activity in self.by_number.values() {
            let bytes = by_answer.entry(activity.answer_end).or_default();
            *bytes = activity.unread_bytes.max(*bytes);
        }
        by_answer.values().sum()
    }
}

impl Connection {
    fn note_progress(&self) {
        if let Some(activity) = self.all.lock().by_number.get_mut(&self.number) {
            activity.last_progress = Instant::now();
        }
    }

    fn set_unread(&self, parts: &[IoSlice]) {
        let bytes = parts.iter().map(|part| part.len()).sum();
        let answer_end = parts.iter().max_by_key(|part| part.len()).map_or(0, |body| body.as_ptr_range().end.addr());
        let mut open = self.all.lock();
        if let Some(activity) = open.by_number.get_mut(&self.number) {
            (activity.unread_bytes, activity.answer_end) = (bytes, answer_end);
        }
        let is_other_stalled = |activity: &Activity| activity.answer_end != answer_end && activity.unread_bytes > 0;
        while bytes > 0 && open.unread_bytes() > MOST_UNREAD_BYTES && open.close_idlest(is_other_stalled) {}
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        if outcome.is_ready() {
            self.note_progress();
        }
        outcome
    }
}

impl AsyncWrite for Connection {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        if outcome.is_ready() {
            self.stall = None;
            self.note_progress();
            self.set_unread(&[]);
            return outcome;
        }
        self.set_unread(parts);
        let stall = self.stall.get_or_insert_with(|| Box::pin(time::sleep(STALL_TIMEOUT)));
        stall.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    /// Otherwise hyper would copy each answer into a buffer of the connection's own.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.all.lock().by_number.remove(&self.number);
        if self.stall.is_some() {
            // After an orderly close, the kernel would keep the unread bytes for minutes.
            let _ = self.stream.set_zero_linger();
        }
    }
}
