//! What the user must be told, left for the session that it concerns. The hook or the mod shows it.

use itertools::Itertools;

use super::{Note, Orders};
use crate::{
    base::private_file,
    model::{
        text::plain,
        units::{Key, Time},
    },
};

impl Orders {
    /// Leaves a warning, unless the session has had one with the same text.
    pub fn warn_once(&self, session: &str, text: &str) {
        self.leave_warning(session, Key::of(text), text);
    }

    /// Leaves a warning, and has it shown again if it was shown before.
    pub fn warn_again(&self, session: &str, text: &str) {
        for mark in [Note::Shown, Note::Printed] {
            let _ = self.remove_note(session, mark(Key::of(text)));
        }
        self.warn_once(session, text);
    }

    pub(crate) fn has_warning(&self, session: &str, key: Key) -> bool {
        self.note_time(session, Note::Warning(key)).is_some()
    }

    pub(crate) fn leave_warning(&self, session: &str, key: Key, text: &str) {
        if !self.has_warning(session, key) && self.write_note(session, Note::Warning(key), &plain(text)).is_err() {
            self.unwritten().warnings.insert((session.into(), key), plain(text).into_owned());
        }
    }

    /// Those that were left by `time`. Each is returned once, to the hook or the mod, whichever asks first.
    pub fn take_warnings(&self, session: &str, time: Time) -> Vec<String> {
        self.take(session, Note::Shown, |key| self.note_time(session, Note::Warning(key)) <= Some(time))
    }

    pub(crate) fn has_warnings_to_print(&self, session: &str) -> bool {
        let names = self.notes_ending_in(session, ".warning");
        let is_unprinted = |key| self.note_time(session, Note::Printed(key)).is_none();
        names.iter().filter_map(|name| Key::parse(name)).any(is_unprinted) || !self.unwritten().warnings.is_empty()
    }

    /// Includes the warnings that [`Orders::take_warnings`] has returned. Each is returned here once.
    pub(crate) fn take_warnings_to_print(&self, session: &str, is_wanted: impl Fn(Key) -> bool) -> Vec<String> {
        self.take(session, Note::Printed, is_wanted)
    }

    fn take(&self, session: &str, mark: fn(Key) -> Note<'static>, is_wanted: impl Fn(Key) -> bool) -> Vec<String> {
        let names = self.notes_ending_in(session, ".warning");
        let keys = names.iter().filter_map(|name| Key::parse(name));
        let is_first = |&key: &Key| {
            self.note_path(session, mark(key)).and_then(|path| private_file().create_new(true).open(path)).is_ok()
        };
        let taken = keys.filter(|&key| is_wanted(key)).filter(is_first);
        let written: Vec<String> = taken.filter_map(|key| self.read_note(session, Note::Warning(key))).collect();
        let unwritten = &mut self.unwritten().warnings;
        let unwritten = unwritten.extract_if(|(own, key), _| own == session && is_wanted(*key)).map(|(_, text)| text);
        written.into_iter().chain(unwritten).sorted().collect()
    }
}
