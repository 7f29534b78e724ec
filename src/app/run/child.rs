//! The command that `run` wraps: its signals, its descendants and its exit code.

use std::{
    io,
    process::{self, Command, ExitStatus},
};

pub struct Child {
    process: process::Child,
    signals: Signals,
}

impl Child {
    /// From here on, no signal that is passed on ends this process.
    pub fn start(command: &mut Command) -> io::Result<Child> {
        let signals = Signals::catch()?;
        Ok(Child { process: command.spawn()?, signals })
    }

    /// Passes on the signals that have come. Once the command has ended, it gives the exit code as a shell does.
    pub fn poll(&mut self) -> io::Result<Option<i32>> {
        let status = self.process.try_wait()?;
        if status.is_none() {
            self.signals.pass_on(self.process.id());
        }
        Ok(status.map(exit_code))
    }

    /// Only Linux tells a process's parent. Elsewhere the command itself is all that is known.
    pub fn is_or_started(&self, process: u32) -> bool {
        std::iter::successors(Some(process), |&id| parent_of(id)).take(64).any(|id| id == self.process.id())
    }

    /// Does what Ctrl-C would, to the command or to one of its descendants.
    pub fn interrupt(&mut self, process: u32) {
        #[cfg(unix)]
        if self.is_or_started(process) {
            send(process, signal_hook::consts::SIGINT);
        }
        #[cfg(not(unix))]
        if self.is_or_started(process) {
            let _ = self.process.kill();
        }
    }

    /// Makes the next signal end this process, so that a user who insists need not wait for an endpoint.
    pub fn stop_catching(self) {
        self.signals.end_at_next();
    }
}

fn parent_of(process: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

#[cfg(unix)]
fn exit_code(status: ExitStatus) -> i32 {
    use std::os::unix::process::ExitStatusExt;
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

#[cfg(not(unix))]
fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

#[cfg(unix)]
struct Signals(signal_hook::iterator::SignalsInfo<signal_hook::iterator::exfiltrator::WithOrigin>);

#[cfg(unix)]
impl Signals {
    fn catch() -> io::Result<Signals> {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        signal_hook::iterator::SignalsInfo::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]).map(Signals)
    }

    /// A key in the terminal signals the command too, and a second Ctrl-C would mean more to it than the first.
    fn pass_on(&mut self, process: u32) {
        use signal_hook::consts::{SIGINT, SIGQUIT};
        for origin in self.0.pending() {
            let is_from_key =
                [SIGINT, SIGQUIT].contains(&origin.signal) && origin.process.is_none_or(|from| from.pid == 0);
            if !is_from_key {
                send(process, origin.signal);
            }
        }
    }

    fn end_at_next(mut self) {
        // Those that have come already were meant for the command.
        self.0.pending().for_each(drop);
        std::thread::spawn(move || self.0.forever().next().map(|origin| process::exit(128 + origin.signal)));
    }
}

#[cfg(unix)]
fn send(process: u32, signal: i32) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some((process, signal)) = Pid::from_raw(process.cast_signed()).zip(Signal::from_named_raw(signal)) {
        // It fails only if the process has just ended.
        let _ = kill_process(process, signal);
    }
}

/// Ctrl-C reaches every process of the console, so there is nothing to pass on.
#[cfg(not(unix))]
struct Signals(std::sync::Arc<std::sync::atomic::AtomicBool>);

#[cfg(not(unix))]
impl Signals {
    fn catch() -> io::Result<Signals> {
        let ends = std::sync::Arc::default();
        signal_hook::flag::register_conditional_shutdown(
            signal_hook::consts::SIGINT,
            130,
            std::sync::Arc::clone(&ends),
        )?;
        Ok(Signals(ends))
    }

    fn pass_on(&mut self, _: u32) {}

    fn end_at_next(self) {
        self.0.store(true, std::sync::atomic::Ordering::Relaxed);
    }
}
