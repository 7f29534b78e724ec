//! Reads the lines that begin within a range of a file, so that one file can be shared among workers.

use std::{fs::File, io, ops::Range};

use crate::model::units::Key;

/// A line of this length or more is passed over without being held in memory.
pub const LONGEST_LINE: u64 = 256 << 20;
/// Small enough to stay in a core's cache while it is parsed.
const BUFFER: usize = 256 << 10;
/// A checksum covers this many bytes at each end.
const CHECKED: usize = 2048;

pub struct Line<'a> {
    pub offset: u64,
    /// `None` if it is too long.
    pub bytes: Option<&'a [u8]>,
    /// False for the file's last line while it has no newline, and may still be growing.
    pub terminated: bool,
}

#[derive(Default)]
pub struct LineReader {
    buffer: Vec<u8>,
    /// How many of the first bytes of the file that was last read are still in the buffer.
    head: usize,
}

impl LineReader {
    /// Calls `each` with the lines that begin in `range` and end by `len`, and returns the offset after the last one
    /// that was accepted. `each` can refuse only an unterminated line, by returning false. Unless `aligned`, the range
    /// can begin inside a line, and the result is `None` if no line begins in it.
    pub fn read(
        &mut self,
        file: &File,
        range: Range<u64>,
        aligned: bool,
        len: u64,
        mut each: impl FnMut(Line) -> bool,
    ) -> io::Result<Option<u64>> {
        self.buffer.resize(BUFFER, 0);
        self.head = 0;
        let mut offset = range.start;
        if !aligned {
            let Some(newline) = self.next_newline(file, range.start - 1..range.end - 1)? else { return Ok(None) };
            offset = newline + 1;
        }
        while offset < range.end {
            let (start, filled) = (offset, (len - offset).min(BUFFER as u64) as usize);
            let block = &mut self.buffer[..filled];
            read_at(file, start, block)?;
            self.head = if start == 0 { filled } else { 0 };
            for newline in memchr::memchr_iter(b'\n', block) {
                if offset >= range.end {
                    break;
                }
                each(Line { offset, bytes: Some(&block[(offset - start) as usize..newline]), terminated: true });
                offset = start + newline as u64 + 1;
            }
            if offset > start {
                continue;
            }
            // The line is the file's last, or longer than the buffer. Its end is found first, and only then is it read.
            let newline = self.next_newline(file, start + filled as u64..len)?;
            let end = newline.unwrap_or(len);
            let mut line = (end - start < LONGEST_LINE).then(|| vec![0; (end - start) as usize]);
            line.as_mut().map(|line| read_at(file, start, line)).transpose()?;
            let taken = each(Line { offset, bytes: line.as_deref(), terminated: newline.is_some() });
            match newline {
                Some(newline) => offset = newline + 1,
                None => return Ok(Some(if taken { len } else { offset })),
            }
        }
        Ok(Some(offset))
    }

    /// The [`checksum`] of the file that was last read.
    pub fn checksum(&self, file: &File, offset: u64) -> io::Result<Key> {
        let Some(bytes) = self.buffer[..self.head].get(..offset as usize) else { return checksum(file, offset) };
        let length = bytes.len().min(CHECKED);
        Ok(Key::of(&bytes[..length]).with(&bytes[bytes.len() - length..]))
    }

    fn next_newline(&mut self, file: &File, range: Range<u64>) -> io::Result<Option<u64>> {
        self.head = 0;
        for start in range.clone().step_by(BUFFER) {
            let block = &mut self.buffer[..(range.end - start).min(BUFFER as u64) as usize];
            read_at(file, start, block)?;
            if let Some(newline) = memchr::memchr(b'\n', block) {
                return Ok(Some(start + newline as u64));
            }
        }
        Ok(None)
    }
}

/// A key of the first and the last bytes before `offset`. While it stays the same, the file has only grown.
pub fn checksum(file: &File, offset: u64) -> io::Result<Key> {
    let mut bytes = [0; CHECKED];
    let bytes = &mut bytes[..offset.min(CHECKED as u64) as usize];
    read_at(file, 0, bytes)?;
    let head = Key::of(&*bytes);
    read_at(file, offset - bytes.len() as u64, bytes)?;
    Ok(head.with(bytes))
}

#[cfg(unix)]
fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

#[cfg(not(unix))]
fn read_at(mut file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    io::Read::read_exact(&mut file, bytes)
}
