//! Bounds what HTTP clients can hold: connections, the memory of unread answers, and time.
//!
//! At a bound the connection that has been stuck for longest is closed, so that a new client is always served.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::oneshot,
    time::{self, Sleep},
};

const MOST_CONNECTIONS: usize = 256;
/// Of answers that wait for their clients to read on.
const MOST_UNREAD_BYTES: usize = 16 << 20;
/// These stay whatever their size. Every new answer makes progress at first, as it fills the socket's buffer, so with
/// only one a client that never reads would push out a client that does.
const ANSWERS_ALWAYS_KEPT: usize = 2;
/// The kernel would otherwise hold megabytes for each client that does not read.
const SEND_BUFFER: usize = 128 << 10;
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

/// An answer that one or more clients have yet to read.
struct Unread {
    bytes: usize,
    last_progress: Instant,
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
        let _ = SockRef::from(&stream).set_send_buffer_size(SEND_BUFFER);
        let (keeps_open, evicted) = oneshot::channel();
        let mut open = self.lock();
        if open.by_number.len() >= self.most {
            open.close_idlest();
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
    fn close_idlest(&mut self) {
        if let Some((&number, _)) = self.by_number.iter().min_by_key(|(_, activity)| activity.last_progress) {
            self.by_number.remove(&number);
        }
    }

    /// Closes all the clients of an answer together, since only that frees its memory.
    fn bound_unread_answers(&mut self) {
        let mut answers = Vec::from_iter(self.unread_by_answer_end());
        answers.sort_by_key(|(_, answer)| Reverse(answer.last_progress));
        let mut bytes = 0;
        for (rank, (end, answer)) in answers.into_iter().enumerate() {
            bytes += answer.bytes;
            if rank >= ANSWERS_ALWAYS_KEPT && bytes > MOST_UNREAD_BYTES {
                self.by_number.retain(|_, activity| activity.answer_end != end);
            }
        }
    }

    fn unread_by_answer_end(&self) -> BTreeMap<usize, Unread> {
        let mut answers = BTreeMap::new();
        for activity in self.by_number.values().filter(|activity| activity.unread_bytes > 0) {
            let Activity { unread_bytes: bytes, last_progress, .. } = *activity;
            let answer = answers.entry(activity.answer_end).or_insert(Unread { bytes, last_progress });
            answer.bytes = answer.bytes.max(bytes);
            answer.last_progress = answer.last_progress.max(last_progress);
        }
        answers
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
        if bytes > 0 {
            open.bound_unread_answers();
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Each client is given as its answer, its unread MiB, and the second of its last progress.
    fn clients_kept(clients: &[(usize, usize, u64)]) -> Vec<u64> {
        let start = Instant::now();
        let activities = clients.iter().map(|&(answer_end, mebibytes, second)| Activity {
            last_progress: start + Duration::from_secs(second),
            unread_bytes: mebibytes << 20,
            answer_end,
            _keeps_open: oneshot::channel().0,
        });
        let mut open = Open { by_number: (0..).zip(activities).collect(), admitted: 0 };
        open.bound_unread_answers();
        open.by_number.into_keys().collect()
    }

    #[test]
    fn a_new_answer_past_the_bound_does_not_push_out_the_one_before_it() {
        assert_eq!(clients_kept(&[(1, 20, 1), (2, 20, 2)]), [0, 1]);
    }

    #[test]
    fn an_answer_stays_while_any_of_its_clients_reads_and_the_idlest_goes_with_all_its_clients() {
        assert_eq!(clients_kept(&[(1, 20, 0), (1, 9, 3), (2, 20, 1), (2, 20, 2), (3, 20, 4)]), [0, 1, 4]);
    }

    #[test]
    fn only_what_is_past_the_bound_goes_and_a_shared_answer_counts_once() {
        assert_eq!(clients_kept(&[(0, 0, 0), (1, 5, 1), (2, 5, 2), (3, 5, 3), (3, 5, 4), (4, 5, 5)]), [0, 2, 3, 4, 5]);
    }
}
