//! Which sessions have a Claude Code process, and whether it still lives.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::json::{self, Fields, Number, Text, fields};
use crate::{
    base::paths_in,
    model::{
        tree::{Liveness, Process},
        units::{Str, Time},
    },
};

/// A session whose Claude Code is not known to have ended.
pub struct OpenSession {
    pub id: Str,
    pub process: u32,
    pub started: Time,
    /// The folder in which it works.
    pub project: Option<PathBuf>,
}

pub fn open_sessions(home: &Path) -> Vec<OpenSession> {
    let open = session_files(home).filter(|file| is_alive(file) != Some(false));
    open.map(|file| OpenSession { id: file.session, process: file.pid, started: file.started, project: file.project })
        .collect()
}

/// Where a session's Claude Code prints its errors, if that is a terminal or a pipe. In a file, its next write would
/// overwrite ours.
#[cfg(unix)]
pub fn standard_error(home: &Path, session: &str) -> Option<fs::File> {
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
    let own = session_files(home).filter(|file| file.session == session && is_alive(file) == Some(true));
    let path = {
        let process = own.max_by_key(|file| file.started)?.pid;
        if cfg!(target_os = "linux") { format!("/proc/{process}/fd/2").into() } else { listed_standard_error(process)? }
    };
    let kind = path.metadata().ok()?.file_type();
    (kind.is_char_device() || kind.is_fifo()).then_some(())?;
    fs::File::options().write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(path).ok()
}

/// By `lsof`, which comes with macOS. It names a terminal, and no pipe.
#[cfg(unix)]
fn listed_standard_error(process: u32) -> Option<PathBuf> {
    let mut lsof = std::process::Command::new("lsof");
    let listed = lsof.args(["-a", "-b", "-w", "-d", "2", "-F", "n", "-p", &process.to_string()]).output().ok()?.stdout;
    let name = |line: &str| line.strip_prefix('n').filter(|name| name.starts_with("/dev/")).map(PathBuf::from);
    String::from_utf8_lossy(&listed).lines().find_map(name)
}

#[cfg(not(unix))]
pub fn standard_error(_: &Path, _: &str) -> Option<fs::File> {
    None
}

pub fn processes(home: &Path) -> Vec<Process> {
    session_files(home)
        .map(|file| {
            let liveness = match is_alive(&file) {
                Some(true) if file.idle => Liveness::Idle,
                Some(true) => Liveness::Busy,
                Some(false) => Liveness::Gone,
                None => Liveness::Unknown,
            };
            Process { session: file.session, started: file.started, liveness }
        })
        .collect()
}

fn session_files(home: &Path) -> impl Iterator<Item = SessionFile> {
    // The `.key` files beside these hold tokens, and are never opened.
    let paths = paths_in(&home.join("sessions")).filter(|path| path.extension().is_some_and(|ending| ending == "json"));
    let small = paths.filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20));
    small.filter_map(|path| SessionFile::parse(&fs::read_to_string(path).ok()?))
}

/// `None` where it cannot be known.
#[cfg(unix)]
fn is_alive(file: &SessionFile) -> Option<bool> {
    use rustix::{io::Errno, process};
    file.pid_domain.as_deref().is_none_or(is_own_domain).then_some(())?;
    // Only this proves a death: `/proc` can be hidden or unreadable, and this process out of file descriptors.
    match process::test_kill_process(process::Pid::from_raw(file.pid.try_into().ok()?)?) {
        Err(Errno::SRCH) => Some(false),
        _ if cfg!(target_os = "linux") => is_same_process(file),
        _ => Some(true),
    }
}

#[cfg(unix)]
fn is_own_domain(domain: &str) -> bool {
    if !cfg!(target_os = "linux") {
        return !domain.starts_with("linux:");
    }
    let machine = fs::read_to_string("/etc/machine-id").or_else(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Ok(String::new()),
        _ => Err(error),
    });
    let own = fs::read_link("/proc/self/ns/pid").ok().zip(machine.ok());
    own.is_some_and(|(namespace, machine)| {
        domain.ends_with(&*namespace.to_string_lossy()) && domain.contains(machine.trim())
    })
}

/// False for a zombie, and for a later process with the same id.
#[cfg(unix)]
fn is_same_process(file: &SessionFile) -> Option<bool> {
    let stat = fs::read(format!("/proc/{}/stat", file.pid)).ok()?;
    // The command's name can hold any bytes, so fields are counted from its end: the state is the 3rd, the start the 22nd.
    let after_name = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    let start = fields.get(19)?.parse::<u64>().ok()?;
    Some(fields[0] != "Z" && file.start_ticks.is_none_or(|ticks| ticks == start))
}

#[cfg(not(unix))]
fn is_alive(_: &SessionFile) -> Option<bool> {
    None
}

/// `sessions/PID.json`, which a running Claude Code keeps, and a killed one leaves behind.
#[derive(Debug)]
#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix can ask whether a process lives"))]
struct SessionFile {
    pid: u32,
    session: Str,
    started: Time,
    /// The process's start in clock ticks, which tells it from a later one with the same id.
    start_ticks: Option<u64>,
    /// Names the machine and the namespace in which `pid` holds.
    pid_domain: Option<Str>,
    idle: bool,
    project: Option<PathBuf>,
}

impl SessionFile {
    fn parse(text: &str) -> Option<SessionFile> {
        fields! {
            struct File<'a> {
                "pid" pid: Number,
                "sessionId" session_id: Text<'a>,
                "startedAt" started_at: Number,
                "procStart" proc_start: Number,
                "pidDomain" pid_domain: Text<'a>,
                "status" status: Text<'a>,
                "cwd" cwd: Text<'a>,
            }
        }
        let Fields(file) = json::decode::<Fields<File>>(text).0?;
        Some(SessionFile {
            pid: file.pid.0? as u32,
            session: file.session_id.get()?.into(),
            started: Time(file.started_at.0.unwrap_or(0.0) as i64),
            start_ticks: file.proc_start.0.map(|ticks| ticks as u64),
            pid_domain: file.pid_domain.get().map(Str::from),
            idle: file.status.is("idle"),
            project: file.cwd.get().map(PathBuf::from),
        })
    }
}
