//! Attention keys and values, in pages that conversations share for as long as their tokens agree.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::kernels::{HeadPage, PAGE};

const MAX_SEQUENCES: usize = 512;

/// Tokens that the model has read.
#[derive(Clone, Default)]
pub struct Sequence {
    tokens: Vec<u32>,
    /// Each holds every head of every layer.
    pages: Vec<Arc<[HeadPage]>>,
}

impl Sequence {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Makes room for `tokens`, whose keys and values the caller then stores.
    pub fn extend(&mut self, tokens: &[u32], heads: usize) {
        self.tokens.extend(tokens);
        self.pages
            .resize_with(self.len().div_ceil(PAGE), || std::iter::repeat_n(HeadPage::EMPTY, heads).collect());
    }

    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.pages.truncate(length.div_ceil(PAGE));
    }

    /// The heads of the page that holds `position`, copied first if another sequence shares it.
    pub fn page_mut(&mut self, position: usize) -> &mut [HeadPage] {
        Arc::make_mut(&mut self.pages[position / PAGE])
    }

    pub fn pages(&self) -> Vec<&[HeadPage]> {
        self.pages.iter().map(|page| &**page).collect()
    }

    fn shared_with(&self, tokens: &[u32]) -> usize {
        self.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count()
    }
}

/// Past sequences, the most recent first.
pub struct PrefixCache {
    sequences: VecDeque<Sequence>,
    max_bytes: usize,
}

impl PrefixCache {
    pub fn new(max_bytes: usize) -> Self {
        Self { sequences: VecDeque::new(), max_bytes }
    }

    /// The longest start of `tokens` that has been read before.
    pub fn longest_prefix(&self, tokens: &[u32]) -> Sequence {
        let best = self.sequences.iter().max_by_key(|sequence| sequence.shared_with(tokens));
        let mut prefix = best.cloned().unwrap_or_default();
        prefix.truncate(prefix.shared_with(tokens));
        prefix
    }

    /// Keeps `sequence` whatever its size, and as many older ones as fit.
    pub fn keep(&mut self, sequence: Sequence) {
        self.sequences.retain(|older| !sequence.tokens.starts_with(&older.tokens));
        self.sequences.push_front(sequence);
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        let fitting = self.sequences.iter().take(MAX_SEQUENCES).take_while(|sequence| {
            let new_pages = sequence.pages.iter().filter(|page| seen.insert(page.as_ptr()));
            bytes += new_pages.map(|page| size_of_val(&**page)).sum::<usize>();
            bytes <= self.max_bytes
        });
        let fitting = fitting.count();
        self.sequences.truncate(fitting.max(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_pages_are_counted_once_and_the_oldest_sequence_goes_first() {
        let mut cache = PrefixCache::new(4 * size_of::<HeadPage>());
        let conversation = |last: u32| [vec![7; 2 * PAGE], vec![last; PAGE]].concat();
        for last in 0..3 {
            let mut sequence = cache.longest_prefix(&conversation(last));
            sequence.extend(&conversation(last)[sequence.len()..], 1);
            cache.keep(sequence);
        }
        let cached = [0, 1, 2].map(|last| cache.longest_prefix(&conversation(last)).len());
        assert_eq!(cached, [2 * PAGE, 3 * PAGE, 3 * PAGE]);
    }
}
