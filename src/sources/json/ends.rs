//! Finds where strings and containers end, many bytes at a time. Bit `n` of a mask stands for byte `n` of its block.

use wide::u8x16;

use super::Scanned;
use crate::sources::Skip;

/// Deeper nesting than this is no transcript's.
const DEEPEST: usize = 10_000;
const BLOCK: usize = 64;

#[inline]
pub fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// The length of a string without escapes, if it is short.
#[inline(always)]
pub fn plain_length(bytes: &[u8]) -> Option<usize> {
    let head = bytes.first_chunk()?;
    first_of(head, |part| part.simd_eq(b'"') | part.simd_eq(b'\\')).filter(|&length| head[length] == b'"')
}

/// The length of a short string, unless its first quote follows a backslash.
#[inline(always)]
pub fn short_length(bytes: &[u8]) -> Option<usize> {
    let head = bytes.first_chunk()?;
    first_of(head, |part| part.simd_eq(b'"')).filter(|&length| head.get(length.wrapping_sub(1)) != Some(&b'\\'))
}

#[inline(always)]
fn first_of(head: &[u8; 48], is_wanted: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    head.as_chunks().0.iter().enumerate().find_map(|(index, &part)| {
        let found = is_wanted(u8x16::from_array(part)).to_bitmask();
        (found != 0).then(|| index * 16 + found.trailing_zeros() as usize)
    })
}

/// The position after the string whose text begins at `start`.
pub fn end_of_string(bytes: &[u8], start: usize) -> Scanned<usize> {
    let mut at = start;
    loop {
        let quotes = Block::at(bytes, at).unescaped_quotes(bytes, at);
        if quotes != 0 {
            return Ok(at + quotes.trailing_zeros() as usize + 1);
        }
        at += BLOCK;
        // Most long strings have few quotes, and this search is faster.
        at += bytes.get(at..).and_then(|rest| memchr::memchr(b'"', rest)).ok_or(Skip::Malformed)?;
    }
}

/// The position after the object or array at `start`. It checks just enough to notice where a record was cut and
/// another begins: that brackets pair up, and that no string is followed by a word.
pub fn end_of_container(bytes: &[u8], start: usize) -> Scanned<usize> {
    let (mut at, mut depth) = (start, 0);
    while at < bytes.len() {
        let block = Block::at(bytes, at);
        let quotes = block.unescaped_quotes(bytes, at);
        // Each block begins outside a string. A closing quote counts as outside.
        let outside = !running_parity(quotes);
        // Setting this bit turns square brackets into braces.
        let [opens, closes] = [b'{', b'}'].map(|brace| block.mask(|part| (part | u8x16::splat(0x20)).simd_eq(brace)));
        let strays = block.mask(|part| part.simd_eq(b'\\') | part.simd_eq(0) | part.simd_gt(0x7f));
        let separators = block.mask(|part| part.simd_eq(b':') | part.simd_eq(b','));
        let doubtful_ends = quotes & !((separators | closes) >> 1);
        let mut stops = (opens | closes | strays | doubtful_ends) & outside;
        while stops != 0 {
            let position = at + stops.trailing_zeros() as usize;
            match bytes[position] {
                b'{' | b'[' if depth == DEEPEST => return Err(Skip::TooDeep),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(position + 1),
                b'}' | b']' => depth -= 1,
                b'"' => may_follow_string(&bytes[position + 1..])?,
                _ => return Err(Skip::Malformed),
            }
            stops &= stops - 1;
        }
        at += BLOCK;
        if outside >> (BLOCK - 1) == 0 {
            at = end_of_string(bytes, at)?;
            may_follow_string(&bytes[at..])?;
        }
    }
    Err(Skip::Malformed)
}

fn may_follow_string(rest: &[u8]) -> Scanned {
    matches!(rest.trim_ascii_start(), [b':' | b',' | b'}' | b']', ..]).then_some(()).ok_or(Skip::Malformed)
}

/// Each bit becomes the parity of itself and all lower ones.
fn running_parity(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(mask, |mask, shift| mask ^ mask << shift)
}

#[derive(Clone, Copy)]
struct Block([u8x16; 4]);

impl Block {
    /// Spaces stand for what lies past the end.
    #[inline(always)]
    fn at(bytes: &[u8], at: usize) -> Block {
        let rest = bytes.get(at..).unwrap_or_default();
        let block = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [b' '; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        Block(std::array::from_fn(|index| u8x16::from_array(block.as_chunks().0[index])))
    }

    /// Of the bytes that pass the test.
    #[inline(always)]
    fn mask(self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        self.0.iter().rfold(0, |mask, &part| mask << 16 | u64::from(test(part).to_bitmask()))
    }

    #[inline(always)]
    fn unescaped_quotes(self, bytes: &[u8], at: usize) -> u64 {
        let (quotes, backslashes) = (self.mask(|part| part.simd_eq(b'"')), self.mask(|part| part.simd_eq(b'\\')));
        let mut unescaped = quotes & !(backslashes << 1 | 1);
        // These follow several backslashes, or bytes of the block before.
        let mut doubtful = quotes & (backslashes << 1 | 1) & (backslashes << 2 | 3);
        while doubtful != 0 {
            let position = doubtful.trailing_zeros();
            unescaped |= u64::from(!is_escaped(bytes, at + position as usize)) << position;
            doubtful &= doubtful - 1;
        }
        unescaped
    }
}
