//! One piece of one file, read and parsed by a worker and ready to be stored.

use std::{
    fs::{self, File},
    io,
    ops::Range,
};

use crate::{
    engine::watch::{Found, LineReader, checksum, is_packed, open},
    model::{
        fact::{Batch, FactKind, session_key},
        limits::LimitReading,
        units::{Key, Str},
    },
    sources::{FileForm, LineId, Output, Skip, Start},
    store::{Cursor, Packed},
};

/// Small enough to keep every core busy on one large file, and to bound the facts that are held unpacked.
const PIECE: u64 = 8 << 20;
/// A workflow's summary holds its script and its results; a profile is tiny.
const LARGEST_DOCUMENT: u64 = 64 << 20;

/// An offset in a file, and the checksum of the bytes before it.
pub type Position = (u64, Key);

pub struct Piece<'a> {
    pub file: &'a Found,
    pub range: Range<u64>,
    /// Where the file was left, if it can be read on from there.
    pub cursor: Option<Cursor>,
    pub is_first: bool,
    /// The file id under which an older parser read the file.
    pub older_file_id: Option<i64>,
}

#[derive(Default)]
pub struct Parsed {
    pub batches: Vec<Ready>,
    pub directories: Vec<Str>,
    pub skipped: Vec<(Key, Skip)>,
    pub limits: Vec<LimitReading>,
    /// Every line that was read, if that was asked for.
    pub lines: Vec<LineId>,
    /// The parser's, after its last line.
    pub state: Vec<u8>,
    /// The offset and checksum before its first line, unless that is the file's first.
    pub read_from: Option<Position>,
    /// The offset and checksum after its last line. `None` if no line begins in it.
    pub read_to: Option<Position>,
}

pub struct Ready {
    pub session: Key,
    pub ties: Vec<Key>,
    pub packed: Packed,
}

/// What is new in a file. One that was truncated or rewritten is read again from its start.
pub fn pieces(file: &Found, cursor: Option<Cursor>) -> impl Iterator<Item = Piece<'_>> {
    let (has_lines, version) = (file.form != FileForm::Document, file.source().parser_version());
    let only_grew = |cursor: &Cursor| {
        let found = || File::open(&file.path).and_then(|open| checksum(&open, cursor.offset));
        !is_packed(&file.path) && cursor.offset <= file.len && found().map_or(true, |found| found == cursor.checksum)
    };
    let older_file_id = cursor.as_ref().filter(|cursor| cursor.parser < version).map(|cursor| cursor.file_id);
    let cursor = cursor.filter(|cursor| cursor.parser >= version && (!has_lines || only_grew(cursor)));
    let start = cursor.as_ref().filter(|_| has_lines).map_or(0, |cursor| cursor.offset);
    let step = if file.form == FileForm::Lines && !is_packed(&file.path) { PIECE } else { u64::MAX };
    (0..(file.len - start).div_ceil(step).max(1)).map(move |number| {
        let from = start + number * step;
        let range = from..file.len.min(from.saturating_add(step));
        Piece { file, range, cursor: cursor.clone(), is_first: number == 0, older_file_id }
    })
}

impl Piece<'_> {
    pub fn parse(&self, reader: &mut LineReader, lists_lines: bool) -> io::Result<Parsed> {
        let (mut batches, mut directories) = (Vec::new(), Vec::new());
        let parsed = self.read(reader, lists_lines, |batch, tie| {
            directories.extend(batch.facts.iter().filter_map(|fact| match &fact.kind {
                FactKind::WorkingDirectory(directory) => Some(directory.clone()),
                _ => None,
            }));
            let mut ties = batch.ties();
            ties.extend(tie);
            batches.push(Ready { session: session_key(&batch.session), ties, packed: Packed::of(&batch) });
        })?;
        Ok(Parsed { batches, directories, ..parsed })
    }

    /// Hands each batch to `take`, with its file's [tie](Output::tie), and leaves it out of the result.
    pub fn read(
        &self,
        reader: &mut LineReader,
        lists_lines: bool,
        take: impl FnMut(Batch, Option<Key>),
    ) -> io::Result<Parsed> {
        if self.file.form == FileForm::Document { self.document(take) } else { self.lines(reader, lists_lines, take) }
    }

    fn lines(
        &self,
        reader: &mut LineReader,
        lists_lines: bool,
        mut take: impl FnMut(Batch, Option<Key>),
    ) -> io::Result<Parsed> {
        let (file, mut parsed) = (open(&self.file.path)?, Parsed::default());
        let unpacked_len = is_packed(&self.file.path).then(|| file.metadata()).transpose()?.map(|file| file.len());
        let (range, len) = unpacked_len.map_or((self.range.clone(), self.file.len), |len| (0..len, len));
        let state = self.cursor.as_ref().map_or(&[][..], |cursor| &cursor.state);
        let start =
            Start { offset: range.start, state, expected_bytes: PIECE.min(range.end - range.start), lists_lines };
        let Some(mut parser) = self.file.source().parser(self.file.as_source_file(), start) else { return Ok(parsed) };

        // `forget` deletes a parser's state. Of the lines that bring it back, only the first says whose file it is.
        if self.file.form == FileForm::DependentLines && range.start > 0 && state.is_empty() {
            reader.read(&file, 0..range.start, true, len, |line| {
                line.bytes.into_iter().for_each(|bytes| _ = parser.line(line.offset, bytes, line.terminated));
                true
            })?;
            let Output { batches, tie, .. } = parser.take();
            for mut batch in batches {
                batch.facts.retain(|fact| fact.offset == 0);
                take(batch, tie);
            }
        }
        let mut hand_over = |Output { batches, tie, limits, lines }| {
            batches.into_iter().for_each(|batch| take(batch, tie));
            parsed.limits.extend(limits);
            parsed.lines.extend(lines);
        };
        let (mut first, mut handed_over) = (None, range.start);
        let read_to = reader.read(&file, range, self.is_first, len, |line| {
            first.get_or_insert(line.offset);
            if line.offset - handed_over >= PIECE {
                hand_over(parser.take());
                handed_over = line.offset;
            }
            let skip = line.bytes.map_or(Some(Skip::TooLong), |bytes| parser.line(line.offset, bytes, line.terminated));
            // A last line that does not parse may be half written. It is offered again when the file grows.
            let for_good = skip.filter(|&skip| line.terminated || skip == Skip::Implausible);
            parsed.skipped.extend(for_good.map(|skip| (self.line_key(line.offset), skip)));
            skip.is_none_or(|skip| skip == Skip::Implausible)
        })?;
        hand_over(parser.take());
        let position = |offset| reader.checksum(&file, offset).map(|checksum| (offset, checksum));
        parsed.read_from = first.or(read_to).filter(|&offset| offset > 0).map(position).transpose()?;
        parsed.read_to = read_to.map(position).transpose()?;
        parsed.state = parser.state();
        Ok(parsed)
    }

    fn document(&self, mut take: impl FnMut(Batch, Option<Key>)) -> io::Result<Parsed> {
        let bytes = if self.file.len <= LARGEST_DOCUMENT { fs::read(&self.file.path)? } else { Vec::new() };
        let (batch, mut parsed) = (self.file.source().document(self.file.as_source_file(), &bytes), Parsed::default());
        if batch.is_none() && self.file.len > 0 {
            parsed.skipped.push((self.line_key(0), if bytes.is_empty() { Skip::TooLong } else { Skip::Malformed }));
        }
        // A profile is replaced at every wake, mostly with nothing new for us.
        let checksum = batch.as_ref().map_or(Key::default(), |batch| Packed::of(batch).key());
        parsed.read_to = Some((0, checksum));
        if let Some(batch) = batch.filter(|_| self.cursor.as_ref().is_none_or(|cursor| cursor.checksum != checksum)) {
            take(batch, None);
        }
        Ok(parsed)
    }

    /// The same when the file is read again, or from another folder.
    fn line_key(&self, offset: u64) -> Key {
        self.file.source().file_key(self.file.as_source_file().inner).and(offset)
    }
}
