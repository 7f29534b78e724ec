//! The small files that one process leaves for another about an agent or a session, in `notes/ID/`.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::PathBuf,
};

use serde::{Serialize, de::DeserializeOwned};

use super::{KEPT, Order, Orders, is_file_name};
use crate::{
    base::{private_file, private_folder, read_json, write_json},
    guard::Rule,
    model::units::{Key, Time},
};

/// Takes the place of an id, for a note about the machine.
pub const CLOCK: &str = "clock";

#[derive(Clone, Copy)]
pub enum Note<'a> {
    /// Its time is that of the hook's last call.
    Heartbeat,
    /// Locked for as long as the mod's child process runs.
    ModLock,
    /// Its time is that of the last check by `serve` or `run`, whose settings have this fingerprint.
    Checked(Key),
    /// What the budgets over all sessions stood at in the last check.
    PeriodFigures,
    /// What the session spent while the clock was set back.
    Backdated,
    /// Under [`CLOCK`], what spend it may have dated wrongly.
    Misdating,
    /// What the hook's last check has left for the next.
    LastCheck,
    /// Likewise for the status line.
    LastStatus,
    /// How many responses the transcripts had after the caller's last one.
    Responses,
    /// When the mod denied a spawn. That is in no transcript, and must still trip the budget.
    DeniedSpawn(Rule),
    /// The main transcript with which an order's target was last found.
    Transcript,
    /// A byte for each response that the agent, or the main conversation, has made under the order.
    Strikes(&'a Order),
    /// That this agent was stopped, for its parent or for the main conversation.
    Stopped(&'a str),
    /// A text for the user.
    Warning(Key),
    /// The warning has been shown in the session.
    Shown(Key),
    /// The warning has been printed at the end of `claude -p`.
    Printed(Key),
}

/// A lock that says that the mod runs. The system releases it when its process ends, however that happens.
pub struct ModLock(#[expect(dead_code, reason = "held for its lock")] File);

impl Note<'_> {
    fn file_name(self) -> io::Result<String> {
        Ok(match self {
            Note::Heartbeat => "heartbeat".to_owned(),
            Note::ModLock => "mod.lock".to_owned(),
            Note::Checked(fingerprint) => format!("{fingerprint}.checked"),
            Note::PeriodFigures => "periods".to_owned(),
            Note::Backdated => "backdated".to_owned(),
            Note::Misdating => "misdating".to_owned(),
            Note::LastCheck => "last-check".to_owned(),
            Note::LastStatus => "last-status".to_owned(),
            Note::Responses => "responses".to_owned(),
            Note::DeniedSpawn(rule) => format!("{}.denied", rule.name()),
            Note::Transcript => "transcript".to_owned(),
            // An order that cannot be written is placed anew by each call of the hook, but keeps its trip.
            Note::Strikes(Order { trip: Some(trip), .. }) => format!("{}.strikes", Key::of(trip)),
            Note::Strikes(order) => format!("{}.strikes", order.placed.0),
            Note::Stopped(agent) => format!("{}.stopped", checked(agent)?),
            Note::Warning(key) => format!("{key}.warning"),
            Note::Shown(key) => format!("{key}.shown"),
            Note::Printed(key) => format!("{key}.printed"),
        })
    }
}

impl Orders {
    pub fn leave_heartbeat(&self, session: &str, now: Time) -> io::Result<()> {
        let outcome = self.touch_note(session, Note::Heartbeat, now);
        outcome.inspect_err(|_| _ = self.unwritten().heartbeats.insert(session.into(), now))
    }

    /// When the hook was last called in this session.
    pub(crate) fn last_heartbeat(&self, session: &str) -> Option<Time> {
        self.note_time(session, Note::Heartbeat).max(self.unwritten().heartbeats.get(session).copied())
    }

    /// Whether this process could not even write that.
    pub(crate) fn lost_heartbeat(&self, session: &str) -> bool {
        self.unwritten().heartbeats.contains_key(session)
    }

    pub fn hold_mod_lock(&self, session: &str) -> Option<ModLock> {
        // Shared, since one session can be open in two terminals.
        self.open_note(session, Note::ModLock).ok().filter(|file| file.lock_shared().is_ok()).map(ModLock)
    }

    /// Whether the mod runs in this session at present.
    pub fn has_mod(&self, session: &str) -> bool {
        let path = self.note_path(session, Note::ModLock).ok().filter(|path| path.is_file());
        let file = path.and_then(|path| File::open(path).ok());
        file.is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// Counts a response that `agent` made under the order, and returns how many there have been.
    pub(crate) fn strike(&self, agent: &str, order: &Order) -> io::Result<u64> {
        let mut file = self.open_note(agent, Note::Strikes(order))?;
        file.write_all(b".")?;
        Ok(file.metadata()?.len())
    }

    pub(crate) fn read_note<T: DeserializeOwned>(&self, id: &str, note: Note) -> Option<T> {
        read_json(&self.note_path(id, note).ok()?)
    }

    pub(crate) fn write_note(&self, id: &str, note: Note, value: &impl Serialize) -> io::Result<()> {
        write_json(&self.note_path(id, note)?, value)
    }

    pub(crate) fn remove_note(&self, id: &str, note: Note) -> io::Result<()> {
        fs::remove_file(self.note_path(id, note)?)
    }

    pub(crate) fn touch_note(&self, id: &str, note: Note, now: Time) -> io::Result<()> {
        self.open_note(id, note)?.set_modified(now.into())
    }

    pub(crate) fn note_time(&self, id: &str, note: Note) -> Option<Time> {
        Some(self.note_path(id, note).ok()?.metadata().ok()?.modified().ok()?.into())
    }

    /// The names, without the extension, of the notes of one kind.
    pub(crate) fn notes_ending_in(&self, id: &str, extension: &str) -> Vec<String> {
        let files = self.notes_of(id).into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(extension)?.to_owned())).collect()
    }

    /// Removes the notes on agents and sessions that have no order, and have long had no new note.
    pub fn remove_old_notes(&self, now: Time) {
        let standing = self.standing();
        for entry in fs::read_dir(self.folder.join("notes")).into_iter().flatten().flatten() {
            let id = entry.file_name().to_string_lossy().into_owned();
            let is_old = |time: Time| now.since(time) > KEPT;
            if entry.metadata().and_then(|folder| folder.modified()).is_ok_and(|changed| is_old(changed.into()))
                && id != CLOCK
                && self.last_heartbeat(&id).is_none_or(is_old)
                && !self.has_mod(&id)
                && standing.iter().all(|order| order.target != id)
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    pub(super) fn note_path(&self, id: &str, note: Note) -> io::Result<PathBuf> {
        Ok(self.notes_of(id)?.join(note.file_name()?))
    }

    fn open_note(&self, id: &str, note: Note) -> io::Result<File> {
        let path = self.note_path(id, note)?;
        // Opened for reading too, so that a pipe in its place cannot hold the hook up.
        let open = || private_file().read(true).append(true).create(true).open(&path);
        open().or_else(|_| private_folder(&self.notes_of(id)?).and_then(|()| open()))
    }

    fn notes_of(&self, id: &str) -> io::Result<PathBuf> {
        Ok(self.folder.join("notes").join(checked(id)?))
    }
}

fn checked(id: &str) -> io::Result<&str> {
    if is_file_name(id) { Ok(id) } else { Err(io::Error::other("the id cannot be a file's name")) }
}
