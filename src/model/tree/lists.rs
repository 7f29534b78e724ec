//! One list for each conversation, under one kind of index. Any list can grow without moving another's items.

use std::ops::{Index, IndexMut, Range};

/// An index holds the conversation in its upper half, and the position within that conversation in its lower half.
const POSITION_BITS: u32 = 32;
const _: () = assert!(usize::BITS >= 2 * POSITION_BITS, "only 64-bit targets are supported");

#[derive(Clone, Debug)]
pub struct Lists<T>(Vec<Vec<T>>);

pub(super) fn index_at(conversation: usize, position: usize) -> usize {
    conversation << POSITION_BITS | position
}

pub(super) fn conversation_of(index: usize) -> usize {
    index >> POSITION_BITS
}

pub(super) fn position_of(index: usize) -> usize {
    index & ((1 << POSITION_BITS) - 1)
}

impl<T> Lists<T> {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.0.iter().flatten()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.of(conversation_of(index)).get(position_of(index))
    }

    pub(super) fn of(&self, conversation: usize) -> &[T] {
        self.0.get(conversation).map_or(&[], Vec::as_slice)
    }

    pub(super) fn of_mut(&mut self, conversation: usize) -> &mut Vec<T> {
        if self.0.len() <= conversation {
            self.0.resize_with(conversation + 1, Vec::new);
        }
        &mut self.0[conversation]
    }

    /// The indexes of a conversation's items.
    pub(super) fn indexes(&self, conversation: usize) -> Range<usize> {
        index_at(conversation, 0)..self.end(conversation)
    }

    /// The index that the conversation's next item will have.
    pub(super) fn end(&self, conversation: usize) -> usize {
        index_at(conversation, self.of(conversation).len())
    }

    /// The item before this one in its conversation.
    pub(super) fn before(&self, index: usize) -> Option<&T> {
        (position_of(index) > 0).then(|| &self[index - 1])
    }

    /// Removes this item, and all after it in its conversation.
    pub(super) fn truncate(&mut self, index: usize) {
        self.of_mut(conversation_of(index)).truncate(position_of(index));
    }
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Lists(Vec::new())
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = T;
    fn index(&self, index: usize) -> &T {
        &self.0[conversation_of(index)][position_of(index)]
    }
}

impl<T> IndexMut<usize> for Lists<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[conversation_of(index)][position_of(index)]
    }
}

/// The range must lie within one conversation.
impl<T> Index<Range<usize>> for Lists<T> {
    type Output = [T];
    fn index(&self, range: Range<usize>) -> &[T] {
        if range.is_empty() {
            return &[];
        }
        &self.0[conversation_of(range.start)][position_of(range.start)..][..range.len()]
    }
}
