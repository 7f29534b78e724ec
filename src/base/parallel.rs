//! Work on every core, with the results taken in order.

use std::{
    sync::{Mutex, mpsc},
    thread,
};

/// More workers than this only wait for the one that takes their results.
const MOST_WORKERS: usize = 8;
/// Bounds the memory of results that are done and not yet taken.
const AHEAD: usize = 64;

/// Runs `work` on each job, with one `State` for each worker, and hands the results to `take` on this thread.
/// Once that returns, no further job is begun.
pub fn in_order<Job: Send, State: Default, Done: Send, Taken>(
    jobs: Vec<Job>,
    work: impl Fn(&mut State, Job) -> Done + Sync,
    take: impl FnOnce(&mut dyn Iterator<Item = Done>) -> Taken,
) -> Taken {
    let workers =
        if jobs.len() < 2 { 1 } else { thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS) };
    if workers == 1 {
        let mut state = State::default();
        return take(&mut jobs.into_iter().map(|job| work(&mut state, job)));
    }
    let (announce, announced) = mpsc::sync_channel(AHEAD);
    let queue = Mutex::new((jobs.into_iter(), Some(announce)));
    let next = || {
        let (jobs, announce) = &mut *queue.lock().ok()?;
        let Some(job) = jobs.next() else { return announce.take().and(None) };
        let (finish, finished) = mpsc::sync_channel(1);
        announce.as_ref()?.send(finished).ok().map(|()| (job, finish))
    };
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                let mut state = State::default();
                while next().is_some_and(|(job, finish)| finish.send(work(&mut state, job)).is_ok()) {}
            });
        }
        // A worker's panic ends the results, and the scope then passes it on.
        let mut results = announced.into_iter().map_while(|finished: mpsc::Receiver<Done>| finished.recv().ok());
        take(&mut results)
    })
}
