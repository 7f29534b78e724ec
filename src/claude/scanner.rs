//! Steps through JSON without decoding it.
//!
//! Nine tenths of a transcript are strings that we only pass over. A general parser stops at each of their escapes;
//! this one looks for the closing quote alone.

use super::transcript::Skip;

/// Deeper nesting than this is no transcript's.
pub const DEEPEST: usize = 10_000;

pub struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
}

pub type Scanned<T = ()> = Result<T, Skip>;

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Scanner<'a> {
        Scanner { text, at: 0 }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    /// Calls `member` with each key, at the start of its value, which it must step over.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&'a str, &mut Self) -> Scanned) -> Scanned {
        self.list(b'{', b'}', |json| {
            let key = json.plain_text().map_or_else(|| json.string().map(|key| &key[1..key.len() - 1]), Ok)?;
            json.take(b':')?;
            member(key, json)
        })
    }

    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Scanned) -> Scanned {
        self.list(b'[', b']', item)
    }

    /// A string as it is written, with its quotes.
    #[inline(always)]
    pub fn string(&mut self) -> Scanned<&'a str> {
        self.take(b'"')?;
        let start = self.at - 1;
        match plain_length(&self.text.as_bytes()[self.at..]) {
            Some(length) => self.at += length + 1,
            None => self.rest_of_string()?,
        }
        Ok(&self.text[start..self.at])
    }

    /// The text of a short string without escapes, if that is what comes next.
    #[inline(always)]
    pub fn plain_text(&mut self) -> Option<&'a str> {
        let start = (self.peek() == b'"').then_some(self.at + 1)?;
        let end = start + plain_length(&self.text.as_bytes()[start..])?;
        self.at = end + 1;
        Some(&self.text[start..end])
    }

    fn rest_of_string(&mut self) -> Scanned {
        let bytes = self.text.as_bytes();
        let mut quotes = memchr::memchr_iter(b'"', &bytes[self.at..]).map(|quote| self.at + quote);
        self.at = quotes.find(|&quote| !is_escaped(bytes, quote)).ok_or(Skip::Malformed)? + 1;
        Ok(())
    }

    /// Any value as it is written.
    #[inline]
    pub fn value(&mut self) -> Scanned<&'a str> {
        let (first, start) = (self.peek(), self.at);
        match first {
            b'"' => return self.string(),
            b'{' | b'[' => self.container()?,
            b'0'..=b'9' | b'-' | b't' | b'f' | b'n' => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
                self.at += self.text.as_bytes()[start..].iter().take_while(is_part).count();
            }
            _ => return Err(Skip::Malformed),
        }
        Ok(&self.text[start..self.at])
    }

    /// Checks just enough to notice where a record was cut and another begins: that brackets pair up, and that no
    /// string is followed by a word.
    fn container(&mut self) -> Scanned {
        let mut depth = 0;
        loop {
            match self.peek() {
                b'"' => {
                    self.string()?;
                    match self.peek() {
                        b':' | b',' => {}
                        b'}' | b']' => continue,
                        _ => return Err(Skip::Malformed),
                    }
                }
                b'{' | b'[' if depth == DEEPEST => return Err(Skip::TooDeep),
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                0 | b'\\' | 0x80.. => return Err(Skip::Malformed),
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    #[inline]
    fn list(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Scanned) -> Scanned {
        self.take(open)?;
        if self.peek() != close {
            item(self)?;
            while self.take(b',').is_ok() {
                item(self)?;
            }
        }
        self.take(close)
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Scanned {
        (self.peek() == byte).then(|| self.at += 1).ok_or(Skip::Malformed)
    }
}

#[inline]
pub fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// The length of a short string without escapes. Keys and ids end sooner than a call to `memchr` pays.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> Option<usize> {
    let head = bytes.first_chunk()?;
    first_quote_or_backslash(head).filter(|&length| head[length] == b'"')
}

/// Without a branch, since the lengths of strings cannot be predicted.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn first_quote_or_backslash(head: &[u8; 48]) -> Option<usize> {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128, _mm_set1_epi8};
    // SAFETY: every x86-64 has SSE2, and each load reads exactly the sixteen bytes of its chunk.
    let found_in = |chunk: &[u8; 16]| unsafe {
        let bytes = _mm_loadu_si128(chunk.as_ptr().cast());
        let equal = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte.cast_signed()));
        _mm_movemask_epi8(_mm_or_si128(equal(b'"'), equal(b'\\'))) as u64
    };
    let found = head.as_chunks().0.iter().rfold(0, |later, chunk| later << 16 | found_in(chunk));
    (found != 0).then(|| found.trailing_zeros() as usize)
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn first_quote_or_backslash(head: &[u8; 48]) -> Option<usize> {
    memchr::memchr2(b'"', b'\\', head)
}
