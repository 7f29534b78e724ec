//! Steps through JSON without decoding it.
//!
//! Nine tenths of a transcript are strings that we only pass over. A general parser stops at each of their escapes;
//! this one looks for the closing quote alone.

use super::ends::{end_of_container, end_of_string, plain_length, short_length};
use crate::sources::Skip;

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
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        match self.text.as_bytes().get(self.at) {
            Some(&byte) if byte > b' ' => byte,
            _ => self.peek_after_space(),
        }
    }

    #[cold]
    fn peek_after_space(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    /// Calls `member` at the start of each key. It must call [`Scanner::pass_key`], and then step over the value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&'a [u8], &mut Self) -> Scanned) -> Scanned {
        self.list(b'{', b'}', |json| {
            let start = (json.peek() == b'"').then_some(json.at + 1).ok_or(Skip::Malformed)?;
            let rest = &json.text.as_bytes()[start..];
            let length =
                short_length(rest).map_or_else(|| Ok(end_of_string(json.text.as_bytes(), start)? - 1 - start), Ok)?;
            member(&rest[..length], json)
        })
    }

    /// Given a constant, the processor goes on into the value while it still searches for the key's end.
    #[inline(always)]
    pub fn pass_key(&mut self, length: usize) -> Scanned {
        self.at += length + 2;
        self.take(b':')
    }

    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Scanned) -> Scanned {
        self.list(b'[', b']', item)
    }

    #[inline(always)]
    fn skip_string(&mut self) -> Scanned {
        let start = self.at + 1;
        self.at = match short_length(&self.text.as_bytes()[start..]) {
            Some(length) => start + length + 1,
            None => end_of_string(self.text.as_bytes(), start)?,
        };
        Ok(())
    }

    /// The text of a short string without escapes, if that is what comes next.
    #[inline(always)]
    pub fn plain_text(&mut self) -> Option<&'a str> {
        let start = (self.peek() == b'"').then_some(self.at + 1)?;
        let end = start + plain_length(&self.text.as_bytes()[start..])?;
        self.at = end + 1;
        Some(&self.text[start..end])
    }

    /// Steps over this word if it comes next, and nothing is attached to it.
    #[inline(always)]
    pub fn word<const LENGTH: usize>(&mut self, word: &[u8; LENGTH]) -> bool {
        let next = self.text.as_bytes()[self.at..].split_first_chunk();
        let is_next = matches!(next, Some((head, [b',' | b'}', ..])) if head == word);
        if is_next {
            self.at += LENGTH;
        }
        is_next
    }

    /// A member's value of up to nine digits, if that is what comes next.
    #[inline(always)]
    pub fn small_count(&mut self) -> Option<u32> {
        let (head, mut count) = (self.text.as_bytes()[self.at..].first_chunk::<10>()?, 0u32);
        for (length, &byte) in head.iter().enumerate() {
            match byte {
                b'0'..=b'9' => count = count.wrapping_mul(10).wrapping_add(u32::from(byte - b'0')),
                b',' | b'}' if length > 0 => {
                    self.at += length;
                    return Some(count);
                }
                _ => break,
            }
        }
        None
    }

    /// Any value as it is written.
    #[inline(always)]
    pub fn value(&mut self) -> Scanned<&'a str> {
        self.peek();
        let start = self.at;
        self.skip().map(|()| &self.text[start..self.at])
    }

    /// Steps over any value.
    #[inline(always)]
    pub fn skip(&mut self) -> Scanned {
        if self.peek() == b'"' { self.skip_string() } else { self.skip_other() }
    }

    fn skip_other(&mut self) -> Scanned {
        let bytes = self.text.as_bytes();
        match self.peek() {
            b'{' | b'[' => self.at = end_of_container(bytes, self.at)?,
            b'n' if self.word(b"null") => {}
            b'f' if self.word(b"false") => {}
            b'0'..=b'9' | b'-' | b't' | b'f' | b'n' => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
                self.at += bytes[self.at..].iter().take_while(is_part).count();
            }
            _ => return Err(Skip::Malformed),
        }
        Ok(())
    }

    #[inline(always)]
    fn list(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Scanned) -> Scanned {
        self.take(open)?;
        let mut has_more = self.peek() != close;
        while has_more {
            item(self)?;
            has_more = self.take(b',').is_ok();
        }
        self.take(close)
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> Scanned {
        let is_next = self.text.as_bytes().get(self.at) == Some(&byte) || self.peek() == byte;
        is_next.then(|| self.at += 1).ok_or(Skip::Malformed)
    }
}
