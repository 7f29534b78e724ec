//! Prepares a transcript's texts for reading.

use anstream::adapter::strip_str;

use crate::model::text::clipped;

/// In characters. A browser would stall on much more.
pub(super) const LONGEST_TEXT: usize = 200_000;
const LONGEST_EXCERPT: usize = 280;

/// Without a terminal's escape codes, and cut with a note if it is very long.
pub(super) fn readable(text: &str) -> String {
    let (kept, rest) = text.split_at(text.char_indices().nth(LONGEST_TEXT).map_or(text.len(), |(end, _)| end));
    match rest.chars().count() {
        0 => strip_str(kept).to_string(),
        more => format!("{}\n\n… {more} more characters are in the transcript.", strip_str(kept)),
    }
}

/// The start of a text, on one line. It ends in an ellipsis if there is more.
pub fn excerpt(text: &str) -> String {
    let text = readable(text);
    let words: Vec<&str> = text.split_whitespace().take(LONGEST_EXCERPT).collect();
    clipped(&words.join(" "), LONGEST_EXCERPT).into_owned()
}

/// The path from `directory` if it lies within that, and else as it is. It may be another system's.
pub(super) fn within<'p>(directory: Option<&str>, path: &'p str) -> &'p str {
    directory.and_then(|directory| path.strip_prefix(directory)?.strip_prefix(['/', '\\'])).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_go_and_the_layout_stays() {
        let output = "\u{1b}[31mFAIL\u{1b}[0m\tgrüne Tür\n\u{1b}]8;;http://x\u{7}link\u{1b}]8;;\u{7}\u{1b}[2K";
        assert_eq!(readable(output), "FAIL\tgrüne Tür\nlink");
    }

    #[test]
    fn only_a_path_within_the_directory_is_shortened() {
        assert_eq!(within(Some("/shop"), "/shop/src/a.rs"), "src/a.rs");
        assert_eq!(within(Some(r"C:\shop"), r"C:\shop\a.rs"), "a.rs");
        assert_eq!(within(Some("/shop"), "/shop-old/a.rs"), "/shop-old/a.rs");
    }
}
